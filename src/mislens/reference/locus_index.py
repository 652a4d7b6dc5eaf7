"""An index of genomic intervals that is built one chromosome at a time, on first use."""

from collections.abc import Iterator

import numpy as np

from mislens.arrays import BoolArray, IntArray, IntervalIndex, find_run_starts, sort_unique
from mislens.biology import genome


class LocusIndex:
    """Answers as an `IntervalIndex` of loci does. Each interval has a 1-based first position.

    Threads may share it without a lock: at worst, two of them index the same chromosome.
    """

    def __init__(self, chromosome: IntArray, position: IntArray, length: IntArray) -> None:
        self._chromosome, self._position, self._length = chromosome, position, length
        self._index_by_chromosome: dict[int, tuple[IntArray, IntervalIndex]] = {}

    def overlaps_any(self, starts: IntArray, ends: IntArray) -> BoolArray:
        """Return whether each half-open range, on the chromosome of its end, overlaps any."""
        overlap_mask = np.zeros(len(starts), bool)
        for rows, _, intervals in self._split_loci(ends):
            overlap_mask[rows] = intervals.overlaps_any(starts[rows], ends[rows])
        return overlap_mask

    def find_containing(self, loci: IntArray) -> tuple[IntArray, IntArray]:
        """Return (locus index, interval index) for every containment, sorted by locus index."""
        parts = [np.zeros((2, 0), np.intp)]
        for rows, interval_index, intervals in self._split_loci(loci):
            row_index, match_index = intervals.find_containing(loci[rows])
            parts.append(np.array([rows[row_index], interval_index[match_index]]))
        locus_index, interval_index = np.concatenate(parts, axis=1)
        order = np.argsort(locus_index, kind="stable")
        return locus_index[order], interval_index[order]

    def _split_loci(self, loci: IntArray) -> Iterator[tuple[IntArray, IntArray, IntervalIndex]]:
        """Yield each chromosome's indexes into `loci`, its interval indexes, and their index."""
        chromosomes = genome.get_chromosome(loci)
        for chromosome in sort_unique(chromosomes[find_run_starts(chromosomes)]).tolist():
            if chromosome not in self._index_by_chromosome:
                index = np.flatnonzero(self._chromosome == chromosome)
                start = genome.encode_locus(chromosome, self._position[index])
                intervals = IntervalIndex(start, start + self._length[index])
                self._index_by_chromosome[chromosome] = index, intervals
            yield np.flatnonzero(chromosomes == chromosome), *self._index_by_chromosome[chromosome]
