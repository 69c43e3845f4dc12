"""Embeddings from the leading eigenvectors of a proximity matrix, using matrix-vector products."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh
from scipy.sparse.linalg import LinearOperator, eigsh

from bosky._data.targets import FloatArray

MatrixVectorProduct = Callable[[FloatArray], FloatArray]
"""A function that multiplies a symmetric matrix by a vector."""

# Up to this size, building the dense matrix takes no more products than the iterative solver.
_MAX_DENSE_ROWS = 100
_TOLERANCE = 1e-7


def compute_classical_scaling(
    multiply: MatrixVectorProduct, row_count: int, component_count: int
) -> FloatArray:
    """Compute the points whose squared distances best approximate 1 - proximity."""

    def multiply_centred(vector: FloatArray) -> FloatArray:
        product = multiply(vector - vector.mean())
        return np.asarray((product - product.mean()) / 2)

    values, vectors = _compute_leading_eigenpairs(multiply_centred, row_count, component_count)
    # The square root would amplify the rounding error of a zero eigenvalue.
    values[values < _TOLERANCE * max(values[0], 1.0)] = 0
    return np.asarray(vectors * np.sqrt(values))


def compute_spectral_embedding(
    multiply: MatrixVectorProduct, row_count: int, cluster_count: int
) -> FloatArray:
    """Compute a unit vector per row for spectral clustering (Ng, Jordan and Weiss, 2001)."""
    scale = 1 / np.sqrt(multiply(np.ones(row_count)))
    _, vectors = _compute_leading_eigenpairs(
        lambda vector: scale * multiply(scale * vector), row_count, cluster_count
    )
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.maximum(norms, np.finfo(float).tiny))


def _compute_leading_eigenpairs(
    multiply: MatrixVectorProduct, row_count: int, pair_count: int
) -> tuple[FloatArray, FloatArray]:
    """Compute the `pair_count` largest eigenvalues, in decreasing order, and their eigenvectors.

    Each eigenvector's sign makes its entry of largest magnitude positive.
    """
    if row_count <= max(_MAX_DENSE_ROWS, 2 * pair_count):
        matrix = np.array([multiply(basis_vector) for basis_vector in np.eye(row_count)])
        values, vectors = (array[..., -pair_count:] for array in eigh(matrix))
    else:
        # Adding the identity keeps the eigenvectors, and the solver never gets a zero matrix.
        shifted = LinearOperator((row_count, row_count), lambda x: multiply(x) + x, dtype=float)
        initial_vector = np.random.default_rng(0).standard_normal(row_count)
        values, vectors = eigsh(shifted, pair_count, which="LA", v0=initial_vector, tol=_TOLERANCE)
        values -= 1
    largest_entries = vectors[np.abs(vectors).argmax(axis=0), np.arange(pair_count)]
    return values[::-1], (vectors * np.sign(largest_entries))[:, ::-1]
