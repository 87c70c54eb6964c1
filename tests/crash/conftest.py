from tests.brokers import kafka, redis_server  # noqa: F401
