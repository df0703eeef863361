"""The search over words as a stage: its rounds of moves, its finalists' evidences, and the gain from each change."""

import itertools
import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fuzzylang.analysis.validation import Score
from fuzzylang.comparison.comparing import Settings
from fuzzylang.comparison.term_descriptions import readings
from fuzzylang.diagnostics import count
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.graph.priors import prior_medians, transform
from fuzzylang.model.parts import Is, Model
from fuzzylang.rewrite.freezing import inlined
from fuzzylang.sampling.interface import IMPOSSIBLE, generator
from fuzzylang.sampling.weights import normalised
from fuzzylang.searching.stage import (
    Finalist,
    FoundRule,
    OutOfBudget,
    Run,
    Screened,
    Shortlist,
    Stage,
    held_out_figures,
)
from fuzzylang.searching.subject import Subject, checked, tidied
from fuzzylang.searching.words import tasks, unchecked
from fuzzylang.searching.words.candidates import (
    Candidate,
    CandidateRule,
    Change,
    Space,
    applied,
    atoms,
    changes,
    described,
    equivalence_key,
    fresh_labels,
    is_allowed,
    log_prior,
    neighbour,
    rule_text,
    shortest,
    simpler,
    statement_of,
)
from fuzzylang.searching.words.context import SearchContext
from fuzzylang.searching.words.tasks import LOG_LIKELIHOOD, ChainStart
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import BLANK, Entry

_BATCH = 3  # Candidates in one task.
_FIRST_STEPS, _MOST_STEPS = 20_000, 500_000
_CONTENDERS = 6
_NEIGHBOURS = 60
_KEPT_SHARE = 0.75  # From one size that is screened to the next, on the way down.
_HOPELESS = 50.0  # In nats behind the leader.


class WordMoves(Stage[Candidate]):
    def __init__(self, run: Run, context: SearchContext) -> None:
        """Compile the search's kernel, by screening the empty rule base."""
        super().__init__(run)
        self._context, self._space = context, context.space
        # A power of the likelihood so low that a chain moves freely among all rule bases.
        self._hottest = min(0.05 / context.bound.rows, 1e-3)
        (no_rules,) = self.screened([ChainStart((), (), self._hottest)], 0)
        assert no_rules
        self._null_log_likelihood = no_rules.log_likelihood

    def meaning(self, candidate: Candidate) -> Hashable:
        return equivalence_key(self._space, candidate)

    def outline(self, candidate: Candidate) -> tuple[int, tuple[str, ...]]:
        rules = (*self._space.kept, *candidate)
        return len(rules), tuple(
            dict.fromkeys(clause.variable for rule in rules for clause in self._space.clauses(rule))
        )

    def is_sound(self, name: Any, record: Any) -> bool:
        return unchecked.is_sound(self._context, name, record)

    def explore(self) -> None:
        self._streams, self._pruned = itertools.count(), set[Candidate]()
        if self._space.is_for_pruning:
            return self._eliminate()
        self._screen([ChainStart(shortest(self._space, self._space.start), (), self._hottest)])
        super().explore()

    def round(self, number: int) -> None:
        self._screen(self._explored(number))
        self._screen(self._neighbours(number))
        # Chains gather idle rules, so the leaders are tried without each of theirs.
        while leaders := [c for c in self.ranked()[: _CONTENDERS // 2] if c not in self._pruned]:
            self._pruned.update(leaders)
            leads = [
                ChainStart(c, self.archive[parent].u, 0.3) for parent in leaders for c in simpler(self._space, parent)
            ]
            self._screen([lead for lead in leads if lead.candidate not in self.archive])

    def screened(self, leads: Sequence[ChainStart], stream: int) -> list[Screened | None]:
        batches = [leads[k : k + _BATCH] for k in range(0, len(leads), _BATCH)]
        work = [
            (("screen", stream, k, batch), partial(tasks.screen, self._context, batch, stream * 1000 + k))
            for k, batch in enumerate(batches)
        ]
        found: list[Screened | None] = []
        for batch, result in zip(batches, self.results(work), strict=True):
            for lead, entry in zip(batch, result["found"] if result else [None] * len(batch), strict=True):
                score = entry["evidence"] + log_prior(self._space, lead.candidate) if entry else 0.0
                found.append(entry and Screened(entry["evidence"], score, entry[LOG_LIKELIHOOD], tuple(entry["u"])))
        return found

    def _screen(self, leads: Sequence[ChainStart]) -> None:
        firsts = {lead.candidate: lead for lead in reversed(leads) if is_allowed(self._space, lead.candidate)}
        fresh = list(firsts.values())[::-1]
        # Whole batches, so that a larger budget can use what a smaller one found.
        needed = math.ceil(min(self.most - len(self.archive), len(fresh)) / _BATCH) * _BATCH
        results = self.screened(fresh[:needed], next(self._streams))
        pairs = ((lead.candidate, found) for lead, found in zip(fresh, results, strict=False) if found)
        self.keep(((c, found) for c, found in pairs if found.score > self.score(c)), None not in results)

    def _neighbours(self, number: int) -> list[ChainStart]:
        """Untried rule bases one edit away from a leader. They show how sure each of its rules is."""
        space, leaders = self._space, self.ranked()[: 2 * _CONTENDERS]
        rng = generator(self._context.seed, 10, number)
        leads: dict[Candidate, ChainStart] = {}
        for _ in range(10 * _NEIGHBOURS if leaders else 0):
            parent = leaders[int(len(leaders) * rng.random() ** 3)]
            candidate = neighbour(space, parent, rng)
            if candidate not in self.archive and is_allowed(space, candidate):
                leads[candidate] = ChainStart(candidate, self.archive[parent].u, 0.2)
        return list(leads.values())[: min(_NEIGHBOURS, 15 * (number + 1))]

    def _explored(self, number: int) -> list[ChainStart]:
        context, leaders = self._context, self.ranked()[:_CONTENDERS]
        rng = generator(context.seed, 8, number)
        steps = int(
            min(_FIRST_STEPS * 2.0 ** min(number, 20), _MOST_STEPS) * min(math.sqrt(200 / context.bound.rows), 1)
        )
        possible = [found.log_likelihood for found in self.archive.values() if found.log_likelihood > IMPOSSIBLE]
        # A chain forgets its rules where the power times their gain in log-likelihood over no rules is about ten.
        gain = max(max(possible, default=0.0) - self._null_log_likelihood, 10.0)
        work = []
        for k in range(self.run.chains):
            start = ChainStart((), (), min(6 / gain, 0.3) if number else self._hottest)
            if k % 4 == 1 and self._space.start:
                start = replace(
                    start, candidate=self._space.start, initial_power=min(start.initial_power * 10 ** rng.random(), 0.7)
                )
            elif k % 2 and leaders:
                chosen = leaders[int(len(leaders) * rng.random() ** 2)]
                start = ChainStart(chosen, self.archive[chosen].u, min(15 / gain * 5 ** rng.random(), 0.7))
            stream = number * self.run.chains + k
            work.append(
                (("explore", stream, start, steps), partial(tasks.explore, context, start, max(steps, 1000), stream))
            )
        results = self.results(work)
        if None in results:
            raise OutOfBudget
        leads = []
        for entry in sorted(
            (entry for result in results for entry in result["found"]), key=lambda entry: -entry[LOG_LIKELIHOOD]
        ):
            candidate = tuple(CandidateRule(term, is_or, tuple(features)) for term, is_or, features in entry["rules"])
            earlier = self.archive.get(candidate)
            if not earlier or entry[LOG_LIKELIHOOD] > earlier.log_likelihood + 1:  # It may have found a better mode.
                leads.append(ChainStart(candidate, tuple(entry["u"])))
        return leads

    def _eliminate(self) -> None:
        """Backward elimination, for a rule base so large that it is only pruned: in long steps, then shorter ones."""
        space, path = self._space, dict[int, ChainStart]()

        def screen(lead: ChainStart) -> None:
            (found,) = self.screened([lead], len(lead.candidate))
            self.keep([(lead.candidate, found)] if found and is_allowed(space, lead.candidate) else [], bool(found))
            assert found
            path[len(lead.candidate)] = ChainStart(lead.candidate, found.u, 0.3)

        def step(size: int) -> None:
            parent = path[min(larger for larger in path if larger > size)]
            (result,) = self.results([(("thin", parent, size), partial(tasks.thin, self._context, parent, size))])
            if not result:
                raise OutOfBudget
            screen(ChainStart(tuple(parent.candidate[k] for k in result["kept"]), parent.u, 0.3))

        def is_hopeless(candidate: Candidate) -> bool:
            return candidate in self.archive and self.score(self.ranked()[0]) - self.score(candidate) >= _HOPELESS

        screen(ChainStart(space.start, (), self._hottest))
        limit = max(space.max_rules - len(space.kept), 1)
        while (size := min(path)) > 1 and not is_hopeless(path[size].candidate):
            step(max(int(size * _KEPT_SHARE), limit if size > limit else 1))
        while self.archive:
            best = len(self.ranked()[0])
            nearest = max((s for s in path if s < best), default=best), min((s for s in path if s > best), default=best)
            if not (untried := {(best + other) // 2 for other in nearest} - path.keys()):
                return
            for size in sorted(untried, reverse=True):
                step(size)


def with_rules(model: Model, space: Space, candidate: Candidate) -> tuple[list[Entry], list[CandidateRule]]:
    """The model's entries with the candidate's rules in place of its own, and those rules in the order written."""
    listed, made = inlined(model), changes(space, candidate)
    written = {rule.span: sketch for rule, sketch in space.written}
    altered = {change.rule.span: change.new for change in made if change.rule}
    new = [change.new for change in made if change.new and not change.rule]
    added = [(Entry(statement_of(space, s, label)), s) for s, label in zip(new, fresh_labels(space, made), strict=True)]
    places = [k for k, entry in enumerate(listed) if isinstance(entry.statement, tree.Rule)]
    last_use = max(
        (k for k, e in enumerate(listed[: max(places, default=0)]) if isinstance(e.statement, tree.Use)), default=0
    )
    result: list[tuple[Entry, CandidateRule | None]] = []
    for k, entry in enumerate(listed):
        statement = entry.statement
        if not isinstance(statement, tree.Rule):
            result.append((entry, None))
        elif statement.span not in altered:
            result.append((entry, written[statement.span]))
        elif sketch := altered[statement.span]:
            changed = Entry(statement_of(space, sketch, statement.label.text if statement.label else None))
            # New rules take the operators of the last rule.
            if k > last_use:
                result.append((changed, sketch))
            else:
                added.append((changed, sketch))
        if places[-1:] == [k]:
            result += added
    result += [] if places else [(BLANK, None), *added]
    listed, sketches = [entry for entry, _ in result], [sketch for _, sketch in result if sketch]
    if space.is_for_pruning:  # An imported grid has a term for each rule, which goes with it.
        idle = set(space.conclusions) - {space.conclusions[sketch.term] for sketch in sketches}
        spans = {term.span for output in model.outputs for term in output.terms if Is(output.name, term.name) in idle}
        listed = [e for e in listed if not (isinstance(e.statement, tree.Term) and e.statement.name.span in spans)]
    return listed, sketches


_SPARE_FINALISTS = 2  # Beyond those that are written, because screening is rough.
_MOST_ORDERED = 10


class WordStage(WordMoves):
    def __init__(self, run: Run, subject: Subject, context: SearchContext, test: BoundModel | None) -> None:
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
                for atom in sorted(set[CandidateRule]().union(*(held for held, _ in likely)))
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
                model = self._context.bound.model
                score = Score(np.array([_restored(record["log_score"])]), np.array([[record["squared_error"]]]))
                stored = {key: record.get(key, value) for key, value in score.figures("test", model).items()}
                scores = held_out_figures(stored, model)
            figures = _restored(record["evidence"]), record["error"], record["status"]
            result[candidate] = Finalist(*figures, log_prior(self._space, candidate), scores, candidate=candidate)
        return result

    def _described(self, finalist: Finalist, likely: Sequence[tuple[set[CandidateRule], float]]) -> Finalist:
        """The finalist with its file's entries and its rules, described at the best parameters that screening saw."""
        space, bound, archive = self._space, self._context.bound, self.archive
        listed, sketches = with_rules(self._subject.model, space, finalist.candidate)
        entries = tidied(listed, self._subject)
        model, seen = checked(entries, self._subject), archive.get(finalist.candidate)
        theta = prior_medians(model)
        if seen:
            theta |= {name: float(value) for name, value in transform(bound.model, np.array(seen.u)).items()}
        rules = []
        for sketch, reading in zip(sketches, readings(model, theta, bound.observations), strict=True):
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
                ChainStart(applied(self._space, [*done, change]), self.archive[best].u, self._hottest)
                for change in waiting
            ]
            evidences = [found.evidence if found else -math.inf for found in self.screened(leads, 0)]
            done.append(waiting.pop(int(np.argmax(evidences))))
        return done + waiting


def _restored(log_value: float) -> float:
    """A log value read from the journal, which stores -inf as IMPOSSIBLE."""
    return log_value if log_value > IMPOSSIBLE else -math.inf
