"""Match protein changes with the variants reported as pathogenic at their codons."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mislens.arrays import IntArray, expand_ranges, search_sorted, select_rows
from mislens.biology.residues import LETTERS, THREE_LETTERS, UNKNOWN
from mislens.io.paths import FilePath
from mislens.known.codon_changes import (
    NO_BASES,
    NO_KEY,
    describe_codon_changes,
    expand_codons,
    get_codon_keys,
    get_key_loci,
    pack_keys,
)
from mislens.known.store import open_known_store
from mislens.known.table import CLINVAR, SOURCES, CodonIndex, load_known_table
from mislens.mapping.protein_changes import ProteinChanges
from mislens.reference import Reference
from mislens.reference.exons import Exons
from mislens.text_columns import TextColumn, encode_unique, join_rows

RELATIONS = ("same_variant", "same_change", "same_residue")
SAME_VARIANT, SAME_CHANGE, SAME_RESIDUE = range(3)


class KnownMatches(NamedTuple):
    """Arrays of shape (match,), sorted by change, then relation, with ClinVar before UniProt."""

    change_index: IntArray
    relation: IntArray  # into RELATIONS
    variant_index: IntArray
    codon_index: IntArray  # in the change's transcript


class ProteinVariants(NamedTuple):
    """Arrays of shape (variant,), sorted by position."""

    position: IntArray  # 1-based, in the transcript's protein
    variant_index: IntArray


class KnownRecord(NamedTuple):
    """A known variant. UniProt's have no review status or conditions."""

    source: str
    id: str
    classification: str
    review_status: str
    conditions: tuple[str, ...]
    date: str  # of the list; empty if it has none
    ref: str  # one letter; X if the record is not known to change this residue alone
    alt: str  # one letter; X if unknown

    @property
    def url(self) -> str:
        """The record's page, or "" if `id` is not one of its source's."""
        if self.source != CLINVAR:
            return f"https://web.expasy.org/variant_pages/{self.id}.html"
        is_variation_id = self.id.isdecimal()
        return f"https://www.ncbi.nlm.nih.gov/clinvar/variation/{self.id}/" * is_variation_id

    def format_protein_change(self, position: int) -> str:
        """Format as p.Arg403Gln with a transcript's 1-based `position`; "" if `ref` is unknown."""
        if self.ref == "X":
            return ""
        return f"p.{THREE_LETTERS[self.ref]}{position}{THREE_LETTERS[self.alt]}"


class KnownVariants:
    """The embedded ClinVar and UniProt lists, or in their place the ClinVar VCF at `path`."""

    def __init__(self, reference: Reference, path: FilePath | None = None) -> None:
        self._reference = reference
        if path is None:
            self._table = load_known_table(open_known_store())
        else:
            from mislens.known.clinvar import read_clinvar
            from mislens.known.placement import create_clinvar_table

            self._table = create_clinvar_table(read_clinvar(Path(path)), reference)
        self.dates = self._table.dates
        self.checksum = self._table.checksum
        self._indexes: dict[str, CodonIndex | None] = {}

    def match_changes(self, changes: ProteinChanges) -> KnownMatches:
        """Find the known variants at the codons of `changes`, on any transcript or assembly."""
        change_index, codon_index = expand_codons(changes)
        row_index, variant_index = self._find_variants(codon_index)
        change_index, codon_index = change_index[row_index], codon_index[row_index]
        query = describe_codon_changes(changes, change_index, codon_index)
        known = self._table.codon_changes[variant_index]

        residue_mask = (query["ref"] == known["ref"]) & (known["ref"] != UNKNOWN)
        change_mask = residue_mask & (query["alt"] == known["alt"]) & (known["alt"] != UNKNOWN)
        variant_mask = (query["bases"] == known["bases"]) & (known["bases"] != NO_BASES)
        variant_mask |= change_mask & query["is_implied"] & known["is_implied"]
        relation = np.where(variant_mask, SAME_VARIANT, SAME_RESIDUE - change_mask)
        rows = np.flatnonzero(variant_mask | residue_mask)
        rows = rows[np.lexsort((variant_index[rows], relation[rows], change_index[rows]))]
        return select_rows(KnownMatches(change_index, relation, variant_index, codon_index), rows)

    def encode_matches(self, matches: KnownMatches, change_count: int) -> TextColumn:
        """Format each change's matches as in MISLENS_KNOWN; "" where there is none."""
        keys = matches.variant_index.astype(np.int64) << 2 | matches.relation
        labels = encode_unique(keys, self._format_match)
        return join_rows(labels, matches.change_index, change_count, "&")

    def get_record(self, variant_index: int) -> KnownRecord:
        source_index, description_index = self._table.records[variant_index].item()
        _, ref, alt, _ = self._table.codon_changes[variant_index].item()
        classification, status, conditions = self._descriptions[description_index].split("\t")
        return KnownRecord(
            source=SOURCES[source_index],
            id=self._table.ids[variant_index].decode(),
            classification=classification,
            review_status=status,
            conditions=tuple(filter(None, conditions.split("|"))),
            date=self.dates[SOURCES[source_index]],
            ref=LETTERS[ref],
            alt=LETTERS[alt],
        )

    def list_protein_variants(self, transcript_index: int) -> ProteinVariants:
        return self.list_proteins_variants([transcript_index])[0]

    def list_proteins_variants(self, transcript_index: Sequence[int]) -> list[ProteinVariants]:
        """Return the known variants along each transcript, with one search of all their exons."""
        transcripts = self._reference.transcripts
        pending_mask = np.zeros(len(transcripts) + 1, bool)  # the last is for NO_TRANSCRIPT
        pending_mask[list(transcript_index)] = True
        parts = [np.zeros((2, 0), np.int64)]
        for assembly in self._reference.assemblies:
            if not pending_mask.any() or not (index := self._get_index(assembly)):
                continue
            exon_tables = [self._reference.get_exons(assembly)]
            isoform_index = transcripts.isoforms.select_assembly(
                assembly, np.flatnonzero(pending_mask)
            )
            if len(isoform_index):
                exon_tables.append(transcripts.isoforms.load_exons(isoform_index))
            for exons in exon_tables:
                exon_transcript = transcripts.get_transcript_index(exons.first_base // 3)
                exon_index = np.flatnonzero(pending_mask[exon_transcript])
                parts.append(np.array(_search_exons(index, exons, exon_index)))
                pending_mask[exon_transcript] = False
        codon_index, variant_index = np.concatenate(parts, axis=1)
        order = np.lexsort((variant_index, codon_index))
        codon_index, variant_index = codon_index[order], variant_index[order]
        starts, ends = (
            transcripts.first_codon[np.array(transcript_index, np.intp) + step] for step in (0, 1)
        )
        bounds = (np.searchsorted(codon_index, limits).tolist() for limits in (starts, ends))
        return [
            ProteinVariants(codon_index[first:last] - (start - 1), variant_index[first:last])
            for start, first, last in zip(starts.tolist(), *bounds, strict=True)
        ]

    def _find_variants(self, codon_index: IntArray) -> tuple[IntArray, IntArray]:
        """Return (row index, variant index) for the variants at each codon, sorted by row."""
        pending_rows = np.arange(len(codon_index))
        parts = [np.zeros((2, 0), np.intp)]
        for assembly in self._reference.assemblies:
            if not len(pending_rows) or not (index := self._get_index(assembly)):
                continue
            keys = get_codon_keys(self._reference, assembly, codon_index[pending_rows])
            starts = search_sorted(index.keys, keys, "left")
            ends = search_sorted(index.keys, keys, "right")
            key_index, sorted_index = expand_ranges(starts, ends - starts)
            parts.append(np.array([pending_rows[key_index], index.variant_index[sorted_index]]))
            pending_rows = pending_rows[keys == NO_KEY]
        row_index, variant_index = np.concatenate(parts, axis=1)
        order = np.argsort(row_index, kind="stable")
        return row_index[order], variant_index[order]

    def _get_index(self, assembly: str) -> CodonIndex | None:
        if assembly not in self._indexes:
            self._indexes[assembly] = self._table.get_index(assembly)
        return self._indexes[assembly]

    def _format_match(self, key: int) -> str:
        source = SOURCES[self._table.records[key >> 2]["source_index"]]
        return f"{RELATIONS[key & 3]}:{source}:{self._table.ids[key >> 2].decode()}"

    @cached_property
    def _descriptions(self) -> Sequence[str]:
        return self._table.get_descriptions()


def _search_exons(
    index: CodonIndex, exons: Exons, exon_index: IntArray
) -> tuple[IntArray, IntArray]:
    """Return the codon index and variant index of the variants that are in frame in some exons."""
    start = exons.start[exon_index]
    first, last = (
        np.searchsorted(index.keys, pack_keys(locus, 1))
        for locus in (start, start + exons.length[exon_index])
    )
    row_index, sorted_index = expand_ranges(first, last - first)
    exon_index, keys = exon_index[row_index], index.keys[sorted_index]
    locus = get_key_loci(keys)
    codon_index, offset = np.divmod(exons.get_coding_base_index(exon_index, locus), 3)
    mask = (offset == 1) & (keys == pack_keys(locus, exons.strand[exon_index]))
    return codon_index[mask], index.variant_index[sorted_index[mask]]
