"""A model's files as one list of entries."""

import os

from fuzzylang.checking.loading import beside
from fuzzylang.diagnostics import Source
from fuzzylang.model.parts import Model
from fuzzylang.syntax import tree
from fuzzylang.syntax.entries import BLANK, Entry, entries
from fuzzylang.syntax.parser import parse


def inlined(model: Model) -> list[Entry]:
    """Each INCLUDE gives way to what it names, comments too. A DATA or MODEL PRIOR that is overridden goes."""
    waiting = {os.path.realpath(source.name): source for source in model.sources[1:]}

    def expand(source: Source) -> list[Entry]:
        result = []
        for entry in entries(source, parse(source)[0]):
            if not isinstance(entry.statement, tree.Include):
                result.append(entry)
                continue
            result += [Entry(None, entry.comment)] * bool(entry.comment)
            if included := waiting.pop(os.path.realpath(beside(entry.statement.path)), None):
                result += [BLANK, *expand(included), BLANK]
        return result

    listed, own = expand(model.sources[0]), model.sources[0]
    settings = [entry.statement for entry in listed if isinstance(entry.statement, tree.Data | tree.ModelPrior)]
    overriding = tuple(type(statement) for statement in settings if statement.span.source == own)
    return [e for e in listed if not (isinstance(e.statement, overriding) and e.statement.span.source != own)]


def with_data_from(listed: list[Entry], folder: os.PathLike[str]) -> list[Entry]:
    """For a file in another folder, whose DATA must lead to the same place."""

    def moved(statement: tree.Data) -> tree.Data:
        path = os.path.relpath(os.path.realpath(beside(statement.path)), os.path.realpath(folder))
        return tree.Data(statement.span, tree.Name(statement.span, path.replace(os.sep, "/")), statement.options)

    return [Entry(moved(e.statement), e.comment) if isinstance(e.statement, tree.Data) else e for e in listed]
