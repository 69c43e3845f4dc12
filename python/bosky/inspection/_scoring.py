"""The `scoring` parameter, and access to the core's loss computations."""

from bosky import _core
from bosky._fit import Dataset
from bosky._model import Model

# The name of the loss that corresponds to each supported scikit-learn scorer.
_LOSS_NAMES = {
    "accuracy": "error rate",
    "balanced_accuracy": "balanced error rate",
    "neg_brier_score": "Brier score",
    "neg_log_loss": "log loss",
    "r2": "1 - R²",
    "neg_mean_squared_error": "mean squared error",
    "neg_mean_absolute_error": "mean absolute error",
}


def resolve_scoring(scoring: str | None, default: str) -> tuple[str, str]:
    """Validate `scoring`, and return the scorer's name and the name of its loss."""
    if scoring is None:
        scoring = default
    if not isinstance(scoring, str) or scoring not in _LOSS_NAMES:
        raise ValueError(f"scoring must be one of {list(_LOSS_NAMES)}, got {scoring!r}.")
    return scoring, _LOSS_NAMES[scoring]


def create_evaluator(model: Model, dataset: Dataset) -> _core.Evaluator:
    """Create the core object that computes the losses of `model` on `dataset`."""
    return _core.Evaluator(model._core, dataset.training_set, dataset.sample_weight, model.n_jobs)
