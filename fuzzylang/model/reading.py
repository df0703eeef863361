"""Where a model's data is, and how to read it."""

from dataclasses import dataclass, replace
from pathlib import Path

from fuzzylang.diagnostics import Span

CHOICES = {
    "decimal": ("point", "comma"),
    "ragged": ("skip", "mend", "names"),
    "total_rows": ("skip", "keep"),
    "hidden": ("skip", "keep"),
    "percent": ("whole", "fraction"),
    "dash": ("zero", "missing"),
    "dates": ("dmy", "mdy"),
    "quotes": ("trust", "ignore"),
    "spellings": ("same", "distinct"),
}
ROW_NUMBERS = ("header_row", "first_row")


@dataclass(frozen=True)
class ReadOptions:
    """The options that settle what a file leaves open."""

    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    ragged: str | None = None
    first_row: int | None = None
    total_rows: str | None = None
    hidden: str | None = None
    percent: str | None = None
    dash: str | None = None
    dates: str | None = None
    quotes: str | None = None
    spellings: str | None = None

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise ValueError(f"{name} must be {' or '.join(choices)}")

    @property
    def given(self) -> dict[str, str | int]:
        return {name: value for name, value in vars(self).items() if value is not None}

    def over(self, defaults: "ReadOptions") -> "ReadOptions":
        return replace(defaults, **self.given)  # type: ignore[arg-type]


@dataclass(frozen=True)
class DataFile:
    path: Path
    span: Span
    reading: ReadOptions


@dataclass(frozen=True)
class DataWithOptions:
    """The command line's `data`: a file, or None for each model's own, with the options for reading it."""

    path: Path | None
    reading: ReadOptions
