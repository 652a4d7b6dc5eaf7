"""Collection of each protein's evidence from the base reference and from the sources."""

import logging
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from mislens.arrays import FloatArray, IntArray
from mislens.biology.residues import AS_STANDARD, STANDARD, encode_residues
from mislens.builder.alignments import read_alignment_columns
from mislens.builder.codebooks import STAGE_COUNT, quantize_profiles
from mislens.builder.domains import read_domain_regions
from mislens.builder.evidence_transfer import NO_SITE, BaseMatches
from mislens.builder.homologs import compute_homolog_columns
from mislens.builder.orthologs import NamesByProtein, collect_ortholog_columns
from mislens.builder.profiles import Profile, ProfileSet, collect_profiles
from mislens.builder.sources import PFAM_TABLE, SCALES_TABLE, Sources
from mislens.errors import InputError, MislensError
from mislens.io.tables import read_table
from mislens.progress import track_progress
from mislens.reference import Reference
from mislens.reference.columns import ColumnTable, PackedColumns
from mislens.reference.proteins import DomainRegion, Proteins
from mislens.reference.structure import NO_PROFILE

log = logging.getLogger(__name__)


class ProteinEvidence(NamedTuple):
    mammals: PackedColumns
    vertebrates: PackedColumns
    invertebrates: PackedColumns
    homologs: PackedColumns
    profile: Profile
    domains: list[DomainRegion]

    @classmethod
    def create_empty(cls, length: int) -> Self:
        columns = PackedColumns.create_empty(length)
        return cls(columns, columns, columns, columns, Profile.create_empty(length), [])


class EvidenceSet(NamedTuple):
    by_protein: dict[str, ProteinEvidence]  # by sequence, in protein index order
    profiles: ProfileSet
    has_orthologs: bool  # whether the base or a source has vertebrates and invertebrates


def load_scales(sources: Sources, base: Reference | None) -> FloatArray:
    """Return the physicochemical scales, with shape (20, scale), from `base` or `sources`."""
    if base:
        return base.proteins.scales
    if not (path := sources.find_table(SCALES_TABLE)):
        raise MislensError(f"a build from scratch needs {SCALES_TABLE} in --proteins")
    rows = {row.pop("aa"): row for _, row in read_table(path, ["aa"])}
    return np.array([list(rows[letter].values()) for letter in STANDARD], np.float32)


def collect_evidence(
    names_by_protein: NamesByProtein,
    matches: BaseMatches,
    sources: Sources,
    pep_path: Path,
    work_directory: Path,
    threads: int,
) -> EvidenceSet:
    """Transfer evidence from the base reference, and override it with evidence from `sources`.

    Only new proteins are looked up or computed, but `sources.alignments`, `sources.pfam`, the
    orthologs and the extra profiles apply to every protein that they name.
    """
    base = matches.base
    new_names = {protein: names_by_protein[protein] for protein in matches.new_proteins}
    homologs = _collect_homologs(names_by_protein, new_names, sources, work_directory, threads)
    orthologs = collect_ortholog_columns(names_by_protein, new_names, sources)
    domains = _collect_domains(names_by_protein, new_names, sources)
    profiles = collect_profiles(
        names_by_protein, matches.new_proteins, sources, pep_path, base, work_directory, threads
    )
    by_protein = {}
    for protein in track_progress(names_by_protein, "proteins have evidence"):
        if base:
            # Popping frees each site array as its evidence is allocated.
            site_index = matches.site_index_by_protein.pop(protein)
            default = transfer_evidence(base.proteins, protein, site_index)
        else:
            default = ProteinEvidence.create_empty(len(protein))
        by_protein[protein] = ProteinEvidence(
            orthologs.mammals.get(protein, default.mammals),
            orthologs.vertebrates.get(protein, default.vertebrates),
            orthologs.invertebrates.get(protein, default.invertebrates),
            homologs.get(protein, default.homologs),
            profiles.by_protein.get(protein, default.profile),
            domains.get(protein, default.domains),
        )
    has_orthologs = bool(sources.find_ortholog_files() or (base and base.proteins.has_orthologs))
    return EvidenceSet(by_protein, profiles, has_orthologs)


def transfer_evidence(base: Proteins, protein: str, site_index: IntArray) -> ProteinEvidence:
    """Copy the evidence at `site_index`, which has one site of `base` per residue of `protein`.

    Evidence is encoded relative to the reference residue, so it is re-encoded at mismatches.
    """
    query_residues = AS_STANDARD[encode_residues(protein)]
    base_residues = AS_STANDARD[base.residues[site_index]]
    mismatch_index = np.flatnonzero((query_residues != base_residues) & (site_index != NO_SITE))
    mismatch_site_index = site_index[mismatch_index]
    old_residues = base_residues[mismatch_index].astype(np.intp)
    new_residues = query_residues[mismatch_index]

    def transfer_columns(alignment: ColumnTable) -> PackedColumns:
        packed = alignment.get_packed_columns(site_index)
        if not len(mismatch_index):
            return packed
        replacement = alignment.repack_columns(mismatch_site_index, old_residues, new_residues)
        return packed.replace_columns(mismatch_index, replacement)

    profile = Profile(base.profile_codes[:STAGE_COUNT, site_index], base.structure[site_index])
    if len(mismatch_index):
        log_probabilities = base.get_log_probabilities(mismatch_site_index, old_residues)
        codes = quantize_profiles(log_probabilities, new_residues, base.codebooks[:STAGE_COUNT])
        profile.codes[:, mismatch_index] = codes * (profile.structure[mismatch_index] != NO_PROFILE)
    return ProteinEvidence(
        transfer_columns(base.mammals),
        transfer_columns(base.vertebrates),
        transfer_columns(base.invertebrates),
        transfer_columns(base.homologs),
        profile,
        base.find_domain_regions(site_index),
    )


def _collect_homologs(
    all_names: NamesByProtein,
    new_names: NamesByProtein,
    sources: Sources,
    work_directory: Path,
    threads: int,
) -> dict[str, PackedColumns]:
    columns = read_alignment_columns(sources.alignments, all_names)
    accessions = {
        protein: {names.uniprot for names in transcript_names}
        for protein, transcript_names in new_names.items()
        if protein not in columns
    }
    if sources.homolog_db and accessions:
        log.info("aligning homologs from %s", sources.homolog_db)
        columns |= compute_homolog_columns(sources.homolog_db, accessions, work_directory, threads)
    return columns


def _collect_domains(
    all_names: NamesByProtein, new_names: NamesByProtein, sources: Sources
) -> dict[str, list[DomainRegion]]:
    path = sources.find_table(PFAM_TABLE)
    regions = read_domain_regions(path, new_names) if path else {}
    if sources.pfam:
        if not (custom_regions := read_domain_regions(sources.pfam, all_names)):
            raise InputError(sources.pfam, "no row's protein_id is one of the proteins")
        regions |= custom_regions
    return regions
