"""The training set: folds, example weights and standardized features."""

from copy import copy
from typing import NamedTuple

import numpy as np
from sklearn.preprocessing import StandardScaler

from mislens.arrays import Array, BoolArray, FloatArray, IntArray, select_rows
from mislens.errors import MislensError
from mislens.features.groups import EXTENDED, NETWORK, SVM
from mislens.features.matrix import (
    ORTHOLOG_COLUMNS,
    compute_feature_matrix,
    get_model_columns,
    standardize_features,
)
from mislens.features.summaries import SPECIES_SUMMARY_NAMES, SUMMARY_NAMES
from mislens.reference.columns import MAMMALS, ColumnArrays, PackedAlignment
from mislens.reference.counts import CountAlignment
from mislens.reference.proteins import Proteins
from mislens.scoring.model import FOLD_COUNT
from mislens.training.calibration import MIN_SPECIES_COUNT, is_in_disease_gene
from mislens.training.labels import Examples
from mislens.variants.substitutions import Substitutions

# The fraction of examples whose profile is hidden, so that models learn sites without one.
_HIDDEN_PROFILE_FRACTION = 0.04
# Likewise for the species alignments, which a user's own proteins usually lack.
_HIDDEN_SPECIES_FRACTION = 0.02

# For each held-out fold, and last for the final model, the folds to train on.
_ALL_FOLDS = frozenset(range(FOLD_COUNT))
TRAINING_FOLDS = (*(_ALL_FOLDS - {fold} for fold in range(FOLD_COUNT)), _ALL_FOLDS)

_MIN_EXAMPLES_PER_CLASS = 10  # in each fold

# Beyond this many examples, a protein's total weight grows as their square root.
_MAX_FULL_WEIGHT_EXAMPLES = 30
# The weight of a protein without disease examples. Its variants help to rank genes, whereas users
# rank variants within disease genes.
_NON_DISEASE_GENE_WEIGHT = 0.4


class FoldAssignment(NamedTuple):
    families: Array  # sorted names
    family_fold: IntArray
    example_fold: IntArray


class TrainingSet(NamedTuple):
    examples: Examples
    protein_index: IntArray
    folds: FoldAssignment
    weight: FloatArray  # for the networks
    hidden_evidence_mask: BoolArray
    min_species_count: int  # for `Model`
    few_species_mask: BoolArray
    columns: list[str]  # starts with `network_columns`
    network_columns: list[str]
    svm_column_index: IntArray
    mean: FloatArray
    scale: FloatArray
    z_scores: FloatArray  # shape (example, column)

    @property
    def network_inputs(self) -> FloatArray:
        return self.z_scores[:, : len(self.network_columns)]


def build_training_set(
    proteins: Proteins, examples: Examples, feature_set: str, rng: np.random.Generator
) -> TrainingSet:
    folds = assign_folds(examples)
    protein_index = proteins.get_protein_index(examples.site_index)
    network_columns, svm_columns = (
        [
            column
            for column in get_model_columns(model_family, feature_set)
            if proteins.has_orthologs or column not in ORTHOLOG_COLUMNS
        ]
        for model_family in (NETWORK, SVM)
    )
    columns = list(dict.fromkeys(network_columns + svm_columns))
    features, hidden_evidence_mask = compute_training_features(
        proteins, examples.substitutions, columns, rng
    )
    with np.errstate(invalid="ignore"):  # the scaler skips NaN, and a column may have only NaN
        scaler = StandardScaler().fit(features)
    mean = np.nan_to_num(scaler.mean_).astype(np.float32)
    scale = np.where(scaler.scale_ > 1e-6, scaler.scale_, 1).astype(np.float32)
    min_species_count = MIN_SPECIES_COUNT if proteins.has_orthologs else 0
    return TrainingSet(
        examples=examples,
        protein_index=protein_index,
        folds=folds,
        weight=compute_example_weights(
            examples.label, protein_index if feature_set == EXTENDED else None
        ),
        hidden_evidence_mask=hidden_evidence_mask,
        min_species_count=min_species_count,
        few_species_mask=proteins.count_species(examples.site_index) < min_species_count,
        columns=columns,
        network_columns=network_columns,
        svm_column_index=np.array([columns.index(column) for column in svm_columns]),
        mean=mean,
        scale=scale,
        z_scores=standardize_features(features, mean, scale),
    )


def compute_training_features(
    proteins: Proteins, substitutions: Substitutions, columns: list[str], rng: np.random.Generator
) -> tuple[FloatArray, BoolArray]:
    """Compute features with the evidence of random rows hidden; also return the mask of those."""
    profile_draw, species_draw = rng.random((2, len(substitutions.site_index)))
    profile_mask = profile_draw < _HIDDEN_PROFILE_FRACTION
    species_mask = species_draw < _HIDDEN_SPECIES_FRACTION
    features = compute_feature_matrix(proteins, substitutions, columns, profile_mask)
    if species_mask.any():
        features[species_mask] = compute_feature_matrix(
            hide_species(proteins),
            select_rows(substitutions, species_mask),
            columns,
            profile_mask[species_mask],
        )
    return features, profile_mask | species_mask


def hide_species(proteins: Proteins) -> Proteins:
    """Return a view of `proteins` in which no mammal, vertebrate or invertebrate is aligned."""
    view, empty_arrays = copy(proteins), ColumnArrays.create_empty(len(proteins.residues))
    view.mammals = PackedAlignment(MAMMALS, empty_arrays)
    view.vertebrates = view.invertebrates = CountAlignment(empty_arrays)
    species_mask = np.isin(SUMMARY_NAMES[: len(proteins.summaries)], SPECIES_SUMMARY_NAMES)
    view.summaries = np.where(species_mask[:, None], np.float32(np.nan), proteins.summaries)
    return view


def assign_folds(examples: Examples, fold_count: int = FOLD_COUNT) -> FoldAssignment:
    """Assign whole families to folds greedily, largest first, balancing both classes."""
    label = examples.label
    families, family_index = np.unique(examples.family, return_inverse=True)
    class_fraction = np.stack(
        [
            np.bincount(family_index, mask) / max(int(mask.sum()), 1)
            for mask in (label == 0, label == 1)
        ],
        axis=1,
    )
    fold_load, family_fold = np.zeros((fold_count, 2)), np.empty(len(families), np.int8)
    for index in np.argsort(-class_fraction.sum(axis=1), kind="stable"):
        family_fold[index] = np.argmin(fold_load @ class_fraction[index])
        fold_load[family_fold[index]] += class_fraction[index]
    example_fold = family_fold[family_index]
    min_count = np.bincount(2 * example_fold + label, minlength=2 * fold_count).min()
    if min_count < _MIN_EXAMPLES_PER_CLASS:
        raise MislensError(
            f"training needs ten variants of each class in each of {fold_count} folds of protein "
            f"families, but one fold has {min_count}"
        )
    return FoldAssignment(families, family_fold, example_fold)


def compute_example_weights(label: IntArray, protein_index: IntArray | None) -> FloatArray:
    """Balance the classes. Given `protein_index`, first down-weight overrepresented proteins."""
    weight = np.ones(len(label))
    if protein_index is not None:
        example_count = np.bincount(protein_index)[protein_index]
        weight /= np.sqrt(np.maximum(example_count / _MAX_FULL_WEIGHT_EXAMPLES, 1))
        weight[~is_in_disease_gene(label, protein_index)] *= _NON_DISEASE_GENE_WEIGHT
    return weight * len(label) / (2 * np.bincount(label, weight)[label])
