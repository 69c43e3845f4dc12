"""The estimators follow scikit-learn's API: its checks, signatures, cloning and pickling."""

import copy
import inspect
import pickle

import bosky
import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
import sklearn.tree
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

ESTIMATOR_NAMES = [
    "RandomForestClassifier",
    "RandomForestRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "IsolationForest",
    "RandomTreesEmbedding",
]
X, y = load_iris(return_X_y=True)


def get_sklearn_class(name):
    return getattr(sklearn.ensemble, name, None) or getattr(sklearn.tree, name)


def make_estimator(name):
    estimator = getattr(bosky, name)(random_state=0)
    return estimator.set_params(n_estimators=5) if hasattr(estimator, "n_estimators") else estimator


def compute_output(estimator, table):
    for method in ("predict_proba", "score_samples", "predict", "apply"):
        if hasattr(estimator, method):
            return getattr(estimator, method)(table)
    raise AssertionError(estimator)


def get_expected_failures(estimator):
    """Return the checks that also fail for scikit-learn's bootstrapped forests."""
    if not isinstance(estimator, bosky.RandomForestClassifier | bosky.RandomForestRegressor):
        return {}
    return {
        f"check_sample_weight_equivalence_on_{layout}_data": "weights are draw probabilities"
        for layout in ("dense", "sparse")
    }


@parametrize_with_checks(
    [make_estimator(name) for name in ESTIMATOR_NAMES],
    expected_failed_checks=get_expected_failures,
    xfail_strict=True,
)
def test_estimator_passes_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
def test_column_names_are_checked_as_in_scikit_learn(name):
    check_dataframe_column_names_consistency(name, make_estimator(name))


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
def test_signature_has_scikit_learns_parameters_and_defaults(name):
    actual = inspect.signature(getattr(bosky, name)).parameters
    for key, expected in inspect.signature(get_sklearn_class(name)).parameters.items():
        assert actual[key].kind == expected.kind
        default = "from_dtype" if key == "categorical_features" else expected.default
        assert repr(actual[key].default) == repr(default)


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
def test_has_scikit_learns_public_methods_and_attributes(name):
    frame = pd.DataFrame(X, columns=list("abcd"))
    actual, expected = make_estimator(name).fit(frame, y), get_sklearn_class(name)().fit(frame, y)
    expected_names = {attribute for attribute in dir(expected) if not attribute.startswith("_")}
    # Undocumented attributes that scikit-learn's estimators inherit from their base classes.
    expected_names -= {
        "estimator_params",
        "bootstrap_features",
        "oob_score",
        "bootstrap",
        "max_samples",
    }
    expected_names -= {"class_weight", "criterion", "max_features", "param"}
    assert expected_names - set(dir(actual)) == set()


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
def test_docstring_covers_each_parameter_and_has_an_example(name):
    cls = getattr(bosky, name)
    for key, parameter in inspect.signature(cls).parameters.items():
        (line,) = (line for line in cls.__doc__.splitlines() if line.startswith(f"{key} : "))
        assert line.endswith(f"default={parameter.default!r}")
    assert ">>> " in cls.__doc__


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
@pytest.mark.parametrize("copy_estimator", [lambda e: pickle.loads(pickle.dumps(e)), copy.deepcopy])
def test_copies_predict_identically(name, copy_estimator):
    fitted = make_estimator(name).fit(X, y)
    copied = copy_estimator(fitted)
    assert copied.get_params() == fitted.get_params()
    assert_array_equal(compute_output(copied, X), compute_output(fitted, X))
    assert not hasattr(clone(copied), "model_")


def test_pickle_keeps_out_of_bag_results_and_names_only_public_classes():
    forest = bosky.RandomForestClassifier(30, oob_score=True, random_state=0)
    forest.fit(X, y, sample_weight=1 + y, groups=np.arange(150) // 2)
    forest.estimators_[0].tree_  # noqa: B018
    serialized = pickle.dumps(forest)
    copied = pickle.loads(serialized)
    assert_array_equal(copied.oob_decision_function_, forest.oob_decision_function_)
    assert b"bosky._" not in serialized


@pytest.mark.parametrize("name", ESTIMATOR_NAMES)
def test_saved_model_reaches_the_same_leaves(name, tmp_path):
    fitted = make_estimator(name).fit(X, y)
    fitted.save(tmp_path / "model.bosky")
    for model in (fitted.model_, bosky.load(tmp_path / "model.bosky")):
        assert_array_equal(model.apply(X).ravel(), fitted.apply(X).ravel())


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-5, 3, 2**62]),
        np.array([0, 1, 2**64 - 1], dtype=np.uint64),
        np.array([1.0, 2.0, 4.0], dtype=np.float32),
        np.array([False, True, True]),
        np.array(["é", "b", "007"]),
        np.array(["x", "y", "z"], dtype=object),
        np.array([3, 1, 2], dtype=object),
        np.array([b"p", b"q", b"r"]),
        np.array(["2020-01-01", "2021-01-01", "2019-01-01"], dtype="datetime64[ns]"),
        np.array([1, 2, 3], dtype="timedelta64[s]"),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_predicted_labels_keep_their_dtype(labels):
    tree = bosky.DecisionTreeClassifier().fit(X, labels[y])
    predicted = pickle.loads(pickle.dumps(tree)).predict(X)
    assert predicted.dtype == labels.dtype
    assert_array_equal(predicted, labels[y])


@pytest.mark.parametrize("dtype", ["category", "string", "string[pyarrow]", "Int64"])
def test_series_labels_round_trip(dtype):
    labels = pd.Series(y).astype(dtype)
    assert list(bosky.DecisionTreeClassifier().fit(X, labels).predict(X)) == list(labels)


def test_refit_deletes_attributes_of_the_previous_fit():
    forest = bosky.RandomForestClassifier(30, oob_score=True)
    forest.fit(pd.DataFrame(X, columns=list("abcd")), y)
    forest.set_params(oob_score=False).fit(X[:, :2], y > 0)
    assert not hasattr(forest, "oob_score_")
    assert not hasattr(forest, "feature_names_in_")
    assert forest.estimators_[0].n_features_in_ == 2


def test_subclass_can_add_a_parameter():
    class Doubled(bosky.RandomForestRegressor):
        def __init__(self, factor=2):
            super().__init__(n_estimators=3, random_state=0)
            self.factor = factor

    expected = bosky.RandomForestRegressor(3, random_state=0).fit(X, y).predict(X)
    assert_array_equal(clone(Doubled()).fit(X, y).predict(X), expected)


def test_verbose_shows_a_progress_bar_that_completes(capsys):
    bosky.RandomForestClassifier(7).fit(X, y)
    assert capsys.readouterr() == ("", "")
    bosky.RandomForestClassifier(7, verbose=1).fit(X, y)
    assert "7/7" in capsys.readouterr().err
