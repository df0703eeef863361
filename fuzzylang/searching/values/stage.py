"""The search over lines as a stage: a population of chains in rounds, and then its finalists' evidences."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.fitting.cases import Case, case_of
from fuzzylang.fitting.fit import Fit, posterior_medians
from fuzzylang.model.expressions import references
from fuzzylang.model.usage import term_expressions
from fuzzylang.sampling.interface import generator
from fuzzylang.sampling.weights import normalised
from fuzzylang.searching.options import SearchOptions
from fuzzylang.searching.readings import readings
from fuzzylang.searching.stage import Finalist, FoundRule, Run, Screened, Shortlist, Stage, finalist_of
from fuzzylang.searching.subject import Subject
from fuzzylang.searching.values import chains
from fuzzylang.searching.values.candidates import Candidate, Rule, from_json, log_prior, wording
from fuzzylang.searching.values.context import value_context
from fuzzylang.searching.values.frames import frames_for, stand_in_model
from fuzzylang.searching.values.scoring import Scorer
from fuzzylang.searching.values.writing import Writer, estimate_text
from fuzzylang.searching.writing import checked, tidied
from fuzzylang.syntax.entries import Entry

_COPYING = 0.3  # The chance that a chain goes on from the best of three, and not from its own best.
_PRECISION = 0.05
_SAMPLES = 100  # From a finalist with half of the probability or more, and in proportion from the others.
_TRIAL_SAMPLES = 15  # About one finalist's part.


class ValueStage(Stage[Candidate]):
    def __init__(self, run: Run, subject: Subject, options: SearchOptions, bound: Case, test: Case | None) -> None:
        super().__init__(run)
        self._subject, self._test, self._rows = subject, test, bound.observations
        self._frames = frames_for(subject, options)
        self.cases = [case_of(stand_in_model(subject, frame), self._rows) for frame in self._frames]
        self._context = value_context(subject, self.cases, self._frames[0].recut, options, run.settings.seed)
        self._space = space = self._context.space
        self._scorer = Scorer(space, self._context.columns, self._context.noises)
        self._about = space.max_rules, space.max_clauses, options.new_terms  # Part of each task's name.
        self._fits: dict[Candidate, tuple[list[Entry], Fit]] = {}

    def meaning(self, candidate: Candidate) -> Hashable:
        return wording(self._space, candidate)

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

    def trial(self) -> None:
        super().trial()
        self._sampled(self.ranked()[:1], {0: _TRIAL_SAMPLES})

    def _writer(self, candidate: Candidate) -> Writer:
        return Writer(self._scorer, candidate, self.cases[0].model.outputs[0])

    def weighed(self, candidates: Sequence[Candidate]) -> list[Finalist]:
        """Each as the file that it will be, by the sampler that `compare` uses."""
        fresh = [candidate for candidate in candidates if candidate not in self._fits]
        files = [tidied(self._writer(c).entries(self._frames[c.likelihood]), self._subject) for c in fresh]
        cases = [case_of(checked(entries, self._subject), self._rows) for entries in files]
        fits = self.run.settings.roughly(_PRECISION).fits(cases) if cases else []
        self._fits.update(zip(fresh, zip(files, fits, strict=True), strict=True))
        return [finalist_of(self._fits[c][1], log_prior(self._space, c), self._test) for c in candidates]

    def shortlist(self, best: int, deadline: float) -> Shortlist:
        """Its probabilities are among the finalists, each of which stands for the rule bases near it."""
        # No runner-up has a rule that fires on no row.
        sound = (
            c for k, c in enumerate(self.distinct().values()) if not k or self._scorer.strengths(c).any(axis=1).all()
        )
        weighed = self.finalists(list(islice(sound, best)), deadline)
        chosen, finalists = list(weighed), list(weighed.values())
        shares, log_total = normalised(np.array([finalist.score for finalist in finalists]))
        inputs, held = self._tallied(chosen, np.nan_to_num(shares, nan=1.0))
        chances, rules = iter(held), dict[str, float]()
        for k, candidate in enumerate(chosen):
            writer, own = self._writer(candidate), list(islice(chances, len(candidate.rules)))
            finalists[k] = self._described(finalists[k], writer, [own[place] for place in writer.order])
            if k == shares.argmax():
                rules = {rule.text: rule.probability for rule in finalists[k].rules}
        return Shortlist(
            len(self.archive), finalists, log_total, rules, dict(zip(self._space.inputs, inputs, strict=True))
        )

    def _tallied(self, finalists: Sequence[Candidate], shares: Array) -> tuple[list[float], list[float]]:
        """The probability of each input, and of each rule of each finalist."""
        sizes = np.rint(_SAMPLES * np.minimum(2 * shares / shares.sum(), 1))
        places = np.flatnonzero(sizes).tolist()
        results = self._sampled(finalists, {k: int(sizes[k]) for k in places})
        seen = (np.average([r[key] for r in results], 0, shares[places]) for key in ("inputs", "rules"))
        # So few samples cannot show that anything is certain.
        inputs, rules = (((_SAMPLES * each + 0.5) / (_SAMPLES + 1)).tolist() for each in seen)
        return inputs, rules

    def _sampled(self, finalists: Sequence[Candidate], sizes: Mapping[int, int]) -> list[dict[str, list[float]]]:
        """The tallies of so many samples from the finalist in each place."""
        work = [
            (("tally", self._about, finalists, k, size), partial(chains.tally, self._context, finalists, k, size))
            for k, size in sizes.items()
        ]
        return self.results(work)

    def _described(self, finalist: Finalist, writer: Writer, probabilities: Sequence[float]) -> Finalist:
        entries, fit = self._fits[writer.candidate]
        model, scale = fit.case.model, self._frames[writer.candidate.likelihood].scale
        in_lines = set(references(*term_expressions(model.outputs[0].terms)))
        fitted = [estimate_text(p["mean"], p["sd"]) for name, p in fit.parameters.items() if name in in_lines]
        parts = writer.rules(fitted), readings(model, posterior_medians(fit), self._rows), probabilities
        rules = tuple(FoundRule(*part) for part in zip(*parts, strict=True))
        return replace(finalist, rules=rules, entries=tuple(entries), scale=scale, candidate=writer.candidate)
