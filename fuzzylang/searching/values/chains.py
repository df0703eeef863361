"""The moves and tasks of the search over values: annealing to better rule bases, and sampling around the finalists.

Each depends only on its arguments and returns plain JSON values, so it can run on any machine and go in the journal.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from random import Random

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.sampling.interface import Control, generator
from fuzzylang.searching.stage import SAME_RULE, overlaps
from fuzzylang.searching.values.candidates import SLOPE_SCALES, WEIGHTS, Candidate, Clause, Rule, Space, wording
from fuzzylang.searching.values.context import ValueContext
from fuzzylang.searching.values.scoring import Scored, Scorer, toggled, with_best_slopes

Proposal = tuple[Candidate, float]
Move = Callable[[Space, Candidate, Random], Proposal | None]


def _replaced(candidate: Candidate, place: int, *new: Rule) -> Candidate:
    return candidate.with_rules((*candidate.rules[:place], *new, *candidate.rules[place + 1 :]))


def _when(rule: Rule, clauses: Iterable[Clause]) -> Rule:
    return Rule(tuple(sorted(clauses)), *rule[1:])


def _new_clause(space: Space, candidate: Candidate, rng: Random) -> Clause:
    """A random clause on any input. If the rule base already has a term with the drawn label, the clause reuses it."""
    place = rng.choice(space.scales_of[rng.randrange(len(space.inputs))])
    scale, negated = space.scales[place], rng.random() < 0.5
    term = scale.drawn(rng)
    known = (c.term for rule in candidate.rules for c in rule.condition if c.scale == place)
    return Clause(place, next((other for other in known if scale.word(other) == scale.word(term)), term), negated)


def _clause_cost(space: Space, candidate: Candidate, clause: Clause) -> float:
    """Minus the log probability that `_new_clause` proposes this clause."""
    is_known = any(c[:2] == clause[:2] for rule in candidate.rules for c in rule.condition)
    meaning = 0.0 if is_known else space.scales[clause.scale].meaning_cost(clause.term)
    return math.log(len(space.inputs)) + space.clause_cost(clause) + meaning


def move_term(space: Space, candidate: Candidate, rng: Random) -> Proposal | None:
    """Propose a shift or other change to one term, in every rule that uses it."""
    terms = sorted({clause[:2] for rule in candidate.rules for clause in rule.condition})
    if not terms:
        return None
    place, old = rng.choice(terms)
    new = space.scales[place].nudged(old, rng)
    if (place, new) in terms or space.scales[place].word(new) is None:
        return None
    rules = (
        _when(rule, (c._replace(term=new) if c[:2] == (place, old) else c for c in rule.condition))
        for rule in candidate.rules
    )
    return candidate.with_rules(rules), 0.0


def change_clause(space: Space, candidate: Candidate, rng: Random) -> Proposal | None:
    """Add a clause to a rule, drop one, or both."""
    if len(candidate.rules) == 1:
        return None
    place, (drops, adds) = rng.randrange(1, len(candidate.rules)), rng.choice(((1, 0), (0, 1), (1, 1)))
    rule = candidate.rules[place]
    clauses, ratio = list(rule.condition), 0.0
    old = clauses.pop(rng.randrange(len(clauses))) if drops else None
    if adds:
        clauses.append(_new_clause(space, candidate, rng))
        ratio += _clause_cost(space, candidate, clauses[-1]) - math.log(len(clauses))
    result = _replaced(candidate, place, _when(rule, clauses))
    if old:
        ratio -= _clause_cost(space, result, old) - math.log(len(rule.condition))
    return result, ratio


def change_conclusion(space: Space, candidate: Candidate, rng: Random) -> Proposal | None:
    place = rng.randrange(len(candidate.rules))
    if space.classes:
        rule = candidate.rules[place]
        if rng.random() < 0.5:
            rule = rule._replace(label=rng.randrange(space.classes))
        else:
            rule = rule._replace(weight=rng.randrange(len(WEIGHTS)))
        return _replaced(candidate, place, rule), 0.0
    if not space.numeric or rng.random() < 0.15:
        return candidate._replace(slope_scale=rng.randrange(len(SLOPE_SCALES))), 0.0
    return toggled(candidate, place, rng.choice(space.numeric)), 0.0


def add_or_drop_simple_rule(space: Space, candidate: Candidate, rng: Random) -> Proposal | None:
    """Propose the birth or death of a rule with one clause and no slope."""
    conclusions = math.log(space.classes * len(WEIGHTS) or 1)
    if rng.random() < 0.5:
        label, weight = (rng.randrange(space.classes), rng.randrange(len(WEIGHTS))) if space.classes else (0, 0)
        clause = _new_clause(space, candidate, rng)
        ratio = _clause_cost(space, candidate, clause) + conclusions - math.log(len(candidate.rules) + 1)
        return candidate.with_rules((*candidate.rules, Rule((clause,), (), label, weight))), ratio
    place = rng.randrange(len(candidate.rules))
    rule, result = candidate.rules[place], _replaced(candidate, place)
    if len(rule.condition) != 1 or rule.slopes:
        return None
    return result, math.log(len(candidate.rules)) - _clause_cost(space, result, rule.condition[0]) - conclusions


def with_new_rule(space: Space, candidate: Candidate, rng: Random) -> Candidate:
    """Split a rule as a tree would, or add a special case of it, its opposite, or a new rule with its line."""
    place, clause, kind = rng.randrange(len(candidate.rules)), _new_clause(space, candidate, rng), rng.random()
    parent = candidate.rules[place]
    child = parent._replace(label=rng.randrange(space.classes), weight=0) if space.classes else parent
    if kind < 0.3 and place:
        other = clause._replace(negated=not clause.negated)
        halves = _when(child, (*parent.condition, clause)), _when(parent, (*parent.condition, other))
        return _replaced(candidate, place, *halves)
    if kind < 0.4 and place:
        turned = rng.choice(parent.condition)
        clauses = [c._replace(negated=c.negated != (c == turned)) for c in parent.condition]
    elif kind < 0.6:
        clauses = [*parent.condition, clause]
    else:
        clauses = [clause, _new_clause(space, candidate, rng)][: rng.randint(1, 2)]
    return candidate.with_rules((*candidate.rules, _when(child, clauses)))


def add_rule(space: Space, candidate: Candidate, rng: Random) -> Proposal | None:
    """Propose a new rule. The move has no reverse, so it serves only for optimising, not for sampling."""
    return with_new_rule(space, candidate, rng), 0.0


# A chain of these alone samples the posterior.
REVERSIBLE: tuple[Move, ...] = (move_term, change_clause, change_conclusion, add_or_drop_simple_rule)
OF_CONDITIONS: tuple[Move, ...] = (*[move_term] * 5, *[change_clause] * 4)
CLIMBING: tuple[Move, ...] = (*OF_CONDITIONS, change_conclusion, add_rule)


_BLOCKS = 30  # In a climb. Within a block, candidates are scored cheaply around the last one that was scored in full.
_STEPS, _BIRTHS, _POLISH = 60, 60, 40  # The size of a block: of a walk, or of the trials for a new rule.
_HOTTEST = 2.0  # In nats.
REPORTED = 4
_NEW_INPUTS = 4  # Offered to the lines in one block, beside those in use.
_STEPS_A_SAMPLE = 25


@dataclass(frozen=True)
class Chain:
    scorer: Scorer
    rng: Random

    def walked(
        self, start: Candidate, anchor: Scored, kinds: Sequence[Move], steps: int, temperature: float
    ) -> tuple[Candidate, float]:
        """Metropolis steps by the cheap score. Returns where they end, and what they gained."""
        current, first = start, self.scorer.near(start, anchor)
        score, is_sampling = first, kinds is REVERSIBLE
        for _ in range(steps):
            if proposal := self.rng.choice(kinds)(self.scorer.space, current, self.rng):
                floor = score + self.slack(temperature) - (proposal[1] if is_sampling else 0.0)
                if (proposed := self.scorer.near(proposal[0], anchor, floor)) > floor:
                    current, score = proposal[0], proposed
        return current, score - first

    def slack(self, temperature: float) -> float:
        """A random threshold for the Metropolis test: the least gain in score that this step accepts."""
        return temperature * math.log(1 - self.rng.random())

    def settled(self, candidate: Candidate, anchor: Scored) -> Scored:
        """The candidate scored in full, after stepwise selection of the inputs of its linear conclusions."""
        space = self.scorer.space
        if anchor.quadratic and space.numeric:
            read = space.read_by(candidate)
            others = [j for j in space.numeric if j not in read]
            offered = read.intersection(space.numeric).union(self.rng.sample(others, min(len(others), _NEW_INPUTS)))
            chosen = with_best_slopes(self.scorer, candidate, anchor.quadratic, tuple(sorted(offered)))
            candidate = max(chosen, candidate, key=lambda each: self.scorer.near(each, anchor))
        return self.scorer.scored(candidate, anchor)

    def grown(self, current: Scored) -> Scored:
        """The rule base with the best of many new rules. Half the time each line first gets all the others' slopes."""
        base = current.candidate
        if self.rng.random() < 0.5:
            slopes = tuple(sorted({j for rule in base.rules for j in rule.slopes}))
            base = base.with_rules(rule._replace(slopes=slopes) for rule in base.rules)
        score, best = -math.inf, base
        for candidate in (with_new_rule(self.scorer.space, base, self.rng) for _ in range(_BIRTHS)):
            score, best = max((score, best), (self.scorer.near(candidate, current, score), candidate))
        if score == -math.inf:
            return current
        return self.settled(self.walked(best, current, OF_CONDITIONS, _POLISH, 0.0)[0], current)

    def pruned(self, current: Scored) -> Scored:
        """The rule base without one rule, chosen at random with a bias to those that add least to the score."""
        rules = current.candidate.rules
        options = [current.candidate.with_rules(rules[:k] + rules[k + 1 :]) for k in range(1, len(rules))]
        options.sort(key=lambda candidate: -self.scorer.near(candidate, current))
        return self.settled(options[int(len(options) * self.rng.random() ** 2)], current) if options else current

    def block(self, current: Scored, temperature: float) -> Scored:
        if len(current.candidate.rules) < self.scorer.space.max_rules and self.rng.random() < 0.6:
            return self.grown(current)
        if self.rng.random() < 0.15:
            return self.pruned(current)
        return self.settled(self.walked(current.candidate, current, CLIMBING, _STEPS, temperature)[0], current)


def _chain(context: ValueContext, *purpose: int, with_constant: bool = False) -> Chain:
    rng = Random(int(generator(context.seed, *purpose).integers(2**62)))  # It is the quicker for one number at a time.
    return Chain(Scorer(context.space, context.columns, context.noises, with_constant), rng)


def climb(
    context: ValueContext, start: Candidate, stream: int, control: Control, _: Executor
) -> dict[str, object] | None:
    """Drop up to two rules from `start`, and anneal. Returns the best candidates visited, one for each `wording`."""
    control.stage = "exploring"
    chain, passed = _chain(context, 11, stream), dict[object, Scored]()
    current = chain.settled(start, chain.scorer.scored(start))
    for _shake in range(chain.rng.randrange(3)):
        current = chain.pruned(current)
    for block in range(_BLOCKS):
        if control.stopped:
            return None
        temperature = _HOTTEST * (1 - block / _BLOCKS)
        trial = chain.block(current, temperature)
        if current.score == -math.inf or trial.score - current.score > chain.slack(3 * temperature):
            current = trial
        key = wording(context.space, trial.candidate)
        if trial.score > (passed[key].score if key in passed else -math.inf):
            passed[key] = trial
    best = sorted(passed.values(), key=lambda scored: -scored.score)[:REPORTED]
    return {"found": [{"rules": s.candidate, "evidence": s.log_evidence, "score": s.score} for s in best]}


def tally(
    context: ValueContext, finalists: Sequence[Candidate], k: int, samples: int, control: Control, _: Executor
) -> dict[str, object] | None:
    """Sample the posterior from the k-th finalist. Returns how often it has any input, each, and each finalist's rules.

    Each stretch of cheap steps is accepted or not by the full score: Liu's surrogate transitions.
    """
    control.stage = "weighing rules"
    chain, space = _chain(context, 12, k, with_constant=True), context.space
    scorer = chain.scorer
    anchor = current = scorer.scored(finalists[k])  # The cheap score must be one function, whichever way a step goes.
    sought = np.vstack([_covered(scorer, finalist) for finalist in finalists])
    labels = np.array([rule.label for finalist in finalists for rule in finalist.rules])
    inputs, rules, ruled = np.zeros(len(space.inputs)), np.zeros(len(sought)), 0
    for sample in range(-samples // 4, samples):  # The first are burn-in, as the start has its own rules for certain.
        if control.stopped:
            return None
        proposed, gain = chain.walked(current.candidate, anchor, REVERSIBLE, _STEPS_A_SAMPLE, 1.0)
        trial = scorer.scored(proposed, current)
        current = trial if trial.score - current.score - gain > chain.slack(1.0) else current
        if sample < 0 or not (read := space.read_by(current.candidate)):
            continue
        inputs[list(read)] += 1
        ruled += 1
        is_there = np.zeros(len(sought), bool)
        for rule, strengths in zip(current.candidate.rules, _covered(scorer, current.candidate), strict=True):
            is_there |= (labels == rule.label) & (overlaps(sought, strengths) >= SAME_RULE)
        rules += is_there
    return {"inputs": (inputs / samples).tolist(), "rules": (rules / samples).tolist(), "ruled": ruled / samples}


def _covered(scorer: Scorer, candidate: Candidate) -> Array:
    """The rules' firing strengths, as rules by rows, with every rule weight taken as 1."""
    return scorer.strengths(candidate._replace(rules=tuple(rule._replace(weight=0) for rule in candidate.rules)))
