"""Encoded values are independent of their container and storage dtype."""

import datetime as dt
import io
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from bosky import RandomForestRegressor, _core
from bosky._data import column, read_query_table, read_training_table
from numpy.testing import assert_array_equal

NAN = np.nan
ROW_COUNT = 300


def assert_same_table(X, expected):
    actual, expected = read_training_table(X), read_training_table(expected)
    assert actual.schema == expected.schema
    assert_array_equal(actual.to_numpy(), expected.to_numpy())
    assert_array_equal(read_query_table(X, expected.schema).to_numpy(), expected.to_numpy())


def split_chunks(values, encode=lambda chunk: chunk):
    array = pa.array(values)
    return pa.chunked_array(
        [encode(array[start : start + 70]) for start in range(0, len(array), 70)]
    )


def mask_none(values, fill_value):
    mask = np.array([value is None for value in values], dtype=np.uint8) * 255
    filled = np.array([fill_value if value is None else value for value in values])
    return np.ma.array(filled, mask=mask.view(bool))


GENERIC_CONVERTERS = [
    list,
    pa.array,
    pl.Series,
    split_chunks,
    lambda values: pd.Series(values, dtype=object),
]
CONVERTERS_BY_TYPE = {
    "integer": [
        lambda values: np.array(values, dtype=np.float32),
        lambda values: pd.Series(values, dtype="Int8"),
        lambda values: pd.Series(values, dtype="uint16[pyarrow]"),
        lambda values: mask_none(values, 99),
    ],
    "boolean": [
        lambda values: pd.Series(values, dtype="boolean"),
        lambda values: np.array(values, dtype=float),
        lambda values: (mask_none(values, True).astype(np.uint8) * np.uint8(255)).view(bool),
    ],
    "text": [
        pd.Categorical,
        lambda values: pd.Series(values, dtype="string[python]"),
        lambda values: pl.Series(values, dtype=pl.Categorical),
        lambda values: split_chunks(values, pa.Array.dictionary_encode),
        lambda values: [value and value.encode() for value in values],
    ],
    "date": [
        lambda values: np.array(values, dtype="M8[D]"),
        lambda values: np.array(values, dtype="M8[ns]"),
        lambda values: pd.Series(pd.PeriodIndex(values, freq="D")),
        lambda values: pa.array(pd.Series(pd.PeriodIndex(values, freq="D"))),
        lambda values: [value and value.isoformat() for value in values],
        lambda values: pl.Series([value and f"{value} 00:00:00.000" for value in values]),
        lambda values: pa.array([f"{value}T00:00" if value else "" for value in values]),
    ],
}


@pytest.mark.parametrize("seed", range(25))
def test_model_and_predictions_are_independent_of_storage(seed, monkeypatch):
    for module in ("pandas_objects", "arrow_frames", "arrow_arrays"):
        monkeypatch.setattr(
            f"bosky._data.{module}.CHUNK_ROWS", 128 if seed % 2 else column.CHUNK_ROWS
        )
    rng = np.random.default_rng(seed)
    numbers = rng.integers(9, size=(4, ROW_COUNT))
    columns = {
        "integer": numbers[0].tolist(),
        "boolean": (numbers[1] > 4).tolist(),
        "text": [f"level {number}" for number in numbers[2]],
        "date": [dt.date(2024, 1, 1) + dt.timedelta(40 * n) for n in numbers[3].tolist()],
    }
    for values in columns.values():
        for row in rng.choice(ROW_COUNT, 20):
            values[row] = None
    stored = {
        name: rng.choice(GENERIC_CONVERTERS + CONVERTERS_BY_TYPE[name])(values)
        for name, values in columns.items()
    }
    expected, actual = (
        RandomForestRegressor(3, random_state=0).fit(X, numbers.sum(axis=0)).model_
        for X in (columns, stored)
    )
    assert actual._core == expected._core
    assert_array_equal(expected.predict(stored), expected.predict(columns))


@pytest.mark.parametrize("wrap", [np.asarray, np.asfortranarray, pd.DataFrame, sp.csr_array])
def test_any_nonzero_byte_of_a_boolean_is_true(wrap):
    raw = np.random.default_rng(0).choice(np.uint8([0, 1, 2, 128, 255]), (50, 4))
    assert_array_equal(read_training_table(wrap(raw.view(bool))).to_numpy(), raw != 0)
    assert read_training_table(raw.view(bool), [0]).schema.get_levels(0) == [0, 1]


@pytest.mark.parametrize("read_csv", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
def test_iso_strings_are_timestamps(read_csv, zone):
    frame = pd.DataFrame(
        {"t": pd.date_range("2024-01-01", periods=400, freq="7h", tz=zone), "x": 1}
    )
    frame.loc[3, "t"] = pd.NaT
    assert_same_table(read_csv(io.StringIO(frame.to_csv(index=False))), frame)


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-01",
        "20240301",
        "2024-W09-5",
        "2024-03-01 12",
        "2024-03-01T12:30:15,25",
        "20240301T123015",
        "0001-01-01",
        "9999-12-31T23:59:59",
        "2024-03-01T12:30Z",
        "2024-03-01T12:30:15.000250-0330",
    ],
)
def test_iso_parsing_matches_datetime_fromisoformat(text):
    time = dt.datetime.fromisoformat(text)
    table = read_training_table({"t": [time]})
    assert read_query_table({"t": text}, table.schema).read_column(0) == table.read_column(0)


@pytest.mark.parametrize(
    "values",
    [
        ["2024-03-01", "2024-02-30"],
        ["2024-03-01", "unknown"],
        ["20240301", "20240302"],
        ["03/01/2024", "03/02/2024"],
        [""],
        pd.Categorical(["2024-03-01", "2024-03-02"]),
    ],
)
def test_other_strings_and_declared_categories_are_not_timestamps(values):
    assert read_training_table({"t": values}).schema.kinds == ("category",)


def test_mixed_naive_and_aware_iso_strings_raise():
    X = {"t": ["2024-03-01T12:00", "2024-03-01T12:00Z"]}
    with pytest.raises(ValueError, match=r"'t'.*zone"):
        read_training_table(X)
    assert read_training_table(X, ["t"]).schema.get_levels(0) == X["t"]


def strip_extension_types(table):
    """Return the table as pyarrow reads it from a file if pandas has not registered its types."""
    arrow_type = table.field(0).type
    metadata = {
        "ARROW:extension:name": arrow_type.extension_name,
        "ARROW:extension:metadata": arrow_type.__arrow_ext_serialize__(),
    }
    return table.cast(pa.schema([pa.field("t", arrow_type.storage_type, metadata=metadata)]))


@pytest.mark.parametrize("frequency", ["Y", "Q-MAR", "M", "W", "D", "h"])
@pytest.mark.parametrize(
    "convert",
    [
        pa.table,
        pl.from_pandas,
        lambda frame: strip_extension_types(pa.table(frame)),
        lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
def test_periods_in_arrow_are_timestamps(frequency, convert):
    periods = pd.Series(pd.period_range("2020-01-01", periods=5, freq=frequency)).shift()
    assert_same_table(convert(periods.to_frame("t")), periods.dt.start_time.to_frame("t"))


def test_datetime64_values_of_mixed_units_do_not_overflow():
    times = [np.datetime64("9999-12-31"), np.datetime64("2024-01-01T00:00:01", "ns")]
    expected = [[dt.datetime(9999, 12, 31)], [dt.datetime(2024, 1, 1, 0, 0, 1)]]
    assert_same_table([[time] for time in times], expected)
    assert_same_table([np.array([time]) for time in times], expected)
    assert_same_table(pd.DataFrame({0: pd.Series(times * 200, dtype=object)}), expected * 200)


@pytest.mark.parametrize("wrap", [list, lambda values: pd.Series(values, dtype=object)])
def test_aware_datetimes_that_differ_only_in_fold_are_distinct(wrap):
    first = dt.datetime(2024, 11, 3, 1, 30, tzinfo=ZoneInfo("America/New_York"))
    times = [first, first.replace(fold=1)] * 200
    assert_same_table({"t": wrap(times)}, {"t": [time.astimezone(dt.UTC) for time in times]})


@pytest.mark.parametrize("index", [4, 5, 2**31 - 1, -1])
def test_sparse_index_overwritten_after_validation_is_skipped(index):
    dense = np.random.default_rng(0).uniform(1, 2, (200, 4))
    model = RandomForestRegressor(5, random_state=0).fit(dense, dense.sum(axis=1)).model_
    X = sp.csr_array(dense)
    table = _core.Table.from_csr(X.data, X.indices, X.indptr, model._core.schema)
    X.indices[3::4], dense[:, 3] = index, 0
    assert_array_equal(model._core.predict(table, 1)[:, 0], model.predict(dense))
