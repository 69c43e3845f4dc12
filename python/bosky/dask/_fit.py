"""Selects the replicated or the sampled fit, by whether the table fits in a worker's memory."""

from typing import Any, TypeVar

from dask.base import is_dask_collection
from dask.sizeof import sizeof
from dask.utils import format_bytes, parse_bytes
from distributed import Client
from distributed.system import MEMORY_LIMIT

from bosky._data.rows import align_rows
from bosky._estimators.ensemble import Ensemble
from bosky._estimators.quantile import RandomForestQuantileRegressor
from bosky._fit import BaggedForest, has_auto_tree_count, is_warm_started, validate_params
from bosky.dask._cluster import ClusterResources, use_cluster
from bosky.dask._partitions import TableSize, create_partitions, measure_table
from bosky.dask._replicated import fit_replicated
from bosky.dask._sampled import fit_sampled
from bosky.dask._summary import summarize_table

_ForestT = TypeVar("_ForestT", bound=Ensemble)

# A worker starts to spill at 60% of its memory, and needs some for itself.
_USABLE_MEMORY_FRACTION = 0.5
# Training holds a table in serialized, deserialized, converted and ranked form.
_TABLE_COPY_COUNT = 4
# The size of a value's rank, which bounds the memory of a narrower dtype from below.
_MIN_VALUE_BYTES = 4
# The working memory of a thread for each row of the tree that it grows.
_ROW_BYTES_PER_THREAD = 100
# A smaller capacity indicates a wrong `memory` argument, and would give a useless forest.
_MIN_SAMPLE_ROWS = 100


def fit(
    forest: _ForestT,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    client: Client | None = None,
    memory: int | str | None = None,
    progress: bool | None = None,
) -> _ForestT:
    """Fit `forest` with the workers of a Dask cluster, and return it as an ordinary estimator.

    If the table fits on a worker, the result is that of `forest.fit`, bit for bit. If X is a Dask
    frame or array that does not, the forest needs `max_samples`: each tree then grows on that many
    rows, drawn from all the partitions.

    Parameters
    ----------
    forest : estimator
        A random forest, extra trees, an isolation forest or a random-trees embedding.
    X : Dask frame or array, or anything that `forest.fit` takes
    y, sample_weight, groups : optional
        As in `forest.fit`. They may be Dask series or arrays with the rows of X. Rows are
        paired by index; an array is rejected if Dask may have reordered the rows of X.
    client : distributed.Client, optional
        By default, the current client.
    memory : int or str, optional
        The memory of each worker, in bytes or as in "4GB". By default, the smallest worker's limit.
    progress : bool, optional
        Whether to show a progress bar. By default, only for a long fit in a terminal or notebook.
    """
    if not isinstance(forest, Ensemble):
        raise TypeError(
            "forest must be a bosky random forest, extra trees, isolation forest or "
            f"random-trees embedding, not {type(forest).__module__}.{type(forest).__name__}."
        )
    validate_params(forest)
    if not isinstance(forest, BaggedForest):
        if groups is not None:
            raise TypeError(
                f"{type(forest).__name__} does not support groups; expected groups=None."
            )
        y = None
    progress = True if progress is None and forest.verbose else progress
    with use_cluster(client) as active_client:
        memory_bytes = None if memory is None else parse_bytes(memory)
        resources = ClusterResources.from_client(active_client, memory_bytes)
        worker_memory, thread_count = resources.worker_memory, resources.threads_per_worker
        if is_dask_collection(X):
            table_size = measure_table(active_client, X, y, sample_weight, groups)
            row_count = sum(table_size.row_counts)
            # A replicated fit also loads the table on the client, so it must fit there too.
            replica_memory = min(worker_memory, MEMORY_LIMIT)
            if row_count > _compute_capacity(X, table_size, replica_memory, thread_count):
                thread_memory = worker_memory // thread_count
                capacity = _compute_capacity(X, table_size, thread_memory, thread_count=1)
                if capacity < min(_MIN_SAMPLE_ROWS, row_count):
                    raise ValueError(
                        f"A worker memory of {format_bytes(worker_memory)} allows too few rows per "
                        f"tree: {capacity}, expected at least {min(_MIN_SAMPLE_ROWS, row_count)}. "
                        'Pass memory in bytes, or with a unit, as in "4GB".'
                    )
                sampled_forest = _check_supports_sampling(forest, groups)
                partitions = create_partitions(
                    active_client, table_size.row_counts, X, y, sample_weight, groups
                )
                summary = summarize_table(active_client, forest, partitions)
                fit_sampled(sampled_forest, summary, capacity, active_client, resources, progress)
                return forest
        elif sizeof(X) > _USABLE_MEMORY_FRACTION * worker_memory:
            raise ValueError(
                f"X takes {format_bytes(sizeof(X))}, which is too large for a worker with "
                f"{format_bytes(worker_memory)}. Pass X as a Dask frame or array, and set "
                "max_samples."
            )
        arguments = align_rows(X, y=y, sample_weight=sample_weight, groups=groups)
        fit_replicated(forest, arguments, active_client, resources, progress)
    return forest


def _compute_capacity(X: Any, table_size: TableSize, memory: int, thread_count: int) -> int:
    """Return how many rows of X `thread_count` threads can train on in `memory` bytes."""
    row_bytes = table_size.byte_count / max(sum(table_size.row_counts), 1)
    if not table_size.is_sparse:
        column_count = len(X.columns) if hasattr(X, "columns") else X.shape[-1]
        row_bytes = max(row_bytes, _MIN_VALUE_BYTES * column_count)
    required_bytes = _TABLE_COPY_COUNT * row_bytes + _ROW_BYTES_PER_THREAD * thread_count
    return max(int(_USABLE_MEMORY_FRACTION * memory / required_bytes), 1)


def _check_supports_sampling(forest: Ensemble, groups: Any) -> BaggedForest:
    """Return `forest` if the sampled fit supports it and `groups`, and raise otherwise."""
    if not isinstance(forest, BaggedForest) or isinstance(forest, RandomForestQuantileRegressor):
        unsupported = type(forest).__name__
    elif groups is not None:
        unsupported = "groups"
    elif has_auto_tree_count(forest):
        unsupported = 'n_estimators="auto"'
    elif is_warm_started(forest):
        unsupported = "warm_start"
    else:
        return forest
    raise ValueError(
        f"X is too large for a worker, and {unsupported} requires all rows on one worker. "
        "Fit on a sample of the table, or use workers with more memory."
    )
