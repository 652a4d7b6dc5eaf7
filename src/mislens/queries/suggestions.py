"""Suggesting the numberings in which a change with a wrong REF would fit."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mislens.arrays import IntArray, concatenate_tables, expand_ranges, select_rows
from mislens.biology import bases
from mislens.biology.residues import encode_residues
from mislens.known.variants import SAME_RESIDUE, KnownVariants
from mislens.queries.named_reader import Candidates, locate_queries, read_protein_candidates
from mislens.queries.names import NameIndex, Numbering, Origin, format_transcript_id
from mislens.queries.query_types import CodingQuery, ProteinQuery
from mislens.reference import Reference

MAX_PEPTIDE_LENGTH = 60
_MAX_SUGGESTION_COUNT = 12

# Kinds of suggestion, the likeliest first. Most residues fit some leading peptide by chance.
_SWAPPED, _TRANSCRIPT, _METHIONINE, _ISOFORM, _PEPTIDE, _PREVIOUS = range(6)


class _Suggestions(NamedTuple):
    candidates: Candidates
    kind: IntArray
    shift: IntArray  # added to the written position


def suggest_numberings(
    reference: Reference,
    name_index: NameIndex,
    known: KnownVariants | None,
    queries: Sequence[ProteinQuery | CodingQuery],
) -> list[str]:
    """Return a clause to append to each query's message, or "". Each has one stated REF letter."""
    transcripts = reference.transcripts
    is_protein = isinstance(queries[0], ProteinQuery)
    refs = "".join([query.ref for query in queries])
    alts = "".join([query.alt for query in queries])
    suggestions = _list_suggestions(reference, name_index, queries, is_protein)
    candidates, kind, shift = suggestions

    codon_index, offset = np.divmod(candidates.base_index, 3)
    residues, codons = transcripts.read_codons(candidates.transcript_index, codon_index)
    actual = residues if is_protein else codons >> 4 * offset & bases.ANY_BASE
    ref, alt = (
        encode_residues(letters) if is_protein else bases.encode_bases(letters.encode())
        for letters in (refs, alts)
    )
    expected = np.where(kind == _SWAPPED, alt[candidates.query_index], ref[candidates.query_index])
    rows = np.flatnonzero(actual == expected)
    # One codon is offered at most three times: on a transcript, in Swiss-Prot, and shifted.
    rows = rows[np.argsort(kind[rows], kind="stable")]
    group = np.where(
        np.isin(kind, (_TRANSCRIPT, _ISOFORM)), candidates.origin == Origin.SWISS_PROT, 2
    )
    keys = (candidates.query_index * 3 + group)[rows] << 32
    keys += transcripts.get_source_codon(codon_index[rows])
    rows = rows[np.sort(np.unique(keys, return_index=True)[1])]
    candidates, kind, shift = select_rows(candidates, rows), kind[rows], shift[rows]

    fitting = []
    for query_index, is_swapped, position_shift in zip(
        candidates.query_index.tolist(), (kind == _SWAPPED).tolist(), shift.tolist(), strict=True
    ):
        name, position, old, new = queries[query_index]
        old, new = (new, old) if is_swapped else (old, new)
        fitting.append(ProteinQuery(name, position + position_shift, old, new))
    record_count: IntArray = np.zeros(len(rows), np.intp)
    if known and is_protein:
        record_count = _count_known_records(reference, known, fitting, candidates)

    texts: dict[int, list[tuple[str, str]]] = defaultdict(list)
    columns = np.stack(
        [np.arange(len(rows)), *candidates[:3], kind, shift, record_count > 0], axis=1
    )
    for row, query_index, origin, transcript_index, row_kind, row_shift, is_known in columns[
        np.argsort(-record_count, kind="stable")
    ].tolist():
        name, position, old, new = fitting[row]
        reason = _format_reason(row_kind, row_shift, origin) + ", a known variant" * is_known
        if row_kind in (_TRANSCRIPT, _ISOFORM):
            names = transcripts.get_names(transcript_index)
            name = names.uniprot if origin == Origin.SWISS_PROT else format_transcript_id(names)
        change = f"{old}{position}{new}" if is_protein else f"c.{position}{old}>{new}"
        texts[query_index].append((f"{name}:{change}", reason))
    return [_format_clause(texts[index]) for index in range(len(queries))]


def _list_suggestions(
    reference: Reference,
    name_index: NameIndex,
    queries: Sequence[ProteinQuery | CodingQuery],
    is_protein: bool,
) -> _Suggestions:
    """List every other place that each query may mean, whatever its residue or base."""
    transcripts = reference.transcripts
    own = [name_index.find_numberings(query.name)[:1] for query in queries]
    others_by_name: dict[str, list[Numbering]] = {}
    for query, ((index, _),) in zip(queries, own, strict=True):
        if query.name not in others_by_name:
            gene_transcripts = name_index.list_gene_transcripts(index)
            versions = {other for other, _ in name_index.find_numberings(query.name)}
            # One isoform in four has any given base, so only other versions are worth offering.
            numberings = [
                Numbering(other, Origin.DOCUMENTED)
                for other in gene_transcripts
                if is_protein or other < transcripts.sequence_count or other in versions
            ]
            if transcripts.get_names(index).uniprot:
                numberings.append(Numbering(index, Origin.SWISS_PROT))
            others_by_name[query.name] = numberings
    others = locate_queries(transcripts, queries, [others_by_name[query.name] for query in queries])
    other_kind = np.where(
        others.transcript_index < transcripts.sequence_count, _TRANSCRIPT, _ISOFORM
    )

    anchors = locate_queries(transcripts, queries, own)
    shifts = np.array([0, *range(1, MAX_PEPTIDE_LENGTH + 1), -1] if is_protein else [0])
    row_index, shift_index = expand_ranges(
        np.zeros_like(anchors.origin), np.full(len(anchors.origin), len(shifts))
    )
    shifted, shift = select_rows(anchors, row_index), shifts[shift_index]
    codon_index = shifted.base_index // 3 + shift
    shifted = shifted._replace(base_index=shifted.base_index + 3 * shift)
    inside_mask = transcripts.get_transcript_index(codon_index) == shifted.transcript_index
    # A shift within the transcript must be the same shift in an accession's numbering.
    rows = np.flatnonzero(inside_mask & (shifted.origin == Origin.ACCESSION))
    position = np.array([query.position for query in queries])[shifted.query_index[rows]]
    if is_protein:
        inside_mask[rows] = (
            transcripts.get_uniprot_position(codon_index[rows]) == position + shift[rows]
        )
    shifted, shift = select_rows(shifted, inside_mask), shift[inside_mask]
    kind = np.select(
        [shift == 0, shift == 1, shift < 0], [_SWAPPED, _METHIONINE, _PREVIOUS], _PEPTIDE
    )
    return _Suggestions(
        concatenate_tables([others, shifted]),
        np.append(other_kind, kind),
        np.append(np.zeros_like(other_kind), shift),
    )


def _count_known_records(
    reference: Reference, known: KnownVariants, queries: list[ProteinQuery], candidates: Candidates
) -> IntArray:
    """Count the records that report each candidate, with its own query, as pathogenic."""
    numbered = candidates._replace(query_index=np.arange(len(queries)))
    changes = read_protein_candidates(reference, queries, numbered).changes
    matches = known.match_changes(changes)
    change_index = matches.change_index[matches.relation != SAME_RESIDUE]
    return np.bincount(changes.allele_index[change_index], minlength=len(queries))


def _format_reason(kind: int, shift: int, origin: int) -> str:
    if kind == _SWAPPED:
        return "REF and ALT swapped"
    if kind == _METHIONINE:
        return "counting the first methionine"
    if kind == _PEPTIDE:
        return f"counting a leading peptide of {shift} residues"
    if kind == _PREVIOUS:
        return "one position earlier"
    return (
        "Swiss-Prot's numbering" if origin == Origin.SWISS_PROT else "another isoform's numbering"
    )


def _format_clause(suggestions: list[tuple[str, str]]) -> str:
    if not suggestions:
        return ""
    (name, reason), *others = suggestions[:_MAX_SUGGESTION_COUNT]
    other_texts = ", ".join([f"{other} ({cause})" for other, cause in others])
    return f"; did you mean {name}? ({reason})" + f"; also fitting: {other_texts}" * bool(others)
