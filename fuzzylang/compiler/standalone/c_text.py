"""Small pieces of C: comments, expressions, degrees, and the parts of the runtime that code needs."""

import re
from collections.abc import Mapping
from functools import reduce
from importlib.resources import files

from fuzzylang.model.expressions import Apply, Expr, Ref
from fuzzylang.model.parts import Term, Variable
from fuzzylang.model.shapes import Shape

Names = Mapping[str, str]  # The C for each parameter, input and output.
_FUNCTIONS = {"abs": "fabs", "^": "pow", "min": "least", "max": "most"}
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_DEFINED = re.compile(r"static \w+ (\w+)\(|\} (\w+);\Z")


def comment(text: str) -> str:
    """Nothing in the text can end the comment, open another, form a trigraph or turn the line around."""
    text = " ".join(text.split())
    text = "".join(c if c.isprintable() else f"<U+{ord(c):04X}>" for c in text[:200]) + " ..." * (len(text) > 200)
    spaced = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text)
    return f"/* {spaced} */"


def code(expression: Expr, names: Names, bracket: bool = False) -> str:
    if isinstance(expression, Ref):
        return names[expression.name]
    if not isinstance(expression, Apply):
        return f"({expression!r})" if bracket and repr(expression).startswith("-") else repr(expression)
    operator = expression.operator
    if operator not in ("+", "*", "/", "neg"):
        function, parts = _FUNCTIONS.get(operator, operator), [code(part, names) for part in expression.operands]
        return reduce(lambda a, b: f"{function}({a}, {b})", parts) if parts[1:] else f"{function}({parts[0]})"
    sums = [isinstance(part, Apply) and part.operator == "+" for part in expression.operands]
    parts = [code(part, names, operator != "+" or inner) for part, inner in zip(expression.operands, sums, strict=True)]
    text = f"-{parts[0]}" if operator == "neg" else f" {operator} ".join(parts).replace(" + -", " - ")
    return f"({text})" if bracket else text


def sampled_at(variable: Variable, x: str) -> str:
    """The cell of a variable with a STEP."""
    return f"step_cell({x}, {', '.join(map(repr, (*(variable.range or ()), variable.step)))})"


def degree(variable: Variable, term: Term, x: str, names: Names) -> str:
    """With a STEP, `x` names the value's cell."""
    shape = term.value
    assert isinstance(shape, Shape)
    arguments = ", ".join(code(argument, names) for argument in shape.arguments)
    if shape.kind == "points":
        arguments = f"{len(shape.arguments)}, (const double[]){{{arguments}}}"
    if not variable.step:
        return f"{shape.kind}({x}, {arguments})"
    return f"between({shape.kind}({x}.left, {arguments}), {shape.kind}({x}.right, {arguments}), {x}.along)"


def runtime_for(source: str) -> list[str]:
    """The parts of runtime.c that the source needs, and no others: an unused function is a warning."""
    text = files(__package__).joinpath("runtime.c").read_text(encoding="utf-8")
    wanted, chosen = _mentioned(source), []
    for part in reversed(text.strip().split("\n\n")[1:]):
        defined = {name for found in _DEFINED.findall(part) for name in found if name}
        defined.update(re.findall(r"\b[A-Z][A-Z_]+\b", part) if "typedef enum" in part else ())
        if defined & wanted:
            chosen.append(part)
            wanted |= _mentioned(part)
    return chosen[::-1]


def _mentioned(source: str) -> set[str]:
    return set(re.findall(r"(?<![.>\w])[A-Za-z_]\w*", _COMMENT.sub(" ", source)))
