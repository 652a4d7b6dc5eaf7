"""The alignment of transcripts to Swiss-Prot, stored as runs of identical residues."""

from typing import NamedTuple

import numpy as np

from mislens.arrays import BoolArray, IntArray, search_sorted


class UniprotRuns(NamedTuple):
    """The rows of genes/uniprot.npy. Runs are sorted, disjoint and within one transcript."""

    first_codon: IntArray
    length: IntArray
    first_position: IntArray  # 1-based, in the Swiss-Prot protein

    def get_position(self, codon_index: IntArray) -> IntArray:
        """Return each codon's 1-based Swiss-Prot position, or 0 outside the runs."""
        if not len(self.length):
            return np.zeros(len(codon_index), np.int64)
        run_index = self._find_run(codon_index)
        offset = codon_index - self.first_codon[run_index]
        inside_mask = (offset >= 0) & (offset < self.length[run_index])
        return (self.first_position[run_index] + offset) * inside_mask

    def is_substituted(self, codon_index: IntArray, transcript_starts: IntArray) -> BoolArray:
        """Return whether each codon is between two runs, in a gap as long as Swiss-Prot's.

        `transcript_starts` is the sorted first codon index of each transcript.
        """
        substituted_mask = np.zeros(len(codon_index), bool)
        if not len(self.length):
            return substituted_mask
        run_index = self._find_run(codon_index)
        gap_mask = codon_index >= self.first_codon[run_index] + self.length[run_index]
        rows = np.flatnonzero(gap_mask & (run_index + 1 < len(self.length)))
        flank_index = run_index[rows] + np.array([[0], [1]])
        diagonal = self.first_position[flank_index] - self.first_codon[flank_index]
        transcript = np.searchsorted(transcript_starts, self.first_codon[flank_index], "right")
        substituted_mask[rows] = (diagonal[0] == diagonal[1]) & (transcript[0] == transcript[1])
        return substituted_mask

    def _find_run(self, codon_index: IntArray) -> IntArray:
        """Return the last run that starts at or before each codon, or else run 0."""
        return np.maximum(search_sorted(self.first_codon, codon_index, "right") - 1, 0)
