"""Serving an ASGI application from a thread."""

import asyncio
import socket
import threading

import uvicorn
from starlette.types import ASGIApp

from wdf_monitor.config import split_address
from wdf_monitor.errors import InputError

_GRACE_SECONDS = 5


class Listener:
    """Binds at once, so that a busy port is a clear error at start-up and not a dead thread later."""

    def __init__(self, address: str, key: str) -> None:
        host, port = split_address(address)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family, backlog=1024)
        except OSError as error:
            cause = (error.strerror or str(error)).partition(" (while")[0]
            raise InputError(f"{key}: cannot listen on {address}: {cause}; choose another address") from None
        # Accepted sockets inherit this. Without it, each answer on a kept-alive connection waits 40 ms for an ACK.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.address = f"{address.rpartition(':')[0] or host}:{self._socket.getsockname()[1]}"

    def serve(self, app: ASGIApp, stop: threading.Event) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = uvicorn.Server(config)

        async def run() -> None:
            serving = asyncio.create_task(server.serve([self._socket]))
            while not serving.done():
                server.should_exit = stop.is_set()
                await asyncio.wait([serving], timeout=0.1)
            serving.result()

        asyncio.run(run())

    def close(self) -> None:
        self._socket.close()
