"""A hunt for confident wrong evidences among awkward models: python benchmarks/hunt.py [MODELS [FIRST_SEED]]"""

import sys
import warnings
from collections import Counter

from common import machine, table  # isort: skip

from awkward import KINDS, awkward

import fuzzylang


def verdict(seed, time_limit=20):
    """Right, not ok or wrong, and the details. Right is within four errors, plus 0.01 for the reference."""
    case = awkward(seed)
    with warnings.catch_warnings(action="ignore"):
        fit = fuzzylang.fit(fuzzylang.parse(case.text), case.data, time_limit=time_limit)
    details = f"seed {seed}: {fit.log_evidence:.3f} ± {fit.log_evidence_error:.3f} for {case.log_evidence:.3f}"
    if fit.status != "ok":
        return "not ok", f"{details} ({fit.reason})"
    allowed = 4 * fit.log_evidence_error + 0.01 + 1e-9 * abs(case.log_evidence)
    return "right" if abs(fit.log_evidence - case.log_evidence) <= allowed else "wrong", details


if __name__ == "__main__":
    models, first = (int(word) for word in [*sys.argv[1:], *["450", "0"][len(sys.argv) - 1 :]])
    tally = Counter()
    for seed in range(first, first + models):
        word, details = verdict(seed)
        tally[KINDS[seed % len(KINDS)], word] += 1
        if word != "right":
            print(word, details, file=sys.stderr, flush=True)
    row = table(f"{models} awkward models; {machine()}", "Kind", "Right", "Not ok", "Wrong")
    for kind in KINDS:
        row(kind.__name__.replace("_", " "), *(tally[kind, word] for word in ("right", "not ok", "wrong")))
