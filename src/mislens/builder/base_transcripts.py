"""MANE transcripts of the base reference that stand in as sources of evidence.

An annotation that predates MANE, such as Ensembl 75, has many genes without the MANE transcript.
Their codons take the base reference's evidence from a copy of it that is never an entry itself.
"""

import logging
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from mislens.arrays import find_run_starts
from mislens.biology import genome
from mislens.builder.coding_structures import CodingStructure
from mislens.builder.genes import GeneModel, Placement, TranscriptSequence
from mislens.reference import Reference
from mislens.reference.exons import NO_TRANSCRIPT
from mislens.reference.transcripts import strip_version

log = logging.getLogger(__name__)


def add_base_transcripts(gene_model: GeneModel, base: Reference) -> None:
    """Append the MANE transcripts of `base` that overlap genes without a MANE transcript."""
    if gene_model.xrefs_path:  # the table states each transcript's MANE status
        return
    present = {
        (strip_version(transcript.id), transcript.protein) for transcript in gene_model.transcripts
    }
    for assembly in (name for name in gene_model.placements if name in base.assemblies):
        placements = gene_model.placements[assembly]
        tagged = [item for item in placements if item.transcript in gene_model.mane_status]
        annotated: list[Placement | CodingStructure] = [*placements, *gene_model.isoforms[assembly]]
        boundaries = {boundary for item in annotated for boundary in _list_boundaries(item)}
        tagged_boundaries = {boundary for item in tagged for boundary in _list_boundaries(item)}
        for transcript_index, placement in _list_mane_placements(base, assembly):
            transcript, own_boundaries = placement.transcript, _list_boundaries(placement)
            if (
                (strip_version(transcript.id), transcript.protein) in present
                or boundaries.isdisjoint(own_boundaries)
                or not tagged_boundaries.isdisjoint(own_boundaries)
            ):
                continue
            names = base.transcripts.get_names(transcript_index)
            gene_model.source_placements.setdefault(assembly, []).append(placement)
            gene_model.source_mane_status[transcript] = names.mane
            gene_model.add_transcript(
                transcript, {"mane": "", "refseq_mrna": "", "refseq_protein": ""}
            )
    if gene_model.source_mane_status:
        count = len(gene_model.source_mane_status)
        log.info("%s MANE proteins of the base reference supply evidence", f"{count:,}")


def _list_boundaries(item: Placement | CodingStructure) -> list[tuple[int, int, int]]:
    return [(item.chromosome, item.strand, position) for span in item.spans for position in span]


def _list_mane_placements(base: Reference, assembly: str) -> Iterator[tuple[int, Placement]]:
    """Yield each MANE transcript's index and placement, without its copy on Y."""
    exons, transcripts = base.get_exons(assembly), base.transcripts
    exon_index = np.flatnonzero(exons.first_base != NO_TRANSCRIPT)
    transcript_index = transcripts.get_transcript_index(exons.first_base[exon_index] // 3)
    start = genome.split_locus(exons.start[exon_index])[1]
    spans = list(zip(start.tolist(), (start + exons.length[exon_index] - 1).tolist(), strict=True))
    run_starts = find_run_starts(transcript_index, exons.chromosome[exon_index])
    seen = set()
    for first_row, end_row in pairwise([*run_starts.tolist(), len(spans)]):
        index = int(transcript_index[first_row])
        names = transcripts.get_names(index)
        if names.mane and index not in seen:
            seen.add(index)
            protein = base.proteins.get_sequence(transcripts.protein_index[index])
            cds = "NNN" * (len(protein) + 1)
            transcript = TranscriptSequence(
                names.transcript, names.gene, names.symbol, names.protein, protein, cds
            )
            chromosome, strand = (
                int(column[exon_index[first_row]]) for column in (exons.chromosome, exons.strand)
            )
            yield index, Placement(transcript, chromosome, strand, spans[first_row:end_row])
