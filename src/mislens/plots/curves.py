"""ROC, precision-recall and calibration curves."""

import numpy as np
from matplotlib.figure import Figure
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve, roc_curve

from mislens.plots.figures import create_figure, escape_mathtext
from mislens.training.evaluation import Comparison
from mislens.training.metrics import Ranking


def draw_curves(comparison: Comparison) -> Figure:
    """Draw each predictor's curves. Calibration is drawn only for scores within [0, 1]."""
    figure, labels = create_figure(13, 4.4), comparison.label
    roc_axes, precision_axes, calibration_axes = figure.subplots(1, 3)
    for tool_index, (name, scores, _) in enumerate(comparison.tools):
        style = {"color": f"C{tool_index}", "linewidth": 1 if name.startswith("mislens_") else 2}
        legend = f"{escape_mathtext(name)} (AUC {Ranking(scores, labels).compute_auc():.3f})"
        false_positive_rate, true_positive_rate, _ = roc_curve(labels, scores)
        roc_axes.plot(false_positive_rate, true_positive_rate, label=legend, **style)
        precision, recall, _ = precision_recall_curve(labels, scores)
        precision_axes.plot(recall, precision, **style)
        if np.all((scores >= 0) & (scores <= 1)):
            disease_fraction, mean_score = calibration_curve(labels, scores, n_bins=10)
            calibration_axes.plot(mean_score, disease_fraction, marker="o", markersize=3, **style)
    for axes in (roc_axes, calibration_axes):
        axes.plot([0, 1], [0, 1], ":", color="grey")
    roc_axes.set(title="ROC", xlabel="False positive rate", ylabel="Sensitivity")
    precision_axes.set(
        title="Precision and recall", xlabel="Sensitivity", ylabel="Precision", ylim=(0, 1.02)
    )
    calibration_axes.set(title="Calibration", xlabel="Mean score", ylabel="Share labelled disease")
    roc_axes.legend(loc="lower right")
    return figure
