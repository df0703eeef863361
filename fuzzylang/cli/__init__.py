"""The command line: read options, call the library, print. Heavy imports wait until a command runs."""

import io
import os
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from fuzzylang.cli import authoring, deciding, rewriting, searching, weighing
from fuzzylang.cli.console import console, silence
from fuzzylang.diagnostics import FuzzylangError, error

GROUPS: dict[str, dict[str, Callable[..., None]]] = {
    "Start here": {"init": authoring.init, "check": authoring.check, "compare": weighing.compare},
    "Go further": {
        "fit": weighing.fit,
        "predict": deciding.predict,
        "explain": deciding.explain,
        "sensitivity": deciding.sensitivity,
        "power": deciding.power,
        "search": searching.search,
    },
    "Work with model files": {
        "eval": authoring.evaluate,
        "simulate": authoring.simulate,
        "convert": rewriting.convert,
        "fmt": rewriting.fmt,
        "lsp": authoring.lsp,
    },
}


class _Grouped(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        """The commands in their groups, and only then the options."""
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
        app.command(name)(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        console.show([f"fuzzylang {version('fuzzylang')}"])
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


def main() -> None:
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
    except SystemExit as ending:
        if ending.code == 130:  # Ctrl-C. A thread may be deep in the compiler, and is not waited for.
            console.tell(console.farewell)
            os._exit(130)
        raise
