"""Fits and rankings as blocks and as JSON. No row reads as a win where it is not one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fuzzylang.blocks import Block, Heading, Paragraph, Table, attributes
from fuzzylang.checking.spelling import model_facts
from fuzzylang.comparison.baselines import described
from fuzzylang.comparison.doubts import what_would_help
from fuzzylang.comparison.figures import evidence, factor, percent, to_scale
from fuzzylang.comparison.meanings import meanings, word_blocks
from fuzzylang.comparison.ranking import SCALE, TOO_CLOSE, Ranked, Ranking, against_baselines
from fuzzylang.diagnostics import count, listing
from fuzzylang.fitting.fit import Fit

EVIDENCE_KEYS = ("name", "log_evidence", "log_evidence_error")
RANK_KEYS = ("log_bayes_factor", "prior_probability", "probability", "verdict")
_POSTERIOR_KEYS = ("calls", "status", "reason", "warnings", "information", "parameters", "inclusion", "best")


def subject(fit: Fit) -> str:
    case = fit.case
    outcomes = listing((output.name for output, _ in case.model.scored), "and")
    return f"{outcomes} on {count(case.rows, 'row')} of {case.observations.source}"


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
        return [*found, *self.posterior(), *word_blocks(fit)]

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
        return attributes(self.fit.as_reported(), *EVIDENCE_KEYS, *further, *_POSTERIOR_KEYS) | {"words": self.words()}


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
            Paragraph(ranking.conclusion, "conclusion"),
        ]

    def json(self) -> dict[str, Any]:
        ranking = self.ranking
        return attributes(ranking, "rows", "seed", "conclusion", "beats_baselines", "dropped", "warnings") | {
            "models": [FitSummary(model).json(*RANK_KEYS) for model in ranking.models],
            "baselines": [
                FitSummary(b).json("log_bayes_factor") | model_facts(b.case.model) for b in ranking.baselines
            ],
        }

    def probability(self, model: Ranked) -> str:
        """None is shown where a near certainty would only mean a lack of good rivals."""
        is_hidden = self.ranking.beats_baselines is False or len(self.ranking.models) == 1
        return "-" if is_hidden else percent(model.probability)

    def _row(self, fit: Ranked) -> list[str]:
        name, chance = (f"({fit.name})", "") if fit in self.ranking.baselines else (fit.name, self.probability(fit))
        return [name, evidence(fit), factor(fit.log_bayes_factor), chance, _calls(fit.calls), self._verdict(fit)]

    def _verdict(self, model: Ranked) -> str:
        if model.verdict in (word for _, word in SCALE):
            return f"{model.verdict} against"
        contest = against_baselines(self.ranking.models, self.ranking.baselines)
        if contest is None or contest.lead > 0:
            return model.verdict
        if model.verdict not in ("best", TOO_CLOSE):
            return "baseline, unbeaten" if model is contest.baseline and model.status == "ok" else model.verdict
        return "loses to a baseline" if contest.lead else "ties with baseline" if model is contest.model else TOO_CLOSE


def _calls(calls: int) -> str:
    if calls >= 1e6:
        return f"{calls / 1e6:.{int(calls < 1e8)}f}M"
    return f"{calls / 1e3:.0f}k" if calls >= 1e4 else str(calls)


@dataclass(frozen=True)
class Incomplete:
    """What a comparison had when it was stopped. No probability or verdict would hold without the rest."""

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
