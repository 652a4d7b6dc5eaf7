"""Comparing the genotypes of the records that change the same codons."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from mislens.mapping.same_codon import BITS_PER_CODON
from mislens.variants.genotypes import Genotype, parse_genotypes
from mislens.variants.phasing import INDEL, Call, Change, PhaseOutcome, phase_calls


@dataclass(eq=False)
class BufferedRecord:
    """A record's FORMAT and sample columns, which are parsed only if it has a neighbour."""

    sample_columns: bytes
    star_number: int | None = None

    @cached_property
    def genotypes(self) -> dict[int, Genotype]:
        return parse_genotypes(self.sample_columns, self.star_number)


@dataclass(eq=False)
class BufferedCodon:
    """The changes to one genomic codon, by record and then by ALT number."""

    last_locus: int
    changes: dict[BufferedRecord, dict[int, Change]] = field(default_factory=dict)
    is_closed: bool = False


class CodonPhase:
    """The phase of every sample over consecutive, closed codons."""

    def __init__(self, codons: Sequence[BufferedCodon]) -> None:
        self._changes = codons[0].changes if len(codons) == 1 else _concatenate_changes(codons)
        calls_by_sample = defaultdict(list)
        for record, change_by_alt in self._changes.items():
            calls: dict[Genotype, Call] = {}
            for sample_index, genotype in record.genotypes.items():
                if genotype not in calls:
                    changes = tuple(change_by_alt.get(allele or 0) for allele in genotype.alleles)
                    calls[genotype] = Call(changes, genotype.labels)
                if any(calls[genotype].changes):
                    calls_by_sample[sample_index].append(calls[genotype])
        self._outcomes: dict[int, dict[Change, PhaseOutcome]] = {}
        if any(len(sample_calls) > 1 for sample_calls in calls_by_sample.values()):
            patterns = {index: tuple(pattern) for index, pattern in calls_by_sample.items()}
            outcomes = {pattern: phase_calls(pattern) for pattern in set(patterns.values())}
            self._outcomes = {index: outcomes[pattern] for index, pattern in patterns.items()}

    def get_outcomes(self, record: BufferedRecord, alt_number: int) -> dict[int, PhaseOutcome]:
        """Return each carrier's outcome by sample index, or {} if no carrier has a neighbour."""
        if not self._outcomes:
            return {}
        change = self._changes[record][alt_number]
        outcomes = {
            sample_index: self._outcomes[sample_index][change]
            for sample_index, genotype in record.genotypes.items()
            if alt_number in genotype.alleles
        }
        return outcomes if any(outcome.has_neighbor for outcome in outcomes.values()) else {}


def _concatenate_changes(
    codons: Sequence[BufferedCodon],
) -> dict[BufferedRecord, dict[int, Change]]:
    """Pack each allele's changes to `codons` into one, with the first codon in the lowest bits."""
    changes: dict[BufferedRecord, dict[int, Change]] = defaultdict(dict)
    for codon_offset, codon in enumerate(codons):
        shift = BITS_PER_CODON * codon_offset
        for record, change_by_alt in codon.changes.items():
            for alt_number, change in change_by_alt.items():
                if change != INDEL:
                    ref, alt = changes[record].get(alt_number, (0, 0))
                    change = Change(ref | change.ref << shift, alt | change.alt << shift)
                changes[record][alt_number] = change
    return changes
