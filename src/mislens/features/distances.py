"""The minimum distance from an alternate residue to any residue of an alignment column.

The 20 residues are split into 4 blocks of 5, and the minimum is tabulated for each of a block's
32 subsets. A column's minimum then takes four lookups.
"""

import numpy as np

from mislens.arrays import FloatArray
from mislens.features.evidence import Evidence
from mislens.reference.columns import AlignmentColumns

_BIT_VALUES = np.array([[1], [2], [4], [8], [16]], np.uint8)


def tabulate_min_distances(distance: FloatArray) -> FloatArray:
    """Convert shape (alt, aligned residue[, metric]) to (block, 32 * alt + subset bits, metric)."""
    member_mask = (np.arange(32)[:, None] >> np.arange(5) & 1).astype(bool)[:, :, None]
    by_block = distance.reshape(20, 4, 1, 5, -1).swapaxes(0, 1)
    minima: FloatArray = np.where(member_mask, by_block, np.float32(np.inf)).min(axis=3)
    return minima.reshape(4, 20 * 32, -1)


def find_min_distances(
    table: FloatArray, evidence: Evidence, columns: AlignmentColumns
) -> FloatArray:
    """Look up shape (substitution, metric) in a table from `tabulate_min_distances`."""
    observed = (columns.frequency > 0).view(np.uint8).reshape(4, 5, -1)
    row_index = (
        evidence.expand_sites((observed * _BIT_VALUES).sum(axis=1, dtype=np.uint8))
        + 32 * evidence.alt
    )
    minima: FloatArray = table[0].take(row_index[0], axis=0)
    for block in range(1, 4):
        np.minimum(minima, table[block].take(row_index[block], axis=0), out=minima)
    return minima
