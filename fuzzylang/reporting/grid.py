"""Plain tables that read the same on a terminal and in a pipe."""

from collections.abc import Sequence

from fuzzylang.diagnostics.layout import WIDTH, display_width, printable


def grid(headers: Sequence[str], rows: Sequence[Sequence[str]], align: str) -> list[str]:
    """`align` has < or > for each column, and a header may have two lines. A first cell too long for 80 columns
    gets a line to itself.
    """
    depth = max(header.count("\n") for header in headers)
    heading = list(zip(*([""] * (depth - h.count("\n")) + h.split("\n") for h in headers), strict=True))
    body = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(display_width, column)) for column in zip(*heading, *body, strict=True)]
    room = max(WIDTH - sum(widths[1:]) - 2 * len(widths[1:]), display_width(headers[0]))
    widths[0] = max(width for row in (*heading, *body) if (width := display_width(row[0])) <= room)
    lines = []
    for row in (*heading, ["-" * width for width in widths], *body):
        if display_width(row[0]) > widths[0]:
            lines.append(row[0])
            row = ["", *row[1:]]
        gaps = [" " * (width - display_width(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = (cell + gap if side == "<" else gap + cell for cell, gap, side in zip(row, gaps, align, strict=True))
        lines.append("  ".join(padded).rstrip())
    return lines


def grids(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """A table of figures, as several one below another if it is too wide. Each repeats the first column."""
    widths = [
        max(display_width(line) for cell in column for line in cell.split("\n"))
        for column in zip(headers, *rows, strict=True)
    ]
    parts: list[list[int]] = [[0]]
    for k in range(1, len(headers)):
        if len(parts[-1]) > 1 and min(widths[0], 30) + sum(widths[j] + 2 for j in (*parts[-1][1:], k)) > WIDTH:
            parts.append([0])
        parts[-1].append(k)
    tables = (
        grid([headers[k] for k in part], [[row[k] for k in part] for row in rows], "<" + ">" * (len(part) - 1))
        for part in parts
    )
    return [line for table in tables for line in ("", *table)][1:]
