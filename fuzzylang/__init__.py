"""Rank experts' fuzzy rule bases by their Bayesian evidence.

The names in `__all__` are the public API; everything else is private. They are imported on first
use, so that the command line starts without NumPy or Numba.
"""

TYPE_CHECKING = False  # Importing typing would leave some milliseconds in which Ctrl-C gives a traceback.

if TYPE_CHECKING:
    from fuzzylang.api.analyses import diff, explain, power, predict, sensitivity
    from fuzzylang.api.compare import compare, fit, load_fit
    from fuzzylang.api.convert import convert
    from fuzzylang.api.evaluate import check, evaluate, simulate
    from fuzzylang.api.fits import Fit, Ranking
    from fuzzylang.api.init import init
    from fuzzylang.api.models import compile, fmt, load, parse, read_data
    from fuzzylang.api.preview import Preview, preview
    from fuzzylang.api.report import plot, report
    from fuzzylang.api.results import Result
    from fuzzylang.api.search import search
    from fuzzylang.compiler.kernel import Kernel
    from fuzzylang.diagnostics import FuzzylangError, FuzzylangWarning
    from fuzzylang.estimators import FuzzyClassifier, FuzzyRegressor
    from fuzzylang.model.parts import Model
    from fuzzylang.sampling.samplers import Nestle
    from fuzzylang.viewing import view

__all__ = [
    "Fit",
    "FuzzyClassifier",
    "FuzzyRegressor",
    "FuzzylangError",
    "FuzzylangWarning",
    "Kernel",
    "Model",
    "Nestle",
    "Preview",
    "Ranking",
    "Result",
    "check",
    "compare",
    "compile",
    "convert",
    "diff",
    "evaluate",
    "explain",
    "fit",
    "fmt",
    "init",
    "load",
    "load_fit",
    "parse",
    "plot",
    "power",
    "predict",
    "preview",
    "read_data",
    "report",
    "search",
    "sensitivity",
    "simulate",
    "view",
]

_MODULES = {
    "api.analyses": ["diff", "explain", "power", "predict", "sensitivity"],
    "api.compare": ["compare", "fit", "load_fit"],
    "api.convert": ["convert"],
    "api.evaluate": ["check", "evaluate", "simulate"],
    "api.fits": ["Fit", "Ranking"],
    "api.init": ["init"],
    "api.models": ["compile", "fmt", "load", "parse", "read_data"],
    "api.preview": ["Preview", "preview"],
    "api.report": ["plot", "report"],
    "api.results": ["Result"],
    "api.search": ["search"],
    "compiler.kernel": ["Kernel"],
    "diagnostics": ["FuzzylangError", "FuzzylangWarning"],
    "estimators": ["FuzzyClassifier", "FuzzyRegressor"],
    "model.parts": ["Model"],
    "sampling.samplers": ["Nestle"],
    "viewing": ["view"],
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"fuzzylang.{module}"), name)
    raise AttributeError(f"module 'fuzzylang' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
