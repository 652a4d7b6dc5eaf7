"""Projection of mammal and ortholog alignments onto the reference's proteins."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mislens.arrays import ByteArray
from mislens.biology.residues import AS_STANDARD, UNKNOWN, encode_residues
from mislens.builder.alignments import read_stockholm, split_query_row
from mislens.builder.residue_pairing import pair_residues
from mislens.builder.sources import MAMMALS_TABLE, Sources
from mislens.builder.species import Clade, abbreviate_species, get_assembly_clade, read_clades
from mislens.builder.weighting import count_residues, pack_alignment
from mislens.errors import InputError
from mislens.reference.columns import MAMMALS, PackedColumns
from mislens.reference.counts import pack_counts
from mislens.reference.transcripts import TranscriptNames, strip_version

log = logging.getLogger(__name__)

type NamesByProtein = Mapping[str, list[TranscriptNames]]


class OrthologColumns(NamedTuple):
    """Packed columns by protein sequence. A protein is absent from a group without rows for it."""

    mammals: dict[str, PackedColumns]
    vertebrates: dict[str, PackedColumns]
    invertebrates: dict[str, PackedColumns]


class _SpeciesRow(NamedTuple):
    species: str
    clade: Clade
    residues: ByteArray  # one per residue of the protein; UNKNOWN for a gap


class _Projection(NamedTuple):
    species: list[str]
    residues: ByteArray  # shape (species, protein residue)


def collect_ortholog_columns(
    all_names: NamesByProtein, new_names: NamesByProtein, sources: Sources
) -> OrthologColumns:
    """Pack the orthologs of every protein that has some, and the mammals of these and new ones."""
    rows_by_protein = _read_orthologs(all_names, sources)
    target_names = {protein: all_names[protein] for protein in (*rows_by_protein, *new_names)}
    if target_names and (path := sources.find_table(MAMMALS_TABLE)):
        for protein, projection in _project_alignments(path, target_names).items():
            genome_rows = [
                _SpeciesRow(assembly, get_assembly_clade(assembly), residues)
                for assembly, residues in zip(*projection, strict=True)
            ]
            rows_by_protein[protein] = _merge_rows(genome_rows, rows_by_protein.get(protein, []))

    columns = OrthologColumns({}, {}, {})
    for protein, rows in rows_by_protein.items():
        query = encode_residues(protein)
        if mammals := [row for row in rows if row.clade in (Clade.PRIMATE, Clade.MAMMAL)]:
            alignment = np.stack([row.residues for row in mammals])
            primate_mask = np.array([row.clade == Clade.PRIMATE for row in mammals])
            columns.mammals[protein] = pack_alignment(MAMMALS, query, alignment, primate_mask)
        for clade, by_protein in (
            (Clade.VERTEBRATE, columns.vertebrates),
            (Clade.INVERTEBRATE, columns.invertebrates),
        ):
            if residues := [row.residues for row in rows if row.clade == clade]:
                counts = count_residues(np.stack(residues))
                by_protein[protein] = pack_counts(AS_STANDARD[query], counts)
    return columns


def _read_orthologs(names: NamesByProtein, sources: Sources) -> dict[str, list[_SpeciesRow]]:
    if not (files := sources.find_ortholog_files()):
        return {}
    clade_by_species = read_clades(files.species)
    projections = _project_alignments(files.alignments, names)
    if not projections:
        cause = "no alignment has one of the proteins as its first row, ID or AC"
        raise InputError(files.alignments, cause)
    aligned_species = {name for projection in projections.values() for name in projection.species}
    if unlisted := aligned_species - clade_by_species.keys():
        raise InputError(files.species, f"no row gives the clade of {min(unlisted)}")
    return {
        protein: [
            _SpeciesRow(species, clade_by_species[species], residues)
            for species, residues in zip(*projection, strict=True)
        ]
        for protein, projection in projections.items()
    }


def _merge_rows(
    genome_rows: list[_SpeciesRow], ortholog_rows: list[_SpeciesRow]
) -> list[_SpeciesRow]:
    """Keep one row per species: the ortholog only fills the gaps of its genome row, in place."""
    genome_row_by_key = {abbreviate_species(row.species): row for row in genome_rows}
    merged_rows = list(genome_rows)
    for row in ortholog_rows:
        genome_row = genome_row_by_key.get(abbreviate_species(row.species))
        if genome_row and row.clade in (Clade.PRIMATE, Clade.MAMMAL):
            np.copyto(genome_row.residues, row.residues, where=genome_row.residues == UNKNOWN)
        else:
            merged_rows.append(row)
    return merged_rows


def _project_alignments(path: Path, names: NamesByProtein) -> dict[str, _Projection]:
    """Project onto each protein an alignment of its sequence, else the one that covers most of it.

    Other sequences are candidates if their ID or AC is a gene, protein or Swiss-Prot id of it.
    """
    log.info("projecting the alignments of %s", path)
    proteins_by_id = defaultdict(set)
    for protein, transcript_names in names.items():
        for identifier in _iterate_ids(transcript_names):
            proteins_by_id[identifier].add(protein)
    projections: dict[str, _Projection] = {}
    best_rank: dict[str, tuple[bool, int]] = {}
    for identifiers, row_by_name in read_stockholm(path):
        _, *species = row_by_name
        human, alignment = split_query_row(list(row_by_name.values()))
        candidates = {human} if human in names else set()
        for protein in candidates.union(*(proteins_by_id[name] for name in identifiers)):
            query_index, target_index = pair_residues(protein, human)
            rank = protein == human, len(query_index)
            if rank > best_rank.get(protein, (False, 0)):
                residues = np.full((len(species), len(protein)), UNKNOWN, np.uint8)
                residues[:, query_index] = alignment[:, target_index]
                best_rank[protein], projections[protein] = rank, _Projection(species, residues)
    return projections


def _iterate_ids(transcript_names: list[TranscriptNames]) -> Iterator[str]:
    for names in transcript_names:
        yield from map(strip_version, filter(None, (names.gene, names.protein, names.uniprot)))
