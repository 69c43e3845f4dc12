"""Frames and dicts with the same values produce the same table, regardless of the container."""

import datetime as dt
import itertools
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from bosky._data import read_query_table, read_training_table
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

NAN = np.nan
LARGE_INTEGER = 2**60
COLUMNS = {
    "float": [0.5, None, -2.0, 0.1],
    "int": [3, 1, None, 2],
    "big": [LARGE_INTEGER + 1, LARGE_INTEGER, LARGE_INTEGER + 2, None],
    "bool": [True, False, None, True],
    "text": ["pear", None, "apple", "émeu"],
    "decimal": [Decimal("1.10"), None, Decimal("2.25"), Decimal("0.30")],
    "date": [dt.date(2024, 1, 3), dt.date(2024, 1, 1), None, dt.date(1960, 1, 1)],
    "instant": [dt.datetime(2024, 1, 1, 0, 0, s, 5, dt.UTC) for s in (3, 1, 2)] + [None],
    "duration": [dt.timedelta(seconds=2), None, dt.timedelta(days=1), dt.timedelta(0)],
    "clock": [dt.time(1), dt.time(0, 0, 1), None, dt.time(23)],
}


def to_records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


CONTAINERS = {
    "dict": dict,
    "records": to_records,
    "pyarrow": pa.table,
    "pyarrow batch": pa.record_batch,
    "pyarrow chunks": lambda data: pa.concat_tables([pa.table(data)[:1], pa.table(data)[1:]]),
    "polars": pl.DataFrame,
    "polars series": lambda data: pl.DataFrame(data).to_dict(),
    "pandas objects": lambda data: pd.DataFrame(data, dtype=object),
    "pandas nullable": lambda data: pd.DataFrame({name: pd.array(data[name]) for name in data}),
    "pandas arrow": lambda data: pa.table(data).to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.fixture(scope="module")
def reference():
    return read_training_table(COLUMNS)


def test_each_python_type_infers_its_kind_and_preserves_order(reference):
    assert dict(zip(reference.schema.names, reference.schema.kinds, strict=True)) == {
        **dict.fromkeys(["float", "int", "bool", "decimal"], "number"),
        "big": "integer",
        "text": "category",
        **dict.fromkeys(["date", "instant"], "timestamp"),
        **dict.fromkeys(["duration", "clock"], "duration"),
    }
    assert reference.schema.get_levels(4) == ["apple", "pear", "émeu"]
    encoded = dict(zip(COLUMNS, reference.to_numpy().T, strict=True))
    for name in ("float", "int", "bool", "decimal"):
        assert_array_equal(encoded[name], [NAN if v is None else float(v) for v in COLUMNS[name]])
    for name, values in COLUMNS.items():
        present = [row for row, value in enumerate(values) if value is not None]
        assert np.flatnonzero(~np.isnan(encoded[name])).tolist() == present
        for a, b in itertools.permutations(present, 2):
            assert (encoded[name][a] < encoded[name][b]) == (values[a] < values[b])


@pytest.mark.parametrize("container", CONTAINERS)
def test_training_table_is_independent_of_container(container, reference):
    table = read_training_table(CONTAINERS[container](COLUMNS))
    assert table.schema == reference.schema
    assert_array_equal(table.to_numpy(), reference.to_numpy())


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("rows", [[0], [1], [2], [3], [3, 2, 1, 0] * 70])
def test_query_table_is_independent_of_container(container, rows, reference):
    columns = {name: [values[row] for row in rows] for name, values in reversed(COLUMNS.items())}
    columns["unused"] = [[1, 2]] * len(rows) if container != "pandas nullable" else rows
    table = read_query_table(CONTAINERS[container](columns), reference.schema)
    assert_array_equal(table.to_numpy(), reference.to_numpy()[rows])


def test_schema_pickle_round_trip(reference):
    assert pickle.loads(pickle.dumps(reference.schema)) == reference.schema


string_lists = st.lists(st.none() | st.text("abé-", max_size=2), min_size=1, max_size=30)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(training_values=string_lists, query_values=string_lists)
def test_levels_are_matched_by_value(training_values, query_values):
    levels = sorted(set(training_values) - {None})
    expected = [[levels.index(value) if value in levels else NAN] for value in query_values]
    for make_table in (
        lambda values: {"c": values},
        lambda values: pd.DataFrame({"c": pd.Series(values, dtype="str")}),
        lambda values: pd.DataFrame(
            {"c": pd.Categorical(values, ["z", *sorted(set(values) - {None})[::-1]])}
        ),
        lambda values: pa.table({"c": pa.array(values, pa.string_view())}),
        lambda values: pa.table({"c": pa.array(values, pa.string_view())}).to_pandas(
            types_mapper=pd.ArrowDtype
        ),
        lambda values: pl.DataFrame({"c": values}, {"c": pl.Categorical}),
        lambda values: pa.table({"c": pa.array(values, pa.string()).dictionary_encode()}),
    ):
        schema = read_training_table(make_table(training_values)).schema
        assert schema.get_levels(0) == levels
        assert read_training_table(make_table(training_values * 300)).schema == schema
        for repeat_count in (1, 300):
            table = read_query_table(make_table(query_values * repeat_count), schema)
            assert_array_equal(table.to_numpy(), expected * repeat_count)


def test_ordered_categories_keep_their_order():
    order, values = ["low", "unused", "mid", "high"], ["high", None, "low", "mid"]
    frame = pd.DataFrame({"c": pd.Categorical(values, order, ordered=True)})
    for X in (frame, pa.table(frame), pl.DataFrame({"c": values}, {"c": pl.Enum(order)})):
        table = read_training_table(X)
        assert table.schema.get_levels(0) == order
        assert_array_equal(table.to_numpy()[:, 0], [3, NAN, 0, 2])


@pytest.mark.parametrize(
    "values",
    [
        pd.cut([1, 9, 5], 3),
        pd.Categorical([10, 30, 20]),
        pd.Categorical(pd.to_datetime(["2020-01-01", "2022-01-01", "2021-01-01"])),
    ],
)
def test_non_string_levels_are_encoded_in_order(values):
    frame = pd.DataFrame({"c": values})
    table = read_training_table(frame)
    assert_array_equal(table.to_numpy()[:, 0], [0, 2, 1])
    for query in (frame[1:2], {"c": values[1]}):
        assert read_query_table(query, table.schema).to_numpy() == 2


def test_numeric_query_of_string_levels_raises():
    schema = read_training_table({"zip": ["02134", "10001"]}).schema
    with pytest.raises(ValueError, match=r"'zip'.*10001"):
        read_query_table(pd.DataFrame({"zip": [10001] * 300}), schema)
    schema = read_training_table({"zip": [2134, 10001]}, ["zip"]).schema
    assert read_query_table({"zip": "10001"}, schema).to_numpy() == 1


def test_encoded_times_are_independent_of_unit():
    times = pd.Series(pd.to_datetime(["2024-03-01 12:00:00", "2024-03-01 12:00:02", None]))
    table = read_training_table(times.to_frame("t"))
    for other in (
        times.dt.as_unit("s"),
        times.dt.as_unit("ns"),
        times.dt.to_period("s"),
    ):
        assert read_training_table(other.to_frame("t")).schema == table.schema
        repeated = pd.concat([other] * 100).to_frame("t")
        assert_array_equal(
            read_query_table(repeated, table.schema).to_numpy()[:3], table.to_numpy()
        )
    first, second = table.to_numpy()[:2, 0]
    between = read_query_table({"t": "2024-03-01T12:00:00.5"}, table.schema).to_numpy()
    assert between == first + (second - first) / 4


def test_time_zones_are_converted_and_naive_query_raises():
    times = pd.Series(pd.date_range("2024-03-01 12:00", periods=300, freq="s", tz="UTC"))
    table = read_training_table(times.to_frame("t"))
    tokyo = times.dt.tz_convert("Asia/Tokyo").to_frame("t")
    for query in (tokyo, tokyo[:1], pl.from_pandas(tokyo), {"t": "2024-03-01T13:00+01:00"}):
        assert read_query_table(query, table.schema).to_numpy()[0] == table.to_numpy()[0]
    for query in (times.dt.tz_localize(None).to_frame("t"), {"t": "2024-03-01T12:00"}):
        with pytest.raises(ValueError, match="'t': expected a time with a zone"):
            read_query_table(query, table.schema)


def test_all_missing_time_column_accepts_times_in_query():
    schema = read_training_table({"t": np.array(["NaT"], dtype="M8[s]")}).schema
    assert read_query_table({"t": dt.date(1970, 1, 3)}, schema).to_numpy() == 2


def test_large_integer_decimals_are_not_rounded():
    table = read_training_table(
        pa.table({"id": [Decimal(LARGE_INTEGER + 1), Decimal(LARGE_INTEGER)]})
    )
    assert_array_equal(table.to_numpy(), [[1], [0]])


def test_arrow_chunks_with_different_dictionaries_are_unified():
    chunks = [pa.array(values).dictionary_encode() for values in (["b", "a"], ["c", None, "b"])]
    table = read_training_table(pa.table({"c": pa.chunked_array(chunks)}))
    assert_array_equal(table.to_numpy()[:, 0], [1, 0, 2, NAN, 1])
    assert (
        read_query_table(pa.table({"c": pa.chunked_array([], pa.string())}), table.schema).row_count
        == 0
    )


def test_mixed_numeric_dtypes_are_not_promoted():
    frame = pd.DataFrame(
        {"a": np.float32([0.1, 2]), "b": [LARGE_INTEGER, LARGE_INTEGER + 1], "c": [True, False]}
    )
    for columns in (["a"], ["a", "c"], ["a", "b", "c"]):
        expected = read_training_table({name: frame[name].to_numpy() for name in columns})
        assert_array_equal(read_training_table(frame[columns]).to_numpy(), expected.to_numpy())


def test_wide_frame_of_mixed_dtypes_preserves_values():
    rng = np.random.default_rng(0)
    dtypes = rng.choice(["f2", "f8", "i8", "?", "Int8", "category"], 90)
    values = rng.integers(2, size=(40, 90))
    frame = pd.DataFrame(values).astype(dict(enumerate(dtypes.tolist())))
    assert_array_equal(read_training_table(frame).to_numpy(), values)


def test_frame_of_sparse_columns_stays_sparse():
    frame = pd.DataFrame({"a": [0, 1.5], "b": [2, 0.0]}).astype(pd.SparseDtype(float, 0))
    table = read_training_table(frame)
    assert table.is_sparse
    assert table.schema.names == ("a", "b")
    assert_array_equal(table.to_numpy(), [[0, 2], [1.5, 0]])


def test_categorical_features_accepts_names_or_none():
    frame = pd.DataFrame({"n": [7, 5], "c": pd.Categorical([4, 2]), "s": ["x", "y"]})
    assert read_training_table(frame, ["n", "s"]).schema.kinds == ("category", "number", "category")
    assert_array_equal(read_training_table(frame[["n", "c"]], None).to_numpy(), [[7, 4], [5, 2]])
    with pytest.raises(ValueError, match=r"'s'.*categorical_features"):
        read_training_table(frame, None)
    with pytest.raises(ValueError, match="'m' which is not a valid feature name"):
        read_training_table(frame, ["m"])


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "2 columns named 'a'"),
        (pa.table([[1], [2]], names=["a", "a"]), ValueError, "'a'"),
        (pd.DataFrame([[1, 2]], columns=["a", 0]), TypeError, "all input features have string"),
        (pd.DataFrame({"a": [[1], [2]]}), TypeError, "'a'.*'list'"),
        (pl.DataFrame({"a": [[1], [2]]}), TypeError, "'a'.*'list'"),
        (pd.DataFrame({"a": [1j]}), ValueError, "'a'.*Complex"),
        (pd.DataFrame({"a": [1, dt.date(2020, 1, 1)]}), ValueError, "'a'"),
        (pd.DataFrame(), ValueError, "0 sample"),
        (pl.LazyFrame({"a": [1]}), TypeError, "collect"),
        ({"a": [1, 2], "b": [1]}, ValueError, "'b' of X must be a 1D sequence of length 2"),
        ([{"a": 1, "b": 2}, {"a": 1}], ValueError, "row 1 of X lacks column 'b'"),
        ([{"a": 1}, [1]], TypeError, "row 1 is a list"),
    ],
)
def test_invalid_frame_raises_with_cause(X, error, message):
    with pytest.raises(error, match=message):
        read_training_table(X)


@pytest.mark.parametrize("container", ["records", "polars", "pandas nullable"])
@pytest.mark.parametrize("row_count", [1, 300])
@pytest.mark.parametrize(
    ("name", "value"), [("float", "many"), ("float", dt.date(2020, 1, 1)), ("date", 5)]
)
def test_query_type_mismatch_error_names_column(container, row_count, name, value, reference):
    columns = {key: [values[0]] * row_count for key, values in COLUMNS.items()}
    with pytest.raises(ValueError, match=f"'{name}'"):
        read_query_table(
            CONTAINERS[container](columns | {name: [value] * row_count}), reference.schema
        )


class TestColumnNames:
    frame = pd.DataFrame({"a": [1.0], "b": [2.0]})
    named_schema = read_training_table(frame).schema
    unnamed_schema = read_training_table(frame.to_numpy()).schema

    @pytest.mark.parametrize("X", [frame[["b"]], {"b": 1}, [{"a": 1, "b": 2}, {"b": 1}]])
    def test_missing_column_error_names_column(self, X):
        with pytest.raises(ValueError, match=r"(?s)lacks.*'a'"):
            read_query_table(X, self.named_schema)

    def test_record_query_raises_without_fitted_names(self):
        with pytest.raises(ValueError, match="without column names"):
            read_query_table({"a": 1, "b": 2}, self.unnamed_schema)

    @pytest.mark.parametrize(
        ("X", "message"),
        [
            (frame[["b", "a"]], "must be in the same order as they were in fit"),
            (frame[["a"]], "seen at fit time, yet now missing:\n- b\n"),
            (frame.assign(c=1), "unseen at fit time:\n- c\n"),
        ],
    )
    def test_estimator_raises_if_columns_differ(self, X, message):
        with pytest.raises(ValueError, match=message):
            read_query_table(X, self.named_schema, "Forest")

    def test_estimators_warn_if_one_side_lacks_names(self):
        with pytest.warns(UserWarning, match="Forest was fitted with feature names") as caught:
            read_query_table(self.frame.to_numpy(), self.named_schema, "Forest")
        assert caught[0].filename == __file__
        with pytest.warns(UserWarning, match="Forest was fitted without feature names"):
            read_query_table(self.frame, self.unnamed_schema, "Forest")

    def test_column_count_mismatch_raises(self):
        with pytest.raises(ValueError, match="X has 3 features, but Forest is expecting 2"):
            read_query_table(np.ones((1, 3)), self.unnamed_schema, "Forest")
