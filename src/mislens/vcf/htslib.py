"""Convert in-memory VCF and BCF streams with htslib, through cyvcf2."""

import os
import struct
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

# cyvcf2 writes BCF in BGZF blocks even at level 0.
VCF_MODE, BCF_MODE = "w", "wb0"

# A BCF begins with the magic, the minor version, and the length of its NUL-terminated header text.
BCF_PREFIX = struct.Struct("<4sBI")


class CodecError(Exception):
    """htslib rejects the record at `record_index`, or the header if that is None."""

    def __init__(self, record_index: int | None) -> None:
        self.record_index = record_index


def get_bcf_header_size(stream: bytes | bytearray) -> int:
    """Return the offset of the first record, which exceeds `len(stream)` if that is truncated."""
    if len(stream) < BCF_PREFIX.size:
        return BCF_PREFIX.size
    return BCF_PREFIX.size + BCF_PREFIX.unpack_from(stream)[2]


@contextmanager
def open_reader(stream: bytes) -> Iterator[Any]:
    """Open a `cyvcf2.VCF` on a complete VCF or BCF stream."""
    import cyvcf2

    cyvcf2.cyvcf2.set_htslib_log_level(0)
    with open_temporary_file() as file:
        file.write(stream)
        file.seek(0)
        try:
            reader = cyvcf2.VCF(f"/dev/fd/{file.fileno()}", lazy=True)
        except Exception:  # cyvcf2 raises nothing more specific
            raise CodecError(None) from None
        with reader:
            yield reader


def read_variants(reader: Any) -> list[Any]:
    """Read every remaining record as a `cyvcf2.Variant`."""
    variants: list[Any] = []
    try:
        variants.extend(reader)
    except Exception:
        raise CodecError(len(variants)) from None
    return variants


def encode_variants(reader: Any, variants: Iterable[Any], mode: str) -> tuple[bytes, bytes]:
    """Return the header of `reader` as text, and `variants` encoded in `mode`."""
    import cyvcf2

    with open_temporary_file() as file:
        with cyvcf2.Writer(f"/dev/fd/{file.fileno()}", reader, mode) as writer:
            for record_index, variant in enumerate(variants):
                try:
                    status = writer.write_record(variant)
                except Exception:
                    raise CodecError(record_index) from None
                if status < 0:
                    raise CodecError(record_index)
        return read_header_and_records(file, mode)


def read_header_and_records(file: BinaryIO, mode: str) -> tuple[bytes, bytes]:
    """Return the header text and the uncompressed records that htslib wrote to `file`."""
    file.seek(0)
    stream = file.read()
    if mode == BCF_MODE:
        from isal import igzip

        stream = igzip.decompress(stream)
        header_size = get_bcf_header_size(stream)
        return stream[BCF_PREFIX.size : header_size].rstrip(b"\0"), stream[header_size:]
    header_size = stream.index(b"\n", stream.index(b"\n#CHROM") + 1) + 1
    return stream[:header_size], stream[header_size:]


def transcode_stream(stream: bytes, mode: str) -> tuple[bytes, bytes]:
    """Convert a VCF or BCF stream to `mode`, and return its header text and its records."""
    with open_reader(stream) as reader:
        return encode_variants(reader, read_variants(reader), mode)


def open_temporary_file() -> BinaryIO:
    """Open an anonymous file that htslib can reach through /dev/fd, in memory on Linux."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("mislens"), "w+b")
    import tempfile

    return tempfile.TemporaryFile()
