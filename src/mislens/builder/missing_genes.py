"""The genes that uncovered.ASSEMBLY.bed lists, for which the GTFs have no sequence."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mislens.arrays import IntervalIndex, expand_ranges, find_run_starts, sort_unique
from mislens.biology import genome
from mislens.builder.coding_structures import CodingStructure, count_bases
from mislens.builder.genes import GeneModel, Placement, TranscriptSequence, UncoveredExon
from mislens.io.fasta import read_fasta
from mislens.io.text import read_lines
from mislens.reference.transcript_properties import TranscriptFlag

log = logging.getLogger(__name__)


def add_missing_genes(gene_model: GeneModel, swissprot_path: Path | None) -> None:
    """Append each missing gene's Swiss-Prot protein, and an isoform for its remaining exons."""
    symbols = {exon.symbol for exons in gene_model.uncovered_exons.values() for exon in exons}
    symbols -= {transcript.symbol for transcript in gene_model.transcripts}
    if symbols and swissprot_path:
        proteins = sorted(_read_gene_proteins(swissprot_path, symbols))
        mapped_count = sum(_add_protein(gene_model, *protein) for protein in proteins)
        log.info("added %d Swiss-Prot proteins, of which %d fit a CDS", len(proteins), mapped_count)
    for assembly, exons in gene_model.uncovered_exons.items():
        annotated: list[Placement | CodingStructure] = [
            *gene_model.placements[assembly],
            *gene_model.isoforms[assembly],
        ]
        gene_model.isoforms[assembly] += _create_bed_isoforms(exons, annotated)


def _read_gene_proteins(path: Path, symbols: set[str]) -> Iterator[tuple[str, str, str]]:
    """Yield the symbol, accession and sequence of the entries whose GN field is in `symbols`."""
    titles = (re.match(r">(\S+).* GN=(\S+)", line) for line in read_lines(path) if line[:1] == ">")
    symbol_by_name = {title[1]: title[2] for title in titles if title and title[2] in symbols}
    for name, sequence in read_fasta(path):
        if name in symbol_by_name:
            yield symbol_by_name[name], name.removeprefix("sp|").partition("|")[0], sequence


def _add_protein(gene_model: GeneModel, symbol: str, accession: str, protein: str) -> bool:
    """Add a transcript for each assembly where a CDS fits `protein`; return whether one does.

    If none does, the transcript has no placement, and the accession is its id.
    """
    cds, gene_id, is_mapped = "NNN" * (len(protein) + 1), "", False
    for assembly, isoforms in gene_model.isoforms.items():
        candidates = [isoform for isoform in isoforms if isoform.symbol == symbol]
        gene_id = gene_id or next((isoform.gene_id for isoform in candidates), "")
        fitting = [
            isoform
            for isoform in candidates
            if isoform.is_complete and isoform.residue_count == len(protein)
        ]
        # Without bases, nothing tells which of two different CDSs of that length is the protein's.
        if len({isoform.cds_key[1:] for isoform in fitting}) != 1:
            continue
        best = min(fitting, key=lambda isoform: (isoform.priority, isoform.id))
        isoforms.remove(best)
        transcript = TranscriptSequence(
            best.id, best.gene_id, symbol, best.protein_id, protein, cds
        )
        placement = Placement(transcript, best.chromosome, best.strand, best.spans)
        gene_model.placements[assembly].append(placement)
        gene_model.structures[transcript] = best
        gene_model.add_transcript(transcript, {"uniprot": accession})
        is_mapped = True
    if not is_mapped:
        transcript = TranscriptSequence(accession, gene_id, symbol, accession, protein, cds)
        gene_model.add_transcript(transcript, {"uniprot": accession})
    return is_mapped


def _create_bed_isoforms(
    exons: Sequence[UncoveredExon], annotated: Sequence[Placement | CodingStructure]
) -> Iterator[CodingStructure]:
    """Yield, for each gene, a frameless isoform of the bases of `exons` that `annotated` lacks."""
    if not exons:
        return
    rows = [(item.chromosome, *span) for item in annotated for span in item.spans]
    chromosome, start, end = np.array(rows, np.int64).reshape(-1, 3).T
    covered = IntervalIndex(*(genome.encode_locus(chromosome, bound) for bound in (start, end + 1)))
    spans_by_gene = defaultdict(list)
    for exon in exons:
        if exon.chromosome != genome.OTHER_CONTIG and exon.span[0] <= exon.span[1]:
            spans_by_gene[exon.symbol, exon.chromosome].append(exon.span)
    for (symbol, gene_chromosome), bed_spans in spans_by_gene.items():
        start, end = np.array(bed_spans).T
        positions = sort_unique(expand_ranges(start, end + 1 - start)[1])
        loci = genome.encode_locus(gene_chromosome, positions)
        positions = positions[~covered.overlaps_any(loci, loci + 1)]
        runs = np.split(positions, find_run_starts(positions - np.arange(len(positions)))[1:])
        if spans := [(int(run[0]), int(run[-1])) for run in runs if len(run)]:
            # Exon tables hold whole codons, so the last base is repeated as padding.
            spans += [(spans[-1][1], spans[-1][1])] * (-count_bases(spans) % 3)
            flags = TranscriptFlag.PLACED | TranscriptFlag.UNKNOWN_FRAME
            residue_count = count_bases(spans) // 3
            yield CodingStructure(
                "", "", symbol, "", gene_chromosome, 1, spans, residue_count, flags
            )
