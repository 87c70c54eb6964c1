"""A report as others read it: JSON, a table, Prometheus metrics."""
