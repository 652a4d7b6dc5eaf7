"""Per-reason contributions to a prediction, with the evidence for each reason."""

from collections.abc import Iterator
from typing import NamedTuple

from mislens.arrays import IntArray, select_rows
from mislens.biology.residues import LETTERS
from mislens.explanation.facts import gather_facts
from mislens.features.catalogue import REASONS
from mislens.features.context import Column
from mislens.features.matrix import REASON_BY_COLUMN, iterate_evidence
from mislens.prediction.predictions import Predictions
from mislens.prediction.resources import Resources
from mislens.scoring.estimators import LogitTerms
from mislens.scoring.scorer import Scorer, compute_probability


class ScoreBreakdown(NamedTuple):
    """An unrounded `score`, whose logit equals `baseline` plus the sum of `contributions`."""

    score: float
    baseline: float
    contributions: dict[str, float]  # log-odds by reason, in descending order of magnitude


class Reasons(NamedTuple):
    """The blended score of one substitution, and its evidence."""

    blend: ScoreBreakdown
    facts: dict[str, str]  # one sentence per reason, in the order of `blend.contributions`
    alignment_columns: list[Column]
    ref: str
    alt: str


def compute_reasons(
    resources: Resources, predictions: Predictions, entry_index: IntArray
) -> Iterator[Reasons]:
    """Yield the reasons for each row of `predictions` in `entry_index`. All must be scored."""
    proteins = resources.reference.proteins
    substitutions = select_rows(predictions.substitutions, entry_index)
    blends = iterate_breakdowns(
        resources.predictor.scorer,
        LogitTerms(
            predictions.logit[entry_index],
            predictions.baseline[entry_index],
            predictions.contributions[entry_index],
        ),
    )
    chunk_start = 0
    for evidence in iterate_evidence(proteins, substitutions):
        chunk_end = chunk_start + len(evidence.site_index)
        chunk = select_rows(substitutions, slice(chunk_start, chunk_end))
        chunk_start = chunk_end
        for facts, ref, alt in zip(
            gather_facts(evidence, chunk), chunk.ref, chunk.alt, strict=True
        ):
            blend = next(blends)
            yield Reasons(
                blend,
                facts={reason: facts.by_reason[reason] for reason in blend.contributions},
                alignment_columns=facts.columns,
                ref=LETTERS[ref],
                alt=LETTERS[alt],
            )


def list_model_reasons(scorer: Scorer) -> list[str]:
    """Return the reasons for which `scorer` has a feature, in the order of REASONS."""
    model_reasons = {REASON_BY_COLUMN[column] for column in scorer.columns}
    return [reason for reason in REASONS if reason in model_reasons]


def iterate_breakdowns(scorer: Scorer, terms: LogitTerms) -> Iterator[ScoreBreakdown]:
    """Yield a breakdown per row of `terms`, omitting reasons for which `scorer` has no feature."""
    model_reasons = list_model_reasons(scorer)
    for score, baseline, contribution_row in zip(
        compute_probability(terms.logit).tolist(),
        terms.baseline.tolist(),
        terms.contributions,
        strict=True,
    ):
        contributions = [
            (reason, contribution)
            for reason, contribution in zip(REASONS, contribution_row.tolist(), strict=True)
            if reason in model_reasons
        ]
        contributions.sort(key=lambda item: -abs(item[1]))
        yield ScoreBreakdown(score, baseline, dict(contributions))
