"""Looking for better rules."""

import math
import warnings
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Unpack

from fuzzylang.api.arguments import (
    FilePath,
    ModelOrPath,
    SamplingOptions,
    as_list,
    as_models,
    data_and_reading,
    require_within,
    settings_from,
)
from fuzzylang.api.models import load, parse
from fuzzylang.api.monitor import Monitor, announce, current_monitor
from fuzzylang.api.results import TableResult, Unwritten
from fuzzylang.data.sources import read_table
from fuzzylang.diagnostics import Diagnostic, FuzzylangWarning, collecting, count, raise_errors, warning
from fuzzylang.diagnostics.settings import SettingError, setting
from fuzzylang.files.ledger import one_run
from fuzzylang.model import limits
from fuzzylang.model.parts import Model
from fuzzylang.native import is_cached
from fuzzylang.searching.subject import SearchOptions

if TYPE_CHECKING:
    from fuzzylang.searching.stage import Leader

_DEFAULT_SECONDS = 60.0


class SearchResult(TableResult):
    models: list[Model]  # Best first. Their figures are in `to_dataframe()` and `to_dict()`.


@one_run()
def search(
    model: ModelOrPath | Iterable[ModelOrPath],
    data: Any = None,
    *,
    out: FilePath | None = None,
    seconds: float | None = None,
    candidates: int | None = None,
    best: int = 5,
    max_rules: int | None = None,
    max_clauses: int | None = None,
    keep: str | Iterable[str] | None = None,
    words: bool = False,
    new_terms: bool = False,
    chains: int | None = None,
    holdout: float | None = None,
    test: Any = None,
    force: bool = False,
    **options: Unpack[SamplingOptions],
) -> SearchResult:
    """Look for better rules than a model's, for up to about `seconds` (60) or over so many `candidates`.

    If its output ADJUSTS a start, they are adjustments. Of several models, or a folder, it finds the best selection.
    With a folder as `out`, the best are written there, and a search that was stopped resumes from it.
    `words` keeps conclusions to the output's words, and `new_terms` lets the search replace the author's terms.
    """
    settings, monitor = settings_from(options), current_monitor()
    asked = SearchOptions(
        max_rules=max_rules,
        max_clauses=max_clauses,
        keep=tuple(as_list(keep)),
        words=words,
        new_terms=new_terms,
        chains=chains,
        seconds=_DEFAULT_SECONDS if seconds is None and candidates is None else seconds,
        candidates=candidates,
        best=best,
        holdout=holdout,
        test=None if test is None else read_table(*data_and_reading(test)),
        force=force,
    )
    _require_sense(asked)
    first, *others = _authors(model, monitor)
    from fuzzylang.searching.plan import plan_search, run_search
    from fuzzylang.searching.subject import model_text, write_results
    from fuzzylang.searching.summary import SearchSummary

    with TemporaryDirectory() if out is None else nullcontext(out) as folder:
        plan = plan_search(first, *data_and_reading(data), Path(folder), asked, settings.seed, others)
        announce(*plan.usage)
        monitor.tell(*plan.notes)
        if done := plan.journal.candidates:
            monitor.note(f"Resuming from {plan.journal.path}, which holds {count(done, 'finished candidate')}.")
        if lines := plan.journal.damaged:
            monitor.note(f"Passing over {count(lines, 'damaged line')} of {plan.journal.path}.")
        if plan.words and not is_cached("fuzzylang.searching.words.annealing.anneal"):
            monitor.compiling()
        found = run_search(plan, settings, _announcer(monitor))
    texts = {each.name: model_text(plan.subject, each, plan.data, Path(out or "")) for each in found.models}
    paths: list[Path] = []
    errors: list[Diagnostic] = []
    with collecting(errors):
        paths = [] if out is None else write_results(texts, plan.journal, force)
    for finalist in (*found.models, found.start):
        if finalist and finalist.status != "ok":
            warnings.warn(f"{finalist.name}: the evidence is {finalist.status}", FuzzylangWarning, stacklevel=3)
    summary = SearchSummary(plan, found, paths)
    result = SearchResult(list(summary.blocks()), content := summary.json(), content["models"], plan.notes)
    result.models = [load(path) for path in paths] or [parse(text, name) for name, text in texts.items()]
    if errors:
        raise Unwritten(result, *errors)
    return result


def _authors(given: ModelOrPath | Iterable[ModelOrPath], monitor: Monitor) -> list[Model]:
    """The models to search from. Among several, those with no rules for an output have nothing to pool."""
    models, errors = as_models(as_list(given))
    raise_errors(errors)
    ruled = [model for model in models if any(model.rules_for(output) for output, _ in model.scored)]
    for model in (model for model in models if ruled and model.scored and model not in ruled):
        monitor.tell(
            warning(
                f"{model.name} is a formula, so it has no rules to pool",
                model.sources[0].name,
                "compare it with the results",
            )
        )
    if not ruled and len(models) > 1:
        raise SettingError("none of these files has rules to pool: to search from variables alone, name one file")
    return ruled or models


def _require_sense(asked: SearchOptions) -> None:
    require_within("seconds", asked.seconds, 0.1, math.inf)
    require_within("candidates", asked.candidates, 1, math.inf)
    require_within("chains", asked.chains, 1, 1024)
    if asked.new_terms and (asked.words or asked.keep):
        others = f"{setting('words', True)} or {setting('keep')}"
        raise SettingError(f"{setting('new_terms', True)} cannot go with {others}, which keep the terms as written")
    require_within("best", asked.best, 1, 50)
    require_within("max_rules", asked.max_rules, 1, limits.SEARCHED_RULES)
    require_within("max_clauses", asked.max_clauses, 1, limits.SEARCHED_CLAUSES)
    if asked.holdout is not None and (asked.test or not 0 < asked.holdout < 1):
        raise SettingError(
            f"{setting('holdout')} takes a share between 0 and 1, such as 0.25, and no {setting('test')}"
        )


def _announcer(monitor: Monitor) -> Callable[["Leader"], None]:
    """A progress callback that announces each leader that is more than a nat ahead of the last one announced."""
    announced = -1e100

    def on_progress(leader: "Leader") -> None:
        nonlocal announced
        monitor.headline = f"[{count(leader.candidates, 'candidate')}]"
        if leader.score > announced + 1:
            announced = leader.score
            monitor.note(str(leader))

    return on_progress
