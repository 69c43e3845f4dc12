"""Invalid input raises scikit-learn's exception types, names the cause, and preserves the fit."""

import numpy as np
import pandas as pd
import pytest
from bosky import IsolationForest, RandomForestClassifier, RandomForestRegressor
from numpy.testing import assert_array_equal
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.utils._param_validation import InvalidParameterError

X, y = load_iris(return_X_y=True)
ONES = np.ones(150)


def replace_one_value(values, replacement, dtype=float):
    values = np.array(values, dtype=dtype)
    values.flat[6] = replacement
    return values


@pytest.mark.parametrize("cls", [RandomForestClassifier, RandomForestRegressor])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": replace_one_value(X, np.inf)}, "infinit"),
        ({"X": X[:0], "y": y[:0]}, "0 sample"),
        ({"X": X[:, :0]}, "0 feature"),
        ({"X": X[:, 0]}, "2D"),
        ({"X": [[1, 2], [3]], "y": [0, 1]}, "inhomogeneous|ragged|length"),
        ({"y": None}, "requires y"),
        ({"y": y[:-1]}, "149"),
        ({"y": np.zeros((150, 2, 2))}, "shape"),
        ({"y": replace_one_value(y, np.nan)}, "NaN"),
        ({"y": replace_one_value(y, np.inf)}, "infinit"),
        ({"y": replace_one_value(y, None, object)}, "NaN"),
        ({"y": replace_one_value(y, pd.NA, object)}, "NaN"),
        ({"y": np.ma.masked_equal(y, 2)}, "masked"),
        ({"y": y + 1j}, "Complex"),
        ({"sample_weight": replace_one_value(ONES, -1)}, "[Nn]egative"),
        ({"sample_weight": replace_one_value(ONES, np.nan)}, "weight"),
        ({"sample_weight": replace_one_value(ONES, np.inf)}, "weight"),
        ({"sample_weight": 0 * ONES}, "zero"),
        ({"sample_weight": ONES[1:]}, "sample_weight"),
        ({"groups": y[1:]}, "groups"),
        ({"groups": replace_one_value(y, np.nan)}, "groups"),
    ],
)
def test_invalid_data_raises_and_preserves_the_previous_fit(cls, arguments, message):
    forest = cls(3).fit(X[:, :2], y > 0)
    expected = forest.predict(X[:, :2])
    with pytest.raises(ValueError, match=message):
        forest.fit(**{"X": X, "y": y} | arguments)
    assert forest.n_features_in_ == 2
    assert_array_equal(forest.predict(X[:, :2]), expected)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (X[:, 0], "continuous"),
        (["a"] * 149 + [np.nan], "NaN"),
        (["a"] * 149 + [1], r"cannot order.*int.*str"),
    ],
)
def test_invalid_labels_raise(labels, message):
    with pytest.raises(ValueError, match=message):
        RandomForestClassifier().fit(X, labels)


def test_string_regression_target_raises():
    with pytest.raises(ValueError, match="y must hold numbers"):
        RandomForestRegressor().fit(X, ["a"] * 150)


INVALID_PARAMETERS = {
    RandomForestClassifier: {
        "n_estimators": [0, -1, 2.5, "many", None, 10**30],
        "criterion": ["squared_error", None],
        "splitter": ["worst"],
        "max_depth": [0, -1, 1.5],
        "min_samples_split": [1, 0.0, 1.5, "2"],
        "min_samples_leaf": [0, 1.5, np.nan],
        "min_weight_fraction_leaf": [-0.1, 0.6, np.nan],
        "max_features": [0, 0.0, 1.5, "auto"],
        "max_features_per_tree": [0, 1.5, "all"],
        "max_leaf_nodes": [1, 2.0],
        "min_impurity_decrease": [-1, np.nan],
        "ccp_alpha": [-1, "0"],
        "max_samples": [0, -0.5, np.nan],
        "bootstrap": ["yes", None],
        "replace": ["no"],
        "oob_score": ["yes"],
        "voting": ["loud"],
        "class_weight": ["even", 3],
        "random_state": [-1, "seed", 0.5],
        "n_jobs": [1.5],
        "verbose": [-1],
        "warm_start": ["yes"],
    },
    RandomForestRegressor: {"criterion": ["gini"]},
    IsolationForest: {
        "contamination": [0, 0.6, "some"],
        "max_samples": [0, 1.5, "all"],
        "max_features": [0, 1.5],
    },
}


@pytest.mark.parametrize(
    ("cls", "name"), [(cls, name) for cls, names in INVALID_PARAMETERS.items() for name in names]
)
def test_invalid_parameter_error_names_the_parameter(cls, name):
    for value in INVALID_PARAMETERS[cls][name]:
        estimator = cls(**{name: value})
        with pytest.raises(InvalidParameterError, match=name):
            estimator.fit(X, y)
        assert not hasattr(estimator, "n_features_in_")


@pytest.mark.parametrize(
    ("params", "fit_params", "message"),
    [
        ({"bootstrap": False, "oob_score": True}, {}, "bootstrap"),
        ({"bootstrap": False, "max_samples": 0.5}, {}, "bootstrap"),
        ({"bootstrap": False}, {"groups": y}, "bootstrap"),
        ({"replace": False, "max_samples": 151}, {}, "max_samples"),
        ({"max_samples": 10**15}, {}, "too many draws"),
        ({"class_weight": {0: -1}}, {}, "class_weight"),
        ({"class_weight": {"0": 2}}, {}, "class_weight"),
        ({"class_weight": "balanced"}, {"sample_weight": -ONES}, "[Nn]egative"),
        ({"class_weight": {0: 0}}, {"sample_weight": replace_one_value(ONES, -1)}, "[Nn]egative"),
        ({"monotonic_cst": [1, 0, 0, 0]}, {}, "multiclass"),
        ({"monotonic_cst": {0: 1, 1: -1}}, {}, "array-like"),
        ({"n_jobs": 0}, {}, "n_jobs"),
    ],
)
def test_incompatible_parameters_raise(params, fit_params, message):
    with pytest.raises(ValueError, match=message):
        RandomForestClassifier(**params).fit(X, y, **fit_params)


def test_failing_oob_metric_preserves_the_previous_fit():
    forest = RandomForestClassifier(30, random_state=0).fit(X, y)
    with pytest.raises(ZeroDivisionError):
        forest.set_params(oob_score=lambda *_: 1 / 0).fit(X, y > 0)
    assert forest.predict_proba(X).shape == (150, 3)
    assert not hasattr(forest, "oob_decision_function_")


@pytest.mark.parametrize(
    ("table", "message"),
    [(X[:, :3], "3 features.*4 features"), (replace_one_value(X, -np.inf), "infinit")],
)
def test_invalid_table_raises_at_prediction(table, message):
    forest = RandomForestClassifier(3).fit(X, y)
    for method in (forest.predict, forest.predict_proba, forest.apply, forest.decision_path):
        with pytest.raises(ValueError, match=message):
            method(table)


def test_unfitted_forest_raises_not_fitted_error(tmp_path):
    forest = RandomForestClassifier()
    for method in (forest.predict, forest.predict_proba, forest.apply, forest.decision_path):
        with pytest.raises(NotFittedError):
            method(X)
    for attribute in ("model_", "estimators_", "estimators_samples_", "feature_importances_"):
        with pytest.raises(NotFittedError):
            getattr(forest, attribute)
    with pytest.raises(NotFittedError):
        forest.save(tmp_path / "model.bosky")
