"""Writing any text as a name that reads back as itself."""

_RESERVED = frozenset({"if", "then", "with", "is", "and", "or", "not", "very", "extremely", "somewhat"})


def quoted(name: str) -> str:
    if name.isidentifier() and name.lower() not in _RESERVED:
        return name
    return '"' + name.replace('"', '""') + '"'
