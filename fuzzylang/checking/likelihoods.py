"""Checks LIKELIHOOD: the family, its arguments and modifiers, and that the output stays inside its domain."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from math import inf

from fuzzylang.checking.clauses import Vocabulary
from fuzzylang.checking.context import Context, find, refuse
from fuzzylang.checking.rules import checked_condition, written_clauses
from fuzzylang.checking.values import Slot, check_arity, require_within, value
from fuzzylang.diagnostics import Span, collecting, number, suggest
from fuzzylang.diagnostics.wording import with_article
from fuzzylang.model import families
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import Apply, Expr, Ref, references
from fuzzylang.model.families import CLASSES, FAMILIES, LINKS, SCALE, SHAPE
from fuzzylang.model.intervals import Interval, bounds
from fuzzylang.model.norms import DEFAULT_NORMS
from fuzzylang.model.parts import Condition, Hedge, Join, Likelihood, Model, Output, Variable, clauses, key_name
from fuzzylang.model.shapes import CRISP, Shape
from fuzzylang.model.usage import why_not_correlated
from fuzzylang.syntax import tree

_SPREAD_UNDER_A_LINK = Prior("loguniform", (0.005, 5.0))


def censoring_conditions(vocabulary: Vocabulary, statements: list[tree.Likelihood]) -> dict[tree.Modifier, Condition]:
    """The checked condition of each CENSORED WHEN. Like rules, these may add terms, so they are checked together."""
    found = {}
    for statement in statements:
        for modifier, condition in ((m, m.condition) for m in statement.modifiers if m.condition):
            with collecting(vocabulary.context.errors):
                for name in (clause.variable for clause in written_clauses(condition)):
                    if isinstance(vocabulary.variables.get(find(name, vocabulary.variables) or ""), Output):
                        remedy = f"to test its recorded value, add INPUT recorded FROM {name.span.text} and use that"
                        raise refuse(f"censoring needs inputs, and {name.text} is an output", name.span, remedy)
                found[modifier] = checked_condition(vocabulary, condition, statement.output.text, DEFAULT_NORMS)
    return found


def scale_prior(output: Output) -> Prior:
    if output.range is None:
        return Prior("loguniform", (0.001, 1.0), relative_to=output.name)
    width = output.range[1] - output.range[0]
    return Prior("loguniform", (width / 1000, width))


def modified(
    context: Context,
    statement: tree.Likelihood,
    output: Output,
    law: Likelihood,
    inputs: dict[str, Variable],
    conditions: Mapping[tree.Modifier, Condition],
) -> Likelihood:
    """The likelihood with its modifiers. A grouping or an order adds its column to `inputs`."""
    seen = {"LINK"}
    for modifier in statement.modifiers:
        with collecting(context.errors):
            if modifier.keyword in seen:
                remedy = "join the conditions with OR" if modifier.condition else "remove one"
                raise refuse(f"{modifier.keyword} is given twice", modifier.span, remedy)
            seen.add(modifier.keyword)
            if modifier.keyword == "ZEROS":
                law = _with_zeros(context, modifier, output, law)
            elif modifier.keyword == "GROUPED BY":
                law = _with_groups(context, modifier, output, law, inputs)
            elif modifier.keyword == "CORRELATED ALONG":
                law = _with_order(context, modifier, output, law, inputs)
            elif modifier in conditions:
                law = _with_censoring(modifier, law, conditions[modifier], inputs)
    return law


def _with_zeros(context: Context, modifier: tree.Modifier, output: Output, law: Likelihood) -> Likelihood:
    assert modifier.value
    if law.family.has_words:
        message = f"ZEROS does not apply to {with_article(law.family.name)}, which gives 0 a chance of its own"
        raise refuse(message, modifier.span, "remove it")
    slot = Slot("the chance of a zero", f"{output.name}.zeros", SHAPE, Prior("uniform", (0.0, 1.0)))
    chance = value(context, modifier.value, replace(slot, reads=("parameter", "input", "output")))
    if set(references(chance)).isdisjoint(context.named("output")):  # An output's bounds are not known yet.
        require_within(context, chance, modifier.value, "the chance of a zero", (0.0, 1.0))
    return replace(law, zeros=chance)


def _with_censoring(
    modifier: tree.Modifier, law: Likelihood, condition: Condition, inputs: Mapping[str, Variable]
) -> Likelihood:
    assert modifier.condition
    if law.family.log_tail is None:
        message = f"{with_article(law.family.name)} outcome has nothing beyond it, so it cannot be censored"
        raise refuse(message, modifier.span, "remove this; an outcome that is not known can be left empty")
    for clause in (clause for clause in clauses(condition) if clause.variable):
        shape = inputs[clause.variable].term(clause.term).value
        is_crisp = isinstance(shape, Shape) and shape.kind in (*CRISP, "singleton", "rectangle")
        if not is_crisp or (isinstance(shape, Shape) and any(references(*shape.arguments))):
            message = f"a row is censored or it is not, but {clause.variable} IS {clause.term} is fuzzy or learned"
            raise refuse(message, modifier.condition.span, "use LEVELS or a plain comparison, as in failed IS no")
    if _is_scaled(condition):
        message = "a row is censored or it is not, but SCALED makes this condition fuzzy"
        raise refuse(message, modifier.condition.span, "remove that hedge")
    if modifier.keyword == "RIGHT CENSORED":
        return replace(law, right_censored=condition)
    return replace(law, left_censored=condition)


def _is_scaled(condition: Condition) -> bool:
    if isinstance(condition, Hedge):
        return condition.kind.startswith("scaled") or _is_scaled(condition.operand)
    return isinstance(condition, Join) and any(map(_is_scaled, condition.operands))


def _with_groups(
    context: Context, modifier: tree.Modifier, output: Output, law: Likelihood, inputs: dict[str, Variable]
) -> Likelihood:
    assert modifier.name
    family, written = law.family, modifier.name
    if family.support == CLASSES:
        message = "CATEGORIES lie on no scale, so a group cannot have an offset"
        raise refuse(message, modifier.span, "if they have an order, use LEVELS and ordinal(?); for two, bernoulli")
    if family.link != "identity" and law.link not in (family.link, "probit" if family.link == "logit" else ""):
        message = f"a group's offset could take the {family.output} of {with_article(family.name)} out of bounds"
        raise refuse(message, modifier.span, f"add LINK {family.link}, and give {output.name} on that scale")
    declared = inputs.get(find(written, inputs) or "")
    column = declared.column if declared and isinstance(declared.column, Ref) else Ref(written.text)
    for other in (variable for variable in inputs.values() if variable.is_grouping and variable.column != column):
        message = f"this model is already grouped by another column, on {other.span.seen_from(written.span)}"
        raise refuse(message, written.span, "group every output by the same column")
    name = key_name(column.name, is_grouping=True)
    inputs.setdefault(name, Variable(name, written.span, column, is_grouping=True))
    unknown = scale_prior(output) if law.link == "identity" else _SPREAD_UNDER_A_LINK
    label = f"{output.name}.{'group_' if any(a.name == 'spread' for a in family.arguments) else ''}spread"
    node = modifier.value or tree.Unknown(modifier.span)
    spread = value(context, node, Slot("the spread", label, SCALE, unknown))
    require_within(context, spread, node, "spread", (0.0, float("inf")))
    return replace(law, group=name, spread=spread)


def _with_order(
    context: Context, modifier: tree.Modifier, output: Output, law: Likelihood, inputs: dict[str, Variable]
) -> Likelihood:
    assert modifier.name
    written = modifier.name
    declared = inputs.get(find(written, inputs) or "") or Variable(written.text, written.span, Ref(written.text))
    name = key_name(declared.name, is_grouping=False)
    inputs[name] = Variable(name, written.span, declared.column, levels=declared.levels, is_order=True)
    node = modifier.value or tree.Unknown(modifier.span)
    rho = value(context, node, Slot("the correlation", f"{output.name}.rho", SHAPE, Prior("uniform", (-1.0, 1.0))))
    require_within(context, rho, node, "the correlation", (-1.0, 1.0))
    if isinstance(rho, float) and abs(rho) == 1:
        raise refuse("a correlation of 1 or -1 leaves no room for fresh noise", node.span, "write ? to learn it")
    return replace(law, order=name, rho=rho)


def require_correlation_is_built(model: Model) -> None:
    for _, law in model.scored:
        if law.order and (obstacle := why_not_correlated(model, law)):
            remedy = "it takes one output that is normal or lognormal; for rows that share a date, use GROUPED BY"
            raise refuse(f"CORRELATED ALONG cannot go with {obstacle}", law.span, remedy)


def default_likelihood(context: Context, output: Output) -> Likelihood:
    family = families.CATEGORICAL if output.unordered else families.ORDINAL if output.levels[2:] else families.NORMAL
    (argument,) = family.arguments
    prior = argument.prior or scale_prior(output)
    learned = context.add_parameter(f"{output.name}.{argument.name}", prior, output.span, argument.role)
    return Likelihood(family, (learned,), "identity", output.span, False, len(output.levels) * family.has_classes)


def likelihood(context: Context, statement: tree.Likelihood, output: Output) -> Likelihood:
    node = statement.family
    if isinstance(node, tree.Name):
        node = tree.Call(node.span, node, ())
    if not isinstance(node, tree.Call) or node.function.word not in FAMILIES:
        written = node.function.span if isinstance(node, tree.Call) else node.span
        guess = {"gaussian": "normal"}.get(written.text.lower(), written.text)
        remedy = suggest(guess, FAMILIES, "the families are", most=20)
        raise refuse(f"there is no likelihood called {written.text}", written, remedy)
    family = FAMILIES[node.function.word]
    if family is families.NORMAL and len(node.arguments) == 2:
        remedy = f"{output.name} itself is the mean, so write normal({node.arguments[1].span.text})"
        raise refuse("a normal likelihood takes only sigma", node.span, remedy)
    _require_suitable(family, output, node.span, statement.link)
    # An exposure comes last, and is 1 if it is left out.
    check_arity(node, (argument.name for argument in family.arguments), int(family.has(families.EXPOSURE)))
    arguments = [_argument(context, *pair, output) for pair in zip(node.arguments, family.arguments, strict=False)]
    arguments += [1.0] * (len(family.arguments) - len(arguments))
    if statement.link and statement.link.word not in LINKS:
        remedy = suggest(statement.link.text, LINKS, "the links are")
        raise refuse(f"there is no link called {statement.link.text}", statement.link.span, remedy)
    link = statement.link.word if statement.link else "identity"
    return Likelihood(
        family, tuple(arguments), link, node.span, classes=len(output.levels) if family.has_classes else 0
    )


def _require_suitable(family: families.Family, output: Output, span: Span, link: tree.Name | None) -> None:
    if output.unordered and family is not families.CATEGORICAL:
        message = f"{output.name} has CATEGORIES, which {with_article(family.name)} cannot describe"
        raise refuse(message, span, "write categorical(?), or list them as LEVELS if they have an order")
    if family is families.CATEGORICAL and not output.unordered:
        raise refuse(f"categorical needs the CATEGORIES of {output.name}", span, "add them, as in CATEGORIES a, b, c")
    if family is families.ORDINAL and not output.levels:
        raise refuse(f"ordinal needs the LEVELS of {output.name}", span, "add them, as in LEVELS poor, fair, good")
    if family.has_classes and link and link.word != "identity":
        raise refuse(f"{family.name} takes no link", link.span, "remove it")


def _argument(context: Context, node: tree.Expression, argument: families.Argument, output: Output) -> Expr:
    name, role = argument.name, argument.role
    unknown = scale_prior(output) if role == families.SCALE else argument.prior
    reads = ("parameter", "input") if role == families.TRIALS else ("parameter", "input", "output")
    slot = Slot(f"the {name}", f"{output.name}.{name}", role, unknown, reads)
    given = value(context, node, slot)
    names = set(references(given))
    learned = names & context.parameters.keys()
    if role == families.TRIALS and (learned or (isinstance(given, float) and not given.is_integer())):
        raise refuse("the trials must be a whole number or an input", node.span, "write binomial(10) or binomial(n)")
    # A value from inputs alone is checked against the data, and one from outputs once their bounds are known.
    if (learned or not names) and names.isdisjoint(context.named("output")):
        require_within(context, given, node, name, (0.0, inf))
    return given


def check_governed(law: Likelihood, reach: Mapping[str, Interval], outputs: Collection[str]) -> None:
    """Raise an error if a likelihood argument that depends on an output could leave its valid range."""
    given = [(f"the {a.name}", e, inf) for a, e in zip(law.family.arguments, law.arguments, strict=True)]
    for what, expression, most in (*given, ("the chance of a zero", law.zeros, 1.0)):
        names = [name for name in references(expression) if name in outputs]
        if expression is not None and names:
            low, high = bounds(expression, reach)
            if low < 0 or high > most:
                message = f"{names[0]} could take {what} {'below 0' if low < 0 else 'above 1'}"
                within = "above 0" if most == inf else "in [0, 1]"
                raise refuse(message, law.span, f"keep the range and terms of {names[0]} {within}, or give it CLAMP")


def check_domain(output: Output, stated: Likelihood, reach: Interval) -> None:
    family = stated.family
    if stated.link == "log":
        reach = bounds(Apply("exp", (reach[0],)), {})[0], bounds(Apply("exp", (reach[1],)), {})[1]
    elif stated.link != "identity":
        reach = (0.0, 1.0)
    least, most = family.domain
    if least <= reach[0] and reach[1] <= most:
        return
    allowed = "cannot be negative" if most == inf else "lies between 0 and 1"
    stray = f"below {number(least)}" if reach[0] < least else f"above {number(most)}"
    remedy = f"end this line with LINK {family.link}"
    if output.formula is None and stated.link == "identity":
        remedy += f", or keep the range and terms of {output.name} " + ("above 0" if most == inf else "in [0, 1]")
    message = f"{output.name} could go {stray}, but the {family.output} of {with_article(family.name)} {allowed}"
    raise refuse(message, stated.span, remedy)
