"""A benchmark case: a dataset, and an estimator with scikit-learn's parameters."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

CLASSIFIER = "RandomForestClassifier"
REGRESSOR = "RandomForestRegressor"


@dataclass(frozen=True)
class Dataset:
    X: Any
    y: np.ndarray
    X_test: Any
    y_test: np.ndarray
    weights: np.ndarray | None = None

    @classmethod
    def split_rows(cls, X: Any, y: np.ndarray, row_count: int) -> "Dataset":
        """Use the first `row_count` rows for training, and hold out the rest."""
        return cls(X[:row_count], y[:row_count], X[row_count:], y[row_count:])

    def map_tables(self, convert: Callable[[Any], Any]) -> "Dataset":
        return replace(self, X=convert(self.X), X_test=convert(self.X_test))

    def subsample(self, row_count: int) -> "Dataset":
        """Take about `row_count` evenly spaced rows, because the table may be sorted by target."""
        training, test = (
            slice(None, None, max(len(y) // row_count, 1)) for y in (self.y, self.y_test)
        )
        weights = None if self.weights is None else self.weights[training]
        return Dataset(
            self.X[training], self.y[training], self.X_test[test], self.y_test[test], weights
        )

    def encode_categories(self) -> "Dataset":
        """Replace levels with integer codes, for libraries without categorical support."""
        return (
            self.map_tables(encode_frame_categories) if isinstance(self.X, pd.DataFrame) else self
        )


def encode_frame_categories(frame: pd.DataFrame) -> pd.DataFrame:
    columns = frame.select_dtypes("category").items()
    return frame.assign(
        **{name: column.cat.codes.where(column.notna()) for name, column in columns}
    )


@dataclass(frozen=True)
class Case:
    name: str
    load_data: Callable[[], Dataset]
    estimator_name: str
    tree_count: int
    parameters: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_classifier(self) -> bool:
        return self.estimator_name.endswith("Classifier")

    def compute_score(self, y_true: np.ndarray, y_pred: Any) -> float | None:
        """Compute accuracy, R² or an isolation forest's AUC. An embedding has no score."""
        if self.is_classifier:
            return accuracy_score(y_true.ravel(), np.ravel(y_pred))
        if self.estimator_name.endswith("Regressor"):
            return r2_score(y_true, y_pred)
        if self.estimator_name == "IsolationForest":
            return roc_auc_score(y_true == np.bincount(y_true).argmax(), y_pred)
        return None
