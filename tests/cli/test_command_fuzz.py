"""Seeded fuzzing of the command's own parsing code."""

import csv
import datetime as dt
import io
import random

import pytest
from bosky._cli.io import columns, delimited
from bosky._cli.io.columns import ColumnReader
from bosky._cli.io.data_file import DataFile
from bosky._cli.messages import Notes, UsageError
from bosky._cli.settings import FileOptions
from command_cases import format_csv, read_columns, write_file

TOKENS = [
    *("0", "1", "7", "12", "31", "007", "234", "2024", "99999999999999999999", "1e999", "inf"),
    *".,-+/:()$%'\" ;eTZK\\\x00²٣\N{MINUS SIGN}",
    *("am", "PM", "Jan", "Sept", "days", "UTC", "true", "NA", "kg", "2024-01-31", "12:30"),
]


def read_records(path, **options):
    """The fields of each record, or the error."""
    try:
        with DataFile(str(path), ["c0"], FileOptions(**options), Notes()) as file:
            return [
                row
                for rows in file
                for row in zip(*(c.to_pylist() for c in rows.columns), strict=True)
            ]
    except UsageError as error:
        return error.message


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.csv"


def test_csv_writer_output_round_trips(path, monkeypatch):
    rng = random.Random(0)
    for _ in range(300):
        monkeypatch.setattr(delimited, "_BLOCK_LENGTH", rng.choice([60, 10_000]))
        monkeypatch.setattr(delimited, "_BLOCK_LENGTH_PER_COLUMN", 1)
        width, separator, text = rng.randint(2, 5), rng.choice(",;\t|"), io.StringIO()
        # A value with both separators and line breaks can equal several rows with stray quotes.
        alphabet = ["a", "é", '"', "1", rng.choice([separator, "\r\n"])]
        rows = [
            (
                "id",
                *("".join(rng.choices(alphabet, k=rng.randrange(4))) for _ in range(width - 2)),
                "z",
            )
            for _ in range(rng.randrange(20))
        ]
        writer = csv.writer(text, delimiter=separator, quoting=rng.choice([0, 1]))
        writer.writerows([[f"c{index}" for index in range(width)], *rows])
        assert read_records(write_file(path, text.getvalue())) == rows


def test_both_parsers_agree_on_arbitrary_text(path, monkeypatch):
    rng = random.Random(1)
    fields = ["", "a", " ", '"b"', '""', '"c,d"', 'e"', '"', '"f"g', "\0", "\n", "\r", ","]
    for _ in range(400):
        width, weights = rng.randint(1, 3), [8] * 7 + [1] * 6
        lines = [",".join(f"c{index}" for index in range(width))]
        lines += [",".join(rng.choices(fields, weights, k=width)) for _ in range(rng.randrange(5))]
        write_file(path, "".join(line + rng.choice(["\n", "\r\n", "\r"]) for line in lines))
        options = {"separator": ",", "lenient": rng.random() < 0.5}
        actual = read_records(path, **options)
        with monkeypatch.context() as patch:
            patch.setattr(delimited, "_MAX_ARROW_COLUMNS", 0)
            assert actual == read_records(path, **options)


def read_column(path, texts, kind=None):
    write_file(path, format_csv({"c0": range(len(texts)), "x": texts}, "\t"))
    with DataFile(str(path), ["x"], FileOptions(), Notes()) as file:
        return ColumnReader(file, 1, kind).read(file.read_all()).to_pylist()


def test_arbitrary_values_are_read_or_raise_a_usage_error(path):
    rng, outcomes = random.Random(2), set()
    for _ in range(400):
        texts = [
            "".join(rng.choices(TOKENS, k=rng.randint(1, 5))) for _ in range(rng.randint(1, 2))
        ]
        try:
            values = read_column(
                path, texts, rng.choice([None, None, "number", "date", "duration"])
            )
        except UsageError:
            outcomes.add(UsageError)
        else:
            assert len(values) == len(texts)
            outcomes.update(map(type, values))
    assert outcomes >= {UsageError, float, str}


def test_joint_conversion_matches_column_by_column_conversion(path, monkeypatch):
    rng = random.Random(4)
    tokens = ["0", "-12", " 950", "1.200", "1.234", "0.125", "2.5", "1e3", "", "-999", "07", "1,5"]

    def read_outcome(options):
        try:
            return read_columns(path, **options)
        except UsageError as error:
            return error.message

    for _ in range(60):
        table = {name: rng.choices(rng.sample(tokens, 2), k=4) for name in "abc"}
        write_file(path, format_csv(table | {"y": [0.5, 1.5, 0.25, 1.25]}, rng.choice(",;")))
        options = rng.choice([{}, {"decimal": ","}, {"missing": ("-999", "2.50")}])
        actual = read_outcome(options)
        with monkeypatch.context() as patch:
            patch.setattr(columns, "_MAX_JOINT_ROWS", 0)
            assert actual == read_outcome(options)


@pytest.mark.parametrize(
    "pattern", ["%d/%m/%Y %H:%M", "%m-%d-%Y %I:%M %p", "%y.%m.%d %H:%M", "%d %b %y %H:%M"]
)
def test_random_dates_round_trip_or_raise(pattern, path):
    rng, read_count = random.Random(3), 0
    for _ in range(15):
        minutes = rng.sample(range(5_000_000), rng.randint(1, 30))
        expected = [dt.datetime(2024, 1, 1) + dt.timedelta(minutes=m) for m in minutes]
        try:
            actual = read_column(path, [time.strftime(pattern) for time in expected])
        except UsageError:
            continue
        assert actual == expected
        read_count += 1
    assert read_count
