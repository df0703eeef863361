"""Multinomial logistic regression as rules, since no formula can give CATEGORIES.

Each class has one rule, whose strength is a product. A gaussian term of width w centred at c has the logarithm (2cx -
c² - x²) / 2w². The classes share w, so x² cancels from their chances, and the log odds are linear in x.
"""

import math
from collections.abc import Sequence

import numpy as np

from fuzzylang.comparison.baselines.declarations import Column, Declarations, near
from fuzzylang.diagnostics import number
from fuzzylang.model.parts import Output, Variable
from fuzzylang.syntax.quoting import quoted

_WIDTH = 0.5  # In deviations of the input. The wider the terms, the more of c² the level has to make up for.
_SLOPE = 2.0  # The prior deviation of a class's slope, in log odds for a deviation of the input.
# Degrees cannot pass 1 and only their ratios count, so they are centred three or more deviations below it.
_LEVEL, _OFFSET, _NO_OFFSET = "lognormal(-12, 2.5) IN [0, 1]", "lognormal(-3, 1) IN [0, 1]", math.exp(-3)
_FLOOR = 1e-100
_DEEPEST = 70  # Nats that the gaussians may take from a row, which must stay far above the floor.


def class_lines(declared: Declarations, output: Output, name: str, prefix: str, columns: Sequence[Column]) -> list[str]:
    """The terms, rules and likelihood of the output, which has been declared under `name`."""
    lines, row, width = ["USE product FOR AND"], "", _width(columns)
    if not columns or any(column.predictor.variable.optional for column in columns):
        # A rule needs an input to test. This one is the outcome's column, of which the rules say nothing that varies.
        stand_in = Variable("any row", output.span, output.column, levels=output.levels)
        row = quoted(declared.add(stand_in, declared.values[name]))
    for word in output.levels:
        level = declared.parameter(f"{prefix}{word} level", _LEVEL)
        clauses = []
        for column in columns:
            label, x, choices = f"{prefix}{word} {column.name}", quoted(column.name), []
            if column.offsets or column.predictor.varies:
                term = quoted(declared.fresh(f"{label} term"))
                lines.append(f"TERM {term} OF {x} = {_shape(declared, label, column, width)}")
                choices.append(f"{x} IS {term}")
            else:
                choices.append(f"{x} IS NOT MISSING")
            if column.predictor.variable.optional:
                gap = declared.parameter(f"{label} missing", _OFFSET)
                term = quoted(declared.fresh(f"{label} gap"))
                lines.append(f"TERM {term} OF {row} = points((0, {gap}), ({len(output.levels)}, {gap}))")
                choices.append(f"{x} IS MISSING AND {row} IS NOT MISSING AND {row} IS {term}")
            clauses.append(f"({' OR '.join(choices)})")
        condition = " AND ".join(clauses) or f"{row} IS MISSING OR {row} IS NOT MISSING"
        lines.append(f"IF {condition} THEN {quoted(name)} IS {quoted(word)} WITH {level}")
    return [*lines, f"LIKELIHOOD {quoted(name)} ~ categorical({_FLOOR})"]


def _width(columns: Sequence[Column]) -> float:
    sloped = [column.predictor for column in columns if not column.offsets and column.predictor.varies]
    squares = sum(np.nan_to_num((p.values - p.present.mean()) / p.present.std()) ** 2 for p in sloped)
    return max(_WIDTH, math.sqrt(float(np.max(squares)) / (2 * _DEEPEST)))


def _shape(declared: Declarations, label: str, column: Column, width: float) -> str:
    if not column.offsets:
        x = column.predictor.present
        centre = declared.coefficient(f"{label} centre", near(x.mean(), x.std()), _SLOPE * width**2 * x.std())
        return f"gaussian({centre}, {number(width * x.std(), 2)})"
    words = column.predictor.variable.levels
    degrees = {k: declared.parameter(f"{label} {words[k]}", _OFFSET) for k in column.offsets}
    corners = sorted({k + step for k in degrees for step in (-1, 0, 1)} | {-1, len(words)})
    return f"points({', '.join(f'({k}, {degrees.get(k, _NO_OFFSET)})' for k in corners)})"
