"""The viewer's HTTP routes: the page's static files, and the JSON requests that the page makes."""

import json
from collections.abc import Callable
from importlib.resources import files
from typing import Any, TypeVar

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from fuzzylang.viewer.session import Session

T = TypeVar("T")
Question = dict[str, Any]

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_MOST_BYTES = 2**20
_MOST_POINTS = 1500  # The most data rows drawn on a map.


def _given(question: Question, name: str, kind: type[T]) -> T:
    value = question.get(name)
    if not isinstance(value, kind):
        raise ValueError(f"{name} must be of the type {kind.__name__}")
    return value


def _optional(question: Question, name: str) -> str | None:
    return None if question.get(name) is None else _given(question, name, str)


def _case(session: Session, question: Question) -> Any:
    cells, chosen = _given(question, "cells", dict), session.model(_given(question, "model", str))
    return {model.name: model.case(cells, steps=model.name == chosen.name) for model in session.models}


def _beliefs(session: Session, question: Question) -> Any:
    return session.model(_given(question, "model", str)).beliefs()


def _map(session: Session, question: Question) -> Any:
    """A model's map over some axes. They come as a list, because JavaScript reorders an object's numeric keys."""
    axes = _given(question, "axes", list)
    if not all(isinstance(axis, dict) for axis in axes):
        raise ValueError("each axis must have a key and values")
    rival = _optional(question, "rival")
    return session.model(_given(question, "model", str)).map(
        {_given(axis, "key", str): _given(axis, "values", list) for axis in axes},
        _given(question, "cells", dict),
        output=_optional(question, "output"),
        word=_optional(question, "word"),
        rival=None if rival is None else session.model(rival),
    )


def _points(session: Session, question: Question) -> Any:
    return session.model(_given(question, "model", str)).rows(_MOST_POINTS)


def _row(session: Session, question: Question) -> Any:
    return session.row(_given(question, "model", str), _given(question, "file", int), _given(question, "number", int))


def _expectations(session: Session, question: Question) -> Any:
    return session.model(_given(question, "model", str)).expectations()


_QUESTIONS: dict[str, Callable[[Session, Question], Any]] = {
    "state": lambda session, question: session.state(question.get("version")),
    "case": _case,
    "beliefs": _beliefs,
    "map": _map,
    "points": _points,
    "row": _row,
    "expectations": _expectations,
    "compare": lambda session, _: session.compare(),
    "cancel": lambda session, _: session.cancel(),
}


async def _read(request: Request) -> Question:
    content = b""
    try:
        async for part in request.stream():
            if len(content := content + part) > _MOST_BYTES:
                raise HTTPException(413, "the request is too large")
        question = json.loads(content)
    except (ValueError, RecursionError, ClientDisconnect):
        question = None
    if not isinstance(question, dict):
        raise HTTPException(400, "the request must be a JSON object")
    return question


def application(session: Session, token: str) -> Starlette:
    # Read once, by name, so that no request ever becomes a path.
    assets = {file.name: file.read_bytes() for file in (files("fuzzylang.viewer") / "page").iterdir() if file.is_file()}

    async def asset(request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in assets:
            raise HTTPException(404)
        return Response(assets[name], media_type=_TYPES.get(name.rpartition(".")[2]))

    async def answer(request: Request) -> Response:
        if request.path_params["name"] not in _QUESTIONS:
            raise HTTPException(404)
        try:
            found = await run_in_threadpool(_QUESTIONS[request.path_params["name"]], session, await _read(request))
        except ValueError as problem:
            raise HTTPException(400, str(problem).encode(errors="replace").decode()) from None
        return Response(json.dumps(found, allow_nan=False, separators=(",", ":")), media_type="application/json")

    routes = [Route(f"/{token}/", asset), Route(f"/{token}/{{name}}", asset)]
    return Starlette(routes=[*routes, Route(f"/{token}/ask/{{name}}", answer, methods=["POST"])])
