"""Completions at the cursor. They come from the words before it, since the statement does not parse yet."""

from collections.abc import Iterable
from dataclasses import dataclass

import regex

from fuzzylang.diagnostics import Source, Span
from fuzzylang.lsp.document import Declaration, Document, is_level
from fuzzylang.model.distributions import DISTRIBUTIONS
from fuzzylang.model.expressions import FUNCTIONS
from fuzzylang.model.families import FAMILIES, LINKS
from fuzzylang.model.parts import DEFUZZIFIERS, WEIGHTED
from fuzzylang.model.shapes import SHAPES
from fuzzylang.syntax import tree
from fuzzylang.syntax.quoting import quoted
from fuzzylang.syntax.statements import OPENERS, OPTIONS, QUOTED, split

_PIECE = regex.compile(QUOTED.pattern + r'|#[^\n]*|"[^"\n]*|\p{XID_Continue}+|\S')
_HEDGES = ("NOT", "VERY", "SOMEWHAT", "EXTREMELY", "INDEED", "SELDOM")
_MODIFIERS: tuple[str, ...] = (
    "LINK",
    "ZEROS",
    "RIGHT CENSORED WHEN",
    "LEFT CENSORED WHEN",
    "GROUPED BY",
    "CORRELATED ALONG",
)
_MODIFIERS += ("WEIGHTED BY", "REPEATED", "CENSORED BETWEEN", "TRUNCATED BELOW", "TRUNCATED ABOVE")
_DIRECTIONS = ("RISES", "FALLS", "CHANGES")
_PHRASES = ("ABOUT", "BETWEEN", "ONE OF", "MISSING")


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
    opening = words[2:] if words[1:2] == [":"] else words
    is_otherwise = bool({"OTHERWISE", "ELSE", "ALWAYS"} & set(opening[: 2 if opening[:1] == ["MAYBE"] else 1]))
    if ("IF" in words or (is_otherwise and words[1:2] != ["="])) and "WITH" not in words:
        concluding = is_otherwise or "THEN" in words
        return _in_rule(document, pieces, outputs if concluding else variables, concluding)
    if not words or words[-1] in (":", "MAYBE"):
        return _words("keyword", ("IF", "MAYBE", "OTHERWISE", "ALWAYS") if words else OPENERS)
    if words[0] == "EXPECT" and "WHEN" in words[3:]:
        return _in_rule(document, ["IF", *pieces[words.index("WHEN", 3) + 1 :]], variables, False)
    if words[0] == "EXPECT" and words[1:2] != ["="]:
        claims = ("RISES WITH", "FALLS WITH", "IS BETWEEN") if len(words) == 2 else ("WHEN",)
        return (
            _named(outputs if len(words) == 1 else variables)
            if words[-1] in ("EXPECT", "WITH")
            else _words("keyword", claims)
        )
    if words[0] in ("INPUT", "OUTPUT", "DERIVED"):
        if words[2:] and words[-1] == "ADJUSTS":
            return _named(names)
        if words[2:] and words[-1] == "DEFUZZIFY":
            return _words("function", (*DEFUZZIFIERS, *WEIGHTED))
        if len(words) == 1 or words[-1] in ("TERMS", "LEVELS", "CATEGORIES", "AT", ","):
            return []
        return _words("keyword", (*OPTIONS, *(["AT"] if "TERMS" in words[2:] and "AT" not in words[2:] else [])))
    if words[0] == "TERM" and words[2:] == ["OF"]:
        return _named(variables)
    if words == ["LIKELIHOOD"]:
        return _named(outputs)
    if words[-1] == "~":
        return _words("function", FAMILIES if words[0] == "LIKELIHOOD" else DISTRIBUTIONS)
    if words[0] == "LIKELIHOOD" and "WHEN" in words[3:] and words[-1] in ("WHEN", "IS", "AND", "OR", "NOT"):
        return _in_rule(document, ["IF", *pieces[words.index("WHEN", 3) + 1 :]], variables, False)
    if words[0] == "LIKELIHOOD" and words[-1] == "LINK":
        return _words("function", LINKS)
    if (
        words[0] == "LIKELIHOOD"
        and words.count("(") == words.count(")")
        and words[-1] not in ("ZEROS", "BY", "SPREAD", "ALONG", "REPEATED", "BELOW", "ABOVE")
    ):
        return _words("keyword", _MODIFIERS) if len(words) > 3 else []
    if words[0] == "TERM" and words[-1] == "=":
        return _words("function", SHAPES)
    return _named(names) + _words("function", (*FUNCTIONS, *DISTRIBUTIONS)) if {"=", "~", "WITH"} & set(words) else []


def _in_rule(document: Document, pieces: list[str], variables: list[Declaration], concluding: bool) -> list[Choice]:
    words = [piece.upper() for piece in pieces]
    if concluding and words[-1] in (*_DIRECTIONS, "BY", "%"):
        return _words("keyword", {"BY": ["ABOUT"], "%": ["TO", "AND", "WITH"]}.get(words[-1], ["BY", "AND", "WITH"]))
    last = document.declared(tree.Name(Span(document.source, 0, 0), pieces[-1].strip('"“”„'))) if concluding else None
    if last and isinstance(last.statement, tree.Variable) and last.statement.has_start and words[-2] != "IS":
        return _words("keyword", _DIRECTIONS)
    verb = max((k for k, word in enumerate(words) if k and word in ("IS", "<", ">", "≤", "≥")), default=0)
    said = [word for word in words[verb + 1 :] if word not in (*_HEDGES, "=")] if verb else []
    name = tree.Name(Span(document.source, 0, 0), pieces[verb - 1].strip('"“”„').replace('""', '"'))
    owner = document.declared(name) if verb else None
    terms = _named(d for d in document.declarations if owner and d.owner is owner)
    if verb and words[verb] == "IS" and not said:
        return terms + _words("keyword", _HEDGES if concluding else (*_HEDGES, *_PHRASES))
    if said[:3] == ["ONE", "OF", "("] and ")" not in said:
        return terms if said[-1] in ("(", ",") else []
    is_term = said[:1] and any(choice.text.upper() == said[0] for choice in terms)
    second_end = said[:1] == ["BETWEEN"] and said[-1] == "AND" and said.count("AND") == 1 and len(said) > 2
    if (verb and not said) or second_end or (not is_term and said[-1:] in (["ABOUT"], ["BETWEEN"], ["WITHIN"])):
        levels = [d for d in document.declarations if owner and d.owner is owner and is_level(d)]
        priors = [d for d in document.declarations if isinstance(d.statement, tree.Prior)]
        return _named([*levels, *priors]) + _words("function", DISTRIBUTIONS)
    if words[-1] in ("IF", "AND", "OR", "NOT", "THEN", "(") or (
        not verb and words[-1] in ("OTHERWISE", "ELSE", "ALWAYS")
    ):
        return _named(variables)
    if words[-1] != ")" and words[-2] in ("IF", "AND", "OR", "NOT", "THEN", "(", "OTHERWISE", "ELSE", "ALWAYS"):
        is_end = said[:1] == ["BETWEEN"] and not is_term and said.count("AND") == 1 and said[-2] == "AND"
        if len(said) != 1 and not is_end:
            return _words("keyword", ["IS"])
    within = ["WITHIN"] if said[:1] == ["ABOUT"] and not is_term and not {"WITHIN", "AND", "OR"} & set(said) else []
    return _words("keyword", ("AND", "WITH") if concluding else (*within, "AND", "OR", "THEN"))
