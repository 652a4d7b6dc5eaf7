"""Grouping the coding records of consecutive batches, so that later stages get large arrays.

A genome has under a hundred coding records in a batch, and mapping, scoring and formatting have a
fixed cost per call. So those stages work on a copy of the coding records of many batches, which
meanwhile keep only their compressed blocks.
"""

from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from mislens.annotation.scanning import ScannedBatch
from mislens.arrays import BoolArray, IntArray, is_member, sort_unique
from mislens.vcf import batch
from mislens.vcf.batch import ByteEdits
from mislens.vcf.block_buffer import BlockBuffer, Spool
from mislens.vcf.reader import VcfReader

# A group ends once it has this many selected records, or takes the memory of this many batches.
_MAX_SELECTED_RECORDS = 7_000
_MAX_MEMORY_BATCHES = 2
_MEMORY_PER_RECORD = 16


class BatchExcerpt(NamedTuple):
    """The selected records of a batch, and what is needed to write all of its records."""

    blocks: BlockBuffer
    record_offset: int  # the number of records in all earlier batches
    record_count: int
    locus: IntArray  # of every record
    data: bytes  # the selected records
    record_index: IntArray  # shape (selected,), as are the half-open byte ranges in the batch
    byte_start: IntArray
    byte_end: IntArray
    context_mask: BoolArray  # the records that are left out of the output

    @classmethod
    def from_batch(
        cls, scanned: ScannedBatch, record_index: IntArray, context_index: IntArray
    ) -> BatchExcerpt:
        """Copy the records at both sorted sets of indexes."""
        record_index = sort_unique(np.append(record_index, context_index))
        source, offsets = scanned.batch, scanned.batch.record_offsets
        return cls(
            source.blocks,
            scanned.record_offset,
            source.record_count,
            scanned.sites.locus,
            source.copy_records(record_index),
            record_index,
            offsets[record_index],
            offsets[record_index + 1],
            is_member(record_index, context_index),
        )


class BatchEdits(NamedTuple):
    """One of a group's batches, with its edits."""

    blocks: BlockBuffer
    record_offset: int
    edits: ByteEdits

    def get_input_index(self, record_index: int) -> int:
        return self.record_offset + record_index


class RecordGroup:
    """Join the selected records of consecutive batches in one `batch`."""

    def __init__(self, excerpts: list[BatchExcerpt], reader: VcfReader) -> None:
        self.context_mask = np.concatenate([excerpt.context_mask for excerpt in excerpts])
        read_count = sum(len(excerpt.locus) for excerpt in excerpts)
        self.output_record_count = read_count - int(self.context_mask.sum())
        self.input_range = range(
            excerpts[0].record_offset, excerpts[-1].record_offset + excerpts[-1].record_count
        )
        self.input_index = np.concatenate(
            [excerpt.record_offset + excerpt.record_index for excerpt in excerpts]
        )
        byte_start = np.concatenate([excerpt.byte_start for excerpt in excerpts])
        byte_end = np.concatenate([excerpt.byte_end for excerpt in excerpts])
        offsets = np.append(0, np.cumsum(byte_end - byte_start))
        self.batch = reader.create_batch(b"".join(excerpt.data for excerpt in excerpts), offsets)
        self._byte_shift = byte_start - offsets[:-1]
        self._record_bounds = [0, *accumulate(len(excerpt.record_index) for excerpt in excerpts)]
        self._sources = [(excerpt.blocks, excerpt.record_offset) for excerpt in excerpts]

    def get_input_index(self, record_index: int) -> int:
        """Convert an index into `batch` to one that counts all records of the input."""
        return int(self.input_index[record_index])

    def move_to_spool(self, spool: Spool) -> None:
        """Keep all records in `spool` until they are next read."""
        self.batch.move_to_spool(spool)
        for blocks, _ in self._sources:
            blocks.move_to_spool(spool)

    def split_edits(self, edits: ByteEdits) -> list[BatchEdits]:
        """Convert edits of `batch` to edits of each original batch, which delete the context."""
        if self.context_mask.any():
            edits = self._delete_context(edits)
        shift = self._byte_shift[edits.record_index]
        edits = edits._replace(start=edits.start + shift, end=edits.end + shift)
        bounds = pairwise(np.searchsorted(edits.record_index, self._record_bounds).tolist())
        return [
            BatchEdits(*source, edits.select_range(start, end))
            for source, (start, end) in zip(self._sources, bounds, strict=True)
        ]

    def _delete_context(self, edits: ByteEdits) -> ByteEdits:
        offsets = self.batch.record_offsets
        edit_by_record = {index: edit for index, *edit in zip(*edits, strict=True)}
        for index in np.flatnonzero(self.context_mask):
            edit_by_record[index] = [offsets[index], offsets[index + 1], b""]
        record_index = sorted(edit_by_record)
        start, end, replacements = zip(*map(edit_by_record.__getitem__, record_index), strict=True)
        return ByteEdits(np.array(record_index), np.array(start), np.array(end), list(replacements))


def group_excerpts(excerpts: Iterable[BatchExcerpt]) -> Iterator[list[BatchExcerpt]]:
    """Yield consecutive lists. The maximum length starts at 1 and doubles, for early output."""
    group: list[BatchExcerpt] = []
    selected_count, memory_size, max_length = 0, 0, 1
    for excerpt in excerpts:
        group.append(excerpt)
        selected_count += len(excerpt.record_index)
        memory_size += excerpt.blocks.memory_size + len(excerpt.data)
        memory_size += _MEMORY_PER_RECORD * excerpt.record_count
        if (
            len(group) >= max_length
            or selected_count >= _MAX_SELECTED_RECORDS
            or memory_size >= _MAX_MEMORY_BATCHES * batch.BATCH_BYTES
        ):
            yield group
            group, selected_count, memory_size, max_length = [], 0, 0, 2 * len(group) + 1
    if group:
        yield group
