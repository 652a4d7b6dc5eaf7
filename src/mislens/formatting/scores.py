"""Formatting the score columns, which INFO and every table share."""

from functools import cache
from typing import NamedTuple

import numpy as np

from mislens.arrays import FloatArray
from mislens.features.catalogue import CONTEXT_REASONS, REASONS
from mislens.prediction.predictions import CLASSES, Predictions
from mislens.scoring import acmg
from mislens.scoring.scorer import DECIMALS
from mislens.text_columns import (
    TextColumn,
    concatenate_cells,
    encode_unique,
    get_digit_groups,
)
from mislens.variants.flags import format_flags

_TOP_REASON_COUNT = 3

# The last row of each table is the text for index -1, a missing value.
_CLASS_TEXTS = TextColumn.from_strings([*CLASSES, ""])
_LEVEL_TEXTS = TextColumn.from_strings([*acmg.LEVELS, ""])
_CONTEXT_REASON_INDEXES = list(map(list(REASONS).index, CONTEXT_REASONS))
_FIRST_REASON_TEXTS = TextColumn.from_strings(REASONS)
_LATER_REASON_TEXTS = TextColumn.from_strings(f"&{name}" for name in REASONS)


class ScoreColumns(NamedTuple):
    """The subfields from MisLens_score to MisLens_flags, by entry. A missing value is empty."""

    score: TextColumn
    svm: TextColumn
    nn: TextColumn
    sift: TextColumn
    verdict: TextColumn
    level: TextColumn
    top: TextColumn
    flags: TextColumn


def encode_scores(entries: Predictions) -> ScoreColumns:
    top_reasons = _encode_top_reasons(entries.contributions.compress(entries.is_scored, axis=0))
    return ScoreColumns(
        score=encode_probabilities(entries.score),
        svm=encode_probabilities(entries.svm),
        nn=encode_probabilities(entries.nn),
        sift=encode_probabilities(entries.sift),
        verdict=_CLASS_TEXTS[entries.class_index],
        level=_LEVEL_TEXTS[entries.level_index],
        top=top_reasons.scatter_rows(entries.is_scored, len(entries)),
        flags=encode_unique(entries.changes.flags, format_flags),
    )


def encode_probabilities(values: FloatArray) -> TextColumn:
    """Format with DECIMALS decimals, and NaN as an empty cell."""
    steps = np.rint(values * 10**DECIMALS)
    return _get_probability_texts()[np.where(np.isnan(steps), -1, steps).astype(np.intp)]


@cache
def _get_probability_texts() -> TextColumn:
    """Return 0.0000 to 1.0000, and then an empty cell."""
    rows = np.empty((10**DECIMALS + 2, 2 + DECIMALS), np.uint8)
    rows[:, :2] = list(b"0.")
    rows[:-2, 2:] = get_digit_groups().view(np.uint8).reshape(-1, DECIMALS)
    rows[-2] = list(b"1." + b"0" * DECIMALS)
    length = np.append(np.full(len(rows) - 1, rows.shape[1]), 0)
    return TextColumn.from_bytes(rows.ravel(), np.arange(len(rows)) * rows.shape[1], length)


def _encode_top_reasons(contributions: FloatArray) -> TextColumn:
    magnitudes = np.abs(contributions, order="C")
    magnitudes[:, _CONTEXT_REASON_INDEXES] = -1
    row_start = len(REASONS) * np.arange(len(contributions))
    reason_index = np.empty((_TOP_REASON_COUNT, len(contributions)), np.intp)
    for index in reason_index:
        magnitudes.argmax(axis=1, out=index)
        magnitudes.ravel()[row_start + index] = -1
    hundredths = np.rint(100 * contributions.take(row_start + reason_index)).astype(np.intp)
    lowest, highest = int(hundredths.min(initial=0)), int(hundredths.max(initial=0))
    values = TextColumn.from_strings(map(_format_hundredths, range(lowest, highest + 1)))
    cells = []
    for rank, index in enumerate(reason_index):
        reasons = _LATER_REASON_TEXTS if rank else _FIRST_REASON_TEXTS
        cells += [reasons[index], values[hundredths[rank] - lowest]]
    return concatenate_cells(cells)


@cache
def _format_hundredths(value: int) -> str:
    return f":{value / 100:+.2f}"
