"""Alignment columns of a few species, stored as unweighted residue counts.

The tables are those of `reference.columns`, without a near group. The depth byte is the number of
species, the reference residue's state is its count, and another residue's state is its count minus
one. States saturate at STATE_COUNT - 1. Saturated residues share equally what the other counts
leave of the depth, so all counts are exact unless a column has two saturated residues.
"""

import numpy as np

from mislens.arrays import ByteArray, FloatArray, IntArray
from mislens.reference.columns import (
    STATE_COUNT,
    AlignmentColumns,
    ColumnTable,
    PackedColumns,
    encode_columns,
)

MAX_SPECIES_COUNT = 255
# A decoded count below this value is always exact.
MIN_SATURATED_COUNT = STATE_COUNT - 1


def pack_counts(ref_residues: ByteArray, counts: IntArray) -> PackedColumns:
    """Pack `counts` of shape (20, site). `ref_residues` are indexes into STANDARD."""
    ref_count = counts[ref_residues, np.arange(len(ref_residues))]
    ref_state = np.minimum(ref_count, MIN_SATURATED_COUNT)
    alt_state = np.minimum(counts, STATE_COUNT) - 1
    return encode_columns(ref_residues, ref_state, counts > 0, alt_state, counts.sum(axis=0))


class CountAlignment(ColumnTable):
    """The residue counts of one group of species for all proteins, addressed by site index."""

    def get_depths(self, site_index: IntArray) -> FloatArray:
        return self._depth_codes[site_index].astype(np.float32)

    def unpack_columns(self, site_index: IntArray, ref_residues: IntArray) -> AlignmentColumns:
        counts, depth = self._unpack_counts(site_index, ref_residues)
        counts /= np.maximum(depth, 1)
        return AlignmentColumns(counts, depth)

    def repack_columns(
        self, site_index: IntArray, old_residues: IntArray, new_residues: ByteArray
    ) -> PackedColumns:
        counts, depth = self._unpack_counts(site_index, old_residues)
        packed = pack_counts(new_residues, counts.astype(np.intp))
        return packed._replace(depths=depth.astype(np.uint8))

    def _unpack_counts(
        self, site_index: IntArray, ref_residues: IntArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the counts, with shape (20, site), and the depths."""
        states = self._decode_states(site_index, ref_residues)
        counts = np.zeros((20, len(site_index)), np.float32)
        counts.ravel()[states.alt_cell_index] = states.alt_state + 1
        counts.ravel()[states.ref_cell_index] = states.ref_state
        depth = self.get_depths(site_index)

        cell_index = np.append(
            states.ref_cell_index[states.ref_state == STATE_COUNT - 1],
            states.alt_cell_index[states.alt_state == STATE_COUNT - 1],
        )
        column_index = cell_index % len(site_index)
        remainder = depth - counts.sum(axis=0)
        saturated_count = np.bincount(column_index)
        counts.ravel()[cell_index] += remainder[column_index] / saturated_count[column_index]
        return counts, depth
