"""Numeric predictions, by protein change and by allele."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mislens.arrays import Array, BoolArray, FloatArray, IntArray, find_run_starts
from mislens.known.variants import KnownMatches
from mislens.mapping.protein_changes import ProteinChanges
from mislens.variants.substitutions import Substitutions

CLASSES = ("neutral", "disease")
NO_CLASS = NO_LEVEL = NO_ENTRY = -1


@dataclass(frozen=True)
class Predictions:
    """One row, an entry, for each change that may be missense or is joint, by allele and rank.

    Floats are NaN where `is_scored` is false.
    """

    changes: ProteinChanges
    substitutions: Substitutions  # the highest-scoring one of each entry
    is_scored: BoolArray
    is_headline: BoolArray  # true for at most one entry of each allele
    score: FloatArray
    svm: FloatArray
    nn: FloatArray
    sift: FloatArray
    logit: FloatArray
    baseline: FloatArray
    contributions: FloatArray  # shape (entry, reason), in the order of REASONS
    class_index: IntArray  # into CLASSES, or NO_CLASS
    level_index: IntArray  # into acmg.LEVELS, or NO_LEVEL
    known: KnownMatches

    def __len__(self) -> int:
        return len(self.changes)

    def select_headlines(self, allele_count: int) -> IntArray:
        """Return the index of each allele's headline entry, or NO_ENTRY."""
        rows = np.flatnonzero(self.is_headline)
        entry_index = np.full(allele_count, NO_ENTRY)
        entry_index[self.changes.allele_index[rows]] = rows
        return entry_index


@dataclass(frozen=True)
class AllelePredictions:
    """The entries of a batch, and the headline of each allele that has an entry or a flag."""

    entries: Predictions
    allele_index: IntArray
    entry_index: IntArray  # of the headline, or NO_ENTRY
    flags: IntArray
    translated_allele_index: IntArray  # alleles with a codon hit, missense or not; may repeat
    mismatched_allele_index: IntArray  # those of them whose REF contradicts the reference

    def get_headline_values(self, column: Array, missing: Any) -> Array:
        """Select each allele's value from a column of `entries`."""
        return select_entries(column, self.entry_index, missing)


def select_entries(column: Array, entry_index: IntArray, missing: Any) -> Array:
    """Index a column of entries, with `missing` for NO_ENTRY."""
    return np.append(column, np.array([missing], column.dtype))[entry_index]


def find_group_maxima(group_index: IntArray, values: FloatArray) -> IntArray:
    """Return the index of the first maximum in each run of `group_index`."""
    starts = find_run_starts(group_index)
    maxima = np.repeat(np.maximum.reduceat(values, starts), np.diff(starts, append=len(values)))
    rows = np.flatnonzero(values == maxima)
    return rows[find_run_starts(group_index[rows])]
