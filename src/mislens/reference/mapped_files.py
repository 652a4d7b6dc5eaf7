"""Memory-mapped files whose blocks are verified by CRC-32 when they are first read."""

import io
import math
import mmap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.lib.mixins import NDArrayOperatorsMixin

from mislens.arrays import Array, IntArray, find_run_starts
from mislens.errors import InputError

BLOCK_SIZE = 1 << 16

# After this many bytes were verified, a file's pages are unmapped. Sorted input does not read them
# again, so resident memory stays bounded.
_MAX_RESIDENT_BYTES = 2 << 20
_MAX_HEADER_SIZE = 4096


def create_corruption_error(path: Path, defect: str) -> InputError:
    return InputError(
        path, f"this file {defect}, so the reference is damaged; install or build it again"
    )


def compute_block_checksums(path: Path) -> str:
    """Return the CRC-32 of each block of BLOCK_SIZE bytes, as 8 hexadecimal digits each."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(BLOCK_SIZE), b"")
        return "".join(f"{isal_zlib.crc32(block):08x}" for block in blocks)


class MappedFile:
    """A read-only memory map, with the expected CRC-32 of each block of `block_size` bytes.

    Threads may share it without a lock: at worst, two of them verify the same block.
    """

    def __init__(self, path: Path, block_size: int, checksums: IntArray) -> None:
        self._path, self._block_size, self._checksums = path, block_size, checksums
        with path.open("rb", buffering=0) as file:
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ, trackfd=False)
        self.unverified_bytes = memoryview(self._map)
        if len(checksums) != math.ceil(len(self._map) / block_size):
            raise create_corruption_error(path, "has the wrong number of checksums")
        self._pending_mask = np.ones(len(checksums), bool)
        self._resident_bytes = 0
        self.is_verified = False

    def read_range(self, start: int, stop: int) -> memoryview:
        """Verify and return the bytes from `start` to `stop`."""
        stop = min(stop, len(self._map))
        if not self.is_verified:
            first_block = start // self._block_size
            pending_mask = self._pending_mask[first_block : math.ceil(stop / self._block_size)]
            self._verify_blocks(first_block + pending_mask.nonzero()[0])
        return self.unverified_bytes[start:stop]

    def verify_offsets(self, byte_offsets: IntArray) -> None:
        """Verify the blocks that contain `byte_offsets`."""
        block_mask = np.zeros(len(self._checksums), bool)
        block_mask[byte_offsets // self._block_size] = True
        self._verify_blocks((block_mask & self._pending_mask).nonzero()[0])

    def _verify_blocks(self, block_index: IntArray) -> None:
        if not len(block_index):
            return
        if self._resident_bytes > _MAX_RESIDENT_BYTES:
            self._map.madvise(mmap.MADV_DONTNEED)
            self._resident_bytes = 0
        size = self._block_size
        # One call for each run of adjacent blocks lets other threads hold the GIL meanwhile.
        run_starts = find_run_starts(block_index - np.arange(len(block_index))).tolist()
        for first, end in pairwise([*run_starts, len(block_index)]):
            self._verify_run(int(block_index[first]), end - first)
        self._resident_bytes += len(block_index) * size
        if size > _MAX_RESIDENT_BYTES:  # most of so large a block may never be read
            self._map.madvise(mmap.MADV_DONTNEED)
        self._pending_mask[block_index] = False
        self.is_verified = not self._pending_mask.any()

    def _verify_run(self, first_block: int, block_count: int) -> None:
        size = self._block_size
        data = self.unverified_bytes[first_block * size :][: block_count * size]
        expected = 0
        for index, checksum in enumerate(self._checksums[first_block:][:block_count].tolist()):
            expected = isal_zlib.crc32_combine(
                expected, checksum, min(size, len(data) - index * size)
            )
        if isal_zlib.crc32(data) != expected:
            raise create_corruption_error(self._path, "has the wrong checksum")


class MappedArray(NDArrayOperatorsMixin):
    """A vector or matrix in a `MappedFile`. Every read first verifies the blocks that it touches.

    An integer or a slice as the first index of a matrix selects rows, and reads nothing yet.
    Operators and numpy functions read the whole array.
    """

    def __init__(self, file: MappedFile, values: Array, byte_offset: int) -> None:
        self._file, self._values, self._byte_offset = file, values, byte_offset
        self.shape, self.dtype = values.shape, values.dtype

    @classmethod
    def from_npy(cls, file: MappedFile) -> MappedArray:
        """Map an .npy file in C order, as `ReferenceWriter` writes them."""
        header = io.BytesIO(file.read_range(0, _MAX_HEADER_SIZE))
        np.lib.format.read_magic(header)
        shape, is_fortran_order, dtype = np.lib.format.read_array_header_1_0(header)
        assert not is_fortran_order
        values = np.frombuffer(file.unverified_bytes, dtype, math.prod(shape), header.tell())
        return cls(file, values.reshape(shape), header.tell())

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        self._file.read_range(self._byte_offset, self._byte_offset + self._values.nbytes)
        return np.array(self._values, dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        arrays = (np.asarray(item) if isinstance(item, MappedArray) else item for item in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __getitem__(self, key: Any) -> Any:
        if self._values.ndim == 1:
            self._verify_items(key)
            return self._values[key]
        row_key, *column_key = key if isinstance(key, tuple) else (key,)
        if isinstance(row_key, slice):
            rows = range(len(self))[row_key]
            return np.stack([np.asarray(self[row, *column_key]) for row in rows])
        row_offset = range(len(self))[row_key] * self._values.strides[0]
        row = MappedArray(self._file, self._values[row_key], self._byte_offset + row_offset)
        return row[column_key[0]] if column_key else row

    def read_rows(self, row_index: IntArray, width: int) -> Array:
        """Return rows of a vector that is reshaped to `width` columns."""
        self._verify_rows(row_index, width * self._values.itemsize)
        return self._values.reshape(-1, width).take(row_index, axis=0)

    def _verify_items(self, key: Any) -> None:
        item_size = self._values.itemsize
        if isinstance(key, slice):
            start, stop, step = key.indices(len(self))
            start, stop = (start, stop) if step > 0 else (stop + 1, start + 1)
            self._file.read_range(*(self._byte_offset + item_size * end for end in (start, stop)))
        else:
            index = np.asarray(key)
            self._verify_rows(index.nonzero()[0] if index.dtype == bool else index, item_size)

    def _verify_rows(self, row_index: IntArray, row_size: int) -> None:
        if self._file.is_verified or not row_index.size:
            return
        first, last = int(row_index.min()), int(row_index.max())
        if first >= 0 and (last - first) * row_size <= BLOCK_SIZE:
            # The ends of so short a range are in all of its blocks.
            start = self._byte_offset + first * row_size
            self._file.read_range(start, start + (last + 1 - first) * row_size)
            return
        byte_offsets = np.multiply(row_index, row_size, dtype=np.intp)
        if first < 0:
            byte_offsets %= self._values.nbytes
        byte_offsets += self._byte_offset
        self._file.verify_offsets(byte_offsets)
        if BLOCK_SIZE % row_size or self._byte_offset % row_size:  # a row may span two blocks
            self._file.verify_offsets(byte_offsets + row_size - 1)


type SiteArray = Array | MappedArray


def read_rows(values: SiteArray, row_index: IntArray, width: int) -> Array:
    """Copy rows of a vector that is reshaped to `width` columns."""
    if isinstance(values, MappedArray):
        return values.read_rows(row_index, width)
    return values.reshape(-1, width).take(row_index, axis=0)
