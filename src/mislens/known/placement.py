"""Place records on codons, and the codons on each assembly, to make a `KnownTable`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mislens.arrays import (
    Array,
    IntArray,
    concatenate_tables,
    find_run_starts,
    is_member,
    select_rows,
    sort_unique,
)
from mislens.assembly.detection import AssemblyDetector
from mislens.assembly.hints import reconcile_hints
from mislens.assembly.validation import AssemblyValidator
from mislens.biology import genome
from mislens.biology.residues import UNKNOWN
from mislens.errors import AssemblyError
from mislens.known.clinvar import ClinvarFile
from mislens.known.codon_changes import (
    NO_KEY,
    describe_codon_changes,
    expand_codons,
    get_codon_keys,
    is_missense,
    list_residue_pairs,
)
from mislens.known.table import CLINVAR, RECORD_DTYPE, SOURCES, CodonIndex, Description, KnownTable
from mislens.mapping.consequences import CodingConsequence
from mislens.mapping.mapper import Mapper
from mislens.mapping.protein_changes import ProteinChanges
from mislens.reference import Reference
from mislens.variants.alleles import encode_allele_bases
from mislens.vcf.batch import AlleleFields


class PlacedVariants(NamedTuple):
    """One row for each record and transcript."""

    record_index: IntArray
    codon_index: IntArray
    codon_changes: Array  # CODON_CHANGE_DTYPE


class Record(NamedTuple):
    source: str
    id: str
    description: Description


def create_clinvar_table(clinvar: ClinvarFile, reference: Reference) -> KnownTable:
    """Index a ClinVar VCF, through the embedded reference if `reference` lacks its assembly."""
    hint = reconcile_hints(clinvar.hints)
    if hint and hint.assembly not in reference.assemblies:
        reference = Reference()
    records, variants = place_clinvar(clinvar, reference)
    return create_table(reference, records, variants, {CLINVAR: clinvar.date}, clinvar.checksum)


def place_clinvar(
    clinvar: ClinvarFile, reference: Reference, assume_missense: bool = False
) -> tuple[list[Record], PlacedVariants]:
    """Map the records. `assume_missense` says that those without an MC field are missense too."""
    records = clinvar.records
    locus = genome.encode_loci((row.contig for row in records), (row.position for row in records))
    mapper = Mapper(reference, _detect_assembly(clinvar, locus, reference))
    bases = encode_allele_bases(locus, [row.ref for row in records], [row.alt for row in records])
    changes = mapper.translate_hits(mapper.map_alleles(bases, len(records)).hits)
    changes = changes.select(changes.map_consequences(CodingConsequence.may_be_missense, bool))
    missense_mask = np.array([assume_missense or row.is_missense for row in records], bool)
    missense_mask = missense_mask[changes.allele_index]
    variants = concatenate_tables(
        [
            _place_changes(changes.select(missense_mask == is_asserted), is_asserted)
            for is_asserted in (True, False)
        ]
    )
    return [Record(CLINVAR, row.id, row.description) for row in records], variants


def create_table(
    reference: Reference,
    records: Sequence[Record],
    variants: PlacedVariants,
    dates: dict[str, str],
    checksum: str,
) -> KnownTable:
    """Keep one variant for each record id and genomic codon, in the order of `records`."""
    keys = np.array(
        [
            _lift_codons(reference, assembly, variants.codon_index)
            for assembly in reference.assemblies
        ]
    )
    ids = np.array([record.id for record in records], "S")[variants.record_index]
    # Transcripts share codons, and ClinVar lists a pseudoautosomal variant on both X and Y.
    order = np.lexsort((variants.record_index, *keys, ids))
    rows = order[find_run_starts(ids[order], *keys[:, order])]
    rows = rows[keys[:, rows].any(axis=0)]
    rows = rows[np.argsort(variants.record_index[rows], kind="stable")]
    variants, keys, ids = select_rows(variants, rows), keys[:, rows], ids[rows]

    index_by_description: dict[Description, int] = {}
    record_rows = [
        (
            SOURCES.index(record.source),
            index_by_description.setdefault(record.description, len(index_by_description)),
        )
        for record in records
    ]
    indexes = dict(zip(reference.assemblies, map(_create_index, keys), strict=True))
    return KnownTable(
        codon_changes=variants.codon_changes,
        records=np.array(record_rows, RECORD_DTYPE)[variants.record_index],
        ids=ids,
        get_index=indexes.get,
        get_descriptions=lambda: list(map("\t".join, index_by_description)),
        dates=dates,
        checksum=checksum,
    )


def _detect_assembly(clinvar: ClinvarFile, locus: IntArray, reference: Reference) -> str:
    alleles = [(record.ref, record.alt) for record in clinvar.records]
    fields = AlleleFields.from_strings(np.arange(len(locus)), locus, alleles)
    detector = AssemblyDetector(reference, clinvar.name)
    detector.add_hints(clinvar.hints)
    detector.add_records(locus, lambda _: fields)
    if assembly := detector.detect_assembly(is_final=True):
        AssemblyValidator(assembly, clinvar.name).add_reference_counts(detector.counts[assembly])
        return assembly
    if not alleles:
        return reference.assemblies[0]
    cause = "neither the header nor the REF bases identify the assembly; add a ##reference line"
    raise AssemblyError(clinvar.name, cause)


def _place_changes(changes: ProteinChanges, assume_missense: bool) -> PlacedVariants:
    """Place each change on its first missense codon, or else on its first codon.

    A change that isn't surely a missense of that residue alone matches only by its bases.
    """
    change_index, codon_index = expand_codons(changes)
    codon_changes = describe_codon_changes(changes, change_index, codon_index, assume_missense)
    missense_mask = codon_changes["ref"] != UNKNOWN
    order = np.lexsort((~missense_mask, change_index))
    rows = order[find_run_starts(change_index[order])]
    single_mask = np.bincount(change_index, missense_mask, len(changes)) == 1
    single_mask &= ~changes.map_consequences(lambda item: item.term.startswith("splice_"), bool)
    if not assume_missense:
        single_mask &= changes.map_consequences(_has_only_missense_outcomes, bool)
    codon_changes = codon_changes[rows]
    for field in ("ref", "alt"):
        codon_changes[field][~single_mask] = UNKNOWN
    return PlacedVariants(changes.allele_index, codon_index[rows], codon_changes)


def _has_only_missense_outcomes(consequence: CodingConsequence) -> bool:
    return any(
        all(is_missense(*pair) for pair in list_residue_pairs(consequence, codon_offset))
        for codon_offset in range(consequence.codon_count)
    )


def _lift_codons(reference: Reference, assembly: str, codon_index: IntArray) -> IntArray:
    """Return each codon's key on `assembly`.

    A transcript that isn't on `assembly` is replaced by one of its gene that is, and that has the
    same Swiss-Prot residue.
    """
    transcripts = reference.transcripts
    keys = get_codon_keys(reference, assembly, codon_index)
    position = transcripts.get_uniprot_position(codon_index)
    rows = np.flatnonzero((keys == NO_KEY) & (position > 0))
    transcript_index = transcripts.get_transcript_index(codon_index[rows])
    accessions = {
        transcripts.get_names(index).uniprot for index in sort_unique(transcript_index).tolist()
    }
    candidates = np.array(
        [
            index
            for accession in sorted(accessions)
            for index in transcripts.find_transcripts(accession)
        ],
        np.intp,
    )
    candidate_codons = np.concatenate(
        [np.arange(*transcripts.first_codon[index : index + 2]) for index in candidates]
        or [candidates]
    )
    candidate_keys = get_codon_keys(reference, assembly, candidate_codons)
    candidate_position = transcripts.get_uniprot_position(candidate_codons)
    useful_mask = (candidate_keys != NO_KEY) & is_member(candidate_position, position[rows])
    sites = _list_uniprot_sites(reference, candidate_codons[useful_mask])
    # Reversed, so that the first candidate wins.
    key_by_site = dict(zip(sites[::-1], candidate_keys[useful_mask][::-1].tolist(), strict=True))
    keys[rows] = [
        key_by_site.get(site, NO_KEY) for site in _list_uniprot_sites(reference, codon_index[rows])
    ]
    return keys


def _list_uniprot_sites(reference: Reference, codon_index: IntArray) -> list[tuple[str, int]]:
    transcripts = reference.transcripts
    transcript_index = transcripts.get_transcript_index(codon_index).tolist()
    accessions = {index: transcripts.get_names(index).uniprot for index in set(transcript_index)}
    positions = transcripts.get_uniprot_position(codon_index).tolist()
    return list(zip(map(accessions.__getitem__, transcript_index), positions, strict=True))


def _create_index(keys: IntArray) -> CodonIndex:
    order = np.argsort(keys, kind="stable")
    order = order[keys[order] != NO_KEY]
    return CodonIndex(keys[order], order.astype(np.int32))
