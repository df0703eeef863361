"""What replacing one model by another would do: the rules that differ, and how the predictions for some rows move."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from fuzzylang.analysis.adjustments import moves, moves_table, signed
from fuzzylang.analysis.simulation import cells, response_at
from fuzzylang.arrays import Array, Values
from fuzzylang.blocks import Block, Heading, Items, Paragraph, Table
from fuzzylang.checking.unparse import spelt, spelt_term
from fuzzylang.comparison.changes import at_medians, rule_text, shortened
from fuzzylang.data import table as tables
from fuzzylang.data.observations import Observations
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, count, error, listing, number, raise_errors
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.fitting.faults import argument_faults, repeats, start_faults
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.new_rows import new_rows, uncensored
from fuzzylang.fitting.predictive import Response, row_chunks
from fuzzylang.graph.expectation import expectation
from fuzzylang.graph.priors import prior_medians
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model, Output, Variable, clauses
from fuzzylang.model.usage import prune_unused, without_columns
from fuzzylang.rewrite.freezing import require_fixed

_CELLS = 50_000_000  # Draws times rows.
_LISTED, _MOST_INPUTS = 10, 5


@dataclass(frozen=True)
class _Part:
    """A rule or a declaration. Two are versions of each other if they share a key. The surest key is first."""

    keys: tuple[object, ...]
    text: str


def _parts(source: Model | Fit) -> Iterator[_Part]:
    model = prune_unused(at_medians(source) if isinstance(source, Fit) else source)
    said: Callable[[str], str] = shortened if isinstance(source, Fit) else str
    for rule in model.rules:
        name = "" if rule.label.startswith("rule ") else rule.label
        about = frozenset(clause.variable for clause in (*clauses(rule.condition), *rule.consequents))
        yield _Part((name, rule.condition, about), said(f"{name and f'{name}: '}{rule_text(rule)}"))
    for v in (*model.inputs, *model.outputs):
        facts = {f"{v.name} IS {t.name}": spelt_term(t) for t in v.terms if not (t.anonymous or v.levels)}
        facts[f"the CLAMP of {v.name}"] = " to ".join(map(number, v.range)) if v.clamp and v.range else ""
        if isinstance(v, Output):
            given = {"formula": v.formula, "start": v.start, "DEFAULT": v.default if v.has_default else None}
            facts |= {f"the {word} of {v.name}": spelt(value) for word, value in given.items() if value is not None}
        yield from (_Part((name,) * 3, said(f"{name}: {value}")) for name, value in facts.items() if value)


def _changed(old: Model | Fit, new: Model | Fit) -> dict[str, list[Any]]:
    before, after, pairs = list(_parts(old)), list(_parts(new)), []
    for k in range(4):
        for part in list(before):
            key = (part.text, *part.keys)[k]
            if twin := next((other for other in after if key and (other.text, *other.keys)[k] == key), None):
                before.remove(part)
                after.remove(twin)
                pairs += [{"old": part.text, "new": twin.text}] if k else []
    return {"added": [part.text for part in after], "dropped": [part.text for part in before], "changed": pairs}


def _fixed(model: Model) -> Model:
    """The model for single cases, each in a group with no offset, as an export gives them."""
    require_fixed(expectation(model).model, "diff compares predictions")
    model = without_columns(model)
    outputs = (replace(o, likelihood=o.likelihood and replace(o.likelihood, group=None)) for o in model.outputs)
    return uncensored(replace(model, outputs=tuple(outputs)))


def _predicted(source: Model | Fit, seen: Observations, notes: list[Diagnostic]) -> dict[str, Array]:
    """Each output's expected value or, if it has classes, the index of the likeliest."""

    def figures(made: Response) -> Iterator[Array]:
        for (_, law), each in zip(made.model.scored, made.scored, strict=True):
            mean = np.tensordot(made.source.weights, each.chances() if law.classes else each.mean(), 1)
            yield mean.argmax(axis=1) * 1.0 if law.classes else mean

    model = source.model if isinstance(source, Fit) else source
    raise_errors([*start_faults(model, seen), *(f for own in model.scored for f in argument_faults(model, *own, seen))])
    if isinstance(source, Fit):
        draws = int(np.clip(_CELLS // len(seen.rows), 200, 4000))
        predictive, chunks = source.weighted(draws), row_chunks(len(seen.rows), draws)
        found = np.hstack([list(figures(predictive.on_rows(seen.subset(rows)))) for rows in chunks])
    else:
        made, _, silences = response_at(model, prior_medians(model), seen)
        found = np.array(list(figures(made)))
        notes += silences
    return dict(zip((output.name for output, _ in model.scored), found, strict=True))


@dataclass(frozen=True)
class Movement:
    """How one output moves. Classes have no totals."""

    output: str
    old_total: float
    new_total: float
    moves: list[tuple[str, int]]
    largest: list[dict[str, Any]]  # The `row`, its `inputs`, and the `old` and `new` predictions.

    def blocks(self) -> Iterator[Block]:
        def said(cell: float | str | None) -> str:
            return number(cell, 4) if isinstance(cell, float) else cell or ""

        yield Heading(f"How {self.output} moves")
        if not math.isnan(old := self.old_total):
            change = f" ({signed(100 * (self.new_total - old) / abs(old), '%')})" if old else ""
            yield Paragraph(f"The total goes from {number(old, 6)} to {number(self.new_total, 6)}{change}.")
        yield moves_table(self.moves)
        if self.largest:
            rows = [[str(e["row"]), *map(said, (*e["inputs"].values(), e["old"], e["new"]))] for e in self.largest]
            yield from (
                Paragraph("The rows that move most:"),
                Table(["Row", *self.largest[0]["inputs"], "Old", "New"], rows),
            )


def _movement(
    outputs: tuple[Output, Output], old: Array, new: Array, bound: BoundModel, inputs: Mapping[Variable, Array]
) -> Movement:
    model, seen, (_, output) = bound.model, bound.observations, outputs
    has_classes = any(o.likelihood and o.likelihood.classes for o in outputs)
    before, after = (cells(o, values, has_classes) for o, values in zip(outputs, (old, new), strict=True))
    if has_classes:
        totals, distance = (math.nan, math.nan), (np.array(before) != np.array(after)) * (1 + np.abs(new - old))
        moved = Counter("none" if a == b else f"{a} to {b}" for a, b in zip(before, after, strict=True)).most_common()
    else:
        is_repeated = any(not np.isnan(seen.values[name]).all() for name in references(model.repeats))
        weights: Values = bound.weights(output) * (repeats(model, seen) if is_repeated else 1)
        with np.errstate(all="ignore"):
            moved = moves(np.nan_to_num(100 * (new - old) / np.abs(old), posinf=1e9, neginf=-1e9))
        totals = float(np.sum(weights * old)), float(np.sum(weights * new))
        distance = np.abs(new - old) * ~np.isclose(new, old, 1e-12, 0)
    largest = [
        {"row": seen.rows[[k]].tolist()[0], "old": before[k], "new": after[k]}
        | {"inputs": {v.name: cells(v, values[[k]])[0] for v, values in inputs.items()}}
        for k in np.argsort(-distance, kind="stable")[:_LISTED]
        if distance[k]
    ]
    return Movement(output.name, *totals, moved, largest)


@dataclass(frozen=True)
class Difference:
    names: tuple[str, str]
    rows: int
    rules: dict[str, list[Any]]  # Those added, dropped and changed.
    outputs: list[Movement]
    notes: list[Diagnostic]

    def blocks(self) -> list[Block]:
        lines = {kind: [("", text) for text in self.rules[kind]] for kind in ("added", "dropped")}
        lines["changed"] = [line for pair in self.rules["changed"] for line in pair.items()]
        lists: list[Block] = [Items(kind.capitalize(), items) for kind, items in lines.items() if items]
        title = Heading(f"From {self.names[0]} to {self.names[1]}, on {count(self.rows, 'row')}")
        moved = (block for output in self.outputs for block in output.blocks())
        return [title, *(lists or [Paragraph("The rules and their terms read the same.")]), *moved]

    def json(self) -> dict[str, Any]:
        found = {"old": self.names[0], "new": self.names[1], "rows": self.rows, **self.rules}
        return found | {"outputs": list(map(asdict, self.outputs)), "warnings": [note.summary for note in self.notes]}


def difference(old: Model | Fit, new: Model | Fit, table: tables.Table) -> Difference:
    sources = [source if isinstance(source, Fit) else _fixed(source) for source in (old, new)]
    models = [source.model if isinstance(source, Fit) else source for source in sources]
    pairs = [
        (a, b) for a, _ in models[0].scored for b, _ in models[1].scored if a.name == b.name or a.column == b.column
    ]
    if not pairs:
        said = "; ".join(f"{m.name} gives {listing((o.name for o, _ in m.scored), 'and')}" for m in models)
        raise FuzzylangError(error(f"there is no output to compare: {said}", None, "give the outputs the same name"))
    rows = new_rows(models, table)
    before, after = (_predicted(*each, rows.notes) for each in zip(sources, rows.observations, strict=True))
    read = {
        v.name: (v, seen.values[v.name]) for m, seen in zip(models, rows.observations, strict=True) for v in m.inputs
    }
    inputs = dict(
        sorted((own for own in read.values() if not own[0].is_key), key=lambda own: not own[0].terms)[:_MOST_INPUTS]
    )
    bound = BoundModel(models[1], rows.observations[1])
    moved = [_movement((a, b), before[a.name], after[b.name], bound, inputs) for a, b in pairs]
    return Difference((old.name, new.name), bound.rows, _changed(old, new), moved, rows.notes)
