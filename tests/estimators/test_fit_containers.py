"""Estimators fit and predict on every container, memory layout and column dtype."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from bosky import (
    DecisionTreeRegressor,
    ExtraTreesClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification


@pytest.mark.parametrize("cls", [RandomForestClassifier, ExtraTreesClassifier])
def test_sparse_with_stored_nan_gives_the_dense_model(cls):
    X, y = make_classification(400, 12, random_state=0)
    uniform = np.random.default_rng(0).random(X.shape)
    X = np.select([uniform < 0.7, uniform < 0.75], [0, np.nan], X)
    sparse = scipy.sparse.csr_array(X)
    expected = cls(10, random_state=0).fit(X, y).predict_proba(X)
    assert_array_equal(cls(10, random_state=0).fit(sparse, y).predict_proba(sparse), expected)


def test_predictions_are_invariant_to_array_layout_and_dtype(tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.integers(100, size=(200, 5)).astype(float), rng.normal(size=200)
    np.save(tmp_path / "X.npy", X)
    variants = [
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1].copy()[::-1],
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        X.tolist(),
        *(X.astype(dtype) for dtype in ("f4", "f2", ">f8", "u1", "i4", "i8", object)),
    ]
    forest = RandomForestRegressor(5, random_state=0)
    expected = forest.fit(X, y).predict(X)
    for variant in variants:
        assert_array_equal(forest.fit(variant, y).predict(variant), expected)


def test_thousands_of_levels_fit_and_an_unseen_one_is_missing():
    codes = np.tile(np.arange(4000), 3)
    frame = pd.DataFrame({"code": [f"c{code}" for code in codes]})
    forest = RandomForestClassifier(15, random_state=0).fit(frame, codes % 4)
    assert forest.score(frame, codes % 4) > 0.99
    unseen, missing = forest.predict_proba(pd.DataFrame({"code": ["new", None]}))
    assert_array_equal(unseen, missing)


def test_columns_in_another_order_raise_but_a_model_matches_by_name():
    frame = pd.DataFrame({"a": [0.0, 1, 2, 3], "b": [9.0, 7, 8, 6]})
    tree = DecisionTreeRegressor().fit(frame, [1, 2, 3, 4])
    with pytest.raises(ValueError, match="same order"):
        tree.predict(frame[["b", "a"]])
    assert_array_equal(tree.model_.predict(frame[["b", "a"]]), [1, 2, 3, 4])


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "Float32", "int64[pyarrow]"])
def test_nullable_columns_are_numbers_with_nan(dtype):
    frame = pd.DataFrame({"x": pd.array([0, 1, None, 0, 1, None], dtype=dtype)})
    y = [1, 2, 3, 1, 2, 3]
    assert_array_equal(DecisionTreeRegressor().fit(frame, y).predict(frame), y)


def test_large_integer_levels_stay_distinct_with_a_missing_value():
    X = pd.DataFrame({"id": pd.Categorical([2**60, 2**60 + 1, 2**60 + 2, None])})
    assert DecisionTreeRegressor().fit(X, range(4)).predict(X).tolist() == [0, 1, 2, 3]


def test_frame_of_sparse_boolean_and_float_columns_fits():
    X = pd.get_dummies(pd.Series(list("aabb")), sparse=True)
    X["size"] = pd.arrays.SparseArray([0, 1.5, 0, np.nan], fill_value=0)
    tree = DecisionTreeRegressor().fit(X, range(4))
    assert tree.predict(X.sparse.to_dense()).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("strings", [["1_2", "1_3"], ["\u0661", "\u0662"]])
def test_python_only_numeric_literals_are_categorical(strings):
    X = [[string] for string in strings]
    assert DecisionTreeRegressor().fit(X, [0, 1]).predict(X).tolist() == [0, 1]


def test_arrow_table_without_chunks_predicts_zero_rows():
    X = pa.table({"day": pa.array([0, 1], pa.date32()).dictionary_encode()})
    model = DecisionTreeRegressor().fit(X, [0, 1]).model_
    assert model.predict(pa.Table.from_batches([], X.schema)).shape == (0,)
