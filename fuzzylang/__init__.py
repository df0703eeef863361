"""Rank experts' fuzzy rule bases by their Bayesian evidence.

The names in `__all__` are the public API; everything else is private. They are imported on first
use, so that the command line starts without NumPy or Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fuzzylang.api import compare, compile, fit, load, parse, plot, read_data
    from fuzzylang.comparison.ranking import Ranking
    from fuzzylang.compiler.kernel import Kernel
    from fuzzylang.diagnostics import FuzzylangError
    from fuzzylang.estimators import FuzzyClassifier, FuzzyRegressor
    from fuzzylang.fitting.fit import Fit
    from fuzzylang.model.parts import Model
    from fuzzylang.sampling.samplers import Nestle

__all__ = [
    "Fit",
    "FuzzyClassifier",
    "FuzzyRegressor",
    "FuzzylangError",
    "Kernel",
    "Model",
    "Nestle",
    "Ranking",
    "compare",
    "compile",
    "fit",
    "load",
    "parse",
    "plot",
    "read_data",
]

_HOMES = {
    "Fit": "fitting.fit",
    "FuzzyClassifier": "estimators",
    "FuzzyRegressor": "estimators",
    "FuzzylangError": "diagnostics",
    "Kernel": "compiler.kernel",
    "Model": "model.parts",
    "Nestle": "sampling.samplers",
    "Ranking": "comparison.ranking",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'fuzzylang' has no attribute {name!r}")
    return getattr(import_module(f"fuzzylang.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
