"""What changed between a ranking and that of the same models on other data."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from fuzzylang.comparison.ranking import Ranked, Ranking
from fuzzylang.data.observations import Observations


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
