"""Adapters that configure each benchmarked library to do the same work.

Creating a job is not timed. It converts the data to the format on which the library is fastest.
"""

import importlib
import math
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from benches.cases import CLASSIFIER, REGRESSOR, Case, Dataset


class UnsupportedCaseError(Exception):
    """The library does not support the case's estimator, parameters or data."""


@dataclass(frozen=True)
class Job:
    fit: Callable[[], Any]
    predict: Callable[[Any], Any]
    # For a library that times its own fit: extracts the seconds from the result of `fit`.
    get_fit_seconds: Callable[[Any], float] | None = None


@dataclass(frozen=True)
class Library:
    modules: tuple[str, ...]
    create_job: Callable[[Case, Dataset, int], Job]
    is_peer: bool = True
    phases: tuple[str, ...] = ("fit", "predict")


def _create_estimator(module: str, case: Case, thread_count: int) -> Any:
    parameters = {"random_state": 0, **case.parameters}
    if case.estimator_name.startswith("DecisionTree"):
        module = module.replace("sklearn.ensemble", "sklearn.tree")
    else:
        parameters |= {"n_estimators": case.tree_count, "n_jobs": thread_count}
    return getattr(importlib.import_module(module), case.estimator_name)(**parameters)


def _create_estimator_job(estimator: Any, case: Case, data: Dataset) -> Job:
    methods = {"IsolationForest": "score_samples", "RandomTreesEmbedding": "transform"}
    method = methods.get(case.estimator_name, "predict")

    def fit_model() -> Any:
        estimator.fit(data.X, data.y, sample_weight=data.weights)
        return estimator

    return Job(fit_model, lambda fitted: getattr(fitted, method)(data.X_test))


def _require_basic_forest(case: Case, data: Dataset, criteria: tuple[str, ...] = ()) -> None:
    """Require one output, dense input, and no parameters except depth, leaf size and `criteria`."""
    if (
        case.estimator_name not in (CLASSIFIER, REGRESSOR)
        or scipy.sparse.issparse(data.X)
        or data.y.ndim > 1
        or not set(case.parameters) <= {"max_depth", "min_samples_leaf", "criterion"}
        or case.parameters.get("criterion") not in (None, *criteria)
    ):
        raise UnsupportedCaseError


def _to_complete_float32(data: Dataset) -> Dataset:
    data = data.encode_categories().map_tables(lambda X: np.ascontiguousarray(X, np.float32))
    if np.isnan(data.X).any():
        raise UnsupportedCaseError
    return data


def _get_max_features(case: Case, data: Dataset) -> int:
    return math.isqrt(data.X.shape[1]) if case.is_classifier else data.X.shape[1]


def create_bosky_job(case: Case, data: Dataset, thread_count: int, simd: str | None = None) -> Job:
    if simd:
        os.environ["BOSKY_SIMD"] = simd
    return _create_estimator_job(_create_estimator("bosky", case, thread_count), case, data)


def create_sklearn_job(case: Case, data: Dataset, thread_count: int) -> Job:
    return _create_estimator_job(
        _create_estimator("sklearn.ensemble", case, thread_count), case, data.encode_categories()
    )


def create_onedal_job(case: Case, data: Dataset, thread_count: int) -> Job:
    if not case.estimator_name.startswith(("RandomForest", "ExtraTrees")):
        raise UnsupportedCaseError
    job = _create_estimator_job(
        _create_estimator("sklearnex.ensemble", case, thread_count), case, data.encode_categories()
    )

    def fit_model() -> Any:
        # oneDAL silently falls back to scikit-learn for unsupported cases.
        if not hasattr(fitted := job.fit(), "_onedal_estimator"):
            raise UnsupportedCaseError
        return fitted

    return Job(fit_model, job.predict)


def create_snapml_job(
    case: Case, data: Dataset, thread_count: int, use_default_max_features: bool = False
) -> Job:
    _require_basic_forest(case, data)
    estimator = _create_estimator("snapml", case, thread_count)
    if not (case.is_classifier or use_default_max_features):
        # The regressor's default draws sqrt(columns) features, though its docs say all of them.
        estimator.set_params(max_features=None)
    return _create_estimator_job(estimator, case, _to_complete_float32(data))


def create_ydf_job(case: Case, data: Dataset, thread_count: int) -> Job:
    import ydf

    _require_basic_forest(case, data, criteria=("entropy",))
    ydf.verbose(0)
    depth = case.parameters.get("max_depth")
    learner = ydf.RandomForestLearner(
        label="target",
        weights=None if data.weights is None else "weight",
        task=ydf.Task.CLASSIFICATION if case.is_classifier else ydf.Task.REGRESSION,
        num_trees=case.tree_count,
        max_depth=-1 if depth is None else depth + 1,  # YDF counts the root.
        min_examples=case.parameters.get("min_samples_leaf", 1),
        num_candidate_attributes=_get_max_features(case, data),
        winner_take_all=False,
        compute_oob_performances=False,
        num_threads=thread_count,
    )
    data = data.map_tables(lambda X: dict(X.items()) if isinstance(X, pd.DataFrame) else {"x": X})
    data = data.map_tables(lambda X: {name: np.asarray(values) for name, values in X.items()})
    training = data.X | {"target": data.y}
    if data.weights is not None:
        training["weight"] = data.weights

    def predict_test_rows(model: Any) -> np.ndarray:
        values = model.predict(data.X_test, num_threads=thread_count)
        if not case.is_classifier:
            return values
        labels = np.array(model.label_classes(), dtype=int)
        return labels[values.argmax(axis=1) if values.ndim > 1 else (values > 0.5).astype(int)]

    return Job(lambda: learner.train(training), predict_test_rows)


def create_onnxruntime_job(case: Case, data: Dataset, thread_count: int) -> Job:
    """Run bosky's exported forest, because onnxruntime cannot train."""
    import onnxruntime

    _require_basic_forest(case, data, criteria=("entropy", "poisson", "absolute_error"))
    if isinstance(data.X, pd.DataFrame):
        raise UnsupportedCaseError
    session_options = onnxruntime.SessionOptions()
    session_options.intra_op_num_threads = thread_count

    def fit_model() -> Any:
        graph = create_bosky_job(case, data, thread_count).fit().model_.to_onnx()
        return onnxruntime.InferenceSession(graph.SerializeToString(), session_options)

    X_test = np.ascontiguousarray(data.X_test, np.float64)

    def predict_test_rows(session: Any) -> np.ndarray:
        return session.run(None, {session.get_inputs()[0].name: X_test})[0]

    return Job(fit_model, predict_test_rows)


def create_fastforest_job(case: Case, data: Dataset, thread_count: int) -> Job:
    """Use fastforest's defaults, which include approximate splits, except for the tree count."""
    import fastforest

    _require_basic_forest(case, data)
    if case.parameters or data.weights is not None:
        raise UnsupportedCaseError
    os.environ["RAYON_NUM_THREADS"] = str(thread_count)
    estimator_class = (
        fastforest.FastForestClassifier if case.is_classifier else fastforest.FastForest
    )
    data = _to_complete_float32(data)
    return Job(
        lambda: estimator_class(n_trees=case.tree_count, seed=0).fit(data.X, data.y),
        lambda fitted: fitted.predict(data.X_test),
    )


def create_ranger_job(case: Case, data: Dataset, thread_count: int) -> Job:
    """Run R's ranger in one Rscript process that both fits and predicts."""
    _require_basic_forest(case, data)
    if case.parameters or data.weights is not None:
        raise UnsupportedCaseError
    if not shutil.which("Rscript"):
        raise UnsupportedCaseError("not installed")
    data = _to_complete_float32(data)
    column_count, max_features = data.X.shape[1], _get_max_features(case, data)
    arguments = map(
        str, [column_count, int(case.is_classifier), case.tree_count, max_features, thread_count]
    )
    script = [Path(__file__).with_name("ranger.R"), *arguments]

    def fit_model() -> tuple[float, np.ndarray]:
        with tempfile.TemporaryDirectory() as directory:
            for name in ("X", "y", "X_test"):
                getattr(data, name).astype(np.float64).tofile(Path(directory, name))
            seconds = subprocess.check_output(["Rscript", *script], cwd=directory)
            return float(seconds), np.fromfile(Path(directory, "predicted"))

    return Job(fit_model, predict=itemgetter(1), get_fit_seconds=itemgetter(0))


LIBRARIES = {
    "bosky": Library(("bosky",), create_bosky_job, is_peer=False),
    "bosky-avx2": Library(("bosky",), partial(create_bosky_job, simd="avx2"), is_peer=False),
    "bosky-scalar": Library(("bosky",), partial(create_bosky_job, simd="scalar"), is_peer=False),
    "sklearn": Library(("sklearn.ensemble",), create_sklearn_job),
    "onedal": Library(("sklearnex.ensemble",), create_onedal_job),
    "snapml": Library(("snapml",), create_snapml_job),
    "snapml-default": Library(
        ("snapml",), partial(create_snapml_job, use_default_max_features=True)
    ),
    "ydf": Library(("ydf",), create_ydf_job),
    "onnxruntime": Library(("onnxruntime", "onnx"), create_onnxruntime_job, phases=("predict",)),
    "fastforest": Library(("fastforest",), create_fastforest_job),
    "ranger": Library((), create_ranger_job, phases=("fit",)),
}
TRAINING_PEERS = ("sklearn", "onedal", "snapml", "ydf")
