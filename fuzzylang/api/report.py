"""Plots, and the HTML report."""

from pathlib import Path

from matplotlib.figure import Figure

from fuzzylang.api.arguments import FilePath
from fuzzylang.api.fits import Fit, Fitted, Ranking, comparison_of
from fuzzylang.comparison.doubts import require_estimate, warn_unless_ok
from fuzzylang.files.writing import prepare_to_write, write_new
from fuzzylang.model.parts import Model
from fuzzylang.reporting import plots
from fuzzylang.reporting.page import page


def plot(result: Ranking | Fit | Model, kind: str | None = None) -> Figure:
    """A ranking's evidences, a model's terms under its priors, or a fit's plot of the given kind.

    The kinds are "observed" (the default), "terms", "response" and "posterior".
    """
    if isinstance(result, Ranking) and kind is None:
        return plots.ranking_plot(comparison_of(result).ranking)
    if isinstance(result, Model) and kind in (None, "terms"):
        figure = plots.prior_terms_plot(result)
    elif isinstance(result, Fit) and (kind or "observed") in plots.OF_A_FIT:
        (record,) = comparison_of(result).ranking.models
        require_estimate(record, "plot")
        warn_unless_ok([record])
        figure = plots.OF_A_FIT[kind or "observed"](record)
    elif isinstance(result, Fitted | Model):
        raise ValueError(f"a ranking or a model has one plot, and those of a fit are {', '.join(plots.OF_A_FIT)}")
    else:
        raise TypeError(f"plot takes a ranking, a fit or a model, not {type(result).__name__}")
    if figure is None:
        raise ValueError(f"{result.name} has no {kind or 'terms'} to plot")
    return figure


def report(result: Ranking | Fit, path: FilePath, *, force: bool = False) -> None:
    """Write one HTML page that needs no network."""
    if not isinstance(result, Fitted):
        raise TypeError(f"report takes a ranking or a fit, not {type(result).__name__}")
    prepare_to_write([Path(path)], force)
    comparison = comparison_of(result)
    write_new(Path(path), page(comparison.ranking, comparison.origin, comparison.criteria), force)
