"""A rule base read from another format, and the readers' helpers for lines, words, numbers and ranges.

Every part keeps its place in the original file, so the checker's errors point there.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from fuzzylang.checking.context import find, refuse
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Source, Span, collecting, number, warning
from fuzzylang.diagnostics.diagnostic import MOST_SHOWN
from fuzzylang.formats.geometry import FixedShape
from fuzzylang.model import limits
from fuzzylang.syntax import tree
from fuzzylang.syntax.quoting import numbered


@dataclass(frozen=True)
class Term:
    name: tree.Name
    value: FixedShape | tree.Expression
    span: Span
    height: float = 1.0  # The height of a curved shape. Rules that name the term are SCALED by this.
    is_listed: bool = False  # The file gave it point by point.


@dataclass
class Variable:
    name: tree.Name
    is_output: bool
    range: tuple[float, float] | None = None
    terms: list[Term] = field(default_factory=list)
    clamp: bool = False
    default: float | None = None
    aggregation: str = "max"
    method: str = "centroid"  # A defuzzifier, or "average".
    description: str = ""

    @property
    def is_weighted(self) -> bool:
        """Whether each rule gives it one value, and these are averaged or summed."""
        return self.method in ("average", "weighted_sum")

    def term(self, name: tree.Name) -> Term | None:
        by_name = {term.name.text: term for term in self.terms}
        return by_name.get(find(name, by_name) or "")

    def add_term(self, term: Term) -> tree.Name:
        """Add a term and return its name, which is numbered if the given one is taken."""
        text = numbered(term.name.text or f"term{len(self.terms) + 1}", {other.name.text for other in self.terms})
        self.terms.append(replace(term, name=replace(term.name, text=text)))
        return self.terms[-1].name


@dataclass(frozen=True)
class Rule:
    statement: tree.Rule
    norms: Mapping[str, str]  # By role: and, or, then. One that the file leaves out is absent.

    @property
    def conclusions(self) -> list[tree.Comparison]:
        """The rule's conclusions that name a term."""
        return [clause for clause in self.statement.consequents if isinstance(clause, tree.Comparison)]


@dataclass
class System:
    source: Source
    variables: list[Variable] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    description: str = ""
    is_whole: bool = False  # The file marks its own end, so one with no rules has not been cut short.
    errors: list[Diagnostic] = field(default_factory=list)
    notes: list[Diagnostic] = field(default_factory=list)

    def collecting_errors(self) -> AbstractContextManager[None]:
        return collecting(self.errors, MOST_SHOWN)

    @property
    def inputs(self) -> list[Variable]:
        return [variable for variable in self.variables if not variable.is_output]

    def add_variable(self, name: tree.Name, is_output: bool) -> Variable:
        if len(self.variables) >= limits.VARIABLES:
            raise refuse(f"this model has more than {limits.VARIABLES} variables", name.span, "that is the limit")
        taken = [variable.name.text for variable in self.variables]
        own = replace(name, text=numbered(name.text or f"{'output' if is_output else 'input'}{len(taken) + 1}", taken))
        self.note_renaming(name, own)
        self.variables.append(Variable(own, is_output))
        return self.variables[-1]

    def add_term(self, variable: Variable, term: Term) -> None:
        if len(variable.terms) >= limits.TERMS:
            raise refuse(f"this model has more than {limits.TERMS:,} terms", term.name.span, "that is the limit")
        self.note_renaming(term.name, variable.add_term(term))

    def note_renaming(self, old: tree.Name, new: tree.Name) -> None:
        if old != new:
            reason = f"the name {old.text} is used twice" if old.text else "this name is empty"
            self.notes.append(warning(f"{reason}, so it becomes {new.text}", old.span, "rename it if you like"))

    def note_once(self, message: str, span: Span, remedy: str) -> None:
        if all(note.message != message for note in self.notes):
            self.notes.append(warning(message, span, remedy))

    def note_disabled_rules(self, span: Span) -> None:
        self.notes.append(warning("these rules are disabled, so they are left out", span, "enable them"))

    def variable(self, name: tree.Name) -> Variable | None:
        by_name = {variable.name.text: variable for variable in self.variables}
        return by_name.get(find(name, by_name) or "")

    def always(self, span: Span) -> tree.Comparison:
        """A condition that always holds fully."""
        if not self.inputs:
            raise refuse("this rule has no input to read", span, "declare one")
        variable, level = self.inputs[0], FixedShape("points", (0.0, 1.0, 1.0, 1.0))
        name = next((term.name for term in variable.terms if term.value == level), None)
        return tree.Comparison(
            span, variable.name, name or variable.add_term(Term(tree.Name(span, "anything"), level, span))
        )


def disabled_variable(span: Span) -> FuzzylangError:
    return refuse("a disabled variable cannot be converted", span, "enable it, or remove it")


def name_at(span: Span) -> tree.Name:
    return tree.Name(span, unicodedata.normalize("NFC", span.text.strip()))


_NUMBER = re.compile(r"[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|inf|infinity|nan)", re.IGNORECASE)


def within(span: Span, found: re.Match[str], group: int | str = 0) -> Span:
    """The span of a regex match that was made on this span's text."""
    return Span(span.source, span.start + found.start(group), span.start + found.end(group))


def stripped(span: Span) -> Span:
    text = span.text
    start = span.start + len(text) - len(text.lstrip())
    return Span(span.source, start, start + len(text.strip()))


def lines(source: Source, code: str) -> Iterator[Span]:
    """The lines that are not empty, each as far as the pattern `code` reaches."""
    whole = Span(source, 0, len(source.text))
    found = (stripped(within(whole, line)) for line in re.finditer(f"^{code}", source.text, re.MULTILINE))
    return (line for line in found if line.text)


def halves(span: Span, separator: str, form: str) -> tuple[Span, Span]:
    at = span.text.find(separator)
    if at < 0:
        raise refuse(f"this line has no {separator}", span, f"it should read like: {form}")
    source, middle = span.source, span.start + at
    return stripped(Span(source, span.start, middle)), stripped(Span(source, middle + len(separator), span.end))


def words(span: Span) -> list[Span]:
    """The words between spaces, commas, semicolons and square brackets."""
    return [within(span, found) for found in re.finditer(r"[^\s,;\[\]]+", span.text)]


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def real(span: Span, finite: bool = True) -> float:
    if not is_number(span.text) or (finite and not math.isfinite(float(span.text))):
        raise refuse(f"expected a number, but found {span.text or 'nothing'}", span, "write one such as 2.5")
    return float(span.text)


def reals(span: Span) -> list[float]:
    return [real(word, finite=False) for word in words(span)]


def interval(span: Span, ends: list[float], is_sugeno: bool = False) -> tuple[float, float] | None:
    """A range, or None if it is unbounded. A Sugeno output needs none, so [0 0] gives None for it too."""
    if len(ends) != 2:
        raise refuse(f"a range has two numbers, not {len(ends)}", span, "write decimals with a point")
    low, high = ends
    if is_sugeno and low == high:
        return None
    if math.isfinite(low) != math.isfinite(high):
        raise refuse("a range with one end cannot be converted", span, "give it both ends")
    if math.isfinite(low) and low >= high:
        raise refuse(f"the range [{number(low)}, {number(high)}] is empty", span, "write the lower end first")
    return (low, high) if math.isfinite(low) else None
