"""Scheduling of one pass over a VCF.

    by batch:  scan -> select the coding records
    by group:  map -> CodonBuffer (serial) -> predict and format
    by batch:  edit and compress

All stages but the serial one run on worker threads. Every stage is a generator that preserves
input order and holds a bounded number of batches, except that unsorted input can make the
`CodonBuffer` stage spool all of them.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from mislens import progress
from mislens.annotation.annotator import Annotator, MappedRecords, PredictedRecords
from mislens.annotation.codon_buffer import CodonBuffer, OutOfOrderRecordError
from mislens.annotation.indel_hits import IndelHits
from mislens.annotation.record_groups import BatchEdits, BatchExcerpt, RecordGroup, group_excerpts
from mislens.annotation.scanning import MAX_UNSPOOLED_BATCHES, BatchScanner, ScannedBatch
from mislens.annotation.sort_order import SortPolicy
from mislens.annotation.summary import Summary
from mislens.arrays import BoolArray, IntArray, IntervalIndex, sort_unique
from mislens.assembly.mitochondria import find_chrm_length
from mislens.assembly.ref_matches import (
    RefMatchCounts,
    count_nuclear_matches,
    get_coding_fields,
    get_coding_mask,
)
from mislens.assembly.validation import AssemblyValidator
from mislens.errors import AssemblyError, InputError
from mislens.formatting.info import InfoValues
from mislens.mapping.same_codon import SameCodonResults
from mislens.parallel import WorkerPool
from mislens.prediction.resources import Resources
from mislens.vcf.block_buffer import Spool
from mislens.vcf.recompression import CompressionPlan
from mislens.vcf.writer import VcfWriter

type _Encoder[T] = Callable[[RecordGroup, PredictedRecords], T]
type _PlannedBatch = tuple[BatchEdits, CompressionPlan | None]

# Scoring a group takes tens of megabytes, which the allocator then keeps for that thread. So few
# threads score groups, and one alone if every isoform gets an entry.
_MAX_GROUP_THREADS = 3


class UnsortedInputError(InputError):
    """A record shares a codon with one that has already left the `CodonBuffer`."""


class _MappedGroup(NamedTuple):
    group: RecordGroup
    records: MappedRecords
    # These two are the input of the `CodonBuffer`, which drops them.
    locus: IntArray | None = None  # of every record
    indels: IndelHits | None = None  # None if the input has no samples
    same_codon: SameCodonResults | None = None


class Pipeline:
    """Annotates the batches of `scanner` once, and accumulates their counts in `summary`.

    `assembly` is None only for an input with no records. `gene_mask`, by transcript, selects
    the genes to annotate. With `output_loci`, the records that overlap none are only context.
    """

    def __init__(
        self,
        scanner: BatchScanner,
        resources: Resources,
        assembly: str | None,
        workers: WorkerPool,
        gene_mask: BoolArray | None = None,
        output_loci: IntervalIndex | None = None,
    ) -> None:
        self.summary = Summary()
        self._scanner = scanner
        self._reference = resources.reference
        self._fasta = resources.fasta
        self._assembly = assembly or resources.reference.assemblies[0]
        self._workers = workers
        self._group_thread_count = (
            1 if resources.selection.include_all else min(workers.thread_count, _MAX_GROUP_THREADS)
        )
        self._output_loci = output_loci
        self._validator = AssemblyValidator(self._assembly, scanner.reader.name)
        contig_lengths = [(name, length) for name, length, _ in scanner.reader.header.get_contigs()]
        if resources.fasta:
            contig_lengths += resources.fasta.contig_lengths.items()
        self._annotator = Annotator(
            resources, self._assembly, find_chrm_length(contig_lengths), gene_mask
        )

    def stream_output_bytes(self, writer: VcfWriter, sort_policy: SortPolicy) -> Iterator[bytes]:
        """Yield each batch, annotated and encoded."""

        def build_edits(group: RecordGroup, records: PredictedRecords) -> list[_PlannedBatch]:
            info = self._annotator.encode_info(records)
            sources = group.split_edits(writer.build_edits(group.batch, *info))
            sample = sources[(len(sources) - 1) // 2]
            plan = writer.plan_compression(sample.blocks, sample.edits)
            return [(source, plan) for source in sources]

        def encode_batch(planned: _PlannedBatch) -> bytes:
            source, plan = planned
            with self._scanner.add_error_location(source):
                return writer.encode_blocks(source.blocks, source.edits, plan)

        batches = chain.from_iterable(self._run_stages(build_edits, sort_policy))
        return self._workers.map_ordered(encode_batch, batches)

    def stream_info_values(self) -> Iterator[InfoValues]:
        """Yield the typed INFO values of every record; empty for one with no annotation."""

        def collect_values(group: RecordGroup, records: PredictedRecords) -> list[InfoValues]:
            input_index = group.input_index.tolist()
            values_by_record = {
                input_index[record_index]: values
                for record_index, values in self._annotator.collect_values(records).items()
            }
            return [values_by_record.get(index, {}) for index in group.input_range]

        return chain.from_iterable(self._run_stages(collect_values, SortPolicy.DETECT))

    def _run_stages[T](self, encode: _Encoder[T], sort_policy: SortPolicy) -> Iterator[T]:
        with ExitStack() as stack:
            workers = self._workers
            if workers.thread_count > self._group_thread_count:
                workers = stack.enter_context(WorkerPool(self._group_thread_count))
            groups = self._map_groups(workers)
            if self._scanner.reader.header.has_samples:
                groups = self._buffer_open_codons(groups, sort_policy)
            results = workers.map_ordered(partial(self._predict_group, encode), groups)
            for encoded, group_summary, fasta_counts in results:
                self.summary.add_counts(group_summary)
                progress.show_progress(
                    f"{self.summary.records:,} records, {self.summary.scored:,} scored"
                )
                if self._fasta:
                    self._validator.add_fasta_counts(fasta_counts, str(self._fasta.path))
                yield encoded
        self._scanner.validate_contig_names()

    def _map_groups(self, group_workers: WorkerPool) -> Iterator[_MappedGroup]:
        groups = group_excerpts(self._workers.map_ordered(self._select_records, self._scanner))
        for mapped, counts in group_workers.map_ordered(self._map_group, groups, 1):
            self._validator.add_reference_counts(counts)
            yield mapped

    def _select_records(self, scanned: ScannedBatch) -> BatchExcerpt:
        """Validate a batch's loci, and copy the records that may gain or lose an annotation."""
        self._validator.validate_hints(self._scanner.get_contig_hints(scanned))
        with self._scanner.add_error_location(scanned, AssemblyError):
            self._validator.validate_positions(scanned.sites)
        coding_mask = get_coding_mask(self._reference, self._assembly, scanned.sites)
        record_index = scanned.sites.record_index[coding_mask]
        if self._scanner.reader.header.was_annotated:
            record_index = np.append(record_index, scanned.batch.find_annotated_records())
        context_index = record_index[:0]
        if self._output_loci:
            output_mask = scanned.batch.get_overlap_mask(scanned.sites, self._output_loci)
            context_index = scanned.sites.record_index[~output_mask]
        return BatchExcerpt.from_batch(scanned, record_index, context_index)

    def _map_group(self, excerpts: list[BatchExcerpt]) -> tuple[_MappedGroup, RefMatchCounts]:
        group = RecordGroup(excerpts, self._scanner.reader)
        with self._scanner.add_error_location(group):
            sites = group.batch.scan_sites()
            fields = get_coding_fields(self._reference, self._assembly, group.batch, sites)
            records = self._annotator.map_records(fields)
        locus = np.concatenate([excerpt.locus for excerpt in excerpts])
        counts = count_nuclear_matches(self._reference, self._assembly, locus, fields)
        has_samples = self._scanner.reader.header.has_samples
        indels = self._annotator.map_indels(fields, records) if has_samples else None
        return _MappedGroup(group, records, locus, indels), counts

    def _buffer_open_codons(
        self, groups: Iterable[_MappedGroup], sort_policy: SortPolicy
    ) -> Iterator[_MappedGroup]:
        """Delay each group until no later record can share a codon with it."""
        buffer = CodonBuffer(self._reference.transcripts, sort_policy)
        pending: deque[tuple[RecordGroup, MappedRecords, SameCodonResults]] = deque()
        spool = None

        def release_group() -> _MappedGroup:
            group, records, same_codon = pending.popleft()
            return _MappedGroup(group, records, same_codon=same_codon)

        for group, records, locus, indels, _ in groups:
            assert locus is not None and indels is not None
            with (
                self._scanner.add_error_location(group),
                self._scanner.add_error_location(group, UnsortedInputError, OutOfOrderRecordError),
            ):
                hits = records.mapped_alleles.hits
                same_codon = buffer.add_batch(group.batch, locus, records.alleles, hits, indels)
            pending.append((group, records, same_codon))
            while pending and not pending[0][-1].pending_run_count:
                yield release_group()
            if len(pending) > MAX_UNSPOOLED_BATCHES:
                group.move_to_spool(spool := spool or Spool())
            else:
                spool = None  # it is freed with its last group
        buffer.close_all_codons()
        while pending:
            yield release_group()

    def _predict_group[T](
        self, encode: _Encoder[T], mapped: _MappedGroup
    ) -> tuple[T, Summary, RefMatchCounts]:
        records = self._annotator.predict_records(mapped.records, mapped.same_codon)
        with self._scanner.add_error_location(mapped.group):
            encoded = encode(mapped.group, records)
        record_count, predictions = mapped.group.output_record_count, records.predictions
        context_mask = mapped.group.context_mask[records.alleles.record_index]
        summary = Summary.from_predictions(
            record_count, predictions, ~context_mask[predictions.allele_index]
        )
        counts = _count_fasta_matches(records, record_count) if self._fasta else RefMatchCounts()
        return encoded, summary, counts


def _count_fasta_matches(records: PredictedRecords, record_count: int) -> RefMatchCounts:
    """Count the records with a codon hit, by whether an allele has `ref_mismatch`."""
    record_index, predictions = records.alleles.record_index, records.predictions
    coding_count = len(sort_unique(record_index[predictions.translated_allele_index]))
    mismatch_count = len(sort_unique(record_index[predictions.mismatched_allele_index]))
    return RefMatchCounts(record_count, coding_count - mismatch_count, mismatch_count)
