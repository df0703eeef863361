"""A fit as C or Python that gives intervals."""

from pathlib import Path

from fuzzylang.api.arguments import require_within
from fuzzylang.api.fits import Fitted, comparison_of
from fuzzylang.api.results import Result
from fuzzylang.blocks import Verbatim
from fuzzylang.comparison.doubts import require_estimate, warn_unless_ok
from fuzzylang.comparison.saved import is_saved, read_saved
from fuzzylang.diagnostics import FuzzylangError, count, error, listing
from fuzzylang.diagnostics.settings import by_front_end
from fuzzylang.files.writing import prepare_to_write, write_all
from fuzzylang.fitting.exporting import caveats, with_draws
from fuzzylang.formats.conversion import files_of
from fuzzylang.model.usage import for_prediction

DRAWS, MOST_DRAWS = 200, 4000


def is_fit(source: object) -> bool:
    return isinstance(source, Fitted) or (isinstance(source, Path) and is_saved(source))


def convert_fit(source: Fitted | Path, target: Path, draws: int | None, force: bool) -> Result:
    require_within("draws", draws, 2, MOST_DRAWS)
    if target.suffix.lower() not in (".c", ".py"):
        freezing = by_front_end("fit --freeze FILE --freeze-at typical", "freeze('typical')")
        remedy = f"for any other format, make a fixed model with {freezing}, and convert that"
        raise FuzzylangError(error(f"a fit converts only to .c or .py, not to {target}", None, remedy))
    paths = files_of(target)
    prepare_to_write(paths, force)
    fit, *others = (comparison_of(source).ranking if isinstance(source, Fitted) else read_saved(source)[0]).models
    if others:
        remedy = by_front_end("save one alone, with fit --save", "give one of them, such as ranking.models[0]")
        raise FuzzylangError(
            error(f"this is a ranking of {len(others) + 1} models, and an export holds one", None, remedy)
        )
    require_estimate(fit, "draw from")
    if not fit.has_posterior:
        raise FuzzylangError(error(f"the data are impossible under {fit.name}", None, "see the warning of its fit"))
    warn_unless_ok([fit])
    write_all(dict(zip(paths, with_draws(fit, target, draws or DRAWS), strict=True)), force)
    model = for_prediction(fit.case.model)
    notes = [*(fit.notes[:1] if fit.status != "ok" else ()), *caveats(fit.case.model)]
    parts = [count(len(model.inputs), "input"), count(len(model.predicted), "output"), count(draws or DRAWS, "draw")]
    content = {"files": list(map(str, paths)), "draws": draws or DRAWS, "warnings": [note.summary for note in notes]}
    return Result([Verbatim([f"Wrote {listing(paths, 'and')}: {listing(parts, 'and')}."])], content, notes)
