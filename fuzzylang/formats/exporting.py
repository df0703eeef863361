"""What the writers of .fis, .fcl and .fll share: an export's state and checks, and helpers for terms and rules."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from fuzzylang.diagnostics import Diagnostic, Span, error, listing, number, raise_errors, warning
from fuzzylang.formats.geometry import FixedShape, complement
from fuzzylang.formats.vocabulary import JFUZZYLOGIC_WORDS, Shapes, their_name
from fuzzylang.model.expressions import Apply, Expr, Ref, references
from fuzzylang.model.norms import S_NORMS, T_NORMS
from fuzzylang.model.parts import Condition, Hedge, Is, Join, Likelihood, Model, Otherwise, Output, Rule, Term, Variable
from fuzzylang.model.shapes import CRISP, Shape, plain
from fuzzylang.model.usage import for_prediction, intermediates, term_expressions, used_terms
from fuzzylang.rewrite.freezing import require_fixed
from fuzzylang.syntax.quoting import numbered

V = TypeVar("V", bound=Variable)
# What fuzzylite would take for a keyword, a hedge or a function.
_FUZZYLITE_WORDS = """very somewhat extremely seldom any inf nan lock enabled var fabs acos acosh asin asinh atan atan2
    atanh ceil cosh eq floor fmod ge gt le log10 log1p lt neq pi pow round sinh sqrt tanh"""
_ELSEWHERE = "convert to .sql, .xlsx, .c or .py"
_RESERVED = JFUZZYLOGIC_WORDS.union(_FUZZYLITE_WORDS.split())


@dataclass
class Export:
    model: Model
    extension: str
    names: dict[str | Is, str] = field(default_factory=dict)  # The exported name of each variable and term.
    errors: list[Diagnostic] = field(default_factory=list)
    notes: list[Diagnostic] = field(default_factory=list)

    def refuse(self, what: str, span: Span, remedy: str) -> None:
        self.errors.append(error(f"a {self.extension} file cannot hold {what}", span, remedy))

    def note(self, message: str, span: Span | None, remedy: str) -> None:
        self.notes.append(warning(message, span, remedy))

    def note_unclamped(self, variable: Variable) -> None:
        """Warn that the format drops this variable's CLAMP. A fuzzy set needs no warning, as it stays in range."""
        if variable.clamp and variable.range and not (isinstance(variable, Output) and variable.is_fuzzy_set):
            name, ends = variable.name, " to ".join(map(number, variable.range))
            when = "after" if isinstance(variable, Output) else "before"
            message = f"the {self.extension} file does not CLAMP {name}, so its results differ outside {ends}"
            self.note(message, variable.span, f"limit {name} yourself {when} it is run, or export to .fll")

    def rename(self, allowed: Callable[[str], str]) -> None:
        """Give everything a name that the format allows, and say which had to change."""
        variables = (*self.model.inputs, *self.model.outputs)
        scopes: list[list[tuple[str | Is, str, Span]]] = [[(v.name, v.name, v.span) for v in variables]]
        scopes += [[(Is(v.name, term.name), term.name, term.span) for term in v.terms] for v in variables]
        changed: dict[str, Span] = {}
        anonymous = {Is(v.name, term.name) for v in variables for term in v.terms if term.anonymous}
        for scope in scopes:
            taken = {name for _, name, _ in scope}
            for key, name, span in scope:
                new = allowed(name)
                if new != name:
                    new = numbered(new, taken)
                    changed |= {} if key in anonymous else {f"{name} becomes {new}": span}
                taken.add(new)
                self.names[key] = new
        if changed:
            message = f"{self.extension} files do not allow every name: {listing(changed, 'and')}"
            self.notes.append(warning(message, next(iter(changed.values())), "use the new names with that file"))

    def repeats_a_term(self, output: Output) -> bool:
        return max(Counter(term for _, term in self.model.rules_for(output)).values(), default=0) > 1

    def repeats_a_value(self, output: Output) -> bool:
        """Whether two of the output's terms are equal. Octave and jFuzzyLogic treat such terms as one."""
        return len({term.value for term in output.terms}) < len(output.terms)


def identifier(name: str) -> str:
    """The name as an ASCII identifier that fuzzylite and jFuzzyLogic accept."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    plain = name if name.isascii() and name.isidentifier() else "_".join(re.findall(r"\w+", plain)) or "unnamed"
    if not plain[0].isalpha():
        return f"n_{plain.lstrip('_')}"
    return f"{plain}_" if plain.lower() in _RESERVED else plain


def left_out(model: Model) -> list[Diagnostic]:
    """Warnings about the parts that no export holds, as they only serve fitting, and how that affects its values."""
    variables = (*model.inputs, *model.outputs)
    parts = {
        "DATA": model.data,
        "MODEL PRIOR": model.weight != 1,
        "the columns named by FROM": any(v.column != Ref(v.name) for v in variables if not v.is_key),
        "the words of LEVELS, which count 0, 1, 2": any(v.levels and not v.unordered for v in variables),
        "the words of CATEGORIES, which count 0, 1, 2": any(variable.unordered for variable in variables),
        "the LIKELIHOOD": any(law.stated for _, law in model.scored),
    }
    found, notes = [part for part, present in parts.items() if present], []
    if found:
        notes.append(
            warning(f"left out, as they only serve fitting: {listing(found, 'and')}", None, "keep the .fbl file")
        )
    for variable in (variable for variable in model.inputs if isinstance(variable.column, Apply)):
        message = f"the export takes {variable.name} itself, not the columns that it is computed from"
        notes.append(warning(message, variable.span, "compute it before you pass it in"))
    for output, law in ((output, law) for output, law in model.scored if law.link != "identity"):
        message = f"the export gives {output.name} on the scale of its {law.link} link"
        notes.append(warning(message, law.span, f"apply the inverse of the {law.link} to it{_IN_CODE}"))
    return notes + [note for output, law in model.scored for note in _about_outcome(output, law)]


_IN_CODE = "; in C or Python, call expected"


def _about_outcome(output: Output, law: Likelihood) -> Iterator[Diagnostic]:
    """Warnings for an output whose exported value could be mistaken for the outcome that will be observed."""
    name = output.name
    if output.unordered:
        message = f"the export gives the number of the strongest category of {name}, and the first among equals"
        yield warning(message, output.span, "for the chance of each, use predict")
    elif law.family.has_classes:
        message = f"the export gives {name} as a score, on which its LEVELS count 0, 1, 2"
        yield warning(message, law.span, "round it for a grade; for the chance of each, use predict")
    if law.zeros is not None:
        message = f"the export gives {name} apart from its ZEROS"
        yield warning(message, law.span, f"for an overall mean, multiply by 1 minus their chance{_IN_CODE}")
    if law.group:
        yield warning(f"the export gives {name} for a group with no offset", law.span, "for a known group, use predict")


def prepared(model: Model, extension: str) -> Export:
    """The model ready to write, with errors for what no format holds. Unused terms are kept if they are fixed."""
    needed = for_prediction(model)
    require_fixed(needed, f"a {extension} file holds only numbers")
    raise_errors(_unsayable(needed, extension))
    known, used = {variable.name for variable in needed.inputs}, used_terms(needed)

    def fixed(variable: V) -> V:
        terms = (term for term in variable.terms if known.issuperset(references(*term_expressions([term]))))
        terms = (term for term in terms if not term.anonymous or Is(variable.name, term.name) in used)
        ordinary = (replace(t, value=plain(t.value)) if isinstance(t.value, Shape) else t for t in terms)
        return replace(variable, terms=tuple(ordinary))

    inputs = tuple(variable for variable in map(fixed, model.inputs) if variable.terms or variable.name in known)
    export = Export(
        replace(model, inputs=inputs, outputs=tuple(map(fixed, model.outputs))), extension, notes=left_out(model)
    )
    for variable in (variable for variable in (*inputs, *model.outputs) if variable.step):
        export.refuse(f"the STEP of {variable.name}", variable.span, "remove it, or write the terms as points")
    for output in model.outputs:
        if output.formula is not None:
            export.refuse(f"the formula of {output.name}", output.span, "it takes rules only; .c and .py take formulas")
        elif output.name in intermediates(needed) and output.aggregation == "sum" and export.repeats_a_term(output):
            export.refuse(f"rules that read the summed terms of {output.name}", output.span, "use AGGREGATE max")
    return export


def _unsayable(model: Model, extension: str) -> Iterator[Diagnostic]:
    for output in (output for output in model.outputs if output.is_derived or output.is_adjusted):
        message = f"a {extension} file cannot hold {'DERIVED' if output.is_derived else 'ADJUSTS'}"
        yield error(message, output.span, _ELSEWHERE)
    for output in (output for output in model.outputs if output.unordered):
        message = f"a {extension} file cannot hold the CATEGORIES of {output.name}, since it would average them"
        yield error(message, output.span, _ELSEWHERE)
    for term in (term for variable in model.inputs for term in variable.terms):
        kind = term.value.kind if isinstance(term.value, Shape) else ""
        if kind in CRISP:
            what = kind.upper() if kind.isalpha() else f"the comparison {kind}"
            remedy = "remove it" if kind == "missing" else "write a term in its place"
            yield error(f"a {extension} file cannot hold {what}", term.span, f"{remedy}, or {_ELSEWHERE}")
    for rule in (rule for rule in model.rules if rule.is_fallback):
        remedy = f"give this rule a condition, or {_ELSEWHERE}"
        yield error(
            f"a {extension} file cannot hold {'OTHERWISE' if rule.is_otherwise else 'ALWAYS'}", rule.span, remedy
        )
    for rule in model.rules:
        for hedge in () if isinstance(rule.condition, Otherwise) else _hedges_of_joins(rule.condition):
            what, remedy = f"{hedge.upper()} around AND or OR", "put the hedge after each IS"
            what, remedy = (what, remedy) if hedge else ("AT LEAST", "spell it out with AND and OR")
            yield error(f"a {extension} file cannot hold {what}", rule.span, f"{remedy}, or {_ELSEWHERE}")


def _hedges_of_joins(condition: Condition, above: str = "") -> Iterator[str]:
    """The hedges applied to an AND or OR, other than NOT, which can be moved inside. An AT LEAST gives ""."""
    if isinstance(condition, Join) and condition.least:
        yield ""
    elif isinstance(condition, Hedge):
        yield from _hedges_of_joins(condition.operand, above or ("" if condition.kind == "not" else condition.kind))
    elif isinstance(condition, Join):
        yield from [above] if above else (hedge for part in condition.operands for hedge in _hedges_of_joins(part))


def condition_of(rule: Rule) -> Condition:
    """The rule's condition with NOT only before terms. The model must have been through `prepared`."""
    assert not isinstance(rule.condition, Otherwise)
    return negation_normal_form(rule.condition)


def fixed_shape(term: Term) -> FixedShape | None:
    if not isinstance(term.value, Shape):
        return None
    return FixedShape(term.value.kind, tuple(value for value in term.value.arguments if isinstance(value, float)))


def unhedged_shape(export: Export, term: Term) -> FixedShape | None:
    """A term's shape, for a format with no hedged conclusions. NOT becomes the complement, if any; others fail."""
    shape, hedges = fixed_shape(term), term.value.hedges if isinstance(term.value, Shape) else ()
    if not shape or not hedges:
        return shape
    if hedges == ("not",) and (opposite := complement(shape)):
        return opposite
    export.refuse(f"the conclusion {term.name}", term.span, "give it a term of its own, or export to .fis, .c or .py")
    return shape


def method_of(export: Export, output: Output, names: Mapping[str, str]) -> str:
    """The format's name for the output's defuzzifier, in a tool whose som and lom are the leftmost and rightmost."""
    method = output.defuzzifier
    if not output.is_fuzzy_set:
        return their_name(method if method == "weighted_sum" else "average", names)
    if method.endswith("_abs") and output.range and output.range[0] < 0:
        export.refuse(f"the {method} of {output.name}", output.span, "use som or lom, or export to .fis")
    return their_name(method.removesuffix("_abs"), names)


def their_shape(export: Export, shape: FixedShape, shapes: Shapes, span: Span) -> tuple[str, list[float]]:
    """The shape's name and numbers in another format."""
    for name, (kind, order) in shapes.items():
        if kind == shape.kind:
            return name, [shape.numbers[order.index(k)] for k in range(len(order))] or list(shape.numbers)
    export.refuse(f"the shape {shape.kind}", span, "write it as points")
    return "", []


def coefficients(expression: Expr, inputs: Sequence[Variable]) -> list[float] | None:
    """A coefficient for each input and then the constant, or None if the expression is not linear."""
    if not isinstance(expression, Apply):
        constant = 0.0 if isinstance(expression, Ref) else expression
        return [*(float(expression == Ref(variable.name)) for variable in inputs), constant]
    parts = [part for operand in expression.operands if (part := coefficients(operand, inputs))]
    if len(parts) < len(expression.operands) or expression.operator not in ("+", "neg", "*", "/"):
        return None
    if expression.operator in ("+", "neg"):
        return [sum(column) * (1 if expression.operator == "+" else -1) for column in zip(*parts, strict=True)]
    result = parts[0]
    for part in parts[1:]:
        result, part = (part, result) if any(part[:-1]) and expression.operator == "*" else (result, part)
        if any(part[:-1]) or (expression.operator == "/" and not part[-1]):
            return None
        result = [x * part[-1] if expression.operator == "*" else x / part[-1] for x in result]
    return result


def negation_normal_form(condition: Condition, negated: bool = False) -> Condition:
    """The same condition with NOT only before terms, by De Morgan's law."""
    if isinstance(condition, Hedge) and condition.kind == "not":
        return negation_normal_form(condition.operand, not negated)
    if not isinstance(condition, Join):
        return Hedge("not", condition) if negated else condition
    connective, norm = condition.connective, condition.norm
    if negated and connective == "and":
        connective, norm = "or", S_NORMS[T_NORMS.index(norm)]
    elif negated:
        connective, norm = "and", T_NORMS[S_NORMS.index(norm)]
    parts = [negation_normal_form(operand, negated) for operand in condition.operands]
    alike = (
        p.operands if isinstance(p, Join) and (p.connective, p.norm) == (connective, norm) else (p,) for p in parts
    )
    return Join(connective, norm, tuple(part for group in alike for part in group))


def _joins(condition: Condition) -> Iterator[Join]:
    if isinstance(condition, Join):
        yield condition
        yield from (join for operand in condition.operands for join in _joins(operand))


def norms_of(export: Export, rule: Rule) -> dict[str, str]:
    """The operators that the rule uses, by role: and, or, then."""
    joins = list(_joins(condition_of(rule)))
    norms = {join.connective: join.norm for join in joins}
    if any(norms[join.connective] != join.norm for join in joins):
        export.refuse("NOT around a bracket under these operators", rule.span, "put each NOT after IS")
    shaped = {output.name for output in export.model.outputs if output.is_fuzzy_set}
    return norms | ({"then": rule.implication} if any(c.variable in shaped for c in rule.consequents) else {})


def split_hedges(condition: Condition) -> tuple[list[str], Is]:
    """The hedges of a condition that has no AND or OR, from left to right, and its clause."""
    hedges = []
    while isinstance(condition, Hedge):
        hedges.append(condition.kind)
        condition = condition.operand
    assert isinstance(condition, Is)
    return hedges, condition


def weight_of(rule: Rule) -> float:
    return next((factor for factor in rule.factors if isinstance(factor, float)), 1.0)
