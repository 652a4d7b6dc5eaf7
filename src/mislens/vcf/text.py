"""Scan batches of VCF text with numpy. Only annotated records are parsed beyond ALT."""

import re
from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from mislens.arrays import (
    Array,
    BoolArray,
    ByteArray,
    IntArray,
    find_run_starts,
    is_member,
    sort_unique,
)
from mislens.biology import genome
from mislens.text_columns import TextColumn
from mislens.vcf import batch
from mislens.vcf.batch import AlleleFields, ByteEdits, RecordBatch, RecordError, RecordSites
from mislens.vcf.bgzf import Block
from mislens.vcf.block_buffer import Spool
from mislens.vcf.header import VcfHeader

_TAB, _LINE_FEED, _CARRIAGE_RETURN = b"\t\n\r"
_MAX_POSITION_DIGITS = 10
_MISPLACED_HEADER = "a header line stands among the records"
_CONTIG_NAME_PATTERN = re.compile(r"[!#-&(-~]+")
_END_PATTERN = re.compile(rb"END=(?<=[\t;]END=)(\d{1,10})")
_ESTIMATE_PREFIX_SIZE = 1024


def read_text_batches(blocks: Iterator[Block], header: VcfHeader) -> Iterator[TextBatch]:
    """Group the blocks after the header into batches of complete lines."""
    pending_blocks: list[Block] = []
    byte_count = record_count = 0
    for block in blocks:
        pending_blocks.append(block)
        byte_count += len(block.data)
        record_count += _estimate_record_count(block.data)
        if byte_count < batch.BATCH_BYTES and record_count < batch.BATCH_RECORDS:
            continue
        last_line_end = block.data.rfind(b"\n") + 1
        # Emit an incomplete line once it exceeds the limit, so that `scan_sites` rejects it.
        if last_line_end or byte_count > batch.MAX_RECORD_BYTES + 2 * batch.BATCH_BYTES:
            byte_count, record_count = len(block.data) - last_line_end, 0
            batch_blocks, pending_blocks = batch.split_blocks(pending_blocks, byte_count)
            yield TextBatch(batch_blocks, header)
    if pending_blocks:
        yield TextBatch(pending_blocks, header)


def _estimate_record_count(data: bytes | bytearray) -> int:
    """Extrapolate from a prefix of `data`. Exclude gVCF reference blocks, which cost little."""
    prefix = data[:_ESTIMATE_PREFIX_SIZE]
    prefix_count = max(prefix.count(b"\n") - prefix.count(b"\tEND="), 0)
    return prefix_count * len(data) // max(len(prefix), 1)


class TabIndex:
    """Index the tabs of a text as a bitmap, with one bit per byte."""

    def __init__(self, data: ByteArray) -> None:
        bits = np.packbits(data == _TAB, bitorder="little")
        # Pad to whole 64-bit words, with one more so that a word can start at any byte.
        self._bits = np.concatenate([bits, np.zeros(16 - len(bits) % 8, np.uint8)])

    def count_tabs_before(self, offset: IntArray) -> IntArray:
        """Count the tabs before each byte offset."""
        words = self._bits.view("<u8")
        cumulative_count = np.cumsum(np.bitwise_count(words), dtype=np.int32)
        later_count = np.bitwise_count(words[offset >> 6] >> (offset & 63).astype(np.uint64))
        return cumulative_count[offset >> 6] - later_count

    def find_next_tab(self, text: bytes, offset: IntArray) -> IntArray:
        """Find the first tab at or after each byte offset, or else `len(text)`."""
        window = _view_unaligned_words(self._bits)[offset >> 3] >> (offset & 7).astype(np.uint64)
        trailing_zero_count = np.bitwise_count(~window & (window - np.uint64(1)))
        tab_offset: IntArray = offset + trailing_zero_count
        miss_index = np.flatnonzero(window == 0)
        tab_offset[miss_index] = [
            text.find(b"\t", start) % (len(text) + 1) for start in offset[miss_index].tolist()
        ]
        return tab_offset


class TextBatch(RecordBatch):
    """Hold VCF lines. A record's index is that of its line, so blank lines count."""

    def __init__(self, blocks: list[Block], header: VcfHeader) -> None:
        super().__init__(blocks)
        self._header = header

    @cached_property
    def _tabs(self) -> TabIndex:
        return TabIndex(np.frombuffer(self.data, np.uint8))

    def move_to_spool(self, spool: Spool) -> None:
        super().move_to_spool(spool)
        vars(self).pop("_tabs", None)

    def scan_sites(self) -> RecordSites:
        text = self.data
        data = np.frombuffer(text, np.uint8)
        line_end = np.flatnonzero(data == _LINE_FEED)
        if text and not text.endswith(b"\n"):
            line_end = np.append(line_end, len(text))
        self.record_count = len(line_end)
        self.record_offsets = np.concatenate([[0], line_end + 1])
        self._line_start = self.record_offsets[:-1]
        crlf_mask = (line_end > self._line_start) & (data[line_end - 1] == _CARRIAGE_RETURN)
        self._line_end = line_end - crlf_mask
        oversized_mask = self._line_end - self._line_start > batch.MAX_RECORD_BYTES
        if oversized_mask.any():
            raise RecordError(int(oversized_mask.argmax()), batch.RECORD_TOO_LONG)
        tabs = self._tabs
        tab_count = np.diff(tabs.count_tabs_before(line_end), prepend=0)
        record_index = self._find_records(data, tab_count)

        chrom_start = self._line_start[record_index]
        chrom_end = tabs.find_next_tab(text, chrom_start)
        pos_end = tabs.find_next_tab(text, chrom_end + 1)
        ref_start = tabs.find_next_tab(text, pos_end + 1) + 1
        ref_end = tabs.find_next_tab(text, ref_start)
        self._ref_start = np.zeros(self.record_count, np.intp)
        self._ref_start[record_index] = ref_start
        self.contigs = {}
        if not len(record_index):
            return RecordSites(record_index, record_index, record_index)
        position = _parse_positions(data, record_index, chrom_end + 1, pos_end)
        chromosome = self._parse_chromosomes(data, record_index, chrom_start, chrom_end)
        locus = genome.encode_locus(chromosome, position)
        return RecordSites(record_index, locus, ref_end - ref_start)

    def get_span_lengths(self, sites: RecordSites) -> IntArray:
        text = self.data
        starts, ends = (offset.tolist() for offset in self._find_info_bounds(sites.record_index))
        matches = map(partial(_END_PATTERN.search, text), starts, ends, strict=True)
        end = np.array([int(match[1]) if match else 0 for match in matches], np.int64)
        return np.maximum(sites.ref_length, end + 1 - genome.split_locus(sites.locus)[1])

    def get_allele_fields(self, sites: RecordSites) -> AlleleFields:
        ref_start = self._ref_start[sites.record_index]
        alt_start = ref_start + sites.ref_length + 1
        alt_end = self._tabs.find_next_tab(self.data, alt_start)
        return AlleleFields(
            self.data, sites.record_index, sites.locus, ref_start, alt_start, alt_end
        )

    def get_sample_columns(self, record_index: IntArray) -> list[bytes]:
        text = self.data
        _, info_end = self._find_info_bounds(record_index)
        bounds = zip(info_end.tolist(), self._line_end[record_index].tolist(), strict=True)
        return [text[tab_offset + 1 : end] for tab_offset, end in bounds]

    def find_annotated_records(self) -> IntArray:
        return self.find_records_with(self._header.schema.key_prefix)

    def build_edits(
        self, record_index: IntArray, info_texts: TextColumn, output_header: VcfHeader
    ) -> ByteEdits:
        text, stale_index = self.data, self.find_annotated_records()
        edited_index = sort_unique(np.append(record_index, stale_index))
        info_texts = info_texts.scatter_rows(
            np.searchsorted(edited_index, record_index), len(edited_index)
        )
        start, end = self._find_info_bounds(edited_index)
        stale_mask = is_member(edited_index, stale_index)
        is_dot = np.frombuffer(text, np.uint8)[end - 1] == ord(".")
        empty_mask = (end - start == is_dot) & ~stale_mask
        # A text is inserted at the end of INFO. It replaces an empty INFO, without its ";".
        replacements = TextColumn(
            info_texts.buffer, info_texts.start + empty_mask, info_texts.length - empty_mask
        ).to_byte_strings()
        for index, first, last in np.c_[np.arange(len(end)), start, end][stale_mask].tolist():
            column = self._header.schema.replace_keys(text[first:last], replacements[index])
            replacements[index] = column
        start = np.where(empty_mask | stale_mask, start, end)
        return ByteEdits(edited_index, start, end, replacements)

    def _find_info_bounds(self, record_index: IntArray) -> tuple[IntArray, IntArray]:
        """Return the half-open byte range of each record's INFO column."""
        text = self.data
        start: IntArray = self._ref_start[record_index]
        for _ in ("REF", "ALT", "QUAL", "FILTER"):
            start = self._tabs.find_next_tab(text, start) + 1
        end = np.minimum(self._tabs.find_next_tab(text, start), self._line_end[record_index])
        return start, end

    def _find_records(self, data: ByteArray, tab_count: IntArray) -> IntArray:
        """Return the indexes of the non-blank lines, and validate their column counts."""
        expected_count = self._header.column_count
        trailing_tab_mask = (data[self._line_end - 1] == _TAB) & (tab_count >= expected_count)
        column_count = tab_count + 1 - trailing_tab_mask
        # If the header has FORMAT but no sample, records may omit FORMAT.
        valid_mask = (column_count == expected_count) | (
            (column_count == 8) & (expected_count == 9)
        )
        only_tabs_mask = self._line_end - self._line_start <= tab_count
        record_mask = np.ones(self.record_count, bool)
        for line_index in np.flatnonzero(~valid_mask | only_tabs_mask).tolist():
            line = self.data[self._line_start[line_index] : self._line_end[line_index]]
            if line.startswith(b"#"):
                raise RecordError(line_index, _MISPLACED_HEADER)
            if line.strip():
                actual_count = column_count[line_index]
                unit = "column" if actual_count == 1 else "tab-separated columns"
                cause = f"the record has {actual_count} {unit}, not {expected_count}"
                raise RecordError(line_index, cause)
            record_mask[line_index] = False
        return np.flatnonzero(record_mask)

    def _parse_chromosomes(
        self, data: ByteArray, record_index: IntArray, start: IntArray, end: IntArray
    ) -> IntArray:
        """Parse CHROM once per run of equal names, and set `contigs`."""
        # Compare names by length and by their first and last 8 bytes: no chromosome's name is
        # longer than 16, and every record is longer than 8.
        words, length = _view_unaligned_words(data), end - start
        shift = (8 * np.maximum(8 - length, 0)).astype(np.uint64)
        last_words = [words[np.maximum(end - 8, start)] << shift] if length.max() > 8 else []
        run_start_index = find_run_starts(length, words[start] << shift, *last_words)
        text, chromosomes = self.data, []
        run_columns = (column[run_start_index].tolist() for column in (record_index, start, end))
        for first_index, name_start, name_end in zip(*run_columns, strict=True):
            name = text[name_start:name_end].decode("latin-1")
            if name.startswith("#"):
                raise RecordError(first_index, _MISPLACED_HEADER)
            if not _CONTIG_NAME_PATTERN.fullmatch(name):
                cause = "CHROM is empty, or has a space, quote or unprintable byte"
                raise RecordError(first_index, cause)
            self.contigs.setdefault(name, first_index)
            chromosomes.append(genome.identify_contig(name).chromosome)
        return np.repeat(chromosomes, np.diff(run_start_index, append=len(record_index)))


def _parse_positions(
    data: ByteArray, record_index: IntArray, start: IntArray, end: IntArray
) -> IntArray:
    """Parse the decimal POS in each half-open byte range, eight digits at a time."""
    words, length = _view_unaligned_words(data), end - start
    high_length = (length - 8).clip(0, 8)
    position, invalid_mask = _parse_digits(words, start + high_length, length - high_length)
    if high_length.any():
        high_value, high_invalid_mask = _parse_digits(words, start, high_length)
        position += 10**8 * high_value
        invalid_mask |= high_invalid_mask
    invalid_mask |= position > genome.MAX_POSITION
    invalid_mask |= (length == 0) | (length > _MAX_POSITION_DIGITS)
    if invalid_mask.any():
        cause = f"POS is not a position from 0 to {genome.MAX_POSITION:,}"
        raise RecordError(int(record_index[invalid_mask][0]), cause)
    return position


def _parse_digits(words: Array, start: IntArray, length: IntArray) -> tuple[IntArray, BoolArray]:
    """Return the value of 0 to 8 characters at each start, and whether one is not a digit."""
    # The shift leaves each byte with a digit's value, after leading zeros.
    digits = words[np.minimum(start, len(words) - 1)] ^ 0x3030303030303030
    digits <<= (64 - 8 * length).astype(np.uint64)
    invalid_mask = (digits + 0x7676767676767676 | digits) & 0x8080808080808080 != 0
    # Each step joins neighboring groups of 1, 2 and then 4 digits.
    digits = digits * (1 + (10 << 8)) >> 8 & 0x00FF00FF00FF00FF
    digits = digits * (1 + (100 << 16)) >> 16 & 0x0000FFFF0000FFFF
    return (digits * (1 + (10_000 << 32)) >> 32).view(np.int64), invalid_mask


def _view_unaligned_words(data: ByteArray) -> Array:
    """Return a view whose item i is the little-endian 64-bit word that starts at byte i."""
    return np.ndarray((len(data) - 7,), "<u8", data.data, strides=(1,))
