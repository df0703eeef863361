"""Warnings, errors and advice for a fit whose evidence is unreliable, unfinished or without an estimate."""

import sys
import traceback
import warnings
from collections.abc import Iterable, Sequence

from fuzzylang.diagnostics import Diagnostic, FuzzylangError, FuzzylangWarning, error, listing, warning
from fuzzylang.diagnostics.settings import setting
from fuzzylang.fitting.fit import Fit


def what_would_help() -> str:
    return (
        f"allow it longer with {setting('time_limit')}, ask for less with {setting('precision')}, or give it more cores"
    )


def account(fit: Fit) -> str:
    return f"the evidence is {fit.status}{'' if fit.has_estimate else ', with no estimate'}: {fit.reason}"


def remedy(fit: Fit) -> str:
    if not fit.has_estimate:
        return what_would_help()
    if fit.status == "unfinished":
        return f"allow it longer with {setting('time_limit')}, or ask for less with {setting('precision')}"
    return "do not rank by this figure; narrow the priors or simplify the model, and compare other seeds"


def without_estimate(fits: Iterable[Fit]) -> str:
    """The names of the fits that have no estimate, as one phrase, or "" if there are none."""
    return listing((fit.name for fit in fits if not fit.has_estimate), "and", most=4)


def warn_unless_ok(fits: Iterable[Fit]) -> None:
    for fit in fits:
        if fit.status != "ok":
            advice = fit.notes[0].remedy if fit.notes else remedy(fit)
            text = warning(account(fit), None, advice).summary
            warnings.warn(f"{fit.name}: {text}", FuzzylangWarning, stacklevel=_callers_level())


def _callers_level() -> int:
    """The `stacklevel` of the user's own line: the first outside this package and the decorators around it."""
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return next((k for k, name in enumerate(modules, 1) if name.split(".")[0] not in ("fuzzylang", "contextlib")), 1)


def require_estimate(fit: Fit, purpose: str) -> None:
    """Raise an error if the fit has no estimate. `purpose` completes "so there is nothing to"."""
    if not fit.has_estimate:
        message = f"{fit.name} has no estimate ({fit.reason}), so there is nothing to {purpose}"
        raise FuzzylangError(error(message, None, f"fit it again: {what_would_help()}"))


def left_out(fits: Sequence[Fit]) -> list[Diagnostic]:
    """The warning of an analysis that goes on with the models that have an estimate."""
    names = without_estimate(fits)
    message = f"this leaves out {names}, for which there is no estimate, and which may yet prove the best"
    return [warning(message, None, what_would_help())] if names else []
