"""The table of splice junctions by protein site."""

from collections.abc import Iterable, Sequence

import numpy as np

from mislens.arrays import IntArray, sort_unique
from mislens.builder.evidence_transfer import BaseMatches
from mislens.reference.proteins import MARGIN


def compute_junctions(
    proteins: Sequence[str],
    protein_index: IntArray,
    first_codon: IntArray,
    exon_tables: Iterable[IntArray],
    matches: BaseMatches,
) -> IntArray:
    """Return the sorted `3 * site_index + codon_offset` of the first base after each intron.

    A protein that is identical to one of the base reference takes its junctions from there, so
    that its scores do not depend on which other transcripts encode it.
    """
    length = np.fromiter(map(len, proteins), np.int64)
    protein_start = 3 * (MARGIN + np.cumsum(length) - length)
    junctions: list[IntArray] = [np.zeros(0, np.int64)]
    inherited_mask = np.zeros(len(proteins), bool)
    if matches.base:
        new_proteins, base_junctions = set(matches.new_proteins), matches.base.proteins.junctions
        for index, protein in enumerate(proteins):
            if protein not in new_proteins:
                start = 3 * int(matches.site_index_by_protein[protein][0])
                bounds = np.searchsorted(base_junctions, [start, start + 3 * len(protein)], "right")
                junctions.append(base_junctions[slice(*bounds)] - start + protein_start[index])
                inherited_mask[index] = len(junctions[-1]) > 0
    for table in exon_tables:
        transcript_index = np.searchsorted(3 * first_codon, table[-1], "right") - 1
        cds_offset = table[-1] - 3 * first_codon[transcript_index]
        exon_protein = protein_index[transcript_index]
        own_mask = (cds_offset > 0) & ~inherited_mask[exon_protein]
        junctions.append((protein_start[exon_protein] + cds_offset)[own_mask])
    return sort_unique(np.concatenate(junctions)).astype(np.int32)
