"""The rounds of a search. Each round depends only on the seed and on the rounds before it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import Any

from fuzzylang.sampling.interface import IMPOSSIBLE, generator
from fuzzylang.searching.stage import Leader, Run, Work
from fuzzylang.searching.words import tasks, unchecked
from fuzzylang.searching.words.candidates import Candidate, Sketch, is_allowed, log_prior, neighbour, shortest, simpler
from fuzzylang.searching.words.context import SearchContext
from fuzzylang.searching.words.tasks import LOG_LIKELIHOOD, Lead

_BATCH = 3  # Candidates in one task.
_FIRST_STEPS, _MOST_STEPS = 20_000, 500_000
_CONTENDERS = 6
_NEIGHBOURS = 60
_STALLED_ROUNDS = 3  # After so many with nothing new to screen, the space is taken to be exhausted.


class OutOfBudget(Exception):
    pass


@dataclass(frozen=True)
class Screened:
    evidence: float
    score: float  # With the prior.
    log_likelihood: float  # The highest log-likelihood seen,
    u: tuple[float, ...]  # and where.


@dataclass
class Search:
    context: SearchContext
    run: Run
    archive: dict[Candidate, Screened] = field(default_factory=dict)
    pruned: set[Candidate] = field(default_factory=set)
    null_log_likelihood: float = 0.0  # The highest log-likelihood with no rules to choose.

    def ranked(self) -> list[Candidate]:
        return sorted(self.archive, key=lambda candidate: (-self.archive[candidate].score, candidate))

    def results(self, work: Work, deadline: float = math.inf) -> list[Any]:
        return self.run.results(work, deadline, is_sound=partial(unchecked.is_sound, self.context))

    def report(self) -> None:
        if self.archive:
            space, leader = self.context.space, self.ranked()[0]
            rules, best = (*space.kept, *leader), self.archive[leader]
            inputs = dict.fromkeys(clause.variable for sketch in rules for clause in space.clauses(sketch))
            self.run.report(Leader(len(self.archive), best.evidence, best.score, len(rules), tuple(inputs)))

    def screened(self, leads: Sequence[Lead], stream: int, deadline: float = math.inf) -> list[Screened | None]:
        batches = [leads[k : k + _BATCH] for k in range(0, len(leads), _BATCH)]
        work = [
            (("screen", stream, k, batch), partial(tasks.screen, self.context, batch, stream * 1000 + k))
            for k, batch in enumerate(batches)
        ]
        found: list[Screened | None] = []
        for batch, result in zip(batches, self.results(work, deadline), strict=True):
            for lead, entry in zip(batch, result["found"] if result else [None] * len(batch), strict=True):
                score = entry["evidence"] + log_prior(self.context.space, lead.candidate) if entry else 0.0
                found.append(entry and Screened(entry["evidence"], score, entry[LOG_LIKELIHOOD], tuple(entry["u"])))
        return found


def run(search: Search, deadline: float, most: float) -> None:
    """Search until the deadline passes, `most` candidates have been screened, or nothing new turns up."""
    space, streams, stalled = search.context.space, count(), 0

    def screen(leads: Sequence[Lead]) -> None:
        firsts = {lead.candidate: lead for lead in reversed(leads) if is_allowed(space, lead.candidate)}
        fresh = list(firsts.values())[::-1]
        # Whole batches, so that a larger budget can use what a smaller one found.
        needed = math.ceil(min(most - len(search.archive), len(fresh)) / _BATCH) * _BATCH
        results = search.screened(fresh[:needed], next(streams), deadline)
        for lead, found in zip(fresh, results, strict=False):
            earlier = search.archive.get(lead.candidate)
            if found and len(search.archive) < most and (not earlier or found.score > earlier.score):
                search.archive[lead.candidate] = found
        search.report()
        if None in results or len(search.archive) >= most:
            raise OutOfBudget

    try:
        screen([Lead(shortest(space, space.start), (), initial_power(search))])
        for number in count():
            size = len(search.archive)
            screen(_explored(search, number, deadline))
            screen(_neighbours(search, number))
            # Chains gather idle rules, so the leaders are tried without each of theirs.
            while leaders := [c for c in search.ranked()[: _CONTENDERS // 2] if c not in search.pruned]:
                search.pruned.update(leaders)
                leads = [Lead(c, search.archive[parent].u, 0.3) for parent in leaders for c in simpler(space, parent)]
                screen([lead for lead in leads if lead.candidate not in search.archive])
            stalled = stalled + 1 if len(search.archive) == size else 0
            if stalled == _STALLED_ROUNDS:
                return
    except OutOfBudget:
        return


def initial_power(search: Search) -> float:
    """A power of the likelihood so low that a chain moves freely among all rule bases."""
    return min(0.05 / search.context.case.rows, 1e-3)


def _neighbours(search: Search, number: int) -> list[Lead]:
    """Untried rule bases one edit away from a leader. They show how sure each of its rules is."""
    space, leaders = search.context.space, search.ranked()[: 2 * _CONTENDERS]
    rng = generator(search.context.seed, 10, number)
    leads: dict[Candidate, Lead] = {}
    for _ in range(10 * _NEIGHBOURS if leaders else 0):
        parent = leaders[int(len(leaders) * rng.random() ** 3)]
        candidate = neighbour(space, parent, rng)
        if candidate not in search.archive and is_allowed(space, candidate):
            leads[candidate] = Lead(candidate, search.archive[parent].u, 0.2)
    return list(leads.values())[: min(_NEIGHBOURS, 15 * (number + 1))]


def _explored(search: Search, number: int, deadline: float) -> list[Lead]:
    context, leaders = search.context, search.ranked()[:_CONTENDERS]
    rng = generator(context.seed, 8, number)
    steps = int(min(_FIRST_STEPS * 2.0 ** min(number, 20), _MOST_STEPS) * min(math.sqrt(200 / context.case.rows), 1))
    possible = [found.log_likelihood for found in search.archive.values() if found.log_likelihood > IMPOSSIBLE]
    # A chain forgets its rules where the power times their gain in log-likelihood over no rules is about ten.
    gain = max(max(possible, default=0.0) - search.null_log_likelihood, 10.0)
    work = []
    for k in range(search.run.chains):
        start = Lead((), (), min(6 / gain, 0.3) if number else initial_power(search))
        if k % 4 == 1 and context.space.start:
            start = replace(
                start, candidate=context.space.start, initial_power=min(start.initial_power * 10 ** rng.random(), 0.7)
            )
        elif k % 2 and leaders:
            chosen = leaders[int(len(leaders) * rng.random() ** 2)]
            start = Lead(chosen, search.archive[chosen].u, min(15 / gain * 5 ** rng.random(), 0.7))
        stream = number * search.run.chains + k
        work.append(
            (("explore", stream, start, steps), partial(tasks.explore, context, start, max(steps, 1000), stream))
        )
    results = search.results(work, deadline)
    if None in results:
        raise OutOfBudget
    leads = []
    for entry in sorted(
        (entry for result in results for entry in result["found"]), key=lambda entry: -entry[LOG_LIKELIHOOD]
    ):
        candidate = tuple(Sketch(term, is_or, tuple(features)) for term, is_or, features in entry["rules"])
        earlier = search.archive.get(candidate)
        if not earlier or entry[LOG_LIKELIHOOD] > earlier.log_likelihood + 1:  # It may have found a better mode.
            leads.append(Lead(candidate, tuple(entry["u"])))
    return leads
