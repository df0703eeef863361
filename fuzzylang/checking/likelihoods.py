"""Checks LIKELIHOOD: the family and its arguments, and that the output stays inside its domain."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from math import inf

from fuzzylang.checking.context import COMPUTED, Context, refuse
from fuzzylang.checking.values import Slot, check_arity, require_within, value
from fuzzylang.diagnostics import Span, number, suggest
from fuzzylang.diagnostics.wording import with_article
from fuzzylang.model import families
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import Apply, Expr, references
from fuzzylang.model.families import FAMILIES, LINKS
from fuzzylang.model.intervals import Interval, bounds
from fuzzylang.model.parts import AMOUNT, Likelihood, Output
from fuzzylang.model.usage import START_LIMITS, start_complaint
from fuzzylang.syntax import tree


def scale_prior(output: Output) -> Prior:
    if output.range is None:
        return Prior("loguniform", (0.001, 1.0), relative_to=output.name)
    width = output.range[1] - output.range[0]
    return Prior("loguniform", (width / 1000, width))


def default_likelihood(context: Context, output: Output) -> Likelihood:
    family = families.CATEGORICAL if output.unordered else families.ORDINAL if output.levels[2:] else families.NORMAL
    (argument,) = family.arguments
    prior = argument.prior or scale_prior(output)
    learned = context.add_parameter(f"{output.name}.{argument.name}", prior, output.span, argument.role)
    law = Likelihood(family, (learned,), "identity", output.span, False, len(output.levels) * family.has_classes)
    return _on_its_scale(law, output, None)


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
    law = Likelihood(family, tuple(arguments), link, node.span, classes=len(output.levels) * family.has_classes)
    return _on_its_scale(law, output, statement.link)


def _on_its_scale(law: Likelihood, output: Output, link: tree.Name | None) -> Likelihood:
    if not output.is_adjusted:
        return law
    if link and link.word != "identity":
        remedy = f"remove it: the start is already the {law.family.output}, and the changes multiply it"
        raise refuse(f"{output.name} ADJUSTS a start, so it takes no LINK", link.span, remedy)
    if law.classes:
        message = f"ADJUSTS cannot go with the {law.family.name} family"
        raise refuse(message, law.span, "add up a DERIVED score, and conclude the grades from that")
    return replace(law, scale="logit" if law.family.domain == (0, 1) else "log")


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
    reads = ("parameter", "input", *{families.TRIALS: (), families.EXPOSURE: ("output",)}.get(role, COMPUTED))
    slot = Slot(f"the {name}", f"{output.name}.{name}", role, unknown, reads)
    given = value(context, node, slot)
    names = set(references(given))
    learned = names & context.parameters.keys()
    if role == families.TRIALS and (learned or (isinstance(given, float) and not given.is_integer())):
        raise refuse("the trials must be a whole number or an input", node.span, "write binomial(10) or binomial(n)")
    # A value from inputs alone is checked against the data, and one from outputs once their bounds are known.
    if (learned or not names) and names.isdisjoint(context.named(*COMPUTED)):
        require_within(context, given, node, name, argument.limits)
        if given in argument.limits:
            raise refuse(f"{name} must lie strictly between 1 and 2", node.span, "write ? to learn it, or 1.5")
    return given


def check_governed(law: Likelihood, reach: Mapping[str, Interval], outputs: Collection[str]) -> None:
    """Raise an error if a likelihood argument that depends on an output could leave its valid range."""
    given = [(f"the {a.name}", e, a.limits) for a, e in zip(law.family.arguments, law.arguments, strict=True)]
    for what, expression, (least, most) in (*given, ("the chance of a zero", law.zeros, (0.0, 1.0))):
        names = [name for name in references(expression) if name in outputs]
        if expression is not None and names:
            low, high = bounds(expression, reach)
            if low < least or high > most:
                message = f"{names[0]} could take {what} {f'below {least:g}' if low < least else f'above {most:g}'}"
                within = "above 0" if most == inf else f"in [{least:g}, {most:g}]"
                raise refuse(message, law.span, f"keep the range and terms of {names[0]} {within}, or give it CLAMP")


def check_start(output: Output, law: Likelihood, reach: Interval) -> None:
    """Refuse a start that is out of bounds on every row, and amounts on a chance. The data settle the rest."""
    for term in (term for term in output.terms if output.has_odds and term.change == AMOUNT):
        message = f"{output.name} is a chance or a share, which an amount could take out of bounds"
        raise refuse(message, term.span, "give a percentage, which multiplies its odds, as in RISES BY 20%")
    least, most = START_LIMITS[law.working_link]
    if reach[1] <= least or reach[0] >= most:
        raise refuse(f"the start of {output.name} {start_complaint(law)}", output.span, "correct what follows ADJUSTS")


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
