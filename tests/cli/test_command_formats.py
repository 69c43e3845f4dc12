"""The format that a column's values select, and the values that it gives them."""

import datetime as dt

import pytest
from command_cases import (
    format_csv,
    get_error,
    list_advised_options,
    read_columns,
    run_command,
    write_file,
)
from hypothesis import given, settings
from hypothesis import strategies as st

NOON = dt.datetime(2024, 1, 31, 12)
HOUR = dt.timedelta(hours=1)


@pytest.fixture(scope="module")
def write_column(tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "column.tsv"

    def write(texts):
        # The values of another column have no effect on the format of x.
        columns = {
            "x": texts,
            "other": ["1,2"] * len(texts),
            "y": [row % 7 + 0.5 for row in range(len(texts))],
        }
        return write_file(path, format_csv(columns, "\t"))

    return write


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1", "", "2.5", "None", ":"], [1, None, 2.5, None, None]),
        (["1.234", "5.678"], [1.234, 5.678]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1,234,567", "1,250"], [1234567, 1250]),
        (["12,34,567.5", "1'200"], [1234567.5, 1200]),
        (["$1,200.50", "-$3", "($4)", "$-5", "6"], [1200.5, -3, -4, -5, 6]),
        ([" $1,200.00 ", " $(35.00)", " $-   "], [1200, -35, 0]),
        (["12,5 €", "-3 €", "- €"], [12.5, -3, 0]),
        (["12 m²", "3m²", "1e-2 m²"], [12, 3, 0.01]),
        (["USD 12", "USD 1,200.50"], [12, 1200.5]),
        (["caf\xe9", "cafe\u0301", "tea"], ["caf\xe9", "caf\xe9", "tea"]),
        (["2023Q4", "2024-Q1"], [dt.datetime(2023, 10, 1), dt.datetime(2024, 1, 1)]),
        (["2023M01", "2024M12"], [dt.datetime(2023, 1, 1), dt.datetime(2024, 12, 1)]),
        (["2024年1月31日", ""], [dt.datetime(2024, 1, 31), None]),
        (["1 PM", "11 AM"], [13 * HOUR, 11 * HOUR]),
        (["15%", "2.5 %"], [15, 2.5]),
        (["120-", "5-", "45"], [-120, -5, 45]),
        (["\N{FULLWIDTH DIGIT ONE}2", "3"], [12, 3]),
        (["TRUE", "false", ""], [True, False, None]),
        (["07", "120", "5"], [7, 120, 5]),
        ([str(2**60 + 1), "", "0"], [2**60 + 1, None, 0]),
        (["None", "NA", "some", "-"], [None, None, "some", "-"]),
        (["31/1/24 12:00", "1/2/24 1:30 pm"], [NOON, NOON + 25.5 * HOUR]),
        (["31.1.2024 12:00", "1.2.2024"], [NOON, NOON + 12 * HOUR]),
        (["Jan 31st, 2024 12:00:00", ""], [NOON, None]),
        (["Wednesday, January 31, 2024 12:00", "Thu, Feb 1, 2024"], [NOON, NOON + 12 * HOUR]),
        (["2023-01", "2024-12"], [dt.datetime(2023, 1, 1), dt.datetime(2024, 12, 1)]),
        (["1stSept2023", "2 September 2023"], [dt.datetime(2023, 9, day) for day in (1, 2)]),
        (["Sept 2023", "May 2024"], [dt.datetime(2023, 9, 1), dt.datetime(2024, 5, 1)]),
        (["15/03/75", "16/03/05"], [dt.datetime(1975, 3, 15), dt.datetime(2005, 3, 16)]),
        (["2024-01-31T17:30+05:30", "2024/01/31 07:00 -05"], [NOON.replace(tzinfo=dt.UTC)] * 2),
        (["12:30", "1:00 AM"], [12.5 * HOUR, HOUR]),
        (["2 days 01:00:00", "26:30:00", "1 day"], [49 * HOUR, 26.5 * HOUR, 24 * HOUR]),
        (["08.00.00", "19.30.00"], [8 * HOUR, 19.5 * HOUR]),
        (["1:30.5", "0:59.0"], [dt.timedelta(seconds=90.5), dt.timedelta(seconds=59)]),
    ],
)
def test_values_are_parsed(write_column, texts, expected):
    assert read_columns(write_column(texts))["x"] == expected


@pytest.mark.parametrize(
    "texts",
    [
        ["007", "7", "070"],
        ["02134", "10001", "94110"],
        ["007", "010", "A12"],
        ["1.2.10", "1.3.11"],
        ["1st", "2nd", "3rd"],
        ["1", "1-", "2", "2-", "3+"],
        ["12A", "12", "14C", "3F", "7D"],
        [str(3 * 10**19 + offset) for offset in range(3)],
        [str(2**63 + offset) for offset in range(3)],
        ["1001-01", "4500-12"],
        ["NA", "ZA", "BW"],
        ["Room 12 2020", "Month 2024-01"],
        ["12 marbles 20", "13 marbles 21"],
        ["2020-01-01 10:75", "2020-01-02 10:80"],
        ["2010-11", "2011-12", "2012-13", "2013-14", "2014-15", "2015-16"],
        [*map(str, range(113_000, 113_012)), "A/5 21171", "PC 17599", "PP 9549", "C.A. 24579"],
    ],
)
def test_codes_are_read_as_categories(write_column, texts):
    assert read_columns(write_column(texts))["x"] == texts


@pytest.mark.parametrize(
    "texts",
    [
        ["1", "2", "3+"],
        ["12A", "12", "14", "3"],
        ["120", "980", "1.2K", "1.5K", "8K", "12K", "25K"],
        ["$1.2K", "$3M", "$4.5M", "$2B", "$7K", "$8K", "$9K"],
        [f"{60 + row / 10:.1f}{' e' * (row % 3 == 0)}" for row in range(30)],
        [f"{row}.5{'*' * (row % 2)}" for row in range(30)],
        [*map(str, range(30)), *["unknown"] * 70],
        [*map(str, range(15)), *"abcde"],
        ["15%", "20%", "0.3"],
        ["2024-01-31", "2024-02-01", "soon"],
        ["31/01/2024", "30/01/2024", "01/29/2024"],
        ["007.5", "1", "2", "x"],
    ],
)
def test_text_among_quantities_is_an_error_whose_advice_succeeds(write_column, texts):
    command = "fit", write_column(texts), "-t", "y", "--trees", 5
    error = get_error(*command)
    assert "column 'x'" in error
    alternatives = list_advised_options(error)
    assert alternatives[-1] == ["--categorical", "x"]
    for options in alternatives:
        run_command(*command, *options)


def test_numbers_in_another_format_are_not_advised_as_missing(write_column):
    assert "--missing" not in get_error(
        "fit", write_column(["1.2K", "3K", "8K", "98", "45"]), "-t", "y"
    )


def test_a_target_with_status_flags_is_not_a_classification(write_column):
    path = write_column([f"{row}.5{' p' * (row % 2)}" for row in range(30)])
    (options,) = list_advised_options(get_error("fit", path, "-t", "x"))
    assert options == ["--task", "classification"]
    run_command("fit", path, "-t", "x", "--trees", 5, *options)


@pytest.mark.parametrize(
    ("texts", "option", "settings", "expected"),
    [
        (["950", "1,200"], "--decimal point", {"decimal": "."}, [950, 1200]),
        (["950", "1,200"], "--decimal comma", {"decimal": ","}, [950, 1.2]),
        (["950", "1.200"], "--decimal comma", {"decimal": ","}, [950, 1200]),
        (
            ["59:59", "1:00:20"],
            "--clock m:ss",
            {"clock": "m:ss"},
            [dt.timedelta(seconds=s) for s in (3599, 3620)],
        ),
        (["45:00", "6:00"], "--clock m:ss", {"clock": "m:ss"}, [0.75 * HOUR, 0.1 * HOUR]),
        (
            ["15/03/55", "15/03/95"],
            "--min-year 1935",
            {"min_year": 1935},
            [dt.datetime(y, 3, 15) for y in (1955, 1995)],
        ),
        (
            ["23/03/02", "23/07/14"],
            "--year-first",
            {"year_first": True},
            [dt.datetime(2023, 3, 2), dt.datetime(2023, 7, 14)],
        ),
    ],
)
def test_an_ambiguous_column_needs_an_option_once(write_column, texts, option, settings, expected):
    path = write_column(texts)
    command = "fit", path, "-t", "y", "--trees", 5, "-o", path.with_name("model")
    alternatives = list_advised_options(get_error(*command))
    assert option.split() in alternatives
    assert read_columns(path, **settings)["x"] == expected
    for options in alternatives:
        run_command(*command, *options)
        predict = "predict", path.with_name("model"), path
        assert run_command(*predict).stdout == run_command(*predict, *options).stdout


def test_missing_markers_can_be_added_and_removed(write_column):
    path = write_column(["-999", "-999.0", "5"])
    assert read_columns(path, missing=("-999",))["x"] == [None, None, 5]
    assert read_columns(write_column(["NA", "Europe"]), not_missing=("NA",))["x"] == [
        "NA",
        "Europe",
    ]
    assert read_columns(write_column(["NA", "ZA"]), missing=("NA",))["x"] == [None, "ZA"]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=2, max_size=8),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} kg"]),
)
def test_formatted_amounts_round_trip(write_column, cents, marks, template):
    texts = [
        template.format(f"{c / 100:,.2f}".translate(str.maketrans(",.", marks))) for c in cents
    ]
    assert read_columns(write_column(texts))["x"] == [c / 100 for c in cents]
