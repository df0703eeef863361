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


Clause = Comparison | Phrase


@dataclass(frozen=True)
class Otherwise(Node):
    word: str  # OTHERWISE or ELSE


@dataclass(frozen=True)
class Logic(Node):
    operator: str  # and, or; or not or another hedge, with one operand
    operands: tuple["Condition", ...]

    @property
    def is_hedge(self) -> bool:
        return self.operator not in ("and", "or")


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
    is_output: bool
    name: Name
    options: tuple[Option, ...]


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
    consequents: tuple[Clause, ...]
    weight: Expression | None


@dataclass(frozen=True)
class Formula(Node):
    output: Name
    value: Expression


@dataclass(frozen=True)
class Modifier(Node):
    """A clause after the family in a LIKELIHOOD statement. Its span is that of its keyword."""

    keyword: str  # LINK, ZEROS, RIGHT CENSORED, LEFT CENSORED, GROUPED BY or CORRELATED ALONG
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
class Use(Node):
    operator: Name
    role: str  # and, or, then


@dataclass(frozen=True)
class Broken(Node):
    """A statement that did not parse. Its words let the checker hold back errors that follow from it."""

    words: tuple[str, ...]


Statement = (
    ModelPrior | Data | Include | RuleTable | Prior | Variable | Term | Rule | Formula | Likelihood | Use | Broken
)
