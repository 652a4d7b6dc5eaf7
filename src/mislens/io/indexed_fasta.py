"""Read bases at arbitrary positions of a FASTA, through indexes that are compared with the file."""

import mmap
import re
import struct
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import deflate
import numpy as np

from mislens.arrays import ByteArray, IntArray, find_run_starts
from mislens.errors import InputError, OutputError
from mislens.io.output import write_file

# Mapped pages count as resident memory, so they are released after each window of the file.
_WINDOW_BITS = 24
_GZIP_MAGIC = b"\x1f\x8b"
_MAX_GAP_SIZE = 1 << 16  # between two sequences: blank lines and one header line
_LETTER_SAMPLE_SIZE = 1000


class FastaSequence(NamedTuple):
    """One row of a .fai. Offsets are in uncompressed bytes."""

    length: int
    offset: int
    line_length: int  # in bases
    line_size: int  # in bytes, with the line ending

    def get_offsets[Position: (int, IntArray)](self, position: Position) -> Position:
        """Convert 1-based positions to offsets."""
        line_index, column = divmod(position - 1, max(self.line_length, 1))
        return self.offset + line_index * self.line_size + column

    @property
    def end_offset(self) -> int:
        return self.get_offsets(self.length) + 1 if self.length else self.offset


class IndexedFasta:
    """Open a FASTA of nucleotides, plain or BGZF. A missing index is created. Thread-safe."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            if not path.is_file() or not path.stat().st_size:
                raise self._create_format_error()
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._map.madvise(mmap.MADV_RANDOM)  # read-ahead would load most of an uncached genome
        self._is_compressed = self._map[:2] == _GZIP_MAGIC
        index_paths = [Path(f"{path}.fai"), *([Path(f"{path}.gzi")] if self._is_compressed else [])]
        is_indexed = all(map(Path.exists, index_paths))
        indexes = list(map(Path.read_bytes, index_paths)) if is_indexed else self._build_indexes()
        try:
            rows = (line.split("\t") for line in indexes[0].decode("latin-1").splitlines())
            self.sequences = {name: FastaSequence(*map(int, cells)) for name, *cells in rows}
            self._size = self._load_block_index(indexes[1]) if indexes[1:] else len(self._map)
        except ValueError, TypeError, OverflowError, struct.error:
            raise self._create_stale_index_error() from None
        self._new_indexes = [] if is_indexed else list(zip(index_paths, indexes, strict=True))

    def validate_sequences(self, names: Iterable[str]) -> None:
        """Compare the index with the file around `names` and at both ends, then save a new one."""
        all_names, sequences = list(self.sequences), list(self.sequences.values())
        gap_starts = [0, *(sequence.end_offset for sequence in sequences)]
        gap_ends = [*(sequence.offset for sequence in sequences), self._size]
        indexes = list(map(all_names.index, names))
        for gap_index in {0, len(sequences), *indexes, *(index + 1 for index in indexes)}:
            start, end = gap_starts[gap_index], gap_ends[gap_index]
            if not 0 <= start <= end <= min(start + _MAX_GAP_SIZE, self._size):
                raise self._create_stale_index_error()
            gap = self._read_bytes(np.arange(start, end)).tobytes().decode("latin-1")
            match = re.fullmatch(r"\s*(?:>[ \t]*(\S+)[^\n]*\n)?", gap, re.ASCII)
            if not match or (match[1] or "") != "".join(all_names[gap_index : gap_index + 1]):
                raise self._create_stale_index_error()
        for index in indexes:
            position = np.arange(min(sequences[index].length, _LETTER_SAMPLE_SIZE)) + 1
            if re.search(b"(?i)[EFILPQ]", self.read_letters(all_names[index], position).tobytes()):
                raise InputError(self.path, "this FASTA has proteins, not a genome's bases")
        for index_path, data in self._new_indexes:
            with suppress(OutputError):  # the directory may be read-only
                write_file(index_path, data)

    def read_letters(self, name: str, position: IntArray) -> ByteArray:
        """Return the ASCII code at each of the sorted, 1-based positions of sequence `name`."""
        sequence = self.sequences[name]
        if len(position) and position[-1] > sequence.length:
            cause = f"{name} has {sequence.length:,} bases, so {name}:{position[-1]} can't be read"
            raise InputError(self.path, f"{cause}; the file is cut short, or not the whole genome")
        letters = self._read_bytes(sequence.get_offsets(position.clip(min=1)))
        if (letters <= ord(" ")).any():
            raise self._create_stale_index_error()
        return letters

    def _read_bytes(self, offsets: IntArray) -> ByteArray:
        """Return the uncompressed byte at each of the sorted offsets."""
        group_index: IntArray
        if self._is_compressed:
            group_index = np.searchsorted(self._inflated_offsets, offsets, "right") - 1
        else:
            group_index = offsets >> _WINDOW_BITS
        values = np.empty(len(offsets), np.uint8)
        for start, end in pairwise([*find_run_starts(group_index).tolist(), len(offsets)]):
            index = int(group_index[start])
            if self._is_compressed:
                data, data_offset = self._inflate_block(index), self._inflated_offsets[index]
                values[start:end] = np.frombuffer(data, np.uint8)[offsets[start:end] - data_offset]
            else:
                values[start:end] = np.frombuffer(self._map, np.uint8).take(offsets[start:end])
            self._map.madvise(mmap.MADV_DONTNEED)
        return values

    def _load_block_index(self, data: bytes) -> int:
        """Parse a .gzi, and return the uncompressed size of the file."""
        # The first block, at offset 0 in both coordinates, is implicit.
        pairs = np.frombuffer(bytes(16) + data[8:], "<i8").reshape(-1, 2)
        self._block_offsets = [*pairs[:, 0].tolist(), len(self._map)]
        self._inflated_offsets = np.ascontiguousarray(pairs[:, 1])
        return int(pairs[-1, 1]) + len(self._inflate_block(len(pairs) - 1))

    def _inflate_block(self, block_index: int) -> bytes | bytearray:
        start, end = self._block_offsets[block_index : block_index + 2]
        # Bytes 16 and 17 hold the block's size - 1. Only empty blocks, of 28 bytes, may be skipped.
        block_end = start + int.from_bytes(self._map[start + 16 : start + 18], "little") + 1
        try:
            data = deflate.gzip_decompress(self._map[start:block_end], 1 << 16)
        except deflate.DeflateError, ValueError:
            raise self._create_stale_index_error() from None
        inflated_bounds = self._inflated_offsets[block_index : block_index + 2].tolist()
        if not 0 <= end - block_end <= 2 * 28 or inflated_bounds[1:] not in (
            [],
            [inflated_bounds[0] + len(data)],
        ):
            raise self._create_stale_index_error()
        return data

    def _build_indexes(self) -> list[bytes]:
        """Return the .fai, and the .gzi of a compressed file."""
        import tempfile

        import pysam

        pysam.set_verbosity(0)
        # Concurrent runs must not read a partial index, so it isn't written beside the file.
        with tempfile.TemporaryDirectory() as directory:
            link = Path(directory, "genome.fa")
            link.symlink_to(self.path.resolve())
            try:
                pysam.FastaFile(str(link)).close()
                suffixes = ("fai", "gzi") if self._is_compressed else ("fai",)
                return [Path(f"{link}.{suffix}").read_bytes() for suffix in suffixes]
            except OSError, ValueError:
                raise self._create_format_error() from None

    def _create_format_error(self) -> InputError:
        cause = "this can't be indexed as FASTA, which must be plain or compressed with bgzip"
        return InputError(self.path, cause)

    def _create_stale_index_error(self) -> InputError:
        cause = f"the index is out of date, or the file is corrupt; delete {self.path.name}.fai"
        return InputError(self.path, cause)
