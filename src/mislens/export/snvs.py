"""Enumerating every SNV of a reference's coding exons."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mislens.arrays import IntArray, merge_intervals, select_rows
from mislens.biology import genome
from mislens.errors import MislensError, VariantError
from mislens.known.panels import GenePanel
from mislens.mapping.mapper import Mapper
from mislens.reference import Reference
from mislens.variants.alleles import AlleleBases
from mislens.vcf.regions import Region

_LOCI_PER_BATCH = 16_000  # threads exchange the GIL at most numpy calls, so those must be large
_BASE_PAIRS = [(1 << ref, 1 << alt) for ref in range(4) for alt in range(4) if ref != alt]
_REF, _ALT = np.array(_BASE_PAIRS, np.uint8).T


class LocusSpans(NamedTuple):
    """Half-open intervals of loci."""

    start: IntArray
    end: IntArray


def select_coding_spans(
    reference: Reference, assembly: str, panel: GenePanel | None, regions: Sequence[Region]
) -> LocusSpans:
    """Return the exons of `panel` and those within `regions`, or else all; sorted and disjoint.

    Alternative exons are included, so that a lookup finds their flag.
    """
    exons, transcripts = reference.get_exons(assembly), reference.transcripts
    alternative = transcripts.isoforms.get_alternative_exons(assembly)
    exon_spans = LocusSpans(
        np.append(exons.start, alternative.start),
        np.append(exons.start + exons.length, alternative.end),
    )
    coding_spans = LocusSpans(*merge_intervals(*exon_spans))
    if not panel and not regions:
        return coding_spans

    parts = []
    if panel:
        # An exon without a transcript gets index -1.
        transcript_index = np.append(
            transcripts.get_transcript_index(exons.first_base // 3), alternative.transcript_index
        )
        on_assembly = set(transcript_index.tolist())
        for gene in panel.genes:
            if on_assembly.isdisjoint(gene.transcript_index):
                raise VariantError(
                    gene.name, f"the reference has no exon of this gene on {assembly}"
                )
        parts.append(select_rows(exon_spans, np.append(panel.gene_mask, False)[transcript_index]))
    parts += [_clip_spans(coding_spans, region) for region in regions]
    start, end = (np.concatenate(bounds) for bounds in zip(*parts, strict=True))
    if not len(start):
        raise MislensError("the regions hold no coding exon of the reference on this assembly")
    return LocusSpans(*merge_intervals(start, end))


def iterate_locus_batches(spans: LocusSpans) -> Iterator[IntArray]:
    """Yield the loci of the spans, in order."""
    lengths = spans.end - spans.start
    offsets, locus_count = np.cumsum(lengths) - lengths, int(lengths.sum())
    for first_index in range(0, locus_count, _LOCI_PER_BATCH):
        locus_index = np.arange(first_index, min(first_index + _LOCI_PER_BATCH, locus_count))
        span_index = np.searchsorted(offsets, locus_index, "right") - 1
        yield spans.start[span_index] + locus_index - offsets[span_index]


def list_snvs(loci: IntArray, mapper: Mapper) -> AlleleBases:
    """List three SNVs for each base that a locus may have. Without a FASTA it may have several."""
    locus_index, pair_index = np.nonzero(mapper.get_possible_bases(loci)[:, None] & _REF)
    allele_index = np.arange(len(locus_index))
    return AlleleBases(allele_index, loci[locus_index], _REF[pair_index], _ALT[pair_index])


def list_snv_batches(loci: IntArray, mapper: Mapper) -> list[AlleleBases]:
    """List the SNVs of `loci` in one batch, or in several if many of their bases are unknown.

    Unknown bases multiply both the SNVs of a locus and the rows of each SNV, by up to 4.
    """
    bases = list_snvs(loci, mapper)
    batch_count = math.ceil((len(bases.locus) / (3 * _LOCI_PER_BATCH)) ** 2 / 2)
    if batch_count <= 1:
        return [bases]
    return [list_snvs(part, mapper) for part in np.array_split(loci, batch_count)]


def _clip_spans(spans: LocusSpans, region: Region) -> LocusSpans:
    """Intersect sorted, disjoint spans with a region."""
    chromosome = genome.identify_contig(region.contig).chromosome
    if chromosome == genome.OTHER_CONTIG:
        raise MislensError(f"the region's contig, {region.contig}, is not a human chromosome")
    start, end = (
        genome.encode_locus(chromosome, min(position, 1 << 31))
        for position in (region.first, region.last + 1)
    )
    rows = slice(np.searchsorted(spans.end, start, "right"), np.searchsorted(spans.start, end))
    return LocusSpans(np.maximum(spans.start[rows], start), np.minimum(spans.end[rows], end))
