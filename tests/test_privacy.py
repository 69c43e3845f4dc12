"""No artifact holds an identifier or anything in row order, unless the caller asked for it."""

import json
import pickle
import pickletools

import bosky
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from support import reference_reader

MARKER = "private"
SHALLOW = {"n_estimators": 5, "max_depth": 3, "random_state": 0}
ESTIMATORS = {
    "classifier": bosky.RandomForestClassifier(**SHALLOW, class_weight="balanced"),
    "subsample": bosky.RandomForestClassifier(**SHALLOW, class_weight="balanced_subsample"),
    "regressor": bosky.RandomForestRegressor(**SHALLOW),
    "extra_trees": bosky.ExtraTreesRegressor(**SHALLOW, bootstrap=True),
    "quantile": bosky.RandomForestQuantileRegressor(**SHALLOW, default_quantiles="mean"),
    "tree": bosky.DecisionTreeClassifier(max_depth=3, random_state=0),
    "isolation": bosky.IsolationForest(n_estimators=5, max_samples=32, random_state=0),
    "embedding": bosky.RandomTreesEmbedding(**SHALLOW),
    "imputer": bosky.ForestImputer(**SHALLOW, max_iter=1),
    "selector": bosky.ForestSelector(bosky.RandomForestRegressor(**SHALLOW | {"n_estimators": 20})),
}


def make_training_set(row_count):
    """Markers are planted in a unique column, a mostly unique one, the index and the groups."""
    rng = np.random.default_rng(0)
    signal = rng.normal(size=row_count)
    X = pd.DataFrame(
        {
            "signal": signal,
            "salary": rng.permutation(row_count) * 7 + 20_000,
            "email": [f"{MARKER}{row}@example.org" for row in range(row_count)],
            "phone": [f"{MARKER}-{row}" if row % 3 else "none" for row in range(row_count)],
            "town": rng.choice(["Oslo", "Lima", None], row_count),
        },
        index=[f"{MARKER} row {row}" for row in range(row_count)],
    )
    # Few distinct targets, because a quantile forest's leaves hold each distinct one.
    y = np.digitize(signal + rng.normal(size=row_count), [-1, 0, 1])
    groups = np.array([f"{MARKER} group {row // 2}" for row in range(row_count)])
    return X, y, {"sample_weight": rng.integers(1, 9, row_count), "groups": groups}


def fit_estimator(name, row_count):
    X, y, arguments = make_training_set(row_count)
    estimator = clone(ESTIMATORS[name])
    if name in ("isolation", "embedding", "tree"):
        del arguments["groups"]
    y = y if is_classifier(estimator) else y.astype(float)
    return estimator.fit(X, y, **({} if name == "imputer" else arguments))


def decompress_model(model):
    parts = reference_reader.read_parts(model.to_bytes())
    return reference_reader.write_parts(parts)


def collect_pickled_bytes(value):
    """A pickle, followed by the decompressed form of each model file inside it."""
    data = pickle.dumps(value)
    operands = (operand for _, operand, _ in pickletools.genops(data))
    files = [each for each in operands if isinstance(each, bytes) and each[1:6] == b"BOSKY"]
    return data + b"".join(decompress_model(bosky.Model.from_bytes(file)) for file in files)


def collect_artifacts(estimator):
    artifacts = {"pickle": collect_pickled_bytes(estimator)}
    if model := getattr(estimator, "model_", None):
        artifacts["file"] = decompress_model(model)
        artifacts["onnx"] = model.to_onnx().SerializeToString()
        artifacts["description"] = json.dumps(model.describe()).encode()
    if hasattr(estimator, "estimators_"):
        artifacts["tree pickle"] = collect_pickled_bytes(estimator.estimators_[0])
    return artifacts


@pytest.mark.parametrize("name", ESTIMATORS)
def test_artifacts_hold_no_marker_and_do_not_grow_with_the_rows(name):
    small, large = (
        collect_artifacts(fit_estimator(name, row_count)) for row_count in (500, 10_000)
    )
    for artifact, data in large.items():
        assert MARKER.encode() not in data + small[artifact], artifact
        # One bit for each additional row would exceed this.
        assert len(data) - len(small[artifact]) < max(9_500 / 8, 0.2 * len(data)), artifact


def test_marker_search_finds_a_level_that_the_trees_use():
    X = {"level": [MARKER, "other"] * 20}
    forest = bosky.RandomForestClassifier(5, random_state=0).fit(X, [0, 1] * 20)
    for artifact, data in collect_artifacts(forest).items():
        assert MARKER.encode() in data, artifact


def test_report_holds_no_marker_unless_row_labels_are_given(tmp_path):
    X, y, _ = make_training_set(300)
    forest = bosky.RandomForestClassifier(30, random_state=0).fit(X, y)
    bosky.report(forest, X, y).save(tmp_path / "default.html")
    bosky.report(forest, X, y, row_labels=X.index).save(tmp_path / "labelled.html")
    assert MARKER not in (tmp_path / "default.html").read_text("utf-8")
    assert f"{MARKER} row" in (tmp_path / "labelled.html").read_text("utf-8")
