"""The search over values as a stage: rounds of chains, the finalists' evidences, and writing candidates as rules."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from fuzzylang.comparison.term_descriptions import readings
from fuzzylang.diagnostics import number
from fuzzylang.fitting.binding import BoundModel, bound_to
from fuzzylang.fitting.fit import Fit, posterior_medians
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Output
from fuzzylang.model.usage import term_expressions
from fuzzylang.sampling.interface import generator
from fuzzylang.sampling.weights import normalised
from fuzzylang.searching.stage import Finalist, FoundRule, Run, Screened, Shortlist, Stage, finalist_of
from fuzzylang.searching.subject import SearchOptions, Subject, checked, tidied
from fuzzylang.searching.values import chains
from fuzzylang.searching.values.candidates import (
    SLOPE_SCALES,
    WEIGHTS,
    Candidate,
    Rule,
    from_json,
    log_prior,
)
from fuzzylang.searching.values.context import Frame, frames_for, stand_in_model, value_context
from fuzzylang.searching.values.noise_floor import with_floor
from fuzzylang.searching.values.scoring import PLAIN_SCALE, Scorer
from fuzzylang.searching.values.wording import Wording
from fuzzylang.syntax.printer import Entry
from fuzzylang.syntax.quoting import quoted


@dataclass(frozen=True)
class Writer:
    scorer: Scorer
    candidate: Candidate
    output: Output

    @property
    def order(self) -> list[int]:
        """The indices of the candidate's rules in the order written: OTHERWISE comes last."""
        return [*range(1, len(self.candidate.rules)), 0]

    @cached_property
    def _wording(self) -> Wording:
        return Wording(self.scorer.space, [rule.condition for rule in self.candidate.rules])

    def entries(self, frame: Frame) -> list[Entry]:
        rules = (f"R{k}: {text}" for k, text in enumerate(self.rules(self._priors()), 1))
        return frame.filled(self._wording.terms, [*self._wording.uses, "", *rules])

    def rules(self, coefficients: Iterable[str]) -> list[str]:
        """The text of each rule, with `coefficients` filled in, in the order written."""
        numbers, texts = iter(coefficients), []
        for rule in (self.candidate.rules[k] for k in self.order):
            opening = f"IF {self._wording.condition(rule.condition)} THEN" if rule.condition else "OTHERWISE"
            texts.append(f"{opening} {quoted(self.output.name)} IS {self._conclusion(rule, numbers)}")
        return texts

    def _conclusion(self, rule: Rule, numbers: Iterator[str]) -> str:
        space = self.scorer.space
        if space.classes:
            return quoted(self.output.levels[rule.label]) + (f" WITH {WEIGHTS[rule.weight]}" if rule.weight else "")
        text = next(numbers)
        for j in rule.slopes:
            name, centre = quoted(space.inputs[j]), self.scorer.region(rule.condition).centres[j]
            text += f"{_added(next(numbers))} * {f'({name}{_added(number(-centre, 15))})' if centre else name}"
        return text

    def _priors(self) -> Iterator[str]:
        noise = self.scorer.noises[self.candidate.likelihood]
        for rule in (self.candidate.rules[k] for k in self.order):
            yield f"normal({number(noise.centre, 15)}, {number(PLAIN_SCALE * noise.spread, 3)})"
            unit, spreads = (
                SLOPE_SCALES[self.candidate.slope_scale] * noise.spread,
                self.scorer.region(rule.condition).spreads,
            )
            yield from (f"normal(0, {number(unit / spreads[j], 2)})" for j in rule.slopes)


def _added(text: str) -> str:
    return f" - {text[1:]}" if text.startswith("-") else f" + {text}"


def estimate_text(mean: float, deviation: float) -> str:
    """An estimate as text, down to the first digit of its standard deviation, and to two digits at least."""
    digits = math.floor(math.log10(abs(mean))) - math.floor(math.log10(deviation)) + 1 if mean and deviation > 0 else 2
    return number(mean, min(max(digits, 2), 12))


_COPYING = 0.3  # The chance that a chain goes on from the best of three, and not from its own best.
_PRECISION = 0.05
_WORTH_A_WAIT = 0.01  # In nats for each row, which is as much of the typical error.
# From a finalist with half of the probability or more, and in proportion from the others. Few rows allow more.
_SAMPLES, _MOST_SAMPLES, _SAMPLED_ROWS = 100, 400, 100_000


class ValueStage(Stage[Candidate]):
    def __init__(
        self, run: Run, subject: Subject, options: SearchOptions, bound: BoundModel, test: BoundModel | None
    ) -> None:
        super().__init__(run)
        self._subject, self._test, self._rows = subject, test, bound.observations
        self._frames = frames_for(subject, options)
        self.bound_models = [bound_to(stand_in_model(subject, frame), self._rows) for frame in self._frames]
        self._context = value_context(subject, self.bound_models, self._frames[0].recut, options, run.settings.seed)
        self._space = space = self._context.space
        self._scorer = Scorer(space, self._context.columns, self._context.noises)
        self._about = space.max_rules, space.max_clauses, options.new_terms  # Part of each task's name.
        self._fits: dict[Candidate, tuple[list[Entry], Fit]] = {}
        self._charges: dict[Candidate, float] = {}
        self.least_rounds, self.tolerance = 3, max(_WORTH_A_WAIT * bound.rows, 1.0)

    def meaning(self, candidate: Candidate) -> Hashable:
        tested = {self._space.scales[clause.scale].input for rule in candidate.rules for clause in rule.condition}
        return candidate.likelihood, frozenset(tested), frozenset(self._space.read_by(candidate))

    def outline(self, candidate: Candidate) -> tuple[int, tuple[str, ...]]:
        return len(candidate.rules), tuple(self._space.inputs[j] for j in sorted(self._space.read_by(candidate)))

    def explore(self) -> None:
        self._population = [Candidate((Rule(()),), k % self._space.likelihoods) for k in range(self.run.chains)]
        with self.runner.in_processes() as self.runner:  # The chains hold the GIL.
            super().explore()

    def round(self, number: int) -> None:
        population, size, rng = self._population, self.run.chains, generator(self._context.seed, 13, number)
        rivals, copies = rng.integers(size, size=(size, 2)).tolist(), rng.random(size) < (_COPYING if number > 1 else 0)
        starts = [
            max([own, *(population[j] for j in rivals[k] if copies[k])], key=self.score)
            for k, own in enumerate(population)
        ]
        needed = int(min(np.ceil((self.most - len(self.archive)) / chains.REPORTED), size))
        work = [
            (("climb", self._about, start, stream), partial(chains.climb, self._context, start, stream))
            for stream, start in enumerate(starts[:needed], number * size)
        ]
        results = self.results(work)

        def found() -> Iterator[tuple[Candidate, Screened]]:
            for k, entry in ((k, entry) for k, result in enumerate(results) if result for entry in result["found"]):
                yield (candidate := from_json(entry["rules"])), Screened(entry["evidence"], entry["score"])
                population[k] = max(population[k], candidate, key=self.score)  # Now that it is in the archive.

        self.keep(found(), None not in results)

    def _writer(self, candidate: Candidate) -> Writer:
        return Writer(self._scorer, candidate, self.bound_models[0].model.outputs[0])

    def weighed(self, candidates: Sequence[Candidate]) -> list[Finalist]:
        """Fit each candidate as the file that would be written for it, with the sampler that `compare` uses."""
        fresh = [candidate for candidate in candidates if candidate not in self._fits]
        files = []
        for candidate in fresh:
            entries = tidied(self._writer(candidate).entries(self._frames[candidate.likelihood]), self._subject)
            entries, self._charges[candidate] = with_floor(entries, self._scorer, candidate, self._subject.output)
            files.append(entries)
        bound_models = [bound_to(checked(entries, self._subject), self._rows) for entries in files]
        fits = self.run.settings.roughly(_PRECISION).fits(bound_models) if bound_models else []
        self._fits.update(zip(fresh, zip(files, fits, strict=True), strict=True))
        return [
            finalist_of(self._fits[c][1], log_prior(self._space, c) - self._charges[c], self._test) for c in candidates
        ]

    def shortlist(self, best: int, deadline: float) -> Shortlist:
        """The stage's results. Probabilities are among the finalists, each of which stands for rule bases near it."""
        # No runner-up has a rule that fires on no row.
        sound = [c for k, c in enumerate(self.contenders(best)) if not k or self._scorer.strengths(c).any(axis=1).all()]
        weighed = self.finalists(sound, deadline)
        chosen, finalists = list(weighed), list(weighed.values())
        shares = np.nan_to_num(normalised(np.array([finalist.score for finalist in finalists]))[0], nan=1.0)
        samples = int(np.clip(_SAMPLED_ROWS / len(self._rows.rows), _SAMPLES, _MOST_SAMPLES))
        sizes = np.rint(samples * np.minimum(2 * shares / shares.sum(), 1))
        places = np.flatnonzero(sizes).tolist()
        results = self._sampled(chosen, {k: int(sizes[k]) for k in places})
        ruled, *seen = (
            np.average([r[key] for r in results], 0, shares[places]) for key in ("ruled", "inputs", "rules")
        )
        # So few samples cannot show that anything is certain.
        inputs, held = (((samples * each + 0.5) / (samples * ruled + 1)).tolist() for each in seen)
        chances = iter(held)
        for k, candidate in enumerate(chosen):
            writer, own = self._writer(candidate), list(islice(chances, len(candidate.rules)))
            finalists[k] = self._described(finalists[k], writer, [own[place] for place in writer.order])
        named = dict(zip(self._space.inputs, inputs, strict=True))
        return Shortlist.sampled(len(self.archive), finalists, named, 1 - float(ruled), samples)

    def _sampled(self, finalists: Sequence[Candidate], sizes: Mapping[int, int]) -> list[dict[str, list[float]]]:
        """Run `chains.tally` from each finalist whose index is in `sizes`, for the number of samples given there."""
        work = [
            (("chances", self._about, finalists, k, size), partial(chains.tally, self._context, finalists, k, size))
            for k, size in sizes.items()
        ]
        return self.results(work)

    def _described(self, finalist: Finalist, writer: Writer, probabilities: Sequence[float]) -> Finalist:
        entries, fit = self._fits[writer.candidate]
        model, scale = fit.model, self._frames[writer.candidate.likelihood].scale
        in_lines = set(references(*term_expressions(model.outputs[0].terms)))
        fitted = [estimate_text(p["mean"], p["sd"]) for name, p in fit.parameters.items() if name in in_lines]
        parts = writer.rules(fitted), readings(model, posterior_medians(fit), self._rows), probabilities
        rules = tuple(FoundRule(*part) for part in zip(*parts, strict=True))
        return replace(finalist, rules=rules, entries=tuple(entries), scale=scale, candidate=writer.candidate)
