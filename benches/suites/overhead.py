"""The fit overhead of NaN, weights and the out-of-bag score, and the time of a tiny forest."""

from collections.abc import Iterator
from functools import partial

from sklearn.datasets import load_iris

from benches.cases import CLASSIFIER, Case, Dataset
from benches.generated_data import add_weights, make_generated_case, make_missing_transform
from benches.measure import measure_case
from benches.options import Options
from benches.report import Table, format_duration, format_duration_and_ratio, format_ratio

VARIANTS = {
    "10% NaN": {"transform": make_missing_transform(0.1)},
    "weights": {"transform": add_weights},
    "oob_score": {"oob_score": True},
}
BASE_CASES = {
    "classification": partial(
        make_generated_case, row_count=50_000, column_count=20, tree_count=100
    ),
    "regression": partial(
        make_generated_case, row_count=50_000, column_count=10, tree_count=50, class_count=0
    ),
}


def run_suite(options: Options) -> Iterator[Table]:
    yield time_variants(options)
    yield time_iris(options)


def time_variants(options: Options) -> Table:
    table = Table(
        "Fit with each variant: time, ratio to the base case", ["case", "base", *VARIANTS]
    )
    for name, make_case in BASE_CASES.items():
        if cases := options.select_cases(
            make_case(name, **variant) for variant in [{}, *VARIANTS.values()]
        ):
            base_seconds, *variant_seconds = (
                measure_case("bosky", case, case.load_data(), options).fit for case in cases
            )
            cells = (
                format_duration_and_ratio(seconds, base_seconds) for seconds in variant_seconds
            )
            table.rows.append([name, format_duration(base_seconds), *cells])
    return table


def time_iris(options: Options) -> Table:
    table = Table("Iris: fit, then predict every row", ["library", "time", "ratio to bosky"])
    X, y = load_iris(return_X_y=True)
    for case in options.select_cases([Case("iris", lambda: Dataset(X, y, X, y), CLASSIFIER, 100)]):
        results = {
            library: measure_case(library, case, case.load_data(), options)
            for library in options.select_libraries(["sklearn"])
        }
        totals = {
            library: result.fit + result.predict
            for library, result in results.items()
            if result.fit and result.predict
        }
        table.rows = [
            [library, format_duration(seconds), format_ratio(seconds / totals["bosky"])]
            for library, seconds in totals.items()
        ]
    return table
