"""`Model`, a trained forest for serving, and the functions that return one. Needs only numpy."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

import numpy as np
from numpy.typing import NDArray

from bosky import _prediction
from bosky._core import Model as CoreModel
from bosky._core import get_default_quantiles, is_calibrated, resolve_thread_count
from bosky._csv_frames import TableReader, make_table_reader
from bosky._data.labels import split_by_output, to_label_array
from bosky._importing import import_lock

if TYPE_CHECKING:
    import onnx

# A file stores only the count of its unnamed columns, so the file size does not bound that count.
_MAX_DESCRIBED_COLUMNS = 2**20


class Model:
    """A trained forest. It is immutable, and safe to share among threads and forked workers.

    Get one from `bosky.load`, `bosky.from_sklearn` or a fitted estimator's `model_`.

    In every method, `X` may be an array, a sparse matrix, a frame, a dict that holds one row, a
    list of such dicts, or a dict of columns. Named columns are matched by name, and extra columns
    are ignored.

    Examples
    --------
    >>> import bosky
    >>> rows = {"size": [1, 2, 8, 9], "colour": ["red", "red", "blue", "blue"]}
    >>> forest = bosky.RandomForestClassifier(random_state=0).fit(rows, ["a", "a", "b", "b"])
    >>> forest.model_.predict({"colour": "blue", "size": 7}).tolist()
    ['b']
    """

    __slots__ = ("_classes", "_core", "_n_jobs", "_read_table")
    _core: CoreModel
    _classes: list[NDArray[Any]]
    _n_jobs: int | None
    _read_table: TableReader

    def __init__(self, core: CoreModel, n_jobs: int | None = None) -> None:
        resolve_thread_count(n_jobs)  # Raises for an invalid `n_jobs`.
        object.__setattr__(self, "_core", core)
        object.__setattr__(self, "_n_jobs", n_jobs)
        object.__setattr__(self, "_read_table", make_table_reader(core))
        object.__setattr__(self, "_classes", list(map(to_label_array, core.classes or ())))

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"cannot set {name!r}: Model is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"cannot delete {name!r}: Model is immutable")

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._core, self._n_jobs)

    def __repr__(self) -> str:
        class_counts = " and ".join(str(len(classes)) for classes in self._classes)
        class_summary = f", {class_counts} classes" if class_counts else ""
        return (
            f"<bosky.Model: {self.task}, {self.n_columns:,} columns{class_summary}, "
            f"{self.n_trees:,} trees, {self.n_nodes:,} nodes, {self.nbytes:,} bytes>"
        )

    @property
    def task(self) -> str:
        """One of "classification", "regression", "isolation" and "embedding"."""
        return self._core.task

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The column names, or None if the training table had none."""
        return self._core.schema.names

    @property
    def n_columns(self) -> int:
        """The number of columns."""
        return len(self._core.schema)

    @property
    def classes(self) -> Any:
        """The classes in the column order of `predict_proba`, or None if not a classifier.

        For several outputs, a list with an array for each output.
        """
        if not self._classes:
            return None
        return _unwrap_single_output([classes.copy() for classes in self._classes])

    @property
    def n_outputs(self) -> int:
        """The number of targets."""
        return self._core.output_count

    @property
    def n_trees(self) -> int:
        """The number of trees."""
        return self._core.tree_count

    @property
    def n_nodes(self) -> int:
        """The number of splits and leaves in all trees."""
        return self._core.node_count

    @property
    def nbytes(self) -> int:
        """The memory used by the trees, in bytes."""
        return self._core.memory_size

    @property
    def has_quantiles(self) -> bool:
        """Whether this is a quantile forest, whose `predict` takes `quantiles`."""
        return get_default_quantiles(self._core) is not None

    @property
    def is_calibrated(self) -> bool:
        """Whether it was fitted with `oob_score=True`, which intervals and sets require."""
        return is_calibrated(self._core)

    @property
    def n_jobs(self) -> int | None:
        """The number of threads for large batches. None means all available cores."""
        return self._n_jobs

    def with_n_jobs(self, n_jobs: int | None) -> Model:
        """Return a model that shares this one's trees and uses `n_jobs` threads."""
        return Model(self._core, n_jobs)

    def describe(self) -> dict[str, Any]:
        """Return the task, columns, classes and size as a JSON-serializable dict.

        The result has an entry for each column, so more than 2**20 unnamed columns are rejected.
        """
        if self.columns is None and self.n_columns > _MAX_DESCRIBED_COLUMNS:
            raise ValueError(
                f"describe() lists at most {_MAX_DESCRIBED_COLUMNS:,} unnamed columns, and this "
                f"model has {self.n_columns:,}; read n_columns and the other properties instead"
            )
        column_specs = self._core.schema.encoded_columns
        classes = self._core.classes
        return {
            "task": self.task,
            "columns": [
                {"name": name} | column_specs.get(index, {"kind": "number"})
                for index, name in enumerate(self.columns or range(self.n_columns))
            ],
            "classes": _unwrap_single_output(classes) if classes else None,
            "n_outputs": self.n_outputs,
            "n_trees": self.n_trees,
            "n_nodes": self.n_nodes,
            "max_depth": self._core.max_depth,
            "nbytes": self.nbytes,
        }

    def predict(self, X: Any, quantiles: _prediction.Quantiles | None = None) -> NDArray[Any]:
        """Predict each row's class or value, with a column for each of several outputs.

        An isolation forest returns -1 for an outlier and 1 for an inlier. A quantile forest returns
        `quantiles` along the last axis, or the mean for "mean"; the default is `default_quantiles`.
        """
        core = self._core
        task = core.task
        if task == "regression":
            requested = None if quantiles is None else _prediction.read_quantiles(quantiles)
            table = self._read_table(X, core.schema)
            return _prediction.predict_values(core, table, requested, self._n_jobs)
        if quantiles is not None:
            raise TypeError(f"quantiles need a regressor, but the model's task is {task!r}")
        if task == "isolation":
            return _prediction.label_outliers(self.decision_function(X))
        if task == "embedding":
            raise TypeError("predict is undefined for task 'embedding'; use apply(X) for leaves")
        table = self._read_table(X, core.schema)
        return _prediction.predict_labels(core, table, self._classes, self._n_jobs)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> NDArray[np.float64]:
        """Predict a calibrated regressor's bounds, of shape (rows, 2) or (rows, outputs, 2).

        The interval contains the true value for a fraction `coverage` of new rows.
        """
        table = self._read_table(X, self._core.schema)
        return _prediction.predict_interval(self._core, table, coverage, self._n_jobs)

    def predict_set(self, X: Any, coverage: float = 0.9) -> Any:
        """Predict a calibrated classifier's class sets, as booleans shaped like `predict_proba`.

        The set contains the true class for a fraction `coverage` of each class's new rows.
        """
        table = self._read_table(X, self._core.schema)
        return _prediction.predict_set(self._core, table, coverage, self._n_jobs)

    def predict_proba(self, X: Any) -> Any:
        """Predict probabilities of shape (rows, classes), or a list of them for several outputs."""
        core, classes = self._core, self._classes
        if not classes:
            raise TypeError(
                f"predict_proba needs a classifier, but the model's task is {self.task!r}"
            )
        # Calling `_prediction.predict_probabilities` would add 1% to the latency of a single row.
        probabilities = core.predict(self._read_table(X, core.schema), self._n_jobs)
        return probabilities if len(classes) == 1 else split_by_output(probabilities, classes)

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Return the index of the leaf that each row reaches in each tree, shape (rows, trees)."""
        table = self._read_table(X, self._core.schema)
        return self._core.apply(table, self._n_jobs).astype(np.intp)

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """Return an isolation forest's score for each row, in [-1, 0]. Outliers score lower."""
        self._get_isolation_offset()  # Raises for any other task.
        return self._core.predict(self._read_table(X, self._core.schema), self._n_jobs).ravel()

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return `score_samples` minus the forest's offset, so that outliers are negative."""
        return self.score_samples(X) - self._get_isolation_offset()

    def _get_isolation_offset(self) -> float:
        if (isolation_params := self._core.isolation_params) is None:
            raise TypeError(
                f"scores need an isolation forest, but the model's task is {self.task!r}"
            )
        return isolation_params[1]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path` atomically: on failure, an existing file is unchanged."""
        self._core.save(path, self._n_jobs)

    def to_bytes(self) -> bytes:
        """Return the bytes that `save` would write."""
        return self._core.to_bytes(self._n_jobs)

    @staticmethod
    def from_bytes(data: bytes, n_jobs: int | None = None) -> Model:
        """Read the result of `to_bytes`, with the same validation as `bosky.load`."""
        return Model(CoreModel(data, n_jobs), n_jobs)

    def to_sklearn(self) -> Any:
        """Return a fitted scikit-learn forest with the same predictions on float32 input.

        A model with categorical, time or very large integer columns is rejected.
        """
        with import_lock:
            from bosky._convert.sklearn_export import to_sklearn

        self._check_exportable()
        return to_sklearn(self._core)

    def to_onnx(self) -> onnx.ModelProto:
        """Return an ONNX graph with the same predictions. Requires the `onnx` package.

        The input is one float64 matrix, "X", if every column is numeric; otherwise each column is
        an input. docs/moving-models.md lists the types and the outputs.
        """
        with import_lock:
            from bosky._convert.onnx_export import to_onnx

        self._check_exportable()
        return to_onnx(self._core)

    def _check_exportable(self) -> None:
        if quantiles := get_default_quantiles(self._core):
            raise ValueError(
                f"an export would predict the mean, but this model predicts quantiles {quantiles}; "
                'fit it with default_quantiles="mean" to export it'
            )


class FittedEstimator(Protocol):
    """A bosky estimator, described structurally so that this module needs no scikit-learn."""

    @property
    def model_(self) -> Model: ...


def get_model(forest: FittedEstimator | Model, n_jobs: int | None = None) -> Model:
    """Return the `Model` of `forest`, with `n_jobs` threads unless that is None."""
    # The lookup is on the class, because an unfitted estimator's `model_` raises NotFittedError.
    model = getattr(forest, "model_") if hasattr(type(forest), "model_") else forest  # noqa: B009
    if not isinstance(model, Model):
        raise TypeError(
            f"Expected a fitted bosky estimator or a bosky.Model, got {type(forest).__name__}. "
            "bosky.load reads a file, and bosky.from_sklearn converts a scikit-learn forest."
        )
    return model if n_jobs is None else model.with_n_jobs(n_jobs)


def load(path: str | os.PathLike[str], n_jobs: int | None = None) -> Model:
    """Read a saved forest. Loading executes no code from the file, and rejects a corrupt file.

    Parameters
    ----------
    path : str or path-like
        A file written by an estimator's or a model's `save`.
    n_jobs : int, default=None
        The number of threads for loading and for large batches. None means all available cores;
        use 1 if several server processes share the machine.
    """
    return Model(CoreModel.load(path, n_jobs), n_jobs)


def from_sklearn(forest: Any, n_jobs: int | None = None) -> Model:
    """Convert a fitted scikit-learn forest or tree to a `Model` with the same predictions.

    scikit-learn rounds its input to float32. The thresholds are adjusted for that, so float64 rows
    also reach the same leaves.

    Parameters
    ----------
    forest : fitted scikit-learn estimator
        A random, extra-trees or isolation forest, a random-trees embedding, or one tree. One that
        was fitted with `categorical_features`, or whose class overrides prediction, is rejected.
    n_jobs : int, default=None
        The number of threads, as for `bosky.load`.

    Examples
    --------
    >>> import bosky
    >>> from sklearn.ensemble import RandomForestRegressor
    >>> forest = RandomForestRegressor(bootstrap=False).fit([[0], [1]], [10, 20])
    >>> bosky.from_sklearn(forest).predict([[0.9]]).tolist()
    [20.0]
    """
    if isinstance(model := getattr(forest, "model_", None), Model):
        return model.with_n_jobs(n_jobs)
    with import_lock:
        from bosky._convert.sklearn_import import import_forest

    return Model(import_forest(forest), n_jobs)


def _unwrap_single_output(outputs: list[Any]) -> Any:
    return outputs[0] if len(outputs) == 1 else outputs
