"""SHAP values of individual predictions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bosky import _core
from bosky._data import read_query_table, restore_levels
from bosky._data.names import get_column_names
from bosky._inputs import Forest
from bosky._model import get_model
from bosky._progress import open_progress_bar
from bosky.inspection._decoding import decode_column, get_measure_name, get_output_names


@dataclass(frozen=True, eq=False)
class Explanation:
    """Each column's contribution to each prediction. It unpacks as `values, base_value`."""

    values: NDArray[np.float64]
    """The contributions, of shape (n_rows, n_columns) plus an axis for `output_names`, if any."""
    base_value: Any
    """The expected prediction with no column known: a float, or an array for `output_names`."""
    feature_names: list[str] = field(repr=False)
    """The column names, or x0, x1 and so on."""
    output_names: list[Any] | None
    """The class labels, or the names of multiple outputs."""
    measure: str
    """The name of the explained quantity, such as "Probability"."""
    data: NDArray[np.float64] = field(repr=False)
    """The rows, encoded as the numbers that trees compare. A level is encoded as its index."""
    # A copy of `Schema.encoded_columns`. Pickles store it under this name.
    _special: dict[int, dict[str, Any]] = field(repr=False)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.values, self.base_value))

    @property
    def predictions(self) -> NDArray[np.float64]:
        """The base value plus the sum of each row's contributions."""
        return np.asarray(self.base_value + self.values.sum(axis=1))

    @property
    def display_data(self) -> NDArray[Any]:
        """The rows, decoded to their original levels, integers and times."""
        if not self._special:
            return self.data
        decoded = self.data.astype(object)
        for column, column_spec in self._special.items():
            values = decode_column(column_spec, self.data[:, column])
            decoded[:, column] = _format_times(values) if values.dtype.kind in "mM" else values
        return decoded

    def to_shap(self) -> Any:
        """Convert to a `shap.Explanation`, for shap's plots. It requires the `shap` package."""
        import shap

        base_shape = (len(self.values), *np.shape(self.base_value))
        return shap.Explanation(
            self.values,
            base_values=np.full(base_shape, self.base_value),
            data=self.data,
            display_data=self.display_data if self._special else None,
            feature_names=self.feature_names,
            output_names=self.output_names and list(map(str, self.output_names)),
        )


def _format_times(times: NDArray[Any]) -> NDArray[Any]:
    if times.dtype.kind == "M":
        text = np.datetime_as_string(times, unit="auto")
    else:
        text = times.astype("m8[us]").astype(object).astype(str)
    return np.where(np.isnat(times), np.array(None), text)


def shap_values(
    forest: Forest, X: Any, *, n_jobs: int | None = None, progress: bool | None = None
) -> Explanation:
    """Compute each column's contribution to each prediction, relative to the mean prediction.

    These are the exact values of path-dependent TreeSHAP (Lundberg et al., 2020). They explain a
    classifier's probabilities, a regressor's mean, or an isolation forest's mean path length.

    Parameters
    ----------
    forest : fitted estimator or Model
    X : array, frame, sparse matrix or list of rows
        The rows to explain. The result is dense even if X is sparse.
    n_jobs : int, optional
        The number of threads; by default the forest's. It does not affect the result.
    progress : bool, optional
        Whether to show a progress bar; by default only for long runs in a terminal or notebook.

    Examples
    --------
    >>> from bosky import DecisionTreeRegressor
    >>> homes = {"rooms": [1, 1, 3, 3], "garden": ["no", "yes", "no", "yes"]}
    >>> tree = DecisionTreeRegressor().fit(homes, [100, 120, 300, 320])
    >>> values, base = shap_values(tree, {"rooms": 3, "garden": "no"})
    >>> base, values.round(6).tolist()
    (210.0, [[100.0, -10.0]])
    """
    model = get_model(forest, n_jobs)
    core_model = model._core
    table = read_query_table(X, restore_levels(X, core_model.schema))
    with open_progress_bar(progress, "SHAP values", table.row_count, "row") as set_progress:
        values, base_values = _core.compute_shap_values(
            core_model,
            table,
            model.n_jobs,
            lambda traversal_count: set_progress(traversal_count // core_model.tree_count),
        )
    output_names = get_output_names(core_model)
    output_shape = [len(output_names)] if output_names else []
    return Explanation(
        values=values.reshape(table.row_count, table.column_count, *output_shape),
        base_value=base_values if output_names else float(base_values[0]),
        feature_names=get_column_names(core_model.schema),
        output_names=output_names,
        measure=get_measure_name(core_model),
        data=table.to_numpy(),
        _special=table.schema.encoded_columns,
    )
