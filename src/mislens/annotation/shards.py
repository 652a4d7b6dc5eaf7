"""Splitting an indexed VCF or BCF into shards that can be annotated independently.

Shards contain about equal numbers of genes. Boundaries lie midway between genes, so that no codon
spans two shards. A record belongs to the shard that contains its POS.
"""

import re
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from mislens.annotation.input_selection import InputSelection
from mislens.annotation.read_ahead import detect_vcf_assembly
from mislens.annotation.scanning import BatchScanner
from mislens.arrays import IntArray, merge_intervals
from mislens.assembly.hints import AssemblyHint
from mislens.biology import genome
from mislens.errors import InputError, MislensError
from mislens.formatting.fields import INFO_SCHEMA
from mislens.parallel import WorkerPool
from mislens.prediction.resources import Resources
from mislens.reference import Reference
from mislens.vcf.reader import open_vcf
from mislens.vcf.regions import Region

# Genes that are fewer bases apart than this stay in one shard.
_MIN_GENE_GAP = 2000


def parse_shard(text: str) -> tuple[int, int]:
    """Parse "I/N" into the 1-based shard number and the shard count."""
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise MislensError(f"the shard {text!r} is not I/N, with I from 1 to N")
    return int(match[1]), int(match[2])


def select_shard(
    path: str, shard: str, resources: Resources, workers: WorkerPool
) -> InputSelection:
    """Select shard "I/N". All shards use the assembly detected at the start of the file."""
    shard_number, shard_count = parse_shard(shard)
    reference, hints = resources.reference, resources.assembly_hints
    with ExitStack() as stack:
        contigs = open_vcf(path, [], False, INFO_SCHEMA, workers, stack).indexed_contigs
        reader = open_vcf(path, None, False, INFO_SCHEMA, workers, stack)
        assembly = detect_vcf_assembly(BatchScanner(reader, workers), reference, hints)
    if not assembly:
        return InputSelection([], hints)
    regions = compute_shard_regions(path, contigs, reference, assembly, shard_number, shard_count)
    hint = AssemblyHint(assembly, path, "the start of the file", is_confirmed=True)
    return InputSelection(regions, [*hints, hint])


def compute_shard_regions(
    source: str,
    contigs: Sequence[str],
    reference: Reference,
    assembly: str,
    shard_number: int,
    shard_count: int,
) -> list[Region]:
    """Return at most one region per contig. `contigs` are those of `source`, in file order."""
    boundary_chromosome, boundary_position = _find_gene_boundaries(reference, assembly)
    segments, is_placed = [], []
    contig_by_chromosome: dict[int, str] = {}
    for contig in contigs:
        chromosome = genome.identify_contig(contig).chromosome
        if chromosome != genome.OTHER_CONTIG and not genome.is_pseudoautosomal_contig(contig):
            first_contig = contig_by_chromosome.setdefault(chromosome, contig)
            if first_contig != contig:
                cause = f"{first_contig} and {contig} are one chromosome; rename one"
                raise InputError(source, cause)
        starts = [1, *boundary_position[boundary_chromosome == chromosome].tolist()]
        ends = [*(start - 1 for start in starts[1:]), Region(contig).last]
        segments += [
            Region(contig, start, end, by_position=True)
            for start, end in zip(starts, ends, strict=True)
        ]
        is_placed += [chromosome != genome.OTHER_CONTIG] * len(starts)

    # An unplaced contig has the rank, and so the shard, of the segment before it.
    segment_rank = (np.cumsum(is_placed) - 1).clip(min=0)
    segment_shard_number = segment_rank * shard_count // max(sum(is_placed), 1) + 1
    regions: dict[str, Region] = {}
    for segment_index in np.flatnonzero(segment_shard_number == shard_number).tolist():
        segment = segments[segment_index]
        regions[segment.contig] = regions.get(segment.contig, segment)._replace(last=segment.last)
    return list(regions.values())


def _find_gene_boundaries(reference: Reference, assembly: str) -> tuple[IntArray, IntArray]:
    """Return the chromosome and 1-based position of the midpoint of each intergenic gap."""
    cds_start, cds_end = reference.get_gene_spans(assembly)
    gene_start, padded_gene_end = merge_intervals(cds_start, cds_end + _MIN_GENE_GAP)
    midpoint = (padded_gene_end[:-1] - _MIN_GENE_GAP + gene_start[1:]) // 2
    return genome.split_locus(midpoint[np.diff(genome.get_chromosome(gene_start)) == 0])
