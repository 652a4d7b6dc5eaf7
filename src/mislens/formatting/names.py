"""Formatting the identifiers, positions and HGVS names of protein changes, as VEP does."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from mislens.arrays import IntArray, sort_unique
from mislens.mapping.consequences import BaseChange, CodingConsequence
from mislens.mapping.protein_changes import ProteinChanges
from mislens.reference import Reference
from mislens.reference.transcript_properties import TranscriptFlag
from mislens.reference.transcripts import TranscriptNames
from mislens.text_columns import (
    Cells,
    TextColumn,
    concatenate_cells,
    encode_positive_integers,
    repeat_where,
    separate_cells,
    split_table,
)

_COMPLEMENT = str.maketrans("ACGT", "TGCA")


class _ConsequenceParts(NamedTuple):
    """What the names of a change take from its consequence alone."""

    texts: str  # a tab-separated line, in the order of _TEXT_FIELDS
    offsets: tuple[int, ...]  # in the order of _OFFSET_FIELDS


_TEXT_FIELDS = (
    "term",
    "amino_acids",
    "codons",
    "p_head",
    "p_middle",
    "p_tail",
    "c_middle",
    "c_tail",
)
# From the first changed codon: in residues, and then in bases.
_OFFSET_FIELDS = ("last_codon", "first_residue", "last_residue", "first_base", "last_base")


class ChangeNames:
    """Text columns with a row for each change, computed on first use. A missing name is empty.

    `escape_text` is applied to the identifiers that come from the reference.
    """

    def __init__(
        self, changes: ProteinChanges, reference: Reference, escape_text: Callable[[str], str] = str
    ) -> None:
        self._changes, self._transcripts = changes, reference.transcripts
        self.position = self._transcripts.get_protein_position(
            changes.transcript_index, changes.codon_index
        )
        self.unique_transcripts = unique_index = sort_unique(changes.transcript_index)
        self._transcript_row = np.searchsorted(unique_index, changes.transcript_index)
        text = escape_text(self._transcripts.format_names(unique_index))
        fields = TranscriptNames._fields
        columns = split_table(text.encode(), len(fields))
        self._identifiers = dict(zip(fields, columns, strict=True))

        parts = list(map(_split_consequence, changes.consequences))
        columns = split_table("".join([part.texts for part in parts]).encode(), len(_TEXT_FIELDS))
        self._texts = dict(zip(_TEXT_FIELDS, columns, strict=True))
        offsets = np.array([part.offsets for part in parts], np.intp).reshape(
            -1, len(_OFFSET_FIELDS)
        )
        self._offsets = dict(
            zip(_OFFSET_FIELDS, offsets.T[:, changes.consequence_index], strict=True)
        )

    def get_identifier(self, field: str) -> TextColumn:
        """Return a field of `TranscriptNames`."""
        return self._identifiers[field][self._transcript_row]

    def get_unique_identifier(self, field: str, *, with_version: bool = True) -> TextColumn:
        """Return a field of `TranscriptNames`, with a row for each of `unique_transcripts`."""
        column = self._identifiers[field]
        return column if with_version else column.truncate_at(".")

    def expand_transcript_cells(self, cells: Cells) -> TextColumn:
        """Concatenate `cells` once for each of `unique_transcripts`, and expand them to changes."""
        return concatenate_cells(cells)[self._transcript_row]

    def get_consequence_text(self, field: str) -> TextColumn:
        """Return "term", "amino_acids" or "codons" of each `CodingConsequence`."""
        return self._texts[field][self._changes.consequence_index]

    def join_amino_acids_and_codons(self, separator: str, missing: str = "") -> TextColumn:
        """Join both fields once for each consequence, with `missing` for an empty one."""
        columns = [self._texts[field].fill_empty(missing) for field in ("amino_acids", "codons")]
        joined = concatenate_cells(separate_cells(separator, columns))
        return joined[self._changes.consequence_index]

    @property
    def protein_position(self) -> Cells:
        return _format_range(self.position, self.position + self._offsets["last_codon"])

    @property
    def uniprot_position(self) -> Cells:
        """The Swiss-Prot positions, if the changed residues are consecutive there."""
        codon_index, last_offset = self._changes.codon_index, self._offsets["last_codon"]
        first = self._transcripts.get_uniprot_position(codon_index)
        rows = np.flatnonzero(last_offset)
        last = self._transcripts.get_uniprot_position(codon_index[rows] + last_offset[rows])
        first[rows] *= last - first[rows] == last_offset[rows]
        return _format_range(first, first + last_offset)

    @cached_property
    def hgvsp(self) -> TextColumn:
        head, middle, tail = map(self.get_consequence_text, ("p_head", "p_middle", "p_tail"))
        protein = self.get_identifier("protein")
        first, last = (
            self.position + self._offsets[key] for key in ("first_residue", "last_residue")
        )
        names = concatenate_cells(
            [
                *(protein, repeat_where(":", protein.length > 0)),
                *(head, encode_positive_integers(first)),
                *(middle, encode_positive_integers(last * (last > first)), tail),
            ]
        )
        numbered_mask = self._transcripts.has_flags(
            self._changes.transcript_index, TranscriptFlag.COMPLETE_START
        )
        return names.keep_where(numbered_mask & (head.length > 0))

    @cached_property
    def hgvsc(self) -> TextColumn:
        middle, tail = map(self.get_consequence_text, ("c_middle", "c_tail"))
        prefix = self.expand_transcript_cells([self._identifiers["transcript"], ":c."])
        first, last = (offset + 1 for offset in self._cds_offsets)
        names = concatenate_cells(
            [
                *(prefix, encode_positive_integers(first)),
                *(middle, encode_positive_integers(last * (middle.length > 0)), tail),
            ]
        )
        numbered_mask = self._transcripts.has_cds_numbering(self._changes.transcript_index)
        return names.keep_where(numbered_mask & (tail.length > 0))

    @cached_property
    def exon(self) -> TextColumn:
        """The exon and the exon count, as 15/18, or as 14-15/18 for a change in two exons."""
        transcript_index = self._changes.transcript_index
        first_offset, last_offset = self._cds_offsets
        first, count = self._transcripts.get_exon_numbers(transcript_index, first_offset)
        rows, last = np.flatnonzero(last_offset > first_offset), first.copy()
        last[rows], _ = self._transcripts.get_exon_numbers(
            transcript_index[rows], last_offset[rows]
        )
        cells = [*_format_range(first, last), "/", encode_positive_integers(count)]
        return concatenate_cells(cells).keep_where((count > 0) & (self.position > 0))

    @cached_property
    def _cds_offsets(self) -> tuple[IntArray, IntArray]:
        """The 0-based CDS offsets of the first and last changed coding base."""
        codon_start = 3 * (self.position - 1).clip(min=0)
        return codon_start + self._offsets["first_base"], codon_start + self._offsets["last_base"]


def _format_range(first: IntArray, last: IntArray) -> Cells:
    """Format 1-based positions as "first" or "first-last", and as nothing where `first` is 0."""
    range_mask = (last > first) & (first > 0)
    return [
        encode_positive_integers(first),
        repeat_where("-", range_mask),
        encode_positive_integers(last * range_mask),
    ]


@lru_cache(maxsize=1 << 16)
def _split_consequence(consequence: CodingConsequence) -> _ConsequenceParts:
    p_head, _, rest = consequence.hgvs.partition("{0}")
    p_middle, _, p_tail = rest.rpartition("{1}")
    c_middle = c_tail = ""
    base_offsets = 0, 3 * consequence.codon_count - 1
    if change := consequence.base_change:
        c_middle, c_tail = _format_base_change(change, consequence.term)
        coding_length = len(change.ref) + change.first_distance - change.last_distance
        base_offsets = change.offset, change.offset + coding_length - 1
    texts = (*consequence[:3], p_head, p_middle, p_tail, c_middle, c_tail)
    offsets = consequence.codon_count - 1, *consequence.changed_offsets, *base_offsets
    return _ConsequenceParts("\t".join(texts) + "\n", offsets)


def _format_base_change(change: BaseChange, term: str) -> tuple[str, str]:
    """Return the text of HGVSc after its first coding position, and after its last.

    Both are empty if a base is unknown, or if the change runs into a UTR.
    """
    if len(change.ref) == 1:
        return "", "" if "N" in change.ref + change.alt else f"{change.ref}>{change.alt}"
    first_in_utr = change.first_distance and "splice_acceptor" not in term
    last_in_utr = change.last_distance and "splice_donor" not in term
    if "N" in change.alt or first_in_utr or last_in_utr:
        return "", ""
    first, last = (
        f"{distance:+}" if distance else ""
        for distance in (change.first_distance, change.last_distance)
    )
    is_inversion = change.alt == change.ref[::-1].translate(_COMPLEMENT)
    return f"{first}_", last + ("inv" if is_inversion else f"delins{change.alt}")
