"""Reading arrays, nested lists and sparse matrices preserves their values."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
from bosky._data import read_query_table, read_training_table
from numpy.testing import assert_array_equal

VALUES = np.arange(24).reshape(6, 4) % 7
NAN = np.nan


def make_unaligned_copy(array):
    buffer = np.zeros(array.nbytes + 1, dtype=np.uint8)[1:]
    copy = buffer.view(array.dtype).reshape(array.shape)
    copy[:] = array
    return copy


def make_record_field_view(array):
    records = np.zeros(array.shape, dtype=[("value", array.dtype), ("flag", "u1")])
    records["value"] = array
    return records["value"]


LAYOUTS = {
    "c": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(np.repeat(a, 2, axis=0), 3, axis=1)[::2, ::3],
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "broadcast": lambda a: np.broadcast_to(a[0], a.shape),
    "swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": make_unaligned_copy,
    "records": make_record_field_view,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", "?bBhHiIlLqQefdg")
def test_values_are_preserved_for_every_dtype_and_layout(dtype, layout):
    X = LAYOUTS[layout](VALUES.astype(dtype))
    table = read_training_table(X)
    assert table.schema.kinds == ("number",) * 4
    assert_array_equal(table.to_numpy(), X.astype(float))
    assert_array_equal(read_query_table(X, table.schema).to_numpy(), X.astype(float))


@pytest.mark.parametrize("dtype", [bool, np.int16, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("order", "CF")
def test_read_only_memory_map_is_not_copied(tmp_path, dtype, order):
    np.save(tmp_path / "X.npy", np.ones((50_000, 10), dtype=dtype, order=order))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    tracemalloc.start()
    table = read_training_table(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.nbytes / 10
    np.load(tmp_path / "X.npy", mmap_mode="r+")[3, 4] = 0
    assert table.to_numpy()[3, 4] == 0


def test_masked_array_values_are_missing():
    X = np.ma.masked_equal(VALUES, 3)
    assert_array_equal(read_training_table(X).to_numpy(), np.where(VALUES == 3, NAN, VALUES))


@pytest.mark.parametrize("wrap", [list, lambda rows: np.array(rows, dtype=object)])
def test_mixed_type_rows_infer_a_kind_per_column(wrap):
    table = read_training_table(wrap([[1.5, "b", True], [None, NAN, False], [2, "a", None]]))
    assert table.schema.kinds == ("number", "category", "number")
    assert_array_equal(table.to_numpy(), [[1.5, 1, 1], [NAN, NAN, 0], [2, 0, NAN]])


@pytest.mark.parametrize("dtype", ["U", "S", "T"])
def test_numeric_strings_in_string_array_are_parsed_as_numbers(dtype):
    table = read_training_table(np.array([["10.5", "b"], ["9", "a"]], dtype=dtype))
    assert table.schema.kinds == ("number", "category")
    assert_array_equal(table.to_numpy(), [[10.5, 1], [9, 0]])


@pytest.mark.parametrize(
    "make_table",
    [
        lambda values: np.array(values)[:, None],
        lambda values: np.array(values, dtype=np.uint64)[:, None],
        lambda values: np.array(values, dtype="M8[ns]")[:, None],
        lambda values: np.array(values, dtype="m8[ns]")[:, None],
        lambda values: [[value, 0.5] for value in values],
    ],
)
def test_large_integers_are_not_rounded(make_table):
    X = make_table([1_700_000_000_000_000_000 + step for step in range(60)])
    table = read_training_table(X)
    assert_array_equal(np.diff(table.to_numpy()[:, 0]), 1)
    assert_array_equal(read_query_table(X[7:9], table.schema).to_numpy(), table.to_numpy()[7:9])


@pytest.mark.parametrize("outlier", [-(2**63), 2**63 - 1])
def test_extreme_integer_does_not_round_small_integers(outlier):
    assert_array_equal(
        read_training_table(np.array([[1], [2], [outlier]])).to_numpy()[:2], [[1], [2]]
    )


def test_number_in_row_with_timedelta64_is_not_promoted():
    assert read_training_table([[np.timedelta64(1, "s"), 5]]).schema.kinds == ("duration", "number")


def test_thousands_of_numeric_levels_are_sorted_and_encoded():
    codes = np.random.default_rng(0).integers(5000, size=(20_000, 1))
    levels, expected = np.unique(codes, return_inverse=True)
    table = read_training_table(codes / 4, [0])
    assert table.schema.get_levels(0) == (levels / 4).tolist()
    assert_array_equal(table.to_numpy(), expected)


def test_structured_array_fields_become_column_names():
    table = read_training_table(np.array([(1, "x"), (2, "y")], dtype=[("n", "i4"), ("s", "U1")]))
    assert table.schema.names == ("n", "s")
    assert_array_equal(table.to_numpy(), [[1, 0], [2, 1]])


@pytest.mark.parametrize("sparse_format", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("container", [sp.csr_matrix, sp.csr_array])
@pytest.mark.parametrize("dtype", [bool, np.int64, np.float32, np.float64])
def test_every_sparse_format_is_read_as_sparse(sparse_format, container, dtype):
    dense = VALUES.astype(dtype)
    table = read_training_table(container(dense).asformat(sparse_format))
    assert table.is_sparse
    assert_array_equal(table.to_numpy(), dense)


def test_sparse_duplicates_are_summed_without_mutating_input():
    X = sp.csr_array(([1.0, NAN, 2.0], [2, 0, 2], [0, 3]), shape=(1, 3))
    assert_array_equal(read_training_table(X).to_numpy(), [[NAN, 0, 3]])
    assert_array_equal(X.indices, [2, 0, 2])


def test_int64_sparse_indices_are_supported():
    X = sp.csr_array(VALUES)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    assert_array_equal(read_training_table(X).to_numpy(), VALUES)


def test_out_of_range_sparse_index_raises():
    X = sp.csr_array(VALUES)
    X.indices[-1] = 99
    with pytest.raises(ValueError, match="sparse"):
        read_training_table(X).to_numpy()


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        ([1, 2, 3], ValueError, "Reshape your data"),
        (sp.coo_array(np.ones(3)), ValueError, "Reshape your data"),
        (3.0, ValueError, "scalar"),
        (None, ValueError, "scalar"),
        ("data.csv", ValueError, "scalar"),
        (np.ones((2, 2, 2)), ValueError, "dim 3"),
        ([[1, 2], [3]], ValueError, "equal length"),
        (np.ones((0, 3)), ValueError, r"0 sample\(s\)"),
        (np.ones((3, 0)), ValueError, r"0 feature\(s\) \(shape=\(3, 0\)\)"),
        (np.ones((2, 2), dtype=complex), ValueError, "Complex data not supported"),
        (np.array([[1, {}]], dtype=object), TypeError, "column 1.*must be a string, a number"),
        ([[1, 2], [3, "?"]], ValueError, "column 1.*'\\?'.*categorical_features"),
    ],
)
def test_invalid_array_raises(X, error, message):
    with pytest.raises(error, match=message):
        read_training_table(X)


@pytest.mark.parametrize(
    "categorical_features", [[1], [False, True], np.array([1], dtype=np.uint8)]
)
@pytest.mark.parametrize("repeat_count", [1, 20])
def test_categorical_features_encodes_numbers_as_levels(categorical_features, repeat_count):
    schema = read_training_table(
        np.array([[1, 30], [2, 10], [3, NAN]]), categorical_features
    ).schema
    assert schema.kinds == ("number", "category")
    assert schema.get_levels(1) == [10, 30]
    query = np.tile([[5, 30], [6, 20], [7, 10]], (repeat_count, 1))
    expected = np.tile([[5, 1], [6, NAN], [7, 0]], (repeat_count, 1))
    for dtype in (int, float, object):
        assert_array_equal(read_query_table(query.astype(dtype), schema).to_numpy(), expected)


@pytest.mark.parametrize(
    ("categorical_features", "message"),
    [
        ([4], r"must be in \[0, n_features - 1\]"),
        ([-1], r"must be in \[0, n_features - 1\]"),
        ([True], "boolean mask must have shape"),
        ([0.5], "bool, int or str, got: float64"),
        (["a"], "without feature names"),
        ("auto", "from_dtype"),
    ],
)
def test_invalid_categorical_features_raises(categorical_features, message):
    with pytest.raises(ValueError, match=message):
        read_training_table(VALUES, categorical_features)


def test_sparse_columns_cannot_be_categorical():
    with pytest.raises(ValueError, match="sparse"):
        read_training_table(sp.csr_array(VALUES), [0])
    with pytest.raises(ValueError, match="sparse"):
        read_query_table(sp.csr_array(VALUES), read_training_table(VALUES, [0]).schema)
