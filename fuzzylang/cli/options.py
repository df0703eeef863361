"""The options that several commands share, and the wrapper that makes a function a command with them."""

import functools
import inspect
import math
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

import typer
from typer import Argument, Option
from typer.models import ArgumentInfo

from fuzzylang.api.monitor import monitored_by
from fuzzylang.cli.console import console
from fuzzylang.diagnostics import FuzzylangWarning, listing
from fuzzylang.diagnostics.layout import printable
from fuzzylang.diagnostics.settings import SettingError, require, spelt_as_flags
from fuzzylang.files.ledger import one_run
from fuzzylang.files.reading import expanded
from fuzzylang.files.writing import prepare_to_write
from fuzzylang.model.reading import DataWithOptions, ReadOptions

Models = Annotated[
    list[Path], Argument(metavar="MODEL...", help="Model files, or folders of them.", show_default=False)
]
ModelsOrFits = Annotated[
    list[Path], Argument(metavar="MODEL...", help="Model files, folders of them, or saved fits.", show_default=False)
]
Priors = Annotated[
    list[str] | None, Option("--prior", metavar="MODEL=WEIGHT", help="A model's prior weight. By default 1.")
]
OneModel = Annotated[Path, Argument(metavar="MODEL", help="A model file.", show_default=False)]
Data = Annotated[
    list[Path] | None,
    Option("--data", metavar="FILE", help="CSV, TSV or XLSX, in place of the model's DATA. Repeat it to stack files."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="The same seed gives the same result.")]
Precision = Annotated[float | None, Option(metavar="NATS", help="The error wanted in ln Z. By default 0.02.")]
TimeLimit = Annotated[float | None, Option(metavar="SECONDS", help="For each model. By default 300.")]
Jobs = Annotated[int | None, Option(metavar="N", help="Cores to use. By default all.")]
Set = Annotated[list[str] | None, Option("--set", metavar="NAME=VALUE", help="Fix a parameter. Repeat it for each.")]
Save = Annotated[
    Path | None, Option("--save", metavar="FILE", help="Keep the fit, to use in place of the models later.")
]
Force = Annotated[bool, Option("--force", help="Overwrite files that exist.")]

_RESOURCES = ExitStack()  # Resources that options open, closed when the command ends.

Sampling = dict[str, Any]  # The keyword arguments of every function that samples.


class CsvOutput(NamedTuple):
    json: bool
    out: Path | None


@dataclass(frozen=True)
class Reader:
    """A callable that pairs data paths (or None, for each model's own DATA) with the options for reading them."""

    options: dict[str, Any]

    def __call__(self, given: Path | list[Path] | None) -> DataWithOptions | list[DataWithOptions]:
        paths = given if isinstance(given, list) else [given]
        each = [DataWithOptions(path, ReadOptions(**self.options)) for path in paths]
        return each if len(each) > 1 else each[0] if each else self(None)


def _output(
    out: Annotated[Path | None, Option(metavar="FILE", help="Write a .csv, .xlsx or .parquet file.")] = None,
    force: Force = False,
    json: Json = False,
) -> CsvOutput:
    kind = out.suffix.lower() if out else ""
    if json and kind in (".xlsx", ".parquet"):
        raise typer.BadParameter(f"a {kind} file cannot hold JSON", param_hint="--json")
    if kind == ".parquet":
        require("pyarrow", "parquet")
    prepare_to_write([out], force)
    return CsvOutput(json, out)


def _read(
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of an XLSX file.")] = None,
    separator: Annotated[
        str | None, Option(metavar="CHAR", help="What separates fields: a character, tab or space.")
    ] = None,
    decimal: Annotated[Literal["point", "comma"] | None, Option(help="The data's decimal mark.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="The data's text encoding, such as cp1251.")] = None,
    header_row: Annotated[int | None, Option(min=1, metavar="N", help="The row that holds the column names.")] = None,
    first_row: Annotated[int | None, Option(min=1, metavar="N", help="The first row of data.")] = None,
    ragged: Annotated[
        Literal["skip", "mend", "names"] | None, Option(help="What to do with rows of the wrong length.")
    ] = None,
    total_rows: Annotated[Literal["skip", "keep"] | None, Option(help="Rows that may be totals or averages.")] = None,
    hidden: Annotated[Literal["skip", "keep"] | None, Option(help="A sheet's hidden rows and columns.")] = None,
    percent: Annotated[Literal["whole", "fraction"] | None, Option(help="Whether 12% is 12 or 0.12.")] = None,
    dash: Annotated[Literal["zero", "missing"] | None, Option(help="What a dash among numbers means.")] = None,
    dates: Annotated[Literal["dmy", "mdy"] | None, Option(help="Whether the day or the month is first.")] = None,
    quotes: Annotated[Literal["trust", "ignore"] | None, Option(help="Whether quotes enclose cells.")] = None,
    spellings: Annotated[
        Literal["same", "distinct"] | None, Option(help="Whether labels that differ only in case are one.")
    ] = None,
) -> Reader:
    return Reader(ReadOptions(**locals()).given)


def _sampling(
    seed: Seed = 0,
    precision: Precision = None,
    time_limit: TimeLimit = None,
    jobs: Jobs = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")] = None,
    sampler: Annotated[Literal["compiled", "nestle"], Option(help="nestle is the paper's.")] = "compiled",
    method: Annotated[Literal["single", "multi"] | None, Option(help="nestle: ellipsoids. By default multi.")] = None,
    live_points: Annotated[int | None, Option(metavar="N", help="nestle: live points. By default 100.")] = None,
    tolerance: Annotated[float | None, Option(metavar="NATS", help="nestle: when to stop. By default 0.5.")] = None,
    enlarge: Annotated[float | None, Option(metavar="FACTOR", help="nestle: of the volume. By default 8.")] = None,
) -> Sampling:
    from fuzzylang.fitting.cluster import connected
    from fuzzylang.sampling.samplers import Nestle

    tuning: dict[str, Any] = {"method": method, "live_points": live_points, "tolerance": tolerance, "enlarge": enlarge}
    tuning = {name: value for name, value in tuning.items() if value is not None}
    if tuning and sampler != "nestle":
        raise typer.BadParameter(f"--{next(iter(tuning)).replace('_', '-')} is an option of --sampler nestle")
    try:
        chosen = Nestle(**tuning) if sampler == "nestle" else sampler
    except ValueError as problem:
        raise typer.BadParameter(str(problem)) from None
    options: Sampling = {
        "seed": seed,
        "precision": precision,
        "sampler": chosen,
        "time_limit": time_limit,
        "jobs": jobs,
    }
    if scheduler is not None:
        options["executor"], console.check_cluster = _RESOURCES.enter_context(connected(scheduler, console.tell))
    return options


_GROUPS: dict[str, Callable[..., Any]] = {"output": _output, "sampling": _sampling, "read": _read}


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter named in _GROUPS by that group's options, and have the library report to the console."""
    own = dict(inspect.signature(function).parameters)
    groups = {name: inspect.signature(group).parameters for name, group in _GROUPS.items() if own.pop(name, None)}

    @functools.wraps(function)
    def run(**given: Any) -> None:
        with spelt_as_flags(), monitored_by(console), one_run(), warnings.catch_warnings(), _RESOURCES:
            warnings.simplefilter("ignore", FuzzylangWarning)  # The commands print these in full.
            given |= {name: _matched(given[name], parameter) for name, parameter in own.items()}
            for name, options in groups.items():
                given[name] = _GROUPS[name](**{option: given.pop(option) for option in options})
            try:
                function(**given)
            except SettingError as problem:
                raise typer.BadParameter(printable(str(problem))) from None

    parameters = [*own.values(), *(parameter for group in groups.values() for parameter in group.values())]
    run.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _matched(given: Any, parameter: inspect.Parameter) -> Any:
    """A positional argument with its glob patterns expanded, since Windows shells do not expand them."""
    if not any(isinstance(part, ArgumentInfo) for part in get_args(parameter.annotation)):
        return given
    if isinstance(given, list):
        return [match for path in given for match in expanded(path)]
    matches = expanded(given) if isinstance(given, Path) else [given]
    if len(matches) > 1:
        raise typer.BadParameter(printable(f"{given} matches {listing(matches, 'and', most=4)}: name just one"))
    return matches[0]


def weights(priors: list[str] | None) -> dict[str, float]:
    return assignments(priors, "--prior")


def assignments(texts: list[str] | None, flag: str) -> dict[str, float]:
    result: dict[str, float] = {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.rpartition("="))
        try:
            number = float(value)
        except ValueError:
            number = math.nan
        if not name or not abs(number) <= 1e100 or name in result:
            problem = f"{name} is given twice" if name in result else f"{text} is not NAME=NUMBER"
            raise typer.BadParameter(problem, param_hint=flag)
        result[name] = number
    return result
