"""A rule base with lines as .fbl text: with priors, for its file, or with fitted numbers, for reading."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fuzzylang.diagnostics import number
from fuzzylang.model.parts import Output
from fuzzylang.searching.values.candidates import SLOPE_SCALES, WEIGHTS, Candidate, Clause, Rule
from fuzzylang.searching.values.frames import Frame
from fuzzylang.searching.values.scoring import PLAIN_SCALE, Scorer
from fuzzylang.searching.values.vocabulary import WORDS, Edges, Runs
from fuzzylang.syntax.entries import Entry
from fuzzylang.syntax.quoting import quoted


@dataclass(frozen=True)
class Writer:
    scorer: Scorer
    candidate: Candidate
    output: Output

    @property
    def order(self) -> list[int]:
        """The places of its rules as they are written: OTHERWISE comes last."""
        return [*range(1, len(self.candidate.rules)), 0]

    def entries(self, frame: Frame) -> list[Entry]:
        space, terms = self.scorer.space, dict[str, list[str]]()
        used = sorted({clause[:2] for rule in self.candidate.rules for clause in rule.condition})
        for place, term in sorted(used, key=lambda pair: (pair[0], space.scales[pair[0]].word(pair[1]))):
            if isinstance(scale := space.scales[place], Edges) and term[0] < term[1]:
                name, is_low = _word(scale, term)
                ends = ", ".join(number(scale.marks[k], 15) for k in (reversed(term) if is_low else term))
                terms.setdefault(space.inputs[scale.input], []).append(f"TERM {name} = ramp({ends})")
        uses = ["USE product FOR AND"] if any(rule.condition[1:] for rule in self.candidate.rules) else []
        if any(isinstance(space.scales[place], Runs) and term[0] < term[1] for place, term in used):
            uses.append("USE lukasiewicz FOR OR  # So that a run of neighbouring terms has no dip between them.")
        rules = (f"R{k}: {text}" for k, text in enumerate(self.rules(self._priors()), 1))
        return frame.filled(terms, [*uses, "", *rules])

    def rules(self, coefficients: Iterable[str]) -> list[str]:
        """`coefficients` are in the order written."""
        numbers, texts = iter(coefficients), []
        for rule in (self.candidate.rules[k] for k in self.order):
            opening = f"IF {' AND '.join(map(self._clause, rule.condition))} THEN" if rule.condition else "OTHERWISE"
            texts.append(f"{opening} {quoted(self.output.name)} IS {self._conclusion(rule, numbers)}")
        return texts

    def _clause(self, clause: Clause) -> str:
        scale = self.scorer.space.scales[clause.scale]
        name, negated = quoted(self.scorer.space.inputs[scale.input]), clause.negated
        if not isinstance(scale, Edges):
            words = scale.members(clause.term)
            if negated and scale.is_exhaustive and len(scale.names) <= 2 * len(words):
                words, negated = tuple(word for word in scale.names if word not in words), False
            said = f"ONE OF ({', '.join(map(quoted, words))})" if words[1:] else quoted(words[0])
        elif clause.term[0] == clause.term[1]:
            return f"{name} {'<=' if negated else '>'} {number(scale.marks[clause.term[0]], 15)}"
        else:
            said, is_low = _word(scale, clause.term)
            negated ^= is_low
        return f"{name} IS {'NOT ' if negated else ''}{said}"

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


def _word(scale: Edges, term: tuple[int, int]) -> tuple[str, bool]:
    """A ramp's name, and whether it is for the low side, and so falls."""
    return WORDS[scale.words[term]], scale.words[term] < len(WORDS) // 2


def _added(text: str) -> str:
    return f" - {text[1:]}" if text.startswith("-") else f" + {text}"


def estimate_text(mean: float, deviation: float) -> str:
    """To the digit in which it is uncertain, and to two digits at least."""
    digits = math.floor(math.log10(abs(mean))) - math.floor(math.log10(deviation)) + 1 if mean and deviation > 0 else 2
    return number(mean, min(max(digits, 2), 12))
