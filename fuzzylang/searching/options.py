"""What the user asks of a search."""

from dataclasses import dataclass

from fuzzylang.data.table import Table

DEFAULT_RULES, DEFAULT_CHAINS = 8, 8
WORD_CLAUSES, VALUE_CLAUSES = 3, 4  # The default limit in a rule that concludes a word, and in any other.


@dataclass(frozen=True)
class SearchOptions:
    max_rules: int | None = None  # By default DEFAULT_RULES, or as many as the expert wrote.
    max_clauses: int | None = None  # In one rule. The default allows as many as the expert's longest has.
    keep: tuple[str, ...] = ()  # The labels of rules that must stay.
    words: bool = False  # Whether rules may conclude only the output's words.
    new_terms: bool = False  # Whether the author's own terms may be replaced.
    seconds: float | None = None
    candidates: int | None = None  # Stop after screening so many.
    chains: int | None = None
    best: int = 5  # How many results to write.
    holdout: float | None = None  # The share of the rows to hide from the search and test on.
    test: Table | None = None  # Independent rows to test on instead.
    force: bool = False  # Whether another search's files may be replaced.
