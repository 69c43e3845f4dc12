"""Variants of a file give the clean file's result, or one line that names the cause.

The oracle is the library, fitted on the Python values from which each file is written.
"""

import datetime as dt
import gzip
import unicodedata
import zipfile

import bosky
import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from command_cases import (
    format_csv,
    get_error,
    list_advised_options,
    make_houses,
    parse_floats,
    read_output,
    replace_value,
    run_command,
    write_file,
)

TABLE = make_houses()
FEATURES = {name: values for name, values in TABLE.items() if name != "price"}
CLEAN = format_csv(TABLE)
LINES = CLEAN.splitlines(keepends=True)
FIT = ("--target", "price", "--trees", 30)


@pytest.fixture(scope="module")
def expected():
    forest = bosky.RandomForestRegressor(30, random_state=0).fit(FEATURES, TABLE["price"])
    return forest.predict(FEATURES).tolist()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return write_file(tmp_path_factory.mktemp("clean") / "clean.csv", CLEAN)


@pytest.fixture(scope="module")
def model(clean):
    run_command("fit", clean, *FIT, "-o", clean.with_name("model.bosky"))
    return clean.with_name("model.bosky")


@pytest.fixture
def assert_equivalent(clean, model, expected, tmp_path):
    """Check that a file is equivalent to the clean one, for `fit` and for `predict`."""

    def check_file(path, *options):
        refitted_model = tmp_path / "own.bosky"
        run_command("fit", path, *FIT, "-o", refitted_model, *options)
        for arguments in [(refitted_model, clean), (model, path, *options)]:
            assert (
                parse_floats(read_output(run_command("predict", *arguments).stdout)["prediction"])
                == expected
            )

    return check_file


def format_numbers(formatter, separator=","):
    return format_csv(TABLE, separator, float=formatter, int=formatter)


def format_dates(pattern):
    return format_csv(TABLE, date=lambda day: day.strftime(pattern))


def format_european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


TOTALS = f",{sum(TABLE['rooms'])},Total,,,{sum(TABLE['price'])}\n"
EQUIVALENT_FILES = {
    "clean": CLEAN,
    "semicolons": format_csv(TABLE, ";"),
    "tabs": format_csv(TABLE, "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CRLF and a title": f"Houses\n{CLEAN}".replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 5),
    "CRLF and a final LF": CLEAN.replace("\n", "\r\n") + "\n",
    "title with quotes": '"Q1" sales report\n' + CLEAN,
    "title with an unclosed quote": '"Q1 sales report\n' + CLEAN,
    "World Bank preamble": '"Data Source","WDI",\n\n"Updated","2024",\n\n'
    + CLEAN.replace("\n", ",\n"),
    "space before quotes": CLEAN.replace(',"', ', "'),
    "space after quotes": CLEAN.replace('",', '" ,'),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines": "".join([*LINES[:9], "\n  \n", *LINES[9:], "\n\n"]),
    "title": "Houses of 2024\n\n" + CLEAN,
    "padded title": "Houses of 2024,,,,,\n,,,,,\n" + CLEAN,
    "title that is the target": "Price\n" + CLEAN,
    "title and decimal commas": "Houses\n"
    + format_numbers(lambda x: str(x).replace(".", ","), ";"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "unnamed index": "".join(f"{index or ''},{line}" for index, line in enumerate(LINES)),
    "header case and spaces": format_csv(TABLE, header=lambda name: f" {name.upper()}\xa0"),
    "header without accents": CLEAN.replace("área", "area"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "spaces around values": format_csv(
        TABLE, str=" {} ".format, int=" {}".format, date="{} ".format
    ),
    "no-break spaces": format_csv(TABLE, str=lambda text: text.replace(" ", "\xa0")),
    "quoted decimal commas": format_numbers(lambda x: str(x).replace(".", ",")),
    "thousands commas": format_numbers("{:,.2f}".format),
    "thousands points": format_numbers(lambda x: format_european(float(x)), ";"),
    "thousands spaces": format_numbers(lambda x: format_european(x).replace(".", "\u202f"), ";"),
    "exponents": format_numbers("{:.8E}".format),
    "brackets": format_numbers(lambda x: f"({-x})" if x < 0 else str(x)),
    "trailing minus": format_numbers(lambda x: f"{-x}-" if x < 0 else str(x)),
    "typographic minus": format_numbers(lambda x: str(x).replace("-", "\N{MINUS SIGN}")),
    **{
        marker: format_csv(TABLE, NoneType=lambda _, marker=marker: marker)
        for marker in ["NA", "n/a", "#N/A", "-", ":", ".."]
    },
    **{
        pattern: format_dates(pattern)
        for pattern in [
            *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%m/%d/%y", "%d-%b-%y", "%d %B %Y"),
            *("%b %d, %Y", "%Y-%m-%dT00:00:00", "%m/%d/%Y 12:00 AM", "%A, %B %d, %Y"),
        ]
    },
}


@pytest.mark.parametrize("variant", EQUIVALENT_FILES)
def test_text_variants_match_the_clean_file(variant, tmp_path, assert_equivalent):
    assert_equivalent(write_file(tmp_path / "data.csv", EQUIVALENT_FILES[variant]))


@pytest.mark.parametrize("name", ["a.CSV.GZ", "it's [1]*?.csv.gz", "rooms=1/a.csv.gz"])
def test_quotes_and_glob_characters_in_paths_are_literal(name, tmp_path, assert_equivalent):
    (tmp_path / "rooms=1").mkdir()
    write_file(tmp_path / "it's 1xy.csv.gz", gzip.compress(b"decoy\n"))
    assert_equivalent(write_file(tmp_path / name, gzip.compress(CLEAN.encode())))


@pytest.mark.parametrize("options", [("--lenient",), ("--separator", ",")])
def test_redundant_options_do_not_change_the_result(options, tmp_path, assert_equivalent):
    assert_equivalent(write_file(tmp_path / "data.csv", EQUIVALENT_FILES["CRLF"]), *options)


def test_parquet_matches_csv(tmp_path, assert_equivalent):
    pq.write_table(pa.table(TABLE), tmp_path / "data.parquet")
    assert_equivalent(tmp_path / "data.parquet")


def test_sheet_option_selects_a_worksheet(tmp_path, assert_equivalent):
    book, path = openpyxl.Workbook(), tmp_path / "data.xlsx"
    book.active.append(["Read me"])
    sheet = book.create_sheet("Sales")
    for row in [["Houses"], [], list(TABLE), *zip(*TABLE.values(), strict=True)]:
        sheet.append(row)
    book.save(path)
    assert_equivalent(path, "--sheet", "Sales")
    assert "accepts 'Sheet', 'Sales'" in get_error("fit", path, *FIT, "--sheet", "x")


def test_arrow_matches_csv(tmp_path, assert_equivalent):
    pyarrow.feather.write_feather(pa.table(TABLE), tmp_path / "data.arrow")
    assert_equivalent(tmp_path / "data.arrow")


def test_a_zip_archive_must_have_one_member(tmp_path, assert_equivalent):
    with zipfile.ZipFile(tmp_path / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.csv", CLEAN)
    assert_equivalent(tmp_path / "data.zip")
    with zipfile.ZipFile(tmp_path / "data.zip", "a") as archive:
        archive.writestr("test.csv", CLEAN)
    assert "'data.csv', 'test.csv'. Extract one" in get_error("fit", tmp_path / "data.zip", *FIT)


def test_paths_resolve_as_in_the_operating_system(tmp_path, assert_equivalent):
    (tmp_path / "a" / "b").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "a" / "b")
    write_file(tmp_path / "q.csv", "decoy\n")
    assert_equivalent(write_file(tmp_path / "link" / ".." / "q.csv", CLEAN))
    assert_equivalent(write_file(tmp_path / "a\\[1].csv", CLEAN))


def insert_line(line):
    return "".join([*LINES[:8], line, *LINES[8:]])


# Each file, the cause that the error names, and the index of the advice that matches the file.
AMBIGUOUS_FILES = {
    "cp1252": (CLEAN.encode("cp1252"), "not utf-8 text", 0),
    "utf-16": (CLEAN.encode("utf-16"), "not utf-8 text", 2),
    "short row": (insert_line("1,2\n"), "row 8: it starts with '1' and has 2 of 6", 0),
    "long row": (insert_line("1,2,Pune,West,007,2020-01-01,5\n"), "row 8: '5' is past", 0),
    "unclosed quote": (insert_line('1,2,"Oslo,007,2020-01-01,5\n'), "row 8: a quote is not", 0),
    "row of units": (LINES[0] + "m2,,,,,EUR\n" + "".join(LINES[1:]), "row 1,", 1),
    "custom marker": (format_csv(TABLE, NoneType=lambda _: "t b d"), "row 6,", 0),
    "thousands commas": (format_csv(TABLE, int="{:,}".format), "is ambiguous: 1.", 1),
    "thousands points": (format_csv(TABLE, ";", int=format_european), "is ambiguous: 1.", 1),
}


@pytest.mark.parametrize("variant", AMBIGUOUS_FILES)
def test_the_advised_option_gives_the_clean_result(variant, tmp_path, model, assert_equivalent):
    content, cause, index = AMBIGUOUS_FILES[variant]
    path = write_file(tmp_path / "data.csv", content)
    errors = get_error("fit", path, *FIT), get_error("predict", model, path)
    assert all(cause in error for error in errors)
    (options,) = {tuple(list_advised_options(error)[index]) for error in errors}
    assert_equivalent(path, *options)


@pytest.mark.parametrize("codec", ["cp1252", "latin-1", "mac_roman", "utf-16-be", "utf-32"])
def test_encoding_accepts_any_codec(codec, tmp_path, assert_equivalent):
    assert_equivalent(write_file(tmp_path / "data.csv", CLEAN.encode(codec)), "--encoding", codec)


def test_a_codec_that_fails_is_not_advised_again(tmp_path):
    path = write_file(tmp_path / "data.csv", CLEAN.encode().replace(b"Oslo", b"\x81"))
    options, _ = list_advised_options(get_error("fit", path, *FIT, "--encoding", "cp1252"))
    run_command("fit", path, *FIT, *options)
    assert "not a text codec" in get_error("fit", path, *FIT, "--encoding", "base64")


INVALID_VALUES = {
    "infinity": ("rooms", "inf", "row 4, column 'rooms': 'inf' is not"),
    "one unit": ("rooms", "12 m", "row 4, column 'rooms': '12 m' is not"),
    "both decimal marks": ("área", "1,5", "'1,5' is not a number"),
    "no such day": ("sold", "2021-02-30", "'2021-02-30' is not a date"),
    "no such minute": ("sold", "2020-01-01 10:75", "'2020-01-01 10:75' is not a date"),
    "no such month": ("sold", "12 marbles 20", "'12 marbles 20' is not a date"),
    "serial date": ("sold", 44230, "'44230' is not a date"),
    "one zone": ("sold", "2021-02-03 10:00Z", "without a time zone"),
}


@pytest.mark.parametrize("variant", INVALID_VALUES)
def test_every_advice_for_an_invalid_value_succeeds(variant, tmp_path, model):
    name, value, cause = INVALID_VALUES[variant]
    path = write_file(tmp_path / "data.csv", replace_value(TABLE, name, 3, value))
    for command in [("fit", path, *FIT), ("predict", model, path), ("evaluate", model, path)]:
        error = get_error(*command)
        assert cause in error
        for options in list_advised_options(error):
            run_command(*command, *options)


def test_skip_row_is_not_advised_for_the_test_file(tmp_path, clean):
    path = write_file(tmp_path / "test.csv", replace_value(TABLE, "rooms", 3, "many"))
    assert list_advised_options(get_error("fit", clean, *FIT, "--test", path)) == [
        ["--missing", "many"]
    ]
    run_command("fit", clean, *FIT, "--test", path, "--missing", "many")


INVALID_FILES = {
    "empty": ("", "is empty"),
    "no header": ("".join(LINES[1:]), "has no column"),
    "repeated name": (format_csv(TABLE | {"rooms ": TABLE["rooms"]}), "both named 'rooms'"),
    "truncated gzip": (gzip.compress(CLEAN.encode())[:-20], "Cannot read"),
    "truncated zip": (b"PK\x03\x04" + CLEAN.encode(), "Cannot read"),
    "truncated Parquet": (b"PAR1\x15" + CLEAN.encode(), "Cannot read"),
    "line past the limit": (LINES[0] + "x" * 2**24, "limit of 16,777,216 characters"),
}


@pytest.mark.parametrize("variant", INVALID_FILES)
def test_invalid_files_are_rejected(variant, tmp_path, model):
    content, cause = INVALID_FILES[variant]
    path = write_file(tmp_path / "data.csv", content)
    assert cause in get_error("fit", path, *FIT)
    assert cause in get_error("predict", model, path)


@pytest.mark.parametrize("row", [0, 119_999])
def test_one_invalid_value_never_makes_numbers_a_category(row, tmp_path, model):
    lines = LINES[1:] * 2000
    lines[row] = "1,ca. 12,Oslo,007,2020-01-01,5\n"
    path = write_file(tmp_path / "data.csv", LINES[0] + "".join(lines))
    for error in get_error("fit", path, *FIT), get_error("predict", model, path):
        assert f"row {row + 1}, column 'rooms': 'ca. 12' is not a number" in error


def test_a_total_row_is_not_trained_on_but_is_predicted(tmp_path, model):
    path, refitted_model = write_file(tmp_path / "data.csv", CLEAN + TOTALS), tmp_path / "own.bosky"
    assert "left out totals: row 61" in run_command("fit", path, *FIT, "-o", refitted_model).stderr
    assert refitted_model.read_bytes() == model.read_bytes()
    result = run_command("predict", model, path)
    assert "--skip-row 61" in result.stderr
    assert len(read_output(result.stdout)["prediction"]) == 61


def test_the_model_stores_the_date_order(tmp_path, model):
    early = TABLE | {"sold": [day.replace(day=day.day % 12 + 1) for day in TABLE["sold"]]}
    expected = run_command("predict", model, write_file(tmp_path / "iso.csv", early)).stdout
    for pattern, option in [("%d/%m/%Y", "--day-first"), ("%m/%d/%Y", "--month-first")]:
        path = write_file(tmp_path / "early.csv", format_csv(early, date=f"{{:{pattern}}}".format))
        assert [option] in list_advised_options(get_error("fit", path, *FIT))
        assert [option] in list_advised_options(get_error("predict", model, path))
        assert run_command("predict", model, path, option).stdout == expected
        training = write_file(tmp_path / "all.csv", format_dates(pattern))
        run_command("fit", training, *FIT, "-o", tmp_path / "own.bosky")
        assert run_command("predict", tmp_path / "own.bosky", path).stdout == expected


@pytest.mark.parametrize(
    ("name", "value", "text", "options"),
    [
        ("rooms", 1300, "1,300", ["--decimal", "point"]),
        ("rooms", 1301, "1.301", ["--decimal", "comma"]),
        ("área", 1301, "1.301", ["--decimal", "comma"]),
        ("sold", dt.date(2016, 3, 20), "16-03-20", ["--year-first"]),
    ],
)
def test_predict_rejects_an_ambiguous_value(name, value, text, options, tmp_path, model):
    def write_row(value):
        row = {name: values[:1] for name, values in FEATURES.items()} | {name: [value]}
        return write_file(tmp_path / "new.csv", format_csv(row, ";"))

    expected = run_command("predict", model, write_row(value)).stdout
    assert options in list_advised_options(get_error("predict", model, write_row(text)))
    assert run_command("predict", model, write_row(text), *options).stdout == expected
