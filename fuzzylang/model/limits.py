"""The largest models that are accepted. docs/limits.md states the same figures."""

MODEL_BYTES = 2 * 2**20
INCLUDE_DEPTH = 20
FILES = 200
RULES = 10_000
CLAUSES = 100_000
VARIABLES = 200
OUTPUTS = 30
TERMS = 1_000  # Of all variables together.
PARAMETERS = 500
FORMULA_PARTS = 10_000  # Numbers, names and operators, of all formulas and terms together.
POINTS = 1_000  # Of one points(...) shape.
LEAST_WEIGHT = 1e-300  # Of a MODEL PRIOR.
SEARCHED_RULES = 600
ALTERED_RULES = 100  # A search only prunes a larger rule base.
SEARCHED_CLAUSES = 8
GRID = 10_001  # Points that STEP or centroid(n) lays over an output.
