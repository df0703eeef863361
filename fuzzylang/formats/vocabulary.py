"""What other formats call our shapes, operators and defuzzifiers. Where several names mean one thing, the
first is the one that is written.
"""

from collections.abc import Mapping

from fuzzylang.checking.context import refuse
from fuzzylang.diagnostics import Span, suggest

# A shape's name there, its kind here, and for each of our arguments its place there.
Shapes = Mapping[str, tuple[str, tuple[int, ...]]]
_TWO, _THREE, _FOUR, _SWAPPED = (0, 1), (0, 1, 2), (0, 1, 2, 3), (1, 0, 3, 2)

MATLAB_SHAPES: Shapes = {
    "trimf": ("triangle", _THREE),
    "trapmf": ("trapezoid", _FOUR),
    "gaussmf": ("gaussian", (1, 0)),
    "gauss2mf": ("gaussian_product", _SWAPPED),
    "gbellmf": ("bell", (2, 0, 1)),
    "sigmf": ("sigmoid", (1, 0)),
    "dsigmf": ("sigmoid_difference", _SWAPPED),
    "psigmf": ("sigmoid_product", _SWAPPED),
    "smf": ("s_shape", _TWO),
    "zmf": ("z_shape", _TWO),
    "pimf": ("pi_shape", _FOUR),
}
FIS_SHAPES: Shapes = {
    **MATLAB_SHAPES,
    "rampmf": ("ramp", _TWO),
    "linsmf": ("ramp", _TWO),
    "linzmf": ("ramp", (1, 0)),
    "rectmf": ("rectangle", _TWO),
    "discretemf": ("points", ()),
    "cosinemf": ("cosine", _TWO),
    "spikemf": ("spike", _TWO),
    "concavemf": ("concave", _TWO),
}
FUZZYLITE_SHAPES: Shapes = {
    "Triangle": ("triangle", _THREE),
    "Trapezoid": ("trapezoid", _FOUR),
    "Rectangle": ("rectangle", _TWO),
    "Ramp": ("ramp", _TWO),
    "Discrete": ("points", ()),
    "Gaussian": ("gaussian", _TWO),
    "GaussianProduct": ("gaussian_product", _FOUR),
    "Bell": ("bell", _THREE),
    "Sigmoid": ("sigmoid", _TWO),
    "SigmoidDifference": ("sigmoid_difference", (0, 1, 3, 2)),
    "SigmoidProduct": ("sigmoid_product", (0, 1, 3, 2)),
    "SShape": ("s_shape", _TWO),
    "ZShape": ("z_shape", _TWO),
    "PiShape": ("pi_shape", _FOUR),
    "Cosine": ("cosine", _TWO),
    "Spike": ("spike", _TWO),
    "Concave": ("concave", _TWO),
}
JFUZZYLOGIC_SHAPES: Shapes = {
    "TRIAN": ("triangle", _THREE),
    "TRAPE": ("trapezoid", _FOUR),
    "GAUSS": ("gaussian", _TWO),
    "GAUSS2": ("gaussian_product", _FOUR),
    "GBELL": ("bell", (2, 0, 1)),
    "SIGM": ("sigmoid", (1, 0)),
}


def _named(**names: str) -> dict[str, str]:
    return {theirs: ours for ours, listed in names.items() for theirs in listed.split()}


FLL_T_NORMS = _named(
    min="Minimum",
    product="AlgebraicProduct",
    lukasiewicz="BoundedDifference",
    einstein="EinsteinProduct",
    hamacher="HamacherProduct",
    drastic="DrasticProduct",
    nilpotent="NilpotentMinimum",
)
FLL_S_NORMS = _named(
    max="Maximum",
    probor="AlgebraicSum",
    lukasiewicz="BoundedSum NormalizedSum",
    einstein="EinsteinSum",
    hamacher="HamacherSum",
    drastic="DrasticSum",
    nilpotent="NilpotentMaximum",
    sum="UnboundedSum",
)
FIS_T_NORMS = _named(
    min="min",
    product="prod algebraic_product",
    lukasiewicz="bounded_difference",
    einstein="einstein_product",
    hamacher="hamacher_product",
    drastic="drastic_product",
    nilpotent="nilpotent_minimum",
)
FIS_S_NORMS = _named(
    max="max",
    probor="probor algebraic_sum",
    lukasiewicz="bounded_sum normalized_sum",
    einstein="einstein_sum",
    hamacher="hamacher_sum",
    drastic="drastic_sum",
    nilpotent="nilpotent_maximum",
    sum="sum",
)
FCL_T_NORMS = _named(
    min="MIN",
    product="PROD",
    lukasiewicz="BDIF",
    einstein="EPROD",
    hamacher="HPROD HAMACHER",
    drastic="DPROD DMIN",
    nilpotent="NMIN NIPMIN",
)
FCL_S_NORMS = _named(
    max="MAX",
    probor="ASUM PROBOR",
    lukasiewicz="BSUM NSUM",
    einstein="ESUM EINSTEIN",
    hamacher="HSUM",
    drastic="DSUM DMAX",
    nilpotent="NMAX NIPMAX",
    sum="SUM UnboundedSum",
)

# "average" is a Sugeno output's.
FLL_METHODS = _named(
    centroid="Centroid",
    bisector="Bisector",
    mom="MeanOfMaximum",
    som="SmallestOfMaximum",
    lom="LargestOfMaximum",
    average="WeightedAverage",
)
FIS_METHODS = _named(centroid="centroid", bisector="bisector", mom="mom", som="som", lom="lom", average="wtaver")
FCL_METHODS = _named(centroid="COG", bisector="COA", mom="MM", som="LM", lom="RM", average="COGS COGF")

# In a .fis rule, the hundredths of a term's number are a hedge. Octave and fuzzylite agree on these.
FIS_HEDGES = {0: (), 5: ("somewhat",), 20: ("very",), 40: ("very", "very")}
# The key that sets an operator in a block of rules, its role here, and the names that it takes.
FLL_ROLES = {
    "conjunction": ("and", FLL_T_NORMS),
    "disjunction": ("or", FLL_S_NORMS),
    "implication": ("then", FLL_T_NORMS),
}
FCL_ROLES = {"and": ("and", FCL_T_NORMS), "or": ("or", FCL_S_NORMS), "act": ("then", FCL_T_NORMS)}


def known(word: Span, names: Mapping[str, object], what: str) -> str:
    """The entry of `names` that a file means, in any letter case."""
    for name in names:
        if name.lower() == word.text.lower():
            return name
    remedy = suggest(word.text, names, "those that convert are", most=20)
    raise refuse(f"the {what} {word.text or 'here'} cannot be converted", word, remedy)


def translated(word: Span, names: Mapping[str, str], what: str) -> str:
    return names[known(word, names, what)]


def their_name(ours: str, names: Mapping[str, str]) -> str:
    return next(theirs for theirs, meaning in names.items() if meaning == ours)
