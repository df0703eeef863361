"""The Typer application that joins all the commands, and `run`, which turns errors into an exit status."""

import io
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from fuzzylang.cli.analyses import diff, explain, power, predict, sensitivity
from fuzzylang.cli.console import console, silence
from fuzzylang.cli.files import check, convert, evaluate, fmt, init, lsp, simulate, view
from fuzzylang.cli.fitting import compare, fit, search
from fuzzylang.cli.options import as_command
from fuzzylang.diagnostics import FuzzylangError, error

GROUPS: dict[str, dict[str, Callable[..., None]]] = {
    "Start here": {"init": init, "check": check, "compare": compare, "view": view},
    "Go further": {
        "fit": fit,
        "predict": predict,
        "explain": explain,
        "sensitivity": sensitivity,
        "power": power,
        "search": search,
    },
    "Work with model files": {
        "eval": evaluate,
        "simulate": simulate,
        "diff": diff,
        "convert": convert,
        "fmt": fmt,
        "lsp": lsp,
    },
}


class _Grouped(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Write the help's list of commands, in their groups, before its options."""
        for title, commands in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:11}", self.commands[name].get_short_help_str(64)) for name in commands])
        super().format_options(ctx, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        pass


app = typer.Typer(
    cls=_Grouped,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for commands in GROUPS.values():
    for name, command in commands.items():
        app.command(name)(as_command(command))


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        console.show(f"fuzzylang {version('fuzzylang')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Rank experts' fuzzy rule bases by how well they explain the data.

    Example: fuzzylang init claims.xlsx --target cost
    """


def run() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The fits have threads of their own.
    sys.stdout, sys.stderr = (stream or open(os.devnull, "w") for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="fuzzylang")
    except FuzzylangError as problem:
        console.tell(str(problem))
        sys.exit(1)
    except (OSError, MemoryError) as problem:  # What no command foresaw, such as a full disk under --help.
        silence(sys.stdout)
        console.tell(error(f"the system refused: {str(problem) or 'out of memory'}", None, "make room, and try again"))
        sys.exit(1)
