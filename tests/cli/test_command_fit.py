"""`fit`, `evaluate`, `report`, `info` and `export`, against the library and scikit-learn."""

import datetime as dt
import html
import subprocess
import sys

import bosky
import numpy as np
import onnx
import pytest
from command_cases import get_error, make_houses, replace_value, run_command, run_json, write_file
from sklearn.metrics import accuracy_score, r2_score

TABLE, TEST = make_houses(200), make_houses(50, seed=1)
FEATURES = {name: values for name, values in TABLE.items() if name != "price"}


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_file(tmp_path / "data.csv", TABLE)
    write_file(tmp_path / "test.csv", TEST)
    return tmp_path


def run_fit(*options, target="price"):
    return run_json("fit", "data.csv", "--target", target, "-o", "model.bosky", *options)


def get_score(results, kind="out_of_bag", key="r2"):
    return results[kind]["metrics"][key]["value"]


def test_fit_matches_the_library():
    forest = bosky.RandomForestRegressor(oob_score=True, random_state=0)
    forest.fit(FEATURES, TABLE["price"])
    results = run_fit("--test", "test.csv")
    held_out = r2_score(TEST["price"], forest.model_.predict(TEST))
    assert results["task"] == "regression"
    assert [c["kind"] for c in results["columns"]] == [*["number"] * 2, *["category"] * 2, "date"]
    assert get_score(results) == pytest.approx(forest.oob_score_)
    assert get_score(results, "held_out") == pytest.approx(held_out)
    evaluated = run_json("evaluate", "model.bosky", "test.csv")
    assert evaluated["held_out"] == results["held_out"]
    importances = bosky.inspection.unbiased_importance(forest, FEATURES, TABLE["price"])
    assert [c["importance"] for c in results["importances"]] == sorted(importances.values)[::-1]


def test_fit_output():
    result = run_command("fit", "data.csv", "-t", "price", "--test", "test.csv", "--progress")
    for text in ["Task: regression", "codes such as 007", "Out-of-bag score", "Held-out score"]:
        assert text in result.stdout
    assert "a constant prediction of the average" in result.stdout
    assert "100/100" in result.stderr
    assert "100/100" not in result.stdout


def test_options_are_passed_to_the_estimator(directory):
    weights, groups = np.arange(200) % 5, np.arange(200) // 4
    write_file(
        directory / "data.csv",
        TABLE | {"w": weights.tolist(), "g": groups.tolist(), "x": [1] * 200},
    )
    run_fit(
        *("--weights", "w", "--groups", "g", "--drop", "x,Town", "--trees", 40, "--seed", 7),
        *("--max-features", "0.5", "--min-samples-leaf", 3, "--replace", "no"),
        *("--increasing", "rooms"),
    )
    X = {name: values for name, values in FEATURES.items() if name != "town"}
    forest = bosky.RandomForestRegressor(
        40,
        random_state=7,
        max_features=0.5,
        min_samples_leaf=3,
        replace=False,
        monotonic_cst=[0, 1, 0, 0],
    ).fit(X, TABLE["price"], weights, groups.astype(str))
    assert bosky.load("model.bosky").predict(X).tolist() == forest.predict(X).tolist()


@pytest.mark.parametrize(
    ("values", "options", "classes"),
    [
        (["yes", "no"], (), ["no", "yes"]),
        (["0", "1.0", "1"], (), [0, 1]),
        (["True", "False"], (), ["False", "True"]),
        (["007", "012"], (), ["007", "012"]),
        (["0.5", "1.5"], (), None),
        (["0.5", "1.5"], ("--task", "classification"), ["0.5", "1.5"]),
        (["1", "2", "3+"], ("--task", "classification"), ["1", "2", "3+"]),
        (["0", "1"], ("--task", "regression"), None),
        (["01", "02"], ("--task", "regression"), None),
        (list(range(11)), (), None),
    ],
)
def test_task_inference(values, options, classes, directory):
    write_file(directory / "data.csv", FEATURES | {"y": (values * 100)[:200]})
    results = run_fit(*options, target="y")
    assert results["task"] == ("regression" if classes is None else "classification")
    assert run_json("info", "model.bosky")["classes"] == classes
    assert run_json("evaluate", "model.bosky", "data.csv")["held_out"]["n_unseen"] == 0


def test_rows_with_no_target_are_left_out_and_counted(directory):
    write_file(
        directory / "data.csv",
        replace_value(replace_value(TABLE, "price", 3, None), "price", 9, "NA"),
    )
    results = run_fit()
    assert (results["n_rows"], results["n_without_target"]) == (198, 2)
    assert "'NA' counted as missing" in results["notes"][0]


def test_a_class_unseen_in_training_counts_as_an_error(directory):
    run_fit(target="town")
    test = replace_value(TEST, "town", 0, "Lima")
    write_file(directory / "test.csv", test)
    results = run_json("evaluate", "model.bosky", "test.csv")
    expected = accuracy_score(test["town"], bosky.load("model.bosky").predict(test))
    assert get_score(results, "held_out", "accuracy") == pytest.approx(expected)
    assert results["held_out"]["n_unseen"] == 1


@pytest.mark.parametrize(
    ("table", "options", "kind"),
    [
        (TABLE | {"id": list(range(200))}, (), "id"),
        (TABLE | {"tax": [price / 5 for price in TABLE["price"]]}, (), "leak"),
        ({name: values * 2 for name, values in TABLE.items()}, (), "duplicates"),
        (TABLE | {"price": [-1, *TABLE["price"][1:]]}, ("--test", "copy.csv"), "overlap"),
    ],
)
def test_data_warnings_are_reported(table, options, kind, directory):
    write_file(directory / "data.csv", table)
    write_file(directory / "copy.csv", TABLE)
    (warning,) = run_fit(*options)["cautions"]
    assert warning["kind"] == kind
    assert warning["message"] in run_command("fit", "data.csv", "-t", "price", *options).stdout


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("fit data.csv -t prise", "Did you mean 'price'?"),
        ("fit data.csv -t price --drop twon", "Did you mean 'town'?"),
        ("fit data.csv -t zzz", "Its columns are 'área', 'rooms'"),
        ("fit data.csv", "--target"),
        ("fit nowhere.csv -t price", "does not exist"),
        ("fit data.csv -t price -o data.csv", "also an input"),
        ("fit data.csv -t price -o no/model.bosky", "no directory"),
        ("fit data.csv -t price --trees 0", "n_estimators"),
        ("fit data.csv -t price --trees many", "not a number or auto"),
        ("fit data.csv -t price --voting hard", "does not apply to regression"),
        ("fit data.csv -t town --task regression", "row 1, column 'town'"),
        ("fit data.csv -t sold", "has the type date"),
        ("fit data.csv -t price --weights área", "is not a weight"),
        ("fit data.csv -t price --groups área", "row 6, column 'área': '' is not a group"),
        ("fit data.csv -t price --drop área,rooms,town,code,sold", "no feature column"),
        ("info data.csv", "not a bosky model"),
        ("fot", "No such command"),
    ],
)
def test_an_error_is_one_line(arguments, expected):
    assert expected in get_error(*arguments.split())


@pytest.mark.parametrize("options", [(), ("--weights", "rooms"), ("--groups", "rooms")])
def test_evaluate_scores_the_training_rows_out_of_bag(options, directory):
    write_file(directory / "data.csv", TABLE | {"price": np.random.default_rng(5).random(200)})
    fitted = run_fit(*options)
    results = run_json("evaluate", "model.bosky", "data.csv")
    assert results["held_out"]["kind"] == "out-of-bag"
    assert get_score(results) == pytest.approx(get_score(fitted))
    assert get_score(results) < 0.1


def test_the_score_after_tuning_is_the_librarys_nested_one():
    forest = bosky.RandomForestRegressor(30, oob_score=True, random_state=0)
    tuned = bosky.tune(forest, FEATURES, TABLE["price"])
    assert get_score(run_fit("--tune", "--trees", 30)) == pytest.approx(tuned.oob_score_)
    assert "selected the parameters" in get_error("evaluate", "model.bosky", "data.csv")
    assert run_json("evaluate", "model.bosky", "test.csv")["held_out"]["kind"] == "held-out"


def test_the_latest_rows_are_scored_by_a_fit_on_the_earlier_ones(directory):
    days = [dt.date(2020, 1, 1) + dt.timedelta(day) for day in range(200)]
    y = np.arange(200) + np.random.default_rng(0).normal(size=200)
    write_file(directory / "data.csv", {"born": TABLE["sold"], "day": days, "y": y})
    results = run_fit(target="y")
    X = {"born": np.array(TABLE["sold"], "M8[D]"), "day": np.array(days, "M8[D]")}
    earlier, latest = ({name: x[part] for name, x in X.items()} for part in np.s_[:160, 160:])
    forest = bosky.RandomForestRegressor(random_state=0).fit(earlier, y[:160])
    assert (results["latest_rows"]["column"], results["latest_rows"]["n_rows"]) == ("day", 40)
    expected = r2_score(y[160:], forest.predict(latest))
    assert get_score(results, "latest_rows") == pytest.approx(expected)
    assert expected < 0
    assert get_score(results) > 0.99


def test_a_monotonic_constraint_names_its_class(directory):
    debt = list(range(200))
    write_file(directory / "data.csv", {"debt": debt, "y": ["paid"] * 100 + ["default"] * 100})
    (note,) = run_fit("--increasing", "debt", target="y")["notes"]
    assert "probability of 'paid'. For that of 'default', swap" in note
    assert get_score(run_fit("--decreasing", "debt", target="y"), key="accuracy") > 0.95


def test_test_labels_may_differ_by_case_or_a_final_period(directory):
    run_fit(target="town")
    expected = run_json("evaluate", "model.bosky", "test.csv")["held_out"]
    write_file(directory / "test.csv", TEST | {"town": [f" {t.upper()}." for t in TEST["town"]]})
    assert run_json("evaluate", "model.bosky", "test.csv")["held_out"] == expected


def test_evaluating_a_model_from_python_needs_the_targets_name():
    forest = bosky.RandomForestRegressor(10).fit(FEATURES, TABLE["price"])
    forest.save("model.bosky")
    assert "--target" in get_error("evaluate", "model.bosky", "test.csv")
    results = run_json("evaluate", "model.bosky", "test.csv", "--target", "price")
    expected = r2_score(TEST["price"], forest.model_.predict(TEST))
    assert get_score(results, "held_out") == pytest.approx(expected)


def test_control_characters_are_escaped(directory):
    write_file(directory / "data.csv", TABLE | {"\x1b[2Jname": ["\x1b[31ma", "b"] * 100})
    printed = run_command("fit", "data.csv", "-t", "price", "-o", "model.bosky").stdout
    assert "\\x1b[2Jname" in printed
    assert "\\x1b[31ma" in run_command("info", "model.bosky").stdout


def test_the_report_escapes_names_and_includes_notes(directory):
    name = "<script>alert(1)</script>"
    for path, table in [("data.csv", replace_value(TABLE, "price", 3, None)), ("test.csv", TEST)]:
        write_file(directory / path, table | {name: table["rooms"]})
    run_command(
        "report", "data.csv", "-t", "price", "--trees", 30, "--test", "test.csv", "-o", "out.html"
    )
    page = (directory / "out.html").read_text("utf-8")
    assert "price in data.csv" in page
    assert "left out 1 row with no" in page
    assert html.escape(name) in page
    assert name not in page


def test_info_and_export():
    run_fit("--trees", 20)
    assert "regression of 'price'" in run_command("info", "model.bosky").stdout
    assert run_json("info", "model.bosky")["n_trees"] == 20
    assert run_json("export", "model.bosky", "--onnx")["inputs"] == list(FEATURES)
    assert onnx.load("model.onnx") == bosky.load("model.bosky").to_onnx()


def test_help_does_not_import_numpy_or_pyarrow():
    source = """if True:
        import sys
        from bosky._cli.commands import main
        for command in [[], *([name] for name in main.commands)]:
            main([*command, "--help"], standalone_mode=False)
        assert not {"numpy", "pyarrow", "sklearn"} & set(sys.modules)
    """
    printed = subprocess.run([sys.executable, "-c", source], capture_output=True, check=True)
    assert printed.stdout.count(b"Usage:") == 7
