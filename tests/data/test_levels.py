"""Levels match by value, keep their declared order, and are stored only if a tree uses them."""

import json
import pickle

import bosky
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from bosky import DecisionTreeClassifier, DecisionTreeRegressor, RandomForestRegressor, inspection
from bosky._data import read_query_table, read_training_table
from bosky.proximity import proximities
from numpy.testing import assert_allclose, assert_array_equal

NAN = np.nan
GRADES = list("ABCDE")


def encode_values(values, schema):
    return read_query_table({"c": values}, schema).to_numpy()[:, 0]


def get_levels(model, name):
    return next(spec["levels"] for spec in model.describe()["columns"] if spec["name"] == name)


ORDERED_CONTAINERS = {
    "xarray": lambda values: ORDERED_CONTAINERS["pandas"](values).to_xarray(),
    "pandas": lambda values: pd.DataFrame({"c": pd.Categorical(values, GRADES, ordered=True)}),
    "pyarrow": lambda values: pa.table(ORDERED_CONTAINERS["pandas"](values)),
    "polars": lambda values: pl.DataFrame({"c": values}, {"c": pl.Enum(GRADES)}),
}


@pytest.mark.parametrize("library", ORDERED_CONTAINERS)
@pytest.mark.parametrize(
    ("observed", "expected"), [("ABCD", [0, 10, 20, 30, 30]), ("BCDE", [10, 10, 20, 30, 40])]
)
def test_declared_level_without_rows_keeps_its_rank(library, observed, expected):
    values = list(observed) * 20
    y = [10 * GRADES.index(value) for value in values]
    model = (
        RandomForestRegressor(10, random_state=0).fit(ORDERED_CONTAINERS[library](values), y).model_
    )
    assert_allclose(model.predict(ORDERED_CONTAINERS[library](GRADES)), expected)
    assert_allclose(model.predict({"c": GRADES}), expected)


def build_chunks(*dictionaries, ordered=True):
    chunks = [
        pa.DictionaryArray.from_arrays(
            pa.array(range(len(levels)), pa.int8()), levels, ordered=ordered
        )
        for levels in dictionaries
    ]
    return pa.table({"c": pa.chunked_array(chunks)})


@pytest.mark.parametrize(
    "dictionaries",
    [(["low", "high"], ["low", "mid", "high"]), (["mid", "high"], ["low", "mid"], ["mid", "high"])],
)
def test_ordered_chunk_dictionaries_merge_into_consistent_order(dictionaries):
    table = read_training_table(build_chunks(*dictionaries))
    assert table.schema.get_levels(0) == ["low", "mid", "high"]
    values = [table.schema.get_levels(0)[int(index)] for index in table.read_column(0)]
    assert values == [value for dictionary in dictionaries for value in dictionary]


@pytest.mark.parametrize(
    "dictionaries", [(["low", "high"], ["low", "mid"]), (["low", "high"], ["high", "low"])]
)
def test_ambiguous_chunk_order_raises_only_in_training(dictionaries):
    X = build_chunks(*dictionaries)
    with pytest.raises(ValueError, match=r"'c'.*one order"):
        read_training_table(X)
    schema = read_training_table({"c": ["high", "low", "mid"]}).schema
    assert_array_equal(
        read_query_table(X, schema).read_column(0), encode_values(X["c"].to_pylist(), schema)
    )


def test_concatenated_int8_codes_do_not_overflow():
    levels = [f"level {number:03}" for number in range(200)]
    X = build_chunks(*[levels[:100], levels[100:]] * 2, ordered=False)
    assert_array_equal(read_training_table(X).read_column(0), np.arange(400) % 200)


CONTAINERS = {
    "categorical": lambda series: series.to_frame("c"),
    "objects": lambda series: series.astype(object).to_frame("c"),
    "list": lambda series: {"c": series.tolist()},
    "pyarrow": lambda series: pa.table(series.to_frame("c")),
    "polars": lambda series: pl.from_pandas(series.to_frame("c")),
    "text": lambda series: series.astype("string").to_frame("c"),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("trained_bins", [[0, 18, 65, 99], [0.0, 18.0, 65.0, 99.0]])
@pytest.mark.parametrize("query_bins", [[0, 18, 65, 99], [0.0, 18.0, 65.0, 99.0]])
def test_intervals_match_by_their_bounds(container, trained_bins, query_bins):
    schema = read_training_table({"c": pd.cut([5, 30, 70], trained_bins)}).schema
    query = CONTAINERS[container](pd.cut(pd.Series([70, NAN, 5, 30]), query_bins))
    assert_array_equal(read_query_table(query, schema).read_column(0), [2, NAN, 0, 1])


def test_intervals_with_other_closed_sides_do_not_match():
    schema = read_training_table({"c": pd.cut([5, 30], [0, 18, 65])}).schema
    assert np.isnan(encode_values(pd.cut([5, 30], [0, 18, 65], right=False), schema)).all()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Yes", "yes"),
        (" yes\t", "yes"),
        ("padded", " Padded "),
        ("STRASSE", "straße"),
        ("CAFE\N{COMBINING ACUTE ACCENT}", "café"),
        ("new\N{NO-BREAK SPACE}york", "New York"),
        ("us", "us"),
        ("US", "US"),
        ("Us", None),
        ("y es", None),
        ("cafe", None),
    ],
)
def test_string_matches_exact_level_or_unique_normalized_level(query, expected):
    levels = sorted(["yes", " Padded ", "straße", "café", "New York", "us", "US"])
    schema = read_training_table({"c": levels}).schema
    index = NAN if expected is None else levels.index(expected)
    for values in (query, [query], pd.Categorical([query] * 300), pl.Series([query] * 300)):
        assert_array_equal(encode_values(values, schema), index)


@pytest.fixture(scope="module")
def customers():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "signal": rng.normal(size=500),
            "email": [f"marker{number}@example.com" for number in rng.permutation(500)],
            "branch": "marker branch",
            "plan": rng.choice(["free", "paid"], 500),
        }
    )
    return X, X.signal + (X.plan == "paid") + rng.normal(0, 0.3, 500)


def test_model_omits_identifiers_and_levels_of_unused_columns(customers, tmp_path):
    forest = RandomForestRegressor(5, random_state=0).fit(*customers)
    forest.save(tmp_path / "model.bosky")
    for model in (bosky.load(tmp_path / "model.bosky"), pickle.loads(pickle.dumps(forest)).model_):
        assert "marker" not in json.dumps(model.describe())
        assert get_levels(model, "plan") == ["free", "paid"]
        assert_array_equal(model.predict(customers[0]), forest.predict(customers[0]))


def test_identifier_column_keeps_repeated_levels():
    values = [f"id {number}" for number in range(100)] + ["guest"] * 900
    table = read_training_table({"c": values})
    assert table.schema.get_levels(0) == ["guest"]
    assert_array_equal(table.read_column(0), [NAN] * 100 + [0] * 900)


def test_few_singleton_levels_are_not_identifiers():
    levels = [f"town {number:02}" for number in range(60)]
    assert read_training_table({"c": levels + levels[:35]}).schema.get_levels(0) == levels
    assert read_training_table({"c": levels[:10]}).schema.get_levels(0) == levels[:10]


def test_integer_weights_count_as_repeated_levels_of_a_single_column():
    X, y = pd.DataFrame({"c": [f"town {number}" for number in range(50)]}), np.arange(50.0)
    assert_allclose(DecisionTreeRegressor().fit(X, y, np.full(50, 3)).predict(X), y)
    assert get_levels(DecisionTreeRegressor().fit(X, y, np.full(50, 2.5)).model_, "c") == []


@pytest.mark.parametrize("level_count", [8, 60, 400])
def test_integer_weights_infer_same_schema_as_repeated_rows(level_count):
    rng = np.random.default_rng(level_count)
    values = (rng.zipf(1.1, 150) % level_count).astype(str)
    weights = rng.choice([0, 1, 1, 1, 2], 150) * (values != values[0])
    weighted = read_training_table({"c": values}, sample_weight=weights)
    assert weighted.schema == read_training_table({"c": values.repeat(weights)}).schema


@pytest.mark.parametrize("weights", [None, np.arange(2000) % 7 + 2], ids=["none", "integer"])
def test_tree_does_not_overfit_unique_strings(weights):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"signal": rng.normal(size=4000), "id": [f"u{n}" for n in range(4000)]})
    y = X.signal + rng.normal(0, 0.25, 4000) > 0
    tree = DecisionTreeClassifier(max_depth=3).fit(X[:2000], y[:2000], weights)
    assert tree.score(X[2000:], y[2000:]) > 0.9
    assert get_levels(tree.model_, "id") == []


def fit_stumps(X, y, n_estimators=20, **parameters):
    """Fit a forest in which every tree splits only on `signal`."""
    parameters = {"max_depth": 1, "max_features": None, "random_state": 0} | parameters
    return RandomForestRegressor(n_estimators, **parameters).fit(X, y)


def test_inspection_restores_levels_of_unused_columns(customers):
    X, y = customers
    forest = pickle.loads(pickle.dumps(fit_stumps(X, y)))
    assert get_levels(forest.model_, "plan") == []
    for fitted in (forest, forest.model_):
        importances = inspection.permutation_importance(fitted, X, y, oob=True)
        assert (importances.values > 0).tolist() == [True, False, False, False]
    with pytest.raises(ValueError, match="trained on"):
        inspection.permutation_importance(forest, X.assign(plan=X.plan[::-1].array), y, oob=True)
    dependence = inspection.partial_dependence(forest, X, "plan")
    assert list(dependence.grid[0]) == ["free", "paid"]
    assert_allclose(dependence.average, forest.predict(X).mean())


def test_oob_quantiles_and_proximities_restore_levels_of_unused_columns(customers):
    X, y = customers
    forest = bosky.RandomForestQuantileRegressor(30, max_depth=1, max_features=None, random_state=0)
    forest = pickle.loads(pickle.dumps(forest.fit(X, y)))
    assert get_levels(forest.model_, "plan") == []
    assert np.corrcoef(forest.predict(X, oob_score=True), y)[0, 1] > 0.6
    assert_allclose(proximities(forest, X, y, kind="gap", k=None).sum(axis=1), 1, rtol=1e-5)


def test_warm_start_and_merge_restore_levels_of_unused_columns(customers):
    X, y = customers
    stumps, deep = fit_stumps(X, y), fit_stumps(X, y, max_depth=4, random_state=1)
    merged = bosky.merge([stumps.model_, deep.model_])
    assert_allclose(merged.predict(X), (stumps.predict(X) + deep.predict(X)) / 2)
    inspection.permutation_importance(merged, X, y, oob=True)
    stumps.set_params(warm_start=True, n_estimators=40, max_depth=4, oob_score=True).fit(X, y)
    assert get_levels(stumps.model_, "plan") == ["free", "paid"]
    assert stumps.oob_score_ > 0.6


@pytest.mark.parametrize("missing_value", [NAN, None, pd.NaT])
@pytest.mark.parametrize("query_value", ["text", 7, pd.Timestamp("2024-01-01")])
@pytest.mark.parametrize("row_count", [1, 300])
def test_all_missing_training_column_accepts_any_query_value(missing_value, query_value, row_count):
    X = pd.DataFrame({"x": np.arange(300.0), "note": missing_value})
    forest = RandomForestRegressor(3, random_state=0).fit(X, X.x)
    query, expected = X[:row_count].assign(note=query_value), forest.predict(X[:row_count])
    assert_array_equal(forest.predict(query), expected)
    model = pickle.loads(pickle.dumps(forest.model_))
    assert_array_equal(model.predict(query.to_dict("records")), expected)
    with pytest.raises(ValueError, match="'x'"):
        model.predict(query.assign(x="text"))


def test_warm_start_adds_levels_to_all_missing_column(customers):
    X, y = customers
    forest = RandomForestRegressor(5, warm_start=True, random_state=0).fit(X.assign(plan=NAN), y)
    assert get_levels(forest.set_params(n_estimators=10).fit(X, y).model_, "plan") == [
        "free",
        "paid",
    ]


@pytest.mark.parametrize("numeric_count", [0, 3])
@pytest.mark.parametrize("level_count", [2, 6, 30])
def test_unseen_level_is_at_least_as_anomalous_as_rarest_level(numeric_count, level_count):
    rng = np.random.default_rng(level_count)
    levels = [f"country {number}" for number in range(level_count)]
    X = pd.DataFrame({f"x{index}": rng.normal(size=2000) for index in range(numeric_count)})
    X["country"] = ["rare"] * 5 + rng.choice(levels, 1995).tolist()
    forest = bosky.IsolationForest(random_state=0).fit(X)
    rare, unseen = (
        forest.score_samples(X[:100].assign(country=level)) for level in ("rare", "unseen")
    )
    assert unseen.mean() <= rare.mean()


def test_tools_accept_text_in_all_missing_training_column(customers):
    X, y = customers
    forest = RandomForestRegressor(30, random_state=0).fit(X.assign(note=NAN), y)
    query = X.assign(note="called back")[:100]
    assert not inspection.shap_values(forest, query[:2]).values[:, -1].any()
    bosky.report(forest, X.assign(note=NAN), y, X_test=query, y_test=y[:100])


def test_iso_months_are_timestamps():
    months = pd.date_range("2000-01-01", periods=40, freq="MS")
    table = read_training_table({"c": months.strftime("%Y-%m")})
    assert table.schema == read_training_table({"c": months}).schema
    assert_array_equal(table.read_column(0), encode_values(months, table.schema))
    assert read_training_table({"c": ["2011-12", "2012-13"]}).schema.kinds == ("category",)


@pytest.mark.parametrize("rows_per_level", [2, 5])
def test_tree_orders_rare_levels_only_if_they_explain_the_target(rows_per_level):
    rng = np.random.default_rng(0)
    x, codes = rng.normal(size=2000), rng.integers(1000 // rows_per_level, size=2000)
    X = pd.DataFrame({"x": x, "customer": [f"c{code}" for code in codes]})
    tree = DecisionTreeClassifier(max_depth=3, random_state=0)
    y = x + rng.normal(scale=0.25, size=2000) > 0
    assert tree.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.89
    assert tree.fit(X, codes % 2).score(X, codes % 2) > 0.99


def test_imputer_fills_iso_months_with_months():
    months = list(pd.date_range("2000-01-01", periods=40, freq="MS").strftime("%Y-%m"))
    X = pd.DataFrame({"month": [*months, None], "number": [*range(40), 20]})
    imputed = bosky.ForestImputer(n_estimators=5, random_state=0).fit_transform(X)
    assert imputed["month"].iloc[-1] in months[15:25]
