"""Reads labeled rows, for training or for scoring, and infers the task from the target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bosky._cli.io.arrays import TEXT, find_empty_rows, to_mask
from bosky._cli.io.columns import ColumnReader, read_columns
from bosky._cli.io.data_file import DataFile, Rows
from bosky._cli.io.header import normalize_name
from bosky._cli.io.summary_rows import remove_summary_rows
from bosky._cli.messages import Notes, UsageError, format_count, format_names, quote
from bosky._cli.model_input import Features, ModelInput, has_decimal_name, make_features
from bosky._cli.settings import ColumnRoles, FileOptions
from bosky._data import read_training_table
from bosky._data.labels import Label
from bosky._model import Model
from bosky._training_record import TrainingRecord

# An integer target is a classification up to this many distinct values.
_MAX_INTEGER_CLASSES = 10
# Above this many classes, a text target needs two rows per class on average.
_MAX_RARE_CLASSES = 20
# More levels than this are names or ids, among which near-duplicates are expected.
_MAX_COMPARED_LEVELS = 1000
_DISPLAYED_KINDS = {"timestamp": "date", "integer": "number"}


@dataclass(frozen=True)
class LabeledDataset:
    X: Features
    y: Any
    weights: NDArray[np.float64] | None
    groups: NDArray[Any] | None
    row_numbers: NDArray[np.int64]
    unlabeled_count: int


@dataclass(frozen=True)
class TrainingDataset(LabeledDataset):
    task: str
    task_reason: str
    columns: list[dict[str, Any]]
    """The description of each column of X."""
    record: TrainingRecord


def read_training_dataset(
    path: str, roles: ColumnRoles, options: FileOptions, notes: Notes
) -> TrainingDataset:
    with DataFile(path, [roles.target], options, notes) as file:
        header = file.header
        role_names = [n for n in (roles.target, roles.weights, roles.groups) if n is not None]
        excluded = {*header.get_indices(role_names), *header.resolve_option(roles.drop)}
        categorical = set(header.resolve_option(roles.categorical))
        target_index = header.get_index(roles.target)
        all_rows = remove_summary_rows(file, file.read_all(), target_index)

    def make_reader(index: int) -> ColumnReader:
        return ColumnReader(file, index, "category" if index in categorical else None)

    target = make_reader(target_index)
    _check_header_is_not_data(target, all_rows)
    rows, y = _remove_unlabeled(target, all_rows, _read_target(target, all_rows, roles.task))
    task, task_reason = _infer_task(target, y, roles.task)

    if unnamed_count := header.names.count(""):
        notes.add(f"{file.name}: left out {format_count(unnamed_count, 'unnamed column')}.")
    names = [name for index, name in enumerate(header.names) if name and index not in excluded]
    readers = list(map(make_reader, header.get_indices(names)))
    columns = dict(zip(readers, read_columns(file, readers, rows), strict=True))
    if empty := {reader: reader.name for reader, v in columns.items() if v.null_count == len(rows)}:
        notes.add(f"{file.name}: left out {format_names(empty.values())}, which had no values.")
        columns = {reader: values for reader, values in columns.items() if reader not in empty}
    if not columns:
        raise UsageError(f"{file.name} has no feature column besides {format_names(role_names)}.")

    settings = {r.name: _get_settings(r, values) for r, values in [(target, y), *columns.items()]}
    record = TrainingRecord(
        target=target.name,
        missing=list(options.missing),
        not_missing=list(options.not_missing),
        spellings={name: each for name, each in settings.items() if each},
        separator=file.table.separator,
        numbered_columns=len(header.names) if options.has_header is False else None,
        weights=roles.weights,
        groups=roles.groups,
    )
    return TrainingDataset(
        X=make_features([reader.name for reader in columns], list(columns.values())),
        y=_convert_target(y, is_class=task == "classification"),
        weights=_read_weights(file, rows, roles.weights),
        groups=_read_groups(file, rows, roles.groups),
        row_numbers=rows.numbers,
        unlabeled_count=len(all_rows) - len(rows),
        task=task,
        task_reason=task_reason,
        columns=[_describe_column(reader, values) for reader, values in columns.items()],
        record=record,
    )


def read_test_dataset(
    model: Model, path: str, target: str, weights: str | None, options: FileOptions, notes: Notes
) -> tuple[LabeledDataset, LabeledDataset | None]:
    """Return the rows and, if the fit had weights or groups that the file has, the rows with those.

    The second result is what identifies the training rows of such a fit.
    """
    source = ModelInput(model, path, [target, *filter(None, [weights])], options, notes)
    record, classes = source.record, (model._core.classes or [[]])[0]
    with source.file as file:
        index = file.header.get_index(target)
        all_rows = remove_summary_rows(file, file.read_all(), index)
    is_text = any(isinstance(label, str) for label in classes)
    column = {"kind": "category", "levels": classes} if is_text else {"kind": "number"}
    reader = source.make_reader(index, column, record.target or target)
    rows, y = _remove_unlabeled(reader, all_rows, reader.read(all_rows))
    X = source.read_features(rows)
    source.note_missing_values()
    y = _match_classes(y, classes) if is_text else _convert_target(y, is_class=bool(classes))
    unlabeled_count = len(all_rows) - len(rows)
    dataset = LabeledDataset(
        X, y, _read_weights(file, rows, weights), None, rows.numbers, unlabeled_count
    )
    fit_names = [name for name in (record.weights, record.groups) if name is not None]
    if not fit_names or not all(name in file.header for name in fit_names):
        return dataset, None
    try:
        fit_weights = _read_weights(file, rows, record.weights)
        groups = _read_groups(file, rows, record.groups)
    except UsageError:
        return dataset, None  # The training rows had valid values, so these are held-out rows.
    return dataset, replace(dataset, weights=fit_weights, groups=groups)


def _check_header_is_not_data(target: ColumnReader, rows: Rows) -> None:
    file, column = target.file, rows.columns[target.index]
    if file.options.has_header is None and not file.table.has_schema:
        is_value = has_decimal_name([target.name]) or target.name.isdecimal()
        if column.type == TEXT:
            is_value = is_value or pc.equal(column, target.name).true_count > 0
        if is_value and has_decimal_name(file.header.names):
            raise UsageError(
                f"{file.name}: the header row, with {quote(target.name)}, contains numbers. "
                f"Pass --no-header --target {target.index + 1} or --header."
            )


def _read_target(target: ColumnReader, rows: Rows, task: str | None) -> pa.Array:
    """Return numbers or labels. Integers are classes by value, so that 1 and 1.0 are one class."""
    target.is_target = True
    try:
        y = target.read(rows)
    except UsageError:
        if task != "classification":
            raise
    else:
        is_boolean = pa.types.is_boolean(y.type) and rows.columns[target.index].type == TEXT
        if task == "regression":
            if _is_numeric(y) or pa.types.is_boolean(y.type):
                return y.cast(pa.float64(), safe=False)
        elif not is_boolean and (task is None or _is_unitless_integer(y, target)):
            return y
    target.kind, target.settings = "number" if task == "regression" else "category", {}
    return target.read(rows)


def _remove_unlabeled(target: ColumnReader, rows: Rows, y: pa.Array) -> tuple[Rows, pa.Array]:
    file, is_labeled = target.file, to_mask(y.is_valid())
    if not is_labeled.any():
        raise UsageError(f"{file.name}: no row has a value for {quote(target.name)}.")
    if not is_labeled.all():
        column = rows.columns[target.index]
        markers = column.filter(~is_labeled & ~find_empty_rows([column])).unique().to_pylist()
        detail = f" ({format_names(map(str, markers))} counted as missing; see --not-missing)"
        detail = detail if markers else ""
        count = format_count(int(np.sum(~is_labeled)), "row")
        file.notes.add(f"{file.name}: left out {count} with no {quote(target.name)}{detail}.")
    return rows.filter(is_labeled), y.filter(is_labeled)


def _is_numeric(values: pa.Array) -> bool:
    checks = pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal
    return any(check(values.type) for check in checks)


def _is_unitless_integer(y: pa.Array, target: ColumnReader) -> bool:
    if not _is_numeric(y) or target.settings.get("unit"):
        return False
    return bool(pa.types.is_integer(y.type) or not pc.not_equal(y, pc.floor(y)).true_count)


def _infer_task(target: ColumnReader, y: pa.Array, requested: str | None) -> tuple[str, str]:
    """Return the task and the reason for it."""
    name, distinct_count = quote(target.name), len(y.unique())
    if pa.types.is_temporal(y.type):
        kind = _infer_kind(target.name, y)
        raise UsageError(f"The target {name} has the type {kind}; expected numbers or classes.")
    if distinct_count == 1:
        raise UsageError(f"The target {name} has the same value in every row.")
    if requested is not None:
        return requested, "as requested"
    if not _is_numeric(y):
        if distinct_count > max(_MAX_RARE_CLASSES, len(y) // 2):
            raise UsageError(
                f"The target {name} has {distinct_count:,} distinct strings in {len(y):,} rows. If "
                "they are classes, pass --task classification."
            )
        return "classification", f"it has {distinct_count:,} classes"
    if distinct_count <= min(_MAX_INTEGER_CLASSES, len(y) // 2) and _is_unitless_integer(y, target):
        return "classification", f"it has only {distinct_count} integers; --task overrides"
    return "regression", f"it has {distinct_count:,} distinct numbers; --task overrides"


def _convert_target(y: pa.Array, *, is_class: bool) -> Any:
    if pa.types.is_dictionary(y.type):
        if y.type.ordered:
            return pa.chunked_array([y])  # The library reads the declared order of the classes.
        labels = y.dictionary.to_numpy(zero_copy_only=False)
        if labels.dtype.kind == "f":
            # Class labels cannot be fractions.
            is_integral = np.all(labels == np.floor(labels))
            labels = labels.astype(np.int64) if is_integral else labels.astype(str).astype(object)
        return labels[y.indices.to_numpy()]
    values = y.to_numpy(zero_copy_only=False)
    if not _is_numeric(y):
        return values
    floats = values.astype(np.float64)
    return values.astype(np.int64) if is_class and np.all(floats == np.floor(floats)) else floats


def _match_classes(y: pa.Array, classes: Sequence[Label]) -> NDArray[Any]:
    """Map each label to the equal class, or the only one that differs by case or a final period."""

    def normalize_label(label: object) -> str:
        return normalize_name(str(label)).removesuffix(".")

    similar: dict[str, list[Label]] = {}
    for label in classes:
        similar.setdefault(normalize_label(label), []).append(label)
    exact = {str(label).strip(): label for label in classes} | {label: label for label in classes}

    def find_class(label: Any) -> Label:
        matches = similar.get(normalize_label(label), [])
        fallback = matches[0] if len(matches) == 1 else str(label)
        return exact.get(label, exact.get(str(label).strip(), fallback))

    labels = np.array(list(map(find_class, y.dictionary.to_pylist())), dtype=object)
    return np.asarray(labels[y.indices.to_numpy()])


def _read_weights(file: DataFile, rows: Rows, name: str | None) -> NDArray[np.float64] | None:
    if name is None:
        return None
    reader = ColumnReader(file, file.header.get_index(name), "number")
    weights = reader.read(rows).cast(pa.float64(), safe=False)
    if not (is_valid := to_mask(pc.greater_equal(weights, 0))).all():
        reader.raise_value_error(
            rows, int(is_valid.argmin()), "is not a weight; expected a number >= 0."
        )
    return np.asarray(weights.to_numpy())


def _read_groups(file: DataFile, rows: Rows, name: str | None) -> NDArray[Any] | None:
    if name is None:
        return None
    reader = ColumnReader(file, file.header.get_index(name), "category")
    groups = reader.read(rows)
    if (is_missing := to_mask(groups.is_null())).any():
        reader.raise_value_error(
            rows, int(is_missing.argmax()), "is not a group; --groups needs a value in each row."
        )
    return np.asarray(groups.dictionary.to_numpy(zero_copy_only=False)[groups.indices.to_numpy()])


def _get_settings(reader: ColumnReader, values: pa.Array) -> dict[str, Any]:
    """The format settings that the model records. They are empty for unformatted integers."""
    settings = dict(reader.settings)
    if pa.types.is_floating(values.type) and settings.get("decimal") != ".":
        is_integral = not pc.not_equal(values, pc.floor(values)).true_count
        if settings.get("decimal") == "," and is_integral:
            settings["integer"] = True
        elif not is_integral:
            settings.setdefault("decimal", ".")
    return settings


def _infer_kind(name: str, values: pa.Array) -> str:
    if _is_numeric(values):
        return "number"
    kind = read_training_table({name: values}).schema.kinds[0]
    return _DISPLAYED_KINDS.get(kind, kind)


def _describe_column(reader: ColumnReader, values: pa.Array) -> dict[str, Any]:
    kind, settings = reader.kind or _infer_kind(reader.name, values), reader.settings
    levels = values.unique().drop_null() if kind == "category" else None
    if levels is not None and len(levels) <= _MAX_COMPARED_LEVELS:
        first_by_key: dict[str, str] = {}
        for level in map(str, levels.to_pylist()):
            key = normalize_name(level).removesuffix(".")
            if (first := first_by_key.setdefault(key, level)) != level:
                reader.add_note(f"{format_names([first, level])} are similar, but distinct levels.")
                break
    remarks = {
        format_count(len(levels or ()), "level"): levels is not None,
        reader.remark: reader.remark,
        "true or false": pa.types.is_boolean(values.type),
        f"in {settings.get('unit')}": "unit" in settings,
        "decimal comma": settings.get("decimal") == ",",
        "day first" if settings.get("day_first") else "month first": "day_first" in settings,
        "year first": "year_first" in settings,
    }
    remark = ", ".join(text for text, applies in remarks.items() if applies)
    return {"name": reader.name, "kind": kind, "n_missing": values.null_count, "remark": remark}
