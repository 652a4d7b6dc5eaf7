"""Features of the vertebrate and invertebrate orthologs, and of all species pooled."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mislens.arrays import Array
from mislens.biology.residues import FULL_NAMES
from mislens.features.catalogue.conservation import (
    compute_alt_support,
    create_conservation_feature,
    create_substitution_feature,
)
from mislens.features.evidence import Evidence
from mislens.features.groups import EXTENDED, Feature, FeatureGroup
from mislens.features.tracks import SequenceWindows

if TYPE_CHECKING:
    from mislens.features.context import Column, SubstitutionContext

_UNALIGNED_SENTENCE = "no other species is aligned here"


def _compute_pooled_conservation(evidence: Evidence, _: SequenceWindows) -> Sequence[Array]:
    columns, probability, entropy = evidence.orthologs
    return np.log(evidence.select_ref(probability)), entropy, np.log(columns.count_types())


def _compute_pooled_alt_support(evidence: Evidence, _: SequenceWindows) -> Sequence[Array]:
    columns, probability, _entropy = evidence.orthologs
    return np.log(evidence.select_alt(probability)), *compute_alt_support(evidence, columns)


def _get_aligned_groups(context: SubstitutionContext) -> list[Column]:
    groups = context.mammals, context.vertebrates, context.invertebrates
    return [group for group in groups if group.shares]


def _describe_ref_occurrence(context: SubstitutionContext) -> str:
    if not (groups := _get_aligned_groups(context)):
        return _UNALIGNED_SENTENCE
    phrases = [group.describe_occurrence(context.ref) for group in groups]
    return f"{FULL_NAMES[context.ref]} {_join_phrases(phrases, 'and')}"


def _describe_alt_occurrence(context: SubstitutionContext) -> str:
    if not (groups := _get_aligned_groups(context)):
        return _UNALIGNED_SENTENCE
    name = FULL_NAMES[context.alt]
    if observed := [group.group for group in groups if group.has_residue(context.alt)]:
        return f"{name} is seen in {_join_phrases(observed, 'and')}"
    return f"{name} in none of the aligned {_join_phrases([group.group for group in groups], 'or')}"


def _join_phrases(phrases: list[str], conjunction: str) -> str:
    *leading, last = phrases
    return f"{', '.join(leading)} {conjunction} {last}" if leading else last


GROUPS = (
    FeatureGroup(
        name="vertebrate_conservation",
        description="How little this position varies among vertebrates other than mammals",
        features=[create_conservation_feature("vertebrates")],
        describe=lambda context: context.vertebrates.describe_conservation(context.ref),
    ),
    FeatureGroup(
        name="vertebrate_substitution",
        description="Whether other vertebrates have the new residue here, or one like it",
        features=[create_substitution_feature("vertebrates")],
        describe=lambda context: context.vertebrates.describe_substitution(context.alt),
    ),
    FeatureGroup(
        name="animal_conservation",
        description="How little this position varies among invertebrates, and all species pooled",
        features=[
            create_conservation_feature("invertebrates"),
            Feature(
                ["orthologs_ref", "orthologs_entropy", "orthologs_kinds"],
                (EXTENDED,),
                _compute_pooled_conservation,
                needs_orthologs=True,
            ),
        ],
        describe=_describe_ref_occurrence,
    ),
    FeatureGroup(
        name="animal_substitution",
        description="How well the new residue fits invertebrates, and all species pooled",
        features=[
            create_substitution_feature("invertebrates"),
            Feature(
                ["orthologs_probability", "orthologs_alt", "orthologs_nearest"],
                (EXTENDED,),
                _compute_pooled_alt_support,
                needs_orthologs=True,
            ),
        ],
        describe=_describe_alt_occurrence,
    ),
)
