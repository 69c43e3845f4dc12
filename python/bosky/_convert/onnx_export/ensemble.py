"""Encodes trees as the attributes of ONNX's TreeEnsemble operator."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bosky._convert.onnx_export.graph import ML_DOMAIN, GraphBuilder, to_tensor
from bosky._convert.onnx_export.inputs import FeatureMatrix


class EnsembleBuilder:
    """Builds a TreeEnsemble, in which each leaf adds one weight to one target."""

    def __init__(self, features: FeatureMatrix) -> None:
        self._features = features
        self._attribute_chunks: defaultdict[str, list[NDArray[Any]]] = defaultdict(list)
        self._roots: list[int] = []
        self.split_count = self._leaf_count = 0

    def add_tree(
        self, tree_index: int, tree: dict[str, Any], values: NDArray[Any], first_target: int = 0
    ) -> None:
        """Add a tree in which leaf `i` adds `values[i, j]` to target `first_target + j`.

        An ONNX leaf has one value, so a tree with several values per leaf needs several copies.
        Copy k holds each leaf's k-th nonzero value and omits the subtrees that have none, which
        keeps the copies small when most leaves are pure.
        """
        is_leaf = tree["children_left"] < 0
        subtree_ends = _compute_subtree_ends(tree["children_right"])
        nodes, columns = np.nonzero((values != 0) & is_leaf[:, None])
        ranks = np.arange(len(nodes)) - np.searchsorted(nodes, nodes)
        for rank in range(ranks.max(initial=0) + 1):
            leaves, leaf_columns = nodes[ranks == rank], columns[ranks == rank]
            weights, targets = np.zeros(len(values)), np.full(len(values), first_target)
            weights[leaves] = values[leaves, leaf_columns]
            targets[leaves] += leaf_columns
            nonzero_counts = np.concatenate([[0], np.cumsum(weights != 0)])
            is_split = ~is_leaf & (nonzero_counts[subtree_ends] > nonzero_counts[:-1])
            self._add_copy(tree_index, tree, is_split, weights, targets)

    def _add_copy(
        self,
        tree_index: int,
        tree: dict[str, Any],
        is_split: NDArray[np.bool_],
        weights: NDArray[np.float64],
        targets: NDArray[np.intp],
    ) -> None:
        chunks, splits = self._attribute_chunks, np.flatnonzero(is_split)
        branches = {"true": tree["children_left"][splits], "false": tree["children_right"][splits]}
        if not len(splits):
            # The operator requires a split at the root, so both branches get the leaf's weight.
            splits = np.array([0])
            branches = dict.fromkeys(branches, splits)
        split_ids = self.split_count + np.cumsum(is_split) - 1
        if is_split[branches["true"][0]] != is_split[branches["false"][0]]:
            # onnxruntime 1.21 to 1.23 read a root with equal child IDs as a leaf, even if one is a
            # leaf ID and the other a split ID. Unused leaves make the leaf ID the larger one.
            self._add_leaves(*np.zeros((2, max(0, self.split_count + 2 - self._leaf_count))))
        for branch, children in branches.items():
            is_leaf = ~is_split[children]
            leaf_ids = self._leaf_count + np.cumsum(is_leaf) - 1
            child_ids = np.where(is_leaf, leaf_ids, split_ids[children])
            chunks[f"nodes_{branch}leafs"].append(is_leaf)
            chunks[f"nodes_{branch}nodeids"].append(child_ids)
            self._add_leaves(weights[children[is_leaf]], targets[children[is_leaf]])
        _, offsets, is_per_tree = self._features
        columns = tree["feature"][splits].clip(0)
        chunks["nodes_featureids"].append(offsets[columns] + tree_index * is_per_tree[columns])
        chunks["nodes_splits"].append(tree["threshold"][splits])
        chunks["nodes_missing_value_tracks_true"].append(tree["missing_go_to_left"][splits])
        self._roots.append(self.split_count)
        self.split_count += len(splits)

    def _add_leaves(self, weights: NDArray[Any], targets: NDArray[Any]) -> None:
        self._attribute_chunks["leaf_weights"].append(weights)
        self._attribute_chunks["leaf_targetids"].append(targets)
        self._leaf_count += len(weights)

    def add_operator(self, graph: GraphBuilder, target_count: int) -> str:
        """Add the operator to `graph`, and return its output: sums of shape (rows, targets)."""
        arrays = {name: np.concatenate(chunks) for name, chunks in self._attribute_chunks.items()}
        tensors = {name: to_tensor(arrays.pop(name)) for name in ("leaf_weights", "nodes_splits")}
        return graph.add_node(
            "TreeEnsemble",
            self._features.tensor_name,
            domain=ML_DOMAIN,
            n_targets=target_count,
            tree_roots=self._roots,
            nodes_modes=to_tensor(np.zeros(self.split_count, np.uint8)),  # 0 is BRANCH_LEQ.
            **tensors,
            **{name: values.astype(np.int64).tolist() for name, values in arrays.items()},
        )


def _compute_subtree_ends(children_right: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the exclusive end of each node's subtree in preorder, by pointer jumping."""
    rightmost = np.where(children_right < 0, np.arange(len(children_right)), children_right)
    while not np.array_equal(rightmost, next_rightmost := rightmost[rightmost]):
        rightmost = next_rightmost
    return rightmost + 1
