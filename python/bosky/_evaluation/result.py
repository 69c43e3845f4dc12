"""The result of an evaluation: predictions, targets, and metrics with their baselines."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from bosky._caching import cached_property
from bosky._data.targets import FloatArray

EvaluationKind = Literal["out-of-bag", "held-out"]

# The keys of `Evaluation.losses` for each task.
SCORERS_BY_TASK = {
    "classification": ("accuracy", "balanced_accuracy", "neg_brier_score"),
    "regression": ("neg_mean_squared_error", "neg_mean_absolute_error"),
}


class Metric(NamedTuple):
    """One score. Its value is NaN if it is undefined for the evaluated rows."""

    key: str
    name: str
    value: float
    baseline: float
    """The score of a constant prediction: the mean, the majority class or the class frequencies."""
    description: str


class MeanLoss(NamedTuple):
    """The loss of the predictions and of a constant, for the targets divided by `target_scale`."""

    value: float
    baseline: float
    target_scale: float


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The predictions and targets of the input rows that have a prediction and positive weight."""

    kind: EvaluationKind
    row_indices: NDArray[np.intp]
    """The indices of the scored rows among the input rows."""
    y_true: NDArray[Any]
    """Regression targets, or indices into `classes`."""
    outputs: FloatArray
    """Predicted values, or probabilities of shape (n_rows, n_classes)."""
    weights: FloatArray
    classes: list[Any] | None
    """The forest's class labels, followed by any labels that only the input rows have."""
    n_unscored: int
    """The number of rows that are in every bag, and so have no out-of-bag prediction."""
    losses: Mapping[str, MeanLoss]
    """The core's losses, keyed by the names of scikit-learn's scorers."""

    @property
    def n_rows(self) -> int:
        return len(self.y_true)

    @property
    def n_unseen(self) -> int:
        """The number of rows whose class is absent from training. They count as errors."""
        return 0 if self.classes is None else int(np.sum(self.y_true >= self.outputs.shape[1]))

    @cached_property
    def y_pred(self) -> NDArray[Any]:
        """The predictions, in the same encoding as `y_true`."""
        return self.outputs if self.classes is None else self.outputs.argmax(axis=1)

    @cached_property
    def true_class_probabilities(self) -> FloatArray:
        """The predicted probability of each row's true class."""
        is_known = self.y_true < self.outputs.shape[1]
        return np.asarray(self.outputs[np.arange(self.n_rows), self.y_true * is_known] * is_known)

    @property
    def baseline(self) -> str:
        """A description of the constant prediction."""
        if self.classes is None:
            return "a constant prediction of the average"
        majority_class = self.classes[self.sum_class_weights(self.y_true).argmax()]
        return f"a constant prediction of {majority_class!r}"

    @cached_property
    def metrics(self) -> list[Metric]:
        """The scores, starting with the one that the estimator's `score` method returns."""
        if self.classes is None:
            return self._compute_regression_metrics()
        return self._compute_classification_metrics()

    def describe(self) -> dict[str, Any]:
        """Return the scores as a JSON-serializable dict, with None for undefined values."""
        return {
            "kind": self.kind,
            "n_rows": self.n_rows,
            "n_unscored": self.n_unscored,
            "n_unseen": self.n_unseen,
            "baseline": self.baseline,
            "metrics": {
                metric.key: {
                    "value": _to_json_number(metric.value),
                    "baseline": _to_json_number(metric.baseline),
                }
                for metric in self.metrics
            },
        }

    def sum_class_weights(self, class_indices: NDArray[Any], mask: Any = True) -> FloatArray:
        """Sum the weights of the rows in `mask`, grouped by `class_indices`."""
        sums = np.bincount(class_indices, self.weights * mask, len(self.classes or ()))
        return sums.astype(np.float64)

    def _compute_regression_metrics(self) -> list[Metric]:
        squared = self.losses["neg_mean_squared_error"]
        absolute = self.losses["neg_mean_absolute_error"]
        scale, is_constant = squared.target_scale, self.y_true.min() == self.y_true.max()
        return [
            Metric(
                "r2",
                "R²",
                math.nan if is_constant else 1 - squared.value / squared.baseline,
                0.0,
                "The fraction of the target's variance that the forest explains. 1 is perfect.",
            ),
            Metric(
                "mae",
                "mean absolute error",
                scale * absolute.value,
                scale * absolute.baseline,
                "The average size of the error, in the target's units. Lower is better.",
            ),
            Metric(
                "rmse",
                "root mean squared error",
                scale * math.sqrt(squared.value),
                0.0 if is_constant else scale * math.sqrt(squared.baseline),
                "An average that gives more weight to large errors. Lower is better.",
            ),
        ]

    def _compute_classification_metrics(self) -> list[Metric]:
        error_rate, balanced_error_rate = self.losses["accuracy"], self.losses["balanced_accuracy"]
        brier, class_weights = self.losses["neg_brier_score"], self.sum_class_weights(self.y_true)
        metrics = [
            Metric(
                "accuracy",
                "accuracy",
                1 - error_rate.value,
                1 - error_rate.baseline,
                "The fraction of rows that are classified correctly. Higher is better.",
            ),
            Metric(
                "balanced_accuracy",
                "balanced accuracy",
                1 - balanced_error_rate.value,
                1 - balanced_error_rate.baseline,
                "Accuracy with equal weight for every class, however rare.",
            ),
            Metric(
                "brier",
                "Brier score",
                brier.value,
                brier.baseline,
                "The mean squared error of the predicted probabilities. 0 is perfect.",
            ),
        ]
        if self.outputs.shape[1] == len(class_weights) == np.count_nonzero(class_weights) == 2:
            auc = roc_auc_score(self.y_true == 1, self.outputs[:, 1], sample_weight=self.weights)
            description = (
                "How often two rows of different classes are ranked correctly. 1 is perfect."
            )
            metrics.append(Metric("roc_auc", "ROC AUC", float(auc), 0.5, description))
        return metrics


def _to_json_number(value: float) -> float | None:
    return value if math.isfinite(value) else None
