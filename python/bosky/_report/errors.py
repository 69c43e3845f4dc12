"""The section on prediction errors: confusion matrix and calibration, or residuals."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bosky._evaluation import Evaluation
from bosky._report.charts import (
    CalibrationCurve,
    plot_calibration,
    plot_predictions,
    plot_residuals,
)
from bosky._report.context import ReportContext
from bosky._report.formatting import format_value

# All less frequent classes share one row and one column of the confusion matrix.
_MAX_MATRIX_CLASSES = 12
_MAX_LISTED_CLASSES = 50
_CALIBRATION_BIN_COUNT = 10
# A calibration bin with fewer rows is omitted, because its frequency is too noisy.
_MIN_BIN_ROWS = 10


class ClassScore(NamedTuple):
    label: str
    row_count: int
    recall: float
    precision: float


def build_errors_section(context: ReportContext) -> dict[str, Any]:
    """Build the confusion matrix, class scores and calibration, or a regressor's residuals."""
    evaluations, classes = context.evaluations, context.evaluations[0].classes
    if classes is None:
        return {
            "residuals": [
                _summarize_residuals(evaluation, context.target_name) for evaluation in evaluations
            ]
        }
    is_binary = evaluations[0].outputs.shape[1] == 2
    curves = [_compute_calibration(evaluation, is_binary=is_binary) for evaluation in evaluations]
    event = f"“{format_value(classes[1])}”" if is_binary else "the predicted class"
    return {
        "tables": [
            _compute_confusion_matrix(evaluation) | _compute_class_scores(evaluation)
            for evaluation in evaluations
        ],
        "calibration": plot_calibration(curves, event),
    }


def _summarize_residuals(evaluation: Evaluation, target_name: str) -> dict[str, Any]:
    absolute_errors = np.abs(evaluation.y_pred - evaluation.y_true)
    median, percentile_90 = np.quantile(
        absolute_errors, [0.5, 0.9], weights=evaluation.weights, method="inverted_cdf"
    )
    return {
        "kind": evaluation.kind,
        "median": median,
        "percentile_90": percentile_90,
        "charts": [plot_predictions(evaluation, target_name), plot_residuals(evaluation)],
    }


def _select_frequent_classes(evaluation: Evaluation, max_count: int) -> NDArray[np.intp]:
    class_weights = evaluation.sum_class_weights(evaluation.y_true)
    return np.sort(np.argsort(-class_weights, kind="stable")[:max_count])


def _compute_confusion_matrix(evaluation: Evaluation) -> dict[str, Any]:
    classes = evaluation.classes or []
    named_classes = _select_frequent_classes(evaluation, _MAX_MATRIX_CLASSES)
    names = [format_value(classes[index]) for index in named_classes]
    if len(named_classes) < len(classes):
        names.append(f"{len(classes) - len(named_classes):,} more")
    size, matrix_indices = len(names), np.full(len(classes), len(named_classes))
    matrix_indices[named_classes] = np.arange(len(named_classes))
    flat_indices = matrix_indices[evaluation.y_true] * size + matrix_indices[evaluation.y_pred]
    counts = np.bincount(flat_indices, minlength=size**2).reshape(size, size)
    return {
        "kind": evaluation.kind,
        "names": names,
        "named_count": len(named_classes),
        "counts": counts.tolist(),
        "fractions": (counts / counts.sum(axis=1, keepdims=True).clip(1)).tolist(),
    }


def _compute_class_scores(evaluation: Evaluation) -> dict[str, Any]:
    classes, y_true, y_pred = evaluation.classes or [], evaluation.y_true, evaluation.y_pred
    true_positives = evaluation.sum_class_weights(y_true, y_pred == y_true)
    with np.errstate(invalid="ignore"):
        recalls = true_positives / evaluation.sum_class_weights(y_true)
        precisions = true_positives / evaluation.sum_class_weights(y_pred)
    counts = np.bincount(y_true, minlength=len(classes))
    scores = [
        ClassScore(format_value(classes[index]), counts[index], recalls[index], precisions[index])
        for index in _select_frequent_classes(evaluation, _MAX_LISTED_CLASSES)
    ]
    return {"class_scores": scores, "omitted_count": len(classes) - len(scores)}


def _compute_calibration(evaluation: Evaluation, *, is_binary: bool) -> CalibrationCurve:
    """Compute the calibration of the second of two classes, or else of the predicted class."""
    probabilities = evaluation.outputs[:, 1] if is_binary else evaluation.outputs.max(axis=1)
    outcomes = evaluation.y_true == (1 if is_binary else evaluation.y_pred)
    bin_count = _CALIBRATION_BIN_COUNT
    bin_indices = np.minimum(probabilities * bin_count, bin_count - 1).astype(np.intp)
    row_counts = np.bincount(bin_indices)
    is_kept = row_counts >= min(_MIN_BIN_ROWS, row_counts.max())
    weight_sums, predicted_sums, observed_sums = (
        np.bincount(bin_indices, evaluation.weights * values)[is_kept]
        for values in (1, probabilities, outcomes)
    )
    return CalibrationCurve(
        evaluation.kind, predicted_sums / weight_sums, observed_sums / weight_sums
    )
