"""The known pathogenic variants at each result's codon, as the page lists them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from mislens.known.variants import RELATIONS
from mislens.prediction.predictions import Predictions
from mislens.prediction.resources import Resources
from mislens.report.calls import Entry

type VariantsByResult = dict[int, list[dict[str, Any]]]


def list_known_variants(resources: Resources, predictions: Predictions) -> VariantsByResult:
    """Describe the matches in `resources.known`.

    A change's `allele_index` is its result's index.
    """
    matches, changes = predictions.known, predictions.changes
    positions = resources.reference.transcripts.get_protein_position(
        changes.transcript_index[matches.change_index], matches.codon_index
    )
    columns = changes.allele_index[matches.change_index], matches.relation, matches.variant_index
    variants: VariantsByResult = defaultdict(list)
    for result_index, relation, variant_index, position in zip(
        *(column.tolist() for column in (*columns, positions)), strict=True
    ):
        record = resources.known.get_record(variant_index)
        variants[result_index].append(
            {
                "relation": RELATIONS[relation],
                "source": record.source,
                "id": record.id,
                "url": record.url,
                "change": record.format_protein_change(position),
                "classification": record.classification,
                "reviewStatus": record.review_status,
                "conditions": "; ".join(record.conditions),
                "date": record.date,
            }
        )
    return variants


def parse_known_variants(entries: Sequence[Entry | None]) -> VariantsByResult:
    """Describe the matches in each entry's MisLens_known, which has only their ids."""
    return {
        result_index: [
            dict(zip(("relation", "source", "id"), label.split(":", 2), strict=True))
            for label in entry["MisLens_known"].split("&")
            if label.count(":") >= 2
        ]
        for result_index, entry in enumerate(entries)
        if entry and entry["MisLens_known"]
    }
