"""Blocks as terminal text, as HTML, and as JSON for the viewer's page."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from html import escape
from typing import Any

from fuzzylang.blocks import Block, Figure, Heading, Items, Paragraph, Table, Verbatim
from fuzzylang.diagnostics.layout import WIDTH, display_width, paragraph, printable


def as_text(blocks: Iterable[Block]) -> str:
    lines: list[str] = []
    for block in blocks:
        if own := _lines(block):
            lines += own if not lines or getattr(block, "follows", False) else ["", *own]
    return "\n".join(lines)


def _lines(block: Block) -> list[str]:
    match block:
        case Heading(text) | Paragraph(text):
            return paragraph(text)
        case Verbatim(lines):
            return list(lines)
        case Items(title, items):
            width = max((len(figure) for figure, _ in items), default=0)
            lead = (f"  {figure:>{width}}  " if width else "  " for figure, _ in items)
            wrapped = (paragraph(text, first, " " * (width + 6)) for first, (_, text) in zip(lead, items, strict=True))
            return [*paragraph(title), *(line for item in wrapped for line in item)]
        case Table() if block.texts:
            return _with_texts(block)
        case Table():
            return _grid(block) if block.align else _side_by_side(block)
    return []


def _alignment(table: Table) -> str:
    return table.align or "<" + ">" * (len(table.headers) - 1)


def _grid(table: Table) -> list[str]:
    """A table as aligned lines of text. A first cell that is too long for the terminal gets a line to itself."""
    headers, depth = table.headers, max(header.count("\n") for header in table.headers)
    heading = list(zip(*([""] * (depth - h.count("\n")) + h.split("\n") for h in headers), strict=True))
    body = [[printable(cell) for cell in row] for row in table.rows]
    widths = [max(map(display_width, column)) for column in zip(*heading, *body, strict=True)]
    room = max(WIDTH - sum(widths[1:]) - 2 * len(widths[1:]), display_width(headers[0]))
    widths[0] = max(width for row in (*heading, *body) if (width := display_width(row[0])) <= room)
    lines = []
    for row in (*heading, ["-" * width for width in widths], *body):
        if display_width(row[0]) > widths[0]:
            lines.append(row[0])
            row = ["", *row[1:]]
        gaps = [" " * (width - display_width(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = zip(row, gaps, _alignment(table), strict=True)
        lines.append("  ".join(cell + gap if side == "<" else gap + cell for cell, gap, side in cells).rstrip())
    return lines


def _side_by_side(table: Table) -> list[str]:
    """A table of figures, as several one below another if it is too wide. Each repeats the first column."""
    columns = zip(table.headers, *table.rows, strict=True)
    widths = [max(display_width(line) for cell in column for line in cell.split("\n")) for column in columns]
    parts: list[list[int]] = [[0]]
    for k in range(1, len(widths)):
        if len(parts[-1]) > 1 and min(widths[0], 30) + sum(widths[j] + 2 for j in (*parts[-1][1:], k)) > WIDTH:
            parts.append([0])
        parts[-1].append(k)
    tables = (Table([table.headers[k] for k in part], [[row[k] for k in part] for row in table.rows]) for part in parts)
    return [line for each in tables for line in ("", *_grid(each))][1:]


def _with_texts(table: Table) -> list[str]:
    """A table with a last column of wrapped text. A dot stands in for each text while the columns are laid out."""
    marked = _grid(Table([*table.headers, "."], [[*row, "."] for row in table.rows], _alignment(table) + "<"))
    lines, texts = [line[:-1].rstrip() for line in marked[:2]], iter(table.texts)
    for line in marked[2:]:
        lines += paragraph(next(texts), line[:-1], " " * (len(line) - 1)) if line.endswith("  .") else [line]
    return lines


def as_html(blocks: Iterable[Block]) -> str:
    return "\n".join(map(_html, blocks))


def _tag(name: str, content: str, kind: str = "") -> str:
    return f'<{name} class="{kind}">{content}</{name}>' if kind else f"<{name}>{content}</{name}>"


def _html(block: Block) -> str:
    match block:
        case Heading(text):
            return _tag("h3", escape(text))
        case Paragraph(text, role):
            return _tag("p", escape(text), "quiet" if role == "key" else "")
        case Verbatim(lines):
            return _tag("pre", escape("\n".join(lines)))
        case Items(title, items):
            entries = (_tag("dd", f"{figure and _tag('b', escape(figure))} {escape(text)}") for figure, text in items)
            return _tag("dl", _tag("dt", escape(title)) + "".join(entries))
        case Figure(svgs, caption):  # Matplotlib escapes the text that it puts in an SVG.
            below = caption and _tag("figcaption", escape(caption))
            return _tag("figure", "".join(svgs) + below, "pair" if len(svgs) > 1 else "")
    table = _flattened(block)
    kinds = ["text" if side == "<" else "" for side in table.align]

    def row(name: str, cells: Sequence[str]) -> str:
        return _tag("tr", "".join(_tag(name, escape(cell), kind) for cell, kind in zip(cells, kinds, strict=True)))

    body = _tag("tbody", "\n".join(row("td", cells) for cells in table.rows))
    return _tag("table", _tag("thead", row("th", table.headers)) + body, "wide" if len(kinds) > 8 else "")


def _flattened(table: Table) -> Table:
    """The table with its alignment spelt out, and its texts as an ordinary column."""
    if not table.texts:
        return replace(table, align=_alignment(table))
    rows = [[*row, text] for row, text in zip(table.rows, table.texts, strict=True)]
    return Table([*table.headers, "Text"], rows, _alignment(table) + "<", minor=table.minor)


def as_json(blocks: Iterable[Block]) -> list[dict[str, Any]]:
    flat = (_flattened(block) if isinstance(block, Table) else block for block in blocks)
    return [{"kind": type(block).__name__.lower(), **asdict(block)} for block in flat]
