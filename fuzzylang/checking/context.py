"""The checker's state (declared names, parameters and errors), name lookup, and each variable's TERM lines."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Source, Span, error, listing
from fuzzylang.model import limits
from fuzzylang.model.distributions import Prior
from fuzzylang.model.expressions import Ref
from fuzzylang.model.intervals import Interval
from fuzzylang.model.parts import Parameter
from fuzzylang.syntax import tree

DERIVED = "derived value"
COMPUTED = ("output", DERIVED)  # The kinds of name that rules or formulas give.


class PastLimit(Exception):
    """Raised when the model exceeds a size limit, to stop the checking."""


def refuse(message: str, span: Span, remedy: str = "") -> FuzzylangError:
    return FuzzylangError(error(message, span, remedy))


def find(name: tree.Name, known: Collection[str]) -> str | None:
    """The entry of `known` that the name matches, exactly or else ignoring case. Raises if several match."""
    if name.text in known:
        return name.text
    folded = name.text.casefold()
    alike = [other for other in known if other.casefold() == folded]
    if len(alike) > 1:
        message = f"{name.text} could mean {listing(alike, 'or')}"
        raise refuse(message, name.span, "match the capital letters of the one you mean")
    return alike[0] if alike else None


@dataclass
class Context:
    errors: list[Diagnostic] = field(default_factory=list)
    # Everything that a formula could name: its kind (parameter, input, output or DERIVED) and its place.
    declared: dict[str, tuple[str, Span]] = field(default_factory=dict)
    # The same names in lower case, known before the first is declared. Such a name wins over a keyword.
    names: dict[str, Span] = field(default_factory=dict)
    parameters: dict[str, Parameter] = field(default_factory=dict)
    sorted_groups: list[tuple[str, ...]] = field(default_factory=list)
    categories: set[str] = field(default_factory=set)  # The inputs that have no order.
    bounds: dict[str, Interval] = field(default_factory=dict)
    # Words of statements that did not parse, and whether a whole file is missing. A name that
    # might have been declared there is not reported as unknown.
    unparsed_words: set[str] = field(default_factory=set)
    incomplete: bool = False
    totals: dict[str, int] = field(default_factory=dict)

    def already_reported(self) -> FuzzylangError:
        """An error with no message, to abandon a part whose fault follows from an error already recorded."""
        return FuzzylangError()

    def unknown(self, name: tree.Name, message: str, remedy: str) -> FuzzylangError:
        if self.incomplete or name.text.casefold() in self.unparsed_words:
            return self.already_reported()
        self.count_towards_limit("unknown names", 200, name.span)
        return refuse(message, name.span, remedy)

    def count_towards_limit(self, things: str, limit: int, span: Span) -> None:
        self.totals[things] = self.totals.get(things, 0) + 1
        if self.totals[things] > limit:
            self.errors.append(error(f"this model has more than {limit:,} {things}", span, "that is the limit"))
            raise PastLimit

    def named(self, *kinds: str) -> list[str]:
        return [name for name, (kind, _) in self.declared.items() if kind in kinds]

    def declare(self, name: tree.Name, kind: str) -> None:
        if not name.text.strip():
            raise refuse("a name cannot be empty", name.span, "write a name between the quotes")
        if name.text in self.declared:
            first = self.declared[name.text][1].seen_from(name.span)
            raise refuse(f"{name.text} is already declared, on {first}", name.span, "remove one, or rename it")
        self.declared[name.text] = kind, name.span

    def add_parameter(self, name: str, prior: Prior, span: Span, role: str) -> Ref:
        self.count_towards_limit("parameters", limits.PARAMETERS, span)
        if name in self.parameters or (role != "named" and name in self.declared):
            raise refuse(f"two things would both be called {name}", span, "rename one of them")
        self.parameters[name] = Parameter(name, prior, span, role)
        self.bounds[name] = prior.support
        return Ref(name)


def with_own_term(lines: Sequence[tree.Term], own: tree.Term, main: Source) -> list[tree.Term]:
    """A variable's TERM lines plus a TERM ... OF line, which replaces an included term of the same name."""
    for k, line in enumerate(lines):
        gives_way = line.span.source not in (main, own.span.source) and (own.span.source == main or not line.owner)
        if gives_way and line.name.text == own.name.text:
            return [*lines[:k], replace(own, owner=line.owner), *lines[k + 1 :]]
    return [*lines, own]


def own_terms(statements: Sequence[tree.Statement], main: Source) -> list[tree.Term]:
    """The TERM ... OF lines, with those of the main file last, because they override the others."""
    found = [statement for statement in statements if isinstance(statement, tree.Term) and statement.owner]
    return sorted(found, key=lambda statement: statement.span.source == main)


def term_lines(statements: Sequence[tree.Statement], main: Source) -> dict[str, list[tree.Term]]:
    """The TERM lines in effect after overrides, by variable name. Lines that have no variable are left out."""
    lines: dict[str, list[tree.Term]] = {}
    above: list[tree.Term] = []
    for statement in statements:
        if isinstance(statement, tree.Variable):
            above = lines.setdefault(statement.name.text, [])
        elif isinstance(statement, tree.Term) and not statement.owner:
            above.append(statement)
    for own in own_terms(statements, main):
        if own.owner and (name := find(own.owner, lines)):
            lines[name] = with_own_term(lines[name], own, main)
    return lines


def term_names(variable: tree.Variable, lines: Sequence[tree.Term]) -> list[str]:
    """The names of a variable's terms, given its TERM lines."""
    listed = {option.keyword: option.names for option in variable.options}
    words = listed.get("LEVELS") or listed.get("CATEGORIES", ())
    implied = listed.get("TERMS") or (words if all(line.owner for line in lines) else ())
    return list(dict.fromkeys(name.text for name in (*implied, *(line.name for line in lines))))
