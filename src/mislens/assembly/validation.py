"""Validation of an input's records against the detected assembly."""

from collections.abc import Iterable

import numpy as np

from mislens.assembly.hints import AssemblyHint, reconcile_hints
from mislens.assembly.ref_matches import RefMatchCounts
from mislens.biology import genome
from mislens.errors import AssemblyError
from mislens.vcf.batch import RecordError, RecordSites


class AssemblyValidator:
    """Raises an error once the records of `source` contradict `assembly`.

    The `validate_` methods are thread-safe. The `add_` methods accumulate counts in input order.
    """

    def __init__(self, assembly: str, source: str) -> None:
        self._assembly = assembly
        self._source = source
        self._reference_counts = RefMatchCounts()
        self._fasta_counts = RefMatchCounts()
        # Indexed by chromosome. VCF puts a telomere at length + 1. The circular mitochondrial
        # genome and unplaced contigs have no limit.
        self._max_position = np.full(genome.OTHER_CONTIG + 1, np.iinfo(np.int64).max)
        self._max_position[: genome.MT] = np.array(genome.LENGTHS[assembly][: genome.MT]) + 1

    def validate_hints(self, hints: Iterable[AssemblyHint]) -> None:
        """Raise `AssemblyError` if a hint names another assembly."""
        detected_hint = AssemblyHint(self._assembly, self._source, "the rest of the input")
        reconcile_hints([detected_hint, *hints])

    def validate_positions(self, sites: RecordSites) -> None:
        """Raise `RecordError` for the first record whose POS exceeds its chromosome's length."""
        chromosome, position = genome.split_locus(sites.locus)
        invalid_index = sites.record_index[position > self._max_position[chromosome]]
        if len(invalid_index):
            cause = f"POS is past the end of this chromosome in {self._assembly}"
            raise RecordError(int(invalid_index[0]), cause)

    def add_reference_counts(self, counts: RefMatchCounts) -> None:
        """Raise `AssemblyError` if too many REF bases so far differ from the reference's."""
        self._reference_counts += counts
        if self._reference_counts.has_excess_mismatches:
            raise AssemblyError(
                self._source,
                f"{self._reference_counts} from {self._assembly}'s, "
                "so the calls are on another assembly",
            )

    def add_fasta_counts(self, counts: RefMatchCounts, fasta_name: str) -> None:
        """Raise `AssemblyError` if too many records so far have `ref_mismatch` with a FASTA."""
        self._fasta_counts += counts
        if self._fasta_counts.has_excess_mismatches:
            cause = f"{self._fasta_counts} from {fasta_name} or from {self._assembly}"
            raise AssemblyError(self._source, cause)
