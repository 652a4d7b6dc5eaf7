"""Language model profiles and predicted structure, read from tables or computed with ESM-2."""

import logging
from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from mislens.arrays import BoolArray, ByteArray, FloatArray
from mislens.biology.residues import AS_STANDARD, STANDARD, encode_residues
from mislens.builder.codebooks import STAGE_COUNT, fit_codebooks, quantize_profiles
from mislens.builder.esm import LanguageModel
from mislens.builder.probe import encode_probe_outputs, fit_probe, read_chains
from mislens.builder.sources import Sources
from mislens.errors import InputError, MislensError
from mislens.io.fasta import read_fasta
from mislens.progress import track_progress
from mislens.reference import EMBEDDED_DIRECTORY, Reference
from mislens.reference.structure import NO_PROFILE, encode_structure
from mislens.reference.transcripts import TranscriptNames, strip_version

log = logging.getLogger(__name__)

PROBE_PATH = "models/probe.npy"


class Profile(NamedTuple):
    codes: ByteArray  # shape (stage, residue)
    structure: ByteArray  # shape (residue,)

    @classmethod
    def create_empty(cls, length: int) -> Self:
        return cls(np.zeros((STAGE_COUNT, length), np.uint8), np.full(length, NO_PROFILE, np.uint8))

    def clear_residues(self, residue_mask: BoolArray) -> Profile:
        """Return a copy that has NO_PROFILE where `residue_mask` is true."""
        structure = np.where(residue_mask, NO_PROFILE, self.structure)
        return Profile(self.codes * ~residue_mask, structure)

    def count_missing(self) -> int:
        return int(np.count_nonzero(self.structure == NO_PROFILE))


class ProfileSet(NamedTuple):
    by_protein: dict[str, Profile]
    codebooks: FloatArray
    fitted_probe: FloatArray | None  # None without --chains


def collect_profiles(
    names_by_protein: Mapping[str, list[TranscriptNames]],
    proteins: Sequence[str],
    sources: Sources,
    pep_path: Path,
    base: Reference | None,
    work_directory: Path,
    threads: int,
) -> ProfileSet:
    """Take the profiles of `proteins` from `sources.lm`, and compute the rest with `sources.esm`.

    The extra profiles in `sources.lm` apply to any protein in `names_by_protein`.
    """
    codebooks: FloatArray | None = (
        base.proteins.codebooks[:STAGE_COUNT].astype(np.float16) if base else None
    )
    profiles: dict[str, Profile] = {}
    if sources.lm:
        table_codebooks = np.load(sources.lm / "codebooks.npy")[:STAGE_COUNT]
        if codebooks is not None and not np.array_equal(table_codebooks, codebooks):
            cause = "these codebooks differ from the base reference's; use --from-scratch"
            raise InputError(sources.lm, cause)
        codebooks, precomputed = table_codebooks, _read_profile_tables(sources.lm, pep_path)
        profiles = {protein: precomputed[protein] for protein in proteins if protein in precomputed}
        if (extra_path := sources.lm / "extra.npz").is_file():
            profiles |= _read_extra_profiles(extra_path, names_by_protein)
    if not sources.esm:
        if codebooks is None:
            raise MislensError("a build from scratch needs --lm or --esm")
        if sources.chains:
            raise MislensError("--chains fits the probe for a language model, so it needs --esm")
        return ProfileSet(profiles, codebooks, None)

    model = LanguageModel(sources.esm, work_directory, threads)
    if sources.chains:
        log.info("fitting the accessibility probe to %s", sources.chains)
        probe = fit_probe(read_chains(sources.chains), model.compute_embedding)
    else:
        probe = _load_probe(base)
    remaining_proteins = [protein for protein in proteins if protein not in profiles]
    computed, codebooks = _compute_profiles(model, probe, remaining_proteins, codebooks)
    return ProfileSet(profiles | computed, codebooks, probe if sources.chains else None)


def _load_probe(base: Reference | None) -> FloatArray:
    """Load the probe of `base` if it has one, else the embedded probe."""
    if base and (path := base.store.directory / PROBE_PATH).exists():
        return np.load(path)
    return np.load(EMBEDDED_DIRECTORY / PROBE_PATH)


def _compute_profiles(
    model: LanguageModel, probe: FloatArray, proteins: list[str], codebooks: FloatArray | None
) -> tuple[dict[str, Profile], FloatArray]:
    """Return the quantized profiles and the codebooks, which are fitted if None is given."""
    log.info("running %s on %s residues", model.name, f"{sum(map(len, proteins)):,}")
    structures, log_probabilities = {}, {}
    for protein in track_progress(proteins, "proteins processed by the language model"):
        structures[protein] = encode_probe_outputs(model.apply_probe(protein, probe))
        log_probabilities[protein] = model.compute_log_probabilities(protein).astype(np.float16)
    if codebooks is None:
        log.info("fitting the codebooks")
        all_residues = AS_STANDARD[encode_residues("".join(proteins))]
        codebooks = fit_codebooks(np.vstack(list(log_probabilities.values())), all_residues)
    profiles = {}
    for protein in proteins:
        residues = encode_residues(protein)
        codes = quantize_profiles(log_probabilities[protein], AS_STANDARD[residues], codebooks)
        nonstandard_mask = residues >= len(STANDARD)
        profiles[protein] = Profile(codes, structures[protein]).clear_residues(nonstandard_mask)
    return profiles, codebooks


def _read_extra_profiles(
    path: Path, names_by_protein: Mapping[str, list[TranscriptNames]]
) -> dict[str, Profile]:
    """Read concatenated profiles, each identified by its length and protein id or accession."""
    with np.load(path) as table:
        identifiers, lengths = table["protein"].tolist(), table["length"].tolist()
        codes = table["codes"][:STAGE_COUNT]
        structure = encode_structure(table["rsa"], table["rsa_error"], table["ss"])
    if not sum(lengths) == len(structure) == codes.shape[1]:
        raise InputError(path, f"expected {sum(lengths)} rows, the sum of the proteins' lengths")
    profile_by_key = {
        (strip_version(identifier), length): Profile(
            codes[:, end - length : end], structure[end - length : end]
        )
        for identifier, length, end in zip(identifiers, lengths, accumulate(lengths), strict=True)
    }
    return {
        protein: profile.clear_residues(encode_residues(protein) >= len(STANDARD))
        for protein, transcript_names in names_by_protein.items()
        for names in transcript_names
        for identifier in (names.uniprot, strip_version(names.protein))
        if (profile := profile_by_key.get((identifier, len(protein))))
    }


def _read_profile_tables(directory: Path, pep_path: Path) -> dict[str, Profile]:
    """Read tables with one row per residue of `pep_path`. Of duplicates, keep the most complete."""
    codes = np.stack([np.load(directory / f"codes{stage}.npy") for stage in range(STAGE_COUNT)])
    with np.load(directory / "structure.npz") as table:
        structure = encode_structure(table["rsa"], table["rsa_error"], table["ss"])
        missing_mask = table["origin"] == 0
    proteins = [protein for _, protein in read_fasta(pep_path)]
    if not sum(map(len, proteins)) == len(structure) == codes.shape[1]:
        raise InputError(directory, f"expected one table row per residue of {pep_path}")
    codes, structure = Profile(codes, structure).clear_residues(missing_mask)
    profiles: dict[str, Profile] = {}
    end = 0
    for protein in proteins:
        start, end = end, end + len(protein)
        profile = Profile(codes[:, start:end], structure[start:end])
        if protein not in profiles or profile.count_missing() < profiles[protein].count_missing():
            profiles[protein] = profile
    return profiles
