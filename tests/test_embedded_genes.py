"""Test the isoforms and the added genes of the embedded reference on well-known variants."""

import numpy as np
import pytest
from support import GRCH37, V600E, get_score_fields

from mislens.reference.transcript_properties import TranscriptFlag


def get_names_by_entry(record, *fields):
    return [tuple(entry[field] for field in fields) for entry in record.entries]


def test_mane_select_leads_and_shares_its_score_with_plus_clinical(annotate_lines):
    (record,) = annotate_lines(V600E)
    assert get_names_by_entry(record, "MANE", "Protein_position", "EXON") == [
        ("MANE_Select", "600", "15/18"),
        ("MANE_Plus_Clinical", "640", "16/20"),
    ]
    assert get_score_fields(record.entries[0]) == get_score_fields(record.entries[1])


def test_all_transcripts_include_the_numbering_of_ensembl_75(annotate_lines):
    (record,) = annotate_lines("7 140453136 A T", meta=GRCH37, transcripts="all")
    names = get_names_by_entry(record, "HGVSc", "EXON")
    assert names[0] == ("ENST00000646891.2:c.1799T>A", "15/18")
    assert ("ENST00000288602:c.1799T>A", "15/18") in names
    assert {entry["MisLens_score"] for entry in record.entries} == {record.info["MISLENS_SCORE"]}


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ("NM_001374258.1", "ENST00000644969.2:c.1919T>A"),
        ("ENST00000288602", "ENST00000288602:c.1799T>A"),
        ("BRAF,ENST00000288602.6", "ENST00000288602:c.1799T>A"),
    ],
)
def test_listed_transcript_is_the_first_entry(annotate_lines, tmp_path, listed, expected):
    path = tmp_path / "transcripts.txt"
    path.write_text(listed)
    (record,) = annotate_lines("7 140453136 A T", meta=GRCH37, transcripts=path)
    assert record.entries[0]["HGVSc"] == expected
    assert "MANE_Select" in [entry["MANE"] for entry in record.entries]


def test_one_id_has_the_numberings_of_both_releases(reference):
    transcripts = reference.transcripts
    lengths = {
        (*reference.list_assemblies(index), len(transcripts.get_sequence(index)))
        for index in transcripts.find_isoforms("ENST00000288602")
    }
    assert lengths == {("GRCh38", 806), ("GRCh37", 766)}


def test_polr2a_is_mapped_to_its_swiss_prot_protein(annotate_lines):
    (record,) = annotate_lines("17 7501613 C G")
    (entry,) = record.entries
    assert (entry["SYMBOL"], entry["SWISSPROT"]) == ("POLR2A", "P24928")
    assert entry["UniProt_position"] == entry["Protein_position"]
    assert "MISLENS_SCORE" in record.info
    assert not record.flags & {"no_profile", "no_evidence", "ref_mismatch"}


def test_shank3_is_flagged_with_its_symbol_without_fasta(annotate_lines):
    (record,) = annotate_lines("22 50720700 N A")
    assert (record.flags, record.entries[0]["SYMBOL"]) == ({"no_transcript"}, "SHANK3")
    assert "MISLENS_SCORE" not in record.info


def test_pkm1_exon_is_an_alternative_exon(annotate_lines):
    # MANE Select is PKM2. PKM1 has the other one of two mutually exclusive exons.
    (record,) = annotate_lines("15 72203100 N A")
    assert (record.flags, record.entries[0]["SYMBOL"]) == ({"alternative_exon"}, "PKM")


@pytest.mark.parametrize("assembly", ["GRCh38", "GRCh37"])
def test_each_isoform_codon_has_the_loci_of_its_source(reference, assembly):
    transcripts = reference.transcripts
    isoform_index = transcripts.isoforms.select_assembly(assembly, np.arange(len(transcripts)))
    assert transcripts.has_flags(isoform_index, TranscriptFlag.COMPLETE).sum() > 40_000
    rng = np.random.default_rng(0)
    isoform_index = rng.choice(isoform_index, 20_000)
    codon_index = rng.integers(*transcripts.first_codon[[isoform_index, isoform_index + 1]])
    source = transcripts.get_source_codon(codon_index)
    own_loci, source_loci = (
        reference.get_genomic_loci(assembly, (3 * codons[source >= 0, None] + [0, 1, 2]).ravel())[0]
        for codons in (codon_index, source)
    )
    # A source is on the other assembly only if this one lacks the gene's MANE Select transcript.
    placed_mask = source_loci > 0
    assert placed_mask.sum() > 40_000
    assert np.array_equal(own_loci[placed_mask], source_loci[placed_mask])
