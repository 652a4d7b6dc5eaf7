"""Resolving parsed variants to protein changes of the reference's transcripts."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mislens.arrays import IntArray
from mislens.biology import genome
from mislens.known.rsids import find_rsid
from mislens.known.variants import KnownVariants
from mislens.mapping.genome_fasta import GenomeFasta
from mislens.mapping.protein_changes import ProteinChanges
from mislens.mapping.transcript_selection import DEFAULT_SELECTION, TranscriptSelection
from mislens.queries import named_reader
from mislens.queries.agreement import ReadingSelector
from mislens.queries.diagnostics import NOT_A_SUBSTITUTION, DiagnosticBuilder
from mislens.queries.genomic_reader import is_substitution, read_genomic_queries
from mislens.queries.names import NameIndex, Origin
from mislens.queries.query_types import (
    UNKNOWN_TRANSCRIPT,
    CodingQuery,
    CompoundQuery,
    Diagnostic,
    GenomicQuery,
    NonSubstitutionQuery,
    ProteinQuery,
    Query,
    QueryList,
    RsidQuery,
)
from mislens.queries.readings import (
    ReadingResults,
    Readings,
    concatenate_readings,
    create_empty_readings,
)
from mislens.queries.suggestions import suggest_numberings
from mislens.reference import Reference
from mislens.variants.flags import Flag

# Finding similar symbols takes milliseconds, so only the first unknown names of a batch get them.
_MAX_SUGGESTED_NAMES = 10
_MAX_LISTED_VARIANTS = 8
_RSID_ASSEMBLY = "GRCh38"


class ResolvedVariants(NamedTuple):
    """`changes.allele_index` and the dictionaries' keys are query indexes.

    A query with both changes and a diagnostic is ambiguous, and its changes have that flag.
    """

    changes: ProteinChanges
    diagnostics: dict[int, Diagnostic]
    assemblies: dict[int, str]  # where a genomic query is not on the list's assembly


@dataclass
class _Batch:
    """Simple queries by type and stated assembly. Further parts are numbered after the queries."""

    part_count: int
    groups: dict[tuple[type, str], tuple[list[int], list[Any]]] = field(
        default_factory=lambda: defaultdict(lambda: ([], []))
    )
    compounds: dict[int, tuple[CompoundQuery, range]] = field(default_factory=dict)
    lists: dict[int, QueryList] = field(default_factory=dict)
    rsid_indexes: list[int] = field(default_factory=list)
    failures: dict[int, Diagnostic] = field(default_factory=dict)


def get_stated_assembly(query: GenomicQuery) -> str:
    """Return the assembly that the contig's accession implies, or ""."""
    return genome.identify_contig(query.contig).assembly or ""


class VariantResolver:
    """`known` orders the suggestions for a wrong residue. `fasta` is on the queries' assembly."""

    def __init__(
        self,
        reference: Reference,
        fasta: GenomeFasta | None = None,
        selection: TranscriptSelection = DEFAULT_SELECTION,
        known: KnownVariants | None = None,
    ) -> None:
        self._reference, self._transcripts = reference, reference.transcripts
        self._fasta, self._known = fasta, known
        # A result is one row, so `include_all` changes nothing.
        self._selection = TranscriptSelection(selection.listed)
        self._name_index = NameIndex(reference.transcripts, selection)
        self._diagnostics = DiagnosticBuilder(reference)

    def resolve_queries(
        self, queries: Sequence[Query], assembly: str, *, is_assumed: bool = False
    ) -> ResolvedVariants:
        """Resolve each query to a change on every transcript that it names or overlaps.

        If `assembly` `is_assumed`, a position that doesn't state its own is tried on the other too.
        """
        batch = _Batch(len(queries))
        for index, query in enumerate(queries):
            self._add_query(batch, index, query)
        assemblies = sorted(self._reference.assemblies, key=assembly.__ne__)
        readings = self._find_readings(batch, assembly, assemblies[1:2] * is_assumed)
        changes, diagnostics, origin = self._choose_readings(
            batch, readings, len(queries), assemblies
        )

        own_assemblies = {
            index: stated
            for (_, stated), (indexes, _) in batch.groups.items()
            if stated not in ("", assembly)
            for index in indexes
            if index < len(queries)
        }
        for index in changes.allele_index[origin == Origin.OTHER_ASSEMBLY].tolist():
            own_assemblies[index] = assemblies[1]
        for index in batch.rsid_indexes:
            own_assemblies.pop(index, None)
        for index, query_list in batch.lists.items():
            diagnostics[index] = _describe_query_list(query_list, diagnostics.get(index))
        flags = np.zeros(len(queries), np.int64)
        flags[list(diagnostics)] = [diagnostic.flag for diagnostic in diagnostics.values()]
        changes = changes.add_flags(flags[changes.allele_index])
        if self._selection.listed:
            changes = self._move_to_listed(batch, changes)
        return ResolvedVariants(changes, diagnostics, own_assemblies)

    def _add_query(self, batch: _Batch, index: int, query: Query, assembly: str = "") -> None:
        """Add the simple queries that make up `query` to `batch`, as part `index`."""
        if type(query) is ProteinQuery:
            assembly = ""
        elif type(query) is GenomicQuery:
            assembly = assembly or get_stated_assembly(query)
        elif type(query) is CodingQuery and is_substitution(query):
            assembly = ""
        else:
            self._add_complex_query(batch, index, query)
            return
        indexes, queries = batch.groups[type(query), assembly]
        indexes.append(index)
        queries.append(query)

    def _add_complex_query(self, batch: _Batch, index: int, query: Query) -> None:
        match query:
            case CompoundQuery(primary, others, names, optional_names, assembly):
                self._add_query(batch, index, primary, assembly)
                if others or names or optional_names:
                    other_indexes = range(batch.part_count, batch.part_count + len(others))
                    batch.part_count = other_indexes.stop
                    batch.compounds[index] = query, other_indexes
                    for other_index, other in zip(other_indexes, others, strict=True):
                        if other[0]:  # a change without a name is compared as it is written
                            self._add_query(batch, other_index, other, assembly)
            case QueryList():
                batch.lists[index] = query
                self._add_query(batch, index, query.queries[0])
            case RsidQuery(rsid):
                alleles, changes = find_rsid(rsid)
                batch.rsid_indexes.append(index)
                message = f"{rsid} is not among the embedded missense variants; give its position"
                batch.failures[index] = Diagnostic(Flag.UNKNOWN_NAME, message)
                for allele in alleles if _RSID_ASSEMBLY in self._reference.assemblies else ():
                    self._add_query(batch, index, GenomicQuery(*allele), _RSID_ASSEMBLY)
                for change in changes:
                    self._add_query(batch, index, ProteinQuery(*change))
            case NonSubstitutionQuery(name) | CodingQuery(name):
                transcript_index = self._find_first_transcript([name])
                batch.failures[index] = Diagnostic(
                    Flag.NOT_MISSENSE, NOT_A_SUBSTITUTION, transcript_index
                )
            case Diagnostic():
                batch.failures[index] = query

    def _find_readings(self, batch: _Batch, assembly: str, other_assemblies: list[str]) -> Readings:
        """Return the readings of all parts, sorted by part and preference, and record failures."""
        parts = [create_empty_readings()]
        for (query_type, stated), (indexes, queries) in sorted(
            batch.groups.items(), key=lambda item: item[0][0] is not GenomicQuery
        ):
            if query_type is GenomicQuery:
                fasta = self._fasta if stated in ("", assembly) else None
                readings, failures = read_genomic_queries(
                    self._reference, queries, stated or assembly, fasta, self._selection
                )
                found = [readings._replace(reading_index=readings.changes.allele_index)]
                found += [
                    self._read_other_assembly(queries, other)
                    for other in other_assemblies
                    if not stated
                ]
            else:
                readings, failures = self._read_named_queries(queries, assembly)
                found = [readings]
            part_index = np.array(indexes, np.intp)
            for readings in found:
                reading_index = readings.reading_index + (len(parts) << 32)
                parts.append(readings._replace(reading_index=reading_index).renumber(part_index))
            batch.failures = {
                indexes[row]: value for row, value in failures.items()
            } | batch.failures
        readings = concatenate_readings(parts)
        readings.origin[np.isin(readings.changes.allele_index, batch.rsid_indexes)] = Origin.RSID
        rank = self._transcripts.rank[readings.changes.transcript_index]
        return readings.select(
            np.lexsort((rank, readings.reading_index, readings.changes.allele_index))
        )

    def _read_other_assembly(self, queries: Sequence[GenomicQuery], assembly: str) -> Readings:
        readings, _ = read_genomic_queries(
            self._reference, queries, assembly, None, self._selection
        )
        readings.origin[:] = Origin.OTHER_ASSEMBLY
        return readings.select(readings.changes.flags & Flag.REF_MISMATCH == 0)

    def _read_named_queries(self, queries: list[Any], assembly: str) -> ReadingResults:
        """Read queries that are all of type `ProteinQuery`, or all of type `CodingQuery`."""
        numberings = [self._name_index.find_numberings(query.name) for query in queries]
        candidates = named_reader.locate_queries(self._transcripts, queries, numberings)
        if queries and isinstance(queries[0], CodingQuery):
            reader = named_reader.CodingReader(self._reference, assembly, self._fasta)
            readings = reader.read_candidates(queries, candidates)
        else:
            readings = named_reader.read_protein_candidates(self._reference, queries, candidates)

        fit_index = readings.changes.allele_index[readings.origin <= Origin.RSID]
        failed_rows = np.flatnonzero(np.bincount(fit_index, minlength=len(queries)) == 0).tolist()
        unknown_names: dict[str, Diagnostic] = {}
        failures = {}
        for row in failed_rows:
            if not numberings[row]:
                if (name := queries[row].name) not in unknown_names:
                    unknown_names[name] = self._diagnostics.describe_unknown_name(
                        name, suggest_symbols=len(unknown_names) < _MAX_SUGGESTED_NAMES
                    )
                failures[row] = unknown_names[name]
        if rows := [row for row in failed_rows if numberings[row]]:
            base_index = np.full(len(queries), -1)
            documented_mask = candidates.origin <= Origin.ACCESSION
            base_index[candidates.query_index[documented_mask]] = candidates.base_index[
                documented_mask
            ]
            mismatches = self._diagnostics.describe_mismatches(
                [queries[row] for row in rows],
                [numberings[row][0] for row in rows],
                base_index[rows],
            )
            failures |= zip(rows, mismatches, strict=True)
            self._add_suggestions(queries, rows, failures)
        return ReadingResults(readings, failures)

    def _add_suggestions(
        self, queries: list[Any], rows: list[int], failures: dict[int, Diagnostic]
    ) -> None:
        rows = [
            row
            for row in rows
            if len(queries[row].ref) == len(queries[row].alt) == 1
            and failures[row].flag in (Flag.WRONG_REFERENCE, Flag.NOT_CODING)
        ]
        if rows:
            selected = [queries[row] for row in rows]
            clauses = suggest_numberings(self._reference, self._name_index, self._known, selected)
            for row, clause in zip(rows, clauses, strict=True):
                flag, message, transcript_index = failures[row]
                failures[row] = Diagnostic(flag, message + clause, transcript_index)

    def _choose_readings(
        self, batch: _Batch, readings: Readings, query_count: int, assemblies: list[str]
    ) -> tuple[ProteinChanges, dict[int, Diagnostic], IntArray]:
        """Return the chosen changes, the diagnostics by query index, and each change's origin."""
        part_index = readings.changes.allele_index
        diagnostics = {
            index: value for index, value in batch.failures.items() if index < query_count
        }
        # A query with only its documented reading, and nothing to check, needs no choice.
        choice_mask = (
            np.bincount(part_index, readings.origin > Origin.ACCESSION, batch.part_count) > 0
        )
        choice_mask[list(batch.compounds)] = True
        if not choice_mask.any():
            return readings.changes, diagnostics, readings.origin

        selector = ReadingSelector(
            self._transcripts,
            self._name_index,
            readings,
            batch.part_count,
            batch.failures,
            assemblies,
        )
        chosen_rows = np.flatnonzero(~choice_mask[part_index] & (part_index < query_count)).tolist()
        for index in np.flatnonzero(choice_mask[:query_count]).tolist():
            compound, other_indexes = batch.compounds.get(index, (None, ()))
            rows, diagnostic = selector.choose_reading(index, compound, other_indexes)
            chosen_rows += rows
            if not diagnostic:
                diagnostics.pop(index, None)
                continue
            if compound and diagnostic.transcript_index == UNKNOWN_TRANSCRIPT:
                transcript_index = self._find_first_transcript(
                    compound.names + compound.optional_names
                )
                diagnostic = diagnostic._replace(transcript_index=transcript_index)
            diagnostics[index] = diagnostic
        row_index = np.sort(np.array(chosen_rows, np.intp))
        return selector.select_changes(row_index), diagnostics, readings.origin[row_index]

    def _move_to_listed(self, batch: _Batch, changes: ProteinChanges) -> ProteinChanges:
        """Show the changes that name a gene or an accession on its transcript in --transcripts."""
        gene_indexes = [
            index
            for (query_type, _), (indexes, queries) in batch.groups.items()
            if query_type is not GenomicQuery
            for index, query in zip(indexes, queries, strict=True)
            if not self._name_index.is_sequence_id(query.name)
        ]
        row_mask = np.isin(changes.allele_index, gene_indexes)
        return named_reader.move_to_listed_transcripts(
            changes, row_mask, self._transcripts, self._name_index
        )

    def _find_first_transcript(self, names: Sequence[str]) -> int:
        numberings = (
            numbering
            for name in names
            if name
            for numbering in self._name_index.find_numberings(name)
        )
        return next(numberings, (UNKNOWN_TRANSCRIPT,))[0]


def _describe_query_list(query_list: QueryList, first: Diagnostic | None) -> Diagnostic:
    """Describe several variants that get one result. `first` is the first one's diagnostic."""
    labels = query_list.labels
    message = (
        f"this names {len(labels)} variants, and the result is for {labels[0]}; "
        f"give {', '.join(labels[1:_MAX_LISTED_VARIANTS])} separately"
    )
    if not first:
        return Diagnostic(Flag.SEVERAL_VARIANTS, message)
    return Diagnostic(
        first.flag | Flag.SEVERAL_VARIANTS, f"{first.message}; {message}", first.transcript_index
    )
