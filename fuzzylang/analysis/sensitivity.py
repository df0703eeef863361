"""Sensitivity analysis: whether the winner still wins under other priors, ranges, term shapes, noise and rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from fuzzylang.analysis.explanation import deciding_rows
from fuzzylang.blocks import Block, Paragraph, Table, attributes
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import regather
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.fit_status import what_would_help, without_estimate
from fuzzylang.comparison.number_format import NO_ESTIMATE
from fuzzylang.comparison.ranking import TOO_CLOSE, Ranking, rank
from fuzzylang.comparison.ranking_table import RANK_KEYS
from fuzzylang.compiler.kernel import kernel_code
from fuzzylang.diagnostics import FuzzylangError, count, error, listing, number, rows_phrase
from fuzzylang.fitting.binding import BoundModel, bound_to
from fuzzylang.fitting.fit import Fit
from fuzzylang.model.families import SCALE
from fuzzylang.rewrite import variations

_MOST_VARIATIONS = 200


_MARKS = {"best": "*", TOO_CLOSE: "=", "unreliable": "?", "unfinished": "?"}


@dataclass(frozen=True)
class Axes:
    """Settings to try. Those given are crossed with one another."""

    prior_scales: Sequence[float] = ()
    range_scales: Sequence[float] = ()
    families: Sequence[str] = ()
    noises: Sequence[str | None] = ()  # None keeps each model's own.
    sigmas: Sequence[float | None] = ()  # None learns it.
    drops: Sequence[int] = ()
    input_range_scales: Sequence[float] = ()
    mark_shifts: Sequence[float] = ()


@dataclass(frozen=True)
class Variation:
    label: str
    changes: tuple[variations.Change, ...] = ()
    drop: int = 0  # How many rows to leave out: those that most favour the winner over the runner-up.


@dataclass(frozen=True)
class Outcome:
    label: str
    ranking: Ranking
    dropped: tuple[int, ...] = ()


@dataclass(frozen=True)
class Sensitivity:
    outcomes: list[Outcome]  # The first is the comparison as written.
    skipped: dict[str, str]  # Why a variation was not run.
    survives: bool
    conclusion: str

    def blocks(self) -> list[Block]:
        names, rows = [model.name for model in self.outcomes[0].ranking.models], []
        for outcome in self.outcomes:
            found = {
                m.name: f"{m.log_evidence:.1f}{_MARKS.get(m.verdict_among_models, ' ')}" for m in outcome.ranking.models
            }
            found |= {m.name: NO_ESTIMATE for m in outcome.ranking.models if not m.has_estimate}
            rows.append([outcome.label, *(found[name] for name in names)])
        key = ["Each figure is ln Z: * marks the winner, = a tie too close to call, and ? one not to be trusted."]
        if any(without_estimate(outcome.ranking.models) for outcome in self.outcomes):
            key.append(f"Where a fit gave no estimate, {what_would_help()}.")
        if dropped := max((outcome.dropped for outcome in self.outcomes), key=len):
            order = f"the order in which they favour {names[0]} over {names[1]}"
            key.append(f"Rows are left out in {order}: {rows_phrase(dropped)}.")
        key += [f"Not run with {label}, because {reason}." for label, reason in self.skipped.items()]
        return [
            Table(["Setting", *names], rows),
            Paragraph(" ".join(key), "key"),
            Paragraph(self.conclusion, "conclusion"),
        ]

    def json(self) -> dict[str, Any]:
        keys = ("name", "log_evidence", "log_evidence_error", *RANK_KEYS[2:], "status")
        return attributes(self, "survives", "conclusion", "skipped") | {
            "winner": self.outcomes[0].ranking.models[0].name,
            "variations": [
                {
                    "setting": outcome.label,
                    "winner": None if without_estimate(outcome.ranking.models) else outcome.ranking.models[0].name,
                    "dropped": outcome.dropped,
                    "models": [attributes(model.as_reported(), *keys) for model in outcome.ranking.models],
                }
                for outcome in self.outcomes
            ],
        }


def _choices(axes: Axes) -> list[list[Variation]]:
    noises = [
        Variation(
            listing(
                [
                    *([f"{family} noise"] if family else []),
                    *([f"sigma {number(sigma) if sigma else 'learned'}"] if axes.sigmas else []),
                ]
            ),
            (variations.noise(family, sigma),),
        )
        for family, sigma in product(axes.noises or [None], axes.sigmas or [None])
        if axes.noises or axes.sigmas
    ]
    return [
        noises,
        [Variation(f"priors x{number(f, 3)}", (variations.prior_widths(f),)) for f in axes.prior_scales],
        [Variation(f"output range x{number(f, 3)}", (variations.ranges(f, True),)) for f in axes.range_scales],
        [Variation(f"input range x{number(f, 3)}", (variations.ranges(f, False),)) for f in axes.input_range_scales],
        [Variation(f"marks {share:+.0%}", (variations.moved_marks(share),)) for share in axes.mark_shifts],
        [Variation(f"terms as {family}", (variations.term_family(family),)) for family in axes.families],
        [Variation(f"without {count(rows, 'row')}", drop=rows) for rows in axes.drops],
    ]


def _crossed(axes: Axes) -> list[Variation]:
    return [
        Variation(listing(v.label for v in chosen), sum((v.changes for v in chosen), ()), sum(v.drop for v in chosen))
        for chosen in product(*filter(None, _choices(axes)))
    ]


def _one_at_a_time(leader: Fit) -> list[Variation]:
    bound = leader.bound
    family = bound.model.scored[0][1].family
    axes = Axes(
        prior_scales=(1 / 3, 3),
        range_scales=(0.8, 1.5),
        input_range_scales=(0.8, 1.5),
        mark_shifts=(-0.25, 0.25),
        families=("triangles", "trapezoids", "partition"),
        drops=(1, max(3, round(0.05 * bound.rows))),
    )
    found = [variation for choices in _choices(axes) for variation in choices]
    if family.name in variations.NOISES:
        found += _crossed(Axes(noises=[other.name for other in family.alternatives]))
    measured = np.array([bound.is_measured(output) & law.family.has(SCALE) for output, law in bound.model.scored])
    if family.has(SCALE) and measured.any():
        miss = math.sqrt(np.mean((bound.observed - leader.weighted(400).means(bound.observations)[0])[measured] ** 2))
        miss = max(miss, 0.05 * float(bound.observed[measured].std()), 1e-50)
        fixed = [float(number(miss * factor, 2)) for factor in (0.5, 2)]
        found += _crossed(Axes(sigmas=fixed))
    return sorted(found, key=lambda variation: variation.drop)


def _varied(bound: BoundModel, source: str, variation: Variation) -> BoundModel:
    """The bound model under a variation, or `bound` itself if the `source` of its kernel would not change."""
    program = regather(bound.model.sources)
    for change in variation.changes:
        program.statements = change(program.statements, bound.model, bound.observations.values)
    varied = bound_to(replace(check(program, bound.model.name), weight=bound.model.weight), bound.observations)
    return bound if kernel_code(varied.model).source == source else varied


def sensitivity(ranking: Ranking, axes: Axes, settings: Settings) -> Sensitivity:
    if len(ranking.models) < 2 or ranking.models[0].log_evidence == -math.inf:
        raise FuzzylangError(
            error("there is no winner to test", None, "give at least two models that can explain the data")
        )
    is_default = axes == Axes()
    wanted = _one_at_a_time(ranking.models[0]) if is_default else _crossed(axes)
    if len(wanted) > _MOST_VARIATIONS:
        raise FuzzylangError(error(f"that is {len(wanted):,} variations", None, f"the limit is {_MOST_VARIATIONS}"))
    deciding = deciding_rows(ranking, settings) if any(variation.drop for variation in wanted) else None
    measured = [row for row in deciding.rows if not math.isnan(row.log_ratio)] if deciding else []
    influential = [row.row for row in sorted(measured, key=lambda row: -row.log_ratio)]
    known: dict[BoundModel, Fit] = {model.bound: model for model in ranking.models}
    sources = {bound: kernel_code(bound.model).source for bound in known}
    plans, skipped = [], {}
    for variation in wanted:
        try:
            bound_models = [_varied(bound, source, variation) for bound, source in sources.items()]
        except FuzzylangError as problem:
            skipped[variation.label] = problem.diagnostics[0].message
            continue
        dropped = tuple(influential[: variation.drop])
        if variation.drop and (not dropped or variation.drop > ranking.rows / 2):
            trouble = "is impossible" if ranking.models[1].log_evidence == -math.inf else "has no estimate"
            skipped[variation.label] = "that would leave too few rows" if dropped else f"the runner-up {trouble}"
        elif dropped:
            plans.append(
                (
                    variation.label,
                    [bound.subset(~np.isin(bound.observations.rows, dropped)) for bound in bound_models],
                    dropped,
                )
            )
        elif not is_default or any(bound not in known for bound in bound_models):
            plans.append((variation.label, bound_models, dropped))
    fresh = [bound for _, bound_models, _ in plans for bound in bound_models if bound not in known]
    known |= dict(zip(fresh, settings.roughly(0.1).fits(fresh), strict=True))
    outcomes = [Outcome("as written", ranking)]
    outcomes += [
        Outcome(label, rank([known[bound] for bound in bound_models], ranking.study), rows)
        for label, bound_models, rows in plans
    ]
    return Sensitivity(outcomes, skipped, *_verdict(outcomes))


def _verdict(outcomes: Sequence[Outcome]) -> tuple[bool, str]:
    winner, varied = outcomes[0].ranking.models[0].name, outcomes[1:]
    unsure = [o.label for o in outcomes if any(model.status != "ok" for model in o.ranking.models)]
    beaten = [
        o
        for o in varied
        if next(m for m in o.ranking.models if m.name == winner).verdict_among_models not in ("best", TOO_CLOSE)
    ]
    beaten = [o for o in beaten if o.label not in unsure]
    close = [o.label for o in outcomes if o.ranking.models[0].verdict_among_models == TOO_CLOSE and o not in beaten]
    if not varied:
        return False, "No variation applies to these models, so nothing was tested."
    if not (unsure or beaten or close):
        return True, f"{winner} survives: it wins every variation, of the {len(varied)} that were run."
    by_rival: dict[str, list[str]] = {}
    for outcome in beaten:
        by_rival.setdefault(outcome.ranking.models[0].name, []).append(outcome.label)
    losses = listing((f"to {rival} ({'; '.join(labels)})" for rival, labels in by_rival.items()), "and")
    parts = [f"{winner} does not survive: it loses {losses}." if beaten else f"{winner} is never clearly beaten."]
    if close:
        parts.append(f"It is too close to call: {'; '.join(close)}.")
    if unsure:
        parts.append(f"Some evidences could not be trusted: {'; '.join(unsure)}.")
    return False, " ".join(parts)
