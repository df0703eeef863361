"""Found rules beside other learners, on unseen rows. python benchmarks/accuracy.py [SET ...] [--seconds N]

The data ship with scikit-learn or are simulated. A quarter of the real rows are held out, and half of the series.
"""

import argparse
import re
import tempfile
import time
import warnings
from pathlib import Path

from common import machine, table  # isort: skip  (It must set BLAS to one thread first.)

import numpy as np
import pandas as pd
from cubist import Cubist
from sklearn import datasets, ensemble, tree

import fuzzylang

UNSEEN = 4000  # Of simulated rows. On 200, chance alone moves a coverage by up to four points.


def mackey_glass():
    """Delay 17, from x(0) = 1.2, by Runge-Kutta. x at t - 18, t - 12, t - 6 and t predicts t + 6, from t = 118."""
    step, x = 0.1, [0.0] * 170 + [1.2]

    def rate(now, then):
        return 0.2 * then / (1 + then**10) - 0.1 * now

    for _ in range(11_300):
        now, middle = x[-1], (x[-171] + x[-170]) / 2
        a = rate(now, x[-171])
        b = rate(now + step / 2 * a, middle)
        c = rate(now + step / 2 * b, middle)
        x.append(now + step / 6 * (a + 2 * b + 2 * c + rate(now + step * c, x[-170])))
    x, t = np.array(x[170::10]), np.arange(118, 1118)
    return np.c_[x[t - 18], x[t - 12], x[t - 6], x[t]], x[t + 6]


NUMBERS = {
    "diabetes": lambda: datasets.load_diabetes(return_X_y=True, scaled=False),
    "friedman2": lambda: datasets.make_friedman2(600 + UNSEEN, noise=60, random_state=0),
    "friedman3": lambda: datasets.make_friedman3(600 + UNSEEN, noise=0.08, random_state=0),
    "large": lambda: datasets.make_friedman1(10_000 + UNSEEN, 30, noise=1, random_state=0),
    "mackey_glass": mackey_glass,
}
CLASSES = {
    "wine": lambda: datasets.load_wine(return_X_y=True),
    "breast_cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "clusters": lambda: datasets.make_classification(
        600 + UNSEEN, 8, n_informative=4, n_classes=4, n_clusters_per_class=1, flip_y=0.1, random_state=1
    ),
}


def split(name):
    x, y = (NUMBERS | CLASSES)[name]()
    x = pd.DataFrame(x.round(6)).add_prefix("x")
    if name == "mackey_glass":
        return x[:500], y[:500], x[500:], y[500:]
    seen = len(y) - UNSEEN if len(y) > UNSEEN else len(y) * 3 // 4
    train, test = np.split(np.random.default_rng(0).permutation(len(y)), [seen])
    return x.iloc[train], y[train], x.iloc[test], y[test]


def ours(name, x, y, new, rules, seconds):
    """The predictions of best1, its rules and clauses, its 90% intervals, and the predictions of the whole folder."""
    words = np.array([f"class{k}" for k in range(int(y.max()) + 1)]) if name in CLASSES else None
    data = x.assign(y=y if words is None else words[y])
    with tempfile.TemporaryDirectory() as folder:
        fuzzylang.init(data, "y", out=folder)
        began = time.perf_counter()
        found = fuzzylang.search(Path(folder, "variables.fbl"), data, seconds=seconds, max_rules=rules)
        taken = time.perf_counter() - began

    def predicted(models):
        columns = fuzzylang.predict(fuzzylang.compare(models, data, baselines=False, precision=0.1), new).to_dataframe()
        if words is None:
            return columns["y_mean"].to_numpy(), columns
        return columns[[f"y_{word}_probability" for word in words]].to_numpy().argmax(axis=1), None

    texts = found.to_dict()["models"][0]["rules"]
    clauses = sum(text.partition(" THEN ")[0].count(" AND ") + 1 for text in texts if text.startswith("IF"))
    return *predicted(found.models[:1]), len(texts), clauses, taken, predicted(found.models)[0]


def cubist(x, y, rules):
    model = Cubist(n_rules=rules, n_committees=1, random_state=0).fit(x, y)
    sizes = [len(part.strip().splitlines()) for part in re.findall(r"    if\n(.*?)    then", model.output_, re.S)]
    return model, max(len(sizes), 1), sum(sizes)


def leaves(kind):
    def fitted(x, y, rules):
        model = kind(max_leaf_nodes=rules, random_state=0).fit(x, y)
        depths = model.tree_.compute_node_depths()[model.tree_.children_left < 0] - 1
        return model, len(depths), int(depths.sum())

    return fitted


def genetic(kind):
    def fitted(x, y, rules):
        import ex_fuzzy

        model = getattr(ex_fuzzy, f"BaseFuzzyRules{kind}")(nRules=rules, nAnts=min(4, x.shape[1]))
        model.fit(x, y)
        found = model.get_rulebase().get_rules() if kind == "Regressor" else model.rule_base.get_rules()
        return model, len(found), sum(int((np.array(rule.antecedents) >= 0).sum()) for rule in found)

    return fitted


def boosted(kind):
    return lambda x, y, rules: (kind(random_state=0).fit(x, y), "", "")


REGRESSORS = {
    "Cubist": cubist,
    "Tree": leaves(tree.DecisionTreeRegressor),
    "ex-fuzzy": genetic("Regressor"),
    "Boosting": boosted(ensemble.HistGradientBoostingRegressor),
}
CLASSIFIERS = {
    "Tree": leaves(tree.DecisionTreeClassifier),
    "ex-fuzzy": genetic("Classifier"),
    "Boosting": boosted(ensemble.HistGradientBoostingClassifier),
}


def compared(name, seconds, row, with_peers):
    x, y, new, truth = split(name)
    rules = 16 if name == "mackey_glass" else 8

    def error(predictions):
        if name in CLASSES:
            return f"{np.mean(predictions != truth):.1%}"
        return f"{np.sqrt(np.mean((predictions - truth) ** 2)):.3g}"

    best, columns, size, clauses, taken, averaged = ours(name, x, y, new, rules, seconds)
    covered = "" if columns is None else f"{np.mean((columns['y_low'] <= truth) & (truth <= columns['y_high'])):.0%}"
    row(name, "fuzzylang", error(best), size, clauses, f"{taken:.0f}", covered)
    row("", "all results", error(averaged), "", "", "", "")
    for peer, fit in (CLASSIFIERS if name in CLASSES else REGRESSORS).items() if with_peers else ():
        began = time.perf_counter()
        model, size, clauses = fit(x, y, rules)
        taken = time.perf_counter() - began
        row("", peer, error(np.ravel(model.predict(new))), size, clauses, f"{taken:.2g}", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[*NUMBERS, *CLASSES])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--alone", action="store_true", help="without the other learners")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    print(machine())
    headers = "Data", "Learner", "Error", "Rules", "Clauses", "Seconds", "In the 90% interval"
    add_row = table("RMSE, or the share of wrong classes", *headers)
    for name in given.sets:
        compared(name, given.seconds, add_row, not given.alone)
