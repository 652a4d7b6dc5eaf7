"""Scoring of substitutions, with an exact decomposition of each logit by reason."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mislens.arrays import Array, FloatArray, IntArray, concatenate_tables, select_rows
from mislens.features.catalogue import REASONS
from mislens.features.evidence import Evidence
from mislens.features.matrix import (
    compute_features,
    iterate_evidence,
    standardize_features,
)
from mislens.reference.proteins import Proteins
from mislens.scoring.estimators import BlendedLogits, Estimators, LogitTerms
from mislens.scoring.model import FOLD_COUNT, SUBSET_BY_RESIDUE, Model
from mislens.variants.flags import Flag
from mislens.variants.substitutions import Substitutions

DECIMALS = 4
DISEASE_THRESHOLD = 0.5
SIFT_THRESHOLD = 0.05
MIN_ALIGNMENT_DEPTH = 5


class Scores(NamedTuple):
    """One row per substitution. Probabilities are rounded to DECIMALS before classification."""

    score: FloatArray
    svm: FloatArray
    nn: FloatArray
    sift: FloatArray  # NaN if no sequence is aligned
    flags: IntArray
    logit: FloatArray
    baseline: FloatArray
    contributions: FloatArray


_EMPTY = np.zeros(0)
_EMPTY_SCORES = Scores(
    _EMPTY,
    _EMPTY,
    _EMPTY,
    _EMPTY,
    np.zeros(0, np.int64),
    _EMPTY,
    _EMPTY,
    np.zeros((0, len(REASONS))),
)


class Scorer:
    """Evaluates the estimators fitted without `held_out_fold`; by default, those of all folds."""

    def __init__(self, model: Model, held_out_fold: int = FOLD_COUNT) -> None:
        self.columns: list[str] = model.columns.tolist()
        self._mean, self._scale = model.mean[:, None], model.scale[:, None]
        self._blend: list[float] = model.blend[held_out_fold].tolist()
        self.thresholds = model.thresholds[held_out_fold]
        self._estimators = Estimators(model, held_out_fold)

    def score_substitutions(self, proteins: Proteins, substitutions: Substitutions) -> Scores:
        evidence_chunks = iterate_evidence(proteins, substitutions, share_sites=True)
        chunks = list(map(self._score_chunk, evidence_chunks))
        if not chunks:
            return _EMPTY_SCORES
        return select_rows(concatenate_tables(chunks), slice(len(substitutions.site_index)))

    def compute_scores(self, proteins: Proteins, substitutions: Substitutions) -> FloatArray:
        """Return only the `score` of `score_substitutions`, in about half the time."""
        logits: list[FloatArray] = [_EMPTY]
        for evidence in iterate_evidence(proteins, substitutions, share_sites=True):
            features = compute_features(evidence, self.columns)
            ref = evidence.expand_sites(evidence.ref)
            logits.append(
                self._compute_logits(features, ref, self._blend, decompose=False).blend.logit
            )
        return compute_probability(np.concatenate(logits)[: len(substitutions.alt)]).round(DECIMALS)

    def compute_logit_terms(
        self, features: FloatArray, ref: IntArray
    ) -> tuple[LogitTerms, LogitTerms, LogitTerms]:
        """Return the blend's, SVM's and ensemble's terms for shape (column, substitution)."""
        blend, svm, nn = (
            self._compute_logits(features, ref, blend).blend
            for blend in (self._blend, (0, 1, 0), (0, 0, 1))
        )
        return blend, svm, nn

    def _compute_logits(
        self, features: FloatArray, ref: IntArray, blend: Sequence[float], decompose: bool = True
    ) -> BlendedLogits:
        z_scores = standardize_features(features, self._mean, self._scale)
        return self._estimators.compute_logits(z_scores, SUBSET_BY_RESIDUE[ref], blend, decompose)

    def _score_chunk(self, evidence: Evidence) -> Scores:
        features = compute_features(evidence, self.columns)
        ref, depth, has_profile = map(
            evidence.expand_sites, (evidence.ref, evidence.pooled.depth, evidence.has_profile)
        )
        terms, *logits = self._compute_logits(features, ref, self._blend)
        score, svm, nn = compute_probability(np.array([terms.logit, *logits])).round(DECIMALS)
        sift = np.where(depth > 0, evidence.sift.astype(np.float64).round(DECIMALS), np.nan)
        disagreement_mask = np.where(
            score >= DISEASE_THRESHOLD, sift >= SIFT_THRESHOLD, sift < SIFT_THRESHOLD
        )
        flags = (
            (~has_profile & (depth == 0)) * Flag.NO_EVIDENCE
            | ~has_profile * Flag.NO_PROFILE
            | (depth < MIN_ALIGNMENT_DEPTH) * Flag.FEW_HOMOLOGS
            | disagreement_mask * Flag.SIFT_DISAGREES
        )
        return Scores(score, svm, nn, sift, flags, *terms)


def compute_probability(logit: Array) -> FloatArray:
    """Apply the logistic function, in a form that cannot overflow."""
    return (1 + np.tanh(logit / 2)) / 2
