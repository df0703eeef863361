"""What changed between a ranking and that of the same models on other data."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from fuzzylang.blocks import Block, Paragraph, Table, attributes
from fuzzylang.comparison.ranking import Ranked, Ranking
from fuzzylang.comparison.ranking_table import EVIDENCE_KEYS, RankingTable
from fuzzylang.data.observations import Observations
from fuzzylang.diagnostics import count


@dataclass(frozen=True)
class Changes:
    before: Ranking
    now: Ranking
    rows_kept: int  # Those with the same values in every variable, in whatever file or place.

    @property
    def rows_added(self) -> int:
        return self.now.rows - self.rows_kept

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
        before, now, rows = RankingTable(self.before), RankingTable(self.now), []
        for old, new in self.pairs:
            evidences = (f"{model.log_evidence:.2f}" if model.has_estimate else "-" for model in (old, new))
            rows.append([new.name, *evidences, before.probability(old), now.probability(new)])
        headers = ["Model", "ln Z\nbefore", "ln Z\nnow", "Probability\nbefore", "Probability\nnow"]
        closing = f"Evidences compare only within a column. The conclusion before: {self.before.conclusion}"
        return [Paragraph(self.summary), Table(headers, rows, "<>>>>"), Paragraph(closing, "key")]

    def json(self) -> dict[str, Any]:
        keys = *EVIDENCE_KEYS, "status", "log_bayes_factor", "probability"
        models = [attributes(old.as_reported(), *keys) for old in self.before.models]
        return attributes(self, "rows_kept", "rows_added", "rows_removed") | {
            "leader_changed": self.before.models[0].name != self.now.models[0].name,
            "summary": self.summary,
            "before": attributes(self.before, "rows", "conclusion", "beats_baselines") | {"models": models},
        }

    @property
    def pairs(self) -> list[tuple[Ranked, Ranked]]:
        """Each model before and now, in today's order."""
        earlier = {model.name: model for model in self.before.models}
        return [(earlier[model.name], model) for model in self.now.models]


def changes(before: Ranking, now: Ranking) -> Changes:
    earlier = {model.name: model.case.observations for model in before.models}
    pairs = [(earlier[model.name], model.case.observations) for model in now.models]
    return Changes(before, now, (_rows(pairs, 0) & _rows(pairs, 1)).total())


def _rows(pairs: list[tuple[Observations, Observations]], side: int) -> Counter[bytes]:
    shared = [pair[side].values[name] for pair in pairs for name in pair[0].values if name in pair[1].values]
    return Counter(row.tobytes() for row in np.nan_to_num(np.column_stack(shared), nan=np.inf) + 0.0)
