"""The one path from protein changes to scores, classes and levels."""

import numpy as np

from mislens.arrays import Array, BoolArray, FloatArray, IntArray, select_rows
from mislens.biology.residues import SELENOCYSTEINE
from mislens.known.variants import KnownMatches, KnownVariants
from mislens.mapping import transcript_selection
from mislens.mapping.mapper import MappedAlleles, Mapper
from mislens.mapping.protein_changes import ProteinChanges
from mislens.mapping.same_codon import SameCodonResults
from mislens.mapping.transcript_selection import DEFAULT_SELECTION, TranscriptSelection
from mislens.prediction import policy
from mislens.prediction.predictions import (
    NO_CLASS,
    NO_ENTRY,
    NO_LEVEL,
    AllelePredictions,
    Predictions,
    find_group_maxima,
    select_entries,
)
from mislens.reference import Reference
from mislens.scoring.model import FOLD_COUNT, Model
from mislens.scoring.scorer import Scorer, Scores
from mislens.variants.flags import Flag
from mislens.variants.substitutions import Substitutions

_NO_MATCHES = KnownMatches(*np.zeros((len(KnownMatches._fields), 0), np.intp))


class Predictor:
    """Predicts with the model fitted without `held_out_fold`; by default, fitted on all folds.

    `selection` decides which entries are kept, and `known` adds context. Neither changes a score.
    """

    def __init__(
        self,
        reference: Reference,
        model: Model,
        held_out_fold: int = FOLD_COUNT,
        selection: TranscriptSelection = DEFAULT_SELECTION,
        known: KnownVariants | None = None,
    ) -> None:
        model.validate_reference(reference)
        self._reference, self._selection, self._known = reference, selection, known
        self._min_species_count = model.min_species_count
        self.scorer = Scorer(model, held_out_fold)

    def predict_substitutions(self, substitutions: Substitutions) -> Scores:
        proteins = self._reference.proteins
        scores = self.scorer.score_substitutions(proteins, substitutions)
        shallow_mask = proteins.count_species(substitutions.site_index) < self._min_species_count
        return scores._replace(flags=scores.flags | shallow_mask * Flag.FEW_SPECIES)

    def predict_changes(self, changes: ProteinChanges, *, keep_all: bool = False) -> Predictions:
        """Score each change by its worst possible substitution, as far as `policy` allows.

        With `keep_all`, every entry is kept and none is a headline.
        """
        changes = changes.select(policy.select_reported_changes(changes))
        scored_mask = policy.select_scored_changes(changes)
        scored = changes.select(scored_mask)
        change_index, substitutions = scored.list_substitutions(self._reference.transcripts)
        scores, score_index = self._predict_unique(substitutions)
        worst_index = find_group_maxima(change_index, scores.logit[score_index])

        # Alignments don't tell selenocysteine from cysteine, so nothing measures its loss.
        flags = scores.flags[score_index[worst_index]]
        flags[change_index[substitutions.ref == SELENOCYSTEINE]] |= Flag.NO_EVIDENCE
        claims = policy.decide_claims(
            scored.add_flags(flags), change_index, scores, score_index, self.scorer.thresholds
        )

        score = _scatter_rows(scores.score[score_index[worst_index]], scored_mask, np.nan)
        rows, is_headline = self._select_entries(changes, score, keep_all)
        is_scored = scored_mask[rows]
        scored_index = (np.cumsum(scored_mask) - 1)[rows[is_scored]]
        worst_index = worst_index[scored_index]
        worst = select_rows(scores, score_index[worst_index])
        changes = changes.select(rows).add_flags(_scatter_rows(flags[scored_index], is_scored, 0))
        return Predictions(
            changes=changes,
            substitutions=Substitutions(
                *(_scatter_rows(column[worst_index], is_scored, 0) for column in substitutions)
            ),
            is_scored=is_scored,
            is_headline=is_headline,
            **{
                name: _scatter_rows(getattr(worst, name), is_scored, np.nan)
                for name in ("score", "svm", "nn", "sift", "logit", "baseline", "contributions")
            },
            class_index=_scatter_rows(claims.class_index[scored_index], is_scored, NO_CLASS),
            level_index=_scatter_rows(claims.level_index[scored_index], is_scored, NO_LEVEL),
            known=self._known.match_changes(changes) if self._known else _NO_MATCHES,
        )

    def predict_alleles(
        self, mapper: Mapper, mapped: MappedAlleles, same_codon: SameCodonResults | None = None
    ) -> AllelePredictions:
        """Translate and score mapped alleles, and select the headline of each."""
        changes = mapper.translate_hits(mapped.hits, same_codon)
        # These flags are reported even for a synonymous change: with the other REF or with the
        # other call, it may be missense.
        flags = mapped.flags.copy()
        for flag in (Flag.SAME_CODON, Flag.REF_MISMATCH):
            flags[_get_flagged_alleles(changes, flag)] |= flag
        entries = self.predict_changes(changes)
        entry_index = entries.select_headlines(len(flags))
        flags |= select_entries(entries.changes.flags, entry_index, 0)
        allele_index = np.flatnonzero((entry_index != NO_ENTRY) | (flags > 0))
        return AllelePredictions(
            entries=entries,
            allele_index=allele_index,
            entry_index=entry_index[allele_index],
            flags=flags[allele_index],
            translated_allele_index=changes.allele_index,
            mismatched_allele_index=_get_flagged_alleles(changes, Flag.REF_MISMATCH),
        )

    def _predict_unique(self, substitutions: Substitutions) -> tuple[Scores, IntArray]:
        """Score each distinct substitution once. Return the scores, and each one's row there."""
        site_index, ref, alt = substitutions
        keys = (site_index.astype(np.int64) << 8 | ref) << 8 | alt
        _, first_index, unique_index = np.unique(keys, return_index=True, return_inverse=True)
        return self.predict_substitutions(select_rows(substitutions, first_index)), unique_index

    def _select_entries(
        self, changes: ProteinChanges, score: FloatArray, keep_all: bool
    ) -> tuple[IntArray, BoolArray]:
        if keep_all:
            return np.argsort(changes.allele_index, kind="stable"), np.zeros(len(changes), bool)
        return transcript_selection.select_entries(
            changes, score, self._reference.transcripts, self._selection
        )


def _get_flagged_alleles(changes: ProteinChanges, flag: Flag) -> IntArray:
    return changes.allele_index[changes.flags & flag > 0]


def _scatter_rows(values: Array, row_mask: BoolArray, missing: float) -> Array:
    """Return `values` at the true rows of `row_mask`, and `missing` at the others."""
    if len(values) == len(row_mask):
        return values
    scattered = np.full((len(row_mask), *values.shape[1:]), missing, values.dtype)
    scattered[row_mask] = values
    return scattered
