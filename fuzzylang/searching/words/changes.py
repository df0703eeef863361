"""A candidate as the expert will read it: their own rules, with some dropped, altered or added."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from fuzzylang.diagnostics import Span
from fuzzylang.model.parts import Is, Rule
from fuzzylang.searching.words.candidates import Candidate, Sketch, Space, atoms, regrouped, shortest
from fuzzylang.syntax import tree
from fuzzylang.syntax.entries import Entry
from fuzzylang.syntax.printer import printed


@dataclass(frozen=True)
class Change:
    rule: Rule | None  # The expert's rule that goes,
    new: Sketch | None  # and what comes in its place.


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


def _similarity(old: Sketch, new: Sketch) -> int:
    """The number of shared features, or 0 if the rules differ in both condition and conclusion."""
    shared = len(set(old.features) & set(new.features))
    return shared if old.term == new.term or old.features == new.features else 0


def applied(space: Space, made: Iterable[Change]) -> Candidate:
    made = list(made)
    gone = space.kept_labels | {change.rule.label for change in made if change.rule}
    staying = [sketch for rule, sketch in space.written if rule.label not in gone]
    return shortest(space, staying + [change.new for change in made if change.new])


def statement_of(space: Space, sketch: Sketch, label: str | None = None) -> tree.Rule:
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


def rule_text(space: Space, sketch: Sketch) -> str:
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
