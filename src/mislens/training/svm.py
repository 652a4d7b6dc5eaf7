"""The subset SVMs of van den Berg et al.: one linear SVM per reference residue."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from mislens.arrays import FloatArray, IntArray


class CalibratedSvm(NamedTuple):
    """A scaler and SVM, and the Platt scaling that converts their margin to a probability."""

    svm: Pipeline
    platt: LogisticRegression

    def compute_logit(self, inputs: FloatArray) -> FloatArray:
        return self.platt.decision_function(self.svm.decision_function(inputs)[:, None])

    def export_parameters(self) -> tuple[FloatArray, FloatArray, float]:
        """Return the weight, center and bias as `Model` defines them."""
        scaler, svm = self.svm[0], self.svm[1]
        slope, intercept = self.platt.coef_[0, 0], self.platt.intercept_[0]
        weight = slope * svm.coef_[0] / scaler.scale_
        return weight, scaler.mean_, slope * svm.intercept_[0] + intercept


def fit_calibrated_svms(
    inputs: FloatArray,
    label: IntArray,
    fold: IntArray,
    fold_sets: Sequence[frozenset[int]],
    seed: int,
) -> tuple[list[CalibratedSvm], FloatArray]:
    """Fit an SVM to each set of folds; also return cross-validated logits, shape (set, example).

    As in LIBSVM, Platt scaling is fitted to the cross-validated margins.
    """
    inner_sets = (folds - {test_fold} for folds in fold_sets for test_fold in folds)
    svms = {}
    for folds in {*fold_sets, *inner_sets}:
        row_mask = np.isin(fold, list(folds))
        svms[folds] = fit_svm(inputs[row_mask], label[row_mask], seed)
    calibrated_svms, logits = [], np.zeros((len(fold_sets), len(label)))
    for folds, logit in zip(fold_sets, logits, strict=True):
        margin = np.zeros(len(label))
        for test_fold in folds.intersection(fold.tolist()):
            test_mask = fold == test_fold
            margin[test_mask] = svms[folds - {test_fold}].decision_function(inputs[test_mask])
        row_mask = np.isin(fold, list(folds))
        platt = LogisticRegression().fit(margin[row_mask, None], label[row_mask])
        logit[row_mask] = platt.decision_function(margin[row_mask, None])
        calibrated_svms.append(CalibratedSvm(svms[folds], platt))
    return calibrated_svms, logits


def fit_svm(inputs: FloatArray, label: IntArray, seed: int) -> Pipeline:
    """Fit a scaler and a linear SVM to shape (example, column)."""
    svm = LinearSVC(C=0.1, loss="hinge", tol=0.01, max_iter=2000, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return make_pipeline(StandardScaler(), svm).fit(inputs.astype(np.float64), label)
