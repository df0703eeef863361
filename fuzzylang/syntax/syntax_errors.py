"""The wording of syntax errors: what the author probably meant, in the language's own words."""

from collections.abc import Callable
from dataclasses import dataclass

import regex
from lark import UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from fuzzylang.diagnostics import Diagnostic, Span, error, listing
from fuzzylang.diagnostics.wording import closest
from fuzzylang.syntax.statements import OPENERS, OPTIONS, mask

_PIECE = regex.compile(r'"+|[0-9]*\.?[0-9]+|\p{XID_Continue}+|[=!<>]=|[-=]>|&&|\|\||\S')
_RULE = "a rule reads: IF x IS low AND y IS high THEN z IS low"
_FORMS = {
    "MODEL": "write it as: MODEL PRIOR 2",
    "DATA": 'write it as: DATA "file.csv"',
    "INCLUDE": 'write it as: INCLUDE "variables.fbl"',
    "RULES": 'write it as: RULES "rules.csv"',
    "PRIOR": "write it as: PRIOR a, b ~ normal(0, 1)",
    "INPUT": "write it as: INPUT x IN [0, 10] TERMS low, high",
    "OUTPUT": "write it as: OUTPUT y IN [0, 10] TERMS low, high",
    "TERM": "write it as: TERM low = triangle(0, 0, 5)",
    "LIKELIHOOD": "write it as: LIKELIHOOD y ~ normal(?)",
    "USE": "write it as: USE product FOR AND",
    "DERIVED": "write it as: DERIVED points IN [0, 10]",
    "ALWAYS": "write it as: ALWAYS y RISES BY 5%",
    "EXPECT": "write it as: EXPECT y RISES WITH x, EXPECT y >= 0 or EXPECT y IS BETWEEN 0 AND 1, and then any WHEN",
    "IF": _RULE,
    "MAYBE": _RULE,
    **dict.fromkeys(("OTHERWISE", "ELSE"), "write it as: OTHERWISE y IS low"),
}
_SYMBOLS = {"TILDE": "~", "EQUAL": "=", "COMMA": "a comma", "CLOSE": ")", "CLOSE_SQUARE": "]", "LSQB": "["}
_KEYWORDS = {f"_{word}": word for word in ("PRIOR", "IF", "IS", "AND", "OR", "THEN", "WITH", "FOR", "WHEN")}
_KEYWORDS |= {"LINK": "LINK", "ZEROS": "ZEROS", "CENSORED": "RIGHT CENSORED WHEN", "GROUPED_BY": "GROUPED BY"}
_KEYWORDS |= {"CORRELATED": "CORRELATED ALONG", "WEIGHTED": "WEIGHTED BY", "REPEATED": "REPEATED"}
_KEYWORDS |= {"CENSORED_BETWEEN": "CENSORED BETWEEN", "TRUNCATED": "TRUNCATED BELOW"}
_DIRECTIONS = ("RISES", "FALLS", "CHANGES")
_VERBS = dict.fromkeys(("INCREASES", "GROWS"), "RISES") | dict.fromkeys(("DECREASES", "DROPS"), "FALLS")
_RELATIONS = ("<", ">", "<=", ">=", "≤", "≥")


@dataclass(frozen=True)
class _Failure:
    """Where the parser stopped in a statement, and what it expected there."""

    statement: Span
    place: Span
    before: list[str]  # The pieces of the statement that were accepted, in upper case.
    expected: set[str]

    @property
    def found(self) -> str:
        return self.place.text

    @property
    def previous(self) -> str:
        return self.before[-1] if self.before else ""

    @property
    def opener(self) -> str:
        return "IF" if self.before[1:2] == [":"] else self.before[0] if self.before else ""


def explain(statement: Span, problem: UnexpectedInput) -> Diagnostic:
    code = mask(statement.text)
    at_end = isinstance(problem, UnexpectedToken) and problem.token.type == "$END"
    offset = len(code) if at_end else problem.pos_in_stream or 0
    piece = _PIECE.match(code, offset)
    place = Span(statement.source, statement.start + offset, statement.start + (piece.end() if piece else offset))
    expected: set[str] = set()
    if isinstance(problem, UnexpectedToken | UnexpectedCharacters):
        expected = set(problem.interactive_parser.accepts())
    failure = _Failure(statement, place, _PIECE.findall(code[:offset].upper()), expected)
    return next(filter(None, (explainer(failure) for explainer in _EXPLAINERS)), None) or _in_general(failure)


def explain_cell(cell: Span, problem: UnexpectedInput) -> Diagnostic:
    """The error for a cell of a rule table that does not parse."""
    remedy = (
        "an input's cell holds a term, or a test such as > 4, BETWEEN 2 AND 5, ABOUT 3 or ONE OF (a, b), "
        "or nothing for any value; an output's holds a term, a number or ?, or a change such as +20% or rises"
    )
    if cell.text.count("(") != cell.text.count(")"):
        remedy = "its brackets do not pair up; in a CSV file, a cell that holds a comma needs double quotes"
    elif regex.search("[0-9],[0-9]", cell.text):
        remedy = "write decimals with a point, and no thousands marks"
    return error(f"this cell cannot be read: {cell.text}", cell, remedy)


def _opening(s: _Failure) -> Diagnostic | None:
    if not s.before and s.found.upper() not in OPENERS:
        remedy = "a comment starts with #" if s.found in "/%;" else f"start with {listing(OPENERS, 'or')}"
        return error(f"a statement cannot start with {s.found}", s.place, remedy)
    if len(s.before) != 1 or "COLON" not in s.expected:
        return None
    first = Span(s.place.source, s.statement.start, s.statement.start + len(s.previous))
    if s.previous in OPTIONS:
        return error(f"{s.previous} cannot start a line", first, "put it on the line of its INPUT or OUTPUT")
    if s.previous in ("AND", "OR", "THEN", "WITH"):
        return error(f"there is no rule above for {s.previous} to continue", first, _RULE)
    if s.found.upper() in ("IF", "MAYBE") and closest(s.previous, OPENERS) != "MAYBE":
        return error("a rule's label needs a colon", first, f"write {first.text}: {s.found}")
    if s.found.upper() == "IS":
        return error("this rule does not start with IF", first, _RULE)
    if s.found == "~":
        remedy = f"write PRIOR {first.text} ~ ... for a parameter, or LIKELIHOOD {first.text} ~ ... for an output"
        return error("this line does not say what it declares", first, remedy)
    guess = closest(s.previous, OPENERS)
    remedy = f"did you mean {guess}?" if guess else f"start with {listing(OPENERS, 'or')}"
    return error(f"{first.text} does not start any statement", first, remedy)


def _quotes(s: _Failure) -> Diagnostic | None:
    if s.found in ('"', "“", "”", "„"):
        return error("this quote is never closed", s.place, 'end the text with " on the same line')
    if s.found in ("'", "‘", "’"):
        return error("text goes in double quotes", s.place, "write \" in place of '")
    if s.expected == {"STRING"} and s.found:
        rest = s.place.to(s.statement)
        return error("a file's name goes in double quotes", rest, f'write {s.opener} "{rest.text}"')
    return None


def _fallback(s: _Failure) -> Diagnostic | None:
    if s.opener in ("OTHERWISE", "ELSE", "ALWAYS") and s.previous in ("IF", "THEN"):
        return error(f"{s.opener} takes no {s.previous}", s.place, _FORMS[s.opener])
    return None


def _change(s: _Failure) -> Diagnostic | None:
    if s.opener == "EXPECT" and "WHEN" not in s.before:
        return _in_general(s)
    if "_BY" in s.expected and s.previous in _DIRECTIONS:
        return error(f"BY is missing after {s.previous}", s.place, f"write it as: y {s.previous} BY 20%")
    if "DIRECTION" in s.expected and (verb := _VERBS.get(s.found.upper()) or closest(s.found.upper(), _DIRECTIONS)):
        return error(f"{s.found} is not a word of a rule", s.place, f"did you mean {verb}?")
    if s.found == "%":
        remedy = "for a change, write y RISES BY 20%; anywhere else, write a plain number on the variable's own scale"
        return error("a percentage can only be the size of a change", s.place, remedy)
    if s.previous == "%" and s.found in ("-", "–", "−"):
        return error("the ends of a change are joined by TO", s.place, "write it as: y RISES BY 10% TO 30%")
    if "LEAST" in s.before[-3:] or (s.found.upper() == "LEAST" and s.previous == "AT"):
        return error(
            "AT LEAST takes a number and a list", s.place, "write it as: AT LEAST 2 OF (a > 1, b IS HI, c < 3)"
        )
    return None


def _phrase(s: _Failure) -> Diagnostic | None:
    if "BETWEEN" in s.expected and s.found in _RELATIONS:
        return error("a comparison takes no IS", s.place, f"write it as: x {s.found} 4")
    if "BETWEEN" in s.expected and regex.match(r"[-−?]|\.?[0-9]", s.found):
        remedy = "write IS ABOUT 4, IS BETWEEN 4 AND 4, or > 4; a term whose name is a number needs double quotes"
        return error("a condition cannot name a bare number", s.place, remedy)
    if s.found in _RELATIONS and "_THEN" in s.expected:
        return error("a comparison has only two sides", s.place, "write x > 1 AND x < 4, or x IS BETWEEN 1 AND 4")
    if "NOT" in s.expected and regex.match(r"[-−]|\.?[0-9]", s.found):
        return error("a condition starts with its variable", s.place, "write x > 4, not 4 < x")
    if s.expected == {"OPEN"}:
        return error("the terms after ONE OF go in brackets", s.place, "write it as: x IS ONE OF (a, b)")
    if "_AND" in s.expected and "BETWEEN" in s.before and "_THEN" not in s.expected and "THEN" not in s.before:
        return error("BETWEEN needs its two ends joined by AND", s.place, "write it as: x IS BETWEEN 1 AND 4")
    return None


def _rule(s: _Failure) -> Diagnostic | None:
    word = s.found.upper()
    if "_IS" in s.expected and s.found in ("==", "=", "!="):
        keyword = "IS NOT" if s.found == "!=" else "IS"
        return error(f"a rule compares with {keyword}, not {s.found}", s.place, f"write {keyword} here")
    if "_IS" in s.expected and s.found in _RELATIONS:
        return error(f"a conclusion cannot use {s.found}", s.place, "write IS, and then a term or a number")
    if "_IS" in s.expected:
        remedy = "write: variable IS term. Each side of AND or OR names its variable; a name with spaces needs quotes"
        return error("IS is missing here", s.place, remedy)
    if "_AND" in s.expected and s.found in ("&", "&&", "∧", "|", "||", "∨", ",") and s.opener != "USE":
        keyword = "OR" if s.found in "||∨" else "AND"
        return error(f"a rule joins its parts with {keyword}, not {s.found}", s.place, f"write {keyword} here")
    if "_THEN" in s.expected and s.opener != "USE":
        if s.found == ")":
            return None
        guess = closest(word, ("THEN", "AND", "OR", *(["WITHIN"] if "_WITHIN" in s.expected else [])))
        if guess:
            return error(f"{s.found} is not a word of a rule", s.place, f"did you mean {guess}?")
        if "THEN" in _PIECE.findall(mask(s.place.to(s.statement).text).upper()):
            remedy = "join conditions with AND or OR; a name with spaces needs double quotes"
            return error(f"something is missing before {s.found}", s.place, remedy)
        return error("this rule has no THEN", s.place, "put THEN between the condition and its conclusion")
    if "_WITH" in s.expected and s.previous in ("NOT", "VERY", "EXTREMELY", "SOMEWHAT"):
        return error(f"{s.previous} needs a term after it", s.place, "name one of the output's terms")
    if "_WITH" in s.expected and word == "OR":
        return error("a conclusion cannot use OR", s.place, "write a second rule")
    if "_WITH" in s.expected and word in ("OTHERWISE", "ELSE"):
        return error(f"{word} is a rule of its own", s.place, "start a new line with it")
    return None


def _brackets(s: _Failure) -> Diagnostic | None:
    if s.expected == {"LSQB"}:
        return error("a range goes in square brackets", s.place, "write it as: IN [0, 10]")
    unclosed = []
    for offset, character in enumerate(mask(s.statement.text)):
        place = Span(s.place.source, s.statement.start + offset, s.statement.start + offset + 1)
        if character in "([":
            unclosed.append(place)
        elif character in ")]" and unclosed:
            unclosed.pop()
        elif character in ")]" and place == s.place:
            return error("this bracket closes nothing", place, "remove it, or add the bracket that opens it")
    if unclosed and s.expected & {"CLOSE", "CLOSE_SQUARE"}:
        closer = ")" if unclosed[-1].text == "(" else "]"
        return error("this bracket is never closed", unclosed[-1], f"add the {closer} that ends it")
    if s.found == "," and s.expected >= {"CLOSE_SQUARE"}:
        return error("a range has two numbers", s.place, "write decimals with a point, and no thousands marks")
    return None


def _declaration(s: _Failure) -> Diagnostic | None:
    if "TILDE" in s.expected and s.found in ("=", ":"):
        return error(f"a distribution follows ~, not {s.found}", s.place, _FORMS.get(s.opener, ""))
    if s.found == "*" and s.previous == "*":
        return error("a power is written with ^", s.place, "write x^2 in place of x**2")
    if s.found[:1].isdigit() and "NAME" in s.expected:
        return error("a name cannot start with a digit", s.place, "put the name in double quotes")
    if "TERMS" not in s.expected or not s.found:
        return None
    if s.found == "[":
        return error("a range needs IN before it", s.place, "write it as: IN [0, 10]")
    guess = closest(s.found, (*OPTIONS, *(word for word in ("AS", "AT") if f"_{word}" in s.expected)))
    if guess and guess != s.found.upper():
        return error(f"{s.found} is not an option of a variable", s.place, f"did you mean {guess}?")
    if "COMMA" in s.expected and s.found.isidentifier():
        remedy = "put commas between names; a name with spaces needs double quotes"
        return error(f"a comma is missing before {s.found}", s.place, remedy)
    remedy = f"a name with spaces or signs needs double quotes. The options are {listing(OPTIONS)}"
    return error(f"{s.found} is not an option of a variable", s.place, remedy)


def _in_general(s: _Failure) -> Diagnostic:
    wanted = [text for name, text in (_KEYWORDS | _SYMBOLS).items() if name in s.expected]
    if "NUMBER" in s.expected:
        wanted = ["a number or a name"]
    elif "NAME" in s.expected:
        wanted = ["a name"]
    elif "STRING" in s.expected:
        wanted = ["a file's name"]
    elif "PLUS" in s.expected and s.opener not in _FORMS:
        wanted.append("an operator such as + or *")
    if "$END" in s.expected:
        wanted.append("the end of the line")
    found = f"found {s.found}" if s.found else "the line ends"
    remedy = _FORMS.get(s.opener, "a formula reads: y = a + b * x")
    return error(f"expected {listing(wanted, 'or') or 'something else'}, but {found}", s.place, remedy)


_EXPLAINERS: tuple[Callable[[_Failure], Diagnostic | None], ...] = (
    _quotes,
    _opening,
    _fallback,
    _change,
    _phrase,
    _rule,
    _brackets,
    _declaration,
)
