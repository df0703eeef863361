"""Small pieces of C: comments, numbers, calls, and the parts of the runtime that code needs."""

import math
import re
from collections.abc import Sequence
from importlib.resources import files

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
    return "NAN" if math.isnan(value) else f"({value!r})" if math.copysign(1, value) < 0 else repr(value)


def call(function: str, operands: Sequence[str]) -> str:
    if function == "points":
        operands = [operands[0], str(len(operands) - 1), f"(const double[]){{{', '.join(operands[1:])}}}"]
    return f"{function}({', '.join(operands)})"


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
