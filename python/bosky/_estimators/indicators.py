"""Sparse indicator matrices of nodes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config

from bosky import _core


def build_indicator_matrix(
    indptr: NDArray[Any], indices: NDArray[Any], column_count: int, dtype: type
) -> Any:
    """Return a CSR matrix of ones, in the class that scikit-learn's `sparse_interface` selects."""
    matrix = sparse.csr_matrix(
        (np.ones(len(indices), dtype), indices, indptr), shape=(len(indptr) - 1, column_count)
    )
    return sparse.csr_array(matrix) if get_config()["sparse_interface"] == "sparray" else matrix


def compute_decision_paths(model: _core.Model, table: _core.Table, n_jobs: int | None) -> Any:
    """Return a rows x nodes indicator of the nodes that each row visits, over all trees."""
    indptr, nodes = _core.compute_decision_path(model, table, n_jobs)
    return build_indicator_matrix(
        indptr.view(np.int64), nodes.view(np.int64), model.node_count, np.intp
    )
