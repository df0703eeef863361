"""What the two kinds of search share: how they run their tasks, and what they hand back."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, TypeVar

from fuzzylang.analysis.validation import Score, on_new_rows
from fuzzylang.comparison.comparing import Settings
from fuzzylang.fitting.cases import Case
from fuzzylang.fitting.fit import Fit, is_estimate
from fuzzylang.fitting.runner import Runner, Task
from fuzzylang.model.parts import Model
from fuzzylang.searching.journal import Journal
from fuzzylang.searching.readings import RuleReading
from fuzzylang.syntax.entries import Entry

Record = dict[str, Any]
Work = Sequence[tuple[object, Task[Record | None]]]  # Each task with its name, which holds all that it depends on.
T = TypeVar("T")


@dataclass(frozen=True)
class Leader:
    """The best so far, for a line of progress."""

    candidates: int
    log_evidence: float
    score: float
    rules: int
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class FoundRule:
    text: str  # With the fitted numbers in place of the priors of its line.
    reading: RuleReading
    probability: float
    sides: tuple[str, ...] = ()  # Of an OR that means the same as a rule for each.


@dataclass(frozen=True)
class Finalist:
    """A rule base whose evidence has been computed in full, as `compare` would."""

    log_evidence: float
    log_evidence_error: float
    status: str
    log_prior: float
    held_out: Mapping[str, float]  # By JSON key.
    rules: tuple[FoundRule, ...] = ()
    entries: tuple[Entry, ...] = ()  # Its file, without the heading.
    scale: str = ""  # What its conclusions are, if they are not in the units of the data.
    candidate: Any = None  # In the terms of its own stage.
    name: str = ""
    probability: float = math.nan

    @property
    def has_estimate(self) -> bool:
        """If not, `log_evidence` is a rough figure, fit only to put the finalists in some order."""
        return is_estimate(self.status, self.log_evidence, self.log_evidence_error)

    def as_reported(self) -> "Finalist":
        """With NaN for each figure of which there is no estimate."""
        if self.has_estimate:
            return self
        unknown = dict.fromkeys(self.held_out, math.nan)
        return replace(self, log_evidence=math.nan, log_evidence_error=math.inf, held_out=unknown)

    @property
    def score(self) -> float:
        return self.log_evidence + self.log_prior


@dataclass(frozen=True)
class Shortlist:
    """What one stage found. Its priors and probabilities are as if there were no other stage, and no constant."""

    candidates: int
    finalists: list[Finalist]
    log_total: float  # Of evidence times prior, over all that the probabilities are among.
    rules: dict[str, float]
    inputs: dict[str, float]
    start: Finalist | None = None  # The expert's own rules, if they are one of the candidates.
    # The changes from the start, or from a constant, to a finalist, with what each adds to the evidence.
    gains: Callable[[Finalist, Finalist], list[tuple[str, float]]] = field(default=lambda best, constant: [])


class Stage(Protocol):
    @property
    def candidates(self) -> int:
        """How many it has screened."""

    def explore(self, deadline: float, most: float) -> None:
        """Go over what the journal holds, and on until the deadline or until `most` candidates."""

    def weigh_leader(self) -> None:
        """Do for the leader what each finalist needs, which shows how long that takes."""

    def shortlist(self, best: int, deadline: float) -> Shortlist: ...


@dataclass(frozen=True)
class Run:
    journal: Journal
    settings: Settings
    chains: int
    report: Callable[[Leader], None]

    def results(
        self,
        work: Work,
        deadline: float = math.inf,
        runner: Runner | None = None,
        is_sound: Callable[[Any, Any], bool] = lambda name, record: False,
    ) -> list[Any]:
        """Each task's result: from the journal, under a hash of its name, or else by running it. None if cut short.

        `is_sound` judges a result that the journal holds without a checksum.
        """
        keys = [hashlib.sha256(repr(name).encode()).hexdigest()[:20] for name, _ in work]
        for key, (name, _) in zip(keys, work, strict=True):
            self.journal.vet(key, partial(is_sound, name))
        waiting = {key: task for key, (_, task) in zip(keys, work, strict=True) if key not in self.journal.records}

        def keep(k: int, result: Record | None) -> None:
            if result is not None:
                self.journal.add(list(waiting)[k], result)

        if waiting and time.monotonic() < deadline:
            (runner or self.settings.runner).each([("search", task) for task in waiting.values()], keep, deadline)
        return [self.journal.records.get(key) for key in keys]

    def while_there_is_time(self, items: Sequence[T], deadline: float) -> Iterator[Sequence[T]]:
        """Batches that fill the workers: the first in any case, and each other if it is likely to end in time."""
        size = len(items) if deadline == math.inf else max(self.settings.runner.capacity, 2)
        for start in range(0, len(items), max(size, 1)):
            began = time.monotonic()
            yield items[start : start + size]
            if 2 * time.monotonic() - began > deadline:
                return


def held_out_figures(score: Score, model: Model) -> dict[str, float]:
    """The distance from a mean says nothing of a class or of a censored value, so those have only a log score."""
    ((_, law),), figures = model.scored, score.figures("test", model)
    return {"test_log_score": figures["test_log_score"]} if law.classes or law.conditions else figures


def finalist_of(fit: Fit, log_prior: float, test: Case | None) -> Finalist:
    held_out = {}
    if test:
        # The constant of a category reads the outcome's column as a stand-in for an input.
        seen = test.observations
        outcome = seen.values[test.model.outputs[0].name]
        seen = replace(seen, values={v.name: outcome for v in fit.case.model.inputs} | dict(seen.values))
        held_out = held_out_figures(on_new_rows(fit, seen).score(test), test.model)
    return Finalist(fit.log_evidence, fit.log_evidence_error, fit.status, log_prior, held_out, name=fit.name)
