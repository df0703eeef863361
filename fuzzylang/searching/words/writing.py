"""A candidate as a file: the expert's own, with other rules."""

from fuzzylang.model.parts import Is, Model
from fuzzylang.rewrite.inlining import inlined
from fuzzylang.searching.words.candidates import Candidate, Sketch, Space
from fuzzylang.searching.words.changes import changes, fresh_labels, statement_of
from fuzzylang.syntax import tree
from fuzzylang.syntax.entries import BLANK, Entry


def with_rules(model: Model, space: Space, candidate: Candidate) -> tuple[list[Entry], list[Sketch]]:
    """The entries, and their rules in order."""
    listed, made = inlined(model), changes(space, candidate)
    written = {rule.span: sketch for rule, sketch in space.written}
    altered = {change.rule.span: change.new for change in made if change.rule}
    new = [change.new for change in made if change.new and not change.rule]
    added = [(Entry(statement_of(space, s, label)), s) for s, label in zip(new, fresh_labels(space, made), strict=True)]
    places = [k for k, entry in enumerate(listed) if isinstance(entry.statement, tree.Rule)]
    last_use = max(
        (k for k, e in enumerate(listed[: max(places, default=0)]) if isinstance(e.statement, tree.Use)), default=0
    )
    result: list[tuple[Entry, Sketch | None]] = []
    for k, entry in enumerate(listed):
        statement = entry.statement
        if not isinstance(statement, tree.Rule):
            result.append((entry, None))
        elif statement.span not in altered:
            result.append((entry, written[statement.span]))
        elif sketch := altered[statement.span]:
            changed = Entry(statement_of(space, sketch, statement.label.text if statement.label else None))
            # New rules take the operators of the last rule.
            if k > last_use:
                result.append((changed, sketch))
            else:
                added.append((changed, sketch))
        if places[-1:] == [k]:
            result += added
    result += [] if places else [(BLANK, None), *added]
    listed, sketches = [entry for entry, _ in result], [sketch for _, sketch in result if sketch]
    if space.is_for_pruning:  # An imported grid has a term for each rule, which goes with it.
        idle = set(space.conclusions) - {space.conclusions[sketch.term] for sketch in sketches}
        spans = {term.span for output in model.outputs for term in output.terms if Is(output.name, term.name) in idle}
        listed = [e for e in listed if not (isinstance(e.statement, tree.Term) and e.statement.name.span in spans)]
    return listed, sketches
