"""Predictions for Dask frames and arrays equal local ones."""

import bosky
import bosky.dask
import bosky.inspection
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask_helpers import make_mixed_table


def test_predictions_keep_the_index_and_name_the_classes(client):
    X, target = make_mixed_table(300)
    X.index += 50
    y = np.where(target > 0, "up", "down")
    forest = bosky.RandomForestClassifier(10).fit(X, y)
    frame = dd.from_pandas(X[["shop", "c", "b", "a"]], npartitions=4).loc[60:]
    expected = pd.DataFrame(forest.predict_proba(X), X.index, ["down", "up"]).loc[60:]
    pd.testing.assert_frame_equal(
        bosky.dask.predict_proba(forest, frame).compute(), expected, check_column_type=False
    )
    empty_result = bosky.dask.predict(forest.model_, frame[frame.a > 99]).compute()
    assert len(empty_result) == 0
    with pytest.raises(ValueError, match="shop"):
        bosky.dask.predict(forest, frame[["a", "b", "c"]])

    numbers, y_multi = (
        X[["a", "b"]].to_numpy(),
        np.column_stack([target > 0, np.sign(target.round())]),
    )
    forest, array = (
        bosky.RandomForestClassifier(10).fit(numbers, y_multi),
        da.from_array(numbers, (70, 1)),
    )
    np.testing.assert_array_equal(bosky.dask.predict(forest, array), forest.predict(numbers))
    for lazy in (array, dd.from_array(numbers, 70)):
        for actual, expected_probabilities in zip(
            bosky.dask.predict_proba(forest, lazy), forest.predict_proba(numbers), strict=True
        ):
            np.testing.assert_array_equal(actual.compute(), expected_probabilities)


def test_local_predict_matches_dask_and_foreign_frame_columns_by_name():
    class Foreign:
        def __init__(self, frame):
            self.columns, self.__array__ = frame.columns, frame.__array__

    X, y = make_mixed_table(300)
    X = X.drop(columns="shop")
    model = bosky.RandomForestRegressor(3).fit(X, y).model_
    for frame in (dd.from_pandas(X[["c", "a", "b"]], 2), Foreign(X[["c", "a", "b"]])):
        np.testing.assert_array_equal(model.predict(frame), model.predict(X))
