"""Formatting the entries of the MISLENS field, one column at a time."""

import numpy as np

from mislens.arrays import sort_unique
from mislens.formatting.names import ChangeNames
from mislens.formatting.scores import ScoreColumns
from mislens.prediction.predictions import Predictions
from mislens.reference import Reference
from mislens.text_columns import (
    TextColumn,
    concatenate_cells,
    encode_positive_integers,
    join_rows,
    repeat_where,
    separate_cells,
    split_table,
)
from mislens.variants.alleles import Alleles

# VCF defines percent encodings for the first four, and none for the subfield separators.
_ESCAPES = {"%": "%25", ",": "%2C", ";": "%3B", "=": "%3D", "|": "_", "&": "_", " ": "_"}


def encode_entries(
    reference: Reference,
    alleles: Alleles,
    entries: Predictions,
    scores: ScoreColumns,
    known: TextColumn,
) -> TextColumn:
    """Format each entry's subfields, in the order of `fields.SUBFIELDS`."""
    allele_index = entries.changes.allele_index
    names = ChangeNames(entries.changes, reference, _escape_info_text)
    get_identifier = names.get_unique_identifier
    mane = get_identifier("mane")
    transcript_cells = separate_cells(
        "|",
        [
            get_identifier("symbol"),
            get_identifier("gene", with_version=False),
            get_identifier("transcript", with_version=False),
            [repeat_where("MANE_", mane.length > 0), mane],
            get_identifier("protein", with_version=False),
            get_identifier("uniprot"),
        ],
    )
    subfields = separate_cells(
        "|",
        [
            alleles.vep_allele[allele_index],
            encode_positive_integers(alleles.alt_number[allele_index]),
            names.get_consequence_text("term"),
            names.expand_transcript_cells(transcript_cells),
            names.uniprot_position,
            names.protein_position,
            names.join_amino_acids_and_codons("|"),
            names.hgvsp,
            _encode_domains(reference, entries),
            *scores,
            names.hgvsc,
            names.exon,
            names.get_identifier("refseq_mrna"),
            known,
        ],
    )
    return concatenate_cells(subfields)


def _escape_info_text(text: str) -> str:
    for character, replacement in _ESCAPES.items():
        text = text.replace(character, replacement)
    return text


def _encode_domains(reference: Reference, entries: Predictions) -> TextColumn:
    changes, proteins = entries.changes, reference.proteins
    site_index, rows = entries.substitutions.site_index.copy(), np.flatnonzero(~entries.is_scored)
    site_index[rows] = reference.transcripts.get_site_index(
        changes.transcript_index[rows], changes.codon_index[rows]
    )
    entry_index, domain_index = proteins.find_domains(site_index)
    entry_index, domain_index = np.divmod(sort_unique(entry_index << 32 | domain_index), 1 << 32)
    accessions = proteins.domain_fields["accession"][domain_index]
    text = concatenate_cells(["Pfam:", accessions, "\n"]).to_bytes().decode()
    (accessions,) = split_table(_escape_info_text(text).encode(), 1)
    return join_rows(accessions, entry_index, len(changes), "&")
