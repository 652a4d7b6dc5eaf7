"""Reading variants from a list, or from a table exported by a spreadsheet."""

import logging
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from mislens.errors import InputError
from mislens.io.tables import (
    COMMENT_PREFIXES,
    NumberedLine,
    TableReader,
    detect_separator,
    normalize_integer,
    split_cells,
)
from mislens.queries.common_forms import parse_common_form
from mislens.queries.notation import parse_line
from mislens.queries.query_types import Query, QueryList
from mislens.queries.table_layout import TableLayout, is_readable

logger = logging.getLogger(__name__)

MAX_VARIANT_COUNT = 5_000_000
_MAX_TITLE_LINES = 20
_MAX_HEAD_LINES = 10_000  # comments included
_MAX_CELL_LINES = 100
_SAMPLE_ROW_COUNT = 20

_SEPARATORS_PATTERN = re.compile(r"[\s,;]+")
_VARIANT_LIKE_PATTERN = re.compile(
    r"\b[A-Za-z]{1,3}\d+(?:[A-Za-z]{1,3}\b|\*)|\b[cgmp]\.\W?\w*\d|\brs\d|\d{6}"
    r"|\w:[A-Za-z]+\d|\w:\d+[A-Za-z:]|^\W*[A-Z][A-Z\d-]+\W+[A-Z]\W?\d+\b"
)
# Whole cells, and then a cell whose quote is still open at the end of the text.
_QUOTED = r'"(?:[^"]|"")*+'
_OPEN_CELL_PATTERN = re.compile(rf'(?: *(?:{_QUOTED}"|[^"\t,; ][^\t,;]*+)? *[\t,;])*+ *{_QUOTED}')
_CLOSING_PATTERN = re.compile(r'(?:[^"]|"")*+"(?=[\t,;\r]|$)')


class VariantList(NamedTuple):
    inputs: list[str]
    queries: list[Query]


class _Header(NamedTuple):
    layout: TableLayout
    separator: str


def read_variants(lines: Iterable[str], source: str) -> VariantList:
    """Read the text and query of each variant. Skip blank lines, comments, titles and the header.

    A line with several variants gives each of them.
    """
    records = TableReader(_join_quoted_lines(iter(lines))).iterate_lines()
    head = list(islice(records, _MAX_HEAD_LINES))
    if head and re.fullmatch("sep=.", head[0][1]):  # Excel's separator hint
        del head[0]
    header, title_lines, first_index = _find_header(head, source)
    # Counting comes before parsing, so that a list that is too long is refused at once.
    data_lines: list[str] = []
    for line_number, line in chain(head[first_index:], records):
        if not line.startswith(COMMENT_PREFIXES):
            if len(data_lines) == MAX_VARIANT_COUNT:
                cause = f"a list may hold {MAX_VARIANT_COUNT:,} variants at most"
                raise InputError(source, cause, line_number)
            data_lines.append(line)

    inputs, queries = variants = VariantList([], [])
    parsed = map(_parse_line, title_lines if header else chain(title_lines, data_lines))
    rows = (row for line in data_lines for row in _parse_row(line, header)) if header else ()
    for text, query in chain(parsed, rows):
        if type(query) is QueryList:
            inputs += [text] * len(query.queries)
            queries += query.queries
        else:
            inputs.append(text)
            queries.append(query)
    return variants


def _join_quoted_lines(lines: Iterator[str]) -> Iterator[str]:
    """Join the lines of each quoted cell with spaces. A quote that is never closed is text.

    An empty line replaces each line that was joined, so that line numbers are kept.
    """
    pending: deque[str] = deque()  # lines that were read ahead
    for line in lines:
        if '"' not in line:
            yield line
            continue
        pending.append(line)
        while pending:
            text, joined_count = pending.popleft().rstrip("\r\n"), 0
            while not text.startswith("#") and _OPEN_CELL_PATTERN.fullmatch(text):
                pending.extend(islice(lines, max(_MAX_CELL_LINES - len(pending), 0)))
                if not (count := _count_cell_lines(pending)):
                    break
                text = " ".join([text, *(pending.popleft().rstrip("\r\n") for _ in range(count))])
                joined_count += count
            yield text
            yield from [""] * joined_count


def _count_cell_lines(lines: Iterable[str]) -> int:
    """Count the lines up to the one that closes an open quote; 0 if the next quote doesn't."""
    for count, line in enumerate(lines, 1):
        if '"' in line.replace('""', ""):
            return count if _CLOSING_PATTERN.match(line) else 0
    return 0


def _find_header(head: list[NumberedLine], source: str) -> tuple[_Header | None, list[str], int]:
    """Return the header, the earlier lines that get a row, and the index of the first data line."""
    titles: list[NumberedLine] = []
    for index, (line_number, line) in enumerate(head):
        is_comment = line.startswith(COMMENT_PREFIXES)
        if len(titles) == _MAX_TITLE_LINES or (
            not is_comment and is_readable(_parse_line(line)[1])
        ):
            break
        following = (text for _, text in islice(head, index + 1, None))
        if not line.startswith("##") and (header := _match_header(line, following)):
            kept = [text for _, text in titles if not _is_title(text)]
            return header, kept, index + 1
        if not is_comment:
            titles.append((line_number, line))
    else:
        return None, [], 0
    # Without a header, only a first line of prose is a title. The rest are invalid variants.
    if (
        titles
        and re.search(r"\b[A-Za-z][a-z]{3,}\b", text := titles[0][1])
        and " " in text.strip()
        and _is_title(text)
    ):
        logger.info("%s, line %d: taken as a title", source, titles.pop(0)[0])
    return None, [text for _, text in titles], index


def _match_header(line: str, following: Iterable[str]) -> _Header | None:
    """Return the header that `line` is, unless the following lines read better without it."""
    separator = detect_separator(line, allow_spaces=True)
    if not (layout := TableLayout.from_header(split_cells(line, separator))):
        return None
    header = _Header(layout, separator)
    sample = list(
        islice(
            (text for text in following if not text.startswith(COMMENT_PREFIXES)), _SAMPLE_ROW_COUNT
        )
    )
    if any(is_readable(query) for text in sample for _, query in _parse_cells(text, header)):
        return header
    # A comment or a title may have the word "variant" too, and then a later line is the header.
    is_doubtful = line.startswith(COMMENT_PREFIXES) or separator == " "
    has_variants = any(is_readable(_parse_line(text)[1]) for text in sample)
    return None if has_variants or (is_doubtful and sample) else header


def _is_title(line: str) -> bool:
    return not _VARIANT_LIKE_PATTERN.search(line)


def _parse_cells(line: str, header: _Header) -> list[tuple[str, Query]]:
    if '"' in line or header.separator == " ":
        return header.layout.parse_row(split_cells(line, header.separator))
    return header.layout.parse_row(list(map(str.strip, line.split(header.separator))))


def _parse_row(line: str, header: _Header) -> list[tuple[str, Query]]:
    """Parse a row of a table that has a header."""
    variants = _parse_cells(line, header)
    text, query = variants[0]
    # One column may hold cells of its own, as in "TP53<tab>R175H" under the header "variant".
    if not is_readable(query) and header.layout.column_count == 1:
        return [_parse_line(line)]
    return [(text.strip() or line, query), *variants[1:]]


def _parse_line(line: str) -> tuple[str, Query]:
    """Parse a line without a header. Cells that hold no variant are notes."""
    if query := parse_common_form(line):
        return line.replace(",", " "), query
    text = "\t".join(split_cells(line)) if '"' in line else line
    query, end = parse_line(text)
    if not is_readable(query):
        cells = list(map(normalize_integer, filter(None, split_cells(line))))
        query, end = parse_line(text := "\t".join(cells))
    text = text[:end] if type(query) is QueryList else _SEPARATORS_PATTERN.sub(" ", text[:end])
    return text.strip() or line, query
