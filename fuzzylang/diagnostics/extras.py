"""Packages that only some features need."""

from importlib import import_module
from typing import Any

from fuzzylang.diagnostics.diagnostic import FuzzylangError, error


class MissingExtra(FuzzylangError, ImportError):
    pass


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as problem:
        remedy = f'install the extra: in a clone of fuzzylang, run pip install ".[{extra}]"'
        raise MissingExtra(error(f"this needs {module}, which cannot be imported ({problem})", None, remedy)) from None
