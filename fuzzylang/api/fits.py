"""The public `Fit` and `Ranking`, which expose the stable part of the internal records, and the freezing of a fit."""

import math
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from fuzzylang.analysis.calibration import Calibration
from fuzzylang.analysis.criteria import Criteria, calibrations
from fuzzylang.analysis.outturn import Outturn
from fuzzylang.analysis.point_estimate import Distance, distances, typical_parameters
from fuzzylang.api.arguments import FilePath
from fuzzylang.api.models import parse
from fuzzylang.api.results import Result, Shown
from fuzzylang.blocks import Block, Paragraph, attributes
from fuzzylang.checking.checker import as_written
from fuzzylang.comparison.expectations import broken, expectations_json, findings
from fuzzylang.comparison.fit_status import require_estimate, warn_unless_ok
from fuzzylang.comparison.number_format import NO_ESTIMATE
from fuzzylang.comparison.ranking import Ranked, rank
from fuzzylang.comparison.ranking import Ranking as RankingRecord
from fuzzylang.comparison.ranking_table import EVIDENCE_KEYS, RANK_KEYS, Changes, FitSummary, RankingTable
from fuzzylang.comparison.saved import Origin, packed
from fuzzylang.comparison.warnings import ranking_warnings, relevant_warnings
from fuzzylang.diagnostics import FuzzylangError, count, error, number, raise_errors
from fuzzylang.diagnostics.layout import paragraph
from fuzzylang.diagnostics.settings import SettingError, by_front_end, require
from fuzzylang.files.ledger import inputs_so_far, note_input, one_run
from fuzzylang.files.writing import write_new
from fuzzylang.fitting import interchange
from fuzzylang.fitting.fit import Fit as FitRecord
from fuzzylang.model.parts import Model
from fuzzylang.reporting.serialize import json_object
from fuzzylang.rewrite.freezing import frozen

if TYPE_CHECKING:
    from fuzzylang.analysis.sequence import EvidenceSequence

Point = Literal["best", "typical"]


R = TypeVar("R", bound=Result)


def verdict_json(ranking: RankingRecord) -> dict[str, Any]:
    return {"ranking": attributes(ranking, "conclusion", "beats_baselines")}


def with_verdict(ranking: RankingRecord, kind: type[R], blocks: list[Block], content: dict[str, Any], *rest: Any) -> R:
    """A result that closes with the verdict of the ranking that it was made from."""
    closing = [Paragraph(f"The ranking: {ranking.verdict}", "key")] if ranking.verdict else []
    return kind([*blocks, *closing], content | verdict_json(ranking), *rest)


class Freezer:
    """Fixes a fit's parameters at a point estimate. It caches the typical parameters and distances, which are slow."""

    def __init__(self, fit: FitRecord, verdict: str) -> None:
        self._fit, self._verdict = fit, verdict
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
        """Each output's distance from the posterior mean when frozen `at` a point. Empty if there is no estimate."""
        parameters = self._parameters(at)
        if at not in self._measured:
            self._measured[at] = distances(self._fit, parameters) if self._fit.has_estimate else {}
        return self._measured[at]

    def _sentences(self, at: Point) -> list[str]:
        kinds = {
            o.name: "chance of each category" if o.unordered else law.family.output
            for o, law in self._fit.bound.model.scored
        }
        return [
            f"Its {kinds.get(name, 'value')} of {name} differs from the full fit's "
            f"by {number(far.rms, 2)} on a typical row (RMS) "
            f"and by {number(far.largest, 2)} at most, where predictions have a deviation of {number(far.spread, 2)}."
            for name, far in self._distances(at).items()
        ] or ["It gave no estimate, so these are only the best values that it had come across."]

    def model(self, at: Point) -> Model:
        fit, parameters = self._fit, self._parameters(at)
        written = as_written(fit.model)
        model_file, data_file = (
            Path(written.sources[0].name).name,
            " + ".join(Path(name).name for name in fit.bound.observations.source.split(" + ")),
        )
        heading = [f"{model_file}, frozen at its {at} fit to {count(fit.rows, 'row')} of {data_file}."]
        if fit.status != "ok":
            heading.append(f"The fit was {fit.status}: {fit.reason}.")
        heading += paragraph(" ".join([*self._sentences(at), self._verdict]).strip())
        fixed = parse(frozen(written, parameters, heading), fit.name)
        remedy = "it is not frozen; give the rules' changes a direction, or priors that rule this out, and fit again"
        raise_errors(broken(written, findings(fixed), remedy))
        return fixed

    def distance(self, at: Point) -> Result:
        found = self._distances(at)
        sentences = [f"The model is frozen at the {at} fit."]
        sentences += self._sentences(at) if found else ["With no estimate, its distance from the full fit is unknown."]
        if at == "best" and any(far.rms > 1e-9 * far.spread for far in found.values()):
            nearer = ", ".join(number(far.rms, 2) for far in self._distances("typical").values())
            how = by_front_end("--freeze-at typical", "at='typical'")
            sentences.append(f"The default, {how}, differs by {nearer} (RMS).")
        content = {"at": at, "outputs": {name: asdict(far) for name, far in found.items()}}
        return Result([Paragraph(" ".join(sentences))], content)


@dataclass(frozen=True)
class Comparison:
    """The internal records behind a public ranking, or behind a fit taken as a ranking of one."""

    ranking: RankingRecord
    origin: Origin
    criteria: Criteria | None = None
    changes: Changes | None = None  # Since the fit whose models these are.
    sequence: "EvidenceSequence | None" = None
    outturns: tuple[Outturn, ...] = ()  # Of the rows that an update added.


class Fitted(Shown):
    """The base class of `Fit` and `Ranking`."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison, self._inputs = comparison, inputs_so_far()
        self.rows, self.seed = comparison.ranking.rows, comparison.ranking.seed

    def save(self, path: FilePath, *, force: bool = False) -> None:
        """Write the models, the data and the samples to one file, for `load_fit` and for the commands."""
        content = packed(self._comparison.ranking, self._comparison.origin, isinstance(self, Fit))
        with one_run(self._inputs):
            write_new(Path(path), content, force)


def comparison_of(result: Fitted) -> Comparison:
    """The internal records of a public fit or ranking. Its source files are noted as inputs of the current run."""
    note_input(*result._inputs)
    return result._comparison


class Fit(Fitted):
    """One model fitted to data. Its attributes are the keys of the command's JSON, and the weighted samples."""

    def __init__(self, record: FitRecord, source: Comparison, stands_alone: bool = True) -> None:
        study = source.ranking.study
        baselines = () if record in source.ranking.baselines else source.ranking.baselines
        alone = replace(rank([record], study, baselines), conclusion=source.ranking.conclusion)
        super().__init__(Comparison(alone, source.origin))
        self._criteria = source.criteria
        self._record, self._freezer = record, Freezer(record, source.ranking.verdict)
        self._notes = (*study.notes, *record.notes) if stands_alone else record.notes
        self.name, self.status, self.reason, self.calls = record.name, record.status, record.reason, record.calls
        shown, self.has_estimate = record.as_reported(), record.has_estimate
        self.log_evidence, self.log_evidence_error = shown.log_evidence, shown.log_evidence_error
        self.information, self.best = shown.information, record.best
        self.samples, self.weights = record.samples, record.weights
        self.warnings = [note.summary for note in self._notes]

    @property
    def parameters(self) -> dict[str, dict[str, Any]]:
        """Each parameter's posterior mean, standard deviation and central 90% interval."""
        return self._record.as_reported().parameters

    @property
    def inclusion(self) -> dict[str, float]:
        """The posterior inclusion probability of each MAYBE rule."""
        return self._record.as_reported().inclusion

    @property
    def words(self) -> list[dict[str, Any]]:
        """Each fitted term described in plain English, with the share of the rows that it covers."""
        return FitSummary(self._record).words()

    @property
    def adjustments(self) -> list[dict[str, Any]]:
        """Each rule's change to a start or a derived value, in percent or as an amount, with its 90% interval."""
        return FitSummary(self._record).adjustments()

    @property
    def expectations(self) -> list[dict[str, Any]]:
        """Each EXPECT's `text`, its posterior `chance` of holding, and the worst `counterexample` found."""
        return expectations_json(self._record)

    @property
    def validation(self) -> list[dict[str, Any]]:
        """Actual against expected for each output: held out if its ranking has criteria, else on the fitted rows."""
        return [asdict(each) for each in calibrations(self._record, self._criteria)]

    @property
    def messages(self) -> list[str]:
        """The warnings as the command prints them."""
        return [str(note) for note in self._notes]

    def freeze(self, at: Point = "typical") -> Model:
        """The model with its parameters fixed, at "typical" ones or at the "best": those of the highest likelihood.

        Typical parameters are those whose predictions are nearest the posterior mean's.
        """
        fixed = self._freezer.model(at)
        warn_unless_ok([self._record])
        return fixed

    def frozen_distance(self, at: Point = "typical") -> Result:
        """How far the predictions of `freeze(at)` are from the posterior mean's, on the fitted rows."""
        return self._freezer.distance(at)

    def to_dict(self) -> dict[str, Any]:
        """The command's JSON."""
        own = {"warnings": self.warnings, "validation": self.validation}
        return json_object(attributes(self, "rows", "seed") | FitSummary(self._record).json() | own)

    def to_dataframe(self, draws: int = 4000) -> Any:
        """Equally weighted draws from the posterior, with a column for each parameter."""
        return interchange.to_dataframe(self._to_draw_from(), draws)

    def to_arviz(self, draws: int = 4000) -> Any:
        """Posterior draws for ArviZ, as one chain, with each row's log-likelihood and the observed values."""
        return interchange.to_arviz(self._to_draw_from(), draws)

    def write_nested(self, root: FilePath, *, force: bool = False) -> None:
        """Write the nested runs in PolyChord's format, for `anesthetic.read_chains(root)`."""
        warn_unless_ok([self._record])
        with one_run(self._inputs):
            interchange.write_nested(self._record, root, force)

    def _to_draw_from(self) -> FitRecord:
        require_estimate(self._record, "draw from")
        warn_unless_ok([self._record])
        return self._record

    @property
    def blocks(self) -> list[Block]:
        return FitSummary(self._record).blocks()

    def __repr__(self) -> str:
        evidence = f"{self.log_evidence:.2f} ± {self.log_evidence_error:.2f}"
        return (
            f"<fuzzylang.Fit {self.name}: {f'ln Z = {evidence}' if self.has_estimate else NO_ESTIMATE}, {self.status}>"
        )


def calibrations_of(fit: Fit) -> list[Calibration]:
    """The Calibration records behind `fit.validation`, without those of any test rows."""
    return [each for each in calibrations(fit._record, fit._criteria) if each.basis != "test"]


class RankedFit(Fit):
    """A model or a baseline in a ranking. `criteria` holds its other scores, if they were asked for."""

    def __init__(self, record: Ranked, source: Comparison) -> None:
        super().__init__(record, source, stands_alone=False)
        self.log_bayes_factor, self.prior_probability = record.log_bayes_factor, record.prior_probability
        self.probability, self.probability_among_models = record.probability, record.probability_among_models
        self.verdict, self.verdict_among_models = record.verdict, record.verdict_among_models
        self.criteria = source.criteria.figures[record] if source.criteria else {}
        vars(self).update(self.criteria)


class Ranking(Fitted):
    """Models from the most probable down. Its attributes are the keys of the command's JSON."""

    def __init__(self, comparison: Comparison) -> None:
        super().__init__(comparison)
        record, criteria = comparison.ranking, comparison.criteria
        self.models = [RankedFit(model, comparison) for model in record.models]
        self.baselines = [RankedFit(baseline, comparison) for baseline in record.baselines]
        self.conclusion, self.dropped, self.warnings = record.conclusion, record.dropped, record.warnings
        self.beats_baselines = record.beats_baselines
        self.changes = comparison.changes.json() if comparison.changes else None
        self.criteria = criteria.json() if criteria else None
        self.new_rows = [asdict(each) for each in (*comparison.outturns, *(criteria.outturns if criteria else ()))]
        self.sequence = asdict(comparison.sequence) if comparison.sequence else None

    @property
    def messages(self) -> list[str]:
        """The warnings that could change the conclusion, and a line on the rest, as the command prints them."""
        return [*relevant_warnings(self._comparison.ranking), *self._about_criteria()]

    @property
    def all_messages(self) -> list[str]:
        """Every warning about the data and about each model."""
        return [*ranking_warnings(self._comparison.ranking), *self._about_criteria()]

    def _about_criteria(self) -> list[str]:
        return [str(note) for note in self._comparison.criteria.notes] if self._comparison.criteria else []

    def to_dict(self) -> dict[str, Any]:
        """The command's JSON."""
        content = RankingTable(self._comparison.ranking).json()
        for entry, fit in zip(
            (*content["models"], *content["baselines"]), (*self.models, *self.baselines), strict=True
        ):
            entry |= fit.criteria | ({"validation": fit.validation} if fit in self.models else {})
        asked = attributes(self, "criteria", "changes", "sequence", "new_rows")
        return json_object(content | {key: value for key, value in asked.items() if value})

    def to_dataframe(self) -> Any:
        """A row for each model, and then for each baseline."""
        keys = (*EVIDENCE_KEYS, *RANK_KEYS, "calls", "status")
        rows = [attributes(fit, *keys) | fit.criteria for fit in (*self.models, *self.baselines)]
        return require("pandas", "arviz").DataFrame(rows)

    @property
    def blocks(self) -> list[Block]:
        parts = RankingTable(self._comparison.ranking), self._comparison.changes, self._comparison.criteria
        found = [block for part in parts if part for block in part.blocks()]
        found += [each.block() for each in self._comparison.outturns]
        return found + ([Paragraph(self.sequence["summary"])] if self.sequence else [])

    def __repr__(self) -> str:
        return f"<fuzzylang.Ranking: {self.conclusion}>"
