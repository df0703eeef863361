"""What every baseline is written from: its predictors, and the declarations of its variables and priors."""

import math
from dataclasses import dataclass, field

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.checking.spelling import spelt
from fuzzylang.diagnostics import number
from fuzzylang.model.parts import Output, Variable
from fuzzylang.syntax.quoting import quoted

REMARK = "# "  # A baseline's comments say what form it took, and are saved with it.


@dataclass
class Declarations:
    """Variables from several models, each set of values once and under a name of its own."""

    lines: list[str] = field(default_factory=list)
    values: dict[str, Array] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)

    def fresh(self, name: str) -> str:
        while name.casefold() in self.taken:
            name += "_"
        self.taken.add(name.casefold())
        return name

    def parameter(self, label: str, prior: str) -> str:
        """Declare a parameter, and give its name as it is written."""
        name = quoted(self.fresh(label))
        self.lines.append(f"PRIOR {name} ~ {prior}")
        return name

    def coefficient(self, label: str, centre: str, spread: float) -> str:
        return self.parameter(label, f"normal({centre}, {number(spread, 2)})")

    def add(self, variable: Variable, values: Array, options: str = "") -> str:
        name = self.fresh(variable.name)
        self.values[name] = values
        # An input's CATEGORIES become LEVELS, so that a formula can pick out each word by its number.
        words = "CATEGORIES" if isinstance(variable, Output) and variable.unordered else "LEVELS"
        levels = f" {words} {', '.join(map(quoted, variable.levels))}" if variable.levels else ""
        keyword = "OUTPUT" if isinstance(variable, Output) else "INPUT"
        self.lines.append(f"{keyword} {quoted(name)} FROM {spelt(variable.column, quoted, repr)}{levels}{options}")
        return name

    def copy(self, variable: Variable, values: Array) -> str:
        """Declare an input that is to be read just as its own model reads it."""
        is_clamped = variable.clamp and not variable.levels
        return self.add(variable, values, " IN [{!r}, {!r}] CLAMP".format(*variable.range or ()) if is_clamped else "")


@dataclass(frozen=True, eq=False)
class Predictor:
    variable: Variable
    values: Array

    @property
    def present(self) -> Array:
        return self.values[~np.isnan(self.values)]

    @property
    def varies(self) -> bool:
        return len(self.present) > 0 and bool(np.ptp(self.present) > 1e-90)

    @property
    def codes(self) -> list[int]:
        """The words that occur, from the commonest down."""
        codes, counts = np.unique(self.present, return_counts=True)
        return [int(code) for code in codes[np.argsort(-counts, kind="stable")]]

    @property
    def has_choice(self) -> bool:
        """Whether a slope and offsets both make sense, and differ."""
        return bool(self.variable.levels) and not self.variable.unordered and len(self.codes) > 2

    def repeats(self, other: "Predictor") -> bool:
        """Whether both hold the same numbers, or the same words in whatever order."""
        if not (self.variable.levels and other.variable.levels):
            return np.array_equal(self.values, other.values, equal_nan=True)
        ours, theirs = np.nan_to_num([self.values, other.values], nan=-1)
        return len(set(ours)) == len(set(theirs)) == len(set(zip(ours, theirs, strict=True)))


@dataclass(frozen=True)
class Column:
    """A predictor as a baseline has declared it."""

    name: str
    predictor: Predictor
    offsets: tuple[int, ...] = ()  # The words that have one each. With none, it has a slope if it varies.


def near(value: float, scale: float) -> str:
    """The value, rounded to the second significant digit of `scale`."""
    return number(round(value, 1 - math.floor(math.log10(scale))), 15)
