"""A model or a fit that answers questions at once, with nothing sampled or compiled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, ParamSpec

import numpy as np

from fuzzylang.analysis import beliefs, maps, reasoning
from fuzzylang.analysis.explanation import rule_text
from fuzzylang.analysis.fields import Cell, case_inputs, cell, fields, input_values, key_of, refusals
from fuzzylang.checking.spelling import spelt, spelt_likelihood
from fuzzylang.diagnostics import Diagnostic, listing
from fuzzylang.diagnostics.settings import SettingError
from fuzzylang.fitting.cases import Case
from fuzzylang.fitting.fit import Fit
from fuzzylang.fitting.new_rows import uncensored
from fuzzylang.fitting.predictive import Predictive
from fuzzylang.graph.evaluation import censoring
from fuzzylang.model.parts import Model, Output
from fuzzylang.reporting.serialize import json_object

P = ParamSpec("P")

_DRAWS = 512
_MOST_CASES = 10_000


def _as_json(method: Callable[P, dict[str, Any]]) -> Callable[P, dict[str, Any]]:
    """Wide priors overflow, and what is not finite becomes None."""

    @wraps(method)
    def quietly(*args: P.args, **kwargs: P.kwargs) -> dict[str, Any]:
        with np.errstate(all="ignore"):
            return json_object(method(*args, **kwargs))

    return quietly


class Preview:
    """One of the `models` of `fuzzylang.preview`. It speaks for the posterior of a fit, and otherwise for the prior.

    Each method returns strict JSON. A case is a dict with a number, a word or None for the `key` of each field.
    """

    def __init__(
        self,
        source: Model | Case | Fit,
        seed: int,
        files: Sequence[Path] = (),
        notes: Sequence[Diagnostic] = (),
        has_errors: bool = False,
    ) -> None:
        fit, bound = (source, source.case) if isinstance(source, Fit) else (None, source)
        self._case = bound if isinstance(bound, Case) else None
        self._seen = self._case.observations if self._case else None
        self._model = model = uncensored(bound if isinstance(bound, Model) else bound.model)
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
        return [reasoning.written_clauses(self._model, rule) for rule in self._model.rules]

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
        if not (self._case and self._seen):
            return {"numbers": [], "cells": {}, "observed": {}, "censored": {}}
        model, values, size = self._case.model, self._seen.values, self._case.rows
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
        found = {"refused": [], "answers": [reasoning.answer(response, output) for output in outputs]}
        if steps:
            found["rules"] = reasoning.firing(response, self._clauses)
            found["combined"] = [reasoning.combination(response, output) for output in outputs]
        return found

    @_as_json
    def beliefs(self) -> dict[str, Any]:
        """The words, the parameters and the possible outcomes, under the prior and under any posterior."""
        exact = {}
        if self._case:
            for (output, law), y in zip(self._case.model.scored, self._case.observed, strict=True):
                sides = censoring(self._case.model, law, self._case.observations.values)
                exact[output.name] = y[np.broadcast_to(sides == 0, len(y))]
        return {
            "words": beliefs.words(self._stages, self._seen),
            "parameters": beliefs.parameters(self._stages),
            "outcomes": beliefs.possible_outcomes(self._stages, self._seen, exact),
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
        ours = self._model.scored[0][0] if output is None else outputs[output]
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
    }
