"""For a command with several outputs, of which none may cost the others."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from fuzzylang.diagnostics import Diagnostic, collecting, raise_errors


@contextmanager
def separate_outputs() -> Iterator[Callable[[], AbstractContextManager[None]]]:
    """Gives a context for each output. Their errors are raised together at the end, with any that ended the work."""
    errors: list[Diagnostic] = []
    with collecting(errors):
        yield lambda: collecting(errors)
    raise_errors(errors)
