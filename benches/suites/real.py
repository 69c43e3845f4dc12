"""Random forests on ten real dense tables, against every peer and at each SIMD level."""

from collections.abc import Iterator

from benches.comparison import compare_libraries
from benches.libraries import TRAINING_PEERS
from benches.options import Options
from benches.real_data import list_real_cases
from benches.report import Table


def run_suite(options: Options) -> Iterator[Table]:
    peers = ["bosky-avx2", "bosky-scalar", *TRAINING_PEERS, "snapml-default", "onnxruntime"]
    return compare_libraries("real", list_real_cases(options.data_directory), peers, options)
