"""Finds the rows of a table that are not observations: repeated headers, footnotes and totals."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bosky._cli.io.arrays import TEXT, Mask, find_empty_rows, match_pattern, to_mask
from bosky._cli.io.data_file import DataFile, Rows
from bosky._cli.io.formats import find_closest_format, take_sample
from bosky._cli.io.numbers import list_number_formats

Floats = NDArray[np.float64]

_TOTAL = (
    r"(?:grand|sub|sous|zwischen|gesamt)?[- ]?(?:tota+l[set]?|sum(?:a|ma|me)?|som(?:ma|me)|(?:ins)?gesamt"
    r"|ergebnis|razem|celkem|итого|всего|合計|合计|小計|小计|总计)"
)
# "Total", "Total: 2024", "North Total" or "Average".
_LABEL = rf"(?i)\s*(?:{_TOTAL}(?:[\s:(].*)?|.*\s{_TOTAL}:?|(?:average|mean|avg):?)\s*"
# These are common as names and levels too, so they are labels in the last rows only.
_FOOTER_LABEL, _FOOTER_ROWS = r"(?i)\s*(?:median|min|max|minimum|maximum):?\s*", 5
_TOLERANCE = 1e-3  # Relative. A spreadsheet sums unrounded values.
_MAX_CHECKED_COLUMNS = 50  # Arrow compiles a pattern once per column, which is slow in wide files.


def remove_summary_rows(file: DataFile, rows: Rows, target_index: int) -> Rows:
    def remove_rows(mask: Mask, description: str) -> Rows:
        if len(numbers := rows.numbers[mask]):
            listing = ", ".join(map(str, numbers[:8])) + (", ..." if len(numbers) > 8 else "")
            file.notes.add(f"{file.name}: left out {description}: row {listing}.")
        return rows.filter(~mask)

    rows = remove_rows(_find_repeated_headers(file.header.names, rows), "repeated headers")
    rows = remove_rows(_find_footnotes(rows), "footnotes")
    if len(rows) <= 2:
        return rows
    is_labeled, target = _find_labels(rows.columns), _parse_numbers(rows.columns[target_index])
    footer = [column[-_FOOTER_ROWS:] for column in rows.columns]
    is_labeled[-_FOOTER_ROWS:] |= _find_labels(footer, _FOOTER_LABEL)
    is_total = _find_totals(rows, is_labeled, target) | _find_unlabeled_totals(rows, target)
    _note_possible_totals(file, rows.numbers[is_labeled & ~is_total])
    return remove_rows(is_total, "totals")


def note_last_total(file: DataFile, rows: Rows) -> None:
    if len(rows) and _find_labels([column[-1:] for column in rows.columns]).any():
        _note_possible_totals(file, rows.numbers[-1:])


def _note_possible_totals(file: DataFile, numbers: NDArray[np.int64]) -> None:
    for option in filter(None, file.advise_skipping(numbers)):
        file.notes.add(f"{file.name}: row {numbers[0]} is labeled like a total; see {option}.")


def _find_labels(columns: list[pa.Array], pattern: str = _LABEL) -> Mask:
    text = pa.chunked_array([c for c in columns[:_MAX_CHECKED_COLUMNS] if c.type == TEXT], TEXT)
    return np.asarray(to_mask(match_pattern(text, pattern)).reshape(-1, len(columns[0])).any(0))


def _find_repeated_headers(names: list[str], rows: Rows) -> Mask:
    named = [(n, c) for n, c in zip(names, rows.columns, strict=True) if not n.isdecimal() and n]
    is_header = np.full(len(rows), len(named) > 1 and all(c.type == TEXT for _, c in named))
    for name, column in named:
        if is_header.any():
            is_header &= to_mask(pc.equal(pc.utf8_trim(column, " \t\xa0\ufeff"), name))
    return is_header


def _find_footnotes(rows: Rows) -> Mask:
    """The trailing rows whose only value is text in the first column that no other row has."""
    first, *others = rows.columns
    if first.type != TEXT or not others or not (is_single_field := find_empty_rows(others)).any():
        return np.zeros(len(rows), bool)
    is_new = ~to_mask(pc.is_in(first, first.filter(~is_single_field)))
    is_note = is_single_field & is_new & to_mask(pc.match_substring_regex(first, r"\pL\pL"))
    return np.logical_and.accumulate(is_note[::-1])[::-1]


def _find_totals(rows: Rows, is_labeled: Mask, target: Floats) -> Mask:
    """The labeled rows that aggregate other rows, in the target or in another column."""
    is_total, label_count = np.zeros(len(rows), bool), is_labeled.sum()
    if not 0 < label_count < len(rows):
        return is_total
    is_footer = is_labeled[-label_count:].all()
    columns = [target, *map(_parse_numbers, rows.columns[:_MAX_CHECKED_COLUMNS])]
    for values in filter(np.ptp, columns):
        body = values[~is_labeled]
        statistics = [body.mean()] if label_count <= 2 or is_footer else []
        if is_footer and label_count > 1 and values is target:
            statistics += [np.median(body), body.min(), body.max()]
        is_total |= _match_aggregates(values, is_labeled, statistics)
    # Among many rows of a level such as "Total" or "Average", a few match by coincidence.
    return is_total & bool(2 * is_total.sum() >= label_count)


def _find_unlabeled_totals(rows: Rows, target: Floats) -> Mask:
    """The rows with an empty first field, or else the last row, if all hold sums of the target."""
    is_last = np.arange(len(rows)) == len(rows) - 1
    for is_candidate in (find_empty_rows(rows.columns[:1]), is_last):
        body, sums = np.abs(target[~is_candidate]), target[is_candidate]
        is_plausible = len(sums) and np.count_nonzero(body) >= 5 and sums.max() > body.max()
        if is_plausible and _match_aggregates(target, is_candidate, []).sum() == len(sums):
            return is_candidate
    return np.zeros(len(rows), bool)


def _match_aggregates(values: Floats, is_candidate: Mask, statistics: list[float]) -> Mask:
    """The candidates that equal the sum of an adjacent group or of all groups, or a statistic."""
    groups = np.cumsum(is_candidate)
    sums = np.bincount(groups, values * ~is_candidate)
    expected = [sums[groups - 1], sums[groups], sums.sum(), *statistics]
    is_close = np.any([np.isclose(values, each, _TOLERANCE, 0) for each in expected], axis=0)
    return np.asarray(is_candidate & (values != 0) & is_close)


def _parse_numbers(column: pa.Array) -> Floats:
    """The column's numbers, with 0 for any other value."""
    if column.type == TEXT:
        encoded = column.dictionary_encode()
        text = pc.utf8_trim_whitespace(pc.utf8_normalize(encoded.dictionary, "NFKC"))
        candidates = list_number_formats(take_sample(text).to_pylist(), None)
        column = find_closest_format(candidates, text).parse(text).take(encoded.indices)
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        return np.zeros(len(column))
    return np.asarray(np.nan_to_num(np.asarray(column, np.float64), posinf=0, neginf=0))
