"""The explanation of one variant's score, by model and by reason."""

from typing import Any, NamedTuple

from mislens.arrays import select_rows
from mislens.errors import VariantError
from mislens.explanation.groups import ReasonGroups, group_reasons
from mislens.explanation.known_matches import KnownVariant, list_entry_matches
from mislens.explanation.limits import describe_limits
from mislens.explanation.paragraph import write_paragraph
from mislens.explanation.proteins import ProteinView, describe_proteins
from mislens.explanation.reasons import Reasons, ScoreBreakdown, compute_reasons, iterate_breakdowns
from mislens.features.matrix import compute_features, iterate_evidence
from mislens.mapping.protein_changes import ProteinChanges
from mislens.prediction.resources import Resources
from mislens.queries.notation import parse_variant
from mislens.queries.results import COLUMNS, QueryPredictor, Result, detect_query_assembly
from mislens.reference.proteins import DomainRegion
from mislens.reference.transcripts import Transcripts
from mislens.variants.substitutions import Substitutions


class Explanation(NamedTuple):
    """One variant's result, the reasons for its score, and each component model's breakdown."""

    result: Result
    reasons: Reasons
    svm: ScoreBreakdown
    nn: ScoreBreakdown
    protein: ProteinView  # of `result.transcript`
    position: int  # of the scored residue there, 1-based
    limits: list[str]  # sentences on a missing or restricted class or level
    known_variants: list[KnownVariant]  # the closest relation first
    known_dates: dict[str, str]  # by source; empty text if the list has none

    @property
    def score(self) -> float:
        """The blended score, not rounded."""
        return self.reasons.blend.score

    @property
    def baseline(self) -> float:
        """The log-odds of an average labelled variant."""
        return self.reasons.blend.baseline

    @property
    def contributions(self) -> dict[str, float]:
        """The log-odds by reason, in descending order of magnitude."""
        return self.reasons.blend.contributions

    @property
    def facts(self) -> dict[str, str]:
        """A sentence of evidence by reason, in the order of `contributions`."""
        return self.reasons.facts

    @property
    def groups(self) -> ReasonGroups:
        """`contributions`, split into main reasons, minor ones and context."""
        return group_reasons(self.contributions)

    @property
    def paragraph(self) -> str:
        """The names, score, level, main reasons and versions, to paste into a report."""
        return write_paragraph(
            self.result, self.reasons, self.limits, self.known_variants, self.known_dates
        )

    @property
    def domains(self) -> list[DomainRegion]:
        """The Pfam regions that contain the residue."""
        return [
            region for region in self.protein.regions if region.start < self.position <= region.end
        ]

    def as_dict(self) -> dict[str, Any]:
        """Return the object that `mislens explain VARIANT --json` prints."""
        return {
            **dict(zip(COLUMNS, self.result, strict=True)),
            "domains": [region.domain._asdict() for region in self.domains],
            **self.reasons.blend._asdict(),
            "svm": self.svm._asdict(),
            "nn": self.nn._asdict(),
            "facts": self.facts,
            **{f"{name}_reasons": list(group) for name, group in self.groups._asdict().items()},
            "limits": self.limits,
            "known_variants": [variant.as_dict() for variant in self.known_variants],
            "known_dates": self.known_dates,
            "paragraph": self.paragraph,
        }


def explain_variant(resources: Resources, variant: str) -> Explanation:
    """Explain the highest-scoring change of `variant`. Raise `VariantError` if it has no score."""
    queries = [parse_variant(variant)]
    query_predictor = QueryPredictor(resources, detect_query_assembly(resources, queries, variant))
    query_predictions = query_predictor.predict_queries(queries)
    (result,) = query_predictor.build_results([variant], query_predictions)
    if result.score is None:
        known = result.known and f"; known pathogenic: {result.known.replace('&', ', ')}"
        raise VariantError(variant, result.message + known)
    predictions, entry_index = query_predictions.entries, query_predictions.entry_index
    (reasons,) = compute_reasons(resources, predictions, entry_index)
    substitution = select_rows(predictions.substitutions, entry_index)
    changes, transcripts = predictions.changes.select(entry_index), resources.reference.transcripts
    (protein,) = describe_proteins(resources, changes.transcript_index.tolist())
    return Explanation(
        result,
        reasons,
        *_compute_model_breakdowns(resources, substitution),
        protein=protein,
        position=_find_scored_position(transcripts, changes, substitution),
        limits=describe_limits(transcripts, predictions, entry_index[0]),
        known_variants=list_entry_matches(resources, predictions, entry_index[0]),
        known_dates=resources.known.dates,
    )


def _find_scored_position(
    transcripts: Transcripts, change: ProteinChanges, substitution: Substitutions
) -> int:
    """Return the position of `substitution`, the worst of those that one `change` may make."""
    _, codon_index, _, _ = change.list_missense_codons()
    _, candidates = change.list_substitutions(transcripts)
    row = (candidates.site_index == substitution.site_index[0]).argmax()
    return int(codon_index[row] - transcripts.first_codon[change.transcript_index[0]] + 1)


def _compute_model_breakdowns(
    resources: Resources, substitution: Substitutions
) -> tuple[ScoreBreakdown, ScoreBreakdown]:
    """Return the SVM's and the ensemble's breakdowns for `substitution`, which has one row."""
    scorer = resources.predictor.scorer
    (evidence,) = iterate_evidence(resources.reference.proteins, substitution)
    features = compute_features(evidence, scorer.columns)
    _, svm_terms, nn_terms = scorer.compute_logit_terms(features, evidence.ref)
    return next(iterate_breakdowns(scorer, svm_terms)), next(iterate_breakdowns(scorer, nn_terms))
