"""Pairwise alignment of two isoforms of one protein."""

from itertools import takewhile
from operator import eq

import numpy as np
from Bio.Align import PairwiseAligner, substitution_matrices

from mislens.arrays import IntArray
from mislens.biology.residues import LETTERS, UNKNOWN, decode_residues, encode_residues

MIN_IDENTICAL_COUNT = 6


def _create_aligner() -> PairwiseAligner:
    # Isoforms differ by whole exons, so gap extension is cheap, and an unrelated exon scores
    # better as two gaps than as a run of mismatches.
    scores = np.where(np.eye(len(LETTERS)), 2.0, -2.0)
    scores[UNKNOWN, :] = scores[:, UNKNOWN] = 0
    return PairwiseAligner(
        mode="global",
        substitution_matrix=substitution_matrices.Array(LETTERS, 2, scores),
        open_gap_score=-8,
        extend_gap_score=-0.05,
    )


_ALIGNER = _create_aligner()


def pair_residues(query: str, target: str) -> tuple[IntArray, IntArray]:
    """Return the 0-based indexes of the aligned residues in `query` and in `target`."""
    if query == target:
        return np.arange(len(query)), np.arange(len(query))
    prefix_length = _count_shared_prefix(query, target)
    suffix_length = _count_shared_prefix(query[prefix_length:][::-1], target[prefix_length:][::-1])
    query_codes, target_codes = encode_residues(query), encode_residues(target)
    query_end, target_end = len(query_codes) - suffix_length, len(target_codes) - suffix_length

    blocks = [(0, 0, prefix_length)]  # query start, target start, length
    if min(query_end, target_end) > prefix_length:
        alignment = _ALIGNER.align(
            decode_residues(query_codes[prefix_length:query_end]),
            decode_residues(target_codes[prefix_length:target_end]),
        )[0]
        for (start, end), (target_start, _) in zip(*alignment.aligned, strict=True):
            blocks.append((prefix_length + start, prefix_length + target_start, end - start))
    blocks.append((query_end, target_end, suffix_length))
    query_index = np.concatenate([start + np.arange(length) for start, _, length in blocks])
    target_index = np.concatenate([start + np.arange(length) for _, start, length in blocks])

    # Drop ungapped runs with few identical residues, which often match by chance.
    gap_mask = (np.diff(query_index, prepend=-1) != 1) | (np.diff(target_index, prepend=-1) != 1)
    run_index = np.cumsum(gap_mask)
    identical_count = np.bincount(run_index, query_codes[query_index] == target_codes[target_index])
    keep_mask = identical_count[run_index] >= MIN_IDENTICAL_COUNT
    return query_index[keep_mask], target_index[keep_mask]


def _count_shared_prefix(first: str, second: str) -> int:
    return sum(takewhile(bool, map(eq, first, second, strict=False)))
