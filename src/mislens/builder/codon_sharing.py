"""Finding the transcripts that read the same genomic codon."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mislens.arrays import (
    Array,
    BoolArray,
    IntArray,
    expand_ranges,
    find_run_starts,
    merge_intervals,
    sort_unique,
)
from mislens.biology import genome
from mislens.reference.exons import Exons
from mislens.reference.source_codons import NO_SOURCE, SourceCodons
from mislens.reference.transcript_properties import TranscriptFlag

# Bounds memory: overlapping transcripts are compared in chunks of about this many bases.
_CHUNK_BASE_COUNT = 3_000_000
_LOCUS_BITS = 37
_RESIDUE, _START, _STOP = range(3)


class SharedCodons(NamedTuple):
    sources: SourceCodons
    alternative_exons: dict[str, IntArray]  # by assembly, in the layout that `Isoforms` documents


class _Chunk(NamedTuple):
    """One row for each codon of some transcripts, which are in rank order."""

    transcript_index: IntArray
    codon_index: IntArray
    loci: IntArray  # shape (codon, 3), in reading order


def find_shared_codons(
    exons_by_assembly: Mapping[str, Exons], properties: Array, sequence_count: int
) -> SharedCodons:
    """Find each codon's source, and the top-ranked isoform of each codon that only isoforms place.

    Transcripts below `sequence_count` have evidence, and must outrank all others. One that is on
    several assemblies takes its sources from the first, so that its scores are the same on all.
    """
    first_codon = np.concatenate([[0], np.cumsum(properties["codon_count"], dtype=np.int64)])
    # By default a codon is its own source, or has none. This holds for codons without loci.
    default_starts = sort_unique(np.concatenate([[0], first_codon[:-1], first_codon[1:] - 1]))
    own_mask = default_starts < first_codon[sequence_count]
    runs = [np.stack([default_starts, np.where(own_mask, default_starts, NO_SOURCE)])]
    resolved_mask = np.zeros(len(properties), bool)
    alternative_exons: dict[str, IntArray] = {}
    for assembly, exons in exons_by_assembly.items():
        earlier_sources = _merge_runs(runs)
        intervals: list[IntArray] = [np.zeros((3, 0), np.int64)]
        for chunk in _split_into_chunks(exons, first_codon, properties["rank"]):
            flags = properties["flags"][chunk.transcript_index]
            role = _get_codon_roles(chunk, first_codon, flags)
            top_row = _find_top_rows(chunk.loci, role)
            source = earlier_sources.get_source_codon(chunk.codon_index[top_row])
            new_mask = ~resolved_mask[chunk.transcript_index]
            runs.append(_encode_runs(chunk.codon_index[new_mask], source[new_mask]))
            placed_mask = flags & TranscriptFlag.PLACED.value > 0
            alternative_mask = _find_first_placed(top_row, placed_mask)
            alternative_mask &= chunk.transcript_index >= sequence_count
            # An incomplete isoform is kept only for the codons that may have a missense.
            complete_mask = flags & TranscriptFlag.COMPLETE.value == TranscriptFlag.COMPLETE.value
            alternative_mask &= complete_mask | (role == _RESIDUE)
            intervals.append(
                _merge_loci(chunk.transcript_index[alternative_mask], chunk.loci[alternative_mask])
            )
            resolved_mask[chunk.transcript_index] = True
        start, length, transcript_index = np.hstack(intervals)
        table = np.stack([*genome.split_locus(start), length, transcript_index])
        alternative_exons[assembly] = table[:, np.argsort(start, kind="stable")].astype(np.int32)
        # A placed stop codon continues its transcript's last run unless it starts a run itself.
        runs[0] = _drop_placed_defaults(runs[0], exons)
    return SharedCodons(_merge_runs(runs), alternative_exons)


def select_transcripts(
    shared: SharedCodons, codon_count: IntArray, keep_mask: BoolArray
) -> SharedCodons:
    """Renumber `shared` for the transcripts of `keep_mask`, which include all that it refers to."""
    first_codon = np.cumsum(codon_count, dtype=np.int64) - codon_count
    removed_count = np.cumsum(codon_count * ~keep_mask, dtype=np.int64)
    starts = sort_unique(np.append(first_codon, shared.sources.first_codon))
    transcript_index = np.searchsorted(first_codon, starts, "right") - 1
    runs = np.stack(
        [starts - removed_count[transcript_index], shared.sources.get_source_codon(starts)]
    )
    new_index = np.cumsum(keep_mask, dtype=np.int32) - 1
    return SharedCodons(
        _merge_runs([runs[:, keep_mask[transcript_index]]]),
        {
            assembly: np.vstack([table[:-1], new_index[table[-1]]])
            for assembly, table in shared.alternative_exons.items()
        },
    )


def _drop_placed_defaults(default_runs: IntArray, exons: Exons) -> IntArray:
    """Remove the default runs that start at a codon with loci, except the run at codon 0."""
    _, strand = exons.get_genomic_loci(3 * default_runs[0])
    return default_runs[:, (strand == 0) | (default_runs[0] == 0)]


def _split_into_chunks(exons: Exons, first_codon: IntArray, rank: IntArray) -> Iterator[_Chunk]:
    """Yield the codons of all `exons`, keeping overlapping transcripts in one chunk."""
    if not len(exons.start):
        return
    transcript_index = np.searchsorted(3 * first_codon, exons.first_base, "right") - 1
    first_rows = find_run_starts(transcript_index)
    cluster_start, _ = merge_intervals(
        np.minimum.reduceat(exons.start, first_rows),
        np.maximum.reduceat(exons.start + exons.length, first_rows),
    )
    cluster_index = np.searchsorted(cluster_start, exons.start, "right") - 1
    cumulative_size = np.cumsum(np.bincount(cluster_index, exons.length))
    chunk_index = (cumulative_size // _CHUNK_BASE_COUNT)[cluster_index]
    order = np.lexsort((exons.first_base, rank[transcript_index], chunk_index))
    for start, end in pairwise([*find_run_starts(chunk_index[order]).tolist(), len(order)]):
        rows = order[start:end]
        row_index, base_index = expand_ranges(exons.first_base[rows], exons.length[rows])
        exon_index = rows[row_index]
        loci = exons.get_loci(exon_index, base_index).reshape(-1, 3)
        yield _Chunk(transcript_index[exon_index[::3]], base_index[::3] // 3, loci)


def _get_codon_roles(chunk: _Chunk, first_codon: IntArray, flags: IntArray) -> IntArray:
    start_mask = chunk.codon_index == first_codon[chunk.transcript_index]
    start_mask &= flags & TranscriptFlag.COMPLETE_START.value > 0
    stop_mask = chunk.codon_index + 1 == first_codon[chunk.transcript_index + 1]
    return np.select([start_mask, stop_mask], [_START, _STOP], _RESIDUE)


def _find_top_rows(loci: IntArray, role: IntArray) -> IntArray:
    """Return, for each codon, the first one that has the same loci and the same role.

    Roles matter because an upstream start makes another transcript's start codon an ordinary
    methionine, for which the start codon's evidence does not hold.
    """
    # The steps between the three loci identify the strand and any intron inside the codon.
    first, second, third = loci.T
    shape_index = (second < first).astype(np.int64)
    split_mask = np.abs(third - first) != 2
    steps = ((second - first)[split_mask] << 32) + (third - second)[split_mask]
    shape_index[split_mask] = 2 + np.unique(steps, return_inverse=True)[1]
    key = (4 * shape_index + role) << _LOCUS_BITS | first
    _, first_row, key_index = np.unique(key, return_index=True, return_inverse=True)
    return first_row[key_index]


def _find_first_placed(top_row: IntArray, placed_mask: BoolArray) -> BoolArray:
    """Return which row is the first of its codon that alleles can be mapped to."""
    rows = np.flatnonzero(placed_mask)[::-1]  # the last assignment wins
    first_row = np.full(len(top_row), -1)
    first_row[top_row[rows]] = rows
    mask: BoolArray = first_row[top_row] == np.arange(len(top_row))
    return mask


def _encode_runs(codon_index: IntArray, source: IntArray) -> IntArray:
    """Return shape (2, run): the first codon and the first source of each run."""
    starts = find_run_starts(
        codon_index - np.arange(len(codon_index)),
        source == NO_SOURCE,
        np.where(source == NO_SOURCE, 0, source - codon_index),
    )
    return np.stack([codon_index[starts], source[starts]])


def _merge_runs(runs: list[IntArray]) -> SourceCodons:
    """Sort runs and join those that continue each other. Of equal starts, the last one wins."""
    first_codon, first_source = np.hstack(runs)[:, ::-1]
    first_codon, unique_index = np.unique(first_codon, return_index=True)
    first_source = first_source[unique_index]
    unsourced_mask = first_source == NO_SOURCE
    starts = find_run_starts(
        unsourced_mask, np.where(unsourced_mask, 0, first_source - first_codon)
    )
    return SourceCodons(first_codon[starts].astype(np.int32), first_source[starts].astype(np.int32))


def _merge_loci(transcript_index: IntArray, loci: IntArray) -> IntArray:
    """Return shape (3, interval): the start, length and transcript of each run of loci."""
    keys = sort_unique((transcript_index[:, None] << _LOCUS_BITS | loci).ravel())
    starts = find_run_starts(keys - np.arange(len(keys)))
    transcript_index, start = np.divmod(keys[starts], 1 << _LOCUS_BITS)
    return np.stack([start, np.diff(starts, append=len(keys)), transcript_index])
