"""The plots of importances, the out-of-bag curve and a tree."""

import itertools
import subprocess
import sys

import bosky
import numpy as np
import pandas as pd
import pytest
from bosky import inspection, plot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from support.inspection_cases import CASES


@pytest.fixture
def ax():
    return Figure(figsize=(10, 6)).subplots()


def get_box_texts(ax):
    """Return each node's text on one line, in preorder."""
    texts = (text.get_text() for text in ax.texts)
    return [" ".join(text.split()) for text in texts if text not in ("yes", "no")]


def test_importance_bars_are_sorted_and_have_confidence_intervals(ax):
    case = CASES["classes"]
    result = inspection.permutation_importance(case.forest, case.X, case.y, per_class=True)
    assert plot.importances(result, ax, top=3) is ax
    top_entries = result.order[:3]
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        f"x{entry}" for entry in top_entries
    ]
    assert_allclose([bar.get_width() for bar in ax.patches], result.values[top_entries])
    half_widths = [np.ptp(line[:, 0]) / 2 for line in ax.collections[0].get_segments()]
    assert_allclose(half_widths, 1.96 * result.standard_errors[top_entries])
    ax.clear()
    plot.importances(result, ax, of_class="low")
    assert ax.patches[0].get_width() == result.class_values[:, 1].max()


def test_oob_curve_plot_draws_the_result_values(ax):
    case = CASES["numbers"]
    curve = inspection.oob_curve(case.forest, case.X, case.y)
    assert plot.oob_curve(curve, ax, label="default") is ax
    assert_allclose(ax.lines[0].get_data(), [curve.n_trees, curve.error])
    assert ax.get_ylabel() == "out-of-bag mean squared error"


@pytest.mark.parametrize(
    ("values", "condition"),
    [
        ([1.0, 2.0, 3.0, 4.0], "it ≤ 2.5"),
        ([1.7e9, 1.7e9 + 1, 1.7e9 + 2, 1.7e9 + 3], "it ≤ 1700000001.5"),
        ([1234.561, 1234.562, 1234.563, 1234.564], "it ≤ 1234.5625"),
        (np.arange(4) + 1_700_000_000_000_000_000, "it ≤ 1700000000000000001"),
        ([0.0, 0.0, np.nan, np.nan], "it is present"),
        (["cat", "dog", "eel", "eel"], "it is not eel"),
        (pd.Categorical(["S", "M", "L", "L"], ["S", "M", "L"], ordered=True), "it ≤ M"),
        (pd.date_range("2024-03-01", periods=4, freq="2D"), "it ≤ 2024-03-04"),
        (pd.date_range("2024-03-01", periods=4, freq="h", tz="UTC"), "it ≤ 2024-03-01 01:30Z"),
        (pd.to_timedelta([1, 2, 3, 4], "h"), "it ≤ 2:30:00"),
    ],
)
def test_split_condition_shows_decoded_threshold(values, condition, ax):
    tree = bosky.DecisionTreeRegressor().fit(pd.DataFrame({"it": values}), [0, 0, 1, 1])
    assert get_box_texts(plot.tree(tree, ax=ax)) == [
        f"{condition} 4 rows → 0.5",
        "2 rows → 0",
        "2 rows → 1",
    ]


def test_split_condition_lists_only_reachable_levels(ax):
    tree = bosky.DecisionTreeRegressor().fit({"it": list("abcd")}, [0, 1, 10, 11])
    conditions = [
        box.partition(" 2 rows")[0]
        for box in get_box_texts(plot.tree(tree, ax=ax))
        if "2 rows" in box
    ]
    assert conditions == ["it is a", "it is c"]


@pytest.mark.parametrize("name", ["classes", "frame", "two outputs"])
def test_boxes_do_not_overlap(name, ax):
    plot.tree(CASES[name].forest.model_, -1, ax)
    ax.figure.draw_without_rendering()
    frames = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
    assert len(frames) > 10
    assert not any(first.overlaps(second) for first, second in itertools.combinations(frames, 2))


def test_dollar_signs_in_names_are_escaped(ax):
    X, y = {r"$\oops$": np.arange(30.0)}, np.where(np.arange(30) < 15, r"$\a$", "b")
    forest = bosky.RandomForestClassifier(5).fit(X, y)
    plot.tree(forest, ax=ax)
    plot.importances(inspection.unbiased_importance(forest, X, y), ax)
    ax.figure.draw_without_rendering()
    assert ax.get_yticklabels()[0].get_text() == r"\$\oops\$"


def test_tree_plot_rejects_too_many_leaves_and_invalid_index(ax):
    tree = bosky.DecisionTreeRegressor().fit(np.arange(999).reshape(-1, 1), np.arange(999))
    with pytest.raises(ValueError, match="Lower max_depth"):
        plot.tree(tree, ax=ax, max_depth=None)
    with pytest.raises(ValueError, match="index=1 is out of range for 1 trees"):
        plot.tree(tree, 1, ax)


def test_import_without_matplotlib_names_the_extra():
    script = "import sys; sys.modules['matplotlib'] = None; import bosky.plot"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert b"`plot` extra" in result.stderr
