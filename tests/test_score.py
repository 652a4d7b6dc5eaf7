"""Test `mislens score`, and the variant notations that it shares with `explain` and the API."""

import csv
import gzip
import io
import re

import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import V600E, run_mislens

import mislens
from mislens.io.tables import normalize_integer
from mislens.queries.notation import ProteinQuery, parse_variant

P72R = ProteinQuery("P04637", 72, "P", "R")


@pytest.fixture(scope="module")
def lens():
    return mislens.Mislens()


def run_score(*arguments, stdin):
    """Run `mislens score` on `stdin`, and return one dict per output row."""
    result = run_mislens("score", "-", *arguments, stdin=stdin)
    assert result.returncode == 0, result.stderr
    return list(csv.DictReader(io.StringIO(result.stdout.decode()), delimiter="\t"))


@pytest.mark.parametrize(
    "text",
    [
        "BRAF:V600E",
        "braf p.(val600glu)",
        "BRAF V600E",
        "BRAF_V600E",
        "P15056 V 600 E",
        "P15056\t600\tVal\tGlu",
        "HGNC:1097 V600E",
        "ENSG00000157764:V600E",
        "ENST00000646891.1:p.V600E",
        "ENSP00000493543:p.Val600Glu",
        "NP_004324.2:p.Val600Glu",
        "NM_004333.6:c.1799T>A",
        "NM_004333.6(BRAF):c.1799T>A (p.Val600Glu)",
        "BRAF c.1799_1800delinsAA",
        "chr7:140753336:A:T",
        "7-140753336-A-T",
        "chr7:140753336A>T",
        "NC_000007.14:g.140753336A>T",
        "NC_000007.13:g.140453136A>T",
        "NC_000007.14:140753335:A:T",
        "NC_000007.14:140753335:1:T",
        "NP_004324.2:599:V:E",
        "NG_007873.3(NM_004333.6):c.1799T>A",
        "NC_000007.14(NM_004333.6):c.1799T>A",
        "NG_007873.3(BRAF_v001):c.1799T>A",
        "NM_004333.4(BRAF):c.1799T>A (p.V600E)",
        "NM_004333.6:c.1799T>A NP_004324.2:p.(Val600Glu)",
        "NM_004333.6:r.1799u>a",
        "NM_004333.6:c.[1799T>A]",
        "NM_004333.6: c.1799 T \u2192 A",
        "BRAF:NM_004333:exon15:c.T1799A:p.V600E",
        "BRAF p.V600E (c.1799T>A)",
        "BRAF V600E (rs113488022)",
        "BRAF p.Val600delinsGlu",
        "BRAF1 V600E",
        "P15056-1:V600E",
        "chr7:140,753,336 A>T",
        "7 140753336 . A T",
        "7 140753336 140753336 A T",
        "chr7(GRCh37):g.140453136A>T",
        "hg19:7:140453136:A:T",
        "chr7:140453136:A:T (BRAF V600E)",
    ],
)
def test_every_notation_matches_the_annotate_score(lens, annotate_lines, text):
    (result,) = lens.score([text])
    (record,) = annotate_lines(V600E)
    entry = next(entry for entry in record.entries if entry["Feature"] in result.transcript)
    assert (result.gene, result.uniprot_position) == ("BRAF", 600)
    assert entry["HGVSp"].endswith(result.protein_change)
    assert (result.score, result.svm, result.nn, result.sift) == tuple(
        float(entry[f"MisLens_{key}"]) for key in ("score", "SVM", "NN", "SIFT")
    )
    assert (result.top, result.acmg) == (entry["MisLens_top"], entry["MisLens_ACMG"])


def test_proline_is_not_parsed_as_the_protein_prefix():
    notations = ("P04637:P72R", "P04637 p.P72R", "p04637:pP72R", "P04637 Pro72Arg")
    assert {parse_variant(text) for text in notations} == {P72R}


def test_uniprot_accession_uses_swiss_prot_numbering(lens):
    by_accession, by_gene = lens.score(["Q96NU1:W343R", "SAMD11:W506R"])
    assert by_accession[1:] == by_gene[1:]
    assert (by_accession.protein_change, by_accession.uniprot_position) == ("p.Trp506Arg", 343)


def test_mitochondrial_proteins_get_no_acmg_level(lens):
    results = lens.score(["MT-ND4:R340H", "m.11778G>A"])
    assert [(result.protein_change, result.acmg) for result in results] == [("p.Arg340His", "")] * 2


@pytest.mark.parametrize(
    ("text", "flag", "message"),
    [
        ("BRAF:A600E", "wrong_reference", "has Val at 600, not Ala"),
        ("BRAF:V640E", "wrong_reference", "did you mean NM_001374258.1:V640E?"),
        ("SAMD11:W343R", "wrong_reference", "did you mean Q96NU1:W343R?"),
        ("HBB:E6V", "wrong_reference", "did you mean HBB:E7V?"),
        ("TP53:R9999H", "wrong_reference", "has 393 residues"),
        ("TP53:R0H", "wrong_reference", "none at 0"),
        ("P04637:R9999H", "wrong_reference", "in no transcript"),
        ("BRAF:c.1799C>A", "wrong_reference", "c.1798_1800 is GTG (Val)"),
        ("BRFA:V600E", "unknown_name", "BRAF"),
        ("NM_999999.1:c.5A>T", "unknown_name", "try the gene's symbol"),
        ("SHANK3:c.34C>T", "no_transcript", "give the p. name"),
        ("chr7:140753335:A:T", "wrong_reference", "140753335 has C, not A"),
        ("chr7:140753336:C:T", "wrong_reference", "140753336 has A, not C"),
        ("NC_000007.14:140753336:A:T", "wrong_reference", "SPDI, which is 0-based"),
        ("BRAF:p.Val600_Arg601delinsGluGlu", "wrong_reference", "has Lys at 601, not Arg"),
        ("NM_000492.4(BRCA1):c.1652G>A", "conflicting_input", "not in BRCA1"),
        ("NM_000492.4(CFTR):c.1652G>A (p.Arg117His)", "conflicting_input", "not p.Arg117His"),
        ("NM_000492.4(CFTR):c.1652G>A (p.Gly551Ser)", "conflicting_input", "not p.Gly551Ser"),
        ("NM_000492.4(CFTR):c.1652G>A (p.Gly551fs)", "conflicting_input", "Gly551Asp"),
        ("NM_000492.4:c.1652G>A NP_000537.3:p.R175H", "conflicting_input", "not TP53"),
        ("NC_000008.11(NM_004333.6):c.1799T>A", "conflicting_input", "not in NC_000008.11"),
        ("NC_000007.14:g.140753336A>T (GRCh37)", "conflicting_input", "both GRCh37 and GRCh38"),
        ("NC_000007.14:m.11778G>A", "conflicting_input", "not in NC_000007.14"),
        ("MT-ND1 m.11778G>A", "conflicting_input", "not in MT-ND1"),
        ("rs6025 (BRAF)", "conflicting_input", "not in BRAF"),
        ("TP53:R175H (rs113488022)", "conflicting_input", "not BRAF"),
        ("BRAF:c.1798_1800delGTinsAA", "conflicting_input", "length 3"),
        ("NM_004333.6:2024:T:A", "unreadable", "give the c. name"),
        ("TP53 215 C>G", "unreadable", "bases or of residues"),
        ("BRAF:V600E but not really", "unreadable", "such as BRAF:V600E"),
        ("BRAF:c.1799T>>A p.V600E", "unreadable", "such as BRAF:V600E"),
        ("NG_007873.3:g.176429T>A", "unknown_name", "not a chromosome"),
        ("P15056-2:V600E", "unknown_name", "P15056-2"),
        ("NM_007300.4(BRCA1):c.181T>G", "unknown_name", "NM_007300.4"),
        ("rs999999999999", "unknown_name", "give its position"),
        ("P40:R5H", "unknown_name", "several genes"),
        ("TP53:R175*", "not_missense", "stop_gained"),
        ("TP53:p.Arg175=", "not_missense", "synonymous"),
        ("TP53:R175X", "not_missense", "a stop or an unknown residue"),
        ("TP53:M1V", "not_missense", "start_lost"),
        ("CFTR:p.Phe508del", "not_missense", "not a substitution"),
        ("CFTR:c.1585-1G>A", "not_missense", "not a substitution"),
        ("7:140753336:A:AT", "not_missense", "not a substitution"),
        ("7:140753335:C:T", "not_missense", "synonymous"),
        ("BRAF:c.99999C>A", "not_coding", "no coding base c.99999"),
        ("7:140453136:A:T", "not_coding", "on GRCh37 it is in BRAF, so try --assembly GRCh37"),
        ("hello", "unreadable", "such as BRAF:V600E"),
        ("A" * 2000, "unreadable", "longer than"),
    ],
    ids=lambda text: text[:20],
)
def test_unscorable_variant_gets_a_diagnostic_and_others_are_scored(lens, text, flag, message):
    before, result, after = lens.score(["TP53:R175H", text, "TP53:P72R"])
    assert (result.score, result.flags) == (None, (flag,))
    assert message in result.message
    assert (before.verdict, after.verdict) == ("disease", "neutral")


@pytest.mark.parametrize(
    ("text", "gene", "protein_change"),
    [
        ("NC_000017.11:43106486:A:C", "BRCA1", "p.Cys61Gly"),
        (("NC_000017.11", 43106487, "A", "C"), "BRCA1", "p.Cys61Gly"),
        ("NC_000007.14:g.140753336_140753337delinsTT", "BRAF", "p.Val600Lys"),
        ("NC_000007.14:g.140753336_140753337inv", "BRAF", "p.Val600Thr"),
        ("BRAF:c.1798_1799inv", "BRAF", "p.Val600Thr"),
        ("NM_000518.5(HBB):c.152_153delinsAR", "HBB", "p.Thr51Lys"),
        ("NC_012920.1(MT-ND4):m.11232T>C", "MT-ND4", "p.Leu158Pro"),
        ("MT-ND4 m.11778G>A", "MT-ND4", "p.Arg340His"),
        ("m.11778G>A (p.Arg340His)", "MT-ND4", "p.Arg340His"),
        ("H3F3A:K28M", "H3-3A", "p.Lys28Met"),
        ("PARK2:R275W", "PRKN", "p.Arg275Trp"),
        ("NM_004562.3(PARK2):c.823C>T", "PRKN", "p.Arg275Trp"),
        ("RS1 p.Glu72Lys", "RS1", "p.Glu72Lys"),
        ("NM_001733.7(C1R):c.902G>C", "C1R", "p.Arg301Pro"),
        ("ENST00000288602:V600E", "BRAF", "p.Val600Glu"),
        ("rs6025", "F5", "p.Arg534Gln"),
        ("NM_001099287.2:c.433C>T", "NIPAL4", "p.Leu145Phe"),
        ("MECP2 c.916C>T (p.Arg306Cys)", "MECP2", "p.Arg318Cys"),
        ("20:43726370:C:T (KCNS1)", "KCNS1", "p.Arg348His"),
        ("BRAF p.Val600_Lys601delinsGluArg", "BRAF", "p.Val600_Lys601delinsGluArg"),
    ],
    ids=str,
)
def test_name_resolves_to_the_change_meant(lens, text, gene, protein_change):
    (result,) = lens.score([text])
    assert (result.gene, result.protein_change, result.message) == (gene, protein_change, "")
    assert result.verdict


@pytest.mark.parametrize(
    ("text", "flag", "protein_change", "other_reading"),
    [
        ("MECP2 R306C", "ambiguous_numbering", "p.Arg306Cys", "p.Arg318Cys"),
        ("NM_001099287.1:c.433C>T", "ambiguous_numbering", "p.Leu145Phe", "p.Arg145Ter"),
        ("ENST00000311946:c.433C>T", "ambiguous_numbering", "p.Leu145Phe", "p.Arg145Ter"),
        ("20:43726370:C:T", "ambiguous_assembly", "p.Ala109Thr", "(NM_001322799.2) on GRCh37"),
        ("MLL2 G8W", "ambiguous_numbering", "p.Gly8Trp", "KMT2B"),
        ("rs113488022", "several_variants", "p.Val600Glu", "p.Val600Gly"),
        ("chr12:25245350:C:A,T", "several_variants", "p.Gly12Val", "chr12:g.25245350C>T"),
        ("KRAS G12C/D", "several_variants", "p.Gly12Cys", "KRAS:G12D"),
        ("7:140753336:T:A", "ref_mismatch", "p.Glu600Val", "REF is the rare allele"),
    ],
)
def test_ambiguous_name_gets_a_score_but_no_class_or_level(
    lens, text, flag, protein_change, other_reading
):
    (result,) = lens.score([text])
    assert result.score is not None
    assert (result.protein_change, result.verdict, result.acmg) == (protein_change, "", "")
    assert flag in result.flags
    assert other_reading in result.message
    assert lens.explain(text).result == result


def test_non_missense_reading_does_not_hide_a_missense_one(lens):
    (result,) = lens.score(["MECP2 c.916C>T"])
    assert result.flags == ("not_missense", "ambiguous_numbering")
    assert "P51608:p.Arg306Cys" in result.message


def test_protein_name_selects_the_older_numbering(lens):
    (result,) = lens.score(["NM_001099287.1(NIPAL4):c.433C>T (p.Arg145Ter)"])
    assert (result.score, result.flags) == (None, ("not_missense",))


def test_protein_name_settles_an_ambiguous_codon(lens):
    name = "NM_015215.4(CAMTA1):c.1483G>T"
    ambiguous, settled, by_residues = lens.score([name, f"{name} (p.Gly495Cys)", "CAMTA1 G495C"])
    assert "ambiguous_codon" in ambiguous.flags
    assert settled[1:15] == by_residues[1:15]


def test_told_assembly_is_not_ambiguous_and_is_recorded():
    (result,) = mislens.Mislens("GRCh37").score(["20:43726370:C:T"])
    assert (result.gene, result.assembly, result.message) == ("KCNS1", "GRCh37", "")


def test_each_accession_has_its_own_assembly(lens):
    results = lens.score(["NC_000007.14:g.140753336A>T", "NC_000007.13:g.140453136A>T"])
    assert [result.assembly for result in results] == ["GRCh38", "GRCh37"]
    assert results[0].hgvsc == results[1].hgvsc == "ENST00000646891.2:c.1799T>A"
    with pytest.raises(mislens.AssemblyError, match="--assembly says GRCh37"):
        mislens.Mislens("GRCh37").score(["NC_000007.14:g.140753336A>T"])


def test_coding_name_needs_no_assembly(lens):
    variants = ["NM_004260.4:c.2296C>G", "NM_000130.5:c.1601G>A"]
    results = mislens.Mislens("GRCh37").score(variants)
    assert [result.protein_change for result in results] == ["p.Arg766Gly", "p.Arg534Gln"]
    assert [result[:19] for result in results] == [result[:19] for result in lens.score(variants)]


@pytest.mark.parametrize(
    ("text", "suggestion"),
    [
        ("GBA1 N370S", "GBA1:N409S"),
        ("TTR V30M", "TTR:V50M"),
        ("F5 R506Q", "F5:R534Q"),
        ("CFTR M470V", "CFTR:V470M"),
        ("P68871:E6V", "P68871:E7V"),
        ("BRAF:c.1799A>T", "BRAF:c.1799T>A"),
    ],
)
def test_wrong_residue_offers_the_likeliest_numbering_first(lens, text, suggestion):
    result, suggested = lens.score([text, suggestion])
    assert (result.score, result.flags) == (None, ("wrong_reference",))
    assert f"did you mean {suggestion}?" in result.message
    assert suggested.score is not None


def test_wrong_residue_offers_both_the_transcript_and_the_accession(lens):
    (result,) = lens.score(["MECP2 T158M"])
    assert "did you mean NM_004992.4:T158M?" in result.message
    assert "P51608:T158M" in result.message


@pytest.mark.parametrize(
    "text",
    [
        "BRAF:A600E",
        "BRAF:V600*",
        "BRAF:p.Val600del",
        "BRAF:c.1799+1G>A",
        "BRAF:c.99999C>A",
        "7:140753336:A:AT",
        "7:140753335:A:T",
        "NC_000007.14:g.140753336del",
        "NM_999999.1(BRAF):c.5A>T",
    ],
)
def test_unscored_result_has_its_gene(lens, text):
    (result,) = lens.score([text])
    assert (result.score, result.gene) == (None, "BRAF")


def test_table_appends_names_and_provenance_to_the_earlier_columns(lens):
    (row,) = run_score(stdin=b"NM_004333.6:c.1799T>A\n")
    assert " ".join(row) == (
        "input gene transcript protein_change uniprot uniprot_position score svm nn sift class "
        "acmg top flags message hgvsc exon refseq known assembly mislens_version "
        "reference_checksum model_checksum known_checksum"
    )
    assert (row["hgvsc"], row["exon"]) == ("ENST00000646891.2:c.1799T>A", "15/18")
    assert (row["refseq"], row["assembly"]) == ("NM_004333.6", "GRCh38")
    assert "same_variant:ClinVar:13961" in row["known"]
    assert row["mislens_version"] == mislens.__version__
    assert re.fullmatch("sha256:[0-9a-f]{64}", row["model_checksum"])
    assert tuple(row.values())[15:] == lens.score([row["input"]])[0][15:]


def test_listed_transcript_leads_without_changing_the_score(tmp_path):
    path = tmp_path / "transcripts.txt"
    path.write_text("NM_001374258.1\n")
    stdin = b"NC_000007.14:g.140753336A>T\nBRAF:V600E\nP15056:V600E\nNM_004333.6:c.1799T>A\n"
    rows = run_score("--transcripts", path, stdin=stdin)
    assert [row["protein_change"] for row in rows] == [*["p.Val640Glu"] * 3, "p.Val600Glu"]
    assert len({(row["score"], row["class"], row["acmg"]) for row in rows}) == 1


@pytest.mark.parametrize("option", ["--transcripts", "--known", "--model"])
def test_output_must_not_be_an_input(tmp_path, option):
    path = tmp_path / "input.txt"
    path.write_text("NM_004333.6\n")
    result = run_mislens("score", "-", option, path, "-o", path, stdin=b"BRAF:V600E\n")
    assert (result.returncode, path.read_text()) == (1, "NM_004333.6\n")
    assert b"also an input" in result.stderr


def test_compressed_list_is_read_from_a_pipe_or_a_bgz_file(tmp_path):
    text, path = b"BRAF:V600E\nTP53:R175H\n", tmp_path / "list.bgz"
    with pysam.BGZFile(str(path), "wb") as file:
        file.write(text)
    expected = run_mislens("score", "-", stdin=text).stdout
    assert expected.count(b"\n") == 3
    assert run_mislens("score", "-", stdin=gzip.compress(text)).stdout == expected
    assert run_mislens("score", path).stdout == expected


def test_assembly_is_detected_from_genomic_alleles(lens):
    results = lens.score(
        [("7", 140453136, "A", "T"), ("12", 25398284, "C", "T"), ("17", 7578406, "C", "T")]
    )
    assert [result.gene for result in results] == ["BRAF", "KRAS", "TP53"]
    with pytest.raises(mislens.AssemblyError, match="those of GRCh37"):
        mislens.Mislens("GRCh38").score(result.input for result in results)


@given(
    st.lists(
        st.sampled_from(
            [
                *"7:-. *>=(),",
                "BRAF",
                "c.",
                "p.",
                "V",
                "A",
                "T",
                "600",
                "0",
                "delins",
                "_",
                "9" * 9,
                "\n",
                "é",
                "P15056",
            ]
        ),
        max_size=9,
    ).map("".join)
)
def test_arbitrary_text_gets_either_a_score_or_a_message(lens, text):
    (result,) = lens.score([text])
    assert result.score is not None or (result.message and result.flags)


def test_command_writes_one_escaped_row_per_variant_in_input_order():
    rows = run_score(
        stdin=b'\xef\xbb\xbfTP53:R175H\nnonsense\n=1+1\n@A1\n"-2\nTP53:P72R\nTP53:R175H\n'
    )
    assert [row["input"] for row in rows] == [
        "TP53:R175H",
        "nonsense",
        "'=1+1",
        "'@A1",
        "'-2",
        "TP53:P72R",
        "TP53:R175H",
    ]
    assert [row["class"] for row in rows] == ["disease", "", "", "", "", "neutral", "disease"]
    assert rows[0] == rows[-1]


def test_sift_agrees_option_keeps_only_concordant_rows():
    variants = "".join(
        f"TP53:R{position}{alt}\n" for position in (110, 175, 379) for alt in "ACHKPQW"
    ).encode()
    expected = [
        row
        for row in run_score(stdin=variants)
        if (float(row["sift"]) < 0.05) == (row["class"] == "disease")
    ]
    assert run_score("--sift-agrees", stdin=variants) == expected
    assert 0 < len(expected) < 21


def test_excel_workbook_is_rejected():
    result = run_mislens("score", "-", stdin=b"PK\x03\x04\x14\0")
    assert (result.returncode, result.stdout) == (1, b"")
    assert b"save it as CSV" in result.stderr


def test_spreadsheet_integer_formats_are_normalized():
    cells = ("1699", "1,699", "1.699", "1 699", "1699.00", "1.699E+03")
    assert {normalize_integer(cell) for cell in cells} == {"1699"}
    for text in ("1.000", "1.5", "1.4E+08", "V600E"):
        assert normalize_integer(text) == text
