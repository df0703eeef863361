"""`Kernel`, the public interface to a compiled model, and the checking and conversion of its arguments."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fuzzylang.arrays import Array, widened
from fuzzylang.compiler.code import NOTHING, Code
from fuzzylang.compiler.problems import prior_table
from fuzzylang.compiler.program import resolve_priors
from fuzzylang.compiler.runtime.arrays import first_stray
from fuzzylang.compiler.runtime.functions import literal
from fuzzylang.compiler.runtime.priors import UNIT_CUBE, transform
from fuzzylang.data.labels import group_codes
from fuzzylang.data.numbers import numbers
from fuzzylang.data.sources import read_table
from fuzzylang.data.table import Table
from fuzzylang.diagnostics import FuzzylangError, count, error, listing, number, rows_phrase
from fuzzylang.graph.evaluation import evaluate
from fuzzylang.graph.lowering import lower
from fuzzylang.graph.priors import require_shapes, valid_mass
from fuzzylang.model.expressions import Apply, Expr, Ref, references
from fuzzylang.model.parts import Model, Variable
from fuzzylang.model.usage import value_limits
from fuzzylang.sampling.interface import IMPOSSIBLE


def _numbers(given: Any, what: str) -> Array:
    try:
        return np.asarray(widened(np.asarray(given)), dtype=np.float64)
    except (TypeError, ValueError):
        raise TypeError(f"{what} must be an array of numbers") from None


def _contiguous(array: Array) -> Array:
    return array if array.flags.carray else np.array(array, order="C")


def _by_name(given: Any) -> Mapping[str, Any] | None:
    """The parts of a dict, a DataFrame, a structured array, or a Series that is labelled with words."""
    if isinstance(given, Mapping):
        return given
    names = getattr(getattr(given, "dtype", None), "names", None) or getattr(given, "columns", None)
    if names is None and hasattr(given, "keys"):
        names = given.keys()
    if names is None or not any(isinstance(name, str) for name in names):
        return None
    return {name: given[name] for name in names}


def parameter_array(given: Any, what: str, names: Sequence[str]) -> Array:
    """Parameters given by name or by position, as one vector or as draws by parameters."""
    named = _by_name(given)
    if named is not None and (isinstance(given, Mapping) or not named.keys().isdisjoint(names)):
        if missing := [name for name in names if name not in named]:
            raise ValueError(f"{what} has no value for {listing(missing, 'or')}")
        columns = np.broadcast_arrays(*(_numbers(named[name], what) for name in names))
        given = np.stack(columns, axis=-1) if columns else []
    array = _contiguous(_numbers(given, what))
    if array.ndim not in (1, 2) or array.shape[-1] != len(names):
        wanted = f"{count(len(names), 'number')} ({listing(names)})"
        raise ValueError(f"{what} must hold {wanted}, but its shape is {array.shape}")
    return array


def column_array(given: Any, what: str, variables: Sequence[Variable]) -> tuple[Array, bool]:
    """The given data as an array of variables by rows, and whether it was a single row."""
    named = _by_name(given)
    if named is not None and variables:
        is_row = all(np.ndim(values) == 0 for values in named.values())
        table = read_table({name: [values] for name, values in named.items()} if is_row else named)
        sources = [_source(variable, table, what) for variable in variables]
        if isinstance(given, Mapping) or any(source is not None for source in sources):
            return _named_columns(table, variables, sources, what), is_row
    array = _numbers(given, what)
    if array.ndim == 2 and array.shape[1] == len(variables):
        return _contiguous(array.T), False
    if array.ndim == 1 and len(variables) == 1:
        return _contiguous(array[None]), False
    if array.ndim <= 1 and array.size == len(variables):
        return _contiguous(array.reshape(-1, 1)), True
    wanted = f"rows by {count(len(variables), 'column')} ({listing(variable.name for variable in variables)})"
    raise ValueError(f"{what} must be {wanted}, but its shape is {array.shape}")


def _source(variable: Variable, table: Table, what: str) -> Expr | None:
    """The variable in terms of the table's columns: as its FROM says, or else under its own name."""
    read = list(references(variable.column))
    if not all(map(table.matches, read)):
        return Ref(variable.name) if table.matches(variable.name) else None
    if isinstance(variable.column, Apply) and any(table.matches(n) == table.matches(variable.name) for n in read):
        raise ValueError(
            f"the column {variable.name} of {what} could hold the values before or after its FROM: "
            "pass the values after it as an array, or give the variable a name of its own"
        )
    return variable.column


def _named_columns(table: Table, variables: Sequence[Variable], sources: Sequence[Expr | None], what: str) -> Array:
    if missing := [variable.name for variable, source in zip(variables, sources, strict=True) if source is None]:
        raise ValueError(f"{what} has no column for {listing(missing, 'or')}: its columns are {listing(table.headers)}")
    columns = [
        evaluate(source, {name: _column(table, name, variable) for name in references(source)})
        for variable, source in zip(variables, sources, strict=True)
        if source is not None
    ]
    return np.array(columns, dtype=float)


def _column(table: Table, name: str, variable: Variable) -> Array:
    """A table's column as numbers. Levels may be given as words or, where no word is itself a number, as 0, 1, 2."""
    place, levels = table.find(name, None), variable.levels
    if variable.is_grouping:
        return group_codes(table, place)[0]
    has_words = bool(levels) and any(isinstance(cell, str | bool | np.bool_) for cell in table.columns[place])
    are_words = has_words or any(level[:1].isdigit() for level in levels)
    column = numbers(table, place, levels if are_words else (), variable.keyword)
    return column.values / 100 if column.kind == "percentages" and variable.percent == "fraction" else column.values


_ENTRY_POINTS = '''
from fuzzylang.compiler.runtime.arrays import gather
from fuzzylang.compiler.runtime.priors import UNIT_CUBE, transform
from fuzzylang.native import ANY_MATRIX, ANY_VECTOR, CONSTANT_MATRIX, CONSTANT_VECTOR, NOTHING, as_writable

LIMITS = {limits}
PRIORS = {priors}


@cached(NOTHING(CONSTANT_VECTOR, VECTOR), first_class=True)
def prior_transform(u, theta):
    transform(PRIORS, as_writable(u), UNIT_CUBE, theta)


@cached(NOTHING(CONSTANT_VECTOR, CONSTANT_MATRIX, MATRIX), first_class=True)
def predict(theta, columns, out):
    if evaluate(as_writable(theta), as_writable(columns), on_stack(0, 0), out, on_stack(0, 0)) < 0.0:
        out[:] = math.nan


@helper
def renormalised(total):
    """For a prior that is restricted to valid shapes."""
    return total - {log_valid_mass} if total > -1e200 else -math.inf


@cached(REAL(CONSTANT_VECTOR, CONSTANT_MATRIX, CONSTANT_MATRIX), first_class=True)
def log_likelihood(theta, columns, observed):
    empty = on_stack(0, 0)
    return renormalised(evaluate(as_writable(theta), as_writable(columns), as_writable(observed), empty, empty))


@cached(REAL(ANY_VECTOR, ANY_MATRIX, ANY_VECTOR), first_class=True)
def checked_log_likelihood(theta, x, y):
    """NaN if anything is wrong with the arguments, or if there are too many rows to copy on the stack."""
    size, vector = LIMITS.shape[0] * y.shape[0], on_stack(1, {parameters})[0]
    if not 0 < size <= 4096:
        return math.nan
    data = on_stack(1, 4096)[0, :size].reshape(LIMITS.shape[0], y.shape[0])
    if not gather(theta, x, y, LIMITS, vector, data):
        return math.nan
    return renormalised(evaluate(vector, data[:{inputs}], data[{inputs}:], on_stack(0, 0), on_stack(0, 0)))
'''


def _table(rows: Array) -> str:
    lines = "".join(f"    {', '.join(map(literal, row))},\n" for row in rows)
    return f"np.array([\n{lines}]).reshape{rows.shape}"


def kernel_code(model: Model) -> Code:
    """A `Kernel`'s code. It includes the resolved priors, so models with the same source have the same evidence."""
    entry_points = _ENTRY_POINTS.format(
        limits=_table(np.reshape(value_limits(model), (-1, 2))),
        priors=_table(prior_table(model)),
        log_valid_mass=literal(valid_mass(model).log),
        parameters=len(model.parameters),
        inputs=len(model.inputs),
    )
    return Code(lower(model), entry_points)


@dataclass(frozen=True)
class BareFunctions:
    """Unchecked compiled functions for the user's own `@njit` code. They take C-contiguous float64 arrays."""

    predict: Callable[[Array, Array, Array], None]  # (theta, inputs by rows, outputs by rows)
    log_likelihood: Callable[[Array, Array, Array], float]  # (theta, inputs by rows, observed by rows)
    prior_transform: Callable[[Array, Array], None]  # (u, theta)


class Kernel:
    """A compiled model. Make one with `fuzzylang.compile`.

    `theta` is a vector in the order of `parameters`, a dict of them, or draws by parameters, which adds a first axis
    to the result. `x` and `y` are rows by columns, or one row. Named columns are matched by name.
    NaN is an empty cell, which only an input that the model calls MISSING may have.
    """

    def __init__(self, model: Model) -> None:
        if model.order:
            remedy = "a kernel takes rows one by one; remove that, which changes none of its outputs"
            raise FuzzylangError(error("compile does not take CORRELATED ALONG", model.scored[0][1].span, remedy))
        for law in (law for _, law in model.scored if law.repeats is not None or law.ends):
            words, instead = ("CENSORED BETWEEN", "RIGHT CENSORED WHEN") if law.ends else ("REPEATED", "whole rows")
            remedy = f"remove that, which changes none of its outputs; its log_likelihood takes {instead}"
            raise FuzzylangError(error(f"compile does not take {words}", law.span, remedy))
        self._model = model = resolve_priors(model)
        self._log_valid_mass, self._priors = valid_mass(model).log, prior_table(model)
        limits = np.reshape(value_limits(model), (-1, 2))
        self._code = kernel_code(model)
        self.parameters = model.parameter_names
        self.inputs = tuple(variable.name for variable in model.inputs)
        self.outputs = tuple(output.name for output in model.predicted)
        self.source = self._code.source
        self._observed = [output for output, _ in model.scored]
        self._input_limits, self._outcome_limits = np.split(limits, [len(self.inputs)])
        self._groups = [k for k, variable in enumerate(model.inputs) if variable.is_grouping]
        self._is_simple = len(self._observed) == 1 and not self._groups

    def __reduce__(self) -> tuple[Any, ...]:
        """Machine code does not pickle, so the model is compiled again, or found in the cache."""
        return Kernel, (self._model,)

    @cached_property
    def _checked(self) -> Callable[..., float]:
        return self._code.function("checked_log_likelihood")

    @cached_property
    def bare(self) -> BareFunctions:
        return BareFunctions(*map(self._code.function, ("predict", "log_likelihood", "prior_transform")))

    def predict(self, theta: Any, x: Any) -> Any:
        """The model's output for each row, or rows by outputs if there are several."""
        thetas = parameter_array(theta, "theta", self.parameters)
        if not np.isfinite(thetas).all():
            raise ValueError("theta must hold finite numbers")
        columns, is_row = self._columns(x, "x", self._model.inputs, self._input_limits)
        out = np.array([self._outputs(vector, columns).T for vector in np.atleast_2d(thetas)])
        out = out.reshape(*thetas.shape[:-1], columns.shape[1], len(self.outputs))
        return out[..., 0 if is_row else slice(None), 0 if len(self.outputs) == 1 else slice(None)][()]

    def _outputs(self, theta: Array, columns: Array) -> Array:
        out = np.empty((len(self.outputs), columns.shape[1]))
        if self._code.evaluate(theta, columns, NOTHING, out, NOTHING) < 0:
            require_shapes(self._model, dict(zip(self.parameters, theta, strict=True)))
        return out

    def log_likelihood(self, theta: Any, x: Any, y: Any) -> Any:
        """The log-likelihood, including the prior's renormalisation; -inf where theta makes an invalid shape."""
        try:  # On a few rows, checking in Python would take far longer than the likelihood itself.
            if type(theta) is type(x) is type(y) is np.ndarray and self._is_simple:
                result = self._checked(theta, x, y)
                if result == result:
                    return result
        except TypeError:  # They are not float64, or have other dimensions.
            pass
        columns, _ = self._columns(x, "x", self._model.inputs, self._input_limits)
        observed, _ = self._columns(y, "y", self._observed, self._outcome_limits)
        if observed.shape[1] != columns.shape[1]:
            raise ValueError(f"x has {count(columns.shape[1], 'row')}, but y has {observed.shape[1]:,}")
        for k in self._groups:
            order = np.argsort(columns[k], kind="stable")
            columns, observed = np.ascontiguousarray(columns[:, order]), np.ascontiguousarray(observed[:, order])
        thetas = parameter_array(theta, "theta", self.parameters)
        totals = (self._code.evaluate(vector, columns, observed, NOTHING, NOTHING) for vector in np.atleast_2d(thetas))
        results = [total - self._log_valid_mass if total > IMPOSSIBLE else -np.inf for total in totals]
        return results[0] if thetas.ndim == 1 else np.array(results)

    def prior_transform(self, u: Any) -> Array:
        """The parameters at a point of the unit cube, or at each of several, as a new array."""
        points = parameter_array(u, "u", self.parameters)
        if not all(0 <= level <= 1 for level in points.ravel().tolist()):
            raise ValueError("u must lie in the unit cube")
        thetas = np.empty(points.shape)
        for point, theta in zip(points, thetas, strict=True) if points.ndim == 2 else [(points, thetas)]:
            transform(self._priors, point, UNIT_CUBE, theta)
        return thetas

    def _columns(self, given: Any, what: str, variables: Sequence[Variable], limits: Array) -> tuple[Array, bool]:
        columns, is_row = column_array(given, what, variables)
        checked = columns
        for k in (k for k, variable in enumerate(variables) if variable.optional):
            checked = checked.copy() if checked is columns else checked
            checked[k, np.isnan(columns[k])] = limits[k, 0]
        k = first_stray(checked, limits)
        if k >= 0:
            (low, high), name = limits[k], variables[k].name
            rows = np.flatnonzero(~((checked[k] >= low) & (checked[k] <= high))).tolist()
            allowed = f"between {number(low)} and {number(high)}" if high < 1e300 else "a possible value"
            raise ValueError(f"{name} is not {allowed} in {rows_phrase(rows)} of {what}: {columns[k, rows[0]]}")
        return columns, is_row

    def __repr__(self) -> str:
        return f"<fuzzylang.Kernel {self._model.name}: {listing(self.inputs)} -> {listing(self.outputs)}>"
