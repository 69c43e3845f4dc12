"""Evaluation of a forest on out-of-bag or held-out rows."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bosky import _core
from bosky._data.targets import FloatArray
from bosky._evaluation.result import SCORERS_BY_TASK, Evaluation, EvaluationKind, MeanLoss
from bosky._fit import BaggedForest, Dataset
from bosky._inputs import Forest, find_training_data, read_scoring_data, read_training_data
from bosky._model import Model, get_model
from bosky._tuning import predict_nested_out_of_bag
from bosky.inspection._scoring import create_evaluator


def evaluate(
    forest: Forest,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Evaluation:
    """Score any rows: out of bag if they match the training fingerprint, else as held-out rows."""
    model = _get_supported_model(forest)
    dataset = read_scoring_data(forest, X, y, sample_weight, groups)
    if (training_data := find_training_data(forest, dataset)) is None:
        outputs = model._core.predict_mean(dataset.table, model.n_jobs)
        return _create_evaluation("held-out", model, dataset, outputs)
    if not _core.has_bags(model._core):
        raise ValueError(
            "X and y are the training rows, and this forest has no out-of-bag rows, so it cannot "
            "be scored on them. Pass held-out rows."
        )
    return _evaluate_training_data(forest, training_data)


def evaluate_oob(
    forest: Forest,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> Evaluation:
    """Score the out-of-bag predictions of the training rows. Other rows raise a ValueError."""
    _get_supported_model(forest)
    return _evaluate_training_data(forest, read_training_data(forest, X, y, sample_weight, groups))


def evaluate_stored_oob(
    forest: Any, X: Any, y: Any, sample_weight: ArrayLike | None = None
) -> Evaluation:
    """Score the out-of-bag predictions that a fit on `X` and `y` with `oob_score=True` stored."""
    model = _get_supported_model(forest)
    outputs = forest.oob_decision_function_ if model._core.classes else forest.oob_prediction_
    dataset = read_scoring_data(forest, X, y, sample_weight)
    return _create_evaluation("out-of-bag", model, dataset, outputs.reshape(len(outputs), -1))


def has_biased_oob_score(forest: Forest) -> bool:
    """Return whether `forest` was tuned, and lacks the search that a nested score repeats."""
    return _core.is_tuned(get_model(forest)._core) and not hasattr(forest, "tuning_")


def _evaluate_training_data(forest: Forest, dataset: Dataset) -> Evaluation:
    model = get_model(forest)
    if has_biased_oob_score(forest):
        raise ValueError(
            "These are the training rows, whose out-of-bag score selected the parameters of this "
            "tuned model. Evaluate held-out rows, or use the nested score that tuning reported."
        )
    if isinstance(forest, BaggedForest) and hasattr(forest, "tuning_"):
        outputs = predict_nested_out_of_bag(forest, dataset)
    else:
        outputs = dataset.training_set.predict_out_of_bag(model._core, model.n_jobs)
    return _create_evaluation("out-of-bag", model, dataset, outputs)


def _get_supported_model(forest: Forest) -> Model:
    """Return the model of `forest`, which must be a single-output classifier or regressor."""
    model = get_model(forest)
    if model.task not in SCORERS_BY_TASK:
        raise TypeError(
            f"Evaluation requires a classifier or a regressor; this model's task is {model.task}."
        )
    if model.n_outputs != 1:
        raise ValueError(
            f"Evaluation requires a forest with one target; this one has {model.n_outputs}."
        )
    return model


def _create_evaluation(
    kind: EvaluationKind, model: Model, dataset: Dataset, outputs: FloatArray
) -> Evaluation:
    """Score `outputs`, which has one row per row of `dataset` and NaN for unscored rows."""
    weights = np.ones(len(outputs)) if dataset.sample_weight is None else dataset.sample_weight
    is_unscored = np.isnan(outputs[:, 0])
    row_indices = np.flatnonzero(~is_unscored & (weights > 0))
    if not len(row_indices):
        raise ValueError(
            f"No row is out of bag for any of the {model.n_trees} trees, so none can be scored. "
            "Increase the number of trees."
        )
    evaluator, outputs = create_evaluator(model, dataset), np.ascontiguousarray(outputs)
    losses = {
        scorer: MeanLoss(*evaluator.compute_mean_loss(scorer, outputs))
        for scorer in SCORERS_BY_TASK[model.task]
    }
    y_true, classes = np.asarray(dataset.targets.values)[row_indices, 0], None
    if model._core.classes is None:
        outputs = outputs[:, 0]
    else:
        # An estimator's labels may be of any type, whereas the model's are Python scalars.
        known_classes = model._core.classes[0]
        classes = known_classes + (dataset.targets.classes or [])[0][len(known_classes) :].tolist()
        y_true = y_true.astype(np.intp)
    return Evaluation(
        kind=kind,
        row_indices=row_indices,
        y_true=y_true,
        outputs=outputs[row_indices],
        weights=weights[row_indices],
        classes=classes,
        n_unscored=int(is_unscored.sum()),
        losses=losses,
    )
