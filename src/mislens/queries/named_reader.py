"""Finding the readings of protein and coding changes, in each numbering that their name allows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from mislens.arrays import (
    BoolArray,
    IntArray,
    expand_ranges,
    select_rows,
    sort_unique,
)
from mislens.biology import bases
from mislens.biology.residues import UNKNOWN, decode_residues, encode_residues
from mislens.mapping.consequences import CodingConsequence, compute_protein_consequence
from mislens.mapping.genome_fasta import GenomeFasta
from mislens.mapping.mapper import Mapper
from mislens.mapping.protein_changes import ProteinChanges, create_residue_changes
from mislens.mapping.transcript_selection import TranscriptSelection
from mislens.queries.genomic_reader import complete_alleles, encode_queries
from mislens.queries.names import NameIndex, Numbering, Origin
from mislens.queries.query_types import CodingQuery, ProteinQuery
from mislens.queries.readings import Readings, concatenate_readings, create_empty_readings
from mislens.reference import Reference
from mislens.reference.source_codons import NO_SOURCE
from mislens.reference.transcript_properties import TranscriptFlag
from mislens.reference.transcripts import Transcripts
from mislens.variants.alleles import AlleleBases
from mislens.variants.flags import Flag


class Candidates(NamedTuple):
    """One row for each query and numbering in which the query's range exists, in that order."""

    query_index: IntArray
    origin: IntArray
    transcript_index: IntArray
    base_index: IntArray  # of the first base: 3 * codon index + offset


def locate_queries(
    transcripts: Transcripts,
    queries: Sequence[ProteinQuery | CodingQuery],
    numberings: Sequence[Sequence[Numbering]],
) -> Candidates:
    """Place each query in each of its `numberings`. Drop those with the first one's codons."""
    count = np.fromiter(map(len, numberings), np.intp)
    table = np.fromiter(chain.from_iterable(chain.from_iterable(numberings)), np.int64)
    transcript_index, origin = table.reshape(-1, 2).T
    query_index = np.repeat(np.arange(len(queries)), count)
    unit = 3 if queries and isinstance(queries[0], ProteinQuery) else 1
    offset = unit * (np.array([query.position for query in queries], np.int64)[query_index] - 1)
    length = unit * np.array([len(query.ref) for query in queries], np.int64)[query_index]

    first_base = 3 * transcripts.first_codon
    base_index = first_base[transcript_index] + offset
    inside_mask = (offset >= 0) & (base_index < first_base[transcript_index + 1])
    position = offset // 3 + 1
    rows = np.flatnonzero((origin == Origin.ACCESSION) | (origin == Origin.SWISS_PROT))
    own_position = transcripts.get_uniprot_position(base_index[rows] // 3 * inside_mask[rows])
    if len(rows := rows[~inside_mask[rows] | (own_position != position[rows])]):
        accessions = [
            transcripts.get_names(index).uniprot for index in transcript_index[rows].tolist()
        ]
        codon_index = transcripts.find_uniprot_codons(accessions, position[rows])
        inside_mask[rows] = codon_index >= 0
        base_index[rows] = 3 * codon_index + offset[rows] % 3
        transcript_index[rows] = transcripts.get_transcript_index(codon_index.clip(min=0))
    inside_mask &= base_index + length <= first_base[transcript_index + 1]

    # The numberings differ only if they do at either end of the range.
    first_row = np.repeat(np.cumsum(count) - count, count)
    rows = np.flatnonzero(
        inside_mask & inside_mask[first_row] & (first_row < np.arange(len(origin)))
    )
    same_mask = np.ones(len(rows), bool)
    for shift in (0, length[rows] - 1):
        own, first = (
            transcripts.get_source_codon((base_index[index] + shift) // 3)
            for index in (rows, first_row[rows])
        )
        same_mask &= own == first
    inside_mask[rows[same_mask & (own != NO_SOURCE)]] = False
    return select_rows(Candidates(query_index, origin, transcript_index, base_index), inside_mask)


def read_protein_candidates(
    reference: Reference, queries: Sequence[ProteinQuery], candidates: Candidates
) -> Readings:
    """Return the candidates that have the stated residues, or may have them."""
    transcripts = reference.transcripts
    selected = [queries[index] for index in candidates.query_index.tolist()]
    refs = [query.ref for query in selected]
    length = np.fromiter(map(len, refs), np.intp)
    row_index, codon_index = expand_ranges(candidates.base_index // 3, length)
    actual, _ = transcripts.read_codons(candidates.transcript_index[row_index], codon_index)
    stated = encode_residues("".join(refs))
    is_unstated = (stated == UNKNOWN) & (length[row_index] > 1)
    mismatch_mask = (actual != stated) & (actual != UNKNOWN) & ~is_unstated
    rows = np.flatnonzero(np.bincount(row_index, mismatch_mask, len(refs)) == 0)

    filled = decode_residues(np.where(is_unstated, actual, stated).astype(np.uint8))
    ends = np.cumsum(length)
    for row in np.flatnonzero(length > 2).tolist():
        refs[row] = filled[ends[row] - length[row] : ends[row]]
    first_codon = candidates.base_index // 3
    start_mask = first_codon == transcripts.first_codon[candidates.transcript_index]
    start_mask |= np.array([query.position == 1 for query in selected], bool)
    index_by_key: dict[tuple[str, str, bool], int] = {}
    consequence_index = [
        index_by_key.setdefault((refs[row], selected[row].alt, is_start), len(index_by_key))
        for row, is_start in zip(rows.tolist(), start_mask[rows].tolist(), strict=True)
    ]
    changes = create_residue_changes(
        reference,
        first_codon[rows],
        [_compute_written_consequence(*key) for key in index_by_key],
        np.array(consequence_index, np.intp),
        candidates.query_index[rows],
    )
    multi_mask = changes.map_consequences(
        lambda change: change.codon_count > 1 and bool(change.missense), bool
    )
    return Readings(
        changes.add_flags(multi_mask * Flag.MULTI_RESIDUE), candidates.origin[rows], rows
    )


@lru_cache(maxsize=1 << 12)
def _compute_written_consequence(ref: str, alt: str, is_start: bool) -> CodingConsequence:
    """Compute a consequence with nothing to score if it is at the start codon or has an X."""
    # People write X for a stop, whereas HGVS means an unknown residue.
    consequence = compute_protein_consequence(f"{ref}/{alt.replace('X', '*')}")
    if is_start:
        return consequence._replace(term="start_lost", missense=())
    if "X" in ref + alt:
        return consequence._replace(term="a stop or an unknown residue", missense=())
    return consequence


class CodingReader:
    """Reads c. changes, each on an assembly that has its transcript. `fasta` is `assembly`'s."""

    def __init__(self, reference: Reference, assembly: str, fasta: GenomeFasta | None) -> None:
        self._reference, self._transcripts = reference, reference.transcripts
        self._assembly, self._fasta = assembly, fasta

    def read_candidates(self, queries: Sequence[CodingQuery], candidates: Candidates) -> Readings:
        """Return the candidates that have the stated bases, or may have them."""
        reference, transcripts = self._reference, self._transcripts
        selected = [queries[index] for index in candidates.query_index.tolist()]
        row_index, base_index, ref, alt = encode_queries(candidates.base_index, selected)
        transcript_index = candidates.transcript_index[row_index]
        pending_mask = transcripts.has_cds_numbering(candidates.transcript_index)
        # The FASTA only supplies missing bases: a c. name's REF is the transcript's, and the genome
        # may have another.
        _, codons = transcripts.read_codons(transcript_index, base_index // 3)
        known_mask = bases.IS_KNOWN[codons[:, None] >> np.array([0, 4, 8]) & bases.ANY_BASE].all(
            axis=1
        )
        incomplete_mask = np.bincount(row_index, ~known_mask, len(selected)) > 0

        parts = [create_empty_readings()]
        for assembly in sorted(reference.assemblies, key=self._assembly.__ne__):
            if not pending_mask.any():
                break
            locus, strand = reference.get_genomic_loci(assembly, base_index)
            placed_mask = pending_mask & (np.bincount(row_index, strand == 0, len(selected)) == 0)
            pending_mask &= ~placed_mask
            oriented = (bases.orient_bases(column, strand) for column in (ref, alt))
            allele_bases = AlleleBases(row_index, locus, *oriented)
            fasta = self._fasta if assembly == self._assembly else None
            fasta_mask = incomplete_mask & bool(fasta)
            for mask, genome_fasta in (
                (placed_mask & ~fasta_mask, None),
                (placed_mask & fasta_mask, fasta),
            ):
                if mask.any():
                    selection = self._select_isoforms(candidates.transcript_index[mask])
                    mapper = Mapper(reference, assembly, genome_fasta, selection)
                    changes = self._translate(
                        mapper, select_rows(allele_bases, mask[row_index]), candidates
                    )
                    rows = changes.allele_index
                    readings = Readings(changes, candidates.origin[rows], rows)
                    parts.append(readings.renumber(candidates.query_index))
        return concatenate_readings(parts)

    def _select_isoforms(self, transcript_index: IntArray) -> TranscriptSelection:
        isoform_index = transcript_index[transcript_index >= self._transcripts.sequence_count]
        return TranscriptSelection(tuple(sort_unique(isoform_index).tolist()))

    def _translate(
        self, mapper: Mapper, allele_bases: AlleleBases, candidates: Candidates
    ) -> ProteinChanges:
        """Return each candidate's change on its own transcript, unless its REF doesn't fit."""
        hits = mapper.map_alleles(
            complete_alleles(allele_bases, mapper), len(candidates.origin)
        ).hits
        own_mask = hits.transcript_index == candidates.transcript_index[hits.allele_index]
        # With a FASTA, the mapper moves a hit to a protein that has no exons, such as SHANK3's.
        own_mask |= ~self._transcripts.has_flags(hits.transcript_index, TranscriptFlag.PLACED)
        changes = mapper.translate_hits(select_rows(hits, own_mask))
        return changes.select(changes.flags & Flag.REF_MISMATCH == 0)


def move_to_listed_transcripts(
    changes: ProteinChanges, row_mask: BoolArray, transcripts: Transcripts, name_index: NameIndex
) -> ProteinChanges:
    """Show each masked change on the gene's first listed transcript that reads its codons."""
    transcript_index, codon_index = changes.transcript_index.copy(), changes.codon_index.copy()
    source = transcripts.get_source_codon(codon_index)
    codon_count = changes.map_consequences(lambda change: change.codon_count, np.intp)
    for row in np.flatnonzero(row_mask & (source != NO_SOURCE)).tolist():
        for listed_index in name_index.list_selected_transcripts(transcript_index[row]):
            if listed_index == transcript_index[row]:
                break
            codons = np.arange(*transcripts.first_codon[listed_index : listed_index + 2])
            expected = transcripts.get_source_codon(codon_index[row] + np.arange(codon_count[row]))
            sources = transcripts.get_source_codon(codons)
            offset = int(np.argmax(sources == expected[0]))
            if np.array_equal(sources[offset : offset + len(expected)], expected):
                transcript_index[row], codon_index[row] = listed_index, codons[offset]
                break
    return replace(changes, transcript_index=transcript_index, codon_index=codon_index)
