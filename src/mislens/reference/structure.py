"""Predicted accessibility, its expected error and secondary structure, in one byte per site."""

import numpy as np

from mislens.arrays import ByteArray, FloatArray

# The code of a site without language model output: it has neither a structure nor a profile.
NO_PROFILE = 255

# Quantization levels, in percent.
_ACCESSIBILITY_LEVELS = np.array([0, 3, 7, 11, 15, 19, 23, 27, 31, 35, 39, 43, 47, 53, 61, 73])
_ERROR_LEVELS = np.array([4, 8, 11, 14, 17])
_CODE_SHAPE = (len(_ACCESSIBILITY_LEVELS), len(_ERROR_LEVELS), 3)

# Codes increase with accessibility. A lower code means an accessibility below 20%.
MIN_EXPOSED_CODE = int(np.searchsorted(_ACCESSIBILITY_LEVELS, 20)) * _CODE_SHAPE[1] * _CODE_SHAPE[2]


def encode_structure(accessibility: ByteArray, error: ByteArray, secondary: ByteArray) -> ByteArray:
    """Encode percent `accessibility` and `error`, and `secondary` (0 coil, 1 helix, 2 strand)."""
    level_indexes = [
        np.searchsorted((levels[1:] + levels[:-1]) / 2, percent)
        for levels, percent in ((_ACCESSIBILITY_LEVELS, accessibility), (_ERROR_LEVELS, error))
    ]
    return np.ravel_multi_index((*level_indexes, secondary), _CODE_SHAPE).astype(np.uint8)


def _build_lookup_table(level_values: FloatArray, axis: int, default: float) -> FloatArray:
    table = np.full(256, default, np.float32)
    level_index = np.indices(_CODE_SHAPE)[axis].ravel()
    table[: len(level_index)] = level_values[level_index]
    return table


# Lookup tables by code. NO_PROFILE decodes to coil with intermediate accessibility, reliability 0.
ACCESSIBILITY = _build_lookup_table(_ACCESSIBILITY_LEVELS / 100, 0, default=0.32)
RELIABILITY = _build_lookup_table(1 - _ERROR_LEVELS / 25, 1, default=0)
HELIX = _build_lookup_table(np.array([0.0, 1, 0]), 2, default=0)
STRAND = _build_lookup_table(np.array([0.0, 0, 1]), 2, default=0)
