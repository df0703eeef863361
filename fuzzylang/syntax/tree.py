"""The syntax tree: the statements of a file as they were written, each node with its span."""

from dataclasses import dataclass, field

from fuzzylang.diagnostics import Span


@dataclass(frozen=True)
class Node:
    span: Span


@dataclass(frozen=True)
class Name(Node):
    text: str

    @property
    def word(self) -> str:
        """The name in lower case, for use as a keyword, a shape or a distribution, where case means nothing."""
        return self.text.lower()


@dataclass(frozen=True)
class Number(Node):
    value: float
    digits: str = field(default="", compare=False)  # As the author wrote it.


@dataclass(frozen=True)
class Unknown(Node):
    """A `?`: a parameter with the default prior for its place."""


@dataclass(frozen=True)
class Operation(Node):
    operator: str  # + * / ^ neg. Sums and products take any number of operands.
    operands: tuple["Expression", ...]


@dataclass(frozen=True)
class Range(Node):
    low: "Expression"
    high: "Expression"


@dataclass(frozen=True)
class Call(Node):
    function: Name
    arguments: tuple["Expression", ...]
    truncation: Range | None = None
    is_interval: bool = False  # As in normal(25 TO 70).


@dataclass(frozen=True)
class Pair(Node):
    first: "Expression"
    second: "Expression"


Expression = Name | Number | Unknown | Operation | Call | Pair


@dataclass(frozen=True)
class Comparison(Node):
    variable: Name
    term: Name
    hedges: tuple[str, ...] = ()  # As written, from left to right.


@dataclass(frozen=True)
class Phrase(Node):
    """A clause that says something of a variable without naming one term."""

    variable: Name
    kind: str  # < <= > >=, between, about, one of, or in a conclusion: value
    values: tuple[Expression, ...]
    hedges: tuple[str, ...] = ()


@dataclass(frozen=True)
class Change(Node):
    """A conclusion such as y RISES BY ABOUT 20%."""

    variable: Name
    verb: str  # rises, falls or changes
    values: tuple[Expression, ...] = ()  # None, one, or the two around TO.
    is_percent: bool = False
    is_about: bool = False
    widened: float = 1.0  # A factor on its prior's width, which only a sensitivity analysis sets.


Clause = Comparison | Phrase
Conclusion = Clause | Change


@dataclass(frozen=True)
class Otherwise(Node):
    """What stands in place of IF and THEN."""

    word: str  # OTHERWISE, ELSE or ALWAYS


@dataclass(frozen=True)
class Logic(Node):
    operator: str  # and, or, at least; or not or another hedge, with one operand
    operands: tuple["Condition", ...]
    least: float = 0  # The k of AT LEAST k.

    @property
    def is_hedge(self) -> bool:
        return self.operator not in ("and", "or", "at least")


Condition = Comparison | Phrase | Logic


@dataclass(frozen=True)
class Option(Node):
    keyword: str
    value: Expression | Range | None = None
    names: tuple[Name, ...] = ()
    marks: tuple[Expression, ...] = ()  # After AT.


@dataclass(frozen=True)
class ModelPrior(Node):
    weight: Expression


@dataclass(frozen=True)
class Data(Node):
    path: Name
    options: tuple[tuple[Name, Name | Number], ...] = ()


@dataclass(frozen=True)
class Include(Node):
    path: Name


@dataclass(frozen=True)
class RuleTable(Node):
    path: Name


@dataclass(frozen=True)
class Prior(Node):
    names: tuple[Name, ...]
    ordered: bool
    distribution: Expression


@dataclass(frozen=True)
class Variable(Node):
    is_output: bool  # A derived value is one, in that rules or a formula give it.
    name: Name
    options: tuple[Option, ...]
    is_derived: bool = False

    @property
    def has_start(self) -> bool:
        """Whether rules would change it, and not say what it is."""
        return self.is_derived or any(option.keyword == "ADJUSTS" for option in self.options)

    @property
    def keyword(self) -> str:
        return "DERIVED" if self.is_derived else "OUTPUT" if self.is_output else "INPUT"


@dataclass(frozen=True)
class Term(Node):
    name: Name
    value: Expression
    owner: Name | None = None  # After OF. Without one, the term belongs to the variable above it.


@dataclass(frozen=True)
class Rule(Node):
    label: Name | None
    maybe: bool
    condition: Condition | Otherwise
    consequents: tuple[Conclusion, ...]
    weight: Expression | None


@dataclass(frozen=True)
class Formula(Node):
    output: Name
    value: Expression


@dataclass(frozen=True)
class Modifier(Node):
    """A clause after the family in a LIKELIHOOD statement. Its span is that of its keyword."""

    keyword: str  # Such as LINK, RIGHT CENSORED or GROUPED BY.
    name: Name | None = None
    value: Expression | None = None
    condition: Condition | None = None


@dataclass(frozen=True)
class Likelihood(Node):
    output: Name
    family: Expression
    link: Name | None
    modifiers: tuple[Modifier, ...] = ()  # Apart from the link.


@dataclass(frozen=True)
class Expect(Node):
    claim: Phrase  # A comparison or between; or rises or falls, with the name of an input.
    condition: Condition | None


@dataclass(frozen=True)
class Use(Node):
    operator: Name
    role: str  # and, or, then


@dataclass(frozen=True)
class Broken(Node):
    """A statement that did not parse. Its words let the checker hold back errors that follow from it."""

    words: tuple[str, ...]


Statement = (
    ModelPrior
    | Data
    | Include
    | RuleTable
    | Prior
    | Variable
    | Term
    | Rule
    | Formula
    | Likelihood
    | Expect
    | Use
    | Broken
)
