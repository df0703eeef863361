"""Whose .fis a file is. It is MATLAB's unless it shows itself to be Octave's or fuzzylite's."""

import re
from collections.abc import Collection

from fuzzylang.formats.vocabulary import FUZZYLITE, MATLAB, OCTAVE

# What each writes after Version=.
VERSIONS = {MATLAB: "2.0", FUZZYLITE: "6.0", OCTAVE: "1.0"}
_FUZZYLITE_KEYS = {"enabled", "lockrange", "lockvalueinrange", "lockprevious", "lockvalid", "default"}
_FUZZYLITE_SHAPE = re.compile(
    r":\s*'?(?:(?:ramp|rect|discrete|cosine|spike|concave|binary)mf|function)\b", re.IGNORECASE
)
FUZZYLITE_METHODS = ("nilpotent_minimum", "nilpotent_maximum", "normalized_sum")
_OCTAVE_METHODS = ("algebraic_product", "algebraic_sum", "centroid_integral")


def tool_of(version: str, methods: Collection[str], keys: Collection[str], terms: str, indices: str) -> str:
    """From the header's methods, the variables' keys and terms, and the terms' numbers in the rules."""
    if re.match(r"[4-9]\b", version) or _FUZZYLITE_KEYS.intersection(keys) or _FUZZYLITE_SHAPE.search(terms):
        return FUZZYLITE
    if any(method in FUZZYLITE_METHODS for method in methods) or re.search(r"(?<![0-9])0?\.99", indices):
        return FUZZYLITE
    if re.match(r"1\b", version) or any(method in _OCTAVE_METHODS for method in methods):
        return OCTAVE
    if any("_" in method for method in methods) or re.search(r"\.0*[1-9]", indices):  # Both of them have these.
        return OCTAVE if version else FUZZYLITE  # Octave reads no file without a version.
    return MATLAB
