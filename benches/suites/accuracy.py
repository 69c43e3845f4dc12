"""Held-out score against the time to fit as trees are added, with ranger and fastforest too."""

from collections.abc import Iterator
from dataclasses import replace

from benches.libraries import TRAINING_PEERS
from benches.measure import measure_case
from benches.options import Options
from benches.real_data import list_real_cases
from benches.report import Table, format_duration

DATASET_NAMES = ["adult", "magic", "letter", "california"]
TREE_COUNTS = [4, 16, 64]


def run_suite(options: Options) -> Iterator[Table]:
    libraries = options.select_libraries([*TRAINING_PEERS, "fastforest", "ranger"])
    table = Table("Time to fit [held-out score]", ["case", "trees", *libraries])
    panels = {}
    for case in options.select_cases(list_real_cases(options.data_directory, DATASET_NAMES)):
        data = case.load_data()
        curves = panels[case.name] = {}
        for tree_count in TREE_COUNTS:
            resized_case, cells = replace(case, tree_count=tree_count), []
            for library in libraries:
                result = measure_case(library, resized_case, data, options)
                if result.fit:
                    curves.setdefault(library, []).append((result.fit, result.score))
                    cells.append(f"{format_duration(result.fit)} [{result.score:.3f}]")
                else:
                    cells.append(result.note)
            table.rows.append([case.name, str(tree_count), *cells])
    yield table
    if options.output_directory and panels:
        from benches.charts import draw_curves

        draw_curves(panels, options.output_directory / "accuracy.png")
