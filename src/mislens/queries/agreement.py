"""Checking the parts of a written variant against each other, and choosing among its readings."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mislens.arrays import IntArray
from mislens.biology import genome
from mislens.biology.residues import THREE_LETTERS
from mislens.mapping.consequences import CodingConsequence, list_exact_consequences
from mislens.mapping.protein_changes import ProteinChanges
from mislens.queries.names import NameIndex, Origin, format_transcript_id
from mislens.queries.query_types import (
    CodingQuery,
    CompoundQuery,
    Diagnostic,
    NonSubstitutionQuery,
    ProteinQuery,
    RsidQuery,
    SimpleQuery,
)
from mislens.queries.readings import Readings
from mislens.reference.source_codons import NO_SOURCE
from mislens.reference.transcripts import Transcripts
from mislens.variants.flags import Flag

_FLAG_BY_ORIGIN = {
    Origin.RSID: Flag.SEVERAL_VARIANTS,
    Origin.OTHER_ASSEMBLY: Flag.AMBIGUOUS_ASSEMBLY,
}
_MAX_LISTED_READINGS = 8


class Choice(NamedTuple):
    rows: Sequence[int]  # of the chosen reading; empty if there is none
    diagnostic: Diagnostic | None = None


class ReadingSelector:
    """Chooses among `readings`, which are sorted by query and then by preference.

    `failures` is by query index. `assemblies` has the list's assembly, and then the other one.
    """

    def __init__(
        self,
        transcripts: Transcripts,
        name_index: NameIndex,
        readings: Readings,
        query_count: int,
        failures: dict[int, Diagnostic],
        assemblies: Sequence[str],
    ) -> None:
        self._transcripts, self._name_index = transcripts, name_index
        self._failures, self._assemblies = failures, assemblies
        self._changes = changes = readings.changes
        self._bounds = np.searchsorted(changes.allele_index, np.arange(query_count + 1)).tolist()
        self._origin, self._reading_index = (
            readings.origin.tolist(),
            readings.reading_index.tolist(),
        )
        self._transcript_index = changes.transcript_index.tolist()
        self._consequences = [
            changes.consequences[index] for index in changes.consequence_index.tolist()
        ]
        changed_offset = changes.map_consequences(lambda change: change.changed_offsets[0], np.intp)
        self._source = transcripts.get_source_codon(changes.codon_index + changed_offset).tolist()
        position = transcripts.get_protein_position(changes.transcript_index, changes.codon_index)
        self._position = position.tolist()
        uniprot_mask = (readings.origin == Origin.ACCESSION) | (
            readings.origin == Origin.SWISS_PROT
        )
        position[uniprot_mask] = transcripts.get_uniprot_position(changes.codon_index[uniprot_mask])
        self._written_position = position.tolist()
        self._stated_residues: dict[int, str] = {}  # by row, where a p. name settles a codon

    def choose_reading(
        self, query_index: int, compound: CompoundQuery | None, other_indexes: Sequence[int]
    ) -> Choice:
        """Choose a query's reading. `other_indexes` are the query indexes of `compound.others`."""
        rows: Sequence[int] = self._get_rows(query_index)
        all_rows, failure = rows, self._failures.get(query_index)
        if compound and rows:
            for name in compound.names + compound.optional_names:
                if not (rows := self._filter_by_name(rows, name, name in compound.names)):
                    return self._reject(all_rows, failure, f"is not in {name}")
            for other, other_index in zip(compound.others, other_indexes, strict=True):
                if not (rows := [row for row in rows if self._agrees(row, other, other_index)]):
                    return self._reject(all_rows, failure, self._describe_other(other, other_index))
        if len(rows) == 1 and self._origin[rows[0]] <= Origin.RSID:
            return Choice(rows)

        leading = [row for row in rows if self._may_lead(row, compound, other_indexes)]
        if not leading:
            return self._reject(all_rows, failure, "has no reading that fits all its parts")
        if self._origin[leading[0]] == Origin.RSID:
            # The change that both lists have is the one that the id is known for.
            counts = Counter(self._get_outcome(row) for row in leading)
            leading.sort(key=lambda row: -counts[self._get_outcome(row)])
        elif self._origin[leading[-1]] == Origin.ENSEMBL_VERSION:
            leading.sort(key=lambda row: self._source[row] == NO_SOURCE)
        chosen = [
            row for row in rows if self._reading_index[row] == self._reading_index[leading[0]]
        ]
        outcomes = {self._get_outcome(row) for row in chosen}
        same_readings = {
            self._reading_index[row] for row in rows if self._get_outcome(row) in outcomes
        }
        rivals = {
            self._get_outcome(row): row
            for row in reversed(rows)
            if self._reading_index[row] not in same_readings
        }
        if not rivals:
            return Choice(chosen)
        return Choice(chosen, self._describe_ambiguity(chosen[0], sorted(rivals.values())))

    def select_changes(self, rows: IntArray) -> ProteinChanges:
        """Return the changes at `rows`, with each ambiguous codon that a p. name settles exact."""
        changes = self._changes
        consequences, flags = list(changes.consequences), changes.flags.copy()
        consequence_index = changes.consequence_index.copy()
        for row, amino_acids in self._stated_residues.items():
            for exact in list_exact_consequences(self._consequences[row]):
                if exact.amino_acids == amino_acids:
                    consequence_index[row] = len(consequences)
                    consequences.append(exact)
                    flags[row] &= ~Flag.AMBIGUOUS_CODON.value
        return replace(
            changes, consequences=consequences, consequence_index=consequence_index, flags=flags
        ).select(rows)

    def _get_rows(self, query_index: int) -> range:
        return range(self._bounds[query_index], self._bounds[query_index + 1])

    def _get_outcome(self, row: int) -> tuple[int, frozenset[str]]:
        """Return what identifies a change in any numbering: its source codon and new residues."""
        if self._source[row] == NO_SOURCE:
            return NO_SOURCE, frozenset()
        return self._source[row], _get_new_residues(self._consequences[row])

    def _may_lead(
        self, row: int, compound: CompoundQuery | None, other_indexes: Sequence[int]
    ) -> bool:
        """Return whether a reading is the documented one, or another part confirms it."""
        if self._origin[row] <= Origin.RSID:
            return True
        if not compound:
            return False
        # A change in an unknown codon agrees with anything.
        if self._source[row] != NO_SOURCE and any(
            self._get_rows(index) or (isinstance(other, ProteinQuery) and not other.name)
            for other, index in zip(compound.others, other_indexes, strict=True)
        ):
            return True
        names = compound.names + compound.optional_names
        return self._origin[row] == Origin.OTHER_ASSEMBLY and any(
            map(self._name_index.find_gene_symbols, names)
        )

    def _filter_by_name(self, rows: Sequence[int], name: str, is_required: bool) -> Sequence[int]:
        name_index, transcript_index = self._name_index, self._transcript_index
        if matching := [
            row for row in rows if name_index.has_denoted_gene(name, transcript_index[row])
        ]:
            return matching
        chromosome = genome.identify_contig(name).chromosome
        if chromosome != genome.OTHER_CONTIG and name.startswith(("NC_", "CHR")):
            # A change that is known only by its residues has no chromosome.
            allowed = chromosome, genome.OTHER_CONTIG
            return [row for row in rows if self._changes.chromosome[row] in allowed]
        return [] if is_required or name_index.find_gene_symbols(name) else rows

    def _agrees(self, row: int, other: SimpleQuery, other_index: int) -> bool:
        consequence = self._consequences[row]
        if isinstance(other, NonSubstitutionQuery):
            return not consequence.missense
        if isinstance(other, ProteinQuery) and not other.name:
            offset = other.position - self._written_position[row]
            amino_acids = _find_stated_residues(
                consequence.amino_acids, offset, other.ref, other.alt
            )
            if amino_acids and not consequence.hgvs:
                self._stated_residues[row] = amino_acids
            return amino_acids is not None
        if isinstance(other, CodingQuery) and not other.name:
            change = consequence.base_change
            position = 3 * self._written_position[row] - 2 + (change.offset if change else 0)
            return not change or (position, change.alt) == (other.position, other.alt)
        if not (other_rows := self._get_rows(other_index)):
            return self._failures[other_index].flag in (Flag.UNKNOWN_NAME, Flag.NO_TRANSCRIPT)
        source, residues = self._get_outcome(row)
        # The embedded lists may lack some alleles of an rsID, so only its codon is compared.
        return any(
            source == other_source
            and (
                isinstance(other, RsidQuery)
                or not residues
                or not residues.isdisjoint(other_residues)
            )
            for other_source, other_residues in map(self._get_outcome, other_rows)
        )

    def _reject(self, rows: Sequence[int], failure: Diagnostic | None, conflict: str) -> Choice:
        """Report why the documented reading doesn't fit, or else its `conflict`."""
        if failure and all(self._origin[row] > Origin.RSID for row in rows):
            for row in rows:
                if self._origin[row] == Origin.OTHER_ASSEMBLY:
                    symbol = self._transcripts.get_names(self._transcript_index[row]).symbol
                    assembly = self._assemblies[1]
                    hint = f"; on {assembly} it is in {symbol}, so try --assembly {assembly}"
                    return Choice((), failure._replace(message=failure.message + hint))
            return Choice((), failure)
        message = f"the parts disagree: this is {self._format_row(rows[0])}, which {conflict}"
        return Choice(
            (), Diagnostic(Flag.CONFLICTING_INPUT, message, self._transcript_index[rows[0]])
        )

    def _describe_other(self, other: SimpleQuery, other_index: int) -> str:
        if rows := self._get_rows(other_index):
            return f"is not {self._format_row(rows[0])}"
        if isinstance(other, ProteinQuery):
            ref, alt = ("".join(map(THREE_LETTERS.__getitem__, codes)) for codes in other[2:])
            return f"is not p.{ref}{other.position}{alt}"
        return "is not the other change that the name gives"

    def _describe_ambiguity(self, row: int, rivals: list[int]) -> Diagnostic:
        origin = Origin(max(self._origin[row], self._origin[rivals[0]]))
        flag = _FLAG_BY_ORIGIN.get(origin, Flag.AMBIGUOUS_NUMBERING)
        if flag == Flag.AMBIGUOUS_ASSEMBLY:
            rivals = rivals[:1]
        texts = [self._format_reading(other, flag) for other in rivals[:_MAX_LISTED_READINGS]]
        chosen = self._format_reading(row, flag)
        message = f"this is read as {chosen}, but may be {' or '.join(texts)}; {flag.remedy}"
        return Diagnostic(flag, message, self._transcript_index[row])

    def _format_reading(self, row: int, flag: Flag) -> str:
        text, origin = self._format_row(row), self._origin[row]
        if flag == Flag.AMBIGUOUS_ASSEMBLY:
            return f"{text} on {self._assemblies[origin == Origin.OTHER_ASSEMBLY]}"
        if origin == Origin.SWISS_PROT:
            accession = self._transcripts.get_names(self._transcript_index[row]).uniprot
            change = self._consequences[row].format_protein_change(self._written_position[row])
            name = f"{accession}:{change}".replace("%3D", "=")
            return f"{text}, which is {name} in Swiss-Prot's numbering"
        if origin in (Origin.OLDER_VERSION, Origin.ENSEMBL_VERSION):
            return f"{text} in an older numbering of the transcript"
        return text

    def _format_row(self, row: int) -> str:
        names, consequence = (
            self._transcripts.get_names(self._transcript_index[row]),
            self._consequences[row],
        )
        change = consequence.format_protein_change(self._position[row]).replace("%3D", "=")
        return (
            f"{names.symbol} {change or 'in an alternative exon'} ({format_transcript_id(names)})"
        )


@lru_cache(maxsize=1 << 12)
def _get_new_residues(consequence: CodingConsequence) -> frozenset[str]:
    """Return the possible new residues, from the first changed one to the last."""
    first, last = consequence.changed_offsets
    pairs = filter(None, consequence.amino_acids.split("&"))
    return frozenset(pair.rpartition("/")[2][first : last + 1] for pair in pairs)


@lru_cache(maxsize=1 << 14)
def _find_stated_residues(amino_acids: str, offset: int, ref: str, alt: str) -> str | None:
    """Return the member of `amino_acids` that changes `ref` to `alt` at the 0-based `offset`.

    Return "" if `amino_acids` is unknown, and None if no member does.
    """
    if not amino_acids:
        return ""
    end = offset + len(ref)
    for pair in amino_acids.split("&"):
        old, new = pair.partition("/")[0], pair.rpartition("/")[2]
        if (
            offset >= 0
            and end <= len(old)
            and all(
                stated in ("X", actual) for stated, actual in zip(ref, old[offset:end], strict=True)
            )
            and new == old[:offset] + alt.replace("X", "*") + old[end:]
        ):
            return pair
    return None
