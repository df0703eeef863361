"""What other formats call our shapes, operators and defuzzifiers. Where several names mean one thing, the
first is the one that is written.
"""

from collections.abc import Mapping

from fuzzylang.checking.context import refuse
from fuzzylang.diagnostics import Span, suggest

# The tools whose readings of one file can differ.
MATLAB, OCTAVE, FUZZYLITE, JFUZZYLOGIC = "MATLAB", "Octave", "fuzzylite", "jFuzzyLogic"
FIRST_MAXIMUM = "where separate stretches tie for the maximum, fuzzylite 6 takes only the first for their mean"

# By the format's name for a shape: our kind, and the format's position for each of our arguments.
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
    "Arc": ("arc", _TWO),
    "SemiEllipse": ("semi_ellipse", _TWO),
}
JFUZZYLOGIC_SHAPES: Shapes = {
    "TRIAN": ("triangle", _THREE),
    "TRAPE": ("trapezoid", _FOUR),
    "GAUSS": ("gaussian", _TWO),
    "GAUSS2": ("gaussian_product", _FOUR),
    "GBELL": ("bell", (2, 0, 1)),
    "SIGM": ("sigmoid", (1, 0)),
}


def _by_format(**rows: tuple[str, str, str]) -> list[dict[str, str]]:
    """For .fll, .fis and .fcl, a map from their names to ours. Each keyword is ours, and its value their names."""
    return [{theirs: ours for ours, row in rows.items() for theirs in row[k].split()} for k in range(3)]


FLL_T_NORMS, FIS_T_NORMS, FCL_T_NORMS = _by_format(
    min=("Minimum", "min", "MIN"),
    product=("AlgebraicProduct", "prod algebraic_product", "PROD"),
    lukasiewicz=("BoundedDifference", "bounded_difference", "BDIF"),
    einstein=("EinsteinProduct", "einstein_product", "EPROD"),
    hamacher=("HamacherProduct", "hamacher_product", "HPROD HAMACHER"),
    drastic=("DrasticProduct", "drastic_product", "DPROD DMIN"),
    nilpotent=("NilpotentMinimum", "nilpotent_minimum", "NMIN NIPMIN"),
)
FLL_S_NORMS, FIS_S_NORMS, FCL_S_NORMS = _by_format(
    max=("Maximum", "max", "MAX"),
    probor=("AlgebraicSum", "probor algebraic_sum", "ASUM PROBOR"),
    lukasiewicz=("BoundedSum NormalizedSum", "bounded_sum normalized_sum", "BSUM NSUM"),
    einstein=("EinsteinSum", "einstein_sum", "ESUM EINSTEIN"),
    hamacher=("HamacherSum", "hamacher_sum", "HSUM"),
    drastic=("DrasticSum", "drastic_sum", "DSUM DMAX"),
    nilpotent=("NilpotentMaximum", "nilpotent_maximum", "NMAX NIPMAX"),
    sum=("UnboundedSum", "sum", "SUM UnboundedSum"),
)
FLL_METHODS, FIS_METHODS, FCL_METHODS = _by_format(
    centroid=("Centroid", "centroid centroid_integral", "COG"),
    bisector=("Bisector", "bisector", "COA"),
    mom=("MeanOfMaximum", "mom", "MM"),
    som=("SmallestOfMaximum", "som", "LM"),
    lom=("LargestOfMaximum", "lom", "RM"),
    average=("WeightedAverage", "wtaver", "COGS COGF"),  # A Sugeno output's, or a Tsukamoto output's.
    weighted_sum=("WeightedSum", "wtsum", "COGSS WeightedSum"),
)

# fuzzylite's hedges, with ours. Its `any` is 1 whatever the degree.
FUZZYLITE_HEDGES = {"not": "not", "very": "very", "somewhat": "somewhat", "extremely": "indeed", "seldom": "seldom"}
# In a .fis rule, the hundredths of a term's number are a hedge. To Octave, any other is a power, in tenths.
_SHARED_HEDGES = {0: (), 5: ("somewhat",), 20: ("very",), 40: ("very", "very")}
FIS_HEDGES: dict[str, dict[int, tuple[str, ...]]] = {
    MATLAB: {0: ()},
    FUZZYLITE: {**_SHARED_HEDGES, 1: ("seldom",), 30: ("indeed",)},
    OCTAVE: {k: (f"power({k / 10:g})",) for k in range(100)} | {**_SHARED_HEDGES, 30: ("extremely",)},
}
# The shapes on which fuzzylite 6 misplaces a strength under Tsukamoto's method.
MISPLACED_BY_FUZZYLITE = ("s_shape", "z_shape", "concave")
# The words that jFuzzyLogic's grammar reserves, in any letter case.
_JFUZZYLOGIC_WORDS = """abs accu act and asum bdif bsum coa cog cogf cogs cos cosine default defuzzify dmax dmin dsigm
    einstein end_defuzzify end_function_block end_fuzzify end_ruleblock end_var exp function function_block fuzzify
    gauss gauss2 gbell hamacher if is lm ln log max method min mm nc nipmax nipmin not nsum or probor prod
    range real rm rule ruleblock sigm sin singletons sum tan term then trape trian var_input var_output with"""
JFUZZYLOGIC_WORDS = frozenset(_JFUZZYLOGIC_WORDS.split())
# In FCL, AND and OR come in these pairs. But for the last, each is the other's dual under De Morgan's law.
FCL_PAIRS = {"min": "max", "product": "probor", **{norm: norm for norm in ("lukasiewicz", "drastic", "nilpotent")}}
FCL_PAIRS["hamacher"] = "einstein"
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


def stated_norms(stated: Mapping[str, Span], roles: Mapping[str, tuple[str, Mapping[str, str]]]) -> dict[str, str]:
    """The operators that a block of rules names, by role."""
    return {role: translated(stated[key], names, "operator") for key, (role, names) in roles.items() if key in stated}


def their_name(ours: str, names: Mapping[str, str]) -> str:
    return next(theirs for theirs, meaning in names.items() if meaning == ours)
