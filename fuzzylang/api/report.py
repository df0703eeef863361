"""Plots, and the HTML report."""

from pathlib import Path
from typing import Unpack

from matplotlib.figure import Figure

from fuzzylang.analysis.explanation import rule_worths
from fuzzylang.analysis.sensitivity import Axes
from fuzzylang.analysis.sensitivity import sensitivity as under_other_settings
from fuzzylang.api.arguments import FilePath, SamplingOptions, settings_from
from fuzzylang.api.fits import Fit, Fitted, Ranking, calibrations_of, comparison_of
from fuzzylang.comparison.fit_status import require_estimate, warn_unless_ok
from fuzzylang.files.ledger import one_run
from fuzzylang.files.writing import prepare_to_write, write_new
from fuzzylang.model.parts import Model
from fuzzylang.reporting import plots
from fuzzylang.reporting.page import Findings, leading, page


def plot(result: Ranking | Fit | Model, kind: str | None = None) -> Figure:
    """A ranking's evidences, a model's terms under its priors, or a fit's plot of the given kind.

    A fit's kinds are "observed" (the default), "validation", "inputs", "terms", "response" and "posterior".
    A ranking that was made with `sequence_by` also has "sequence".
    """
    kinds = [*plots.OF_A_FIT, *plots.OF_CALIBRATIONS]
    if isinstance(result, Ranking) and kind is None:
        return plots.ranking_plot(comparison_of(result).ranking)
    if isinstance(result, Ranking) and kind == "sequence":
        if not (sequence := comparison_of(result).sequence):
            raise ValueError("this ranking has no sequence; give compare a column as sequence_by")
        return plots.sequence_plot(sequence)
    if isinstance(result, Model) and kind in (None, "terms"):
        figure = plots.prior_terms_plot(result)
    elif isinstance(result, Fit) and (kind or "observed") in kinds:
        (record,) = comparison_of(result).ranking.models
        require_estimate(record, "plot")
        warn_unless_ok([record])
        if kind in plots.OF_CALIBRATIONS:
            figure = plots.OF_CALIBRATIONS[kind](calibrations_of(result))
        else:
            figure = plots.OF_A_FIT[kind or "observed"](record)
    elif isinstance(result, Fitted | Model):
        raise ValueError(f"a ranking or a model has one plot, and those of a fit are {', '.join(kinds)}")
    else:
        raise TypeError(f"plot takes a ranking, a fit or a model, not {type(result).__name__}")
    if figure is None:
        raise ValueError(f"{result.name} has no {kind or 'terms'} to plot")
    return figure


@one_run()
def report(
    result: Ranking | Fit,
    path: FilePath,
    *,
    force: bool = False,
    worth: bool = True,
    sensitivity: bool = False,
    **options: Unpack[SamplingOptions],
) -> None:
    """Write one HTML page that needs no network.

    `worth` fits the leading models without each of their rules, and `sensitivity` fits all under other settings.
    """
    if not isinstance(result, Fitted):
        raise TypeError(f"report takes a ranking or a fit, not {type(result).__name__}")
    comparison = comparison_of(result)
    prepare_to_write([Path(path)], force)
    ranking, settings = comparison.ranking, settings_from({"seed": result.seed, **options})
    findings = Findings(
        comparison.criteria,
        comparison.sequence,
        rule_worths(leading(ranking), settings) if worth else (),
        under_other_settings(ranking, Axes(), settings) if sensitivity and ranking.models[0].has_estimate else None,
    )
    write_new(Path(path), page(ranking, comparison.origin, findings), force)
