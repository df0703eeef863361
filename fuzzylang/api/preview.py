"""Previews: a model's prior or a fit's posterior evaluated on cases at once, with no fitting or compiling."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cached_property, partial, wraps
from pathlib import Path
from typing import Any, ParamSpec

import numpy as np

from fuzzylang.analysis import maps, prior_posterior, trace
from fuzzylang.analysis.fields import Cell, case_inputs, cell, fields, input_values, key_of, refusals
from fuzzylang.api.arguments import as_list, as_path, as_seed, data_and_reading
from fuzzylang.api.comparisons import Contenders, is_fitted, opened, study_for
from fuzzylang.api.fits import Fitted, comparison_of
from fuzzylang.api.results import ResultWithErrors
from fuzzylang.blocks import Verbatim
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import Reader, gather, read_source
from fuzzylang.checking.paths import distinctly_named, model_files, require_rules, shared_parts
from fuzzylang.checking.tables import read_rule_table
from fuzzylang.checking.unparse import spelt, spelt_likelihood
from fuzzylang.comparison.changes import at_medians, rule_text, shortened
from fuzzylang.comparison.expectations import Finding, findings
from fuzzylang.data.observations import Observations, select
from fuzzylang.data.table import ROWS_APART, Table
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Source, Span, collecting, listing
from fuzzylang.diagnostics.settings import SettingError
from fuzzylang.fitting.binding import BoundModel, bind, needed_variables, tables_for
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.new_rows import uncensored
from fuzzylang.fitting.predictive import Predictive
from fuzzylang.graph.evaluation import censoring
from fuzzylang.model.families import EXPOSURE, TRIALS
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
        table: Table | None = None,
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
        self._source, self._table = source if isinstance(source, Fit | Model) else source.model, table
        self.source = self._seen and self._seen.source
        self._notes, self._status = notes, fit.status if fit else None
        self.name, self.files, self.has_errors = model.name, list(files), has_errors
        self.is_fitted = "posterior" in self._stages

    @cached_property
    def _clauses(self) -> list[Any]:
        return [trace.written_clauses(self._model, rule) for rule in self._model.rules]

    @cached_property
    def _worded(self) -> Model:
        """The model as it should read: after a fit, with its medians in place of the priors."""
        if isinstance(self._source, Fit) and self.is_fitted:
            with suppress(FuzzylangError):  # The medians need not make valid shapes.
                return at_medians(self._source, with_every_rule=True)
        return self._model

    @cached_property
    def _fields(self) -> list[dict[str, Any]]:
        return [asdict(field) for field in fields(self._predictive, self._seen)]

    @_as_json
    def to_dict(self) -> dict[str, Any]:
        """The fields of a case, the outputs and the rules."""
        switches = {parameter.name for parameter in self._model.parameters if parameter.role == "switch"}
        said: Callable[[str], str] = shortened if self.is_fitted else str
        return {
            "name": self.name,
            "is_fitted": self.is_fitted,
            "status": self._status,
            "is_fixed": self._predictive.is_fixed,
            "data": self._seen and {"source": self._seen.source, "rows": len(self._seen.rows)},
            "fields": self._fields,
            "outputs": [_described(output) for output in self._model.predicted],
            "rules": [
                {"label": rule.label, "clauses": [said(text) for text, _ in trace.written_clauses(self._worded, rule)]}
                | {"text": "MAYBE " * (rule.label in switches) + said(rule_text(rule)).removeprefix("MAYBE ")}
                for rule in self._worded.rules
            ],
            "has_expectations": bool(self._model.expectations),
            "warnings": [note.summary for note in self._notes],
        }

    @_as_json
    def rows(self, most: int | None = None) -> dict[str, Any]:
        """The rows in use, or an even sample of them: each one's number, its cells, and its side of any censoring."""
        if not (self._bound and self._seen):
            return {"numbers": [], "cells": {}, "observed": {}, "censored": {}}
        return self._as_rows(
            self._seen.subset(slice(None, None, math.ceil(self._bound.rows / (most or self._bound.rows))))
        )

    def _as_rows(self, seen: Observations) -> dict[str, Any]:
        assert self._bound
        model, values = self._bound.model, seen.values
        return {
            "numbers": seen.rows.tolist(),
            "cells": {key_of(v): [cell(v, x) for x in values[v.name].tolist()] for v in case_inputs(self._model)},
            "observed": {o.name: values[o.name].tolist() for o, _ in model.scored},
            "censored": {
                o.name: np.broadcast_to(censoring(model, law, values), len(seen.rows)).tolist()
                for o, law in model.scored
            },
        }

    @cached_property
    def _every_row(self) -> Observations | None:
        """The rows with those that an empty cell leaves out. A fit has only the others."""
        if not (self._bound and self._table and self._bound.rows != len(self._table.rows)):
            return self._seen
        variables = [replace(v, optional=True, clamp=True) for v in needed_variables(self._bound.model)]
        return select([(self._table, variables)]).observations[0]

    def row(self, number: int, file: int = 0) -> dict[str, Any] | None:
        """As `rows`, for the row of this number in one of the data's files, counted from 0. None if there is none."""
        seen = self._every_row
        if not (
            seen and 0 <= number < ROWS_APART and len(places := np.flatnonzero(seen.rows == file * ROWS_APART + number))
        ):
            return None
        found = self._as_rows(seen.subset(places[:1]))
        return json_object(
            {part: {key: own[0] for key, own in found[part].items()} for part in ("cells", "observed", "censored")}
        )

    @_as_json
    def expectations(self) -> dict[str, Any]:
        """Each EXPECT with its `verdict`, and its worst breach in words and as `cases`. This compiles the model."""
        keys = {v.name: key_of(v) for v in self._model.inputs}

        def told(each: Finding) -> dict[str, Any]:
            breach = each.counterexample or {}
            cases = filter(None, (breach.get("earlier"), breach.get("case")))
            keyed = [{keys[name]: x for name, x in case.items() if name in keys} for case in cases]
            return {"text": each.text, "verdict": each.verdict, "breach": breach.get("text"), "cases": keyed}

        return {"expectations": list(map(told, findings(self._source)))}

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
        found = {name: getattr(surface, name).tolist() for name in ("value", "error", "low", "high", "silent", "clash")}
        found |= {"output": ours.name, "word": word, "rival": None, "most_telling": None}
        if rival:
            twins = (o for o in rival._model.predicted if o.column == ours.column)
            theirs = next((o for o in twins if (word in o.words if word else not o.words)), None)
            if theirs is None:
                raise SettingError(f"{rival.name} does not predict {ours.name} in the terms that {self.name} does")
            other = maps.surface(rival._predictive, theirs, word, cases)
            found |= {"rival": other.value.tolist(), "rival_error": other.error.tolist()}
            found |= {"gap": maps.gaps(surface, other).tolist(), "most_telling": maps.most_telling(surface, other)}
        return found

    def __repr__(self) -> str:
        return f"<fuzzylang.Preview {self.name}>"


def _described(output: Output) -> dict[str, Any]:
    law = output.likelihood
    sizes = [law.argument(EXPOSURE), law.argument(TRIALS)] if law else []
    return {
        "name": output.name,
        "key": key_of(output),
        "range": output.range,
        "words": output.words,
        "formula": None if output.formula is None else spelt(output.formula),
        "likelihood": law and spelt_likelihood(law),
        "link": law.link if law else "identity",
        "measure": law.family.output if law else "mean",
        "per": next((spelt(size) for size in sizes if size not in (None, 1.0)), None),
        "is_chance": bool(law and law.family.is_binary),
        "is_grouped": bool(law and law.group),
        "is_derived": output.is_derived,
        "has_odds": output.has_odds,
    }


Found = tuple[Model | Fit, list[Path]]  # With the files behind it.


class Previews(ResultWithErrors):
    """A `Preview` of each of the sound `models`, the `errors` of the rest, and the `files` that could change them."""

    def __init__(
        self, models: list[Preview], errors: list[Diagnostic], files: Iterable[Path], passed_over: list[str]
    ) -> None:
        super().__init__([Verbatim([model.name for model in models])], {}, errors)
        self.passed_over = (
            passed_over  # A sentence for each file that `compare` would not rank, and its author might expect.
        )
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
    previews, parts, passed_over = [], _not_models(items, named, data), []
    for (source, files), model in zip(found, named, strict=True):
        with collecting(errors):
            if isinstance(source, Fit):
                previews.append(Preview(source.with_model(model), seed, files, source.notes))
            elif model.outputs and parts.isdisjoint(files[:1]):
                is_own = data_and_reading(data)[0] is None
                tried += (data_files := [model.data.path] if model.data and is_own else given)
                previews.append(_of_model(model, data, seed, [*files, *data_files], errors))
            elif not any(model.sources[0].sha256 == other.sha256 for each in named for other in each.sources[1:]):
                passed_over.append(
                    f"{model.name} has no rules and no formula, so there is nothing to show or to compare."
                )
    if not (previews or errors):
        with collecting(errors):
            require_rules(named[0])
    return Previews(previews, errors, tried, passed_over)


def _not_models(items: list[Any], models: Sequence[Model], data: Any) -> set[Path]:
    """The files with rules that others include, less those that `compare` would rank beside them."""
    included = {source.sha256 for model in models for source in model.sources[1:]}
    if not any(model.outputs and model.sources[0].sha256 in included for model in models) or any(map(is_fitted, items)):
        return set()
    parts = set(shared_parts([as_path(item) for item in items if not isinstance(item, Model)]))
    with suppress(FuzzylangError):
        parts -= {
            Path(bound.model.sources[0].name) for bound in study_for(items, {}, *data_and_reading(data)).bound_models
        }
    return parts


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


_TABLES: dict[object, Table] = {}  # The last few files read, so that saving a model does not read its data again.
_MOST_TABLES = 3


def _table_of(model: Model, data: Any) -> Table:
    given, reading = data_and_reading(data)
    paths = [model.data.path] if model.data and given is None else _data_files(data)
    if len(paths) != 1 or isinstance(given, list) or not paths[0].is_file():
        return tables_for([model], given, reading)[0]
    found = paths[0].stat()
    key = (
        str(paths[0]),
        found.st_ino,
        found.st_size,
        found.st_ctime_ns,
        found.st_mtime_ns,
        reading,
        model.data and model.data.reading,
    )
    _TABLES[key] = table = _TABLES.pop(key, None) or tables_for([model], given, reading)[0]
    for old in list(_TABLES)[:-_MOST_TABLES]:
        del _TABLES[old]
    return table


def _of_model(model: Model, data: Any, seed: int, files: list[Path], errors: list[Diagnostic]) -> Preview:
    has_data = bool(model.scored) and (data_and_reading(data)[0] is not None or model.data is not None)
    if has_data:
        with collecting(errors):
            study = bind([model], table := _table_of(model, data))
            return Preview(
                study.bound_models[0], seed, files, (*study.notes, *study.bound_models[0].model.warnings), table=table
            )
    return Preview(prune_unused(without_columns(model)), seed, files, model.warnings, has_errors=has_data)
