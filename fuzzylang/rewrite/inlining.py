"""A model's files as one list of entries."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from fuzzylang.checking.loading import beside, regather
from fuzzylang.checking.ownership import term_lines
from fuzzylang.diagnostics import FuzzylangError, Source, Span, error
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import Reading
from fuzzylang.syntax import tree
from fuzzylang.syntax.entries import BLANK, Entry, comment_alone, entries, remark, statements_of
from fuzzylang.syntax.parser import parse


def inlined(model: Model) -> list[Entry]:
    """The model's entries with each INCLUDE and RULES expanded, and without the lines that others override."""
    waiting = {os.path.realpath(source.name): source for source in model.sources[1:]}
    rules = regather(model.sources).of(tree.Rule) if any(source.is_table for source in model.sources) else []

    def expand(source: Source) -> list[Entry]:
        result = []
        for entry in entries(source, parse(source)[0]):
            if not isinstance(entry.statement, tree.Include | tree.RuleTable):
                result.append(entry)
                continue
            result += comment_alone(entry)
            included = waiting.pop(os.path.realpath(beside(entry.statement.path)), None)
            if included and included.is_table:
                result.append(remark(f"From {Path(included.name).name}."))
                result += [Entry(rule) for rule in rules if rule.span.source == included]
            elif included:
                result += [BLANK, *expand(included), BLANK]
        return result

    own = model.sources[0]
    listed = list(_with_terms_in_place(expand(own), own))
    settings = [entry.statement for entry in listed if isinstance(entry.statement, tree.Data | tree.ModelPrior)]
    overriding = tuple(type(statement) for statement in settings if statement.span.source == own)
    return [e for e in listed if not (isinstance(e.statement, overriding) and e.statement.span.source != own)]


def _with_terms_in_place(listed: Sequence[Entry], main: Source) -> Iterator[Entry]:
    """Each TERM line below its variable, and none that another replaces."""
    lines = term_lines(statements_of(listed), main)
    comments = {entry.statement.span: entry.comment for entry in listed if entry.statement}
    waiting: list[tree.Term] = []
    for entry in listed:
        statement = entry.statement
        if isinstance(statement, tree.Variable):
            waiting = [line for line in lines[statement.name.text] if not line.owner]
            yield entry
            yield from (Entry(line, comments[line.span]) for line in lines[statement.name.text] if line.owner)
        elif not isinstance(statement, tree.Term):
            yield entry
        elif not statement.owner:
            line = waiting.pop(0)
            yield Entry(line, comments[line.span])


def data_statement(path: Path, reading: Reading, folder: Path, span: Span) -> tree.Data:
    """The DATA line that leads from a folder to a file."""
    try:
        route = Path(os.path.relpath(os.path.realpath(path), os.path.realpath(folder))).as_posix()
    except ValueError:  # They are on different drives.
        route = Path(os.path.realpath(path)).as_posix()
    if set(route) & set('"\n\\') or route != route.encode(errors="replace").decode():
        raise FuzzylangError(error(f"a DATA line cannot name {path}", None, "give it a plainer name"))
    options = [
        (
            tree.Name(span, key),
            tree.Number(span, float(value)) if isinstance(value, int) else tree.Name(span, value.replace("\t", "tab")),
        )
        for key, value in reading.given.items()
    ]
    return tree.Data(span, tree.Name(span, route), tuple(options))


def with_data_from(listed: list[Entry], model: Model, folder: Path) -> list[Entry]:
    """The entries for a file in `folder`, with a DATA line that still leads to the model's data."""
    moved = data_statement(model.data.path, model.data.reading, folder, model.data.span) if model.data else None
    return [Entry(moved, entry.comment) if isinstance(entry.statement, tree.Data) else entry for entry in listed]
