"""Buffering of codon hits until all records in their codon have been read.

The records of one codon can be in different batches, and an intron can separate them. A genomic
codon is identified by a key: twice the index of its source codon, plus 1 on chromosome Y, so that
the X and Y copies of a pseudoautosomal codon are distinct.
"""

from collections import defaultdict
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from mislens.annotation.haplotypes import BufferedCodon, BufferedRecord, CodonPhase
from mislens.annotation.indel_hits import IndelHits
from mislens.annotation.sort_order import SortOrderTracker, SortPolicy
from mislens.arrays import (
    BoolArray,
    IntArray,
    concatenate_tables,
    find_run_starts,
    is_member,
    select_rows,
    sort_unique,
)
from mislens.biology import bases, genome
from mislens.mapping.codon_hits import CodonHits
from mislens.mapping.same_codon import SameCodonResults
from mislens.reference.source_codons import NO_SOURCE
from mislens.reference.transcripts import Transcripts
from mislens.variants.alleles import Alleles
from mislens.variants.phasing import INDEL, Change
from mislens.vcf.batch import RecordBatch, RecordError

_MAX_QUEUED_ROWS = 500_000
_ROWS_PER_ARRAY_OVERHEAD = 100
_INDEL_BIT = 8  # in a changed base mask, above the bits of the three bases
_NO_RUN = -1


class OutOfOrderRecordError(RecordError):
    """A record changes a codon that was closed with a change at another base."""

    def __init__(self, record_index: int) -> None:
        cause = (
            "this record shares a codon with a much earlier one; sort the input, "
            "or use files for both the input and the output"
        )
        super().__init__(record_index, cause)


class _CodonChanges(NamedTuple):
    """One row for each of a batch's `CodonHits`, and then for each of its `IndelHits`."""

    run_start: IntArray  # the first hit index of the allele and transcript; _NO_RUN for an indel
    record_index: IntArray
    alt_number: IntArray
    codon_key: IntArray
    last_locus: IntArray
    ref: IntArray
    alt: IntArray


class _PendingRun(NamedTuple):
    """The hits of one allele and transcript, which wait until all their codons are closed."""

    results: SameCodonResults
    run_start: int
    record: BufferedRecord
    alt_number: int


class CodonBuffer:
    """Collects the changes to each open codon, and compares their genotypes when it closes."""

    def __init__(self, transcripts: Transcripts, sort_policy: SortPolicy) -> None:
        self._transcripts = transcripts
        self._sort_policy = sort_policy
        self._order = SortOrderTracker()
        self._open_codons: dict[int, BufferedCodon] = {}  # by codon key
        self._pending_runs: dict[tuple[BufferedCodon, ...], list[_PendingRun]] = defaultdict(list)
        self._closed_codons = _ClosedCodons(2 * int(transcripts.first_codon[-1]))

    def add_batch(
        self,
        batch: RecordBatch,
        locus: IntArray,
        alleles: Alleles,
        hits: CodonHits,
        indels: IndelHits,
    ) -> SameCodonResults:
        """Add the next batch, and close the codons that its records have passed.

        `locus` also has the noncoding records that were left out of `batch`.
        Later calls update the returned results, which are complete when `pending_run_count` is 0.
        """
        self._order.add_loci(locus)
        if self._sort_policy is SortPolicy.DETECT and not self._order.is_sorted:
            self._sort_policy = SortPolicy.ASSUME_UNSORTED

        changes = self._list_codon_changes(alleles, hits, indels)
        if not self._order.is_sorted:
            closed_mask = self._closed_codons.get_masks(changes.codon_key)
            late_index = changes.record_index[
                closed_mask & ~_get_changed_base_mask(changes.alt) > 0
            ]
            if len(late_index):
                raise OutOfOrderRecordError(int(late_index.min()))

        closes_early = self._sort_policy is not SortPolicy.ASSUME_UNSORTED
        if closes_early:
            buffered_mask = self._find_buffered_rows(changes)
            isolated_mask = ~buffered_mask
            self._closed_codons.add_masks(
                changes.codon_key[isolated_mask], _get_changed_base_mask(changes.alt[isolated_mask])
            )
            changes = select_rows(changes, buffered_mask)
        results = self._buffer_changes(changes, _read_records(batch, changes.record_index, indels))
        if closes_early:
            last_loci = [codon.last_locus for codon in self._open_codons.values()]
            passed_mask = ~self._order.is_reachable(np.array(last_loci, np.int64))
            self._close_codons(np.fromiter(self._open_codons, np.int64)[passed_mask].tolist())
        return results

    def close_all_codons(self) -> None:
        """Complete the results of all batches, at the end of the input."""
        self._close_codons(list(self._open_codons))

    def _list_codon_changes(
        self, alleles: Alleles, hits: CodonHits, indels: IndelHits
    ) -> _CodonChanges:
        starts = find_run_starts(hits.allele_index, hits.transcript_index)
        run_start = np.repeat(starts, np.diff(starts, append=len(hits.allele_index)))
        codon_index = np.append(hits.codon_index, indels.codon_index)
        source_index = self._transcripts.get_source_codon(codon_index)
        codon_index = np.where(source_index == NO_SOURCE, codon_index, source_index)
        last_locus = np.append(np.maximum(hits.loci[:, 0], hits.loci[:, 2]), indels.last_locus)
        indel_count = len(indels.record_index)
        return _CodonChanges(
            run_start=np.append(run_start, np.full(indel_count, _NO_RUN)),
            record_index=np.append(alleles.record_index[hits.allele_index], indels.record_index),
            alt_number=np.append(alleles.alt_number[hits.allele_index], indels.alt_number),
            codon_key=2 * codon_index + (genome.get_chromosome(last_locus) == genome.Y),
            last_locus=last_locus,
            ref=np.append(hits.ref, np.full(indel_count, INDEL.ref)),
            alt=np.append(hits.alt, np.full(indel_count, INDEL.alt)),
        )

    def _find_buffered_rows(self, changes: _CodonChanges) -> BoolArray:
        """Return a mask of the rows whose record shares a codon with another, or still may."""
        pair_key = sort_unique(changes.codon_key << 32 | changes.record_index) >> 32
        shared_keys = np.append(
            pair_key[1:][pair_key[1:] == pair_key[:-1]], np.fromiter(self._open_codons, np.int64)
        )
        shared_mask = is_member(changes.codon_key, shared_keys)
        shared_mask |= self._order.is_reachable(changes.last_locus)
        record_mask = is_member(changes.record_index, changes.record_index[shared_mask])
        return shared_mask | record_mask & (changes.run_start != _NO_RUN)

    def _buffer_changes(
        self, changes: _CodonChanges, records: dict[int, BufferedRecord]
    ) -> SameCodonResults:
        results = SameCodonResults()
        rows = zip(*(column.tolist() for column in changes), strict=True)
        for run_start, run_rows in groupby(rows, itemgetter(0)):
            codons = []
            for _, record_index, alt_number, key, last_locus, ref, alt in run_rows:
                if key not in self._open_codons:
                    self._open_codons[key] = BufferedCodon(last_locus)
                record, codon = records[record_index], self._open_codons[key]
                codons.append(codon)
                if alt:  # 0 for an unchanged codon inside a long allele
                    codon.changes.setdefault(record, {})[alt_number] = Change(ref, alt)
            if run_start != _NO_RUN:
                results.pending_run_count += 1
                run = _PendingRun(results, run_start, record, alt_number)
                self._pending_runs[tuple(codons)].append(run)
        return results

    def _close_codons(self, keys: list[int]) -> None:
        key_alt_pairs = []
        for key in keys:
            codon = self._open_codons.pop(key)
            codon.is_closed = True
            key_alt_pairs += [
                (key, change.alt)
                for changes in codon.changes.values()
                for change in changes.values()
            ]
        codon_key, alt = np.array(key_alt_pairs, np.int64).reshape(-1, 2).T
        self._closed_codons.add_masks(codon_key, _get_changed_base_mask(alt))
        for codons in list(self._pending_runs):
            if all(codon.is_closed for codon in codons):
                _complete_runs(codons, self._pending_runs.pop(codons))


def _read_records(
    batch: RecordBatch, record_index: IntArray, indels: IndelHits
) -> dict[int, BufferedRecord]:
    """Return the records at `record_index`, which may have duplicates, by index."""
    if not len(record_index):
        return {}
    record_index, stars = sort_unique(record_index), select_rows(indels, indels.is_star)
    star_numbers = dict(zip(stars.record_index.tolist(), stars.alt_number.tolist(), strict=True))
    return {
        index: BufferedRecord(columns, star_numbers.get(index))
        for index, columns in zip(
            record_index.tolist(), batch.get_sample_columns(record_index), strict=True
        )
    }


def _complete_runs(codons: tuple[BufferedCodon, ...], runs: list[_PendingRun]) -> None:
    """Store the outcomes of `runs`, which all span `codons`."""
    is_shared = len({record for codon in codons for record in codon.changes}) > 1
    phase = CodonPhase(codons) if is_shared else None
    for results, run_start, record, alt_number in runs:
        results.pending_run_count -= 1
        if phase and (outcomes := phase.get_outcomes(record, alt_number)):
            results.outcomes[run_start] = outcomes


class _MaskUpdates(NamedTuple):
    codon_key: IntArray
    mask: IntArray  # of the changed bases


class _ClosedCodons:
    """The union of the changed base masks of each closed codon.

    Updates are queued up to a size limit, because the first scattered writes to the table make the
    kernel allocate and zero all of its pages. An exome never reaches the limit.
    """

    def __init__(self, key_count: int) -> None:
        self._masks = np.zeros(key_count, np.uint8)
        self._queued_updates: list[_MaskUpdates] = []
        self._queued_row_count = 0

    def add_masks(self, codon_key: IntArray, changed_base_mask: IntArray) -> None:
        self._queued_updates.append(_MaskUpdates(codon_key, changed_base_mask.astype(np.uint8)))
        self._queued_row_count += len(codon_key) + _ROWS_PER_ARRAY_OVERHEAD
        if self._queued_row_count > _MAX_QUEUED_ROWS:
            self._flush_updates()

    def get_masks(self, codon_key: IntArray) -> IntArray:
        unique_keys, key_index = np.unique(codon_key, return_inverse=True)
        masks = self._masks[unique_keys]
        if self._queued_updates:
            queued = concatenate_tables(self._queued_updates)
            queued = select_rows(queued, is_member(queued.codon_key, unique_keys))
            np.bitwise_or.at(masks, np.searchsorted(unique_keys, queued.codon_key), queued.mask)
        return masks[key_index]

    def _flush_updates(self) -> None:
        for codon_key, changed_base_mask in self._queued_updates:
            np.bitwise_or.at(self._masks, codon_key, changed_base_mask)
        self._queued_updates, self._queued_row_count = [], 0


def _get_changed_base_mask(alt: IntArray) -> IntArray:
    """Reduce `Change.alt` to one bit per changed base, or to _INDEL_BIT."""
    frame = np.arange(3)
    base_mask = (alt[:, None] >> 4 * frame & bases.ANY_BASE > 0) @ (1 << frame)
    return np.where(alt == INDEL.alt, _INDEL_BIT, base_mask)
