"""Evidences of models of real size, on simulated data, beside the same sampler with nothing integrated out."""

import itertools
import math
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from common import MODELS, table
from known_evidences import RING

import fuzzylang
from fuzzylang.comparison.comparing import Settings
from fuzzylang.fitting.binding import bind
from fuzzylang.sampling.interface import Control
from fuzzylang.sampling.samplers import Compiled, integrate

NAMES = ("u", "v", "w")


class Plain(Compiled):
    samples_every_parameter = True


def surface(rows):
    rng = np.random.default_rng(0)
    u, v, w = rng.uniform(-1, 1, (3, rows))
    mean = 25 - 9 * u + 4 * u**2 + 3 * v - 3 * u * v + 2 * np.tanh(2 * w)
    counts = rng.poisson(rng.gamma(2, mean / 20))
    return {"u": u, "v": v, "w": w, "y": mean + rng.normal(0, 2.7, rows), "n": counts}


def sugeno(inputs, declare, words, is_linear):
    """A rule for every combination of words."""
    lines = ["USE product FOR AND", *(declare(name) for name in inputs), "OUTPUT y IN [0, 60]"]
    for k, combination in enumerate(itertools.product(words, repeat=len(inputs))):
        slopes = "".join(f" + normal(0, 10) * {name}" for name in inputs) if is_linear else ""
        lines += [f"TERM t{k} = normal(25, 10){slopes}"]
        lines += [f"IF {' AND '.join(map('{} IS {}'.format, inputs, combination))} THEN y IS t{k}"]
    return "\n".join(sorted(lines, key=lambda line: line.startswith("IF")))


def gaussians(name):
    terms = "\n".join(f"TERM {word} = gaussian({name}_{word}, loguniform(0.2, 2))" for word in ("lo", "hi"))
    return f"PRIOR {name}_lo < {name}_hi ~ uniform(-1, 1)\nINPUT {name} IN [-1, 1]\n{terms}"


def fixed(name):
    return f"INPUT {name} IN [-1, 1]\nTERM lo = ramp(0, -1)\nTERM mid = triangle(-1, 0, 1)\nTERM hi = ramp(0, 1)"


def partition(name):
    return f"INPUT {name} IN [-1, 1] TERMS a, b, c, d, e AS partition"


ANFIS8 = sugeno(NAMES, gaussians, ("lo", "hi"), True)
COUNTS = """INPUT u IN [-1, 1] TERMS lo, mid, hi
INPUT v IN [-1, 1] TERMS lo, hi
OUTPUT n IN [0, 8] TERMS lo, mid, hi
IF u IS lo THEN n IS hi
IF u IS mid THEN n IS mid
IF u IS hi AND v IS lo THEN n IS lo
IF u IS hi AND v IS hi THEN n IS mid
LIKELIHOOD n ~ negative_binomial(?)"""
CASES = {
    "4 linear rules, learned Gaussians": (sugeno(NAMES[:2], gaussians, ("lo", "hi"), True), 392),
    "8 linear rules, learned Gaussians": (ANFIS8, 392),
    "The same, on 1,000 rows": (ANFIS8, 1000),
    "27 linear rules, fixed terms": (sugeno(NAMES, fixed, ("lo", "mid", "hi"), True), 392),
    "5 by 5 constants, learned partitions": (sugeno(NAMES[:2], partition, "abcde", False), 392),
    "4 rules, negative binomial": (COUNTS, 1000),
}


def timed(model, data, **options):
    with warnings.catch_warnings(action="ignore"):
        fuzzylang.fit(model, data, **options | {"time_limit": 1e-3})  # To compile.
        start, start_cpu = time.perf_counter(), time.process_time()
        fit = fuzzylang.fit(model, data, **options)
    return fit, time.perf_counter() - start, time.process_time() - start_cpu


def real_sizes():
    headers = "Model", "Parameters", "Rows", "Status", "Error", "Seconds", "CPU, s", "Sampling all, in that time"
    row = table("At a precision of 0.04", *headers)
    for name, (text, rows) in CASES.items():
        model, data = fuzzylang.parse(text), surface(rows)
        fit, seconds, cpu = timed(model, data, precision=0.04)
        peer = "the same route"
        if text != COUNTS:
            (plain,) = Settings(Plain(0.04), time_limit=seconds).fits(bind([model], data).bound_models)
            error = plain.log_evidence_error
            peer = f"{plain.status}, " + (f"± {error:.3f}" if math.isfinite(error) else "no estimate")
        row(
            name, len(fit.best), rows, fit.status, f"{fit.log_evidence_error:.3f}", f"{seconds:.1f}", f"{cpu:.1f}", peer
        )


def offsets(rows=2000):
    """A comparison whose linear baseline has an offset for each of 100 categories."""
    rng, words = np.random.default_rng(0), [f"k{k}" for k in range(50)]
    (a, b), x = rng.integers(50, size=(2, rows)), rng.random(rows)
    mean = np.exp(x + rng.normal(0, 0.3, 50)[a] + rng.normal(0, 0.3, 50)[b])
    data = {"a": np.take(words, a), "b": np.take(words, b), "x": x, "y": rng.poisson(mean * rng.gamma(9, 1 / 9, rows))}
    text = "".join(f"INPUT {name} CATEGORIES {', '.join(words)}\n" for name in "ab")
    text += "INPUT x IN [0, 1] TERMS lo, hi AS partition\nOUTPUT y IN [0, 30] TERMS lo, hi AS singletons\n"
    text += "IF x IS lo OR a IS k0 THEN y IS lo\nIF x IS hi OR b IS k0 THEN y IS hi\nLIKELIHOOD y ~ "
    row = table(f"compare on {rows:,} rows, with 100 offsets", "Family", "Seconds", "Without baselines", "Ratio")
    for family in ("normal(?)", "poisson", "negative_binomial(?)"):
        seconds = []
        for options in ({"time_limit": 1e-3}, {}, {"baselines": False}):  # The first compiles.
            began = time.perf_counter()
            with warnings.catch_warnings(action="ignore"):
                fuzzylang.compare([fuzzylang.parse(text + family)], data, **options)
            seconds.append(time.perf_counter() - began)
        row(f"`{family}`", f"{seconds[1]:.1f}", f"{seconds[2]:.1f}", f"{seconds[1] / seconds[2]:.1f}")


def by_precision():
    row = table("Likelihood calls", "Model", "Default", "`--precision 0.1`", "Ratio")
    cases = {
        "H_true": (fuzzylang.load(MODELS / "h_true.fbl"), None),
        "8 linear rules": (fuzzylang.parse(ANFIS8), surface(392)),
    }
    for name, (model, data) in cases.items():
        usual, rough = (fuzzylang.fit(model, data, precision=precision).calls for precision in (None, 0.1))
        row(name, f"{usual:,}", f"{rough:,}", f"{rough / usual:.2f}")


def ring(limits=(10, 30, 90)):
    row = table(
        f"The 64-dimensional ring, whose ln Z is {RING.log_evidence}", "Time limit, s", "Status", "ln Z", "Error"
    )
    problem, sampler = RING.problem(), Compiled(0.1)
    sampler.prepare()
    problem.log_density(np.zeros(problem.dimensions), problem.data)
    for seconds in limits:
        control = Control()
        with ThreadPoolExecutor(2) as threads, control.stopping_after(seconds):
            result = integrate(sampler, problem, 0, control, threads)
        row(seconds, result.status, f"{result.log_evidence:.2f}", f"{result.error:.2f}")
