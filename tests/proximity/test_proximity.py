"""The proximity functions, checked against dense matrices computed from `apply`."""

import bosky
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from bosky.proximity import embed, outlier_scores, prototypes, proximities
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.datasets import load_iris, make_blobs
from sklearn.metrics import roc_auc_score

KINDS = ["all", "oob", "gap"]


def make_mixed_data(row_count, seed=0):
    """Make a frame with numeric and string columns, missing values and many duplicate rows."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": np.where(
                rng.random(row_count) < 0.1, np.nan, rng.normal(size=row_count).round(1)
            ),
            "count": rng.integers(3, size=row_count),
            "colour": rng.choice(["red", "green", "blue", None], row_count),
        }
    )
    return X, (X["count"] + (X["size"] > 0) + (rng.random(row_count) < 0.1)).to_numpy() % 3


def count_bag_draws(forest, row_count):
    return np.array([np.bincount(bag, minlength=row_count) for bag in forest.estimators_samples_]).T


def compute_dense_proximities(forest, X, kind, new_rows=None):
    leaves = forest.apply(X)
    is_same_leaf = (leaves if new_rows is None else forest.apply(new_rows))[:, None] == leaves
    if kind == "all":
        return is_same_leaf.mean(axis=2)
    counts = count_bag_draws(forest, len(X))
    is_oob = (counts == 0 if new_rows is None else np.ones_like(is_same_leaf[:, 0]))[:, None]
    if kind == "oob":
        are_both_oob = is_oob & (counts == 0)
        return (is_same_leaf & are_both_oob).sum(axis=2) / np.maximum(are_both_oob.sum(axis=2), 1)
    weights = is_same_leaf * counts
    fractions = weights / weights.sum(axis=1, keepdims=True)
    return (fractions * is_oob).sum(axis=2) / np.maximum(is_oob.sum(axis=2), 1)


def keep_k_largest(dense, k):
    kept, top_indices = np.zeros_like(dense), np.argsort(-dense, axis=1, kind="stable")[:, :k]
    np.put_along_axis(kept, top_indices, np.take_along_axis(dense, top_indices, axis=1), axis=1)
    return kept


def standardize_by_class(raw_scores, y):
    scores = np.empty(len(y))
    for label in np.unique(y):
        deviations = raw_scores[y == label] - np.median(raw_scores[y == label])
        scores[y == label] = deviations / (1.4826 * np.median(np.abs(deviations)))
    return scores


@pytest.fixture(scope="module")
def fitted_forest():
    X, y = make_mixed_data(300)
    return bosky.RandomForestClassifier(70, random_state=0).fit(X, y), X, y


@pytest.fixture(scope="module")
def large_leaf_forest():
    """A forest whose leaves hold thousands of rows, which other trees still separate."""
    X = np.random.default_rng(0).normal(size=(6_000, 6))
    y = X.sum(axis=1) > 0
    return bosky.RandomForestClassifier(60, max_depth=3, random_state=0).fit(X, y), X, y


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "new_rows", [None, make_mixed_data(40, seed=1)[0]], ids=["training rows", "new rows"]
)
def test_proximities_equal_a_brute_force_count(fitted_forest, kind, new_rows):
    forest, X, _ = fitted_forest
    all_pairs = proximities(forest, X, kind=kind, k=None, new_rows=new_rows)
    assert all_pairs.has_canonical_format
    assert all_pairs.data.all()
    dense = all_pairs.toarray()
    assert_allclose(dense, compute_dense_proximities(forest, X, kind, new_rows), atol=1e-14)
    if new_rows is None:
        np.fill_diagonal(dense, 0)
    for k in (1, 7, 280, 10**30):
        actual = proximities(forest, X, kind=kind, k=k, new_rows=new_rows)
        assert_array_equal(actual.toarray(), keep_k_largest(dense, min(k, len(X))))


@pytest.mark.parametrize("seed", range(12))
def test_small_random_forests_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    X, y = make_mixed_data(rng.integers(1, 30), seed)
    forest = bosky.RandomForestRegressor(
        rng.integers(1, 5), min_samples_leaf=rng.integers(1, 6), replace=seed % 2 == 0
    )
    forest.set_params(random_state=seed).fit(X, y)
    for kind in KINDS:
        dense = compute_dense_proximities(forest, X, kind)
        assert_allclose(proximities(forest, X, kind=kind, k=None).toarray(), dense, atol=1e-14)
        is_in_every_bag = (kind != "all") & (count_bag_draws(forest, len(X)) > 0).all(axis=1)
        assert_array_equal(np.isfinite(outlier_scores(forest, X, kind=kind)), ~is_in_every_bag)


@pytest.mark.parametrize("parameter_names", [(), ("sample_weight",), ("sample_weight", "groups")])
def test_gap_reproduces_the_out_of_bag_prediction(parameter_names):
    X, y = make_mixed_data(300)
    rng = np.random.default_rng(0)
    fit_parameters = {
        "sample_weight": rng.integers(4, size=300),
        "groups": rng.integers(80, size=300),
    }
    fit_parameters = {name: fit_parameters[name] for name in parameter_names}
    y = y + rng.normal(size=300)
    forest = bosky.RandomForestRegressor(min_samples_leaf=3, oob_score=True, random_state=0)
    forest.fit(X, y, **fit_parameters)
    gap = proximities(forest.model_, X, kind="gap", k=None, **fit_parameters)
    assert_allclose(gap @ y, forest.oob_prediction_, atol=1e-12)


def test_gap_reproduces_probabilities_under_class_weights():
    X, y = make_mixed_data(300)
    forest = bosky.RandomForestClassifier(class_weight={0: 1, 1: 3, 2: 1}, oob_score=True)
    gap = proximities(forest.set_params(random_state=0).fit(X, y), X, y, kind="gap", k=None)
    assert_allclose(gap @ np.eye(3)[y], forest.oob_decision_function_, atol=1e-7)


def test_sparse_and_dense_input_give_equal_proximities():
    X = scipy.sparse.random_array((80, 20), density=0.3, rng=0).tocsr()
    forest = bosky.RandomForestClassifier(20, random_state=0).fit(X, np.arange(80) % 2)
    assert (
        proximities(forest, X, kind="gap") != proximities(forest, X.toarray(), kind="gap")
    ).nnz == 0


@pytest.mark.parametrize(("kind", "min_recall"), [("all", 0.99), ("oob", 0.98), ("gap", 0.85)])
def test_approximate_search_has_high_recall_and_exact_values(large_leaf_forest, kind, min_recall):
    forest, X, _ = large_leaf_forest
    options = {"kind": kind, "new_rows": X[:60] + 0.01}
    all_pairs = proximities(forest, X, k=None, **options).toarray()
    expected = keep_k_largest(all_pairs, 10)
    assert_array_equal(proximities(forest, X, **options).toarray(), expected)
    actual = proximities(forest, X, exact=False, **options)
    assert_array_equal(np.diff(actual.indptr), 10)
    assert_array_equal(actual.data, all_pairs[actual.nonzero()])
    assert actual.sum() >= min_recall * expected.sum()


@pytest.mark.parametrize("kind", KINDS)
def test_results_are_identical_for_any_thread_count(large_leaf_forest, kind):
    forest, X, y = large_leaf_forest
    single_threaded, multi_threaded = (
        proximities(forest, X, kind=kind, n_jobs=n_jobs) for n_jobs in (1, 5)
    )
    assert (single_threaded != multi_threaded).nnz == 0
    assert not single_threaded.diagonal().any()
    assert_array_equal(
        *(outlier_scores(forest, X, y, kind=kind, n_jobs=n_jobs) for n_jobs in (1, 5))
    )


@pytest.mark.parametrize("kind", ["all", "gap"])
def test_approximate_outlier_scores_correlate_with_exact_scores(large_leaf_forest, kind):
    forest, X, y = large_leaf_forest
    if kind == "all":
        repeats = np.r_[np.arange(len(X)), np.repeat(np.arange(20), 100)]
        X, y = X[repeats], y[repeats]
    scores = [outlier_scores(forest, X, y, kind=kind, exact=exact) for exact in (False, True)]
    assert not np.array_equal(*scores)
    assert np.corrcoef(scores)[0, 1] > 0.98


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("k", [1, 10, 300])
def test_neighbours_are_exact_by_default_among_leaves_of_all_sizes(kind, k):
    rng = np.random.default_rng(k)
    X = rng.normal(size=(3000, 4)).round(1)
    y = (X[:, 0] > 1) & (rng.random(3000) < 0.7)
    forest = bosky.RandomForestClassifier(40, random_state=0).fit(X, y)
    all_pairs = proximities(forest, X, kind=kind, k=None)[:400].toarray()
    np.fill_diagonal(all_pairs, 0)
    actual = proximities(forest, X, kind=kind, k=k)[:400].toarray()
    assert_array_equal(actual, keep_k_largest(all_pairs, k))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("max_depth", [None, 2])
def test_outlier_scores_match_breimans_definition(kind, max_depth):
    # Small leaves are summed over pairs of rows, and large ones over pairs of trees.
    X, y = make_mixed_data(300 if max_depth is None else 700)
    X = X.assign(noise=np.random.default_rng(1).integers(20, size=len(X)))
    forest = bosky.RandomForestClassifier(40, max_depth=max_depth, random_state=0).fit(X, y)
    squares = (compute_dense_proximities(forest, X, kind) ** 2 * (y[:, None] == y)).sum(axis=1)
    if kind == "gap":
        counts, leaves = count_bag_draws(forest, len(X)), forest.apply(X)
        fractions = counts / ((leaves[:, None] == leaves) * counts).sum(axis=1)
        mean_leaf_fractions = fractions.sum(axis=1) / (counts > 0).sum(axis=1)
        squares = squares / mean_leaf_fractions**2 + 1 / len(forest) ** 2
    scores = outlier_scores(forest, X, y, kind=kind)
    assert_allclose(scores, standardize_by_class(1 / squares, y), rtol=1e-7, atol=1e-7)


def test_outlier_scores_are_exact_by_default_in_very_large_leaves(large_leaf_forest):
    forest, X, y = large_leaf_forest
    X, y = np.r_[X[:2500], X[:500]], np.r_[y[:2500], y[:500]]
    leaves = forest.apply(X)
    same_leaf_counts = sum((column[:, None] == column).view(np.uint8) for column in leaves.T)
    squares = ((same_leaf_counts / len(forest)) ** 2 * (y[:, None] == y)).sum(axis=1)
    assert_allclose(
        outlier_scores(forest, X, y, kind="all"), standardize_by_class(1 / squares, y), atol=1e-9
    )


def test_labelled_classes_are_matched_to_the_rows_by_index(fitted_forest):
    forest, X, y = fitted_forest
    X = X.rename(index=str)
    shuffled = pd.Series(y, X.index).sample(frac=1, random_state=0)
    assert_array_equal(outlier_scores(forest, X, shuffled), outlier_scores(forest, X, y))
    np.testing.assert_equal(prototypes(forest, X, shuffled), prototypes(forest, X, y))


def test_a_class_of_mostly_equal_rows_has_finite_scores():
    X, y = [[0]] * 20 + [[5]] + [[9]] * 20 + [[20]], [0] * 21 + [1] * 20 + [2]
    forest = bosky.ExtraTreesClassifier(random_state=0).fit(X, y)
    scores = outlier_scores(forest, X, y)
    assert scores[20] > 10
    assert not np.delete(scores, 20).any()


def test_default_kind_detects_flipped_labels_with_highest_auc(shared_data):
    X, y = shared_data("satellite")
    rng, y = np.random.default_rng(0), y.cat.codes.to_numpy()
    is_flipped = rng.random(len(y)) < 0.02
    y = np.where(is_flipped, (y + rng.integers(1, 6, len(y))) % 6, y)
    forest = bosky.RandomForestClassifier(random_state=0).fit(X, y)
    assert roc_auc_score(is_flipped, outlier_scores(forest, X, y, kind="all")) > 0.88
    assert roc_auc_score(is_flipped, outlier_scores(forest, X, y)) > 0.97


def test_first_prototype_maximizes_within_class_proximity(fitted_forest):
    forest, X, y = fitted_forest
    class_proximity_sums = (compute_dense_proximities(forest, X, "all") * (y[:, None] == y)).sum(
        axis=1
    )
    for label, rows in prototypes(forest, X, y, 4).items():
        assert len(set(rows)) == 4
        assert_array_equal(y[rows], label)
        assert class_proximity_sums[rows[0]] == pytest.approx(
            class_proximity_sums[y == label].max()
        )


def test_prototypes_cover_each_cluster_without_duplicates():
    X, blob = make_blobs(400, centers=[[0], [10], [20], [30]], cluster_std=0.5, random_state=0)
    y = np.array(["even", "odd"])[blob % 2]
    forest = bosky.RandomForestClassifier(random_state=0).fit(X, y)
    actual = prototypes(forest, X, y, 2)
    assert {label: set(blob[rows]) for label, rows in actual.items()} == {
        "even": {0, 2},
        "odd": {1, 3},
    }
    assert len(prototypes(forest, X[[0, 0, 0]], ["a"] * 3, 5)["a"]) == 1


@pytest.mark.parametrize(
    ("kind", "row_count"), [("all", 40), ("all", 300), ("oob", 300), ("gap", 300)]
)
def test_embedding_is_classical_scaling(fitted_forest, kind, row_count):
    forest, X, _ = fitted_forest
    dense = compute_dense_proximities(forest, X[:row_count], kind)
    centring = np.eye(row_count) - 1 / row_count
    values, vectors = np.linalg.eigh(-centring @ (1 - (dense + dense.T) / 2) @ centring / 2)
    points = embed(forest, X[:row_count], n_components=3, kind=kind)
    assert_allclose(pdist(points), pdist(vectors[:, -3:] * np.sqrt(values[-3:])), atol=1e-4)
    assert_array_equal(points, embed(forest, X[:row_count], n_components=3, kind=kind, n_jobs=3))


@pytest.mark.parametrize("row_count", [2, 500])
def test_equal_rows_embed_at_one_point(fitted_forest, row_count):
    forest, X, _ = fitted_forest
    assert not embed(forest, X.iloc[[0] * row_count]).any()


def test_oversized_matrix_raises_memory_error_with_its_size():
    X = np.zeros((2_000_000, 1), np.float32)
    forest = bosky.RandomForestClassifier(2).fit([[0], [1]], [0, 1])
    with pytest.raises(MemoryError, match=r"4000000000000 pairs .* 80000\.0 GB"):
        proximities(forest, X, k=None)
    assert proximities(forest, X, k=2).nnz == 2 * len(X)


def test_invalid_arguments_raise_value_error(fitted_forest):
    forest, X, y = fitted_forest
    for other_X in (X[::-1], X[:-1], make_mixed_data(300, seed=1)[0]):
        with pytest.raises(ValueError, match=r'trained on.*kind="all"'):
            proximities(forest, other_X, kind="oob")
    with pytest.raises(ValueError, match="trained on"):
        outlier_scores(forest, X, y, sample_weight=np.arange(300))
    with pytest.raises(ValueError, match="bootstrap=True"):
        proximities(bosky.ExtraTreesClassifier(2).fit(X, y), X, kind="gap")
    with pytest.raises(ValueError, match="kind must be"):
        proximities(forest, X, kind="near")
    with pytest.raises(ValueError, match="k == 0"):
        proximities(forest, X, k=0)
    with pytest.raises(ValueError, match="299 values for 300 rows"):
        prototypes(forest, X, y[1:])
    with pytest.raises(ValueError, match="more than the 2 rows"):
        embed(forest, X[:2], n_components=3)
    with pytest.raises(ValueError, match=r"infinity, in column 'size'"):
        embed(forest, X.assign(size=np.inf))
    assert proximities(forest, X, new_rows=X[:0]).shape == (0, 300)


def test_embedding_plot_draws_all_points_and_a_class_legend():
    pytest.importorskip("matplotlib").use("agg")
    from bosky import plot

    X, y = load_iris(return_X_y=True)
    points = embed(bosky.RandomForestClassifier(random_state=0).fit(X, y), X, n_components=3)
    ax = plot.embedding(points[:, :2], np.array(["$a$", "_b", None], object)[y])
    assert [text.get_text() for text in ax.get_legend().texts] == [r"\$a\$", "_b", "missing"]
    assert sum(len(collection.get_offsets()) for collection in ax.collections) == 150
    ax_3d = plot.embedding(points, [f"class {row % 50}" for row in range(150)])
    assert (ax_3d.name, ax_3d.get_legend().texts[-1].get_text()) == ("3d", "20 others")
    assert len(plot.embedding(points[:, :2], X[:, 0]).figure.axes) == 2
    with pytest.raises(ValueError, match="150 points"):
        plot.embedding(points, y[1:])
