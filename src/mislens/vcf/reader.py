"""Open any VCF or BCF, from a file or a pipe, as a header and batches of records."""

import codecs
import io
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import BinaryIO, NamedTuple

from isal.igzip_lib import IsalError

from mislens.arrays import IntArray
from mislens.errors import InputError
from mislens.io.paths import STANDARD_STREAM
from mislens.parallel import WorkerPool
from mislens.vcf import bcf, bgzf, text
from mislens.vcf.batch import MAX_RECORD_BYTES, RecordBatch
from mislens.vcf.bgzf import Block
from mislens.vcf.header import InfoSchema, VcfHeader
from mislens.vcf.regions import Region

_SIGNATURE_SIZE = len(codecs.BOM_UTF8 + b"##fileformat=VCF")
_GZIP_MAGIC = b"\x1f\x8b"


class VcfReader(NamedTuple):
    """Hold an open input: its header and a lazy iterator over its batches."""

    name: str
    header: VcfHeader
    is_bcf: bool  # the format of `batches`, which is false for BCF opened with `as_text`
    batches: Iterator[RecordBatch]
    first_line: int | None  # the first record's line number; None for BCF or region queries
    regions: Sequence[Region] = ()
    indexed_contigs: Sequence[
        str
    ] = ()  # with regions: the contigs that have records, in file order

    def create_batch(self, data: bytes, record_offsets: IntArray) -> RecordBatch:
        """Create a batch of complete records that were copied from this reader's batches."""
        if self.is_bcf:
            return bcf.BcfBatch([Block(data)], record_offsets, self.header)
        return text.TextBatch([Block(data)], self.header)

    def create_error(
        self, record_index: int, cause: str, error_type: type[InputError] = InputError
    ) -> InputError:
        """Create an error located at `record_index`, which is 0-based across all batches."""
        if self.first_line is None:
            return error_type(f"{self.name}, record {record_index + 1}", cause)
        return error_type(self.name, cause, self.first_line + record_index)


def open_vcf(
    path: str,
    regions: list[Region] | None,
    as_text: bool,
    schema: InfoSchema,
    workers: WorkerPool,
    stack: ExitStack,
) -> VcfReader:
    """Open `path`, or standard input for "-", and read its header. `stack` closes the file.

    With `regions`, read only the overlapping records through the file's index. With `as_text`,
    convert BCF to VCF text.
    """
    if path == STANDARD_STREAM:
        name, file = "standard input", sys.stdin.buffer
    else:
        name, file = path, stack.enter_context(open(path, "rb"))  # noqa: PTH123, SIM115
    blocks = _read_blocks(file, name, workers)
    prefix = b""
    while len(prefix) < _SIGNATURE_SIZE and (block := next(blocks, None)):
        prefix += block.data

    if is_bcf := prefix.startswith(bcf.MAGIC):
        header, blocks = bcf.read_bcf_header(chain([Block(prefix)], blocks), name, schema)
    else:
        _validate_text_signature(prefix, name)
        blocks = chain([Block(prefix.removeprefix(codecs.BOM_UTF8))], blocks)
        header, blocks = _read_text_header(blocks, name, schema)
    first_line, contigs = None if is_bcf else len(header.lines) + 1, []
    if regions is not None:
        from mislens.vcf.indexed_file import IndexedFile

        indexed_file = IndexedFile(name, file, header, is_bcf, workers)
        blocks, first_line, contigs = indexed_file.fetch_blocks(regions), None, indexed_file.contigs
    if is_bcf and as_text:
        (header, blocks), is_bcf = bcf.convert_to_text(blocks, header), False
    batches = (bcf.read_bcf_batches if is_bcf else text.read_text_batches)(blocks, header)
    return VcfReader(name, header, is_bcf, batches, first_line, regions or (), contigs)


class _PrefixedStream(io.RawIOBase):
    """Read `prefix` and then `file`, to restore bytes already consumed from a pipe."""

    def __init__(self, prefix: bytes, file: BinaryIO) -> None:
        self._prefix, self._file = io.BytesIO(prefix), file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        return self._prefix.readinto(buffer) or self._file.readinto1(buffer)  # type: ignore[attr-defined]


def _read_blocks(file: BinaryIO, name: str, workers: WorkerPool) -> Iterator[Block]:
    """Yield the decompressed contents of a BGZF, gzip or uncompressed file."""
    prefix = file.read(bgzf.HEADER_SIZE)
    file = io.BufferedReader(_PrefixedStream(prefix, file), 1 << 20)
    if bgzf.is_bgzf(prefix):
        inflate_blocks = partial(bgzf.inflate_blocks, name=name)
        for blocks in workers.map_ordered(inflate_blocks, bgzf.read_raw_blocks(file, name)):
            yield from blocks
        return
    if not prefix.startswith(_GZIP_MAGIC):
        yield from map(Block, iter(partial(file.read, bgzf.BLOCK_SIZE), b""))
        return
    from isal import igzip  # deferred, like the gzip module that it imports

    try:
        yield from map(Block, iter(partial(igzip.open(file).read, bgzf.BLOCK_SIZE), b""))
    except EOFError:
        raise InputError(name, "the file is cut short: its gzip stream doesn't end") from None
    except igzip.BadGzipFile, IsalError:  # type: ignore[misc]
        raise InputError(name, "the file is corrupt: its gzip stream fails its checksum") from None


def _validate_text_signature(prefix: bytes, name: str) -> None:
    if not prefix:
        raise InputError(name, "the file is empty")
    if not re.match(rb"(\xef\xbb\xbf)?\s*##fileformat=VCF", prefix, re.IGNORECASE):
        raise InputError(name, "this is not a VCF or BCF, as it doesn't begin with ##fileformat", 1)
    if re.search(rb"\r[^\r\n]", prefix.partition(b"\n")[0]):
        raise InputError(name, "lines end in a carriage return alone, not in a line feed", 1)


def _read_text_header(
    blocks: Iterator[Block], name: str, schema: InfoSchema
) -> tuple[VcfHeader, Iterator[Block]]:
    """Read through the #CHROM line, and return the header and the remaining blocks."""
    buffer, line_start = bytearray(), 0
    # The extra line feed terminates a #CHROM line at the end of the file.
    for block in chain(blocks, [Block(b"\n")]):
        searched_size = len(buffer)
        buffer += block.data
        while (line_end := buffer.find(b"\n", max(line_start, searched_size)) + 1) > 0:
            if buffer[line_start : line_start + 6].upper() == b"#CHROM":
                remainder = [Block(bytes(buffer[line_end:]))] if buffer[line_end:] else []
                return VcfHeader(bytes(buffer[:line_end]), name, schema), chain(remainder, blocks)
            if not buffer.startswith(b"#", line_start) and buffer[line_start:line_end].strip():
                cause = "this line comes before #CHROM, but doesn't begin with ##"
                raise InputError(name, cause, buffer.count(b"\n", 0, line_end))
            line_start = line_end
        if len(buffer) > MAX_RECORD_BYTES:
            cause = f"the header is longer than the limit of {MAX_RECORD_BYTES >> 20} MiB"
            raise InputError(name, cause)
    raise InputError(name, "the header ends without a #CHROM line")
