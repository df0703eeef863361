"""The search over lines as a stage: a population of chains in rounds, and then its finalists' evidences."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import count, islice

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
from fuzzylang.searching.stage import Finalist, FoundRule, Leader, Run, Shortlist, finalist_of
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
_STALLED_ROUNDS = 3
_PRECISION = 0.05
_SAMPLES = 100  # From a finalist with half of the probability or more, and in proportion from the others.
_TRIAL_SAMPLES = 15  # About one finalist's part.


class ValueStage:
    def __init__(self, run: Run, subject: Subject, options: SearchOptions, bound: Case, test: Case | None) -> None:
        self._run, self._subject, self._test, self._rows = run, subject, test, bound.observations
        self._frames = frames_for(subject, options)
        self.cases = [case_of(stand_in_model(subject, frame), self._rows) for frame in self._frames]
        self._context = value_context(subject, self.cases, self._frames[0].recut, options, run.settings.seed)
        self._space = space = self._context.space
        self._scorer = Scorer(space, self._context.columns, self._context.noises)
        self._about = space.max_rules, space.max_clauses, options.new_terms  # Part of each task's name.
        self._archive: dict[Candidate, tuple[float, float]] = {}  # The score and the evidence.
        self._fits: dict[Candidate, tuple[list[Entry], Fit]] = {}

    @property
    def candidates(self) -> int:
        return len(self._archive)

    def explore(self, deadline: float, most: float) -> None:
        """Each round depends only on the seed and on the rounds before it."""
        run, archive, stalled = self._run, self._archive, 0
        archive.clear()
        population = [Candidate((Rule(()),), k % self._space.likelihoods) for k in range(run.chains)]
        with run.settings.runner.in_processes() as runner:  # The chains hold the GIL.
            for number in count():
                rng, size = generator(self._context.seed, 13, number), len(archive)
                rivals = rng.integers(run.chains, size=(run.chains, 2)).tolist()
                copies = rng.random(run.chains) < (_COPYING if number > 1 else 0)
                starts = [
                    max([own, *(population[j] for j in rivals[k] if copies[k])], key=self._score)
                    for k, own in enumerate(population)
                ]
                needed = int(min(np.ceil((most - size) / chains.REPORTED), run.chains))
                work = [
                    (("climb", self._about, start, stream), partial(chains.climb, self._context, start, stream))
                    for stream, start in enumerate(starts[:needed], number * run.chains)
                ]
                results = run.results(work, deadline, runner)
                for k, entry in ((k, entry) for k, found in enumerate(results) if found for entry in found["found"]):
                    candidate = from_json(entry["rules"])
                    if len(archive) < most:
                        archive[candidate] = entry["score"], entry["evidence"]
                        population[k] = max(population[k], candidate, key=self._score)
                self._report()
                stalled = stalled + 1 if len(archive) == size else 0
                if None in results or len(archive) >= most or stalled == _STALLED_ROUNDS:
                    return

    def _score(self, candidate: Candidate) -> float:
        return self._archive.get(candidate, (-math.inf,))[0]

    def _leaders(self, most: int) -> list[Candidate]:
        """From the best down, the best of each wording. No runner-up has a rule that fires on no row."""
        firsts: dict[object, Candidate] = {}
        for candidate in sorted(self._archive, key=self._score, reverse=True):
            firsts.setdefault(wording(self._space, candidate), candidate)
        kept = (c for k, c in enumerate(firsts.values()) if k == 0 or self._scorer.strengths(c).any(axis=1).all())
        return list(islice(kept, most))

    def _report(self) -> None:
        if self._archive:
            best = max(self._archive, key=self._score)
            (score, evidence), read = self._archive[best], sorted(self._space.read_by(best))
            names = tuple(self._space.inputs[j] for j in read)
            self._run.report(Leader(self.candidates, evidence, score, len(best.rules), names))

    def weigh_leader(self) -> None:
        leader = self._leaders(1)
        self._fit(leader)
        self._sampled(leader, {0: _TRIAL_SAMPLES})

    def _writer(self, candidate: Candidate) -> Writer:
        return Writer(self._scorer, candidate, self.cases[0].model.outputs[0])

    def _fit(self, candidates: Sequence[Candidate]) -> None:
        """Each as the file that it will be, by the sampler that `compare` uses."""
        fresh = [candidate for candidate in candidates if candidate not in self._fits]
        files = [tidied(self._writer(c).entries(self._frames[c.likelihood]), self._subject) for c in fresh]
        cases = [case_of(checked(entries, self._subject), self._rows) for entries in files]
        fits = self._run.settings.roughly(_PRECISION).fits(cases) if cases else []
        self._fits.update(zip(fresh, zip(files, fits, strict=True), strict=True))

    def shortlist(self, best: int, deadline: float) -> Shortlist:
        """Its probabilities are among the finalists, each of which stands for the rule bases near it."""
        chosen: list[Candidate] = []
        for batch in self._run.while_there_is_time(self._leaders(best), deadline):
            self._fit(batch)
            chosen += batch
        finalists = [finalist_of(self._fits[c][1], log_prior(self._space, c), self._test) for c in chosen]
        shares, log_total = normalised(np.array([finalist.score for finalist in finalists]))
        inputs, held = self._tallied(chosen, np.nan_to_num(shares, nan=1.0))
        chances, rules = iter(held), dict[str, float]()
        for k, candidate in enumerate(chosen):
            writer, own = self._writer(candidate), list(islice(chances, len(candidate.rules)))
            finalists[k] = self._described(finalists[k], writer, [own[place] for place in writer.order])
            if k == shares.argmax():
                rules = {rule.text: rule.probability for rule in finalists[k].rules}
        return Shortlist(
            self.candidates, finalists, log_total, rules, dict(zip(self._space.inputs, inputs, strict=True))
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
        return self._run.results(work)

    def _described(self, finalist: Finalist, writer: Writer, probabilities: Sequence[float]) -> Finalist:
        entries, fit = self._fits[writer.candidate]
        model, scale = fit.case.model, self._frames[writer.candidate.likelihood].scale
        in_lines = set(references(*term_expressions(model.outputs[0].terms)))
        fitted = [estimate_text(p["mean"], p["sd"]) for name, p in fit.parameters.items() if name in in_lines]
        parts = writer.rules(fitted), readings(model, posterior_medians(fit), self._rows), probabilities
        rules = tuple(FoundRule(*part) for part in zip(*parts, strict=True))
        return replace(finalist, rules=rules, entries=tuple(entries), scale=scale, candidate=writer.candidate)
