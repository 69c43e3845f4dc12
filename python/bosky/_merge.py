"""Merges separately trained forests."""

import json
from collections.abc import Iterable
from typing import Any

from bosky import _core
from bosky._model import FittedEstimator, Model, get_model
from bosky._training_record import COMMAND_SECTION


def merge(forests: Iterable[FittedEstimator | Model]) -> Model:
    """Return one forest with the trees of all `forests`, in order and equally weighted.

    The result has the union of the forests' levels and classes, and every tree predicts as before:
    it treats a level that only other forests had as missing.

    The forests must agree in their columns, task and `default_quantiles`, and in the order of any
    ordered levels. They must not contain the same trees: train each with a different
    `random_state`. The calibration of one forest is not valid for the merged forest, so the result
    does not predict intervals or sets.

    Parameters
    ----------
    forests : fitted estimators or Models

    Examples
    --------
    >>> import bosky
    >>> X, y = [[0], [1], [2], [3]], ["a", "a", "b", "b"]
    >>> parts = [bosky.RandomForestClassifier(50, random_state=seed).fit(X, y) for seed in (1, 2)]
    >>> bosky.merge(parts).n_trees
    100
    """
    if isinstance(forests, Model) or hasattr(forests, "get_params"):
        raise TypeError(f"forests must be a list of forests, got one {type(forests).__name__}.")
    forests = list(forests)
    models = [get_model(forest) for forest in forests]
    _check_output_names(forests)
    cores = [model._core for model in models]
    records = [json.loads(core.get_section(COMMAND_SECTION) or "{}") for core in cores]
    if any(records):
        section = json.dumps(_merge_command_records(records), sort_keys=True).encode()
        cores = [core.with_section(COMMAND_SECTION, section) for core in cores]
    return Model(_core.merge_models(cores), models[0].n_jobs)


def _check_output_names(forests: list[FittedEstimator | Model]) -> None:
    """Raise ValueError if estimators differ in the columns of `y`. A `Model` has no output names."""
    all_names = (getattr(forest, "_output_names", None) for forest in forests)
    distinct_names = list(dict.fromkeys(filter(None, all_names)))
    if len(distinct_names) > 1:
        raise ValueError(
            f"the forests cannot be merged: the columns of y were {distinct_names[0]} for one, "
            f"and {distinct_names[1]} for another"
        )


def _merge_command_records(records: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the fields on which `records` agree. Raise if their parsing options conflict."""
    merged = {}
    for key in {key for record in records for key in record}:
        values = [record[key] for record in records if key in record]
        if all(value == values[0] for value in values):
            merged[key] = values[0]
    for key in ("missing", "not_missing"):
        first, *others = (sorted(set(record.get(key, ()))) for record in records)
        for index, other in enumerate(others, 1):
            if other != first:
                raise ValueError(
                    f"forests 0 and {index} cannot be merged: they were fitted with different "
                    f"--{key.replace('_', '-')} values, {first} and {other}"
                )
        merged[key] = first
    formats: dict[str, dict[str, Any]] = {}
    for record in records:
        for column, fields in record.get("spellings", {}).items():
            for name, value in fields.items():
                if (previous := formats.setdefault(column, {}).setdefault(name, value)) != value:
                    raise ValueError(
                        f"the forests cannot be merged: column {column!r} was read with "
                        f"{name}={previous!r} for one, and {name}={value!r} for another"
                    )
    return merged | {"spellings": formats}
