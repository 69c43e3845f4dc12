"""The partial dependence and waterfall plots draw the values of their results."""

import io

import bosky
import numpy as np
import pytest
from bosky import plot
from bosky.inspection import partial_dependence, shap_values
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from saved_models.generate import make_columns, to_frame, train_models

pytestmark = pytest.mark.filterwarnings("ignore:Glyph")
X = to_frame(make_columns(30, seed=3))


@pytest.fixture(scope="module")
def models():
    return train_models()


@pytest.fixture
def ax():
    return Figure().subplots()


def get_texts(labels):
    return [label.get_text() for label in labels]


def test_waterfall_spans_base_value_to_predicted_class_probability(models, ax):
    model = models["classifier"]
    result = shap_values(model, X)
    assert plot.explanation(result, ax, row=4, top=3) is ax
    probabilities = model.predict_proba(X)[4]
    starts, widths = np.array([(bar.get_x(), bar.get_width()) for bar in ax.patches]).T
    assert_allclose(starts, [result.base_value[probabilities.argmax()], *(starts + widths)[:-1]])
    assert_allclose(starts[-1] + widths[-1], probabilities.max())
    assert ax.get_xlabel() == f"Probability of {model.predict(X)[4]}"
    top_column = X.columns[np.abs(result.values[4, :, probabilities.argmax()]).argmax()]
    labels = get_texts(ax.get_yticklabels())
    assert labels[0] == "6 other columns"
    assert labels[3].startswith(f"{top_column} = ")
    with pytest.raises(ValueError, match="no class or output 'tall'"):
        plot.explanation(result, ax, output="tall")


@pytest.mark.parametrize("column", X.columns)
def test_dependence_plot_has_increasing_x_for_every_column_kind(models, ax, column):
    result = partial_dependence(models["regressor"], X, column, resolution=5, individual=True)
    assert plot.partial_dependence(result, ax) is ax
    (line,) = ax.lines
    assert_array_equal(line.get_ydata(), result.average)
    assert (np.diff(line.get_xdata()) > 0).all()
    assert_array_equal(
        [curve[:, 1] for curve in ax.collections[0].get_segments()], result.individual
    )
    assert ax.get_xlabel().startswith(column)


def test_dependence_plot_draws_one_sorted_line_per_class(models, ax):
    result = partial_dependence(models["classifier"], X, "number", grid=[1, -1, 0])
    plot.partial_dependence(result, ax)
    assert get_texts(ax.get_legend().get_texts()) == ["high", "low", "middle"]
    assert_array_equal([line.get_ydata() for line in ax.lines], result.average[[1, 2, 0]].T)


def test_two_column_dependence_draws_a_heat_map(models, ax):
    result = partial_dependence(models["classifier"], X, ["number", "size"], resolution=4)
    plot.partial_dependence(result, ax, output="low")
    assert_array_equal(ax.collections[0].get_array(), result.average[:, :, 1].T)
    assert get_texts(ax.get_yticklabels()) == ["small", "medium", "large"]


def test_names_and_levels_are_not_parsed_as_mathtext():
    rows = {"$x^{$": ["$a^{$", "$b^{$"]}
    tree = bosky.DecisionTreeClassifier().fit(rows, ["$c^{$", "$d^{$"])
    left, right = Figure().subplots(1, 2)
    plot.explanation(shap_values(tree, rows), left)
    plot.partial_dependence(partial_dependence(tree, rows, 0), right)
    left.figure.savefig(image := io.BytesIO())
    assert image.getvalue().startswith(b"\x89PNG")
