"""Blocks and JSON for a fit, a ranking, a stopped comparison, and a refit's changes. No row overstates a win."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fuzzylang.arrays import Values
from fuzzylang.blocks import Block, Heading, Paragraph, Table, attributes
from fuzzylang.checking.unparse import model_facts
from fuzzylang.comparison.baselines.fitting import described
from fuzzylang.comparison.changes import change_blocks, rule_changes
from fuzzylang.comparison.expectations import expectation_blocks, expectations_json
from fuzzylang.comparison.fit_status import what_would_help
from fuzzylang.comparison.number_format import evidence, factor, percent, to_scale
from fuzzylang.comparison.ranking import Ranked, Ranking
from fuzzylang.comparison.term_descriptions import meanings, word_blocks
from fuzzylang.comparison.warnings import contenders
from fuzzylang.data.observations import Observations
from fuzzylang.diagnostics import count, listing
from fuzzylang.fitting.fit import Fit

EVIDENCE_KEYS = ("name", "log_evidence", "log_evidence_error")
RANK_KEYS = (
    "log_bayes_factor",
    "prior_probability",
    "probability",
    "verdict",
    "probability_among_models",
    "verdict_among_models",
)
_POSTERIOR_KEYS = ("calls", "status", "reason", "warnings", "information", "parameters", "inclusion", "best")


def subject(fit: Fit) -> str:
    bound = fit.bound
    outcomes = listing((output.name for output, _ in bound.model.scored), "and")
    return f"{outcomes} on {count(bound.rows, 'row')} of {bound.observations.source}"


@dataclass(frozen=True)
class FitSummary:
    fit: Fit

    def blocks(self) -> list[Block]:
        fit, calls = self.fit, count(self.fit.calls, "likelihood call")
        title, status = Heading(f"{fit.name}: {subject(fit)}"), "" if fit.status == "ok" else f" ({fit.status})"
        if not fit.has_estimate:
            advice = Paragraph(f"There is no estimate of the parameters either: {what_would_help()}.")
            return [title, Paragraph(f"ln Z: no estimate{status}, after {calls}"), advice]
        found: list[Block] = [title, Paragraph(f"ln Z = {evidence(fit)}{status}, from {calls}")]
        if fit.best and fit.has_posterior:
            found.append(Paragraph(f"Information gained from the data: {fit.information:.1f} nats", follows=True))
        return [*found, *change_blocks(fit), *expectation_blocks(fit), *self.posterior(), *word_blocks(fit)]

    def posterior(self) -> list[Block]:
        fit, rows = self.fit, []
        if not fit.has_posterior:
            return []
        for name, each in fit.parameters.items():
            mean, sd, low, high, best = to_scale(
                [each["mean"], each["sd"], *each["interval"], fit.best[name]], each["sd"]
            )
            rows.append([name, mean, sd, f"{low} to {high}", best])
        chances = [[label, percent(chance)] for label, chance in fit.inclusion.items()]
        parameters = Table(["Parameter", "Mean", "SD", "90% interval", "Best fit"], rows, "<>>>>")
        inclusion = Table(["MAYBE rule", "Probability that it belongs"], chances, "<>")
        return [table for table in (parameters, inclusion) if table.rows]

    def words(self) -> list[dict[str, Any]]:
        return [attributes(word, "variable", "term", "meaning", "share") for word in meanings(self.fit)]

    def json(self, *further: str) -> dict[str, Any]:
        found = attributes(self.fit.as_reported(), *EVIDENCE_KEYS, *further, *_POSTERIOR_KEYS)
        return found | {
            "words": self.words(),
            "adjustments": self.adjustments(),
            "expectations": expectations_json(self.fit),
        }

    def adjustments(self) -> list[dict[str, Any]]:
        return list(map(asdict, rule_changes(self.fit)))


@dataclass(frozen=True)
class RankingTable:
    ranking: Ranking

    def blocks(self) -> list[Block]:
        ranking, models = self.ranking, self.ranking.models
        headers = ["Model", "ln Z", "Bayes\nfactor", "Prob.", "Calls", "Verdict"]
        key = ["ln Z is the log of the evidence. Verdicts use the scale of Kass and Raftery (1995)."]
        if len({model.prior_probability for model in models}) > 1:
            priors = listing((f"{m.name} {percent(m.prior_probability)}" for m in models), most=len(models))
            key.append(f"They and the probabilities include the model priors: {priors}.")
        if ranking.beats_baselines is False:
            key.append("No probabilities are shown, since no model beats every baseline.")
        return [
            Heading(f"{count(len(models), 'model')} of {subject(models[0])}"),
            Table(headers, list(map(self._row, (*models, *ranking.baselines))), "<>>>><", minor=(1, 2, 4)),
            Paragraph(" ".join([*key, *map(described, ranking.baselines[-1:])]), "key"),
            *change_blocks(models[0], f"What the rules of {models[0].name} change"),
            *(block for model in contenders(ranking) for block in expectation_blocks(model)),
            Paragraph(ranking.conclusion, "conclusion"),
        ]

    def json(self) -> dict[str, Any]:
        ranking = self.ranking
        return attributes(ranking, "rows", "seed", "conclusion", "beats_baselines", "dropped", "warnings") | {
            "models": [FitSummary(model).json(*RANK_KEYS) for model in ranking.models],
            "baselines": [
                FitSummary(b).json("log_bayes_factor", "verdict") | model_facts(b.model) for b in ranking.baselines
            ],
        }

    def _row(self, fit: Ranked) -> list[str]:
        name, chance = (f"({fit.name})", "") if fit in self.ranking.baselines else (fit.name, percent(fit.probability))
        return [name, evidence(fit), factor(fit.log_bayes_factor), chance, _calls(fit.calls), fit.verdict]


def _calls(calls: int) -> str:
    if calls >= 1e6:
        return f"{calls / 1e6:.{int(calls < 1e8)}f}M"
    return f"{calls / 1e3:.0f}k" if calls >= 1e4 else str(calls)


@dataclass(frozen=True)
class Incomplete:
    """The finished fits of a stopped comparison. It gives no probability or verdict, as those need every model."""

    finished: Sequence[Fit]
    unfinished: Sequence[str]

    def blocks(self) -> list[Block]:
        done, rest = self.finished, listing(self.unfinished, "and") or "the baselines"
        return [
            Heading(
                f"Incomplete: {len(done)} of {count(len(done) + len(self.unfinished), 'model')} of {subject(done[0])}"
            ),
            Table(["Model", "ln Z", "Status"], [[fit.name, evidence(fit), fit.status] for fit in done], "<><"),
            Paragraph(f"This is not a ranking: it was stopped before it had fitted {rest}.", "conclusion"),
        ]

    def json(self) -> dict[str, Any]:
        finished = [attributes(fit.as_reported(), *EVIDENCE_KEYS, "status") for fit in self.finished]
        return {"incomplete": True, "finished": finished, "unfinished": self.unfinished}


@dataclass(frozen=True)
class Changes:
    before: Ranking
    now: Ranking
    is_new: Values  # For each row, whether no earlier one had its values in every variable, in whatever file or place.

    @property
    def rows_kept(self) -> int:
        return self.now.rows - self.rows_added

    @property
    def rows_added(self) -> int:
        return int(self.is_new.sum())

    @property
    def rows_removed(self) -> int:
        return self.before.rows - self.rows_kept

    @property
    def summary(self) -> str:
        rows = f"{self.rows_kept:,} kept, {self.rows_added:,} new"
        rows += f", {self.rows_removed:,} removed or altered" if self.rows_removed else ""
        sentences = [f"The saved fit had {count(self.before.rows, 'row')}, and this has {self.now.rows:,}: {rows}."]
        if not self.rows_kept:
            sentences.append("To add to the earlier rows, give their file as well.")
        old, new = self.before.models[0].name, self.now.models[0].name
        if len(self.now.models) > 1:
            sentences.append(
                f"{new} still comes first." if old == new else f"{new} now comes first, in place of {old}."
            )
        return " ".join(sentences)

    def blocks(self) -> list[Block]:
        rows = []
        for old, new in self.pairs:
            evidences = (f"{model.log_evidence:.2f}" if model.has_estimate else "-" for model in (old, new))
            rows.append([new.name, *evidences, percent(old.probability), percent(new.probability)])
        headers = ["Model", "ln Z\nbefore", "ln Z\nnow", "Probability\nbefore", "Probability\nnow"]
        closing = f"Evidences compare only within a column. The conclusion before: {self.before.conclusion}"
        return [Paragraph(self.summary), Table(headers, rows, "<>>>>"), Paragraph(closing, "key")]

    def json(self) -> dict[str, Any]:
        keys = *EVIDENCE_KEYS, "status", "log_bayes_factor", "probability", "probability_among_models"
        models = [attributes(old.as_reported(), *keys) for old in self.before.models]
        return attributes(self, "rows_kept", "rows_added", "rows_removed") | {
            "leader_changed": self.before.models[0].name != self.now.models[0].name,
            "summary": self.summary,
            "before": attributes(self.before, "rows", "conclusion", "beats_baselines") | {"models": models},
        }

    @property
    def pairs(self) -> list[tuple[Ranked, Ranked]]:
        """Each model's earlier and new fits, in the order of the new ranking."""
        earlier = {model.name: model for model in self.before.models}
        return [(earlier[model.name], model) for model in self.now.models]


def changes(before: Ranking, now: Ranking) -> Changes:
    earlier = {model.name: model.bound.observations for model in before.models}
    pairs = [(earlier[model.name], model.bound.observations) for model in now.models]
    unmatched, is_new = Counter(_rows(pairs, 0)), []
    for row in _rows(pairs, 1):
        unmatched[row] -= 1
        is_new.append(unmatched[row] < 0)
    return Changes(before, now, np.array(is_new))


def _rows(pairs: list[tuple[Observations, Observations]], side: int) -> list[bytes]:
    shared = [pair[side].values[name] for pair in pairs for name in pair[0].values if name in pair[1].values]
    return [row.tobytes() for row in np.nan_to_num(np.column_stack(shared), nan=np.inf) + 0.0]
