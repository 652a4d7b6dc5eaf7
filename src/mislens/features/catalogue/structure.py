"""Features of the structure that is predicted from the language model's profile."""

from bisect import bisect
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mislens.arrays import Array
from mislens.features import tracks
from mislens.features.catalogue.language_model import NO_PROFILE_SENTENCE
from mislens.features.evidence import Evidence
from mislens.features.groups import (
    EXTENDED,
    NETWORK,
    Feature,
    FeatureGroup,
    build_column_names,
)
from mislens.features.tracks import WINDOW_WIDTHS, SequenceWindows
from mislens.reference import structure

if TYPE_CHECKING:
    from mislens.features.context import SubstitutionContext


def _look_up_accessibility(codes: Array) -> Array:
    """Return the accessibilities, and then the reliabilities, of structure codes."""
    return np.vstack([structure.ACCESSIBILITY.take(codes), structure.RELIABILITY.take(codes)])


def _compute_adjacent_accessibility(_: Evidence, windows: SequenceWindows) -> Array:
    codes = windows.select_neighbors(windows.structure, (-1, 1), structure.NO_PROFILE)
    return _look_up_accessibility(windows.mask_hidden_profiles(codes, structure.NO_PROFILE))


def _compute_regional_accessibility(_: Evidence, windows: SequenceWindows) -> Array:
    means = tracks.ACCESSIBILITY.compute_window_means(windows, windows.structure + 1)
    return windows.mask_hidden_profiles(means)


def _describe_burial(context: SubstitutionContext) -> str:
    if not context.has_profile:
        return NO_PROFILE_SENTENCE
    band_index = bisect((0.17, 0.33), context.values["rsa_here"])
    return "predicted " + ("buried", "partly exposed", "exposed")[band_index]


def _compute_secondary_structure(evidence: Evidence, _: SequenceWindows) -> Sequence[Array]:
    return structure.HELIX.take(evidence.structure), structure.STRAND.take(evidence.structure)


def _describe_secondary_structure(context: SubstitutionContext) -> str:
    if not context.has_profile:
        return NO_PROFILE_SENTENCE
    return "predicted " + next(
        (name for name in ("helix", "strand") if context.values[name]), "coil"
    )


GROUPS = (
    FeatureGroup(
        name="burial",
        description="Predicted solvent accessibility, here and nearby",
        features=[
            Feature(
                ["rsa_here", "reliability_here"],
                (NETWORK, EXTENDED),
                lambda evidence, _: _look_up_accessibility(evidence.structure),
            ),
            Feature(
                ["rsa_before", "rsa_after", "reliability_before", "reliability_after"],
                (NETWORK,),
                _compute_adjacent_accessibility,
            ),
            Feature(
                build_column_names("rsa", WINDOW_WIDTHS),
                (EXTENDED,),
                _compute_regional_accessibility,
            ),
        ],
        describe=_describe_burial,
        sentence_columns=["rsa_here"],
        sentence_keys=["has_profile", "rsa_here"],
    ),
    FeatureGroup(
        name="secondary_structure",
        description="Predicted helix or strand",
        features=[Feature(["helix", "strand"], (EXTENDED,), _compute_secondary_structure)],
        describe=_describe_secondary_structure,
        sentence_columns=["helix", "strand"],
        sentence_keys=["has_profile", "helix", "strand"],
    ),
)
