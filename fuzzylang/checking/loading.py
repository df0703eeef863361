"""Gathering the statements of a file and of the files that it includes."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from fuzzylang.checking.tables import read_rule_table, table_rules
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Source, Span, collecting, error
from fuzzylang.diagnostics.settings import by_front_end, setting
from fuzzylang.diagnostics.wording import command
from fuzzylang.files.encodings import decode
from fuzzylang.files.kinds import refuse_results
from fuzzylang.files.reading import read_bytes
from fuzzylang.model import limits
from fuzzylang.syntax import tree
from fuzzylang.syntax.parser import Memo, parse

S = TypeVar("S", bound=tree.Statement)
Reader = Callable[[Path, Span | None], Source]


@dataclass
class Program:
    """All the statements of a model, with each INCLUDE and RULES replaced by what it names."""

    statements: list[tree.Statement] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    errors: list[Diagnostic] = field(default_factory=list)
    incomplete: bool = False  # Some included file could not be read.
    memo: Memo | None = None

    def of(self, kind: type[S]) -> list[S]:
        return [statement for statement in self.statements if isinstance(statement, kind)]


def read_source(path: Path, named_at: Span | None = None, foreign: bool = False) -> Source:
    refuse_results(path, "a model", named_at)
    if path.suffix.lower() in (".csv", ".tsv", ".xlsx", ".xls"):
        remedy = f"a model is a .fbl file; name data with {setting('data')} or a DATA line"
        remedy += ", and a rule table with RULES" if named_at else '; to stack files, put a pattern in quotes: "q*.csv"'
        raise FuzzylangError(error(f"{path} is a data file, not a model", named_at, remedy))
    if path.suffix.lower() in (".fis", ".fcl", ".fll") and not foreign:
        target = path.with_suffix(".fbl")
        how = by_front_end(command("convert", path, target), f"fuzzylang.convert({str(path)!r}, {str(target)!r})")
        remedy = f"convert it first: {how}"
        raise FuzzylangError(error(f"{path} is another tool's file", named_at, remedy))
    content = read_bytes(path, limits.MODEL_BYTES, named_at)
    text, guess = decode(content, str(path))
    return Source(str(path), text, hashlib.sha256(content).hexdigest(), guess)


def beside(name: tree.Name) -> Path:
    """The file that `name` means: relative to the file that says it, with either kind of slash."""
    return Path(name.span.source.name).parent / name.text.replace("\\", "/")


def gather(
    source: Source, read: Reader = read_source, memo: Memo | None = None, read_table: Reader = read_rule_table
) -> Program:
    program = Program(memo=memo)
    _add(program, source, [], read)
    # Tables come last, because their cells are read in the light of every declaration.
    written, program.statements = program.statements, []
    for statement in written:
        if not isinstance(statement, tree.RuleTable):
            program.statements.append(statement)
        elif not program.incomplete:
            with collecting(program.errors):
                table = _add_table(program, statement.path, read_table)
                program.statements += table_rules(table, statement.path.span, written, source, program.errors)
    return program


def _add_table(program: Program, name: tree.Name, read: Reader) -> Source:
    if "\0" in name.text:
        raise FuzzylangError(error("this is not a file's name", name.span, "retype it"))
    path = beside(name)
    if any(os.path.realpath(path) == os.path.realpath(known.name) for known in program.sources if known.is_table):
        raise FuzzylangError(
            error(f"the rules of {path.name} are already in this model", name.span, "remove this line")
        )
    _add_source(program, read(path, name.span))
    return program.sources[-1]


def regather(sources: Sequence[Source]) -> Program:
    """A model's statements again, from its `sources` alone, which are in the order of their inclusion."""
    included = iter(sources[1:])

    def read(path: Path, named_at: Span | None) -> Source:
        return next(included, None) or Source(str(path), "")

    return gather(sources[0], read, read_table=read)


def _add_source(program: Program, source: Source) -> None:
    program.sources.append(source)
    if sum(len(known.text) for known in program.sources) > limits.MODEL_BYTES:
        message = f"this model is larger than the limit of {limits.MODEL_BYTES // 2**20} MB"
        raise FuzzylangError(error(message, source.name, "check that this is the right file"))


def _add(program: Program, source: Source, parents: list[Source], read: Reader) -> None:
    _add_source(program, source)
    statements, errors = parse(source, program.memo)
    program.errors += errors
    for statement in statements:
        if isinstance(statement, tree.Include):
            try:
                _include(program, statement.path, [*parents, source], read)
            except FuzzylangError as problem:
                program.errors += problem.diagnostics
                program.incomplete = True
        else:
            program.statements.append(statement)


def _include(program: Program, name: tree.Name, parents: list[Source], read: Reader) -> None:
    path = beside(name)
    if "\0" in name.text:
        raise FuzzylangError(error("this is not a file's name", name.span, "retype it"))
    real = os.path.realpath(path)
    open_files = [os.path.realpath(parent.name) for parent in parents]
    if real in open_files:
        circle = [Path(parent.name).name for parent in parents[open_files.index(real) :]]
        message = f"these files include each other: {' -> '.join([*circle, path.name])}"
        program.errors.append(error(message, name.span, "move what they share to a file that includes neither"))
    elif all(real != os.path.realpath(known.name) for known in program.sources):
        if len(parents) > limits.INCLUDE_DEPTH or len(program.sources) >= limits.FILES:
            message = f"includes go past the limit of {limits.INCLUDE_DEPTH} levels or {limits.FILES} files"
            raise FuzzylangError(error(message, name.span, "merge some of the files"))
        _add(program, read(path, name.span), parents, read)
