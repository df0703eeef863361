"""Which variable each TERM line belongs to, and which lines are replaced by a TERM ... OF."""

from collections.abc import Sequence
from dataclasses import replace

from fuzzylang.checking.context import find
from fuzzylang.diagnostics import Source
from fuzzylang.syntax import tree


def with_own_term(lines: Sequence[tree.Term], own: tree.Term, main: Source) -> list[tree.Term]:
    """A variable's TERM lines with one more, which takes the place of an included one of its name."""
    for k, line in enumerate(lines):
        gives_way = line.span.source not in (main, own.span.source) and (own.span.source == main or not line.owner)
        if gives_way and line.name.text == own.name.text:
            return [*lines[:k], replace(own, owner=line.owner), *lines[k + 1 :]]
    return [*lines, own]


def own_terms(statements: Sequence[tree.Statement], main: Source) -> list[tree.Term]:
    """The TERM ... OF lines, with those of the main file last, because they have the last word."""
    found = [statement for statement in statements if isinstance(statement, tree.Term) and statement.owner]
    return sorted(found, key=lambda statement: statement.span.source == main)


def term_lines(statements: Sequence[tree.Statement], main: Source) -> dict[str, list[tree.Term]]:
    """The TERM lines that count, by the name of their variable. Those that have no variable are left out."""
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
