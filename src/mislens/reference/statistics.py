"""Counts and evidence coverage of a reference."""

import numpy as np

from mislens.arrays import sort_unique
from mislens.biology.residues import UNKNOWN
from mislens.reference import Reference
from mislens.reference.exons import NO_TRANSCRIPT
from mislens.reference.structure import NO_PROFILE
from mislens.reference.transcript_properties import TranscriptFlag


def describe_reference(reference: Reference) -> dict[str, object]:
    """Return the rows of `mislens reference info`, by label."""
    store, proteins, transcripts = reference.store, reference.proteins, reference.transcripts
    statistics: dict[str, object] = {
        "folder": store.directory,
        "format": store.manifest["format"],
        "checksum": f"sha256:{store.checksum}",
        "models": ", ".join(sorted(path.stem for path in store.directory.glob("models/*.npz"))),
    }
    for assembly in reference.assemblies:
        first_base = reference.get_exons(assembly).first_base
        codon_index = first_base[first_base != NO_TRANSCRIPT] // 3
        transcript_index = sort_unique(transcripts.get_transcript_index(codon_index))
        gene_ids = {transcripts.get_names(index).gene for index in transcript_index}
        statistics[f"{assembly} genes"] = len(gene_ids)
        statistics[f"{assembly} transcripts"] = len(transcript_index)
        isoform_index = transcripts.isoforms.select_assembly(assembly, np.arange(len(transcripts)))
        complete_mask = transcripts.has_flags(isoform_index, TranscriptFlag.COMPLETE)
        statistics[f"{assembly} isoforms"] = int(complete_mask.sum())
    residue_count = int(proteins.length.sum())
    statistics |= {"proteins": len(proteins), "residues": residue_count}
    for label, site_mask in {
        "residues known": proteins.residues != UNKNOWN,
        "residues with mammals": proteins.mammals.heads > 0,
        "residues with other vertebrates": proteins.vertebrates.heads > 0,
        "residues with invertebrates": proteins.invertebrates.heads > 0,
        "residues with homologs": proteins.homologs.heads > 0,
        "residues with a profile": proteins.structure != NO_PROFILE,
    }.items():
        statistics[label] = f"{np.count_nonzero(site_mask) / residue_count:.1%}"
    return statistics
