"""A fit as a fixed model, and an account of what that loses."""

import math
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Literal

from fuzzylang.analysis.typical import Distance, distances, typical_parameters
from fuzzylang.api.models import parse
from fuzzylang.api.results import Result
from fuzzylang.blocks import Paragraph
from fuzzylang.checking.checker import check
from fuzzylang.checking.loading import regather
from fuzzylang.comparison.doubts import require_estimate
from fuzzylang.diagnostics import FuzzylangError, count, error, number
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.diagnostics.settings import SettingError, by_front_end
from fuzzylang.fitting.fit import Fit
from fuzzylang.model.parts import Model
from fuzzylang.rewrite.freezing import frozen

Point = Literal["best", "typical"]


class Freezer:
    """It keeps what takes time to work out."""

    def __init__(self, fit: Fit) -> None:
        self._fit = fit
        self._measured: dict[Point, dict[str, Distance]] = {}

    @cached_property
    def _typical(self) -> dict[str, float]:
        require_estimate(self._fit, "find typical parameters in")
        return typical_parameters(self._fit)

    def _parameters(self, at: Point) -> dict[str, float]:
        if at not in ("best", "typical"):
            raise SettingError(f"a fit is frozen at 'best' or 'typical', not at {at!r}")
        if self._fit.log_evidence == -math.inf:
            raise FuzzylangError(error(f"there is no fit of {self._fit.name} to freeze", None, "see its warning"))
        return self._fit.best if at == "best" else self._typical

    def _distances(self, at: Point) -> dict[str, Distance]:
        """Empty if there is no estimate to measure from."""
        parameters = self._parameters(at)
        if at not in self._measured:
            self._measured[at] = distances(self._fit, parameters) if self._fit.has_estimate else {}
        return self._measured[at]

    def _sentences(self, at: Point) -> list[str]:
        kinds = {
            o.name: "chance of each category" if o.unordered else law.family.output
            for o, law in self._fit.case.model.scored
        }
        return [
            f"Its {kinds.get(name, 'value')} of {name} differs from the full fit's "
            f"by {number(far.rms, 2)} on a typical row (RMS) "
            f"and by {number(far.largest, 2)} at most, where predictions have a deviation of {number(far.spread, 2)}."
            for name, far in self._distances(at).items()
        ] or ["It gave no estimate, so these are only the best values that it had come across."]

    def model(self, at: Point) -> Model:
        fit, parameters = self._fit, self._parameters(at)
        written = check(regather(fit.case.model.sources), fit.name)  # With the parts that the fit had no need of.
        model_file, data_file = (
            Path(written.sources[0].name).name,
            " + ".join(Path(name).name for name in fit.case.observations.source.split(" + ")),
        )
        heading = [f"{model_file}, frozen at its {at} fit to {count(fit.rows, 'row')} of {data_file}."]
        if fit.status != "ok":
            heading.append(f"The fit was {fit.status}: {fit.reason}.")
        heading += paragraph(" ".join(self._sentences(at)))
        return parse(frozen(written, parameters, heading), fit.name)

    def distance(self, at: Point) -> Result:
        found = self._distances(at)
        sentences = [f"The model is frozen at the {at} fit."]
        sentences += self._sentences(at) if found else ["With no estimate, its distance from the full fit is unknown."]
        if at == "best" and any(far.rms > 1e-9 * far.spread for far in found.values()):
            nearer = ", ".join(number(far.rms, 2) for far in self._distances("typical").values())
            how = by_front_end("--freeze-at typical", "at='typical'")
            sentences.append(f"The recommended choice, {how}, differs by {nearer} (RMS).")
        content = {"at": at, "outputs": {name: asdict(far) for name, far in found.items()}}
        return Result([Paragraph(" ".join(sentences))], content)
