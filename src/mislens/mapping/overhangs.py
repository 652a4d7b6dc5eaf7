"""Multi-base alleles that change noncoding bases as well as a transcript's coding ones."""

from typing import NamedTuple

import numpy as np

from mislens.arrays import Array, IntArray
from mislens.biology.bases import decode_bases, orient_bases
from mislens.mapping.consequences import BaseChange, CodingConsequence
from mislens.reference.exons import Exons
from mislens.reference.transcripts import Transcripts
from mislens.variants.alleles import AlleleBases

_SPLICE_SITE_LENGTH = 2


class Overhang(NamedTuple):
    splice_terms: tuple[str, ...]
    # The allele's whole changed span, with a coding base index as its offset. It is None if the
    # span contains a whole intron.
    base_change: BaseChange | None

    def extend_consequence(
        self, consequence: CodingConsequence, codon_index: int
    ) -> CodingConsequence:
        """Add the overhang to the consequence of the coding bases, which start at `codon_index`."""
        change = consequence.base_change and self.base_change
        return consequence._replace(
            term="&".join([*self.splice_terms, consequence.term]),
            base_change=change and change._replace(offset=change.offset - 3 * codon_index),
        )


def find_overhangs(
    bases: AlleleBases,
    base_index: IntArray,
    exon_index: IntArray,
    run_starts: IntArray,
    exons: Exons,
    transcripts: Transcripts,
) -> Array:
    """Return an `Overhang` or None for each run of (`base_index`, `exon_index`) pairs.

    A run is one allele's coding bases in one transcript, in any order. An allele that has
    noncoding bases must be a row of `bases` for each locus, in ascending order.
    """
    overhangs = np.full(len(run_starts), None)
    changed_mask = bases.alt > 0
    allele_index = bases.allele_index[base_index[run_starts]]
    total_count = np.bincount(bases.allele_index, changed_mask)[allele_index]
    coding_count = np.add.reduceat(changed_mask[base_index], run_starts, dtype=np.int64)
    run_ends = np.append(run_starts, np.array([len(base_index)]))[1:]
    for run_index in np.flatnonzero((coding_count > 0) & (coding_count < total_count)):
        pairs = slice(run_starts[run_index], run_ends[run_index])
        first, end = np.searchsorted(bases.allele_index, allele_index[run_index] + np.arange(2))
        changed_rows = first + np.flatnonzero(changed_mask[first:end])
        changed_loci = set(bases.locus[changed_rows].tolist())
        overhangs[run_index] = Overhang(
            _list_splice_terms(changed_loci, set(exon_index[pairs].tolist()), exons, transcripts),
            _create_base_change(bases, changed_rows, base_index[pairs], exon_index[pairs], exons),
        )
    return overhangs


def _list_splice_terms(
    changed_loci: set[int], exon_indexes: set[int], exons: Exons, transcripts: Transcripts
) -> tuple[str, ...]:
    """Return the terms of the splice sites of some exons that contain a changed locus."""
    terms = set()
    # An intron lies between two adjacent rows of `exons` that continue one transcript.
    for upstream in exon_indexes | {index - 1 for index in exon_indexes}:
        if not 0 <= upstream < len(exons.length) - 1:
            continue
        pair = np.array([upstream, upstream + 1])
        flank_bases = exons.first_base[upstream + 1] + np.array([-1, 0])
        if flank_bases[1] != exons.first_base[upstream] + exons.length[upstream] or np.ptp(
            transcripts.get_transcript_index(flank_bases // 3)
        ):
            continue
        last_locus, first_locus = exons.get_loci(pair, flank_bases).tolist()
        strand = int(exons.strand[upstream])
        intron = range(last_locus + strand, first_locus, strand)
        if changed_loci.intersection(intron[:_SPLICE_SITE_LENGTH]):
            terms.add("splice_donor_variant")
        if changed_loci.intersection(intron[-_SPLICE_SITE_LENGTH:]):
            terms.add("splice_acceptor_variant")
    return tuple(sorted(terms))


def _create_base_change(
    bases: AlleleBases,
    changed_rows: IntArray,
    base_index: IntArray,
    exon_index: IntArray,
    exons: Exons,
) -> BaseChange | None:
    first, last = int(changed_rows[0]), int(changed_rows[-1])
    span_mask = (base_index >= first) & (base_index <= last)
    base_index, exon_index = base_index[span_mask], exon_index[span_mask]
    if np.ptp(exon_index):
        return None
    strand = int(exons.strand[exon_index[0]])
    ref, alt = bases.ref[first : last + 1], bases.alt[first : last + 1]
    ref_text, alt_text = (
        decode_bases(orient_bases(sequence, strand)[::strand])
        for sequence in (ref, np.where(alt > 0, alt, ref))
    )
    before, after = (int(base_index.min()) - first, last - int(base_index.max()))[::strand]
    coding_base = int(exons.get_coding_base_index(exon_index, bases.locus[base_index]).min())
    return BaseChange(coding_base, ref_text, alt_text, -before, after)
