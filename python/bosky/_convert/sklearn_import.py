"""Imports a fitted scikit-learn forest or tree."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.tree import BaseDecisionTree
from sklearn.utils.validation import check_is_fitted

from bosky import _core
from bosky._data.labels import to_model_labels

_SUPPORTED_CLASSES = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.IsolationForest,
    ensemble.RandomTreesEmbedding,
    BaseDecisionTree,
)
_PREDICTION_METHODS = {"predict", "predict_proba", "score_samples", "decision_function", "apply"}
_DTYPE_BY_ATTRIBUTE = {
    "children_left": np.int64,
    "children_right": np.int64,
    "feature": np.int64,
    "threshold": np.float64,
    "missing_go_to_left": np.bool_,
    "n_node_samples": np.int64,
    "weighted_n_node_samples": np.float64,
    "impurity": np.float64,
}


def import_forest(forest: Any) -> _core.Model:
    """Convert `forest` to a core model. `bosky.from_sklearn` documents what is supported."""
    if not isinstance(forest, _SUPPORTED_CLASSES):
        raise TypeError(
            "forest must be a random, extra-trees or isolation forest, a random-trees "
            f"embedding or a tree, not {type(forest).__name__}"
        )
    _check_standard_prediction(forest)
    check_is_fitted(forest)
    trees = getattr(forest, "estimators_", [forest])
    if any(
        getattr(estimator, "is_categorical_", None) is not None for estimator in (forest, *trees)
    ):
        raise ValueError(
            "forest was fitted with categorical_features, which from_sklearn does not support; "
            "fit a bosky forest instead"
        )
    names = getattr(forest, "feature_names_in_", None)
    schema = _core.Schema(forest.n_features_in_, None if names is None else list(names))
    arrays = (_extract_tree_arrays(forest, index, tree) for index, tree in enumerate(trees))
    return _core.import_trees(schema, arrays, **_get_task_arguments(forest))


def _check_standard_prediction(forest: Any) -> None:
    """Reject a subclass that overrides prediction, since its trees do not determine its output."""
    for base in type(forest).__mro__:
        overridden = sorted(_PREDICTION_METHODS & vars(base).keys())
        if overridden and base.__module__.partition(".")[0] != "sklearn":
            raise TypeError(
                f"{base.__module__}.{base.__name__} overrides {', '.join(overridden)}, so an "
                "import of its trees could predict differently. Fit scikit-learn's own class, or "
                "bosky's."
            )


def _get_task_arguments(forest: Any) -> dict[str, Any]:
    if isinstance(forest, ensemble.IsolationForest):
        return {"isolation_params": (forest.max_samples_, forest.offset_)}
    if isinstance(forest, ensemble.RandomTreesEmbedding):
        return {}
    if is_classifier(forest):
        outputs = [forest.classes_] if forest.n_outputs_ == 1 else forest.classes_
        return {"classes": list(map(to_model_labels, outputs))}
    return {"output_count": forest.n_outputs_}


def _extract_tree_arrays(forest: Any, index: int, estimator: Any) -> dict[str, Any]:
    tree = estimator.tree_
    arrays: dict[str, Any] = {
        name: np.array(getattr(tree, name), dtype) for name, dtype in _DTYPE_BY_ATTRIBUTE.items()
    }
    if tree.n_features != forest.n_features_in_:
        # This isolation tree was fitted on a column subset, and `feature` indexes that subset.
        arrays["feature"] = forest.estimators_features_[index].astype(np.int64)[
            arrays["feature"].clip(0)
        ]
    # `tree.value` pads every output to `max_n_classes`.
    is_class = np.arange(tree.max_n_classes) < tree.n_classes[:, None]
    return arrays | {
        "value": tree.value[:, is_class].ravel(),
        "criterion": estimator.criterion,
        "clipped": estimator.monotonic_cst is not None,
    }
