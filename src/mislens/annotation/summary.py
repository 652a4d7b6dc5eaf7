"""The counts and provenance of an annotation run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from mislens.arrays import BoolArray, IntArray, is_member
from mislens.known.variants import SAME_CHANGE
from mislens.prediction.predictions import (
    CLASSES,
    NO_CLASS,
    NO_LEVEL,
    AllelePredictions,
    select_entries,
)
from mislens.scoring.acmg import LEVELS
from mislens.variants.flags import CALL_FLAGS

# The scalar counts of a summary, with their descriptions.
TOTALS = {
    "records": "Records in the file",
    "scored": "Missense alleles with a score",
    "known_pathogenic": "Alleles that are reported as pathogenic, or whose protein change is",
    "known_pathogenic_benign": "Known pathogenic alleles with benign evidence (BP4)",
}


@dataclass
class Summary:
    """The number of records, and the numbers of ALT alleles by class, ACMG level and flag."""

    provenance: dict[str, str] = field(default_factory=dict)
    records: int = 0
    scored: int = 0
    known_pathogenic: int = 0  # as the same variant or the same protein change
    known_pathogenic_benign: int = 0  # those of them with a BP4 level
    classes: Counter[str] = field(default_factory=Counter)
    levels: Counter[str] = field(default_factory=Counter)
    flags: Counter[str] = field(default_factory=Counter)

    @classmethod
    def from_predictions(
        cls, record_count: int, predictions: AllelePredictions, allele_mask: BoolArray
    ) -> Summary:
        """Count the alleles that `allele_mask` selects from `predictions`, by their headlines."""
        entries, entry_index = predictions.entries, predictions.entry_index[allele_mask]
        class_index = select_entries(entries.class_index, entry_index, NO_CLASS)
        level_index = select_entries(entries.level_index, entry_index, NO_LEVEL)
        flag_mask = predictions.flags[allele_mask, None] & np.array(CALL_FLAGS) > 0
        flag_counts = flag_mask.sum(axis=0).tolist()
        known_index = entries.known.change_index[entries.known.relation <= SAME_CHANGE]
        known_mask = is_member(entry_index, known_index)
        known_levels = _count_labels(level_index[known_mask], LEVELS)
        return cls(
            known_pathogenic=int(known_mask.sum()),
            known_pathogenic_benign=sum(known_levels[name] for name in LEVELS if "BP4" in name),
            records=record_count,
            scored=int(select_entries(entries.is_scored, entry_index, False).sum()),
            classes=_count_labels(class_index, CLASSES),
            levels=_count_labels(level_index, LEVELS),
            flags=Counter(
                {flag.label: count for flag, count in zip(CALL_FLAGS, flag_counts, strict=True)}
            ),
        )

    def add_counts(self, other: Summary) -> None:
        """Add the counts of `other`, leaving `provenance` unchanged."""
        for name in TOTALS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.classes.update(other.classes)
        self.levels.update(other.levels)
        self.flags.update(other.flags)

    def as_dict(self) -> dict[str, object]:
        """Return the content of the --summary JSON file."""
        return {
            **self.provenance,
            **{name: getattr(self, name) for name in TOTALS},
            "classes": {name: self.classes[name] for name in reversed(CLASSES)},
            "levels": {name: self.levels[name] for name in LEVELS},
            "flags": {flag.label: self.flags[flag.label] for flag in CALL_FLAGS},
        }

    def __str__(self) -> str:
        class_counts = [f"{self.classes[name]:,} {name}" for name in reversed(CLASSES)]
        if unclassified_count := self.scored - self.classes.total():
            class_counts.append(f"{unclassified_count:,} with no class")
        lines = [
            f"{self.records:,} records on {self.provenance['assembly']}; "
            f"scored {self.scored:,} missense alleles ({', '.join(class_counts)})"
        ]
        if self.known_pathogenic:
            lines.append(
                f"{self.known_pathogenic:>9,} known pathogenic (see MISLENS_KNOWN), "
                f"of which {self.known_pathogenic_benign:,} got benign evidence (BP4)"
            )
        has_fasta = " --fasta " in self.provenance.get("command", "")
        for flag in CALL_FLAGS:
            if count := self.flags[flag.label]:
                text = flag.cause if has_fasta and "--fasta" in flag.remedy else flag.description
                lines.append(f"{count:>9,} {flag.label}: {text}")
        return "\n".join(lines)


def _count_labels(label_index: IntArray, labels: Sequence[str]) -> Counter[str]:
    """Count the occurrences of each label, ignoring negative indexes."""
    counts = np.bincount(label_index[label_index >= 0], minlength=len(labels))
    return Counter(dict(zip(labels, counts.tolist(), strict=True)))
