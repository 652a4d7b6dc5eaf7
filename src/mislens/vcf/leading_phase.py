"""Keep the phase of each genotype's first allele between VCF 4.4 text and BCF.

From VCF 4.4, GT may begin with "|" or "/". Without that prefix, the first allele is phased if all
others are. BCF stores its phase in the lowest bit of its value, which cyvcf2's htslib ignores.
"""

import re
import struct

import numpy as np

from mislens.arrays import IntArray

_PREFIX_PATTERN = re.compile(rb"\t[/|]")
_INTEGER_SIZE_BY_TYPE = {1: 1, 2: 2, 3: 4}
_FORMAT_COLUMN = 8


def remove_prefixes(line: bytes) -> bytes:
    """Return a VCF line without the phase prefixes of its genotypes."""
    *site_columns, rest = line.split(b"\t", _FORMAT_COLUMN)
    if not rest.startswith(b"GT"):
        return line
    return b"\t".join([*site_columns, _PREFIX_PATTERN.sub(b"\t", rest)])


def copy_to_record(line: bytes, record: bytes) -> bytes:
    """Return `record`, the BCF encoding of `line`, with the phase bit of each first allele set."""
    if not (samples := _split_samples(line)):
        return record
    edited = bytearray(record)
    _view_first_alleles(edited, len(samples))[:] |= list(map(_is_first_allele_phased, samples))
    return bytes(edited)


def copy_to_line(record: bytes, line: bytes) -> bytes:
    """Return `line`, the text of `record`, with a prefix where the implied phase is wrong."""
    if not (samples := _split_samples(line)):
        return line
    phase_bits = (_view_first_alleles(bytearray(record), len(samples)) & 1).tolist()
    prefixed_samples = (
        sample if bit == _is_first_allele_phased(sample) else (b"/", b"|")[bit] + sample
        for bit, sample in zip(phase_bits, samples, strict=True)
    )
    return b"\t".join([*line.split(b"\t", _FORMAT_COLUMN + 1)[:-1], *prefixed_samples])


def _split_samples(line: bytes) -> list[bytes]:
    """Return the sample columns, or none if they don't begin with GT."""
    keys, *samples = line.split(b"\t")[_FORMAT_COLUMN:] or [b""]
    return samples if keys.partition(b":")[0] == b"GT" else []


def _is_first_allele_phased(sample: bytes) -> bool:
    genotype = sample.partition(b":")[0]
    return genotype.startswith(b"|") or (b"/" not in genotype and genotype not in (b".", b""))


def _view_first_alleles(record: bytearray, sample_count: int) -> IntArray:
    """Return a view of each sample's first value in the first FORMAT field of a BCF record."""
    offset = 8 + struct.unpack_from("<I", record)[0]
    _, offset = _read_typed_integer(record, offset)  # the key
    ploidy, value_size = record[offset] >> 4, _INTEGER_SIZE_BY_TYPE.get(record[offset] & 15, 1)
    offset += 1
    if ploidy == 15:  # a longer vector's length follows its type
        ploidy, offset = _read_typed_integer(record, offset)
    return np.ndarray(sample_count, f"<i{value_size}", record, offset, ploidy * value_size)


def _read_typed_integer(record: bytearray, offset: int) -> tuple[int, int]:
    """Return the value and the offset after it."""
    end = offset + 1 + _INTEGER_SIZE_BY_TYPE.get(record[offset] & 15, 1)
    return int.from_bytes(record[offset + 1 : end], "little"), end
