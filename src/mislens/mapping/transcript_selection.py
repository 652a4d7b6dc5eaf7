"""Which transcripts get an entry, in what order, and which entry is an allele's headline."""

import re
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np

from mislens.arrays import BoolArray, FloatArray, IntArray, find_run_starts
from mislens.errors import InputError
from mislens.io.text import read_lines
from mislens.mapping.protein_changes import ProteinChanges
from mislens.reference.source_codons import NO_SOURCE
from mislens.reference.transcript_properties import TranscriptFlag
from mislens.reference.transcripts import Transcripts, strip_version
from mislens.variants.flags import Flag

ALL_TRANSCRIPTS = "all"

_TOKEN_PATTERN = re.compile(r"[\w.-]+")
_ID_PATTERN = re.compile(r"(?i)(ENS[TP]|[NX][MP]_)\d")


@dataclass(frozen=True)
class TranscriptSelection:
    """The value of `--transcripts`. The default selects the MANE transcripts."""

    listed: tuple[int, ...] = ()  # transcript indexes that outrank all others, the best first
    include_all: bool = False

    @cached_property
    def listed_index(self) -> IntArray:
        """Return the listed transcript indexes, sorted."""
        return np.sort(np.array(self.listed, np.int64))

    def get_list_position(self, transcript_index: IntArray) -> IntArray:
        """Return each transcript's 0-based position in `listed`, or `len(listed)`."""
        sorted_index = np.searchsorted(self.listed_index, transcript_index)
        listed_mask = sorted_index < np.searchsorted(self.listed_index, transcript_index, "right")
        return self._sorted_positions[np.where(listed_mask, sorted_index, -1)]

    @cached_property
    def _sorted_positions(self) -> IntArray:
        return np.append(np.argsort(self.listed, kind="stable"), len(self.listed))


DEFAULT_SELECTION = TranscriptSelection()


def read_transcript_selection(
    value: str | PathLike[str] | None, transcripts: Transcripts
) -> TranscriptSelection:
    """Parse "all", or read a file with Ensembl or RefSeq transcript ids in any column.

    Lines before the first id are a header. Raise `InputError` for a later line without an id, and
    for an id that `transcripts` lacks.
    """
    if value is None or value == ALL_TRANSCRIPTS:
        return TranscriptSelection(include_all=value is not None)
    path = Path(value)
    listed: list[int] = []
    for line_number, line in enumerate(read_lines(path), 1):
        if not (tokens := _TOKEN_PATTERN.findall(line.partition("#")[0])):
            continue
        matches = {token: _find_by_id(token.upper(), transcripts) for token in tokens}
        if not any(matches.values()):
            if unknown_id := next(filter(_ID_PATTERN.match, tokens), None):
                raise InputError(path, f"the reference has no transcript {unknown_id}", line_number)
            if listed:
                raise InputError(path, "expected an Ensembl or RefSeq transcript id", line_number)
        listed += [index for indexes in matches.values() for index in indexes]
    if not listed:
        raise InputError(path, "no line has an Ensembl or RefSeq transcript id")
    return TranscriptSelection(tuple(dict.fromkeys(listed)))


def _find_by_id(identifier: str, transcripts: Transcripts) -> list[int]:
    """Return the transcripts with any version of `identifier`.

    Its own version is first. Ensembl 75's numbering is next, since its ids have no versions.
    """
    ids_by_index = {}
    for index in transcripts.find_isoforms(identifier):
        names = transcripts.get_names(index)
        for own_id in (names.transcript, names.protein, names.refseq_mrna, names.refseq_protein):
            if strip_version(own_id).upper() == strip_version(identifier):
                ids_by_index[index] = own_id.upper()
    return sorted(
        ids_by_index,
        key=lambda index: (ids_by_index[index] != identifier, "." in ids_by_index[index]),
    )


def select_entries(
    changes: ProteinChanges,
    score: FloatArray,
    transcripts: Transcripts,
    selection: TranscriptSelection,
) -> tuple[IntArray, BoolArray]:
    """Return the rows of `changes` to write, by allele and rank, and which are headlines.

    `score` is NaN for an unscored row. An allele's headline is its highest-scoring codon, on that
    codon's top-ranked transcript. A codon that a MANE transcript reads outranks all others. A joint
    change that only some carriers have is never a headline, so an allele may have none.
    """
    allele_index, transcript_index = changes.allele_index, changes.transcript_index
    list_position = selection.get_list_position(transcript_index)
    listed_mask = list_position < len(selection.listed)
    rank = np.where(listed_mask, list_position, list_position + transcripts.rank[transcript_index])
    rows = np.argsort(allele_index << 32 | rank, kind="stable")
    starts = find_run_starts(allele_index[rows])
    partial_joint = Flag.JOINT_CHANGE | Flag.SAME_CODON
    headline_mask = changes.flags[rows] & partial_joint != partial_joint
    if len(starts) == len(rows):
        return rows, headline_mask

    source = transcripts.get_source_codon(changes.codon_index[rows])
    source_transcript = transcripts.get_transcript_index(np.maximum(source, 0))
    primary_mask = transcripts.has_flags(source_transcript, TranscriptFlag.PRIMARY)
    tier = (source != NO_SOURCE) * (1 + primary_mask)
    # A score is in [0, 1], so it orders the codons of one tier. Ties go to the first row.
    priority = np.where(headline_mask, 2 * tier + np.nan_to_num(score[rows], nan=-0.5), -1)
    row_count = np.diff(starts, append=len(rows))
    best_index = np.flatnonzero(
        priority == np.repeat(np.maximum.reduceat(priority, starts), row_count)
    )
    best_index = best_index[find_run_starts(allele_index[rows[best_index]])]
    headline_mask &= np.arange(len(rows)) == np.repeat(best_index, row_count)

    transcript_index = transcript_index[rows]
    flags = TranscriptFlag.COMPLETE if selection.include_all else TranscriptFlag.PRIMARY
    keep_mask = listed_mask[rows] | transcripts.has_flags(transcript_index, flags)
    for leading_index in (starts, best_index):
        keep_mask |= transcript_index == np.repeat(transcript_index[leading_index], row_count)
    return rows[keep_mask], headline_mask[keep_mask]
