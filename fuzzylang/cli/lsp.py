from typing import Annotated

from typer import Option

from fuzzylang.diagnostics.extras import require


def lsp(stdio: Annotated[bool, Option("--stdio", hidden=True)] = True) -> None:
    """Serve errors, completion and more to an editor.

    It speaks the Language Server Protocol on standard input and output, and is for your editor to start.

    Example: fuzzylang lsp
    """
    require("pygls", "lsp")
    from fuzzylang.lsp.server import serve

    raise SystemExit(serve())
