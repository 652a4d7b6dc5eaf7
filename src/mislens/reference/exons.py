"""Conversion between genomic loci and coding bases on one assembly."""

from functools import cached_property

import numpy as np

from mislens.arrays import IntArray, search_sorted
from mislens.biology.genome import POSITION_MASK, encode_locus
from mislens.reference.locus_index import LocusIndex

NO_TRANSCRIPT = -1


class Exons:
    """The coding parts of exons, stop codons included, in 5' to 3' order within each transcript.

    `table` has shape (5, exon): chromosome index, lowest 1-based position, length, strand (1 or -1)
    and the coding base index of the 5' end. A coding base index is `3 * codon_index + offset`, with
    the codon indexes of `Transcripts`. In format 1, it is NO_TRANSCRIPT for a missing gene.
    """

    def __init__(self, table: IntArray) -> None:
        self.chromosome, self._position, self.length, self.strand, self.first_base = table
        self.intervals = LocusIndex(self.chromosome, self._position, self.length)

    @cached_property
    def start(self) -> IntArray:
        """Return each exon's lowest locus."""
        return encode_locus(self.chromosome, self._position)

    def get_coding_base_index(self, exon_index: IntArray, locus: IntArray) -> IntArray:
        """Return the coding base index of each locus, which must lie within its exon."""
        offset = self._orient_offset(
            exon_index, (locus & POSITION_MASK) - self._position[exon_index]
        )
        return self.first_base[exon_index] + offset

    def get_genomic_loci(self, base_index: IntArray) -> tuple[IntArray, IntArray]:
        """Return each coding base's locus and strand; both are 0 if it is not on this assembly."""
        order, sorted_bases = self._sorted_first_bases
        last_index = search_sorted(sorted_bases, base_index, "right") - 1
        row_index = np.flatnonzero(last_index >= 0)
        # Of equal first bases, take the first exon: the one on X, not its copy on Y.
        first_base = sorted_bases[last_index[row_index]]
        exon_index = order[search_sorted(sorted_bases, first_base, "left")]
        inside_mask = base_index[row_index] < self.first_base[exon_index] + self.length[exon_index]
        inside_mask &= first_base != NO_TRANSCRIPT
        row_index, exon_index = row_index[inside_mask], exon_index[inside_mask]
        locus, strand = np.zeros((2, len(base_index)), np.int64)
        locus[row_index] = self.get_loci(exon_index, base_index[row_index])
        strand[row_index] = self.strand[exon_index]
        return locus, strand

    def get_codon_loci(self, exon_index: IntArray, codon_index: IntArray) -> IntArray:
        """Return loci of shape (codon, 3), given an exon that contains any base of each codon."""
        strand = self.strand[exon_index]
        first_locus = self.get_loci(exon_index, 3 * codon_index)
        loci = np.stack([first_locus, first_locus + strand, first_locus + 2 * strand], axis=1)
        offset = 3 * codon_index - self.first_base[exon_index]
        split_index = np.flatnonzero((offset < 0) | (offset + 3 > self.length[exon_index]))
        base_index = 3 * codon_index[split_index, None] + np.arange(3)
        exon_index = np.repeat(exon_index[split_index, None], 3, axis=1)
        for _ in range(2):  # a codon can span three exons
            offset = base_index - self.first_base[exon_index]
            exon_index = exon_index + (offset >= self.length[exon_index]) - (offset < 0)
        loci[split_index] = self.get_loci(exon_index, base_index)
        return loci

    def get_loci(self, exon_index: IntArray, base_index: IntArray) -> IntArray:
        """Return the locus of each coding base, as if its exon continued past both ends."""
        offset = self._orient_offset(exon_index, base_index - self.first_base[exon_index])
        return encode_locus(self.chromosome[exon_index], self._position[exon_index]) + offset

    @cached_property
    def _sorted_first_bases(self) -> tuple[IntArray, IntArray]:
        """Return the exon indexes in the order of their first bases, and those bases."""
        order = np.argsort(self.first_base, kind="stable")
        return order, self.first_base.take(order)

    def _orient_offset(self, exon_index: IntArray, offset: IntArray) -> IntArray:
        """Convert an offset within an exon from genomic to transcript orientation, or back."""
        return np.where(self.strand[exon_index] > 0, offset, self.length[exon_index] - 1 - offset)
