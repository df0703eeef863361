"""Tables I and VI of the paper, from models/published: python benchmarks/paper.py"""

from common import MODELS, table  # isort: skip

import fuzzylang

# Table I: ln Z, its error and the calls, with single and with multiple ellipsoids.
TABLE_I = {
    "h_true": [(-72.087, 0.665, 27387), (-71.880, 0.657, 13257)],
    "h1": [(-738.822, 0.714, 9127), (-738.699, 0.710, 7495)],
    "glm1": [(-3564.282, 0.598, 1904), (-3564.282, 0.598, 1904)],
    "glm2": [(-1330.995, 0.623, 2510), (-1330.995, 0.623, 2510)],
    "glm3": [(-1547.996, 0.779, 6978), (-1548.437, 0.782, 5220)],
    "glm4": [(-1269.334, 0.909, 7529), (-1268.904, 0.903, 10612)],
    "glm5": [(-694.100, 1.130, 26739), (-693.865, 1.128, 63324)],
}
# Table VI, with multiple ellipsoids: each parameter's mean and, in brackets, its deviation.
TABLE_VI = {
    "h_true": "4.98 (0.12), 4.98 (0.22), 5.03 (0.07), 5.04 (0.23), 4.95 (0.22), 4.97 (0.25), 49.14 (4.64), "
    "49.96 (1.00), 49.74 (2.34)",
    "h1": "0.49 (0.29), 0.13 (0.12), 3.68 (0.09), 9.95 (0.05), 9.16 (0.15), 3.79 (2.02), 3.14 (0.29), 18.71 (1.19), "
    "72.32 (1.42)",
    "glm1": "49.99 (0.01), 0.12 (0.00)",
    "glm2": "49.94 (0.06), 2.83 (0.04), -1.91 (0.04)",
    "glm3": "49.98 (0.02), 0.24 (0.01), -0.18 (0.01), 0.11 (0.02)",
    "glm4": "49.97 (0.03), 3.67 (0.16), -3.61 (0.16), -0.11 (0.02), 0.12 (0.02), 0.13 (0.02)",
    "glm5": "49.92 (0.08), 16.64 (0.38), -10.82 (0.40), -3.16 (0.10), 1.71 (0.10), -0.49 (0.06), 0.18 (0.01), "
    "-0.09 (0.01), 0.09 (0.01)",
}


def evidence(value, error, calls):
    return f"{value:.2f} ± {max(error, 0.01):.2f} ({calls:,})"


if __name__ == "__main__":
    models = [fuzzylang.load(MODELS / "published" / f"{name}.fbl") for name in TABLE_I]
    samplers = [*(fuzzylang.Nestle(method, 50, 0.5, 1.2) for method in ("single", "multi")), "compiled"]
    runs = [
        {fit.name: fit for fit in fuzzylang.compare(models, sampler=sampler, baselines=False).models}
        for sampler in samplers
    ]
    row = table(
        "Table I", "Model", "Paper, single", "Paper, multi", "nestle, single", "nestle, multi", "Default sampler"
    )
    for name, published in TABLE_I.items():
        fits = [run[name] for run in runs]
        ours = (
            evidence(f.log_evidence, f.log_evidence_error, f.calls) + f" {f.status}" * (f.status != "ok") for f in fits
        )
        row(name, *(evidence(*entry) for entry in published), *ours)
    row = table("Table VI", "Model", "Parameter", "Paper, multi", "nestle, single", "nestle, multi", "Default sampler")
    for name, published in TABLE_VI.items():
        for parameter, entry in zip(runs[0][name].parameters, published.split(", "), strict=True):
            row(
                name,
                f"`{parameter}`",
                entry,
                *("{mean:.2f} ({sd:.2f})".format(**run[name].parameters[parameter]) for run in runs),
            )
