"""The command line: read options, call the library, print. Heavy imports wait until a command runs."""

import io
import os
import sys
from collections.abc import Callable

import typer

from fuzzylang.cli import authoring, deciding, rewriting, searching, weighing
from fuzzylang.cli.console import console
from fuzzylang.diagnostics import FuzzylangError

app = typer.Typer(
    help="Rank experts' fuzzy rule bases by how well they explain the data.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "init": authoring.init,
    "check": authoring.check,
    "compare": weighing.compare,
    "fit": weighing.fit,
    "predict": deciding.predict,
    "explain": deciding.explain,
    "sensitivity": deciding.sensitivity,
    "power": deciding.power,
    "search": searching.search,
    "eval": authoring.evaluate,
    "simulate": authoring.simulate,
    "convert": rewriting.convert,
    "fmt": rewriting.fmt,
}
for name, command in COMMANDS.items():
    app.command(name)(command)


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The fits have threads of their own.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="fuzzylang")
    except FuzzylangError as problem:
        console.tell(str(problem))
        sys.exit(1)
    except SystemExit as ending:
        if ending.code == 130:  # Ctrl-C. A thread may be deep in the compiler, and is not waited for.
            console.tell(console.farewell)
            os._exit(130)
        raise
