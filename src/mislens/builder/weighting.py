"""Conversion of aligned sequences to sequence-weighted columns."""

from collections.abc import Sequence

import numpy as np

from mislens.arrays import BoolArray, ByteArray, IntArray
from mislens.biology.residues import AS_STANDARD, SELENOCYSTEINE, encode_residues
from mislens.reference.columns import AlignmentColumns, AlignmentLayout, PackedColumns, pack_columns

_GAP = 20
_STANDARD_OR_GAP = np.array([*range(20), AS_STANDARD[SELENOCYSTEINE], _GAP, _GAP], np.uint8)


def encode_alignment(rows: Sequence[str], column_count: int) -> ByteArray:
    """Return residue codes of shape (row, column). A gap becomes UNKNOWN."""
    return encode_residues("".join(rows)).reshape(len(rows), column_count)


def pack_alignment(
    layout: AlignmentLayout, query: ByteArray, alignment: ByteArray, near_mask: BoolArray
) -> PackedColumns:
    """Pack an alignment of shape (row, query residue). `near_mask` selects the near group."""
    query, alignment = AS_STANDARD[query], _STANDARD_OR_GAP[alignment]
    full_group = _compute_weighted_columns(query, alignment)
    near_group = _compute_weighted_columns(query, alignment[near_mask])
    return pack_columns(layout, query, full_group, near_group)


def count_residues(alignment: ByteArray) -> IntArray:
    """Count the residues of an alignment of shape (row, column), with shape (20, column)."""
    return _count_cells(_STANDARD_OR_GAP[alignment])[1][:_GAP]


def _count_cells(alignment: ByteArray) -> tuple[IntArray, IntArray]:
    """Return each residue's flat index into shape (21, column), and the counts in that shape."""
    length = alignment.shape[1]
    cell_index = alignment.astype(np.intp) * length + np.arange(length)
    return cell_index, np.bincount(cell_index.ravel(), minlength=21 * length).reshape(21, length)


def _compute_weighted_columns(query: ByteArray, alignment: ByteArray) -> AlignmentColumns:
    """Apply position-based weights (Henikoff and Henikoff 1994), averaged over a row's residues.

    The query is counted when computing weights, which down-weights near-identical rows.
    """
    length = len(query)
    cell_index, residue_count = _count_cells(alignment)
    depth = len(alignment) - residue_count[_GAP]
    residue_count[query, np.arange(length)] += 1
    residue_count[_GAP] = 0
    # Scaling by depth prevents a row from gaining weight in sparsely covered columns.
    distinct_count = np.count_nonzero(residue_count, axis=0)
    cell_weight = (depth + 1) / (distinct_count * np.maximum(residue_count, 1))
    cell_weight[_GAP] = 0
    aligned_count = np.maximum((alignment != _GAP).sum(axis=1), 1)
    row_weight = cell_weight.take(cell_index).sum(axis=1) / aligned_count
    weight_sum = np.bincount(cell_index.ravel(), np.repeat(row_weight, length), 21 * length)
    residue_weight = weight_sum.reshape(21, length)[:_GAP]
    frequency = residue_weight / np.maximum(residue_weight.sum(axis=0), 1e-12)
    return AlignmentColumns(frequency, depth.astype(np.float32))
