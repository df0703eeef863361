"""Seeded ways to spoil a file, or a JSON value in it."""

import copy
import math

ODD_VALUES = [None, True, -1, 0, 7, 10**30, 0.5, -1e308, math.nan, math.inf, "", "x", "nan", "-inf", [], [[]], [1], {}]
ODD_VALUES += [{"99999999999": "x"}, ["x"] * 3, "\ud800"]


def spoilt_bytes(content, rng):
    """Cut short, or with a bit flipped, or with a stretch taken out."""
    at = rng.randrange(len(content))
    flipped = content[:at] + bytes([content[at] ^ 1 << rng.randrange(8)]) + content[at + 1 :]
    return rng.choice([content[:at], flipped, flipped, content[:at] + content[at + rng.randint(1, 40) :]])


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


def spoilt_json(value, rng):
    """A copy in which one part is missing, or is of another type, shape or size."""
    value = copy.deepcopy(value)
    holder, key = rng.choice(list(_places(value)))
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice(ODD_VALUES)
    return value
