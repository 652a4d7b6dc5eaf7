"""The map from each codon to the codon that supplies its evidence."""

from typing import NamedTuple

import numpy as np

from mislens.arrays import IntArray, search_sorted

NO_SOURCE = -1


class SourceCodons(NamedTuple):
    """Runs of codons with consecutive sources. Each run ends where the next one starts.

    A codon's source is the same genomic codon in the top-ranked transcript that has evidence.
    """

    first_codon: IntArray  # sorted, starting at 0
    first_source: IntArray  # NO_SOURCE for a run of codons that only isoforms read

    def get_source_codon(self, codon_index: IntArray) -> IntArray:
        run_index = search_sorted(self.first_codon, codon_index, "right") - 1
        first_source = self.first_source[run_index].astype(np.int64)
        source = first_source + codon_index - self.first_codon[run_index]
        return np.where(first_source == NO_SOURCE, NO_SOURCE, source)
