"""The known pathogenic variants that an explanation shows, with their details."""

from typing import Any, NamedTuple

from mislens.known.variants import RELATIONS, KnownRecord
from mislens.prediction.predictions import Predictions
from mislens.prediction.resources import Resources


class KnownVariant(NamedTuple):
    """A variant reported as pathogenic, in the numbering of the explained transcript."""

    position: int  # 1-based
    record: KnownRecord
    relation: str = ""  # to the explained variant; empty in a gene map

    @property
    def protein_change(self) -> str:
        return self.record.format_protein_change(self.position)

    def as_dict(self) -> dict[str, Any]:
        fields = self.record._asdict()
        del fields["ref"], fields["alt"]
        return {
            **({"relation": self.relation} if self.relation else {}),
            "position": self.position,
            "protein_change": self.protein_change,
            **fields,
            "url": self.record.url,
        }


def list_entry_matches(
    resources: Resources, entries: Predictions, entry_index: int
) -> list[KnownVariant]:
    """Return the matches of one entry, the closest relation first."""
    matches, transcript_index = entries.known, entries.changes.transcript_index[entry_index]
    first_codon = resources.reference.transcripts.first_codon[transcript_index]
    return [
        KnownVariant(
            int(matches.codon_index[row] - first_codon + 1),
            resources.known.get_record(matches.variant_index[row]),
            RELATIONS[matches.relation[row]],
        )
        for row in (matches.change_index == entry_index).nonzero()[0]
    ]


def list_protein_variants(resources: Resources, transcript_index: int) -> list[KnownVariant]:
    """Return the known variants of a whole protein, by position."""
    variants = resources.known.list_protein_variants(transcript_index)
    return [
        KnownVariant(position, resources.known.get_record(variant_index))
        for position, variant_index in zip(*(column.tolist() for column in variants), strict=True)
    ]


def format_lists(dates: dict[str, str]) -> str:
    """Name the lists that were searched, as "ClinVar of 2024-12-15 and UniProt"."""
    return " and ".join(f"{source} of {date}" if date else source for source, date in dates.items())
