"""Building an export's tabix index while its BGZF blocks are written, without reading them again.

Every line spans one base, so each 16 kb window of a contig is one leaf bin with one chunk.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mislens.arrays import IntArray, concatenate_tables, find_run_starts, select_rows
from mislens.biology import genome
from mislens.vcf import bgzf
from mislens.vcf.index import TABIX_MIN_SHIFT

_FIRST_LEAF_BIN, _STATISTICS_BIN = 4681, 37450
# The preset, and the 1-based columns of the contig, the start and the end.
_VCF_SETTINGS, _TABLE_SETTINGS = (2, 1, 2, 0), (0, 1, 2, 2)


class _Windows(NamedTuple):
    """One row for each run of lines in one window."""

    chromosome: IntArray
    window_index: IntArray
    start_offset: IntArray  # virtual: `block offset << 16 | offset in the block`
    line_count: IntArray


class TabixBuilder:
    """Indexes lines that are sorted by locus. `header_size` is in compressed bytes."""

    def __init__(self, contig_names: Sequence[str], is_vcf: bool, header_size: int) -> None:
        self._contig_names = contig_names
        self._settings = _VCF_SETTINGS if is_vcf else _TABLE_SETTINGS
        self._file_size = header_size
        self._parts = [_Windows(*np.zeros((len(_Windows._fields), 0), np.int64))]

    def add_blocks(self, blocks: bytes, line_locus: IntArray, line_length: IntArray) -> None:
        """Record the next BGZF blocks of the file, which contain whole lines."""
        chromosome, position = genome.split_locus(line_locus)
        window_index = position - 1 >> TABIX_MIN_SHIFT
        starts = find_run_starts(chromosome, window_index)
        text_offset = (np.cumsum(line_length) - line_length)[starts]
        offset = (self._file_size << 16) + _compute_virtual_offsets(blocks, text_offset)
        line_count = np.diff(starts, append=len(line_locus))
        self._parts.append(_Windows(chromosome[starts], window_index[starts], offset, line_count))
        self._file_size += len(blocks)

    def encode_index(self) -> bytes:
        """Return the contents of the .tbi file."""
        windows = concatenate_tables(self._parts)
        starts = find_run_starts(windows.chromosome, windows.window_index)
        line_count = np.add.reduceat(windows.line_count, starts)
        windows = select_rows(windows, starts)._replace(line_count=line_count)
        end_offset = np.append(windows.start_offset, self._file_size << 16)[1:]
        chromosomes = windows.chromosome[find_run_starts(windows.chromosome)].tolist()
        names = "".join(f"{self._contig_names[index]}\0" for index in chromosomes).encode()
        header = (len(chromosomes), *self._settings, ord("#"), 0, len(names))
        parts = [b"TBI\1", struct.pack("<8i", *header), names]
        for chromosome in chromosomes:
            row_mask = windows.chromosome == chromosome
            parts.append(_encode_contig(select_rows(windows, row_mask), end_offset[row_mask]))
        return bgzf.compress_blocks(b"".join(parts), bgzf.FAST_LEVEL) + bgzf.EOF_MARKER


def _compute_virtual_offsets(blocks: bytes, text_offset: IntArray) -> IntArray:
    """Convert offsets in the inflated `blocks` to virtual offsets from their start."""
    block_starts, text_starts = [0], [0]
    while (start := block_starts[-1]) < len(blocks):
        # A block's header ends with its size - 1, and the block ends with its inflated size.
        end = start + struct.unpack_from("<H", blocks, start + bgzf.HEADER_SIZE - 2)[0] + 1
        block_starts.append(end)
        text_starts.append(text_starts[-1] + struct.unpack_from("<I", blocks, end - 4)[0])
    block_index = np.searchsorted(text_starts, text_offset, "right") - 1
    offset_in_block = text_offset - np.take(text_starts, block_index)
    return np.take(block_starts, block_index) << 16 | offset_in_block


def _encode_contig(windows: _Windows, end_offset: IntArray) -> bytes:
    """Encode one contig's bins, and then its linear index."""
    _, window_index, start_offset, line_count = windows
    chunks = zip(window_index.tolist(), start_offset.tolist(), end_offset.tolist(), strict=True)
    bins = [struct.pack("<2I2Q", _FIRST_LEAF_BIN + index, 1, *span) for index, *span in chunks]
    statistics = (start_offset[0], end_offset[-1], line_count.sum(), 0)
    bins.append(struct.pack("<2I4Q", _STATISTICS_BIN, 2, *statistics))
    # An empty window has the offset of the next line.
    linear_index = start_offset.repeat(np.diff(window_index, prepend=-1)).astype("<u8")
    bin_count, window_count = (struct.pack("<I", len(items)) for items in (bins, linear_index))
    return b"".join([bin_count, *bins, window_count, linear_index.tobytes()])
