"""The report's content, checked against scikit-learn and synthetic data, and its rendering."""

import base64
import re
import shutil
from html import unescape
from xml.etree import ElementTree

import bosky
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import metrics

MARKUP = [
    '<script>document.title="run"</script>',
    '"><img src=x onerror=alert(1)>',
    "$\\x$ {{7*7}} 年\x01",
]


def extract_texts(html, pattern):
    return [
        unescape(re.sub("<.*?>", "", match)).strip()
        for match in re.findall(pattern, html, re.DOTALL)
    ]


def extract_section(page, name):
    return re.search(f'<section id="{name}">(.*?)</section>', page.html, re.DOTALL)[1]


def extract_table_rows(html):
    return [
        extract_texts(row, "<t[hd].*?>(.*?)</t[hd]>")
        for row in re.findall("<tr.*?</tr>", html, re.DOTALL)
    ]


def extract_chart_texts(html):
    """Return the text of each SVG chart. Malformed XML raises an error."""
    files = map(base64.b64decode, re.findall(r'svg\+xml;base64,([^"]+)', html))
    return [" ".join(ElementTree.fromstring(file).itertext()) for file in files]


def make_housing_data(row_count=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"area": rng.normal(size=row_count), "noise": rng.normal(size=row_count)})
    X["rooms"] = X.area + rng.normal(size=row_count) / 10
    X["town"] = rng.choice(["north", "south", None], row_count)
    X["built"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(99, size=row_count), "D")
    price = 3 * X.area + 2 * (X.town == "north") + rng.normal(size=row_count) / 2
    return X.set_axis(1000 + np.arange(row_count)), pd.Series(price.to_numpy(), name="price")


@pytest.fixture(scope="module")
def classifier_report():
    (X, price), (X_test, test_price) = make_housing_data(), make_housing_data(seed=1)
    y, y_test = (np.where(prices > 1, "dear", "cheap") for prices in (price, test_price))
    y[price.argmax()] = "cheap"
    forest = bosky.RandomForestClassifier(60, oob_score=True, random_state=0).fit(X, y)
    page = bosky.report(forest.model_, X, y, X_test=X_test, y_test=y_test)
    predictions = forest.classes_[forest.oob_decision_function_.argmax(1)], forest.predict(X_test)
    return page, list(zip((y, y_test), predictions, strict=True)), price.argmax()


def test_accuracy_confusion_matrix_precision_and_recall_match_sklearn(classifier_report):
    page, pairs, _ = classifier_report
    accuracy = extract_table_rows(extract_section(page, "scores"))[1]
    assert accuracy[1:5:2] == [f"{metrics.accuracy_score(*pair):.1%}" for pair in pairs]
    actual = [
        row[1:]
        for row in extract_table_rows(extract_section(page, "mistakes"))
        if row[0] in pairs[0][0]
    ]
    expected = []
    for pair in pairs:
        expected += metrics.confusion_matrix(*pair).astype(str).tolist()
        precision, recall, _, support = metrics.precision_recall_fscore_support(*pair)
        expected += [
            [
                f"{support[class_index]}",
                f"{recall[class_index]:.1%}",
                f"{precision[class_index]:.1%}",
            ]
            for class_index in (0, 1)
        ]
    assert actual == expected


def test_report_finds_informative_columns_and_the_mislabelled_row(classifier_report):
    page, _, mislabelled = classifier_report
    assert re.match(
        "(area|rooms)(,| and) town", extract_texts(page.html, r"relies most on (.*?)\.\n")[0]
    )
    assert extract_texts(extract_section(page, "importance"), "<li>(.*?)</li>") in (
        ["area and rooms"],
        ["rooms and area"],
    )
    assert [str(mislabelled), "cheap", "dear"] in [
        row[:3] for row in extract_table_rows(extract_section(page, "suspects"))
    ]
    assert "north" in extract_chart_texts(extract_section(page, "dependence"))[1]
    assert all(
        len(extract_chart_texts(extract_section(page, name))) == 1
        for name in ("mistakes", "curve", "map")
    )
    assert "Warning" not in page.html


def test_regressor_report_has_residuals_warnings_and_data_summary():
    X, y = make_housing_data()
    X["id"], y[7] = range(len(X)), 40
    forest = bosky.RandomForestRegressor(30, oob_score=True, random_state=0).fit(X, y)
    page = bosky.report(
        forest, X, y, row_labels=[f"home {row}" for row in X.id], notes="Two were left out."
    )
    absolute_errors = np.abs(forest.oob_prediction_ - y)
    assert extract_texts(page.html, 'id="headline">(.*?)<') == [f"{absolute_errors.mean():#.3g}"]
    median_error = float(extract_texts(extract_section(page, "mistakes"), "within <b>(.*?)<")[0])
    assert median_error == pytest.approx(np.median(absolute_errors), rel=0.02)
    assert extract_table_rows(extract_section(page, "suspects"))[1][:2] == ["home 7", "40"]
    assert "'id' looks like an id" in extract_texts(page.html, 'class="warning">(.*?)</p>')[0]
    data = {row[0]: row[1:] for row in extract_table_rows(extract_section(page, "data"))}
    assert data["town"][:3] == ["category", f"{X.town.isna().mean():.1%}", "2"]
    assert data["built"][-1].startswith(f"{X.built.min():%F} to {X.built.max():%F}")
    assert "Two were left out." in page.html
    assert extract_texts(page.html, "<h1>(.*?)</h1>") == ["Predicting price"]


def test_report_without_bootstrap_requires_held_out_rows():
    (X, y), (X_test, y_test) = make_housing_data(), make_housing_data(seed=1)
    X, X_test = (pa.Table.from_pandas(frame, preserve_index=False) for frame in (X, X_test))
    forest = bosky.ExtraTreesRegressor(10, random_state=0).fit(X, y)
    with pytest.raises(ValueError, match="no out-of-bag rows"):
        bosky.report(forest, X, y)
    page = bosky.report(forest, X, y, X_test=X_test, y_test=y_test)
    assert "out-of-bag" not in page.html.lower()
    assert (
        extract_table_rows(extract_section(page, "scores"))[1][1]
        == f"{forest.score(X_test, y_test):.3f}"
    )


def test_report_of_a_tuned_model_requires_held_out_rows():
    (X, y), (X_test, y_test) = make_housing_data(), make_housing_data(seed=1)
    model = bosky.tune(bosky.RandomForestRegressor(10, random_state=0), X, y).model_
    with pytest.raises(ValueError, match="selected the parameters"):
        bosky.report(model, X, y)
    assert "out-of-bag" not in bosky.report(model, X, y, X_test=X_test, y_test=y_test).html.lower()


def test_labelled_arguments_are_paired_by_index():
    X, y = make_housing_data(100)
    X.index = y.index = X.index.map("home {}".format)
    labels = X.index.to_series()
    forest = bosky.RandomForestRegressor(20, random_state=0).fit(X, y)
    actual = bosky.report(forest, X, y[::-1], row_labels=labels[::-1])
    assert actual.html == bosky.report(forest, X, y, row_labels=labels).html


def test_training_rows_passed_as_test_rows_are_not_labelled_held_out():
    X, y = make_housing_data(100)
    forest = bosky.RandomForestRegressor(20, random_state=0).fit(X, y)
    assert "held-out" not in bosky.report(forest, X, y, X_test=X, y_test=y).html.lower()


IDENTIFIERS = {
    "unique strings": lambda rows: [f"MARKER{row}" for row in rows],
    "strings seen twice": lambda rows: [f"MARKER{row // 2}" for row in rows],
    "strings seen six times": lambda rows: [f"MARKER{row // 6}" for row in rows],
    "rare strings": lambda rows: [f"MARKER{row}" if row % 9 == 0 else "none" for row in rows],
    "consecutive": lambda rows: 7_654_000 + rows + 1,
    "spaced": lambda rows: 7_654_001 + 2 * rows,
    "email": lambda rows: [f"MARKER{row // 10}" for row in rows],
    "user_id": lambda rows: 7_654_001 + rows // 10,
}


@pytest.mark.parametrize("names", [list(IDENTIFIERS)[:4], list(IDENTIFIERS)[4:]])
def test_no_identifier_or_index_label_is_printed(names):
    row_indices = np.arange(360)
    X = pd.DataFrame({name: IDENTIFIERS[name](row_indices) for name in names})
    X.index = [f"MARKER index {row}" for row in row_indices]
    y = row_indices // 10 % 3 + 3.0 * (row_indices % 9 == 0)
    page = bosky.report(bosky.RandomForestRegressor(20, random_state=0).fit(X, y), X, y)
    text = " ".join([re.sub('base64,[^"]+', "", page.html), *extract_chart_texts(page.html)])
    assert not re.findall(r"MARKER|7,?654,?(?!000)\d{3}", text)
    summaries = {row[0]: row[2:4] for row in extract_table_rows(extract_section(page, "data"))}
    assert [summaries[name] for name in X] == [["none", str(X[name].nunique())] for name in X]
    assert all(
        row[0].isdigit() for row in extract_table_rows(extract_section(page, "suspects"))[1:]
    )


@pytest.mark.slow
@pytest.mark.parametrize("is_classifier", [False, True])
def test_page_size_is_independent_of_row_count(is_classifier):
    estimator = bosky.RandomForestClassifier if is_classifier else bosky.RandomForestRegressor
    sizes = []
    for X, price in map(make_housing_data, (500, 10_000)):
        y = price > 1 if is_classifier else price
        sizes.append(len(bosky.report(estimator(20, random_state=0).fit(X, y), X, y).html))
    # The embedding is a raster image of at most 5,000 points, and more points compress worse.
    assert sizes[1] < 1.25 * sizes[0], sizes


def test_report_rejects_data_other_than_the_training_set():
    forest = bosky.RandomForestRegressor(5).fit(*make_housing_data())
    with pytest.raises(ValueError, match="trained on"):
        bosky.report(forest, *make_housing_data(seed=1))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0], [1]], [0, 1]),
        ({"same": [1.0] * 40, "empty": [np.nan] * 40}, ["only"] * 40),
        (np.arange(80).reshape(40, 2), [2.5] * 40),
        (sparse.random_array((200, 300), density=0.05, rng=0), np.arange(200) % 60),
    ],
    ids=["two rows", "one class", "constant target", "sparse with many classes"],
)
def test_degenerate_data_gives_a_baseline_warning_and_no_nan(X, y):
    estimator_class = (
        bosky.RandomForestRegressor if isinstance(y[0], float) else bosky.RandomForestClassifier
    )
    page = bosky.report(estimator_class(20, random_state=0).fit(X, y), X, y)
    assert "no better than a constant prediction" in page.html
    assert not re.search(r"\bnan\b", " ".join(extract_texts(page.html, "<main>(.*)</main>")))


@pytest.fixture(scope="module")
def report_with_markup():
    rng = np.random.default_rng(0)
    X = {name: rng.choice(MARKUP, 120) for name in MARKUP}
    y = np.where(rng.random(120) < 0.7, X[MARKUP[0]], MARKUP[1])
    forest = bosky.RandomForestClassifier(20, random_state=0).fit(X, y)
    options = {"title": MARKUP[0], "target": MARKUP[1], "row_labels": X[MARKUP[1]], "notes": MARKUP}
    return bosky.report(forest, X, y, **options)


def test_user_text_is_escaped(report_with_markup):
    assert "<script" not in report_with_markup.html
    assert "<img src=x" not in report_with_markup.html
    assert set(MARKUP) <= {
        row[0] for row in extract_table_rows(extract_section(report_with_markup, "data"))
    }
    assert "$\\x$ {{7*7}} 年" in " ".join(extract_chart_texts(report_with_markup.html))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        executable = shutil.which("chromium") or shutil.which("google-chrome")
        yield playwright.chromium.launch(executable_path=executable)


@pytest.mark.slow
@pytest.mark.parametrize("width", [375, 1200])
def test_page_renders_in_a_browser_without_external_requests(
    browser, classifier_report, report_with_markup, tmp_path, width
):
    for report, title in (
        (classifier_report[0], "Predicting the target"),
        (report_with_markup, MARKUP[0]),
    ):
        report.save(path := tmp_path / "report.html")
        tab, events = browser.new_page(viewport={"width": width, "height": 800}), []
        for event in ("request", "console", "pageerror", "dialog"):
            tab.on(
                event,
                lambda payload, events=events: events.append(getattr(payload, "url", payload)),
            )
        tab.goto(path.as_uri())
        assert events == [path.as_uri()]
        assert tab.title() == tab.inner_text("h1") == title
        images = tab.evaluate("[...document.images].map(i => i.naturalWidth > 0 && i.alt != '')")
        assert images == [True] * len(extract_chart_texts(report.html))
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        for link in tab.locator("nav a").all():
            link.click()
            assert 0 <= tab.locator(":target h2").bounding_box()["y"] + 1 < 800


@pytest.mark.slow
def test_notebook_iframe_isolates_styles_and_links(browser, report_with_markup, tmp_path):
    (path := tmp_path / "notebook.html").write_text(
        f"<meta charset=utf-8><h1>Cell</h1>{report_with_markup._repr_html_()}", "utf-8"
    )
    tab = browser.new_page()
    tab.goto(path.as_uri())
    frame = tab.frame_locator("iframe")
    frame.get_by_role("link", name="Data").click()
    assert frame.locator(":target h2").inner_text() == "What data was it trained on?"
    assert frame.locator("h1").inner_text() == MARKUP[0]
    assert tab.evaluate("getComputedStyle(document.body).maxWidth") == "none"
