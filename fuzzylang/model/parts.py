"""The parts of a checked model. Every name in them is resolved and every `?` is a parameter."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from fuzzylang.diagnostics import Diagnostic, Source, Span
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import Expr
from fuzzylang.model.families import Family, Support
from fuzzylang.model.reading import DataFile
from fuzzylang.model.shapes import Shape

DEFUZZIFIERS = ("centroid", "bisector", "mom", "som", "lom", "som_abs", "lom_abs")
WEIGHTED = ("tsukamoto", "weighted_sum")  # These weigh one value for each rule, and build no fuzzy set.


@dataclass(frozen=True)
class Parameter:
    name: str
    prior: Prior
    span: Span
    role: str  # "named" for a PRIOR statement, "switch" for MAYBE, else what it stands for.


@dataclass(frozen=True)
class Ordering:
    """A constraint that restricts the joint prior to lesser <= greater."""

    lesser: Expr
    greater: Expr
    span: Span = field(compare=False)


@dataclass(frozen=True)
class Term:
    name: str
    value: Shape | Expr  # An expression in a Sugeno output.
    span: Span
    anonymous: bool = False  # A rule made it, as in x > 4 or THEN y IS 0.2. Its name is the rule's wording.
    base: str = ""  # For a conclusion with hedges, the term whose shape it alters.


@dataclass(frozen=True)
class Likelihood:
    family: Family
    arguments: tuple[Expr, ...]
    link: str
    span: Span
    stated: bool = True
    classes: int = 0  # How many grades or categories there are, in a family that has them.
    zeros: Expr | None = None  # The chance of a zero, beside the family's own.
    right_censored: "Condition | None" = None
    left_censored: "Condition | None" = None
    group: str | None = None  # The input that holds each row's group.
    spread: Expr | None = None  # Of the groups' offsets.
    order: str | None = None  # The input along which the misses are correlated.
    rho: Expr | None = None  # The correlation of each miss with the one before.

    @property
    def expressions(self) -> tuple[Expr, ...]:
        return (*self.arguments, *(e for e in (self.zeros, self.spread, self.rho) if e is not None))

    @property
    def conditions(self) -> tuple["Condition", ...]:
        return tuple(filter(None, (self.right_censored, self.left_censored)))

    @property
    def is_plain(self) -> bool:
        """Whether the likelihood is its family alone, with no zero inflation, censoring, groups or correlation."""
        return self.zeros is None and not self.conditions and not self.group and not self.order

    @property
    def support(self) -> Support:
        support = self.family.support
        if self.classes:
            return replace(support, limits=(0.0, self.classes - 1.0))
        if self.zeros is not None and support.limits[0] > 0:
            complaint = "is below 0" if support.limits[1] > 1 else "is neither 0 nor between 0 and 1"
            return Support((0.0, support.limits[1]), complaint)
        return support

    def argument(self, role: str) -> Expr | None:
        """What was given for the family's argument of this role, if it has one."""
        pairs = zip(self.family.arguments, self.arguments, strict=True)
        return next((given for argument, given in pairs if argument.role == role), None)


@dataclass(frozen=True)
class Variable:
    name: str
    span: Span
    column: Expr  # Its references are columns of the data.
    range: tuple[float, float] | None = None
    terms: tuple[Term, ...] = ()
    levels: tuple[str, ...] = ()
    clamp: bool = False
    step: float | None = None
    low_to_high: bool = False  # The terms came from TERMS, which lists them in order.
    unordered: bool = False  # The levels came from CATEGORIES, so their numbers are only codes.
    marks: tuple[float, ...] = ()  # Where TERMS ... AT put the listed terms.
    # An empty cell is kept, as NaN: the model says MISSING of this input, or has other outputs than this to score.
    optional: bool = False
    is_grouping: bool = False  # Its column holds labels of any kind, and its values are codes for them.
    is_order: bool = False  # It is the column of a CORRELATED ALONG.
    percent: str | None = None  # Once fitted to percentages, their scale, which new rows must share.
    # Once fitted, the code of each label of a grouping.
    groups: Mapping[str, float] | None = field(default=None, compare=False, repr=False)

    @property
    def is_key(self) -> bool:
        """Whether a likelihood added this input, for its groups or its order. No rule reads it."""
        return self.is_grouping or self.is_order

    @property
    def keyword(self) -> str:
        """The keyword that lists the variable's levels in the source."""
        return "CATEGORIES" if self.unordered else "LEVELS"

    def term(self, name: str) -> Term:
        return next(term for term in self.terms if term.name == name)


def key_name(column: str, is_grouping: bool) -> str:
    """The name of the input that holds a likelihood's groups or order."""
    return f"{column} ({'group' if is_grouping else 'order'})"


def origin_of(key: str) -> str:
    return key.rpartition(" (")[0]


@dataclass(frozen=True)
class Output(Variable):
    formula: Expr | None = None
    default: Expr = 0.0
    aggregation: str = "max"
    defuzzifier: str = "centroid"
    grid: int | None = None
    likelihood: Likelihood | None = None
    # False where only its terms' strengths matter, to the rules of another output.
    predicted: bool = True

    @property
    def words(self) -> tuple[str, ...]:
        """The labels of the grades, the categories, or no and yes, if the likelihood gives each a probability."""
        return self.levels if self.likelihood and self.likelihood.family.has_words else ()

    @property
    def is_mamdani(self) -> bool:
        """Whether its terms are shapes, as those of a Tsukamoto output also are."""
        return self.formula is None and any(isinstance(term.value, Shape) for term in self.terms)

    @property
    def is_tsukamoto(self) -> bool:
        return self.is_mamdani and self.defuzzifier in WEIGHTED

    @property
    def is_fuzzy_set(self) -> bool:
        """Whether the rules build a fuzzy set over the range, and the value is taken from that."""
        return self.is_mamdani and self.defuzzifier not in WEIGHTED


@dataclass(frozen=True)
class Is:
    variable: str
    term: str


@dataclass(frozen=True)
class Hedge:
    kind: str  # See `model.norms.hedge_parts`.
    operand: "Condition"


@dataclass(frozen=True)
class Join:
    connective: str  # and, or
    norm: str
    operands: tuple["Condition", ...]


Condition = Is | Hedge | Join


@dataclass(frozen=True)
class Otherwise:
    """The condition of an OTHERWISE rule: 1 minus the greatest strength of the other rules for its output."""


def clauses(condition: Condition | Otherwise) -> Iterator[Is]:
    if isinstance(condition, Is):
        yield condition
    elif isinstance(condition, Hedge):
        yield from clauses(condition.operand)
    elif isinstance(condition, Join):
        for operand in condition.operands:
            yield from clauses(operand)


@dataclass(frozen=True)
class Rule:
    label: str
    condition: Condition | Otherwise
    consequents: tuple[Is, ...]
    span: Span
    factors: tuple[Expr, ...] = ()  # The weight and the MAYBE switch, which multiply the strength.
    implication: str = "min"
    text: str = field(default="", compare=False)  # In its author's words.

    @property
    def is_otherwise(self) -> bool:
        return isinstance(self.condition, Otherwise)


@dataclass(frozen=True, repr=False)
class Model:
    """A checked model. Make one with `fuzzylang.load` or `fuzzylang.parse`; only `name` and `text` are public."""

    name: str
    inputs: tuple[Variable, ...]
    outputs: tuple[Output, ...]
    rules: tuple[Rule, ...]
    parameters: tuple[Parameter, ...]
    # Parameters drawn from one prior and then sorted. A member that is not in `parameters` is integrated out.
    sorted_groups: tuple[tuple[str, ...], ...]
    # What valid shapes need beyond what the priors and the sorted groups already guarantee.
    orderings: tuple[Ordering, ...]
    sources: tuple[Source, ...]
    data: DataFile | None = None
    weight: float = 1.0
    warnings: tuple[Diagnostic, ...] = ()

    @property
    def text(self) -> str:
        """The model as .fbl text. An INCLUDE line stays as it was written."""
        return self.sources[0].text

    @property
    def parameter_names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    @property
    def predicted(self) -> tuple[Output, ...]:
        return tuple(output for output in self.outputs if output.predicted)

    @property
    def scored(self) -> tuple[tuple[Output, Likelihood], ...]:
        return tuple((output, output.likelihood) for output in self.outputs if output.likelihood)

    @property
    def is_grouped(self) -> bool:
        return any(law.group for _, law in self.scored)

    @property
    def order(self) -> str | None:
        """The input along which the misses are correlated. A model that has one scores one output."""
        return next((law.order for _, law in self.scored if law.order), None)

    def rules_for(self, output: Output) -> list[tuple[Rule, str]]:
        """Each rule that concludes on `output`, with the term that it names."""
        return [(rule, c.term) for rule in self.rules for c in rule.consequents if c.variable == output.name]

    def rivals(self, otherwise: Rule) -> list[Rule]:
        """The other rules for the output of an OTHERWISE."""
        output = otherwise.consequents[0].variable
        return [r for r in self.rules if not r.is_otherwise and any(c.variable == output for c in r.consequents)]

    def always_fires(self, output: Output) -> bool:
        return any(rule.is_otherwise and not rule.factors for rule, _ in self.rules_for(output))

    def __repr__(self) -> str:
        return f"<fuzzylang.Model {self.name}>"
