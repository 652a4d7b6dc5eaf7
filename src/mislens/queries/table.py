"""Scoring a file of variants into a TSV."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from mislens import progress
from mislens.arrays import BoolArray, IntArray
from mislens.io.output import OutputFile
from mislens.io.tables import escape_cell
from mislens.io.text import read_lines
from mislens.parallel import WorkerPool
from mislens.prediction.predictions import NO_CLASS, select_entries
from mislens.prediction.resources import Resources
from mislens.queries.assemblies import ListAssembly, detect_query_assembly
from mislens.queries.query_types import CompoundQuery, Query
from mislens.queries.results import COLUMNS, QueryPredictor, iterate_chunks
from mislens.queries.variant_lists import read_variants
from mislens.text_columns import TextColumn, concatenate_cells, separate_cells, stack_columns
from mislens.variants.flags import Flag

log = logging.getLogger(__name__)


class QueryRouter(Protocol):
    """Directs the queries for a user's custom proteins to their own reference."""

    @property
    def resources(self) -> Resources: ...

    def route_query(self, query: Query) -> tuple[bool, Query]: ...


def score_file(
    resources: Resources,
    source: Path | None,
    output: Path | None,
    sift_agrees: bool,
    workers: WorkerPool,
    router: QueryRouter | None = None,
) -> None:
    """Write a row for each variant of `source`. None stands for the standard streams."""
    source_name = str(source or "standard input")
    inputs, queries = read_variants(read_lines(source), source_name)
    predictor_index = np.zeros(len(queries), np.intp)
    if router:
        for row, query in enumerate(queries):
            predictor_index[row], queries[row] = _route_query(router, query)
    assembly = detect_query_assembly(resources, queries, source_name)
    predictors = [QueryPredictor(resources, assembly)]
    if router:
        predictors.append(
            QueryPredictor(
                router.resources,
                ListAssembly(router.resources.reference.assemblies[0]),
                is_custom=True,
            )
        )
    line_end = "\t".join(["", *predictors[0].provenance]).encode() + b"\n"

    def format_chunk(chunk: slice) -> tuple[bytes, int, int]:
        rows = _predict_rows(predictors, predictor_index[chunk], inputs[chunk], queries[chunk])
        lines = (rows.lines[rows.sift_agrees] if sift_agrees else rows.lines).to_byte_strings()
        return line_end.join([*lines, b""]), int(rows.is_scored.sum()), len(lines)

    scored_count = row_count = 0
    output_file = OutputFile(output)
    with output_file.open():
        output_file.write("\t".join(COLUMNS).encode() + b"\n")
        for text, chunk_scored_count, line_count in workers.map_ordered(
            format_chunk, iterate_chunks(len(queries))
        ):
            output_file.write(text)
            scored_count, row_count = scored_count + chunk_scored_count, row_count + line_count
            progress.show_progress(f"{scored_count:,} of {len(queries):,} scored")
    suffix = f", and SIFT agrees with {row_count:,}" if sift_agrees else ""
    log.info("scored %s of %s variants%s", f"{scored_count:,}", f"{len(queries):,}", suffix)


class _Rows(NamedTuple):
    lines: TextColumn  # without the provenance columns
    is_scored: BoolArray
    sift_agrees: BoolArray


def _route_query(router: QueryRouter, query: Query) -> tuple[bool, Query]:
    if not isinstance(query, CompoundQuery):
        return router.route_query(query)
    is_custom, primary = router.route_query(query.primary)
    return is_custom, query._replace(primary=primary)  # type: ignore[arg-type]


def _predict_rows(
    predictors: Sequence[QueryPredictor],
    predictor_index: IntArray,
    inputs: Sequence[str],
    queries: Sequence[Query],
) -> _Rows:
    """Predict each query with its own predictor, and merge the rows in the queries' order."""
    parts = []
    is_scored, sift_agrees = np.zeros((2, len(queries)), bool)
    for index, predictor in enumerate(predictors):
        if rows := np.flatnonzero(predictor_index == index).tolist():
            predictions = predictor.predict_queries([queries[row] for row in rows])
            texts = TextColumn.from_strings([escape_cell(inputs[row]) for row in rows])
            parts.append(
                concatenate_cells(
                    separate_cells("\t", [texts, *predictor.encode_columns(predictions)])
                )
            )
            entries, entry_index = predictions.entries, predictions.entry_index
            agrees_mask = (entries.class_index != NO_CLASS) & ~np.isnan(entries.sift)
            agrees_mask &= entries.changes.flags & Flag.SIFT_DISAGREES == 0
            is_scored[rows] = select_entries(entries.is_scored, entry_index, False)
            sift_agrees[rows] = select_entries(agrees_mask, entry_index, False)
    order = np.argsort(np.argsort(predictor_index, kind="stable"))
    return _Rows(stack_columns(parts)[order], is_scored, sift_agrees)
