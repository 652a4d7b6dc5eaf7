"""Selection of a model's columns, and their computation for a batch."""

from collections.abc import Iterator, Sequence

import numpy as np

from mislens.arrays import BoolArray, FloatArray, select_rows
from mislens.features.catalogue import FEATURE_GROUPS
from mislens.features.evidence import Evidence
from mislens.features.groups import EXTENDED
from mislens.features.tracks import SequenceWindows
from mislens.reference.proteins import Proteins
from mislens.variants.substitutions import Substitutions

FEATURE_SETS = ("extended", "paper")
_FEATURES = [feature for group in FEATURE_GROUPS for feature in group.features]
REASON_BY_COLUMN = {
    column: group.name
    for group in FEATURE_GROUPS
    for feature in group.features
    for column in feature.columns
}

ORTHOLOG_COLUMNS = frozenset(
    column for feature in _FEATURES if feature.needs_orthologs for column in feature.columns
)

# Large enough to amortize numpy's per-call overhead. A chunk takes up to 80 MB.
_CHUNK_SIZE = 24_576


def get_model_columns(model_family: str, feature_set: str) -> list[str]:
    """Return the columns that `model_family` (SVM or NETWORK) reads under `feature_set`."""
    selected_set = EXTENDED if feature_set == EXTENDED else model_family
    features = (feature for feature in _FEATURES if selected_set in feature.feature_sets)
    return [column for feature in features for column in feature.columns]


def iterate_evidence(
    proteins: Proteins,
    substitutions: Substitutions,
    hidden_profile_mask: BoolArray | None = None,
    share_sites: bool = False,
) -> Iterator[Evidence]:
    """Yield the evidence in chunks. A final chunk of one row is padded with a copy of that row."""
    row_count = len(substitutions.site_index)
    for start in range(0, row_count, _CHUNK_SIZE):
        row_index = np.arange(start, min(start + _CHUNK_SIZE, row_count))
        if len(row_index) == 1:
            row_index = row_index.repeat(2)  # numpy sums a single column in a different order
        chunk_mask = None if hidden_profile_mask is None else hidden_profile_mask[row_index]
        yield Evidence(proteins, select_rows(substitutions, row_index), chunk_mask, share_sites)


def standardize_features(features: FloatArray, mean: FloatArray, scale: FloatArray) -> FloatArray:
    """Return z-scores. Impute NaN with the mean, so that its contribution is 0."""
    z_scores = features - mean
    z_scores /= scale
    np.copyto(z_scores, 0, where=np.isnan(z_scores))
    return z_scores


def compute_features(evidence: Evidence, columns: Sequence[str]) -> FloatArray:
    """Compute the named columns, with shape (column, substitution)."""
    row_by_column = {column: row_index for row_index, column in enumerate(columns)}
    windows = SequenceWindows(evidence)
    matrix = np.empty((len(columns), len(evidence.alt)), np.float32)
    for feature in _FEATURES:
        if row_by_column.keys().isdisjoint(feature.columns):
            continue
        values = feature.compute(evidence, windows)
        if isinstance(values, np.ndarray) and values.ndim == 1:
            values = [values]
        for name, column in zip(feature.columns, values, strict=True):
            if name not in row_by_column:
                continue
            row = matrix[row_by_column[name]]
            if len(column) == len(row):  # by substitution, or no two substitutions share a site
                row[:] = column
            else:  # the default mode would buffer the output
                column.astype(np.float32, copy=False).take(
                    evidence.site_column, out=row, mode="clip"
                )
    return matrix


def compute_feature_matrix(
    proteins: Proteins,
    substitutions: Substitutions,
    columns: Sequence[str],
    hidden_profile_mask: BoolArray | None = None,
) -> FloatArray:
    """Compute the named columns for any number of rows, with shape (substitution, column)."""
    chunks = [
        compute_features(evidence, columns).T
        for evidence in iterate_evidence(
            proteins, substitutions, hidden_profile_mask, share_sites=True
        )
    ]
    return np.vstack(chunks)[: len(substitutions.site_index)]
