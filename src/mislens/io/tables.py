"""Read and write delimited text, including the variations that spreadsheets produce."""

import csv
import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from numbers import Integral, Real
from pathlib import Path

from mislens.errors import InputError
from mislens.io.text import read_lines

type Row = dict[str, str]
type NumberedLine = tuple[int, str]

MAX_LINE_LENGTH = 100_000  # below the csv module's limit for one field
COMMENT_PREFIXES = ("#", "```")
_BLANK_CHARACTERS = ' \t,;"\xa0\r\n'


class TableReader:
    """Read a table that may begin with title lines and a header. Line numbers are 1-based."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._lines: Iterator[NumberedLine] = enumerate(lines, 1)
        self.separator: str | None = None  # the header's, if there is a header
        self.header_line_number = 0
        self.title_lines: deque[NumberedLine] = deque()

    def read_header[Columns](
        self,
        match_columns: Callable[[list[str]], Columns | None] = lambda _cells: None,
        is_record: Callable[[str], bool] = lambda _line: False,
        *,
        max_title_lines: int | None = None,
        allow_spaces: bool = False,
    ) -> Columns | None:
        """Advance to the first record, and return the header's columns, or None without a header.

        The header is the first line whose cells give a result in `match_columns`. The search
        also ends before a line for which `is_record` is true. With `max_title_lines`, it ends
        after that many other lines, which are kept in `title_lines`.
        """
        self.title_lines = deque(maxlen=max_title_lines or 0)
        for line_number, line in self.iterate_lines():
            if len(self.title_lines) == max_title_lines or is_record(line):
                self._lines = chain([(line_number, line)], self._lines)
                break
            separator = detect_separator(line, allow_spaces)
            if (columns := match_columns(split_cells(line, separator))) is not None:
                self.separator, self.header_line_number = separator, line_number
                return columns
            self.title_lines.append((line_number, line))
        return None

    def iterate_lines(self) -> Iterator[NumberedLine]:
        """Yield the remaining lines without line endings, except those with only empty cells."""
        return (
            (line_number, line.strip("\r\n"))
            for line_number, line in self._lines
            if line.strip(_BLANK_CHARACTERS)
        )

    def iterate_rows(self, source: object) -> Iterator[tuple[int, list[str]]]:
        """Yield the cells of each non-empty row after the header. Quoted cells may span lines."""
        reader = csv.reader((line for _, line in self._lines), delimiter=self.separator or "\t")
        try:
            for raw_cells in reader:
                if any(cells := [cell.strip() for cell in raw_cells]):
                    yield self.header_line_number + reader.line_num, cells
        except csv.Error as error:
            line_number = self.header_line_number + reader.line_num
            raise InputError(source, str(error), line_number) from None


def detect_separator(line: str, allow_spaces: bool = False) -> str:
    """Return the most frequent of tab, comma and semicolon, or a space if allowed and none is."""
    separator = max("\t,;", key=line.count)
    return " " if allow_spaces and separator not in line and " " in line else separator


def split_cells(line: str, separator: str | None = None) -> list[str]:
    """Split the first `MAX_LINE_LENGTH` characters of `line` into unquoted, stripped cells."""
    reader = csv.reader(
        [line[:MAX_LINE_LENGTH]],
        delimiter=separator or detect_separator(line),
        skipinitialspace=True,
    )
    return [cell.strip() for cell in next(reader)]


def read_table(path: Path, *layouts: Sequence[str]) -> Iterator[tuple[int, Row]]:
    """Yield each row's line number and its cells by lower-case column name.

    The header is the first line that has all the columns of one of `layouts`.
    """

    def match_columns(cells: list[str]) -> list[str] | None:
        names = [cell.lower() for cell in cells]
        return names if any(set(layout) <= set(names) for layout in layouts) else None

    reader = TableReader(read_lines(path))
    column_names = reader.read_header(match_columns)
    if column_names is None:
        expected = ", or ".join(" ".join(layout) for layout in layouts)
        raise InputError(path, f"no line names the columns {expected}")
    empty_row = dict.fromkeys(column_names, "")
    for line_number, cells in reader.iterate_rows(path):
        yield line_number, empty_row | dict(zip(column_names, cells, strict=False))


def normalize_integer(text: str) -> str:
    """Return the digits of an integer that a spreadsheet wrote as 1,699, 1699.0 or 1.699E+03.

    Return any other text unchanged, including 1.000, which is ambiguous.
    """
    if text.isdecimal() or re.fullmatch(r"\d{1,3}[.,]000", text):
        return text
    if re.fullmatch(r"\d{1,3}([,.'\s]\d{3})+", text):
        return re.sub(r"\D", "", text)
    if match := re.fullmatch(r"(\d{1,10})[.,](\d{1,20})(?:[Ee]\+?(\d{1,2}))?", text):
        integer_part, fraction, exponent = match[1], match[2], int(match[3] or 0)
        # Scientific notation is exact only if the mantissa has every digit.
        if len(fraction) >= exponent and not fraction[exponent:].strip("0"):
            return integer_part + fraction[:exponent]
    return text


def escape_cell(text: str) -> str:
    """Escape `text` as one TSV cell that a spreadsheet won't parse as a formula or as quoted."""
    text = " ".join(text.split())
    return "'" + text if text.startswith(("=", "+", "-", "@", '"')) else text


def format_table(rows: Sequence[Mapping[str, object]]) -> str:
    """Format `rows` as TSV with a header. Floats have four decimals, and NaN is an empty cell."""
    lines: list[Iterable[object]] = [rows[0], *(row.values() for row in rows)]
    return "".join("\t".join(map(_format_cell, values)) + "\n" for values in lines)


def _format_cell(value: object) -> str:
    if isinstance(value, Real) and not isinstance(value, Integral):
        return "" if math.isnan(value) else f"{value:.4f}"
    return escape_cell(str(value))
