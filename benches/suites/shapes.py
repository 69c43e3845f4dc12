"""Random forests on generated tables of many shapes, against every peer that supports them."""

from collections.abc import Iterator
from functools import partial

from benches import generated_data as data
from benches.cases import CLASSIFIER, Case
from benches.comparison import compare_libraries
from benches.generated_data import make_generated_case
from benches.libraries import TRAINING_PEERS
from benches.options import Options
from benches.report import Table

# Most cases change one parameter of one of these two base cases.
make_classification = partial(make_generated_case, row_count=20_000, column_count=20, tree_count=24)
make_regression = partial(
    make_generated_case, row_count=20_000, column_count=10, tree_count=12, class_count=0
)

CASES = [
    make_classification("classification"),
    make_regression("regression"),
    make_classification("rows-150", row_count=150, column_count=4, tree_count=100),
    make_classification("rows-2k", row_count=2_000, tree_count=100),
    make_classification("rows-200k", row_count=200_000, tree_count=4),
    make_classification("rows-1m", row_count=1_000_000, column_count=8, tree_count=2),
    make_classification(
        "rows-10m-depth-4", row_count=10_000_000, column_count=3, tree_count=2, max_depth=4
    ),
    make_regression("rows-2k-regression", row_count=2_000, tree_count=100),
    make_regression("rows-200k-regression", row_count=200_000, tree_count=2),
    make_classification("columns-2", column_count=2),
    make_classification("columns-500", row_count=5_000, column_count=500),
    make_classification("columns-50k", row_count=200, column_count=50_000, tree_count=50),
    make_regression("columns-200-regression", row_count=4_000, column_count=200, tree_count=4),
    make_classification("classes-10", class_count=10, tree_count=16),
    make_classification("classes-100", class_count=100, row_count=10_000, tree_count=12),
    make_classification("classes-1000", class_count=1_000, row_count=10_000, tree_count=2),
    make_classification("ties", transform=data.round_features),
    make_regression("heavy-tails", transform=data.add_heavy_tails, tree_count=8),
    make_classification("sorted-rows", transform=data.sort_by_target),
    make_classification("nan-10%", transform=data.make_missing_transform(0.1)),
    make_regression("nan-50%", transform=data.make_missing_transform(0.5), tree_count=6),
    make_classification("categories-10", transform=data.make_categorical_transform(10)),
    make_regression(
        "categories-1000", transform=data.make_categorical_transform(1_000), tree_count=4
    ),
    Case("sparse", partial(data.generate_sparse, 20_000, 20_000, 30), CLASSIFIER, 8),
    make_classification("sparse-one-hot-10", transform=data.make_one_hot_transform(10)),
    make_regression("sparse-one-hot-300", transform=data.make_one_hot_transform(300), tree_count=2),
    make_classification("weights", transform=data.add_weights),
    make_classification("outputs-4", output_count=4, tree_count=12),
    make_regression("outputs-4-regression", output_count=4, tree_count=8),
    make_classification("entropy", criterion="entropy"),
    make_regression("poisson", criterion="poisson", transform=data.exponentiate_target),
    make_regression("absolute-error", criterion="absolute_error", row_count=10_000, tree_count=4),
    make_classification("depth-6", row_count=50_000, max_depth=6),
    make_regression("leaves-of-5", min_samples_leaf=5),
    make_classification("float64", transform=data.to_float64),
    make_classification("fortran-order", transform=data.to_fortran_order),
    make_classification("frame", transform=data.to_frame),
]


def run_suite(options: Options) -> Iterator[Table]:
    return compare_libraries("shapes", CASES, [*TRAINING_PEERS, "onnxruntime"], options)
