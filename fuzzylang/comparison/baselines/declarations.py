"""What a baseline declares: its predictors, its priors, and what it carries over from the leading model."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from fuzzylang.arrays import Array
from fuzzylang.checking.context import find
from fuzzylang.checking.unparse import spelt
from fuzzylang.data.observations import is_between
from fuzzylang.diagnostics import number
from fuzzylang.fitting.binding import BoundModel
from fuzzylang.model.parts import Output, Variable
from fuzzylang.model.usage import ancestors
from fuzzylang.rewrite.freezing import inlined
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import Entry, printed, statements_of
from fuzzylang.syntax.quoting import quoted


@dataclass
class Declarations:
    """The variables and priors that a baseline declares, each under a unique name, and the variables' values."""

    lines: list[str] = field(default_factory=list)
    values: dict[str, Array] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)
    carried: set[str] = field(default_factory=set)  # The names that are as the leader declared them.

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

    def add(self, variable: Variable, values: Array) -> str:
        name = self.fresh(variable.name)
        self.values[name] = values
        # An input's CATEGORIES become LEVELS, so that a formula can pick out each word by its number.
        words = "CATEGORIES" if isinstance(variable, Output) and variable.unordered else "LEVELS"
        levels = f" {words} {', '.join(map(quoted, variable.levels))}" if variable.levels else ""
        keyword = "OUTPUT" if isinstance(variable, Output) else "INPUT"
        source = "" if is_between(variable) else f" FROM {spelt(variable.column, quoted, repr)}"
        self.lines.append(f"{keyword} {quoted(name)}{source}{levels}")
        return name

    def carry(self, leader: BoundModel, names: Iterable[str]) -> None:
        """Declare these inputs and derived values, and all that they rest on, in the leader's own statements."""
        model, kept, is_kept = leader.model, list[tree.Statement](), False
        needed = ancestors(model, set(names) - {output.name for output in model.outputs if not output.is_derived})
        needed -= {output.name for output in model.outputs if not output.is_derived}
        for statement in statements_of(inlined(model)) if needed - set(model.parameter_names) else ():
            if isinstance(statement, tree.Variable):
                is_kept = statement.name.text in needed
            if isinstance(statement, tree.Rule):
                own = tuple(c for c in statement.consequents if find(c.variable, needed))
                kept += [replace(statement, consequents=own)] if own else []
            elif isinstance(statement, tree.Formula):
                kept += [statement] if find(statement.output, needed) else []
            elif isinstance(statement, tree.Prior | tree.Use) or (
                is_kept and isinstance(statement, tree.Variable | tree.Term)
            ):
                kept.append(statement)
        self.carried = {name.text for s in kept if isinstance(s, tree.Prior) for name in s.names}
        self.carried |= {s.name.text for s in kept if isinstance(s, tree.Variable)}
        self.taken.update(map(str.casefold, self.carried))
        self.lines += printed(list(map(Entry, kept))).splitlines()
        for variable in (variable for variable in model.inputs if variable.name in needed):
            self.values[variable.name] = leader.observations.values[variable.name]
            if variable.optional and not variable.is_end:  # Only a model that says MISSING keeps the rows that lack it.
                gap = quoted(self.fresh(f"{variable.name} gap"))
                self.lines += [f"DERIVED {gap}", f"IF {quoted(variable.name)} IS MISSING THEN {gap} RISES BY 1"]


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
        """The codes of the levels that occur, from the commonest down."""
        codes, counts = np.unique(self.present, return_counts=True)
        return [int(code) for code in codes[np.argsort(-counts, kind="stable")]]

    @property
    def has_choice(self) -> bool:
        """Whether the input could take either one slope or an offset for each level: it is ordered, with over two."""
        return bool(self.variable.levels) and not self.variable.unordered and len(self.codes) > 2

    def repeats(self, other: "Predictor") -> bool:
        """Whether two predictors hold the same numbers, or the same levels under any coding."""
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
