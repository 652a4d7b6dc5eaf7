"""The exonic splice region: an exon's first base and its last three, beside an intron."""

import numpy as np

from mislens.arrays import IntArray, search_sorted
from mislens.reference.transcripts import Transcripts

_EXON_END_LENGTH = 3


def find_splice_region_bases(transcripts: Transcripts, codon_index: IntArray) -> IntArray:
    """Return each codon's bases in a splice region, as a packed codon with ANY_BASE or 0.

    The introns are those of the source codon's transcript, so the result is the same for all
    transcripts that read a codon. It is 0 for a codon without a source.
    """
    introns = transcripts.intron_positions
    first_base = 3 * transcripts.get_source_codon(codon_index)
    packed = np.zeros(len(codon_index), np.int64)
    if not len(introns):
        return packed
    next_intron = search_sorted(introns, first_base, "left")
    distance = introns.take(next_intron, mode="clip") - first_base
    rows = np.flatnonzero((first_base >= 0) & (distance >= 0) & (distance < 3 + _EXON_END_LENGTH))
    base_index = first_base[rows, None] + np.arange(3)
    end_index = search_sorted(introns, base_index + _EXON_END_LENGTH, "right")
    region_mask = search_sorted(introns, base_index, "left") < end_index
    packed[rows] = region_mask @ np.array([0xF, 0xF0, 0xF00])
    return packed
