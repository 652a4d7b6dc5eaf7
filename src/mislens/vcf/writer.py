"""Encode annotated batches in the output format, and index the result."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched
from pathlib import Path
from typing import Literal

from mislens.arrays import IntArray
from mislens.biology import genome
from mislens.errors import InputError, OutputError
from mislens.io.output import OutputFile
from mislens.io.paths import VCF_INDEX_SUFFIXES
from mislens.text_columns import TextColumn
from mislens.vcf import bcf, bgzf, htslib, leading_phase
from mislens.vcf.batch import ByteEdits, RecordBatch, RecordError
from mislens.vcf.block_buffer import BlockBuffer
from mislens.vcf.header import VcfHeader
from mislens.vcf.reader import VcfReader
from mislens.vcf.recompression import (
    COMPRESSION_LEVEL,
    CompressionPlan,
    plan_compression,
    recompress_edited_blocks,
)

# bcftools' codes: VCF, BGZF VCF, BGZF BCF and uncompressed BCF.
type OutputFormat = Literal["v", "z", "b", "u"]

# A failed run ends a stream with this, which no reader accepts as a record or an end of file.
_FAILURE_MARKER = b"mislens failed, so this output is incomplete\t\n"

# About this much text is converted to BCF at once, since htslib and cyvcf2 copy it repeatedly.
_MAX_CONVERTED_BYTES = 4 << 20

_BCF_ERROR_PREFIX = "BCF can't hold this record, as"
_INVALID_KEY_OR_VALUE = "a key is not in the header or a value has the wrong type"


def infer_output_format(path: Path | None) -> OutputFormat:
    """Infer the format from the suffix of `path`. The default is uncompressed VCF."""
    format_by_suffix: dict[str, OutputFormat] = {".gz": "z", ".bgz": "z", ".bcf": "b"}
    return format_by_suffix.get(path.suffix.lower(), "v") if path else "v"


class VcfWriter:
    """Encode the output as `header_bytes`, then each batch, then `trailer_bytes`.

    `header_lines` are added to the header of `reader`. `contigs` are those seen in the records so
    far, which BCF output declares if the input declares none.
    """

    def __init__(
        self,
        reader: VcfReader,
        output_format: OutputFormat,
        header_lines: list[str],
        contigs: Iterable[str],
    ) -> None:
        is_bcf = output_format in "bu"
        self._is_compressed = output_format in "zb"
        self._converts_to_bcf = is_bcf and not reader.is_bcf
        if self._converts_to_bcf:
            header_lines = [*_build_missing_contig_lines(reader.header, contigs), *header_lines]
        text = self._vcf_header_text = reader.header.replace_schema_lines(header_lines)
        try:
            if reader.is_bcf:
                text = bcf.assign_key_indexes(reader.header, text)
            elif self._converts_to_bcf:
                text = htslib.transcode_stream(text, htslib.BCF_MODE)[0]
        except htslib.CodecError:
            raise InputError(reader.name, "the header is not valid enough for BCF") from None
        self._header = VcfHeader(text, reader.name, reader.header.schema)
        self.header_bytes = self._compress_data(bcf.encode_bcf_header(text) if is_bcf else text)
        self.trailer_bytes = bgzf.EOF_MARKER if self._is_compressed else b""
        self.failure_trailer_bytes = self._compress_data(_FAILURE_MARKER)
        if self._is_compressed:
            self.failure_trailer_bytes += _FAILURE_MARKER  # invalid as a BGZF block, too

    def build_edits(
        self, batch: RecordBatch, record_index: IntArray, info_texts: TextColumn
    ) -> ByteEdits:
        """Build the edits that append `info_texts` to the given records. This is thread-safe."""
        return batch.build_edits(record_index, info_texts, self._header)

    def plan_compression(self, blocks: BlockBuffer, edits: ByteEdits) -> CompressionPlan | None:
        """Plan for batches like this one. Return None if the output reuses no input block."""
        is_recompressed = self._is_compressed and not self._converts_to_bcf
        return plan_compression(blocks, edits) if is_recompressed else None

    def encode_blocks(
        self, blocks: BlockBuffer, edits: ByteEdits, plan: CompressionPlan | None
    ) -> bytes:
        """Encode the records of a batch, with `edits` applied. This is thread-safe."""
        if plan:
            return recompress_edited_blocks(blocks, edits, plan)
        data = edits.apply_to(blocks.read_blocks())
        return self._compress_data(self._convert_to_bcf(data)) if self._converts_to_bcf else data

    def _compress_data(self, data: bytes) -> bytes:
        return bgzf.compress_blocks(data, COMPRESSION_LEVEL) if self._is_compressed else data

    def _convert_to_bcf(self, text: bytes) -> bytes:
        lines = text.split(b"\n")
        line_indexes = [index for index, line in enumerate(lines) if line.strip()]
        max_line_count = len(lines) * _MAX_CONVERTED_BYTES // (len(text) + 1) + 1
        parts = batched(line_indexes, max_line_count, strict=False)
        return b"".join([self._convert_lines(lines, part) for part in parts])

    def _convert_lines(self, all_lines: list[bytes], line_indexes: Sequence[int]) -> bytes:
        lines = [all_lines[index].rstrip() for index in line_indexes]
        has_leading_phase = self._header.has_leading_phase
        plain_lines = map(leading_phase.remove_prefixes, lines) if has_leading_phase else lines
        records = b"\n".join([*plain_lines, b""])
        declared_contigs = set(self._header.get_contig_indexes().values())
        try:
            with htslib.open_reader(self._vcf_header_text + records) as reader:
                variants = htslib.read_variants(reader)
                for line_index, variant in zip(line_indexes, variants, strict=True):
                    if variant.CHROM not in declared_contigs:
                        cause = f"{_BCF_ERROR_PREFIX} its contig is not in the header"
                        raise RecordError(line_index, cause)
                data = htslib.encode_variants(reader, variants, htslib.BCF_MODE)[1]
        except htslib.CodecError as error:
            line, cause = lines[error.record_index or 0], _INVALID_KEY_OR_VALUE
            if not has_leading_phase and leading_phase.remove_prefixes(line) != line:
                cause = "a genotype begins with a phase, which needs ##fileformat=VCFv4.4"
            line_index = line_indexes[error.record_index or 0]
            raise RecordError(line_index, f"{_BCF_ERROR_PREFIX} {cause}") from None
        if has_leading_phase:
            return b"".join(
                map(leading_phase.copy_to_record, lines, bcf.split_records(data), strict=True)
            )
        return data


@contextmanager
def open_indexed_output(output_file: OutputFile, index_kind: str | None) -> Iterator[None]:
    """Open a BGZF VCF or BCF, and index it on exit. `index_kind` is "csi", "tbi" or None."""
    is_index_missing = False

    def write_index(path: Path) -> None:
        nonlocal is_index_missing
        import pysam.bcftools
        import pysam.utils

        try:
            pysam.bcftools.index("--force", f"--{index_kind}", str(path))
        except pysam.utils.SamtoolsError, OSError:
            is_index_missing = True
            for suffix in VCF_INDEX_SUFFIXES:
                Path(f"{path}{suffix}").unlink(missing_ok=True)

    if index_kind and not output_file.is_atomic:
        raise OutputError(f"{output_file.name}: an index needs -o to name a regular file")
    with output_file.open(write_index if index_kind else None):
        yield
    if is_index_missing:
        cause = "is complete, but can't be indexed; its records must be sorted"
        raise OutputError(f"{output_file.name} {cause}")


def _build_missing_contig_lines(header: VcfHeader, contigs: Iterable[str]) -> list[str]:
    """Declare the chromosomes and `contigs` if `header` has no ##contig line, as BCF requires."""
    if header.get_contigs():
        return []
    names = list(contigs)
    prefix = "chr" if any(name.startswith("chr") for name in names) else ""
    chromosomes = [prefix + name for name in (*genome.CHROMOSOMES, "M")]
    return [f"##contig=<ID={name}>" for name in dict.fromkeys(chromosomes + names)]
