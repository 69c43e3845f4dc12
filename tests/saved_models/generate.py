"""Writes a small model of each kind, with its predictions, into a new directory.

Once a version is released its files are evidence of what users have, and must never be rewritten.
"""

import json
import sys
from pathlib import Path

import bosky
import numpy as np
import pandas as pd

ROW_COUNT, QUERY_COUNT = 120, 12
DAY = 86_400 * 10**9


def make_columns(row_count, seed):
    """Every kind of column, in JSON types: None for a missing value, and times as nanoseconds."""
    rng = np.random.default_rng(seed)
    columns = {
        "number": rng.normal(size=row_count),
        "fine": 1 + rng.integers(50, size=row_count) * 1e-12,
        "id": 2**62 + rng.integers(50, size=row_count),
        "seen": 1_700_000_000 * 10**9 + rng.integers(50, size=row_count),
        "day": rng.integers(19_000, 19_050, size=row_count) * DAY,
        "wait": rng.integers(50, size=row_count) * 10**9,
        "colour": rng.choice(["red", "grün", "青"], row_count),
        "town": np.char.add("town ", rng.integers(30, size=row_count).astype(str)),
        "size": rng.choice(["small", "medium", "large"], row_count),
    }
    return {
        name: [None if rng.random() < 0.1 else value for value in values.tolist()]
        for name, values in columns.items()
    }


def to_frame(columns):
    frame = pd.DataFrame({name: pd.array(values) for name, values in columns.items()})
    return frame.assign(
        seen=pd.to_datetime(frame["seen"], unit="ns", utc=True),
        day=pd.to_datetime(frame["day"], unit="ns"),
        wait=pd.to_timedelta(frame["wait"], unit="ns"),
        size=pd.Categorical(columns["size"], ["small", "medium", "large"], ordered=True),
    )


def make_training_set():
    """A table, and a number and a grade that depend on all of its columns."""
    X = to_frame(make_columns(ROW_COUNT, seed=0))
    y = X.rank(pct=True).fillna(1.5).sum(axis=1).to_numpy()
    grade = np.array(["low", "middle", "high"])[np.digitize(y, np.quantile(y, [0.3, 0.7]))]
    return X, y, grade


def train_models(tree_count=3):
    """Each kind of model that has no sections."""
    X, y, grade = make_training_set()
    forests = {
        "classifier": (bosky.RandomForestClassifier(tree_count, min_samples_leaf=2), grade),
        "regressor": (bosky.RandomForestRegressor(tree_count), y),
        "several_classifiers": (
            bosky.ExtraTreesClassifier(tree_count, criterion="entropy", max_depth=5),
            np.column_stack([y.round(), y > y.mean()]).astype(int),
        ),
        "several_regressors": (
            bosky.ExtraTreesRegressor(tree_count, criterion="poisson", max_depth=5),
            np.column_stack([y, y**2]),
        ),
        "hard_votes": (
            bosky.RandomForestClassifier(tree_count, voting="hard", replace=False, max_depth=4),
            y > y.mean(),
        ),
        "median_tree": (bosky.DecisionTreeRegressor(criterion="absolute_error", max_depth=5), y),
        "monotonic": (bosky.RandomForestRegressor(tree_count, monotonic_cst=[1] + [0] * 8), y),
        "isolation": (bosky.IsolationForest(n_estimators=tree_count, contamination=0.1), None),
        "embedding": (bosky.RandomTreesEmbedding(tree_count), None),
    }
    return {
        name: forest.set_params(random_state=0).fit(X, target).model_
        for name, (forest, target) in forests.items()
    }


def train_with_sections():
    """Each kind of model that has sections, with enough trees for every row to be out of bag."""
    X, y, grade = make_training_set()
    shared = {"n_estimators": 20, "max_depth": 3, "oob_score": True, "random_state": 0}
    quantiles = bosky.RandomForestQuantileRegressor(default_quantiles=[0.1, 0.5], **shared)
    return {
        "calibrated_classifier": bosky.RandomForestClassifier(**shared).fit(X, grade).model_,
        "calibrated_quantiles": quantiles.fit(X, np.column_stack([y, y.round()])).model_,
    }


def predict_values(model, X):
    """The values that every interface predicts, with shape (rows, width)."""
    if model.task == "classification":
        probabilities = model.predict_proba(X)
        return np.hstack(probabilities) if isinstance(probabilities, list) else probabilities
    values = model.score_samples(X) if model.task == "isolation" else model.predict(X)
    return values.reshape(len(X), -1)


def record_outputs(model, X):
    """The outputs that must be identical in every later release."""
    outputs = {
        "task": model.task,
        "classes": model.describe()["classes"],
        "leaves": model.apply(X).tolist(),
        "numbers": None if model.task == "embedding" else predict_values(model, X).tolist(),
    }
    if model.is_calibrated:
        predict_bounds = model.predict_interval if model.task == "regression" else model.predict_set
        outputs["bounds"] = predict_bounds(X, 0.8).tolist()
    return outputs


def write_models(output_directory):
    output_directory.mkdir()
    queries = make_columns(QUERY_COUNT, seed=1)
    queries["colour"][0] = "never seen"
    (output_directory / "queries.json").write_text(json.dumps(queries) + "\n")
    for name, model in (train_models() | train_with_sections()).items():
        model.save(output_directory / f"{name}.bosky")
        (output_directory / f"{name}.json").write_text(
            json.dumps(record_outputs(model, to_frame(queries))) + "\n"
        )


if __name__ == "__main__":
    write_models(Path(sys.argv[1]))
