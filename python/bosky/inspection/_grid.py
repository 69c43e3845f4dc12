"""The grid of values at which partial dependence is evaluated."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bosky import _core
from bosky._data import read_query_table
from bosky._data.names import get_column_names
from bosky._data.scalars import is_missing
from bosky._data.targets import FloatArray
from bosky._inputs import get_column_index

# A larger grid is most likely a usage error, such as passing a whole column for each axis.
MAX_GRID_POINTS = 10**7
# A value with a larger fraction of the rows is a point mass, such as zero in a sparse column.
_POINT_MASS_FRACTION = 0.01


def parse_grid(schema: _core.Schema, column_indices: list[int], grid: Any) -> dict[int, Any]:
    """Return the values of the `grid` parameter by column index."""
    if grid is None:
        return {}
    if not isinstance(grid, Mapping):
        if len(column_indices) > 1:
            raise ValueError(
                "For two columns, grid must be a dict from columns to their values, got "
                f"{type(grid).__name__}."
            )
        return {column_indices[0]: grid}
    for column in grid:
        if get_column_index(schema, column) not in column_indices:
            raise ValueError(f"grid has the key {column!r}, which is not listed in columns.")
    return {get_column_index(schema, column): values for column, values in grid.items()}


def encode_axis(schema: _core.Schema, column: int, values: Any) -> FloatArray:
    """Encode the user's grid values for `column` as the numbers that trees compare."""
    name, column_spec = get_column_names(schema)[column], schema.encoded_columns.get(column)
    if np.ndim(values) != 1 or len(values) == 0:
        raise ValueError(
            f"The grid of column {name!r} must be a list of at least one value, got shape "
            f"{np.shape(values)}."
        )
    column_schema = _core.Schema(1, [name], None if column_spec is None else {0: column_spec})
    axis = read_query_table([{name: value} for value in values], column_schema).to_numpy().ravel()
    for value, encoded in zip(values, axis, strict=True):
        # Prediction treats an unknown level as missing, but in a grid it is probably a typo.
        if np.isnan(encoded) and not is_missing(value):
            raise ValueError(f"Invalid grid value: column {name!r} has no level {value!r}.")
    return axis


def compute_default_axis(
    table: _core.Table,
    column: int,
    weights: FloatArray | None,
    resolution: int,
    percentiles: tuple[float, float],
) -> FloatArray:
    """Compute at most `resolution` encoded grid values from the distribution of `column`."""
    values, kind = table.read_column(column), table.schema.kinds[column]
    weights = np.ones(len(values)) if weights is None else weights
    is_counted = np.isfinite(values) & (weights > 0)
    distinct, inverse = np.unique(values[is_counted], return_inverse=True)
    counts = np.bincount(inverse, weights[is_counted]).astype(np.float64)
    if len(distinct) == 0:
        name = get_column_names(table.schema)[column]
        raise ValueError(
            f"Column {name!r} has no values in X, so it has no default grid. Pass the grid "
            "parameter."
        )
    if len(distinct) <= resolution:
        return distinct
    if kind == "category":
        return np.sort(distinct[np.argsort(-counts, kind="stable")[:resolution]])
    # Weights act as row counts, so they are scaled up until the minimum is at least 1.
    counts /= min(counts.min(), 1)
    is_point_mass = counts > _POINT_MASS_FRACTION * counts.sum()
    bounds = [
        _compute_quantiles(distinct, repeat_counts, percentiles)
        for repeat_counts in (counts, np.where(is_point_mass, 1, counts))
    ]
    axis = np.linspace(np.min(bounds), np.max(bounds), min(resolution, MAX_GRID_POINTS + 1))
    return np.unique(axis if kind == "number" else axis.round())


def _compute_quantiles(
    values: FloatArray, counts: FloatArray, fractions: Sequence[float]
) -> FloatArray:
    """Compute `np.quantile` of the ascending `values`, each repeated `counts` times."""
    end_ranks = np.cumsum(counts)
    first_and_last_ranks = np.column_stack([end_ranks - counts, end_ranks - 1]).ravel()
    ranks = np.multiply(fractions, end_ranks[-1] - 1)
    return np.asarray(np.interp(ranks, first_and_last_ranks, np.repeat(values, 2)))
