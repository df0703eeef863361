"""Checks what may follow a family in a LIKELIHOOD: zeros, censoring, truncation, weights, repeats, groups and order."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import inf

from fuzzylang.checking.context import COMPUTED, Context, find, refuse
from fuzzylang.checking.likelihoods import scale_prior
from fuzzylang.checking.values import Slot, require_within, value
from fuzzylang.diagnostics import collecting, listing
from fuzzylang.diagnostics.wording import with_article
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import Expr, Ref, references
from fuzzylang.model.families import CLASSES, COUNTS, FAMILIES, SCALE, SHAPE, TRIALS
from fuzzylang.model.parts import Condition, Likelihood, Model, Output, Variable, key_name
from fuzzylang.model.usage import why_not_correlated
from fuzzylang.syntax import tree

_SPREAD_UNDER_A_LINK = Prior("loguniform", (0.005, 5.0))


@dataclass(frozen=True)
class _Place:
    """A modifier, and all that it is checked against. One that names a column adds it to `inputs`."""

    context: Context
    modifier: tree.Modifier
    output: Output
    inputs: dict[str, Variable]
    condition: Condition | None

    def of_the_data(self, what: str, allowed: tuple[float, float] = (-inf, inf)) -> Expr:
        """The modifier's value, which is a number or is worked out from inputs."""
        assert self.modifier.value
        given = value(self.context, self.modifier.value, Slot(what, reads=("input",)))
        if isinstance(given, float):
            require_within(self.context, given, self.modifier.value, what, allowed)
        return given

    def source(self, written: tree.Name) -> Variable:
        """The input of this name, or else the column."""
        declared = self.inputs.get(find(written, self.inputs) or "")
        return declared or Variable(written.text, written.span, Ref(written.text))


def modified(
    context: Context,
    statement: tree.Likelihood,
    output: Output,
    law: Likelihood,
    inputs: dict[str, Variable],
    conditions: Mapping[tree.Modifier, Condition],
) -> Likelihood:
    seen = {"LINK"}
    for modifier in statement.modifiers:
        with collecting(context.errors):
            if modifier.keyword in seen:
                remedy = "join the conditions with OR" if modifier.condition else "remove one"
                raise refuse(f"{modifier.keyword} is given twice", modifier.span, remedy)
            seen.add(modifier.keyword)
            law = _CHECKS[modifier.keyword](_Place(context, modifier, output, inputs, conditions.get(modifier)), law)
            if law.ends and law.conditions:
                remedy = "keep CENSORED BETWEEN, where an empty cell is an open end"
                raise refuse("CENSORED BETWEEN cannot go with CENSORED WHEN", modifier.span, remedy)
    return law


def _with_zeros(place: _Place, law: Likelihood) -> Likelihood:
    context, modifier = place.context, place.modifier
    assert modifier.value
    if law.family.has_words or law.family.support.has_zeros:
        message = f"ZEROS does not apply to {with_article(law.family.name)}, which gives 0 a chance of its own"
        raise refuse(message, modifier.span, "remove it")
    slot = Slot("the chance of a zero", f"{place.output.name}.zeros", SHAPE, Prior("uniform", (0.0, 1.0)))
    chance = value(context, modifier.value, replace(slot, reads=("parameter", "input", *COMPUTED)))
    if set(references(chance)).isdisjoint(context.named(*COMPUTED)):  # An output's bounds are not known yet.
        require_within(context, chance, modifier.value, "the chance of a zero", (0.0, 1.0))
    return replace(law, zeros=chance)


def _require_tails(modifier: tree.Modifier, law: Likelihood) -> None:
    family = law.family
    if family.log_tail is None and "CENSORED" in modifier.keyword:
        message = f"{with_article(family.name)} outcome has nothing beyond it, so it cannot be censored"
        raise refuse(message, modifier.span, "remove this; an outcome that is not known can be left empty")
    if not (family.upper_mean or (family.has_classes and modifier.condition)):
        remedy = "for amounts with zeros, use gamma(?) ZEROS ?" if family.support.has_zeros else "remove it"
        raise refuse(f"{modifier.keyword} cannot go with the {family.name} family", modifier.span, remedy)


def _with_censoring(place: _Place, law: Likelihood) -> Likelihood:
    _require_tails(place.modifier, law)
    if place.modifier.keyword == "RIGHT CENSORED":
        return replace(law, right_censored=place.condition)
    return replace(law, left_censored=place.condition)


def _with_ends(place: _Place, law: Likelihood) -> Likelihood:
    modifier, ends = place.modifier, []
    assert modifier.name and isinstance(modifier.value, tree.Name)
    _require_tails(modifier, law)
    if place.output.column != Ref(place.output.name):
        message = f"under CENSORED BETWEEN, {place.output.name} is not read from a column"
        raise refuse(message, modifier.span, "remove its FROM; to work out an end, declare that as an INPUT with FROM")
    for written in (modifier.name, modifier.value):
        source = place.source(written)
        ends.append(name := key_name(source.name, "end"))
        place.inputs[name] = Variable(name, written.span, source.column, optional=True, is_end=True)
    if ends[0] == ends[1]:
        raise refuse("the two ends are the same column", modifier.value.span, "name the lower, and then the higher")
    return replace(law, ends=tuple(ends))


def _with_truncation(place: _Place, law: Likelihood) -> Likelihood:
    _require_tails(place.modifier, law)
    limit = place.of_the_data("a truncation")
    law = replace(law, floor=limit) if place.modifier.keyword.endswith("BELOW") else replace(law, ceiling=limit)
    if isinstance(law.floor, float) and isinstance(law.ceiling, float) and law.floor >= law.ceiling:
        remedy = "TRUNCATED BELOW takes the lower limit, and TRUNCATED ABOVE the higher"
        raise refuse("no value lies between these truncations", place.modifier.span, remedy)
    return law


def _with_weights(place: _Place, law: Likelihood) -> Likelihood:
    family = law.family
    if not family.weighted:
        remedy = f"it goes with {listing((name for name, each in FAMILIES.items() if each.weighted), 'or')}"
        if family.is_binary or family.has(TRIALS):
            remedy = "give the number of yeses and the trials, as in binomial(n); for identical rows, use REPEATED"
        elif family.support == COUNTS:
            remedy = "give the whole count and its exposure, as in poisson(years); for identical rows, use REPEATED"
        raise refuse(f"WEIGHTED BY cannot go with the {family.name} family", place.modifier.span, remedy)
    return replace(law, weight=place.of_the_data("a weight", (0.0, inf)))


def _with_repeats(place: _Place, law: Likelihood) -> Likelihood:
    repeats = place.of_the_data("the number of repeats", (0.0, inf))
    if isinstance(repeats, float) and not repeats.is_integer():
        raise refuse("a row is repeated a whole number of times", place.modifier.span, "for a mean, use WEIGHTED BY")
    return replace(law, repeats=repeats)


def _with_groups(place: _Place, law: Likelihood) -> Likelihood:
    modifier, output, family, inputs = place.modifier, place.output, law.family, place.inputs
    assert modifier.name
    if family.support == CLASSES:
        message = "CATEGORIES lie on no scale, so a group cannot have an offset"
        raise refuse(message, modifier.span, "if they have an order, use LEVELS and ordinal(?); for two, bernoulli")
    link = law.scale if output.is_adjusted else law.link
    if family.link != "identity" and link not in (family.link, "probit" if family.link == "logit" else ""):
        message = f"a group's offset could take the {family.output} of {with_article(family.name)} out of bounds"
        raise refuse(message, modifier.span, f"add LINK {family.link}, and give {output.name} on that scale")
    written, column = modifier.name, place.source(modifier.name).column
    column = column if isinstance(column, Ref) else Ref(written.text)
    for other in (variable for variable in inputs.values() if variable.is_grouping and variable.column != column):
        message = f"this model is already grouped by another column, on {other.span.seen_from(written.span)}"
        raise refuse(message, written.span, "group every output by the same column")
    name = key_name(column.name, "group")
    inputs.setdefault(name, Variable(name, written.span, column, is_grouping=True))
    unknown = scale_prior(output) if link == "identity" else _SPREAD_UNDER_A_LINK
    label = f"{output.name}.{'group_' if any(a.name == 'spread' for a in family.arguments) else ''}spread"
    node = modifier.value or tree.Unknown(modifier.span)
    spread = value(place.context, node, Slot("the spread", label, SCALE, unknown))
    require_within(place.context, spread, node, "spread", (0.0, inf))
    return replace(law, group=name, spread=spread)


def _with_order(place: _Place, law: Likelihood) -> Likelihood:
    context, modifier = place.context, place.modifier
    assert modifier.name
    source = place.source(modifier.name)
    name = key_name(source.name, "order")
    place.inputs[name] = Variable(name, modifier.name.span, source.column, levels=source.levels, is_order=True)
    node, slot = modifier.value or tree.Unknown(modifier.span), Slot("the correlation", f"{place.output.name}.rho")
    rho = value(context, node, replace(slot, role=SHAPE, unknown=Prior("uniform", (-1.0, 1.0))))
    require_within(context, rho, node, "the correlation", (-1.0, 1.0))
    if isinstance(rho, float) and abs(rho) == 1:
        raise refuse("a correlation of 1 or -1 leaves no room for fresh noise", node.span, "write ? to learn it")
    return replace(law, order=name, rho=rho)


_CHECKS = {
    "ZEROS": _with_zeros,
    "RIGHT CENSORED": _with_censoring,
    "LEFT CENSORED": _with_censoring,
    "CENSORED BETWEEN": _with_ends,
    "TRUNCATED BELOW": _with_truncation,
    "TRUNCATED ABOVE": _with_truncation,
    "WEIGHTED BY": _with_weights,
    "REPEATED": _with_repeats,
    "GROUPED BY": _with_groups,
    "CORRELATED ALONG": _with_order,
}


def require_built_combination(model: Model) -> None:
    repeats = {law.repeats for _, law in model.scored if law.stated} | {model.repeats}
    for _, law in model.scored:
        if law.order and (obstacle := why_not_correlated(model, law)):
            remedy = "it takes one output that is normal or lognormal; for rows that share a date, use GROUPED BY"
            raise refuse(f"CORRELATED ALONG cannot go with {obstacle}", law.span, remedy)
        if law.stated and len(repeats) > 1 and law.repeats != model.repeats:
            raise refuse("REPEATED is about whole rows, so every likelihood needs the same", law.span, "repeat it here")
