"""Readings: the protein changes that a written change may mean."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from mislens.arrays import Array, IntArray
from mislens.mapping.protein_changes import ProteinChanges, concatenate_changes
from mislens.queries.query_types import Diagnostic


class Readings(NamedTuple):
    """One row for each reading and transcript. `changes.allele_index` is the query's index.

    The rows of a query that have one `reading_index` are one allele on overlapping transcripts.
    """

    changes: ProteinChanges
    origin: IntArray  # an `Origin`
    reading_index: IntArray  # a lower one is preferred

    def select(self, rows: Array) -> Self:
        return type(self)(self.changes.select(rows), self.origin[rows], self.reading_index[rows])

    def renumber(self, query_index: IntArray) -> Self:
        """Replace each query index i by `query_index[i]`."""
        allele_index = query_index[self.changes.allele_index]
        return self._replace(changes=replace(self.changes, allele_index=allele_index))


class ReadingResults(NamedTuple):
    readings: Readings
    failures: dict[int, Diagnostic]  # by query index: why the documented reading doesn't fit


def create_empty_readings() -> Readings:
    empty = np.zeros(0, np.int64)
    return Readings(ProteinChanges(empty, empty, empty, empty, empty, empty, []), empty, empty)


def concatenate_readings(parts: Sequence[Readings]) -> Readings:
    changes, origins, reading_indexes = zip(*parts, strict=True)
    return Readings(
        concatenate_changes(changes), np.concatenate(origins), np.concatenate(reading_indexes)
    )
