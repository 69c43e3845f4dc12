"""Pickles of every released version load, and give the outputs that they gave in that version."""

import json
import pickle
from pathlib import Path

import bosky
import numpy as np
import pytest
from saved_models.generate_pickles import record_outputs
from sklearn.base import BaseEstimator

PATHS = sorted(Path(__file__).with_name("saved_models").glob("v*/pickles/*.pickle"))


def assert_same_outputs(actual, expected):
    assert actual.keys() == expected.keys()
    # A sum of losses may be rounded differently; a prediction may not.
    np.testing.assert_allclose(actual.get("oob_errors", 0), expected.get("oob_errors", 0), 1e-12)
    for key in expected.keys() - {"oob_errors"}:
        assert actual[key] == expected[key], key


def test_every_estimator_class_has_a_released_pickle():
    pickled_types = {type(pickle.loads(path.read_bytes())) for path in PATHS}
    public_types = [getattr(bosky, name) for name in bosky.__all__]
    estimator_types = {
        each for each in public_types if isinstance(each, type) and issubclass(each, BaseEstimator)
    }
    assert estimator_types | {bosky.Model} <= pickled_types


@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def test_released_pickle_gives_recorded_outputs(path):
    expected = json.loads(path.with_suffix(".json").read_text())
    assert_same_outputs(record_outputs(path.stem, pickle.loads(path.read_bytes())), expected)


@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def test_released_estimator_has_every_current_parameter(path):
    loaded = pickle.loads(path.read_bytes())
    if isinstance(loaded, BaseEstimator):
        assert loaded.get_params(deep=False).keys() == type(loaded)().get_params(deep=False).keys()
    assert type(pickle.loads(pickle.dumps(loaded))) is type(loaded)
