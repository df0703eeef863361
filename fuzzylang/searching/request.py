"""A search from the user's file to the files of its results."""

import hashlib
import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.prior_checks import outcome_checks
from fuzzylang.data.observations import Observations
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, count, error
from fuzzylang.fitting.cases import on_other_rows
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import Reading
from fuzzylang.sampling.interface import generator
from fuzzylang.searching.findings import Findings, findings
from fuzzylang.searching.journal import Journal
from fuzzylang.searching.rounds import Search, hottest, run
from fuzzylang.searching.setting import Setting, Wishes, setting_for
from fuzzylang.searching.tasks import Lead
from fuzzylang.searching.writing import model_text, require_room, write_results

_SEARCHING = 0.75  # Of the seconds. The rest is for weighing the finalists.


@dataclass(frozen=True)
class Request:
    folder: Path
    wishes: Wishes
    seconds: float | None = None
    candidates: int | None = None
    best: int = 5
    holdout: float | None = None
    test: Table | None = None
    force: bool = False


@dataclass(frozen=True)
class Prepared:
    model: Model
    request: Request
    setting: Setting
    unseen: Observations | None
    data: tuple[Path, Reading]
    journal: Journal
    notes: tuple[Diagnostic, ...]


def prepare(model: Model, data: Path | None, reading: Reading, request: Request, seed: int) -> Prepared:
    setting, study, table = setting_for(model, data, reading, request.wishes, seed)
    case, unseen, notes = setting.case, None, (*study.notes, *outcome_checks(setting.case))
    if request.test:
        tested = on_other_rows([case], request.test)
        unseen, notes = tested.cases[0].observations, (*notes, *tested.notes)
    elif request.holdout:
        hidden = np.sort(generator(seed, 9).permutation(case.rows)[: round(request.holdout * case.rows)])
        if not 1 <= len(hidden) <= case.rows - 2:
            message = f"{request.holdout:.0%} of {count(case.rows, 'row')} cannot be held out"
            raise FuzzylangError(error(message, None, "leave at least one row to test on, and two to search with"))
        unseen, case = case.observations.subset(hidden), case.subset(np.setdiff1d(np.arange(case.rows), hidden))
    space = setting.space
    about = [
        [source.text for source in model.sources],
        seed,
        space.max_rules,
        space.max_clauses,
        sorted(space.kept_labels),
    ]
    digest = hashlib.sha256(ascii(about).encode() + case.columns.tobytes() + case.observed.tobytes()).hexdigest()
    if model.data and os.path.abspath(model.data.path) == os.path.abspath(table.name):
        reading = reading.over(model.data.reading)
    journal = Journal(request.folder, digest, request.force)
    require_room(journal, request.force)
    return Prepared(model, request, replace(setting, case=case), unseen, (Path(table.name), reading), journal, notes)


def carry_out(prepared: Prepared, settings: Settings, report: Callable[[Search], None]) -> tuple[Findings, list[Path]]:
    """The clock starts once the kernel is compiled."""
    request, setting = prepared.request, prepared.setting
    search = Search(setting, prepared.journal, settings.runner, report)
    search.floor = _floor(search)
    run(search, time.monotonic() + _SEARCHING * (request.seconds or math.inf), request.candidates or math.inf)
    found = findings(search, settings, request.best, prepared.unseen)
    texts = {m.name: model_text(prepared.model, setting.space, m, prepared.data, request.folder) for m in found.models}
    return found, write_results(texts, prepared.journal, request.force)


def _floor(search: Search) -> float:
    (bare,) = search.screened([Lead((), (), hottest(search))], 0)
    assert bare
    return bare.height
