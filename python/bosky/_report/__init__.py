"""A single-page HTML report on a forest's scores, errors, important columns and training data."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from typing import Any

from numpy.typing import ArrayLike

from bosky._data.rows import align_rows
from bosky._files import replace_atomically
from bosky._importing import import_lock
from bosky._inputs import Forest
from bosky._report.context import InputData, ReportContext


@dataclass(frozen=True, repr=False)
class Report:
    """A self-contained HTML page. A notebook displays it if it is the last value of a cell."""

    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to `path` atomically: on failure, an existing file is unchanged."""
        with replace_atomically(path) as temporary_path:
            temporary_path.write_text(self.html, "utf-8", errors="replace")

    def __repr__(self) -> str:
        return "<bosky report: .save(path) writes it>"

    def _repr_html_(self) -> str:
        # The iframe isolates the page's styles, and the base URL resolves its links in the iframe.
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            f'<iframe title="bosky report" sandbox srcdoc="{escape(page)}" '
            'style="width: 100%; height: 50rem; border: 0"></iframe>'
        )


def report(
    forest: Forest,
    X: Any,
    y: Any,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    *,
    X_test: Any = None,
    y_test: Any = None,
    test_weight: ArrayLike | None = None,
    title: str | None = None,
    target: str | None = None,
    row_labels: ArrayLike | None = None,
    notes: Iterable[str] = (),
    progress: bool | None = None,
) -> Report:
    """Create an HTML report on a forest's scores and important columns, for non-specialists.

    The page includes up to four values from each of ten rows, and no value of an id-like column.

    Parameters
    ----------
    forest : fitted estimator or Model
        A classifier or a regressor with one target.
    X, y, sample_weight, groups
        The training data. Other data raises a ValueError.
    X_test, y_test, test_weight : optional
        Held-out rows to score as well. They are required if the forest has no out-of-bag rows.
    title : str, optional
        The page's heading.
    target : str, optional
        The name of the target; by default `y.name`.
    row_labels : array-like of shape (n_rows,), optional
        The labels of the rows of X; by default their zero-based indices.
    notes : list of str, optional
        Sentences to show with the data summary.
    progress : bool, optional
        Whether to show a progress bar; by default only for long runs in a terminal or notebook.

    Returns
    -------
    Report
        `save(path)` writes the page, and `html` holds its source. A notebook displays it.

    Examples
    --------
    >>> import bosky
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> forest = bosky.RandomForestClassifier(random_state=0).fit(X, y)
    >>> bosky.report(forest, X, y, target="grape")
    <bosky report: .save(path) writes it>
    """
    # The import is deferred because jinja2 and matplotlib are optional dependencies.
    with import_lock:
        from bosky._report.page import render_page

    if (X_test is None) != (y_test is None):
        passed = "y_test" if X_test is None else "X_test"
        raise ValueError(f"Pass both X_test and y_test, or neither; got only {passed}.")
    training_input = InputData(
        *align_rows(X, y=y, sample_weight=sample_weight, groups=groups, row_labels=row_labels)
    )
    test_input = (
        None
        if X_test is None
        else InputData(*align_rows(X_test, y_test=y_test, test_weight=test_weight))
    )
    context = ReportContext(forest, training_input, test_input, target)
    notes = [notes] if isinstance(notes, str) else notes
    return Report(render_page(context, title, notes, progress))
