"""Hedges, by their words in lower case. One that takes a number holds it, as in `power(1.5)`."""


def parts(hedge: str) -> tuple[str, tuple[float, ...]]:
    """Its word, and its number if it has one."""
    word, _, given = hedge.removesuffix(")").partition("(")
    return word, (float(given),) if given else ()
