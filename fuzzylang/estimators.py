"""Models as scikit-learn estimators."""

import os
import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np

from fuzzylang import api
from fuzzylang.arrays import Array
from fuzzylang.data.observations import select
from fuzzylang.data.sources import read_table
from fuzzylang.data.table import fold
from fuzzylang.diagnostics import count, listing, rows_phrase
from fuzzylang.diagnostics.extras import require
from fuzzylang.fitting.cases import Case, bind
from fuzzylang.fitting.predictive import fitted_means
from fuzzylang.model.expressions import Ref, references
from fuzzylang.model.parts import Model, Output
from fuzzylang.model.usage import essential, intermediates, unobserved

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
except ImportError:  # The names must import all the same. Making an estimator says what is missing.
    BaseEstimator, ClassifierMixin, RegressorMixin = (type("Absent", (), {}) for _ in range(3))


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        model: Model | str | os.PathLike[str],
        *,
        seed: int = 0,
        precision: float = 0.1,
        time_limit: float | None = None,
        jobs: int | None = None,
    ) -> None:
        require("sklearn", "sklearn")
        self.model, self.seed, self.precision, self.time_limit, self.jobs = model, seed, precision, time_limit, jobs

    def _loaded(self) -> tuple[Model, list[Output]]:
        """The model, and the outputs that y holds: all but those that only feed another."""
        model = self.model
        if not isinstance(model, Model):
            model = api.parse(model) if isinstance(model, str) and "\n" in model else api.load(model)
        hidden = {output.name for output, law in model.scored if not law.stated} & intermediates(model)
        model = unobserved(model, hidden)
        return model, [output for output, _ in model.scored]

    def _fit(self, model: Model, X: Any, y: Array) -> None:
        names = [output.name for output, _ in model.scored]
        if y.ndim not in (1, 2) or y.size != len(y) * len(names):
            raise ValueError(f"y must have {count(len(names), 'column')} ({listing(names)}), not the shape {y.shape}")
        self.n_features_in_ = np.shape(X)[-1] if np.ndim(X) else 0
        self._columns = _column_names(model, X)
        self.__dict__.pop("feature_names_in_", None)
        if _is_named(X):
            self.feature_names_in_ = np.array(self._columns, dtype=object)
        # Under names that no column of X can have.
        outputs = tuple(replace(output, column=Ref(f"y: {output.name}"), levels=()) for output in model.outputs)
        data = self._data(X) | {
            f"y: {name}": column for name, column in zip(names, y.reshape(len(y), -1).T, strict=True)
        }
        model = replace(model, outputs=outputs)
        _require_complete(bind([model], data).cases[0], len(y))
        self.fit_ = api.fit(
            model, data, seed=self.seed, precision=self.precision, time_limit=self.time_limit, jobs=self.jobs
        )
        self.log_evidence_ = self.fit_.log_evidence
        if self.fit_.status != "ok":
            warnings.warn(
                self.fit_.warnings[0], require("sklearn.exceptions", "sklearn").ConvergenceWarning, stacklevel=3
            )

    def _data(self, X: Any) -> dict[str, Any]:
        if _is_named(X):
            return {name: X[name] for name in X.columns}
        table = np.asarray(X)
        if table.ndim != 2 or table.shape[1] != len(self._columns):
            wanted = f"{count(len(self._columns), 'column')} ({listing(self._columns)})"
            raise ValueError(f"X must be rows by {wanted}, but its shape is {table.shape}")
        return dict(zip(self._columns, table.T, strict=True))

    def _means(self, X: Any) -> Array:
        """Outputs by rows, averaged over the posterior."""
        require("sklearn.utils.validation", "sklearn").check_is_fitted(self, "fit_")
        model = self.fit_._case.model
        (seen,) = select([(read_table(self._data(X)), model.inputs)]).observations
        _require_complete(Case(model, seen), len(X))
        return fitted_means(self.fit_, seen)


def _is_named(X: Any) -> bool:
    return hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)


def _column_names(model: Model, X: Any) -> list[str]:
    """An array's columns are those of the inputs in the order declared: all of them, or those that are used."""
    if _is_named(X):
        return list(X.columns)
    declared, used = (
        list(dict.fromkeys(references(*(variable.column for variable in inputs))))
        for inputs in (model.inputs, essential(model).inputs)
    )
    return used if np.shape(X)[1:] == (len(used),) else declared


def _require_complete(case: Case, rows: int) -> None:
    missing = np.setdiff1d(np.arange(rows), case.observations.rows)
    if len(missing):
        raise ValueError(
            f"a value is missing in {rows_phrase(missing.tolist())}: fill it in first, as SimpleImputer does"
        )


class FuzzyRegressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """Predicts the posterior mean. `model` is a Model, a file's path, or the text of a model."""

    def fit(self, X: Any, y: Any) -> Self:
        self._fit(self._loaded()[0], X, np.asarray(y, dtype=float))
        return self

    def predict(self, X: Any) -> Array:
        means = self._means(X)
        return means[0] if len(means) == 1 else means.T


class FuzzyClassifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """For two classes. The model's one output needs a bernoulli likelihood."""

    def fit(self, X: Any, y: Any) -> Self:
        model, outputs = self._loaded()
        if [law.family.is_binary for _, law in model.scored] != [True]:
            name = outputs[0].name if outputs else "y"
            raise ValueError(f"a classifier needs one output with a yes/no likelihood: LIKELIHOOD {name} ~ bernoulli")
        y = np.asarray(y).reshape(len(y), -1).squeeze(axis=1)
        classes = np.unique(y)
        if len(classes) != 2:
            raise ValueError(f"y must hold two classes, not {len(classes)}")
        # The output is the chance of the second of its LEVELS, or else of the second class.
        first_is_yes = [fold(str(classes[0]))] == [fold(level) for level in outputs[0].levels[1:]]
        self.classes_, self._yes = classes, int(not first_is_yes)
        self._fit(model, X, (y == classes[self._yes]).astype(float))
        return self

    def predict_proba(self, X: Any) -> Array:
        chance = np.clip(self._means(X)[0], 0.0, 1.0)
        return np.column_stack([1 - chance, chance] if self._yes else [chance, 1 - chance])

    def predict(self, X: Any) -> Any:
        chances = self.predict_proba(X)
        return self.classes_[chances.argmax(axis=1)]
