"""Models trained in Python give bit-identical predictions in Rust and in C."""

import ctypes
import shutil
import subprocess
import sys

import bosky
import numpy as np
import pandas as pd
import pytest
from saved_models.generate import make_columns, predict_values, to_frame, train_models
from support.native_programs import BUILD_DIRECTORY, build_programs, run_cargo

VALGRIND = ["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=full"]

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the C example uses POSIX")


@pytest.fixture(scope="module")
def programs():
    return build_programs()


@pytest.fixture(scope="module")
def models():
    return {
        name: model
        for name, model in train_models(tree_count=20).items()
        if model.task != "embedding"
    }


@pytest.fixture
def price_tree(tmp_path):
    X = pd.DataFrame({"size": [*range(10)] * 2, "colour": ["red"] * 10 + ["blue"] * 10})
    y = np.where((X["size"] >= 7) & (X["colour"] == "red"), "expensive", "cheap")
    bosky.DecisionTreeClassifier().fit(X, y).save(tmp_path / "price.bosky")
    return tmp_path / "price.bosky"


def assert_identical_predictions(command, model, directory):
    columns = make_columns(100, seed=3)
    columns["colour"][0] = "unseen level"
    reordered = dict(sorted(columns.items()))
    rows = [reordered, *zip(*reordered.values(), strict=True)]
    lines = ["\t".join("" if value is None else str(value) for value in row) for row in rows]
    text = "\n".join(lines) + "\n"
    model.save(path := directory / "model.bosky")
    stdout = subprocess.check_output([*command, path], input=text, encoding="utf-8")
    predicted = [[float(field) for field in line.split("\t")] for line in stdout.splitlines()]
    assert predicted == predict_values(model, to_frame(columns)).tolist()


@pytest.mark.parametrize("program", ["rust", "c-static", "c-shared"])
def test_example_predictions_match_python(programs, program, models, tmp_path):
    for model in models.values():
        assert_identical_predictions([programs[program]], model, tmp_path)


@pytest.mark.parametrize("program", ["rust", "c-static"])
def test_example_error_names_invalid_column(programs, program, price_tree):
    command, text = [programs[program], price_tree], "size\tcolour\nlarge\tred\n"
    result = subprocess.run(command, input=text, text=True, capture_output=True, check=False)
    assert result.returncode == 1
    assert "column 'size', row 0: expected a number" in result.stderr


@pytest.mark.parametrize("thread_count", ["1", "2"])
def test_c_api_test_program_passes(programs, price_tree, thread_count):
    stdout = subprocess.check_output([programs["api"], price_tree, thread_count], text=True)
    assert stdout.strip() == bosky.__version__


def test_c_quantiles_intervals_and_sets_match_python(programs, tmp_path):
    library = ctypes.CDLL(
        BUILD_DIRECTORY / f"libbosky_c.{'dylib' if sys.platform == 'darwin' else 'so'}"
    )
    X = np.random.default_rng(0).normal(size=(100, 2))
    size, path = ctypes.c_size_t, tmp_path / "model.bosky"

    def assert_c_result(function, forest, expected, *arguments):
        forest.save(path)
        model, out = ctypes.c_void_p(), np.zeros_like(expected)
        assert library.bosky_load(bytes(path), size(1), ctypes.byref(model)) == 0
        inputs = (model, X.ctypes, size(100), size(2), *arguments, out.ctypes)
        assert function(*inputs, size(out.size - 1)) != 0
        assert function(*inputs, size(out.size)) == 0
        library.bosky_free(model)
        np.testing.assert_array_equal(out, expected)

    quantiles, coverage = np.array([0.1, 0.5, 0.9]), ctypes.c_double(0.9)
    forest = bosky.RandomForestQuantileRegressor(oob_score=True).fit(X, X**2)
    expected = forest.predict(X, quantiles)
    assert_c_result(library.bosky_predict_quantiles, forest, expected, quantiles.ctypes, size(3))
    assert_c_result(library.bosky_predict_interval, forest, forest.predict_interval(X), coverage)
    forest = bosky.RandomForestClassifier(oob_score=True).fit(X, X.prod(axis=1).round())
    assert_c_result(library.bosky_predict_set, forest, forest.predict_set(X), coverage)


def test_crate_without_default_features_excludes_rayon():
    arguments = ["tree", "--package", "bosky", "--edges", "normal"]
    assert "rayon" in run_cargo(*arguments)
    assert "rayon" not in run_cargo(*arguments, "--no-default-features")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed")
def test_c_programs_have_no_valgrind_errors(programs, models, price_tree, tmp_path):
    strict = [*VALGRIND, "--show-leak-kinds=all", "--errors-for-leak-kinds=all"]
    assert_identical_predictions([*strict, programs["c-static"]], models["classifier"], tmp_path)
    subprocess.run([*VALGRIND, programs["api"], price_tree, "1"], check=True)
