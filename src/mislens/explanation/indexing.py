"""Dictionary encoding of columns in which values repeat."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from mislens.arrays import IntArray


class IndexedValues[Value](NamedTuple):
    """A value per row, as an index into `values`."""

    values: list[Value]
    value_index: IntArray

    def expand_rows(self) -> list[Value]:
        return list(map(self.values.__getitem__, self.value_index.tolist()))


def index_values[Value: Hashable](values: Iterable[Value]) -> tuple[list[Value], list[int]]:
    """Return the distinct values in order of appearance, and the index of each value among them."""
    index_by_value: dict[Value, int] = defaultdict(count().__next__)
    indexes = list(map(index_by_value.__getitem__, values))
    return list(index_by_value), indexes


def concatenate_chunks[Value](chunks: Sequence[IndexedValues[Value]]) -> IndexedValues[Value]:
    """Join the rows of `chunks`. A value that several chunks have is repeated in `values`."""
    values: list[Value] = []
    indexes: list[IntArray] = [np.zeros(0, np.intp)]
    for chunk in chunks:
        indexes.append(chunk.value_index + len(values))
        values += chunk.values
    return IndexedValues(values, np.concatenate(indexes))
