"""Gathers a file's statements with its includes and rule tables, and reads its DATA and MODEL PRIOR settings."""

import hashlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from fuzzylang.checking.context import Context, refuse
from fuzzylang.checking.tables import read_rule_table, table_rules
from fuzzylang.checking.values import constant
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Source, Span, collecting, error, listing, suggest
from fuzzylang.diagnostics.settings import by_front_end, setting
from fuzzylang.diagnostics.wording import command
from fuzzylang.files.reading import decode, read_bytes, refuse_results
from fuzzylang.model import limits
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import CHOICES, ROW_NUMBERS, DataFile, ReadOptions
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
    """The path that `name` refers to, relative to the file that contains it. Either kind of slash is accepted."""
    return Path(name.span.source.name).parent / name.text.replace("\\", "/")


def gather(
    source: Source, read: Reader = read_source, memo: Memo | None = None, read_table: Reader = read_rule_table
) -> Program:
    program = Program(memo=memo)
    _add(program, source, [], read)
    # Tables come last, because reading their cells needs every declaration.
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
    """Rebuild a model's program from its `sources`, given in order of inclusion, without reading any file."""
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


def with_settings(context: Context, program: Program, model: Model) -> Model:
    with collecting(context.errors):
        if data := _only(context, program, tree.Data, "DATA"):
            model = replace(model, data=DataFile(beside(data.path), data.path.span, _reading(data)))
    if prior := _only(context, program, tree.ModelPrior, "MODEL PRIOR"):
        model = replace(model, weight=_weight(context, prior.weight))
        if model.weight <= 0:
            raise refuse("a model's prior weight must be above 0", prior.weight.span, "the default is 1")
    return model


def _weight(context: Context, node: tree.Expression) -> float:
    """The MODEL PRIOR weight. It may be smaller than other numbers can be, as a search's penalty can be so large."""
    if isinstance(node, tree.Number) and limits.LEAST_WEIGHT <= node.value < 1:
        return node.value
    return constant(context, node, "MODEL PRIOR")


def _only(context: Context, program: Program, kind: type[S], keyword: str) -> S | None:
    """The one statement of this kind. A file's own overrides that of a file which it includes."""
    found = program.of(kind)
    found = [statement for statement in found if statement.span.source == program.sources[0]] or found
    for repeat in found[1:]:
        message = f"{keyword} is already given, on {found[0].span.seen_from(repeat.span)}"
        context.errors.append(error(message, repeat.span, "remove one"))
    return found[0] if found else None


def _reading(statement: tree.Data) -> ReadOptions:
    given: dict[str, Any] = {}
    for key, value in statement.options:
        known = [name.upper() for name in vars(ReadOptions())]
        if key.text.upper() not in known:
            raise refuse(f"{key.text} is not an option of DATA", key.span, suggest(key.text, known, "the options are"))
        if key.word in given:
            raise refuse(f"{key.text} is given twice", key.span, "remove one")
        text = value.text if isinstance(value, tree.Name) else value.span.text
        if key.word in ROW_NUMBERS and not (text.isascii() and text.isdigit() and len(text) < 9):
            raise refuse(f"{key.text.upper()} takes the number of a row", value.span, "the first row is 1")
        if key.word in CHOICES and text.lower() not in CHOICES[key.word]:
            raise refuse(
                f"{key.text.upper()} cannot be {text}", value.span, f"write {listing(CHOICES[key.word], 'or')}"
            )
        given[key.word] = int(text) if key.word in ROW_NUMBERS else text.lower() if key.word in CHOICES else text
    return ReadOptions(**given)
