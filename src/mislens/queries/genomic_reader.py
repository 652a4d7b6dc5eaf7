"""Finding the readings of genomic alleles."""

from collections.abc import Sequence

import numpy as np

from mislens.arrays import BoolArray, IntArray, find_run_starts, select_rows
from mislens.biology import bases, genome
from mislens.mapping.consequences import CodingConsequence
from mislens.mapping.genome_fasta import GenomeFasta
from mislens.mapping.mapper import Mapper
from mislens.mapping.protein_changes import ProteinChanges
from mislens.mapping.transcript_selection import TranscriptSelection
from mislens.queries.diagnostics import describe_non_missense
from mislens.queries.names import Origin
from mislens.queries.query_types import (
    INVERSION,
    UNKNOWN_TRANSCRIPT,
    CodingQuery,
    Diagnostic,
    GenomicQuery,
)
from mislens.queries.readings import ReadingResults, Readings
from mislens.reference import Reference
from mislens.reference.exons import NO_TRANSCRIPT
from mislens.variants.alleles import AlleleBases, encode_allele_bases
from mislens.variants.flags import Flag


def is_substitution(query: GenomicQuery | CodingQuery) -> bool:
    return query.alt == INVERSION or len(query.ref) == len(query.alt)


def encode_queries(start: IntArray, queries: Sequence[GenomicQuery | CodingQuery]) -> AlleleBases:
    """Encode substitutions. Unlike in `AlleleBases`, `alt` is 0 only in an inversion."""
    refs = [query.ref for query in queries]
    alts = ["-" * len(query.ref) if query.alt == INVERSION else query.alt for query in queries]
    alt = bases.encode_bases("".join(alts).encode())
    return encode_allele_bases(start, refs, refs)._replace(alt=alt)


def complete_alleles(allele_bases: AlleleBases, mapper: Mapper) -> AlleleBases:
    """Fill in the unstated REF bases and the inverted ALT bases, and clear the unchanged ones."""
    allele_index, locus, ref, alt = allele_bases
    ref, alt, possible = ref.copy(), alt.copy(), ref.copy()
    if len(rows := np.flatnonzero(ref == bases.ANY_BASE)):
        possible[rows] = mapper.get_possible_bases(locus[rows])
        ref[rows] = np.where(bases.IS_KNOWN[possible[rows]], possible[rows], bases.ANY_BASE)
    if len(rows := np.flatnonzero(alt == 0)):
        starts, ends = (
            np.searchsorted(allele_index, allele_index[rows], side) for side in ("left", "right")
        )
        alt[rows] = bases.COMPLEMENT[possible[starts + ends - 1 - rows]]
    return AlleleBases(allele_index, locus, ref, alt * ((alt != ref) | ~bases.IS_KNOWN[ref]))


def read_genomic_queries(
    reference: Reference,
    queries: Sequence[GenomicQuery],
    assembly: str,
    fasta: GenomeFasta | None,
    selection: TranscriptSelection,
) -> ReadingResults:
    """Return each allele's change on every transcript of `assembly` that it overlaps."""
    mapper = Mapper(reference, assembly, fasta, selection)
    locus = genome.encode_loci(
        (query.contig for query in queries), (query.position for query in queries)
    )
    substitution_mask = np.fromiter(map(is_substitution, queries), bool)
    rows = np.flatnonzero(substitution_mask)
    allele_bases = encode_queries(locus[rows], [queries[row] for row in rows.tolist()])
    allele_bases = complete_alleles(
        allele_bases._replace(allele_index=rows[allele_bases.allele_index]), mapper
    )
    mapped = mapper.map_alleles(allele_bases, len(queries))
    changes = mapper.translate_hits(mapped.hits)

    unmapped_mask = np.bincount(changes.allele_index, minlength=len(queries)) == 0
    unchanged_mask = np.bincount(allele_bases.allele_index, allele_bases.alt, len(queries)) == 0
    not_coding = f"this is in no coding exon that the reference has for {assembly}"
    failures = dict.fromkeys(
        np.flatnonzero(unmapped_mask).tolist(), Diagnostic(Flag.NOT_CODING, not_coding)
    )
    failures |= dict.fromkeys(
        np.flatnonzero(unmapped_mask & (mapped.flags & Flag.NO_TRANSCRIPT > 0)).tolist(),
        Diagnostic(Flag.NO_TRANSCRIPT, "this is in a gene that the reference lacks"),
    )
    rows = np.flatnonzero(unchanged_mask)
    for row, index in zip(rows.tolist(), _find_transcripts(mapper, locus[rows]), strict=True):
        reason = "no base changes" if substitution_mask[row] else "not a substitution"
        failures[row] = describe_non_missense(reason, index)
    wrong_refs = _find_wrong_refs(reference, assembly, mapper, queries, allele_bases, changes)
    if wrong_refs:
        failures |= wrong_refs
        changes = changes.select(~np.isin(changes.allele_index, list(wrong_refs)))
    zeros = np.zeros(len(changes), np.int64)
    return ReadingResults(Readings(changes, zeros + Origin.DOCUMENTED, zeros), failures)


def _find_transcripts(mapper: Mapper, loci: IntArray) -> list[int]:
    """Return a transcript that is coding at each locus, or UNKNOWN_TRANSCRIPT."""
    row_index, exon_index = mapper.exons.intervals.find_containing(loci)
    first_base = mapper.exons.first_base[exon_index]
    covered_mask = first_base != NO_TRANSCRIPT
    transcript_index = np.full(len(loci), UNKNOWN_TRANSCRIPT)
    transcript_index[row_index[covered_mask]] = mapper.transcripts.get_transcript_index(
        first_base[covered_mask] // 3
    )
    return transcript_index.tolist()


def _find_wrong_refs(
    reference: Reference,
    assembly: str,
    mapper: Mapper,
    queries: Sequence[GenomicQuery],
    allele_bases: AlleleBases,
    changes: ProteinChanges,
) -> dict[int, Diagnostic]:
    """Describe the alleles whose REF contradicts every transcript that they change.

    A missense stays, as `ref_mismatch`, if the genome may really have its REF: the FASTA has it, or
    ALT is the transcript's base.
    """

    def flag_queries(query_index: IntArray) -> BoolArray:
        return np.bincount(query_index, minlength=len(queries)) > 0

    mismatch_mask = changes.flags & Flag.REF_MISMATCH > 0
    if not mismatch_mask.any():
        return {}
    # An isoform without evidence has no bases to contradict.
    fit_mask = ~mismatch_mask & (changes.transcript_index < mapper.transcripts.sequence_count)
    suspect_mask = flag_queries(changes.allele_index[mismatch_mask])
    suspect_mask &= ~flag_queries(changes.allele_index[fit_mask])
    query_index, locus, ref, alt = select_rows(
        allele_bases, suspect_mask[allele_bases.allele_index]
    )
    actual = mapper.get_possible_bases(locus)
    wrong_mask = ref & actual == 0
    refuted_mask = flag_queries(
        query_index[wrong_mask & (alt != reference.read_bases(assembly, locus))]
    )
    missense_mask = changes.map_consequences(CodingConsequence.may_be_missense, bool)
    refuted_mask |= ~flag_queries(changes.allele_index[missense_mask])
    rows = np.flatnonzero(wrong_mask & refuted_mask[query_index])
    rows = rows[find_run_starts(query_index[rows])]
    transcript_by_query = dict(
        zip(
            changes.allele_index[::-1].tolist(),
            changes.transcript_index[::-1].tolist(),
            strict=True,
        )
    )
    failures = {}
    for row in rows.tolist():
        index, position = int(query_index[row]), genome.split_locus(int(locus[row]))[1]
        expected = " or ".join(bases.get_codon_letters(int(actual[row]))[0])
        query = queries[index]
        message = (
            f"on {assembly}, the 1-based position {position} has {expected}, "
            f"not {query.ref[position - query.position]}"
        )
        if query.contig.startswith("NC_"):
            message += " (ACCESSION:POSITION:REF:ALT is SPDI, which is 0-based; g. is 1-based)"
        failures[index] = Diagnostic(Flag.WRONG_REFERENCE, message, transcript_by_query[index])
    return failures
