"""The logits of the SVMs and the ensemble, and their decomposition by reason.

Matrix products use double precision. BLAS rounds a row differently depending on its index in the
matrix, even within full tiles (OpenBLAS's Haswell sgemm does), so in single precision a printed
value would depend on its batch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mislens.arrays import FloatArray, IntArray
from mislens.features.catalogue import REASONS
from mislens.features.matrix import REASON_BY_COLUMN
from mislens.scoring.model import SUBSETS, Model

_TILE_SIZE = 1000  # substitutions per matrix product, so that activations stay in the CPU cache
_MIN_KNOT = 1e-30  # avoids 0 / 0 for a unit without a bias


class LogitTerms(NamedTuple):
    """logit = baseline + contributions.sum(axis=1)."""

    logit: FloatArray
    baseline: FloatArray
    contributions: FloatArray  # shape (substitution, reason), in the order of REASONS


class BlendedLogits(NamedTuple):
    blend: LogitTerms
    svm_logit: FloatArray
    nn_logit: FloatArray


class Estimators:
    """The subset SVMs and the ensemble that were fitted without `held_out_fold`.

    The mean of the networks' logits equals one network that has all their hidden units. As
    relu(x) = x + relu(-x), a unit with a positive bias can be mirrored, which leaves

        nn_logit = nn_baseline + linear_weight @ z + output @ (max(weight @ z, knot) - knot)

    with every knot positive. Contributions are the integrated gradients from z = 0, the mean
    variant. A unit's mean slope on that path is 1 - knot / max(weight @ z, knot).
    """

    def __init__(self, model: Model, held_out_fold: int) -> None:
        column_reasons = np.array([REASON_BY_COLUMN[name] for name in model.columns.tolist()])
        # Shape (column, reason): 1 where the column belongs to the reason.
        self._reason_matrix = (column_reasons[:, None] == list(REASONS)).astype(np.float64)

        self._svm_weight = model.svm_weight[held_out_fold].astype(np.float64)
        self._svm_bias = model.svm_bias[held_out_fold].astype(np.float64)
        svm_center = model.svm_centre[held_out_fold]
        self._svm_offset = (self._svm_weight * svm_center) @ self._reason_matrix
        self._svm_intercept = self._svm_bias - self._svm_offset.sum(axis=1)

        network_mask = model.network_fold == held_out_fold
        network_mask |= not network_mask.any()
        unit_mask = network_mask[model.unit_network] & (model.unit_output != 0)
        weight = np.zeros((np.count_nonzero(unit_mask), len(model.columns)))
        weight[:, : model.unit_weight.shape[1]] = model.unit_weight[unit_mask]
        bias = model.unit_bias[unit_mask].astype(np.float64)
        self._output = model.unit_output[unit_mask] / network_mask.sum()
        self._nn_baseline = model.network_bias[network_mask].mean() + self._output @ bias.clip(0)
        linear_weight = (self._output * (bias > 0)) @ weight
        weight[bias > 0] *= -1
        knot = np.maximum(np.abs(bias), _MIN_KNOT)
        self._knot = knot[:, None]
        self._nn_intercept = self._nn_baseline - self._output @ knot

        # Rows: each unit's input, each SVM's logit, and the linear term.
        self._forward_weight = np.vstack([weight, self._svm_weight, linear_weight])
        path_weight = weight * self._output[:, None]
        self._max_slope_gradient = linear_weight + path_weight.sum(axis=0)
        self._knot_gradient = path_weight * knot[:, None]

    def compute_logits(
        self,
        z_scores: FloatArray,
        subset_index: IntArray,
        blend: Sequence[float],
        decompose: bool = True,
    ) -> BlendedLogits:
        """Evaluate `z_scores`, of shape (column, substitution), and decompose the blend.

        `blend` has the intercept, the SVM's weight and the ensemble's weight. Without `decompose`,
        which doubles the arithmetic, the contributions have no columns.
        """
        intercept, svm_weight, nn_weight = blend
        subset_gradient = svm_weight * self._svm_weight + nn_weight * self._max_slope_gradient
        backward_weight = np.vstack([-nn_weight * self._knot_gradient, subset_gradient])
        svm_logit, nn_logit, contributions = self._evaluate_tiles(
            z_scores, subset_index, backward_weight.T if decompose else None
        )
        logit = intercept + svm_weight * svm_logit + nn_weight * nn_logit
        baselines = intercept + svm_weight * self._svm_bias + nn_weight * self._nn_baseline
        if decompose:
            contributions -= (svm_weight * self._svm_offset).take(subset_index, axis=0)
        terms = LogitTerms(logit, baselines[subset_index], contributions)
        return BlendedLogits(terms, svm_logit, nn_logit)

    def _evaluate_tiles(
        self, z_scores: FloatArray, subset_index: IntArray, backward_weight: FloatArray | None
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the SVM's and the ensemble's logits, and gradient times input by reason.

        `backward_weight` maps each unit's reciprocal activation, and a one-hot encoding of the
        subset, to the gradient.
        """
        row_count, unit_count = len(subset_index), len(self._output)
        subset_mask = np.arange(len(SUBSETS))[:, None] == subset_index
        linear_terms, nn_logit = np.empty((len(SUBSETS) + 1, row_count)), np.empty(row_count)
        contributions = np.empty((row_count, 0 if backward_weight is None else len(REASONS)))
        # `np.maximum` is faster with an array than with a broadcast column.
        knot_tile = self._knot.repeat(min(row_count, _TILE_SIZE), axis=1)
        for start in range(0, row_count, _TILE_SIZE):
            tile = slice(start, start + _TILE_SIZE)
            inputs = z_scores[:, tile].astype(np.float64, order="C")
            outputs = self._forward_weight @ inputs
            linear_terms[:, tile] = outputs[unit_count:]
            activation = outputs[:unit_count]
            np.maximum(activation, knot_tile[:, : inputs.shape[1]], out=activation)
            np.matmul(self._output, activation, out=nn_logit[tile])
            if backward_weight is None:
                continue
            np.divide(1, activation, out=activation)
            outputs[unit_count:-1] = subset_mask[:, tile]
            inputs *= backward_weight @ outputs[:-1]
            np.matmul(inputs.T, self._reason_matrix, out=contributions[tile])
        return (
            linear_terms[subset_index, np.arange(row_count)] + self._svm_intercept[subset_index],
            nn_logit + linear_terms[-1] + self._nn_intercept,
            contributions,
        )
