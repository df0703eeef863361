"""The HTML report: one file, with nothing to fetch and no script."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import groupby

import jinja2
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure as Plot

from fuzzylang.analysis.adjustments import changes_table, moves_table, ratios_table, review
from fuzzylang.analysis.calibration import calibration_key
from fuzzylang.analysis.criteria import Criteria, calibrations
from fuzzylang.analysis.explanation import RuleWorth, worth_key, worth_table
from fuzzylang.analysis.inspection import assumptions
from fuzzylang.analysis.sensitivity import Sensitivity
from fuzzylang.analysis.sequence import EvidenceSequence
from fuzzylang.analysis.validation import leave_one_out
from fuzzylang.arrays import Array
from fuzzylang.blocks import Block, Figure, Heading, Paragraph, Table, Verbatim
from fuzzylang.checking.loading import regather
from fuzzylang.comparison.changes import change_blocks, rule_text
from fuzzylang.comparison.expectations import expectation_blocks
from fuzzylang.comparison.fit_status import without_estimate
from fuzzylang.comparison.number_format import NO_ESTIMATE, evidence, percent
from fuzzylang.comparison.ranking import TOO_CLOSE, Ranked, Ranking
from fuzzylang.comparison.ranking_table import FitSummary, RankingTable
from fuzzylang.comparison.saved import Origin
from fuzzylang.comparison.term_descriptions import word_blocks
from fuzzylang.comparison.warnings import contenders
from fuzzylang.diagnostics import digits_for, listing, number
from fuzzylang.fitting.binding import BoundModel, aligned, counterparts
from fuzzylang.model.parts import Variable
from fuzzylang.reporting import plots
from fuzzylang.reporting.canvas import svg
from fuzzylang.reporting.render import as_html
from fuzzylang.reporting.validation_plots import double_lift_plot, inputs_plot, validation_plot
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import as_written

_COMPARED = 4  # Models in the table of disagreements.
_CASES = 8
_MOST_NAMED = 500  # Of the rows left out.
_EVIDENCE = Paragraph("The evidence, Z, is how well a model predicted these rows before it was fitted to them.", "key")
_MOST_LEFT_OUT = 5000  # With more rows, leaving each out is slow and changes next to nothing.
_FAR_BEHIND = 5.0
_DRAWN = 8  # Models with plots, which take most of the page's size.


@dataclass(frozen=True)
class Findings:
    """The optional analyses of a ranking that the report shows beside its evidences."""

    criteria: Criteria | None = None
    sequence: EvidenceSequence | None = None
    worths: Sequence[RuleWorth] = ()
    sensitivity: Sensitivity | None = None


def leading(ranking: Ranking) -> list[Ranked]:
    """The models that are shown in full: the leader, and the next few if the case against them is not very strong."""
    possible = [model for model in ranking.models if model.has_posterior]
    return possible[:1] + [model for model in possible[1:_COMPARED] if model.log_bayes_factor > -_FAR_BEHIND]


def page(ranking: Ranking, origin: Origin, findings: Findings) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["blocks"] = lambda blocks: Markup(as_html(blocks))
    template = environment.from_string(files("fuzzylang.reporting").joinpath("page.html").read_text(encoding="utf-8"))
    leader, in_play, criteria = ranking.models[0], contenders(ranking), findings.criteria
    title, *table = RankingTable(ranking).blocks()[:3]
    chance = NO_ESTIMATE if without_estimate(ranking.models) else percent(leader.probability)
    cards = [(chance, f"probability that {leader.name} is the right one, if one of these models is")]
    cards = cards if len(ranking.models) > 1 and chance != "-" else []
    return template.render(
        ranking=ranking,
        title=title,
        recommendation=_recommendation(ranking),
        cards=[*cards, *filter(None, [leader.has_posterior and _headline(leader, criteria)])],
        warnings=[("The data", note) for note in ranking.study.notes]
        + [(model.name, note) for model in in_play for note in model.notes if not note.is_aside]
        + [("Validation", note) for note in (criteria.notes if criteria else ())],
        other_warnings=sum(note.is_aside or model not in in_play for model in ranking.models for note in model.notes),
        committee=[*_for_a_committee(leader, findings), *expectation_blocks(leader)],
        overview=[*_figure("ranking", plots.ranking_plot(ranking)), *table, _EVIDENCE, *_further(findings)],
        sections=[(m, _opening(ranking, m), _section(ranking, k, findings)) for k, m in enumerate(ranking.models)],
        disagreements=_disagreements([model for model in ranking.models if model.has_posterior][:_COMPARED]),
        appendix=_appendix(ranking, origin),
    )


def _figure(salt: str, *drawn: Plot | None, caption: str = "") -> list[Block]:
    svgs = [svg(plot, f"{salt}-{k}") for k, plot in enumerate(drawn) if plot]
    return [Figure(svgs, caption)] if svgs else []


def _for_a_committee(leader: Ranked, findings: Findings) -> Iterator[Block]:
    """What the leader's rules do to the start, if it has one."""
    worths = {each.rule: each.worth for each in findings.worths if each.model == leader.name}
    for k, output in enumerate(o for o in leader.model.outputs if o.is_adjusted and leader.has_posterior):
        yield from changes_table(leader, output, worths, {rule.label: rule_text(rule) for rule in leader.model.rules})
        if found := review(leader, output):
            yield from (Heading("Actual against expected, before and after"), ratios_table(found))
            yield Paragraph("A ratio of 1 is right. These are the rows that the rules were fitted to.", "key")
            caption = "Double lift: where the actual figures follow the adjusted line, the rules improve on the start."
            yield from _figure(f"lift{k}", double_lift_plot(found), caption=caption)
            yield from (Heading("How far the rows move"), moves_table(found.moves))


def _further(findings: Findings) -> Iterator[Block]:
    if findings.criteria:
        yield from (Heading("Other criteria"), *findings.criteria.blocks())
    if findings.sequence:
        yield Heading("The evidence as rows arrived")
        yield from _figure("sequence", plots.sequence_plot(findings.sequence), caption=findings.sequence.summary)
    if findings.sensitivity:
        yield from (Heading("Under other settings"), *findings.sensitivity.blocks())


def _appendix(ranking: Ranking, origin: Origin) -> Iterator[Block]:
    yield Heading("Rows left out")
    for entry in ranking.study.dropped:
        more = f" and {len(entry.rows) - _MOST_NAMED} more, which the JSON lists" if entry.rows[_MOST_NAMED:] else ""
        yield Paragraph(f"With {entry.reason}: {', '.join(map(str, entry.rows[:_MOST_NAMED]))}{more}.")
    if not ranking.study.dropped:
        yield Paragraph("No row was left out for a missing value.")
    yield Heading("Priors and defaults")
    for fit in (*ranking.models, *ranking.baselines):
        yield Verbatim([f"{fit.name} baseline" if fit in ranking.baselines else fit.name, *assumptions(fit.model)])
    sources = dict.fromkeys((source.name, source.sha256) for m in ranking.models for source in m.model.sources)
    yield Heading("Files, by SHA-256")
    yield Verbatim([f"{digest}  {name}" for name, digest in (*ranking.study.files, *sources)])
    yield from (Heading("To run it again"), Verbatim([origin.command]))
    yield Paragraph(f"Seed {ranking.seed}, {', '.join(map(' '.join, origin.versions.items()))}.", "key")


def _recommendation(ranking: Ranking) -> str:
    leader = ranking.models[0]
    if leader.log_evidence == -math.inf or any(model.status != "ok" for model in ranking.models):
        return "No recommendation yet"
    if ranking.beats_baselines is False:
        return "No model clearly beats a simple baseline"
    if without_estimate(ranking.baselines) or ranking.study.caveat:
        return "No recommendation yet"
    if leader.verdict == TOO_CLOSE:
        return "Too close to call: " + listing((m.name for m in ranking.models if m.verdict == TOO_CLOSE), "or", most=4)
    return f"Use {leader.name}" if len(ranking.models) > 1 else f"{leader.name} has no rival here"


def _headline(leader: Ranked, criteria: Criteria | None) -> tuple[str, str] | None:
    """One figure for how well the leader predicts its first output, and what it means."""
    bound, (output, law) = leader.bound, leader.model.scored[0]
    each = next((each for each in calibrations(leader, criteria) if each.output == output.name), None)
    where = "held-out rows" if criteria else "the fitted rows"
    is_direct = criteria or bound.model.is_grouped or bound.rows > _MOST_LEFT_OUT or law.weight is not None
    if each and each.kind == "censored":
        actual, what, expected = each.events
        return actual, f"{what} in {where}, where {leader.name} expects {expected}"
    if each and each.accuracy is not None and (is_direct or law.family.has_classes):
        usual = 1 - max(map(sum, each.confusion)) / each.rows
        against = f"against {usual:.0%} for the commonest answer"
        return f"{1 - each.accuracy:.0%}", f"of {where} are called wrongly by {leader.name}, {against}"
    if each and each.rmse is not None and is_direct:
        against = f"against ± {number(each.deviation or 0, 2)} for guessing the average"
        return f"± {number(each.rmse, 2)}", f"typical error of {leader.name} in {output.name} on {where}, {against}"
    return _left_out_in_turn(leader) if each and not law.ends else None


def _left_out_in_turn(leader: Ranked) -> tuple[str, str]:
    """The headline figure where there are no folds, from leave-one-out by importance sampling."""
    (output, law), (held_out,) = leader.model.scored[0], leave_one_out([leader], None)
    known = ~np.isnan(leader.bound.observed[0])
    y, mean = leader.bound.observed[0, known], held_out.means[0, known]
    rough = "roughly, " if held_out.unsure > 0.1 * leader.rows or held_out.swayed else ""
    if law.family.is_binary:
        usual = min(y.mean(), 1 - y.mean())
        return (
            f"{np.mean((mean > 0.5) != y):.0%}",
            f"of cases are called wrongly by {leader.name}, {rough}against {usual:.0%} for the commoner answer",
        )
    miss = number(math.sqrt(np.mean((y - mean) ** 2)), 2)
    return (
        f"± {miss}",
        f"typical error of {leader.name} in {output.name} on an unseen case, {rough}"
        f"against ± {number(y.std(), 2)} for guessing the average",
    )


def _opening(ranking: Ranking, model: Ranked) -> list[Block]:
    chance, text = percent(model.probability), "There is no estimate of its ln Z or of its parameters."
    if model.has_estimate:
        text = f"ln Z is {evidence(model)}{'' if chance == '-' else f', with probability {chance}'}."
    statements = regather(model.bound.model.sources).statements
    written = [
        as_written(s) for s in statements if isinstance(s, tree.Rule | tree.Formula | tree.Use | tree.Likelihood)
    ]
    return [Paragraph(text + ("" if model.status == "ok" else f" It is {model.status}.")), Verbatim(written)]


def _section(ranking: Ranking, place: int, findings: Findings) -> Iterator[Block]:
    model = ranking.models[place]
    is_drawn, in_full = model.has_posterior and place < _DRAWN, model in leading(ranking)
    if worths := [worth for worth in findings.worths if worth.model == model.name]:
        yield from (Heading("What each rule is worth"), worth_table(worths), worth_key(worths))
    if is_drawn:
        # The validation's own plots say the same of any other kind of outcome.
        is_plain = all(e.kind == "amount" and len(e.measures) == 1 for e in calibrations(model, findings.criteria))
        pair = [plots.OF_A_FIT[kind](model) for kind in ("observed", "response")[in_full and not is_plain :]]
        for k, drawn in enumerate([pair] if len(model.bound.model.scored) == 1 else [[plot] for plot in pair]):
            yield from _figure(f"response{place}-{k}", *drawn)
    yield from _validation(model, f"{place}", findings.criteria, in_full)
    yield from (*((*change_blocks(model), *expectation_blocks(model)) if place else ()), *word_blocks(model))
    if is_drawn:
        caption = "What the words mean before and after fitting: each term at its median parameters, with a 90% band."
        yield from _figure(f"terms{place}", plots.OF_A_FIT["terms"](model), caption=caption)
        caption = f"The posterior of each parameter{', for the first 24' if len(model.parameters) > 24 else ''}."
        yield from _figure(f"posterior{place}", plots.OF_A_FIT["posterior"](model), caption=caption)
    yield from FitSummary(model).posterior()


def _validation(model: Ranked, salt: str, criteria: Criteria | None, in_full: bool) -> Iterator[Block]:
    """Calibration blocks: a part for the folds or the fitted rows, and one for any test rows."""
    for basis, group in groupby(calibrations(model, criteria), lambda each: each.basis):
        found, source = list(group), "These are the rows that the model was fitted to, which flatters it."
        if criteria:
            source = "These are test rows." if basis == "test" else f"From {criteria.folds_text}."
        yield Heading("Actual against expected" + {"fitted": "", "folds": ", held out", "test": ", on the test"}[basis])
        yield Paragraph(f"{source} {calibration_key(found)}" if in_full else source, "key")
        yield from (block for each in found for block in each.blocks()[: None if in_full else 1])
        for plot in (validation_plot, inputs_plot) if in_full else ():
            yield from _figure(f"{basis}{salt}{plot.__name__}", plot(found))


def _cells(variable: Variable, values: Array, digits: int) -> list[str]:
    """A variable's values as table cells, with levels by name and missing values empty."""
    return ["" if np.isnan(x) else variable.levels[int(x)] if variable.levels else number(x, digits) for x in values]


def _chances_of_observed(leader: BoundModel, model: Ranked) -> Array:
    """The chance that the model gives to each row's class, of the leader's first output."""
    twins, seen = counterparts(leader, model.bound), model.bound.observations
    assert twins
    k = twins[0].index
    chances, y = model.weighted(100).chances(seen, k), model.bound.observed[k]
    return np.where(np.isnan(y), np.nan, chances[np.arange(model.rows), np.nan_to_num(y).astype(int)])


def _disagreements(models: Sequence[Ranked]) -> list[Block]:
    if len(models) < 2:
        return []
    leader = models[0].bound
    (output, law), y = leader.model.scored[0], leader.observed[0]
    twins = [(m, twin[0]) for m in models if (twin := counterparts(leader, m.bound))]
    if law.family.has_classes and all(m.model.scored[twin.index][1].family.has_classes for m, twin in twins):
        figures, digits = np.array([_chances_of_observed(leader, model) for model in models]), 2
        meaning = f"the chance that it gives to the observed {output.name}"
    else:
        figures = np.array(
            [aligned(leader, m.bound, m.weighted(100).means(m.bound.observations)[0])[0] for m in models]
        )
        digits, meaning = digits_for(y, 4), f"its mean {output.name}"
        meaning += f", where {listing(output.levels, most=6)} count as 0, 1 and so on" if output.levels else ""
    chosen = np.argsort(-np.ptp(figures, axis=0), kind="stable")[:_CASES]
    inputs = {v.name: (v, m.bound.observations.values[v.name]) for m in models for v in m.model.inputs if not v.is_key}
    inputs = dict(list(inputs.items())[:5])
    marks = [{1: "> ", -1: "≤ "}.get(int(side), "") for side in leader.sides(output)[chosen]]
    columns = [
        list(map(str, leader.observations.rows[chosen].tolist())),
        *(_cells(variable, values[chosen], digits_for(values, 4)) for variable, values in inputs.values()),
        [mark + cell for mark, cell in zip(marks, _cells(output, y[chosen], digits), strict=True)],
        *(["" if np.isnan(x) else number(x, digits) for x in row[chosen]] for row in figures),
    ]
    rows = [list(row) for row in zip(*columns, strict=True)]
    advice = Paragraph(f"More cases like these would separate them soonest. Under each model is {meaning}.")
    return [advice, Table(["Row", *inputs, "Observed", *(model.name for model in models)], rows)]
