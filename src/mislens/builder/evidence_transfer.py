"""Matching of each residue of a query protein to a site of the base reference."""

import logging
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mislens.arrays import ByteArray, IntArray, expand_ranges, find_run_starts, view_windows
from mislens.biology.genome import encode_locus
from mislens.biology.residues import STOP, UNKNOWN, decode_residues, encode_residues
from mislens.builder.genes import GeneModel, Placement
from mislens.builder.residue_pairing import MIN_IDENTICAL_COUNT, pair_residues
from mislens.progress import track_progress
from mislens.reference import Reference
from mislens.reference.exons import NO_TRANSCRIPT

log = logging.getLogger(__name__)

# Marks an unmatched residue. Site 0 is in the margin, so it has no evidence.
NO_SITE = 0

# At or above this identity, two sequences count as one protein and mismatches are matched too.
_MIN_NEAR_IDENTITY = 0.9

_KMER_LENGTH = 12
_KMER_STRIDE = 8


class BaseMatches(NamedTuple):
    """The relation of a gene model's protein sequences to the base reference."""

    base: Reference | None
    site_index_by_protein: dict[str, IntArray]  # one base site per residue; empty without a base
    new_proteins: list[str]  # sequences with no identical protein in the base


def match_base_reference(gene_model: GeneModel, base: Reference | None) -> BaseMatches:
    """Match every distinct protein, using its first placement."""
    proteins = list(dict.fromkeys(transcript.protein for transcript in gene_model.transcripts))
    matches = BaseMatches(None, {}, proteins)
    if base:
        matcher = ResidueMatcher(base)
        first_placements = {
            placement.transcript.protein: (assembly, placement)
            for assembly, placements in reversed(gene_model.placements.items())
            for placement in reversed(placements)
        }
        site_index_by_protein = {
            protein: matcher.match_sites(protein, *first_placements.get(protein, ("", None)))
            for protein in track_progress(proteins, "proteins matched to the base reference")
        }
        new_proteins = [
            protein for protein in proteins if base.proteins.find_sequence(protein) is None
        ]
        matches = BaseMatches(base, site_index_by_protein, new_proteins)
    log.info(
        "%s proteins, of which %s are new", f"{len(proteins):,}", f"{len(matches.new_proteins):,}"
    )
    return matches


class ResidueMatcher:
    """Find the sites of `base` whose evidence applies to the residues of a query protein."""

    def __init__(self, base: Reference) -> None:
        self._base, self._proteins = base, base.proteins

    def match_sites(self, protein: str, assembly: str, placement: Placement | None) -> IntArray:
        """Return one site index, or NO_SITE, per residue.

        Match by identical sequence, else by shared codons and alignment of the gaps between them,
        else by alignment to a near-identical protein.
        """
        if (protein_index := self._proteins.find_sequence(protein)) is not None:
            return (self._proteins.start[protein_index] + np.arange(len(protein))).astype(np.int32)
        query, site_index = encode_residues(protein), np.full(len(protein), NO_SITE, np.int32)
        if placement and assembly in self._base.assemblies:
            self._match_shared_codons(query, site_index, assembly, placement)
        if site_index.any():
            self._align_gaps(query, site_index)
        else:
            self._align_near_identical(query, site_index)
        return site_index

    def _match_shared_codons(
        self, query: ByteArray, site_index: IntArray, assembly: str, placement: Placement
    ) -> None:
        """Fill `site_index` where a base transcript has an in-frame codon at the same locus."""
        exons, transcripts = self._base.get_exons(assembly), self._base.transcripts
        starts, ends = np.array(placement.spans[:: placement.strand]).T
        positions = expand_ranges(starts, ends + 1 - starts)[1][:: placement.strand]
        loci = encode_locus(placement.chromosome, positions[: 3 * len(query)].reshape(-1, 3))

        query_index, exon_index = exons.intervals.find_containing(loci[:, 1])
        base_index = exons.get_coding_base_index(exon_index, loci[query_index, 1])
        in_frame_mask = (base_index % 3 == 1) & (exons.strand[exon_index] == placement.strand)
        in_frame_mask &= exons.first_base[exon_index] != NO_TRANSCRIPT
        query_index, exon_index = query_index[in_frame_mask], exon_index[in_frame_mask]
        codon_index = base_index[in_frame_mask] // 3
        transcript_index = transcripts.get_transcript_index(codon_index)

        # A codon with a different residue matches only if all three of its loci are the same.
        target_residues = transcripts.read_codons(transcript_index, codon_index)[0]
        match_mask = target_residues == query[query_index]
        mismatch_index = np.flatnonzero(~match_mask & (target_residues != STOP))
        target_loci = exons.get_codon_loci(exon_index[mismatch_index], codon_index[mismatch_index])
        match_mask[mismatch_index] = (target_loci == loci[query_index[mismatch_index]]).all(axis=1)

        # The last assignment wins, so the transcript with the most shared codons is sorted last.
        _, group_index, shared_count = np.unique(
            transcript_index, return_inverse=True, return_counts=True
        )
        order = np.lexsort((transcript_index, shared_count[group_index]))
        order = order[match_mask[order]]
        site_index[query_index[order]] = transcripts.get_site_index(
            transcript_index[order], codon_index[order]
        )

        # More than 3 mismatches in 11 residues indicate a misplaced exon in one gene model.
        matched_residues = self._proteins.residues[site_index]
        mismatch_mask = (matched_residues != query) & (matched_residues != UNKNOWN)
        if mismatch_mask.any():
            site_index[np.convolve(mismatch_mask, np.ones(11))[5:-5] > 3] = NO_SITE

    def _align_gaps(self, query: ByteArray, site_index: IntArray) -> None:
        """Align each unmatched run to the primary target's residues between its flanking sites."""
        run_starts = find_run_starts(site_index == NO_SITE).tolist()
        gaps = [
            (start, end)
            for start, end in zip(run_starts, [*run_starts[1:], len(site_index)], strict=True)
            if site_index[start] == NO_SITE and end - start >= MIN_IDENTICAL_COUNT
        ]
        if not gaps:
            return
        target = self._find_primary_target(site_index[site_index != NO_SITE])
        target_mask = (site_index >= target.start) & (site_index < target.stop)
        for start, end in gaps:
            target_start = site_index[:start][target_mask[:start]].max(initial=target.start - 1) + 1
            target_end = site_index[end:][target_mask[end:]].min(initial=target.stop)
            if target_end - target_start >= MIN_IDENTICAL_COUNT:
                query_index, target_site_index, _ = self._align_to_sites(
                    query[start:end], slice(target_start, target_end)
                )
                site_index[start + query_index] = target_site_index

    def _align_near_identical(self, query: ByteArray, site_index: IntArray) -> None:
        """Align to the protein with the most shared k-mers, if that covers half of `query`."""
        base_kmers, kmer_site_index = self._sorted_kmers
        query_kmers = _encode_kmers(query, 1)
        starts = np.searchsorted(base_kmers, query_kmers)
        ends = np.searchsorted(base_kmers, query_kmers, "right")
        hit_index = expand_ranges(starts, ends - starts)[1]
        if len(hit_index):
            target = self._find_primary_target(kmer_site_index[hit_index])
            query_index, target_site_index, is_near_identical = self._align_to_sites(query, target)
            if is_near_identical and 2 * len(query_index) >= len(query):
                site_index[query_index] = target_site_index

    def _find_primary_target(self, site_index: IntArray) -> slice:
        """Return the site range of the protein that contains most of `site_index`."""
        protein_index = find_most_common(self._proteins.get_protein_index(site_index))
        return self._proteins.get_site_slice(protein_index)

    def _align_to_sites(self, query: ByteArray, sites: slice) -> tuple[IntArray, IntArray, bool]:
        """Return the paired query indexes and site indexes, and whether they are near-identical."""
        target = self._proteins.residues[sites]
        query_index, target_index = pair_residues(decode_residues(query), decode_residues(target))
        identical_mask = query[query_index] == target[target_index]
        is_near_identical = bool(identical_mask.sum() >= _MIN_NEAR_IDENTITY * len(identical_mask))
        keep_mask = identical_mask | is_near_identical
        return query_index[keep_mask], sites.start + target_index[keep_mask], is_near_identical

    @cached_property
    def _sorted_kmers(self) -> tuple[IntArray, IntArray]:
        """Return the base's k-mers at every _KMER_STRIDE sites, sorted, and their site indexes."""
        sequence = self._proteins.residues[:]
        kmers = _encode_kmers(sequence, _KMER_STRIDE)
        order = np.flatnonzero(sequence[: -_KMER_LENGTH + 1 : _KMER_STRIDE] != UNKNOWN)
        order = order[np.argsort(kmers[order])]
        return kmers[order], order * _KMER_STRIDE


def find_most_common(values: IntArray) -> int:
    """Return the mode of `values`; the lowest value wins a tie."""
    unique_values, value_count = np.unique(values, return_counts=True)
    return int(unique_values[value_count.argmax()])


def _encode_kmers(sequence: ByteArray, stride: int) -> IntArray:
    if len(sequence) < _KMER_LENGTH:
        return np.zeros(0, np.int64)
    return view_windows(sequence, _KMER_LENGTH)[::stride] @ 32 ** np.arange(_KMER_LENGTH)
