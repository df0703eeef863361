"""Planning a search, which checks everything and opens its journal, and then running its stages by the clock."""

import hashlib
import math
import os
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fuzzylang.comparison.baselines.fitting import constant_baseline
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.prior_checks import outcome_checks
from fuzzylang.comparison.term_descriptions import readings
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Source, count, error, listing, raise_errors, warning
from fuzzylang.diagnostics.settings import SettingError, setting
from fuzzylang.fitting.binding import BoundModel, Study, bind, on_other_rows, tables_for
from fuzzylang.fitting.fit import posterior_medians
from fuzzylang.model import limits
from fuzzylang.model.families import ORDINAL
from fuzzylang.model.parts import Model
from fuzzylang.model.reading import ReadOptions
from fuzzylang.native import prepare
from fuzzylang.sampling.interface import generator
from fuzzylang.searching import selection
from fuzzylang.searching.changes import stage as changes
from fuzzylang.searching.findings import Findings, findings
from fuzzylang.searching.journal import Journal
from fuzzylang.searching.pooling import Pool, pooled
from fuzzylang.searching.stage import (
    LOG_PRIOR_OF_NO_RULES,
    Finalist,
    FoundRule,
    Leader,
    Run,
    Shortlist,
    Stage,
    finalist_of,
)
from fuzzylang.searching.subject import (
    DEFAULT_CHAINS,
    SearchOptions,
    Subject,
    label_of,
    outputs_of,
    require_replaceable,
    require_usable,
    searchable_program,
    subject_of,
)
from fuzzylang.searching.values.context import frames_for, stand_in_model
from fuzzylang.searching.values.stage import ValueStage
from fuzzylang.searching.words import annealing
from fuzzylang.searching.words.context import SearchContext, search_context, with_every_term
from fuzzylang.searching.words.stage import WordStage

WORDS, VALUES, CHANGES, POOL, EXPERT = "words", "values", "changes", "pool", "expert"
_CELL = r"(?m)(?:^|(?<=\t)){}(?=$| \|\t)"  # Of a rule table's text.
_DECIMAL_COMMA = _CELL.format(r"([<>≤≥= ]*[-−]?(?![1-9][0-9]{0,2},[0-9]{3}\b)[0-9]+),([0-9]+)")


@dataclass(frozen=True)
class SearchPlan:
    subject: Subject
    options: SearchOptions
    seed: int
    # For each stage, a stand-in model on the rows to search; and each expert's own, if it needs a fit to itself.
    bound_models: dict[str, BoundModel]
    tests: dict[str, BoundModel]  # The same on the held-out rows, if there are any.
    words: SearchContext | None
    data: tuple[Path, ReadOptions] | None  # None if it is not in a file.
    journal: Journal
    notes: tuple[Diagnostic, ...]
    usage: tuple[str, ...]  # How many rows of each table are used.
    remark: str  # What the user should know of how it searches.
    pool: Pool | None = None

    @property
    def null(self) -> str:
        """What rules have to beat."""
        kept = " and the rules kept" if self.options.keep and not self.pool else ""
        return f"the start with one overall factor{kept}" if self.subject.output.has_start else "a constant"

    @property
    def bound(self) -> BoundModel:
        return next(iter(self.bound_models.values()))

    @property
    def test_rows(self) -> int | None:
        return next((bound.rows for bound in self.tests.values()), None)


def plan_search(
    model: Model,
    data: Any,
    reading: ReadOptions,
    folder: Path,
    options: SearchOptions,
    seed: int,
    others: Sequence[Model] = (),
) -> SearchPlan:
    """Choose the stages, bind the data, set aside the test rows, and open the journal. `others` are pooled."""
    program = searchable_program(model, bool(others))
    tables = tables_for([model, *others], data, reading)
    subject, pool, table = subject_of(model, program, tables[0]), None, tables[0]
    if others:
        bind([model, *others], data if data is None else table, reading)  # It refuses models of different outcomes.
    models, remark = ({}, "") if others else _stand_ins(subject, options)
    if not models:
        subject, pool, models = _pooled([model, *others], subject, options)
    study = bind(list(models.values()), table)
    bound_models, tests, tested = _split(dict(zip(models, study.bound_models, strict=True)), options, seed)
    words = search_context(subject, bound_models[WORDS], options, seed) if WORDS in bound_models else None
    first = next(iter(bound_models.values()))
    if data is table:
        reading = table.reading
    elif model.data and os.path.abspath(model.data.path) == os.path.abspath(table.name):
        reading = reading.over(model.data.reading)
    require_usable(folder)
    journal = Journal(folder, _digest(subject, first, words, seed), options.force)
    require_replaceable(journal, options.force)
    has_words = bool(model.rules) or subject.has_own_words(subject.output.name.text)
    if VALUES in bound_models and not journal.candidates and VALUES not in journal.records:
        journal.add(VALUES, True)
    # Words are worth no time if the author has none, unless the journal began as a search over them.
    if VALUES in journal.records and VALUES in bound_models and not has_words:
        bound_models.pop(WORDS, None)
        words = None
    unkept = [] if pool or CHANGES in bound_models else model.expectations[:1]
    remedy = "add it to a result, and run fit to see whether it holds"
    notes = tuple(
        warning("only a search of adjustments, or of pooled rules, keeps to EXPECT", e.span, remedy) for e in unkept
    )
    notes += (*subject.notes, *study.notes, *outcome_checks(next(iter(bound_models.values()))), *tested.notes)
    raise_errors(note for note in notes if note.severity == "error")
    file, usage = (Path(table.name), reading) if table.is_file else None, (*study.usage, *tested.usage)
    return SearchPlan(subject, options, seed, bound_models, tests, words, file, journal, notes, usage, remark, pool)


def _pooled(given: Sequence[Model], first: Subject, options: SearchOptions) -> tuple[Subject, Pool, dict[str, Model]]:
    for model in given[1:]:
        own = outputs_of(searchable_program(model, is_pooled=True))[0].name
        if own.word != first.output.name.word:
            message = (
                f"pooled files must call their output by one name, and {given[0].name} has {first.output.name.text}"
            )
            raise FuzzylangError(error(message, own.span, "rename it, and name its column with FROM"))
    pool = pooled(given)
    whole = pool.model(given, [])
    whole = pool.model(given, [label_of(label, whole) for label in options.keep])
    origin = listing((Path(model.sources[0].name).name for model in given), "and")
    subject = replace(first, model=whole, notes=tuple(pool.notes), origin=origin)
    return subject, pool, {POOL: whole} | {f"{EXPERT} {model.name}": model for model in given}


def _stand_ins(subject: Subject, options: SearchOptions) -> tuple[dict[str, Model], str]:
    """The model of each stage, and a remark. There are none if the author's own rules can only be chosen among."""
    models, remark = {}, ""
    own = {EXPERT: subject.model} if subject.model.scored else {}
    if subject.output.has_start:
        if options.words:
            raise SettingError(f"{setting('words', True)} does not go with ADJUSTS, whose rules conclude changes")
        return {CHANGES: changes.stand_in(subject, options)} | own, "The constant is the start with one overall factor."
    if options.keep:
        remark = f"so that the rules in {setting('keep')} keep their meaning"
    elif len(subject.model.rules) > limits.ALTERED_RULES and not options.new_terms:
        remark = f"as a file of over {limits.ALTERED_RULES} rules is only pruned"
    elif any(variable.optional and not variable.is_key for variable in subject.model.inputs):
        remark = "as a rule says MISSING"
    elif subject.is_grouped:
        remark = "as the likelihood has groups"
    try:
        models[WORDS] = with_every_term(subject, options)
    except FuzzylangError as refusal:
        if options.words or options.keep:
            raise
        if remark and subject.model.rules:
            return {}, f"It only chooses among the rules written, {remark}."
        if remark:
            cause = refusal.diagnostics[0]
            message = f"conclusions are kept to words, {remark}, and {cause.message}"
            raise FuzzylangError(replace(cause, message=message)) from None
    if WORDS in models and models[WORDS].outputs[0].is_mamdani and not options.new_terms:
        remark = remark or f"as the output's terms are shapes; {setting('new_terms', True)} allows lines"
    if options.words or remark:
        return models, "" if options.words else f"Conclusions are kept to words, {remark}."
    models[VALUES] = stand_in_model(subject, frames_for(subject, options)[0], clamped=False)
    return models | (own if WORDS not in models else {}), ""


def _split(
    bound_models: dict[str, BoundModel], options: SearchOptions, seed: int
) -> tuple[dict[str, BoundModel], dict[str, BoundModel], Study]:
    """The models bound to the rows to search, the same bound to the test rows, and the Study of any test file."""
    if options.test:
        tested = on_other_rows(list(bound_models.values()), options.test)
        return bound_models, dict(zip(bound_models, tested.bound_models, strict=True)), tested
    if not options.holdout:
        return bound_models, {}, Study(())
    rows = next(iter(bound_models.values())).rows
    hidden = np.sort(generator(seed, 9).permutation(rows)[: round(options.holdout * rows)])
    if not 1 <= len(hidden) <= rows - 2:
        message = f"{options.holdout:.0%} of {count(rows, 'row')} cannot be held out"
        raise FuzzylangError(error(message, None, "leave at least one row to test on, and two to search with"))
    shown = np.setdiff1d(np.arange(rows), hidden)
    searched, tests = ({kind: bound.subset(part) for kind, bound in bound_models.items()} for part in (shown, hidden))
    return searched, tests, Study(())


def _digest(subject: Subject, bound: BoundModel, words: SearchContext | None, seed: int) -> str:
    """A hash of everything on which a journal's results depend, apart from what the tasks' own names hold."""
    sizes = [words.space.max_rules, words.space.max_clauses, sorted(words.space.kept_labels)] if words else []
    about = [list(map(_canonical, subject.model.sources)), seed, *sizes]
    about += [law.family.name for _, law in subject.model.scored if law.family is ORDINAL and not law.stated]
    return hashlib.sha256(ascii(about).encode() + bound.columns.tobytes() + bound.observed.tobytes()).hexdigest()


def _canonical(source: Source) -> str:
    """A source's text for hashing, with a rule table's numbers spelt the same way however they were stored."""
    if source.separator == ";":
        return re.sub(_DECIMAL_COMMA, r"\1.\2", source.text)
    return re.sub(_CELL.format("'([-0-9.]+)"), r"\1", source.text) if source.separator == "" else source.text


def run_search(plan: SearchPlan, settings: Settings, report: Callable[[Leader], None]) -> Findings:
    if plan.words:  # Before the clock starts.
        prepare(list(vars(annealing).values()))
    options, began, stages = plan.options, time.monotonic(), list[Stage[Any]]()

    def reported(leader: Leader) -> None:
        report(replace(leader, candidates=sum(len(stage.archive) for stage in stages)))

    run = Run(plan.journal, settings, _chains(plan, settings), reported, (options.seconds or math.inf) / 60)
    likelihoods = [plan.bound]
    if plan.words:
        stages.append(WordStage(run, plan.subject, plan.words, plan.tests.get(WORDS)))
    if VALUES in plan.bound_models:
        stages.append(
            values := ValueStage(run, plan.subject, options, plan.bound_models[VALUES], plan.tests.get(VALUES))
        )
        likelihoods += values.bound_models[1:]
    constant = None
    if CHANGES in plan.bound_models:
        stages.append(stage := changes.ChangeStage(run, plan.subject, options, plan.bound, plan.tests.get(CHANGES)))
        constant, likelihoods = stage.constant, []
    constant, expert, log_weight = _rivals(plan, likelihoods, constant, settings)
    seconds, most = options.seconds or math.inf, options.candidates or math.inf
    # Compiling for the first time can take long, and must not leave the search without time.
    end, shortlists = max(began + seconds, time.monotonic() + seconds / 2), list[Shortlist]()
    if plan.pool:
        shortlists.append(
            selection.shortlist(plan.pool, plan.subject, options, plan.bound, plan.tests.get(POOL), settings)
        )
    for k, each in enumerate(stages):
        left, now = len(stages) - k, time.monotonic()
        share = most - sum(shortlist.candidates for shortlist in shortlists)
        if share < math.inf and VALUES in plan.journal.records:  # A journal of words alone is gone over in full.
            share = math.ceil(share / left)
        if share > 0 and (shortlist := each.search(now + (end - now) / left, share, options.best)):
            shortlists.append(shortlist)
    if not shortlists:
        budget = f"{setting('seconds')} or {setting('candidates')}, or raise {setting('max_rules')}"
        remedy = f"allow more with {budget}; the work so far is kept"
        raise FuzzylangError(error("the search ended before it had tried any rule base", None, remedy))
    return findings(shortlists, constant, expert, log_weight, options.best, plan.null)


def _chains(plan: SearchPlan, settings: Settings) -> int:
    """The number of chains. A timed search has at least one a worker, and resumes with as many as it began with."""
    options, journal = plan.options, plan.journal
    if options.chains or options.candidates:
        return options.chains or DEFAULT_CHAINS
    if not journal.candidates and settings.runner.capacity > DEFAULT_CHAINS:
        journal.add("chains", settings.runner.capacity)
    journal.vet("chains", lambda _: False)
    return int(journal.records.get("chains", DEFAULT_CHAINS))


def _rivals(
    plan: SearchPlan, likelihoods: Sequence[BoundModel], constant: Finalist | None, settings: Settings
) -> tuple[Finalist, Finalist | None, float]:
    """The constant under its best likelihood; the best expert, if no stage scores their rules; and their log weight."""
    experts = [key for key in plan.bound_models if key.startswith(EXPERT)]
    fits = settings.roughly(0.05).fits(
        [*map(constant_baseline, likelihoods), *map(plan.bound_models.__getitem__, experts)]
    )
    if not constant:
        best = max(fits[: len(likelihoods)], key=lambda fit: (fit.has_estimate, fit.log_evidence))
        constant = finalist_of(best, LOG_PRIOR_OF_NO_RULES, next(iter(plan.tests.values()), None))
    if not experts:
        return constant, None, math.log(plan.subject.model.weight)
    key, fit = max(
        zip(experts, fits[len(likelihoods) :], strict=True),
        key=lambda own: own[1].log_evidence + math.log(own[1].model.weight),
    )
    read, log_weight = readings(fit.model, posterior_medians(fit), fit.bound.observations), math.log(fit.model.weight)
    rules = tuple(FoundRule(rule.text, reading, math.nan) for rule, reading in zip(fit.model.rules, read, strict=True))
    return constant, replace(finalist_of(fit, log_weight, plan.tests.get(key)), rules=rules), log_weight
