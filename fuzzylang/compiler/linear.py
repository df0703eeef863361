"""Finding a model's linear coefficients, and setting up `runtime.linear` to integrate them out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.compiler.passes.affine import affine_parameters, basis, offset
from fuzzylang.compiler.problems import header, prior_table, switches
from fuzzylang.compiler.program import HoistedCode, Program, fixed_values
from fuzzylang.compiler.runtime import linear
from fuzzylang.compiler.runtime.arrays import pack
from fuzzylang.compiler.runtime.priors import COORDINATE
from fuzzylang.graph.likelihoods import rough_outputs
from fuzzylang.graph.lowering import lowered
from fuzzylang.graph.outcomes import Outcome
from fuzzylang.graph.priors import window
from fuzzylang.model.distributions import Prior
from fuzzylang.model.families import inverse_link
from fuzzylang.model.functions import if_positive, share, sqrt
from fuzzylang.model.ir import ONE, Column, Constant, Depends, Graph, Node, Parameter
from fuzzylang.model.parts import Model
from fuzzylang.native import ready
from fuzzylang.sampling.interface import Problem

_NORMAL_OR_FLAT = ("normal", "halfnormal", "uniform")
_MOST_CELLS = 20_000_000  # Of the basis, which each thread holds.
_MOST_STEPS = 8
_MOST_SLOTS, _KEPT_CELLS = 128, 1_400_000
_WEAKENED = 0.01
_ROOTS = ("outputs", "covered", "log_densities")


@dataclass(frozen=True)
class LinearProblem:
    """A sampling problem with the linear coefficients integrated out.

    Its points hold the `sampled` parameters, then an auxiliary coordinate for each coefficient, if those can matter.
    """

    problem: Problem
    profile: Problem  # The likelihood at about the best coefficients.
    sampled: list[int]
    coefficients: list[int]
    centres: Array  # The coefficients are worked out as distances from these.


def _coefficients(model: Model, outcomes: Sequence[Outcome], violations: Sequence[Node]) -> list[int]:
    """The indices of the linear coefficients, with each sorted group together and in its order."""
    candidates = [k for k, p in enumerate(model.parameters) if p.prior.distribution in _NORMAL_OR_FLAT]
    others = [*violations, *(argument for outcome in outcomes for argument in outcome.arguments)]
    found = {model.parameters[k].name: k for k in affine_parameters([o.output for o in outcomes], others, candidates)}
    grouped = [name for group in model.sorted_groups for name in group]
    whole = [name for group in model.sorted_groups if found.keys() >= set(group) for name in group]
    return [found[name] for name in (*whole, *(name for name in found if name not in grouped))]


def _is_worthwhile(model: Model, outcomes: Sequence[Outcome], places: Sequence[int], is_exact: bool) -> bool:
    """Whether integrating out pays: each call costs more than the plain kernel's, above all with Fisher scoring."""
    coefficients, rest = len(places), len(model.parameters) - len(places)
    if not coefficients or not all(o.likelihood.is_plain and o.likelihood.family.scoring for o in outcomes):
        return False
    if all(outcome.is_normal for outcome in outcomes):
        return is_exact or coefficients >= min(0.7 * rest, 10)
    # Outliers can give the coefficients several modes, which sampling them finds and one normal cannot.
    has_one_mode = all(outcome.likelihood.family.is_log_concave for outcome in outcomes)
    return coefficients >= 1.3 * rest and (has_one_mode or coefficients >= 12)


def _units(prior: Prior) -> tuple[float, float, float]:
    """The centre and the scale of the normal that stands for a prior, and the log of its density's constant factor."""
    low, high = prior.support
    if prior.distribution == "uniform":  # Its normal is broad, and only keeps the factor from being singular.
        return min(max(0.0, low), high), 4 * (high - low), math.log(4 * math.sqrt(2 * math.pi))
    if prior.distribution == "halfnormal":
        return 0.0, prior.arguments[0], math.log(2) - window(prior)[1]
    return prior.arguments[0], prior.arguments[1], -window(prior)[1]


def _tables(model: Model, places: Sequence[int]) -> tuple[Array, Array, float]:
    """The tables of coefficients and sites for `runtime.linear`, and the log of the priors' constant factors."""
    names = {model.parameters[place].name for place in places}
    groups = [group for group in model.sorted_groups if group[0] in names]
    has_next, has_previous = ({name for group in groups for name in group[cut]} for cut in (slice(-1), slice(1, None)))
    coefficients, sites, constant = [], [], sum(math.lgamma(len(group) + 1) for group in groups)
    for k, place in enumerate(places):
        name, prior = model.parameters[place].name, model.parameters[place].prior
        centre, scale, log_factor = _units(prior)
        low, high = ((end - centre) / scale for end in prior.support)
        coefficients.append([place, centre, scale, prior.distribution == "uniform", low, high, name in has_next])
        own = -math.inf if name in has_previous else low, math.inf if name in has_next else high
        sites += [[k, False, *own, 0.0, 0.0]] if own != (-math.inf, math.inf) else []
        sites += [[k, True, 0.0, math.inf, 0.0, 0.0]] if name in has_next else []
        constant += log_factor
    return np.array(coefficients, dtype=float), np.array(sites, dtype=float).reshape(-1, 6), constant


def _least_squares(outcome: Outcome, places: Sequence[int], counts: Column, start: Node, is_first: Node) -> Graph:
    """The graph of one outcome's weighted least-squares problem. `start` is where Fisher scoring begins."""
    law, y, base = outcome.likelihood, outcome.observed, offset(outcome.output, places)
    assert law.family.scoring
    if outcome.is_normal and law.family.normalised:
        output, target = base, law.family.normalised(y)
        root = sqrt(counts) * (1 / outcome.arguments[0])
        weighted = root * (target - base)
        top = law.family.log_density(y, inverse_link(target, law.link), *outcome.arguments)
    else:
        output, top = outcome.output, Constant(0.0)
        present = if_positive(is_first, start, output)
        mean = inverse_link(present, law.link)
        residual, root = law.family.scoring(y, mean, *outcome.arguments)
        root = sqrt(counts) * share(mean.slope, root)
        weighted = sqrt(counts) * residual + root * (present - base)
    root, weighted, top = (share(outcome.present, node) for node in (root, weighted, top))
    return Graph((*basis(outcome.output, places), base, output), (root, weighted), (top,))


def _fixed_basis(graph: Graph, outcomes: Sequence[Outcome]) -> bool:
    """Whether the least-squares problem depends on the parameters only through a single noise scale."""
    is_fixed = all(Depends.THETA not in node.depends for node in graph.outputs) and not graph.violations
    (first, *others) = outcomes
    return is_fixed and not others and first.is_normal and isinstance(first.arguments[0], Parameter | Constant)


def linear_problem(
    program: Program, columns: Array, observed: Array, must_be_quick: bool = False
) -> LinearProblem | None:
    """The problem with its linear coefficients integrated out, or None if it has none that are worth it.

    With `must_be_quick`, it is None unless the rows reduce to one matrix, so that a call reads none of them.
    """
    model, lowering = program.model, lowered(program.model)
    outcomes, violations, size = lowering.outcomes(), lowering.graph().violations, len(model.parameters)
    places = _coefficients(model, outcomes, violations)
    coefficients, sites, log_prior_constant = _tables(model, places)
    is_normal = all(outcome.is_normal for outcome in outcomes)
    is_exact, width = is_normal and not len(sites), len(places) + 1
    if not _is_worthwhile(model, outcomes, places, is_exact) or width * observed.size > _MOST_CELLS:
        return None
    counts, theta = Column(len(outcomes), observed=True), np.ones(size + 2)
    parts = [
        _least_squares(outcome, places, counts, Column(len(observed) + 1 + k, observed=True), Parameter(size + 1))
        for k, outcome in enumerate(outcomes)
    ]
    outputs, weights, tops = (tuple(node for p in parts for node in getattr(p, name)) for name in _ROOTS)
    graph = Graph(outputs, weights, tops, violations)
    if must_be_quick and not _fixed_basis(graph, outcomes):
        return None
    columns, observed = program.merged(columns, observed)
    options, fixed_gram, prepared = np.zeros(linear.SLOTS + 1), np.empty((0, 0)), np.empty((0, 0))
    if _fixed_basis(graph, outcomes):
        noise = outcomes[0].arguments[0]
        options[linear.NOISE] = noise.index if isinstance(noise, Parameter) else size
        theta[size] = noise.value if isinstance(noise, Constant) else 1.0
        unit = _least_squares(replace(outcomes[0], arguments=(ONE,)), places, counts, ONE, ONE)
        *vectors, _, _, root, target, top = fixed_values(unit.roots, columns, observed)
        weighted, (_, centres, scales, *_) = np.transpose(vectors * root), coefficients.T
        design = np.column_stack([weighted * scales, target - weighted @ centres])
        if not np.isfinite(design).all():
            return None
        factor = np.asarray(np.linalg.qr(design, mode="r"))
        options[[linear.ROWS, linear.CONSTANT]] = observed[-1].sum(), observed[-1] @ top
        fixed_gram, work = factor.T @ factor, np.pad(factor.T, ((0, 3), (0, 0)))
    else:
        code = HoistedCode(graph, counts)
        starts = rough_outputs(model, columns, observed[:-1], 0.5, is_working=True)
        prepared = code.rows(columns, np.vstack([observed, starts]))
        options[[linear.BASIS_KERNEL, linear.INPUTS]] = code.code.address, code.inputs
        work = np.zeros(((width + 1) * len(outcomes) + 2, observed.shape[1]))
    sampled = [place for place in range(size) if place not in places]
    options[[linear.OUTPUTS, linear.SAMPLED]] = len(outcomes), len(sampled)
    options[[linear.MOST_STEPS, linear.LOG_PRIOR_CONSTANT]] = 0 if is_normal else _MOST_STEPS, log_prior_constant
    top = header(0 if is_normal else program.code.address, program.inputs, program.valid_mass.log)
    rows, priors = np.empty((0, 0)) if is_normal else program.rows(columns, observed), prior_table(model, sampled)
    square, row_weights = np.zeros((width + 3, width + 3)), np.zeros((2 * len(outcomes), work.shape[1]))
    has_own_basis = any(Depends.THETA in node.depends for each in parts for node in each.outputs[:-1])
    room = max(min(_MOST_SLOTS, _KEPT_CELLS // width**2) if sampled else 0, 2)
    options[linear.SLOTS] = slots = 1 if is_normal or has_own_basis or violations else room
    scratch = square, np.zeros((slots * len(places), width + 3)), square, square[:3]

    def problem(firmness: float, auxiliary: int) -> Problem:
        options[linear.FIRMNESS] = firmness
        tables = options, coefficients, sites, prepared, work, row_weights, fixed_gram
        data = rows, pack(top, priors[priors[:, COORDINATE] >= 0], theta, *tables, *scratch)
        return Problem(
            ready(linear.log_density), len(sampled) + auxiliary, data, switches(model, sampled), (), auxiliary
        )

    return LinearProblem(
        problem(1.0, 0 if is_exact else len(places)), problem(_WEAKENED, 0), sampled, places, coefficients[:, 1]
    )
