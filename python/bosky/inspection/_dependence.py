"""Partial dependence and individual conditional expectation (ICE) curves."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bosky import _core
from bosky._data import read_query_table, restore_levels
from bosky._data.names import get_column_names
from bosky._data.rows import align_rows
from bosky._data.targets import FloatArray, read_weights
from bosky._inputs import Forest, get_column_index
from bosky._model import get_model
from bosky._progress import open_progress_bar
from bosky.inspection._decoding import decode_column, get_measure_name, get_output_names
from bosky.inspection._grid import MAX_GRID_POINTS, compute_default_axis, encode_axis, parse_grid


@dataclass(frozen=True, eq=False)
class PartialDependence:
    """A forest's predictions over a grid of one or two columns, with the other columns fixed."""

    columns: list[str]
    """The names of the one or two columns."""
    grid: list[NDArray[Any]] = field(repr=False)
    """Each column's grid values, as numbers, levels or times."""
    is_categorical: list[bool] = field(repr=False)
    """Whether each column is categorical."""
    average: FloatArray = field(repr=False)
    """The mean predictions: one axis per column, and a last axis for `output_names`, if any."""
    individual: FloatArray | None = field(repr=False)
    """With `individual=True`, each row's predictions, of shape `(n_rows, *average.shape)`."""
    output_names: list[Any] | None
    """The class labels, or the names of multiple outputs."""
    measure: str
    """The name of the predicted quantity, such as "Probability"."""


def partial_dependence(
    forest: Forest,
    X: Any,
    columns: int | str | Sequence[int | str],
    *,
    grid: ArrayLike | Mapping[Any, ArrayLike] | None = None,
    resolution: int = 100,
    percentiles: tuple[float, float] = (0.05, 0.95),
    individual: bool = False,
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> PartialDependence:
    """Compute the mean prediction over X with one or two columns set to each point of a grid.

    The result equals that of scikit-learn's brute method, which predicts every row at every point.
    For an isolation forest it is the mean path length, and for a quantile forest the mean.

    Parameters
    ----------
    forest : fitted estimator or Model
    X : array, frame, sparse matrix or list of rows
        The rows to average over. They also determine the default grid.
    columns : name or index, or a list of one or two
    grid : array-like, or dict from columns to array-likes, optional
        The values to evaluate, as they would appear in X. None or NaN is a missing value.
    resolution : int, default=100
        The maximum size of a default grid. A column with no more distinct values uses them all.
        Otherwise the grid has the most frequent levels, or equal steps between `percentiles`.
    percentiles : (float, float), default=(0.05, 0.95)
        The range of a default grid. It is extended to the same percentiles computed with each value
        that has over 1% of the rows counted once, so it covers the nonzeros of a sparse column.
    individual : bool, default=False
        Also return each row's curve.
    sample_weight : array-like of shape (n_rows,), optional
        The row weights for the average and for the default grid.
    n_jobs : int, optional
        The number of threads; by default the forest's. It does not affect the result.
    progress : bool, optional
        Whether to show a progress bar; by default only for long runs in a terminal or notebook.

    Examples
    --------
    >>> from bosky import DecisionTreeRegressor
    >>> homes = {"rooms": [1, 1, 3, 3], "garden": ["no", "yes", "no", "yes"]}
    >>> tree = DecisionTreeRegressor().fit(homes, [100, 120, 300, 320])
    >>> result = partial_dependence(tree, homes, "garden")
    >>> result.grid[0].tolist(), result.average.tolist()
    (['no', 'yes'], [200.0, 220.0])
    """
    model = get_model(forest, n_jobs)
    X, sample_weight = align_rows(X, sample_weight=sample_weight)
    schema = restore_levels(X, model._core.schema, sample_weight)
    core_model = _core.conform_model(model._core, schema, None)
    column_indices = [
        get_column_index(schema, column)
        for column in np.atleast_1d(np.array(columns, dtype=object))
    ]
    if len(column_indices) not in (1, 2):
        raise ValueError(f"columns must list one or two columns, got {len(column_indices)}.")
    if not isinstance(resolution, Integral) or resolution < 2:
        raise ValueError(f"resolution must be an integer of at least 2, got {resolution!r}.")
    if len(percentiles) != 2 or not 0 <= percentiles[0] < percentiles[1] <= 1:
        raise ValueError(
            f"percentiles must be two increasing numbers from 0 to 1, got {percentiles}."
        )
    grid_by_column = parse_grid(schema, column_indices, grid)
    table = read_query_table(X, schema)
    weights = read_weights(sample_weight, table.row_count)
    # The core validates the weights before a default grid uses them.
    _core.TrainingSet(table, weights=weights)
    axes = [
        encode_axis(schema, column, grid_by_column[column])
        if column in grid_by_column
        else compute_default_axis(table, column, weights, resolution, percentiles)
        for column in column_indices
    ]
    if (point_count := math.prod(map(len, axes))) > MAX_GRID_POINTS:
        raise ValueError(f"The grid has {point_count:,} points; the limit is {MAX_GRID_POINTS:,}.")
    points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).ravel()

    output_names = get_output_names(core_model)
    shape = (*map(len, axes), *([len(output_names)] if output_names else []))
    inputs, curves = (core_model, table, column_indices, points), None
    with open_progress_bar(progress, "Partial dependence", table.row_count, "row") as set_progress:

        def report_progress(traversal_count: int) -> None:
            set_progress(traversal_count // core_model.tree_count)

        # The curves cost much more than the average, so only they report progress if requested.
        average = _core.compute_partial_dependence(
            *inputs, weights, model.n_jobs, None if individual else report_progress
        )
        if individual:
            flat_curves = _core.compute_ice_curves(*inputs, model.n_jobs, report_progress)
            curves = flat_curves.reshape(table.row_count, *shape)
    return PartialDependence(
        columns=[get_column_names(schema)[column] for column in column_indices],
        grid=list(map(decode_column, map(schema.encoded_columns.get, column_indices), axes)),
        is_categorical=[schema.kinds[column] == "category" for column in column_indices],
        average=average.reshape(shape),
        individual=curves,
        output_names=output_names,
        measure=get_measure_name(core_model),
    )
