"""A model from `bosky fit` predicts the same in Python as in the command, or raises."""

import json
from pathlib import Path

import bosky
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from command_cases import format_csv, parse_floats, read_output, run_command, write_file
from support.reference_reader import Forest

RELEASED = Path(__file__).parents[1] / "saved_models" / "command"


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def fit_column(texts, *options, separator=",", output="model"):
    """Fit a target that identifies each text, and return the model and the command's predictions."""
    y = [100.0 * (row % len(texts)) + row / 7 for row in range(10 * len(texts))]
    write_file(Path("data.csv"), format_csv({"x": texts * 10, "y": y}, separator))
    run_command("fit", "data.csv", "-t", "y", "--trees", 10, "-o", output, *options)
    predictions = read_output(run_command("predict", output, "data.csv").stdout)["prediction"]
    return bosky.load(output), parse_floats(predictions)


@pytest.mark.parametrize(
    ("texts", "options"),
    [
        ([" red", " green", " blue ", " ?"], ()),
        (["None", "Brick", "Stone", "NA", "null", "#NA"], ()),
        (
            ["-999", "1", "-999.0", "5", "", "-2000", "99.5"],
            ("--missing", "-999", "--missing", "99.5"),
        ),
        (["-1", str(2**60), str(2**60 + 1)], ("--missing", "-1")),
        (["unknown", "a", "b"], ("--missing", "unknown")),
        (["True", "False", ""], ()),
        (["2024-01-31", "2024-02-01 12:00", ""], ()),
    ],
)
def test_pandas_agrees(texts, options):
    model, expected = fit_column(texts, *options)
    frame = pd.read_csv("data.csv")
    assert model.predict(frame).tolist() == expected
    assert model.predict(frame.to_dict("records")).tolist() == expected


@pytest.mark.parametrize(
    ("texts", "options", "read_options"),
    [
        (["NA", "ZA", "BW", ""], (), {"keep_default_na": False}),
        (["None", "Brick", "NA"], ("--not-missing", "None"), {"keep_default_na": False}),
        (["950", "1.200", "3.456"], ("--decimal", "comma"), {"thousands": ".", "decimal": ","}),
        (["007", "012", "130"], (), {"dtype": str}),
        ([" red", " Red", "blue"], (), {"skipinitialspace": True}),
        (["1,5", "2,25"], (), {"decimal": ","}),
        (["31/01/2024", "01/02/2024"], (), {"parse_dates": ["x"], "dayfirst": True}),
    ],
)
def test_pandas_raises_until_it_reads_the_same_values(texts, options, read_options):
    model, expected = fit_column(texts, *options, separator=";")
    with pytest.raises(ValueError, match="column 'x'"):
        model.predict(pd.read_csv("data.csv", sep=";"))
    assert model.predict(pd.read_csv("data.csv", sep=";", **read_options)).tolist() == expected


def test_missing_codes_apply_in_every_layout_and_export():
    model, expected = fit_column(["-999", "-2000", "1", "5"], "--missing", "-999")
    X = np.array([[-999], [-2000], [1], [5]])
    assert model.predict([[np.nan]]).tolist() == expected[:1] != expected[1:2]
    for dtype in (np.float32, np.float64, np.int32):
        assert model.predict(X.astype(dtype)).tolist() == expected[:4]
    assert Forest(model.to_bytes()).predict([-999]) == pytest.approx(expected[:1])
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    assert session.run(None, {"X": X.astype(float)})[0].ravel() == pytest.approx(expected[:4])
    with pytest.raises(ValueError, match="as missing values"):
        model.to_sklearn()


def test_merging_keeps_missing_codes_or_raises():
    texts = ["-999", "-2000", "1", "5"]
    first, second = (fit_column(texts, "--missing", "-999", "--seed", n)[0] for n in (1, 2))
    coded, missing = bosky.merge([first, second]).predict([[-999], [np.nan]])
    assert coded == missing
    with pytest.raises(ValueError, match="--missing"):
        bosky.merge([first, fit_column(texts)[0]])


def test_a_version_1_model_keeps_its_predictions():
    """The release fitted this model with `--missing -999`, and made these predictions."""
    output = run_command("predict", RELEASED / "model.bosky", RELEASED / "new.csv").stdout
    expected = json.loads((RELEASED / "predictions.json").read_text())
    assert parse_floats(read_output(output)["prediction"]) == expected
    frame = pd.DataFrame({"area": [-999], "cost": [1], "sold": ["2020-01-01"], "garage": ["None"]})
    with pytest.raises(ValueError, match="na_values"):
        bosky.load(RELEASED / "model.bosky").predict(frame)
