"""Checks INPUT and OUTPUT declarations, with their options and terms."""

from collections.abc import Sequence
from dataclasses import replace

from fuzzylang.checking.context import DERIVED, Context, refuse
from fuzzylang.checking.terms import checked_marks, listed_terms, term
from fuzzylang.checking.values import Slot, constant, interval, value
from fuzzylang.diagnostics import collecting, error, listing, number, suggest
from fuzzylang.model import limits
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import Ref
from fuzzylang.model.norms import S_NORMS
from fuzzylang.model.parts import DEFUZZIFIERS, WEIGHTED, Output, Rule, Term, Variable
from fuzzylang.model.shapes import Shape, monotone_shapes
from fuzzylang.model.usage import V
from fuzzylang.syntax import tree

_FOR_OUTPUTS = ("DEFAULT", "AGGREGATE", "DEFUZZIFY", "ADJUSTS")
_FOR_DERIVED, _FOR_ADJUSTED = ("IN", "TERMS", "CLAMP"), ("ADJUSTS", "FROM", "LEVELS", "IN", "CLAMP")
_NEED_AN_ORDER = ("LEVELS", "IN", "CLAMP", "STEP", "TERMS")
_USE_LEVELS = "each category is a term already; if they have an order, use LEVELS"


def variable(context: Context, statement: tree.Variable, term_lines: Sequence[tree.Term]) -> Variable:
    """The checked variable, as far as errors allow. A faulty term keeps its name, so that rules can still use it."""
    name = statement.name
    result = (Output if statement.is_output else Variable)(
        name.text, name.span, Ref(name.text), is_derived=statement.is_derived
    )
    options = _options(context, statement)
    errors = len(context.errors)
    for keyword in ("FROM", "LEVELS", "CATEGORIES", "IN", "CLAMP", "STEP"):
        if keyword in options:
            with collecting(context.errors):
                result = _with_option(context, result, options[keyword])
    if len(context.errors) > errors and result.range is None:
        result = replace(result, range=(-1e99, 1e99))  # So that its terms do not all ask for a range.
    if isinstance(result, Output) and statement.has_start:
        return _with_start(context, result, options, term_lines)
    if result.range and not statement.is_output:
        context.bounds[result.name] = result.range
    if result.unordered:
        context.categories.add(result.name)
    errors = len(context.errors)
    result = _with_terms(context, result, options, term_lines)
    if isinstance(result, Output) and len(context.errors) == errors:
        with collecting(context.errors):
            result = _with_inference(context, result, options)
    return result


def _with_start(
    context: Context, output: Output, options: dict[str, tree.Option], lines: Sequence[tree.Term]
) -> Output:
    """A derived value or an adjusted output. The former starts at 0, unless it turns out to have a formula."""
    output = replace(output, start=0.0, aggregation="sum")
    if output.is_derived:
        return _with_terms(context, output, options, lines)
    for line in lines[:1]:
        message = f"{output.name} ADJUSTS a start, so it has no terms"
        context.errors.append(error(message, line.name.span, "remove this; its rules conclude changes"))
    slot = Slot("a start", f"{output.name}.start", reads=("parameter", "input", DERIVED))
    with collecting(context.errors):
        output = replace(output, start=value(context, _expression(options["ADJUSTS"]), slot))
    return output


def _options(context: Context, statement: tree.Variable) -> dict[str, tree.Option]:
    options: dict[str, tree.Option] = {}
    has_categories = any(option.keyword == "CATEGORIES" for option in statement.options)
    for option in statement.options:
        if option.keyword in options:
            context.errors.append(error(f"{option.keyword} is given twice", option.span, "remove one"))
        elif statement.is_derived and option.keyword not in _FOR_DERIVED:
            remedy = (
                f"it takes {listing(_FOR_DERIVED, 'and')}; a formula on a line of its own, or rules, give its value"
            )
            context.errors.append(error(f"{option.keyword} is not an option of a derived value", option.span, remedy))
        elif statement.keyword == "OUTPUT" and statement.has_start and option.keyword not in _FOR_ADJUSTED:
            remedy = "remove it: its rules conclude changes, and where none fires it is its start"
            context.errors.append(error(f"{option.keyword} cannot go with ADJUSTS", option.span, remedy))
        elif option.keyword in _FOR_OUTPUTS and not statement.is_output:
            message = f"{option.keyword} is an option of outputs, and {statement.name.text} is an input"
            context.errors.append(error(message, option.span, "remove it, or move it to the OUTPUT"))
        elif option.keyword in _FOR_OUTPUTS and has_categories:
            message = f"{option.keyword} does not apply to CATEGORIES, whose chances follow the rules' summed strengths"
            context.errors.append(
                error(message, option.span, "remove it; OTHERWISE can name a category to fall back on")
            )
        elif option.keyword in _NEED_AN_ORDER and has_categories:
            message = f"{option.keyword} needs an order, and CATEGORIES have none"
            context.errors.append(error(message, option.span, _USE_LEVELS))
        else:
            options[option.keyword] = option
    return options


def _expression(option: tree.Option) -> tree.Expression:
    assert option.value is not None and not isinstance(option.value, tree.Range)
    return option.value


def _with_option(context: Context, result: Variable, option: tree.Option) -> Variable:
    if option.keyword == "FROM":
        column = value(context, _expression(option), Slot("FROM", reads=("column",)))
        if isinstance(column, float):
            remedy = "if that is a column's name, put it in double quotes"
            raise refuse("FROM must name a column", _expression(option).span, remedy)
        return replace(result, column=column)
    if option.keyword in ("LEVELS", "CATEGORIES"):
        keyword, unordered = option.keyword, option.keyword == "CATEGORIES"
        if not isinstance(result.column, Ref):
            raise refuse(f"{keyword} reads the words of one column", option.span, "name just that column after FROM")
        if len(option.names) < 2:
            raise refuse(f"{keyword} needs at least two words", option.span, "list all that the column holds")
        _refuse_repeats(option.names, "category" if unordered else "level")
        levels = tuple(name.text for name in option.names)
        return replace(result, levels=levels, unordered=unordered, range=(0.0, len(levels) - 1.0))
    if isinstance(option.value, tree.Range):
        return replace(result, range=interval(context, option.value))
    if result.range is None:
        raise refuse(f"{option.keyword} needs the range of {result.name}", option.span, "add one, as in IN [0, 10]")
    if option.keyword == "CLAMP":
        return replace(result, clamp=True)
    step, width = constant(context, _expression(option), "STEP"), result.range[1] - result.range[0]
    least = width / (limits.GRID - 1)
    if not least <= step <= width:
        message = f"STEP must lie between {number(least)} and {number(width)}, the width of the range"
        raise refuse(message, _expression(option).span, "without STEP, terms are exact")
    return replace(result, step=step)


def _refuse_repeats(names: Sequence[tree.Name], what: str) -> None:
    seen: set[str] = set()
    for name in names:
        if name.text in seen:
            raise refuse(f"there is already a {what} called {name.text}", name.span, "remove one, or rename it")
        seen.add(name.text)


def _with_terms(context: Context, result: V, options: dict[str, tree.Option], lines: Sequence[tree.Term]) -> V:
    listed = options["TERMS"].names if "TERMS" in options else ()
    if result.unordered and lines:
        message = f"a shape needs an order, and the CATEGORIES of {result.name} have none"
        context.errors.append(error(message, lines[0].name.span, "to group them in a rule, write IS ONE OF (a, b)"))
    terms: dict[str, Term] = {}
    implied = list(listed)
    if result.levels and not listed and all(line.owner for line in lines):
        implied = list(options["CATEGORIES" if result.unordered else "LEVELS"].names)
        for k, name in enumerate(implied):
            crisp = float(k) if isinstance(result, Output) else Shape("singleton", (float(k),))
            terms[name.text] = Term(name.text, crisp, name.span)
    replaced = {line.name.text for line in lines if line.owner} & {name.text for name in implied}
    names = [*implied, *(line.name for line in lines if not (line.owner and line.name.text in replaced))]
    for name in names:
        context.count_towards_limit("terms", limits.TERMS, name.span)
    with collecting(context.errors):
        _refuse_repeats(names, f"term of {result.name}")
        _refuse_repeats([line.name for line in lines], f"term of {result.name}")
        if listed:
            with collecting(context.errors):
                result = replace(result, marks=checked_marks(context, options["TERMS"], result))
                terms |= {made.name: made for made in listed_terms(context, options["TERMS"], result)}
        for line in lines:
            # A listed term's parameters remain after it is replaced, because its neighbours may use them.
            prefix = f"{result.name}.{line.name.text}" + (".own" if listed and line.name.text in replaced else "")
            with collecting(context.errors):
                terms[line.name.text] = term(context, line, result, prefix)
    complete = tuple(terms.get(name.text, Term(name.text, 0.0, name.span)) for name in names)
    return replace(result, terms=complete, low_to_high=bool(listed) and not lines)


def _with_inference(context: Context, output: Output, options: dict[str, tree.Option]) -> Output:
    constants = [term for term in output.terms if not isinstance(term.value, Shape)]
    if output.is_mamdani and constants:
        message = f"{output.name} has both shapes and plain values as terms"
        raise refuse(message, constants[0].span, "make all of them shapes, or none")
    if output.is_mamdani and output.range is None:
        raise refuse(f"{output.name} needs a range, because its terms are shapes", output.span, "add IN [0, 10]")
    if "DEFUZZIFY" in options:
        output = _with_defuzzifier(context, output, _expression(options["DEFUZZIFY"]))
    output = replace(output, aggregation="max" if output.is_fuzzy_set else "sum")
    if "AGGREGATE" in options:
        node = _expression(options["AGGREGATE"])
        if not isinstance(node, tree.Name) or node.word not in (*S_NORMS, "sum"):
            remedy = suggest(node.span.text, (*S_NORMS, "sum"), "the choices are")
            raise refuse(f"rules cannot be aggregated by {node.span.text}", node.span, remedy)
        output = replace(output, aggregation=node.word)
    for keyword in ("DEFUZZIFY", "STEP"):
        if keyword in options and constants and (keyword, output.defuzzifier) != ("DEFUZZIFY", "weighted_sum"):
            message = f"{keyword} needs terms that are shapes, and those of {output.name} are plain values"
            raise refuse(message, options[keyword].span, "remove it: the output is their weighted average")
    if output.is_tsukamoto:
        _require_monotone(output, options)
    if "DEFAULT" in options:
        unknown = Prior("uniform", output.range) if output.range else None
        slot = Slot("the DEFAULT", f"{output.name}.default", "default", unknown)
        return replace(output, default=value(context, _expression(options["DEFAULT"]), slot))
    if not output.range or output.unordered or output.defuzzifier == "weighted_sum":
        return output
    return replace(output, default=sum(output.range) / 2)


def _require_monotone(output: Output, options: dict[str, tree.Option]) -> None:
    if "STEP" in options:
        raise refuse(f"STEP does not apply under {output.defuzzifier}", options["STEP"].span, "remove it")
    for made in output.terms:
        if isinstance(made.value, Shape) and (made.value.kind not in monotone_shapes() or _is_level(made.value)):
            message = f"under {output.defuzzifier} a shape must only rise or only fall, and {made.name} does not"
            raise refuse(message, made.span, f"use {listing(monotone_shapes(), 'or')}")


def _is_level(shape: Shape) -> bool:
    return shape.kind == "sigmoid" and shape.arguments[1] == 0


def with_last_resort(output: Output, rules: Sequence[Rule]) -> Output:
    """Give an output with no range or DEFAULT the value of its OTHERWISE as default. Raises if it needs one."""
    if output.defuzzifier == "weighted_sum" or output.start is not None:  # The sum of nothing is 0.
        return output
    for rule in rules:
        for conclusion in (c for c in rule.consequents if rule.is_fallback and not rule.factors):
            if conclusion.variable != output.name:
                continue
            value = output.term(conclusion.term).value
            return output if isinstance(value, Shape) else replace(output, default=value)
    if output.terms and not output.is_mamdani:
        message = f"{output.name} has no value for a row where no rule fires"
        raise refuse(message, output.span, "give it a range, as in IN [0, 10], or a DEFAULT")
    return output


def _with_defuzzifier(context: Context, output: Output, node: tree.Expression) -> Output:
    if isinstance(node, tree.Name) and node.word in (*DEFUZZIFIERS, *WEIGHTED):
        return replace(output, defuzzifier=node.word)
    if isinstance(node, tree.Call) and node.function.word == "centroid" and len(node.arguments) == 1:
        points = constant(context, node.arguments[0], "a grid")
        if not (points.is_integer() and 2 <= points <= limits.GRID):
            message = f"a grid has a whole number of points, from 2 to {limits.GRID:,}"
            raise refuse(message, node.arguments[0].span, "MATLAB uses 101")
        return replace(output, grid=int(points))
    remedy = suggest(node.span.text, (*DEFUZZIFIERS, *WEIGHTED, "centroid(101)"), "the choices are", most=20)
    raise refuse(f"there is no way to defuzzify called {node.span.text}", node.span, remedy)
