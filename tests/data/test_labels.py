"""Fitting and prediction preserve the values of labels, groups and weights."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.tree
from bosky import (
    DecisionTreeClassifier,
    IsolationForest,
    Model,
    RandomForestClassifier,
    RandomForestRegressor,
    from_sklearn,
    inspection,
)
from numpy.testing import assert_array_equal

X = [[0], [1]]


@pytest.mark.parametrize(
    ("labels", "model_labels"),
    [
        ([b"a", "é".encode()], ["a", "é"]),
        ([b"a", b"\xff"], ["a", "\\xff"]),
        ([-1, 2**63 + 1], [-1, 2**63 + 1]),
        ([2**200, 2**200 + 1], [str(2**200), str(2**200 + 1)]),
        (["a", "a\0"], ["a", "a\0"]),
        (np.array([1, 2], np.longdouble), [1, 2]),
        (np.array([1, 2], "m8[s]"), ["1 seconds", "2 seconds"]),
    ],
)
def test_distinct_labels_stay_distinct(labels, model_labels):
    tree = DecisionTreeClassifier().fit(X, labels)
    assert list(tree.predict(X)) == list(labels)
    assert Model.from_bytes(tree.model_.to_bytes()).predict(X).tolist() == model_labels


@pytest.mark.parametrize("dtype", [np.int16, np.uint8, np.uint64])
@pytest.mark.parametrize("labels", [[0, 1, 2], [3, 0, 255], [7]])
def test_small_integer_labels_keep_values_and_dtype(labels, dtype):
    y = np.array(labels * 2, dtype)
    tree = DecisionTreeClassifier().fit(y[:, None], y)
    assert_array_equal(tree.classes_, np.unique(y), strict=True)
    assert_array_equal(tree.predict(y[:, None]), y, strict=True)


def test_imported_tree_converts_datetime_labels_to_strings():
    days = np.array(["2020-01-01", "2020-01-02"], "M8[D]")
    imported = from_sklearn(sklearn.tree.DecisionTreeClassifier().fit(X, days))
    assert imported.predict(X).tolist() == ["2020-01-01", "2020-01-02"]


def test_inspection_matches_bytes_labels_to_decoded_model_labels():
    rows, labels = np.arange(40)[:, None], np.repeat([b"a", b"b"], 20)
    forest = RandomForestClassifier(30, random_state=0).fit(rows, labels)
    assert inspection.oob_curve(forest.model_, rows, labels).error[-1] < 0.1


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_large_integer_output_is_not_promoted_to_float(frame):
    y = frame({"id": [2**60, 2**60 + 1], "size": [1.0, 2.0]})
    assert DecisionTreeClassifier().fit(X, y).predict(X).tolist() == [[2**60, 1], [2**60 + 1, 2]]


@pytest.mark.parametrize(
    "values_with_missing",
    [
        [b"a", np.nan],
        np.array(["a", None], np.dtypes.StringDType(na_object=None)),
        pa.array(["a", None]).dictionary_encode(),
        pa.chunked_array([["a", None]]).dictionary_encode(),
        pl.Series(["a", None], dtype=pl.Categorical),
    ],
)
def test_missing_label_or_group_raises(values_with_missing):
    with pytest.raises(ValueError, match="y contains NaN"):
        RandomForestClassifier().fit(X, values_with_missing)
    with pytest.raises(ValueError, match="groups contains NaN"):
        RandomForestClassifier().fit(X, [0, 1], groups=values_with_missing)


def test_missing_label_in_multi_output_table_raises():
    column = pa.chunked_array([["a", None]]).dictionary_encode()
    with pytest.raises(ValueError, match="y contains NaN"):
        RandomForestClassifier().fit(X, pa.table({"first": column, "second": ["x", "y"]}))


@pytest.mark.parametrize(
    ("forest", "y", "message"),
    [
        (RandomForestClassifier(), [[1], [1, 2]], "rows of y"),
        (RandomForestRegressor(), [1, 10**400], "y must hold numbers"),
        (RandomForestClassifier(class_weight={0: 0, 1: 0}), [0, 1], "class_weight"),
    ],
)
def test_error_names_invalid_argument(forest, y, message):
    with pytest.raises(ValueError, match=message):
        forest.fit(X, y)


@pytest.mark.parametrize(
    ("forest", "y"),
    [
        (RandomForestRegressor(2), [[0], [1]]),
        (RandomForestRegressor(1, oob_score=True), [0, 1]),
        (IsolationForest(n_estimators=2, max_samples=3), None),
        (RandomForestRegressor(2, warm_start=True).fit(X, [0, 1]), [0, 1]),
    ],
)
def test_warnings_are_attributed_to_caller(forest, y):
    with pytest.warns(Warning, match=r"column-vector|OOB|max_samples|Warm-start|R.2") as caught:
        forest.fit(X, y)
    assert caught[0].filename == __file__
