"""Small training sets of every kind, with brute-force oracles for the inspection functions."""

from dataclasses import dataclass, field

import bosky
import numpy as np
import pandas as pd
import scipy.sparse
from bosky._caching import cached_property

ROW_COUNT = 45


@dataclass
class Case:
    X: object
    y: np.ndarray
    parameters: dict = field(default_factory=dict)
    sample_weight: np.ndarray | None = None
    groups: np.ndarray | None = None

    @property
    def is_regression(self):
        return self.y.dtype.kind == "f"

    @property
    def fit_arguments(self):
        return self.X, self.y, self.sample_weight, self.groups

    @property
    def weights(self):
        return np.ones(len(self.y)) if self.sample_weight is None else self.sample_weight

    @property
    def unfitted_forest(self):
        estimator_class = (
            bosky.RandomForestRegressor if self.is_regression else bosky.RandomForestClassifier
        )
        return estimator_class(**{"n_estimators": 8, "random_state": 0} | self.parameters)

    @cached_property
    def forest(self):
        return self.unfitted_forest.fit(*self.fit_arguments)

    @cached_property
    def oob_mask(self):
        """Whether each row is out of bag, of shape (n_trees, n_rows)."""
        units = np.arange(len(self.y)) if self.groups is None else self.groups
        return np.array([~np.isin(units, units[bag]) for bag in self.forest.estimators_samples_])

    @cached_property
    def target_matrix(self):
        """The one-hot encoded classes, or the regression targets with one column per output."""
        if self.is_regression:
            return self.y.reshape(len(self.y), -1)
        return (self.y[:, np.newaxis] == self.forest.classes_).astype(float)

    def predict_matrix(self, predictor, X):
        """Predict with a forest or a tree, in the layout of `target_matrix`."""
        model = predictor.model_
        predictions = model.predict(X) if self.is_regression else model.predict_proba(X)
        return predictions.reshape(len(predictions), -1)

    def compute_losses(self, predictions, rows=slice(None)):
        """Compute each row's squared error or zero-one loss."""
        if self.is_regression:
            return ((predictions - self.target_matrix[rows]) ** 2).mean(axis=1)
        return (predictions.argmax(axis=1) != self.target_matrix[rows].argmax(axis=1)).astype(float)

    @property
    def scoring(self):
        return "neg_mean_squared_error" if self.is_regression else "accuracy"


def _make_cases():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROW_COUNT, 4))
    target = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=ROW_COUNT) / 3
    labels = np.array(["low", "middle", "high"])[np.digitize(target, [-0.5, 0.5])]
    X_missing = np.where(rng.random(X.shape) < 0.2, np.nan, X)
    frame = pd.DataFrame(
        {
            "size": X_missing[:, 0],
            "colour": np.where(np.isnan(X_missing[:, 1]), None, (X[:, 1] * 2).round().astype(str)),
            "when": pd.to_datetime(10**18 + (X[:, 2] * 100).astype(int)),
            "constant": 1.0,
        }
    )
    weights = rng.integers(0, 4, ROW_COUNT).astype(float)
    groups = rng.integers(12, size=ROW_COUNT)
    return {
        "classes": Case(X, labels),
        "numbers": Case(X, target),
        "mixed leaves": Case(X_missing, labels, {"min_samples_leaf": 4}),
        "frame": Case(frame, target),
        "closer than float32": Case(1e9 + (X * 20).round(), target),
        "sparse": Case(
            scipy.sparse.csr_array(np.where(abs(X_missing) < 0.6, 0, X_missing)), labels
        ),
        "two outputs": Case(X, np.column_stack([target, 10 * X[:, 3]])),
        "weights": Case(X, target, sample_weight=weights),
        "class weights": Case(X, labels, {"class_weight": {"low": 3, "middle": 1, "high": 1}}),
        "groups": Case(X, labels, groups=groups),
        "groups and weights": Case(X, target, sample_weight=weights, groups=groups),
    }


CASES = _make_cases()


def make_high_cardinality_noise(seed):
    """Make a binary column that equals y in 80% of rows, and noise of increasing cardinality."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"signal": rng.integers(2, size=1000), "continuous": rng.normal(size=1000)})
    for cardinality in (2, 10, 100):
        X[f"{cardinality} values"] = rng.integers(cardinality, size=1000)
    return X, X["signal"].to_numpy() ^ (rng.random(1000) < 0.2)
