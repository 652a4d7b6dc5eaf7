"""Linear SVM weights by reference residue and feature category, as in van den Berg et al."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from mislens.arrays import FloatArray
from mislens.biology.residues import AS_STANDARD, STANDARD
from mislens.features.groups import SVM
from mislens.features.matrix import compute_feature_matrix, get_model_columns
from mislens.reference.proteins import Proteins
from mislens.scoring.model import SUBSET_BY_RESIDUE, SUBSETS, Model
from mislens.training import svm
from mislens.training.labels import Examples

_PAPER_COLUMNS = get_model_columns(SVM, "paper")
_MIN_LOG_ODDS_EXAMPLES = 5


def _select_columns(*prefixes: str) -> list[str]:
    return [column for column in _PAPER_COLUMNS if column.startswith(prefixes)]


CATEGORIES = {
    "substitution": _select_columns("substitution_"),
    "window": _select_columns("count_"),
    "conservation": _select_columns("ref_", "alt_", "aligned_"),
    "physicochemical": _select_columns("distance_"),
    "domain": _select_columns("pfam_"),
    "all": _PAPER_COLUMNS,
}
GRID_NAMES = ("log_odds", *CATEGORIES)


class Grid(NamedTuple):
    """The data of a heat map. A cell is NaN if its feature is constant or has too few variants."""

    name: str
    rows: list[str]
    columns: list[str]
    values: FloatArray  # shape (row, column)

    def as_rows(self) -> list[dict[str, object]]:
        return [
            {"reference": name, **dict(zip(self.columns, row, strict=True))}
            for name, row in zip(self.rows, self.values, strict=True)
        ]


def compute_category_features(proteins: Proteins, examples: Examples) -> dict[str, FloatArray]:
    """Compute a matrix of shape (example, column) for each of CATEGORIES."""
    matrix = compute_feature_matrix(proteins, examples.substitutions, _PAPER_COLUMNS)
    return {
        category: matrix[:, [_PAPER_COLUMNS.index(column) for column in columns]]
        for category, columns in CATEGORIES.items()
    }


def fit_category_weights(proteins: Proteins, examples: Examples, seed: int) -> Iterator[Grid]:
    """Yield the substitutions' log-odds, then the subset SVMs' weights for each category."""
    subset_index, label = SUBSET_BY_RESIDUE[AS_STANDARD[examples.ref]], examples.label
    counts = np.zeros((2, len(SUBSETS), 20))
    np.add.at(counts, (label, subset_index, AS_STANDARD[examples.alt]), 1)
    neutral, disease = (counts + 0.5) / counts.sum(axis=(1, 2), keepdims=True).clip(1)
    log_odds = np.where(
        counts.sum(axis=0) >= _MIN_LOG_ODDS_EXAMPLES, np.log(disease / neutral), np.nan
    )
    yield Grid("log_odds", list(SUBSETS), list(STANDARD), log_odds)

    masks = [*(subset_index == index for index in range(len(SUBSETS))), np.ones(len(label), bool)]
    for category, features in compute_category_features(proteins, examples).items():
        values = np.full((len(masks), features.shape[1]), np.nan)
        for row, mask in zip(values, masks, strict=True):
            if 0 < label[mask].sum() < mask.sum():
                variable_mask = np.ptp(features[mask], axis=0) > 0
                classifier = svm.fit_svm(features[mask], label[mask], seed)[1]
                row[variable_mask] = classifier.coef_[0, variable_mask]
        yield _create_grid(category, [*SUBSETS, "whole set"], CATEGORIES[category], values)


def extract_model_weights(model: Model) -> Iterator[Grid]:
    """Yield the weights of a trained model's SVMs, in log-odds per standard deviation."""
    weight, all_columns = model.svm_weight[-1].astype(np.float64), model.columns.tolist()
    svm_columns = model.columns[weight.any(axis=0)].tolist()
    for category, columns in (CATEGORIES | {"all": svm_columns}).items():
        values = weight[:, [all_columns.index(column) for column in columns]]
        yield _create_grid(category, list(SUBSETS), columns, np.where(values == 0, np.nan, values))


def _create_grid(category: str, rows: list[str], columns: list[str], values: FloatArray) -> Grid:
    if category in ("substitution", "window"):
        columns = [column[-1] for column in columns]  # the residue letter
    grid = Grid(category, rows, columns, values)
    return _cluster_grid(grid) if category == "window" else grid


def _cluster_grid(grid: Grid) -> Grid:
    """Order the subset rows and the columns by complete-linkage clustering."""
    values = np.nan_to_num(grid.values[: len(SUBSETS)])
    row_order = [*leaves_list(linkage(values, "complete")), *range(len(SUBSETS), len(grid.rows))]
    column_order = leaves_list(linkage(values.T, "complete"))
    return Grid(
        grid.name,
        [grid.rows[index] for index in row_order],
        [grid.columns[index] for index in column_order],
        grid.values[row_order][:, column_order],
    )
