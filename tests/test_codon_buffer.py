"""Test the table of closed codons, which out-of-order records are checked against."""

import numpy as np
import pytest

from mislens.annotation import codon_buffer


@pytest.mark.parametrize("max_queued_rows", [0, 150, 10_000])
def test_closed_masks_are_the_union_of_flushed_and_queued_updates(monkeypatch, max_queued_rows):
    monkeypatch.setattr(codon_buffer, "_MAX_QUEUED_ROWS", max_queued_rows)
    closed_codons = codon_buffer._ClosedCodons(10)
    closed_codons.add_masks(np.array([7, 2, 7]), np.array([1, 2, 4]))
    closed_codons.add_masks(np.array([5]), np.array([1]))
    closed_codons.add_masks(np.array([9, 2]), np.array([1, 8]))
    assert closed_codons.get_masks(np.array([7, 0, 2, 7, 5])).tolist() == [5, 0, 10, 5, 1]
    assert closed_codons.get_masks(np.array([], np.int64)).tolist() == []
