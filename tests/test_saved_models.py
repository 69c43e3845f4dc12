"""Models of every released format version load, and give their recorded predictions."""

import json
from pathlib import Path

import bosky
import numpy as np
import pytest
from bosky import _core
from saved_models.generate import (
    make_columns,
    predict_values,
    record_outputs,
    to_frame,
    train_models,
    train_with_sections,
)
from support import reference_reader

FILES = sorted(Path(__file__).with_name("saved_models").glob("v*/*.bosky"))
parametrize_files = pytest.mark.parametrize(
    "path", FILES, ids=lambda p: f"{p.parent.name}-{p.stem}"
)


def test_fixtures_cover_every_task():
    tasks = {bosky.load(path).task for path in FILES}
    assert tasks == {"classification", "regression", "isolation", "embedding"}


@parametrize_files
def test_released_model_gives_recorded_predictions(path):
    X = to_frame(json.loads(path.with_name("queries.json").read_text()))
    expected = json.loads(path.with_suffix(".json").read_text())
    model = bosky.load(path)
    assert record_outputs(model, X) == expected
    assert record_outputs(bosky.Model.from_bytes(model.to_bytes()), X) == expected


def test_layout_matches_the_reference_reader():
    columns = make_columns(200, seed=2)
    X = to_frame(columns)
    for name, model in train_models(tree_count=5).items():
        file = model.to_bytes()
        reference = reference_reader.Forest(file)
        assert reference.names == list(columns)
        uncompressed = reference_reader.write_parts(reference_reader.read_parts(file))
        assert bosky.Model.from_bytes(uncompressed).to_bytes() == file
        if model.task == "embedding":
            continue
        predicted = [reference.predict(row) for row in zip(*columns.values(), strict=True)]
        # Python's power and logarithm may round differently from the core's.
        tolerance = 1e-14 if model.task == "isolation" else 0
        np.testing.assert_allclose(
            predicted, predict_values(model, X), rtol=tolerance, err_msg=name
        )


def test_sections_match_the_reference_reader():
    X, models = to_frame(make_columns(20, seed=2)), train_with_sections()

    def read_section(model, name):
        parts = reference_reader.read_parts(model.to_bytes())
        sections = {arrays[0][0]: arrays[1][0] for role, arrays in parts if role == 2}
        return reference_reader.Stream(sections[name])

    model = models["calibrated_classifier"]
    ((_, pooled, by_class, *_),) = read_section(model, b"calibration").read_calibration()

    def find_bound(steps, requested):
        class_bounds = [score for coverage, score in steps if coverage >= requested]
        pooled_bounds = [score for coverage, score in pooled if coverage >= requested] + [np.inf]
        if class_bounds:
            return class_bounds[0]
        return max([pooled_bounds[0], *(score for _, score in steps if score < 0)])

    probabilities = model.predict_proba(X)
    is_argmax = probabilities == probabilities.max(axis=1, keepdims=True)
    for coverage in (0.8, 0.95, 0.99):
        expected = is_argmax | (
            -probabilities <= [find_bound(steps, coverage) for steps in by_class]
        )
        np.testing.assert_array_equal(model.predict_set(X, coverage), expected)

    model = models["calibrated_quantiles"]
    defaults, outputs = read_section(model, b"quantiles").read_quantiles()
    assert defaults == [0.1, 0.5]
    for output, trees in enumerate(outputs):
        # Each leaf's distribution has that leaf's value as its mean.
        for index, leaves in enumerate(trees):
            is_leaf = _core.export_tree_arrays(model._core, index)["children_left"] < 0
            means = [sum(value * probability for value, probability in leaf) for leaf in leaves]
            np.testing.assert_allclose(
                means, _core.compute_node_values(model._core, index)[is_leaf, output]
            )


def test_unknown_section_survives_a_round_trip():
    parts = reference_reader.read_parts(FILES[0].read_bytes())
    section = (2, [[b"from a later release"], [bytes(range(256))]])
    model = bosky.Model.from_bytes(reference_reader.write_parts([*parts, section], version=1))
    assert section in reference_reader.read_parts(model.to_bytes())
