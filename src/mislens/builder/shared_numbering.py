"""The tables that number isoforms after the transcripts, and link their codons."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from mislens.arrays import Array, IntArray
from mislens.biology import genome
from mislens.builder.coding_structures import CodingStructure, build_exon_table
from mislens.builder.codon_sharing import find_shared_codons, select_transcripts
from mislens.builder.genes import GeneModel
from mislens.builder.isoform_tables import assign_genes, sort_isoforms, write_isoform_tables
from mislens.builder.transcript_ranking import compute_properties
from mislens.builder.writer import ReferenceWriter
from mislens.reference.exons import Exons
from mislens.reference.source_codons import NO_SOURCE, SourceCodons
from mislens.reference.transcript_properties import TranscriptFlag
from mislens.reference.transcripts import TranscriptNames


def write_shared_numbering(
    writer: ReferenceWriter,
    gene_model: GeneModel,
    transcript_names: list[TranscriptNames],
    exon_tables: Mapping[str, IntArray],
) -> SourceCodons:
    """Write the isoforms, the properties and the source codons, and return the last.

    `exon_tables` has, by assembly, one placement of each transcript that can be a source.
    """
    sequence_count, isoforms = len(transcript_names), sort_isoforms(gene_model)
    genes = assign_genes(isoforms, transcript_names)
    gene_names = transcript_names + genes.extra_names
    names = transcript_names + [gene_names[row] for row in genes.gene_row]
    properties = compute_properties(gene_model, isoforms, names)
    codon_count = properties["codon_count"]
    first_codon = np.cumsum(codon_count, dtype=np.int64) - codon_count

    exons_by_assembly = {}
    for assembly_index, (assembly, table) in enumerate(exon_tables.items()):
        isoform_table = build_exon_table(
            (isoform.chromosome, isoform.strand, isoform.spans, isoform_start)
            for (isoform_assembly, isoform), isoform_start in zip(
                isoforms, first_codon[sequence_count:].tolist(), strict=True
            )
            if isoform_assembly == assembly_index
        )
        exons_by_assembly[assembly] = Exons(np.hstack([table, isoform_table]))
    shared = find_shared_codons(exons_by_assembly, properties, sequence_count)
    missing_genes = _flag_missing_genes(gene_model, isoforms, names, properties, shared.sources)
    writer.write_table("genes/lacking", ("symbol", "assembly"), missing_genes)

    # An incomplete isoform is needed only if it is the top-ranked one of an alternative codon.
    keep_mask = properties["flags"] & TranscriptFlag.COMPLETE.value == TranscriptFlag.COMPLETE.value
    for table in shared.alternative_exons.values():
        keep_mask[table[-1]] = True
    sources, alternative_exons = select_transcripts(shared, codon_count, keep_mask)
    isoforms = list(compress(isoforms, keep_mask[sequence_count:]))
    genes = genes._replace(gene_row=list(compress(genes.gene_row, keep_mask[sequence_count:])))
    write_isoform_tables(writer, list(exon_tables), isoforms, genes, sequence_count)
    for assembly, table in alternative_exons.items():
        writer.write_array(f"genes/alternative_exons.{assembly}", _add_y_copies(assembly, table))
    writer.write_array("genes/source_codons", np.stack(sources))
    writer.write_array("genes/properties", properties[keep_mask])
    return sources


def _add_y_copies(assembly: str, table: IntArray) -> IntArray:
    """Repeat the pseudoautosomal intervals of an alternative exon table on Y."""
    tables = [table]
    for x_start, x_end, y_start in genome.PSEUDOAUTOSOMAL[assembly]:
        chromosome, position, length, _ = table
        inside_mask = (position >= x_start) & (position + length - 1 <= x_end)
        shift = np.array([[genome.Y - genome.X], [y_start - x_start], [0], [0]], table.dtype)
        tables.append(table[:, inside_mask & (chromosome == genome.X)] + shift)
    return np.hstack(tables)


def _flag_missing_genes(
    gene_model: GeneModel,
    isoforms: Sequence[tuple[int, CodingStructure]],
    names: Sequence[TranscriptNames],
    properties: Array,
    sources: SourceCodons,
) -> list[tuple[str, str]]:
    """Set MISSING_GENE in `properties`. Return the sorted (symbol, assembly) of those genes."""
    assemblies, sequence_count = list(gene_model.placements), len(gene_model.transcripts)
    first_codon = np.cumsum(properties["codon_count"], dtype=np.int64) - properties["codon_count"]
    sourced_mask = sources.get_source_codon(first_codon) != NO_SOURCE
    run_start = sources.first_codon[sources.first_source != NO_SOURCE]
    sourced_mask[np.searchsorted(first_codon, run_start, "right") - 1] = True
    genes = [
        (row.symbol or row.gene, assemblies[assembly_index])
        for (assembly_index, _), row in zip(isoforms, names[sequence_count:], strict=True)
    ]
    missing_genes = set(genes) - {
        (placement.transcript.symbol or placement.transcript.gene_id, assembly)
        for assembly, placements in gene_model.placements.items()
        for placement in placements
    }
    missing_genes -= {genes[index] for index in np.flatnonzero(sourced_mask[sequence_count:])}
    missing_index = [index for index, gene in enumerate(genes) if gene in missing_genes]
    properties["flags"][sequence_count:][missing_index] |= TranscriptFlag.MISSING_GENE.value
    return sorted(missing_genes)
