"""Checks each clause of a rule. A phrase such as x > 4, or a plain value concluded, becomes an anonymous term."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fuzzylang.checking.changes import change_term
from fuzzylang.checking.context import DERIVED, Context, find, refuse
from fuzzylang.checking.terms import conclusion_value, phrase_shape
from fuzzylang.diagnostics import Diagnostic, Span, error, listing, suggest
from fuzzylang.model import limits
from fuzzylang.model.expressions import Expr, references
from fuzzylang.model.norms import hedge_parts
from fuzzylang.model.parts import Condition, Hedge, Is, Join, Model, Otherwise, Output, Rule, Term, Variable
from fuzzylang.model.shapes import MISSING, Shape
from fuzzylang.model.usage import term_expressions
from fuzzylang.syntax import tree
from fuzzylang.syntax.phrases import wording
from fuzzylang.syntax.quoting import numbered


@dataclass
class Vocabulary:
    """The variables as they were declared, and the terms that rules have added to them."""

    context: Context
    variables: Mapping[str, Variable]
    optional: set[str] = field(default_factory=set)  # The inputs that some rule tests for MISSING.
    _added: dict[str, dict[str, Term]] = field(default_factory=dict)
    _fixed: dict[tuple[str, Shape | Expr, str], Is] = field(default_factory=dict)
    _prefixes: set[str] = field(default_factory=set)

    def completed(self) -> dict[str, Variable]:
        return {
            name: replace(v, terms=(*v.terms, *self._added.get(name, {}).values()), optional=name in self.optional)
            for name, v in self.variables.items()
        }

    def note_missing(self, node: tree.Clause) -> None:
        """Mark an input as optional if the clause says MISSING. Call it on all clauses first: it alters the rest."""
        names = node.values if isinstance(node, tree.Phrase) else (node.term,)
        if isinstance(node, tree.Comparison) or node.kind == "one of":
            for word in (name for name in names if isinstance(name, tree.Name) and name.word == "missing"):
                owner = find(node.variable, self.variables)
                if owner and not isinstance(self.variables[owner], Output) and not _term(self.variables[owner], word):
                    self.optional.add(owner)

    def condition(self, node: tree.Clause, label: str, or_norm: str) -> Condition:
        variable = self._variable(node.variable, concluding=False)
        result: Condition
        if isinstance(node, tree.Comparison):
            result = self._named(variable, node.term)
        elif node.kind == "one of":
            choices = tuple(self._named(variable, name) for name in node.values if isinstance(name, tree.Name))
            result = Join("or", or_norm, choices) if len(choices) > 1 else choices[0]
        else:
            _require_order(variable, node)
            shape = phrase_shape(self.context, node, variable, self._prefix(label, variable))
            result = self._unnamed(variable, Term(wording(node), shape, node.span), label)
        check_hedges(node.hedges, node.span)
        is_missing = result == self._fixed.get((variable.name, MISSING, ""))
        for hedge in reversed(node.hedges):
            result = Hedge(hedge, result)
        if variable.name in self.optional and "not" in node.hedges and not is_missing:
            # Where the cell is empty every term's degree is 0, and x IS NOT a must be 0 too.
            result = Join("and", "min", (result, Hedge("not", self._missing(variable, node))))
        return result

    def conclusion(self, node: tree.Conclusion, label: str) -> Is:
        output = self._variable(node.variable, concluding=True)
        assert isinstance(output, Output)
        if isinstance(node, tree.Change):
            return self._unnamed(output, change_term(self.context, node, output, self._prefix(label, output)), label)
        if output.start is not None:
            example = f"{node.variable.span.text} RISES BY {'2' if output.is_derived else '20%'}"
            raise refuse(f"rules change {output.name}, and cannot say what it IS", node.span, f"write it as: {example}")
        if isinstance(node, tree.Comparison) and node.hedges:
            return self._hedged(output, node)
        if isinstance(node, tree.Comparison):
            if (
                _term(output, node.term)
                or output.is_mamdani
                or output.unordered
                or not find(node.term, self.context.named("parameter", "input", DERIVED))
            ):
                return self._named(output, node.term)
            node = tree.Phrase(node.span, node.variable, "value", (node.term,))
        place = node.values[0].span
        if output.is_mamdani or output.unordered:
            remedy = f"name one of them: {listing((term.name for term in output.terms), 'or')}"
            kind = "CATEGORIES" if output.unordered else "shapes"
            raise refuse(f"the terms of {output.name} are {kind}, so a rule cannot give it a value", place, remedy)
        if output.step or output.grid or output.defuzzifier not in ("centroid", "weighted_sum"):
            message = f"{'STEP' if output.step else 'DEFUZZIFY'} needs terms that are shapes, and this is a plain value"
            raise refuse(message, place, f"remove it from {output.name}, which is then the weighted average")
        value = conclusion_value(self.context, node.values[0], output, self._prefix(label, output))
        return self._unnamed(output, Term(wording(node), value, node.span), label)

    def _hedged(self, output: Output, node: tree.Comparison) -> Is:
        """A hedged conclusion, as a new anonymous term: the named term's shape with the hedges applied."""
        base, words = output.term(self._named(output, node.term).term), " ".join(node.hedges).upper()
        check_hedges(node.hedges, node.span)
        if not output.is_fuzzy_set or not isinstance(base.value, Shape):
            message = f"{words} alters a shape, and each rule gives {output.name} one value"
            remedy = f"to alter the rule's strength, put it before the condition: IF {node.hedges[-1].upper()} (...)"
            raise refuse(message, node.span, remedy)
        shape, added = replace(base.value, hedges=node.hedges), self._added.setdefault(output.name, {})
        name = next((t.name for t in added.values() if (t.base, t.value) == (base.name, shape)), None)
        if name is None:
            self.context.count_towards_limit("terms", limits.TERMS, node.span)
            name = numbered(f"{words} {base.name}", {*added, *(term.name for term in output.terms)})
            added[name] = Term(name, shape, node.span, anonymous=True, base=base.name)
        return Is(output.name, name)

    def _variable(self, written: tree.Name, concluding: bool) -> Variable:
        name = find(written, self.variables)
        outputs = [name for name, v in self.variables.items() if isinstance(v, Output)] if concluding else []
        if name is None:
            kind, known = ("output", outputs) if concluding else ("variable", list(self.variables))
            remedy = suggest(written.text, known, f"the {kind}s are")
            remedy = remedy or f"declare it with {'OUTPUT' if concluding else 'INPUT'} {written.span.text}"
            raise self.context.unknown(written, f"there is no {kind} {written.text}", remedy)
        if concluding and name not in outputs:
            remedy = f"name an output after THEN: {listing(outputs, 'or')}" if outputs else "declare it as an OUTPUT"
            raise refuse(f"{name} is an input, so a rule cannot conclude on it", written.span, remedy)
        return self.variables[name]

    def _named(self, variable: Variable, written: tree.Name) -> Is:
        if term := _term(variable, written):
            return Is(variable.name, term)
        if written.word == "missing" and variable.name in self.optional:
            return self._missing(variable, written)
        if written.word == "missing":
            message = f"only an input can be MISSING, and {variable.name} is an output"
            if not variable.has_conclusions:
                raise refuse(
                    f"no rule lets {variable.name} be MISSING", written.span, "only an input's cell can be empty"
                )
            raise refuse(message, written.span, "a row that has no outcome is left out")
        terms = [term.name for term in variable.terms]
        remedy = suggest(written.text, terms, "its terms are") or "give it some, as in TERMS LO, MED, HI"
        if written.word in ("otherwise", "else") and written.span.source.is_table:
            remedy = f"{written.text} goes in the first cell of its row"
        raise self.context.unknown(written, f"{variable.name} has no term {written.text}", remedy)

    def _missing(self, variable: Variable, node: tree.Node) -> Is:
        return self._unnamed(variable, Term("MISSING", MISSING, node.span), "")

    def _prefix(self, label: str, variable: Variable) -> str:
        """A unique prefix for the names of a clause's parameters."""
        prefix = numbered(f"{label}.{variable.name}", self._prefixes)
        self._prefixes.add(prefix)
        return prefix

    def _unnamed(self, variable: Variable, term: Term, label: str) -> Is:
        is_fixed = not any(references(*term_expressions([term])))
        # Only under sum does it make no difference whether two rules conclude one term or two equal ones.
        is_shared = is_fixed and not (isinstance(variable, Output) and variable.aggregation != "sum")
        if is_shared and (variable.name, term.value, term.change) in self._fixed:
            return self._fixed[variable.name, term.value, term.change]
        self.context.count_towards_limit("terms", limits.TERMS, term.span)
        added = self._added.setdefault(variable.name, {})
        taken = {*added, *(known.name for known in variable.terms)}
        name = numbered(term.name if is_shared else f"{term.name} ({label})", taken)
        added[name] = replace(term, name=name, anonymous=True)
        if is_shared:
            self._fixed[variable.name, term.value, term.change] = Is(variable.name, name)
        return Is(variable.name, name)


def check_hedges(given: Sequence[str], span: Span) -> None:
    if len(given) > 10:
        raise refuse("this clause has more than 10 hedges", span, "narrow the term instead")
    for word, numbers in map(hedge_parts, given):
        most = 1 if word == "scaled" else 100
        if any(not 0 <= number <= most for number in numbers):
            raise refuse(f"{word.upper()} takes a number from 0 to {most}", span, "write one in that range")


def _term(variable: Variable, written: tree.Name) -> str | None:
    return find(written, [term.name for term in variable.terms])


def _require_order(variable: Variable, node: tree.Phrase) -> None:
    word = node.kind.upper()
    if variable.has_conclusions:
        remedy = "a condition on an output names one of its terms"
        raise refuse(f"{word} needs an input, and {variable.name} is an output", node.span, remedy)
    if variable.unordered:
        remedy = "name the ones you mean, as in IS ONE OF (a, b), or use LEVELS if they have an order"
        raise refuse(f"{word} needs an order, and the CATEGORIES of {variable.name} have none", node.span, remedy)


def missing_faults(model: Model) -> Iterator[Diagnostic]:
    for variable in (variable for variable in model.inputs if variable.optional and not variable.is_end):
        name = variable.name
        for output in model.outputs:
            law = output.likelihood
            remedy = f"without MISSING, the rows that lack {name} are left out"
            if name in references(output.formula, output.start):
                part = "formula" if output.start is None else "start"
                yield error(f"the {part} of {output.name} reads {name}, which may be MISSING", output.span, remedy)
            if law and name in references(*law.expressions):
                yield error(f"this likelihood reads {name}, which may be MISSING", law.span, remedy)
            for rule, term in model.rules_for(output):
                if name in references(*term_expressions([output.term(term)])) and not _is_silent(model, rule, variable):
                    message = f"this rule can fire where {name} is MISSING, but its conclusion needs {name}"
                    yield error(message, rule.span, f"give it the condition {name} IS NOT MISSING")


def _is_silent(model: Model, rule: Rule, absent: Variable) -> bool:
    if not isinstance(rule.condition, Otherwise):
        return _truth(rule.condition, absent) is False
    certain = (rival.condition for rival in model.rivals(rule) if not rival.factors)
    return any(_truth(condition, absent) for condition in certain if not isinstance(condition, Otherwise))


def _truth(condition: Condition, absent: Variable) -> bool | None:
    """True or False if the condition is surely 1 or 0 where `absent` is missing; None if it may be otherwise."""
    if isinstance(condition, Is):
        return absent.term(condition.term).value == MISSING if condition.variable == absent.name else None
    if isinstance(condition, Hedge):
        inner = _truth(condition.operand, absent)
        if inner and condition.kind.startswith("scaled"):
            return None
        return inner if inner is None or condition.kind != "not" else not inner
    parts = [_truth(operand, absent) for operand in condition.operands]
    needed = condition.least or (1 if condition.connective == "or" else len(parts))
    return True if parts.count(True) >= needed else False if len(parts) - parts.count(False) < needed else None
