"""The search for adjustments as a stage: rounds of chains, the chances that they give, and the finalists' files."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.checking.changes import UNSTATED
from fuzzylang.checking.rules import written_clauses
from fuzzylang.comparison.changes import rule_text
from fuzzylang.comparison.term_descriptions import readings
from fuzzylang.diagnostics import number
from fuzzylang.fitting.binding import BoundModel, bound_to
from fuzzylang.fitting.fit import Fit, posterior_medians
from fuzzylang.graph.priors import normal_scores, prior_medians
from fuzzylang.model.expressions import Ref, references
from fuzzylang.model.parts import Model
from fuzzylang.rewrite.freezing import inlined
from fuzzylang.searching.changes import chains
from fuzzylang.searching.changes.bins import Bins, binned
from fuzzylang.searching.changes.chains import Candidate, Context, derivatives, from_json, inputs_by_rule
from fuzzylang.searching.changes.probes import moved, probes_of
from fuzzylang.searching.stage import (
    LOG_PRIOR_OF_NO_RULES,
    SAME_RULE,
    Finalist,
    FoundRule,
    Run,
    Screened,
    Shortlist,
    Stage,
    finalist_of,
    overlaps,
)
from fuzzylang.searching.subject import DEFAULT_RULES, WORD_CLAUSES, SearchOptions, Subject, as_file, label_of, tidied
from fuzzylang.searching.values.context import Frame, noise_of, space_of, stand_in_model, without_terms
from fuzzylang.searching.values.wording import Wording
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import Entry
from fuzzylang.syntax.quoting import numbered, quoted

_CHAINS, _LOST = 2, 25.0  # A chain that is so many nats behind starts again from the leader.
_WORK = 160_000_000  # Of a chain in a round, in steps times cells.
_COMPARED_ROWS = 5000


def frame_for(subject: Subject, options: SearchOptions) -> Frame:
    """The author's file without its rules for the output, apart from those to keep."""
    model, name = subject.model, subject.output.name
    kept = {label_of(label, model) for label in options.keep}
    dropped = {
        r.span for r in model.rules if r.label not in kept and any(c.variable == name.text for c in r.consequents)
    }
    listed = [
        e
        for e in inlined(model)
        if e.statement and not (isinstance(e.statement, tree.Rule) and e.statement.span in dropped)
    ]
    rules = (entry.statement for entry in listed if isinstance(entry.statement, tree.Rule))
    read = {clause.variable.word for rule in rules for clause in written_clauses(rule.condition)}
    free = (v for v in subject.inputs if not v.levels and v.name.lower() not in read)
    recut = frozenset(v.name for v in free if options.new_terms or not subject.has_own_words(v.name))
    return Frame(tuple(without_terms(listed, recut)), (), recut)


def stand_in(subject: Subject, options: SearchOptions) -> Model:
    return stand_in_model(subject, frame_for(subject, options), clamped=False)


class ChangeStage(Stage[Candidate]):
    least_rounds, tolerance = 6, 3.0

    def __init__(
        self, run: Run, subject: Subject, options: SearchOptions, bound: BoundModel, test: BoundModel | None
    ) -> None:
        """Fit the start with one overall factor, and any kept rules. The search goes on from that."""
        super().__init__(run)
        self._subject, self._rows, self._test = subject, bound.observations, test
        self._frame = frame_for(subject, options)
        self._name = quoted(subject.output.name.text)
        self._overall = numbered("overall", [r.label for r in subject.model.rules])
        self._always = f"{self._overall}: ALWAYS {self._name} CHANGES"
        (base,) = run.settings.roughly(0.05).fits([self._bound(self._entries({}, [self._always]))])
        self.constant = replace(finalist_of(base, LOG_PRIOR_OF_NO_RULES, test), name="constant")
        ((output, law),), theta = base.model.scored, posterior_medians(base)
        # A rule on the exposure or the tariff itself is wanted only if the author has words for it.
        given = {*references(*law.expressions), *references(output.start if isinstance(output.start, Ref) else None)}
        inputs = [v for v in subject.inputs if v.name not in given or subject.has_own_words(v.name)]
        self._space, columns = space_of(replace(subject, inputs=tuple(inputs)), bound, self._frame.recut, options)
        draws, noise = base.weighted(40), noise_of(base.bound)
        centres = np.hstack([draws.weights @ made.centres[output.name] for _, made in draws.chunks(self._rows)])
        start = moved(centres, -math.log(theta[f"{self._overall}.{output.name}.factor"]), output.has_odds)
        own = replace(base.model, parameters=noise.parameters, sorted_groups=())
        self._first_scores = normal_scores(own, {name: np.array([x]) for name, x in theta.items()}).ravel()
        self._bins: Bins = binned(
            self._space, columns, *derivatives(noise, centres, output.has_odds, self._first_scores)
        )
        whole = stand_in(subject, options)
        probes = list(probes_of(whole, prior_medians(whole) | theta, self._bins, self._space.inputs))
        self._about = (
            max((options.max_rules or DEFAULT_RULES) - 1 - len(options.keep), 1),
            options.max_clauses or WORD_CLAUSES,
        )
        self._context = Context(self._bins, noise, start, output.has_odds, probes, *self._about, run.settings.seed)
        self._name_parts = self._about, sorted(options.keep), options.new_terms  # Part of each task's name.
        self._chains = options.chains or max(_CHAINS, run.chains // 4)
        self._steps = int(np.clip(_WORK / (columns.size + _WORK / 400), 20, 400))
        self._fits: dict[Candidate, tuple[Finalist, Fit]] = {}

    def meaning(self, candidate: Candidate) -> Hashable:
        return inputs_by_rule(self._bins, candidate)

    def _read_by(self, candidate: Candidate) -> list[int]:
        return sorted(frozenset().union(*inputs_by_rule(self._bins, candidate)))

    def outline(self, candidate: Candidate) -> tuple[int, tuple[str, ...]]:
        return len(candidate), tuple(self._space.inputs[j] for j in self._read_by(candidate))

    def explore(self) -> None:
        self._states: list[list[Candidate]] = []  # By round.
        self._ends: list[Candidate] = [()] * self._chains
        self._scores: list[float] = self._first_scores.tolist()
        super().explore()

    def round(self, number: int) -> None:
        tasks = [
            (start, self._scores, self._steps, stream) for stream, start in enumerate(self._ends, number * self._chains)
        ]
        results = self.results(
            [(("adjust", self._name_parts, *own), partial(chains.sample, self._context, *own)) for own in tasks]
        )
        done = [result for result in results if result]
        self._states.append([from_json(state) for result in done for state in result["states"]])
        found = [[(from_json(entry["rules"]), entry["evidence"]) for entry in result["found"]] for result in done]
        screened = [[(c, Screened(x, x + self._context.prior_of(c))) for c, x in own] for own in found]
        self.keep(
            (pair for own in screened for pair in own if pair[1].score > self.score(pair[0])), None not in results
        )
        leader, self._scores = self.ranked()[0], done[0]["scores"]
        is_lost = (max(each.score for _, each in own) < self.score(leader) - _LOST for own in screened)
        self._ends = [leader if lost else from_json(own["states"][-1]) for lost, own in zip(is_lost, done, strict=True)]

    def trial(self) -> float:
        return math.inf  # On a large table a trial would take all the time that it is meant to save.

    def _entries(self, terms: dict[str, list[str]], lines: Sequence[str]) -> list[Entry]:
        return tidied(self._frame.filled(terms, lines), self._subject)

    def _bound(self, entries: Sequence[Entry]) -> BoundModel:
        return bound_to(as_file(entries), self._rows)

    def _written(
        self, candidate: Candidate, sizes: Sequence[float], errors: Sequence[float]
    ) -> tuple[list[Entry], float]:
        """The file, and its log prior. ABOUT says more than the search knew beforehand, so the prior pays for that."""
        rules = [[self._bins.clauses[k] for k in rule] for rule in candidate]
        wording, lines, charge = Wording(self._space, rules), [self._always], 0.0
        taken = [rule.label for rule in self._subject.model.rules]
        for k, (rule, size, error) in enumerate(zip(rules, sizes, errors, strict=True), 1):
            percent = max(float(number(100 * math.expm1(size), 2)), -99.0) or 1.0
            change = f"{'RISES' if percent > 0 else 'FALLS'} BY ABOUT {number(abs(percent))}%"
            lines.append(f"{numbered(f'R{k}', taken)}: IF {wording.condition(rule)} THEN {self._name} {change}")
            about, neutral = math.hypot(size / 2, error), math.hypot(UNSTATED, error)
            charge += max(math.log(neutral / about) + (size / neutral) ** 2 / 2, 0.0)
        return self._entries(wording.terms, [*wording.uses, "", *lines]), self._context.prior_of(candidate) - charge

    def weighed(self, candidates: Sequence[Candidate]) -> list[Finalist]:
        work = [
            (("polish", self._name_parts, c, self._scores), partial(chains.polish, self._context, c, self._scores))
            for c in candidates
        ]
        polished = [(from_json(r["rules"]), r["sizes"][1:], r["errors"][1:]) for r in self.results(work)]
        fresh = {self.meaning(own[0]): own for own in reversed(polished)}
        known = set(map(self.meaning, self._fits))
        files = {own[0]: self._written(*own) for meaning, own in fresh.items() if meaning not in known}
        fits = (
            self.run.settings.roughly(0.05).fits([self._bound(entries) for entries, _ in files.values()])
            if files
            else []
        )
        for (candidate, (entries, prior)), fit in zip(files.items(), fits, strict=True):
            self._fits[candidate] = (
                replace(finalist_of(fit, prior, self._test), entries=tuple(entries), candidate=candidate),
                fit,
            )
        by_meaning = {self.meaning(candidate): finalist for candidate, (finalist, _) in self._fits.items()}
        return [by_meaning[self.meaning(own[0])] for own in polished]

    def shortlist(self, best: int, deadline: float) -> Shortlist:
        rounds = [own for own in self._states if own]
        states = [state for own in rounds[(len(rounds) + 1) // 3 :] for state in own]  # After the burn-in.
        ruled = [state for state in states if state] or self.ranked()[:1]
        self.finalists(self.contenders(1 if len(ruled) < len(states) / 2 else best), deadline)
        finalists = [self._described(*pair, ruled) for pair in self._fits.values()]
        reads = np.bincount([j for state in ruled for j in self._read_by(state)], minlength=len(self._space.inputs))
        inputs = dict(zip(self._space.inputs, ((reads + 0.5) / (len(ruled) + 1)).tolist(), strict=True))
        return Shortlist.sampled(
            len(self.archive), finalists, inputs, 1 - sum(map(bool, states)) / len(states), len(states)
        )

    def chances(self, candidate: Candidate, states: Sequence[Candidate]) -> Array:
        """How often the states have a rule like each of these. Beside an overall factor, a clause equals its NOT."""
        codes = self._bins.codes[:, :: math.ceil(len(self._rows.rows) / _COMPARED_ROWS)]
        sought, is_alike = self._context.basis(candidate, codes)[1:], {}
        own_inputs = [inputs_by_rule(self._bins, (own,)) for own in candidate]
        for rule in {rule for state in states for rule in state}:
            strength = self._bins.strength(rule, codes)
            sides = [strength, 1 - strength][: 3 - min(len(rule), 2)]
            inputs = inputs_by_rule(self._bins, (rule,))
            has_inputs = [own == inputs for own in own_inputs]
            is_alike[rule] = (np.max([overlaps(sought, side) for side in sides], axis=0) >= SAME_RULE) & has_inputs
        held = sum(np.any([is_alike[rule] for rule in state], axis=0) * 1 for state in states)
        return np.asarray((held + 0.5) / (len(states) + 1))

    def _described(self, finalist: Finalist, fit: Fit, states: Sequence[Candidate]) -> Finalist:
        def rules() -> Iterator[FoundRule]:
            own = self.chances(finalist.candidate, states).tolist()
            chances = [math.nan] * (len(fit.model.rules) - len(own)) + own
            for rule, reading, chance in zip(
                fit.model.rules, readings(fit.model, posterior_medians(fit), self._rows), chances, strict=True
            ):
                yield FoundRule(rule_text(rule), reading, chance)

        return replace(finalist, rules=tuple(rules()))
