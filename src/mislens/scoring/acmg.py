"""Levels of evidence for the ACMG/AMP criteria PP3 and BP4."""

import numpy as np

from mislens.arrays import FloatArray, IntArray

LEVELS = (
    "BP4_Strong",
    "BP4_Moderate",
    "BP4_Supporting",
    "Indeterminate",
    "PP3_Supporting",
    "PP3_Moderate",
    "PP3_Strong",
)


def assign_levels(score: FloatArray, thresholds: FloatArray) -> IntArray:
    """Return each score's index into LEVELS.

    `thresholds` ascends: the maximum score of each BP4 level, then the minimum of each PP3 level.
    """
    bp4_index = np.searchsorted(thresholds[:3], score, "left")
    return bp4_index + np.searchsorted(thresholds[3:], score, "right")
