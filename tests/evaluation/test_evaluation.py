"""Metrics checked against scikit-learn, and data warnings on clean and faulty data."""

import json

import bosky
import numpy as np
import pandas as pd
import pytest
from bosky._evaluation import evaluate, evaluate_oob, find_data_warnings
from bosky._files import replace_atomically
from bosky.inspection import permutation_importance
from scipy import sparse
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor


def make_data(row_count=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=["a", "b", "c"])
    return X, X.a + X.b + rng.normal(size=row_count)


def get_scores(evaluation):
    return {metric.key: (metric.value, metric.baseline) for metric in evaluation.metrics}


@pytest.mark.parametrize("thresholds", [[1], [-1, 0, 2]])
def test_classification_metrics_match_sklearn(thresholds):
    X, signal = make_data()
    y, weights = np.digitize(signal, thresholds), np.linspace(0, 3, len(X))
    forest = bosky.RandomForestClassifier(oob_score=True, random_state=0).fit(X, y, weights)
    constant = DummyClassifier().fit(X, y, weights).predict_proba(X)
    weight_argument = {"sample_weight": weights}
    oracles = {
        "accuracy": lambda p: metrics.accuracy_score(y, p.argmax(1), **weight_argument),
        "balanced_accuracy": lambda p: metrics.balanced_accuracy_score(
            y, p.argmax(1), **weight_argument
        ),
        "brier": lambda p: metrics.brier_score_loss(y, p, **weight_argument),
    }
    if len(thresholds) == 1:
        oracles["roc_auc"] = lambda p: metrics.roc_auc_score(y, p[:, 1], **weight_argument)
    for predictor in (forest, forest.model_):
        assert get_scores(evaluate_oob(predictor, X, y, weights)) == {
            key: pytest.approx((oracle(forest.oob_decision_function_), oracle(constant)))
            for key, oracle in oracles.items()
        }


def test_regression_metrics_match_sklearn():
    forest = bosky.RandomForestRegressor(20, random_state=0).fit(*make_data())
    X, y = make_data(seed=1)
    predictions = forest.predict(X), DummyRegressor().fit(X, y).predict(X)
    oracles = {
        "r2": metrics.r2_score,
        "mae": metrics.mean_absolute_error,
        "rmse": metrics.root_mean_squared_error,
    }
    assert get_scores(evaluate(forest.model_, X[["c", "a", "b"]], y)) == {
        key: pytest.approx([oracle(y, y_pred) for y_pred in predictions])
        for key, oracle in oracles.items()
    }


@pytest.mark.parametrize("thresholds", [[1], [-1, 1]])
def test_evaluation_and_inspection_brier_scores_match_sklearn(thresholds):
    (X, signal), (X_test, test_signal) = make_data(), make_data(seed=1)
    y, y_test = np.digitize(signal, thresholds), np.digitize(test_signal, thresholds)
    forest = bosky.RandomForestClassifier(20, random_state=0).fit(X, y)
    expected = pytest.approx(metrics.brier_score_loss(y_test, forest.predict_proba(X_test)))
    importances = permutation_importance(forest, X_test, y_test, scoring="neg_brier_score")
    assert get_scores(evaluate(forest, X_test, y_test))["brier"][0] == expected
    assert importances.baseline == expected


def test_brier_score_counts_a_class_that_only_the_test_rows_have():
    X, signal = make_data()
    forest = bosky.RandomForestClassifier(20, random_state=0).fit(X, (signal > 0) * 1)
    y = np.digitize(signal, [0, 2])
    probabilities = np.pad(forest.predict_proba(X), [(0, 0), (0, 1)])
    constant = DummyClassifier().fit(X, y).predict_proba(X)
    expected = [metrics.brier_score_loss(y, y_pred) for y_pred in (probabilities, constant)]
    assert get_scores(evaluate(forest, X, y))["brier"] == pytest.approx(expected)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("options", [{}, {"sample_weight": np.arange(400) % 3 + 1.0}])
def test_training_rows_are_evaluated_out_of_bag(class_weight, options):
    X, y = make_data()[0], np.random.default_rng(1).random(400) < 0.4
    forest = bosky.RandomForestClassifier(oob_score=True, class_weight=class_weight, random_state=0)
    forest.fit(X, y, **options)
    for predictor in (forest, forest.model_):
        result = evaluate(predictor, X[["c", "b", "a"]], y, **options)
        assert result.kind == "out-of-bag"
        assert result.metrics[0].value == pytest.approx(forest.oob_score_)
    assert evaluate(forest, make_data(seed=1)[0], y, **options).kind == "held-out"


@pytest.mark.parametrize("convert", [pd.DataFrame.copy, sparse.csr_array, np.asfortranarray])
@pytest.mark.parametrize("name", ["RandomForestClassifier", "ExtraTreesRegressor"])
def test_shuffled_training_rows_are_not_scored_as_held_out(name, convert):
    X, y = make_data(20_000)
    X, y = X.mask(X.abs() < 0.3, 0).mask(X > 2), y.round().to_numpy()
    model = getattr(bosky, name)(2, max_depth=3).fit(convert(X), y).model_
    model = bosky.Model.from_bytes(model.to_bytes())
    order = np.random.default_rng(0).permutation(len(y))
    for score in (evaluate, permutation_importance):
        with pytest.raises(ValueError, match="These are training rows"):
            score(model, X.iloc[order], y[order])
    assert permutation_importance(model, X.iloc[order], y[order], oob=False).names
    assert evaluate(model, X, y[order]).kind == "held-out"
    assert evaluate(model, X.iloc[order].assign(c=X.c.to_numpy()), y[order]).kind == "held-out"


@pytest.mark.parametrize("argument", ["sample_weight", "groups"])
def test_training_rows_without_the_fit_arguments_are_not_scored_as_held_out(argument):
    X, y = make_data()
    X["town"] = np.random.default_rng(0).choice(["Oslo", "Lima", "Pune"], len(X))
    forest = bosky.RandomForestRegressor(10).fit(X, y, **{argument: np.arange(400) // 4 + 1})
    assert evaluate(forest, X, y).kind == "out-of-bag"
    with pytest.raises(ValueError, match="weights or groups"):
        evaluate(forest.model_, X, y)


def test_rows_of_one_merged_forest_are_not_scored_as_held_out():
    shards = [make_data(seed=seed) for seed in range(3)]
    merged = bosky.merge([bosky.RandomForestRegressor(3).fit(*shard) for shard in shards[:2]])
    with pytest.raises(ValueError, match="only some trees"):
        evaluate(merged, *shards[1])
    assert evaluate(merged, *shards[2]).kind == "held-out"


def test_tuned_model_is_not_scored_by_the_loss_that_selected_it():
    X, y = make_data()
    tuned = bosky.tune(bosky.RandomForestRegressor(20, random_state=0), X, y)
    loaded = bosky.Model.from_bytes(tuned.model_.to_bytes())
    merged = bosky.merge([bosky.RandomForestRegressor(5, random_state=1).fit(X, y), loaded])
    for model in (loaded, merged):
        with pytest.raises(ValueError, match="selected the parameters"):
            evaluate(model, X, y)
        assert evaluate(model, *make_data(seed=1)).kind == "held-out"
    assert evaluate(tuned.fit(X, y).model_, X, y).kind == "out-of-bag"


def test_training_rows_without_bags_are_rejected():
    with pytest.raises(ValueError, match="training rows"):
        evaluate(bosky.ExtraTreesRegressor(5).fit(*make_data()), *make_data())


def test_unseen_class_counts_as_misclassified():
    X = np.arange(40.0).reshape(-1, 1)
    forest = bosky.RandomForestClassifier(random_state=0).fit(X, ["lo"] * 20 + ["hi"] * 20)
    result = evaluate(forest, [[0], [1], [39], [39]], ["lo", "lo", "hi", "new"])
    assert (result.n_unseen, result.metrics[0].value) == (1, 0.75)
    assert result.baseline == "a constant prediction of 'lo'"


def test_rows_in_every_bag_are_counted_and_undefined_scores_are_null():
    X, _ = make_data()
    y = np.full(len(X), 0.1)
    forest = bosky.RandomForestRegressor(2, random_state=0).fit(X, y)
    result = json.loads(json.dumps(evaluate_oob(forest, X, y).describe(), allow_nan=False))
    assert result["n_unscored"] == len(np.intersect1d(*forest.estimators_samples_))
    assert result["metrics"]["r2"]["value"] is None


def fit_and_find_warnings(X, y, groups=None, **test_arguments):
    estimator_class = (
        bosky.RandomForestRegressor if y.dtype.kind == "f" else bosky.RandomForestClassifier
    )
    forest = estimator_class(20, random_state=0).fit(X, y, groups=groups)
    return [
        (warning.kind, *warning.columns)
        for warning in find_data_warnings(forest, X, y, None, groups, **test_arguments)
    ]


@pytest.mark.parametrize("name", ["adult", "california", "diabetes", "vehicle"])
def test_clean_datasets_give_no_warnings(shared_data, name):
    assert fit_and_find_warnings(*shared_data(name)) == []


def test_id_detection_excludes_quantities_and_timestamps():
    X, y = make_data()
    rng = np.random.default_rng(0)
    X["row"], X["code"] = rng.permutation(400) + 1000, [f"c{row}" for row in range(400)]
    X["customerId"], X["paid"] = rng.choice(10**9, (2, 400), replace=False)
    X["day"] = pd.date_range("2020-01-01", periods=400)
    assert fit_and_find_warnings(X, y) == [("id", "row"), ("id", "code"), ("id", "customerId")]


def test_leaks_are_detected_in_numeric_categorical_and_missing_values():
    X, y = make_data()
    assert fit_and_find_warnings(X.assign(tax=np.exp(y / 5)), y) == [("leak", "tax")]
    assert fit_and_find_warnings(X.assign(note=np.where(y > 0, "up", "down")), y > 0) == [
        ("leak", "note")
    ]
    assert fit_and_find_warnings(X.assign(left=X.c.where(y > 0)), y > 0) == [("leak", "left")]


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_duplicate_rows_give_a_warning_unless_grouped(convert):
    X, y = make_data(100)
    X, y, groups = convert(np.repeat(X.to_numpy(), 10, 0)), y.repeat(10), np.arange(1000) // 10
    assert fit_and_find_warnings(X, y) == [("duplicates",)]
    assert fit_and_find_warnings(X, y, groups) == []


def test_train_test_overlap_gives_a_warning():
    (X, y), (new_X, new_y) = make_data(), make_data(seed=1)
    assert fit_and_find_warnings(X, y, X_test=X[:50], y_test=y[:50]) == [("overlap",)]
    assert fit_and_find_warnings(X, y, X_test=new_X, y_test=new_y) == []


def test_failed_atomic_write_keeps_the_old_file_and_no_temporary_file(tmp_path):
    path = tmp_path / "out.txt"
    path.write_text("old")
    path.chmod(0o600)

    def write_text(text, after_write):
        with replace_atomically(path) as temporary_path:
            temporary_path.write_text(text)
            after_write()

    with pytest.raises(ZeroDivisionError):
        write_text("half", lambda: 1 / 0)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
    write_text("new", lambda: None)
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)
