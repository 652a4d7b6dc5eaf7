"""Columns of variable-length UTF-8 text, assembled in numpy buffers without holding the GIL."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import accumulate

import numpy as np

from mislens.arrays import (
    Array,
    BoolArray,
    ByteArray,
    IntArray,
    find_run_starts,
    sort_unique,
    view_windows,
)

# Cells are copied in fixed-width pieces, which may overrun a short cell by this many bytes.
_SLACK = 64
_PADDING = np.zeros(_SLACK, np.uint8)
# numpy copies items of these types in two thirds of the time of raw bytes.
_DTYPE_BY_WIDTH = {1: "u1", 2: "u2", 4: "u4", 8: "u8", 16: "c16"}


class TextColumn:
    """Cell i is `buffer[start[i] : start[i] + length[i]]`. `buffer` ends in _SLACK unused bytes."""

    def __init__(self, buffer: ByteArray, start: IntArray, length: IntArray) -> None:
        self.buffer, self.start, self.length = buffer, start, length

    @classmethod
    def from_bytes(cls, data: bytes | ByteArray, start: IntArray, length: IntArray) -> TextColumn:
        """Copy `data`, and select a range of it for each cell."""
        return cls(np.concatenate([np.frombuffer(data, np.uint8), _PADDING]), start, length)

    @classmethod
    def from_strings(cls, strings: Iterable[str]) -> TextColumn:
        cells = list(map(str.encode, strings))
        length = np.fromiter(map(len, cells), np.intp, len(cells))
        return cls.from_bytes(b"".join(cells), np.cumsum(length) - length, length)

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Array | slice | tuple[int, slice]) -> TextColumn:
        return TextColumn(self.buffer, self.start[rows], self.length[rows])

    def keep_where(self, row_mask: BoolArray) -> TextColumn:
        """Return a column in which the cells outside `row_mask` are empty."""
        return TextColumn(self.buffer, self.start, self.length * row_mask)

    def select_optional(self, rows: IntArray) -> TextColumn:
        """Select `rows`, with an empty cell for index -1."""
        return TextColumn(self.buffer, np.append(self.start, 0), np.append(self.length, 0))[rows]

    def scatter_rows(self, rows: IntArray | BoolArray, row_count: int) -> TextColumn:
        """Return `row_count` cells: these at `rows`, and empty ones elsewhere."""
        start, length = np.zeros((2, row_count), np.intp)
        start[rows], length[rows] = self.start, self.length
        return TextColumn(self.buffer, start, length)

    def truncate_at(self, delimiter: str) -> TextColumn:
        """Cut each cell before its first `delimiter`, an ASCII character."""
        offsets = np.append(np.flatnonzero(self.buffer == ord(delimiter)), len(self.buffer))
        distance = offsets[np.searchsorted(offsets, self.start)] - self.start
        return TextColumn(self.buffer, self.start, np.minimum(self.length, distance))

    def equals(self, text: str) -> BoolArray:
        """Return whether each cell is `text`, which has 1 to _SLACK bytes."""
        expected = np.frombuffer(text.encode(), np.uint8)
        prefixes = view_windows(self.buffer, len(expected))[self.start]
        return (self.length == len(expected)) & (prefixes == expected).all(axis=1)

    def fill_empty(self, text: str) -> TextColumn:
        if self.length.all():
            return self
        filler, empty_mask = _encode_constant(text), self.length == 0
        return TextColumn(
            np.concatenate([self.buffer, filler.buffer]),
            np.where(empty_mask, len(self.buffer), self.start),
            np.where(empty_mask, filler.length, self.length),
        )

    def to_bytes(self) -> bytes:
        """Concatenate all cells."""
        return self.compact_buffer().buffer[:-_SLACK].tobytes()

    def to_byte_strings(self) -> list[bytes]:
        data = self.buffer.tobytes()
        bounds = zip(self.start.tolist(), (self.start + self.length).tolist(), strict=True)
        return [data[start:end] for start, end in bounds]

    def to_strings(self) -> Array:
        """Return an object array of `str`."""
        return np.fromiter(map(bytes.decode, self.to_byte_strings()), object, len(self))

    def compact_buffer(self) -> TextColumn:
        """Return a copy whose cells are adjacent and in order."""
        start = np.cumsum(self.length) - self.length
        buffer = np.empty(self.length.sum() + _SLACK, np.uint8)
        _copy_cells(self, buffer, start)
        return TextColumn(buffer, start, self.length)


type Cells = list[TextColumn | str]


def concatenate_cells(cells: Sequence[TextColumn | str]) -> TextColumn:
    """Concatenate the columns row by row. A string, of at most _SLACK bytes, is in every row."""
    columns = [
        _encode_constant(cell) if isinstance(cell, str) else cell for cell in cells if cell != ""
    ]
    row_count = next(len(cell) for cell in cells if not isinstance(cell, str))
    length = np.zeros(row_count, np.intp)
    for column in columns:
        length += column.length
    start = np.cumsum(length + _SLACK) - length - _SLACK
    buffer = np.empty(length.sum() + (row_count + 1) * _SLACK, np.uint8)
    position = start.copy()
    for column in columns if row_count else ():
        _copy_cells(column, buffer, position)
        position += column.length
    return TextColumn(buffer, start, length)


def separate_cells(separator: str, columns: Iterable[TextColumn | Cells]) -> Cells:
    """Return the cells that concatenate to `columns` joined by `separator`."""
    cells: Cells = []
    for column in columns:
        cells += [separator, *column] if isinstance(column, list) else [separator, column]
    return cells[1:]


def join_rows(
    column: TextColumn, group_index: IntArray, group_count: int, separator: str
) -> TextColumn:
    """Join the cells of each group with the ASCII `separator`. `group_index` must be sorted."""
    first_index = find_run_starts(group_index)
    row_index = first_index.copy()
    if len(first_index) < len(column):
        # Only the groups of several rows are copied. Their text is appended as new rows.
        group_size = np.diff(first_index, append=len(column))
        joined_mask = group_size > 1
        rows = np.flatnonzero(joined_mask.repeat(group_size))
        items = concatenate_cells([column[rows], separator]).compact_buffer()
        item_index = find_run_starts(group_index[rows])
        length = np.add.reduceat(items.length, item_index) - len(separator)
        row_index[joined_mask] = len(column) + np.arange(len(item_index))
        column = stack_columns([column, TextColumn(items.buffer, items.start[item_index], length)])
    return column[row_index].scatter_rows(group_index[first_index], group_count)


def stack_columns(columns: Sequence[TextColumn]) -> TextColumn:
    """Return the rows of each column in turn."""
    offsets = accumulate((len(column.buffer) for column in columns), initial=0)
    return TextColumn(
        np.concatenate([column.buffer for column in columns]),
        np.concatenate(
            [column.start + offset for column, offset in zip(columns, offsets, strict=False)]
        ),
        np.concatenate([column.length for column in columns]),
    )


def split_table(text: bytes | memoryview, field_count: int) -> list[TextColumn]:
    """Return a column for each field of `text`. Every field ends in a tab or a line feed."""
    data = np.frombuffer(text, np.uint8)
    end = np.flatnonzero((data == ord("\t")) | (data == ord("\n")))
    length = np.diff(end, prepend=-1) - 1
    cells = TextColumn.from_bytes(data, end - length, length)
    return [cells[field::field_count] for field in range(field_count)]


def repeat_where(text: str, row_mask: BoolArray) -> TextColumn:
    """Return a column with `text` in the rows of `row_mask`, and empty cells in the others."""
    constant = _encode_constant(text)
    return TextColumn(constant.buffer, np.zeros(len(row_mask), np.intp), constant.length * row_mask)


def encode_unique(values: IntArray, format_value: Callable[[int], str]) -> TextColumn:
    """Format every element, calling `format_value` once for each unique value."""
    unique_values = sort_unique(values)
    unique_index = np.searchsorted(unique_values, values)
    return TextColumn.from_strings(map(format_value, unique_values.tolist()))[unique_index]


def encode_positive_integers(values: IntArray) -> TextColumn:
    """Format integers below 10**12 in decimal, and 0 as an empty cell."""
    group_count = (len(str(values.max(initial=0))) + 3) // 4
    digits = np.empty((len(values), group_count), np.uint32)
    for group in range(group_count):
        digits[:, -1 - group] = get_digit_groups().take(values // 10_000**group % 10_000)
    length = np.searchsorted(10 ** np.arange(12), values, "right")
    end = np.arange(1, len(values) + 1) * 4 * group_count
    return TextColumn.from_bytes(digits.view(np.uint8).ravel(), end - length, length)


@cache
def get_digit_groups() -> Array:
    """Return the ASCII digits of 0000 to 9999, each as one uint32."""
    digits = np.indices((10,) * 4, np.uint8).reshape(4, -1).T + np.uint8(ord("0"))
    return np.ascontiguousarray(digits).view(np.uint32).ravel()


@cache
def _encode_constant(text: str) -> TextColumn:
    return TextColumn.from_strings([text])


def _copy_cells(column: TextColumn, target: ByteArray, target_start: IntArray) -> None:
    """Copy the cells in row order. Up to _SLACK bytes after each cell are overwritten too.

    A column of one short cell is broadcast.
    """
    source_start, length = column.start, column.length
    if not (width := min(int(length.max(initial=0)), _SLACK)):
        return
    width = 1 << (width - 1).bit_length()
    if 2 * np.count_nonzero(length) < len(length):  # an empty cell costs as much as any other
        rows = np.flatnonzero(length)
        source_start, target_start, length = source_start[rows], target_start[rows], length[rows]
    _view_items(target, width)[target_start] = _view_items(column.buffer, width)[source_start]
    # The first `width` bytes of each cell are done. The next piece never passes the cell's end.
    while (rows := np.flatnonzero(length > width)).size:
        source_start, target_start, length = source_start[rows], target_start[rows], length[rows]
        offset = np.minimum(length - width, width)
        pieces = _view_items(column.buffer, width)[source_start + offset]
        _view_items(target, width)[target_start + offset] = pieces
        width *= 2


def _view_items(buffer: ByteArray, width: int) -> Array:
    """Return a view in which item i is the `width` bytes from offset i."""
    dtype = _DTYPE_BY_WIDTH.get(width, f"V{width}")
    return np.ndarray((len(buffer) - width + 1,), dtype, buffer.data, strides=(1,))
