"""The scikit-learn estimators."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("sklearn")

from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

import fuzzylang
from fuzzylang import FuzzyClassifier, FuzzyRegressor

LINE = "INPUT x\nOUTPUT y\nPRIOR a, b ~ normal(0, 3)\ny = a + b * x\nLIKELIHOOD y ~ normal(0.5)"
X = np.linspace(-1, 1, 24)
Y = 1 + 2 * X + 0.5 * np.random.default_rng(0).standard_normal(24)
DESIGN = np.c_[np.ones(24), X]
MEAN = np.linalg.solve(DESIGN.T @ DESIGN / 0.25 + np.eye(2) / 9, DESIGN.T @ Y / 0.25)


def test_the_regressor_is_at_home_in_scikit_learn():
    ours = make_pipeline(StandardScaler(), FuzzyRegressor(fuzzylang.parse(LINE)))
    peer = make_pipeline(StandardScaler(), Ridge(0.25 / 9))  # Nearly the same prior.
    scores = [cross_val_score(clone(e), X[:, None], Y, cv=2, scoring="neg_mean_absolute_error") for e in (ours, peer)]
    np.testing.assert_allclose(*scores, atol=0.03)
    fitted = pickle.loads(pickle.dumps(FuzzyRegressor(LINE).fit(pd.DataFrame({"y": -X, "X": X}), Y)))
    np.testing.assert_allclose(fitted.predict(pd.DataFrame({"X": X})), DESIGN @ MEAN, atol=0.03)
    with pytest.raises(ValueError, match="missing in row 1"):
        fitted.predict([[0, 0], [0, np.nan]])
    with pytest.raises(ValueError, match="bernoulli"):
        FuzzyClassifier(LINE).fit(X[:, None], X > 0)


def test_a_fit_that_is_cut_short_warns_once():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        FuzzyRegressor(LINE.replace("normal(0.5)", "normal(?)"), precision=1e-3, time_limit=1e-3).fit(X[:, None], Y)
    assert [(w.category, w.filename) for w in caught] == [(ConvergenceWarning, __file__)]


def test_several_outputs_are_matched_by_name():
    text = "INPUT x\nOUTPUT y\nOUTPUT z\ny = x\nz = 5\nLIKELIHOOD y ~ normal(1)\nLIKELIHOOD z ~ normal(1)"
    fitted = FuzzyRegressor(text).fit(X[:, None], pd.DataFrame({"z": 5.0, "y": X}))
    assert fitted.log_evidence_ == pytest.approx(-24 * np.log(2 * np.pi))  # No residual in 48 values.
    assert get_tags(fitted).target_tags.multi_output and not get_tags(FuzzyRegressor(LINE)).target_tags.multi_output


def classified(levels, low, high):
    """The output is 0.9 for the rows of class `high`, and 0.1 for those of class `low`."""
    text = f"INPUT x IN [0, 1]\nOUTPUT y {levels and 'LEVELS'} {levels}\ny = x\nLIKELIHOOD y ~ bernoulli"
    return clone(FuzzyClassifier(text)).fit([[0.1], [0.9], [0.9]], [low, high, high])


@pytest.mark.parametrize(
    ("levels", "low", "high"),
    [
        ("sound, failed", "Sound", "failed"),
        ("yes, no", "yes", "no"),
        ("yes, no", True, False),
        ("yes, no", "Y", "N"),
        ("no, yes", False, True),
        ("no, yes", 0.0, 1.0),
        ("failed, sound", 0, 1),
        ("yes, no", 1, 0),
        ('"1", "0"', 1.0, 0.0),
        ('"1", "0"', True, False),
        ("", False, True),
        ("", "no", "YES"),
        ("", "none", "some"),
        ("", -1, 1),
    ],
)
def test_the_output_is_the_chance_of_the_right_class(levels, low, high):
    fitted = pickle.loads(pickle.dumps(classified(levels, low, high)))
    chances = dict(zip(fitted.classes_, fitted.predict_proba([[0.9]])[0], strict=True))
    assert chances == pytest.approx({low: 0.1, high: 0.9})
    assert fitted.log_evidence_ == pytest.approx(3 * np.log(0.9))
    assert is_classifier(fitted) and fitted.predict([[0.2], [0.8]]).tolist() == [low, high]


@pytest.mark.parametrize(
    ("levels", "low", "high", "message"),
    [
        ("sound, failed", "sound", "broken", "unclear"),
        ("", np.nan, 1.0, "no class in row 0"),
        ("", np.nan, "yes", "no class in row 0"),
        ("", None, "yes", "no class in row 0"),
        ("", 1, 1, "1 class"),
    ],
)
def test_classes_that_are_refused(levels, low, high, message):
    with pytest.raises(ValueError, match=message):
        classified(levels, low, high)


@pytest.mark.parametrize(("levels", "second"), [("sound, failed", "failed"), ("failed, sound", "sound")])
def test_true_is_the_second_level_with_a_warning(levels, second):
    with pytest.warns(fuzzylang.FuzzylangWarning, match=f"True is taken as {second}"):
        fitted = classified(levels, False, True)
    assert fitted.predict_proba([[0.9]])[0] == pytest.approx([0.1, 0.9])


CHURN = "INPUT x IN [0, 10]\nOUTPUT y LEVELS {}\nIF x <= 4 THEN y IS 0.1\nOTHERWISE y IS 0.9\nLIKELIHOOD y ~ bernoulli"
GRADES = "INPUT x IN [0, 10]\nOUTPUT y CATEGORIES {0}, {1}, {2}\nIF x <= 3 THEN y IS {0}\nIF x > 7 THEN y IS {2}\n"
GRADES += "OTHERWISE y IS {1}\nLIKELIHOOD y ~ categorical(0.1)"
CASES = np.array([1, 5, 9, 2, 4, 8, 0, 6, 7, 3, 5, 10, 8.5, 1.5])[:, None]
WRAPPERS = {
    "cross_val_predict": lambda ours, y: np.unique(y)[
        cross_val_predict(ours, CASES, y, cv=2, method="predict_proba").argmax(1)
    ],
    "calibrated": lambda ours, y: CalibratedClassifierCV(ours, cv=2, ensemble=False).fit(CASES, y).predict(CASES),
    "voting": lambda ours, y: VotingClassifier([("a", ours)], voting="soft").fit(CASES, y).predict(CASES),
    "bagging": lambda ours, y: BaggingClassifier(ours, 2, bootstrap=False).fit(CASES, y).predict(CASES),
}


@pytest.mark.parametrize("wrapper", WRAPPERS.values(), ids=WRAPPERS)
@pytest.mark.parametrize("words", ["leave stay", "stay leave", "yes no", "a b c", "low mid high"])
def test_inside_the_wrappers_that_number_the_classes(wrapper, words):
    words = words.split()
    text = GRADES.format(*words) if words[2:] else CHURN.format(", ".join(words))
    y = np.array(words)[np.digitize(CASES[:, 0], [3, 7] if words[2:] else [4], right=True)]
    ours = FuzzyClassifier(text, jobs=1)
    if words != sorted(words) and "yes" not in words:
        with pytest.raises(ValueError, match=r"classes=np.unique\(y\)"):
            wrapper(ours, y)
        ours.set_params(classes=np.unique(y))
    assert wrapper(ours, y).tolist() == y.tolist()


def test_numbers_in_the_order_of_the_levels():
    ours = FuzzyClassifier(CHURN.format("stay, leave"), classes=["stay", "leave"])
    assert ours.fit(CASES, (CASES[:, 0] > 4) * 1).predict_proba([[1]])[0] == pytest.approx([0.9, 0.1])
    with pytest.raises(ValueError, match="classes must list"):
        ours.set_params(classes=["stay", "go"]).fit(CASES, (CASES[:, 0] > 4) * 1)


class AnyWidth:
    """The checks make data of many widths, while a model names its columns. So this writes one to suit."""

    def fit(self, X, y):
        self._width = max(np.shape(np.asarray(X))[1:] or (1,))
        return super().fit(X, y)

    def _loaded(self):
        width = getattr(self, "_width", 1) or 1
        inputs = "".join(f"INPUT x{k}\n" for k in range(width))
        telling = "x4" if width == 10 else f"-x{min(width - 1, 1)}"  # Where the checks' data have their signal.
        formula = f"y = b * {telling} + x0 / 1000"  # They put their NaNs in the first column, so it must be read.
        return fuzzylang.parse(f"{inputs}OUTPUT y\nPRIOR b ~ uniform(0, 1)\n{formula}\n{self.model}")


class Regressor(AnyWidth, FuzzyRegressor):
    pass


class Classifier(AnyWidth, FuzzyClassifier):
    pass


@pytest.mark.parametrize(
    "estimator",
    [Regressor("LIKELIHOOD y ~ student_t(3, 1)"), Classifier("LIKELIHOOD y ~ bernoulli LINK logit")],
    ids=["regressor", "classifier"],
)
def test_the_checks_of_scikit_learn(estimator):
    results = check_estimator(estimator.set_params(precision=0.5, jobs=1), on_fail=None, on_skip=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert failed == {}
    assert len(results) > 45
