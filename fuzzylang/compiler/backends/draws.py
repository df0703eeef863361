"""Draws from a posterior, for an exported model to carry."""

from dataclasses import dataclass

from fuzzylang.arrays import Array


@dataclass(frozen=True)
class Draws:
    """Posterior draws. An output's expected value is its factor times the inverse link of what `predict` gives."""

    thetas: Array  # Draws by the parameters of the exported model.
    factors: Array  # Draws by outputs.
    links: tuple[str, ...]  # Of each output.
    meanings: tuple[str, ...]  # What each output's figure is, in words.
