"""Every sample's genotype at every call, with read depths and allele fractions."""

import math
from array import array
from collections.abc import Collection, Sequence
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from mislens.arrays import IntArray
from mislens.variants.genotypes import get_gt_values, parse_gt

# Up to this many samples, or carriers of a call in a larger cohort, have their depths stored.
MAX_DETAILED_SAMPLE_COUNT = 20

_ROWS_PER_CHUNK = 1000


class Zygosity(IntEnum):
    """A genotype with respect to one ALT allele."""

    UNCALLED = 0  # some allele is missing, and none is the ALT
    ABSENT = 1
    HETEROZYGOUS = 2
    HOMOZYGOUS = 3
    HEMIZYGOUS = 4  # a haploid call
    HALF_CALLED = 5  # as in 1/.


CARRIER_ZYGOSITIES = tuple(zygosity for zygosity in Zygosity if zygosity > Zygosity.ABSENT)


class Genotype(NamedTuple):
    text: str  # GT as written, or "" if the record has none
    zygosity: Zygosity


class SparseCodes(NamedTuple):
    """A code matrix as each row's default and its exceptions, in compressed sparse row form."""

    default_code: IntArray  # shape (call,)
    row_start: IntArray  # shape (call + 1,), into the other two
    sample_index: IntArray
    code: IntArray


class GenotypeTable:
    """Accumulates one row per call. A cell is a code, which indexes `genotypes`."""

    def __init__(self, sample_count: int, parents_by_child: dict[int, list[int]]) -> None:
        self.sample_count = sample_count
        self.genotypes: list[Genotype] = []
        self.carrier_codes: set[int] = set()
        # By call: sample index, depth and allele fraction of each detailed sample, flattened.
        self.read_support: list[list[float | None]] = []
        self._parents_by_child = parents_by_child
        self._codes = array("H")
        self._code_tables: dict[int, _CodeTable] = {}
        self._readless_calls: dict[int, list[int]] = {}  # call indexes with depth 0, by sample

    def add_call(self, sample_columns: bytes, alt_number: int, ref: str, alt: str) -> None:
        """Append a row. `sample_columns` is a record's FORMAT and sample columns."""
        support: list[float | None] = []
        self.read_support.append(support)
        if not self.sample_count:
            return
        keys = _split_format_keys(sample_columns[: sample_columns.find(b"\t")])
        gt_values = get_gt_values(sample_columns) if b"GT" in keys else []
        if len(gt_values) != self.sample_count:
            padding = [b"." if gt_values else b""] * self.sample_count
            gt_values = (gt_values + padding)[: self.sample_count]
        if alt_number not in self._code_tables:
            self._code_tables[alt_number] = _CodeTable(self, alt_number)
        codes = list(map(self._code_tables[alt_number].__getitem__, gt_values))
        self._codes.fromlist(codes)

        if keys == (b"GT",) or not (sample_indexes := self._select_detailed_samples(codes)):
            return
        columns = sample_columns.split(b"\t")
        for sample_index in sample_indexes:
            if sample_index + 1 < len(columns):
                depth, fraction = _parse_read_support(
                    keys, columns[sample_index + 1], alt_number, alt if len(ref) == 1 else ""
                )
                support += sample_index, depth, fraction
                if depth == 0:
                    call_index = len(self.read_support) - 1
                    self._readless_calls.setdefault(sample_index, []).append(call_index)

    @cached_property
    def codes(self) -> IntArray:
        """Return shape (call, sample). No call can be added afterwards."""
        shape = len(self.read_support), self.sample_count
        return np.frombuffer(self._codes, np.uint16).reshape(shape)

    def get_zygosities(self, sample_index: int) -> IntArray:
        """Return a sample's `Zygosity` by call. 0/0 with a depth of 0 is UNCALLED."""
        by_code = np.array([genotype.zygosity for genotype in self.genotypes], np.int8)
        zygosity = by_code[self.codes[:, sample_index]]
        rows = np.array(self._readless_calls.get(sample_index, []), np.intp)
        zygosity[rows[zygosity[rows] == Zygosity.ABSENT]] = Zygosity.UNCALLED
        return zygosity

    def compress_codes(self) -> SparseCodes:
        """Store only the cells that differ from their row's median, the code of any majority."""
        default_code = np.zeros(len(self.codes), np.uint16)
        row_start = np.zeros(len(self.codes) + 1, np.int64)
        sample_indexes, codes = [np.zeros(0, np.uint32)], [np.zeros(0, np.uint16)]
        for start in range(0, len(self.codes) if self.sample_count else 0, _ROWS_PER_CHUNK):
            rows, middle = slice(start, start + _ROWS_PER_CHUNK), self.sample_count // 2
            chunk = self.codes[rows]
            default_code[rows] = np.partition(chunk, middle, axis=1)[:, middle]
            exception_mask = chunk != default_code[rows, None]
            row_start[1:][rows] = exception_mask.sum(axis=1)
            sample_indexes.append(np.nonzero(exception_mask)[1].astype(np.uint32))
            codes.append(chunk[exception_mask].astype(np.uint16))
        return SparseCodes(
            default_code, row_start.cumsum(), np.concatenate(sample_indexes), np.concatenate(codes)
        )

    def _select_detailed_samples(self, codes: Sequence[int]) -> Collection[int]:
        """Return all samples of a family; in a cohort, a rare allele's carriers and parents."""
        if self.sample_count <= MAX_DETAILED_SAMPLE_COUNT:
            return range(self.sample_count)
        carriers = list(compress(range(len(codes)), map(self.carrier_codes.__contains__, codes)))
        if not self._parents_by_child and len(carriers) > MAX_DETAILED_SAMPLE_COUNT:
            return ()
        parents = [parent for index in carriers for parent in self._parents_by_child.get(index, ())]
        return {*parents, *(carriers if len(carriers) <= MAX_DETAILED_SAMPLE_COUNT else ())}


class _CodeTable(dict[bytes, int]):
    """The code of each GT value for one ALT number. A new value is added to the table."""

    def __init__(self, table: GenotypeTable, alt_number: int) -> None:
        self._table, self._alt_number = table, alt_number

    def __missing__(self, gt_value: bytes) -> int:
        zygosity = _classify_alleles(parse_gt(gt_value), self._alt_number)
        self[gt_value] = code = len(self._table.genotypes)
        self._table.genotypes.append(Genotype(gt_value.decode(errors="replace"), zygosity))
        if zygosity in CARRIER_ZYGOSITIES:
            self._table.carrier_codes.add(code)
        return code


def _classify_alleles(alleles: Sequence[int | None], alt_number: int) -> Zygosity:
    called_alleles, is_complete = set(alleles) - {None}, None not in alleles
    if alt_number not in called_alleles:
        return Zygosity.ABSENT if is_complete else Zygosity.UNCALLED
    if len(called_alleles) > 1:
        return Zygosity.HETEROZYGOUS
    if not is_complete:
        return Zygosity.HALF_CALLED
    return Zygosity.HOMOZYGOUS if len(alleles) > 1 else Zygosity.HEMIZYGOUS


@lru_cache(maxsize=256)
def _split_format_keys(format_column: bytes) -> tuple[bytes, ...]:
    return tuple(format_column.split(b":"))


def _parse_read_support(
    keys: tuple[bytes, ...], sample_column: bytes, alt_number: int, snv_base: str
) -> tuple[float | None, float | None]:
    """Return one sample's depth and the ALT's fraction, from the FORMAT keys of common callers."""
    fields = dict(zip(keys, sample_column.split(b":"), strict=False))
    depth = _parse_number(fields.get(b"DP"))
    alt_depth = total = fraction = None
    if b"," in (allele_depths := fields.get(b"AD", b"")):
        alt_depth = _parse_number(allele_depths, alt_number)
        total = sum(_parse_number(text) or 0 for text in allele_depths.split(b","))
    elif b"RD" in fields:  # VarScan's AD has only the ALT's reads
        alt_depth = _parse_number(allele_depths)
    elif b"AO" in fields:  # FreeBayes and Torrent Variant Caller
        alt_depth = _parse_number(fields[b"AO"], alt_number - 1)
    elif snv_base:  # Strelka counts each base, in two tiers
        alt_depth = _parse_number(fields.get(snv_base.upper().encode() + b"U"))
    if alt_depth is None:
        total = None
    if caller_fractions := fields.get(b"AF") or fields.get(b"VAF"):
        fraction = _parse_number(caller_fractions, alt_number - 1)
    if fraction is None and alt_depth is not None and (denominator := total or depth):
        fraction = alt_depth / denominator
    return total if depth is None else depth, fraction and round(fraction, 3)


@lru_cache(maxsize=1 << 14)
def _parse_number(text: bytes | None, index: int = 0) -> float | None:
    """Parse one value of a comma-separated list, or return None if it isn't a finite number."""
    if text is None:
        return None
    try:
        value = text.split(b",")[index]
        number = int(value) if value.isdigit() else float(value)
        return number if math.isfinite(number) else None
    except IndexError, ValueError, OverflowError:
        return None
