"""A run-length encoded byte array with constant-time random access."""

from functools import cached_property
from typing import Self

import numpy as np

from mislens.arrays import ByteArray, IntArray, find_run_starts
from mislens.reference.mapped_files import SiteArray

_WORD_BITS = 64


class RunLengthArray:
    """Bit `i % 64` of `start_bits[i // 64]` is set if a run starts at index i.

    An element's run is found by counting the set bits up to its index.
    """

    def __init__(self, start_bits: SiteArray, values: SiteArray) -> None:
        self.start_bits, self.values = start_bits, values

    @classmethod
    def encode(cls, array: ByteArray) -> Self:
        run_starts = find_run_starts(array)
        start_mask = np.zeros(len(array) + -len(array) % _WORD_BITS, bool)
        start_mask[run_starts] = True
        return cls(np.packbits(start_mask, bitorder="little").view("<u8"), array[run_starts])

    def __getitem__(self, index: IntArray) -> ByteArray:
        word_index = index // _WORD_BITS
        bit_index = index - _WORD_BITS * word_index
        later_bits = self.start_bits[word_index] >> bit_index.astype(np.uint64) >> 1
        return self.values[self._last_run_by_word[word_index] - np.bitwise_count(later_bits)]

    @cached_property
    def _last_run_by_word(self) -> IntArray:
        run_count = np.bitwise_count(self.start_bits).astype(np.int32)
        run_count[:1] -= 1
        return np.cumsum(run_count, dtype=np.int32, out=run_count)
