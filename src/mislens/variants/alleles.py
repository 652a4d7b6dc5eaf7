"""Parsing the ALT alleles that have the length of their REF into per-base arrays."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from mislens.arrays import BoolArray, IntArray, expand_ranges
from mislens.biology import bases
from mislens.text_columns import TextColumn
from mislens.vcf.batch import AlleleFields, RecordError

# Any one of these bytes makes an allele symbolic, a breakend, a spanning deletion or missing.
_IS_SYMBOL = np.array([byte in b"<[]*." for byte in range(256)])
_UPPERCASE = np.frombuffer(bytes(range(256)).upper(), np.uint8)


class Alleles(NamedTuple):
    """Arrays of shape (allele,), in record order."""

    record_index: IntArray  # within the batch
    alt_number: IntArray  # 1 for the record's first ALT
    alt_count: IntArray  # of the record
    vep_allele: TextColumn  # as in VEP's Allele subfield

    @classmethod
    def from_single_alts(cls, alts: TextColumn) -> Self:
        """Describe consecutive records that have one ALT each."""
        ones = np.ones(len(alts), np.intp)
        return cls(np.arange(len(alts)), ones, ones, alts)


class AlleleBases(NamedTuple):
    """One row for each REF base of each allele, padding included, on the forward strand."""

    allele_index: IntArray
    locus: IntArray
    ref: IntArray
    alt: IntArray  # 0 where the allele doesn't change the base


def parse_alleles(fields: AlleleFields) -> tuple[Alleles, AlleleBases]:
    """Extract the substitutions of some records. Raise `RecordError` for an invalid REF or ALT."""
    text = np.frombuffer(fields.text, np.uint8)
    ref_length = fields.alt_start - 1 - fields.ref_start
    record_count = len(ref_length)
    field_index, byte_offset = expand_ranges(fields.ref_start, ref_length)
    _validate_records(fields, ref_length == 0, "REF is empty")
    invalid_count = np.bincount(
        field_index, bases.FROM_LETTER[text[byte_offset]] == 0, record_count
    )
    _validate_records(fields, invalid_count > 0, "REF is not a sequence of bases")

    # Each ALT field is read with the tab after it, so that every allele has a terminator.
    field_index, byte_offset = expand_ranges(
        fields.alt_start, fields.alt_end + 1 - fields.alt_start
    )
    letters = text[byte_offset]
    end_index = np.flatnonzero((letters == ord(",")) | (letters == ord("\t")))
    length = np.diff(end_index, prepend=-1) - 1
    field_index, start = field_index[end_index], byte_offset[end_index] - length
    base_count = np.diff(np.cumsum(bases.FROM_LETTER[letters] > 0)[end_index], prepend=0)
    symbol_count = np.diff(np.cumsum(_IS_SYMBOL[letters])[end_index], prepend=0)
    sequence_mask = (base_count == length) & (length > 0)
    invalid_count = np.bincount(field_index, ~sequence_mask & (symbol_count == 0), record_count)
    _validate_records(fields, invalid_count > 0, "ALT is neither bases nor a symbolic allele")

    alt_count = np.bincount(field_index, minlength=record_count)
    alt_number = np.arange(len(field_index)) - (np.cumsum(alt_count) - alt_count)[field_index] + 1
    substitution_mask = sequence_mask & (length == ref_length[field_index])

    # VEP drops a first base that all of a record's alleles share, if one of them is an indel.
    ref_first = bases.FROM_LETTER[text[fields.ref_start]]
    indel_mask = sequence_mask & ~substitution_mask
    unshared_mask = sequence_mask & (bases.FROM_LETTER[text[start]] != ref_first[field_index])
    padded_mask = (np.bincount(field_index, indel_mask, record_count) > 0) & (
        np.bincount(field_index, unshared_mask, record_count) == 0
    )
    trimmed_length = length - padded_mask[field_index]
    vep_allele = TextColumn.from_bytes(
        _UPPERCASE[letters], end_index - trimmed_length, trimmed_length
    )[substitution_mask]
    field_index, alt_number = field_index[substitution_mask], alt_number[substitution_mask]
    start, length = start[substitution_mask], length[substitution_mask]

    allele_index, offset = expand_ranges(np.zeros_like(length), length)
    ref = bases.FROM_LETTER[text[fields.ref_start[field_index][allele_index] + offset]]
    alt = bases.FROM_LETTER[text[start[allele_index] + offset]]
    locus = fields.locus[field_index][allele_index] + offset
    return (
        Alleles(fields.record_index[field_index], alt_number, alt_count[field_index], vep_allele),
        AlleleBases(allele_index, locus, ref, alt * (alt != ref)),
    )


def encode_allele_bases(locus: IntArray, refs: Sequence[str], alts: Sequence[str]) -> AlleleBases:
    """Encode alleles that start at `locus`. Each ALT must have the length of its REF."""
    allele_index, locus = expand_ranges(locus, np.fromiter(map(len, refs), np.intp))
    ref, alt = (
        bases.encode_bases("".join(alleles).encode("ascii", "replace")) for alleles in (refs, alts)
    )
    return AlleleBases(allele_index, locus, ref, alt * (alt != ref))


def _validate_records(fields: AlleleFields, invalid_mask: BoolArray, cause: str) -> None:
    if invalid_mask.any():
        raise RecordError(int(fields.record_index[invalid_mask][0]), cause)
