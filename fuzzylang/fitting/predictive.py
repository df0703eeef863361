"""Prior and posterior predictive distributions: a model at weighted parameter draws, evaluated on rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from fuzzylang.arrays import Array, Values
from fuzzylang.data.observations import Observations
from fuzzylang.diagnostics import FuzzylangError, error
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.fitting.series import FOLLOWS, STEPS, innovations
from fuzzylang.graph import priors
from fuzzylang.graph.evaluation import Evaluation, censoring, evaluate, known_values, unlinked
from fuzzylang.graph.fuzzy_sets import SampledTerms, defuzzified, roughly, sampled_terms
from fuzzylang.graph.likelihoods import LINKS, OutcomeDistribution
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model, Output
from fuzzylang.model.usage import for_prediction
from fuzzylang.sampling.interface import generator
from fuzzylang.sampling.weights import resample

if TYPE_CHECKING:
    from fuzzylang.compiler.program import Program

INTERVAL = (0.05, 0.95)
CELLS = 1_000_000  # Draws times rows in hand at once.
_MOST_JOINT_ROWS = 5000
_FEW = 0.005  # The share of the draws, at each end, that counts as a few.
_COARSEST, _FINEST = 64, 2000  # Grid intervals over an output's range, where a fuzzy set is sampled.
_MOST_POINTS = 100_000  # In a fuzzy set over all draws and cases, unless that would be coarser still.


@dataclass(frozen=True, eq=False)
class Predictive:
    """A model at weighted draws of its parameters. `fitted` holds the rows behind a posterior."""

    model: Model
    theta: Mapping[str, Array]
    weights: Array
    fitted: BoundModel | None = None
    seed: int = 0  # Of the groups' offsets.

    @staticmethod
    def at(bound: BoundModel, thetas: Array, weights: Array | None = None) -> "Predictive":
        """The predictive at `thetas`, an array of draws by parameters. The draws are equally weighted by default."""
        weights = np.full(len(thetas), 1 / len(thetas)) if weights is None else weights
        return Predictive(bound.model, dict(zip(bound.model.parameter_names, thetas.T, strict=True)), weights, bound)

    @staticmethod
    def prior(model: Model, draws: int, seed: int) -> "Predictive":
        """The prior predictive at Sobol points, so that even the first few are evenly spread. Use a power of two."""
        from scipy.stats import qmc  # Slow to import.

        priors.valid_mass(model)  # It refuses a prior that cannot be drawn from.
        rng, size = np.random.default_rng(seed), len(model.parameters)
        if model.orderings or not size:
            theta = priors.draw(model, draws, rng)
        else:
            theta = priors.transform(model, qmc.Sobol(size, seed=rng).random(draws))
        return Predictive(model, theta, np.full(draws, 1 / draws), seed=seed)

    @property
    def draws(self) -> int:
        return len(self.weights)

    @cached_property
    def thetas(self) -> Array:
        """The parameter values, as an array of draws by parameters."""
        return np.array([self.theta[name] for name in self.model.parameter_names]).reshape(-1, self.draws).T.copy()

    @cached_property
    def columns(self) -> dict[str, Array]:
        """Each parameter as a column, which broadcasts against rows."""
        return {name: values[:, None] for name, values in self.theta.items()}

    @cached_property
    def is_fixed(self) -> bool:
        """Whether the outputs are the same in every draw, though the noise may not be."""
        return not for_prediction(self.model).parameters

    def first(self, draws: int) -> "Predictive":
        theta, weights = {name: values[:draws] for name, values in self.theta.items()}, self.weights[:draws]
        return replace(self, theta=theta, weights=weights / weights.sum())

    def centre(self, values: Values) -> Values:
        """The posterior mean over the draws, or the prior median, since a prior may be too wide to have a mean."""
        return np.mean(values, axis=0) if self.fitted else np.median(values, axis=0)

    def error(self, values: Values, is_mean: bool = False) -> Values:
        """The standard error of `centre`, or of the mean, that comes of having only so many draws."""
        return np.std(values, axis=0) / np.sqrt(self.draws) if self.fitted or is_mean else median_error(values)

    def on_rows(self, seen: Observations, typical_group: bool = False) -> "Response":
        """Evaluate every draw on the rows with compiled code. With `typical_group`, every group's offset is 0."""
        outputs, covered = self._program.outputs(self.thetas, BoundModel(self.model, seen).columns)
        return self.response(seen, list(outputs), list(covered), typical_group)

    def approximately(self, inputs: Mapping[str, Values], cases: int) -> "Response":
        """Evaluate in NumPy, with fuzzy sets discretised. An input is a number, a row of cases, or draws by cases."""
        model, terms = self.model, self.fuzzy_sets(cases)
        evaluation = Evaluation(
            model, {**self.columns, **inputs}, lambda node, strengths: defuzzified(node, terms[node.label], strengths)
        )
        nodes, names = evaluation.nodes, [output.name for output in model.predicted]
        roots = [*map(nodes.values.get, names), *(s for name in names for s in nodes.class_strengths.get(name, ()))]
        _ = evaluation.strengths  # They are kept, for whoever asks how the rules fired.
        found = evaluation.of([*filter(None, roots), *(nodes.covered[name] for name in names)])
        found = [np.broadcast_to(value, (self.draws, cases)) for value in found]
        response = self.response(Observations("", np.arange(cases), inputs), found[: len(roots)], found[len(roots) :])
        return replace(response, evaluation=evaluation)

    def fuzzy_sets(self, cases: int) -> dict[str, SampledTerms]:
        """The membership functions of each fuzzy-set output, on as fine a grid as the number of cases allows."""
        sets = cases * (1 if self.is_fixed else self.draws)
        return _sampled(self, min(max(_MOST_POINTS // sets, _COARSEST), _FINEST))

    def response(
        self, seen: Observations, outputs: list[Array], covered: list[Array], typical_group: bool = False
    ) -> "Response":
        """A Response from outputs computed elsewhere. In `outputs`, the strengths of any categories come last."""
        predicted, inputs = self.model.predicted, known_values(self.model, self.columns, seen.values)
        by_name, strengths = dict(zip((o.name for o in predicted), outputs, strict=False)), outputs[len(predicted) :]
        centres, offsets = dict(by_name), {} if typical_group else self._offsets(seen)
        for output in predicted:
            if output.unordered:
                own, strengths = strengths[: len(output.levels)], strengths[len(output.levels) :]
                centres[output.name] = np.stack(own, axis=-1)
            elif output.name in offsets:
                scale = output.likelihood.scale if output.likelihood else "identity"
                with np.errstate(all="ignore"):
                    centres[output.name] = unlinked(scale, LINKS[scale](centres[output.name]) + offsets[output.name])
        fired = dict(zip(by_name, covered, strict=False))
        return Response(self, seen, inputs | by_name, centres, fired)

    def chunks(self, seen: Observations, width: int = 1) -> Iterator[tuple[slice, "Response"]]:
        """Responses for a slice of rows at a time, to bound memory. Each draw and row takes `width` numbers."""
        return ((rows, self.on_rows(seen.subset(rows))) for rows in row_chunks(len(seen.rows), self.draws * width))

    def means(self, seen: Observations) -> tuple[Array, Values]:
        """The mean prediction, as outputs by rows, and for each row whether a few extreme draws decide it."""
        parts = (response.means for _, response in self.chunks(seen))
        means, swayed = zip(*((self.weights @ part, is_swayed(part, self.weights)) for part in parts), strict=True)
        return np.hstack(means), np.concatenate(swayed)

    def chances(self, seen: Observations, k: int) -> Array:
        """The predictive class probabilities of the k-th scored output, as rows by classes."""
        chunks = self.chunks(seen, self.model.scored[k][1].classes or 2)
        return np.vstack([np.tensordot(self.weights, response.scored[k].chances(), 1) for _, response in chunks])

    @property
    def _program(self) -> "Program":
        from fuzzylang.compiler.program import program_of  # Previews do without Numba.

        return program_of(self.model)

    def _scores(self, codes: Array) -> Array:
        """Stratified normal scores, as draws by grouped outputs by groups.

        Each group has a stream of its own, so that its rows share their draws however they are divided up.
        """
        outputs, size = sum(bool(law.group) for _, law in self.model.scored), self.draws
        streams = (generator(self.seed, int(abs(code))) for code in codes)
        levels = [[(rng.permutation(size) + rng.random(size)) / size for _ in range(outputs)] for rng in streams]
        return np.asarray(special.ndtri(np.transpose(levels)))

    @cached_property
    def _known_groups(self) -> tuple[Array, Array]:
        assert self.fitted
        codes = np.unique(next(self.fitted.observations.values[v.name] for v in self.model.inputs if v.is_grouping))
        return codes, self._program.offsets(self.thetas, self.fitted.columns, self.fitted.observed, self._scores(codes))

    def _offsets(self, seen: Observations) -> dict[str, Array]:
        """The group offsets (random intercepts) of each grouped output, as draws by rows.

        A fitted group's offset is drawn from its posterior given its rows, and any other's from the spread.
        A row whose group is NaN is in a group of its own. With no column, all share a new one.
        """
        grouped = [(output.name, law.group, law.spread) for output, law in self.model.scored if law.group]
        if not grouped:
            return {}
        given = seen.values.get(grouped[0][1])
        labels = [2.0**48] if given is None else np.where(np.isnan(given), 2.0**48 + seen.rows.astype(int), given)
        codes, places = np.unique(labels, return_inverse=True)
        scores, result = self._scores(codes), {}
        for k, (name, _, spread) in enumerate(grouped):
            offsets = evaluate(spread or 0.0, self.columns) * scores[:, k]
            if self.fitted and given is not None:
                known, drawn = self._known_groups
                at = np.minimum(np.searchsorted(known, codes), len(known) - 1)
                offsets = np.where(known[at] == codes, drawn[:, k, at], offsets)
            result[name] = offsets[:, places]
        return result


@lru_cache(maxsize=8)
def _sampled(predictive: Predictive, stretches: int) -> dict[str, SampledTerms]:
    outputs = (output for output in predictive.model.predicted if output.is_fuzzy_set)
    return {output.name: sampled_terms(output, predictive.columns, stretches) for output in outputs}


@dataclass(frozen=True)
class Response:
    """A batch of parameter draws, evaluated on some rows. Arrays are draws by rows."""

    source: Predictive
    seen: Observations
    values: Mapping[str, Values]  # Of the parameters, the inputs and the outputs.
    centres: Mapping[str, Array]  # By output: what its likelihood scatters around.
    fired: Mapping[str, Array]  # By output: 1 where some rule fires, and else 0.
    evaluation: Evaluation | None = None

    @property
    def model(self) -> Model:
        return self.source.model

    @property
    def covered(self) -> Array:
        """For each draw and row, 1 if every output has a rule that fires, and else 0."""
        return np.asarray(np.min(list(self.fired.values()), axis=0))

    @cached_property
    def steps(self) -> Evaluation:
        """The membership degrees and firing strengths behind the outputs."""
        return self.evaluation or roughly(self.model, self.values)

    def distribution(self, output: Output) -> OutcomeDistribution:
        law = output.likelihood
        assert law
        if self.seen.are_new and law.is_truncated:
            floor, ceiling = (None if isinstance(limit, float) else limit for limit in (law.floor, law.ceiling))
            law = replace(law, floor=floor, ceiling=ceiling)
        return OutcomeDistribution(law, self.centres[output.name], self.values)

    @cached_property
    def scored(self) -> list[OutcomeDistribution]:
        return [self.distribution(output) for output, _ in self.model.scored]

    @cached_property
    def conditional(self) -> list[OutcomeDistribution]:
        """As `scored`, but under CORRELATED ALONG given the miss of the row that each goes on from."""
        if not (earlier := self.seen.earlier):
            return self.scored
        (output, _), (own,), (before,) = self.model.scored[0], self.scored, self.source.on_rows(earlier).scored
        correlation = earlier.values[FOLLOWS] * self._rho ** earlier.values[STEPS]
        return [own.given(before.standard_miss(earlier.values[output.name]), correlation)]

    @property
    def _rho(self) -> Array:
        return np.broadcast_to(
            evaluate(self.model.scored[0][1].rho or 0.0, self.source.columns), (self.source.draws, 1)
        )

    def expected(self, output: Output) -> Values:
        """The mean of an observation, or the value of an output that is not observed."""
        return self.distribution(output).mean() if output.likelihood else self.values[output.name]

    @property
    def means(self) -> Array:
        """The expected observations, as scored outputs by draws by rows."""
        return np.array([each.mean() for each in self.scored])

    @property
    def log_densities(self) -> Array:
        """The log-likelihood of each row at each draw. For a grouped output it is conditional on the group's offset."""
        seen, total = self.seen.values, np.zeros(1)
        for (output, law), each in zip(self.model.scored, self.conditional, strict=True):
            total = total + each.log_density(seen[output.name], censoring(self.model, law, seen))
        return np.where(np.isnan(total), -np.inf, total)

    def sample(self, rng: np.random.Generator) -> Array:
        """An observation of each scored output, for each draw and row."""
        if not self.seen.earlier:
            return np.array([each.sample(rng) for each in self.scored])
        (own,) = self.conditional
        noise = innovations(self.model, self.seen, self._rho, rng.standard_normal(np.shape(own.output)))
        return np.array([unlinked(own.law.link, own.output + own.values["sigma"] * noise)])

    def outcomes(self, output: Output, least: int) -> Array | None:
        """At least `least` simulated observations for each row, or None if the noise is unknown or invalid."""
        unsettled = {p.name for p in self.model.parameters if p.prior.relative_to}
        if output.likelihood is None or unsettled.intersection(references(*output.likelihood.expressions)):
            return None
        centre, rng = self.centres[output.name], np.random.default_rng([self.source.seed, 1])
        repeated = np.broadcast_to(centre, (-(-least // len(centre)), *centre.shape))
        try:
            return np.reshape(replace(self.distribution(output), output=repeated).sample(rng), (-1, centre.shape[1]))
        except ValueError:  # Such as a count whose mean overflows.
            return None

    def part(self, draws: Values, rows: Values) -> "Response":
        def cut(values: Values) -> Values:
            if np.ndim(values) < 2:
                return values[rows] if np.size(values) > 1 else values
            values = values[:, rows] if values.shape[1] > 1 else values
            return values[draws] if len(values) > 1 else values

        parts = ({name: cut(each[name]) for name in each} for each in (self.values, self.centres, self.fired))
        return Response(self.source, self.seen.subset(rows), next(parts), next(parts), next(parts))


def row_chunks(rows: int, draws: int) -> Iterator[slice]:
    size = max(CELLS // draws, 1)
    return (slice(start, start + size) for start in range(0, rows, size))


def joint_chunks(observations: Sequence[Observations], draws: int) -> Iterator[slice]:
    """Chunks of rows whose simulated outcomes can be added up. Correlated rows have to be simulated together."""
    seen, is_correlated = observations[0], any(each.earlier for each in observations)
    if is_correlated and len(seen.rows) > _MOST_JOINT_ROWS:
        message = f"under CORRELATED ALONG, a total takes {_MOST_JOINT_ROWS:,} rows at most"
        raise FuzzylangError(error(message, seen.source, "divide the file by series"))
    return iter([slice(None)]) if is_correlated else row_chunks(len(seen.rows), draws)


def interval(draws: Values) -> Values:
    """The central 90% interval of the draws. Its ends are draws themselves, so those of a count are whole numbers."""
    return np.quantile(draws, INTERVAL, axis=0, method="inverted_cdf")


def median_error(draws: Values) -> Values:
    """The standard error of the draws' median, from the quantiles that lie two such errors to either side of it."""
    return np.ptp(np.quantile(draws, 0.5 + np.array([-1, 1]) / np.sqrt(max(len(draws), 4)), axis=0), axis=0) / 4


def is_swayed(means: Array, weights: Array | None = None) -> Values:
    """For each row, whether a few extreme draws dominate some output's mean. `means` is outputs by draws by rows.

    They do if winsorising them would move it by over 2% of itself, and by over 3% of the width of its 90% interval.
    """
    with np.errstate(all="ignore"):
        size = np.abs(np.average(means, axis=1, weights=weights))
        swayed = _FEW * np.ptp(means, axis=1) > 0.02 * size  # This clears most rows without a sort.
        draws = np.moveaxis(means, 1, 0)[:, swayed]
        if weights is not None:
            draws = draws[resample(weights, len(weights), generator(0))]
        least, low, high, most = np.quantile(draws, [_FEW, 0.05, 0.95, 1 - _FEW], axis=0).reshape(4, -1)
        pull = np.abs(draws - np.clip(draws, least, most)).mean(axis=0)
        swayed[swayed.copy()] = (pull > 0.02 * size[swayed]) & (pull > 0.03 * (high - low))
    return swayed.any(axis=0)
