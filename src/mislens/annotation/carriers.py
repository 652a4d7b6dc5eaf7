"""Finding the samples that have each single or joint entry of an annotated VCF."""

from collections import defaultdict
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mislens.annotation.codon_buffer import CodonBuffer
from mislens.annotation.indel_hits import find_indel_hits
from mislens.annotation.sort_order import SortPolicy
from mislens.arrays import find_run_starts, is_member, select_rows
from mislens.assembly.ref_matches import get_coding_fields
from mislens.biology.bases import ANY_BASE, FROM_LETTER
from mislens.mapping.codon_hits import CodonHits
from mislens.mapping.mapper import Mapper
from mislens.mapping.same_codon import BITS_PER_CODON, SameCodonResults
from mislens.reference import Reference
from mislens.variants.alleles import Alleles, parse_alleles
from mislens.variants.flags import Flag
from mislens.variants.phasing import INDEL, PhaseOutcome
from mislens.vcf.batch import RecordBatch, RecordSites

_PHASE_LABELS = Flag.SAME_CODON.label.encode(), Flag.JOINT_CHANGE.label.encode()


class _PhasedRun(NamedTuple):
    """An allele in one transcript, in which a carrier has a neighbour."""

    transcript_id: str
    alt: int  # as in `Change`
    outcomes: dict[int, PhaseOutcome]  # by sample index


class CarrierFinder:
    """Repeats the phasing of `annotate` on its output. Add every batch before the first query.

    A query identifies an entry by its record's 0-based index in the file, its 1-based ALT number,
    and its Feature and Codons subfields.
    """

    def __init__(self, reference: Reference, assembly: str) -> None:
        self._reference, self._assembly = reference, assembly
        self._mapper = Mapper(reference, assembly)
        self._buffer = CodonBuffer(reference.transcripts, SortPolicy.ASSUME_UNSORTED)
        self._record_count = 0
        self._batches: list[tuple[int, Alleles, CodonHits, SameCodonResults]] = []

    def add_batch(self, batch: RecordBatch, sites: RecordSites) -> None:
        """Buffer the indels of a batch of text, and the substitutions that have a phase flag."""
        fields = get_coding_fields(self._reference, self._assembly, batch, sites)
        alleles, bases = parse_alleles(fields)
        flagged_index = np.append(*map(batch.find_records_with, _PHASE_LABELS))
        # A multi-base allele has no flag if its neighbour changes only some of the same bases.
        kept_index = np.append(flagged_index, sites.record_index[sites.ref_length > 1])
        bases = select_rows(bases, is_member(alleles.record_index[bases.allele_index], kept_index))
        hits = self._mapper.map_alleles(bases, len(alleles.record_index)).hits
        indels = find_indel_hits(self._mapper, fields, alleles)
        results = self._buffer.add_batch(batch, sites.locus, alleles, hits, indels)
        self._batches.append((self._record_count, alleles, hits, results))
        self._record_count += batch.record_count

    def find_samples(
        self, record_index: int, alt_number: int, feature: str, codons: str, is_joint: bool
    ) -> dict[int, int] | None:
        """Return how many haplotypes have the entry's change, by 0-based sample index.

        For a single change, those are the haplotypes that may have it. Return None if no carrier
        has a neighbour in the file, as after its records or samples were filtered.
        """
        runs = self._find_runs(record_index, alt_number, feature)
        for run in runs:
            if is_joint:
                copy_counts = {
                    sample_index: count
                    for sample_index, outcome in run.outcomes.items()
                    for change, count in outcome.joint_counts
                    if _matches_codons(change.alt, codons)
                }
                if copy_counts:
                    return copy_counts
            elif run.transcript_id == feature or _matches_codons(run.alt, codons):
                return {
                    sample_index: outcome.single_count
                    for sample_index, outcome in run.outcomes.items()
                    if outcome.single_count
                }
        return {} if runs and is_joint else None

    def _find_runs(self, record_index: int, alt_number: int, feature: str) -> list[_PhasedRun]:
        """Return the allele's run in `feature`, or all its runs if `feature` is another isoform."""
        runs = self._runs_by_allele.get((record_index, alt_number), [])
        return [run for run in runs if run.transcript_id == feature] or runs

    @cached_property
    def _runs_by_allele(self) -> dict[tuple[int, int], list[_PhasedRun]]:
        self._buffer.close_all_codons()
        runs = defaultdict(list)
        for record_offset, alleles, hits, results in self._batches:
            starts = find_run_starts(hits.allele_index, hits.transcript_index).tolist()
            for start, alts in zip(starts, np.split(hits.alt, starts)[1:], strict=True):
                if outcomes := results.outcomes.get(start):
                    allele_index = hits.allele_index[start]
                    record_index = record_offset + int(alleles.record_index[allele_index])
                    names = self._reference.transcripts.get_names(int(hits.transcript_index[start]))
                    alt = sum(int(alt) << BITS_PER_CODON * index for index, alt in enumerate(alts))
                    run = _PhasedRun(names.transcript, alt, outcomes)
                    runs[record_index, int(alleles.alt_number[allele_index])].append(run)
        return runs


def _matches_codons(alt: int, codons: str) -> bool:
    """Return whether a Codons subfield, such as "GTg/AAg", shows the changed bases `alt`."""
    if alt == INDEL.alt or not codons:
        return alt == INDEL.alt and not codons
    pairs = [pair.split("/") for pair in codons.upper().split("&")]
    for offset in range(len(pairs[0][0])):
        expected = alt >> 4 * offset & ANY_BASE
        shown = 0
        if any(old[offset] != new[offset] for old, new in pairs):
            shown = int(np.bitwise_or.reduce([FROM_LETTER[ord(new[offset])] for _, new in pairs]))
        # An ambiguous base can be shown as N, so any two sets of several bases match.
        if shown != expected and min(shown.bit_count(), expected.bit_count()) < 2:
            return False
    return True
