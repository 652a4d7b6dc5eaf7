"""Features of the alignment that pools mammals and homologs, and the alignments' depths."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mislens.arrays import Array, FloatArray
from mislens.biology.residues import (
    BACKGROUND,
    STANDARD,
)
from mislens.features import summaries
from mislens.features.distances import find_min_distances, tabulate_min_distances
from mislens.features.evidence import Evidence
from mislens.features.groups import (
    EXTENDED,
    NETWORK,
    ORTHOLOG_ALIGNMENTS,
    SVM,
    Feature,
    FeatureGroup,
    build_column_names,
    cache_per_reference,
)
from mislens.features.tracks import SequenceWindows
from mislens.reference.proteins import Proteins

if TYPE_CHECKING:
    from mislens.features.context import SubstitutionContext

_UNALIGNED_SENTENCE = "nothing is aligned here, so BLOSUM62 stands in"
_SCALE_NUMBERS = range(1, 20)  # Georgiev's 19 scales


def _get_ref_frequency(evidence: Evidence, _: SequenceWindows) -> Array:
    return evidence.select_ref(evidence.pooled.frequency)


def _compute_pssm(evidence: Evidence, _: SequenceWindows) -> Array:
    return _compute_log_odds(evidence.probability, BACKGROUND[:, None])


def _compute_ref_scores(evidence: Evidence, _: SequenceWindows) -> Sequence[Array]:
    probability = evidence.select_ref(evidence.probability)
    return _compute_log_odds(probability, BACKGROUND[evidence.ref]), evidence.rc


def _describe_profile(context: SubstitutionContext) -> str:
    if not context.is_aligned:
        return _UNALIGNED_SENTENCE
    return f"the alignment favours {', '.join(context.top_residues)}"


def _get_alt_frequency(evidence: Evidence, _: SequenceWindows) -> Array:
    return evidence.select_alt(evidence.pooled.frequency)


@cache_per_reference
def _tabulate_scale_distances(proteins: Proteins) -> FloatArray:
    return tabulate_min_distances(np.abs(proteins.scales[:, None] - proteins.scales))


def _compute_scale_distances(evidence: Evidence, _: SequenceWindows) -> Array:
    table = _tabulate_scale_distances(evidence.proteins)
    return find_min_distances(table, evidence, evidence.pooled).T


def _compute_alt_scores(evidence: Evidence, _: SequenceWindows) -> Sequence[Array]:
    probability = evidence.select_alt(evidence.probability)
    return _compute_log_odds(probability, BACKGROUND[evidence.alt]), evidence.sift


def _describe_sift_score(context: SubstitutionContext) -> str:
    return f"SIFT score {context.values['sift']:.2f}" if context.is_aligned else _UNALIGNED_SENTENCE


def _compute_pooled_depths(evidence: Evidence, _: SequenceWindows) -> Array:
    return np.log1p([summaries.get_summary(evidence, "aligned_sequences"), evidence.pooled.depth])


def _create_depth_feature(alignment: str) -> Feature:
    """Create the log depth column of the `Evidence` attribute that `alignment` names."""

    def compute_depth(evidence: Evidence, _: SequenceWindows) -> Array:
        return np.log1p(getattr(evidence, alignment).depth)

    return Feature(
        [f"{alignment}_depth"], (EXTENDED,), compute_depth, alignment in ORTHOLOG_ALIGNMENTS
    )


def _describe_depths(context: SubstitutionContext) -> str:
    groups = [context.mammals, context.homologs]
    if context.proteins.has_orthologs:
        groups[1:1] = context.vertebrates, context.invertebrates
    return "aligned here: " + ", ".join([f"{group.group} {group.depth}" for group in groups])


def _compute_log_odds(probability: FloatArray, background: FloatArray) -> FloatArray:
    """Return log-odds in half bits, the unit of BLOSUM62."""
    return 2 * np.log2(probability / background)


GROUPS = (
    FeatureGroup(
        name="alignment_profile",
        description="Which residues the pooled alignment favours here (PSSM and Rc)",
        features=[
            Feature(["ref_frequency"], (SVM,), _get_ref_frequency),
            Feature(build_column_names("pssm", STANDARD), (NETWORK,), _compute_pssm),
            Feature(["pssm_ref", "rc"], (NETWORK, EXTENDED), _compute_ref_scores),
        ],
        describe=_describe_profile,
        sentence_keys=["is_aligned", "top_residues"],
    ),
    FeatureGroup(
        name="alignment_substitution",
        description="How well the new residue fits the pooled alignment, as in SIFT",
        features=[
            Feature(["alt_frequency"], (SVM,), _get_alt_frequency),
            Feature(
                build_column_names("distance", _SCALE_NUMBERS), (SVM,), _compute_scale_distances
            ),
            Feature(["pssm_alt", "sift"], (NETWORK, EXTENDED), _compute_alt_scores),
        ],
        describe=_describe_sift_score,
        sentence_columns=["sift"],
    ),
    FeatureGroup(
        name="alignment_depth",
        description="How many sequences are aligned here",
        features=[
            Feature(["aligned_sequences", "aligned_residues"], (SVM,), _compute_pooled_depths),
            *map(_create_depth_feature, ("mammals", "primates", "homologs", "close_homologs")),
            *map(_create_depth_feature, ORTHOLOG_ALIGNMENTS),
        ],
        describe=_describe_depths,
    ),
)
