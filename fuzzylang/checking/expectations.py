"""Checks EXPECT statements."""

from collections.abc import Iterable, Iterator

from fuzzylang.checking.clauses import Vocabulary
from fuzzylang.checking.context import find, refuse
from fuzzylang.checking.rules import crisp_condition
from fuzzylang.checking.values import Slot, value
from fuzzylang.diagnostics import Diagnostic, collecting, error, listing, suggest
from fuzzylang.model.parts import ALWAYS, Expect, Model, Output, Variable
from fuzzylang.model.usage import ancestors, inputs_of
from fuzzylang.syntax import tree
from fuzzylang.syntax.quoting import quoted


def expectations(vocabulary: Vocabulary, statements: Iterable[tree.Expect]) -> Iterator[Expect]:
    for statement in statements:
        with collecting(vocabulary.context.errors):
            yield _expectation(vocabulary, statement)


def without_ranges(model: Model) -> Iterator[Diagnostic]:
    for expected in model.expectations:
        read = ancestors(model, [expected.subject]) | inputs_of(expected)
        if open_ended := [v.name for v in model.inputs if v.name in read and not v.range]:
            message = (
                f"an expectation covers every case within the ranges, and there is none for {listing(open_ended, 'or')}"
            )
            yield error(message, expected.span, f"declare it, as in INPUT {quoted(open_ended[0])} IN [0, 100]")


def _expectation(vocabulary: Vocabulary, statement: tree.Expect) -> Expect:
    claim, condition = statement.claim, statement.condition
    subject = _ordered(vocabulary, claim.variable, is_output=True)
    when = (
        crisp_condition(vocabulary, condition, "EXPECT", "WHEN", "a case meets WHEN or it does not")
        if condition
        else ALWAYS
    )
    about = " ".join(statement.span.text.split()), statement.span, subject.name, when
    if claim.kind == "changes":
        raise refuse("an expectation needs a direction", claim.span, "write RISES WITH or FALLS WITH")
    if claim.kind in ("rises", "falls"):
        assert isinstance(claim.values[0], tree.Name)
        along = _ordered(vocabulary, claim.values[0], is_output=False)
        return Expect(*about, along.name, 1 if claim.kind == "rises" else -1)
    limits = [value(vocabulary.context, node, Slot("a bound", reads=("input",))) for node in claim.values]
    if len(limits) == 2 and isinstance(limits[0], float) and isinstance(limits[1], float) and limits[0] > limits[1]:
        raise refuse("nothing lies between these ends", claim.span, "put the lower end first")
    return Expect(*about, bounds=tuple(zip((">=", "<=") if limits[1:] else (claim.kind,), limits, strict=True)))


def _ordered(vocabulary: Vocabulary, written: tree.Name, is_output: bool) -> Variable:
    known = {name: v for name, v in vocabulary.variables.items() if isinstance(v, Output) == is_output}
    if not (name := find(written, known)):
        kind = "output or derived value" if is_output else "input"
        remedy = suggest(written.text, known, "you can use")
        raise vocabulary.context.unknown(written, f"there is no {kind} {written.text}", remedy)
    if known[name].unordered:
        remedy = "name one of them after WHEN, or list them as LEVELS if they have an order"
        raise refuse(f"an expectation needs an order, and the CATEGORIES of {name} have none", written.span, remedy)
    return known[name]
