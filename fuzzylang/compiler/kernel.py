"""A compiled model, behind functions that check what they are given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.compiler import modules
from fuzzylang.compiler.arguments import column_array, parameter_array
from fuzzylang.compiler.lower import lower
from fuzzylang.compiler.runtime.arrays import first_stray
from fuzzylang.compiler.source import ENTRY_POINTS, module_source
from fuzzylang.diagnostics import FuzzylangError, count, error, listing, number, raise_errors, rows_phrase
from fuzzylang.interpreter.priors import holds, valid_mass
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model, Variable
from fuzzylang.model.usage import essential, required_orderings, value_limits
from fuzzylang.native import is_compiled, ready

_NONE = np.empty((0, 0))


class Program:
    """The machine code of a model, for callers that pass exactly the arrays it expects."""

    def __init__(self, model: Model) -> None:
        self.model = model = essential(model)
        remedy = "pass the data, as in compile(model, data), or give the output a range"
        raise_errors(
            error(f"the prior of {p.name} depends on the data", p.span, remedy)
            for p in model.parameters
            if p.prior.relative_to
        )
        self.valid_mass = valid_mass(model)
        self.source = module_source(model, lower(model), self.valid_mass.log, ENTRY_POINTS)
        self._module = modules.load(self.source)

    def function(self, name: str) -> Callable[..., Any]:
        """One of the module's functions, compiled on first use."""
        for needed in {"prior_transform": (), "log_density": ("prior_transform", "evaluate")}.get(name, ("evaluate",)):
            ready(getattr(self._module, needed))
        function: Callable[..., Any] = ready(getattr(self._module, name))
        return function

    def is_compiled(self, name: str) -> bool:
        return is_compiled(getattr(self._module, name))

    @cached_property
    def evaluate(self) -> Callable[[Array, Array, Array, Array, Array], float]:
        return self.function("evaluate")

    @cached_property
    def transform(self) -> Callable[[Array, Array], None]:
        return self.function("prior_transform")

    def outputs(self, theta: Array, columns: Array) -> tuple[Array, Array]:
        """The outputs, and 1 where some rule fired or else 0: both outputs by rows."""
        out, covered = np.empty((2, len(self.model.predicted), columns.shape[1]))
        if self.evaluate(theta, columns, _NONE, out, covered) < 0:
            self.refuse_invalid(theta)
        return out, covered

    def refuse_invalid(self, theta: Array) -> None:
        values = dict(zip(self.model.parameter_names, theta, strict=True))
        for ordering in required_orderings(self.model):
            if not holds(ordering, values):
                given = (f"{name} = {number(values[name])}" for name in references(ordering.lesser, ordering.greater))
                remedy = "corners must rise from left to right, and widths must be positive"
                raise FuzzylangError(error(f"with {listing(given, 'and')}, this is not a shape", ordering.span, remedy))


@dataclass(frozen=True)
class BareFunctions:
    """For the user's own `@njit` code. They check nothing, and take C-contiguous float64 arrays."""

    predict: Callable[[Array, Array, Array], None]  # (theta, inputs by rows, outputs by rows)
    log_likelihood: Callable[[Array, Array, Array], float]  # (theta, inputs by rows, observed by rows)
    prior_transform: Callable[[Array, Array], None]  # (u, theta)


class Kernel:
    """A compiled model. Make one with `fuzzylang.compile`.

    `theta` is a vector in the order of `parameters`, a dict of them, or draws by parameters, which adds a first axis
    to the result. `x` and `y` are rows by columns, or one row. Named columns are matched by name.
    """

    def __init__(self, model: Model) -> None:
        self._program = Program(model)
        model = self._program.model
        self.parameters = model.parameter_names
        self.inputs = tuple(variable.name for variable in model.inputs)
        self.outputs = tuple(output.name for output in model.predicted)
        self.source = self._program.source
        self._observed = [output for output, _ in model.scored]
        self._input_limits, self._outcome_limits = np.split(np.array(value_limits(model)), [len(self.inputs)])
        self._has_one_outcome = len(self._observed) == 1
        self._first_stray = ready(first_stray)

    def __reduce__(self) -> tuple[Any, ...]:
        """Machine code does not pickle, so the model is compiled again, or found in the cache."""
        return Kernel, (self._program.model,)

    @cached_property
    def _checked(self) -> Callable[..., float]:
        return self._program.function("checked_log_likelihood")

    @cached_property
    def bare(self) -> BareFunctions:
        return BareFunctions(*map(self._program.function, ("predict", "log_likelihood", "prior_transform")))

    def predict(self, theta: Any, x: Any) -> Any:
        """A value for each row, or rows by outputs if there are several."""
        thetas = parameter_array(theta, "theta", self.parameters)
        if not np.isfinite(thetas).all():
            raise ValueError("theta must hold finite numbers")
        columns, is_row = self._columns(x, "x", self._program.model.inputs, self._input_limits)
        out = np.array([self._program.outputs(vector, columns)[0].T for vector in np.atleast_2d(thetas)])
        out = out.reshape(*thetas.shape[:-1], columns.shape[1], len(self.outputs))
        return out[..., 0 if is_row else slice(None), 0 if len(self.outputs) == 1 else slice(None)][()]

    def log_likelihood(self, theta: Any, x: Any, y: Any) -> Any:
        """-inf where theta makes an invalid shape. Elsewhere it includes the prior's renormalisation."""
        try:  # On a few rows, checking in Python would take far longer than the likelihood itself.
            if type(theta) is type(x) is type(y) is np.ndarray and self._has_one_outcome:
                result = self._checked(theta, x, y)
                if result == result:
                    return result
        except TypeError:  # They are not float64, or have other dimensions.
            pass
        columns, _ = self._columns(x, "x", self._program.model.inputs, self._input_limits)
        observed, _ = self._columns(y, "y", self._observed, self._outcome_limits)
        if observed.shape[1] != columns.shape[1]:
            raise ValueError(f"x has {count(columns.shape[1], 'row')}, but y has {observed.shape[1]:,}")
        thetas, evaluate = parameter_array(theta, "theta", self.parameters), self._program.evaluate
        if thetas.ndim == 1:
            return evaluate(thetas, columns, observed, _NONE, _NONE)
        return np.array([evaluate(vector, columns, observed, _NONE, _NONE) for vector in thetas])

    def prior_transform(self, u: Any) -> Array:
        """The parameters at a point of the unit cube, or at each of several, as a new array."""
        points = parameter_array(u, "u", self.parameters)
        if not all(0 <= level <= 1 for level in points.ravel().tolist()):
            raise ValueError("u must lie in the unit cube")
        thetas = np.empty(points.shape)
        for point, theta in zip(points, thetas, strict=True) if points.ndim == 2 else [(points, thetas)]:
            self._program.transform(point, theta)
        return thetas

    def _columns(self, given: Any, what: str, variables: Sequence[Variable], limits: Array) -> tuple[Array, bool]:
        columns, is_row = column_array(given, what, variables)
        k = self._first_stray(columns, limits)
        if k >= 0:
            (low, high), name = limits[k], variables[k].name
            rows = np.flatnonzero(~((columns[k] >= low) & (columns[k] <= high))).tolist()
            allowed = f"between {number(low)} and {number(high)}" if high < 1e300 else "a possible value"
            raise ValueError(f"{name} is not {allowed} in {rows_phrase(rows)} of {what}: {columns[k, rows[0]]}")
        return columns, is_row

    def __repr__(self) -> str:
        return f"<fuzzylang.Kernel {self._program.model.name}: {listing(self.inputs)} -> {listing(self.outputs)}>"
