"""Reading of a PED file: the children to examine, and their parents among a VCF's samples."""

import re
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from mislens.errors import InputError
from mislens.io.tables import COMMENT_PREFIXES, TableReader, detect_separator, split_cells
from mislens.io.text import read_lines

_COLUMN_NAMES = "family, sample, father, mother, sex and phenotype"
_COLUMN_COUNT = 6
_UNKNOWN_VALUES = ("0", "-9", ".", "", "na", "unknown")
_IS_MALE = {"1": True, "m": True, "male": True, "2": False, "f": False, "female": False}
_IS_MALE_OR_UNKNOWN = _IS_MALE | dict.fromkeys((*_UNKNOWN_VALUES, "other", "u"))
_IS_AFFECTED = {"2": True, "affected": True, "1": False, "unaffected": False}
_IS_AFFECTED_OR_UNKNOWN = _IS_AFFECTED | dict.fromkeys(_UNKNOWN_VALUES)
_SEX_HEADINGS = ("sex", "gender")


class Member(NamedTuple):
    """A sample of the VCF. None is an unknown sex or phenotype."""

    sample_index: int
    is_male: bool | None
    is_affected: bool | None


class Trio(NamedTuple):
    """A child and its parents. None is a parent that the VCF lacks; at most one is None."""

    child: Member
    father: Member | None
    mother: Member | None


class _PedRow(NamedTuple):
    line_number: int
    family: str
    name: str
    father: str | None
    mother: str | None
    is_male: bool | None
    is_affected: bool | None


def read_trios(path: Path, sample_names: Sequence[str]) -> list[Trio]:
    """Return each family's affected children, or all its children if none is affected.

    A child is a sample of the VCF with a parent that is one too.
    """
    index_by_name = {name: index for index, name in enumerate(sample_names)}
    rows: dict[tuple[str, str], _PedRow] = {}
    first_rows: dict[str, _PedRow] = {}
    for row in _read_rows(path):
        first_row = first_rows.setdefault(row.name, row)
        # Families may reuse an id such as "1", unless it must identify a sample.
        if (row.family, row.name) in rows or (first_row is not row and row.name in index_by_name):
            cause = f"{row.name!r} is already on line {first_row.line_number}"
            raise InputError(path, cause, row.line_number)
        rows[row.family, row.name] = row

    _validate_ancestry(path, rows)

    def find_parent(child: _PedRow, name: str | None, is_male: bool) -> Member | None:
        if name is None:
            return None
        row = rows.get((child.family, name))
        if row is None and name in index_by_name:
            row = first_rows.get(name)
        role = "father" if is_male else "mother"
        if row is None and name not in index_by_name:
            cause = f"the {role} {name!r} has no line of its own and is not a sample of the VCF"
            raise InputError(path, cause, child.line_number)
        if row and row.is_male is (not is_male):
            sex = "female" if is_male else "male"
            cause = f"the {role} {name!r} is {sex} on line {row.line_number}"
            raise InputError(path, cause, child.line_number)
        if name not in index_by_name:
            return None
        return Member(index_by_name[name], is_male, row.is_affected if row else None)

    trios_by_family: dict[str, list[Trio]] = {}
    for row in rows.values():
        father, mother = find_parent(row, row.father, True), find_parent(row, row.mother, False)
        if row.name in index_by_name and (father or mother):
            child = Member(index_by_name[row.name], row.is_male, row.is_affected)
            trios_by_family.setdefault(row.family, []).append(Trio(child, father, mother))
    if not trios_by_family:
        listed = ", ".join(sample_names[:5]) + ", ..." * (len(sample_names) > 5)
        cause = f"no child and parent are both samples of the VCF, which has {listed or 'none'}"
        raise InputError(path, cause)
    return [
        trio
        for trios in trios_by_family.values()
        for trio in [trio for trio in trios if trio.child.is_affected] or trios
    ]


def _validate_ancestry(path: Path, rows: dict[tuple[str, str], _PedRow]) -> None:
    parent_keys = {
        key: [(row.family, parent) for parent in (row.father, row.mother) if parent]
        for key, row in rows.items()
    }
    try:
        TopologicalSorter(parent_keys).prepare()
    except CycleError as error:
        row = min(rows[key] for key in error.args[1])
        raise InputError(path, f"{row.name!r} is its own ancestor", row.line_number) from None


def _read_rows(path: Path) -> Iterator[_PedRow]:
    """Yield the rows after any title and header. Cells beyond the sixth are ignored."""
    reader = TableReader(read_lines(path))
    has_header = reader.read_header(
        lambda cells: _is_header(cells) or None,
        lambda line: len(cells := _split_line(line)) >= _COLUMN_COUNT and _is_record(cells),
        max_title_lines=10,
        allow_spaces=True,
    )
    leading_lines = [] if has_header else reader.title_lines
    for line_number, line in chain(leading_lines, reader.iterate_lines()):
        cells = _split_line(line)
        if not cells[0].startswith(COMMENT_PREFIXES):
            yield _parse_row(path, line_number, cells)


def _split_line(line: str) -> list[str]:
    """Split at tabs, commas or semicolons if that gives every column, or else at whitespace."""
    cells = split_cells(line, detect_separator(line))
    return cells if len(cells) >= _COLUMN_COUNT else max(cells, line.split(), key=len)


def _is_header(cells: list[str]) -> bool:
    return len(cells) >= _COLUMN_COUNT and cells[4].lower() in _SEX_HEADINGS


def _is_record(cells: list[str]) -> bool:
    return bool(cells[1]) and not cells[0].startswith(COMMENT_PREFIXES) and not _is_header(cells)


def _parse_row(path: Path, line_number: int, cells: list[str]) -> _PedRow:
    if len(cells) < _COLUMN_COUNT:
        cause = f"expected {_COLUMN_COUNT} columns ({_COLUMN_NAMES}), but found {len(cells)}"
        raise InputError(path, cause, line_number)
    family, name = cells[:2]
    # A spreadsheet may write the codes as 1.0.
    father, mother, sex, phenotype = (re.sub(r"^(-?\d)\.0+$", r"\1", cell) for cell in cells[2:6])
    parents = [None if parent.lower() in _UNKNOWN_VALUES else parent for parent in (father, mother)]
    if sex.lower() not in _IS_MALE_OR_UNKNOWN:
        cause = f"the sex is {sex!r}; expected 1 (male), 2 (female) or 0 (unknown)"
    elif phenotype.lower() not in _IS_AFFECTED_OR_UNKNOWN:
        cause = f"the phenotype is {phenotype!r}; expected 1 (unaffected), 2 (affected) or 0"
    elif not name:
        cause = "the sample column is empty"
    elif name in parents:
        cause = f"{name!r} is its own parent"
    elif parents[0] and parents[0] == parents[1]:
        cause = f"{father!r} is both father and mother"
    else:
        is_male = _IS_MALE_OR_UNKNOWN[sex.lower()]
        is_affected = _IS_AFFECTED_OR_UNKNOWN[phenotype.lower()]
        return _PedRow(line_number, family, name, parents[0], parents[1], is_male, is_affected)
    raise InputError(path, cause, line_number)
