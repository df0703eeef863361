"""Small pieces of C: comments, numbers, calls, and the parts of the runtime that code needs."""

import re
from collections.abc import Iterator
from importlib.resources import files

from fuzzylang.graph.printing import Printer, indented
from fuzzylang.model.ir import DEFINED, Column, Constant, Node, Parameter, Symbol

# The C library has the rest under their own names.
PRIMITIVES = {
    "where": "({} ? {} : {})",
    "power": "pow({}, {})",
    "points": "points({}, {size}, (const double[]){{{rest}}})",
}
_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_DEFINED = re.compile(r"static \w+ (\w+)\(|\} (\w+);\Z")


def comment(text: str) -> str:
    """Nothing in the text can end the comment, open another, form a trigraph or turn the line around."""
    text = " ".join(text.split())
    text = "".join(c if c.isprintable() else f"<U+{ord(c):04X}>" for c in text[:200]) + (
        " ..." if len(text) > 200 else ""
    )
    spaced = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", text)
    return f"/* {spaced} */"


def literal(value: float) -> str:
    """In brackets if it is negative, so that no two minus signs meet."""
    text = repr(value).replace("nan", "NAN").replace("inf", "INFINITY")
    return f"({text})" if text.startswith("-") else text


def leaf(node: Node) -> str:
    if isinstance(node, Column | Parameter):
        return f"{'x' if isinstance(node, Column) else 'theta'}[{node.index}]"
    assert isinstance(node, Constant | Symbol)
    return literal(node.value) if isinstance(node, Constant) else str(node.name)


def expression(node: Node) -> str:
    """For a small graph, since what is read twice is written twice."""
    printer = Printer([node], PRIMITIVES, leaf)
    assignments, (code,) = printer.body()
    for name, value in reversed(assignments):
        code = re.sub(rf"\b{name}\b", f"({value})", code)
    return code


def _formulas() -> Iterator[str]:
    for name, function in DEFINED.items():
        assignments, (result,) = Printer([function.body], PRIMITIVES, leaf).body()
        head = f"static double {name}({', '.join(f'double {argument}' for argument in function.arguments)})"
        body = [*(f"const double {own} = {code};" for own, code in assignments), f"return {result};"]
        unused = [f"(void){each};" for each in function.arguments if each not in _mentioned(" ".join(body))]
        yield "\n".join([head, "{", *indented([*unused, *body]), "}"])


def runtime_for(source: str) -> list[str]:
    """The formulas and the parts of runtime.c that the source needs, and no others: an unused function is a warning."""
    text = files(__package__).joinpath("runtime.c").read_text(encoding="utf-8")
    wanted, chosen = _mentioned(source), []
    for part in reversed([*_formulas(), *text.strip().split("\n\n")[1:]]):
        defined = {name for found in _DEFINED.findall(part) for name in found if name}
        defined.update(re.findall(r"\b[A-Z][A-Z_]+\b", part) if "typedef enum" in part else ())
        if defined & wanted:
            chosen.append(part)
            wanted = (wanted | _mentioned(part)) - defined  # So runtime.c may do a formula in its own way.
    return chosen[::-1]


def _mentioned(source: str) -> set[str]:
    return set(re.findall(r"(?<![.>\w])[A-Za-z_]\w*", _COMMENT.sub(" ", source)))
