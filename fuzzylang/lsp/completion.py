"""What could be typed next. It reads the words before the cursor, since the statement does not parse yet."""

from collections.abc import Iterable
from dataclasses import dataclass

import regex

from fuzzylang.diagnostics import Source, Span
from fuzzylang.lsp.document import Declaration, Document
from fuzzylang.model.distributions import DISTRIBUTIONS
from fuzzylang.model.expressions import FUNCTIONS
from fuzzylang.model.families import FAMILIES
from fuzzylang.model.shapes import SHAPES
from fuzzylang.syntax import tree
from fuzzylang.syntax.quoting import quoted
from fuzzylang.syntax.statements import OPENERS, OPTIONS, QUOTED, split

_PIECE = regex.compile(QUOTED.pattern + r'|#[^\n]*|"[^"\n]*|\p{XID_Continue}+|\S')
_HEDGES = ("NOT", "VERY", "SOMEWHAT", "EXTREMELY")


@dataclass(frozen=True)
class Choice:
    text: str
    kind: str  # variable, term, prior, function or keyword
    detail: str = ""


def completions(document: Document, offset: int) -> tuple[Span, list[Choice]]:
    """The unfinished word that a choice replaces, and the choices."""
    source = document.source
    # The letter stands for what will be typed, so that an empty line continues a statement as it then would.
    *_, statement = [None, *split(Source(source.name, source.text[:offset] + "x"))]
    line = source.text.rfind("\n", 0, offset) + 1
    pieces = list(
        _PIECE.finditer(
            source.text, min(statement.start, line) if statement and statement.end > offset else line, offset
        )
    )
    is_touching = bool(pieces) and pieces[-1].end() == offset
    if is_touching and pieces[-1][0].startswith("#"):
        return Span(source, offset, offset), []
    start = pieces.pop().start() if is_touching and regex.match(r'"|\w', pieces[-1][0]) else offset
    return Span(source, start, offset), _choices(document, [p[0] for p in pieces if not p[0].startswith("#")])


def _words(kind: str, words: Iterable[str]) -> list[Choice]:
    return [Choice(word, kind) for word in words]


def _named(declarations: Iterable[Declaration]) -> list[Choice]:
    choices = []
    for declaration in declarations:
        kind = "term" if declaration.owner else "prior" if isinstance(declaration.statement, tree.Prior) else "variable"
        choices.append(Choice(quoted(declaration.name.text), kind, " ".join(declaration.statement.span.text.split())))
    return choices


def _choices(document: Document, pieces: list[str]) -> list[Choice]:
    words, names = [piece.upper() for piece in pieces], [d for d in document.declarations if not d.owner]
    variables = [d for d in names if isinstance(d.statement, tree.Variable)]
    outputs = [d for d in variables if isinstance(d.statement, tree.Variable) and d.statement.is_output]
    if "IF" in words and "WITH" not in words:
        concluding = "THEN" in words
        last = max(k for k, word in enumerate(words) if word not in _HEDGES)
        if words[last] == "IS":
            name = tree.Name(Span(document.source, 0, 0), pieces[last - 1].strip('"“”„').replace('""', '"'))
            owner = document.declared(name)
            terms = _named(d for d in document.declarations if owner and d.owner is owner)
            return terms + _words("keyword", () if concluding else _HEDGES)
        if words[-1] in ("IF", "AND", "OR", "NOT", "THEN", "("):
            return _named(outputs if concluding else variables)
        after_clause = ("AND", "WITH") if concluding else ("AND", "OR", "THEN")
        return _words("keyword", after_clause if words[-1] == ")" or words[-2] in ("IS", *_HEDGES) else ["IS"])
    if not words or words[-1] in (":", "MAYBE"):
        return _words("keyword", ("IF", "MAYBE") if words else OPENERS)
    if words[0] in ("INPUT", "OUTPUT"):
        return _words("keyword", OPTIONS if len(words) > 1 and words[-1] not in ("TERMS", "LEVELS", ",") else ())
    if words == ["LIKELIHOOD"]:
        return _named(outputs)
    if words[-1] == "~":
        return _words("function", FAMILIES if words[0] == "LIKELIHOOD" else DISTRIBUTIONS)
    if words[0] == "TERM" and words[-1] == "=":
        return _words("function", SHAPES)
    return _named(names) + _words("function", (*FUNCTIONS, *DISTRIBUTIONS)) if {"=", "~", "WITH"} & set(words) else []
