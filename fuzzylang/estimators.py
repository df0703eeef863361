"""Models as scikit-learn estimators."""

import os
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fuzzylang.api.arguments import SamplingOptions, settings_from
from fuzzylang.api.comparisons import this_run
from fuzzylang.api.fits import Comparison, Fit
from fuzzylang.api.init import init
from fuzzylang.api.models import load, parse
from fuzzylang.api.search import search
from fuzzylang.arrays import Array, widened
from fuzzylang.checking.paths import require_rules
from fuzzylang.comparison.comparing import compare
from fuzzylang.comparison.fit_status import account, remedy
from fuzzylang.data.cells import is_missing
from fuzzylang.data.labels import place, spelling, truth
from fuzzylang.data.observations import Observations
from fuzzylang.data.sources import read_table
from fuzzylang.data.table import fold
from fuzzylang.diagnostics import FuzzylangError, FuzzylangWarning, count, listing, rows_phrase
from fuzzylang.diagnostics.settings import require
from fuzzylang.fitting.binding import bind
from fuzzylang.fitting.new_rows import select_inputs
from fuzzylang.model.expressions import Ref, references
from fuzzylang.model.parts import Model, Output
from fuzzylang.model.usage import intermediates, prune_unused, unobserved
from fuzzylang.rewrite.starter import VARIABLES_FILE, input_lines
from fuzzylang.syntax.quoting import quoted

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import FLOAT_DTYPES, check_array, check_is_fitted, column_or_1d
except ImportError:  # The names must import all the same. Making an estimator says what is missing.
    BaseEstimator, ClassifierMixin, RegressorMixin = (type("Absent", (), {}) for _ in range(3))

_CANDIDATES = 300  # A search's default budget. A count, unlike a time limit, makes it repeatable.


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        model: Model | str | os.PathLike[str] | None = None,
        *,
        seed: int = 0,
        precision: float = 0.1,
        time_limit: float | None = None,
        jobs: int | None = None,
        candidates: int | None = None,
        seconds: float | None = None,
        max_rules: int | None = None,
    ) -> None:
        require("sklearn", "sklearn")
        self.model, self.seed, self.precision, self.time_limit, self.jobs = model, seed, precision, time_limit, jobs
        self.candidates, self.seconds, self.max_rules = candidates, seconds, max_rules

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        with suppress(FuzzylangError, TypeError):  # A faulty model is for `fit` to report.
            model = self._loaded()
            tags.input_tags.string = tags.input_tags.categorical = _reads_words(model)
            tags.input_tags.allow_nan = any(variable.optional for variable in model.inputs)
            tags.target_tags.multi_output = len(model.scored) > 1
            tags.target_tags.single_output = len(model.scored) <= 1
        return tags

    def _loaded(self) -> Model:
        """The model, scoring only the outputs that y holds: all but those that only feed another."""
        model = self.model
        if model is None:
            raise TypeError("there is no model until one has been searched for")
        if not isinstance(model, Model):
            model = parse(model) if isinstance(model, str) and "\n" in model else load(model)
        hidden = {output.name for output, law in model.scored if not law.stated} & intermediates(model)
        return unobserved(require_rules(model), hidden)

    def _searched(self, X: Any, y: Any, classes: Sequence[Any] = ()) -> Model:
        """The best model that a search finds, from the variables that `init` would declare."""
        X = self._validated(X, None)
        _require_same_length(X, y)
        names = _names_of(X)
        target = next(name for name in ("y" + "_" * k for k in range(len(names) + 1)) if name not in map(fold, names))
        data, words = _by_name(X, names) | {target: y}, ", ".join(quoted(str(label)) for label in classes)
        if len(classes):
            output = f"CATEGORIES {words}" if classes[2:] else f"LEVELS {words}\nLIKELIHOOD {target} ~ bernoulli"
            variables = "\n".join([*input_lines(read_table(data)), f"OUTPUT {target} {output}"])
        else:
            variables = init(data, target, out=None).to_dict()["files"][VARIABLES_FILE]
        candidates = self.candidates or (None if self.seconds else _CANDIDATES)
        limits: Any = {"candidates": candidates, "seconds": self.seconds, "max_rules": self.max_rules}
        self.search_ = search(parse(variables), data, best=1, seed=self.seed, jobs=self.jobs, **limits)
        found = self.search_.to_dict()
        if found["rows"] < len(X):
            raise ValueError("a value is missing in X: fill in each NaN first, as SimpleImputer does")
        if not found["beats_constant"]:
            warnings.warn(found["conclusion"], FuzzylangWarning, stacklevel=3)
        return self.search_.models[0]

    def _fit(self, model: Model, X: Any, y: Array) -> None:
        """Fit the model. `y` is rows by scored outputs, and holds numbers or the words of grades and categories."""
        if any(law.ends for _, law in model.scored):
            raise ValueError("y holds one value for each row, so CENSORED BETWEEN needs fuzzylang.fit instead")
        X = self._validated(X, model)
        _require_same_length(X, y)
        names = _names_of(X) if self.model is None else _column_names(model, X)
        # The outputs are read under names that no column of X can have.
        worded = {output.name for output, law in model.scored if law.family.has_classes}
        outputs = tuple(
            replace(
                o,
                column=Ref(f"y: {o.name}"),
                levels=o.levels if o.name in worded or o.unordered else (),
                likelihood=o.likelihood and replace(o.likelihood, stated=True),
            )
            for o in model.outputs
        )
        observed = {f"y: {output.name}": column for (output, _), column in zip(model.scored, y.T, strict=True)}
        study = bind([replace(model, outputs=outputs)], _by_name(X, names) | observed)
        _require_complete([row for entry in study.dropped for row in entry.rows])
        options = SamplingOptions(seed=self.seed, precision=self.precision, time_limit=self.time_limit, jobs=self.jobs)
        ranking = compare(study, settings_from(options), baselines=False)
        self._record = ranking.models[0]
        self.fit_ = Fit(self._record, Comparison(ranking, this_run()))
        self.log_evidence_, self.n_features_in_ = self.fit_.log_evidence, len(names)
        self._model, self._names = study.bound_models[0].model, names
        rules = self.search_.to_dict()["models"][0]["rules"] if self.model is None else [r.text for r in model.rules]
        self.model_, self.rules_ = model, "\n".join(rules)
        self.__dict__.pop("feature_names_in_", None)
        if _is_named(X):
            self.feature_names_in_ = np.array(names, dtype=object)
        if self.fit_.status != "ok":
            warnings.warn(f"{account(self._record)}; {remedy(self._record)}", ConvergenceWarning, stacklevel=3)

    def _validated(self, X: Any, model: Model | None) -> Any:
        """X unchanged if it is a DataFrame with named columns, else as an array. Only columns read must be complete."""
        if _is_named(X):
            return X
        dtype = None if model is None or self.model is None or _reads_words(model) else "numeric"
        return check_array(X, dtype=dtype, ensure_all_finite=False, estimator=self)

    def _rows(self, X: Any) -> Observations:
        check_is_fitted(self, "fit_")
        X = self._validated(X, self._model)
        if not _is_named(X) and X.shape[1] != self.n_features_in_:
            expected = f"{self.n_features_in_} features as input: {listing(self._names)}"
            raise ValueError(f"X has {X.shape[1]} features, but {type(self).__name__} is expecting {expected}")
        selection = select_inputs([self._model], read_table(_by_name(X, self._names)))
        _require_complete([row for entry in selection.dropped for row in entry.rows])
        if self._record.status != "ok":
            message = f"these predictions are in doubt, since {account(self._record)}; {remedy(self._record)}"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        return selection.observations[0]

    def _chances(self, X: Any) -> Array:
        """The posterior predictive class probabilities, as rows by classes."""
        seen = self._rows(X)
        return np.asarray(np.clip(self._record.weighted(400).chances(seen, 0), 0.0, 1.0))

    def _means(self, X: Any) -> Array:
        """The posterior predictive means, as outputs by rows."""
        seen = self._rows(X)
        means, swayed = self._record.weighted(400).means(seen)
        if swayed.any():
            where = rows_phrase(np.flatnonzero(swayed).tolist())
            message = f"a few extreme draws decide the mean in {where}: fuzzylang.predict gives intervals to go by"
            warnings.warn(message, FuzzylangWarning, stacklevel=3)
        return means

    def _require_target(self, y: Any) -> None:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")


def _reads_words(model: Model) -> bool:
    return any(variable.levels or variable.is_grouping for variable in model.inputs)


def _is_named(X: Any) -> bool:
    return hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)


def _names_of(X: Any) -> list[str]:
    return list(X.columns) if _is_named(X) else [f"x{k}" for k in range(X.shape[1])]


def _require_same_length(X: Any, y: Any) -> None:
    if len(X) != len(y):
        raise ValueError(f"X has {count(len(X), 'row')}, but y has {len(y):,}")


def _column_names(model: Model, X: Any) -> list[str]:
    """The names of X's columns. An array's are the inputs' in the order declared: all of them, or those in use."""
    if _is_named(X):
        return list(X.columns)
    declared, used = (
        list(dict.fromkeys(references(*(variable.column for variable in inputs))))
        for inputs in (model.inputs, prune_unused(model).inputs)
    )
    if X.shape[1] not in (len(used), len(declared)):
        wanted = f"{count(len(declared), 'column')} ({listing(declared)})"
        raise ValueError(f"X must be rows by {wanted}, but its shape is {X.shape}")
    return used if X.shape[1] == len(used) else declared


def _by_name(X: Any, names: Sequence[str]) -> dict[str, Any]:
    return {name: X[name] for name in X.columns} if _is_named(X) else dict(zip(names, X.T, strict=True))


def _require_complete(missing: Sequence[int]) -> None:
    if missing:
        rows = rows_phrase(sorted(set(missing)))
        raise ValueError(f"a value is missing in {rows}: fill in each NaN first, as SimpleImputer does")


class FuzzyRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Predicts the posterior mean. `model` is a Model, a file's path, or the text of a model.

    With no model it searches for rules, which `rules_` then holds as text.
    """

    def fit(self, X: Any, y: Any) -> Self:
        self._require_target(y)
        if self.model is None:
            y = column_or_1d(check_array(y, dtype=float, ensure_2d=False, input_name="y"), warn=True)
        model = self._searched(X, y) if self.model is None else self._loaded()
        names = [output.name for output, _ in model.scored]
        for output in (output for output, law in model.scored if law.family.has_classes):
            remedy = "use FuzzyClassifier" if len(names) == 1 else "use fuzzylang.fit and fuzzylang.predict"
            raise ValueError(f"{output.name} is a grade or a category, which has no mean to predict: {remedy}")
        if _is_named(y) and sorted(y.columns) == sorted(names):
            y = y[names]
        finite = "allow-nan" if len(names) > 1 else True  # Among several outputs, an empty cell costs only itself.
        y = widened(check_array(y, dtype=FLOAT_DTYPES, ensure_2d=False, ensure_all_finite=finite, input_name="y"))
        if y.size != len(y) * len(names):
            raise ValueError(f"y must have {count(len(names), 'column')} ({listing(names)}), not the shape {y.shape}")
        self._fit(model, X, y if len(names) > 1 else column_or_1d(y, warn=True)[:, None])
        return self

    def predict(self, X: Any) -> Array:
        means = self._means(X)
        return means[0] if len(means) == 1 else means.T


class FuzzyClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A classifier from a model whose one output has a bernoulli, ordinal or categorical likelihood.

    With no model it searches for rules, which `rules_` then holds as text. `classes` lists the words for which
    0, 1, 2 stand in y, where that is in doubt.
    """

    def __init__(
        self,
        model: Model | str | os.PathLike[str] | None = None,
        *,
        classes: Sequence[Any] | None = None,
        seed: int = 0,
        precision: float = 0.1,
        time_limit: float | None = None,
        jobs: int | None = None,
        candidates: int | None = None,
        seconds: float | None = None,
        max_rules: int | None = None,
    ) -> None:
        limits: Any = {"candidates": candidates, "seconds": seconds, "max_rules": max_rules}
        super().__init__(model, seed=seed, precision=precision, time_limit=time_limit, jobs=jobs, **limits)
        self.classes = classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.model is None
        with suppress(FuzzylangError, TypeError):
            tags.classifier_tags.multi_class = any(law.classes > 2 for _, law in self._loaded().scored)
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        self._require_target(y)
        y = column_or_1d(y, warn=True)
        if self.model is None:
            check_classification_targets(y)
            if len(_classes_in(y)) < 2:
                raise ValueError("y holds only 1 class, so there is nothing to tell apart")
        model = self._searched(X, y, _classes_in(y).tolist()) if self.model is None else self._loaded()
        (output, law), *others = model.scored
        if others or not (law.family.has_words):
            choices = f"LIKELIHOOD {output.name} ~ bernoulli, LEVELS with ordinal(?), or CATEGORIES"
            raise ValueError(f"a classifier needs one output that has classes: {choices}")
        found = _two_classes(y) if law.family.is_binary else _classes_in(y)
        words = output.levels[: law.classes or 2] or ("0", "1")
        classes, codes = _classes(found, words, self.classes, output)
        values = codes.astype(float) if law.family.is_binary else np.array(words, dtype=object)[codes]
        self._fit(model, X, values[np.searchsorted(classes, y)][:, None])
        self.classes_, self._codes = classes, codes
        return self

    def predict_proba(self, X: Any) -> Array:
        return self._chances(X)[:, self._codes]

    def predict(self, X: Any) -> Any:
        chances = self.predict_proba(X)
        return self.classes_[chances.argmax(axis=1)]


def _classes_in(y: Any) -> Any:
    # In a list of words, NumPy turns a NaN into the word "nan". Other words, such as "none", can be classes.
    gaps = [k for k, label in enumerate(y) if (label in ("", "nan") if isinstance(label, str) else is_missing(label))]
    if gaps:
        raise ValueError(f"y has no class in {rows_phrase(gaps)}: leave out the rows where it is NaN or empty")
    return np.unique(check_array(y, dtype=None, ensure_2d=False, input_name="y"))


def _classes(found: Any, words: Sequence[str], meanings: Sequence[Any] | None, output: Output) -> tuple[Any, Any]:
    """All the output's classes, sorted and spelt as in y, and the place of each among the output's words."""
    is_numbered = found.dtype.kind in "iuf" and np.isin(found, range(len(words))).all()
    if is_numbered and len(words) > 2 and found.tolist() == [0, 1]:
        raise ValueError(
            f"y holds only 0 and 1, and {output.name} has {len(words)} classes: give y as their words. "
            "FuzzyClassifier takes many classes by itself, so it needs no OneVsRestClassifier"
        )
    if is_numbered and meanings is not None:
        places = _places(list(meanings), words, output)
        if places is None or len(places) != len(words):
            raise ValueError(f"classes must list the classes of {output.name}, which are {listing(words, 'and')}")
        return np.arange(len(words), dtype=found.dtype), np.array(places)
    if (places := _places(found.tolist(), words, output)) is not None:
        labels = [found[places.index(k)] if k in places else word for k, word in enumerate(words)]
        with suppress(ValueError):  # Among numbers, a class that y lacks must be a number too.
            is_whole = found.dtype.kind in "iuf" or len(found) == len(words)
            classes = np.array(labels, dtype=found.dtype if is_whole else None)
            return np.sort(classes), np.argsort(classes)
    if not is_numbered:
        raise ValueError(
            f"y holds {listing(map(str, found), 'and', most=8)}, but the classes of {output.name} are "
            f"{listing(words, 'and')}, so it is unclear which is which: give y as those words"
        )
    # scikit-learn's wrappers number the classes that occur in sorted order, and leave no sign that they have.
    figures = [float(word) for word in words] if all(re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", w) for w in words) else []
    is_sorted = list(words) == sorted(words) == sorted(words, key=str.casefold) and figures == sorted(figures)
    if found.max() < len(words) - 1 or not is_sorted:
        raise ValueError(
            f"y holds numbers, which could count the classes of {output.name} in sorted order, as LabelEncoder, "
            f"cross_val_predict and scikit-learn's ensembles do, or as its {output.keyword} list them. Inside any of "
            "those, give FuzzyClassifier classes=np.unique(y), of the words. "
            f"Only if you numbered them yourself, give their order, as in classes={list(words)!r}"
        )
    return np.arange(len(words), dtype=found.dtype), np.arange(len(words))


def _places(labels: Sequence[Any], words: Sequence[str], output: Output) -> list[int] | None:
    """The index of each label among the output's words, or None if the labels cannot be matched to them."""
    places = [k for label in labels if (k := place(spelling(label), words)) is not None]
    if len(set(places)) == len(labels):
        return places
    truths, of_words = ([truth(spelling(text)) for text in texts] for texts in (labels, words))
    if len(words) == 2 and set(truths) == set(of_words) == {0, 1}:
        return list(map(of_words.index, truths))
    if not output.levels:
        return [0, 1] if list(labels) == sorted(labels) else [1, 0]
    if len(words) == 2 and set(truths) == {0, 1} and set(map(spelling, labels)) != {"0", "1"}:
        yes = labels[truths.index(1)]
        message = (
            f"{yes} is taken as {words[1]}, the second of the LEVELS of {output.name}: to be sure, give y as words"
        )
        warnings.warn(message, FuzzylangWarning, stacklevel=4)
        return [int(each == 1) for each in truths]
    return None


def _two_classes(y: Any) -> Any:
    classes = _classes_in(y)
    if len(classes) != 2:
        found = "1 class" if len(classes) == 1 else f"{len(classes)} classes"
        kind = " It looks continuous: try FuzzyRegressor." if y.dtype.kind == "f" and (y % 1).any() else ""
        kind = kind or (" For more, give the output CATEGORIES, or LEVELS and ordinal(?)." if len(classes) > 2 else "")
        raise ValueError(
            f"Only binary classification is supported. The likelihood is bernoulli, and y holds {found}.{kind}"
        )
    return classes
