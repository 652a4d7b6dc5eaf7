"""The note that says why a row has no score, class or level, or what limits its level."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from mislens.biology import genome
from mislens.explanation.limits import describe_limits
from mislens.prediction import policy
from mislens.prediction.predictions import NO_LEVEL, Predictions
from mislens.reference.transcripts import Transcripts
from mislens.report.calls import Entry
from mislens.variants.flags import Flag

_NOT_MISSENSE_CAUSES = {
    Flag.REF_MISMATCH: "as written the call is not missense, but its REF is not the transcript's "
    "base, so the sample's codon is uncertain",
    Flag.SAME_CODON: "alone the call is not missense, but a carrier has another change in this "
    "codon",
}
_JOINT_OUTCOMES = {
    "stop_gained": "makes a stop codon",
    "synonymous_variant": "leaves the residue unchanged",
}


def describe_results(
    transcripts: Transcripts,
    entries: Sequence[Entry | None],
    flags: Sequence[int],
    predictions: Predictions,
) -> list[str]:
    """Return a note on each result, or "". A prediction's `allele_index` is its result's index."""
    notes = [
        ""
        if entry and entry["MisLens_score"]
        else _describe_missing_score(entry["Consequence"] if entry else None, bits)
        for entry, bits in zip(entries, flags, strict=True)
    ]
    changes = predictions.changes
    limited_mask = (changes.flags & ~Flag.SIFT_DISAGREES > 0) | (
        predictions.level_index == NO_LEVEL
    )
    rows = np.flatnonzero(predictions.is_scored & limited_mask)
    # The note depends only on these columns, except that it names a mismatched residue.
    keys = zip(
        changes.flags[rows].tolist(),
        predictions.class_index[rows].tolist(),
        predictions.level_index[rows].tolist(),
        (changes.chromosome[rows] == genome.MT).tolist(),
        changes.map_consequences(lambda consequence: consequence.term)[rows],
        np.where(changes.flags[rows] & Flag.REF_MISMATCH, rows, -1).tolist(),
        strict=True,
    )
    note_by_key = {}
    for row, key in zip(rows.tolist(), keys, strict=True):
        if key not in note_by_key:
            note_by_key[key] = " ".join(describe_limits(transcripts, predictions, row))
        notes[changes.allele_index[row]] = note_by_key[key]
    return notes


@cache
def _describe_missing_score(term: str | None, flags: int) -> str:
    """Describe an unscored result. `term` is its Consequence, or None if it has no entry."""
    if term is None:
        causes = [_NOT_MISSENSE_CAUSES.get(flag, flag.cause) for flag in Flag if flags & flag]
    else:
        causes = [flag.cause for flag in policy.WITHHOLDS_SCORE if flags & flag]
    if term and not causes and flags & Flag.AMBIGUOUS_CODON:
        causes = ["a base of the codon is unknown, and the change may be synonymous"]
    if term and not causes:
        outcome = _JOINT_OUTCOMES.get(term.rpartition("&")[2], "is not a missense change")
        causes = [f"together with another call on its haplotype, this call {outcome}"]
    text = "; ".join(causes)
    if "no score" not in text:
        text = f"no score is given, because {text}" if text else "no score is given"
    return f"{text[0].upper()}{text[1:]}."
