"""The reference's evidence for a batch of substitutions, unpacked into arrays.

Arrays are float32, but matrix products use float64: BLAS rounding depends on a column's index in
the batch, and a score must not depend on its batch.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mislens.arrays import Array, BoolArray, FloatArray, find_run_starts
from mislens.biology.residues import AS_STANDARD, BACKGROUND, BLOSUM62
from mislens.reference import structure
from mislens.reference.columns import AlignmentColumns
from mislens.reference.proteins import Proteins
from mislens.variants.substitutions import Substitutions

# P(row residue | column residue) under BLOSUM62.
_SUBSTITUTION_PROBABILITY = BACKGROUND[:, None].astype(np.float64) * 2 ** (BLOSUM62 / 2)
_SUBSTITUTION_PROBABILITY /= _SUBSTITUTION_PROBABILITY.sum(axis=0)

# This many mammalian sequences are about as informative as one Swiss-Prot homolog.
_MAMMALS_PER_HOMOLOG = 8

# With this value, SIFT's threshold of 0.05 has about the same error rate in both training classes.
_PSEUDOCOUNTS_PER_RESIDUE_TYPE = 6

# The weights of one species, and the pseudocounts, in the pool of all species.
_MAMMAL_WEIGHT, _INVERTEBRATE_WEIGHT = 0.25, 2
_ORTHOLOG_PSEUDOCOUNTS_PER_RESIDUE_TYPE = 2


class ResidueProfile(NamedTuple):
    """Pooled columns, which include the human residue, and their smoothed probabilities."""

    columns: AlignmentColumns
    probability: FloatArray  # shape (20, site)
    entropy: FloatArray  # of the columns' frequencies


class Evidence:
    """Alignment columns and language-model profiles, with shape (20, site).

    Only `alt`, `sift` and `site_column`, an index into the site axis, are by substitution.
    By default each substitution has its own site column. With `share_sites`, adjacent substitutions
    that differ only in `alt` share one, and what depends only on the site is computed once.

    `ref` and `alt` index `residues.STANDARD`. Rows in `hidden_profile_mask` are treated as if they
    had no profile; there, `log_probability` is that of the pooled alignment.
    """

    def __init__(
        self,
        proteins: Proteins,
        substitutions: Substitutions,
        hidden_profile_mask: BoolArray | None = None,
        share_sites: bool = False,
    ) -> None:
        site_index, ref, alt = substitutions
        if hidden_profile_mask is None:
            hidden_profile_mask = np.zeros(len(site_index), bool)
        self.site_column = np.arange(len(site_index))
        if share_sites:
            first_rows = find_run_starts(site_index, ref, hidden_profile_mask)
            run_lengths = np.diff(first_rows, append=len(site_index))
            self.site_column = np.arange(len(first_rows)).repeat(run_lengths)
            if len(first_rows) == 1:
                first_rows = first_rows.repeat(2)  # numpy sums a single column in a different order
            site_index, ref = site_index[first_rows], ref[first_rows]
            hidden_profile_mask = hidden_profile_mask[first_rows]

        self.proteins, self.site_index = proteins, site_index
        self.hidden_profile_mask = hidden_profile_mask
        self.ref = AS_STANDARD.take(ref).astype(np.intp)
        self.alt = AS_STANDARD.take(alt).astype(np.intp)
        self.protein_index = proteins.get_protein_index(site_index)
        self._human = human = AS_STANDARD.take(proteins.residues[site_index]).astype(np.intp)
        site_count = len(site_index)
        self._ref_cell_index = self.ref * site_count + np.arange(site_count)
        self._human_cell_index = human * site_count + np.arange(site_count)
        self._alt_cell_index = self.alt * site_count + self.site_column

        self.mammals, self.primates = proteins.mammals.unpack_columns(site_index, human)
        self.homologs, self.close_homologs = proteins.homologs.unpack_columns(site_index, human)
        self._pool_alignments()

        self.structure = proteins.structure[site_index]
        self.structure[hidden_profile_mask] = structure.NO_PROFILE
        self.has_profile = self.structure != structure.NO_PROFILE
        self.log_probability = np.ascontiguousarray(
            proteins.get_log_probabilities(site_index, human).T
        )
        missing_index = np.flatnonzero(~self.has_profile)
        self.log_probability[:, missing_index] = np.log(self.probability[:, missing_index])

    @cached_property
    def vertebrates(self) -> AlignmentColumns:
        return self.proteins.vertebrates.unpack_columns(self.site_index, self._human)

    @cached_property
    def invertebrates(self) -> AlignmentColumns:
        return self.proteins.invertebrates.unpack_columns(self.site_index, self._human)

    @cached_property
    def orthologs(self) -> ResidueProfile:
        """Pool the mammals, the other vertebrates and the invertebrates."""
        groups = (
            (self.vertebrates, 1),
            (self.mammals, _MAMMAL_WEIGHT),
            (self.invertebrates, _INVERTEBRATE_WEIGHT),
        )
        return self._pool_columns(groups, _ORTHOLOG_PSEUDOCOUNTS_PER_RESIDUE_TYPE)

    @cached_property
    def blosum62(self) -> FloatArray:
        """Return each substitution's BLOSUM62 score."""
        return BLOSUM62.take(20 * self.expand_sites(self.ref) + self.alt)

    def expand_sites(self, by_site: Array) -> Array:
        """Convert the last axis from sites to substitutions."""
        return by_site.take(self.site_column, axis=-1)

    def select_ref(self, by_residue: FloatArray) -> FloatArray:
        """Select the reference residue's value, for each site, from shape (20, site)."""
        return by_residue.take(self._ref_cell_index)

    def select_alt(self, by_residue: FloatArray) -> FloatArray:
        """Select the alternate residue's value, for each substitution, from shape (20, site)."""
        return by_residue.take(self._alt_cell_index)

    def _pool_columns(
        self, weighted_groups: Sequence[tuple[AlignmentColumns, float]], pseudocount_rate: float
    ) -> ResidueProfile:
        """Pool (columns, weight per sequence) pairs with the human residue, whose weight is 1."""
        counts = np.zeros((20, len(self.site_index)), np.float32)
        total, depth = np.zeros((2, len(self.site_index)), np.float32)
        for columns, weight in weighted_groups:
            group_weight = columns.depth * weight
            counts += columns.frequency * group_weight
            total += group_weight
            depth += columns.depth
        counts.ravel()[self._human_cell_index] += 1
        total += 1
        frequency = counts / total
        entropy = compute_entropy(frequency)
        # As in SIFT, pseudocounts grow with a column's entropy. An empty column gets the prior.
        prior = (_SUBSTITUTION_PROBABILITY @ frequency).astype(np.float32)
        pseudocount = pseudocount_rate * np.exp(entropy)
        probability = (counts + pseudocount * prior) / (total + pseudocount)
        empty_index = np.flatnonzero(depth == 0)
        probability[:, empty_index] = prior[:, empty_index]
        return ResidueProfile(AlignmentColumns(frequency, depth), probability, entropy)

    def _pool_alignments(self) -> None:
        """Pool the homologs and the mammals, and derive the SIFT score and Rc."""
        groups = (self.homologs, 1), (self.mammals, 1 / _MAMMALS_PER_HOMOLOG)
        self.pooled, self.probability, _ = self._pool_columns(
            groups, _PSEUDOCOUNTS_PER_RESIDUE_TYPE
        )
        self.sift = self.select_alt(self.probability) / self.expand_sites(
            self.probability.max(axis=0)
        )
        entropy_bits = compute_entropy(self.probability) / np.float32(np.log(2))
        self.rc = np.float32(np.log2(20)) - entropy_bits


def compute_entropy(frequency: FloatArray) -> FloatArray:
    """Return the entropy along the first axis, in nats."""
    return -(frequency * np.log(frequency + np.float32(1e-9))).sum(axis=0)
