"""Planning a search, which checks everything and opens its journal, and then running it."""

import hashlib
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.prior_checks import outcome_checks
from fuzzylang.data.observations import Observations
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, count, error
from fuzzylang.fitting.cases import on_other_rows
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import Reading
from fuzzylang.sampling.interface import generator
from fuzzylang.searching.context import SearchContext, search_context
from fuzzylang.searching.findings import Findings, findings
from fuzzylang.searching.journal import Journal
from fuzzylang.searching.options import SearchOptions
from fuzzylang.searching.rounds import Search, initial_power, run
from fuzzylang.searching.tasks import Lead
from fuzzylang.searching.writing import model_text, require_replaceable, require_usable

_SEARCH_SHARE = 0.75  # Of the seconds. The rest is for the finalists' evidences.


@dataclass(frozen=True)
class SearchPlan:
    model: Model
    options: SearchOptions
    context: SearchContext
    test_rows: Observations | None
    data: tuple[Path, Reading] | None  # None if it is not in a file.
    journal: Journal
    notes: tuple[Diagnostic, ...]
    usage: tuple[str, ...]  # How many rows of each table are used.


def plan_search(
    model: Model, data: Any, reading: Reading, folder: Path, options: SearchOptions, seed: int
) -> SearchPlan:
    """Bind the data, set aside the test rows, and open the journal in `folder`."""
    context, study, table = search_context(model, data, reading, options, seed)
    case, test_rows, notes = context.case, None, (*study.notes, *outcome_checks(context.case))
    usage = study.usage
    if options.test:
        tested = on_other_rows([case], options.test)
        test_rows, notes = tested.cases[0].observations, (*notes, *tested.notes)
        usage += tested.usage
    elif options.holdout:
        hidden = np.sort(generator(seed, 9).permutation(case.rows)[: round(options.holdout * case.rows)])
        if not 1 <= len(hidden) <= case.rows - 2:
            message = f"{options.holdout:.0%} of {count(case.rows, 'row')} cannot be held out"
            raise FuzzylangError(error(message, None, "leave at least one row to test on, and two to search with"))
        test_rows, case = case.observations.subset(hidden), case.subset(np.setdiff1d(np.arange(case.rows), hidden))
    space = context.space
    about = [
        [source.text for source in model.sources],
        seed,
        space.max_rules,
        space.max_clauses,
        sorted(space.kept_labels),
    ]
    digest = hashlib.sha256(ascii(about).encode() + case.columns.tobytes() + case.observed.tobytes()).hexdigest()
    if data is table:
        reading = table.reading
    elif model.data and os.path.abspath(model.data.path) == os.path.abspath(table.name):
        reading = reading.over(model.data.reading)
    require_usable(folder)
    journal = Journal(folder, digest, options.force)
    require_replaceable(journal, options.force)
    file = (Path(table.name), reading) if table.is_file else None
    return SearchPlan(model, options, replace(context, case=case), test_rows, file, journal, notes, tuple(usage))


def run_search(plan: SearchPlan, settings: Settings, report: Callable[[Search], None]) -> Findings:
    """Search, and fit the finalists. The clock starts once the kernel is compiled."""
    options, context = plan.options, plan.context
    search = Search(context, plan.journal, settings.runner, report)
    search.null_log_likelihood = _null_log_likelihood(search)
    run(search, time.monotonic() + _SEARCH_SHARE * (options.seconds or math.inf), options.candidates or math.inf)
    return findings(search, settings, options.best, plan.test_rows)


def result_texts(plan: SearchPlan, found: Findings, folder: Path) -> dict[str, str]:
    """Each result's .fbl text by name, with a DATA line that leads from `folder`."""
    return {model.name: model_text(plan.model, plan.context.space, model, plan.data, folder) for model in found.models}


def _null_log_likelihood(search: Search) -> float:
    (no_rules,) = search.screened([Lead((), (), initial_power(search))], 0)
    assert no_rules
    return no_rules.log_likelihood
