"""Protein sequences and their per-residue evidence.

A site index addresses a residue in the concatenation of all proteins. Every per-site array has
MARGIN empty sites before the first protein and at least as many after the last, so a window around
any site can be read without a bounds check.
"""

from bisect import bisect_left
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mislens.arrays import (
    FloatArray,
    IntArray,
    IntervalIndex,
    find_run_starts,
    search_sorted,
    sort_unique,
)
from mislens.biology.residues import decode_residues
from mislens.reference.columns import (
    HOMOLOGS,
    MAMMALS,
    ColumnArrays,
    PackedAlignment,
)
from mislens.reference.counts import CountAlignment
from mislens.reference.store import ReferenceStore
from mislens.text_columns import TextColumn, split_table

MARGIN = 64


class Domain(NamedTuple):
    """A Pfam entry: a row of evidence/pfam.tsv."""

    accession: str
    name: str
    type: str
    clan: str
    description: str


class DomainRegion(NamedTuple):
    """A domain's interval in a protein, 0-based and half-open."""

    start: int
    end: int
    domain: Domain


class Proteins:
    """The distinct protein sequences. Several transcripts may encode the same one."""

    def __init__(self, store: ReferenceStore) -> None:
        self._store = store
        self.length = store.load_array("evidence/lengths").astype(np.int64)
        self.start = MARGIN + np.cumsum(self.length) - self.length
        self.residues = store.map_array("evidence/residues")
        self.mammals = PackedAlignment.from_store(store, MAMMALS)
        self.homologs = PackedAlignment.from_store(store, HOMOLOGS)
        # Format 1 has no vertebrates or invertebrates, and neither has a build without a source.
        self.has_orthologs = "evidence/vertebrates_heads.npy" in store.files
        self.vertebrates = self._load_counts("vertebrates")
        self.invertebrates = self._load_counts("invertebrates")
        self.structure = store.map_array("evidence/structure")
        # Codes have shape (stage, site), and codebooks (stage, reference residue, code, 20).
        self.profile_codes = store.map_array("evidence/profile_codes")
        codebooks = store.load_array("evidence/profile_codebooks")
        self.codebooks: FloatArray = codebooks.astype(np.float32)
        self.scales: FloatArray = store.load_array("evidence/scales")
        regions = store.load_array("evidence/pfam_regions")
        self._region_start, self._region_end, self._region_domain_index = regions
        self._sequences_by_length: dict[int, dict[str, int]] = {}

    def __len__(self) -> int:
        return len(self.length)

    def get_protein_index(self, site_index: IntArray) -> IntArray:
        """Return the protein that contains each site."""
        return search_sorted(self.start, site_index, "right") - 1

    def get_site_slice(self, protein_index: int) -> slice:
        start = self.start[protein_index]
        return slice(start, start + self.length[protein_index])

    def get_sequence(self, protein_index: int) -> str:
        return decode_residues(self.residues[self.get_site_slice(protein_index)])

    def find_sequence(self, sequence: str) -> int | None:
        """Return the index of the protein that has `sequence`, if there is one."""
        length = len(sequence)
        if length not in self._sequences_by_length:
            indexes = np.flatnonzero(self.length == length).tolist()
            self._sequences_by_length[length] = {self.get_sequence(row): row for row in indexes}
        return self._sequences_by_length[length].get(sequence)

    def count_species(self, site_index: IntArray) -> FloatArray:
        """Count the mammals, other vertebrates and invertebrates that are aligned at each site."""
        depth = self.mammals.get_depths(site_index) + self.vertebrates.get_depths(site_index)
        return depth + self.invertebrates.get_depths(site_index)

    def find_domains(self, site_index: IntArray) -> tuple[IntArray, IntArray]:
        """Return all overlaps, as indexes into `site_index` and indexes into `domains`."""
        row_index, region_index = self._region_intervals.find_containing(site_index)
        return row_index, self._region_domain_index[region_index]

    def get_domain_regions(self, protein_index: int) -> list[DomainRegion]:
        offset, regions = int(self.start[protein_index]), self._sorted_regions
        first = bisect_left(regions, (offset,))
        last = bisect_left(regions, (offset + int(self.length[protein_index]),), first)
        return sorted(
            DomainRegion(start - offset, end - offset, self.domains[domain_index])
            for start, end, domain_index in regions[first:last]
        )

    def find_domain_regions(self, site_index: IntArray) -> list[DomainRegion]:
        """Return the regions that contain any of the sites, as intervals of `site_index` rows."""
        row_index, region_index = self._region_intervals.find_containing(site_index)
        order = np.argsort(region_index, kind="stable")
        row_index, region_index = row_index[order], region_index[order]
        run_starts = find_run_starts(region_index)
        regions = zip(
            np.minimum.reduceat(row_index, run_starts).tolist(),
            (np.maximum.reduceat(row_index, run_starts) + 1).tolist(),
            self._region_domain_index[region_index[run_starts]].tolist(),
            strict=True,
        )
        return sorted(
            DomainRegion(start, end, self.domains[domain_index])
            for start, end, domain_index in regions
        )

    def get_log_probabilities(self, site_index: IntArray, ref_residues: IntArray) -> FloatArray:
        """Decode the language model's profile, shape (site, 20), by summing stage centroids."""
        first_stage, *later_stages = (
            codebook.reshape(-1, 20).take(256 * ref_residues + codes[site_index], axis=0)
            for codebook, codes in zip(self.codebooks, self.profile_codes, strict=True)
        )
        return sum(later_stages, first_stage)

    def _load_counts(self, name: str) -> CountAlignment:
        if self.has_orthologs:
            return CountAlignment(ColumnArrays.load(self._store, name))
        return CountAlignment(ColumnArrays.create_empty(len(self.residues)))

    @cached_property
    def junctions(self) -> IntArray:
        """Return `3 * site_index + codon_offset` of the first base after each intron, sorted.

        The first and last entries are sentinels.
        """
        end = 3 * len(self.residues)
        if "genes/junctions.npy" in self._store.files:
            stored = self._store.load_array("genes/junctions")
            return np.concatenate([[0], stored, [end]], dtype=stored.dtype, casting="unsafe")
        junctions = [np.array([0, end])]
        protein_index = self._store.load_array("genes/proteins")
        cds_length = 3 * (self.length[protein_index] + 1)
        cds_start = np.cumsum(cds_length) - cds_length
        for assembly in self._store.manifest["assemblies"]:
            base_index = self._store.load_array(f"genes/exons.{assembly}")[-1]
            transcript_index = np.searchsorted(cds_start, base_index, "right") - 1
            cds_offset = base_index - cds_start[transcript_index]
            protein_start = self.start[protein_index[transcript_index]]
            junctions.append((3 * protein_start + cds_offset)[cds_offset > 0])
        return sort_unique(np.concatenate(junctions))

    @cached_property
    def domains(self) -> list[Domain]:
        fields = (column.to_strings() for column in self.domain_fields.values())
        return list(map(Domain, *fields, strict=True))

    @cached_property
    def domain_fields(self) -> dict[str, TextColumn]:
        """Return each field of `domains` as a column, which is faster to build than the rows."""
        columns = split_table(self._store.read_bytes("evidence/pfam.tsv"), len(Domain._fields))
        return {name: column[1:] for name, column in zip(Domain._fields, columns, strict=True)}

    @cached_property
    def summaries(self) -> FloatArray:
        """Return the statistics of `features.summaries`, with shape (statistic, protein)."""
        return self._store.load_array("evidence/summaries")

    @cached_property
    def _sorted_regions(self) -> list[tuple[int, ...]]:
        """Return each region's start site, end site and domain index."""
        columns = self._region_start, self._region_end, self._region_domain_index
        return sorted(zip(*(column.tolist() for column in columns), strict=True))

    @cached_property
    def _region_intervals(self) -> IntervalIndex:
        return IntervalIndex(self._region_start, self._region_end)
