"""The coding structure of a transcript: where its whole codons are, and how it ranks."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from mislens.arrays import IntArray
from mislens.biology import genome
from mislens.builder.gtf import GtfTranscript, Span
from mislens.reference.transcript_properties import TranscriptFlag
from mislens.reference.transcripts import strip_version

_DECAY_BIOTYPES = ("nonsense_mediated_decay", "non_stop_decay")
_LOW_RANK_BIOTYPES = (*_DECAY_BIOTYPES, "IG_", "TR_", "protein_coding_LoF", "polymorphic_")


class CodingStructure(NamedTuple):
    """A transcript's coordinates on one assembly. Ids include their versions."""

    id: str
    gene_id: str
    symbol: str
    protein_id: str
    chromosome: int
    strand: int
    spans: list[Span]  # whole codons in 5' to 3' order, including the stop codon if annotated
    residue_count: int
    flags: int  # of TranscriptFlag
    biotype: str = ""
    tags: frozenset[str] = frozenset()
    first_exon_number: int = 0  # of the first span
    exon_count: int = 0  # 0 if unknown

    @property
    def is_complete(self) -> bool:
        return self.flags & TranscriptFlag.COMPLETE == TranscriptFlag.COMPLETE

    @property
    def is_decay_target(self) -> bool:
        return self.biotype in _DECAY_BIOTYPES

    @property
    def priority(self) -> tuple[bool, bool, bool]:
        """Sort protein-coding transcripts first, then canonical or CCDS ones, then basic ones."""
        return (
            self.biotype.startswith(_LOW_RANK_BIOTYPES),
            self.tags.isdisjoint(("Ensembl_canonical", "CCDS")),
            self.tags.isdisjoint(("basic", "gencode_basic")),
        )

    @property
    def cds_key(self) -> tuple[str, int, tuple[Span, ...]]:
        """Identify a transcript across annotations, which differ in versions and stop codons."""
        stop_length = count_bases(self.spans) - 3 * self.residue_count
        spans = trim_3_prime_end(self.spans, stop_length, self.strand)
        return strip_version(self.id), self.chromosome, tuple(spans)


def create_structure(record: GtfTranscript, has_exon_numbers: bool) -> CodingStructure:
    """Trim partial codons from both ends of the CDS, and append the stop codon.

    `has_exon_numbers` is false for a GTF that omits noncoding exons.
    """
    strand = record.strand
    spans = merge_adjacent_spans(record.cds_spans)[::strand]
    spans = trim_3_prime_end(spans[::-1], record.phase, -strand)[::-1]
    residue_count, partial_length = divmod(count_bases(spans), 3)
    spans = trim_3_prime_end(spans, partial_length, strand)
    flags = TranscriptFlag.PLACED.value
    if "cds_start_NF" not in record.tags and not record.phase:
        flags |= TranscriptFlag.COMPLETE_START.value
    # Most mitochondrial stop codons are completed by the poly-A tail; the GTF lists them as CDS.
    if "cds_end_NF" not in record.tags and (not partial_length or record.chromosome == genome.MT):
        flags |= TranscriptFlag.COMPLETE_END.value
        if count_bases(record.stop_spans) == 3 and not partial_length:
            spans = merge_adjacent_spans(spans + record.stop_spans)[::strand]
    first_number, exon_count = (
        _number_exons(record, spans) if has_exon_numbers and spans else (0, 0)
    )
    return CodingStructure(
        id=record.id,
        gene_id=record.gene_id,
        symbol=record.symbol,
        protein_id=record.protein_id,
        chromosome=record.chromosome,
        strand=strand,
        spans=spans,
        residue_count=residue_count,
        flags=flags,
        biotype=record.biotype,
        tags=record.tags,
        first_exon_number=first_number,
        exon_count=exon_count,
    )


def _number_exons(record: GtfTranscript, spans: list[Span]) -> tuple[int, int]:
    """Return the number of the exon of `spans[0]` and the exon count, or zeros.

    The result is zeros unless the spans lie in consecutive exons, one in each.
    """
    exons = sorted(record.exon_spans)[:: record.strand]
    for offset, (start, end) in enumerate(exons[: max(len(exons) - len(spans) + 1, 0)]):
        if start <= spans[0][0] <= end:
            pairs = zip(exons[offset:], spans, strict=False)
            if all(exon[0] <= span[0] and span[1] <= exon[1] for exon, span in pairs):
                return offset + 1, len(exons)
    return 0, 0


def build_exon_table(transcripts: Iterable[tuple[int, int, list[Span], int]]) -> IntArray:
    """Return the table of `Exons` for (chromosome, strand, spans, first codon index) tuples."""
    values: list[int] = []
    for chromosome, strand, spans, first_codon in transcripts:
        base_index = 3 * first_codon
        for start, end in spans:
            values += chromosome, start, end - start + 1, strand, base_index
            base_index += end - start + 1
    return np.array(values, np.int32).reshape(-1, 5).T


def trim_3_prime_end(spans: list[Span], base_count: int, strand: int) -> list[Span]:
    """Remove `base_count` bases from spans that are in 5' to 3' order."""
    spans = spans.copy()
    while spans and base_count > 0:
        start, end = spans.pop()
        if base_count <= end - start:
            spans.append((start, end - base_count) if strand > 0 else (start + base_count, end))
        base_count -= end - start + 1
    return spans


def count_bases(spans: list[Span]) -> int:
    return sum([end - start + 1 for start, end in spans])


def merge_adjacent_spans(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and merged[-1][1] + 1 == start:
            start = merged.pop()[0]
        merged.append((start, end))
    return merged
