"""Helpers for names: quoting any text so that it parses as a name, and numbering a name that is taken."""

from collections.abc import Collection

_RESERVED = frozenset({"if", "then", "with", "is", "and", "or", "not", "very", "extremely", "somewhat"})


def quoted(name: str) -> str:
    if name.isidentifier() and name.lower() not in _RESERVED:
        return name
    return '"' + name.replace('"', '""') + '"'


def numbered(stem: str, taken: Collection[str]) -> str:
    """The stem, or the first of stem_2, stem_3 and so on that is not taken."""
    candidates = (stem if k == 1 else f"{stem}_{k}" for k in range(1, len(taken) + 2))
    return next(name for name in candidates if name not in taken)
