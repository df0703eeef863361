"""Spells settings in messages, as command-line flags or Python arguments, and imports optional extras."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import Any

from fuzzylang.diagnostics.diagnostic import FuzzylangError, error

_ON_COMMAND_LINE = ContextVar("on_command_line", default=False)
_OF_READ_DATA = (
    *("sheet", "separator", "decimal", "encoding", "header_row", "first_row", "ragged"),
    *("total_rows", "hidden", "percent", "dash", "dates", "quotes", "spellings"),
)


class SettingError(ValueError):
    """An invalid value for a setting. The command line reports it as wrong usage."""


@contextmanager
def spelt_as_flags() -> Iterator[None]:
    token = _ON_COMMAND_LINE.set(True)
    try:
        yield
    finally:
        _ON_COMMAND_LINE.reset(token)


def by_front_end(command_line: str, python: str) -> str:
    """Whichever text suits the current front end, for advice that differs by more than a setting's spelling."""
    return command_line if _ON_COMMAND_LINE.get() else python


def setting(name: str, value: str | int | None = None) -> str:
    """A setting as the front end spells it: `--time-limit` or `time_limit=`; `--force` or `force=True`."""
    flag = _flag(name) + (f" {value}" if value is not None and not isinstance(value, bool) else "")
    argument = f"{name}={'' if value is None else repr(value)}"
    return by_front_end(flag, f"read_data(..., {argument})" if name in _OF_READ_DATA else argument)


def assignment(parameter: str) -> str:
    """The text that fixes a parameter's value in the current front end, such as `--set a=VALUE`."""
    return by_front_end(f"--set {parameter}=VALUE", f"set={{{parameter!r}: VALUE}}")


def respelt(text: str, *names: str) -> str:
    """A stored message with these settings respelt for the current front end, as the other may have written it."""
    for name in names:
        text = text.replace(_flag(name), f"{name}=").replace(f"{name}=", setting(name))
    return text


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


class MissingExtra(FuzzylangError, ImportError):
    pass


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError as problem:
        remedy = f'install the extra: in a clone of fuzzylang, run pip install ".[{extra}]"'
        raise MissingExtra(error(f"this needs {module}, which cannot be imported ({problem})", None, remedy)) from None
