"""Serialization of the isoform tables that `Isoforms` documents."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mislens.arrays import IntArray, find_run_starts, merge_intervals
from mislens.biology import genome
from mislens.builder.coding_structures import CodingStructure
from mislens.builder.genes import GeneModel
from mislens.builder.writer import ReferenceWriter
from mislens.reference.isoforms import ISOFORM_DTYPE
from mislens.reference.transcripts import TranscriptNames, strip_version


class IsoformGenes(NamedTuple):
    gene_row: list[int]  # for each isoform, into the transcripts' names followed by `extra_names`
    extra_names: list[TranscriptNames]


def sort_isoforms(gene_model: GeneModel) -> list[tuple[int, CodingStructure]]:
    """Return each isoform with its assembly index, sorted by assembly and lowest locus."""
    return [
        (assembly_index, isoform)
        for assembly_index, assembly in enumerate(gene_model.placements)
        for isoform in sorted(
            gene_model.isoforms.get(assembly, ()),
            key=lambda isoform: (isoform.chromosome, min(isoform.spans), isoform.id),
        )
    ]


def assign_genes(
    isoforms: Sequence[tuple[int, CodingStructure]], transcript_names: Sequence[TranscriptNames]
) -> IsoformGenes:
    """Give each isoform the symbol and the gene-level ids of a transcript of its gene, if any."""
    row_by_gene: dict[str, int] = {}
    row_by_symbol: dict[str, int] = {}
    for row in sorted(
        range(len(transcript_names)), key=lambda row: transcript_names[row].mane != "Select"
    ):
        row_by_gene.setdefault(strip_version(transcript_names[row].gene), row)
        row_by_symbol.setdefault(transcript_names[row].symbol, row)
    row_by_gene.pop("", None)
    row_by_symbol.pop("", None)
    blank = TranscriptNames._make([""] * len(TranscriptNames._fields))
    genes = IsoformGenes([], [])
    for _, isoform in isoforms:
        key = strip_version(isoform.gene_id) or f"symbol {isoform.symbol}"
        if key not in row_by_gene:
            # Another release may have the same gene under another id.
            symbol_row = row_by_symbol.get(isoform.symbol)
            other = blank if symbol_row is None else transcript_names[symbol_row]
            row_by_gene[key] = len(transcript_names) + len(genes.extra_names)
            genes.extra_names.append(
                blank._replace(
                    symbol=isoform.symbol,
                    gene=isoform.gene_id or other.gene,
                    hgnc=other.hgnc,
                    uniprot=other.uniprot,
                    family=other.family,
                )
            )
        genes.gene_row.append(row_by_gene[key])
    return genes


def write_isoform_tables(
    writer: ReferenceWriter,
    assemblies: Sequence[str],
    isoforms: Sequence[tuple[int, CodingStructure]],
    genes: IsoformGenes,
    first_index: int,
) -> None:
    """Write the tables of `sort_isoforms`' result. `first_index` is its first transcript index."""
    table = np.array(
        [
            (gene_row, 0, len(isoform.spans), assembly_index, isoform.chromosome, isoform.strand)
            for gene_row, (assembly_index, isoform) in zip(genes.gene_row, isoforms, strict=True)
        ],
        ISOFORM_DTYPE,
    )
    exon_count = table["coding_exon_count"].astype(np.int64)
    table["first_exon"] = np.cumsum(exon_count) - exon_count
    writer.write_array("genes/isoforms", table)
    writer.write_table("genes/isoform_genes", TranscriptNames._fields, genes.extra_names)
    ids = [(isoform.id.encode(), isoform.protein_id.encode()) for _, isoform in isoforms]
    writer.write_array("genes/isoform_ids", np.array(ids, np.bytes_).reshape(-1, 2).T)

    # Segments are numbered by first use, which keeps an isoform's indexes close together.
    index_by_span: dict[tuple[int, int], int] = {}
    segment_index = [
        index_by_span.setdefault(span, len(index_by_span))
        for _, isoform in isoforms
        for span in isoform.spans
    ]
    start, end = np.array(list(index_by_span), np.int32).reshape(-1, 2).T
    writer.write_array("genes/isoform_segments", np.stack([start, end + 1 - start]))
    writer.write_array("genes/isoform_exons", np.array(segment_index, np.int32))

    bounds = [(min(isoform.spans)[0], max(isoform.spans)[1] + 1) for _, isoform in isoforms]
    loci = genome.encode_locus(
        table["chromosome"][:, None], np.array(bounds, np.int64).reshape(-1, 2)
    )
    for assembly_index, assembly in enumerate(assemblies):
        isoform_index = np.flatnonzero(table["assembly_index"] == assembly_index)
        clusters = _find_clusters(loci[isoform_index], first_index + isoform_index)
        writer.write_array(f"genes/isoform_clusters.{assembly}", clusters)


def _find_clusters(loci: IntArray, transcript_index: IntArray) -> IntArray:
    """Return shape (4, cluster) for half-open `loci` of shape (isoform, 2), sorted by start."""
    if not len(loci):
        return np.zeros((4, 0), np.int64)
    start, end = merge_intervals(loci[:, 0], loci[:, 1])
    first_row = find_run_starts(np.searchsorted(start, loci[:, 0], "right"))
    return np.stack([start, end, transcript_index[first_row], np.diff(first_row, append=len(loci))])
