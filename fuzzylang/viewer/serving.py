"""Running the server until Ctrl-C."""

import contextvars
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable

import uvicorn

from fuzzylang.viewer.guard import Guard
from fuzzylang.viewer.routes import application
from fuzzylang.viewer.session import Session


def serve(session: Session, listener: socket.socket, browser: bool, started: Callable[[], None]) -> None:
    token, host = secrets.token_urlsafe(24), "{}:{}".format(*listener.getsockname())
    app = Guard(application(session, token), host, token)
    config = uvicorn.Config(
        app, log_config=None, log_level="error", lifespan="off", ws="none", proxy_headers=False, server_header=False
    )
    server, address = uvicorn.Server(config), f"http://{host}/{token}/"
    # On a thread of its own, it leaves Ctrl-C to the caller, and works where an event loop is already running.
    thread = threading.Thread(target=contextvars.copy_context().run, args=(server.run, [listener]), daemon=True)
    try:
        thread.start()
        print(address, flush=True)
        started()
        if browser:  # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        while thread.is_alive():
            thread.join(0.2)
    finally:
        session.close()
        server.should_exit = True
        thread.join(1)
