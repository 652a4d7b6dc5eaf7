"""Parsing of genotypes and their phase: GT, PS, PSL, and GATK's PGT and PID."""

import re
from functools import lru_cache
from typing import NamedTuple

# Matches a sample column unless its haploid or diploid GT has only REF and missing alleles.
_POSSIBLE_CARRIER_PATTERN = re.compile(rb"\t(?![0.](?:[/|][0.])?[:\t])([^\t]*)")
_FIRST_VALUE_PATTERN = re.compile(rb"\t([^:\t]*)")
_ALLELE_PATTERN = re.compile(rb"([/|])([^/|]*)")
_PHASE_KEYS = (b"GT", b"PS", b"PSL", b"PGT", b"PID")
_MISSING = b"."
_MAX_ALLELE_DIGITS = 9


class HaplotypeLabel(NamedTuple):
    """Alleles of one sample with equal labels are in cis. Two of one `phase_set` are in trans."""

    phase_set: bytes  # prefixed with its FORMAT key, as the keys' values are unrelated
    haplotype_index: int


class Genotype(NamedTuple):
    """One sample's call at one record. Both tuples have an item for each allele of GT."""

    alleles: tuple[int | None, ...]  # 0 for REF, 1 for the first ALT, None if missing
    labels: tuple[tuple[HaplotypeLabel, ...], ...]  # empty for an unphased allele


def parse_genotypes(columns: bytes, star_number: int | None = None) -> dict[int, Genotype]:
    """Return the genotypes that have an ALT allele, by 0-based sample index.

    `columns` is a record's FORMAT and sample columns. `star_number` is the allele number of `*`.
    """
    key_indexes = _find_phase_keys(columns[: columns.find(b"\t")])
    genotypes = {}
    sample_index, offset = -1, 0
    for match in _POSSIBLE_CARRIER_PATTERN.finditer(columns):
        sample_index += columns.count(b"\t", offset, match.end())
        offset = match.end()
        values = match[1].split(b":")
        phase_values = [values[index] if index < len(values) else _MISSING for index in key_indexes]
        if genotype := _parse_genotype(star_number, *phase_values):
            genotypes[sample_index] = genotype
    return genotypes


def get_gt_values(columns: bytes) -> list[bytes]:
    """Return each sample's GT from a record's FORMAT and sample columns; "." where it is absent."""
    if columns.startswith((b"GT:", b"GT\t")):
        return _FIRST_VALUE_PATTERN.findall(columns)
    keys, *samples = columns.split(b"\t")
    gt_index = _find_phase_keys(keys)[0]
    return [b"".join(sample.split(b":")[gt_index:][:1]) or _MISSING for sample in samples]


@lru_cache(maxsize=1 << 10)
def parse_gt(gt_value: bytes) -> tuple[int | None, ...]:
    """Return the allele numbers of a GT value, with None for a missing or malformed one."""
    return tuple(
        int(text) if text.isdigit() and len(text) <= _MAX_ALLELE_DIGITS else None
        for _, text in _split_gt(gt_value)
    )


@lru_cache(maxsize=1 << 8)
def _find_phase_keys(format_column: bytes) -> tuple[int, ...]:
    """Return the index of each of _PHASE_KEYS; one that no sample reaches if the key is absent."""
    keys = format_column.split(b":")
    return tuple(keys.index(key) if key in keys else 1 << 32 for key in _PHASE_KEYS)


def _split_gt(gt_value: bytes) -> list[tuple[bytes, bytes]]:
    """Return (phasing indicator, allele) pairs. The first indicator defaults to / if any is /."""
    if not gt_value.startswith((b"/", b"|")):
        gt_value = (b"/" if b"/" in gt_value else b"|") + gt_value
    return _ALLELE_PATTERN.findall(gt_value)


@lru_cache(maxsize=1 << 12)
def _parse_genotype(
    star_number: int | None, gt: bytes, ps: bytes, psl: bytes, pgt: bytes, pid: bytes
) -> Genotype | None:
    """Return None if `gt` has no ALT allele."""
    alleles = parse_gt(gt)
    if not any(alleles):
        return None
    labels: list[list[HaplotypeLabel]] = [[] for _ in alleles]
    names = psl.split(b",")
    for index, (indicator, _) in enumerate(_split_gt(gt)):
        if indicator != b"|":
            continue
        if psl in (_MISSING, b""):  # phased genotypes without PS are all in one phase set
            labels[index].append(HaplotypeLabel(b"PS:" + (ps or _MISSING), index))
        elif len(names) == len(alleles) and names[index] not in (_MISSING, b""):
            labels[index].append(HaplotypeLabel(b"PSL:" + names[index], 0))
    if pid not in (_MISSING, b""):
        for index, pgt_index in enumerate(_align_pgt(alleles, pgt, star_number)):
            labels[index].append(HaplotypeLabel(b"PID:" + pid, pgt_index))
    return Genotype(alleles, tuple(map(tuple, labels)))


def _align_pgt(
    alleles: tuple[int | None, ...], pgt: bytes, star_number: int | None
) -> tuple[int, ...]:
    """Return the index in `pgt` of each allele's haplotype, or () if `pgt` doesn't determine it.

    In PGT, 1 is not an allele number. It marks the haplotype that has the sample's ALT other than
    `*`, so it can't phase a genotype with two such ALTs.
    """
    alt_mask = [bool(allele) and allele != star_number for allele in alleles]
    if pgt not in (b"0|1", b"1|0") or sorted(alt_mask) != [False, True]:
        return ()
    return (0, 1) if alt_mask[0] == (pgt == b"1|0") else (1, 0)
