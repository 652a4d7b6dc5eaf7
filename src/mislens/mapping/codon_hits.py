"""Finding the codons that alleles change."""

from typing import NamedTuple

import numpy as np

from mislens.arrays import Array, IntArray, find_run_starts, select_rows
from mislens.biology.bases import orient_bases
from mislens.mapping.overhangs import find_overhangs
from mislens.reference.exons import NO_TRANSCRIPT, Exons
from mislens.reference.transcripts import Transcripts
from mislens.variants.alleles import AlleleBases


class CodonHits(NamedTuple):
    """One row for each allele and codon, in that order. Bases are on the transcript's strand."""

    allele_index: IntArray
    transcript_index: IntArray
    codon_index: IntArray
    loci: IntArray  # shape (hit, 3), in reading order
    strand: IntArray
    ref: IntArray  # a packed codon: the bases that REF gives, and 0 for the others
    alt: IntArray  # a packed codon: the bases that the allele changes, and 0 for the others
    overhang: Array  # the allele's `Overhang` in this transcript, or a false value


def find_codon_hits(
    bases: AlleleBases, exons: Exons, transcripts: Transcripts
) -> tuple[CodonHits, IntArray]:
    """Return the hits, and the indexes of the alleles that change an exon without a transcript."""
    base_index, exon_index = exons.intervals.find_containing(bases.locus)
    uncovered_mask = exons.first_base[exon_index] == NO_TRANSCRIPT
    uncovered_index = bases.allele_index[base_index[uncovered_mask & (bases.alt[base_index] > 0)]]
    base_index, exon_index = base_index[~uncovered_mask], exon_index[~uncovered_mask]
    allele_index, locus, ref, alt = select_rows(bases, base_index)
    codon_index, codon_offset = np.divmod(exons.get_coding_base_index(exon_index, locus), 3)
    strand = exons.strand[exon_index]

    order = np.argsort(allele_index << 32 | codon_index, kind="stable")
    starts = find_run_starts(allele_index[order], codon_index[order])
    ref, alt = (
        np.bitwise_or.reduceat((orient_bases(base, strand) << 4 * codon_offset)[order], starts)
        for base in (ref, alt)
    )
    first_index = order[starts]
    codon_index = codon_index[first_index]
    transcript_index = transcripts.get_transcript_index(codon_index)
    loci = exons.get_codon_loci(exon_index[first_index], codon_index)
    allele_index, strand = allele_index[first_index], strand[first_index]
    overhang = np.zeros(len(starts), bool)  # an object array is many times slower
    if np.any(np.diff(bases.allele_index) == 0):  # some allele has several bases
        run_starts = find_run_starts(allele_index, transcript_index)
        overhang = find_overhangs(
            bases, base_index[order], exon_index[order], starts[run_starts], exons, transcripts
        ).repeat(np.diff(run_starts, append=len(starts)))
    hits = CodonHits(allele_index, transcript_index, codon_index, loci, strand, ref, alt, overhang)
    return _trim_padding(hits), uncovered_index


def _trim_padding(hits: CodonHits) -> CodonHits:
    """Keep, for each allele and transcript, the codons from the first changed to the last."""
    changed_mask = hits.alt > 0
    if changed_mask.all():
        return hits
    starts = find_run_starts(hits.allele_index, hits.transcript_index)
    run_lengths = np.diff(starts, append=len(hits.allele_index))
    inclusive_count = np.cumsum(changed_mask)
    exclusive_count: IntArray = inclusive_count - changed_mask
    after_first_mask = inclusive_count > np.repeat(exclusive_count[starts], run_lengths)
    before_last_mask = exclusive_count < np.repeat(
        inclusive_count[starts + run_lengths - 1], run_lengths
    )
    return select_rows(hits, after_first_mask & before_last_mask)
