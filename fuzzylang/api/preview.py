"""Previews: a model's prior or a fit's posterior evaluated on cases at once, with no fitting or compiling."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial, wraps
from pathlib import Path
from typing import Any, ParamSpec

import numpy as np

from fuzzylang.analysis import maps, prior_posterior, trace
from fuzzylang.analysis.fields import Cell, case_inputs, cell, fields, input_values, key_of, refusals
from fuzzylang.api.arguments import as_list, as_path, as_seed, data_and_reading
from fuzzylang.api.comparisons import Contenders, is_fitted, opened
from fuzzylang.api.fits import Fitted, comparison_of
from fuzzylang.api.results import ResultWithErrors
from fuzzylang.blocks import Verbatim
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import Reader, gather, read_source
from fuzzylang.checking.paths import distinctly_named, model_files, require_rules
from fuzzylang.checking.tables import read_rule_table
from fuzzylang.checking.unparse import spelt, spelt_likelihood
from fuzzylang.comparison.changes import rule_text
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Source, Span, collecting, listing
from fuzzylang.diagnostics.settings import SettingError
from fuzzylang.fitting.binding import BoundModel, bind, tables_for
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.new_rows import uncensored
from fuzzylang.fitting.predictive import Predictive
from fuzzylang.graph.evaluation import censoring
from fuzzylang.model.parts import Model, Output
from fuzzylang.model.usage import prune_unused, without_columns
from fuzzylang.reporting.serialize import json_object

P = ParamSpec("P")

_DRAWS = 512
_MOST_CASES = 10_000


def _as_json(method: Callable[P, dict[str, Any]]) -> Callable[P, dict[str, Any]]:
    """Make a method return strict JSON. Wide priors overflow, so NumPy is silenced and inf and NaN become None."""

    @wraps(method)
    def quietly(*args: P.args, **kwargs: P.kwargs) -> dict[str, Any]:
        with np.errstate(all="ignore"):
            return json_object(method(*args, **kwargs))

    return quietly


class Preview:
    """One of the `models` of `fuzzylang.preview`. It uses the posterior of a fit, and otherwise the prior.

    Each method returns strict JSON. A case is a dict with a number, a word or None for the `key` of each field.
    """

    def __init__(
        self,
        source: Model | BoundModel | Fit,
        seed: int,
        files: Sequence[Path] = (),
        notes: Sequence[Diagnostic] = (),
        has_errors: bool = False,
    ) -> None:
        fit, given = (source, source.bound) if isinstance(source, Fit) else (None, source)
        self._bound = given if isinstance(given, BoundModel) else None
        self._seen = self._bound.observations if self._bound else None
        self._model = model = uncensored(given if isinstance(given, Model) else given.model)
        draws = _DRAWS if model.parameters or model.is_grouped else 1
        self._stages = {"prior": Predictive.prior(model, draws, seed)}
        if fit and fit.has_posterior:
            self._stages["posterior"] = replace(fit.predictive(draws), model=model, seed=seed)
        self._predictive = self._stages.get("posterior", self._stages["prior"])
        self._notes, self._status = notes, fit.status if fit else None
        self.name, self.files, self.has_errors = model.name, list(files), has_errors
        self.is_fitted = "posterior" in self._stages

    @cached_property
    def _clauses(self) -> list[Any]:
        return [trace.written_clauses(self._model, rule) for rule in self._model.rules]

    @_as_json
    def to_dict(self) -> dict[str, Any]:
        """The fields of a case, the outputs and the rules."""
        return {
            "name": self.name,
            "is_fitted": self.is_fitted,
            "status": self._status,
            "is_fixed": self._predictive.is_fixed,
            "data": self._seen and {"source": self._seen.source, "rows": len(self._seen.rows)},
            "fields": [asdict(field) for field in fields(self._predictive, self._seen)],
            "outputs": [_described(output) for output in self._model.predicted],
            "rules": [
                {"label": rule.label, "text": rule_text(rule), "clauses": [text for text, _ in clauses]}
                for rule, clauses in zip(self._model.rules, self._clauses, strict=True)
            ],
            "warnings": [note.summary for note in self._notes],
        }

    @_as_json
    def rows(self) -> dict[str, Any]:
        """The data: each row's number in its file, its cells, and its side of any censoring."""
        if not (self._bound and self._seen):
            return {"numbers": [], "cells": {}, "observed": {}, "censored": {}}
        model, values, size = self._bound.model, self._seen.values, self._bound.rows
        return {
            "numbers": self._seen.rows.tolist(),
            "cells": {key_of(v): [cell(v, x) for x in values[v.name].tolist()] for v in case_inputs(self._model)},
            "observed": {o.name: values[o.name].tolist() for o, _ in model.scored},
            "censored": {
                o.name: np.broadcast_to(censoring(model, law, values), size).tolist() for o, law in model.scored
            },
        }

    @_as_json
    def case(self, cells: Mapping[str, Cell], *, steps: bool = True) -> dict[str, Any]:
        """The answer for each output and, with `steps`, how the rules reach it; or why the model refuses the case."""
        inputs = input_values(self._model, {key: [value] for key, value in cells.items()})
        if refused := list(refusals(self._model, inputs)):
            return {"refused": refused, "answers": []} | ({"rules": [], "combined": []} if steps else {})
        response, outputs = self._predictive.approximately(inputs, 1), self._model.predicted
        found = {"refused": [], "answers": [trace.answer(response, output) for output in outputs]}
        if steps:
            found["rules"] = trace.firing(response, self._clauses)
            found["combined"] = [trace.combination(response, output) for output in outputs]
        return found

    @_as_json
    def beliefs(self) -> dict[str, Any]:
        """The membership functions, parameters and predictive distributions, under the prior and any posterior."""
        exact = {}
        if self._bound:
            for (output, law), y in zip(self._bound.model.scored, self._bound.observed, strict=True):
                sides = censoring(self._bound.model, law, self._bound.observations.values)
                exact[output.name] = y[np.broadcast_to(sides == 0, len(y))]
        return {
            "words": prior_posterior.words(self._stages, self._seen),
            "parameters": prior_posterior.parameters(self._stages),
            "outcomes": prior_posterior.possible_outcomes(self._stages, self._seen, exact),
        }

    @_as_json
    def map(
        self,
        axes: Mapping[str, Sequence[Cell]],
        at: Mapping[str, Cell] | None = None,
        *,
        output: str | None = None,
        word: str | None = None,
        rival: "Preview | None" = None,
    ) -> dict[str, Any]:
        """The response at each combination of the axes' values, with the other fields held `at` theirs.

        The last axis changes fastest. An output with words gives the chance of `word`, by default its last.
        """
        if not (0 < len(axes) <= 2 and 0 < np.prod([len(values) for values in axes.values()]) <= _MOST_CASES):
            raise SettingError(f"a map takes one or two axes, with 1 to {_MOST_CASES:,} combinations of their values")
        outputs = {each.name: each for each in self._model.predicted}
        if output is not None and output not in outputs:
            raise SettingError(f"the output must be {listing(outputs, 'or')}")
        ours = min(outputs.values(), key=lambda each: each.likelihood is None) if output is None else outputs[output]
        if word is not None and word not in ours.words:
            raise SettingError(f"{ours.name} has no chance of {word}")
        word, cases = word or next(reversed(ours.words), None), maps.grid_cases(axes, at or {})
        surface = maps.surface(self._predictive, ours, word, cases)
        found = {name: getattr(surface, name).tolist() for name in ("value", "low", "high", "silent", "clash")}
        found |= {"output": ours.name, "word": word, "rival": None, "most_telling": None}
        if rival:
            twins = (o for o in rival._model.predicted if o.column == ours.column)
            theirs = next((o for o in twins if (word in o.words if word else not o.words)), None)
            if theirs is None:
                raise SettingError(f"{rival.name} does not predict {ours.name} in the terms that {self.name} does")
            other = maps.surface(rival._predictive, theirs, word, cases)
            found |= {"rival": other.value.tolist(), "most_telling": maps.most_telling(surface, other)}
        return found

    def __repr__(self) -> str:
        return f"<fuzzylang.Preview {self.name}>"


def _described(output: Output) -> dict[str, Any]:
    law = output.likelihood
    return {
        "name": output.name,
        "key": key_of(output),
        "range": output.range,
        "words": output.words,
        "formula": None if output.formula is None else spelt(output.formula),
        "likelihood": law and spelt_likelihood(law),
        "link": law.link if law else "identity",
        "measure": law.family.output if law else "mean",
        "is_chance": bool(law and law.family.is_binary),
        "is_grouped": bool(law and law.group),
        "is_derived": output.is_derived,
        "has_odds": output.has_odds,
    }


Found = tuple[Model | Fit, list[Path]]  # With the files behind it.


class Previews(ResultWithErrors):
    """A `Preview` of each of the sound `models`, the `errors` of the rest, and the `files` that could change them."""

    def __init__(self, models: list[Preview], errors: list[Diagnostic], files: Iterable[Path]) -> None:
        super().__init__([Verbatim([model.name for model in models])], {}, errors)
        self.models, self.files = models, list(dict.fromkeys(files))
        for entry, fault in zip(self.errors, self._errors, strict=True):
            entry["text"] = str(fault)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"models": [model.to_dict() for model in self.models]}


def preview(models: Contenders, data: Any = None, *, seed: int = 0) -> Previews:
    """Models, folders, fits and rankings, ready to be asked about cases. Errors are returned, not raised.

    A model needs no data, and a fit keeps its own. A model whose data are faulty is given without them.
    """
    items, seed, errors, tried = as_list(models), as_seed(seed), list[Diagnostic](), list[Path]()
    if not items:
        raise SettingError("give at least one model")
    found = list(_opened(items, errors, tried))
    tried += (given := _data_files(data))
    named = distinctly_named([source.bound.model if isinstance(source, Fit) else source for source, _ in found])
    previews, tables = [], dict[object, Any]()
    for (source, files), model in zip(found, named, strict=True):
        with collecting(errors):
            if isinstance(source, Fit):
                previews.append(Preview(source.with_model(model), seed, files, source.notes))
            elif model.outputs:
                is_own = data_and_reading(data)[0] is None
                tried += (data_files := [model.data.path] if model.data and is_own else given)
                previews.append(_of_model(model, data, seed, [*files, *data_files], tables, errors))
    if not (previews or errors):
        with collecting(errors):
            require_rules(named[0])
    return Previews(previews, errors, tried)


def _opened(items: list[Any], errors: list[Diagnostic], tried: list[Path]) -> Iterator[Found]:
    paths = []
    for item in items:
        if isinstance(item, Model):
            yield item, []
        elif isinstance(item, Fitted):
            yield from ((fit, []) for fit in comparison_of(item).ranking.models)
        elif is_fitted(item):
            tried.append(as_path(item))
            with collecting(errors):
                yield from ((fit, [as_path(item)]) for fit in opened(as_path(item))[0].models)
        else:
            paths.append(as_path(item))
    files, empty_folders = model_files(paths)
    errors += empty_folders
    for file in files:
        own = [file]
        with collecting(errors):
            read, read_rules = (partial(_noting, own, reader) for reader in (read_source, read_rule_table))
            yield check(gather(read_source(file), read, read_table=read_rules), file.stem), own
        tried += own
    tried += [path.parent if "*" in path.name else path for path in paths]


def _noting(files: list[Path], read: Reader, path: Path, named_at: Span | None) -> Source:
    """Read a source and add its path to `files`, even if it cannot be read, since it may yet be written."""
    files.append(path)
    return read(path, named_at)


def _data_files(data: Any) -> list[Path]:
    given = data_and_reading(data)[0]
    return [Path(part) for part in (given if isinstance(given, list) else [given]) if isinstance(part, str | Path)]


def _of_model(
    model: Model, data: Any, seed: int, files: list[Path], tables: dict[object, Any], errors: list[Diagnostic]
) -> Preview:
    """The preview of an unfitted model. `tables` caches the data, so that a folder of models reads it once."""
    given, reading = data_and_reading(data)
    has_data = bool(model.scored) and (given is not None or model.data is not None)
    if has_data:
        key = model.data and (model.data.path, model.data.reading)
        try:
            tables[key] = tables.get(key) or tables_for([model], given, reading)[0]
            study = bind([model], tables[key])
        except FuzzylangError as problem:
            errors += problem.diagnostics
        else:
            return Preview(study.bound_models[0], seed, files, (*study.notes, *study.bound_models[0].model.warnings))
    return Preview(prune_unused(without_columns(model)), seed, files, model.warnings, has_errors=has_data)
