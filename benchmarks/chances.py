"""Are the search's chances calibrated? python benchmarks/chances.py [adjustments|lines] [prior|weak] [--runs N]

Each search has a simulated truth. Under `prior` it is drawn from the search's own prior. Under `weak` there is always a
rule, the effects are a third of that size, and neighbouring inputs have a correlation of 0.8.
"""

import argparse
import math
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from random import Random

from common import machine, table  # isort: skip  (It must set BLAS to one thread first.)

import numpy as np
from scipy import special

import fuzzylang
from fuzzylang.graph.fuzzy_sets import strengths
from fuzzylang.graph.priors import prior_medians
from fuzzylang.model.parts import clauses
from fuzzylang.model.reading import ReadOptions
from fuzzylang.searching.changes.bins import binned
from fuzzylang.searching.plan import plan_search
from fuzzylang.searching.stage import SAME_RULE, overlaps
from fuzzylang.searching.subject import SearchOptions
from fuzzylang.searching.values.candidates import Candidate, Rule
from fuzzylang.searching.values.chains import REVERSIBLE
from fuzzylang.searching.values.context import value_context
from fuzzylang.searching.values.scoring import Scorer

NAMES = [f"x{k}" for k in range(5)]
INPUTS = "".join(f"INPUT {name} IN [0, 10]\n" for name in NAMES)
FILES = {
    "adjustments": (2000, f"{INPUTS}OUTPUT y ADJUSTS 0.3\nLIKELIHOOD y ~ poisson"),
    "lines": (60, f"{INPUTS}OUTPUT y IN [-40, 40]\nLIKELIHOOD y ~ normal(?)"),
}


@cache
def setting(kind, is_weak):
    """The inputs' columns, and the search's space on them."""
    (rows, text), rng = FILES[kind], np.random.default_rng(0)
    normal = rng.standard_normal((len(NAMES), rows))
    for k in range(1, len(NAMES) * is_weak):
        normal[k] = 0.8 * normal[k - 1] + 0.6 * normal[k]
    data = dict(zip(NAMES, (10 * special.ndtr(normal)).round(1), strict=True))
    data["y"] = rng.poisson(1, rows) if kind == "adjustments" else rng.standard_normal(rows)
    with tempfile.TemporaryDirectory() as folder:
        plan = plan_search(fuzzylang.parse(text), data, ReadOptions(), Path(folder), SearchOptions(), 0)
    return data, value_context(plan.subject, [plan.bound], frozenset(NAMES), plan.options, 0)


def adjustments(context, rng, is_weak):
    """The outcomes, the inputs that matter, and each rule's strengths with the inputs that it reads."""
    bins = binned(context.space, context.columns, *np.ones((2, context.columns.shape[1])))
    sizes = rng.choice([1, 2, 3], min(rng.geometric(0.5) - 1 + is_weak, 7), p=np.array([4, 2, 1]) / 7)
    rules = [rng.choice(len(bins.clauses), size, p=special.softmax(bins.log_priors)) for size in sizes]
    fired = [(bins.strength(tuple(rule)), {NAMES[j] for j in bins.owners[rule]}) for rule in rules]
    logs = rng.normal(0, 0.5) + sum(rng.normal(0, 0.5 / (3 if is_weak else 1)) * strength for strength, _ in fired)
    return rng.poisson(0.3 * np.exp(logs), context.columns.shape[1]), set().union(*(own for _, own in fired)), fired


def lines(context, rng, is_weak):
    """The rule base comes from a long chain on the prior alone. The noise is as wide as the prior's unit."""
    scorer, moves = (
        Scorer(context.space, context.columns, context.noises, with_constant=True),
        Random(int(rng.integers(2**32))),
    )
    rules = Candidate((Rule(()),))
    while True:
        for _ in range(3000):
            new, ratio = moves.choice(REVERSIBLE)(context.space, rules, moves) or (rules, 0.0)
            rules = (
                new if math.log(1 - moves.random()) < scorer.log_prior(new) - scorer.log_prior(rules) + ratio else rules
            )
        basis, read = scorer.basis(rules)[:-1], {NAMES[j] for j in context.space.read_by(rules)}
        sizes = rng.standard_normal(len(basis)) / (3 if is_weak else 1)
        # The prior rules out conclusions that do not read true, so a draw with one is rejected whole.
        if (read or not is_weak) and rng.random() < math.exp(-scorer.penalty(rules, sizes)):
            fired = [(own, None) for own in scorer.strengths(rules)] * bool(read)
            return sizes @ basis + rng.standard_normal(basis.shape[1]), read, fired


def searched(kind, is_weak, seed):
    """For inputs and for rules, each stated chance and whether it came true."""
    warnings.simplefilter("ignore")
    data, context = setting(kind, is_weak)
    y, matter, fired = globals()[kind](context, np.random.default_rng(seed), is_weak)
    found = fuzzylang.search(
        fuzzylang.parse(FILES[kind][1]), data | {"y": y}, candidates=16, best=1, precision=0.3, jobs=1, seed=seed
    )
    model, told, rules = found.models[0], found.to_dict()["models"][0]["readings"], []
    theirs = strengths(model, data | prior_medians(model))
    for rule, reading in zip(model.rules, told, strict=True):
        own = np.broadcast_to(theirs[rule.label], (1, len(y)))
        sides = [own, 1 - own][: 1 + (kind == "adjustments")]
        read = {clause.variable for clause in clauses(rule.condition)}
        is_true = any(
            overlaps(side, true)[0] >= SAME_RULE and names in (None, read) for side in sides for true, names in fired
        )
        rules += [(reading["probability"], is_true)] * (reading["probability"] is not None)
    return [(found.inputs[name], name in matter) for name in NAMES], rules


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=list(FILES))
    parser.add_argument("truth", choices=["prior", "weak"])
    parser.add_argument("--runs", type=int, default=600)
    given = parser.parse_args()
    print(machine())
    with ProcessPoolExecutor() as pool:
        results = list(pool.map(partial(searched, given.kind, given.truth == "weak"), range(given.runs)))
    row = table(
        f"{given.runs} searches of {given.kind}: stated, true (cases)",
        "Of",
        *(f"{k}% to {k + 20}%" for k in range(0, 100, 20)),
    )
    for what, parts in zip(("inputs", "rules"), zip(*results, strict=True), strict=True):
        stated, is_true = np.array([pair for part in parts for pair in part]).T
        bands = [np.minimum(stated // 0.2, 4) == k for k in range(5)]
        row(what, *(f"{stated[b].mean():.0%}, {is_true[b].mean():.0%} ({b.sum()})" if b.any() else "-" for b in bands))
