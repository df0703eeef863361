"""Writes a fixed model as one SELECT. It is built as SQLGlot's tree, so names and words stay text in every dialect."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

from sqlglot import Dialects, ErrorLevel, exp
from sqlglot.errors import SqlglotError

from fuzzylang.data.labels import spellings
from fuzzylang.diagnostics import Diagnostic, suggest
from fuzzylang.diagnostics.layout import printable
from fuzzylang.diagnostics.settings import SettingError, setting
from fuzzylang.formats.exporting import identifier
from fuzzylang.formats.scalar import Cell, Result, Steps, steps_of
from fuzzylang.model.expressions import TRIGONOMETRIC
from fuzzylang.model.ir import Constant, Node, walk
from fuzzylang.model.parts import Model
from fuzzylang.syntax.quoting import numbered

DIALECTS = sorted({dialect.value for dialect in Dialects} - {"", "dax", "prql", "solr", "tableau"})
_CAN_EXCLUDE = ("duckdb", "snowflake", "bigquery", "clickhouse", "databricks")
_NESTS_WITH = ("sqlite", "postgres", "mysql")  # A subquery may have a WITH of its own.
_ROW = "t"


def _case(test: Any, then: Any, otherwise: Any = None) -> Any:
    if isinstance(otherwise, exp.Case) and not otherwise.this:
        return exp.Case(
            ifs=[exp.If(this=test, true=then), *otherwise.args["ifs"]], default=otherwise.args.get("default")
        )
    return exp.Case(ifs=[exp.If(this=test, true=then)], default=None if isinstance(otherwise, exp.Null) else otherwise)


def _double(value: Any) -> Any:
    return exp.Cast(this=value, to=exp.DataType.build("double"))


def _where(test: Any, *branches: Any) -> Any:
    """A choice among literals is cast, or the engine would go on in decimals."""
    made = _case(test, *(b.this if isinstance(b, exp.Cast) and isinstance(b.this, exp.Case) else b for b in branches))
    values = [made.args.get("default"), *(branch.args["true"] for branch in made.args["ifs"])]
    return made if any(value and value.find(exp.Column) for value in values) else _double(made)


def _number(value: float) -> Any:
    """Never a whole number, which would divide as one; nor a long decimal, which some engines round their own way."""
    text = repr(abs(value))
    literal = exp.Literal.number(f"{text}e0" if len(text) > 8 and "e" not in text else text)
    return exp.Null() if not math.isfinite(value) else exp.Neg(this=literal) if value < 0 else literal


def _extreme(kind: type[exp.Func], *operands: Any) -> Any:
    first, *rest = (
        part for each in operands for part in ([each.this, *each.expressions] if isinstance(each, kind) else [each])
    )
    return kind(this=first, expressions=rest, ignore_nulls=True)


def _divided(a: Any, b: Any) -> Any:
    divisor = exp.Nullif(this=b.unnest(), expression=_number(0.0)) if b.find(exp.Column) else b
    return exp.Div(this=a, expression=divisor, typed=True)


def _binary(kind: Any, a: Any, b: Any) -> Any:
    return kind(this=a, expression=b)


_BINARY = {"+": exp.Add, "-": exp.Sub, "*": exp.Mul, "<": exp.LT, "<=": exp.LTE, "==": exp.EQ, "power": exp.Pow}
_NAMED = {"log": "ln", "fabs": "abs"} | {name: name for name in ("exp", "sqrt", "floor", *TRIGONOMETRIC)}
_PRIMITIVES: dict[str, Callable[..., Any]] = {
    **{name: partial(_binary, kind) for name, kind in _BINARY.items()},
    **{ours: partial(exp.func, theirs, copy=False) for ours, theirs in _NAMED.items()},
    "()": lambda x: exp.Paren(this=x),
    "neg": lambda x: exp.Neg(this=x),
    "/": _divided,
    "and": lambda *tests: reduce(partial(_binary, exp.And), tests),
    "known": lambda x: exp.Not(
        this=exp.Is(this=exp.Paren(this=x) if isinstance(x, exp.Binary) else x, expression=exp.Null())
    ),
    "where": _where,
    "t_min": partial(_extreme, exp.Least),
    "s_max": partial(_extreme, exp.Greatest),
}


def _comments(texts: Iterable[str]) -> list[str]:
    """Text that cannot end its comment, open another, or be taken for a hint or a client's variable."""
    return [f" {re.sub(r'(?<=[*/])(?=[*/])|(?<=[$&{])(?=[({A-Za-z])', ' ', printable(text))} " for text in texts]


class _Query:
    def __init__(self, model: Model, dialect: str, headers: Mapping[str, str], strengths: bool) -> None:
        self._dialect, self._headers = dialect, headers
        # LOG(10, 1000) is below 3 in some engines.
        log10 = (
            partial(exp.func, "log", 10)
            if dialect in ("oracle", "redshift", "snowflake")
            else lambda x: exp.Anonymous(this="LOG10", expressions=[x])
        )
        self._primitives: dict[str, Callable[..., Any]] = _PRIMITIVES | {"blank": self._is_blank, "log10": log10}
        self.made: Steps = steps_of(model, ".sql", self._primitives, strengths, tiny=dialect != "postgres")
        titled = enumerate(self.made.steps.items(), 1)
        self._names = {
            node: f"fz{k}_{identifier((texts or ['step'])[0]).lower()[:24].rstrip('_')}" for k, (node, texts) in titled
        }
        self._names[self.made.valid] = "fz_valid"

    def _column(self, cell: Cell) -> Any:
        return exp.Column(
            this=exp.to_identifier(self._headers.get(cell.header, cell.header), quoted=True),
            table=exp.to_identifier(_ROW),
        )

    def _text(self, cell: Cell) -> Any:
        return exp.Trim(this=exp.Cast(this=self._column(cell), to=exp.DataType.build("text")))

    def _is_blank(self, cell: Cell) -> Any:
        return exp.func("nullif", self._text(cell), exp.Literal.string("")).is_(exp.Null())

    def _read(self, cell: Cell) -> Any:
        if not cell.words:
            value = _double(self._column(cell))
            # SQLite keeps any text in any column, and would cast it to 0.
            return _case(self._column(cell).eq(value), value.copy()) if self._dialect == "sqlite" else value
        is_exact = cell.is_case_sensitive
        known = ([word] if is_exact else spellings(word, cell.words) for word in cell.words)
        choices = [
            exp.If(this=exp.Literal.string(text), true=_number(float(k))) for k, own in enumerate(known) for text in own
        ]
        return _double(exp.Case(this=self._text(cell) if is_exact else exp.Lower(this=self._text(cell)), ifs=choices))

    def _leaf(self, node: Node) -> Any:
        return _number(node.value) if isinstance(node, Constant) else exp.column(self._names[node])

    def _step(self, node: Node) -> Any:
        value = (
            self._read(node) if isinstance(node, Cell) else self.made.written(node, self._primitives, self._leaf, True)
        )
        for bracket in [each for each in value.find_all(exp.Paren) if not each.find(exp.Case, exp.Trim)]:
            bracket.replace(exp.Var(this=bracket.sql(self._dialect)))  # SQLGlot would spread it over three lines.
        step = exp.Alias(this=value, alias=exp.to_identifier(self._names[node]))
        step.comments = _comments(self.made.steps[node])
        return step

    def _result(self, result: Result) -> Any:
        value = self._leaf(result.node)
        if result.words:
            words = [
                exp.If(this=_number(float(k)), true=exp.Literal.string(word)) for k, word in enumerate(result.words)
            ]
            value = exp.Case(this=value, ifs=words)
        return _case(self._leaf(self.made.valid) > _number(0.0), value)

    def _layers(self, roots: Sequence[Node]) -> list[list[Node]]:
        """The steps that the roots need. Each reads only those of earlier layers."""
        depths, layers = dict[Node, int](), dict[int, list[Node]]()
        for node in walk([self.made.valid, *roots]):
            depths[node] = max(map(depths.__getitem__, node.operands), default=0) + (node in self.made.steps)
            if node in self.made.steps:
                layers.setdefault(depths[node], []).append(node)
        return [layers[depth] for depth in sorted(layers)]

    def _chained(self, layers: Sequence[Sequence[Node]], table: Any, last: list[Any]) -> Any:
        """A SELECT for each layer, and then `last`. With no table, it is a subquery on the row of another."""
        source, named = table, []
        for k, layer in enumerate(layers, 1):
            select = exp.Select(expressions=[*[exp.Star()] * (source is not None), *map(self._step, layer)])
            select = select if source is None else select.from_(source, copy=False)
            # The limit keeps an engine from writing each step out in full wherever it is read.
            select = select.limit(1, copy=False) if table is None and self._dialect in _NESTS_WITH else select
            name = exp.TableAlias(this=exp.to_identifier(f"fz_stage{k}"))
            if self._dialect in (*_NESTS_WITH, *_CAN_EXCLUDE):
                named.append(exp.CTE(this=select, alias=name))
                source = exp.Table(
                    this=name.this.copy(), alias=exp.TableAlias(this=exp.to_identifier(_ROW)) if table else None
                )
            else:
                source = exp.Subquery(this=select, alias=name)
        select = exp.Select(expressions=last, with_=exp.With(expressions=named) if named else None)
        return select if source is None else select.from_(source, copy=False)

    def select(self, table: Any, names: Sequence[str]) -> Any:
        def named(value: Any, name: str) -> Any:
            return exp.Alias(this=value, alias=exp.to_identifier(name, quoted=True))

        results = list(zip(self.made.results, names, strict=True))
        table.set("alias", exp.TableAlias(this=exp.to_identifier(_ROW)))
        if self._dialect in _CAN_EXCLUDE:
            layers = self._layers([result.node for result, _ in results])
            own = exp.Star(except_=[self._leaf(node) for layer in layers for node in layer])
            return self._chained(layers, table, [own, *(named(self._result(result), name) for result, name in results)])
        added = (
            named(exp.Subquery(this=self._chained(self._layers([r.node]), None, [self._result(r)])), name)
            for r, name in results
        )
        return exp.Select(expressions=[exp.Column(this=exp.Star(), table=exp.to_identifier(_ROW)), *added]).from_(
            table, copy=False
        )


def write(
    model: Model,
    dialect: str | None,
    table: str | None,
    strengths: bool,
    headers: Mapping[str, str],
    others: Sequence[str],
) -> tuple[str, list[Diagnostic]]:
    """The query, and warnings. `headers` spells the model's columns as the data does, which has `others` too."""
    dialect = {"postgresql": "postgres", "sqlserver": "tsql", "mssql": "tsql"}.get(
        given := (dialect or "").lower(), given
    )
    if dialect not in DIALECTS:
        raise SettingError(
            f"a .sql file needs a {setting('dialect')}: {suggest(dialect, DIALECTS, 'there are', most=40)}"
        )
    if not table:
        raise SettingError(f"a .sql file needs the name of the {setting('table')} that it reads")
    query, names = _Query(model, dialect, headers, strengths), list[str]()
    taken = [*others, *(node.header for node in query.made.steps if isinstance(node, Cell))]
    for result in query.made.results:
        # The table may well have the observed outcome, under the output's own name.
        prefix = {"output": "predicted_", "strength": "strength_"}.get(result.kind, "")
        names.append(numbered(prefix + result.name.replace(" ", "_"), {*taken, *names}))
    parts = [exp.to_identifier(part, quoted=None if part.isascii() else True) for part in table.split(".", 2)]
    select = query.select(exp.Table(**dict(zip(("this", "db", "catalog"), reversed(parts), strict=False))), names)
    (heading,) = _comments([f"{model.name}, from fuzzylang. A result is NULL if an input is missing or out of range."])
    try:
        text = select.sql(dialect, pretty=True, copy=False, max_text_width=110, unsupported_level=ErrorLevel.RAISE)
    except SqlglotError as problem:
        raise SettingError(f"this model cannot be written for {dialect}: {problem}") from None
    return f"/*{heading}*/\n{text};\n", query.made.notes
