"""Run ESM-2 on embedded proteins, and compare its output with the stored profiles and structure."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from mislens.arrays import FloatArray
from mislens.builder.codebooks import quantize_profiles
from mislens.builder.esm import LanguageModel
from mislens.builder.probe import stored_structure
from mislens.builder.profiles import PROBE_PATH
from mislens.cli.options import ESM_MODEL
from mislens.parallel import get_default_thread_count
from mislens.reference import EMBEDDED_DIRECTORY, Reference, structure


def compare_gene(
    gene: str, reference: Reference, model: LanguageModel, probe: FloatArray
) -> list[str]:
    """Run `model` on the first transcript of `gene`, and return the cells of its table row."""
    proteins, transcripts = reference.proteins, reference.transcripts
    protein_index = transcripts.protein_index[transcripts.find_transcripts(gene)[0]]
    sequence = proteins.get_sequence(protein_index)
    site_index = np.r_[proteins.get_site_slice(protein_index)]

    start = time.perf_counter()
    log_probabilities = model.compute_log_probabilities(sequence)
    computed_structure = stored_structure(model.apply_probe(sequence, probe))
    seconds = time.perf_counter() - start

    residue_codes = proteins.residues[site_index].astype(int)
    profile_codes = quantize_profiles(log_probabilities, residue_codes, proteins.codebooks)
    decoded_profiles = sum(
        codebook[residue_codes, codes]
        for codebook, codes in zip(proteins.codebooks, profile_codes, strict=True)
    )
    rms_errors = [
        np.sqrt(np.mean((log_probabilities - profiles) ** 2))
        for profiles in (
            proteins.get_log_probabilities(site_index, residue_codes),
            decoded_profiles,
        )
    ]
    match_masks = [(profile_codes == proteins.profile_codes[:, site_index]).all(axis=0)]
    match_masks += [
        lookup_table[computed_structure] == lookup_table[proteins.structure[site_index]]
        for lookup_table in (structure.ACCESSIBILITY, structure.HELIX - structure.STRAND)
    ]
    return [
        gene,
        str(len(site_index)),
        f"{seconds:.0f}",
        *(f"{error:.3f}" for error in rms_errors),
        *(f"{mask.mean():.0%}" for mask in match_masks),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "genes", nargs="+", help="genes that encode a canonical Swiss-Prot sequence"
    )
    genes = parser.parse_args().genes
    reference, probe = Reference(), np.load(EMBEDDED_DIRECTORY / PROBE_PATH)
    print("| Gene | Residues | Seconds | RMS to stored | RMS to own codes", end=" ")
    print("| Same codes | Same RSA | Same state |")
    print("|---" + "|--:" * 7 + "|")
    with tempfile.TemporaryDirectory() as work_directory:
        model = LanguageModel(ESM_MODEL, Path(work_directory), get_default_thread_count())
        model.apply_probe("M", probe)  # Load the weights before timing.
        for gene in genes:
            print("|", " | ".join(compare_gene(gene, reference, model, probe)), "|", flush=True)


if __name__ == "__main__":
    main()
