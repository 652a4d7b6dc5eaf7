"""Define a batch of complete records, independent of the file format."""

from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from mislens.arrays import BoolArray, IntArray, IntervalIndex, merge_intervals, select_rows
from mislens.biology import genome
from mislens.text_columns import TextColumn
from mislens.vcf.bgzf import Block
from mislens.vcf.block_buffer import BlockBuffer, Spool
from mislens.vcf.header import VcfHeader

# A batch ends at a record boundary once it reaches either size.
BATCH_BYTES = 3 << 20
BATCH_RECORDS = 8_000

# Enough for 500,000 samples of 500 bytes each.
MAX_RECORD_BYTES = 256 << 20
RECORD_TOO_LONG = f"the record is longer than the limit of {MAX_RECORD_BYTES >> 20} MiB"


class RecordError(Exception):
    """A record is malformed. `record_index` is 0-based within its batch."""

    def __init__(self, record_index: int, cause: str) -> None:
        self.record_index = record_index
        self.cause = cause


class RecordSites(NamedTuple):
    """Locate the records of a batch. All arrays have shape (records,); `locus` encodes POS."""

    record_index: IntArray
    locus: IntArray
    ref_length: IntArray


class AlleleFields(NamedTuple):
    """Locate "REF<tab>ALT<tab>" in `text` for selected records.

    All arrays have shape (records,). Starts and ends are half-open byte offsets.
    """

    text: bytes
    record_index: IntArray
    locus: IntArray
    ref_start: IntArray
    alt_start: IntArray
    alt_end: IntArray

    @classmethod
    def from_strings(
        cls, record_index: IntArray, locus: IntArray, alleles: Sequence[tuple[str, str]]
    ) -> Self:
        """Build from one (REF, ALT) pair per record."""
        fields = [field.replace("\t", " ") + "\t" for pair in alleles for field in pair]
        offsets = np.cumsum([0, *map(len, fields)])
        text = "".join(fields).encode("ascii", "replace")
        return cls(text, record_index, locus, offsets[:-1:2], offsets[1::2], offsets[2::2] - 1)


class ByteEdits(NamedTuple):
    """List sorted, half-open byte ranges of a batch, each in one record, and their replacements."""

    record_index: IntArray
    start: IntArray
    end: IntArray
    replacements: list[bytes]

    def select_range(self, start: int, end: int) -> ByteEdits:
        return select_rows(self, slice(start, end))

    def apply_to(self, data: bytes, offset: int = 0) -> bytes:
        """Return `data`, which begins at `offset` in the batch and has every range, edited."""
        gap_starts, gap_ends = (self.end - offset).tolist(), (self.start - offset).tolist()
        gaps = zip([0, *gap_starts], [*gap_ends, len(data)], strict=True)
        parts = [b""] * (2 * len(self.replacements) + 1)
        parts[::2], parts[1::2] = [data[start:end] for start, end in gaps], self.replacements
        return b"".join(parts)


def get_first_locus(sites: RecordSites) -> IntArray:
    """Return the loci of `sites`. As in htslib, a telomere's POS 0 counts as the first base."""
    return sites.locus + (sites.locus & genome.POSITION_MASK == 0)


def split_blocks(blocks: list[Block], tail_size: int) -> tuple[list[Block], list[Block]]:
    """Split `blocks` into a head and a tail that holds the last `tail_size` bytes."""
    head, tail = list(blocks), []
    while tail_size:
        block = head.pop()
        if len(block.data) > tail_size:
            head.append(Block(block.data[:-tail_size]))
            block = Block(block.data[-tail_size:])
        tail.append(block)
        tail_size -= len(block.data)
    return head, tail[::-1]


class RecordBatch(ABC):
    """Hold consecutive records. Call `scan_sites` first: it sets `record_count` and `contigs`."""

    record_count: int  # BCF records, or text lines including blank ones
    record_offsets: IntArray  # the first byte of each record, then the end of the last
    contigs: dict[str, int]  # the index of the first record on each contig

    def __init__(self, blocks: list[Block]) -> None:
        self.blocks = BlockBuffer(blocks)
        self._data: bytes | None = None

    @property
    def data(self) -> bytes:
        """Return the uncompressed bytes of all records."""
        if self._data is None:
            self._data = self.blocks.read_blocks()
            self.blocks.release_inflated_data()
        return self._data

    def get_blocks(self) -> list[Block]:
        """Return the blocks that the batch was built from."""
        bounds = pairwise(self.blocks.offsets)
        return [
            Block(self.data[start:end], bgzf_block)
            for (start, end), bgzf_block in zip(bounds, self.blocks.bgzf_blocks, strict=True)
        ]

    def copy_records(self, record_index: IntArray) -> bytes:
        """Return the bytes of the records at the sorted `record_index`."""
        data, offsets = self.data, self.record_offsets
        if not len(record_index):
            return b""
        starts, ends = merge_intervals(offsets[record_index], offsets[record_index + 1])
        return b"".join([data[start:end] for start, end in np.c_[starts, ends].tolist()])

    def find_records_with(self, text: bytes) -> IntArray:
        """Return the sorted indexes of the records in which `text` begins."""
        data, offsets, record_indexes = self.data, self.record_offsets.tolist(), []
        start = 0
        while (match_offset := data.find(text, start)) >= 0:
            next_index = bisect(offsets, match_offset)
            record_indexes.append(next_index - 1)
            start = offsets[next_index]
        return np.array(record_indexes, np.intp)

    def get_overlap_mask(self, sites: RecordSites, loci: IntervalIndex) -> BoolArray:
        """Return whether the span of each of `sites` overlaps `loci`."""
        start = get_first_locus(sites)
        overlap_mask = loci.overlaps_any(start, start + 1)
        # Only these records need their END parsed.
        before_mask = ~overlap_mask & loci.overlaps_any(start, start | genome.POSITION_MASK)
        start, length = start[before_mask], self.get_span_lengths(select_rows(sites, before_mask))
        end = np.minimum(start + length, start | genome.POSITION_MASK)
        overlap_mask[before_mask] = loci.overlaps_any(start, end)
        return overlap_mask

    def move_to_spool(self, spool: Spool) -> None:
        """Keep the records in `spool` until `data` is next read."""
        self.blocks.move_to_spool(spool)
        self._data = None

    @abstractmethod
    def scan_sites(self) -> RecordSites:
        """Validate and locate every record. Raise `RecordError` for a malformed one."""

    @abstractmethod
    def get_span_lengths(self, sites: RecordSites) -> IntArray:
        """Return the number of positions that each of `sites` covers, by its REF or its END."""

    @abstractmethod
    def get_allele_fields(self, sites: RecordSites) -> AlleleFields:
        """Return REF and ALT for `sites`, a subset of the result of `scan_sites`."""

    @abstractmethod
    def get_sample_columns(self, record_index: IntArray) -> list[bytes]:
        """Return the FORMAT and sample columns of the given records, as VCF text."""

    @abstractmethod
    def find_annotated_records(self) -> IntArray:
        """Return the sorted indexes of the records that may have one of the schema's keys."""

    @abstractmethod
    def build_edits(
        self, record_index: IntArray, info_texts: TextColumn, output_header: VcfHeader
    ) -> ByteEdits:
        """Build the edits that append `info_texts` to the given records.

        Each text begins with ";" and uses keys that `output_header` defines. The edits also
        remove the schema's keys from every record that an earlier run annotated.
        """
