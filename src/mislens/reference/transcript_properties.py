"""The layout of genes/properties.npy, which has a row for each transcript and isoform."""

from enum import IntFlag, auto

import numpy as np

from mislens.arrays import Array, IntArray


class TranscriptFlag(IntFlag):
    PRIMARY = auto()  # MANE Select or Plus Clinical
    COMPLETE_START = auto()  # the first codon is the start codon
    COMPLETE_END = auto()
    PLACED = auto()  # has exons on some assembly
    UNKNOWN_FRAME = auto()  # exons from a BED file
    MISSING_GENE = auto()  # no codon of its gene has evidence on its assembly
    COMPLETE = COMPLETE_START | COMPLETE_END


PROPERTY_DTYPE = np.dtype(
    [
        ("codon_count", "<i4"),  # including the stop codon, whether or not it has loci
        ("rank", "<i4"),  # unique, with gaps; the lowest is the best
        ("accession_index", "<i4"),  # equal for transcripts with one UniProt accession
        ("first_exon_number", "<u2"),  # of the first coding exon, 1-based
        ("exon_count", "<u2"),  # including noncoding exons; 0 if unknown
        ("flags", "u1"),
    ]
)


def create_format_1_properties(protein_length: IntArray) -> Array:
    """Make every transcript primary, so that an allele's headline is its highest score."""
    properties = np.zeros(len(protein_length), PROPERTY_DTYPE)
    properties["codon_count"] = protein_length + 1
    properties["rank"] = np.arange(len(properties))
    properties["flags"] = TranscriptFlag.PRIMARY | TranscriptFlag.COMPLETE | TranscriptFlag.PLACED
    return properties
