"""Applying the phase of a batch's alleles to their codon hits.

An allele's single change is replaced by its joint changes, flagged JOINT_CHANGE, if no haplotype of
any carrier can have it alone. Otherwise it stays, flagged SAME_CODON, and its joint changes follow
with both flags.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

import numpy as np

from mislens.arrays import IntArray, concatenate_tables, expand_ranges, find_run_starts, select_rows
from mislens.biology.bases import ANY_CODON
from mislens.mapping.codon_hits import CodonHits
from mislens.mapping.consequences import CodingConsequence
from mislens.mapping.protein_changes import ProteinChanges
from mislens.variants.flags import Flag
from mislens.variants.phasing import INDEL, Change, PhaseOutcome

BITS_PER_CODON = 12

_INDEL_CONSEQUENCE = CodingConsequence(
    term="protein_altering_variant",
    amino_acids="",
    codons="",
    hgvs="",
    changed_offsets=(0, 0),
    codon_count=1,
    missense=(),
    flags=0,
)


@dataclass
class SameCodonResults:
    """The phase of a batch's alleles. Complete when `pending_run_count` is 0.

    A run is the consecutive `CodonHits` of one allele and transcript.
    """

    pending_run_count: int = 0
    # By a run's first hit index, and then by sample index. Only runs with a neighbour are present.
    outcomes: dict[int, dict[int, PhaseOutcome]] = field(default_factory=dict)


def apply_same_codon(
    hits: CodonHits,
    same_codon: SameCodonResults | None,
    translate_runs: Callable[[CodonHits, IntArray], ProteinChanges],
) -> ProteinChanges:
    """Return the single changes that carriers may have, and then the joint changes.

    `translate_runs` returns one change for each run of hits, given the runs' start indexes.
    """
    starts = find_run_starts(hits.allele_index, hits.transcript_index)
    if not (same_codon and same_codon.outcomes):
        return translate_runs(hits, starts)

    single_flags, single_mask = np.zeros(len(starts), np.int64), np.ones(len(starts), bool)
    joint_runs: list[int] = []
    joint_changes: list[Change] = []
    phased_starts = sorted(same_codon.outcomes)
    for run_index, start in zip(np.searchsorted(starts, phased_starts), phased_starts, strict=True):
        outcomes = set(same_codon.outcomes[start].values())
        single_mask[run_index] = any(outcome.single_count for outcome in outcomes)
        single_flags[run_index] = Flag.SAME_CODON * single_mask[run_index]
        run_changes = _list_joint_changes(outcomes)
        joint_runs += [int(run_index)] * len(run_changes)
        joint_changes += run_changes

    joint_index = np.array(joint_runs, np.intp)
    codon_count = np.diff(starts, append=len(hits.allele_index))[joint_index]
    joint_hits = _create_joint_hits(hits, starts[joint_index], codon_count, joint_changes)
    joint_starts = len(hits.allele_index) + np.cumsum(codon_count) - codon_count
    changes = translate_runs(
        concatenate_tables([hits, joint_hits]), np.append(starts, joint_starts)
    )
    indel_rows = len(starts) + np.flatnonzero([change == INDEL for change in joint_changes])
    flags = np.append(single_flags, single_flags[joint_index] | Flag.JOINT_CHANGE)
    changes = _set_indel_consequences(changes, indel_rows).add_flags(flags)
    return changes.select(np.append(single_mask, np.ones(len(joint_index), bool)))


def _list_joint_changes(outcomes: Collection[PhaseOutcome]) -> list[Change]:
    """List the distinct joint changes of all samples, in an order that is independent of theirs."""
    ref_by_alt: dict[int, int] = {}
    for outcome in outcomes:
        for (ref, alt), _ in outcome.joint_counts:
            ref_by_alt[alt] = ref_by_alt.get(alt, 0) | ref
    return [Change(ref, alt) for alt, ref in sorted(ref_by_alt.items())]


def _create_joint_hits(
    hits: CodonHits, starts: IntArray, codon_count: IntArray, changes: list[Change]
) -> CodonHits:
    """Copy a run for each of `changes`, with that change's bases. INDEL keeps the run's own."""
    change_index, hit_index = expand_ranges(starts, codon_count)
    joint_hits = select_rows(hits, hit_index)
    shifts = BITS_PER_CODON * (hit_index - starts[change_index])
    for row, (index, shift) in enumerate(zip(change_index.tolist(), shifts.tolist(), strict=True)):
        if changes[index] != INDEL:
            joint_hits.ref[row] = changes[index].ref >> shift & ANY_CODON
            joint_hits.alt[row] = changes[index].alt >> shift & ANY_CODON
    return joint_hits


def _set_indel_consequences(changes: ProteinChanges, rows: IntArray) -> ProteinChanges:
    """Replace the consequence of `rows`, and clear the flags that describe the substitution."""
    consequence_index, flags = changes.consequence_index.copy(), changes.flags.copy()
    consequence_index[rows] = len(changes.consequences)
    flags[rows] &= Flag.REF_MISMATCH
    consequences = [*changes.consequences, _INDEL_CONSEQUENCE]
    return replace(
        changes, consequence_index=consequence_index, flags=flags, consequences=consequences
    )
