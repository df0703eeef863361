"""One version of a file being edited: its diagnostics, what its names refer to, and their hover text."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fuzzylang.checking.checker import check
from fuzzylang.checking.context import find, own_terms
from fuzzylang.checking.loading import Program, Reader, beside, gather
from fuzzylang.checking.unparse import spelt, spelt_term
from fuzzylang.diagnostics import Diagnostic, FuzzylangError, Source, Span
from fuzzylang.model.expressions import references
from fuzzylang.model.parts import Model, Term
from fuzzylang.model.usage import term_expressions
from fuzzylang.syntax import tree
from fuzzylang.syntax.parser import Memo, parse
from fuzzylang.syntax.quoting import quoted


@dataclass(frozen=True)
class Declaration:
    name: tree.Name
    statement: tree.Variable | tree.Term | tree.Prior
    owner: "Declaration | None" = None  # A term's variable.


@dataclass(frozen=True)
class Document:
    source: Source
    read: Reader
    memo: Memo

    @cached_property
    def program(self) -> Program:
        try:
            return gather(self.source, self.read, self.memo)
        except FuzzylangError as problem:
            return Program([], [self.source], list(problem.diagnostics[:1]), incomplete=True)

    @cached_property
    def includes(self) -> list[tree.Include | tree.RuleTable]:
        with suppress(FuzzylangError):
            return [s for s in parse(self.source, self.memo)[0] if isinstance(s, tree.Include | tree.RuleTable)]
        return []

    @cached_property
    def diagnostics(self) -> Sequence[tuple[Span, Diagnostic]]:
        """The errors and warnings, each with a span in this file. Another file's go on the line that includes it."""
        try:
            found = check(self.program, Path(self.source.name).stem).warnings
        except FuzzylangError as problem:
            found = problem.diagnostics
        return [self._placed(diagnostic) for diagnostic in found]

    def _placed(self, diagnostic: Diagnostic) -> tuple[Span, Diagnostic]:
        place = diagnostic.place
        if not isinstance(place, Span):
            return Span(self.source, 0, 0), diagnostic
        if place.source == self.source:
            return place, diagnostic
        direct = [include for include in self.includes if str(beside(include.path)) == place.source.name]
        message = f"{Path(place.source.name).name}, {place.where}: {diagnostic.message}"
        return (direct or self.includes)[0].span, replace(diagnostic, message=message)

    @cached_property
    def declarations(self) -> list[Declaration]:
        found: list[Declaration] = []
        owner = None
        for statement in self.program.statements:
            if isinstance(statement, tree.Prior):
                found += [Declaration(name, statement) for name in statement.names]
            elif isinstance(statement, tree.Variable):
                found.append(owner := Declaration(statement.name, statement))
                listed = {option.keyword: option.names for option in statement.options}
                names = listed.get("TERMS") or listed.get("LEVELS") or listed.get("CATEGORIES", ())
                found += [Declaration(name, statement, owner) for name in names]
            elif isinstance(statement, tree.Term) and owner and not statement.owner:
                # LEVELS are terms only until some are written.
                found = [d for d in found if d.owner is not owner or not is_level(d)]
                found.append(Declaration(statement.name, statement, owner))
        variables = {d.name.text: d for d in reversed(found) if isinstance(d.statement, tree.Variable) and not d.owner}
        for own in own_terms(self.program.statements, self.source):
            with suppress(FuzzylangError):
                if own.owner and (owner := variables.get(find(own.owner, variables) or "")):
                    found = [d for d in found if d.owner is not owner or d.name.text != own.name.text]
                    found.append(Declaration(own.name, own, owner))
        return found

    @cached_property
    def vocabulary(self) -> Model | None:
        """A model of the declarations alone, so that a half-typed rule does not hide their meaning, or None."""
        kept = [s for s in self.program.statements if isinstance(s, tree.Prior | tree.Variable | tree.Term)]
        outputs = (variable for variable in self.program.of(tree.Variable) if variable.is_output)
        formulas = [_explained(output) for output in outputs]
        with suppress(FuzzylangError):
            return check(Program([*kept, *formulas], self.program.sources), "")
        return None

    def declared(self, name: tree.Name, owner: Declaration | None = None) -> Declaration | None:
        scope = {d.name.text: d for d in reversed(self.declarations) if d.owner is owner}
        with suppress(FuzzylangError):
            return scope.get(find(name, scope) or "")
        return None

    def named_at(self, offset: int) -> tuple[Span, Declaration] | None:
        """The name under the cursor, and its declaration."""

        def holds(node: tree.Node) -> bool:
            return node.span.start <= offset <= node.span.end and node.span.source == self.source

        for declaration in self.declarations:
            if holds(declaration.name):
                return declaration.name.span, declaration
        for node in (node for statement in self.program.statements if holds(statement) for node in _uses(statement)):
            name = node if isinstance(node, tree.Name) else node.variable
            found = self.declared(name)
            if found and isinstance(node, tree.Comparison) and holds(node.term):
                name, found = node.term, self.declared(node.term, found) or self.declared(node.term)
            if found and holds(name):
                return name.span, found
        return None

    def included_at(self, offset: int) -> Path | None:
        return next((beside(i.path) for i in self.includes if i.span.start <= offset <= i.span.end), None)


def _explained(output: tree.Variable) -> tree.Statement:
    """A statement that gives the output some value, so that the checker keeps it."""
    span, zero = output.span, tree.Number(output.span, 0.0)
    if output.has_start:
        change = tree.Change(span, output.name, "rises", (zero,))
        return tree.Rule(span, None, False, tree.Otherwise(span, "ALWAYS"), (change,), None)
    return tree.Formula(span, output.name, zero)


def is_level(term: Declaration) -> bool:
    options = term.statement.options if isinstance(term.statement, tree.Variable) else ()
    return any(option.keyword == "LEVELS" and term.name in option.names for option in options)


def _uses(node: object) -> Iterator[tree.Name | tree.Comparison]:
    if isinstance(node, tree.Name | tree.Comparison):
        yield node
    elif isinstance(node, tree.Phrase):  # A name in it is a term or a level of its variable, or else a prior.
        yield node.variable
        for part in node.values:
            yield from [tree.Comparison(node.span, node.variable, part)] if isinstance(part, tree.Name) else _uses(part)
    elif isinstance(node, tuple):
        yield from (found for part in node for found in _uses(part))
    elif isinstance(node, tree.Node) and not (isinstance(node, tree.Option) and node.keyword == "FROM"):
        yield from _uses(tuple(part for key, part in vars(node).items() if key not in ("function", "label")))


def hover_lines(document: Document, declaration: Declaration) -> list[str]:
    model, name = document.vocabulary, declaration.name.text
    written = " ".join(declaration.statement.span.text.split())
    if model is None:
        return [written]
    variables = {variable.name: variable for variable in (*model.inputs, *model.outputs)}
    if isinstance(declaration.statement, tree.Prior):
        return _priors(model, [name])
    if declaration.owner is None:
        return [written, *(f"    {_term(term)}" for term in variables[name].terms if not term.change)]
    term = variables[declaration.owner.name.text].term(name)
    return [_term(term), *_priors(model, list(dict.fromkeys(references(*term_expressions([term])))))]


def _term(term: Term) -> str:
    return f"TERM {quoted(term.name)} = {spelt_term(term)}"


def _priors(model: Model, names: list[str]) -> list[str]:
    lines = [f"{parameter.name} ~ {parameter.prior}" for parameter in model.parameters if parameter.name in names]
    lines += [" < ".join(group) for group in model.sorted_groups if set(group) & set(names)]
    tied = (o for o in model.orderings if set(references(o.lesser, o.greater)) & set(names))
    return lines + [f"{spelt(ordering.lesser)} <= {spelt(ordering.greater)}" for ordering in tied]
