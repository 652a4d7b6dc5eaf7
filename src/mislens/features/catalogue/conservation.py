"""Features of the separate mammal, primate and homolog alignments."""

import math
from bisect import bisect
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mislens.arrays import Array, FloatArray
from mislens.biology.residues import (
    BLOSUM62,
)
from mislens.features import tracks
from mislens.features.distances import find_min_distances, tabulate_min_distances
from mislens.features.evidence import Evidence
from mislens.features.groups import (
    EXTENDED,
    ORTHOLOG_ALIGNMENTS,
    Feature,
    FeatureGroup,
    build_column_names,
)
from mislens.features.tracks import FLANK_OFFSETS, WINDOW_WIDTHS, SequenceWindows
from mislens.reference.columns import AlignmentColumns

if TYPE_CHECKING:
    from mislens.features.context import SubstitutionContext

_BLOSUM62_DISTANCES = tabulate_min_distances(-BLOSUM62)


def create_conservation_feature(alignment: str) -> Feature:
    """Create the columns of the reference residue's frequency and the log count of residue types.

    `alignment` names an `AlignmentColumns` attribute of `Evidence`.
    """

    def compute_conservation(evidence: Evidence, _: SequenceWindows) -> Array:
        columns: AlignmentColumns = getattr(evidence, alignment)
        ref_frequency = evidence.select_ref(columns.frequency)
        return _mask_unaligned(
            columns.depth, ref_frequency, np.log(np.maximum(columns.count_types(), 1))
        )

    names = build_column_names(alignment, ("ref", "kinds"))
    return Feature(names, (EXTENDED,), compute_conservation, alignment in ORTHOLOG_ALIGNMENTS)


def create_substitution_feature(alignment: str) -> Feature:
    """Create the columns of the alternate residue's frequency and its best BLOSUM62 match."""

    def compute_aligned_alt_support(evidence: Evidence, _: SequenceWindows) -> Array:
        columns: AlignmentColumns = getattr(evidence, alignment)
        return _mask_unaligned(
            evidence.expand_sites(columns.depth), *compute_alt_support(evidence, columns)
        )

    names = build_column_names(alignment, ("alt", "nearest"))
    return Feature(
        names, (EXTENDED,), compute_aligned_alt_support, alignment in ORTHOLOG_ALIGNMENTS
    )


def compute_alt_support(evidence: Evidence, columns: AlignmentColumns) -> Sequence[FloatArray]:
    """Return the square root of the alternate residue's frequency, and its best BLOSUM62 match."""
    distance = find_min_distances(_BLOSUM62_DISTANCES, evidence, columns)[:, 0]
    similarity = np.maximum(-distance, evidence.blosum62)
    return np.sqrt(evidence.select_alt(columns.frequency)), similarity


def _mask_unaligned(depth: FloatArray, *values: FloatArray) -> FloatArray:
    return np.where(depth > 0, values, np.float32(np.nan))


def _describe_homolog_conservation(context: SubstitutionContext) -> str:
    sentence, close_homologs = (
        context.homologs.describe_conservation(context.ref),
        context.close_homologs,
    )
    if close_homologs.shares and close_homologs.shares.keys() != context.homologs.shares.keys():
        return f"{sentence}; {close_homologs.describe_conservation(context.ref)}"
    return sentence


def _describe_homolog_substitution(context: SubstitutionContext) -> str:
    sentence, close_shares = (
        context.homologs.describe_substitution(context.alt),
        context.close_homologs.shares,
    )
    if close_shares and context.alt in context.homologs.shares and context.alt not in close_shares:
        return f"{sentence}, but in none above 50% identity"
    return sentence


def _create_regional_feature(alignment: str) -> Feature:
    """Create the window means of the conservation in the `Proteins` attribute `alignment`."""
    track = tracks.COUNT_CONSERVATION.get(alignment, tracks.CONSERVATION)

    def compute_window_means(evidence: Evidence, windows: SequenceWindows) -> Array:
        heads = getattr(evidence.proteins, alignment).heads
        return track.compute_window_means(windows, windows.read_covered(heads))

    names = build_column_names(alignment, WINDOW_WIDTHS)
    return Feature(names, (EXTENDED,), compute_window_means, alignment in ORTHOLOG_ALIGNMENTS)


def _compute_flanking_conservation(_: Evidence, windows: SequenceWindows) -> Array:
    return tracks.CONSERVATION.sum_flanks(windows, windows.mammals, value_index=0)


def _compute_regional_diversity(_: Evidence, windows: SequenceWindows) -> Array:
    return tracks.DIVERSITY.compute_window_means(windows, windows.mammals)


def _compute_diversity_by_burial(_: Evidence, windows: SequenceWindows) -> Array:
    means = [
        tracks.DIVERSITY.compute_window_means(windows, heads)[-1]
        for heads in tracks.split_by_burial(windows.mammals, windows.structure)
    ]
    return windows.mask_hidden_profiles(np.array(means))


def _describe_regional_conservation(context: SubstitutionContext) -> str:
    bands = ("variable", "fairly conserved", "highly conserved")
    for alignment, column in (("mammals", "mammals_21"), ("homologs", "homologs_21")):
        if not math.isnan(frequency := context.values[column]):
            return f"nearby residues are {bands[bisect((0.8, 0.95), frequency)]} in {alignment}"
    return "nothing is aligned within ten residues"


GROUPS = (
    FeatureGroup(
        name="mammal_conservation",
        description="How little this position varies among mammals",
        features=[create_conservation_feature("mammals")],
        describe=lambda context: context.mammals.describe_conservation(context.ref),
    ),
    FeatureGroup(
        name="mammal_substitution",
        description="Whether mammals have the new residue here, or one like it",
        features=[create_substitution_feature("mammals")],
        describe=lambda context: context.mammals.describe_substitution(context.alt),
    ),
    FeatureGroup(
        name="primate_conservation",
        description="How little this position varies among primates",
        features=[create_conservation_feature("primates")],
        describe=lambda context: context.primates.describe_conservation(context.ref),
        sentence_keys=["primates", "ref"],
    ),
    FeatureGroup(
        name="primate_substitution",
        description="Whether primates have the new residue here, or one like it",
        features=[create_substitution_feature("primates")],
        describe=lambda context: context.primates.describe_substitution(context.alt),
        sentence_keys=["primates", "alt"],
    ),
    FeatureGroup(
        name="homolog_conservation",
        description="How little this position varies among Swiss-Prot homologs",
        features=[
            create_conservation_feature("homologs"),
            create_conservation_feature("close_homologs"),
        ],
        describe=_describe_homolog_conservation,
    ),
    FeatureGroup(
        name="homolog_substitution",
        description="Whether homologs have the new residue here, or one like it",
        features=[
            create_substitution_feature("homologs"),
            create_substitution_feature("close_homologs"),
        ],
        describe=_describe_homolog_substitution,
    ),
    FeatureGroup(
        name="regional_conservation",
        description="How little the surrounding positions vary in other species and homologs",
        features=[
            *map(_create_regional_feature, ("mammals", *ORTHOLOG_ALIGNMENTS, "homologs")),
            Feature(
                build_column_names("mammals_at", FLANK_OFFSETS), (), _compute_flanking_conservation
            ),
            Feature(
                build_column_names("mammals_kinds", WINDOW_WIDTHS), (), _compute_regional_diversity
            ),
            Feature(
                ["buried_variety_101", "exposed_variety_101"],
                (EXTENDED,),
                _compute_diversity_by_burial,
            ),
        ],
        describe=_describe_regional_conservation,
        sentence_columns=["mammals_21", "homologs_21"],
    ),
)
