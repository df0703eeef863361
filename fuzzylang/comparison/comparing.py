"""Running a comparison: the settings, checks before and after each fit, the baselines and the ranking."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from fuzzylang.comparison.baselines.fitting import fitted_baselines
from fuzzylang.comparison.dependence import dependence, group_checks
from fuzzylang.comparison.fit_status import account, remedy
from fuzzylang.comparison.posterior_checks import posterior_checks
from fuzzylang.comparison.prior_checks import prior_checks
from fuzzylang.comparison.ranking import Ranking, rank
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, error, raise_errors, suggest, warning
from fuzzylang.fitting.binding import BoundModel, Study
from fuzzylang.fitting.checkpoints import Checkpoints, checkpointed
from fuzzylang.fitting.fit import TIME_LIMIT, Fit, Job
from fuzzylang.fitting.runner import Runner
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model
from fuzzylang.sampling.interface import Sampler
from fuzzylang.sampling.samplers import Compiled


@dataclass(frozen=True)
class Settings:
    sampler: Sampler = field(default_factory=Compiled)
    seed: int = 0
    time_limit: float = TIME_LIMIT
    runner: Runner = field(default_factory=Runner)
    precision_was_chosen: bool = False  # The choice may equal the default.
    checkpoints: Checkpoints | None = None
    orders: tuple[str, ...] = ()  # Columns that the user has named as giving the rows an order.

    def roughly(self, precision: float) -> "Settings":
        """These settings at a precision that suffices for an analysis, unless the user chose a precision or sampler."""
        is_default = self.sampler == Compiled() and not self.precision_was_chosen
        return replace(self, sampler=Compiled(precision)) if is_default else self

    def fits(self, bound_models: Sequence[BoundModel], keeping_runs: bool = False) -> list[Fit]:
        jobs = [Job(bound, self.sampler, self.seed, self.time_limit, keeping_runs) for bound in bound_models]
        return self.runner.fits(jobs, self.checkpoints)


def with_weights(models: Sequence[Model], weights: Mapping[str, float]) -> list[Model]:
    names = [model.name for model in models]
    for name, weight in weights.items():
        if name not in names:
            raise FuzzylangError(
                error(f"there is no model {name} to give a prior", None, suggest(name, names, "the models are"))
            )
        if not 1e-100 <= weight <= 1e100:
            raise FuzzylangError(
                error(f"the prior weight of {name} must lie between 1e-100 and 1e100", None, "the default is 1")
            )
    return [replace(model, weight=float(weights.get(model.name, model.weight))) for model in models]


def fit_all(bound_models: Sequence[BoundModel], settings: Settings) -> list[Fit]:
    """Fit each model, and attach the warnings from its prior and posterior checks."""
    before: list[list[Diagnostic]] = []
    errors: list[Diagnostic] = []
    for bound in bound_models:
        try:
            before.append([*bound.model.warnings, *prior_checks(bound)])
        except FuzzylangError as problem:
            errors += problem.diagnostics
    raise_errors(errors)
    fits = settings.fits(bound_models, keeping_runs=True)
    return [_with_warnings(fit, known, settings) for fit, known in zip(fits, before, strict=True)]


def _with_warnings(fit: Fit, known: Sequence[Diagnostic], settings: Settings) -> Fit:
    after = list(posterior_checks(fit))
    # Where the fit shows the same trouble in the same place, its account replaces the prior's.
    restated = {(diagnostic.place, diagnostic.remedy) for diagnostic in after}
    found = [*(diagnostic for diagnostic in known if (diagnostic.place, diagnostic.remedy) not in restated), *after]
    if fit.status != "ok":
        is_ours = isinstance(settings.sampler, Compiled)
        found.insert(0, warning(account(fit), None, remedy(fit) if is_ours else "use the default sampler"))
    return replace(fit, notes=tuple(found))


def compare(study: Study, settings: Settings, baselines: bool = True) -> Ranking:
    """Fit and rank the study's models. If it is stopped, the same call resumes from the fits that had finished."""
    if len(study.bound_models) == 1 and not baselines:
        return _compared(study, settings, baselines)
    with checkpointed() as checkpoints:
        return _compared(study, replace(settings, checkpoints=checkpoints), baselines)


def _compared(study: Study, settings: Settings, baselines: bool) -> Ranking:
    fits = fit_all(study.bound_models, settings)
    for k, table in enumerate(study.tables):
        fits[k] = replace(fits[k], notes=(*fits[k].notes, *group_checks(fits[k], table, study.kept)))
    leader = rank(fits, study).models[0]
    place = [fit.name for fit in fits].index(leader.name)
    keys = (v for bound in study.bound_models for v in bound.model.inputs if v.is_order)
    orders = [*settings.orders, *references(*(key.column for key in keys))]
    found = dependence(leader, study.tables[place], study.kept, orders) if study.tables else None
    if found and len(fits) == 1 and not baselines:  # A lone fit shows no conclusion.
        message, remedy = found.caveat.removesuffix(".").rsplit(": ", 1)
        note = warning(
            f"{message[0].lower()}{message[1:]}, so the fit is too sure", leader.model.scored[0][1].span, remedy
        )
        fits[0] = replace(fits[0], notes=(*(own for own in fits[0].notes if "GROUPED BY" not in own.remedy), note))
    # A ranking need not hold on to every cell.
    study = replace(study, tables=(), kept=True, caveat=found.caveat if found else "")
    pattern = found.leader if found else leader.bound
    return rank(fits, study, fitted_baselines(study.bound_models, pattern, settings.fits) if baselines else ())
