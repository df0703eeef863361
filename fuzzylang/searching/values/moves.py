"""Random edits of a rule base. Each gives the result and the log of its Hastings ratio."""

import math
from collections.abc import Callable, Iterable
from random import Random

from fuzzylang.searching.values.candidates import SLOPE_SCALES, WEIGHTS, Candidate, Clause, Rule, Space
from fuzzylang.searching.values.slopes import toggled

Proposal = tuple[Candidate, float]
Move = Callable[[Space, Candidate, Random], Proposal | None]


def _replaced(candidate: Candidate, place: int, *new: Rule) -> Candidate:
    return candidate.with_rules((*candidate.rules[:place], *new, *candidate.rules[place + 1 :]))


def _when(rule: Rule, clauses: Iterable[Clause]) -> Rule:
    return Rule(tuple(sorted(clauses)), *rule[1:])


def _new_clause(space: Space, candidate: Candidate, rng: Random) -> Clause:
    """A clause on any input. If the rule base has given its word a meaning, it has that one."""
    place = rng.choice(space.scales_of[rng.randrange(len(space.inputs))])
    scale, negated = space.scales[place], rng.random() < 0.5
    term = scale.drawn(rng)
    known = (c.term for rule in candidate.rules for c in rule.condition if c.scale == place)
    return Clause(place, next((other for other in known if scale.word(other) == scale.word(term)), term), negated)


def _clause_cost(space: Space, candidate: Candidate, clause: Clause) -> float:
    """Minus the log chance that `_new_clause` gives it."""
    is_known = any(c[:2] == clause[:2] for rule in candidate.rules for c in rule.condition)
    meaning = 0.0 if is_known else space.scales[clause.scale].meaning_cost(clause.term)
    return math.log(len(space.inputs)) + space.clause_cost(clause) + meaning


def move_term(space: Space, candidate: Candidate, rng: Random) -> Proposal | None:
    """Give a word another meaning, in every rule that has it."""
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
    """A rule of one clause and no slope."""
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
    """It has no reverse, and serves only to climb."""
    return with_new_rule(space, candidate, rng), 0.0


# A chain of these alone samples the posterior.
REVERSIBLE: tuple[Move, ...] = (move_term, change_clause, change_conclusion, add_or_drop_simple_rule)
OF_CONDITIONS: tuple[Move, ...] = (*[move_term] * 5, *[change_clause] * 4)
CLIMBING: tuple[Move, ...] = (*OF_CONDITIONS, change_conclusion, add_rule)
