"""The first pipeline stage: parsing CHROM, POS and the REF length of each record."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from mislens.assembly.hints import AssemblyHint, get_contig_hints
from mislens.biology import genome
from mislens.errors import InputError
from mislens.parallel import WorkerPool
from mislens.vcf.batch import RecordBatch, RecordError, RecordSites
from mislens.vcf.block_buffer import Spool
from mislens.vcf.reader import VcfReader

# A stage that buffers batches spools those beyond this count.
MAX_UNSPOOLED_BATCHES = 3


class RecordSource(Protocol):
    def get_input_index(self, record_index: int, /) -> int:
        """Convert the index in a `RecordError` to one that counts all records of the input."""


class ScannedBatch(NamedTuple):
    batch: RecordBatch
    sites: RecordSites
    record_offset: int  # the number of records in all earlier batches

    def get_input_index(self, record_index: int) -> int:
        return self.record_offset + record_index


class BatchScanner:
    """Scans a reader's batches on worker threads, and yields them once, in input order."""

    def __init__(self, reader: VcfReader, workers: WorkerPool) -> None:
        self.reader = reader
        self.contigs: dict[str, None] = {}  # an ordered set of the contigs scanned so far
        self._workers = workers
        self._unread_batches = self._scan_batches()
        self._peeked_batches: deque[ScannedBatch] = deque()

    def __iter__(self) -> Iterator[ScannedBatch]:
        while self._peeked_batches:
            yield self._peeked_batches.popleft()
        yield from self._unread_batches

    def peek_batches(self) -> Iterator[ScannedBatch]:
        """Yield the next batches, and buffer them so that iteration yields them again."""
        spool = None
        for scanned in self._unread_batches:
            self._peeked_batches.append(scanned)
            yield scanned
            if len(self._peeked_batches) > MAX_UNSPOOLED_BATCHES:
                scanned.batch.move_to_spool(spool := spool or Spool())

    def get_contig_hints(self, scanned: ScannedBatch) -> list[AssemblyHint]:
        """Return the assembly hints of the contig names in a batch."""
        first_line = self.reader.first_line
        contigs = [
            (name, None, first_line and first_line + scanned.record_offset + record_index)
            for name, record_index in scanned.batch.contigs.items()
        ]
        return get_contig_hints(self.reader.name, contigs)

    @contextmanager
    def add_error_location(
        self,
        source: RecordSource,
        error_type: type[InputError] = InputError,
        caught_type: type[RecordError] = RecordError,
    ) -> Iterator[None]:
        """Convert a `caught_type` within a batch to an `error_type` with the file and line."""
        try:
            yield
        except caught_type as error:
            record_index = source.get_input_index(error.record_index)
            raise self.reader.create_error(record_index, error.cause, error_type) from None

    def validate_contig_names(self) -> None:
        """Raise `InputError` if no scanned record is on a recognized chromosome.

        A subset of a human call set is exempt: its header or its regions name a chromosome.
        """
        if not self.contigs or _has_chromosome(self.contigs):
            return
        header_contigs = {name for name, _, _ in self.reader.header.get_contigs()}
        if _has_chromosome(header_contigs) and header_contigs.issuperset(self.contigs):
            return
        if _has_chromosome(region.contig for region in self.reader.regions):
            return
        first_contig = next(iter(self.contigs))
        cause = f"no contig is a human chromosome by any usual name (the first is {first_contig})"
        raise InputError(self.reader.name, cause)

    def _scan_batches(self) -> Iterator[ScannedBatch]:
        record_offset = 0
        for batch, result in self._workers.map_ordered(_scan_batch, self.reader.batches):
            if isinstance(result, RecordError):
                raise self.reader.create_error(record_offset + result.record_index, result.cause)
            self.contigs |= dict.fromkeys(batch.contigs)
            yield ScannedBatch(batch, result, record_offset)
            record_offset += batch.record_count


def _scan_batch(batch: RecordBatch) -> tuple[RecordBatch, RecordSites | RecordError]:
    """Return an error as a value, because the batch's record offset is not yet known."""
    try:
        return batch, batch.scan_sites()
    except RecordError as error:
        return batch, error


def _has_chromosome(contigs: Iterable[str]) -> bool:
    return any(genome.identify_contig(name).chromosome != genome.OTHER_CONTIG for name in contigs)
