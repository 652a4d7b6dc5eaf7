"""What a picture of a protein shows, in the numbering of one transcript."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mislens.arrays import IntArray
from mislens.prediction.resources import Resources
from mislens.reference import Reference
from mislens.reference.proteins import DomainRegion


class ProteinView(NamedTuple):
    length: int
    regions: list[DomainRegion]
    known_positions: IntArray  # 1-based and sorted, with a row for each known variant


def describe_proteins(resources: Resources, transcript_index: Sequence[int]) -> list[ProteinView]:
    """Return a view of each transcript's protein."""
    reference, first_codon = resources.reference, resources.reference.transcripts.first_codon
    known_variants = resources.known.list_proteins_variants(transcript_index)
    return [
        ProteinView(
            int(first_codon[index + 1] - first_codon[index]) - 1,
            find_domain_regions(reference, index),
            variants.position,
        )
        for index, variants in zip(transcript_index, known_variants, strict=True)
    ]


def find_domain_regions(reference: Reference, transcript_index: int) -> list[DomainRegion]:
    """Return a transcript's Pfam regions. An isoform has those of the codons that it shares."""
    transcripts = reference.transcripts
    if transcript_index < transcripts.sequence_count:
        return reference.proteins.get_domain_regions(transcripts.protein_index[transcript_index])
    start, end = transcripts.first_codon[transcript_index : transcript_index + 2]
    codon_index = np.arange(start, end - 1)
    site_index = transcripts.get_site_index(
        np.full_like(codon_index, transcript_index), codon_index
    )
    return reference.proteins.find_domain_regions(site_index)
