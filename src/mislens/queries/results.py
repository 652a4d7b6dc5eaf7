"""Predicting written variants: one result for each, in order."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mislens.arrays import IntArray
from mislens.formatting.names import ChangeNames
from mislens.formatting.scores import encode_scores
from mislens.prediction.predictions import NO_ENTRY, Predictions, select_entries
from mislens.prediction.resources import Resources
from mislens.queries.assemblies import ListAssembly, detect_query_assembly
from mislens.queries.diagnostics import describe_non_missense
from mislens.queries.notation import parse_variant
from mislens.queries.query_types import UNKNOWN_TRANSCRIPT, Diagnostic, Query
from mislens.queries.resolver import VariantResolver
from mislens.text_columns import TextColumn, encode_positive_integers, encode_unique, stack_columns
from mislens.variants.flags import Flag, format_flags

__all__ = [
    "COLUMNS",
    "QueryPredictions",
    "QueryPredictor",
    "Result",
    "detect_query_assembly",
    "iterate_chunks",
    "score_variants",
]

_CHUNK_SIZE = 10_000
# The first of these that an unscored or mismatched entry has gives its message.
_MESSAGE_FLAGS = (
    Flag.NO_TRANSCRIPT,
    Flag.ALTERNATIVE_EXON,
    Flag.REF_MISMATCH,
    Flag.AMBIGUOUS_CODON,
)


class Result(NamedTuple):
    """One variant's scores. Without a score or a class, `flags` and `message` say why."""

    input: str
    gene: str
    transcript: str
    protein_change: str  # in the transcript's numbering
    uniprot: str
    uniprot_position: int | None
    score: float | None
    svm: float | None
    nn: float | None
    sift: float | None
    verdict: str  # "disease", "neutral" or ""
    acmg: str
    top: str
    flags: tuple[str, ...]
    message: str
    hgvsc: str  # empty if only the residues were given
    exon: str
    refseq: str
    known: str
    assembly: str
    mislens_version: str
    reference_checksum: str
    model_checksum: str
    known_checksum: str


COLUMNS = tuple("class" if name == "verdict" else name for name in Result._fields)
_PROVENANCE_KEYS = ("version", "reference", "model", "known")


class QueryPredictions(NamedTuple):
    entries: Predictions
    entry_index: IntArray  # of each query's headline, or NO_ENTRY
    diagnostics: dict[int, Diagnostic]  # by query index
    assemblies: dict[int, str]  # by query index, where it is not the list's


def iterate_chunks(query_count: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK_SIZE) for start in range(0, query_count, _CHUNK_SIZE))


def score_variants(
    resources: Resources, variants: Iterable[str | tuple[str, int, str, str]]
) -> list[Result]:
    """Score strings in any notation, and (contig, 1-based position, REF, ALT) tuples."""
    inputs, queries = [], []
    for variant in variants:
        fields = [variant] if isinstance(variant, str) else list(map(str, variant))
        inputs.append(":".join(fields))
        # With colons, a tuple that has a RefSeq accession would be SPDI.
        queries.append(parse_variant(" ".join(fields)))
    predictor = QueryPredictor(resources, detect_query_assembly(resources, queries, "the variants"))
    return [
        result
        for chunk in iterate_chunks(len(inputs))
        for result in predictor.build_results(
            inputs[chunk], predictor.predict_queries(queries[chunk])
        )
    ]


class QueryPredictor:
    """`is_custom` means that the reference holds a user's proteins, without known variants."""

    def __init__(
        self, resources: Resources, assembly: ListAssembly, *, is_custom: bool = False
    ) -> None:
        self._resources, self._assembly = resources, assembly
        self._resolver = VariantResolver(
            resources.reference,
            resources.fasta,
            resources.selection,
            None if is_custom else resources.known,
        )
        self.provenance = tuple(resources.provenance[key] for key in _PROVENANCE_KEYS)

    def predict_queries(self, queries: Sequence[Query]) -> QueryPredictions:
        changes, diagnostics, assemblies = self._resolver.resolve_queries(
            queries, self._assembly.name, is_assumed=self._assembly.is_assumed
        )
        entries = self._resources.predictor.predict_changes(changes)
        entry_index = entries.select_headlines(len(queries))

        def add_diagnostic(query_index: int, diagnostic: Diagnostic) -> None:
            if ambiguity := diagnostics.get(query_index):
                message = f"{diagnostic.message}; {ambiguity.message}"
                diagnostic = diagnostic._replace(
                    flag=diagnostic.flag | ambiguity.flag, message=message
                )
            diagnostics[query_index] = diagnostic

        rows = np.flatnonzero(entry_index[changes.allele_index] == NO_ENTRY)
        omitted = changes.select(rows[np.unique(changes.allele_index[rows], return_index=True)[1]])
        for query_index, term, transcript_index in zip(
            omitted.allele_index.tolist(),
            omitted.map_consequences(lambda change: change.term),
            omitted.transcript_index.tolist(),
            strict=True,
        ):
            add_diagnostic(query_index, describe_non_missense(term, transcript_index))
        flags = entries.changes.flags
        withheld_mask = entries.is_headline & (~entries.is_scored | (flags & Flag.REF_MISMATCH > 0))
        for query_index, bits in zip(
            entries.changes.allele_index[withheld_mask].tolist(),
            flags[withheld_mask].tolist(),
            strict=True,
        ):
            flag = next((flag for flag in _MESSAGE_FLAGS if flag & bits), Flag.NOT_MISSENSE)
            add_diagnostic(query_index, Diagnostic(flag, flag.description))
        return QueryPredictions(entries, entry_index, diagnostics, assemblies)

    def encode_columns(self, predictions: QueryPredictions) -> list[TextColumn]:
        """Return the columns of `Result` from `gene` to `assembly`, with a row for each query."""
        entries, entry_index, diagnostics, assemblies = predictions
        changes, transcripts = entries.changes, self._resources.reference.transcripts
        names, scores = ChangeNames(changes, self._resources.reference), encode_scores(entries)
        row_count, rows = len(entry_index), np.fromiter(diagnostics, np.intp)
        flags = select_entries(changes.flags, entry_index, 0)
        flags[rows] |= np.array([diagnostic.flag for diagnostic in diagnostics.values()], np.int64)
        messages = TextColumn.from_strings(
            diagnostic.message for diagnostic in diagnostics.values()
        )

        # A row without an entry has its diagnostic's gene.
        diagnosed_genes = encode_unique(
            np.array([diagnostic.transcript_index for diagnostic in diagnostics.values()], np.intp),
            lambda index: (
                "" if index == UNKNOWN_TRANSCRIPT else transcripts.get_names(index).symbol
            ),
        )
        gene_index = np.full(row_count, NO_ENTRY)
        gene_index[rows] = len(entries) + np.arange(len(rows))
        genes = stack_columns([names.get_identifier("symbol"), diagnosed_genes])
        assembly_index = np.zeros(row_count, np.intp)
        assembly_index[list(assemblies)] = 1 + np.arange(len(assemblies))

        protein_changes = TextColumn.from_strings(
            changes.consequences[index].format_protein_change(position)
            for index, position in zip(
                changes.consequence_index.tolist(), names.position.tolist(), strict=True
            )
        )
        leading = (
            names.get_identifier("transcript"),
            protein_changes,
            names.get_identifier("uniprot"),
            encode_positive_integers(transcripts.get_uniprot_position(changes.codon_index)),
            *scores[:-1],
        )
        trailing = (
            names.hgvsc,
            names.exon,
            names.get_identifier("refseq_mrna"),
            self._resources.known.encode_matches(entries.known, len(entries)),
        )
        return [
            genes.select_optional(np.where(entry_index == NO_ENTRY, gene_index, entry_index)),
            *(column.select_optional(entry_index) for column in leading),
            encode_unique(flags, format_flags),
            messages.scatter_rows(rows, row_count),
            *(column.select_optional(entry_index) for column in trailing),
            TextColumn.from_strings([self._assembly.name, *assemblies.values()])[assembly_index],
        ]

    def build_results(self, inputs: Sequence[str], predictions: QueryPredictions) -> list[Result]:
        texts = [column.to_strings().tolist() for column in self.encode_columns(predictions)]
        values = dict(zip(Result._fields, [list(inputs), *texts], strict=False))
        for field in ("score", "svm", "nn", "sift"):
            values[field] = [float(text) if text else None for text in values[field]]
        values["uniprot_position"] = [
            int(text) if text else None for text in values["uniprot_position"]
        ]
        values["flags"] = [tuple(text.split("&")) if text else () for text in values["flags"]]
        return [Result._make(row + self.provenance) for row in zip(*values.values(), strict=True)]
