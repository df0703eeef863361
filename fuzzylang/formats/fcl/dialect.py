"""Whose FCL a file is."""

from dataclasses import dataclass
from typing import Any

from fuzzylang.formats.vocabulary import FUZZYLITE, JFUZZYLOGIC, JFUZZYLOGIC_SHAPES, JFUZZYLOGIC_WORDS

_ITS_SHAPES = {*JFUZZYLOGIC_SHAPES, "DSIGM", "COSINE", "SINGLETONS"}
_ITS_OWN = {*_ITS_SHAPES, "FUNCTION", "COGF", "MM", "PROBOR", "SUM", "HAMACHER", "EINSTEIN", "DMIN", "NIPMIN", "NIPMAX"}


@dataclass(frozen=True)
class Dialect:
    tool: str  # Empty if nothing shows the file to be more than standard.
    suits_jfuzzylogic: bool  # Nothing in it is known to stop jFuzzyLogic.


def dialect_of(block: Any) -> Dialect:
    nodes = list(block.iter_subtrees())
    if any(map(_stops_jfuzzylogic, nodes)):
        is_lower_case = all(node.children[0] == "if" for node in nodes if node.data == "statement")
        return Dialect(FUZZYLITE if is_lower_case else "", False)
    words = {node.children[0].upper() for node in nodes if node.data in ("shape", "function")}
    words |= {node.children[1].upper() for node in nodes if node.data in ("setting", "operator")}
    return Dialect(JFUZZYLOGIC if words & _ITS_OWN else "", True)


def _stops_jfuzzylogic(node: Any) -> bool:
    first, *rest = node.children or [None]
    match node.data:
        case "variable":
            return first.type == "FUZZIFY" and any(getattr(child, "data", "term") != "term" for child in rest)
        case "setting" | "operator":
            is_its_own = first.upper() in ("METHOD", "DEFAULT") or (
                node.data == "operator" and first.upper() != "ENABLED"
            )
            return not is_its_own or (first.upper() != "DEFAULT" and rest[0].lower() not in JFUZZYLOGIC_WORDS)
        case "shape":
            return first == "Cosine" or first.upper() not in _ITS_SHAPES
        case "clause":
            return [hedge.lower() for hedge in rest[:-1]] not in ([], ["not"])
        case "conclusion":
            return len(first.children) > 2
        case "function":
            return bool(first == "Function")
    return False
