"""The contributions, sentences and alignment columns of the scored results."""

from collections import defaultdict
from itertools import chain
from typing import Any

import numpy as np

from mislens import progress
from mislens.arrays import select_rows
from mislens.biology.residues import LETTERS
from mislens.explanation.facts import Column, tabulate_facts
from mislens.explanation.indexing import IndexedValues, concatenate_chunks, index_values
from mislens.explanation.reasons import list_model_reasons
from mislens.features.catalogue import CONTEXT_REASONS, REASONS
from mislens.features.matrix import iterate_evidence
from mislens.prediction.predictions import Predictions
from mislens.prediction.resources import Resources
from mislens.report.encoding import encode_integers

_LOG_ODDS_UNIT = 0.001


def build_reason_table(resources: Resources, predictions: Predictions) -> dict[str, Any]:
    """Return the page's `reasons`, whose matrices have a row for each scored prediction."""
    reasons = list_model_reasons(resources.predictor.scorer)
    reason_index = [list(REASONS).index(reason) for reason in reasons]
    log_odds = np.column_stack([predictions.baseline, predictions.contributions[:, reason_index]])
    log_odds = log_odds[predictions.is_scored]
    substitutions = select_rows(predictions.substitutions, predictions.is_scored)
    sentences: dict[str, list[IndexedValues[str]]] = {reason: [] for reason in reasons}
    columns: dict[str, list[IndexedValues[Column]]] = defaultdict(list)
    start = 0
    for evidence in iterate_evidence(resources.reference.proteins, substitutions):
        end = start + len(evidence.site_index)
        facts = tabulate_facts(evidence, select_rows(substitutions, slice(start, end)), reasons)
        for reason in reasons:
            sentences[reason].append(facts.sentences_by_reason[reason])
        for group, group_columns in facts.columns_by_group.items():
            columns[group].append(group_columns)
        start = end
        progress.show_progress(f"{end:,} of {len(log_odds):,} explained")
    sentence_tables, sentence_indexes = [], []
    for texts, text_index in map(concatenate_chunks, sentences.values()):
        distinct_texts, distinct_index = index_values(texts)
        sentence_tables.append(distinct_texts)
        sentence_indexes.append(np.array(distinct_index, np.int32)[text_index])
    column_tables, column_indexes = [], []
    for group, chunks in columns.items():
        distinct_columns, column_index = concatenate_chunks(chunks)
        column_tables.append(_encode_columns(group, distinct_columns))
        column_indexes.append(column_index)
    residue_pairs = zip(substitutions.ref.tolist(), substitutions.alt.tolist(), strict=True)
    return {
        "definitions": [
            {"name": reason, "description": REASONS[reason], "isContext": reason in CONTEXT_REASONS}
            for reason in reasons
        ],
        "logOddsUnit": _LOG_ODDS_UNIT,
        "logOdds": encode_integers(np.rint(log_odds / _LOG_ODDS_UNIT).astype(np.int32)),
        "sentences": sentence_tables,
        "sentenceIndexes": encode_integers(np.array(sentence_indexes, np.int32).T),
        "columns": column_tables,
        "columnIndexes": encode_integers(np.array(column_indexes, np.int32).T),
        "residuePairs": [LETTERS[ref] + LETTERS[alt] for ref, alt in residue_pairs],
    }


def _encode_columns(group: str, columns: list[Column]) -> dict[str, Any]:
    """Flatten the shares. Column i has the `residues` and `percents` from `starts[i]` on."""
    shares = [column.shares for column in columns]
    values = np.fromiter(chain.from_iterable(map(dict.values, shares)), np.float64)
    return {
        "group": group,
        "depths": [column.depth for column in columns],
        "starts": encode_integers(np.cumsum([0, *map(len, shares)])),
        "residues": "".join(chain.from_iterable(shares)),
        "percents": encode_integers(np.rint(100 * values).astype(np.uint8)),
    }
