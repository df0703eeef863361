"""The parts of a checked model. Every name in them is resolved and every `?` is a parameter."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from fuzzylang.diagnostics import Diagnostic, Source, Span
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import Expr, Ref
from fuzzylang.model.families import Family, Support
from fuzzylang.model.reading import DataFile
from fuzzylang.model.shapes import Shape

DEFUZZIFIERS = ("centroid", "bisector", "mom", "som", "lom", "som_abs", "lom_abs")
WEIGHTED = ("tsukamoto", "weighted_sum")  # These weigh one value for each rule, and build no fuzzy set.
FACTOR, AMOUNT = "factor", "amount"  # The kinds of change.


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
    change: str = ""  # FACTOR or AMOUNT, if the value is a change to the output's start.

    @property
    def expression(self) -> Expr:
        """The value of a term that is no shape."""
        assert not isinstance(self.value, Shape)
        return self.value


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
    weight: Expr | None = None  # How many observations each row is the mean of.
    repeats: Expr | None = None  # How many rows each stands for.
    ends: tuple[str, ...] = ()  # The two inputs that each value lies between.
    floor: Expr | None = None  # A row is in the data only if its value is above this,
    ceiling: Expr | None = None  # and below this.
    scale: str = "identity"  # For an adjusted output, the link on whose scale changes and offsets add up.

    @property
    def expressions(self) -> tuple[Expr, ...]:
        further = self.zeros, self.spread, self.rho, self.weight, self.repeats, self.floor, self.ceiling
        return (*self.arguments, *(e for e in further if e is not None), *map(Ref, self.ends))

    @property
    def is_censored(self) -> bool:
        return bool(self.conditions or self.ends)

    @property
    def is_truncated(self) -> bool:
        return self.floor is not None or self.ceiling is not None

    @property
    def has_zeros(self) -> bool:
        """Whether 0 has a probability of its own, beside the density of other values."""
        return self.zeros is not None or self.family.support.has_zeros

    @property
    def working_link(self) -> str:
        """The link on whose scale the compiled likelihood works."""
        return self.scale if self.scale != "identity" and (self.group or self.family.link != "identity") else self.link

    @property
    def conditions(self) -> tuple["Condition", ...]:
        return tuple(filter(None, (self.right_censored, self.left_censored)))

    @property
    def is_plain(self) -> bool:
        """Whether the likelihood is its family alone, with no zeros, censoring, truncation, groups or correlation."""
        return self.zeros is None and not (self.is_censored or self.is_truncated or self.group or self.order)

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
    is_end: bool = False  # It is a column of a CENSORED BETWEEN.
    is_derived: bool = False  # An Output that has no column, and that rules read as they read an input.
    percent: str | None = None  # Once fitted to percentages, their scale, which new rows must share.
    # Once fitted, the code of each label of a grouping.
    groups: Mapping[str, float] | None = field(default=None, compare=False, repr=False)

    @property
    def is_key(self) -> bool:
        """Whether a likelihood added this input, for its groups, its order or its censoring. No rule reads it."""
        return self.is_grouping or self.is_order or self.is_end

    @property
    def has_conclusions(self) -> bool:
        """Whether its named terms are for rules to conclude, and not for them to test."""
        return isinstance(self, Output) and not self.is_derived

    @property
    def keyword(self) -> str:
        """The keyword that lists the variable's levels in the source."""
        return "CATEGORIES" if self.unordered else "LEVELS"

    def term(self, name: str) -> Term:
        return next(term for term in self.terms if term.name == name)


def key_name(column: str, role: str) -> str:
    """The name of the input that holds a likelihood's group, order or end."""
    return f"{column} ({role})"


def origin_of(key: str) -> str:
    return key.rpartition(" (")[0]


@dataclass(frozen=True)
class Output(Variable):
    formula: Expr | None = None
    start: Expr | None = None  # What its rules' changes stack on.
    has_odds: bool = False  # It is an adjusted chance or share, so factors multiply its odds.
    default: Expr = 0.0
    aggregation: str = "max"
    defuzzifier: str = "centroid"
    grid: int | None = None
    likelihood: Likelihood | None = None
    # False where only its terms' strengths matter, to the rules of another output.
    predicted: bool = True

    @property
    def is_adjusted(self) -> bool:
        return self.start is not None and not self.is_derived

    @property
    def has_default(self) -> bool:
        """Whether it needs a value for a row where no rule fires."""
        return self.formula is None and self.start is None

    @property
    def words(self) -> tuple[str, ...]:
        """The labels of the grades, the categories, or no and yes, if the likelihood gives each a probability."""
        return self.levels if self.likelihood and self.likelihood.family.has_words else ()

    @property
    def is_mamdani(self) -> bool:
        """Whether its terms are shapes, as those of a Tsukamoto output also are."""
        return self.formula is None and not self.is_derived and any(isinstance(t.value, Shape) for t in self.terms)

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
    connective: str  # and, or, at least
    norm: str
    operands: tuple["Condition", ...]
    least: int = 0  # The k of AT LEAST k.


Condition = Is | Hedge | Join
ALWAYS = Join("and", "min", ())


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

    @property
    def is_fallback(self) -> bool:
        """Whether it is an OTHERWISE or an ALWAYS, either of which leaves no row without a rule."""
        return self.is_otherwise or self.condition == ALWAYS


@dataclass(frozen=True)
class Expect:
    """An EXPECT statement. The subject has either a direction along an input, or bounds."""

    text: str
    span: Span
    subject: str
    when: Condition
    along: str = ""
    direction: int = 0  # 1 if it never falls, and -1 if it never rises.
    bounds: tuple[tuple[str, Expr], ...] = ()  # Each a relation, such as >=, and its right-hand side.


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
    # Pruning passes them over, so they may name parts that only the model as written has.
    expectations: tuple[Expect, ...] = ()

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
    def derived(self) -> tuple[Output, ...]:
        return tuple(output for output in self.outputs if output.is_derived)

    @property
    def is_grouped(self) -> bool:
        return any(law.group for _, law in self.scored)

    @property
    def order(self) -> str | None:
        """The input along which the misses are correlated. A model that has one scores one output."""
        return next((law.order for _, law in self.scored if law.order), None)

    @property
    def repeats(self) -> Expr | None:
        return next((law.repeats for _, law in self.scored if law.repeats is not None), None)

    def rules_for(self, output: Output) -> list[tuple[Rule, str]]:
        """Each rule that concludes on `output`, with the term that it names."""
        return [(rule, c.term) for rule in self.rules for c in rule.consequents if c.variable == output.name]

    def rivals(self, otherwise: Rule) -> list[Rule]:
        """The other rules for the output of an OTHERWISE, but for those that always fire."""
        output, others = otherwise.consequents[0].variable, (r for r in self.rules if not r.is_fallback)
        return [r for r in others if any(c.variable == output for c in r.consequents)]

    def always_fires(self, output: Output) -> bool:
        return any(rule.is_fallback and not rule.factors for rule, _ in self.rules_for(output))

    def __repr__(self) -> str:
        return f"<fuzzylang.Model {self.name}>"
