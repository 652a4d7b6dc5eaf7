"""Finding the codons that alleles change in isoforms."""

import numpy as np

from mislens.arrays import IntArray, find_run_starts, is_member, select_rows, sort_unique
from mislens.biology import bases, genome
from mislens.mapping.codon_hits import CodonHits, find_codon_hits
from mislens.mapping.exon_alignment import UNALIGNED, align_by_unique_words
from mislens.mapping.genome_fasta import GenomeFasta
from mislens.mapping.transcript_selection import TranscriptSelection
from mislens.reference.source_codons import NO_SOURCE
from mislens.reference.transcript_properties import TranscriptFlag
from mislens.reference.transcripts import Transcripts
from mislens.variants.alleles import AlleleBases


class IsoformMapper:
    """Maps to the isoforms of `selection`, and to the top-ranked one of each alternative codon."""

    def __init__(
        self,
        transcripts: Transcripts,
        assembly: str,
        selection: TranscriptSelection,
        fasta: GenomeFasta | None,
    ) -> None:
        self._transcripts, self._isoforms = transcripts, transcripts.isoforms
        self._assembly = assembly
        self._include_all = selection.include_all
        self._listed_index = self._isoforms.select_assembly(assembly, selection.listed_index)
        self._fasta = fasta
        self._aligned_codons_by_isoform: dict[int, IntArray] = {}

    def find_hits(self, allele_bases: AlleleBases) -> CodonHits | None:
        """Return the hits in no particular order, or None if no isoform is near the alleles."""
        alternative_exons = self._isoforms.get_alternative_exons(self._assembly)
        base_index, interval_index = alternative_exons.intervals.find_containing(allele_bases.locus)
        changed_mask = allele_bases.alt[base_index] > 0
        allele_index = allele_bases.allele_index[base_index[changed_mask]]
        top_index = alternative_exons.transcript_index[interval_index[changed_mask]]
        selected_index = self._find_selected_isoforms(allele_bases.locus)
        if not len(selected_index):
            if not len(top_index):
                return None
            base_mask = is_member(allele_bases.allele_index, allele_index)
            allele_bases = select_rows(allele_bases, base_mask)

        # Pseudoautosomal isoforms are stored on X only.
        x_loci = genome.move_pseudoautosomal_to_x(self._assembly, allele_bases.locus)
        y_shift = np.zeros(allele_bases.allele_index.max() + 1, np.int64)
        y_shift[allele_bases.allele_index] = allele_bases.locus - x_loci
        exons = self._isoforms.load_exons(sort_unique(np.append(selected_index, top_index)))
        hits, _ = find_codon_hits(allele_bases._replace(locus=x_loci), exons, self._transcripts)
        hits = hits._replace(loci=hits.loci + y_shift[hits.allele_index, None])

        # An allele's hits must not depend on the isoforms that other alleles have loaded.
        keep_mask = is_member(hits.transcript_index, selected_index) | is_member(
            hits.allele_index << 32 | hits.transcript_index, allele_index << 32 | top_index
        )
        hits = select_rows(hits, keep_mask)
        return self._move_aligned_hits(hits, self._fasta) if self._fasta else hits

    def _find_selected_isoforms(self, loci: IntArray) -> IntArray:
        if not self._include_all and not len(self._listed_index):
            return self._listed_index
        x_loci = genome.move_pseudoautosomal_to_x(self._assembly, loci)
        nearby_index = self._isoforms.find_nearby(self._assembly, x_loci)
        if self._include_all:
            return nearby_index[self._transcripts.has_flags(nearby_index, TranscriptFlag.COMPLETE)]
        return nearby_index[is_member(nearby_index, self._listed_index)]

    def _move_aligned_hits(self, hits: CodonHits, fasta: GenomeFasta) -> CodonHits:
        """Move hits in genes without a placed transcript to the aligned codons of their protein."""
        transcripts = self._transcripts
        missing_mask = transcripts.has_flags(hits.transcript_index, TranscriptFlag.MISSING_GENE)
        if not missing_mask.any():
            return hits
        target = np.full(len(missing_mask), NO_SOURCE)
        for isoform_index in sort_unique(hits.transcript_index[missing_mask]).tolist():
            if isoform_index not in self._aligned_codons_by_isoform:
                aligned_codons = self._align_isoform(isoform_index, fasta)
                self._aligned_codons_by_isoform[isoform_index] = aligned_codons
            rows = hits.transcript_index == isoform_index
            offset = hits.codon_index[rows] - transcripts.first_codon[isoform_index]
            target[rows] = self._aligned_codons_by_isoform[isoform_index][offset]

        # A change of several codons moves only if all are aligned without a gap.
        starts = find_run_starts(hits.allele_index, hits.transcript_index)
        shift = target - hits.codon_index
        moved_mask = np.minimum.reduceat(shift, starts) == np.maximum.reduceat(shift, starts)
        moved_mask &= np.minimum.reduceat(target, starts) != NO_SOURCE
        moved_mask = np.repeat(moved_mask, np.diff(starts, append=len(target)))
        codon_index = np.where(moved_mask, target, hits.codon_index)
        transcript_index = transcripts.get_transcript_index(codon_index)
        # Of the isoforms that move an allele to one protein, the top-ranked one is kept.
        keys = hits.allele_index << 32 | transcript_index
        order = np.lexsort((transcripts.rank[hits.transcript_index], keys))
        group_starts = find_run_starts(keys[order])
        best_index = np.repeat(
            hits.transcript_index[order[group_starts]], np.diff(group_starts, append=len(order))
        )
        hits_kept = order[hits.transcript_index[order] == best_index]
        moved = hits._replace(transcript_index=transcript_index, codon_index=codon_index)
        return select_rows(moved, hits_kept)

    def _align_isoform(self, isoform_index: int, fasta: GenomeFasta) -> IntArray:
        """Return the codon of the gene's protein, or NO_SOURCE, for each codon of the isoform."""
        transcripts = self._transcripts
        start, end = transcripts.first_codon[isoform_index : isoform_index + 2]
        aligned_codons = np.full(end - start, NO_SOURCE)
        names = transcripts.get_names(isoform_index)
        targets = transcripts.find_transcripts(names.symbol)
        if targets and names.transcript:
            exons = self._isoforms.load_exons(np.array([isoform_index]))
            loci, strand = exons.get_genomic_loci(np.arange(3 * start, 3 * (end - 1)))
            cds = bases.orient_bases(fasta.fetch_bases(loci), strand)
            offset = align_by_unique_words(
                bases.translate_cds(cds), transcripts.get_sequence(targets[0])
            )
            first_codon = transcripts.first_codon[targets[0]]
            aligned_codons[:-1] = np.where(offset == UNALIGNED, NO_SOURCE, first_codon + offset)
        return aligned_codons
