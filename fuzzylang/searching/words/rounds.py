"""The moves of the search over words: annealed chains, single edits, and pruning."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from fuzzylang.sampling.interface import IMPOSSIBLE, generator
from fuzzylang.searching.stage import OutOfBudget, Run, Screened, Stage
from fuzzylang.searching.words import tasks, unchecked
from fuzzylang.searching.words.candidates import (
    Candidate,
    Sketch,
    equivalence_key,
    is_allowed,
    log_prior,
    neighbour,
    shortest,
    simpler,
)
from fuzzylang.searching.words.context import SearchContext
from fuzzylang.searching.words.tasks import LOG_LIKELIHOOD, Lead

_BATCH = 3  # Candidates in one task.
_FIRST_STEPS, _MOST_STEPS = 20_000, 500_000
_CONTENDERS = 6
_NEIGHBOURS = 60
_KEPT_SHARE = 0.75  # From one size that is screened to the next, on the way down.
_HOPELESS = 50.0  # In nats behind the leader.


class WordMoves(Stage[Candidate]):
    def __init__(self, run: Run, context: SearchContext) -> None:
        """It compiles the search's kernel."""
        super().__init__(run)
        self._context, self._space = context, context.space
        # A power of the likelihood so low that a chain moves freely among all rule bases.
        self._hottest = min(0.05 / context.case.rows, 1e-3)
        (no_rules,) = self.screened([Lead((), (), self._hottest)], 0)
        assert no_rules
        self._null_log_likelihood = no_rules.log_likelihood

    def meaning(self, candidate: Candidate) -> Hashable:
        return equivalence_key(self._space, candidate)

    def outline(self, candidate: Candidate) -> tuple[int, tuple[str, ...]]:
        rules = (*self._space.kept, *candidate)
        return len(rules), tuple(
            dict.fromkeys(clause.variable for rule in rules for clause in self._space.clauses(rule))
        )

    def is_sound(self, name: Any, record: Any) -> bool:
        return unchecked.is_sound(self._context, name, record)

    def explore(self) -> None:
        self._streams, self._pruned = count(), set[Candidate]()
        if self._space.is_for_pruning:
            return self._eliminate()
        self._screen([Lead(shortest(self._space, self._space.start), (), self._hottest)])
        super().explore()

    def round(self, number: int) -> None:
        self._screen(self._explored(number))
        self._screen(self._neighbours(number))
        # Chains gather idle rules, so the leaders are tried without each of theirs.
        while leaders := [c for c in self.ranked()[: _CONTENDERS // 2] if c not in self._pruned]:
            self._pruned.update(leaders)
            leads = [Lead(c, self.archive[parent].u, 0.3) for parent in leaders for c in simpler(self._space, parent)]
            self._screen([lead for lead in leads if lead.candidate not in self.archive])

    def screened(self, leads: Sequence[Lead], stream: int) -> list[Screened | None]:
        batches = [leads[k : k + _BATCH] for k in range(0, len(leads), _BATCH)]
        work = [
            (("screen", stream, k, batch), partial(tasks.screen, self._context, batch, stream * 1000 + k))
            for k, batch in enumerate(batches)
        ]
        found: list[Screened | None] = []
        for batch, result in zip(batches, self.results(work), strict=True):
            for lead, entry in zip(batch, result["found"] if result else [None] * len(batch), strict=True):
                score = entry["evidence"] + log_prior(self._space, lead.candidate) if entry else 0.0
                found.append(entry and Screened(entry["evidence"], score, entry[LOG_LIKELIHOOD], tuple(entry["u"])))
        return found

    def _screen(self, leads: Sequence[Lead]) -> None:
        firsts = {lead.candidate: lead for lead in reversed(leads) if is_allowed(self._space, lead.candidate)}
        fresh = list(firsts.values())[::-1]
        # Whole batches, so that a larger budget can use what a smaller one found.
        needed = math.ceil(min(self.most - len(self.archive), len(fresh)) / _BATCH) * _BATCH
        results = self.screened(fresh[:needed], next(self._streams))
        pairs = ((lead.candidate, found) for lead, found in zip(fresh, results, strict=False) if found)
        self.keep(((c, found) for c, found in pairs if found.score > self.score(c)), None not in results)

    def _neighbours(self, number: int) -> list[Lead]:
        """Untried rule bases one edit away from a leader. They show how sure each of its rules is."""
        space, leaders = self._space, self.ranked()[: 2 * _CONTENDERS]
        rng = generator(self._context.seed, 10, number)
        leads: dict[Candidate, Lead] = {}
        for _ in range(10 * _NEIGHBOURS if leaders else 0):
            parent = leaders[int(len(leaders) * rng.random() ** 3)]
            candidate = neighbour(space, parent, rng)
            if candidate not in self.archive and is_allowed(space, candidate):
                leads[candidate] = Lead(candidate, self.archive[parent].u, 0.2)
        return list(leads.values())[: min(_NEIGHBOURS, 15 * (number + 1))]

    def _explored(self, number: int) -> list[Lead]:
        context, leaders = self._context, self.ranked()[:_CONTENDERS]
        rng = generator(context.seed, 8, number)
        steps = int(
            min(_FIRST_STEPS * 2.0 ** min(number, 20), _MOST_STEPS) * min(math.sqrt(200 / context.case.rows), 1)
        )
        possible = [found.log_likelihood for found in self.archive.values() if found.log_likelihood > IMPOSSIBLE]
        # A chain forgets its rules where the power times their gain in log-likelihood over no rules is about ten.
        gain = max(max(possible, default=0.0) - self._null_log_likelihood, 10.0)
        work = []
        for k in range(self.run.chains):
            start = Lead((), (), min(6 / gain, 0.3) if number else self._hottest)
            if k % 4 == 1 and self._space.start:
                start = replace(
                    start, candidate=self._space.start, initial_power=min(start.initial_power * 10 ** rng.random(), 0.7)
                )
            elif k % 2 and leaders:
                chosen = leaders[int(len(leaders) * rng.random() ** 2)]
                start = Lead(chosen, self.archive[chosen].u, min(15 / gain * 5 ** rng.random(), 0.7))
            stream = number * self.run.chains + k
            work.append(
                (("explore", stream, start, steps), partial(tasks.explore, context, start, max(steps, 1000), stream))
            )
        results = self.results(work)
        if None in results:
            raise OutOfBudget
        leads = []
        for entry in sorted(
            (entry for result in results for entry in result["found"]), key=lambda entry: -entry[LOG_LIKELIHOOD]
        ):
            candidate = tuple(Sketch(term, is_or, tuple(features)) for term, is_or, features in entry["rules"])
            earlier = self.archive.get(candidate)
            if not earlier or entry[LOG_LIKELIHOOD] > earlier.log_likelihood + 1:  # It may have found a better mode.
                leads.append(Lead(candidate, tuple(entry["u"])))
        return leads

    def _eliminate(self) -> None:
        """For a rule base so large that rules are only dropped: in long steps, and then in ever shorter ones."""
        space, path = self._space, dict[int, Lead]()

        def screen(lead: Lead) -> None:
            (found,) = self.screened([lead], len(lead.candidate))
            self.keep([(lead.candidate, found)] if found and is_allowed(space, lead.candidate) else [], bool(found))
            assert found
            path[len(lead.candidate)] = Lead(lead.candidate, found.u, 0.3)

        def step(size: int) -> None:
            parent = path[min(larger for larger in path if larger > size)]
            (result,) = self.results([(("thin", parent, size), partial(tasks.thin, self._context, parent, size))])
            if not result:
                raise OutOfBudget
            screen(Lead(tuple(parent.candidate[k] for k in result["kept"]), parent.u, 0.3))

        def is_hopeless(candidate: Candidate) -> bool:
            return candidate in self.archive and self.score(self.ranked()[0]) - self.score(candidate) >= _HOPELESS

        screen(Lead(space.start, (), self._hottest))
        limit = max(space.max_rules - len(space.kept), 1)
        while (size := min(path)) > 1 and not is_hopeless(path[size].candidate):
            step(max(int(size * _KEPT_SHARE), limit if size > limit else 1))
        while self.archive:
            best = len(self.ranked()[0])
            nearest = max((s for s in path if s < best), default=best), min((s for s in path if s > best), default=best)
            if not (untried := {(best + other) // 2 for other in nearest} - path.keys()):
                return
            for size in sorted(untried, reverse=True):
                step(size)
