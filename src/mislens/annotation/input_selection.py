"""Selecting the records of --regions, and the context records that share a codon with them.

A neighbor outside the regions can change a call's consequence. So context records are read and
annotated with the others, and are then left out of the output and the summary.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from mislens.annotation.read_ahead import detect_vcf_assembly
from mislens.annotation.scanning import BatchScanner
from mislens.arrays import IntArray, IntervalIndex, sort_unique
from mislens.assembly.hints import AssemblyHint
from mislens.biology import bases, genome
from mislens.formatting.fields import INFO_SCHEMA
from mislens.parallel import WorkerPool
from mislens.prediction.resources import Resources
from mislens.variants.alleles import AlleleBases
from mislens.vcf.reader import open_vcf
from mislens.vcf.regions import Region, get_locus_ranges, validate_region_contigs

_PROBES_PER_BATCH = 20_000


class InputSelection(NamedTuple):
    """The part of an input to annotate, and the assembly hints that apply to it."""

    regions: list[Region] | None  # to read; None for the whole input
    assembly_hints: Sequence[AssemblyHint]
    output_loci: IntervalIndex | None = None  # if some of `regions` are only context


def select_regions(
    path: str, regions: list[Region], resources: Resources, workers: WorkerPool
) -> InputSelection:
    """Add context to `regions` if the input has genotypes."""
    hints = resources.assembly_hints
    with ExitStack() as stack:
        reader = open_vcf(path, regions, False, INFO_SCHEMA, workers, stack)
        declared_contigs = (name for name, _, _ in reader.header.get_contigs())
        validate_region_contigs(regions, {*reader.indexed_contigs, *declared_contigs}, path)
        scanner = BatchScanner(reader, workers)
        has_samples = reader.header.has_samples
        assembly = has_samples and detect_vcf_assembly(scanner, resources.reference, hints)
    if not assembly:
        return InputSelection(regions, hints)
    hints = (*hints, AssemblyHint(assembly, path, "the start of the regions", is_confirmed=True))
    start, end = get_locus_ranges(regions)
    chromosome, position = genome.split_locus(_find_context_loci(resources, assembly, start, end))
    context = [
        Region(genome.CHROMOSOMES[index], first, first)
        for index, first in zip(chromosome.tolist(), position.tolist(), strict=True)
    ]
    return InputSelection(regions + context, hints, IntervalIndex(start, end) if context else None)


def _find_context_loci(
    resources: Resources, assembly: str, start: IntArray, end: IntArray
) -> IntArray:
    """Return the loci outside the half-open ranges that share a codon with a locus inside them."""
    reference, regions = resources.reference, IntervalIndex(start, end)
    # Such a codon has a base at the edge of a range, or else at the edge of an exon.
    exons = reference.get_exons(assembly)
    isoform_exons = reference.transcripts.isoforms.get_alternative_exons(assembly)
    edges = np.concatenate(
        [exons.start, exons.start + exons.length - 1, isoform_exons.start, isoform_exons.end - 1]
    )
    probes = sort_unique(np.concatenate([edges, start, end - 1]))
    probes = probes[regions.overlaps_any(probes, probes + 1)]
    # A gene that lies within one range has no such codon.
    gene_start, gene_end = reference.get_gene_spans(assembly)
    bounds = np.append(start, end)
    cut_mask = IntervalIndex(bounds, bounds + 1).overlaps_any(gene_start, gene_end)
    probes = probes[
        IntervalIndex(gene_start[cut_mask], gene_end[cut_mask]).overlaps_any(probes, probes + 1)
    ]

    mapper, context_loci = resources.create_mapper(assembly), [probes[:0]]
    for offset in range(0, len(probes), _PROBES_PER_BATCH):
        locus = probes[offset : offset + _PROBES_PER_BATCH]
        any_base = np.full(len(locus), bases.ANY_BASE)
        allele_bases = AlleleBases(np.arange(len(locus)), locus, any_base, any_base)
        codon_loci = mapper.map_alleles(allele_bases, len(locus)).hits.loci.ravel()
        context_loci.append(codon_loci[~regions.overlaps_any(codon_loci, codon_loci + 1)])
    return sort_unique(np.concatenate(context_loci))
