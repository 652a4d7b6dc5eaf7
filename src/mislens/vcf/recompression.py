"""Compress the edited blocks of a batch and copy the others, within 10% of bcftools' size."""

from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mislens.arrays import BoolArray, find_run_starts
from mislens.vcf import bgzf
from mislens.vcf.batch import ByteEdits
from mislens.vcf.block_buffer import BlockBuffer

# libdeflate's level 6 is at most 6% larger than level 7, which bcftools uses, and 1.3 to 2 times
# as fast. A faster level may add `_MAX_LEVEL_GROWTH` to the size of a batch.
COMPRESSION_LEVEL = 6
_FASTER_LEVELS = (bgzf.FAST_LEVEL, 5)
_MAX_LEVEL_GROWTH = 0.03
# Blocks that exceed their size at `COMPRESSION_LEVEL` by more than this are not copied.
_MAX_COPY_GROWTH = 0.08
# Level 1 is twice as fast as level 5. It compresses the longest prefix of a run of edited blocks
# that keeps the run within `_MAX_RUN_GROWTH` of its size at bcftools' level.
_PREFIX_LEVEL, _BCFTOOLS_LEVEL = 1, 7
_MAX_RUN_GROWTH = 0.065


class CompressionPlan(NamedTuple):
    level: int
    copies_blocks: bool
    prefix_fraction: float = 0  # of each run of edited blocks, to compress at `_PREFIX_LEVEL`


def plan_compression(blocks: BlockBuffer, edits: ByteEdits) -> CompressionPlan:
    """Choose the cheapest way to compress batches like this one, by trying it on one block."""
    copy_mask = _get_copy_mask(blocks, edits)
    copies_blocks = True
    if len(copy_index := np.flatnonzero(copy_mask)):
        index = int(copy_index[len(copy_index) // 2])
        size = len(bgzf.compress_blocks(blocks.read_blocks(index, index + 1), COMPRESSION_LEVEL))
        copies_blocks = len(blocks.bgzf_blocks[index] or b"") <= (1 + _MAX_COPY_GROWTH) * size

    # The sample begins in the middle of the batch, and is edited: annotations compress differently.
    start_index = len(copy_mask) // 2
    data, offset = blocks.read_blocks(start_index, start_index + 1), blocks.offsets[start_index]
    first_edit = int(np.searchsorted(edits.start, offset))
    end_edit = max(int(np.searchsorted(edits.end, offset + len(data))), first_edit)
    sample = edits.select_range(first_edit, end_edit).apply_to(data, offset)[: bgzf.BLOCK_SIZE]
    if len(sample) <= bgzf.BLOCK_SIZE // 4:
        return CompressionPlan(COMPRESSION_LEVEL, copies_blocks)

    @cache
    def get_size(level: int) -> int:
        return len(bgzf.compress_blocks(sample, level))

    compressed_fraction = 1 - copy_mask.mean() * copies_blocks
    for level in (*_FASTER_LEVELS, COMPRESSION_LEVEL):
        growth = get_size(level) / get_size(COMPRESSION_LEVEL) - 1
        if growth * compressed_fraction <= _MAX_LEVEL_GROWTH:
            break
    if level == bgzf.FAST_LEVEL:
        return CompressionPlan(level, copies_blocks)
    spare_size = (1 + _MAX_RUN_GROWTH) * get_size(_BCFTOOLS_LEVEL) - get_size(level)
    prefix_fraction = spare_size / max(get_size(_PREFIX_LEVEL) - get_size(level), 1)
    return CompressionPlan(level, copies_blocks, min(max(prefix_fraction, 0), 1))


def recompress_edited_blocks(blocks: BlockBuffer, edits: ByteEdits, plan: CompressionPlan) -> bytes:
    """Return the BGZF blocks of a batch, with `edits` applied."""
    copy_mask = _get_copy_mask(blocks, edits) & plan.copies_blocks
    block_bounds = np.append(find_run_starts(copy_mask), len(copy_mask))
    # An insertion at the end of the batch belongs to the last block.
    run_offsets = np.array(blocks.offsets)[block_bounds[:-1]]
    edit_bounds = [*np.searchsorted(edits.start, run_offsets).tolist(), len(edits.start)]
    parts: list[bytes] = []
    for run_index, (start, end) in enumerate(pairwise(block_bounds.tolist())):
        if copy_mask[start]:
            parts += filter(None, blocks.bgzf_blocks[start:end])
        else:
            run_edits = edits.select_range(*edit_bounds[run_index : run_index + 2])
            data = run_edits.apply_to(blocks.read_blocks(start, end), blocks.offsets[start])
            split = int(len(data) * plan.prefix_fraction) // bgzf.BLOCK_SIZE * bgzf.BLOCK_SIZE
            parts.append(bgzf.compress_blocks(memoryview(data)[:split], _PREFIX_LEVEL))
            parts.append(bgzf.compress_blocks(memoryview(data)[split:], plan.level))
    return b"".join(parts)


def _get_copy_mask(blocks: BlockBuffer, edits: ByteEdits) -> BoolArray:
    """Return whether each block has a BGZF form and overlaps no edit."""
    offsets = blocks.offsets
    # Both have shape (edits,).
    first_block_index = np.searchsorted(offsets[1:-1], edits.start, "right")
    last_block_index = np.searchsorted(offsets[1:-1], edits.end, "left")
    last_block_index = last_block_index.clip(min=first_block_index)
    started_count = np.bincount(first_block_index, minlength=len(offsets))
    ended_count = np.bincount(last_block_index + 1, minlength=len(offsets))
    unedited_mask = np.cumsum(started_count - ended_count)[:-1] == 0
    return unedited_mask & np.array([block is not None for block in blocks.bgzf_blocks])
