"""Tracking whether records are sorted, and the policy for relying on that."""

from enum import Enum, auto

import numpy as np

from mislens.arrays import BoolArray, IntArray, find_run_starts
from mislens.biology import genome


class SortPolicy(Enum):
    """When a `CodonBuffer` may close a codon before the end of the input."""

    ASSUME_SORTED = auto()  # as soon as the records have passed the codon's last base
    ASSUME_UNSORTED = auto()  # never, so memory grows with the input
    DETECT = auto()  # ASSUME_SORTED until the first out-of-order record, then ASSUME_UNSORTED


class SortOrderTracker:
    """Checks that records are grouped by chromosome, in any order, and sorted by position.

    Records on unplaced contigs may be in any order among themselves.
    """

    def __init__(self) -> None:
        self.is_sorted = True
        self._current_locus = -1
        self._finished_chromosomes: set[int] = set()

    def add_loci(self, locus: IntArray) -> None:
        """Advance over the loci of the next records."""
        locus = np.append(self._current_locus, locus)
        self._current_locus = int(locus[-1])
        chromosome = genome.get_chromosome(locus)
        placed_mask = chromosome != genome.OTHER_CONTIG

        run_start = find_run_starts(chromosome)
        run_chromosomes = chromosome[run_start[placed_mask[run_start]]].tolist()
        new_chromosomes = set(run_chromosomes) - self._finished_chromosomes
        self._finished_chromosomes |= set(run_chromosomes) - {int(chromosome[-1])}
        descending_mask = (np.diff(locus) < 0) & (np.diff(chromosome) == 0) & placed_mask[1:]
        if len(new_chromosomes) < len(run_chromosomes) or descending_mask.any():
            self.is_sorted = False

    def is_reachable(self, locus: IntArray) -> BoolArray:
        """Test whether each locus is on the current chromosome, at or after the last record."""
        current_chromosome = genome.get_chromosome(self._current_locus)
        return (locus >= self._current_locus) & (genome.get_chromosome(locus) == current_chromosome)
