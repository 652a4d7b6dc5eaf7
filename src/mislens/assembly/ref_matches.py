"""Comparison of REF bases with the coding bases of one assembly."""

import math
from dataclasses import dataclass

import numpy as np

from mislens.arrays import BoolArray, IntArray, select_rows
from mislens.biology import bases, genome
from mislens.reference import Reference
from mislens.reference.exons import NO_TRANSCRIPT
from mislens.vcf.batch import AlleleFields, RecordBatch, RecordSites

# Log-likelihood ratios, in nats. A REF base matches the coding base of its assembly with
# probability 0.99 or more, and that of any other assembly with probability 0.25.
_MATCH_LOG_RATIO = math.log(0.99 / 0.25)
_MISMATCH_LOG_RATIO = math.log(0.01 / 0.75)
_GENOME_CODING_FRACTION = 0.012

# Mismatches beyond both limits are not polymorphisms between the genome and the transcripts.
_MIN_REFUTING_MISMATCH_COUNT = 8
_MAX_MISMATCH_FRACTION = 0.4


@dataclass(frozen=True)
class RefMatchCounts:
    """Counts of records, and of their coding REF bases that match or mismatch a sequence."""

    record_count: int = 0
    match_count: int = 0
    mismatch_count: int = 0

    def __add__(self, other: RefMatchCounts) -> RefMatchCounts:
        return RefMatchCounts(
            self.record_count + other.record_count,
            self.match_count + other.match_count,
            self.mismatch_count + other.mismatch_count,
        )

    def __str__(self) -> str:
        return f"{self.mismatch_count:,} of {self.coding_count:,} coding REF bases differ"

    @property
    def coding_count(self) -> int:
        return self.match_count + self.mismatch_count

    @property
    def log_likelihood_ratio(self) -> float:
        """The evidence, in nats, for this assembly against an unrelated one."""
        coding_fraction = self.coding_count / max(self.record_count, 1)
        log_enrichment = math.log(max(coding_fraction / _GENOME_CODING_FRACTION, 1))
        return (
            self.match_count * (_MATCH_LOG_RATIO + log_enrichment)
            + self.mismatch_count * _MISMATCH_LOG_RATIO
        )

    @property
    def has_excess_mismatches(self) -> bool:
        return (
            self.mismatch_count >= _MIN_REFUTING_MISMATCH_COUNT
            and self.mismatch_count > _MAX_MISMATCH_FRACTION * self.coding_count
        )


def get_coding_fields(
    reference: Reference, assembly: str, batch: RecordBatch, sites: RecordSites
) -> AlleleFields:
    """Return REF and ALT of the records whose REF overlaps a coding exon of `assembly`."""
    return batch.get_allele_fields(select_rows(sites, get_coding_mask(reference, assembly, sites)))


def get_coding_mask(reference: Reference, assembly: str, sites: RecordSites) -> BoolArray:
    """Return whether each record's REF overlaps a coding exon of `assembly`."""
    # Starting one base early includes the last base of a gene in hg19's chrM coordinates.
    return reference.overlaps_coding_exons(
        assembly, sites.locus - 1, sites.locus + sites.ref_length
    )


def get_first_ref_bases(fields: AlleleFields) -> IntArray:
    """Return the code of each record's first REF base."""
    return bases.FROM_LETTER[np.frombuffer(fields.text, np.uint8)[fields.ref_start]]


def count_ref_matches(
    reference: Reference, assembly: str, locus: IntArray, ref_base: IntArray
) -> tuple[int, int]:
    """Count the distinct coding loci at which `ref_base` matches, and mismatches, `assembly`.

    `ref_base` holds one forward-strand base code per locus. Unknown bases are not counted.
    """
    exons, transcripts = reference.get_exons(assembly), reference.transcripts
    locus, first_index = np.unique(locus, return_index=True)
    locus_index, exon_index = exons.intervals.find_containing(locus)
    transcript_mask = exons.first_base[exon_index] != NO_TRANSCRIPT
    locus_index, first_overlap_index = np.unique(locus_index[transcript_mask], return_index=True)
    exon_index = exon_index[transcript_mask][first_overlap_index]

    base_index = exons.get_coding_base_index(exon_index, locus[locus_index])
    codon_index, frame = np.divmod(base_index, 3)
    codons = transcripts.read_codons(transcripts.get_transcript_index(codon_index), codon_index)[1]
    expected = bases.orient_bases(codons >> 4 * frame & bases.ANY_BASE, exons.strand[exon_index])
    observed = ref_base[first_index][locus_index]
    match_mask = (expected == observed)[bases.IS_KNOWN[expected] & bases.IS_KNOWN[observed]]
    return int(match_mask.sum()), int((~match_mask).sum())


def count_nuclear_matches(
    reference: Reference, assembly: str, record_locus: IntArray, fields: AlleleFields
) -> RefMatchCounts:
    """Compare first REF bases with `assembly`, on chromosomes 1 to 22, X and Y only.

    `record_locus` has the loci of all records. `fields` must include the coding ones.
    """
    record_count = int(np.count_nonzero(genome.get_chromosome(record_locus) < genome.MT))
    nuclear_mask = genome.get_chromosome(fields.locus) < genome.MT
    locus, ref_base = fields.locus[nuclear_mask], get_first_ref_bases(fields)[nuclear_mask]
    return RefMatchCounts(record_count, *count_ref_matches(reference, assembly, locus, ref_base))
