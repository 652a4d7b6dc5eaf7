"""Finding the codons that insertions, deletions and `*` alleles alter."""

from itertools import takewhile
from operator import eq
from typing import NamedTuple

import numpy as np

from mislens.arrays import BoolArray, IntArray, expand_ranges
from mislens.biology.bases import ANY_BASE
from mislens.mapping.mapper import Mapper
from mislens.variants.alleles import AlleleBases, Alleles
from mislens.vcf.batch import AlleleFields


class IndelHits(NamedTuple):
    """One row for each such allele and codon."""

    record_index: IntArray
    alt_number: IntArray
    is_star: BoolArray
    codon_index: IntArray
    last_locus: IntArray  # the codon's highest locus


def find_indel_hits(mapper: Mapper, fields: AlleleFields, substitutions: Alleles) -> IndelHits:
    """Map the ALTs of `fields` that delete a base of a codon, or insert bases inside one."""
    rows = []
    field_index = _find_candidate_records(fields, substitutions)
    columns = fields.record_index, fields.locus, fields.ref_start, fields.alt_end
    for record_index, locus, text_start, text_end in zip(
        *(column[field_index].tolist() for column in columns), strict=True
    ):
        ref, alts = fields.text[text_start:text_end].upper().split(b"\t")
        for alt_number, alt in enumerate(alts.split(b","), 1):
            if alt == b"*":
                rows.append((record_index, alt_number, True, locus, 1))
            elif len(alt) != len(ref) and alt.isalpha():
                offset, length = _find_deleted_range(ref, alt)
                rows.append((record_index, alt_number, False, locus + offset, length))
    return _map_indels(rows, mapper)


def _map_indels(rows: list[tuple[int, int, bool, int, int]], mapper: Mapper) -> IndelHits:
    """Map rows of record index, ALT number, whether it is `*`, and deleted locus and length."""
    record_index, alt_number, is_star, start, length = np.array(rows, np.int64).reshape(-1, 5).T
    if not rows:
        return IndelHits(record_index, alt_number, is_star > 0, start, start)

    # An insertion before `start` is mapped by the base on either side of it.
    insertion_mask = length == 0
    allele_index, loci = expand_ranges(start - insertion_mask, length + 2 * insertion_mask)
    any_base = np.full(len(loci), ANY_BASE)
    hits = mapper.map_alleles(AlleleBases(allele_index, loci, any_base, any_base), len(rows)).hits
    last_locus, hit_start = hits.loci.max(axis=1), start[hits.allele_index]
    inside_mask = (hits.loci.min(axis=1) < hit_start) & (hit_start <= last_locus)
    keep_mask = inside_mask | ~insertion_mask[hits.allele_index]
    index = hits.allele_index[keep_mask]
    return IndelHits(
        record_index[index],
        alt_number[index],
        is_star[index] > 0,
        hits.codon_index[keep_mask],
        last_locus[keep_mask],
    )


def _find_candidate_records(fields: AlleleFields, substitutions: Alleles) -> IntArray:
    """Return the indexes into `fields` of the records with an ALT that is not a substitution.

    The reference blocks of a gVCF, whose ALT is "." or only symbolic, are excluded.
    """
    text = np.frombuffer(fields.text, np.uint8)
    first_byte, last_byte = text[fields.alt_start], text[fields.alt_end - 1]
    candidate_mask = (first_byte != ord(".")) & ((first_byte != ord("<")) | (last_byte != ord(">")))
    field_index = np.searchsorted(fields.record_index, substitutions.record_index)
    complete_mask = np.bincount(field_index)[field_index] == substitutions.alt_count
    candidate_mask[field_index[complete_mask]] = False
    return np.flatnonzero(candidate_mask)


def _find_deleted_range(ref: bytes, alt: bytes) -> tuple[int, int]:
    """Return the offset in `ref` and the length of the bases that `alt` deletes or replaces.

    The padding base is removed first and the common suffix next, which left-aligns the rest.
    """
    offset = int(ref[0] == alt[0])
    suffix_length = _count_common_prefix(ref[offset:][::-1], alt[offset:][::-1])
    ref_end, alt_end = len(ref) - suffix_length, len(alt) - suffix_length
    offset += _count_common_prefix(ref[offset:ref_end], alt[offset:alt_end])
    return offset, ref_end - offset


def _count_common_prefix(first: bytes, second: bytes) -> int:
    return sum(takewhile(bool, map(eq, first, second, strict=False)))
