"""The speed of a likelihood call: beside the peers, for each kind of model, and as models grow."""

import resource
import shutil
import time

import numba
import numpy as np
import peers
from common import MODELS, best_time, table

import fuzzylang

TRUTH = np.array([5.0] * 6 + [50.0] * 3)


def compiled_call_seconds(kernel, theta, x, y, total_rows=2e5):
    """As a sampler sees it: called from compiled code, with parameters that change."""
    function = kernel.bare.log_likelihood

    @numba.njit
    def repeat(thetas, columns, observed):
        total = 0.0
        for k in range(len(thetas)):
            total += function(thetas[k], columns, observed)
        return total

    calls = max(2, int(total_rows / len(x)))
    thetas = theta * (1 + 0.02 * np.random.default_rng(0).random((calls, len(theta))))
    columns, observed = x.T.copy(), y[None].copy()
    assert np.isfinite(repeat(thetas[:2], columns, observed))
    return best_time(lambda: repeat(thetas, columns, observed), 3) / calls


def beside_peers():
    row = table("H_true's likelihood", "Measure", "fuzzylang", "Peer", "Ratio")
    kernel = fuzzylang.compile(fuzzylang.load(MODELS / "h_true.fbl"))
    x = np.asfortranarray(np.random.default_rng(0).uniform(0, 10, (50_000, 2)))
    y = kernel.predict(TRUTH, x)
    ours = best_time(lambda: kernel.log_likelihood(TRUTH, x, y), 200)
    if shutil.which("fuzzylite"):
        theirs = peers.fuzzylite_seconds(x, y)
        row(
            "50,000 rows, from Python",
            f"{ours * 1e6:.0f} µs",
            f"fuzzylite {theirs * 1e3:.0f} ms",
            f"{theirs / ours:,.0f}",
        )
    else:
        row("50,000 rows, from Python", f"{ours * 1e6:.0f} µs", "fuzzylite is not installed", "")
    x, y = np.asfortranarray(x[:50]), y[:50]
    theirs = peers.scikit_fuzzy_seconds(x, y)
    wrapped = best_time(lambda: [kernel.log_likelihood(TRUTH, x, y) for _ in range(1000)]) / 1000
    for how, ours in (("compiled code", compiled_call_seconds(kernel, TRUTH, x, y)), ("Python", wrapped)):
        row(
            f"50 rows, from {how}",
            f"{ours * 1e6:.2f} µs",
            f"scikit-fuzzy {theirs * 1e3:.0f} ms",
            f"{theirs / ours:,.0f}",
        )


def variant(family="triangles", output="IN [0, 100] TERMS LO, MED, HI", use="", likelihood="normal(1)"):
    rules = [line for line in (MODELS / "h_true.fbl").read_text().splitlines() if line.startswith("R")]
    inputs = [
        f"INPUT {name} IN [0, 10] TERMS {terms} AS {family}"
        for name, terms in [("loc_risk", "LO, MED, HI"), ("maintenance", "POOR, AVG, GOOD")]
    ]
    return "\n".join([*inputs, f"OUTPUT downtime {output}", use, *rules, f"LIKELIHOOD downtime ~ {likelihood}"])


def smooth(shape, options=""):
    terms = (f"TERM {name} = {shape.format(name.lower())}" for name in ("LO", "MED", "HI"))
    return "\n".join(
        [f"IN [0, 100] {options}", *terms, "PRIOR lo < med < hi ~ uniform(0, 100)", "PRIOR width ~ uniform(5, 40)"]
    )


def by_kind():
    terms, chance = "IN [0, 100] TERMS LO, MED, HI", "IN [0, 1] TERMS LO, MED, HI"
    bells, product = smooth("bell({}, width, 2)"), "USE product FOR THEN"
    kinds = {
        "triangles": variant(),
        **{family: variant(family, f"{terms} AS {family}") for family in ("trapezoids", "partition", "gaussians")},
        "singleton outputs": variant(output=f"{terms} AS singletons"),
        "product for THEN": variant(use=product),
        "AGGREGATE sum": variant(output=f"{terms} AGGREGATE sum"),
        "DEFUZZIFY bisector": variant(output=f"{terms} DEFUZZIFY bisector"),
        "bell outputs": variant(output=bells),
        "cosine outputs": variant(output=smooth("cosine({}, 4 * width)")),
        "bells, product for THEN": variant(output=bells, use=product),
        "bells, AGGREGATE sum": variant(output=smooth("bell({}, width, 2)", "AGGREGATE sum")),
        "bells, DEFUZZIFY bisector": variant(output=smooth("bell({}, width, 2)", "DEFUZZIFY bisector")),
        "bells, AGGREGATE probor": variant(output=smooth("bell({}, width, 2)", "AGGREGATE probor")),
        **{law: variant(likelihood=law) for law in ("student_t(?, ?)", "laplace(?)", "lognormal(?)", "poisson")},
        "negative_binomial(?)": variant(likelihood="negative_binomial(?)"),
        **{law: variant(output=chance, likelihood=law) for law in ("bernoulli", "binomial(100)")},
    }
    row = table("H_true's rules with other parts: µs a call", "Part", "50 rows", "1,000 rows", "Ratio to triangles")
    rng, first = np.random.default_rng(0), None
    x = rng.uniform(0, 10, (1000, 2))
    for name, text in kinds.items():
        kernel = fuzzylang.compile(fuzzylang.parse(text))
        y = rng.integers(*((0, 2) if name == "bernoulli" else (20, 80)), 1000).astype(float)
        theta, total_rows = (
            kernel.prior_transform(np.full(len(kernel.parameters), 0.4)),
            2e3 if "probor" in name else 2e5,
        )
        few, many = (compiled_call_seconds(kernel, theta, x[:size], y[:size], total_rows) for size in (50, 1000))
        first = first or many
        row(name, f"{few * 1e6:,.1f}", f"{many * 1e6:,.1f}", f"{many / first:,.1f}")


def rule_base(rules):
    rng, terms = np.random.default_rng(0), "ABCDE"
    lines = [f"INPUT x{k} IN [0, 10] TERMS {', '.join(terms)}" for k in range(6)]
    lines.append(f"OUTPUT y IN [0, 10] TERMS {', '.join(terms)}")
    for k in range(rules):
        clauses = (f"x{j} IS {rng.choice(list(terms))}" for j in rng.choice(6, 3, replace=False))
        lines.append(f"IF {' AND '.join(clauses)} THEN y IS {terms[k % 5]}")
    return "\n".join(lines)


def scaling():
    sizes = (500, 5_000, 50_000)
    row = table("Growth: µs a call", "Rules", *(f"{size:,} rows" for size in sizes), "Check, s", "Compile, s")
    rng = np.random.default_rng(0)
    for rules in (3, 20, 100, 500, 2000):
        start = time.perf_counter()
        model = fuzzylang.parse(rule_base(rules) + f"\nLIKELIHOOD y ~ normal({time.time() / 1e9})")  # Never cached.
        checked = time.perf_counter()
        kernel = fuzzylang.compile(model)
        theta, cells = kernel.prior_transform(np.full(len(kernel.parameters), 0.5)), []
        kernel.predict(theta, np.ones((1, len(kernel.inputs))))
        compiled = time.perf_counter()
        for size in sizes:
            x, y = np.asfortranarray(rng.uniform(0, 10, (size, len(kernel.inputs)))), rng.uniform(0, 10, size)
            cells.append(f"{best_time(lambda k=kernel, t=theta, x=x, y=y: k.log_likelihood(t, x, y), 20) * 1e6:,.0f}")
        row(f"{rules:,}", *cells, f"{checked - start:.2f}", f"{compiled - checked:.1f}")
    print(f"\nPeak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
