"""Serve the explorer to this machine's browser, from a thread of its own."""

import asyncio
import threading
from functools import cached_property, partial
from typing import Any, Self
from weakref import WeakSet

import pandas as pd
from bokeh.application import Application
from bokeh.application.handlers import FunctionHandler
from bokeh.resources import Resources
from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from tornado.httpserver import HTTPServer
from tornado.httputil import HTTPServerRequest
from tornado.ioloop import IOLoop
from tornado.iostream import IOStream
from tornado.netutil import bind_sockets
from tornado.routing import Matcher, Rule, RuleRouter

from crosslevel.circuits.diagram import lay_out
from crosslevel.core.errors import InputError
from crosslevel.linking.explorer.laboratory import Laboratory
from crosslevel.linking.explorer.view import View

LOOPBACK = "127.0.0.1"


class _OwnOrigin(Matcher):
    """Passes the requests that name this server, and that no other site's script has made."""

    def __init__(self, hosts: list[str]) -> None:
        self.hosts = hosts

    def match(self, request: HTTPServerRequest) -> dict[str, Any] | None:
        own = f"http://{request.host}"
        embedding = request.path == "/autoload.js"  # Bokeh's way into other sites' pages
        return (
            {}
            if request.host in self.hosts and request.headers.get("Origin", own) == own and not embedding
            else None
        )


class _Listener(HTTPServer):
    """Can close open tabs' sockets, which Bokeh would leave to fail once their sessions have gone."""

    @cached_property
    def _streams(self) -> WeakSet[IOStream]:
        return WeakSet()

    def handle_stream(self, stream: IOStream, address: tuple) -> None:
        self._streams.add(stream)
        super().handle_stream(stream, address)

    async def hang_up(self) -> None:
        self.stop()
        for stream in list(self._streams):
            stream.close()
        await asyncio.sleep(0.05)  # for their handlers to hear of it


class _Offline(BokehTornado):
    def resources(self, absolute_url: Any = None) -> Resources:
        """Serve Bokeh's script from here, whatever ``BOKEH_RESOURCES`` says."""
        return Resources(mode="server", root_url="/")


class Explorer:
    """A running explorer, which a notebook shows in a frame. As a context manager, it closes at the end.

    Attributes
    ----------
    url : str
    laboratory : Laboratory
        Its ``move({"dopamine": 0.4})`` sets sliders, and its ``wait()`` returns when their work is done.
    """

    def __init__(self, laboratory: Laboratory, port: int) -> None:
        try:
            sockets = bind_sockets(port, LOOPBACK)
        except OSError as error:
            raise InputError(
                f"Cannot listen on port {port}: {error.strerror}. Leave it out to get a free one."
            ) from None
        port = sockets[0].getsockname()[1]
        self.laboratory, self.url = laboratory, f"http://{LOOPBACK}:{port}/"
        hosts = [f"{LOOPBACK}:{port}", f"localhost:{port}"]
        page = FunctionHandler(
            partial(View, laboratory, lay_out(laboratory.circuit, laboratory.task.display))
        )
        application = _Offline(Application(page), extra_websocket_origins=hosts, use_index=False)
        self._closing = threading.Event()

        async def serve() -> None:
            http = _Listener(RuleRouter([Rule(_OwnOrigin(hosts), application)]))
            http.add_sockets(sockets)
            server = BaseServer(IOLoop.current(), application, http)
            server.start()
            while not self._closing.is_set():
                await asyncio.sleep(0.1)
            await http.hang_up()
            await server.stop_async()

        self._thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
        self._thread.start()

    @property
    def settings(self) -> dict[str, float]:
        """The sliders that are away from normal, as `settings` of `crosslevel.simulate`."""
        return self.laboratory.settings(self.laboratory.position)

    @property
    def trials(self) -> pd.DataFrame:
        """The trials so far at the present position of the sliders."""
        behaviour = self.laboratory.reading().behaviour
        return behaviour.trials.copy() if behaviour else pd.DataFrame()

    @property
    def parameters(self) -> pd.DataFrame:
        """Their fit: ``model, parameter, term, estimate, low, high, networks, pseudo_r2, converged``."""
        fit = self.laboratory.reading().fit
        return pd.DataFrame() if fit is None else fit.copy()

    def join(self) -> None:
        """Wait until it is closed, or until Ctrl-C."""
        while not self._closing.wait(0.5):  # Windows does not interrupt an endless wait
            pass

    def close(self) -> None:
        """Stop the server and the workers. The tables stay."""
        self.laboratory.listeners.clear()
        self._closing.set()
        self.laboratory.close()
        self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<explorer {'closed' if self._closing.is_set() else f'at {self.url}'}>"

    def _repr_html_(self) -> str:
        return (
            f'<p><a href="{self.url}" target="_blank">Open the explorer in a tab of its own</a></p>'
            f'<iframe src="{self.url}" title="crosslevel explorer" width="100%" height="820"></iframe>'
        )
