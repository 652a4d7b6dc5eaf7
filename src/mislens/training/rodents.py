"""Differences between human and mouse or rat, which NetDiseaseSNP uses as neutral variants."""

from pathlib import Path

import numpy as np

from mislens.arrays import BoolArray, FloatArray, IntArray, is_member
from mislens.biology import residues
from mislens.builder.alignments import read_stockholm
from mislens.errors import InputError
from mislens.features.evidence import Evidence
from mislens.features.matrix import compute_features
from mislens.reference.proteins import Proteins
from mislens.training.labels import Examples
from mislens.variants.substitutions import Substitutions

_RODENT_ASSEMBLY_PREFIXES = ("mm", "rn")


class _EvidenceWithoutRodents(Evidence):
    """Evidence whose pooled alignment omits an alternate residue that only rodents have.

    This prevents label leakage from the sequence that defines the example as neutral. Mouse and
    rat cannot be identified among the homologs, so the residue is removed there too.
    """

    def __init__(
        self, proteins: Proteins, substitutions: Substitutions, rodent_only_mask: BoolArray
    ) -> None:
        self._rodent_only_index = np.flatnonzero(rodent_only_mask)
        super().__init__(proteins, substitutions)

    def _pool_alignments(self) -> None:
        for frequency, _ in (self.mammals, self.homologs):
            frequency[self.alt[self._rodent_only_index], self._rodent_only_index] = 0
            frequency /= np.maximum(frequency.sum(axis=0), 1e-6)
        super()._pool_alignments()


def sample_rodent_differences(
    stockholm_path: Path,
    proteins: Proteins,
    examples: Examples,
    count: int,
    columns: list[str],
    rng: np.random.Generator,
) -> tuple[IntArray, FloatArray]:
    """Sample up to `count` differences in labeled proteins, excluding sites of disease variants.

    Return the index of an example in each one's protein, and features of shape (row, column).
    """
    labeled_proteins, first_examples = np.unique(
        proteins.get_protein_index(examples.site_index), return_index=True
    )
    by_sequence = {
        proteins.get_sequence(protein_index): (protein_index, example_index)
        for protein_index, example_index in zip(
            labeled_proteins.tolist(), first_examples, strict=True
        )
    }
    differences = []
    for _, alignment in read_stockholm(stockholm_path):
        if (human_sequence := next(iter(alignment.values()))) not in by_sequence:
            continue
        protein_index, example_index = by_sequence[human_sequence]
        rows = residues.encode_residues("".join(alignment.values())).reshape(len(alignment), -1)
        human = rows[0]
        rodent_mask = np.array(
            [name.rstrip("0123456789") in _RODENT_ASSEMBLY_PREFIXES for name in alignment]
        )
        for rodent in rows[rodent_mask]:
            offset = np.flatnonzero((rodent != human) & (rodent < 20) & (human < 20))
            rodent_only_mask = ~np.any(rows[~rodent_mask][:, offset] == rodent[offset], axis=0)
            site_index = proteins.start[protein_index] + offset
            source_index = np.full(len(offset), example_index)
            differences.append(
                np.stack(
                    [site_index, human[offset], rodent[offset], rodent_only_mask, source_index]
                )
            )
    if not differences:
        raise InputError(stockholm_path, "no alignment of a labeled protein has mouse or rat")
    table = np.unique(np.hstack(differences), axis=1)
    table = table[:, ~is_member(table[0], examples.site_index[examples.label == 1])]
    sample_index = rng.permutation(table.shape[1])[: max(count, 2)]
    site_index, ref, alt, rodent_only, source_index = table[:, sample_index]
    evidence = _EvidenceWithoutRodents(
        proteins, Substitutions(site_index, ref, alt), rodent_only > 0
    )
    return source_index, compute_features(evidence, columns).T
