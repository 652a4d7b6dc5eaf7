"""Parse a CSI or tabix index into arrays of chunks.

A chunk is a run of records between two virtual offsets, `block offset << 16 | offset in the block`.
Its bin is a range of one contig that contains the POS of all those records.
"""

import struct
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from isal import igzip
from isal.igzip_lib import IsalError

from mislens.arrays import IntArray, select_rows
from mislens.errors import InputError

TABIX_MIN_SHIFT, _TABIX_DEPTH = 14, 5
_TABIX_NAMES_OFFSET = 28  # within the tabix settings, which a CSI of a text file also has


class Chunks(NamedTuple):
    """Arrays of shape (chunks,), in file order. All ranges are half-open."""

    contig_index: IntArray
    bin_start: IntArray  # 0-based
    bin_end: IntArray
    start_offset: IntArray  # virtual
    end_offset: IntArray


class VcfIndex(NamedTuple):
    contigs: dict[int, str]  # those with records, in file order, by `contig_index`
    chunks: Chunks


def read_index(path: Path, bcf_contigs: Mapping[int, str]) -> VcfIndex:
    """Parse `path`. `bcf_contigs` names the contigs by IDX, since a BCF's index has no names."""
    try:
        names, chunks = _parse_index(igzip.decompress(path.read_bytes()))
        name_by_index = dict(enumerate(names)) or bcf_contigs
        contig_indexes = dict.fromkeys(chunks.contig_index.tolist())
        return VcfIndex({index: name_by_index[index] for index in contig_indexes}, chunks)
    except (OSError, EOFError, IsalError, ValueError, LookupError, struct.error) as error:  # type: ignore[misc]
        if isinstance(error, OSError) and error.errno:
            raise
        cause = "the index is out of date or corrupt; run `bcftools index --force`"
        raise InputError(path, cause) from None


def _parse_index(data: bytes) -> tuple[list[str], Chunks]:
    is_csi = data.startswith(b"CSI\1")
    if is_csi:
        min_shift, depth, settings_size = struct.unpack_from("<3I", data, 4)
        settings, offset = data[16 : 16 + settings_size], 20 + settings_size
        (contig_count,) = struct.unpack_from("<I", data, offset - 4)
    elif data.startswith(b"TBI\1"):
        min_shift, depth = TABIX_MIN_SHIFT, _TABIX_DEPTH
        contig_count, names_size = struct.unpack_from("<I24xI", data, 4)
        offset = 8 + _TABIX_NAMES_OFFSET + names_size
        settings = data[8:offset]
    if not data.startswith((b"CSI\1", b"TBI\1")) or min_shift + 3 * depth > 62:
        raise ValueError("invalid index header")

    # Bins are numbered level by level from the root. The bins after the last level hold statistics.
    first_bin_by_level = (8 ** np.arange(depth + 2) - 1) // 7
    bin_header = struct.Struct("<I8xI" if is_csi else "<II")
    bin_rows, chunk_buffers = [], []
    for contig_index in range(contig_count):
        (bin_count,), offset = struct.unpack_from("<I", data, offset), offset + 4
        for _ in range(bin_count):
            bin_number, chunk_count = bin_header.unpack_from(data, offset)
            offset += bin_header.size + 16 * chunk_count
            bin_rows.append((contig_index, bin_number, chunk_count))
            chunk_buffers.append(data[offset - 16 * chunk_count : offset])
        if not is_csi:  # skip the linear index
            offset += 4 + 8 * struct.unpack_from("<I", data, offset)[0]
    if offset > len(data):
        raise ValueError("truncated index")

    bins = np.array(bin_rows, np.int64).reshape(-1, 3)
    chunk_contig, chunk_bin, _ = np.repeat(bins, bins[:, 2], axis=0).T
    level = np.searchsorted(first_bin_by_level, chunk_bin, "right") - 1
    shift = min_shift + 3 * (depth - level).clip(min=0)
    bin_start = chunk_bin - first_bin_by_level[level] << shift
    start_offset, end_offset = np.frombuffer(b"".join(chunk_buffers), "<i8").reshape(-1, 2).T
    chunks = Chunks(chunk_contig, bin_start, bin_start + (1 << shift), start_offset, end_offset)
    order = np.argsort(start_offset)
    names = settings[_TABIX_NAMES_OFFSET:].decode("latin-1").split("\0")[:-1]
    return names, select_rows(chunks, order[level[order] <= depth])
