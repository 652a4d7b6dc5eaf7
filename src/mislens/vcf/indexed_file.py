"""Fetch the records that overlap regions, through an index that is first compared with the file.

Modification times are ignored, because copying a file changes them.
"""

import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from mislens.arrays import BoolArray, IntervalIndex, merge_intervals, select_rows
from mislens.biology import genome
from mislens.errors import InputError
from mislens.io.paths import VCF_INDEX_SUFFIXES
from mislens.parallel import WorkerPool
from mislens.vcf import bcf, bgzf, htslib, text
from mislens.vcf.batch import RecordBatch, RecordError, get_first_locus
from mislens.vcf.bgzf import Block
from mislens.vcf.header import VcfHeader
from mislens.vcf.index import Chunks, VcfIndex, read_index
from mislens.vcf.regions import Region, get_locus_ranges, group_regions_by_contig

# The records of at most this many chunks, and of about this many bytes, are checked in the file.
_MAX_SAMPLED_CHUNKS = 48
_MAX_SAMPLED_BYTES = 2 << 20


class IndexedFile:
    """Load the first index of `path` that describes its content. `file` is open on `path`."""

    def __init__(
        self, path: str, file: BinaryIO, header: VcfHeader, is_bcf: bool, workers: WorkerPool
    ) -> None:
        self._path, self._header, self._is_bcf, self._workers = path, header, is_bcf, workers
        self._descriptor = file.fileno()
        index_paths = [Path(f"{path}{suffix}") for suffix in VCF_INDEX_SUFFIXES]
        if not (index_paths := list(filter(Path.is_file, index_paths))):
            raise InputError(path, "regions need an indexed file; index it with `bcftools index`")
        if not bgzf.is_bgzf(os.pread(self._descriptor, bgzf.HEADER_SIZE, 0)):
            raise InputError(path, "the index is out of date, as the file isn't BGZF")
        self._data_size = os.fstat(self._descriptor).st_size - len(bgzf.EOF_MARKER)
        if os.pread(self._descriptor, len(bgzf.EOF_MARKER), self._data_size) != bgzf.EOF_MARKER:
            raise InputError(path, bgzf.MISSING_EOF_MARKER)
        indexes = (read_index(path, header.get_contig_indexes()) for path in index_paths)
        if not (index := next(filter(self._is_described_by, indexes), None)):
            raise self._create_stale_index_error()
        self._index = index

    @property
    def contigs(self) -> list[str]:
        """Return the contigs that have records, in file order."""
        return list(self._index.contigs.values())

    def fetch_blocks(self, regions: Sequence[Region]) -> Iterator[Block]:
        """Yield the bytes of the records that overlap `regions`, each once, in file order."""
        regions_by_contig = group_regions_by_contig(regions, self.contigs)
        for contig_index, contig in self._index.contigs.items():
            if contig_regions := regions_by_contig[contig]:
                chunks = self._index.chunks
                chunks = select_rows(chunks, chunks.contig_index == contig_index)
                yield from self._fetch_contig(contig, chunks, contig_regions)

    def _fetch_contig(self, contig: str, chunks: Chunks, regions: list[Region]) -> Iterator[Block]:
        loci = IntervalIndex(*get_locus_ranges(regions))
        # A shard has one region on a contig, so `by_position` is the same for all of `regions`.
        by_position = regions[0].by_position

        def select_records(batch: RecordBatch) -> list[Block]:
            try:
                sites = batch.scan_sites()
            except RecordError:
                return batch.get_blocks()  # the next scan reports it, with the record's number
            if batch.contigs.keys() - {contig}:
                raise self._create_stale_index_error()
            if by_position:
                start = get_first_locus(sites)
                selected_mask = loci.overlaps_any(start, start + 1)
            else:
                selected_mask = batch.get_overlap_mask(sites, loci)
            if selected_mask.all():
                return batch.get_blocks()
            return [Block(batch.copy_records(sites.record_index[selected_mask]))]

        first_locus = genome.encode_locus(genome.identify_contig(contig).chromosome, 1)
        bin_end = first_locus + chunks.bin_end.clip(max=genome.MAX_POSITION)
        blocks = self._read_chunks(
            chunks, loci.overlaps_any(first_locus + chunks.bin_start, bin_end)
        )
        for selected in self._workers.map_ordered(select_records, self._group_blocks(blocks)):
            yield from (block for block in selected if block.data)

    def _read_chunks(self, chunks: Chunks, chunk_mask: BoolArray) -> Iterator[Block]:
        if not chunk_mask.any():
            return
        # Reading through a gap within one block is cheaper than inflating that block twice.
        start, end = merge_intervals(chunks.start_offset[chunk_mask], chunks.end_offset[chunk_mask])
        gap_mask = start[1:] >> 16 > end[:-1] >> 16
        start, end = start[np.append(True, gap_mask)], end[np.append(gap_mask, True)]
        try:
            for span in zip(start.tolist(), end.tolist(), strict=True):
                yield from bgzf.read_span(self._descriptor, *span, self._path)
        except InputError:
            raise self._create_stale_index_error() from None

    def _group_blocks(self, blocks: Iterator[Block]) -> Iterator[RecordBatch]:
        read_batches = bcf.read_bcf_batches if self._is_bcf else text.read_text_batches
        return read_batches(blocks, self._header)

    def _is_described_by(self, index: VcfIndex) -> bool:
        """Test that the chunks span exactly the records, and that a sample of them fit their bins.

        An edit that changes the compressed size moves the last chunk, so it is always detected.
        """
        chunks, file_end = index.chunks, self._data_size << 16
        chunk_count = len(chunks.start_offset)
        first_offset = int(chunks.start_offset[0]) if chunk_count else file_end
        last_offset = int(chunks.end_offset.max()) if chunk_count else file_end
        sample_count = _MAX_SAMPLED_BYTES * chunk_count // max(self._data_size, 1) + 2
        sample_count = min(sample_count, _MAX_SAMPLED_CHUNKS, chunk_count)
        try:
            trailing_blocks = bgzf.read_span(self._descriptor, last_offset, file_end, self._path)
            return (
                0 <= last_offset <= self._data_size + len(bgzf.EOF_MARKER) << 16
                and not any(block.data.strip() for block in trailing_blocks)
                and self._is_header_end(first_offset)
                and all(
                    self._is_chunk_valid(index, chunk_index)
                    for chunk_index in np.linspace(0, chunk_count - 1, sample_count, dtype=int)
                )
            )
        except InputError, RecordError:
            return False

    def _is_header_end(self, offset: int) -> bool:
        data = bytearray()
        for block in bgzf.read_span(self._descriptor, 0, offset, self._path):
            data += block.data
            if len(data) > len(self._header.text) + bgzf.BLOCK_SIZE:
                return False
        if self._is_bcf:
            return htslib.get_bcf_header_size(data) == len(data)
        return data.rstrip().endswith(self._header.lines[-1].rstrip())

    def _is_chunk_valid(self, index: VcfIndex, chunk_index: int) -> bool:
        contig_index, bin_start, bin_end, *span = (int(row[chunk_index]) for row in index.chunks)
        blocks = bgzf.read_span(self._descriptor, span[0], span[1], self._path)
        for batch in islice(self._group_blocks(blocks), 1):
            start = genome.split_locus(get_first_locus(batch.scan_sites()))[1] - 1
            is_in_bin = bool(((bin_start <= start) & (start < bin_end)).all())
            return is_in_bin and list(batch.contigs) == [index.contigs[contig_index]]
        return False

    def _create_stale_index_error(self) -> InputError:
        cause = "the index is out of date, or the file is corrupt; run `bcftools index --force`"
        return InputError(self._path, cause)
