"""The public functions of `bosky.proximity`."""

from numbers import Integral
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from sklearn.utils import check_scalar

from bosky import _core
from bosky._data import read_query_table
from bosky._data.rows import align_rows
from bosky._data.targets import FloatArray
from bosky._inputs import Forest
from bosky._model import get_model
from bosky.proximity._index import (
    ProximityKind,
    build_proximity_index,
    compute_sparse_matrix,
    encode_classes,
    is_unsupervised,
)
from bosky.proximity._spectral import compute_classical_scaling


def proximities(
    forest: Forest,
    X: Any,
    y: Any = None,
    *,
    kind: ProximityKind = "all",
    k: int | None = 10,
    new_rows: Any = None,
    exact: bool = True,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> csr_array:
    """Compute the proximities of rows, as a sparse matrix with one column for each row of `X`.

    Parameters
    ----------
    forest : estimator or Model
    X : table
        Any rows if `kind` is "all". Otherwise the training rows, in their original order.
    y, sample_weight, groups : array-like, optional
        As passed to `fit`. "oob" and "gap" reproduce the bags from these, and need `y` only if the
        forest has `class_weight`.
    kind : "all", "oob" or "gap"
        "all" is the fraction of all trees in which two rows reach the same leaf, and "oob" that of
        the trees for which both are out of bag. "gap" is RF-GAP: entry (i, j) is the weight of
        row j in the out-of-bag prediction for row i.
    k : int or None
        Keep each row's `k` nearest other rows, with ties going to the lower index. None keeps every
        nonzero entry, including the diagonal.
    new_rows : table, optional
        Compute the proximities of these rows to those of `X`, instead of those within `X`.
    exact : bool
        False searches a subset of candidates in very large leaves. That takes time linear in the
        row count instead of up to quadratic, but can miss neighbours. Values are always exact.
    n_jobs : int, optional
        The number of threads; by default the forest's. It does not affect the result.

    Raises
    ------
    MemoryError
        Before any computation, if the result would not fit in memory.

    Examples
    --------
    >>> from bosky import RandomForestClassifier
    >>> X, y = [[0], [1], [8], [9]], ["low", "low", "high", "high"]
    >>> forest = RandomForestClassifier(bootstrap=False).fit(X, y)
    >>> proximities(forest, X, k=1).indices.tolist()
    [1, 0, 3, 2]
    """
    if k is not None:
        check_scalar(k, "k", Integral, min_val=1)
    X, y, sample_weight, groups = align_rows(X, y=y, sample_weight=sample_weight, groups=groups)
    new_table = (
        None if new_rows is None else read_query_table(new_rows, get_model(forest)._core.schema)
    )
    index = build_proximity_index(
        forest,
        X,
        y,
        kind=kind,
        exact=exact,
        sample_weight=sample_weight,
        groups=groups,
        n_jobs=n_jobs,
    )
    return compute_sparse_matrix(index, k and min(k, index.row_count), new_table)


def outlier_scores(
    forest: Forest,
    X: Any,
    y: Any = None,
    *,
    kind: ProximityKind | Literal["auto"] = "auto",
    exact: bool = True,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> FloatArray:
    """Compute each row's outlier score within its class. A higher score is more outlying.

    The raw score is the inverse of the sum of the row's squared proximities within its class. It is
    centred on the class's median and divided by the median absolute deviation, scaled to match a
    standard deviation. With "oob" and "gap", a row that is in every bag gets NaN.

    Parameters
    ----------
    y : array-like, optional
        The class labels. Without them, or for a regressor, all rows form one class.
    kind : "auto", "all", "oob" or "gap"
        "gap" is best at detecting wrong labels, and requires the training rows. "auto" is "gap" for
        a classifier with bags if `y` is passed, and otherwise "all". Breiman's threshold of 10 for
        an outlier applies to "all"; the scores of "gap" have a longer tail.
    exact : bool
        False estimates the sum from a sample of each very large leaf. That helps most with "oob",
        the only kind whose exact scores take time quadratic in the leaf size.
    forest, X, sample_weight, groups, n_jobs
        As in `proximities`.
    """
    X, y, sample_weight, groups = align_rows(X, y=y, sample_weight=sample_weight, groups=groups)
    model = get_model(forest)._core
    has_classes = y is not None and model.task != "regression"
    if kind == "auto":
        is_supervised = model.task == "classification" and not is_unsupervised(forest)
        kind = "gap" if has_classes and is_supervised and _core.has_bags(model) else "all"
    return build_proximity_index(
        forest,
        X,
        y,
        kind=kind,
        exact=exact,
        classes=encode_classes(y, "outlier_scores")[0] if has_classes else None,
        sample_weight=sample_weight,
        groups=groups,
        n_jobs=n_jobs,
    ).compute_outlier_scores()


def prototypes(
    forest: Forest, X: Any, y: Any, n_prototypes: int = 3, *, n_jobs: int | None = None
) -> dict[Any, NDArray[np.intp]]:
    """For each label in `y`, return the indices of representative rows of `X`, most typical first.

    The first has the highest mean proximity to its class, over all trees. Each later one represents
    the rows that have low proximity to the earlier ones. A class gets fewer than `n_prototypes` if
    the forest distinguishes fewer of its rows. `y` may hold any labels, such as cluster indices.
    """
    check_scalar(n_prototypes, "n_prototypes", Integral, min_val=1)
    X, y = align_rows(X, y=y)
    class_codes, labels = encode_classes(y, "prototypes")
    index = build_proximity_index(forest, X, classes=class_codes, n_jobs=n_jobs)
    rows_by_class = index.find_prototypes(min(n_prototypes, index.row_count))
    return {
        label: np.array(rows, np.intp)
        for label, rows in zip(labels.tolist(), rows_by_class, strict=True)
    }


def embed(
    forest: Forest,
    X: Any,
    y: Any = None,
    *,
    n_components: int = 2,
    kind: ProximityKind = "all",
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> FloatArray:
    """Compute `n_components` coordinates per row, such that rows of high proximity are close.

    This is classical multidimensional scaling, with 1 - proximity as the squared distance. The
    first coordinate has the largest variance. `bosky.plot.embedding` plots the result.

    Parameters
    ----------
    kind : "all", "oob" or "gap"
        "all" takes time and memory linear in the row count. The others store every nonzero
        proximity; the matrix of "gap" is averaged with its transpose.
    forest, X, y, sample_weight, groups, n_jobs
        As in `proximities`.
    """
    check_scalar(n_components, "n_components", Integral, min_val=1)
    X, y, sample_weight, groups = align_rows(X, y=y, sample_weight=sample_weight, groups=groups)
    index = build_proximity_index(
        forest, X, y, kind=kind, sample_weight=sample_weight, groups=groups, n_jobs=n_jobs
    )
    if n_components > index.row_count:
        raise ValueError(
            f"n_components={n_components} is more than the {index.row_count} rows of X."
        )
    if kind == "all":
        return compute_classical_scaling(index.multiply_vector, index.row_count, n_components)
    matrix = compute_sparse_matrix(index, k=None)
    return compute_classical_scaling(
        lambda vector: (matrix @ vector + vector @ matrix) / 2, index.row_count, n_components
    )
