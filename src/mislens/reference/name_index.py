"""A hash index of the names in a memory-mapped table, built without a Python object per name."""

from functools import cached_property

import numpy as np

from mislens.arrays import ByteArray, IntArray

_KEY_LENGTH = 8
_LOWERCASE_BITS = 0x2020_2020_2020_2020
_MULTIPLIER = 0x9E37_79B9_7F4A_7C15  # Fibonacci hashing: the high bits depend on all others
_INDEX_MASK = (1 << 32) - 1
_HASH_MASK = _INDEX_MASK << 32


class NameIndex:
    """Finds the fields `data[starts[i] : ends[i]]` that may equal a name.

    A name's key is the last eight bytes before any version, ignoring case, so callers must compare
    the fields that they get. A NUL byte ends a field.
    """

    def __init__(self, data: ByteArray, starts: IntArray, ends: IntArray) -> None:
        stops = np.flatnonzero((data == ord(".")) | (data == 0))
        stops = np.append(stops, np.array([len(data)]))
        ends = np.minimum(ends, stops[np.searchsorted(stops, starts)])
        field_index = np.flatnonzero(ends > starts)
        starts, ends = starts[field_index], ends[field_index]
        padded = np.concatenate([np.zeros(_KEY_LENGTH, np.uint8), data])
        # Element i is the little-endian integer of the eight bytes before `data[i]`.
        words = np.ndarray(len(data) + 1, "<u8", padded.data, strides=(1,))
        unused_bits = (8 * (_KEY_LENGTH - (ends - starts)).clip(min=0)).astype(np.uint64)
        keys = (words[ends] | np.uint64(_LOWERCASE_BITS)) >> unused_bits
        hashes = keys * np.uint64(_MULTIPLIER) & np.uint64(_HASH_MASK)
        self._entries = np.sort(hashes | field_index.astype(np.uint64))

    def find_candidates(self, name: str) -> list[int]:
        """Return the indexes of the fields that have the key of `name`, in ascending order."""
        suffix = name.partition(".")[0].encode(errors="replace")[-_KEY_LENGTH:]
        key = int.from_bytes(suffix, "little") | _LOWERCASE_BITS >> 8 * (_KEY_LENGTH - len(suffix))
        first_entry = key * _MULTIPLIER & _HASH_MASK
        start = self._entries.searchsorted(np.uint64(first_entry))
        end = self._entries.searchsorted(np.uint64(first_entry | _INDEX_MASK))
        return [entry & _INDEX_MASK for entry in self._entries[start:end].tolist()]


class NameTable:
    """A tab-separated table with a header line, whose rows are read and searched on demand."""

    def __init__(self, text: memoryview) -> None:
        self._text, self._data = text, np.frombuffer(text, np.uint8)
        self._line_ends = np.flatnonzero(self._data == ord("\n")).data  # items are Python ints
        self._column_count = text[: self._line_ends[0]].tobytes().count(b"\t") + 1

    def get_row(self, row_index: int) -> list[str]:
        line = self._text[self._line_ends[row_index] + 1 : self._line_ends[row_index + 1]]
        return str(line, "utf-8").split("\t")

    def get_lines(self, row_index: IntArray) -> list[memoryview]:
        """Return the text of each row, with its line feed."""
        starts, ends = (np.take(self._line_ends, [row_index, row_index + 1]) + 1).tolist()
        return [self._text[start:end] for start, end in zip(starts, ends, strict=True)]

    def find_candidate_rows(self, name: str) -> list[int]:
        """Return the sorted rows that may have `name` in a field, in any case and version."""
        return sorted({index // self._column_count for index in self._index.find_candidates(name)})

    @cached_property
    def _index(self) -> NameIndex:
        separators = np.flatnonzero((self._data == ord("\t")) | (self._data == ord("\n")))
        separators = separators[self._column_count - 1 :]
        return NameIndex(self._data, separators[:-1] + 1, separators[1:])
