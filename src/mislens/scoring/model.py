"""A trained model, as plain arrays in an .npz file."""

import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np

from mislens.arrays import Array, FloatArray, IntArray
from mislens.biology.residues import STANDARD
from mislens.errors import InputError
from mislens.features.matrix import FEATURE_SETS, ORTHOLOG_COLUMNS, REASON_BY_COLUMN
from mislens.reference import Reference

FORMAT_VERSION = 2

# The labeled protein families are partitioned into folds. A "held-out fold" axis has one entry
# fitted without each fold, and a last entry, at index FOLD_COUNT, fitted on all folds.
FOLD_COUNT = 4

# There is one SVM per reference residue, but phenylalanine, tryptophan and tyrosine share one.
SUBSETS = (*(letter for letter in STANDARD if letter not in "FWY"), "FWY")
SUBSET_BY_RESIDUE = np.array(
    [[letter in subset for subset in SUBSETS].index(True) for letter in STANDARD]
)


@dataclass(frozen=True)
class Model:
    """The arrays of a model file, under their names in that file.

    The SVMs and the networks both read z = (columns - mean) / scale.
    """

    columns: Array  # names; the networks read the first `unit_weight.shape[1]`
    mean: FloatArray
    scale: FloatArray

    # An SVM's logit is svm_bias + svm_weight @ (z - svm_centre). The weights include the SVM's
    # standardization and its Platt scaling.
    svm_weight: FloatArray  # shape (held-out fold, subset, column)
    svm_centre: FloatArray
    svm_bias: FloatArray  # shape (held-out fold, subset)

    # A network's logit is network_bias + unit_output @ relu(unit_weight @ z + unit_bias), over the
    # hidden units that `unit_network` assigns to it.
    unit_weight: FloatArray  # shape (unit, column)
    unit_bias: FloatArray
    unit_output: FloatArray
    unit_network: IntArray
    network_bias: FloatArray
    # Each network's held-out fold. If none has FOLD_COUNT, all networks together serve for it.
    network_fold: IntArray

    blend: FloatArray  # shape (held-out fold, 3): intercept, SVM weight, ensemble weight
    thresholds: FloatArray  # shape (held-out fold, 6), for `acmg.assign_levels`

    families: Array  # the names of the labeled families, sorted
    family_fold: IntArray

    # The BP4 thresholds hold only for residues with this many aligned species. Format 1 has none.
    min_species_count: int = 0

    def to_bytes(self) -> bytes:
        """Serialize the model reproducibly, with fixed timestamps."""
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, values in {"format": np.array(FORMAT_VERSION), **vars(self)}.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                    np.save(member, values, allow_pickle=False)
        return buffer.getvalue()

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
                if archive["format"] > FORMAT_VERSION:
                    raise InputError(path, "this model has a format that needs a newer mislens")
                arrays = {field.name: archive[field.name] for field in fields(cls)[:-1]}
                min_species_count = archive["min_species_count"] if archive["format"] > 1 else 0
                model = cls(**arrays, min_species_count=int(min_species_count))
        except (
            ValueError,
            KeyError,
            EOFError,
            NotImplementedError,
            zipfile.BadZipFile,
            zlib.error,
        ):
            raise InputError(path, "this is not a mislens model, or it is damaged") from None
        if unknown_columns := set(model.columns.tolist()) - set(REASON_BY_COLUMN):
            raise InputError(
                path, f"this model reads {min(unknown_columns)}, which needs a newer mislens"
            )
        return model

    def validate_reference(self, reference: Reference) -> None:
        """Raise an error if `reference` lacks a table that the model reads."""
        if not reference.proteins.has_orthologs and ORTHOLOG_COLUMNS & set(self.columns.tolist()):
            cause = (
                "this reference has no vertebrate or invertebrate alignments, which the model "
                "reads; use the reference's own model, or build the reference again"
            )
            raise InputError(reference.store.directory, cause)

    def get_held_out_fold(self, families: Array) -> IntArray:
        """Return each family's fold, or FOLD_COUNT for a family without training labels."""
        family_index = np.searchsorted(self.families, families).clip(max=len(self.families) - 1)
        trained_mask = self.families[family_index] == families
        return np.where(trained_mask, self.family_fold[family_index], FOLD_COUNT)


def get_model_path(name: str | Path, reference_directory: Path) -> Path:
    """Resolve a --model value: the name of one of the reference's models, or a file path."""
    return reference_directory / "models" / f"{name}.npz" if name in FEATURE_SETS else Path(name)


def find_model(name: str | Path, reference_directory: Path) -> tuple[Model, str]:
    """Load the model that a --model value names; return it with its file's SHA-256."""
    path = get_model_path(name, reference_directory)
    if not path.is_file():
        cause = "no such model; use extended, paper, or a file that `mislens train` wrote"
        raise InputError(path, cause)
    return Model.load(path), hashlib.sha256(path.read_bytes()).hexdigest()
