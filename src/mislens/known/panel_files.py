"""Read gene names from a list, a spreadsheet's table or a PanelApp table."""

import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from mislens.errors import InputError
from mislens.io.tables import COMMENT_PREFIXES, MAX_LINE_LENGTH, TableReader, split_cells
from mislens.io.text import read_lines

# In order of preference, for a table that has several of these columns.
_NAME_COLUMN_PATTERNS = (
    r"((gene|hgnc|approved)[ _.]?)?symbols?|gene[ _.]?names?",
    r"genes?",
    r"entity[ _]name",
    r"(gene|hgnc|transcript|ensembl([ _.]?gene)?)[ _.]?(name|id)?s?",
)
_TITLE_PATTERN = re.compile(r"(?i)\w\s\w|^name$")


class GeneEntry(NamedTuple):
    """A gene as the user wrote it."""

    name: str
    source: object  # a file or an option
    line_number: int | None = None
    hgnc: str = ""  # from another column of its row


class _Columns(NamedTuple):
    name: int
    hgnc: int | None
    entity_type: int | None  # PanelApp's: gene, str or region


def read_gene_entries(path: Path, is_gene: Callable[[str], bool]) -> list[GeneEntry]:
    """Read the gene column, or without a header each row's first cell, or a single row's cells.

    `is_gene` tells a first row from a title or a header.
    """

    def begins_with_gene(line: str) -> bool:
        return any(map(is_gene, _get_values(split_cells(line))[:1]))

    def is_list_item(line: str) -> bool:
        """Take only a phrase that mentions no gene for a title, so that no gene is dropped."""
        text = "".join(_get_values(split_cells(line))[:1])
        words = text.split()
        return bool(text) and (
            not _TITLE_PATTERN.search(text)
            or any(is_gene(word) for word in words if word.isupper() or word == words[0].lower())
        )

    lines = list(_read_bounded_lines(path))
    reader = TableReader(lines)
    if columns := reader.read_header(_find_columns, begins_with_gene):
        entries = _read_table(reader, columns, path)
    else:
        reader = TableReader(lines)
        reader.read_header(is_record=is_list_item)
        entries = _read_list(reader, path)
    if not entries:
        raise InputError(path, "no line names a gene")
    return entries


def _read_table(reader: TableReader, columns: _Columns, path: Path) -> list[GeneEntry]:
    entries, skipped_count = [], 0
    for line_number, cells in reader.iterate_rows(path):
        if not _get_values(cells):
            continue
        name, hgnc, entity_type = (
            cells[index] if index is not None and index < len(cells) else "" for index in columns
        )
        if entity_type.lower() in ("str", "region"):
            skipped_count += 1
        elif not name:
            raise InputError(path, f"column {columns.name + 1} names no gene", line_number)
        else:
            entries.append(GeneEntry(name, path, line_number, hgnc))
    if skipped_count and entries:
        message = "%s: skipped the repeats and regions (%d)"
        logging.getLogger(__name__).info(message, path, skipped_count)
    return entries


def _read_list(reader: TableReader, path: Path) -> list[GeneEntry]:
    rows = [
        (line_number, values)
        for line_number, line in reader.iterate_lines()
        if (values := _get_values(split_cells(re.sub(r"\s+#.*", "", line))))
    ]
    is_single_row = len(rows) == 1
    return [
        GeneEntry(name, path, line_number)
        for line_number, values in rows
        for name in (" ".join(values).split() if is_single_row else values[:1])
    ]


def _read_bounded_lines(path: Path) -> Iterator[str]:
    for line_number, line in enumerate(read_lines(path), 1):
        if len(line) > MAX_LINE_LENGTH:
            cause = f"a line may have {MAX_LINE_LENGTH:,} characters at most"
            raise InputError(path, cause, line_number)
        yield line


def _get_values(cells: list[str]) -> list[str]:
    """Return the non-empty cells, or none for a comment."""
    values = [cell for cell in cells if cell]
    return [] if values and values[0].startswith(COMMENT_PREFIXES) else values


def _find_columns(cells: list[str]) -> _Columns | None:
    """Return the indexes of the columns, if `cells` are a header."""

    def find_column(*patterns: str) -> int | None:
        matches = (
            index
            for pattern in patterns
            for index, cell in enumerate(cells)
            if re.fullmatch(pattern, cell, re.IGNORECASE)
        )
        return next(matches, None)

    if (name_index := find_column(*_NAME_COLUMN_PATTERNS)) is None or not _get_values(cells):
        return None
    return _Columns(name_index, find_column("hgnc([ _.]?id)?"), find_column("entity[ _]type"))
