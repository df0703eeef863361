"""The `view` function. It does whatever needs the library's internals, so that `viewer` uses only the public API."""

import errno
import os
import socket
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

from fuzzylang.api.arguments import (
    SamplingOptions,
    as_list,
    as_numbers,
    data_and_reading,
    require_within,
    settings_from,
)
from fuzzylang.api.compare import compare, load_fit
from fuzzylang.api.comparisons import Contenders, is_fitted, study_for
from fuzzylang.api.fits import Fitted, Ranking
from fuzzylang.api.monitor import announce
from fuzzylang.api.preview import preview
from fuzzylang.diagnostics import FuzzylangError, error
from fuzzylang.diagnostics.settings import by_front_end, require, setting, spelt_as_flags


def view(
    models: Contenders,
    data: Any = None,
    *,
    port: int | None = None,
    browser: bool = True,
    priors: Mapping[str, float] | None = None,
    seed: int = 0,
    precision: float | None = None,
    time_limit: float | None = None,
    jobs: int | None = None,
) -> None:
    """Print the address of a page that shows the models and follows their files, and serve it until Ctrl-C.

    `priors`, `precision`, `time_limit` and `jobs` are for the page's comparison.
    """
    require("starlette", "view")
    require("uvicorn", "view")
    from fuzzylang.viewer.serving import serve
    from fuzzylang.viewer.session import Session

    require_within("port", port, 0, 65535)
    options = SamplingOptions(seed=seed, precision=precision, time_limit=time_limit, jobs=jobs)
    settings_from(options)  # An invalid option is refused now, and not when the button is pressed.
    items = as_list(models)
    first = preview(items, data, seed=seed)
    is_mistyped = any(isinstance(item, str | os.PathLike) and not _may_exist(item) for item in items)
    # A mistake inside a model is for the page to show, while its author mends it.
    if is_mistyped or not (first.models or any(file.suffix.lower() == ".fbl" for file in first.files)):
        first.raise_errors()
    as_flags = bool(by_front_end("flags", ""))
    weights = as_numbers("priors", priors)

    def snapshot() -> Callable[..., Ranking]:
        """A comparison of the models and the data as they are now, which no later save can alter."""
        if any(map(is_fitted, items)):
            fits = [load_fit(item) if is_fitted(item) and not isinstance(item, Fitted) else item for item in items]
            return partial(_compared, as_flags, fits, data, priors=weights, **options)
        return partial(_compared, as_flags, [study_for(items, weights, *data_and_reading(data))], None, **options)

    with _listening(port or 0) as listener:
        session = Session(partial(preview, items, data, seed=seed), snapshot, seed, time_limit)
        serve(session, listener, browser, partial(announce, "Open that address in a browser. Ctrl-C stops the viewer."))


def _may_exist(path: str | os.PathLike[str]) -> bool:
    return os.path.exists(path) or "*" in os.path.basename(path)


def _compared(as_flags: bool, items: list[Any], data: Any, **options: Any) -> Ranking:
    """Run `compare` in the worker process, with its messages spelling settings as the viewer's process does."""
    with spelt_as_flags() if as_flags else nullcontext():
        return compare(items, data, **options)


def _listening(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as problem:
        reason = "it is in use" if problem.errno == errno.EADDRINUSE else os.strerror(problem.errno or 0).lower()
        remedy = f"choose another with {setting('port')}, or leave that out to take any free one"
        raise FuzzylangError(error(f"cannot listen on port {port}: {reason}", None, remedy)) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each reply's body waits 40 ms for its header.
    return listener
