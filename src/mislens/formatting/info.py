"""Formatting allele predictions as INFO fields."""

import math
from collections import defaultdict

import numpy as np

from mislens.arrays import IntArray, find_run_starts, select_rows
from mislens.formatting.entries import encode_entries
from mislens.formatting.fields import ALLELE_FIELDS, ENTRY_KEY
from mislens.formatting.scores import encode_scores
from mislens.prediction.predictions import AllelePredictions
from mislens.prediction.resources import Resources
from mislens.text_columns import (
    Cells,
    TextColumn,
    concatenate_cells,
    encode_unique,
    join_rows,
    repeat_where,
)
from mislens.variants.alleles import Alleles
from mislens.variants.flags import Flag, format_flags

type InfoValues = dict[str, list[float | str | None]]


class InfoFormatter:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    def format_info(
        self, alleles: Alleles, predictions: AllelePredictions
    ) -> tuple[IntArray, TextColumn]:
        """Return the indexes of the annotated records, and their INFO text with a leading ";"."""
        columns, entry_texts = self._encode_columns(alleles, predictions)
        reported = select_rows(alleles, predictions.allele_index)
        starts = find_run_starts(reported.record_index)
        record_index = reported.record_index[starts]
        if reported.alt_count.max(initial=1) > 1:
            columns = _list_by_alt(columns, reported, starts)
        entry_record_index = alleles.record_index[predictions.entries.changes.allele_index]
        columns[ENTRY_KEY] = join_rows(
            entry_texts, np.searchsorted(record_index, entry_record_index), len(starts), ","
        )
        cells: Cells = []
        for key, column in columns.items():
            cells += [repeat_where(f";{key}=", column.length > 0), column]
        return record_index, concatenate_cells(cells)

    def collect_values(
        self, alleles: Alleles, predictions: AllelePredictions
    ) -> dict[int, InfoValues]:
        """Return the values of `format_info` by record index and key, typed; None if missing."""
        text_columns, entry_texts = self._encode_columns(alleles, predictions)
        entries = predictions.entries
        numeric_columns = {
            "MISLENS_SCORE": entries.score,
            "MISLENS_SVM": entries.svm,
            "MISLENS_NN": entries.nn,
        }
        records: dict[int, InfoValues] = defaultdict(dict)
        reported = select_rows(alleles, predictions.allele_index)
        for key, texts in text_columns.items():
            rows = np.flatnonzero(texts.length)
            values = (
                predictions.get_headline_values(numeric_columns[key], math.nan)[rows]
                if key in numeric_columns
                else texts[rows].to_strings()
            )
            columns = (column.tolist() for column in (*select_rows(reported, rows)[:3], values))
            for record_index, alt_number, alt_count, value in zip(*columns, strict=True):
                if key not in records[record_index]:
                    records[record_index][key] = [None] * alt_count
                records[record_index][key][alt_number - 1] = value
        record_indexes = alleles.record_index[entries.changes.allele_index].tolist()
        for record_index, text in zip(record_indexes, entry_texts.to_strings(), strict=True):
            records[record_index].setdefault(ENTRY_KEY, []).append(text)
        return dict(records)

    def _encode_columns(
        self, alleles: Alleles, predictions: AllelePredictions
    ) -> tuple[dict[str, TextColumn], TextColumn]:
        """Format ALLELE_FIELDS for each reported allele, and the text of each entry."""
        entries, headline_index = predictions.entries, predictions.entry_index
        scores = encode_scores(entries)
        known = self._resources.known.encode_matches(entries.known, len(entries))
        columns = [
            *(
                column.select_optional(headline_index)
                for column in (*scores[:3], scores.verdict, scores.level, scores.top)
            ),
            encode_unique(predictions.flags, format_flags),
            known.select_optional(_select_known_entries(predictions)),
        ]
        entry_texts = encode_entries(self._resources.reference, alleles, entries, scores, known)
        return dict(zip(ALLELE_FIELDS, columns, strict=True)), entry_texts


def _select_known_entries(predictions: AllelePredictions) -> IntArray:
    """Return the entry of each allele whose known variants are the allele's, or NO_ENTRY.

    That is the headline, unless it has none and an overlapping gene or frame has some.
    """
    entries, entry_index = predictions.entries, predictions.entry_index.copy()
    matched_index = entries.known.change_index[::-1]  # the last assignment wins
    partial_joint = Flag.JOINT_CHANGE | Flag.SAME_CODON
    matched_index = matched_index[
        entries.changes.flags[matched_index] & partial_joint != partial_joint
    ]
    for index in (matched_index, matched_index[entries.is_headline[matched_index]]):
        entry_index[
            np.searchsorted(predictions.allele_index, entries.changes.allele_index[index])
        ] = index
    return entry_index


def _list_by_alt(
    columns: dict[str, TextColumn], alleles: Alleles, starts: IntArray
) -> dict[str, TextColumn]:
    """Turn columns by allele into Number=A lists by record, empty if no ALT has a value.

    `starts` has the first allele of each record.
    """
    alt_count = alleles.alt_count[starts]
    group_index = np.repeat(np.arange(len(starts)), alt_count)
    first_slot = np.cumsum(alt_count) - alt_count
    slot_index = np.repeat(first_slot, np.diff(starts, append=len(alleles.alt_number)))
    slot_index += alleles.alt_number - 1
    lists = {}
    for key, column in columns.items():
        slots = column.scatter_rows(slot_index, len(group_index)).fill_empty(".")
        value_mask = np.add.reduceat(column.length, starts) > 0
        lists[key] = join_rows(slots, group_index, len(starts), ",").keep_where(value_mask)
    return lists
