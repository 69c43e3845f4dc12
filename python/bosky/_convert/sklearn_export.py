"""Exports a model as a scikit-learn forest."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn import ensemble
from sklearn.preprocessing import OneHotEncoder

from bosky import _core
from bosky._data.labels import to_label_array
from bosky._float32 import TreeArrays, check_float32_safe

#: The `tree_` attribute for each field of scikit-learn's node records.
_ATTRIBUTE_BY_NODE_FIELD = {
    "left_child": "children_left",
    "right_child": "children_right",
    "feature": "feature",
    "threshold": "threshold",
    "impurity": "impurity",
    "n_node_samples": "n_node_samples",
    "weighted_n_node_samples": "weighted_n_node_samples",
    "missing_go_to_left": "missing_go_to_left",
}


def to_sklearn(model: _core.Model) -> Any:
    """Return a fitted scikit-learn forest with the trees of `model`."""
    schema = model.schema
    _check_numeric_schema(schema)
    trees = [_core.export_tree_arrays(model, index) for index in range(model.tree_count)]
    check_float32_safe(trees, schema, "export with to_onnx(), which keeps float64")
    criteria, depths = zip(*_core.get_tree_summaries(model), strict=True)
    forest = _fit_template_forest(model, criteria[0])
    template = forest.estimators_[0]
    forest.estimators_ = [
        _copy_with_nodes(template, arrays, _core.compute_node_values(model, index), depth)
        for index, (arrays, depth) in enumerate(zip(trees, depths, strict=True))
    ]
    forest.n_estimators = model.tree_count
    if schema.names is not None:
        forest.feature_names_in_ = np.array(schema.names, dtype=object)
    if classes := list(map(to_label_array, model.classes or ())):
        forest.classes_ = classes[0] if len(classes) == 1 else classes
    elif model.task == "embedding":
        _set_embedding_attributes(forest)
    elif (isolation_params := model.isolation_params) is not None:
        _set_isolation_attributes(forest, *isolation_params)
    # scikit-learn and forestci would otherwise regenerate bags from each tree's `random_state`,
    # and those would differ from the bags that the trees were grown on.
    forest.bootstrap = False
    del forest._n_samples
    return forest


def _check_numeric_schema(schema: _core.Schema) -> None:
    for column, spec in schema.encoded_columns.items():
        name = schema.names[column] if schema.names else column
        raise ValueError(
            f"column {name!r} is of kind {spec['kind']!r}, but scikit-learn's trees support only "
            "kind 'number'; use to_onnx() or save()"
        )
    if codes := schema.missing_codes:
        raise ValueError(
            f"the model reads {codes} as missing values, which scikit-learn's trees do not "
            "support; use to_onnx() or save()"
        )


def _fit_template_forest(model: _core.Model, criterion: str) -> Any:
    """Fit one tree on dummy data shaped like `model`, to set scikit-learn's private attributes."""
    class_counts = [len(classes) for classes in model.classes or ()] or [1] * model.output_count
    # Each class occurs twice, or scikit-learn warns that `y` may be a regression target.
    y = np.arange(2 * max(class_counts))[:, None] % class_counts
    X = scipy.sparse.csr_array((len(y), len(model.schema)), dtype=np.float32)
    if model.task == "isolation":
        return ensemble.IsolationForest(n_estimators=1, random_state=0).fit(X)
    if model.task == "embedding":
        return ensemble.RandomTreesEmbedding(1, random_state=0).fit(X)
    is_classifier = model.task == "classification"
    cls = ensemble.RandomForestClassifier if is_classifier else ensemble.RandomForestRegressor
    forest = cls(1, criterion=criterion, random_state=0)
    return forest.fit(X, 1 + (y.ravel() if model.output_count == 1 else y))


def _copy_with_nodes(
    template: Any, arrays: TreeArrays, node_values: NDArray[Any], depth: int
) -> Any:
    """Copy the tree estimator `template`, and replace its nodes through the pickle protocol."""
    tree_class, arguments, state = template.tree_.__reduce__()
    node_count = len(arrays["feature"])
    nodes = np.zeros(node_count, dtype=state["nodes"].dtype)
    for field, attribute in _ATTRIBUTE_BY_NODE_FIELD.items():
        nodes[field] = arrays[attribute]
    if "split_kind" in (nodes.dtype.names or ()):  # Added in scikit-learn 1.10.
        nodes["split_kind"][nodes["left_child"] < 0] = state["nodes"]["split_kind"][0]
    values = np.zeros((node_count, *state["values"].shape[1:]))
    is_class = np.arange(values.shape[2]) < template.tree_.n_classes[:, None]
    values[:, is_class] = node_values
    estimator = copy.copy(template)
    estimator.tree_ = tree_class(*arguments)
    estimator.tree_.__setstate__(
        {"max_depth": depth, "node_count": node_count, "nodes": nodes, "values": values}
    )
    return estimator


def _set_embedding_attributes(forest: Any) -> None:
    leaves = [np.flatnonzero(tree.tree_.children_left < 0) for tree in forest.estimators_]
    first_leaves = [tree_leaves[0] for tree_leaves in leaves]
    forest.one_hot_encoder_ = OneHotEncoder(categories=leaves).fit([first_leaves])
    forest._n_features_out = sum(map(len, leaves))


def _set_isolation_attributes(forest: Any, sample_size: int, offset: float) -> None:
    forest.offset_ = offset
    forest.max_samples_ = forest._max_samples = sample_size
    forest.estimators_features_ *= forest.n_estimators
    trees = [estimator.tree_ for estimator in forest.estimators_]
    # A bosky leaf stores the total path length, which scikit-learn computes as
    # _decision_path_lengths + _average_path_length_per_tree - 1.
    forest._decision_path_lengths = [tree.compute_node_depths() for tree in trees]
    forest._average_path_length_per_tree = [
        tree.value.ravel() - (depths - 1)
        for tree, depths in zip(trees, forest._decision_path_lengths, strict=True)
    ]
