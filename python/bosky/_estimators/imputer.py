"""Imputation of the missing values in a table."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from bosky import _core
from bosky._data import read_training_table
from bosky._data.dispatch import has_nonstring_labels
from bosky._data.editing import ColumnUpdate, TableEditor, open_editor
from bosky._data.grids import Grid, fit_grid
from bosky._data.scalars import is_missing
from bosky._data.targets import FloatArray
from bosky._estimators.base import read_estimator_query, set_feature_attributes
from bosky._estimators.declaration import declare_estimator, declare_parameter
from bosky._estimators.parameters import (
    CategoricalParameters,
    CommonParameters,
    ForestParameters,
    MaxFeatures,
    MaxFeaturesParameters,
    TreeSizeParameters,
)
from bosky._fit import draw_seed, select_core_params

# A column with at most this many distinct values, each repeated, is imputed with one of them.
_MAX_DISCRETE_VALUES = 32


@declare_estimator
class ForestImputer(
    OneToOneFeatureMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    TreeSizeParameters,
    MaxFeaturesParameters,
    CategoricalParameters,
    ForestParameters,
    CommonParameters,
    BaseEstimator,  # type: ignore[misc]
):
    """Imputes numbers, categories and times by missForest (Stekhoven and Bühlmann, 2012).

    Small forests predict initial values from each row's observed ones. Then each iteration
    predicts every column in turn from the others, until the imputed values stop converging.

    `transform` returns the container type and column types of its input. Imputed values have the
    precision of their column: a column of integers gets integers, even if it is stored as floats.

    Attributes
    ----------
    n_iter_ : int
        The number of iterations of the fit.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : ndarray of str
        The column names, if they are strings.

    Examples
    --------
    >>> import pandas as pd
    >>> pets = pd.DataFrame({"kind": ["cat", "dog"] * 20, "kilos": [4.0, 30.0] * 20})
    >>> imputer = ForestImputer(random_state=0).fit(pets)
    >>> imputer.transform(pd.DataFrame({"kind": [None, "cat"], "kilos": [28.0, None]}))
      kind  kilos
    0  dog   28.0
    1  cat    4.0
    """

    max_features: MaxFeatures = 0.5
    # A leaf of one row would store that row's value.
    min_samples_leaf: int | float = 3
    max_iter: int = declare_parameter(
        default=10,
        type_doc="int",
        doc="The maximum number of iterations.",
        constraints=[Interval(Integral, 1, None, closed="left")],
    )
    skip_complete: bool = declare_parameter(
        default=False,
        type_doc="bool",
        doc="Whether to skip the forests of columns that have no missing value in training, which "
        "saves time and memory. `transform` then imputes such a column with its mean or mode.",
        constraints=["boolean"],
    )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit a forest that predicts each column from the others; `y` is ignored."""
        self._validate_params()
        editor = open_editor(X)
        table = read_training_table(X, self.categorical_features)
        params = select_core_params(self) | {"random_state": draw_seed(self.random_state)}
        # Validate the parameters here, in case no column needs a forest.
        _core.TrainingSet(table, np.zeros((table.row_count, 1))).create_plan(params)
        imputer = _core.fit_imputer(
            table, params, self.max_iter, not self.skip_complete, self.n_jobs
        )
        matrix = table.to_numpy()
        empty_columns = np.flatnonzero(np.isnan(matrix).all(axis=0)).tolist()
        self._palettes = dict(_fit_decoders(editor, matrix, table.schema))
        self._imputer, self._schema = imputer, _ignore_columns(table.schema, empty_columns)
        self.n_iter_ = imputer[2]
        set_feature_attributes(self, table.schema, has_nonstring_labels=has_nonstring_labels(X))
        return self

    def transform(self, X: Any) -> Any:
        """Return a copy of `X` with its missing values imputed. Unseen levels are kept.

        A column that was empty in training is filled with 0 if it is numeric, as with
        scikit-learn's `keep_empty_features=True`, and is otherwise unchanged.
        """
        check_is_fitted(self)
        editor = open_editor(X)
        table = read_estimator_query(self, X, self._schema)
        return editor.copy_with_updates(self._compute_updates(editor, table))

    def _compute_updates(self, editor: TableEditor, table: _core.Table) -> Iterator[ColumnUpdate]:
        is_nan, kinds = np.isnan(table.to_numpy()), self._schema.kinds
        for column, numbers in enumerate(_core.impute_missing(table, self._imputer, self.n_jobs)):
            rows = np.flatnonzero(is_nan[:, column])
            if rows.size and kinds[column] == "category":
                # The core also encodes an unseen level as NaN.
                rows = rows[list(map(is_missing, editor.get_values(column, rows)))]
            if not rows.size:
                continue
            if decoder := self._palettes.get(column):
                yield ColumnUpdate(column, rows, decoder.find_nearest(numbers[rows]))
            elif kinds[column] != "category":
                yield ColumnUpdate(column, rows, numbers[rows].tolist())
            elif editor.is_numeric(column):
                yield ColumnUpdate(column, rows, [0.0] * len(rows))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if len(state.get("_imputer", ())) == 3:
            # An imputer pickled by version 0.1 has no initial forests, and starts from the means.
            state = state | {"_imputer": (*state["_imputer"], [])}
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class _Palette(NamedTuple):
    """A column's distinct values: encoded, in ascending order, and in their original type.

    Pickles store this class's name and the attribute `_palettes`, so neither can be renamed.
    """

    encoded_values: FloatArray
    values: list[Any]

    def find_nearest(self, numbers: FloatArray) -> list[Any]:
        midpoints = self.encoded_values[:-1] + np.diff(self.encoded_values) / 2
        return [self.values[index] for index in np.searchsorted(midpoints, numbers)]


def _fit_decoders(
    editor: TableEditor, matrix: FloatArray, schema: _core.Schema
) -> Iterator[tuple[int, _Palette | Grid]]:
    """Yield the decoder from predicted numbers to column values, for each column that needs one.

    Only levels, and the few repeated values of a discrete column, are stored.
    """
    column_specs = schema.encoded_columns
    for column, (numbers, kind) in enumerate(zip(matrix.T, schema.kinds, strict=True)):
        rows = np.flatnonzero(~np.isnan(numbers))
        if not rows.size:
            continue
        distinct, first_indices, counts = np.unique(
            numbers[rows], return_index=True, return_counts=True
        )
        values = editor.get_values(column, rows[first_indices])
        is_discrete = len(distinct) <= _MAX_DISCRETE_VALUES and counts.min() > 1
        if kind == "category" or is_discrete or isinstance(values[0], bool | np.bool_):
            yield column, _Palette(distinct, values)
        elif grid := fit_grid(distinct, values, column_specs.get(column, {}).get("unit")):
            yield column, grid


def _ignore_columns(schema: _core.Schema, columns: list[int]) -> _core.Schema:
    """Return `schema` with `columns` as categories without levels, which accept any value."""
    no_levels = {"kind": "category", "levels": [], "ordered": False}
    return _core.Schema(
        len(schema), schema.names, schema.encoded_columns | dict.fromkeys(columns, no_levels)
    )
