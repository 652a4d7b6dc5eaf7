"""Tests of the report's genotype columns, `--info` and `--ped`."""

from itertools import product

import pytest
from support import GRCH38, V600E, build_vcf, run_bcftools, run_mislens, skip_without_program

import mislens
from mislens.errors import InputError
from mislens.report.pedigree import Member, Trio, read_trios

pytest_plugins = ["report_page"]

PED = "f S0 S1 S2 1 2\nf S1 0 0 1 1\nf S2 0 0 2 1\n"
SAMPLE_NAMES = ["S0", "S1", "S2"]
R175H, P72R, G12V = "17 7675088 C T", "17 7676154 G C", "12 25245350 C A"
G6PD_V68M, CRLF2_F232C = "X 154536002 C T", "X 1196852 A C"  # the latter is pseudoautosomal
INFO_DEFINITIONS = """
##INFO=<ID=AF,Number=A,Type=Float,Description="Frequency">
##INFO=<ID=AD,Number=R,Type=Integer,Description="Depths">
##INFO=<ID=DB,Number=0,Type=Flag,Description="In dbSNP">
##INFO=<ID=CSQ,Number=.,Type=String,Description="VEP. Format: Allele|SYMBOL|Feature|AF|SIFT">"""


@pytest.fixture
def open_family_report(annotate_bytes, open_report, tmp_path):
    def open_family_report(*records, ped=PED, **vcf_options):
        (path := tmp_path / "family.ped").write_text(ped)
        page = open_report(annotate_bytes(build_vcf(*records, **vcf_options)), ped=path)
        page.find_heading("Variant").click()
        return page

    return open_family_report


def set_info(vcf, *info_columns):
    for info in info_columns:
        vcf = vcf.replace(b"\t.\t.\t.\n", f"\t.\t.\t{info}\n".encode(), 1)
    return vcf


def test_every_samples_genotype_is_shown(annotate_bytes, open_report):
    genotypes = "0/1 0/0 ./. 1/. 1 0/. 0/2 1|2"
    page = open_report(annotate_bytes(build_vcf(f"7 140753336 A T,* {genotypes}")))
    assert [page.read_column(f"S{index}")[0] for index in range(8)] == [
        *("0/1 het", "0/0 ref", "./. no call", "1/. half-called"),
        *("1 haploid", "0/. no call", "0/2 other ALT", "1|2 het"),
    ]


@pytest.mark.parametrize(
    ("keys", "values", "expected"),
    [
        ("GT:AD:DP", "1/2:10,5,25:42", "1/2 het | DP 42, AF 0.63"),
        ("GT:AD", "0/2:30,0,10", "0/2 het | DP 40, AF 0.25"),
        ("GT:AD:AF", "0/2:30,0,10:0,0.031", "0/2 het | DP 40, AF 0.031"),
        ("GT:DP:AO", "0/2:50:0,20", "0/2 het | DP 50, AF 0.40"),
        ("GT:DP:RD:AD", "0/2:50:40:10", "0/2 het | DP 50, AF 0.20"),
        ("DP:AU:TU", "40:30,31:10,12", "no GT | DP 40, AF 0.25"),
        ("GT:AD:DP:AF", "0/2:.:nan:inf", "0/2 het"),
        ("GT:AD:DP", "0/2", "0/2 het"),
    ],
)
def test_depth_and_allele_fraction(annotate_bytes, open_report, keys, values, expected):
    page = open_report(annotate_bytes(build_vcf(f"7 140753336 A *,T {values}", keys=keys)))
    assert page.read_column("Genotype") == [expected]


def test_cohort_shows_carriers_and_the_selected_family(open_family_report):
    page = open_family_report(
        f"{V600E} 0/1:31 0/0:32 0/0:33" + " 0/0:9" * 296 + " ./.:0",
        f"{R175H} 0/0:9" + " 1/1:9" * 299,
        keys="GT:DP",
    )
    assert page.read_column("Genotype") == ["S0 0/1 het", "299 carriers"]
    assert "Samples without a call: 1" in page.read_detail("BRAF").text
    page.select_option("sample", "S0")
    columns = [page.read_column(title) for title in (*SAMPLE_NAMES, "Inheritance")]
    assert columns == [["0/1 het | DP 31"], ["0/0 ref | DP 32"], ["0/0 ref | DP 33"], ["de novo"]]
    page.select_option("sample", "S299")
    assert page.read_column("Gene") == ["TP53"]
    page.select_option("genotype", "No call")
    assert page.read_column("Gene") == ["BRAF"]


def test_info_columns_have_each_alleles_value(annotate_bytes, open_report):
    csq = "A|KRAS|ENST0|0.3|other,A|KRAS|ENST00000311936.8|0.3|own%2C1,T|OTHER|ENST1|0.4|any"
    vcf = build_vcf("12 25245350 C A,T", R175H, meta=GRCH38 + INFO_DEFINITIONS)
    vcf = set_info(vcf, f"AF=0.1,2e-05;AD=7,8,9;DB;CSQ={csq}")
    page = open_report(annotate_bytes(vcf), info=["AF,AD", "DB", "CSQ/AF", "SIFT"])
    page.find_heading("Variant").click()
    assert page.read_column("AF") == ["0.1", "2e-05", ""]
    assert page.read_column("AD") == ["8", "9", ""]
    assert page.read_column("DB") == ["yes", "yes", ""]
    assert page.read_column("CSQ/AF") == ["0.3", "0.4", ""]
    assert page.read_column("SIFT") == ["own,1", "any", ""]

    page.enter_text("max-AF", "0.001")
    page.driver.refresh()
    assert page.read_column("Change") == ["p.Gly12Asp", "p.Arg175His"]
    page.enter_text("min-AF", "0")
    assert page.read_column("Change") == ["p.Gly12Asp"]
    page.find_one("#clear").click()
    page.enter_text("text-SIFT", "OWN")
    assert page.read_column("Change") == ["p.Gly12Val"]


def test_unknown_info_key_is_refused(annotate_bytes, tmp_path):
    source = tmp_path / "in.vcf"
    source.write_bytes(annotate_bytes(build_vcf(V600E, meta=GRCH38 + INFO_DEFINITIONS)))
    with pytest.raises(InputError, match=r"'sift' is neither .* similar names are SIFT"):
        mislens.write_report(source, tmp_path / "report.html", info="AF,sift")


@skip_without_program("bcftools")
def test_de_novo_and_recessive_equal_bcftools(annotate_bytes, open_report, tmp_path):
    genotypes = list(product(["0/0", "0/1", "1|0", "1/1", "./.", "0/.", "."], repeat=3))
    vcf = build_vcf(*(f"{V600E} {' '.join(trio)}" for trio in genotypes))
    for index in range(len(genotypes)):
        vcf = vcf.replace(b"\t.\tA\tT", b"\tid%d\tA\tT" % index, 1)
    (ped := tmp_path / "family.ped").write_text(PED)
    rows = open_report(annotate_bytes(vcf), ped=ped).download_rows()
    for mode, expression in {
        "de novo": 'GT[0]="alt" && GT[1]="RR" && GT[2]="RR"',
        "recessive": 'GT[0]="AA" && GT[1]="het" && GT[2]="het"',
    }.items():
        expected = run_bcftools("query", "-i", expression, "-f", "%ID\n", stdin=vcf).decode()
        assert expected
        assert [row["id"] for row in rows if row["inheritance"] == mode] == expected.split()


def test_parent_without_reads_makes_no_de_novo(open_family_report):
    records = f"{V600E} 0/1:30 0/0:0 0/0:30", f"{R175H} 0/1:30 0/0:30 0/0:30"
    assert open_family_report(*records, keys="GT:DP").read_column("Inheritance") == ["", "de novo"]


def test_parent_that_the_vcf_lacks_makes_no_de_novo(open_family_report):
    page = open_family_report(f"{V600E} 0/1 0/0", f"{R175H} 1/1 0/1")
    assert page.read_column("Inheritance") == ["", "recessive"]
    assert "for S0 (one parent, so no de novo)" in page.read_text("#remarks")


@pytest.mark.parametrize(
    ("sex", "record", "expected"),
    [
        (1, f"{G6PD_V68M} 1 0 0/1", "X-linked"),
        (1, f"{G6PD_V68M} 1/1 ./. 0/1", "X-linked"),
        (1, f"{G6PD_V68M} 1/1 1/1 0/1", ""),
        (1, f"{G6PD_V68M} 1 0 0/0", "de novo"),
        (1, f"{G6PD_V68M} 1 0 ./.", ""),
        (2, f"{G6PD_V68M} 0/1 0 0/1", ""),
        (2, f"{G6PD_V68M} 1/1 0 0/1", ""),
        (1, f"{CRLF2_F232C} 1/1 0/1 0/1", "recessive"),
        (1, f"{CRLF2_F232C} 1/1 0/0 0/1", ""),
    ],
)
def test_inheritance_on_x(open_family_report, sex, record, expected):
    page = open_family_report(record, ped=PED.replace("S2 1 2", f"S2 {sex} 2"))
    assert page.read_column("Inheritance") == [expected]


def test_compound_heterozygous_pair_needs_both_parents(open_family_report):
    page = open_family_report(
        f"{V600E} 0/1 0/1 0/0",
        "7 140781602 C G 0/1 0/1 0/0",
        "12 25245350 C A,T 1/2 0/1 0/2",
        f"{R175H} 0/1 0/1 0/0",
        "17 7674220 C T 0/1 0/1 0/1",
        f"{P72R} 0/1 0/0 0/1",
    )
    paternal, maternal = (f"compound heterozygous ({side})" for side in ("paternal", "maternal"))
    assert page.read_column("Inheritance") == ["", "", paternal, maternal, "", paternal, maternal]
    assert "non-missense partner" in page.read_text("#remarks")
    page.select_option("inheritance", "compound heterozygous")
    assert page.read_column("Gene") == ["KRAS", "KRAS", "TP53", "TP53"]
    page.enter_text("score", "0.5")  # p.Pro72Arg fails, which leaves p.Arg175His without a partner
    assert page.read_column("Gene") == ["KRAS", "KRAS"]


def test_each_affected_child_is_named(open_family_report):
    ped = PED + "f S3 S1 S2 2 2\nf S4 S1 S2 2 1\n"
    page = open_family_report(
        f"{V600E} 0/0 0/0 0/0 0/1 0/1", f"{G12V} 1/1 0/1 0/1 1/1 1/1", ped=ped
    )
    assert page.read_column("Inheritance") == ["de novo in S3", "recessive in S0; recessive in S3"]


@pytest.mark.parametrize(
    "text",
    [
        PED,
        "\ufeff" + PED.replace(" ", "\t").replace("\n", "\tA\tG\r\n"),
        "#family id father mother sex phenotype\n\n" + PED,
        "Our trio\nFamily;Sample ID;Father;Mother;Sex;Status\n" + PED.replace(" ", ";"),
        "f,S0,S1,S2,male,affected\nf,S1,,,M,unaffected\nf,S2,,,F,1.0\nf,absent,S1,S2,1,2\n",
    ],
)
def test_ped_spellings(tmp_path, text):
    (path := tmp_path / "family.ped").write_text(text)
    expected = Trio(Member(0, True, True), Member(1, True, False), Member(2, False, False))
    assert read_trios(path, SAMPLE_NAMES) == [expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f S0 S1 S2 1\n", ", line 1: expected 6 columns"),
        ("f S0 S1 S2\nf S1 0 0 1 1\n", ", line 1: expected 6 columns"),
        (PED + "f S3 0 0\n", ", line 4: expected 6 columns"),
        (PED.replace("1 2", "boy 2"), ", line 1: the sex is 'boy'"),
        (PED.replace("1 2", "1 sick"), ", line 1: the phenotype is 'sick'"),
        (PED + "g S0 0 0 1 1\n", ", line 4: 'S0' is already on line 1"),
        (PED.replace("S1 S2", "S2 S1"), ", line 1: the father 'S2' is female on line 3"),
        (PED.replace("S1 S2", "S1 S9"), ", line 1: the mother 'S9' has no line of its own"),
        (PED.replace("S1 S2", "S0 S2"), ", line 1: 'S0' is its own parent"),
        (PED.replace("S1 S2", "S1 S1"), ", line 1: 'S1' is both father and mother"),
        (PED.replace("S1 0 0", "S1 S0 0"), ", line 1: 'S0' is its own ancestor"),
        (PED.replace("S", "T"), ": no child and parent are both samples of the VCF, which has S0,"),
        ("", ": no child and parent"),
    ],
)
def test_malformed_ped_is_refused(tmp_path, text, message):
    (path := tmp_path / "family.ped").write_text(text)
    with pytest.raises(InputError) as error:
        read_trios(path, SAMPLE_NAMES)
    assert str(error.value).startswith(f"{path}{message}")


def test_malformed_ped_gives_one_sentence_and_no_page(annotate_bytes, tmp_path):
    (path := tmp_path / "family.ped").write_text("f S0 S1\n")
    annotated_vcf = annotate_bytes(build_vcf(f"{V600E} 0/1 0/0 0/0"))
    result = run_mislens("report", "-", "--ped", path, stdin=annotated_vcf)
    assert (result.returncode, result.stdout, result.stderr.count(b"\n")) == (1, b"", 1)
    assert b"family.ped, line 1: expected 6 columns" in result.stderr
