"""The rules that decide, from its flags and consequence, which claims a change gets.

Every interface takes its score, class and ACMG level from here. A claim is withheld where the
change that was meant is uncertain, or where the calibration doesn't apply.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mislens.arrays import BoolArray, FloatArray, IntArray, find_run_starts
from mislens.biology import genome
from mislens.features.catalogue import REASONS
from mislens.mapping.consequences import MISSENSE, CodingConsequence
from mislens.mapping.protein_changes import ProteinChanges
from mislens.prediction.predictions import NO_CLASS
from mislens.scoring import acmg
from mislens.scoring.scorer import DECIMALS, DISEASE_THRESHOLD, Scores, compute_probability
from mislens.variants.flags import Flag

# Each set of flags includes the one before it.
WITHHOLDS_SCORE = Flag.ALTERNATIVE_EXON | Flag.NO_TRANSCRIPT | Flag.CONFLICTING_INPUT
WITHHOLDS_CLASS = (
    WITHHOLDS_SCORE
    | Flag.REF_MISMATCH
    | Flag.NO_EVIDENCE
    | Flag.AMBIGUOUS_NUMBERING
    | Flag.AMBIGUOUS_ASSEMBLY
    | Flag.SEVERAL_VARIANTS
)
WITHHOLDS_LEVEL = WITHHOLDS_CLASS | Flag.NO_PROFILE | Flag.MULTI_RESIDUE
# With these flags, a BP4 level becomes Indeterminate.
WITHHOLDS_BENIGN_EVIDENCE = Flag.UNIPROT_MISMATCH | Flag.SPLICE_REGION | Flag.FEW_SPECIES

_INDETERMINATE = acmg.LEVELS.index("Indeterminate")
_EXON_EDGE = list(REASONS).index("exon_edge")


class Claims(NamedTuple):
    """Arrays of shape (change,)."""

    class_index: IntArray  # into CLASSES, or NO_CLASS
    level_index: IntArray  # into acmg.LEVELS, or NO_LEVEL


def select_reported_changes(changes: ProteinChanges) -> BoolArray:
    """Return which changes get an entry: those that may be missense, and joint ones."""
    missense_mask = changes.map_consequences(lambda change: bool(change.missense), bool)
    return missense_mask | (changes.flags & (Flag.JOINT_CHANGE | WITHHOLDS_SCORE) > 0)


def select_scored_changes(changes: ProteinChanges) -> BoolArray:
    """Return which changes get a score: those that may be missense and can't be synonymous."""
    scorable_mask = changes.map_consequences(
        lambda change: bool(change.missense) and "synonymous_variant" not in change.term, bool
    )
    return scorable_mask & (changes.flags & WITHHOLDS_SCORE == 0)


def decide_claims(
    changes: ProteinChanges,
    change_index: IntArray,
    scores: Scores,
    score_index: IntArray,
    thresholds: FloatArray,
) -> Claims:
    """Decide the class and level of scored changes, whose flags must be complete.

    Each substitution that a change may make has a sorted `change_index`, and a `score_index`.
    """
    flags = changes.flags
    substitution_flags, score = flags[change_index], scores.score[score_index]
    # A splice predictor is separate evidence, so the level must not count the exon edge again.
    splice_mask = substitution_flags & Flag.SPLICE_REGION > 0
    splice_index = score_index[splice_mask]
    protein_logit = scores.logit[splice_index] - scores.contributions[splice_index, _EXON_EDGE]
    level_score = score.copy()
    level_score[splice_mask] = compute_probability(protein_logit).round(DECIMALS)
    levels = acmg.assign_levels(level_score, thresholds)
    never_benign_mask = substitution_flags & WITHHOLDS_BENIGN_EVIDENCE > 0
    levels[never_benign_mask] = levels[never_benign_mask].clip(min=_INDETERMINATE)

    starts = find_run_starts(change_index)
    exact_mask = flags & Flag.AMBIGUOUS_CODON == 0
    missense_mask = changes.map_consequences(_is_always_missense, bool)

    def reduce_claims(values: IntArray, withheld_mask: BoolArray) -> IntArray:
        """Take each change's maximum, which an ambiguous codon's possibilities must all have."""
        maximum = np.maximum.reduceat(values, starts)
        unanimous_mask = missense_mask & (maximum == np.minimum.reduceat(values, starts))
        return np.where((exact_mask | unanimous_mask) & ~withheld_mask, maximum, NO_CLASS)

    # The calibration is on nuclear genes, and on changes that leave the splice sites intact.
    uncalibrated_mask = changes.map_consequences(_changes_splice_site, bool)
    uncalibrated_mask |= changes.chromosome == genome.MT
    classes = (score >= DISEASE_THRESHOLD).astype(np.intp)
    return Claims(
        reduce_claims(classes, flags & WITHHOLDS_CLASS > 0),
        reduce_claims(levels, uncalibrated_mask | (flags & WITHHOLDS_LEVEL > 0)),
    )


@lru_cache(maxsize=1 << 16)
def _is_always_missense(consequence: CodingConsequence) -> bool:
    terms = [term for term in consequence.term.split("&") if not term.startswith("splice_")]
    return terms == [MISSENSE] and "X" not in consequence.amino_acids


def _changes_splice_site(consequence: CodingConsequence) -> bool:
    return (
        "splice_donor_variant" in consequence.term or "splice_acceptor_variant" in consequence.term
    )
