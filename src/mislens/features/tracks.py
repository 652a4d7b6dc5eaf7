"""Per-site values that are looked up by a stored code, and their means over sequence windows."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from mislens.arrays import Array, FloatArray, IntArray, expand_ranges, merge_intervals
from mislens.biology.residues import AS_STANDARD
from mislens.features.evidence import Evidence, compute_entropy
from mislens.reference import columns, structure
from mislens.reference.mapped_files import SiteArray, read_rows
from mislens.reference.proteins import Proteins

WINDOW_WIDTHS = (5, 21, 101)
FLANK_OFFSETS = (1, 2, 3, 4, 7)  # the neighbors along a strand and on the same face of a helix
_WINDOW_RADII = np.array(WINDOW_WIDTHS)[:, None] // 2
_MAX_RADIUS = WINDOW_WIDTHS[-1] // 2
_SEGMENT_SIZE = 16  # windows are read as aligned segments of this many sites

# Values are multiples of 1 / _VALUE_SCALE, so they sum exactly. A table row is packed into one
# integer, in fields that are wide enough for the sum over a window.
_VALUE_SCALE = 64
_COUNT_BITS, _VALUE_BITS = 7, 20


class SequenceWindows:
    """The windows around each site of `evidence`, clipped to its protein.

    The sites in any window are read once, into a vector of "covered" sites. A window is a range of
    that vector, so its sum is the difference of two prefix sums.
    """

    def __init__(self, evidence: Evidence) -> None:
        proteins, site_index = evidence.proteins, evidence.site_index
        self._evidence = evidence
        self._before_count = site_index - proteins.start[evidence.protein_index]
        self._after_count = proteins.length[evidence.protein_index] - 1 - self._before_count
        first_segment = (site_index - np.minimum(self._before_count, _MAX_RADIUS)) // _SEGMENT_SIZE
        last_segment = (site_index + np.minimum(self._after_count, _MAX_RADIUS)) // _SEGMENT_SIZE
        starts, ends = merge_intervals(first_segment, last_segment + 1)
        _, self._segment_index = expand_ranges(starts, ends - starts)
        skipped_count = first_segment - np.searchsorted(self._segment_index, first_segment)
        self._center = site_index - _SEGMENT_SIZE * skipped_count
        # Shape (width, site).
        self._starts = self._center - np.minimum(self._before_count, _WINDOW_RADII)
        self._stops = self._center + np.minimum(self._after_count, _WINDOW_RADII) + 1

        self.residues = self.read_covered(proteins.residues)
        self.mammals = self.read_covered(proteins.mammals.heads)
        self.structure = self.read_covered(proteins.structure)

    def read_covered(self, by_site: SiteArray) -> Array:
        """Copy the covered sites of a per-site array."""
        return read_rows(by_site, self._segment_index, _SEGMENT_SIZE).ravel()

    def sum_windows(self, table: IntArray, codes: IntArray) -> IntArray:
        """Sum `table[codes]` over each window, into shape (width, site).

        Overflow in a prefix sum cancels out.
        """
        prefix_sums = np.empty(len(codes) + 1, table.dtype)
        prefix_sums[0] = 0
        table.take(codes, out=prefix_sums[1:], mode="clip")  # the default mode buffers the output
        np.cumsum(prefix_sums, dtype=table.dtype, out=prefix_sums)
        return prefix_sums.take(self._stops) - prefix_sums.take(self._starts)

    def select_neighbors(self, covered: Array, offsets: Sequence[int], missing: int) -> Array:
        """Return shape (offset, site), with `missing` beyond the ends of the protein."""
        offset = np.array(offsets)[:, None]
        inside_mask = (-offset <= self._before_count) & (offset <= self._after_count)
        return np.where(inside_mask, covered.take(self._center + offset, mode="clip"), missing)

    def mask_hidden_profiles(self, by_site: Array, missing: float = np.nan) -> Array:
        """Set the columns of sites whose profile is hidden to `missing`, in place."""
        by_site[..., np.flatnonzero(self._evidence.hidden_profile_mask)] = missing
        return by_site


class Track(NamedTuple):
    """A lookup table of one or two values by code. Code 0 denotes a site without data."""

    table: FloatArray  # shape (code, value + 1); the last column is 1, to count sites with data
    packed: IntArray  # shape (code,): the count in the lowest bits, and then the signed values

    @classmethod
    def from_values(cls, *values: FloatArray) -> Self:
        scaled = np.round(np.stack([*values, np.ones(len(values[0]))], axis=1) * _VALUE_SCALE)
        scaled[0] = 0
        packed: Array = (np.arange(len(scaled)) > 0).astype(
            np.int32 if len(values) == 1 else np.int64
        )
        for value_index in range(len(values)):
            shift = _COUNT_BITS + value_index * _VALUE_BITS
            packed += scaled[:, value_index].astype(packed.dtype) << shift
        return cls((scaled / _VALUE_SCALE).astype(np.float32), packed)

    def compute_means(self, sums: FloatArray) -> FloatArray:
        """Convert sums of table rows, with shape (value + 1, ...), to means; NaN without data."""
        return sums[:-1] / np.where(sums[-1] > 0, sums[-1], np.float32(np.nan))

    def compute_window_means(self, windows: SequenceWindows, codes: IntArray) -> FloatArray:
        """Convert the codes of the covered sites to means with shape (width * value, site)."""
        fields = windows.sum_windows(self.packed, codes)
        sums = np.empty((self.table.shape[1], *fields.shape), np.float32)
        sums[-1] = (fields & (1 << _COUNT_BITS) - 1) * _VALUE_SCALE
        fields >>= _COUNT_BITS
        for value_sums in sums[:-2]:
            higher_fields = fields + (1 << _VALUE_BITS - 1) >> _VALUE_BITS
            value_sums[:] = fields - (higher_fields << _VALUE_BITS)
            fields = higher_fields
        sums[-2] = fields
        return self.compute_means(sums).swapaxes(0, 1).reshape(-1, fields.shape[1])

    def sum_flanks(self, windows: SequenceWindows, codes: IntArray, value_index: int) -> FloatArray:
        """Sum one value at plus and minus each of FLANK_OFFSETS: shape (offset, site).

        If one side has no data, the other side counts twice.
        """
        values = np.append(np.float32(np.nan), self.table[1:, value_index])
        before, after = (
            values.take(windows.select_neighbors(codes, offsets, missing=0))
            for offsets in ([-offset for offset in FLANK_OFFSETS], FLANK_OFFSETS)
        )
        return np.fmin(before, after) + np.fmax(before, after)


# Indexed by an alignment's `heads` byte.
CONSERVATION = Track.from_values(columns.REF_FREQUENCY_BY_HEAD)
DIVERSITY = Track.from_values(np.minimum(columns.ALT_COUNT_BY_HEAD, 4))

# Indexed by the `heads` byte of a `CountAlignment`. A head has no count for other residue types,
# so each is assumed to occur in three vertebrates, or in one invertebrate.
_REF_COUNT = np.arange(256) % columns.STATE_COUNT
COUNT_CONSERVATION = {
    name: Track.from_values(
        _REF_COUNT / np.maximum(_REF_COUNT + count * columns.ALT_COUNT_BY_HEAD, 1)
    )
    for name, count in (("vertebrates", 3), ("invertebrates", 1))
}

# Indexed by the structure byte plus one, which wraps NO_PROFILE to code 0.
ACCESSIBILITY = Track.from_values(np.roll(structure.ACCESSIBILITY, 1))


def split_by_burial(heads: IntArray, structure_codes: IntArray) -> tuple[IntArray, IntArray]:
    """Return `heads` with zeros except at buried sites, and with zeros except at exposed ones."""
    buried_mask = structure_codes < structure.MIN_EXPOSED_CODE
    return heads * buried_mask, heads * (~buried_mask & (structure_codes != structure.NO_PROFILE))


def compute_diversity_by_burial(heads: IntArray, structure_codes: IntArray) -> FloatArray:
    """Average DIVERSITY over a protein's buried sites, and over its exposed sites."""
    sums = DIVERSITY.table.T.take(split_by_burial(heads, structure_codes), axis=1).sum(axis=-1)
    return DIVERSITY.compute_means(sums)[0]


def build_profile_track(proteins: Proteins) -> Track:
    """Tabulate the human residue's log-probability and the entropy by `encode_profile_codes`.

    Both are approximated from the quantizer's first stage.
    """
    log_probability = proteins.codebooks[0][AS_STANDARD].transpose(2, 0, 1)
    probability = np.exp(log_probability)
    human_log_probability = log_probability[AS_STANDARD, np.arange(len(AS_STANDARD))]
    entropy = compute_entropy(probability / probability.sum(axis=0))
    return Track.from_values(
        np.append(np.float32(0), human_log_probability), np.append(np.float32(0), entropy)
    )


def encode_profile_codes(
    residues: IntArray, first_stage: IntArray, structure_codes: IntArray
) -> IntArray:
    """Combine each residue with its first-stage quantizer code; 0 for a site without a profile."""
    codes = (residues.astype(np.uint16) << 8) + first_stage + 1
    codes *= structure_codes != structure.NO_PROFILE
    return codes
