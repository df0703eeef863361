"""LIKELIHOOD: the family, its arguments, and whether the output stays inside its domain."""

from math import inf

from fuzzylang.checking.context import Context, refuse
from fuzzylang.checking.values import Slot, check_arity, require_within, value
from fuzzylang.diagnostics import number, suggest
from fuzzylang.diagnostics.wording import with_article
from fuzzylang.model import families
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import Apply, Expr, references
from fuzzylang.model.families import FAMILIES, LINKS
from fuzzylang.model.intervals import Interval, bounds
from fuzzylang.model.parts import Likelihood, Output
from fuzzylang.syntax import tree


def default_likelihood(context: Context, output: Output) -> Likelihood:
    sigma = context.add_parameter(f"{output.name}.sigma", _scale_prior(output), output.span, families.SCALE)
    return Likelihood(families.NORMAL, (sigma,), "identity", output.span, stated=False)


def _scale_prior(output: Output) -> Prior:
    if output.range is None:
        return Prior("loguniform", (0.001, 1.0), relative_to=output.name)
    width = output.range[1] - output.range[0]
    return Prior("loguniform", (width / 1000, width))


def likelihood(context: Context, statement: tree.Likelihood, output: Output) -> Likelihood:
    node = statement.family
    if isinstance(node, tree.Name):
        node = tree.Call(node.span, node, ())
    if not isinstance(node, tree.Call) or node.function.word not in FAMILIES:
        written = node.function.span if isinstance(node, tree.Call) else node.span
        guess = {"gaussian": "normal"}.get(written.text.lower(), written.text)
        remedy = suggest(guess, FAMILIES, "the families are")
        raise refuse(f"there is no likelihood called {written.text}", written, remedy)
    family = FAMILIES[node.function.word]
    if family is families.NORMAL and len(node.arguments) == 2:
        remedy = f"{output.name} itself is the mean, so write normal({node.arguments[1].span.text})"
        raise refuse("a normal likelihood takes only sigma", node.span, remedy)
    # An exposure comes last, and is 1 if it is left out.
    check_arity(node, (argument.name for argument in family.arguments), int(family.has(families.EXPOSURE)))
    arguments = [_argument(context, *pair, output) for pair in zip(node.arguments, family.arguments, strict=False)]
    arguments += [1.0] * (len(family.arguments) - len(arguments))
    if statement.link and statement.link.word not in LINKS:
        remedy = suggest(statement.link.text, LINKS, "the links are")
        raise refuse(f"there is no link called {statement.link.text}", statement.link.span, remedy)
    link = statement.link.word if statement.link else "identity"
    return Likelihood(family, tuple(arguments), link, node.span)


def _argument(context: Context, node: tree.Expression, argument: families.Argument, output: Output) -> Expr:
    name, role = argument.name, argument.role
    unknown = _scale_prior(output) if role == families.SCALE else argument.prior
    slot = Slot(f"the {name}", f"{output.name}.{name}", role, unknown, ("parameter", "input"))
    given = value(context, node, slot)
    names = set(references(given))
    learned = names & context.parameters.keys()
    if role == families.TRIALS and (learned or (isinstance(given, float) and not given.is_integer())):
        raise refuse("the trials must be a whole number or an input", node.span, "write binomial(10) or binomial(n)")
    if learned or not names:  # A value that comes from inputs alone is checked against the data.
        require_within(context, given, node, name, (0.0, inf))
    return given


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
