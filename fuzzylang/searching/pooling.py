"""Several authors' files as one, in which every rule is a MAYBE and keeps its author's words and priors."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from fuzzylang.checking.checker import check
from fuzzylang.checking.context import refuse
from fuzzylang.checking.loading import Program
from fuzzylang.diagnostics import Diagnostic, Span, listing, warning
from fuzzylang.model.expressions import references
from fuzzylang.model.norms import DEFAULT_NORMS
from fuzzylang.model.parts import Model, Otherwise
from fuzzylang.model.usage import term_expressions
from fuzzylang.rewrite.freezing import expression_tree, inlined
from fuzzylang.syntax import tree
from fuzzylang.syntax.printer import BLANK, Entry, call_node, number_node, printed, statements_of
from fuzzylang.syntax.quoting import numbered

S = TypeVar("S", bound=tree.Node)
_NOT_VALUES = ("span", "function", "label", "link", "operator")  # Fields whose names are no variable's or prior's.
_MAY_DIFFER = ("IN", "TERMS", "DEFAULT")


class _Author:
    """One file's statements, and the new names of what would clash with another's. Keys are in lower case."""

    def __init__(self, model: Model) -> None:
        self.model, self.name = model, model.name
        self.statements = statements_of(inlined(model))
        self.names: dict[str, str] = {}
        self.terms: dict[tuple[str, str], str] = {}

    def of(self, kind: type[S]) -> list[S]:
        return [statement for statement in self.statements if isinstance(statement, kind)]

    def lines_of(self, variable: tree.Variable) -> Iterator[tree.Term]:
        for statement in self.statements[self.statements.index(variable) + 1 :]:
            if isinstance(statement, tree.Variable):
                return
            yield from [statement] if isinstance(statement, tree.Term) else []

    def renamed(self, node: Any, variable: str = "") -> Any:
        """A node in the pool's names. Within a clause, a name is first taken for a term of its `variable`."""
        if isinstance(node, tuple):
            return tuple(self.renamed(part, variable) for part in node)
        if isinstance(node, tree.Name):
            return replace(node, text=self.terms.get((variable, node.word)) or self.names.get(node.word, node.text))
        if not isinstance(node, tree.Node) or (
            isinstance(node, tree.Option) and node.keyword in ("FROM", "LEVELS", "CATEGORIES")
        ):
            return node
        about = node.variable.word if isinstance(node, tree.Comparison | tree.Phrase) else ""
        parts = {f.name: getattr(node, f.name) for f in fields(node) if f.name not in _NOT_VALUES}
        return replace(node, **{key: self.renamed(part, about * (key != "variable")) for key, part in parts.items()})


def _text(statement: tree.Statement) -> str:
    return printed([Entry(statement)])


def _place(span: Span) -> tuple[str, int]:
    return os.path.realpath(span.source.name), span.start


@dataclass
class Pool:
    shared: list[Entry] = field(default_factory=list)  # All but the rules to choose among.
    rules: list[tuple[tree.Rule, dict[str, str]]] = field(default_factory=list)  # Each with its operators.
    authors: dict[str, list[str]] = field(default_factory=dict)  # By label.
    notes: list[Diagnostic] = field(default_factory=list)

    def entries(self, rules: Sequence[tree.Rule | None]) -> list[Entry]:
        """A file with these in place of the rules, and without those that are None."""
        listed, in_force = [*self.shared, BLANK], dict(DEFAULT_NORMS)
        for rule, (_, norms) in zip(rules, self.rules, strict=True):
            if rule:
                listed += [
                    Entry(tree.Use(rule.span, tree.Name(rule.span, norms[r]), r))
                    for r in norms
                    if norms[r] != in_force[r]
                ]
                listed.append(Entry(rule))
                in_force = norms
        return listed

    def model(self, models: Sequence[Model], kept: Sequence[str]) -> Model:
        """The model with a switch for each rule that is not kept. Unlike any file, it may have several OTHERWISE."""
        rules = [
            replace(rule, maybe=bool(rule.label and rule.label.text in self.authors.keys() - kept))
            for rule, _ in self.rules
        ]
        last = {r.span for r in rules if isinstance(r.condition, tree.Otherwise) and r.condition.word != "ALWAYS"}
        rules = [replace(r, condition=tree.Otherwise(r.span, "ALWAYS")) if r.span in last else r for r in rules]
        sources = list(dict.fromkeys(source for model in models for source in model.sources))
        made = check(Program(statements_of(self.entries(rules)), sources), "the pool")
        own = tuple(replace(rule, condition=Otherwise()) if rule.span in last else rule for rule in made.rules)
        return replace(made, rules=own, warnings=(), data=models[0].data)


def pooled(models: Sequence[Model]) -> Pool:
    authors, pool = list(map(_Author, models)), Pool()
    taken = {v.name.word for author in authors for v in author.of(tree.Variable) if not v.is_derived}
    given: dict[tuple[str, int], str] = {}
    # A prior or a derived value is its author's own, unless it is in a file that several include.
    for author in authors:
        derived = (variable.name for variable in author.of(tree.Variable) if variable.is_derived)
        for name in (*(name for prior in author.of(tree.Prior) for name in prior.names), *derived):
            author.names[name.word] = given.setdefault(_place(name.span), _fresh(name.text, author, taken))
    pool.shared += map(Entry, _distinct([a.renamed(prior) for a in authors for prior in a.of(tree.Prior)]))
    versions: dict[str, list[tuple[_Author, tree.Variable]]] = {}
    for author in authors:
        for variable in author.of(tree.Variable):
            versions.setdefault(author.renamed(variable.name).word, []).append((author, variable))
    for own in versions.values():
        pool.shared += [BLANK, *map(Entry, _merged(own, taken))]
    rest = [a.renamed(s) for a in authors for s in (*a.of(tree.Formula), *a.of(tree.Expect))]
    pool.shared += [BLANK, *map(Entry, (*_likelihood(authors, pool.notes), *_distinct(rest)))]
    for author in authors:
        _add_rules(pool, author)
    return pool


def _fresh(name: str, author: _Author, taken: set[str]) -> str:
    """The name or, if it is taken, one with its author's. It is then taken too."""
    new = name if name.lower() not in taken else f"{name}_{author.name}"
    new += numbered(new.lower(), taken)[len(new.lower()) :]
    taken.add(new.lower())
    return new


def _distinct(statements: Sequence[Any]) -> list[Any]:
    return list({_text(statement): statement for statement in statements}.values())


def _merged(versions: Sequence[tuple[_Author, tree.Variable]], taken: set[str]) -> Iterator[tree.Statement]:
    """One declaration of a variable, with everyone's terms. A term that is written the same way is shared."""
    declared = [author.renamed(variable) for author, variable in versions]
    _require_alike(declared)
    is_same, first = len(_distinct(declared)) == 1, declared[0]
    priors, terms = list[tree.Statement](), list[tree.Term]()
    # The text of each term so far, by its word. Those of a TERMS list that all share have no line of their own.
    known = {
        name.word: "" for option in first.options if is_same and option.keyword == "TERMS" for name in option.names
    }
    for author, variable in versions:
        for term in author.lines_of(variable) if is_same else _explicit(author, variable, taken, priors):
            term = replace(term, value=author.renamed(term.value), owner=term.owner and first.name)
            name, meaning = term.name.text, _text(replace(term, name=first.name, owner=None))
            if known.get(term.name.word) != meaning:
                name = _fresh(name, author, set(known))
                known[name.lower()] = meaning
                terms.append(replace(term, name=replace(term.name, text=name)))
            author.terms[variable.name.word, term.name.word] = name
    yield from (*priors, first if is_same else _spanning(versions, first), *terms)


def _require_alike(declared: Sequence[tree.Variable]) -> None:
    cores = [_text(replace(v, options=tuple(o for o in v.options if o.keyword not in _MAY_DIFFER))) for v in declared]
    for variable, core in zip(declared, cores, strict=True):
        if core.lower() != cores[0].lower():
            message = f"{variable.name.text} is declared differently on {declared[0].span.seen_from(variable.span)}"
            remedy = "only its range, its terms and its DEFAULT may differ between pooled files"
            raise refuse(message, variable.span, remedy)


def _spanning(versions: Sequence[tuple[_Author, tree.Variable]], first: tree.Variable) -> tree.Variable:
    """The first declaration without its list of terms, and with a range that holds every author's."""
    ranges = [v.range for a, own in versions for v in (*a.model.inputs, *a.model.outputs) if v.name == own.name.text]
    ends = [end for limits in ranges for end in limits or ()]
    options = [option for option in first.options if option.keyword not in ("IN", "TERMS")]
    is_stated = any(option.keyword == "IN" for _, own in versions for option in own.options)
    if ends and is_stated and (all(ranges) or first.is_output):
        hull = tree.Range(first.span, number_node(min(ends), first.span), number_node(max(ends), first.span))
        options.insert(0, tree.Option(first.span, "IN", hull))
    return replace(first, options=tuple(options))


def _explicit(
    author: _Author, statement: tree.Variable, taken: set[str], priors: list[tree.Statement]
) -> Iterator[tree.Term]:
    """A variable's terms written out, with a PRIOR for each number that a list or a `?` left to its range."""
    model = author.model
    variables = (v for v in (*model.inputs, *model.outputs) if v.name == statement.name.text)
    terms = [term for v in variables for term in v.terms if not term.anonymous and term.name not in v.levels]
    read = set(references(*term_expressions(terms)))
    unnamed = {p.name: p for p in model.parameters if p.name in read and p.role != "named"}
    author.names |= {name.lower(): _fresh(name.replace(".", "_"), author, taken) for name in unnamed}
    groups = [group for group in model.sorted_groups if unnamed.keys() >= set(group)]
    for group in (*groups, *((name,) for name in unnamed if not any(name in group for group in groups))):
        prior, span = unnamed[group[0]].prior, statement.span
        law = call_node(prior.distribution, [number_node(x, span) for x in prior.arguments], span)
        ends = tree.Range(span, *(number_node(max(min(x, 1e100), -1e100), span) for x in prior.support))
        names = tuple(tree.Name(span, author.names[name.lower()]) for name in group)
        priors.append(
            tree.Prior(span, names, len(group) > 1, replace(law, truncation=ends if prior.is_truncated else None))
        )
    yield from (tree.Term(t.span, tree.Name(t.span, t.name), expression_tree(t.value, t.span, {})) for t in terms)


def _likelihood(authors: Sequence[_Author], notes: list[Diagnostic]) -> list[tree.Likelihood]:
    """The commonest likelihood that is stated, and of those the fullest."""
    stated = {author.name: author.renamed(law) for author in authors for law in author.of(tree.Likelihood)}
    texts = Counter(map(_text, stated.values()))
    chosen = sorted(stated.values(), key=lambda law: (texts[_text(law)], len(_text(law))))[-1:]
    if others := [a.name for a in authors if chosen and _text(stated.get(a.name, a.statements[0])) != _text(chosen[0])]:
        message = f"the pool has this likelihood, which is not that of {listing(others, 'or')}"
        notes.append(warning(message, chosen[0].span, "to choose another, give every file the same"))
    return chosen


def _add_rules(pool: Pool, author: _Author) -> None:
    """Add an author's rules. One that another has written in the same words gets both their names."""
    norms, derived = dict(DEFAULT_NORMS), {v.name.word for v in author.of(tree.Variable) if v.is_derived}
    labels, earlier = {rule.span: rule.label.removeprefix("rule ") for rule in author.model.rules}, list(pool.rules)
    for statement in author.statements:
        if isinstance(statement, tree.Use):
            norms = norms | {statement.role: statement.operator.word}
        elif isinstance(statement, tree.Rule):
            is_chosen = any(conclusion.variable.word not in derived for conclusion in statement.consequents)
            rule = replace(author.renamed(statement), label=None, maybe=statement.maybe and not is_chosen)
            twins = (r.label for r, own in earlier if own == norms and _text(replace(r, label=None)) == _text(rule))
            label = next(twins, None)
            if not label:
                label = tree.Name(rule.span, f"{author.name}_{labels[statement.span]}")
                pool.rules.append((replace(rule, label=label), norms))
            if is_chosen:
                pool.authors.setdefault(label.text, []).append(author.name)
