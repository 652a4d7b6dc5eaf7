"""Text columns give the same text as Python's own string operations."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mislens.text_columns import (
    TextColumn,
    concatenate_cells,
    encode_positive_integers,
    join_rows,
    split_table,
    stack_columns,
)

# Lengths on both sides of each copy width, and characters of several bytes.
CELLS = st.builds(
    lambda text, length: (text * length)[:length],
    st.text("ab.é\0", min_size=1, max_size=7),
    st.sampled_from([0, 0, 1, 5, 63, 64, 65, 127, 128, 129, 700]),
)
ROWS = st.lists(st.tuples(CELLS, CELLS, st.integers(0, 3)), max_size=12)


def create_columns(rows):
    return [TextColumn.from_strings(row[index] for row in rows) for index in (0, 1)]


@given(ROWS)
def test_concatenation_equals_string_concatenation(rows):
    first, second = create_columns(rows)
    column = concatenate_cells([first, "|", second.fill_empty("."), first.truncate_at(".")])
    expected = [f"{a}|{b or '.'}{a.partition('.')[0]}" for a, b, _ in rows]
    assert column.to_strings().tolist() == expected
    assert column[::-1].to_bytes() == "".join(reversed(expected)).encode()


@given(ROWS)
def test_joining_and_stacking_equal_list_operations(rows):
    rows = sorted(rows, key=lambda row: row[2])
    first, second = create_columns(rows)
    joined = join_rows(first, np.array([row[2] for row in rows], np.intp), 4, ",")
    expected = [",".join(a for a, _, group in rows if group == index) for index in range(4)]
    assert joined.to_strings().tolist() == expected
    stacked = stack_columns([joined, second]).select_optional(np.arange(-1, 4 + len(rows)))
    assert stacked.to_strings().tolist() == ["", *expected, *(row[1] for row in rows)]


@given(ROWS)
def test_fields_are_split_at_tabs(rows):
    columns = split_table("".join(f"{a}\t{b}\n" for a, b, _ in rows).encode(), 2)
    assert list(zip(*(column.to_strings() for column in columns), strict=True)) == [
        row[:2] for row in rows
    ]


@given(st.lists(st.integers(0, 10**12 - 1) | st.sampled_from([0, 9, 9999, 10_000, 10**8])))
def test_integers_are_written_in_decimal(values):
    texts = encode_positive_integers(np.array(values, np.int64)).to_strings().tolist()
    assert texts == [str(value or "") for value in values]


@given(st.lists(st.text("abé", max_size=3)), st.text("abé", min_size=1, max_size=3))
def test_equals_compares_whole_cells(cells, text):
    assert TextColumn.from_strings(cells).equals(text).tolist() == [cell == text for cell in cells]
