"""Read and edit batches of BCF records. cyvcf2 decodes only the coding ones.

This module parses only a record's fixed-size prefix: the lengths of the shared data (which ends
with INFO) and of the sample data, then CHROM, POS, the REF length, QUAL and the INFO key count.
"""

import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from typing import Any

import numpy as np

from mislens.arrays import BoolArray, IntArray, sort_unique, view_windows
from mislens.biology import genome
from mislens.errors import InputError
from mislens.text_columns import TextColumn
from mislens.vcf import batch, htslib, leading_phase
from mislens.vcf.batch import AlleleFields, ByteEdits, RecordBatch, RecordError, RecordSites
from mislens.vcf.bgzf import Block
from mislens.vcf.header import InfoSchema, VcfHeader

MAGIC = b"BCF\x02"
_RECORD_LENGTHS = struct.Struct("<II")
_PREFIX_SIZE = 32
_INFO_COUNT_FIELD = slice(24, 26)
_CORRUPT_RECORD = "the record is corrupt"


def encode_bcf_header(text: bytes) -> bytes:
    """Encode header text as the start of an uncompressed BCF stream."""
    return htslib.BCF_PREFIX.pack(MAGIC, 2, len(text) + 1) + text + b"\0"


def read_bcf_header(
    blocks: Iterator[Block], name: str, schema: InfoSchema
) -> tuple[VcfHeader, Iterator[Block]]:
    """Return the header, with an explicit IDX for each contig and key, and the remaining blocks."""
    buffer = bytearray()
    for block in blocks:
        buffer += block.data
        header_size = htslib.get_bcf_header_size(buffer)
        if len(buffer) >= header_size or header_size > batch.MAX_RECORD_BYTES:
            break
    try:
        text, _ = htslib.transcode_stream(bytes(buffer[:header_size]), htslib.BCF_MODE)
    except htslib.CodecError:
        raise InputError(name, "the BCF header is corrupt or cut short") from None
    return VcfHeader(text, name, schema), chain([Block(bytes(buffer[header_size:]))], blocks)


def assign_key_indexes(input_header: VcfHeader, output_text: bytes) -> bytes:
    """Give each key in `output_text` an IDX, reusing the schema's from `input_header`."""
    for line in input_header.lines:
        if match := input_header.schema.definition_pattern.match(line):
            index_suffix = line[line.rindex(b",IDX=") :]
            output_text = re.sub(rb"(?m)^(%s.*)>\n" % match[0], rb"\1" + index_suffix, output_text)
    return htslib.transcode_stream(encode_bcf_header(output_text), htslib.BCF_MODE)[0]


def read_bcf_batches(blocks: Iterator[Block], header: VcfHeader) -> Iterator[BcfBatch]:
    """Group the blocks after the header into batches of complete records."""
    pending_blocks: list[Block] = []
    record_offsets, previous_count = [0], 0
    partial_record = bytearray()  # the bytes after the last of `record_offsets`
    for block in blocks:
        pending_blocks.append(block)
        partial_record += block.data
        new_offsets = _find_record_offsets(partial_record)
        del partial_record[: new_offsets[-1]]
        record_offsets += np.add(new_offsets[1:], record_offsets[-1]).tolist()
        if len(partial_record) > batch.MAX_RECORD_BYTES:
            raise _create_error(header, previous_count + len(record_offsets), batch.RECORD_TOO_LONG)
        if record_offsets[-1] >= batch.BATCH_BYTES or len(record_offsets) > batch.BATCH_RECORDS:
            batch_blocks, pending_blocks = batch.split_blocks(pending_blocks, len(partial_record))
            yield BcfBatch(batch_blocks, np.array(record_offsets), header)
            record_offsets, previous_count = [0], previous_count + len(record_offsets) - 1
    if partial_record:
        cause = "the file is cut short or corrupt: it ends within this record"
        raise _create_error(header, previous_count + len(record_offsets), cause)
    if len(record_offsets) > 1:
        yield BcfBatch(pending_blocks, np.array(record_offsets), header)


def convert_to_text(
    blocks: Iterator[Block], header: VcfHeader
) -> tuple[VcfHeader, Iterator[Block]]:
    """Convert a BCF header to VCF, and its record blocks lazily."""

    def convert_batches() -> Iterator[Block]:
        previous_count = 0
        for bcf_batch in read_bcf_batches(blocks, header):
            try:
                yield Block(bcf_batch.format_records(np.arange(bcf_batch.record_count)))
            except RecordError as error:
                record_number = previous_count + error.record_index + 1
                raise _create_error(header, record_number, error.cause) from None
            previous_count += bcf_batch.record_count

    text, _ = htslib.transcode_stream(encode_bcf_header(header.text), htslib.VCF_MODE)
    return VcfHeader(text, header.name, header.schema), convert_batches()


class BcfBatch(RecordBatch):
    """Hold BCF records. `record_offsets` has each one's first byte, then the end of the last."""

    def __init__(self, blocks: list[Block], record_offsets: IntArray, header: VcfHeader) -> None:
        super().__init__(blocks)
        self.record_count = len(record_offsets) - 1
        self.record_offsets = record_offsets
        self._header = header

    def scan_sites(self) -> RecordSites:
        offsets = self.record_offsets
        _validate_records(np.diff(offsets) < _PREFIX_SIZE)
        data = np.frombuffer(self.data or bytes(_PREFIX_SIZE), np.uint8)
        prefixes = view_windows(data, _PREFIX_SIZE)[offsets[:-1]]
        # BCF stores POS 0-based.
        contig_index, start, ref_length = prefixes.view("<i4")[:, 2:5].T.astype(np.int64)
        contig_names = self._header.get_contig_indexes()
        _validate_records(~np.isin(contig_index, list(contig_names)) | (start < -1))
        unique_contigs, first_record_index, inverse_index = np.unique(
            contig_index, return_index=True, return_inverse=True
        )
        names = [contig_names[index] for index in unique_contigs]
        self.contigs = dict(zip(names, first_record_index.tolist(), strict=True))
        chromosomes = np.array(
            [genome.identify_contig(name).chromosome for name in names], np.int64
        )
        locus = genome.encode_locus(chromosomes[inverse_index], start + 1)
        return RecordSites(np.arange(self.record_count), locus, ref_length)

    def get_span_lengths(self, sites: RecordSites) -> IntArray:
        return sites.ref_length  # BCF stores the span, which END can make longer than REF

    def get_allele_fields(self, sites: RecordSites) -> AlleleFields:
        with self._decode_records(sites.record_index) as (_, variants):
            alleles = [(variant.REF, ",".join(variant.ALT) or ".") for variant in variants]
        return AlleleFields.from_strings(sites.record_index, sites.locus, alleles)

    def format_records(self, record_index: IntArray) -> bytes:
        """Return the given records as VCF lines."""
        with self._decode_records(record_index) as (reader, variants):
            text = htslib.encode_variants(reader, variants, htslib.VCF_MODE)[1]
        if not self._header.has_leading_phase:
            return text
        records, lines = self._get_records(record_index), text.split(b"\n")[:-1]
        lines = list(map(leading_phase.copy_to_line, records, lines, strict=True))
        return b"".join(line + b"\n" for line in lines)

    def get_sample_columns(self, record_index: IntArray) -> list[bytes]:
        lines = self.format_records(record_index).split(b"\n")[:-1]
        return [line.split(b"\t", 8)[-1] for line in lines]

    def find_annotated_records(self) -> IntArray:
        if not self._header.was_annotated:
            return np.empty(0, np.intp)
        # A key is a byte from 0x11 to 0x13, its IDX in 1, 2 or 4 bytes, and then its value's type:
        # missing, float or character. Other bytes may match too, which only costs their decoding.
        data = np.frombuffer(self.data + bytes(8), np.uint8)
        offset = np.flatnonzero(data - np.uint8(0x11) < 3)
        bit_count = 8 << data[offset].astype(np.int64) - 0x11
        words = view_windows(data, 8)[offset + 1].view("<i8").ravel()
        key_mask = np.isin(words & (1 << bit_count) - 1, self._header.get_schema_key_indexes())
        offset = offset[key_mask & np.isin(words >> bit_count & 15, (0, 5, 7))]
        return sort_unique(np.searchsorted(self.record_offsets, offset, "right") - 1)

    def build_edits(
        self, record_index: IntArray, info_texts: TextColumn, output_header: VcfHeader
    ) -> ByteEdits:
        encoded_info = _encode_info(info_texts.to_byte_strings(), output_header)
        info_by_record = dict(zip(record_index.tolist(), encoded_info, strict=True))
        if self._header.was_annotated:
            record_index = sort_unique(np.append(record_index, self.find_annotated_records()))
            records = self._remove_schema_keys(record_index)
        else:
            records = self._get_records(record_index)
        replacements = [
            _append_info(record, *info_by_record.get(index, (0, b"")))
            for index, record in zip(record_index.tolist(), records, strict=True)
        ]
        start, end = self.record_offsets[record_index], self.record_offsets[record_index + 1]
        return ByteEdits(record_index, start, end, replacements)

    def _get_records(self, record_index: IntArray) -> list[bytes]:
        data, offsets = self.data, self.record_offsets
        bounds = np.c_[offsets[record_index], offsets[record_index + 1]].tolist()
        return [data[start:end] for start, end in bounds]

    def _remove_schema_keys(self, record_index: IntArray) -> list[bytes]:
        with self._decode_records(record_index) as (reader, variants):
            for variant in variants:
                for key in self._header.schema.keys:
                    if variant.INFO.get(key) is not None:
                        del variant.INFO[key]
            return split_records(htslib.encode_variants(reader, variants, htslib.BCF_MODE)[1])

    @contextmanager
    def _decode_records(self, record_index: IntArray) -> Iterator[tuple[object, list[Any]]]:
        """Yield a cyvcf2 reader and its variants, and translate the block's decoding errors."""
        stream = b"".join([encode_bcf_header(self._header.text), *self._get_records(record_index)])
        try:
            with htslib.open_reader(stream) as reader:
                yield reader, htslib.read_variants(reader)
        except htslib.CodecError as error:
            raise RecordError(int(record_index[error.record_index or 0]), _CORRUPT_RECORD) from None
        except UnicodeError:
            cause = "an allele in this record or a later one is not UTF-8 text"
            raise RecordError(int(record_index[0]), cause) from None


def _create_error(header: VcfHeader, record_number: int, cause: str) -> InputError:
    return InputError(f"{header.name}, record {record_number}", cause)


def _validate_records(invalid_mask: BoolArray) -> None:
    if invalid_mask.any():
        raise RecordError(int(invalid_mask.argmax()), _CORRUPT_RECORD)


def _find_record_offsets(data: bytes | bytearray) -> list[int]:
    """Return the first byte of each complete record, then the end of the last one."""
    offsets, offset, data_size = [0], 0, len(data)
    while offset + 8 <= data_size:
        shared_size, sample_size = _RECORD_LENGTHS.unpack_from(data, offset)
        offset += 8 + shared_size + sample_size
        if offset <= data_size:
            offsets.append(offset)
    return offsets


def split_records(data: bytes) -> list[bytes]:
    """Split concatenated BCF records."""
    return [data[start:end] for start, end in pairwise(_find_record_offsets(data))]


def _get_info_count(record: bytes) -> int:
    return int.from_bytes(record[_INFO_COUNT_FIELD], "little")


def _encode_info(info_texts: Sequence[bytes], header: VcfHeader) -> list[tuple[int, bytes]]:
    """Return each text's key count and its BCF encoding under the IDX values of `header`.

    cyvcf2 can't set a list of floats on a record. So htslib parses each text in a placeholder
    record, and the bytes of a placeholder without INFO are stripped from the result.
    """
    lines = [
        b"##fileformat=VCFv4.2\n##contig=<ID=1>\n",
        *filter(header.schema.definition_pattern.match, header.lines),
        b"\t".join(header.FIXED_COLUMNS) + b"\n",
        *(b"1\t1\t.\tN\t.\t.\t.\t%s\n" % text[1:] for text in (b";.", *info_texts)),
    ]
    _, data = htslib.transcode_stream(b"".join(lines), htslib.BCF_MODE)
    placeholder, *records = split_records(data)
    return [(_get_info_count(record), record[len(placeholder) :]) for record in records]


def _append_info(record: bytes, key_count: int, encoded_info: bytes) -> bytes:
    shared_size, sample_size = _RECORD_LENGTHS.unpack_from(record)
    edited = bytearray(record)
    edited[8 + shared_size : 8 + shared_size] = encoded_info
    edited[:8] = _RECORD_LENGTHS.pack(shared_size + len(encoded_info), sample_size)
    edited[_INFO_COUNT_FIELD] = (_get_info_count(record) + key_count).to_bytes(2, "little")
    return bytes(edited)
