"""Annotation of cyvcf2 and pysam record objects, which enter the pipeline as VCF text."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import batched
from typing import Any

from mislens.annotation.pipeline import Pipeline
from mislens.annotation.read_ahead import detect_vcf_assembly
from mislens.annotation.record_adapters import RecordAdapter, create_record_adapter
from mislens.annotation.scanning import BatchScanner
from mislens.formatting.fields import INFO_SCHEMA, format_header_lines
from mislens.parallel import WorkerPool
from mislens.prediction.resources import Resources
from mislens.vcf import text
from mislens.vcf.bgzf import Block
from mislens.vcf.header import VcfHeader
from mislens.vcf.reader import VcfReader

_RECORDS_PER_BLOCK = 16


def annotate_records(
    resources: Resources, reader: Any, records: Iterable[Any] | None
) -> Iterator[Any]:
    """Add the INFO definitions to the header of `reader` now, and annotate records lazily.

    `records` defaults to all records of `reader`.
    """
    adapter = create_record_adapter(reader)
    header = VcfHeader(adapter.get_header_text().encode(), "the records", INFO_SCHEMA)
    for line in format_header_lines(resources.provenance):
        adapter.add_header_line(line)
    return _stream_records(resources, header, iter(reader if records is None else records), adapter)


def _stream_records(
    resources: Resources, header: VcfHeader, records: Iterator[Any], adapter: RecordAdapter
) -> Iterator[Any]:
    pending_records: deque[Any] = deque()

    def serialize_records() -> Iterator[Block]:
        for block_records in batched(records, _RECORDS_PER_BLOCK, strict=False):
            pending_records.extend(block_records)
            yield Block("".join(map(str, block_records)).encode())

    stale_keys = header.schema.keys if header.was_annotated else ()
    with WorkerPool(1) as workers:
        batches = text.read_text_batches(serialize_records(), header)
        scanner = BatchScanner(VcfReader(header.name, header, False, batches, None), workers)
        assembly = detect_vcf_assembly(scanner, resources.reference, resources.assembly_hints)
        for info in Pipeline(scanner, resources, assembly, workers).stream_info_values():
            record = pending_records.popleft()
            for key in stale_keys:
                adapter.remove_info(record, key)
            yield adapter.set_info(record, info) if info else record
