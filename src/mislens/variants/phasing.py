"""Inferring which changes of one sample are on the same haplotype.

A phasing assigns every allele of the sample's genotypes to a haplotype. All phasings that fit the
genotypes are enumerated, and a joint change is reported only if each of them has it.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce
from itertools import product
from operator import and_, or_
from typing import NamedTuple

from mislens.biology.bases import ANY_BASE
from mislens.variants.genotypes import HaplotypeLabel

# The count is exponential in a sample's distinct unphased calls. Real codons need under ten.
_MAX_PHASINGS = 2000


class Change(NamedTuple):
    """An allele's effect on consecutive codons, with four bits per base as in `CodonHits`."""

    ref: int  # the bases that REF gives, and 0 for the others
    alt: int  # the bases that change, and 0 for the others


# An insertion, a deletion or `*`; also any joint change whose bases can't be determined.
INDEL = Change(0, -1)


class Call(NamedTuple):
    """A `Genotype` with the change of each allele: None for REF, missing, or outside the codons."""

    changes: tuple[Change | None, ...]
    labels: tuple[tuple[HaplotypeLabel, ...], ...]


class PhaseOutcome(NamedTuple):
    """What one sample has on the haplotypes that carry one substitution."""

    single_count: int  # the most haplotypes that may have the substitution alone
    joint_counts: tuple[tuple[Change, int], ...]  # each joint change, and its haplotype count
    has_neighbor: bool  # another record changes the codons at another base


class _Haplotype(NamedTuple):
    changes: frozenset[Change] = frozenset()
    labels: frozenset[HaplotypeLabel] = frozenset()
    is_assigned: bool = False  # it has an allele of the call that is being added


type _Phasing = tuple[_Haplotype, ...]


class _TooManyPhasingsError(Exception):
    pass


def phase_calls(calls: Iterable[Call]) -> dict[Change, PhaseOutcome]:
    """Return the outcome of each substitution in one sample's `calls`, which are one per record."""
    return _phase_distinct_calls(_normalize_labels(set(calls)))


def _normalize_labels(calls: set[Call]) -> frozenset[Call]:
    """Renumber the phase sets and drop those of only one call, to make equivalent calls equal."""
    call_counts = Counter(
        phase_set
        for call in calls
        for phase_set in {label.phase_set for labels in call.labels for label in labels}
    )
    linking_sets = sorted(phase_set for phase_set, count in call_counts.items() if count > 1)
    names = {phase_set: b"%d" % index for index, phase_set in enumerate(linking_sets)}

    def rename_labels(labels: tuple[HaplotypeLabel, ...]) -> tuple[HaplotypeLabel, ...]:
        return tuple(
            [HaplotypeLabel(names[name], index) for name, index in labels if name in names]
        )

    return frozenset(Call(changes, tuple(map(rename_labels, labels))) for changes, labels in calls)


@lru_cache(maxsize=1 << 12)
def _phase_distinct_calls(calls: frozenset[Call]) -> dict[Change, PhaseOutcome]:
    changes = {change for call in calls for change in call.changes if change}
    substitutions = changes - {INDEL}
    try:
        phasings = _list_best_phasings(calls)
    except _TooManyPhasingsError:
        return dict.fromkeys(substitutions, PhaseOutcome(0, ((INDEL, 1),), True))
    ref = reduce(or_, (change.ref for change in changes), 0)
    return {
        change: _summarize_phasings(change, ref, phasings, _has_neighbor(change, calls))
        for change in substitutions
    }


def _list_best_phasings(calls: frozenset[Call]) -> set[_Phasing]:
    """List the phasings that fit `calls`, and relax the constraints if those contradict each other.

    Labels are ignored first: `bcftools norm -m-` copies one PGT to both ALTs of a 1/2 genotype.
    """
    # A fixed order makes reaching _MAX_PHASINGS independent of the hash seed.
    ordered_calls = sorted(calls, key=repr)
    for forbid_conflicts, use_labels in product((True, False), repeat=2):
        if phasings := _list_phasings(ordered_calls, use_labels, forbid_conflicts):
            break
    return phasings


def _list_phasings(
    calls: Sequence[Call], use_labels: bool, forbid_conflicts: bool
) -> set[_Phasing]:
    ploidy = max(len(call.changes) for call in calls)
    phasings: set[_Phasing] = {(_Haplotype(),) * ploidy}
    for call in calls:
        alleles = list(zip(call.changes, call.labels, strict=True))
        if len(set(call.changes)) == 1:  # homozygous, whatever its ploidy
            alleles = [(call.changes[0], ())] * ploidy
        for change, labels in alleles:
            if change or (labels and use_labels):
                labels = labels if use_labels else ()
                phasings = _assign_allele(phasings, change, labels, forbid_conflicts)
        phasings = {
            _sort_haplotypes(_Haplotype(changes, labels) for changes, labels, _ in phasing)
            for phasing in phasings
        }
    return phasings


def _assign_allele(
    phasings: set[_Phasing],
    change: Change | None,
    labels: tuple[HaplotypeLabel, ...],
    forbid_conflicts: bool,
) -> set[_Phasing]:
    """Extend each phasing in every way that puts one allele on an unassigned haplotype."""
    extended = set()
    for phasing in phasings:
        for haplotype in set(phasing):
            others = list(phasing)
            others.remove(haplotype)
            new_labels = haplotype.labels.union(labels)
            new_changes = haplotype.changes | {change} if change else haplotype.changes
            if (
                haplotype.is_assigned
                or any(not other.labels.isdisjoint(labels) for other in others)
                or len({label.phase_set for label in new_labels}) < len(new_labels)
                or (forbid_conflicts and change and _has_conflict(change, haplotype.changes))
            ):
                continue
            extended.add(_sort_haplotypes([*others, _Haplotype(new_changes, new_labels, True)]))
        if len(extended) > _MAX_PHASINGS:
            raise _TooManyPhasingsError
    return extended


def _sort_haplotypes(haplotypes: Iterable[_Haplotype]) -> _Phasing:
    """Order haplotypes canonically, so that phasings that differ only in order are equal."""
    return tuple(sorted(haplotypes, key=hash))


def _summarize_phasings(
    change: Change, ref: int, phasings: set[_Phasing], has_neighbor: bool
) -> PhaseOutcome:
    """Reduce the haplotypes that have `change` to an outcome. `ref` has all known REF bases."""
    alt_counts = [
        Counter(_merge_alts(change, changes) for changes, _, _ in phasing if change in changes)
        for phasing in phasings
    ]
    single_count = max(counts[change.alt] for counts in alt_counts)
    certain_counts = reduce(and_, alt_counts)
    uncertain_counts = [counts - certain_counts for counts in alt_counts]
    possible_alts = set().union(*uncertain_counts)
    if possible_alts and not single_count:
        uncertain_count = max(counts.total() for counts in uncertain_counts)
        certain_counts[_create_ambiguous_alt(ref, possible_alts)] += uncertain_count
    joint_counts = tuple(
        (INDEL if alt == INDEL.alt else Change(ref, alt), count)
        for alt, count in certain_counts.items()
        if alt != change.alt
    )
    return PhaseOutcome(single_count, joint_counts, has_neighbor)


def _merge_alts(change: Change, cis_changes: frozenset[Change]) -> int:
    """Return the changed bases of a haplotype, or `INDEL.alt`, which has every bit set."""
    return reduce(or_, (other.alt for other in cis_changes if not _has_conflict(change, [other])))


def _create_ambiguous_alt(ref: int, alts: set[int]) -> int:
    """Return an ALT in which each base is the set of those that `alts` may have there."""
    if INDEL.alt in alts:
        return INDEL.alt
    spans = list(map(_get_span, alts))
    return reduce(or_, alts) | ref & (reduce(or_, spans) ^ reduce(and_, spans))


def _has_neighbor(change: Change, calls: frozenset[Call]) -> bool:
    return any(
        other == INDEL
        or (other.alt & ~_get_span(change.alt) and not _has_conflict(change, [other]))
        for call in calls
        if change not in call.changes
        for other in call.changes
        if other
    )


def _has_conflict(change: Change, others: Iterable[Change]) -> bool:
    """Return whether `change` and one of `others` substitute different bases at one locus."""
    return change != INDEL and any(
        (change.alt ^ other.alt) & _get_span(change.alt) & _get_span(other.alt)
        for other in others
        if other != INDEL
    )


@lru_cache(maxsize=1 << 10)
def _get_span(alt: int) -> int:
    """Return ANY_BASE for each changed base of `alt`, and 0 for the others."""
    lowest_bits = ((1 << 4 * (alt.bit_length() // 4 + 1)) - 1) // ANY_BASE
    return ((alt | alt >> 1 | alt >> 2 | alt >> 3) & lowest_bits) * ANY_BASE
