"""Features of the language model's profile. Sentences use bands wider than its quantization."""

from bisect import bisect
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mislens.arrays import Array
from mislens.biology.residues import (
    FULL_NAMES,
)
from mislens.features import tracks
from mislens.features.evidence import Evidence, compute_entropy
from mislens.features.groups import (
    EXTENDED,
    Feature,
    FeatureGroup,
    build_column_names,
    cache_per_reference,
)
from mislens.features.tracks import FLANK_OFFSETS, WINDOW_WIDTHS, SequenceWindows

if TYPE_CHECKING:
    from mislens.features.context import SubstitutionContext

NO_PROFILE_SENTENCE = "the language model has no profile here"
_FALLBACK_SENTENCE = f"{NO_PROFILE_SENTENCE}, so the alignment stands in"

_get_profile_track = cache_per_reference(tracks.build_profile_track)


def _compute_alt_likelihood(evidence: Evidence, _: SequenceWindows) -> Sequence[Array]:
    alt = evidence.select_alt(evidence.log_probability)
    return alt, alt - evidence.expand_sites(evidence.select_ref(evidence.log_probability))


def _describe_alt_likelihood(context: SubstitutionContext) -> str:
    if not context.has_profile:
        return _FALLBACK_SENTENCE
    bands = ("far less likely than", "less likely than", "about as likely as", "likelier than")
    comparison = bands[bisect((-5, -1, 1), context.values["lm_ratio"])]
    return (
        f"the language model finds {FULL_NAMES[context.alt]} {comparison} {FULL_NAMES[context.ref]}"
    )


def _compute_site_confidence(evidence: Evidence, _: SequenceWindows) -> Sequence[Array]:
    probability = np.exp(evidence.log_probability)
    probability /= probability.sum(axis=0)
    ref = evidence.select_ref(evidence.log_probability)
    return ref, compute_entropy(probability), evidence.has_profile


def _describe_site_confidence(context: SubstitutionContext) -> str:
    if not context.has_profile:
        return _FALLBACK_SENTENCE
    return f"the language model is {_format_entropy(context.values['lm_entropy'])} of this residue"


def _encode_profile_windows(evidence: Evidence, windows: SequenceWindows) -> Array:
    first_stage = windows.read_covered(evidence.proteins.profile_codes[0])
    return tracks.encode_profile_codes(windows.residues, first_stage, windows.structure)


def _compute_regional_confidence(evidence: Evidence, windows: SequenceWindows) -> Array:
    codes = _encode_profile_windows(evidence, windows)
    means = _get_profile_track(evidence.proteins).compute_window_means(windows, codes)
    return windows.mask_hidden_profiles(means)


def _compute_flanking_entropy(evidence: Evidence, windows: SequenceWindows) -> Array:
    codes = _encode_profile_windows(evidence, windows)
    sums = _get_profile_track(evidence.proteins).sum_flanks(windows, codes, value_index=1)
    return windows.mask_hidden_profiles(sums)


def _describe_regional_confidence(context: SubstitutionContext) -> str:
    if not context.has_profile:
        return NO_PROFILE_SENTENCE
    confidence = _format_entropy(context.values["lm_entropy_21"])
    return f"the language model is {confidence} of the residues nearby"


def _format_entropy(entropy: float) -> str:
    return ("very sure", "fairly sure", "unsure")[bisect((0.5, 1.8), entropy)]


GROUPS = (
    FeatureGroup(
        name="lm_substitution",
        description="How likely the language model finds the new residue here",
        features=[Feature(["lm_alt", "lm_ratio"], (EXTENDED,), _compute_alt_likelihood)],
        describe=_describe_alt_likelihood,
        sentence_columns=["lm_ratio"],
    ),
    FeatureGroup(
        name="lm_conservation",
        description="How sure the language model is of this position",
        features=[
            Feature(["lm_ref", "lm_entropy", "lm_present"], (EXTENDED,), _compute_site_confidence)
        ],
        describe=_describe_site_confidence,
        sentence_columns=["lm_entropy"],
    ),
    FeatureGroup(
        name="lm_region",
        description="How sure the language model is of the surrounding positions",
        features=[
            Feature(
                [f"lm_{value}_{width}" for width in WINDOW_WIDTHS for value in ("ref", "entropy")],
                (EXTENDED,),
                _compute_regional_confidence,
            ),
            Feature(
                build_column_names("lm_entropy_at", FLANK_OFFSETS), (), _compute_flanking_entropy
            ),
        ],
        describe=_describe_regional_confidence,
        sentence_columns=["lm_entropy_21"],
    ),
)
