"""Protein changes, and the residue substitutions to score for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from mislens.arrays import Array, IntArray, expand_ranges, is_member, sort_unique
from mislens.biology import genome
from mislens.mapping.consequences import (
    CodingConsequence,
    find_minimal_changes,
    list_exact_consequences,
)
from mislens.mapping.splice_region import find_splice_region_bases
from mislens.reference import Reference
from mislens.reference.source_codons import NO_SOURCE
from mislens.reference.transcript_properties import TranscriptFlag
from mislens.reference.transcripts import Transcripts
from mislens.variants.flags import Flag
from mislens.variants.substitutions import Substitutions

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


@dataclass(frozen=True)
class ProteinChanges:
    """Arrays with one row for each allele and transcript, and the consequences they refer to."""

    allele_index: IntArray
    transcript_index: IntArray
    chromosome: IntArray
    codon_index: IntArray  # of the first changed codon
    consequence_index: Array  # into `consequences`
    flags: IntArray
    consequences: Sequence[CodingConsequence]

    def __len__(self) -> int:
        return len(self.allele_index)

    def select(self, rows: Array | slice) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in _COLUMNS})

    def add_flags(self, flags: IntArray) -> Self:
        """Return a copy in which each row also has its `flags`."""
        return replace(self, flags=self.flags | flags)

    def map_consequences(
        self, get_value: Callable[[CodingConsequence], object], dtype: DTypeLike = object
    ) -> Array:
        """Return `get_value` of each row's consequence, computed once for each consequence."""
        return np.fromiter(map(get_value, self.consequences), dtype)[self.consequence_index]

    def list_substitutions(self, transcripts: Transcripts) -> tuple[IntArray, Substitutions]:
        """Return every missense substitution that the changes may make, with its change index."""
        change_index, codon_index, ref, alt = self.list_missense_codons()
        site_index = transcripts.get_site_index(self.transcript_index[change_index], codon_index)
        return change_index, Substitutions(site_index, ref, alt)

    def list_missense_codons(self) -> tuple[IntArray, IntArray, IntArray, IntArray]:
        """Return the change index, codon index, REF residue and ALT residue of each missense."""
        missense = [consequence.missense for consequence in self.consequences]
        table = np.array([row for rows in missense for row in rows], np.intp).reshape(-1, 3)
        change_index, table_index = self._expand_lists(missense)
        codon_offset, ref, alt = table[table_index].T
        return change_index, self.codon_index[change_index] + codon_offset, ref, alt

    def list_exact_changes(self) -> Self:
        """Return every exact change that the ambiguous changes may be."""
        ambiguous_bit = Flag.AMBIGUOUS_CODON.value
        exact = [
            list_exact_consequences(consequence) if consequence.flags & ambiguous_bit else []
            for consequence in self.consequences
        ]
        change_index, consequence_index = self._expand_lists(exact)
        return replace(
            self.select(change_index),
            consequence_index=consequence_index,
            flags=self.flags[change_index] & ~Flag.AMBIGUOUS_CODON,
            consequences=[consequence for consequences in exact for consequence in consequences],
        )

    def _expand_lists(self, lists: Sequence[Sequence[object]]) -> tuple[IntArray, IntArray]:
        """Pair each change with the items of its consequence's list, indexed as concatenated."""
        counts = np.fromiter(map(len, lists), np.intp)
        starts = np.cumsum(counts) - counts
        return expand_ranges(starts[self.consequence_index], counts[self.consequence_index])


_COLUMNS = [field.name for field in fields(ProteinChanges) if field.name != "consequences"]


def concatenate_changes(parts: Sequence[ProteinChanges]) -> ProteinChanges:
    consequences: list[CodingConsequence] = []
    shifted = []
    for part in parts:
        shifted.append(replace(part, consequence_index=part.consequence_index + len(consequences)))
        consequences += part.consequences
    columns = {name: np.concatenate([getattr(part, name) for part in shifted]) for name in _COLUMNS}
    return ProteinChanges(**columns, consequences=consequences)


def create_residue_changes(
    reference: Reference,
    codon_index: IntArray,
    consequences: Sequence[CodingConsequence],
    consequence_index: IntArray,
    allele_index: IntArray,
) -> ProteinChanges:
    """Create changes that are known by their codon indexes, without loci on an assembly.

    They get the flags that the smallest change of bases with the same effect would get.
    """
    transcripts, exons = reference.transcripts, reference.get_exons(reference.assemblies[0])
    mitochondrial_index = transcripts.get_transcript_index(
        exons.first_base[exons.chromosome == genome.MT] // 3
    )
    transcript_index = transcripts.get_transcript_index(codon_index)
    source_transcript = transcripts.get_transcript_index(transcripts.get_source_codon(codon_index))
    mitochondrial_mask = is_member(source_transcript, mitochondrial_index)
    changes = ProteinChanges(
        allele_index=allele_index,
        transcript_index=transcript_index,
        chromosome=np.where(mitochondrial_mask, genome.MT, genome.OTHER_CONTIG),
        codon_index=codon_index,
        consequence_index=consequence_index,
        flags=np.zeros(len(codon_index), np.int64),
        consequences=consequences,
    )
    changes = _flag_alternative_exons(changes, transcripts)
    change_index, missense_codon, ref, alt = changes.list_missense_codons()
    flags = transcripts.has_uniprot_mismatch(missense_codon) * Flag.UNIPROT_MISMATCH
    region = find_splice_region_bases(transcripts, missense_codon)
    rows = np.flatnonzero(region)
    _, known = transcripts.read_codons(transcript_index[change_index[rows]], missense_codon[rows])
    changed = map(
        find_minimal_changes, known.tolist(), ref[rows].tolist(), alt[rows].tolist(), strict=True
    )
    flags[rows] |= (np.fromiter(changed, np.int64) & region[rows] > 0) * Flag.SPLICE_REGION
    change_flags = np.zeros(len(changes), np.int64)
    np.bitwise_or.at(change_flags, change_index, flags)
    return changes.add_flags(change_flags)


def _flag_alternative_exons(changes: ProteinChanges, transcripts: Transcripts) -> ProteinChanges:
    """Flag the changes that have a missense in a codon without a source, and leave it unscored."""
    change_index, codon_index, _, _ = changes.list_missense_codons()
    rows = sort_unique(change_index[transcripts.get_source_codon(codon_index) == NO_SOURCE])
    consequences, consequence_index = list(changes.consequences), changes.consequence_index.copy()
    consequence_index[rows] = len(consequences) + np.arange(len(rows))
    consequences += [
        consequences[index]._replace(missense=()) for index in changes.consequence_index[rows]
    ]
    flags = changes.flags.copy()
    flags[rows] |= get_unsourced_flags(transcripts, changes.transcript_index[rows])
    return replace(
        changes, consequences=consequences, consequence_index=consequence_index, flags=flags
    )


def get_unsourced_flags(transcripts: Transcripts, transcript_index: IntArray) -> IntArray:
    """Return the flag of a codon without a source: NO_TRANSCRIPT if its whole gene has none."""
    missing_mask = transcripts.has_flags(transcript_index, TranscriptFlag.MISSING_GENE)
    return np.where(missing_mask, Flag.NO_TRANSCRIPT.value, Flag.ALTERNATIVE_EXON.value)
