"""The read-only routes. None computes, and none shows a row or a secret."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from wdf_monitor.export.document import to_document
from wdf_monitor.export.prometheus import Reading, ReportCollector


def build_routes(read: Callable[[], Reading], failures: Callable[[], list[str]]) -> Starlette:
    registry = CollectorRegistry()
    registry.register(ReportCollector(read))

    async def metrics(request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(registry), headers={"Content-Type": content_type})

    async def certificates(_: Request) -> Response:
        return JSONResponse(to_document(read().report))

    async def healthy(_: Request) -> Response:
        failed = failures()
        return PlainTextResponse("\n".join(failed or ["healthy"]) + "\n", 503 if failed else 200)

    async def ready(_: Request) -> Response:
        return PlainTextResponse("ready\n")  # the listener opens only once the model is loaded

    return Starlette(
        routes=[
            Route("/metrics", metrics),
            Route("/v1/certificates", certificates),
            Route("/-/healthy", healthy),
            Route("/-/ready", ready),
        ]
    )
