"""Extra trees, single trees, isolation, embedding and sparse input, against scikit-learn."""

from collections.abc import Iterator
from dataclasses import replace

from benches.comparison import compare_libraries
from benches.generated_data import make_generated_case
from benches.options import Options
from benches.real_data import SPARSE_DATASETS, list_real_cases
from benches.report import Table

# Each estimator, the real dataset that it also runs on, and its tree count.
ESTIMATORS = [
    ("ExtraTreesClassifier", "magic", 100),
    ("ExtraTreesRegressor", "california", 40),
    ("DecisionTreeClassifier", "covertype", 1),
    ("DecisionTreeRegressor", "casp", 1),
    ("RandomTreesEmbedding", "magic", 100),
    ("IsolationForest", "shuttle", 100),
]


def run_suite(options: Options) -> Iterator[Table]:
    cases = list_real_cases(options.data_directory, SPARSE_DATASETS)
    for estimator_name, dataset_name, tree_count in ESTIMATORS:
        class_count = 0 if estimator_name.endswith("Regressor") else 2
        generated = make_generated_case(
            "generated", 20_000, 20, tree_count, class_count=class_count
        )
        for case in [generated, *list_real_cases(options.data_directory, [dataset_name])]:
            name = f"{estimator_name}-{case.name}"
            cases.append(
                replace(case, name=name, estimator_name=estimator_name, tree_count=tree_count)
            )
    return compare_libraries("family", cases, ["sklearn", "onedal"], options)
