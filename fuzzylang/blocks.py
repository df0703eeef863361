"""The blocks in which a result is presented. The terminal, the report, notebooks and the viewer only render them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    role: Literal["plain", "key", "conclusion"] = "plain"  # A key explains a table.
    follows: bool = False  # A terminal leaves no blank line above it.


@dataclass(frozen=True)
class Table:
    """A table of text cells. A header may have two lines."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str = ""  # < or > for each column. By default, all but the first hold figures.
    texts: Sequence[str] = ()  # For each row, prose that wraps beside it.
    minor: Sequence[int] = ()  # Columns that a narrow screen can do without.


@dataclass(frozen=True)
class Items:
    """A list under a title. Each item is a figure, which may be empty, and its text."""

    title: str
    items: Sequence[tuple[str, str]]
    follows: bool = False


@dataclass(frozen=True)
class Verbatim:
    """Lines that must not be wrapped, such as code, paths or a command to type."""

    lines: Sequence[str]
    follows: bool = False


@dataclass(frozen=True)
class Figure:
    svgs: Sequence[str]  # Side by side. A terminal leaves them out.
    caption: str = ""


Block = Heading | Paragraph | Table | Items | Verbatim | Figure


def attributes(item: object, *keys: str) -> dict[str, Any]:
    return {key: getattr(item, key) for key in keys}
