"""The search over words as a stage: its finalists' evidences, and the gain from each change."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fuzzylang.analysis.validation import Score
from fuzzylang.comparison.comparing import Settings
from fuzzylang.diagnostics import count
from fuzzylang.fitting.cases import Case
from fuzzylang.graph.priors import prior_medians, transform
from fuzzylang.sampling.interface import IMPOSSIBLE
from fuzzylang.sampling.weights import normalised
from fuzzylang.searching.readings import readings
from fuzzylang.searching.stage import Finalist, FoundRule, Run, Shortlist, held_out_figures
from fuzzylang.searching.subject import Subject
from fuzzylang.searching.words import tasks
from fuzzylang.searching.words.candidates import Candidate, Sketch, atoms, log_prior, shortest
from fuzzylang.searching.words.changes import Change, applied, changes, described, rule_text
from fuzzylang.searching.words.context import SearchContext
from fuzzylang.searching.words.rounds import WordMoves
from fuzzylang.searching.words.tasks import Lead
from fuzzylang.searching.words.writing import with_rules
from fuzzylang.searching.writing import checked, tidied

_SPARE_FINALISTS = 2  # Beyond those that are written, because screening is rough.
_MOST_ORDERED = 10


class WordStage(WordMoves):
    def __init__(self, run: Run, subject: Subject, context: SearchContext, test: Case | None) -> None:
        super().__init__(run, context)
        self._subject, self._test_rows = subject, test.observations if test else None

    def weighed(self, candidates: Sequence[Candidate]) -> list[Finalist]:
        return list(self._weighed(candidates, self.run.settings, is_tested=True).values())

    def shortlist(self, best: int, deadline: float) -> Shortlist:
        space, archive, distinct = self._space, self.archive, self.distinct()
        own = shortest(space, space.start)
        start = [distinct.get(self.meaning(own), own)] if space.written else []
        leaders = list(distinct.values())[: best + _SPARE_FINALISTS]
        if best > 1:  # The last place may go to the highest evidence, whatever its prior.
            leaders[1:1] = sorted(distinct.values(), key=lambda candidate: -archive[candidate].evidence)[:2]
        weighed = self.finalists(list(dict.fromkeys([*start, *leaders])), deadline)
        scores = {c: weighed[c].score if c in weighed else archive[c].score for c in distinct.values()}
        shares, log_total = normalised(np.array(list(scores.values())))
        likely = [
            (atoms(space, (*space.kept, *c)), p) for c, p in zip(scores, shares.tolist(), strict=True) if p > 1e-6
        ]
        finalists = {c: self._described(finalist, likely) for c, finalist in weighed.items()}
        return Shortlist(
            len(archive),
            [finalists[c] for c in scores if c in finalists],
            log_total,
            {
                rule_text(space, atom): sum(p for held, p in likely if atom in held)
                for atom in sorted(set[Sketch]().union(*(held for held, _ in likely)))
            },
            {
                name: sum(p for held, p in likely if any(c.variable == name for a in held for c in space.clauses(a)))
                for name in sorted({literal.variable for literal in space.literals})
            },
            replace(finalists[start[0]], name=self._subject.model.name) if start else None,
            partial(self._gains, weighed[start[0]] if start else None),
        )

    def _weighed(
        self, candidates: Sequence[Candidate], settings: Settings, is_tested: bool = False
    ) -> dict[Candidate, Finalist]:
        how, test_rows = (settings.sampler, settings.time_limit), self._test_rows if is_tested else None
        about = test_rows and {name: values.tolist() for name, values in test_rows.values.items()}
        work = [
            (("weigh", c, how, about), partial(tasks.full_evidence, self._context, c, *how, test_rows))
            for c in candidates
        ]
        result = {}
        for candidate, record in zip(candidates, self.results(work), strict=True):
            scores = {}
            if "log_score" in record:
                score = Score(_restored(record["log_score"]), record["squared_error"])
                scores = held_out_figures(score, self._context.case.model)
            figures = _restored(record["evidence"]), record["error"], record["status"]
            result[candidate] = Finalist(*figures, log_prior(self._space, candidate), scores, candidate=candidate)
        return result

    def _described(self, finalist: Finalist, likely: Sequence[tuple[set[Sketch], float]]) -> Finalist:
        """With its file and its rules, read at the likeliest parameters that screening saw."""
        space, case, archive = self._space, self._context.case, self.archive
        listed, sketches = with_rules(self._subject.model, space, finalist.candidate)
        entries = tidied(listed, self._subject)
        model, seen = checked(entries, self._subject), archive.get(finalist.candidate)
        theta = prior_medians(model)
        if seen:
            theta |= {name: float(value) for name, value in transform(case.model, np.array(seen.u)).items()}
        rules = []
        for sketch, reading in zip(sketches, readings(model, theta, case.observations), strict=True):
            sides = atoms(space, [sketch])
            chance, texts = sum(p for held, p in likely if sides <= held), (rule_text(space, side) for side in sides)
            rules.append(FoundRule(rule_text(space, sketch), reading, chance, tuple(sorted(texts))))
        return replace(finalist, rules=tuple(rules), entries=tuple(entries))

    def _gains(self, start: Finalist | None, best: Finalist, constant: Finalist) -> list[tuple[str, float]]:
        space, origin, made = self._space, start or constant, changes(self._space, best.candidate)
        if len(made) > _MOST_ORDERED:
            dropped = sum(change.new is None for change in made)
            others = f", and make {count(len(made) - dropped, 'other change')}" if len(made) > dropped else ""
            return [(f"drop {count(dropped, 'rule')}{others}", best.log_evidence - origin.log_evidence)]
        order = self._greedy_order(best.candidate, made)
        steps = [applied(space, order[: k + 1]) for k in range(len(order))]
        known = {origin.candidate: origin, best.candidate: best} | ({} if space.kept else {(): constant})
        known |= self._weighed([step for step in steps if step not in known], self.run.settings.roughly(0.1))
        evidences = [origin.log_evidence, *(known[step].as_reported().log_evidence for step in steps)]
        return [(described(space, change), evidences[k + 1] - evidences[k]) for k, change in enumerate(order)]

    def _greedy_order(self, best: Candidate, made: Sequence[Change]) -> list[Change]:
        done = list[Change]()
        waiting = sorted(made, key=lambda change: change.new is None)  # Drops last, so that the rules cover every row.
        while len(waiting) > 1:
            leads = [
                Lead(applied(self._space, [*done, change]), self.archive[best].u, self._hottest) for change in waiting
            ]
            evidences = [found.evidence if found else -math.inf for found in self.screened(leads, 0)]
            done.append(waiting.pop(int(np.argmax(evidences))))
        return done + waiting


def _restored(log_value: float) -> float:
    """A journal holds -inf as IMPOSSIBLE."""
    return log_value if log_value > IMPOSSIBLE else -math.inf
