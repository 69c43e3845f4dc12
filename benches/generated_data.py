"""Seeded tables of any shape, whose target is a noisy nonlinear function of a few columns."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from benches.cases import CLASSIFIER, REGRESSOR, Case, Dataset

INFORMATIVE_COLUMN_COUNT = 8
MAX_TEST_ROWS = 50_000


def generate_dense(
    row_count: int, column_count: int, class_count: int = 2, output_count: int = 1
) -> Dataset:
    """Generate normal float32 columns in C order. `class_count=0` gives a regression target."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal(
        (row_count + min(row_count, MAX_TEST_ROWS), column_count), dtype=np.float32
    )
    informative = X[:, :INFORMATIVE_COLUMN_COUNT]
    y = np.column_stack(
        [_generate_target(informative, class_count, rng) for _ in range(output_count)]
    )
    return Dataset.split_rows(X, y[:, 0] if output_count == 1 else y, row_count)


def _generate_target(X: np.ndarray, class_count: int, rng: np.random.Generator) -> np.ndarray:
    noisy = X + 0.3 * rng.standard_normal(X.shape, dtype=np.float32)
    if class_count > 2:
        directions = rng.standard_normal((X.shape[1], class_count))
        return np.argmax(noisy @ (directions / np.linalg.norm(directions, axis=0)), axis=1)
    slopes = rng.standard_normal(X.shape[1])
    signal = noisy @ slopes + 2 * np.sin(2 * X[:, 0]) + X[:, 1] * X[:, -1]
    return (signal > np.median(signal)).astype(np.int64) if class_count else signal


def generate_sparse(row_count: int, column_count: int, stored_per_row: int) -> Dataset:
    """Generate CSR counts with Zipf-distributed column frequencies, and two classes."""
    rng = np.random.default_rng(0)
    total_row_count = row_count + min(row_count, MAX_TEST_ROWS)
    row_indices = np.repeat(np.arange(total_row_count, dtype=np.int32), stored_per_row)
    column_indices = (column_count ** rng.random(len(row_indices)) - 1).astype(np.int32)
    X = scipy.sparse.csr_array(
        (np.ones(len(row_indices), np.float32), (row_indices, column_indices)),
        (total_row_count, column_count),
    )
    signal = X @ rng.standard_normal(column_count)
    return Dataset.split_rows(X, (signal > np.median(signal)).astype(np.int64), row_count)


def make_one_hot_transform(level_count: int) -> Callable[[Dataset], Dataset]:
    """Return a transform that bins and one-hot encodes every second column, giving a CSR matrix."""

    def convert_table(X: np.ndarray) -> scipy.sparse.csr_array:
        indicators = [
            np.eye(level_count, dtype=X.dtype)[_bin_values(column, level_count)]
            for column in X.T[::2]
        ]
        return scipy.sparse.csr_array(np.hstack([X[:, 1::2], *indicators]))

    return lambda data: data.map_tables(convert_table)


def _bin_values(values: np.ndarray, level_count: int) -> np.ndarray:
    return np.clip((values + 3) / 6 * level_count, 0, level_count - 1).astype(int)


def make_generated_case(
    name: str,
    row_count: int,
    column_count: int,
    tree_count: int,
    *,
    class_count: int = 2,
    output_count: int = 1,
    transform: Callable[[Dataset], Dataset] = lambda data: data,
    **parameters: Any,
) -> Case:
    """Make a case that fits a random forest on `transform(generate_dense(...))`."""
    return Case(
        name,
        lambda: transform(generate_dense(row_count, column_count, class_count, output_count)),
        CLASSIFIER if class_count else REGRESSOR,
        tree_count,
        parameters,
    )


def round_features(data: Dataset) -> Dataset:
    return data.map_tables(np.round)


def add_heavy_tails(data: Dataset) -> Dataset:
    return replace(data.map_tables(lambda X: np.sinh(4 * X)), y=data.y**3, y_test=data.y_test**3)


def sort_by_target(data: Dataset) -> Dataset:
    order = np.lexsort((data.X[:, 0], data.y))
    return replace(data, X=data.X[order], y=data.y[order])


def make_missing_transform(missing_fraction: float) -> Callable[[Dataset], Dataset]:
    def mask_values(data: Dataset) -> Dataset:
        rng = np.random.default_rng(1)
        return data.map_tables(
            lambda X: np.where(rng.random(X.shape) < missing_fraction, np.nan, X)
        )

    return mask_values


def add_weights(data: Dataset) -> Dataset:
    return replace(data, weights=np.random.default_rng(1).uniform(0.1, 2, len(data.y)))


def exponentiate_target(data: Dataset) -> Dataset:
    return replace(data, y=np.exp(data.y / 4), y_test=np.exp(data.y_test / 4))


def to_float64(data: Dataset) -> Dataset:
    """Convert the features to float64 values that float32 cannot represent."""
    return data.map_tables(lambda X: X.astype(np.float64) * np.pi)


def to_fortran_order(data: Dataset) -> Dataset:
    return data.map_tables(np.asfortranarray)


def to_frame(data: Dataset) -> Dataset:
    return data.map_tables(lambda X: pd.DataFrame(X).add_prefix("x"))


def make_categorical_transform(level_count: int) -> Callable[[Dataset], Dataset]:
    """Return a transform that bins every second column into levels with shuffled names."""
    names = [f"level {code}" for code in range(level_count)]
    shuffled = np.random.default_rng(1).permutation(level_count)

    def to_categorical(column: pd.Series) -> pd.Categorical:
        return pd.Categorical.from_codes(
            shuffled[_bin_values(column.to_numpy(), level_count)], names
        )

    def convert_table(X: pd.DataFrame) -> pd.DataFrame:
        return X.assign(**{name: to_categorical(X[name]) for name in X.columns[::2]})

    return lambda data: to_frame(data).map_tables(convert_table)
