"""Backward elimination, for a rule base so large that the search only drops its rules."""

import math
from concurrent.futures import Executor
from functools import partial

import numpy as np

from fuzzylang.sampling.interface import Control
from fuzzylang.searching.stage import Record
from fuzzylang.searching.words.annealing import SIZE
from fuzzylang.searching.words.candidates import Candidate, is_allowed
from fuzzylang.searching.words.context import SearchContext
from fuzzylang.searching.words.kernel import problem_for
from fuzzylang.searching.words.rounds import Search, initial_power
from fuzzylang.searching.words.tasks import Lead

_KEPT_SHARE = 0.75  # From one size that is screened to the next, on the way down.
_HOPELESS = 50.0  # In nats behind the leader.


def thinned(context: SearchContext, lead: Lead, size: int, control: Control, _: Executor) -> Record | None:
    """The places of `size` of the lead's rules. At its parameters, those whose loss costs least go first."""
    control.stage = "pruning"
    u, fixed = np.array(lead.u), len(context.space.kept)
    problem, slots = problem_for(context, lead.candidate, np.arange(len(u)))
    kept = list(range(len(lead.candidate)))

    def without(k: int) -> float:
        clauses, slots[fixed + k, SIZE] = slots[fixed + k, SIZE], 0
        value = problem.log_density(u, problem.data)
        slots[fixed + k, SIZE] = clauses
        return value

    while len(kept) > size and not control.stopped:
        # Two rules can each be idle while the other stays, so the likeliest few are weighed afresh before each goes.
        cheapest = sorted(kept, key=without, reverse=True)[:12]
        for _drop in range(min(len(kept) - size, 1 + len(kept) // 40, len(cheapest))):
            cheapest.remove(k := max(cheapest, key=without))
            kept.remove(k)
            slots[fixed + k, SIZE] = 0
    return None if control.stopped else {"kept": kept}


def run(search: Search, deadline: float, most: float) -> None:
    """Go down in long steps, and then from the size above the best in ever shorter ones."""
    space, path = search.context.space, dict[int, Lead]()

    def screened(lead: Lead) -> bool:
        (found,) = search.screened([lead], len(lead.candidate), deadline)
        if found:
            path[len(lead.candidate)] = Lead(lead.candidate, found.u, 0.3)
            if is_allowed(space, lead.candidate):
                search.archive[lead.candidate] = found
                search.report()
        return bool(found) and len(search.archive) < most

    def step(size: int) -> bool:
        parent = path[min(larger for larger in path if larger > size)]
        (result,) = search.results([(("thin", parent, size), partial(thinned, search.context, parent, size))], deadline)
        rules: Candidate = tuple(parent.candidate[k] for k in result["kept"]) if result else ()
        return bool(result) and screened(Lead(rules, parent.u, 0.3))

    def behind(size: int) -> float:
        found = search.archive.get(path[size].candidate)
        return search.archive[search.ranked()[0]].score - found.score if found else -math.inf

    going = screened(Lead(space.start, (), initial_power(search)))
    while going and (size := min(path)) > 1 and behind(size) < _HOPELESS:
        limit = max(space.max_rules - len(space.kept), 1)
        going = step(max(int(size * _KEPT_SHARE), limit if size > limit else 1))
    while going and search.archive:
        best = len(search.ranked()[0])
        nearest = max((s for s in path if s < best), default=best), min((s for s in path if s > best), default=best)
        untried = {(best + other) // 2 for other in nearest} - path.keys()
        going = bool(untried) and all(map(step, sorted(untried, reverse=True)))
