"""Whole-protein statistics, which are computed at build time and stored in the reference."""

import numpy as np

from mislens.arrays import FloatArray
from mislens.features import tracks
from mislens.features.evidence import Evidence
from mislens.reference.proteins import Proteins
from mislens.variants.substitutions import Substitutions

MEAN_NAMES = (
    "mammal_conservation",
    "homolog_conservation",
    "accessibility",
    "lm_ref",
    "lm_entropy",
)
DIVERSITY_NAMES = ("buried_variety", "exposed_variety")
_BASIC_NAMES = ("median_rc", "aligned_sequences", *MEAN_NAMES)
ORTHOLOG_NAMES = ("vertebrate_conservation", "invertebrate_conservation")
# References of format 1 lack the ORTHOLOG_NAMES rows.
SUMMARY_NAMES = (*_BASIC_NAMES, *DIVERSITY_NAMES, *ORTHOLOG_NAMES)
SPECIES_SUMMARY_NAMES = ("mammal_conservation", *DIVERSITY_NAMES, *ORTHOLOG_NAMES)


def get_summary(evidence: Evidence, name: str) -> FloatArray:
    """Return the stored statistic `name` of each substitution's protein."""
    return evidence.proteins.summaries[SUMMARY_NAMES.index(name)][evidence.protein_index]


def compute_summaries(proteins: Proteins) -> FloatArray:
    """Compute shape (statistic, protein), in the order of SUMMARY_NAMES."""
    profile_track = tracks.build_profile_track(proteins)
    table = np.empty((len(proteins), len(_BASIC_NAMES) + len(ORTHOLOG_NAMES)), np.float32)
    for protein_index in range(len(proteins)):
        sites = proteins.get_site_slice(protein_index)
        site_index = np.arange(sites.start, sites.stop)
        residues = proteins.residues[site_index]
        evidence = Evidence(proteins, Substitutions(site_index, residues, residues))
        profile_codes = tracks.encode_profile_codes(
            residues, proteins.profile_codes[0, sites], proteins.structure[sites]
        )
        means = [
            track.compute_means(track.table[codes].sum(axis=0))
            for track, codes in (
                (tracks.CONSERVATION, proteins.mammals.heads[sites]),
                (tracks.CONSERVATION, proteins.homologs.heads[sites]),
                (tracks.ACCESSIBILITY, proteins.structure[sites] + 1),
                (profile_track, profile_codes),
                (tracks.COUNT_CONSERVATION["vertebrates"], proteins.vertebrates.heads[sites]),
                (tracks.COUNT_CONSERVATION["invertebrates"], proteins.invertebrates.heads[sites]),
            )
        ]
        table[protein_index] = np.hstack(
            [np.median(evidence.rc), evidence.pooled.depth.max(), *means]
        )
    basic_rows, ortholog_rows = np.split(table.T, [len(_BASIC_NAMES)])
    return np.vstack([append_diversity_rows(proteins, basic_rows), ortholog_rows])


def append_diversity_rows(proteins: Proteins, table: FloatArray) -> FloatArray:
    """Append the DIVERSITY_NAMES rows if `table` lacks them, as references from mislens 0.1 do."""
    if len(table) > len(_BASIC_NAMES):
        return table
    diversity = [
        tracks.compute_diversity_by_burial(proteins.mammals.heads[sites], proteins.structure[sites])
        for sites in map(proteins.get_site_slice, range(len(proteins)))
    ]
    return np.ascontiguousarray(np.vstack([table, np.transpose(diversity)]))
