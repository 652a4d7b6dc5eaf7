"""Classification metrics. Label 1 is disease, and a higher score predicts disease."""

import numpy as np
from sklearn import metrics

from mislens.arrays import Array, BoolArray, FloatArray, IntArray

_MIN_VARIANTS_PER_CLASS = 5  # for a gene to count in the within-gene AUC
_MIN_BOOTSTRAP_GENES = 21
_BOOTSTRAP_SAMPLES = 1000

# The six metrics that NetDiseaseSNP reports.
CLASSIFICATION_METRICS = ("accuracy", "precision", "sensitivity", "specificity", "f_score", "mcc")


class Ranking:
    """Scores that are sorted once, so that a bootstrap sample's AUC takes linear time."""

    def __init__(self, score: FloatArray, label: IntArray) -> None:
        unique_scores, rank = np.unique(score, return_inverse=True)
        self._cell_index, self._cell_count = 2 * rank + label, 2 * len(unique_scores)

    def compute_auc(self, weight: Array | None = None) -> float:
        """Return the area under the ROC curve, counting ties as half; NaN if a class is absent."""
        neutral, disease = np.bincount(self._cell_index, weight, self._cell_count).reshape(-1, 2).T
        pair_count = neutral.sum() * disease.sum()
        if not pair_count:
            return np.nan
        return float(disease @ (np.cumsum(neutral) - neutral / 2) / pair_count)


def bootstrap_auc_interval(
    score: FloatArray, label: IntArray, gene_index: IntArray, seed: int
) -> tuple[float, float]:
    """Return the 95% interval from resampling genes, or variants if there are too few genes."""
    has_enough_genes = gene_index.max() + 1 >= _MIN_BOOTSTRAP_GENES
    cluster_index = gene_index if has_enough_genes else np.arange(len(gene_index))
    cluster_count = cluster_index.max() + 1
    rng, ranking = np.random.default_rng(seed), Ranking(score, label)
    aucs = []
    for _ in range(_BOOTSTRAP_SAMPLES):
        sample = rng.integers(cluster_count, size=cluster_count)
        aucs.append(
            ranking.compute_auc(np.bincount(sample, minlength=cluster_count)[cluster_index])
        )
    lower_bound, upper_bound = np.nanquantile(aucs, [0.025, 0.975])
    return lower_bound, upper_bound


def compute_within_gene_auc(
    score: FloatArray, label: IntArray, gene_index: IntArray
) -> tuple[float, int]:
    """Return the mean per-gene AUC, and the number of genes with enough variants to have one."""
    counts = np.bincount(2 * gene_index + label, minlength=2 * gene_index.max() + 2).reshape(-1, 2)
    eligible_genes = np.flatnonzero(counts.min(axis=1) >= _MIN_VARIANTS_PER_CLASS)
    gene_masks = (gene_index == gene for gene in eligible_genes)
    aucs = [Ranking(score[mask], label[mask]).compute_auc() for mask in gene_masks]
    return (float(np.mean(aucs)) if aucs else np.nan), len(aucs)


def compute_classification_metrics(disease_mask: BoolArray, label: IntArray) -> dict[str, float]:
    """Compute CLASSIFICATION_METRICS for the predictions in `disease_mask`; NaN if undefined."""
    if not len(label):
        return dict.fromkeys(CLASSIFICATION_METRICS, np.nan)
    predicted = disease_mask.astype(int)
    precision, recall, f_score, _ = metrics.precision_recall_fscore_support(
        label, predicted, labels=[0, 1], average=None, zero_division=np.nan
    )
    # scikit-learn returns 0 for an undefined MCC.
    has_mcc = np.ptp(label) and np.ptp(predicted)
    mcc = metrics.matthews_corrcoef(label, predicted) if has_mcc else np.nan
    accuracy = metrics.accuracy_score(label, predicted)
    values = accuracy, precision[1], recall[1], recall[0], f_score[1], mcc
    return dict(zip(CLASSIFICATION_METRICS, values, strict=True))
