"""Alignment columns, packed for random access through a memory map.

Each alignment has a near group: the primates among the mammals, or the close homologs among all
homologs. The human protein itself is excluded. The set of residues in each group is stored exactly,
and their weighted frequencies are quantized. A column consists of

- a head byte: the number of non-reference residues, and the state of the reference residue;
- a depth byte: the number of sequences without a gap, overall and in the near group;
- one entry byte per non-reference residue: its state, and its rank by BLOSUM62 similarity to the
  reference residue, delta-coded as a skip count. Small skips are common, so entries compress well.

A state combines a frequency level with presence in the near group. A column's entry offset is the
checkpoint stored for every 32nd site, plus the entry counts in the heads since that checkpoint.
Depth bytes change only at gaps, so they are stored run-length encoded.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from mislens.arrays import (
    BoolArray,
    ByteArray,
    FloatArray,
    IntArray,
    expand_ranges,
    is_member,
)
from mislens.biology.residues import BLOSUM62
from mislens.reference.mapped_files import SiteArray, read_rows
from mislens.reference.runs import RunLengthArray
from mislens.reference.store import ReferenceStore

STATE_COUNT = 12
CHECKPOINT_INTERVAL = 32

# Reference residue: state 0 if absent, else 1 + 2 * level + presence in the near group.
_REF_LEVEL_EDGES = np.array([0.25, 0.55, 0.8, 0.93])
_REF_FREQUENCY = np.array([0, *np.repeat([0.13, 0.4, 0.68, 0.87, 0.97], 2), 0], np.float32)
_REF_IN_NEAR_GROUP = np.array([0, *[0, 1] * 5, 0], np.float32)

# Other residues: 3 * level + (0 if absent from the near group, 1 if rare in it, 2 if common).
_ALT_LEVEL_EDGES = np.array([0.03, 0.1, 0.3])
_ALT_NEAR_LEVEL_EDGES = np.array([0, 0.25])
_ALT_FREQUENCY = np.repeat([0.015, 0.055, 0.17, 0.5], 3).astype(np.float32)
_ALT_NEAR_FREQUENCY = np.tile([0, 0.1, 0.55], 4).astype(np.float32)

# Shape (20, 19): for each residue, the others by descending BLOSUM62 score.
_ALT_BY_RANK = np.argsort(-BLOSUM62, axis=1, kind="stable")[:, 1:]
# Row i selects the first i sites of a checkpoint block.
_PREFIX_MASKS = np.tri(CHECKPOINT_INTERVAL, k=-1, dtype=np.uint8)

# Lookup tables by head byte, which let window features skip unpacking the columns.
ALT_COUNT_BY_HEAD = (np.arange(256) // STATE_COUNT).astype(np.float32)
REF_FREQUENCY_BY_HEAD = np.where(
    ALT_COUNT_BY_HEAD == 0, np.arange(256) > 0, np.resize(_REF_FREQUENCY, 256)
)


class AlignmentLayout(NamedTuple):
    """An alignment's name and storable depths. Other depths are rounded down."""

    name: str
    depths: tuple[int, ...]
    near_depths: tuple[int, ...]


MAMMALS = AlignmentLayout("mammals", tuple(range(64)), (0, 1, 5, 10))
HOMOLOGS = AlignmentLayout(
    "homologs",
    (*range(11), 12, 15, 18, 22, 27, 33, 40, 50, 60, 75, 90, 110, 140, 180, 230, 300, 380, 460),
    (0, 1, 2, 4, 7, 12, 25, 60),
)


class AlignmentColumns(NamedTuple):
    """The unpacked columns of one group of sequences."""

    frequency: FloatArray  # shape (20, site); a column sums to 1, or to 0 if it is empty
    depth: FloatArray  # shape (site,)

    def count_types(self) -> FloatArray:
        """Count the distinct residues of each column."""
        return (self.frequency > 0).view(np.uint8).sum(axis=0, dtype=np.uint8).astype(np.float32)


class PackedColumns(NamedTuple):
    """One head and one depth byte per column, and all entry bytes in column order."""

    heads: ByteArray
    depths: ByteArray
    entries: ByteArray

    @classmethod
    def create_empty(cls, length: int) -> Self:
        return cls(*(np.zeros(size, np.uint8) for size in (length, length, 0)))

    def replace_columns(self, column_index: IntArray, replacement: PackedColumns) -> PackedColumns:
        """Return a copy with `replacement` at `column_index`, which must be ascending."""
        heads, depths = self.heads.copy(), self.depths.copy()
        heads[column_index], depths[column_index] = replacement.heads, replacement.depths
        old_column_index = np.repeat(np.arange(len(heads)), self.heads // STATE_COUNT)
        new_column_index = np.repeat(column_index, replacement.heads // STATE_COUNT)
        keep_mask = ~is_member(old_column_index, column_index)
        order = np.argsort(np.append(old_column_index[keep_mask], new_column_index), kind="stable")
        entries = np.append(self.entries[keep_mask], replacement.entries)
        return PackedColumns(heads, depths, entries[order])


def encode_columns(
    ref_residues: ByteArray,
    ref_state: IntArray,
    observed_mask: BoolArray,
    alt_state: IntArray,
    depth_codes: IntArray,
) -> PackedColumns:
    """Encode states as bytes. `observed_mask` and `alt_state` have shape (20, site)."""
    alt_residues = _ALT_BY_RANK[ref_residues]
    ranked_mask = observed_mask[alt_residues, np.arange(len(ref_residues))[:, None]]
    column_index, rank = np.nonzero(ranked_mask)
    first_entry_mask = np.diff(column_index, prepend=-1) > 0
    skip_count = np.where(first_entry_mask, rank, np.diff(rank, prepend=0) - 1)
    heads = STATE_COUNT * np.count_nonzero(ranked_mask, axis=1) + ref_state
    entries = STATE_COUNT * skip_count + alt_state[alt_residues[column_index, rank], column_index]
    return PackedColumns(*(array.astype(np.uint8) for array in (heads, depth_codes, entries)))


def pack_columns(
    layout: AlignmentLayout,
    ref_residues: ByteArray,
    full_group: AlignmentColumns,
    near_group: AlignmentColumns,
) -> PackedColumns:
    """Quantize and pack a protein's columns. `ref_residues` are indexes into STANDARD."""
    site_index = np.arange(len(ref_residues))
    ref_frequency = full_group.frequency[ref_residues, site_index]
    ref_state = 1 + 2 * np.searchsorted(_REF_LEVEL_EDGES, ref_frequency)
    ref_state += near_group.frequency[ref_residues, site_index] > 0
    ref_state *= ref_frequency > 0

    observed_mask = full_group.frequency > 0
    level = np.searchsorted(_ALT_LEVEL_EDGES, full_group.frequency[observed_mask])
    near_level = np.searchsorted(_ALT_NEAR_LEVEL_EDGES, near_group.frequency[observed_mask])
    alt_state = np.zeros(observed_mask.shape, np.uint8)
    alt_state[observed_mask] = 3 * level + near_level

    depth_index = np.searchsorted(layout.depths, full_group.depth, "right") - 1
    near_depth_index = np.searchsorted(layout.near_depths, near_group.depth, "right") - 1
    depth_codes = depth_index * len(layout.near_depths) + near_depth_index
    return encode_columns(ref_residues, ref_state, observed_mask, alt_state, depth_codes)


def compute_checkpoints(heads: ByteArray) -> IntArray:
    """Compute the entry offset of each block of CHECKPOINT_INTERVAL sites."""
    blocks = (heads // STATE_COUNT).reshape(-1, CHECKPOINT_INTERVAL)
    entry_count = blocks.sum(axis=1, dtype=np.uint32)
    return np.cumsum(entry_count, dtype=np.uint32) - entry_count


class ColumnArrays(NamedTuple):
    """The stored form of all proteins' `PackedColumns`."""

    heads: SiteArray
    depths: RunLengthArray | SiteArray  # format 1 has one byte per site
    entries: SiteArray
    checkpoints: SiteArray

    @classmethod
    def create_empty(cls, site_count: int) -> Self:
        checkpoints = np.zeros(site_count // CHECKPOINT_INTERVAL, np.uint32)
        return cls(*PackedColumns.create_empty(site_count), checkpoints)

    @classmethod
    def load(cls, store: ReferenceStore, name: str) -> Self:
        def load_field(field: str) -> SiteArray:
            return store.map_array(f"evidence/{name}_{field}")

        depths = (
            load_field("depths")
            if f"evidence/{name}_depths.npy" in store.files
            else RunLengthArray(load_field("depth_starts"), load_field("depth_values"))
        )
        return cls(load_field("heads"), depths, load_field("entries"), load_field("checkpoints"))


class ColumnStates(NamedTuple):
    """Decoded states, and their flat indexes into an array of shape (20, site)."""

    ref_state: IntArray
    ref_cell_index: IntArray
    alt_state: IntArray
    alt_cell_index: IntArray


class ColumnTable(ABC):
    """The packed columns of all proteins, addressed by site index. Subclasses define the states."""

    def __init__(self, arrays: ColumnArrays) -> None:
        self.heads, self._depth_codes, self._entries, self._checkpoints = arrays

    def get_packed_columns(self, site_index: IntArray) -> PackedColumns:
        """Copy the columns at `site_index` without unpacking them."""
        heads = self.heads[site_index]
        _, entry_index = expand_ranges(self._get_entry_offsets(site_index), heads // STATE_COUNT)
        return PackedColumns(heads, self._depth_codes[site_index], self._entries[entry_index])

    @abstractmethod
    def repack_columns(
        self, site_index: IntArray, old_residues: IntArray, new_residues: ByteArray
    ) -> PackedColumns:
        """Re-encode the columns at `site_index` relative to other reference residues."""

    def _decode_states(self, site_index: IntArray, ref_residues: IntArray) -> ColumnStates:
        site_count = len(site_index)
        entry_count, ref_state = _split_state(self.heads[site_index])
        column_index, entry_index = expand_ranges(self._get_entry_offsets(site_index), entry_count)
        skip_count, alt_state = _split_state(self._entries[entry_index])
        # An entry's rank is the sum of skip_count + 1 since the start of its column, less one.
        cumulative_rank = np.zeros(len(entry_index) + 1, np.intp)
        np.cumsum(skip_count + 1, out=cumulative_rank[1:])
        column_base = cumulative_rank.take(np.cumsum(entry_count) - entry_count)
        rank_index = cumulative_rank[1:] + (19 * ref_residues - column_base - 1).take(column_index)
        alt_cell_index = (_ALT_BY_RANK * site_count).take(rank_index) + column_index
        ref_cell_index = ref_residues * site_count + np.arange(site_count)
        return ColumnStates(ref_state, ref_cell_index, alt_state, alt_cell_index)

    def _get_entry_offsets(self, site_index: IntArray) -> IntArray:
        block_index = site_index // CHECKPOINT_INTERVAL
        entry_count = read_rows(self.heads, block_index, CHECKPOINT_INTERVAL) // STATE_COUNT
        entry_count *= _PREFIX_MASKS.take(site_index - CHECKPOINT_INTERVAL * block_index, axis=0)
        # A matrix product sums short rows several times faster than `sum`, and is exact here.
        preceding_count = entry_count.astype(np.float32) @ np.ones(CHECKPOINT_INTERVAL, np.float32)
        return self._checkpoints[block_index] + preceding_count.astype(np.intp)


def _split_state(codes: ByteArray) -> tuple[IntArray, IntArray]:
    """Return `divmod(codes, STATE_COUNT)`. `np.divmod` is not vectorized."""
    quotient = codes // STATE_COUNT
    return quotient.astype(np.intp), (codes - STATE_COUNT * quotient).astype(np.intp)


class PackedAlignment(ColumnTable):
    """Sequence-weighted frequencies of a group of sequences and of its near group."""

    def __init__(self, layout: AlignmentLayout, arrays: ColumnArrays) -> None:
        super().__init__(arrays)
        self.layout = layout
        depths, near_depths = layout.depths, layout.near_depths
        self._depth_by_code = np.repeat(depths, len(near_depths)).astype(np.float32)
        self._near_depth_by_code = np.tile(near_depths, len(depths)).astype(np.float32)

    @classmethod
    def from_store(cls, store: ReferenceStore, layout: AlignmentLayout) -> Self:
        return cls(layout, ColumnArrays.load(store, layout.name))

    def unpack_columns(
        self, site_index: IntArray, ref_residues: IntArray
    ) -> tuple[AlignmentColumns, AlignmentColumns]:
        """Return the columns of all sequences, and those of the near group."""
        ref_state, ref_cell_index, alt_state, alt_cell_index = self._decode_states(
            site_index, ref_residues
        )
        full_frequency, near_frequency = np.zeros((2, 20, len(site_index)), np.float32)
        full_frequency.ravel()[alt_cell_index] = _ALT_FREQUENCY[alt_state]
        full_frequency.ravel()[ref_cell_index] = _REF_FREQUENCY[ref_state]
        near_frequency.ravel()[alt_cell_index] = _ALT_NEAR_FREQUENCY[alt_state]
        remainder = np.maximum(1 - near_frequency.sum(axis=0), 0.15)
        near_frequency.ravel()[ref_cell_index] = _REF_IN_NEAR_GROUP[ref_state] * remainder
        for frequency in (full_frequency, near_frequency):
            frequency /= np.maximum(frequency.sum(axis=0), 1e-6)
        depth_codes = self._depth_codes[site_index]
        return (
            AlignmentColumns(full_frequency, self._depth_by_code.take(depth_codes)),
            AlignmentColumns(near_frequency, self._near_depth_by_code.take(depth_codes)),
        )

    def repack_columns(
        self, site_index: IntArray, old_residues: IntArray, new_residues: ByteArray
    ) -> PackedColumns:
        groups = self.unpack_columns(site_index, old_residues)
        return pack_columns(self.layout, new_residues, *groups)

    def get_depths(self, site_index: IntArray) -> FloatArray:
        return self._depth_by_code.take(self._depth_codes[site_index])
