"""Parsing of `column_groups`, the sets of columns that are permuted together."""

from collections.abc import Iterable, Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bosky import _core
from bosky._data.names import get_column_names
from bosky._inputs import get_column_index

ColumnGroups = (
    Literal["correlated"] | Mapping[str, Iterable[int | str]] | Iterable[Iterable[int | str]] | None
)


def parse_column_groups(
    column_groups: ColumnGroups, schema: _core.Schema
) -> tuple[NDArray[np.uint32], dict[int, str]]:
    """Return each column's group index, and the user's group names by group index.

    Groups are indexed in the order of their first columns. An unlisted column is its own group.
    """
    if isinstance(column_groups, str) or not isinstance(column_groups, Iterable | None):
        raise TypeError(
            'column_groups must be None, "correlated", a list of lists of columns or a dict of '
            f"such lists, got {column_groups!r}."
        )
    groups = () if column_groups is None else column_groups
    named_groups = (
        groups.items() if isinstance(groups, Mapping) else ((None, group) for group in groups)
    )
    first_columns, grouped_columns, names_by_first_column = np.arange(len(schema)), set[int](), {}
    for group_name, group in named_groups:
        if isinstance(group, str) or not isinstance(group, Iterable):
            raise TypeError(f"Each item of column_groups must be a list of columns, got {group!r}.")
        columns = sorted({get_column_index(schema, column) for column in group})
        if not columns:
            raise ValueError("An item of column_groups has no columns; expected at least one.")
        if duplicates := grouped_columns.intersection(columns):
            column_name = get_column_names(schema)[min(duplicates)]
            raise ValueError(
                f"Column {column_name!r} is in two items of column_groups; expected at most one."
            )
        grouped_columns.update(columns)
        first_columns[columns] = columns[0]
        if group_name is not None:
            names_by_first_column[columns[0]] = str(group_name)
    group_indices = np.unique(first_columns, return_inverse=True)[1].astype(np.uint32)
    return group_indices, {
        int(group_indices[column]): name for column, name in names_by_first_column.items()
    }


def describe_column_groups(
    group_indices: NDArray[np.uint32], user_names: Mapping[int, str], schema: _core.Schema
) -> tuple[list[str], list[tuple[int, ...]]]:
    """Return each group's name and column indices. An unnamed group joins its columns' names."""
    groups: list[list[int]] = [[] for _ in range(group_indices.max() + 1)]
    for column, group_index in enumerate(group_indices.tolist()):
        groups[group_index].append(column)
    column_names = get_column_names(schema)
    names = [
        user_names.get(group_index, " + ".join(column_names[column] for column in columns))
        for group_index, columns in enumerate(groups)
    ]
    return names, list(map(tuple, groups))
