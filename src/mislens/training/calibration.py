"""Calibration: the blend of both logits, and ACMG/AMP thresholds after Pejaver et al. 2022."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from mislens.arrays import Array, BoolArray, FloatArray, IntArray

# For supporting, moderate and strong evidence, at a prior probability of 0.0441.
LIKELIHOOD_RATIOS = (2.406, 5.790, 33.53)

# With fewer aligned species, a low score reflects missing evidence, and no BP4 level holds.
MIN_SPECIES_COUNT = 30

_BIN_COUNT = 400
_MIN_WINDOW_FRACTION, _MIN_WINDOW_VARIANTS = 0.03, 100
_BOOTSTRAP_SAMPLES = 2000


def fit_blend(logits: FloatArray, label: IntArray) -> FloatArray:
    """Fit (intercept, weight, weight) to shape (example, 2); drop an input of negative weight."""
    input_mask = np.ones(2, bool)
    regression = LogisticRegression().fit(logits, label)
    if regression.coef_.min() < 0:
        input_mask[regression.coef_.argmin()] = False
        regression = LogisticRegression().fit(logits[:, input_mask], label)
    weights = np.zeros(2)
    weights[input_mask] = regression.coef_[0]
    return np.append(regression.intercept_, weights)


def is_in_disease_gene(label: IntArray, protein_index: IntArray) -> BoolArray:
    """Return whether each variant's protein has at least one disease variant."""
    return np.isin(protein_index, protein_index[label == 1])


def count_by_family(
    bin_index: IntArray, bin_count: int, label: IntArray, family: Array
) -> FloatArray:
    """Count the variants in shape (label, family, bin)."""
    families, family_index = np.unique(family, return_inverse=True)
    counts = np.zeros((2, len(families), bin_count), np.float32)
    np.add.at(counts, (label, family_index, bin_index), 1)
    return counts


def resample_families(counts: FloatArray, seed: int) -> FloatArray:
    """Bootstrap `count_by_family`'s families, whose variants are not independent.

    Return summed counts of shape (label, sample, bin).
    """
    family_count = counts.shape[1]
    draws = np.random.default_rng(seed).multinomial(
        family_count, np.full(family_count, 1 / family_count), _BOOTSTRAP_SAMPLES
    )
    return draws.astype(np.float32) @ counts


def compute_likelihood_ratios(counts: FloatArray, totals: FloatArray) -> FloatArray:
    """Divide the share of disease variants by that of neutral ones; the first axis is the label."""
    # A pseudocount of one per class keeps an empty bin from attaining a level.
    neutral, disease = (counts + 1) / (totals + 1)
    return disease / neutral


def compute_acmg_thresholds(
    score: FloatArray, label: IntArray, protein_index: IntArray, family: Array, seed: int
) -> FloatArray:
    """Compute the thresholds for `acmg.assign_levels`; infinite for an unattained level.

    A level must hold both among all variants and among those of disease genes, where it is applied
    and where neutral variants score higher.
    """
    candidates = [
        _bootstrap_thresholds(score[rows], label[rows], family[rows], seed)
        for rows in (slice(None), is_in_disease_gene(label, protein_index))
    ]
    benign, pathogenic = np.split(np.array(candidates), 2, axis=1)
    return np.append(benign.min(axis=0), pathogenic.max(axis=0))


def _bootstrap_thresholds(
    score: FloatArray, label: IntArray, family: Array, seed: int
) -> FloatArray:
    """Find the scores beyond which the local ratio's one-sided 95% bound meets each level."""
    if not len(score):
        return np.repeat([-np.inf, np.inf], len(LIKELIHOOD_RATIOS))
    edges = np.quantile(score, np.linspace(0, 1, _BIN_COUNT + 1), method="inverted_cdf")
    bin_index = np.searchsorted(edges[1:-1], score, "right")
    resampled = resample_families(count_by_family(bin_index, _BIN_COUNT, label, family), seed)

    radius = max(_MIN_WINDOW_FRACTION, _MIN_WINDOW_VARIANTS / len(score)) * _BIN_COUNT / 2
    window_mask = np.abs(np.arange(_BIN_COUNT)[:, None] - np.arange(_BIN_COUNT)) <= radius
    ratios = compute_likelihood_ratios(
        resampled @ window_mask, resampled.sum(axis=2, keepdims=True)
    )
    lower_bound, upper_bound = np.quantile(ratios, [0.05, 0.95], axis=0)

    thresholds = []
    for ratio in reversed(LIKELIHOOD_RATIOS):
        attained_mask = np.logical_and.accumulate(upper_bound <= 1 / ratio)
        thresholds.append(score[attained_mask[bin_index]].max(initial=-np.inf))
    for ratio in LIKELIHOOD_RATIOS:
        attained_mask = np.logical_and.accumulate(lower_bound[::-1] >= ratio)[::-1]
        thresholds.append(score[attained_mask[bin_index]].min(initial=np.inf))
    return np.array(thresholds)
