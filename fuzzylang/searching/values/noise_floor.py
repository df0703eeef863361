"""A floor under a found model's noise. Its clauses were chosen on the rows, so its misses there are too small.

Each choice counts as a parameter in Akaike's final prediction error: a clause's input, its word, and each end of a
ramp. The fit allows for the coefficients itself.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from fuzzylang.diagnostics import number
from fuzzylang.model.expressions import Ref
from fuzzylang.model.families import SCALE
from fuzzylang.searching.values.candidates import Candidate, Edges
from fuzzylang.searching.values.scoring import Scorer, value_at
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import BLANK, Entry, call_node, number_node, remark

_WHY = "the floor allows for the rules having been chosen on these rows"


def with_floor(
    listed: Sequence[Entry], scorer: Scorer, candidate: Candidate, output: tree.Variable
) -> tuple[list[Entry], float]:
    """The entries with a floor under a scale that has its standard prior, and what that adds to the log evidence."""
    noise, clauses = scorer.noises[candidate.likelihood], [c for rule in candidate.rules for c in rule.condition]
    place = next((k for k, a in enumerate(noise.law.family.arguments) if a.role == SCALE or a.name == "sigma"), None)
    if place is None:
        return list(listed), 0.0
    own = [(k, p) for k, p in enumerate(noise.parameters) if Ref(p.name) == noise.law.arguments[place]]
    written = next((e.statement for e in listed if isinstance(e.statement, tree.Likelihood)), None)
    given = (
        written.family.arguments if written and isinstance(written.family, tree.Call) else (tree.Unknown(output.span),)
    )
    if not (own and clauses and isinstance(given[min(place, len(given) - 1)], tree.Unknown)):
        return list(listed), 0.0
    edges = {clause[:2] for clause in clauses if isinstance(scorer.space.scales[clause.scale], Edges)}
    (k, scale), scored = own[0], scorer.scored(candidate)
    n, p = len(noise.observed), len(scored.coefficients)
    d = 2 * len(clauses) + sum(len(set(term)) for _, term in edges)
    widening = math.sqrt((n - p) / max(n - p - d, n / 4) * (n + p + d) / (n + p)) if n > p else 1.0
    low, high = scale.prior.support
    floor = float(number(value_at(scale.prior, float(scored.scores[k])) * math.sqrt(n / max(n - p, 1)) * widening, 3))
    if scale.prior.distribution != "loguniform" or widening < 1 + 1 / math.sqrt(2 * n) or not low < floor < high / 2:
        return list(listed), 0.0
    span = output.span
    prior = call_node("loguniform", [number_node(x, span) for x in (floor, float(number(high, 3)))], span)
    family = call_node(noise.law.family.name, [*given[:place], prior, *given[place + 1 :]], span)
    line = remark(_WHY, replace(written or tree.Likelihood(span, output.name, family, None), family=family))
    result = [line if entry.statement is written else entry for entry in listed] if written else [*listed, BLANK, line]
    return result, math.log(math.log(high / low) / math.log(high / floor))
