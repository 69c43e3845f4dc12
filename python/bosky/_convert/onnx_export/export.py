"""Assembles the graph: inputs, the tree ensemble, and the outputs for the model's task."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from bosky import _core
from bosky._convert.onnx_export.ensemble import EnsembleBuilder
from bosky._convert.onnx_export.graph import GraphBuilder
from bosky._convert.onnx_export.inputs import add_inputs
from bosky._convert.onnx_export.limits import check_depth, check_size, count_level_bytes
from bosky._data.labels import to_label_array


def to_onnx(model: _core.Model) -> onnx.ModelProto:
    """Return a graph whose first output is `Model.predict`, or `Model.apply` for an embedding."""
    graph = GraphBuilder()
    check_depth(model)
    level_bytes = count_level_bytes(model)
    # A regression tree is copied for each output.
    copy_count = model.output_count if model.task == "regression" else 1
    check_size(level_bytes, copy_count * (model.node_count // 2))
    ensemble = EnsembleBuilder(add_inputs(graph, model))
    classes = list(map(to_label_array, model.classes or ()))
    # A binary classifier sums only the second class, so that no tree needs a second copy.
    is_binary = list(map(len, classes)) == [2]
    for index in range(model.tree_count):
        tree = _core.export_tree_arrays(model, index)
        if model.task == "embedding":
            node_indices = np.arange(len(tree["feature"]))[:, None]
            ensemble.add_tree(index, tree, node_indices, first_target=index)
        else:
            values = _core.compute_node_values(model, index)
            ensemble.add_tree(index, tree, values[:, 1:] if is_binary else values)
        check_size(level_bytes, ensemble.split_count)

    if model.task == "embedding":
        sums = ensemble.add_operator(graph, model.tree_count)
        leaves = graph.add_node("Cast", sums, to=onnx.TensorProto.INT64)
        graph.add_output("leaves", leaves, np.int64, [model.tree_count])
        return graph.build_model()
    target_count = 1 if is_binary else sum(map(len, classes)) or model.output_count
    sums = ensemble.add_operator(graph, target_count)
    means = graph.add_node("Div", sums, float(model.tree_count))
    if is_binary:
        means = graph.add_node("Concat", graph.add_node("Sub", 1.0, means), means, axis=1)
    if classes:
        _add_classifier_outputs(graph, means, classes)
    elif model.isolation_params is not None:
        path_lengths = graph.add_node("Squeeze", means, [1])
        _add_isolation_outputs(graph, path_lengths, *model.isolation_params)
    elif target_count == 1:
        graph.add_output("value", graph.add_node("Squeeze", means, [1]), np.float64)
    else:
        graph.add_output("value", means, np.float64, [target_count])
    return graph.build_model()


def _add_classifier_outputs(
    graph: GraphBuilder, means: str, classes_by_output: list[NDArray[Any]]
) -> None:
    start = 0
    for output, classes in enumerate(classes_by_output):
        suffix, probabilities = "", means
        if len(classes_by_output) > 1:
            suffix = f"_{output}"
            probabilities = graph.add_node("Slice", means, [start], [start + len(classes)], [1])
            start += len(classes)
        if classes.dtype.kind in "OU":
            classes = classes.astype(str).astype(object)
        indices = graph.add_node("ArgMax", probabilities, axis=1, keepdims=0)
        labels = graph.add_node("Gather", classes, indices)
        graph.add_output(f"label{suffix}", labels, classes.dtype)
        graph.add_output(f"probabilities{suffix}", probabilities, np.float64, [len(classes)])


def _add_isolation_outputs(
    graph: GraphBuilder, path_lengths: str, sample_size: int, offset: float
) -> None:
    """Add score = -0.5 ** (path length / average path length), and the label for `offset`."""
    if average_length := _core.compute_average_path_length(sample_size):
        exponents = graph.add_node("Div", path_lengths, average_length)
        scores = graph.add_node("Neg", graph.add_node("Pow", 0.5, exponents))
    else:  # With `sample_size` 1 every path length is 0, and every score is -0.5.
        scores = graph.add_node("Sub", path_lengths, 0.5)
    is_outlier = graph.add_node("Less", scores, offset)
    graph.add_output("label", graph.add_node("Where", is_outlier, -1, 1), np.int64)
    graph.add_output("score", scores, np.float64)
