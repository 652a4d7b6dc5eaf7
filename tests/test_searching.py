"""The narrowed and lazily indexed searches give the results of exhaustive ones."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mislens.arrays import search_sorted
from mislens.biology.genome import encode_locus
from mislens.reference.locus_index import LocusIndex

INTEGERS = st.lists(st.integers(-3, 20), max_size=15)
# Chromosome, position and length.
RANGES = st.lists(st.tuples(st.integers(0, 3), st.integers(1, 30), st.integers(1, 12)), max_size=15)


@given(INTEGERS, INTEGERS, st.sampled_from(["left", "right"]))
def test_search_sorted_equals_numpy(table, values, side):
    table, values = np.array(sorted(table), np.int32), np.array(values, np.int64)
    assert search_sorted(table, values, side).tolist() == table.searchsorted(values, side).tolist()


@given(RANGES, RANGES)
def test_locus_index_equals_comparison_of_all_pairs(intervals, queries):
    intervals, queries = (
        np.array(rows, np.int32).reshape(-1, 3).T for rows in (intervals, queries)
    )
    index = LocusIndex(*intervals)
    start, query_start = encode_locus(*intervals[:2]), encode_locus(*queries[:2])
    end, query_end = start + intervals[2], query_start + queries[2]

    overlap_mask = (start < query_end[:, None]) & (query_start[:, None] < end)
    assert index.overlaps_any(query_start, query_end).tolist() == overlap_mask.any(axis=1).tolist()

    inside_mask = (start <= query_start[:, None]) & (query_start[:, None] < end)
    pairs = np.transpose(index.find_containing(query_start)).tolist()
    assert sorted(pairs) == np.argwhere(inside_mask).tolist()
    assert pairs == sorted(pairs, key=lambda pair: pair[0])
