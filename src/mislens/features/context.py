"""The input of a feature group's sentence. Scoring does not import this module."""

from typing import NamedTuple

from mislens.biology.residues import FULL_NAMES
from mislens.reference.proteins import Proteins

_MAX_LISTED_RESIDUES = 6
_MIN_MAJORITY_SHARE = 0.75


class Column(NamedTuple):
    """The residues that one group of aligned sequences has at a site."""

    group: str  # a plural noun, such as "mammals"
    depth: str  # such as "58" or "at least 10"
    shares: dict[str, float]  # approximate frequency by residue, in descending order
    counts: dict[str, str] | None = None  # by residue, such as "23" or "at least 11", if stored

    def has_residue(self, residue: str) -> bool:
        return _get_stored_residue(residue) in self.shares

    def describe_occurrence(self, residue: str) -> str:
        """Say how many sequences of a non-empty column have `residue`, as "in 23 of 24 ..."."""
        residue = _get_stored_residue(residue)
        if residue not in self.shares:
            return (
                f"not in {self._describe_sequences()}"
                if self.depth == "1"
                else f"in none of {self.depth} {self.group}"
            )
        if len(self.shares) == 1:
            return f"in {self._describe_sequences()}"
        if self.counts:
            return f"in {self.counts[residue]} of {self.depth} {self.group}"
        # Sequence-weighted shares do not give a count.
        quantifier = "most" if self.shares[residue] >= _MIN_MAJORITY_SHARE else "some"
        return f"in {quantifier} of {self.depth} {self.group}"

    def describe_conservation(self, ref: str) -> str:
        if not self.shares:
            return f"no {self.group} are aligned here"
        if len(self.shares) == 1:
            (residue,) = self.shares
            # Alignments store selenocysteine as cysteine.
            is_ambiguous = (residue, ref) == ("C", "U")
            name = "selenocysteine or cysteine" if is_ambiguous else FULL_NAMES[residue]
            return f"{name} in {self._describe_sequences()}"
        if self.counts and self.has_residue(ref):
            return f"{FULL_NAMES[ref]} {self.describe_occurrence(ref)}"
        if len(self.shares) <= _MAX_LISTED_RESIDUES:
            return f"{', '.join(self.shares)} among {self.depth} {self.group}"
        return f"{len(self.shares)} different residues among {self.depth} {self.group}"

    def describe_substitution(self, alt: str) -> str:
        if not self.shares:
            return f"no {self.group} are aligned here"
        if self.counts and alt in self.shares:
            return f"{FULL_NAMES[alt]} {self.describe_occurrence(alt)}"
        if alt in self.shares:
            return f"{FULL_NAMES[alt]} is seen in {self.group}"
        if self.depth == "1":
            return f"{FULL_NAMES[alt]} is not in {self._describe_sequences()}"
        return f"{FULL_NAMES[alt]} in none of {self.depth} {self.group}"

    def _describe_sequences(self) -> str:
        if self.depth == "1":
            return f"the one aligned {self.group[:-1]}"
        if self.depth == "2":
            return f"both {self.group}"
        if self.depth.isdigit():
            return f"all {self.depth} {self.group}"
        return f"all aligned {self.group} ({self.depth})"


def _get_stored_residue(residue: str) -> str:
    return "C" if residue == "U" else residue


class SubstitutionContext(NamedTuple):
    """The evidence for one substitution, as Python values.

    A sentence must not be more precise than the quantized values that the reference stores.
    """

    proteins: Proteins
    protein_index: int
    site_index: int
    ref: str  # one-letter codes
    alt: str
    values: dict[str, float]  # by column name, for every group's `sentence_columns`
    has_profile: bool  # whether the language model has a profile of the site
    is_aligned: bool  # whether any mammal or homolog is aligned at the site
    domain_indexes: list[int]  # into `proteins.domains`
    top_residues: list[str]  # the three most probable in the pooled alignment
    primates: Column
    mammals: Column
    vertebrates: Column
    invertebrates: Column
    close_homologs: Column
    homologs: Column
