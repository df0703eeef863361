"""Candidate rule bases as small tuples: their canonical form, prior, edits, changes from the expert's, and text."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, product

import numpy as np

from fuzzylang.diagnostics import Span
from fuzzylang.model import limits
from fuzzylang.model.parts import Condition, Is, Join, Otherwise, Rule, clauses
from fuzzylang.searching.stage import LOG_PRIOR_OF_NO_RULES
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import Entry, printed


@dataclass(frozen=True, order=True)
class CandidateRule:
    """A rule: features joined by AND or by OR, and the number of the term that it concludes."""

    term: int
    is_or: bool
    features: tuple[int, ...]


Candidate = tuple[CandidateRule, ...]  # Without the rules that are kept in any case.


@dataclass(frozen=True)
class Space:
    """The rule bases that may be tried.

    A feature is a clause, or else a whole rule of the expert's that has hedges, brackets, a weight or
    operators of its own. Such a rule can be dropped, but not altered.
    """

    literals: tuple[Is, ...]
    whole_rules: tuple[Rule, ...]
    conclusions: tuple[Is, ...]
    written: tuple[tuple[Rule, CandidateRule], ...]  # The expert's.
    kept_labels: frozenset[str]
    max_rules: int
    max_clauses: int
    splits: bool  # Whether A OR B means the same as a rule for A and a rule for B.
    absorbs: bool  # Whether a rule hides a weaker one with the same conclusion.
    span: Span  # Stands for the place of every new rule.
    statements: Mapping[str, tree.Rule] = field(compare=False)  # Each whole rule as it was written, by label.

    @cached_property
    def kept(self) -> Candidate:
        return tuple(sketch for rule, sketch in self.written if rule.label in self.kept_labels)

    @property
    def start(self) -> Candidate:
        return tuple(sorted(sketch for rule, sketch in self.written if rule.label not in self.kept_labels))

    @property
    def is_for_pruning(self) -> bool:
        """Whether the expert has so many rules that they are only dropped, and none is added or altered."""
        return len(self.written) > limits.ALTERED_RULES

    def whole_rule(self, sketch: CandidateRule) -> Rule | None:
        place = sketch.features[0] - len(self.literals)
        return self.whole_rules[place] if place >= 0 else None

    def clauses(self, sketch: CandidateRule) -> list[Is]:
        rule = self.whole_rule(sketch)
        return list(clauses(rule.condition)) if rule else [self.literals[feature] for feature in sketch.features]

    @cached_property
    def costs(self) -> list[float]:
        """Minus the log prior probability of one rule, indexed by its number of clauses less one."""
        conjunctions = [1] + [0] * self.max_clauses  # Each reads an input once at most.
        for terms in Counter(literal.variable for literal in self.literals).values():
            conjunctions = [ways + terms * fewer for ways, fewer in zip(conjunctions, [0, *conjunctions], strict=False)]
        sizes = range(1, min(self.max_clauses, len(self.literals)) + 1)
        conditions = [conjunctions[size] + (math.comb(len(self.literals), size) if size > 1 else 0) for size in sizes]
        total = sum(0.5**size for size in sizes)
        return [math.log(ways * len(self.conclusions) * 2**size * total) for size, ways in enumerate(conditions, 1)]


def log_prior(space: Space, candidate: Candidate) -> float:
    """A rule base's log prior. Each further rule or clause halves the chance; rules of a size are equally likely."""
    if space.is_for_pruning:
        return _log_prior_of_subset(len(candidate), len(space.start))
    costs = (space.costs[min(len(space.clauses(sketch)), len(space.costs)) - 1] for sketch in candidate)
    return LOG_PRIOR_OF_NO_RULES * (len(candidate) + 1) + math.lgamma(len(candidate) + 1) - sum(costs)


def _log_prior_of_subset(kept: int, written: int) -> float:
    """A pruning's log prior: either few rules stay, or each stays with chance 1/3, which rewards light pruning too."""
    few = LOG_PRIOR_OF_NO_RULES * kept - math.log(math.comb(written, kept))
    each = kept * math.log(1 / 3) + (written - kept) * math.log(2 / 3)
    return 2 * LOG_PRIOR_OF_NO_RULES + float(np.logaddexp(few, each))


def is_allowed(space: Space, candidate: Candidate) -> bool:
    return (
        1 <= len(candidate) + len(space.kept) <= space.max_rules
        and all(len(space.clauses(sketch)) <= space.max_clauses for sketch in candidate)
        and log_prior(space, candidate) > math.log(2 * limits.LEAST_WEIGHT)  # Or MODEL PRIOR could not state it.
    )


def atoms(space: Space, sketches: Iterable[CandidateRule]) -> set[CandidateRule]:
    """The rules, with each OR split into one rule for each clause if the operators make that equivalent."""
    found: set[CandidateRule] = set()
    for sketch in sketches:
        groups = [(feature,) for feature in sketch.features] if sketch.is_or and space.splits else [sketch.features]
        found.update(
            CandidateRule(sketch.term, sketch.is_or and len(group) > 1, tuple(sorted(group))) for group in groups
        )
    return found


def _is_absorbed_by(one: CandidateRule, other: CandidateRule) -> bool:
    ours, theirs = set(one.features), set(other.features)
    if one == other or one.term != other.term:
        return False
    if other.is_or:
        return ours <= theirs if one.is_or else not ours.isdisjoint(theirs)
    return not one.is_or and theirs <= ours


def regrouped(space: Space, parts: Iterable[CandidateRule]) -> Candidate:
    """The inverse of `atoms`: rules of one clause that share a conclusion are joined by OR."""
    parts = set(parts)
    lone = sorted(p for p in parts if space.splits and len(p.features) == 1 and not space.whole_rule(p))
    result = list(parts.difference(lone))
    for term in {part.term for part in lone}:
        features = [part.features[0] for part in lone if part.term == term]
        groups = (tuple(features[k : k + space.max_clauses]) for k in range(0, len(features), space.max_clauses))
        result += [CandidateRule(term, len(group) > 1, group) for group in groups]
    return tuple(sorted(result))


def shortest(space: Space, sketches: Iterable[CandidateRule]) -> Candidate:
    """The canonical form of a rule base: without repeats, and without rules that another absorbs."""
    if space.is_for_pruning:
        return tuple(sorted(sketches))
    kept = atoms(space, space.kept)
    own = atoms(space, sketches) - kept
    return regrouped(space, (a for a in own if not (space.absorbs and any(_is_absorbed_by(a, b) for b in own | kept))))


def equivalence_key(space: Space, candidate: Candidate) -> Hashable:
    """A key that is equal for logical equivalents, even where one has a rule in brackets that the other spells out."""
    if not (space.splits and space.absorbs and space.whole_rules):
        return candidate
    ways: set[tuple[int, frozenset[object]]] = set()
    for sketch in atoms(space, (*space.kept, *candidate)):
        rule = space.whole_rule(sketch)
        if not rule:
            ways.add((sketch.term, frozenset(space.clauses(sketch))))
        elif rule.factors:
            ways.add((sketch.term, frozenset([sketch])))
        else:
            ways.update((sketch.term, part) for part in _normal_form(rule.condition))
    return frozenset((term, part) for term, part in ways if not any(t == term and p < part for t, p in ways))


def _normal_form(condition: Condition | Otherwise) -> list[frozenset[object]]:
    """The disjunctive normal form, as far as min and max allow and the result stays small."""
    if not isinstance(condition, Join) or condition.norm not in ("min", "max"):
        return [frozenset([condition])]
    parts = [_normal_form(operand) for operand in condition.operands]
    if condition.connective == "or":
        return [way for part in parts for way in part]
    if math.prod(map(len, parts)) > 64:
        return [frozenset([condition])]
    return [frozenset[object]().union(*choice) for choice in product(*parts)]


def simpler(space: Space, candidate: Candidate) -> Iterator[Candidate]:
    """Each rule base that is the candidate less one rule or one clause."""
    for k, sketch in enumerate(candidate):
        others = candidate[:k] + candidate[k + 1 :]
        yield shortest(space, others)
        for feature in sketch.features if len(sketch.features) > 1 else ():
            fewer = replace(sketch, features=tuple(f for f in sketch.features if f != feature))
            yield shortest(space, (*others, fewer))


def neighbour(space: Space, candidate: Candidate, rng: np.random.Generator) -> Candidate:
    """The candidate after one random edit: a new rule, or another clause, conclusion or connective in an old one."""
    literal, term, is_or = (int(rng.integers(n)) for n in (len(space.literals), len(space.conclusions), 2))
    rules, k = list(candidate), int(rng.integers(len(candidate) + 1))
    if k == len(rules):
        rules.append(
            CandidateRule(term, bool(is_or), (literal, int(rng.integers(len(space.literals))))[: rng.integers(1, 3)])
        )
    elif not space.whole_rule(old := rules[k]):
        others = tuple(rng.permutation(old.features).tolist())
        edits = [
            replace(old, features=(literal, *others), is_or=old.is_or if others[1:] else bool(is_or)),
            replace(old, features=(literal, *others[1:])),
            replace(old, term=term),
            replace(old, is_or=not old.is_or),
        ]
        rules[k] = edits[rng.choice(4, p=[0.45, 0.35, 0.15, 0.05])]
    parts = [c if rules[k].is_or else c.variable for c in space.clauses(rules[k])]
    return shortest(space, rules) if len(set(parts)) == len(parts) else candidate


@dataclass(frozen=True)
class Change:
    rule: Rule | None  # The expert's rule that goes,
    new: CandidateRule | None  # and what comes in its place.


def changes(space: Space, candidate: Candidate) -> list[Change]:
    own = [(rule, sketch) for rule, sketch in space.written if rule.label not in space.kept_labels]
    # The expert's grouping of clauses stays, unless that would take too many rules.
    for exactly in (False, True):
        wanted, dropped = atoms(space, candidate), []
        for rule, sketch in own:
            if atoms(space, [sketch]) <= wanted and (sketch in candidate or not exactly):
                wanted -= atoms(space, [sketch])
            else:
                dropped.append((rule, sketch))
        added = list(regrouped(space, wanted))
        if len(space.written) - len(dropped) + len(added) <= space.max_rules:
            break
    result = []
    for rule, old in dropped:
        new = max((n for n in added if _similarity(old, n)), key=lambda n: _similarity(old, n), default=None)
        added = [other for other in added if other != new]
        result.append(Change(rule, new))
    return result + [Change(None, sketch) for sketch in added]


def _similarity(old: CandidateRule, new: CandidateRule) -> int:
    """The number of shared features, or 0 if the rules differ in both condition and conclusion."""
    shared = len(set(old.features) & set(new.features))
    return shared if old.term == new.term or old.features == new.features else 0


def applied(space: Space, made: Iterable[Change]) -> Candidate:
    made = list(made)
    gone = space.kept_labels | {change.rule.label for change in made if change.rule}
    staying = [sketch for rule, sketch in space.written if rule.label not in gone]
    return shortest(space, staying + [change.new for change in made if change.new])


def statement_of(space: Space, sketch: CandidateRule, label: str | None = None) -> tree.Rule:
    if rule := space.whole_rule(sketch):
        written = space.statements[rule.label]
        condition, span, maybe, weight = written.condition, rule.span, written.maybe, written.weight
    else:
        span, maybe, weight = space.span, False, None
        parts = tuple(comparison(clause, space.span) for clause in space.clauses(sketch))
        condition = tree.Logic(span, "or" if sketch.is_or else "and", parts) if parts[1:] else parts[0]
    conclusion = comparison(space.conclusions[sketch.term], space.span)
    return tree.Rule(span, tree.Name(span, label) if label else None, maybe, condition, (conclusion,), weight)


def comparison(clause: Is, span: Span) -> tree.Comparison:
    return tree.Comparison(span, tree.Name(span, clause.variable), tree.Name(span, clause.term))


def rule_text(space: Space, sketch: CandidateRule) -> str:
    return " ".join(line.strip() for line in printed([Entry(statement_of(space, sketch))]).splitlines())


def described(space: Space, change: Change) -> str:
    if change.new is None:
        return f"drop {change.rule and change.rule.label}"
    return f"{f'change {change.rule.label} to' if change.rule else 'add'} {rule_text(space, change.new)}"


def fresh_labels(space: Space, made: Sequence[Change]) -> list[str]:
    """A label for each added rule, which the expert has not used."""
    taken = {rule.label.casefold() for rule, _ in space.written}
    labels = (f"R{k}" for k in count(len(space.written) + 1) if f"r{k}" not in taken)
    return [next(labels) for change in made if not change.rule]
