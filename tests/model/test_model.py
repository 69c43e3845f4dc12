"""The serving API: `Model` and `load`."""

import copy
import json
import os
import pickle
import subprocess
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import bosky
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from bosky import _core
from bosky._data import read_training_table
from numpy.testing import assert_array_equal

rng = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "age": np.where(rng.random(400) < 0.1, np.nan, rng.normal(40, 10, 400)),
        "town": rng.choice(["Lyon", "Oslo", "Pune"], 400),
        "since": rng.integers(19_000, 20_000, 400).astype("M8[D]"),
    }
)
Y = np.where((FRAME.age > 40) ^ (FRAME.town == "Oslo"), "yes", "no")


@pytest.fixture(scope="module")
def forest():
    return bosky.RandomForestClassifier(20, random_state=0).fit(FRAME, Y)


@pytest.fixture(scope="module")
def path(forest, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "forêt.bosky"
    forest.model_.save(path)
    return path


@pytest.fixture(scope="module")
def model(path):
    return bosky.load(path)


def test_every_input_container_matches_estimator_exactly(model, forest):
    expected = forest.predict_proba(FRAME)
    shuffled = FRAME[["since", "age", "town"]].assign(extra=1)
    records = shuffled.to_dict("records")
    for X in (shuffled, pl.from_pandas(shuffled), pa.table(shuffled), records, FRAME.to_numpy()):
        assert_array_equal(model.predict_proba(X), expected)
    for row in range(20):
        for X in (records[row], types.MappingProxyType(records[row]), shuffled[row : row + 1]):
            assert_array_equal(model.predict_proba(X), expected[row : row + 1])
    assert_array_equal(model.predict(records), forest.predict(FRAME))
    assert_array_equal(model.apply(records), forest.apply(FRAME))


def test_unknown_level_is_treated_as_missing(model):
    row = {"age": 50, "since": "2023-01-01"}
    unknown, missing = model.predict_proba([row | {"town": "Bern"}, row | {"town": None}])
    assert_array_equal(unknown, missing)


@pytest.mark.parametrize("empty", [[], FRAME[:0], pl.from_pandas(FRAME)[:0], np.empty((0, 3))])
def test_empty_batch_returns_empty_predictions(model, empty):
    assert model.predict_proba(empty).shape == (0, 2)
    assert model.predict(empty).shape == (0,)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"age": np.inf}, "infinity.*'age'"),
        ({"age": 10**400}, "infinity.*'age'"),
        ({"since": "May"}, "'since'.*May"),
    ],
)
def test_invalid_value_error_names_column(model, overrides, message):
    with pytest.raises(ValueError, match=message):
        model.predict({"age": 1, "town": "Oslo", "since": None} | overrides)


def test_describe_lists_task_classes_and_columns(model, forest):
    description = json.loads(json.dumps(model.describe()))
    assert description["task"] == "classification"
    assert description["classes"] == model.classes.tolist() == ["no", "yes"]
    assert description["columns"] == [
        {"name": "age", "kind": "number"},
        {"name": "town", "kind": "category", "levels": ["Lyon", "Oslo", "Pune"], "ordered": False},
        {"name": "since", "kind": "timestamp", "unit": "D", "origin": 0, "zoned": False},
    ]
    assert model.columns == ("age", "town", "since")
    assert model.n_nodes == sum(tree.tree_.node_count for tree in forest.estimators_)
    assert "classification, 3 columns, 2 classes, 20 trees" in repr(model)


def test_model_is_immutable(model):
    with pytest.raises(AttributeError):
        model.n_jobs = 3
    with pytest.raises(AttributeError):
        del model._core
    model.classes[:] = "x"
    assert set(model.predict(FRAME)) == {"no", "yes"}


def test_copies_preserve_predictions_and_n_jobs(model):
    model = model.with_n_jobs(1)
    pickled = [pickle.loads(pickle.dumps(model, protocol)) for protocol in (0, 5)]
    for other in (*pickled, copy.deepcopy(model), bosky.Model.from_bytes(model.to_bytes(), 1)):
        assert other.n_jobs == 1
        assert_array_equal(other.predict_proba(FRAME), model.predict_proba(FRAME))


def test_concurrent_predictions_match_sequential(model):
    batches = [
        pd.concat([FRAME[start:]] * repeat_count) for start in range(8) for repeat_count in (1, 20)
    ]
    with ThreadPoolExecutor(4) as pool:
        for batch, probabilities in zip(
            batches, pool.map(model.predict_proba, batches), strict=True
        ):
            assert_array_equal(probabilities, model.with_n_jobs(1).predict_proba(batch))


def test_methods_for_another_task_raise(model):
    with pytest.raises(TypeError, match="isolation forest"):
        model.score_samples(FRAME)
    with pytest.raises(TypeError, match="classifier"):
        bosky.DecisionTreeRegressor().fit([[0]], [0]).model_.predict_proba([[0]])
    with pytest.raises(TypeError, match="apply"):
        bosky.RandomTreesEmbedding(1).fit([[0]]).model_.predict([[0]])


def test_table_with_different_schema_raises(model):
    with pytest.raises(ValueError, match="another model"):
        model._core.predict(read_training_table(np.ones((1, 3))), None)


def test_missing_path_or_non_model_file_raises(model, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.bosky"):
        bosky.load(tmp_path / "absent.bosky")
    with pytest.raises(FileNotFoundError):
        model.save(tmp_path / "absent" / "forest.bosky")
    (tmp_path / "other").write_bytes(pickle.dumps([1] * 99))
    with pytest.raises(ValueError, match="bosky model"):
        bosky.load(tmp_path / "other")


def test_thread_count_follows_n_jobs_and_omp_num_threads(monkeypatch, path):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    core_count = _core.resolve_thread_count(None)
    assert 1 <= core_count <= os.cpu_count()
    for setting, expected in {
        "1": 1,
        "1,4": 1,
        "9999": core_count,
        "0": core_count,
        "": core_count,
    }.items():
        monkeypatch.setenv("OMP_NUM_THREADS", setting)
        assert _core.resolve_thread_count(None) == expected
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert [_core.resolve_thread_count(n) for n in (3, -1, -2, -9999)] == [
        3,
        core_count,
        max(core_count - 1, 1),
        1,
    ]
    with pytest.raises(ValueError, match="n_jobs"):
        bosky.load(path, n_jobs=0)


def test_load_and_predict_require_only_numpy(model, path, tmp_path):
    """With -S, only the standard library and the packages linked into `tmp_path` are importable."""
    for package in (np, bosky):
        source = Path(package.__file__).parent
        for directory in source.parent.glob(f"{source.name}*"):
            (tmp_path / directory.name).symlink_to(directory)
    row = {"age": 50, "town": "Oslo", "since": "2023-01-01"}
    script = f"import bosky, sys; print(bosky.load(sys.argv[1]).predict_proba({row}).tolist())"
    output = subprocess.check_output([sys.executable, "-ES", "-c", script, path], cwd=tmp_path)
    assert json.loads(output) == model.predict_proba(row).tolist()


def test_oversized_output_raises_memory_error():
    model = bosky.DecisionTreeRegressor().fit([[0]], [0]).model_
    with pytest.raises(MemoryError):
        model.predict(np.broadcast_to(0.0, (2**58, 1)))
