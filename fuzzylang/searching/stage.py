"""The driver of a search: its rounds, archive, budget and finalists. A stage adds one set of moves to it."""

import itertools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from fuzzylang.analysis.validation import on_new_rows
from fuzzylang.arrays import Array
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.expectations import findings
from fuzzylang.comparison.term_descriptions import RuleDescription
from fuzzylang.diagnostics import count, listing
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.fitting.fit import Fit, is_estimate
from fuzzylang.fitting.runner import Task
from fuzzylang.model.parts import Model
from fuzzylang.sampling.weights import normalised
from fuzzylang.searching.journal import Journal
from fuzzylang.syntax.printer import Entry

Record = dict[str, Any]
Work = Sequence[tuple[tuple[Any, ...], Task[Record | None]]]  # Each task with its name: all that it depends on.
C = TypeVar("C", bound=tuple[Any, ...])  # A candidate rule base.

LOG_PRIOR_OF_NO_RULES = -math.log(2)
SAME_RULE = 0.6  # Two rules count as one if they overlap by so much.
_OUT_OF_THE_RUNNING = 5.0  # In nats behind the leader.
_STALLED_ROUNDS = 3  # After so many with nothing new to screen, the space is taken to be exhausted.
_BEFORE_THE_TRIAL = 0.35  # Of a stage's time. Then the leader is weighed in full, to learn what the finalists need.
_MOST_FOR_FINALISTS = 0.45
_GRACE = 0.08  # Of a stage's time, by which its finalists may run over.


@dataclass(frozen=True)
class Leader:
    """The best candidate so far, for a line of progress."""

    candidates: int
    log_evidence: float
    score: float
    rules: int
    inputs: tuple[str, ...]

    def __str__(self) -> str:
        rules = f"{count(self.rules, 'rule')} on {listing(self.inputs, most=3)}"
        return f"Best of {self.candidates:,}: ln Z about {self.log_evidence:.0f}, {rules}"


@dataclass(frozen=True)
class FoundRule:
    text: str  # With the fitted numbers in place of the priors of its line.
    reading: RuleDescription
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
    broken: tuple[str, ...] = ()  # The expectations that it more likely breaks than keeps.

    @property
    def has_estimate(self) -> bool:
        """Whether the evidence is usable. If not, `log_evidence` is rough, and serves only to order the finalists."""
        return is_estimate(self.status, self.log_evidence, self.log_evidence_error)

    def as_reported(self) -> "Finalist":
        """The finalist with NaN for each figure of which there is no estimate."""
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
    rivals: list[tuple[str, str]] | None = None  # Among pooled rules, pairs that do one job.
    least_odds: float = 0.0  # Of having any rules, from a chain that could drop them all.

    @staticmethod
    def sampled(
        candidates: int, finalists: list[Finalist], inputs: dict[str, float], empty: float, samples: int
    ) -> "Shortlist":
        """The shortlist of a stage whose chances come from chains, which had no rules in the share `empty`."""
        scores, leader = np.array([each.score for each in finalists]), max(finalists, key=lambda each: each.score)
        rules = {rule.text: rule.probability for rule in leader.rules if not math.isnan(rule.probability)}
        odds = ((1 - empty) * samples + 0.5) / (empty * samples + 0.5)
        return Shortlist(candidates, finalists, normalised(scores)[1], rules, inputs, least_odds=odds)


def overlaps(strengths: Array, other: Array) -> Array:
    """Jaccard's index of each rule's strengths with another's."""
    return np.asarray(np.minimum(strengths, other).sum(axis=1) / (np.maximum(strengths, other).sum(axis=1) + 1e-300))


@dataclass(frozen=True)
class Run:
    journal: Journal
    settings: Settings
    chains: int
    report: Callable[[Leader], None]
    patience: float = math.inf  # The minutes allowed. A search with more waits longer for a smaller gain.


@dataclass(frozen=True)
class Screened:
    """A candidate's approximate log evidence, which serves only to choose the finalists."""

    evidence: float
    score: float  # With the prior.
    log_likelihood: float = math.nan  # The highest that was seen,
    u: tuple[float, ...] = ()  # and where, in the unit cube.


class OutOfBudget(Exception):
    pass


class Stage(ABC, Generic[C]):
    """A stage of a search. A round depends only on the seed and earlier rounds, so replaying the journal resumes it."""

    # It ends once it has run so many rounds, and the later half of them gained fewer nats than this.
    least_rounds, tolerance = 4, 1.0

    def __init__(self, run: Run) -> None:
        self.run, self.runner, self.archive = run, run.settings.runner, dict[C, Screened]()
        self.deadline, self.most = math.inf, math.inf

    @abstractmethod
    def round(self, number: int) -> None:
        """Propose candidates, screen them, and `keep` them."""

    @abstractmethod
    def meaning(self, candidate: C) -> Hashable:
        """A key that is equal for equivalent candidates."""

    @abstractmethod
    def outline(self, candidate: C) -> tuple[int, tuple[str, ...]]:
        """The candidate's number of rules, and the inputs that they read."""

    @abstractmethod
    def weighed(self, candidates: Sequence[C]) -> list[Finalist]:
        """The candidates as finalists, with their evidences computed in full and their scores on any held-out rows."""

    @abstractmethod
    def shortlist(self, best: int, deadline: float) -> Shortlist: ...

    def trial(self) -> float:
        """The seconds that a finalist will take, found by evaluating the leader in full."""
        began = time.monotonic()
        self.weighed(self.ranked()[:1])
        return time.monotonic() - began

    def is_sound(self, name: Any, record: Any) -> bool:
        """Whether a task could have given a result that the journal holds without a checksum."""
        return False

    def search(self, end: float, most: float, best: int) -> Shortlist | None:
        """Search until about the time `end`, or `most` candidates. Returns None if there was time to screen none."""
        seconds = end - time.monotonic()
        if not self._explore_until(time.monotonic() + _BEFORE_THE_TRIAL * seconds, most) and end < math.inf:
            needed = self.trial() * (len(self.contenders(best)) + 1) if self.archive else math.inf
            self._explore_until(end - min(needed, _MOST_FOR_FINALISTS * seconds), most)
        return self.shortlist(best, end + _GRACE * seconds) if self.archive else None

    def _explore_until(self, deadline: float, most: float) -> bool:
        """Returns whether it ended of itself."""
        self.archive, self.deadline, self.most = {}, deadline, most
        try:
            self.explore()
        except OutOfBudget:
            return False
        finally:
            self.deadline, self.runner = math.inf, self.run.settings.runner
        return True

    def explore(self) -> None:
        sizes, scores, patience = [len(self.archive)], [-math.inf], max(self.run.patience, 1)
        for rounds in itertools.count(1):
            self.round(rounds - 1)
            sizes.append(len(self.archive))
            scores.append(max((each.score for each in self.archive.values()), default=-math.inf))
            is_flat = (
                rounds >= self.least_rounds * patience and scores[-1] - scores[rounds // 2] < self.tolerance / patience
            )
            if is_flat or (rounds >= _STALLED_ROUNDS and sizes[-1] == sizes[-1 - _STALLED_ROUNDS]):
                return

    def keep(self, found: Iterable[tuple[C, Screened]], is_whole: bool = True) -> None:
        """Archive what the budget allows. The search ends once that is spent, or if the work was cut short."""
        for candidate, screened in found:
            if len(self.archive) < self.most:
                self.archive[candidate] = screened
        for leader in self.ranked()[:1]:
            best = self.archive[leader]
            self.run.report(Leader(len(self.archive), best.evidence, best.score, *self.outline(leader)))
        if not is_whole or len(self.archive) >= self.most:
            raise OutOfBudget

    def score(self, candidate: C) -> float:
        return self.archive[candidate].score if candidate in self.archive else -math.inf

    def ranked(self) -> list[C]:
        return sorted(self.archive, key=lambda candidate: (-self.score(candidate), candidate))

    def distinct(self) -> dict[Hashable, C]:
        """The best candidate of each equivalence class (see `meaning`), from the best down."""
        firsts: dict[Hashable, C] = {}
        for candidate in self.ranked():
            firsts.setdefault(self.meaning(candidate), candidate)
        return firsts

    def contenders(self, best: int) -> list[C]:
        """The few distinct candidates that are not far behind the leader."""
        firsts = list(self.distinct().values())[:best]
        return [each for each in firsts if self.score(each) >= self.score(firsts[0]) - _OUT_OF_THE_RUNNING]

    def finalists(self, candidates: Sequence[C], deadline: float) -> dict[C, Finalist]:
        """Evaluate candidates in full, in batches: the first batch always, and each other if it should end in time."""
        size, found = len(candidates) if deadline == math.inf else max(self.runner.capacity, 2), dict[C, Finalist]()
        for start in range(0, len(candidates), max(size, 1)):
            began, batch = time.monotonic(), candidates[start : start + size]
            found.update(zip(batch, self.weighed(batch), strict=True))
            if 2 * time.monotonic() - began > deadline:
                break
        return found

    def results(self, work: Work) -> list[Any]:
        """Each task's result, from the journal or else by running it. None if the deadline cut it short."""
        journal = self.run.journal
        keys = [journal.key(name, partial(self.is_sound, name)) for name, _ in work]
        waiting = {key: task for key, (_, task) in zip(keys, work, strict=True) if key not in journal.records}

        def record(k: int, result: Record | None) -> None:
            if result is not None:
                journal.add(list(waiting)[k], result)

        if waiting and time.monotonic() < self.deadline:
            self.runner.each([("search", task) for task in waiting.values()], record, self.deadline)
        return [journal.records.get(key) for key in keys]


def held_out_figures(figures: dict[str, float], model: Model) -> dict[str, float]:
    """The test scores to show. Classes and censored values get only a log score, as errors would mislead."""
    ((_, law),) = model.scored
    return {key: value for key, value in figures.items() if "log_score" in key or not (law.classes or law.is_censored)}


def finalist_of(fit: Fit, log_prior: float, test: BoundModel | None) -> Finalist:
    held_out = {}
    if test:
        # The constant of a category reads the outcome's column as a stand-in for an input.
        seen = test.observations
        outcome = seen.values[test.model.scored[0][0].name]
        seen = replace(seen, values={v.name: outcome for v in fit.model.inputs} | dict(seen.values))
        held_out = held_out_figures(on_new_rows(fit, seen).score(test).figures("test", test.model), test.model)
    figures = fit.log_evidence, fit.log_evidence_error, fit.status, log_prior, held_out
    return Finalist(*figures, name=fit.name, broken=tuple(each.text for each in findings(fit) if each.chance < 0.5))
