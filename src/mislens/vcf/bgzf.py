"""Read and write BGZF, whose gzip blocks can be inflated in parallel or copied unchanged."""

import os
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

import deflate
from isal import isal_zlib

from mislens.errors import InputError

BLOCK_SIZE = 0xFF00
FAST_LEVEL = -1  # ISA-L, which has twice the speed of libdeflate's level 1
_GZIP_WINDOW_BITS = 31
_MAX_INFLATED_SIZE = 1 << 16
_MAGIC = b"\x1f\x8b\x08\x04"
_SUBFIELD = b"\x06\x00BC\x02\x00"
_HEADER_PREFIX = _MAGIC + b"\0\0\0\0\0\xff" + _SUBFIELD  # followed by the block's size - 1
_GZIP_HEADER_SIZE = 10
HEADER_SIZE = 18
EOF_MARKER = _HEADER_PREFIX + b"\x1b\0\x03\0" + bytes(8)
MISSING_EOF_MARKER = "the file is cut short: it lacks BGZF's end-of-file block"
_INVALID_HEADER = "the file is corrupt: a BGZF block has no valid header"

_BLOCKS_PER_TASK = 48


class Block(NamedTuple):
    """Hold uncompressed bytes and, if there is one, the BGZF block that inflates to them."""

    data: bytes | bytearray
    compressed_data: bytes | None = None


def is_bgzf(prefix: bytes) -> bool:
    """Return whether `prefix` begins with a BGZF block header."""
    return prefix[:4] == _MAGIC and prefix[10:16] == _SUBFIELD


def read_raw_blocks(file: BinaryIO, name: str) -> Iterator[list[bytes]]:
    """Yield the compressed blocks of `file`, in lists sized for one task."""
    blocks: list[bytes] = []
    block = b""
    while header := file.read(HEADER_SIZE):
        block_size = int.from_bytes(header[16:], "little") + 1
        if len(header) == HEADER_SIZE and not (is_bgzf(header) and block_size >= len(EOF_MARKER)):
            raise InputError(name, _INVALID_HEADER)
        block = header + file.read(max(block_size - HEADER_SIZE, 0))
        if len(block) < max(block_size, HEADER_SIZE):
            raise InputError(name, "the file is cut short: it ends within a BGZF block")
        blocks.append(block)
        if len(blocks) == _BLOCKS_PER_TASK:
            yield blocks
            blocks = []
    # A block ends with its inflated size, which is 0 in the end-of-file marker.
    if block[-4:] != bytes(4):
        raise InputError(name, MISSING_EOF_MARKER)
    yield blocks


def inflate_block(raw_block: bytes) -> bytearray:
    """Decompress one block. Raise `deflate.DeflateError` if it is corrupt."""
    return deflate.gzip_decompress(raw_block, _MAX_INFLATED_SIZE)


def inflate_blocks(raw_blocks: list[bytes], name: str) -> list[Block]:
    """Decompress `raw_blocks`, verify their checksums, and drop the empty ones."""
    try:
        blocks = [Block(inflate_block(raw_block), raw_block) for raw_block in raw_blocks]
    except deflate.DeflateError:
        raise InputError(name, "the file is corrupt: a BGZF block fails its checksum") from None
    return [block for block in blocks if block.data]


def read_span(descriptor: int, start: int, end: int, name: str) -> Iterator[Block]:
    """Yield the data between two virtual offsets, each `block offset << 16 | offset in block`."""
    (offset, skipped_size), (last_offset, last_size) = divmod(start, 1 << 16), divmod(end, 1 << 16)
    while (offset, skipped_size) < (last_offset, last_size):
        header = os.pread(descriptor, HEADER_SIZE, max(offset, 0))
        if not is_bgzf(header):
            raise InputError(name, _INVALID_HEADER)
        raw_block = os.pread(descriptor, int.from_bytes(header[16:], "little") + 1, offset)
        (block,) = inflate_blocks([raw_block], name) or [Block(b"")]
        data_end = last_size if offset == last_offset else len(block.data)
        offset += len(raw_block)
        if not skipped_size <= data_end <= len(block.data) or (
            offset - len(raw_block) < last_offset < offset
        ):
            raise InputError(name, "the file is corrupt: an offset lies outside its BGZF block")
        if data_end - skipped_size < len(block.data):
            block = Block(block.data[skipped_size:data_end])
        if block.data:
            yield block
        skipped_size = 0


def compress_blocks(data: bytes | memoryview, level: int) -> bytes:
    """Compress `data` into blocks of equal size, since a short last block compresses poorly."""
    if not data:
        return b""
    block_count = -(-len(data) // BLOCK_SIZE)
    chunk_size = -(-len(data) // block_count)
    parts: list[bytes | memoryview] = []
    for start in range(0, len(data), chunk_size):
        chunk = memoryview(data)[start : start + chunk_size]
        member: bytes | bytearray
        if level == FAST_LEVEL:
            member = isal_zlib.compress(chunk, 1, _GZIP_WINDOW_BITS)
        else:
            member = deflate.gzip_compress(chunk, level)
        # A gzip member and a BGZF block differ only in their headers.
        body = memoryview(member)[_GZIP_HEADER_SIZE:]
        parts += (_HEADER_PREFIX, struct.pack("<H", HEADER_SIZE + len(body) - 1), body)
    return b"".join(parts)
