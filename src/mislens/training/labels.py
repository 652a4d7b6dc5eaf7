"""Tables of labeled variants, in protein or genomic coordinates, resolved to substitutions."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mislens.arrays import (
    Array,
    BoolArray,
    FloatArray,
    IntArray,
    concatenate_tables,
    find_run_starts,
    is_member,
    select_rows,
)
from mislens.assembly.detection import detect_list_assembly
from mislens.assembly.hints import get_option_hints
from mislens.biology.residues import BY_NAME
from mislens.errors import InputError
from mislens.io.tables import normalize_integer, read_table
from mislens.mapping.protein_changes import ProteinChanges
from mislens.queries.notation import GenomicQuery, ProteinQuery, Query
from mislens.queries.resolver import VariantResolver
from mislens.reference import Reference
from mislens.variants.flags import Flag
from mislens.variants.substitutions import Substitutions

log = logging.getLogger(__name__)

PROTEIN_COLUMNS = ("uniprot", "position", "ref_aa", "alt_aa")
GENOME_COLUMNS = ("chrom", "pos", "ref", "alt")

_LABEL_VALUES = {"1": 1, "disease": 1, "pathogenic": 1, "0": 0, "neutral": 0, "benign": 0}
_MISSING_VALUES = ("", ".", "-", "na", "n/a", "#n/a", "null")
_MAX_POSITION_DIGITS = 9
# These flags leave no doubt about the substitution.
_CONTEXT_FLAGS = Flag.SPLICE_REGION | Flag.UNIPROT_MISMATCH
_BASES = re.compile(r"[ACGTNRYSWKMBDHV]+")
_SYMBOL = re.compile(r"[<\[\]*.]")


class ResolvedRows(NamedTuple):
    """The rows of a table that resolve to one exact missense change each."""

    row_index: IntArray
    transcript_index: IntArray
    site_index: IntArray
    ref: IntArray
    alt: IntArray

    @property
    def substitutions(self) -> Substitutions:
        return Substitutions(self.site_index, self.ref, self.alt)


class Examples(NamedTuple):
    """Distinct substitutions to train on. `label` is 1 for disease and 0 for neutral."""

    site_index: IntArray
    ref: IntArray
    alt: IntArray
    label: IntArray
    family: Array

    @property
    def substitutions(self) -> Substitutions:
        return Substitutions(self.site_index, self.ref, self.alt)


class LabelTable:
    """A table with PROTEIN_COLUMNS or GENOME_COLUMNS, and `value_column` unless it is None."""

    def __init__(self, path: Path, value_column: str | None = "label") -> None:
        self.path = path
        value_columns = [value_column] if value_column else []
        layouts = [*PROTEIN_COLUMNS, *value_columns], [*GENOME_COLUMNS, *value_columns]
        numbered_rows = list(read_table(path, *layouts))
        if not numbered_rows:
            raise InputError(path, "the table has no rows")
        self._line_numbers = [line_number for line_number, _ in numbered_rows]
        self.rows = [row for _, row in numbered_rows]

    def parse_labels(self) -> IntArray:
        texts = [normalize_integer(row["label"]) for row in self.rows]
        for row_index, text in enumerate(texts):
            if text.lower() not in _LABEL_VALUES:
                raise self._create_error(row_index, f"the label is {text!r}, not 0 or 1")
        return np.array([_LABEL_VALUES[text.lower()] for text in texts])

    def parse_numbers(self, column: str) -> FloatArray:
        """Parse a numeric column, with NaN for a missing value."""
        if column.lower() not in self.rows[0]:
            raise InputError(self.path, f"there is no column named {column}")
        values = []
        for row_index, row in enumerate(self.rows):
            text = row[column.lower()]
            try:
                is_missing = text.lower() in _MISSING_VALUES
                values.append(np.nan if is_missing else float(text.replace(",", ".")))
            except ValueError:
                raise self._create_error(row_index, f"{column} is {text!r}, not a number") from None
        return np.array(values)

    def resolve_rows(self, reference: Reference, assembly: str | None) -> ResolvedRows:
        """Resolve each row by its Swiss-Prot position, or else by its genomic allele.

        If `assembly` is None, it is detected from the REF bases.
        """
        protein_queries, genomic_queries = (
            self._parse_protein_queries(),
            self._parse_genomic_queries(),
        )
        alleles = [query for _, query in genomic_queries]
        assembly = detect_list_assembly(
            reference, get_option_hints(assembly), str(self.path), alleles
        )
        numbered_queries: list[tuple[int, Query]] = [*protein_queries, *genomic_queries]
        row_by_query = np.array([row_index for row_index, _ in numbered_queries], np.intp)
        resolved = VariantResolver(reference).resolve_queries(
            [query for _, query in numbered_queries], assembly
        )
        changes = _select_exact_changes(resolved.changes, reference)
        change_index, substitutions = changes.list_substitutions(reference.transcripts)
        query_index = changes.allele_index[change_index]
        rows = ResolvedRows(
            row_by_query[query_index], changes.transcript_index[change_index], *substitutions
        )
        # Keep each row's first resolved query; protein queries precede genomic ones.
        rows = select_rows(rows, np.argsort(query_index, kind="stable"))
        rows = select_rows(rows, np.unique(rows.row_index, return_index=True)[1])
        log.info(
            "%s: %d of %d rows are missense changes in the reference",
            self.path,
            len(rows.row_index),
            len(self.rows),
        )
        if not len(rows.row_index):
            raise InputError(self.path, "no row is a missense change in the reference")
        return rows

    def _parse_protein_queries(self) -> list[tuple[int, ProteinQuery]]:
        """Return (row index, query) pairs. Rows with a stop or an unknown residue are skipped."""
        queries = []
        for row_index, row in enumerate(self.rows):
            if all(map(row.get, PROTEIN_COLUMNS)):
                position = self._parse_position(row_index, "position")
                ref, alt = (
                    BY_NAME.get(row[column].upper(), "X") for column in ("ref_aa", "alt_aa")
                )
                if ref not in "X*" and alt not in "X*":
                    queries.append(
                        (row_index, ProteinQuery(row["uniprot"].upper(), position, ref, alt))
                    )
        return queries

    def _parse_genomic_queries(self) -> list[tuple[int, GenomicQuery]]:
        """Return a (row index, query) pair per ALT allele. Symbolic alleles are skipped."""
        queries = []
        for row_index, row in enumerate(self.rows):
            if not all(map(row.get, GENOME_COLUMNS)):
                continue
            position, ref = self._parse_position(row_index, "pos"), row["ref"].upper()
            if not _BASES.fullmatch(ref):
                raise self._create_error(row_index, "REF is not a sequence of bases")
            for alt in row["alt"].upper().split(","):
                if _BASES.fullmatch(alt):
                    queries.append((row_index, GenomicQuery(row["chrom"], position, ref, alt)))
                elif not _SYMBOL.search(alt):
                    raise self._create_error(
                        row_index, "ALT is neither bases nor a symbolic allele"
                    )
        return queries

    def _parse_position(self, row_index: int, column: str) -> int:
        text = normalize_integer(self.rows[row_index][column])
        if not text.isdecimal() or len(text) > _MAX_POSITION_DIGITS:
            raise self._create_error(row_index, f"{column} is {text!r}, not a position")
        return int(text)

    def _create_error(self, row_index: int, cause: str) -> InputError:
        return InputError(self.path, cause, self._line_numbers[row_index])


def _select_exact_changes(changes: ProteinChanges, reference: Reference) -> ProteinChanges:
    """Keep each query's missense change on its top-ranked transcript, if the change is certain."""
    missense_mask = changes.map_consequences(lambda change: bool(change.missense), bool)
    changes = changes.select(missense_mask & (changes.flags | _CONTEXT_FLAGS == _CONTEXT_FLAGS))
    order = np.argsort(reference.transcripts.rank[changes.transcript_index], kind="stable")
    return changes.select(order[np.unique(changes.allele_index[order], return_index=True)[1]])


def get_families(reference: Reference, transcript_index: IntArray) -> Array:
    """Return the name of each transcript's protein family."""
    return np.array([names.family for names in reference.transcripts.all_names])[transcript_index]


def find_common_examples(examples: Examples, path: Path | None, reference: Reference) -> BoolArray:
    """Return whether each example is a substitution of the table `path`, on either assembly."""
    if not path:
        return np.zeros(len(examples.label), bool)
    rows = LabelTable(path, value_column=None).resolve_rows(reference, assembly=None)
    example_keys, common_keys = (
        table.site_index.astype(np.int64) << 8 | table.alt for table in (examples, rows)
    )
    common_mask = is_member(example_keys, common_keys)
    log.info("%s: %d of the labeled variants are common", path, common_mask.sum())
    return common_mask


def read_examples(paths: Sequence[Path], reference: Reference, assembly: str) -> Examples:
    """Read label tables, merge duplicate substitutions and drop those with conflicting labels."""
    tables = []
    for path in paths:
        table = LabelTable(path)
        label, rows = table.parse_labels(), table.resolve_rows(reference, assembly)
        family = get_families(reference, rows.transcript_index)
        tables.append(Examples(*rows.substitutions, label[rows.row_index], family))
    examples = concatenate_tables(tables)
    examples = select_rows(
        examples, np.lexsort((examples.family, examples.alt, examples.site_index))
    )
    run_starts = find_run_starts(examples.site_index, examples.alt)
    min_label = np.minimum.reduceat(examples.label, run_starts)
    conflict_mask = min_label != np.maximum.reduceat(examples.label, run_starts)
    examples = select_rows(examples, run_starts[~conflict_mask])
    log.info(
        "%d distinct variants, %d of them disease; dropped %d with conflicting labels",
        len(examples.label),
        examples.label.sum(),
        conflict_mask.sum(),
    )
    return examples
