"""Serving the page to this computer alone, with Bokeh's scripts from the installed package."""

import asyncio
import errno
from collections.abc import Awaitable, Callable
from typing import Any

from bokeh.application import Application
from bokeh.application.handlers import FunctionHandler
from bokeh.core.serialization import Serializer
from bokeh.document import Document
from bokeh.protocol.messages.patch_doc import patch_doc
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from bokeh.settings import settings
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.netutil import bind_sockets

from steadfit.analysis.lab import Sample
from steadfit.core.errors import DataError
from steadfit.present.explorer.page import Page

ADDRESS = "127.0.0.1"


class _Tornado(BokehTornado):
    """Sends all the changes of one action as one message, where Bokeh would send one for each."""

    def new_connection(self, protocol: Any, socket: Any, *context: Any) -> Any:
        connection: Any = super().new_connection(protocol, socket, *context)
        waiting: list[Any] = []

        async def send_waiting() -> None:
            if waiting:
                message = _patch(waiting)
                waiting.clear()
                await socket.send_message(message)

        def send_later(event: Any) -> Awaitable[None]:
            waiting.append(event)
            return send_waiting()  # which Bokeh awaits only once the action is over

        connection.send_patch_document = send_later
        socket.set_nodelay(True)  # or the last parts of a message wait for the first to be acknowledged
        return connection


def _patch(events: list[Any]) -> patch_doc:
    """With its arrays inside it. Bokeh would send two more frames for each, which is slow."""
    serializer = Serializer(references=events[0].document.models.synced_references, deferred=False)
    return patch_doc(patch_doc.create_header(), {}, {"events": serializer.encode(events)})


def serve(sample: Sample, source: str, port: int, ready: Callable[[str], None]) -> None:
    """Serve until interrupted. Port 0 takes a free one. `ready` is given the address of the page."""
    asyncio.run(_serve(sample, source, port, ready))


async def _serve(sample: Sample, source: str, port: int, ready: Callable[[str], None]) -> None:
    try:
        sockets = bind_sockets(port, ADDRESS)
    except OSError as error:
        reason = "it is already in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise DataError(
            f"Cannot serve on port {port}: {reason}. Choose another with --port, or a free one with --port 0."
        ) from None
    port = sockets[0].getsockname()[1]

    def open_page(document: Document) -> None:
        Page(sample, source, document)

    # The rows travel over the websocket, so only this page may open it, whatever the environment says.
    origins = [f"{ADDRESS}:{port}", f"localhost:{port}"]
    settings.allowed_ws_origin.set_value(origins)
    settings.resources.set_value("server")
    application = _Tornado({"/": Application(FunctionHandler(open_page))}, extra_websocket_origins=origins)
    http = HTTPServer(application)
    http.add_sockets(sockets)
    BaseServer(IOLoop.current(), application, http).start()
    ready(f"http://{ADDRESS}:{port}/")
    await asyncio.Event().wait()
