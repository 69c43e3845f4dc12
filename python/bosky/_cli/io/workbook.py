"""Reads one worksheet into columns. A column with one type of value keeps that type."""

import datetime as dt
import re
from typing import IO, Any
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bosky._cli.io.arrays import TEXT, RawTable
from bosky._cli.io.header import MAX_HEADER_ROW, ReadRequest
from bosky._cli.messages import UsageError, format_names, quote

CellRange = tuple[tuple[int, int], tuple[int, int]]
# calamine returns a duration over 24 hours as a date, offset from `_EPOCH`.
_EPOCH, _MAX_DURATION = dt.datetime(1899, 12, 31), dt.datetime(1900, 3, 1)
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
# A formula with no value: <c r="B2"><f>A2*2</f><v/></c>. With t="str", the result is "".
_UNCOMPUTED_FORMULA = re.compile(
    r'<c r="([A-Z]+)\d+"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def read_workbook(stream: IO[bytes], request: ReadRequest) -> RawTable:
    book, options = CalamineWorkbook.from_filelike(stream), request.options
    sheets = {s.name: s.visible for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet}
    name = options.sheet or next((n for n in sheets if sheets[n] == SheetVisibleEnum.Visible), "")
    choices = f"--sheet accepts {format_names(sheets)}"
    if name not in sheets:
        raise UsageError(f"{request.name} has no worksheet {quote(name)}; {choices}.")
    if len(sheets) > 1 and not options.sheet:
        request.notes.add(f"{request.name}: read the sheet {quote(name)}; {choices}.")
    members = ZipFile(stream).namelist() if is_zipfile(stream) else []
    sheet = book.get_sheet_by_name(name, load_merged_cells="content.xml" not in members)
    if "content.xml" in members:
        merges, uncomputed = _scan_ods(ZipFile(stream), name)
    else:
        merges = sheet.merged_cell_ranges or []
        uncomputed = _scan_xlsx(ZipFile(stream), name) if "xl/workbook.xml" in members else set()
    rows: list[list[Any]] = sheet.to_python() or [[]]
    top, left = sheet.start or (0, 0)
    head = [list(map(_format_value, row)) for row in rows[:MAX_HEADER_ROW]]
    index, _ = request.find_header(head)
    names = request.read_names(head, index)
    names += [""] * (sheet.width - len(names))
    start = index + (options.has_header is not False)
    for (first, column), (last, _) in merges:
        if first - top >= start and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    cause = "its formulas were never computed. Recalculate and save the workbook"
    body, markers = rows[start:], options.list_missing_markers(is_category=False)
    columns = [_convert_column([row[i] for row in body], markers) for i in range(len(names))]
    errors = {column - left: cause for column in uncomputed}
    return RawTable(names, iter([(columns, {})]), column_errors=errors)


def _scan_ods(archive: ZipFile, name: str) -> tuple[list[CellRange], set[int]]:
    """The merged ranges, and the columns with an uncomputed formula. calamine reports neither."""
    tables = ElementTree.fromstring(archive.read("content.xml")).iter(f"{_ODS}table")
    table = next(table for table in tables if table.get(f"{_ODS}name") == name)
    merges, uncomputed, row_index = [], set(), 0
    for row in table.iter(f"{_ODS}table-row"):
        column = 0
        for cell in row:
            if span := int(cell.get(f"{_ODS}number-rows-spanned", 0)):
                merges.append(((row_index, column), (row_index + span - 1, column)))
            if cell.get(f"{_ODS}formula") and not len(cell) and not cell.get(_ODS_VALUE_TYPE):
                uncomputed.add(column)
            column += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        row_index += int(row.get(f"{_ODS}number-rows-repeated", 1))
    return merges, uncomputed


def _scan_xlsx(archive: ZipFile, name: str) -> set[int]:
    """The columns with an uncomputed formula, which calamine reads as an empty cell."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = next(sheet.attrib for sheet in sheets if sheet.get("name") == name)
    link_id = next(value for key, value in attributes.items() if key.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == link_id)
    xml = archive.read("xl/" + target.removeprefix("/").removeprefix("xl/")).decode()
    columns = map(reversed, set(_UNCOMPUTED_FORMULA.findall(xml)))  # Base 26: A is 0, AA is 26.
    return {sum((ord(c) - 64) * 26**i for i, c in enumerate(letters)) - 1 for letters in columns}


def _convert_column(values: list[Any], markers: set[str]) -> pa.Array:
    typed = [
        None if isinstance(v, str) and v.strip() in markers else _promote_type(v) for v in values
    ]
    types = set(map(type, typed)) - {type(None)}
    is_typed = len(types) == 1 and str not in types
    return pa.array(typed) if is_typed else pa.array(map(_format_value, values), TEXT)


def _promote_type(value: Any) -> Any:
    if type(value) is dt.date:
        value = dt.datetime.combine(value, dt.time())
    elif isinstance(value, dt.time):
        value = dt.datetime.combine(_EPOCH, value)
    if isinstance(value, dt.datetime) and _EPOCH <= value < _MAX_DURATION:
        return value - _EPOCH
    return float(value) if type(value) is int else value


def _format_value(value: Any) -> str:
    """Lossless text, for a header or a mixed column. A fourth decimal makes 1.234 unambiguous."""
    if not isinstance(value, float):
        return str(value)
    return re.sub(r"\.\d{3}$", r"\g<0>0", repr(value).removesuffix(".0"))
