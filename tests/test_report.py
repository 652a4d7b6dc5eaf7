"""Tests of what `mislens report` shows, in a real browser, and of the inputs that it refuses."""

import pytest
from support import (
    EXAMPLE,
    GRCH37,
    V600E,
    build_vcf,
    parse_records,
    run_bcftools,
    run_mislens,
    skip_without_program,
)

import mislens
from mislens.errors import InputError
from mislens.report import call_set

pytest_plugins = ["report_page"]

MARKUP = "</script><img/src=//example.invalid/onerror=window.hit=1><!--/*js*/"
EXAMPLE_TRIO = build_vcf(
    "12 25245350 C A,T 0/1 2/2 0/0",
    "17 7675088 C T 0/0 0/1 0/1",
    "17 7676154 G C 1/1 1/1 0/1",
    f"{V600E} 0/1 0/0 0/0",
)
PRO72_VCF = build_vcf("17 7676154 G C 1|1 0|1", "17 7676155 G A 0|0 0|1")
CLINVAR_VCF = """##fileformat=VCFv4.1
##fileDate=2031-02-03
##source=ClinVar
##reference=GRCh38
#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO
17\t7675088\t424242\tC\tT\t.\t.\tCLNDN=<b>Example_syndrome</b>;CLNSIG=Pathogenic;\
CLNREVSTAT=reviewed_by_expert_panel;CLNVC=single_nucleotide_variant;MC=SO:0001583|missense_variant
"""


@pytest.mark.parametrize("model", ["extended", "paper"])
def test_expanded_row_matches_explain(annotate_bytes, open_report, model):
    page = open_report(annotate_bytes(EXAMPLE_TRIO, model=model))
    explanation = mislens.Mislens(model=model).explain("TP53:R175H")
    detail = page.read_detail("p.Arg175His")
    rows = [
        [cell.text for cell in row.find_elements("tag name", "td")]
        for row in detail.find_elements("css selector", ".waterfall tr:has(.bar)")[1:-1]
    ]
    assert {row[0].replace(" ", "_"): row[3] for row in rows} == explanation.facts
    log_odds = {row[0].replace(" ", "_"): float(row[1].replace("\u2212", "-")) for row in rows}
    assert log_odds == pytest.approx(explanation.contributions, abs=0.006)
    assert "Residue 175 of 393" in detail.text
    assert detail.find_element("css selector", ".column .ref").text == "R"


def test_context_reasons_are_apart(annotate_bytes, open_report):
    page = open_report(annotate_bytes(build_vcf(V600E)))
    page.read_detail("p.Val600Glu")
    for reason in ("whole protein", "alignment depth"):
        assert reason in page.read_text(".context")
        assert reason not in page.read_text(".reasons")


def test_alignment_shows_every_group_of_the_reference(annotate_bytes, open_report, reference):
    text = open_report(annotate_bytes(build_vcf(V600E))).read_detail("p.Val600Glu").text
    assert all(f"{group}: " in text for group in ("Primates", "Mammals", "Homologs"))
    for group in ("Other vertebrates", "Invertebrates"):
        assert (f"{group}: " in text) == reference.proteins.has_orthologs


def test_row_has_clinical_names(annotate_bytes, open_report):
    page = open_report(annotate_bytes(build_vcf(V600E)))
    assert page.read_column("Change") == ["p.Val600Glu"]
    assert page.read_column("HGVSc") == ["c.1799T>A | NM_004333.6, exon 15/18"]
    assert "ENST00000646891.2:c.1799T>A" in page.read_detail("p.Val600Glu").text


def test_listed_transcript_leads(annotate_bytes, open_report, tmp_path):
    annotated_vcf = annotate_bytes(build_vcf(V600E))
    select_entry, other_entry = parse_records(annotated_vcf)[0].entries[:2]
    (path := tmp_path / "transcripts.txt").write_text(other_entry["Feature"])
    for page_vcf, options in (
        (annotated_vcf, {"transcripts": path}),
        (annotate_bytes(build_vcf(V600E), transcripts=path), {}),
    ):
        page = open_report(page_vcf, **options)
        assert page.read_column("Change") == ["p.Val640Glu"]
        assert page.read_column("Score") == [select_entry["MisLens_score"]]
        assert "Residue 640 of 807" in page.read_detail("p.Val640Glu").text


def test_listed_transcript_without_an_entry_is_remarked(annotate_bytes, open_report, tmp_path):
    (path := tmp_path / "transcripts.txt").write_text("ENST00000644969\nNM_000546\n")
    annotated_vcf = annotate_bytes(build_vcf(V600E, "17 7675088 C T"))
    assert not open_report(annotated_vcf, transcripts=path).read_text("#remarks")
    edited_vcf = annotated_vcf.replace(b"|ENST00000644969|", b"|ENST00000000001|")
    remark = open_report(edited_vcf, transcripts=path).read_text("#remarks")
    assert "no entry on a listed transcript for some calls in BRAF." in remark


def test_known_variant_has_its_record_and_mark(annotate_bytes, open_report):
    page = open_report(annotate_bytes(build_vcf("14 23429278 C T", "17 7676154 G C")))
    page.select_option("known", "Same variant")
    assert page.read_column("Known") == ["same variant | ClinVar 14087"]
    detail = page.read_detail("p.Arg403Gln")
    (line,) = [line for line in detail.text.splitlines() if "ClinVar 14087," in line]
    assert all(text in line for text in ("expert panel", "ardiomyopathy", "List of 20"))
    assert page.find_all(".known-mark[title$='residue 403']")


def test_transcripts_that_share_an_id_are_told_apart(annotate_bytes, open_report):
    page = open_report(annotate_bytes(build_vcf("1 248604542 C T", meta=GRCH37)))
    assert "Residue 12 of" in page.read_detail("OR2T7").text


def test_known_file_replaces_the_embedded_list(annotate_bytes, open_report, tmp_path):
    (path := tmp_path / "clinvar.vcf").write_text(CLINVAR_VCF)
    vcf = build_vcf("17 7675088 C T")
    page = open_report(annotate_bytes(vcf), known=path)
    assert page.read_column("Known") == ["same variant | ClinVar 424242"]
    detail_text = page.read_detail("p.Arg175His").text
    assert "expert panel). Conditions: <b>Example syndrome</b>. List of 2031-02-03." in detail_text
    assert len(page.find_all(".known-mark")) == 1

    page = open_report(annotate_bytes(vcf, known=path))
    assert page.read_column("Known") == ["same variant | ClinVar 424242"]
    assert "ClinVar 424242" in page.read_detail("p.Arg175His").text
    assert "--known" in page.read_text("#remarks")


def test_each_sample_has_the_change_that_it_carries(annotate_bytes, open_report):
    page = open_report(annotate_bytes(PRO72_VCF))
    page.enter_text("gene", "17:7676154")
    assert page.read_column("Change") == ["p.Pro72Arg"]
    assert page.read_column("S0") == ["1|1 hom"]
    assert page.read_column("S1")[0].startswith("0|1 het | has p.Pro72Cys (0.")
    page.select_option("sample", "S1")
    assert page.read_column("Change") == ["p.Pro72Cys"]
    assert page.read_column("S0")[0].startswith("1|1 hom | has p.Pro72Arg (0.")
    assert page.read_column("S1") == ["0|1 het"]
    assert "proline to cysteine" in page.read_detail("p.Pro72Cys").text


def test_homozygote_with_a_heterozygous_neighbour_has_both_changes(annotate_bytes, open_report):
    page = open_report(annotate_bytes(build_vcf("17 7676154 G C 1/1", "17 7676155 G A 0/1")))
    page.enter_text("gene", "17:7676154")
    (cell,) = page.read_column("Genotype")
    assert "has p.Pro72Arg" in cell
    assert "and p.Pro72Cys" in cell


@pytest.mark.parametrize(
    ("records", "gene", "score_is_missing", "reason"),
    [
        (["7 92469384 A C 0|1", "7 92469385 G A 0|1"], "PEX1|GATAD1|ERVW-1", True, "a stop codon"),
        (["7 140753335 G T"], "BRAF", True, "its REF is not the transcript's base"),
        (["7 140753335 C T 0/1", f"{V600E} 0/1"], "BRAF", True, "alone the call is not missense"),
        (["MT 11778 G A"], "MT-ND4", False, "calibrated on nuclear genes"),
    ],
)
def test_missing_claim_has_its_reason(
    annotate_bytes, open_report, records, gene, score_is_missing, reason
):
    page = open_report(annotate_bytes(build_vcf(*records)))
    page.select_option("result", "Unscored" if score_is_missing else "Scored, no level")
    (symbol,) = set(page.read_column("Gene"))
    assert symbol in gene.split("|")
    detail_text = page.read_detail(symbol).text
    assert reason in page.read_text(".note")
    assert "phase the calls" not in detail_text


def test_score_without_a_class_is_not_shown_as_neutral(annotate_bytes, open_report):
    page = open_report(annotate_bytes(build_vcf("1 169519049 T C 0/1", meta=GRCH37)))
    assert page.read_column("Score") != ["none"]
    assert not page.find_all(".call .neutral, .call .disease")
    assert "Scored, with no class\n1" in page.read_text("#summary")
    page.read_detail("F5")
    assert "No class or ACMG level" in page.read_text(".note")
    assert "REF is the rare allele" in page.read_text(".note")


def test_user_text_stays_text_and_no_resource_is_fetched(annotate_bytes, open_report):
    vcf = EXAMPLE_TRIO.replace(b"\tS2\n", f"\t{MARKUP}\n".encode())
    vcf = vcf.replace(b"\t.\t.\t.\tGT", f"\t.\t<b>low</b>\tNOTE={MARKUP}\tGT".encode())
    page = open_report(annotate_bytes(vcf), info=["NOTE"])
    page.select_option("sample", MARKUP)
    page.enter_text("gene", f"TP53 {MARKUP}")
    page.driver.refresh()
    page.read_detail("TP53")
    assert set(page.read_column("Filter")) == {"<b>low</b>"}
    assert set(page.read_column("NOTE")) == {MARKUP}
    assert MARKUP in page.read_text("#notice")
    assert page.driver.execute_script(
        "return [window.hit, document.images.length, performance.getEntriesByType('resource')]"
    ) == [None, 0, []]


@skip_without_program("bcftools")
def test_split_bcf_and_empty_vcf_are_reported(annotate_bytes, open_report):
    annotated_vcf = annotate_bytes(EXAMPLE.read_bytes())
    expected = open_report(annotated_vcf).read_column("Change")
    split_bcf = run_bcftools("norm", "-m-", "-Ob", stdin=annotated_vcf)
    assert open_report(split_bcf).read_column("Change") == expected
    assert "0 of 0 alleles" in open_report(annotate_bytes(build_vcf())).read_text("#count")


@pytest.mark.parametrize(
    ("limit_name", "limit", "message"),
    [
        ("MAX_ALLELE_COUNT", 3, "a report is limited to 3 annotated alleles"),
        ("MAX_GENOTYPE_COUNT", 12, "a report of 3 samples is limited to 4 annotated alleles"),
    ],
)
def test_too_many_alleles_are_refused(
    annotate_bytes, tmp_path, monkeypatch, limit_name, limit, message
):
    (source := tmp_path / "in.vcf").write_bytes(annotate_bytes(EXAMPLE_TRIO))
    monkeypatch.setattr(call_set, limit_name, limit)
    with pytest.raises(InputError, match=message):
        mislens.write_report(source, tmp_path / "report.html")
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize(
    ("original", "replacement", "message"),
    [
        (b"##mislens_model=", b"##other=", "run `mislens annotate` first"),
        (b"_model=sha256:", b"_model=sha256:0", "another model or reference"),
        (b"|175|R/H|", b"|176|R/H|", "line {}: the MISLENS fields don't fit"),
        (b"|175|R/H|", b"|99999|R/H|", "line {}: the MISLENS fields don't fit"),
        (b"|175|R/H|", b"|175|", "line {}: the MISLENS fields don't fit"),
    ],
)
def test_inconsistent_annotation_is_rejected(annotate_bytes, original, replacement, message):
    annotated_vcf = annotate_bytes(EXAMPLE_TRIO).replace(original, replacement)
    line_number = annotated_vcf[: annotated_vcf.index(b"\t7675088\t")].count(b"\n") + 1
    result = run_mislens("report", "-", stdin=annotated_vcf)
    assert (result.returncode, result.stdout) == (1, b"")
    assert message.format(line_number) in result.stderr.decode()


@pytest.mark.parametrize("output_name", ["in.vcf", "other"])
@pytest.mark.parametrize("option", ["--model", "--ped", "--known", "--transcripts"])
def test_output_cannot_overwrite_an_input(annotate_bytes, tmp_path, output_name, option):
    source, other = tmp_path / "in.vcf", tmp_path / "other"
    source.write_bytes(annotate_bytes(EXAMPLE_TRIO))
    other.write_bytes(b"data")
    expected = (tmp_path / output_name).read_bytes()
    result = run_mislens("report", source, option, other, "-o", tmp_path / output_name)
    assert result.returncode == 1
    assert b"also an input" in result.stderr
    assert (tmp_path / output_name).read_bytes() == expected
