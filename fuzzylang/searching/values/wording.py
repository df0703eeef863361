"""Clauses of the search's own as .fbl text, with the TERM and USE lines that they need."""

from collections.abc import Sequence

from fuzzylang.diagnostics import number
from fuzzylang.searching.values.candidates import WORDS, Clause, Edges, Runs, Space, Term
from fuzzylang.syntax.quoting import numbered, quoted


class Wording:
    def __init__(self, space: Space, conditions: Sequence[Sequence[Clause]]) -> None:
        self._space, self._names = space, dict[tuple[int, Term], str]()
        self.terms: dict[str, list[str]] = {}  # By input.
        used = {clause[:2] for condition in conditions for clause in condition}
        for place, term in sorted(used, key=lambda pair: (pair[0], space.scales[pair[0]].word(pair[1]), pair[1])):
            if isinstance(scale := space.scales[place], Edges) and term[0] < term[1]:
                taken = [name for (other, _), name in self._names.items() if other == place]
                name = self._names[place, term] = numbered(WORDS[scale.words[term]], taken)
                ends = ", ".join(number(scale.marks[k], 15) for k in (reversed(term) if _falls(scale, term) else term))
                self.terms.setdefault(space.inputs[scale.input], []).append(f"TERM {name} = ramp({ends})")
        self.uses = ["USE product FOR AND"] if any(condition[1:] for condition in conditions) else []
        if any(isinstance(space.scales[place], Runs) and term[0] < term[1] for place, term in used):
            self.uses.append("USE lukasiewicz FOR OR  # So that a run of neighbouring terms has no dip between them.")

    def condition(self, clauses: Sequence[Clause]) -> str:
        return " AND ".join(map(self._clause, clauses))

    def _clause(self, clause: Clause) -> str:
        scale = self._space.scales[clause.scale]
        name, negated = quoted(self._space.inputs[scale.input]), clause.negated
        if not isinstance(scale, Edges):
            words = scale.members(clause.term)
            if negated and scale.is_exhaustive and len(scale.names) <= 2 * len(words):
                words, negated = tuple(word for word in scale.names if word not in words), False
            said = f"ONE OF ({', '.join(map(quoted, words))})" if words[1:] else quoted(words[0])
        elif clause.term[0] == clause.term[1]:
            return f"{name} {'<=' if negated else '>'} {number(scale.marks[clause.term[0]], 15)}"
        else:
            said, negated = self._names[clause[:2]], negated ^ _falls(scale, clause.term)
        return f"{name} IS {'NOT ' if negated else ''}{said}"


def _falls(scale: Edges, term: Term) -> bool:
    """Whether the ramp is named for the low side."""
    return scale.words[term] < len(WORDS) // 2
