"""Mapping alleles to codons, and translating the codons."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mislens.arrays import BoolArray, IntArray, concatenate_tables, is_member, select_rows
from mislens.biology import bases, genome
from mislens.mapping.codon_hits import CodonHits, find_codon_hits
from mislens.mapping.consequences import (
    HAS_NO_FRAME,
    HAS_NO_SOURCE,
    CodingConsequence,
    compute_consequence,
    get_possible_refs,
    pack_codon_keys,
)
from mislens.mapping.genome_fasta import GenomeFasta
from mislens.mapping.isoform_mapper import IsoformMapper
from mislens.mapping.protein_changes import ProteinChanges, get_unsourced_flags
from mislens.mapping.same_codon import SameCodonResults, apply_same_codon
from mislens.mapping.splice_region import find_splice_region_bases
from mislens.mapping.transcript_selection import DEFAULT_SELECTION, TranscriptSelection
from mislens.reference import Reference
from mislens.reference.source_codons import NO_SOURCE
from mislens.reference.transcript_properties import TranscriptFlag
from mislens.variants.alleles import AlleleBases
from mislens.variants.flags import Flag


class MappedAlleles(NamedTuple):
    hits: CodonHits
    flags: IntArray  # shape (allele,): flags that hold whichever entry is the allele's headline


class Mapper:
    """Maps alleles on one assembly. `fasta` supplies the bases that the reference lacks.

    `gene_mask` has shape (transcript,), isoforms included, and restricts the hits to some genes.
    """

    def __init__(
        self,
        reference: Reference,
        assembly: str,
        fasta: GenomeFasta | None = None,
        selection: TranscriptSelection = DEFAULT_SELECTION,
        gene_mask: BoolArray | None = None,
    ) -> None:
        self._gene_mask = gene_mask
        self.transcripts = reference.transcripts
        self.exons = reference.get_exons(assembly)
        self.selection = selection
        self._reference, self._assembly, self._fasta = reference, assembly, fasta
        self._isoform_mapper = IsoformMapper(self.transcripts, assembly, selection, fasta)

    def map_alleles(self, allele_bases: AlleleBases, allele_count: int) -> MappedAlleles:
        """Find the codons that the alleles change in transcripts, and in the relevant isoforms."""
        hits, uncovered_index = find_codon_hits(allele_bases, self.exons, self.transcripts)
        if isoform_hits := self._isoform_mapper.find_hits(allele_bases):
            hits = concatenate_tables([hits, isoform_hits])
            order = np.argsort(hits.allele_index << 32 | hits.codon_index, kind="stable")
            hits = select_rows(hits, order)
        flags = np.zeros(allele_count, np.int64)
        if self._gene_mask is None:
            flags[uncovered_index] = Flag.NO_TRANSCRIPT
        else:
            hits = select_rows(hits, self._gene_mask[hits.transcript_index])
        return MappedAlleles(hits, flags)

    def translate_hits(
        self, hits: CodonHits, same_codon: SameCodonResults | None = None
    ) -> ProteinChanges:
        """Return a change for each allele and transcript, and then the joint changes."""
        return apply_same_codon(hits, same_codon, self._translate_runs)

    def get_possible_bases(self, loci: IntArray) -> IntArray:
        """Return each coding locus's set of bases: the genome's, or those that fit its codons."""
        any_base = np.full(len(loci), bases.ANY_BASE)
        probes = AlleleBases(np.arange(len(loci)), loci, any_base, any_base)
        hits, _ = find_codon_hits(probes, self.exons, self.transcripts)
        keys, key_index = np.unique(self._get_codon_keys(hits), return_inverse=True)
        hit_bases = np.fromiter(map(get_possible_refs, keys.tolist()), np.uint8)[key_index]
        hit_bases = bases.orient_bases(hit_bases, hits.strand)
        possible_bases = np.zeros(len(loci), np.uint8)
        np.bitwise_or.at(possible_bases, hits.allele_index, hit_bases)
        possible_bases[possible_bases == 0] = bases.ANY_BASE  # in an alternative exon
        if not self._fasta:
            return possible_bases
        genome_bases = self._fasta.fetch_bases(loci)
        return np.where(bases.IS_KNOWN[genome_bases], genome_bases, possible_bases)

    def _translate_runs(self, hits: CodonHits, starts: IntArray) -> ProteinChanges:
        """Translate each run of hits, from one of `starts` to the next, as one change."""
        keys = self._get_codon_keys(hits)
        codon_count = np.diff(starts, append=len(keys))
        single_mask = codon_count == 1
        consequence_index = np.empty(len(starts), np.intp)
        unique_keys, consequence_index[single_mask] = np.unique(
            keys[starts[single_mask]], return_inverse=True
        )
        consequences = list(map(compute_consequence, unique_keys.tolist()))
        for change_index in np.flatnonzero(~single_mask):
            consequence_index[change_index] = len(consequences)
            run_keys = keys[starts[change_index] :][: codon_count[change_index]]
            consequences.append(compute_consequence(*run_keys.tolist()))
        overhang_mask = hits.overhang[starts].astype(bool)
        for change_index in np.flatnonzero(overhang_mask | _find_split_changes(hits, starts)):
            consequence, start = consequences[consequence_index[change_index]], starts[change_index]
            consequence_index[change_index] = len(consequences)
            consequences.append(
                hits.overhang[start].extend_consequence(consequence, int(hits.codon_index[start]))
                if overhang_mask[change_index]
                else consequence._replace(base_change=None)
            )
        flags = np.array([consequence.flags for consequence in consequences], np.int64)
        region_mask = find_splice_region_bases(self.transcripts, hits.codon_index) & hits.alt > 0
        mismatch_mask = self.transcripts.has_uniprot_mismatch(hits.codon_index) & (hits.alt > 0)
        hit_flags = region_mask * Flag.SPLICE_REGION | mismatch_mask * Flag.UNIPROT_MISMATCH
        changes = ProteinChanges(
            allele_index=hits.allele_index[starts],
            transcript_index=hits.transcript_index[starts],
            chromosome=genome.get_chromosome(hits.loci[starts, 0]),
            codon_index=hits.codon_index[starts],
            consequence_index=consequence_index,
            flags=flags[consequence_index] | np.bitwise_or.reduceat(hit_flags, starts),
            consequences=consequences,
        )
        return self._refine_alternative_flags(changes)

    def _refine_alternative_flags(self, changes: ProteinChanges) -> ProteinChanges:
        """Replace ALTERNATIVE_EXON by NO_TRANSCRIPT in missing genes, or remove it.

        It is removed from a change that cannot be missense if the allele also hits a transcript
        with a sequence, since such changes are not reported for those transcripts either.
        """
        alternative_mask: BoolArray = changes.flags & Flag.ALTERNATIVE_EXON > 0
        if not alternative_mask.any():
            return changes
        sequence_mask = changes.transcript_index < self.transcripts.sequence_count
        report_mask = alternative_mask & (
            changes.map_consequences(CodingConsequence.may_be_missense, bool)
            | ~is_member(changes.allele_index, changes.allele_index[sequence_mask])
        )
        flag = get_unsourced_flags(self.transcripts, changes.transcript_index)
        flags = changes.flags & ~Flag.ALTERNATIVE_EXON.value | flag * report_mask
        return replace(changes, flags=flags)

    def _get_codon_keys(self, hits: CodonHits) -> IntArray:
        transcripts, transcript_index = self.transcripts, hits.transcript_index
        residue, known = transcripts.read_codons(transcript_index, hits.codon_index)
        rows = np.flatnonzero(transcript_index >= transcripts.sequence_count)
        rows = rows[transcripts.get_source_codon(hits.codon_index[rows]) == NO_SOURCE]
        if len(rows):
            # Transcripts may have these bases in another frame, or beside another exon.
            stored = self._reference.read_bases(self._assembly, hits.loci[rows].ravel())
            stored = bases.orient_bases(stored.reshape(-1, 3), hits.strand[rows, None])
            known = known.astype(np.int64)
            known[rows] = bases.pack_codons(stored)
        if self._fasta:
            fetched = bases.orient_bases(self._fasta.fetch_bases(hits.loci), hits.strand[:, None])
            unpacked = known[:, None] >> np.array([0, 4, 8]) & bases.ANY_BASE
            known = bases.pack_codons(np.where(bases.IS_KNOWN[fetched], fetched, unpacked))
        start_mask = hits.codon_index == transcripts.first_codon[transcript_index]
        start_mask &= transcripts.has_flags(transcript_index, TranscriptFlag.COMPLETE_START)
        mitochondrial_mask = genome.get_chromosome(hits.loci[:, 0]) == genome.MT
        keys = pack_codon_keys(known, hits.ref, hits.alt, residue, start_mask, mitochondrial_mask)
        frameless_mask = transcripts.has_flags(transcript_index[rows], TranscriptFlag.UNKNOWN_FRAME)
        keys[rows] |= HAS_NO_SOURCE | frameless_mask * HAS_NO_FRAME
        return keys


def _find_split_changes(hits: CodonHits, starts: IntArray) -> BoolArray:
    """Return whether each run of hits changes bases on both sides of an intron."""
    changed_mask = hits.alt[:, None] >> np.array([0, 4, 8]) & bases.ANY_BASE > 0
    if np.count_nonzero(changed_mask) == len(starts):
        return np.zeros(len(starts), bool)
    # Within one exon, this difference is the same for all bases.
    shift = hits.loci * hits.strand[:, None] - 3 * hits.codon_index[:, None] - np.arange(3)
    limits = np.iinfo(np.int64)
    lowest = np.minimum.reduceat(np.where(changed_mask, shift, limits.max).ravel(), 3 * starts)
    highest = np.maximum.reduceat(np.where(changed_mask, shift, limits.min).ravel(), 3 * starts)
    mask: BoolArray = lowest != highest
    return mask
