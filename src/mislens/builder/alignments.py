"""Parsers for precomputed alignments: A3M, as written by HHblits, and Stockholm."""

import logging
import re
from collections.abc import Container, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from mislens.arrays import ByteArray
from mislens.builder.homologs import MAX_HOMOLOG_COUNT, pack_homologs
from mislens.builder.weighting import encode_alignment
from mislens.errors import InputError
from mislens.io.fasta import read_fasta_records
from mislens.io.text import read_lines
from mislens.reference.columns import PackedColumns
from mislens.reference.transcripts import strip_version

log = logging.getLogger(__name__)

_ALIGNMENT_SUFFIX = re.compile(r"(?i)\.(a3m|a2m|sto|stk|stockholm)(\.[gx]z)?$")

# Names of HH-suite's annotation rows, which are not sequences.
_ANNOTATION_NAME = re.compile(r"(?i)(ss|sa|aa)_(pred|conf|dssp)$|.*_consensus$|consensus$")


def read_alignment_columns(
    paths: Sequence[Path], proteins: Container[str]
) -> dict[str, PackedColumns]:
    """Pack each alignment whose first row is in `proteins`. A path may be a directory."""
    columns = {}
    for path in paths:
        matched_count = unmatched_count = 0
        for rows in _read_alignments(path):
            protein, alignment = split_query_row(rows)
            if protein not in proteins:
                unmatched_count += 1
                continue
            matched_count += 1
            columns[protein] = pack_homologs(protein, alignment)
        if not matched_count:
            raise InputError(path, "no alignment has one of the proteins as its first row")
        if unmatched_count:
            log.warning(
                "%s: skipped %d alignments whose first row matches no protein",
                path,
                unmatched_count,
            )
    return columns


def split_query_row(rows: list[str]) -> tuple[str, ByteArray]:
    """Return the first row without gaps, and the other rows' residue codes at its residues."""
    query_row, *other_rows = rows
    letters = np.frombuffer(query_row.encode(), np.uint8)
    residue_mask = (letters >= ord("A")) & (letters <= ord("Z"))
    alignment = encode_alignment(other_rows, len(query_row))
    return letters[residue_mask].tobytes().decode(), alignment.compress(residue_mask, axis=1)


def read_stockholm(path: Path) -> Iterator[tuple[list[str], dict[str, str]]]:
    """Yield each alignment's unversioned identifiers (`#=GF ID` and `AC`) and its rows by name.

    Bio.AlignIO discards the identifiers, and Bio.Align is too slow for proteome-wide files.
    """
    identifiers: list[str] = []
    rows: dict[str, str] = {}
    for line_number, line in enumerate(read_lines(path), 1):
        match line.split():
            case ["#=GF", "ID" | "AC", identifier]:
                identifiers.append(strip_version(identifier))
            case ["//"]:
                if len({len(row) for row in rows.values()}) != 1:
                    raise InputError(path, "this alignment's rows differ in length", line_number)
                yield identifiers, rows
                identifiers, rows = [], {}
            case [name, row] if not name.startswith("#"):
                rows[name] = rows.get(name, "") + _normalize_row(row)
    if rows:
        raise InputError(path, "the last alignment is cut short: it has no // terminator")


def _read_alignments(path: Path) -> Iterator[list[str]]:
    """Yield each alignment's equal-length rows: the query, then up to MAX_HOMOLOG_COUNT others."""
    file_paths = [path]
    if path.is_dir():
        file_paths = sorted(file for file in path.iterdir() if _ALIGNMENT_SUFFIX.search(file.name))
    for file_path in file_paths:
        first_line = next((line for line in read_lines(file_path) if line.strip()), "")
        if "STOCKHOLM" in first_line.upper():
            for _, rows in read_stockholm(file_path):
                yield list(rows.values())[: MAX_HOMOLOG_COUNT + 1]
        else:
            yield _read_a3m(file_path)


def _read_a3m(path: Path) -> list[str]:
    """Return the rows with their insertions (lowercase letters and dots) removed."""
    rows: list[str] = []
    records = (
        record for record in read_fasta_records(path) if not _ANNOTATION_NAME.match(record[1])
    )
    for line_number, name, sequence in islice(records, MAX_HOMOLOG_COUNT + 1):
        rows.append(_normalize_row(re.sub(r"[a-z.\0]", "", sequence)))
        if len(rows[-1]) != len(rows[0]):
            cause = f"{name} has {len(rows[-1])} columns, but the first row has {len(rows[0])}"
            raise InputError(path, cause, line_number)
    if not rows:
        raise InputError(path, "this is neither an A3M nor a Stockholm alignment")
    return rows


def _normalize_row(row: str) -> str:
    """Convert a row to uppercase ASCII, with "-" for a "~" gap or a non-ASCII character."""
    return row.upper() if row.isascii() and "~" not in row else re.sub(r"[^A-Z]", "-", row.upper())
