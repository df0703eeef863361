"""Rule tables (RULES "file"): reads a spreadsheet, and turns each row into a rule statement."""

import hashlib
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fuzzylang.checking.context import find, refuse, term_lines, term_names
from fuzzylang.data.cells import Numeral, numeral
from fuzzylang.data.dates import dates, is_date
from fuzzylang.data.numbers import numbers
from fuzzylang.data.table import CellError, Table
from fuzzylang.diagnostics import Diagnostic, Source, Span, collecting, listing, number, suggest
from fuzzylang.diagnostics.diagnostic import TABLE_SUFFIXES
from fuzzylang.files.grids import AS_TEXT, read_grid
from fuzzylang.files.reading import decodings, read_bytes
from fuzzylang.model import limits
from fuzzylang.syntax import tree
from fuzzylang.syntax.parser import MOST_MISTAKES, parse_cell
from fuzzylang.syntax.phrases import number_text

# What stands between the figures of a cell. A quoted name is kept whole.
_BETWEEN_FIGURES = re.compile(
    r'(?i)(\s*(?:"[^"]*"|[<>]=?|[≤≥]|\b(?:not|very|extremely|somewhat|indeed|seldom|between|and|about|within)\b)\s*)'
)
_BETWEEN_SIZES = re.compile(r"(?i)(\s*(?:%|\b(?:rises|falls|changes|by|about|to)\b)\s*)")
_VERB = re.compile(r"(?i)(rises|falls|changes)\b")
_TEST = re.compile(r"(?i)[<>≤≥]|(not|very|extremely|somewhat|indeed|seldom|between|one)\b|about(?!\s*[-+−])")
_PERCENTAGE = re.compile(r'(?<![0-9.,])([0-9]*[.,]?[0-9]+(?:e[-+][0-9]+)?) ?%(?![^"]*")')  # Not in a quoted name.
_PLAIN_FIGURE = "leave out any mark for thousands, as in 2500; to a figure with three decimals, add a 0, as in 2.5000"
_PLAIN_DATE = "write dates year first, as in 2024-03-31"

Place = tuple[Span, int]  # A cell, and the index of one piece of its text.


def respelt(columns: Sequence[Sequence[Span]], changes: Collection[Span] = ()) -> dict[Span, str]:
    """Each cell's text, with numbers and dates in .fbl spelling. As in data, a column must show its decimal mark."""
    pieces = {
        cell: (_BETWEEN_SIZES if cell in changes else _BETWEEN_FIGURES).split(_checked(cell, cell in changes))
        for column in columns
        for cell in column
    }
    said = [{(cell, k): text for cell in column for k, text in enumerate(pieces[cell])} for column in columns]
    every = [text for column in said for text in column.values() if numeral(text)]
    for column in said:
        days = {place: text for place, text in column.items() if is_date(text)}
        figures = {place: text for place, text in column.items() if place not in days and _figure(place[0], text)}
        for (cell, k), text in (
            _read(days, _dates, _PLAIN_DATE, ()) | _read(figures, _figures, _PLAIN_FIGURE, every)
        ).items():
            pieces[cell][k] = text
        for (cell, _), text in column.items():
            _refuse_range(cell, text.removeprefix("(").removesuffix(")"))
            _refuse_thousands(cell, text)
    return {cell: "".join(texts) for cell, texts in pieces.items()}


def _figure(cell: Span, text: str) -> Numeral | None:
    return next(filter(None, map(numeral, decodings(text, cell.source.guess))), None)


def _checked(cell: Span, is_change: bool) -> str:
    text = cell.text.removeprefix(AS_TEXT)
    if re.fullmatch(r"\( ?[0-9.,]+ ?\)", text):
        figure = text.strip("( )")
        raise refuse(f"this could be {figure}, or -{figure} as accountants write it", cell, "write one of those")
    if is_change and re.search(r"[0-9%] ?[-−–—] ?[0-9]", text):
        raise refuse("this looks like a range of changes", cell, "write it with to and signs, as in +10% to +30%")
    if not is_change and (found := _PERCENTAGE.search(text)):
        whole = float(found[1].replace(",", "."))
        remedy = "write it as a plain number, on the variable's own scale and in a cell with no percent format"
        raise refuse(f"{found[0]} could be {number(whole, 15)} or {number(whole / 100, 15)}", cell, remedy)
    return text


def _refuse_range(cell: Span, text: str) -> None:
    """Refuse a cell that looks like a range, since 10-20 would be read as the subtraction that gives -10."""
    for dash in () if is_date(text) or numeral(text) else re.finditer(r"(?i)\s*(?:[-−–—]|\bto\b)\s*", text):
        low, high = text[: dash.start()], text[dash.end() :]
        if all(_figure(cell, end) or is_date(end) for end in (low, high)):
            if re.fullmatch(r"(19|20)\d\d-\d", text):
                return  # The parser asks whether it is a month.
            remedy = (
                f"for an input, write BETWEEN {low} AND {high}; for an output, one value, or uniform({low}, {high})"
            )
            raise refuse(f"{text} looks like a range, but no term has that name", cell, remedy)


def _refuse_thousands(cell: Span, text: str) -> None:
    """Refuse a figure such as 2.500 in a formula of a semicolon file, where no column settles the decimal mark."""
    found = re.search(r"(?<![\w.,])[1-9][0-9]{0,2}\.[0-9]{3}(?![\w.])", text)
    if found and cell.source.separator == ";" and not (numeral(text) or text.strip().startswith('"')):
        raise refuse(f"{found[0]} could be {float(found[0]):g} or {found[0].replace('.', '')}", cell, _PLAIN_FIGURE)


def _read(
    texts: Mapping[Place, str], read: Callable[[Table], list[str]], remedy: str, others: Sequence[str]
) -> dict[Place, str]:
    if not texts:
        return {}
    places = list(texts)
    source = places[0][0].source
    cells = [_typed(cell, text) for (cell, _), text in texts.items()]
    table = Table(source.name, ("", ""), (cells, others), [cell.line for cell, _ in places], guess=source.guess)
    try:
        return dict(zip(places, read(replace(table, is_in_program_style=source.separator == ",")), strict=True))
    except CellError as problem:
        raise refuse(problem.diagnostics[0].message, places[problem.index][0], remedy) from None


def _typed(cell: Span, text: str) -> str | float:
    """A float for a workbook's numeric cell, whose decimal point is not in doubt; otherwise the text."""
    is_number = cell.source.separator == "" and re.fullmatch(r"-?[0-9]+\.[0-9]+(e[-+][0-9]+)?", cell.text)
    return float(text) if is_number else text


def _dates(table: Table) -> list[str]:
    return [text.removesuffix("T00:00:00") for text in np.datetime_as_string(dates(table, 0), "s")]


def _figures(table: Table) -> list[str]:
    def spelt(text: str, value: float) -> str:
        """The author's text if .fbl reads it as the same value, or else the value's own spelling."""
        return text if re.fullmatch(r"-?[0-9]*\.?[0-9]+", text) and float(text) == value else number_text(value)

    return list(map(spelt, map(str, table.columns[0]), numbers(table, 0).values.tolist()))


_BETWEEN_CELLS = " |\t"  # The bar is for those who read an error; no cell holds a tab.
_WORD = re.compile(r"[^\s(),\"]+")
_LAYOUT = "a rule table has the names of variables in its first row, and a rule in each row below"


@dataclass(frozen=True)
class _Column:
    name: tree.Name
    variable: tree.Variable
    terms: frozenset[str]  # In lower case.

    def term(self, cell: Span) -> str | None:
        """The term that the whole cell names, if any. So a name with spaces or digits needs no quotes here."""
        text = _as_known(cell.text.removeprefix(AS_TEXT), cell.source, self.terms)
        return text if text.casefold() in self.terms else None

    def kind(self, cell: Span) -> str:
        """What the cell holds: a test (cell), a conclusion (concluded) or a change. A derived value may have either."""
        if self.variable.is_derived:
            return "cell" if self.term(cell) or _TEST.match(cell.text.removeprefix(AS_TEXT)) else "change"
        return "change" if self.variable.has_start else "concluded" if self.variable.is_output else "cell"


def _as_known(text: str, table: Source, names: Collection[str]) -> str:
    """The text, decoded with whichever code page makes it one of `names` (in lower case), or else unchanged."""
    return next((each for each in decodings(text, table.guess) if each.casefold() in names), text)


def read_rule_table(path: Path, named_at: Span | None) -> Source:
    """Read a rule table's file into a text `Source`, which is all that a saved fit needs to keep of it."""
    assert named_at
    if path.suffix.lower() not in TABLE_SUFFIXES:
        remedy = "use INCLUDE for a .fbl file" if path.suffix.lower() == ".fbl" else "save it as CSV or XLSX"
        raise refuse(f"a rule table is a {listing(TABLE_SUFFIXES, 'or')} file", named_at, remedy)
    return rule_table(path, read_bytes(path, limits.MODEL_BYTES, named_at), named_at)


def rule_table(path: Path, content: bytes, named_at: Span) -> Source:
    rows, separator, guess = read_grid(str(path), content, named_at)
    text = "".join(_BETWEEN_CELLS.join(row) + "\n" for row in rows)
    text = text if guess else unicodedata.normalize("NFC", text)
    return Source(str(path), text, hashlib.sha256(content).hexdigest(), guess, separator)


def _filled_rows(table: Source) -> Iterator[list[Span]]:
    start = 0
    for line in table.text.split("\n"):
        cells, position = [], start
        for text in line.split(_BETWEEN_CELLS):
            cells.append(Span(table, position, position + len(text)))
            position += len(text) + len(_BETWEEN_CELLS)
        if any(cell.text for cell in cells):
            yield cells
        start += len(line) + 1


def table_rules(
    table: Source, named_at: Span, statements: Sequence[tree.Statement], main: Source, errors: list[Diagnostic]
) -> list[tree.Rule]:
    """A rule for each row. The statements say which columns are outputs, and which words are terms."""
    header, *rows = list(_filled_rows(table)) or [[]]
    if not header:
        raise refuse(f"{table.name} is empty", named_at, _LAYOUT)
    variables = {s.name.text: s for s in statements if isinstance(s, tree.Variable)}
    lines, before = term_lines(statements, main), len(errors)
    columns: dict[int, _Column] = {}
    for k, cell in enumerate(header):
        if not cell.text:
            continue
        with collecting(errors):
            name = find(tree.Name(cell, _as_known(cell.text, table, set(map(str.casefold, variables)))), variables)
            if name is None:
                remedy = suggest(cell.text, variables, "the variables are") or _LAYOUT
                raise refuse(f"there is no variable {cell.text}", cell, remedy)
            terms = frozenset(term.casefold() for term in term_names(variables[name], lines[name]))
            columns[k] = _Column(tree.Name(cell, name), variables[name], terms)
    if len(errors) > before:
        return []
    if not any(column.variable.is_output for column in columns.values()):
        raise refuse("this table has no column for an output", header[0].to(header[-1]), "add one, for the conclusions")
    written = {k: [row[k] for row in rows if k < len(row) and not c.term(row[k])] for k, c in columns.items()}
    changes = {cell for k, cells in written.items() for cell in cells if columns[k].kind(cell) == "change"}
    rules, texts = [], respelt(list(written.values()), changes) if table.separator is not None else {}
    for cells in rows:
        with collecting(errors, MOST_MISTAKES):
            rules.append(_rule(cells, columns, texts))
    return rules


def _is_otherwise(cells: Sequence[Span], columns: dict[int, _Column]) -> bool:
    first = min(columns)
    word = cells[first].text.casefold() if first < len(cells) else ""
    return word in ("otherwise", "else") and word not in columns[first].terms


def _clause(cell: Span, column: _Column, text: str) -> tree.Conclusion:
    if term := column.term(cell):
        return tree.Comparison(cell, column.name, tree.Name(cell, term))
    kind = column.kind(cell)
    text = _WORD.sub(lambda word: _as_known(word[0], cell.source, column.terms), text)
    said = f"changes by {text}" if kind == "change" and not _VERB.match(text) else text
    clause = parse_cell(cell, said, column.name, kind)
    if kind != "cell" and is_date(text) and not _has_years(column.variable):
        remedy = "a spreadsheet turns 10-20 or 1/2 into a date as it is typed: write a term or one number"
        raise refuse(f"{text} is a date, and {column.name.text} has no range of dates", cell, remedy)
    return clause


def _has_years(variable: tree.Variable) -> bool:
    ranges = (option.value for option in variable.options if isinstance(option.value, tree.Range))
    return any(isinstance(given.low, tree.Number) and 1000 <= given.low.value <= 3000 for given in ranges)


def _rule(cells: Sequence[Span], columns: dict[int, _Column], texts: Mapping[Span, str]) -> tree.Rule:
    row, is_otherwise = cells[0].to(cells[-1]), _is_otherwise(cells, columns)
    conditions, conclusions = list[tree.Clause](), list[tree.Conclusion]()
    for k, cell in enumerate(cells):
        if not cell.text or (is_otherwise and k == min(columns)):
            continue
        if k not in columns:
            remedy = "name the variable in the first row; in a CSV file, a cell that holds a comma needs double quotes"
            raise refuse("this cell is in a column that has no variable", cell, remedy)
        clause = _clause(cell, columns[k], texts.get(cell, cell.text))
        if isinstance(clause, tree.Change) or columns[k].kind(cell) != "cell":
            conclusions.append(clause)
        else:
            conditions.append(clause)
    if not conclusions:
        outputs = listing((column.name.text for column in columns.values() if column.variable.is_output), "or")
        raise refuse("this row concludes nothing", row, f"fill in its cell for {outputs}, or remove the row")
    if is_otherwise and conditions:
        raise refuse("an otherwise row takes no conditions", conditions[0].span, "empty this cell")
    premise: tree.Condition | tree.Otherwise = tree.Otherwise(row, "OTHERWISE" if is_otherwise else "ALWAYS")
    if conditions:
        premise = tree.Logic(row, "and", tuple(conditions)) if conditions[1:] else conditions[0]
    return tree.Rule(row, None, False, premise, tuple(conclusions), None)
