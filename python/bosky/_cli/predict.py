"""`predict`: one output row for each input record, a batch at a time."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from bosky._cli.io.data_file import Rows
from bosky._cli.io.output import write_batches
from bosky._cli.io.summary_rows import note_last_total
from bosky._cli.messages import Notes, UsageError, quote
from bosky._cli.model_input import Features, ModelInput
from bosky._cli.settings import FileOptions, OutputColumns
from bosky._core import default_quantiles
from bosky._model import Model, load
from bosky._progress import progress_bar

NamedColumns = Iterator[tuple[str, Any]]

# Bounds the memory of a batch's predictions, which may have a column for each class.
_MAX_BATCH_ROWS = 2**16


def run_predict(
    model_path: str,
    data: str,
    output: str | None,
    columns: OutputColumns,
    as_json: bool,
    raw: bool,
    options: FileOptions,
    jobs: int | None,
    progress: bool | None,
) -> None:
    model = load(model_path, jobs)
    _check_supported(model, columns)
    source = ModelInput(model, data, columns.keep, options, Notes())
    with source.file:
        batches = _predict_batches(model, source, columns, progress)
        write_batches(batches, output, as_json=as_json, raw=raw)
    source.note_missing_values()


def _check_supported(model: Model, columns: OutputColumns) -> None:
    if model.task == "embedding":
        raise UsageError("The model's task is embedding, which `predict` does not support.")
    if columns.probabilities and model.task != "classification":
        raise UsageError(f"--probabilities needs a classifier; this model is for {model.task}.")
    if columns.coverage and not model.is_calibrated:
        raise UsageError(
            "--interval needs a model from `bosky fit`, or one fitted with oob_score=True."
        )


def _predict_batches(
    model: Model, source: ModelInput, columns: OutputColumns, progress: bool | None
) -> Iterator[pa.RecordBatch]:
    header = source.file.header
    kept = range(len(header.names)) if columns.keep_all else header.resolve_option(columns.keep)
    row_count, last_rows = 0, Rows([], np.zeros(0, np.int64))
    with progress_bar(progress, "predict", None, "row") as report_progress:
        for rows in source.file:
            features = source.read_features(rows)
            for start in range(0, max(len(rows), 1), _MAX_BATCH_ROWS):
                part = slice(start, start + _MAX_BATCH_ROWS)
                X = {name: values[part] for name, values in features.items()}
                named = [(header.names[index], rows.columns[index][part]) for index in kept]
                names, arrays = zip(*named, *_predict_columns(model, X, columns), strict=True)
                ((name, count),) = Counter[str](names).most_common(1)
                if count > 1 and name:
                    raise UsageError(f"The output would have {count} columns named {quote(name)}.")
                yield pa.record_batch(list(arrays), names=list(names))
            row_count, last_rows = row_count + len(rows), rows if len(rows) else last_rows
            report_progress(row_count)
    note_last_total(source.file, last_rows)


def _predict_columns(model: Model, X: Features, columns: OutputColumns) -> NamedColumns:
    if model.task == "classification":
        return _predict_classes(model, X, columns)
    if model.task == "isolation":
        margins = model.decision_function(X)
        return iter([("prediction", np.where(margins < 0, -1, 1)), ("score", margins)])
    return _predict_numbers(model, X, columns)


def _list_suffixes(model: Model) -> list[str]:
    return [""] if model.n_outputs == 1 else [f"_{n + 1}" for n in range(model.n_outputs)]


def _predict_numbers(model: Model, X: Features, columns: OutputColumns) -> NamedColumns:
    quantiles = default_quantiles(model._core) or []
    labels = [f"_q{quantile:g}" for quantile in quantiles] if len(quantiles) > 1 else [""]
    values = model.predict(X).reshape(-1, model.n_outputs, len(labels))
    bounds = model.predict_interval(X, columns.coverage) if columns.coverage else None
    for output, suffix in enumerate(_list_suffixes(model)):
        for index, label in enumerate(labels):
            yield f"prediction{suffix}{label}", values[:, output, index]
        if bounds is not None:
            yield f"lower{suffix}", bounds.reshape(-1, model.n_outputs, 2)[:, output, 0]
            yield f"upper{suffix}", bounds.reshape(-1, model.n_outputs, 2)[:, output, 1]


def _predict_classes(model: Model, X: Features, columns: OutputColumns) -> NamedColumns:
    def split_outputs(results: Any) -> Any:
        return [results] if model.n_outputs == 1 else results

    probabilities = split_outputs(model.predict_proba(X))
    sets = split_outputs(model.predict_set(X, columns.coverage)) if columns.coverage else None
    for output, suffix in enumerate(_list_suffixes(model)):
        labels = (model._core.classes or [])[output]
        yield f"prediction{suffix}", pa.array(labels).take(probabilities[output].argmax(axis=1))
        if columns.probabilities:
            for label, column in zip(labels, probabilities[output].T, strict=True):
                yield f"probability{suffix}_{label}", column
        if sets is not None:
            for label, column in zip(labels, sets[output].T, strict=True):
                yield f"in_set{suffix}_{label}", column
