"""Runs the viewer's server until Ctrl-C, behind a guard that refuses requests from anything but its own page."""

import contextvars
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fuzzylang.viewer.routes import application
from fuzzylang.viewer.session import Session

_REDIRECT = '<!doctype html><meta http-equiv="refresh" content="0;url={0}"><a href="{0}">Open the viewer</a>'
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """Middleware that checks host, origin and token. The token is in the path, as cookies go to every port."""

    def __init__(self, app: ASGIApp, host: str, token: str) -> None:
        self._app, self._host, self._token = app, host.removesuffix(":80"), token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(Headers(scope=scope), scope["path"])
        await (PlainTextResponse(refusal, 403) if refusal else self._app)(scope, receive, with_headers)

    def _refusal(self, headers: Headers, path: str) -> str:
        if headers.getlist("host") != [self._host]:
            return "The viewer answers only at the address that it printed."
        if headers.getlist("origin") not in ([], [f"http://{self._host}"]):
            return "The viewer answers only its own page."
        if not secrets.compare_digest(path[1:].partition("/")[0].encode(errors="replace"), self._token.encode()):
            return "Open the whole address that fuzzylang view printed. It is new each time."
        return ""


def serve(session: Session, listener: socket.socket, browser: bool, started: Callable[[], None]) -> None:
    token, host = secrets.token_urlsafe(24), "{}:{}".format(*listener.getsockname())
    app = Guard(application(session, token), host, token)
    config = uvicorn.Config(
        app, log_config=None, log_level="error", lifespan="off", ws="none", proxy_headers=False, server_header=False
    )
    server, address = uvicorn.Server(config), f"http://{host}/{token}/"
    # On a thread of its own, it leaves Ctrl-C to the caller, and works where an event loop is already running.
    thread = threading.Thread(target=contextvars.copy_context().run, args=(server.run, [listener]), daemon=True)
    folder = TemporaryDirectory(prefix="fuzzylang-", ignore_cleanup_errors=True)  # Only its owner can read it.
    try:
        thread.start()
        print(address, flush=True)
        started()
        if browser:  # Some browsers do not return until they are closed.
            page = Path(folder.name, "open.html")  # Anyone can read a command line, so the token is not put on one.
            page.write_text(_REDIRECT.format(address), encoding="utf-8")
            threading.Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()
        while thread.is_alive():
            thread.join(0.2)
    finally:
        session.close()
        folder.cleanup()
        server.should_exit = True
        thread.join(1)
