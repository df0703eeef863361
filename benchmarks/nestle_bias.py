"""How far nestle misses at several settings, from which its defaults are chosen: python benchmarks/nestle_bias.py"""

from concurrent.futures import ProcessPoolExecutor

from common import MODELS, REFERENCES, table  # isort: skip

import numpy as np

import fuzzylang

NAMES, SEEDS = ("h_true", "h3", "glm5"), range(4)
SETTINGS = [(50, 1.2), (200, 1.2), (100, 4), (100, 8)]  # Live points and enlargement.


def one_run(name, setting, seed):
    live_points, enlarge = setting
    sampler = fuzzylang.Nestle("multi", live_points, enlarge=enlarge)
    fit = fuzzylang.fit(fuzzylang.load(MODELS / f"{name}.fbl"), sampler=sampler, seed=seed)
    return fit.log_evidence - REFERENCES[name], fit.log_evidence_error, fit.calls


if __name__ == "__main__":
    columns = [f"{name}: miss ± reported error (calls)" for name in NAMES]
    row = table(f"Means of {len(SEEDS)} seeds, with multiple ellipsoids", "Live points", "Enlarge", *columns)
    with ProcessPoolExecutor() as processes:
        for setting in SETTINGS:
            cells = []
            for name in NAMES:
                miss, error, calls = np.mean(
                    list(processes.map(one_run, *zip(*((name, setting, s) for s in SEEDS), strict=True))), axis=0
                )
                cells.append(f"{miss:+.2f} ± {error:.2f} ({calls / 1000:.0f}k)")
            row(*setting, *cells)
