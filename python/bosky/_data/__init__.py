"""Converts user input (tables, targets, weights and groups) to the core's types.

This package splits a table into arrays; the core's schema decides what the values mean. Importing
the package imports only numpy. `rows` and `targets` also need scikit-learn, and the readers for
other libraries are imported when a table from that library occurs.
"""

from bosky._data.tables import (
    read_query_table,
    read_table_with_all_levels,
    read_training_table,
    read_warm_start_table,
    restore_levels,
)

__all__ = [
    "read_query_table",
    "read_table_with_all_levels",
    "read_training_table",
    "read_warm_start_table",
    "restore_levels",
]
