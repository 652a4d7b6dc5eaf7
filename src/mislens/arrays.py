"""Array type aliases, and vectorized operations that several stages share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

type Array = NDArray[Any]
type BoolArray = NDArray[np.bool_]
type IntArray = NDArray[np.integer[Any]]
type FloatArray = NDArray[np.floating[Any]]
type ByteArray = NDArray[np.uint8]


def expand_ranges(starts: IntArray, counts: IntArray) -> tuple[IntArray, IntArray]:
    """Concatenate `range(start, start + count)`; return each element's range index and value."""
    range_index = np.repeat(np.arange(len(counts)), counts)
    offsets = starts - (np.cumsum(counts, dtype=np.int64) - counts)
    return range_index, np.arange(len(range_index)) + offsets[range_index]


def find_run_starts(*keys: Array) -> IntArray:
    """Return the first index of each run of rows that are equal in all `keys`."""
    start_mask = np.zeros(len(keys[0]), bool)
    start_mask[:1] = True
    for key in keys:
        start_mask[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(start_mask)


def sort_unique(values: IntArray) -> IntArray:
    """Return the sorted unique values. `np.unique` hashes here, which is slower than sorting."""
    sorted_values = np.sort(values)
    return sorted_values[find_run_starts(sorted_values)]


def search_sorted(table: IntArray, values: IntArray, side: Literal["left", "right"]) -> IntArray:
    """Do as `np.searchsorted` does, only within the part of `table` that `values` span.

    That is several times faster for sorted input. `values` must fit in the dtype of `table`.
    """
    if not values.size:
        return np.zeros(values.shape, np.intp)
    values = values.astype(table.dtype, copy=False)  # otherwise numpy converts the table
    first, last = table.searchsorted(np.array([values.min(), values.max()]), side)
    return table[first:last].searchsorted(values, side) + first


def is_member(values: IntArray, members: IntArray) -> BoolArray:
    """Test membership as `np.isin` does, without the slow import of its first call."""
    if not len(members):
        return np.zeros(np.shape(values), bool)
    members = np.sort(members)
    member_mask: BoolArray = members.take(np.searchsorted(members, values), mode="clip") == values
    return member_mask


def merge_intervals(starts: IntArray, ends: IntArray) -> tuple[IntArray, IntArray]:
    """Sort half-open intervals, and merge those that overlap or are adjacent."""
    starts, ends = np.sort(starts), np.sort(ends)
    gap_mask = starts[1:] > ends[:-1]
    return starts[np.append(True, gap_mask)], ends[np.append(gap_mask, True)]


def view_windows(values: Array, width: int) -> Array:
    """Return a view of a contiguous vector in which row i is `values[i : i + width]`."""
    shape = (len(values) - width + 1, width)
    return np.ndarray(shape, values.dtype, values.data, strides=values.strides * 2)


def select_rows[Table: tuple[Any, ...]](table: Table, rows: Array | slice) -> Table:
    """Index every array of a named tuple with `rows`."""
    if isinstance(rows, np.ndarray) and rows.dtype == bool:
        rows = np.flatnonzero(rows)  # otherwise numpy scans the mask for each column
    return type(table)(*(_take_rows(column, rows) for column in table))


def _take_rows(values: Array, rows: Array | slice) -> Array:
    """Return `values[rows]`. For the rows of a matrix, `take` is three times faster."""
    if isinstance(rows, np.ndarray) and isinstance(values, np.ndarray) and values.ndim == 2:
        return values.take(rows, axis=0)
    return values[rows]


def concatenate_tables[Table: tuple[Any, ...]](tables: Sequence[Table]) -> Table:
    """Concatenate named tuples of arrays, field by field. A single table is not copied."""
    if len(tables) == 1:
        return tables[0]
    return type(tables[0])(*map(np.concatenate, zip(*tables, strict=True)))


class IntervalIndex:
    """Half-open intervals, which may overlap, indexed for batches of queries."""

    def __init__(self, starts: IntArray, ends: IntArray) -> None:
        self._order = np.argsort(starts, kind="stable")
        self._starts = starts.take(self._order).astype(np.int64, copy=False)
        self._unsorted_ends = ends
        self._max_ends = ends.take(self._order).astype(np.int64, copy=False)
        np.maximum.accumulate(self._max_ends, out=self._max_ends)

    def overlaps_any(self, starts: IntArray, ends: IntArray) -> BoolArray:
        """Return whether each half-open query interval overlaps any interval."""
        if not len(self._starts):
            return np.zeros(len(starts), bool)
        first_index = search_sorted(self._max_ends, starts, "right")
        first_start = self._starts.take(first_index, mode="clip")
        return (first_index < len(self._starts)) & (first_start < ends)

    def find_containing(self, points: IntArray) -> tuple[IntArray, IntArray]:
        """Return (point index, interval index) for every containment, sorted by point index."""
        first_index = search_sorted(self._max_ends, points, "right")
        candidate_count = search_sorted(self._starts, points, "right") - first_index
        point_index, sorted_index = expand_ranges(first_index, candidate_count)
        interval_index = self._order[sorted_index]
        inside_mask = self._unsorted_ends[interval_index] > points[point_index]
        return point_index[inside_mask], interval_index[inside_mask]
