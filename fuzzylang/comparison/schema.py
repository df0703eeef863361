"""Validation of a saved fit's manifest and contents. Each check raises ValueError, which says what is wrong.

Formats 1 and 2 have no checksum, so these are all that stands between an edit and compiled code.
"""

import math
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from fuzzylang.diagnostics import raise_errors
from fuzzylang.fitting.binding import needed_variables, require_fairness
from fuzzylang.fitting.faults import outcome_faults
from fuzzylang.fitting.fit import Fit
from fuzzylang.model import limits
from fuzzylang.model.usage import value_limits
from fuzzylang.sampling.interface import Status

# A shape is a type, a list of one shape, a tuple of shapes, a set of words, {str: shape}, or keys with their shapes.
_NOTES = [(str, str, str)]
_ENTRY = {
    **dict.fromkeys(("name", "data", "rows", "weights", "reason"), str),
    **dict.fromkeys(("log_evidence", "log_evidence_error", "information"), str),
    **{key: {str: str} for key in ("values", "best", "samples", "stacked")},
    "percent": {str: {"whole", "fraction"}},
    "groups": {str: float},
    "weight": float,
    "sources": [{"name": str, "text": str, "sha256": str}],
    "seed": int,
    "calls": int,
    "status": set(get_args(Status)),
    "warnings": _NOTES,
}
_MANIFEST = {
    "command": str,
    "versions": {str: str},
    "holds": {"fit", "ranking"},
    "files": [(str, str)],
    "dropped": [{"rows": [int], "reason": str}],
    "warnings": _NOTES,
    "models": [_ENTRY],
    "baselines": [_ENTRY],
}


def require_sound_manifest(manifest: Any) -> None:
    _require_shape(manifest, _MANIFEST, "manifest")
    if not manifest["models"]:
        raise ValueError("it holds no model")


def _require_shape(value: Any, shape: Any, where: str) -> None:
    parts: list[tuple[Any, Any]]  # Each key or index, and its shape.
    match shape, value:
        case list(), list():
            parts = [(k, shape[0]) for k in range(len(value))]
        case tuple(), list() if len(value) == len(shape):
            parts = list(enumerate(shape))
        case dict(), dict() if str in shape:
            parts = [(key, shape[str]) for key in value]
        case dict(), dict():
            parts = list(shape.items())
        case set(), str() if value in shape:
            return
        case type(), _ if type(value) is shape or (shape is float and type(value) is int):
            return
        case _:
            raise ValueError(f"{where} has a value of the wrong kind")
    for key, part in parts:
        if isinstance(value, dict) and key not in value:
            raise ValueError(f"{where} has no {key}")
        _require_shape(value[key], part, f"{where}/{key}")


def require_sound_fits(models: Sequence[Fit], baselines: Sequence[Fit]) -> None:
    checks = {"rows": _has_sound_rows, "figures": _has_sound_figures, "samples": _has_sound_samples}
    for fit in (*models, *baselines):
        for part, is_sound in checks.items():
            if not is_sound(fit):
                raise ValueError(f"the {part} of {fit.name} are not those of a fit")
        if not np.array_equal(fit.bound.observations.rows, models[0].bound.observations.rows):
            raise ValueError("its models have different rows")
    raise_errors(fault for fit in models for fault in outcome_faults(fit.model, fit.bound.observations))
    require_fairness([fit.bound for fit in models])


def _has_sound_rows(fit: Fit) -> bool:
    model, seen = fit.model, fit.bound.observations
    if not fit.rows or any(len(values) != fit.rows or np.isinf(values).any() for values in seen.values.values()):
        return False
    values, (low, high) = seen.stacked(needed_variables(model)), np.reshape(value_limits(model), (-1, 2)).T
    return not ((low > values.T) | (high < values.T)).any()


def _has_sound_figures(fit: Fit) -> bool:
    is_counted = fit.seed >= 0 and fit.calls >= 0 and limits.LEAST_WEIGHT <= fit.model.weight <= 1e100
    is_a_number = fit.log_evidence < math.inf and 0 <= fit.log_evidence_error < math.inf
    return is_counted and (is_a_number or fit.status != "ok")


def _has_sound_samples(fit: Fit) -> bool:
    if not fit.has_posterior:
        return True
    for parameter in fit.model.parameters:
        (low, high), values = parameter.prior.support, fit.samples[parameter.name]
        slack = 1e-9 * max((abs(end) for end in (low, high) if math.isfinite(end)), default=0.0)  # For rounding.
        if math.isnan(fit.best[parameter.name]) or not ((low - slack <= values) & (values <= high + slack)).all():
            return False
    return bool(((fit.weights >= 0) & (fit.weights <= 1 + 1e-9)).all() and abs(fit.weights.sum() - 1) < 1e-6)
