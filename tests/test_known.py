"""Tests of known pathogenic variants, `--known`, previous symbols and rsIDs."""

import gzip
import json
import shutil

import pytest
from support import GRCH37, GRCH38, V600E, compress_bgzf, run_mislens

import mislens
from mislens.builder.known_tables import SOURCE_NAMES, build_known_tables
from mislens.errors import InputError
from mislens.known.clinvar import read_clinvar
from mislens.known.rsids import find_rsid
from mislens.known.store import KNOWN_DIRECTORY
from mislens.known.symbols import find_current_symbols
from mislens.known.table import load_known_table
from mislens.known.variants import KnownVariants
from mislens.reference.store import ReferenceStore

STATUS = "CLNREVSTAT=criteria_provided,_multiple_submitters,_no_conflicts"
PATHOGENIC = f"{STATUS};CLNSIG=Pathogenic"


def build_clinvar(*records, assembly="GRCh38"):
    """Return a ClinVar VCF. Each record is "CHROM POS ID REF ALT INFO"."""
    lines = [
        "##fileformat=VCFv4.1",
        "##fileDate=2026-03-01",
        f"##reference={assembly}",
        '##ID=<Description="ClinVar Variation ID">',
        '##INFO=<ID=CLNSIG,Number=.,Type=String,Description="Germline classification">',
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO",
    ]
    lines += ["\t".join([*fields[:5], ".", ".", fields[5]]) for fields in map(str.split, records)]
    return "".join(line + "\n" for line in lines).encode()


@pytest.fixture
def write_clinvar(tmp_path):
    def write_clinvar(*records, **options):
        path = tmp_path / "clinvar.vcf.gz"
        path.write_bytes(compress_bgzf(build_clinvar(*records, **options)))
        return path

    return write_clinvar


@pytest.fixture
def annotate_known(annotate_lines):
    def annotate_known(*lines, **options):
        records = annotate_lines(*lines, **options)
        return [record.info.get("MISLENS_KNOWN", "") for record in records]

    return annotate_known


@pytest.mark.parametrize(
    ("line", "meta"), [("14 23429278 C T", GRCH38), ("14 23898487 C T", GRCH37)]
)
def test_embedded_lists_match_on_both_assemblies(annotate_known, line, meta):
    (known,) = annotate_known(line, meta=meta)
    matches = known.split("&")
    assert matches[:2] == ["same_variant:ClinVar:14087", "same_variant:UniProt:VAR_004574"]
    assert "same_residue:ClinVar:14102" in matches
    assert len(set(matches)) == len(matches)


@pytest.mark.parametrize(
    ("known_line", "assembly"),
    [("7 140753336 1 A T", "GRCh38"), ("chr7 140453136 1 A T", "GRCh37")],
)
@pytest.mark.parametrize(("position", "meta"), [(140753336, GRCH38), (140453136, GRCH37)])
def test_relations_hold_across_assemblies(
    annotate_known, write_clinvar, known_line, assembly, position, meta
):
    path = write_clinvar(f"{known_line} {PATHOGENIC}", assembly=assembly)
    lines = [
        f"7 {position - 1} CA TT",  # GTG>GAA, also V600E
        f"7 {position - 1} CAC CTC",  # V600E with padding
        f"7 {position} A T",
        f"7 {position} A G",  # V600A
        f"7 {position + 3} G A",  # T599I
    ]
    assert [annotate_known(line, meta=meta, known=path)[0] for line in lines] == [
        "same_change:ClinVar:1",
        "same_variant:ClinVar:1",
        "same_variant:ClinVar:1",
        "same_residue:ClinVar:1",
        "",
    ]


def test_protein_name_is_the_same_variant_only_if_one_snv_gives_it(write_clinvar):
    # BRAF G469R is GGA>AGA or GGA>CGA.
    path = write_clinvar(f"7 140753336 1 A T {PATHOGENIC}", f"7 140781603 2 C T {PATHOGENIC}")
    results = mislens.Mislens("GRCh38", known=path).score(
        ["BRAF:V600E", "BRAF:V600K", "BRAF:G469R", "7-140781603-C-T", "7-140781603-C-G"]
    )
    assert [result.known for result in results] == [
        "same_variant:ClinVar:1",
        "same_residue:ClinVar:1",
        "same_change:ClinVar:2",
        "same_variant:ClinVar:2",
        "same_change:ClinVar:2",
    ]


def test_known_variants_change_no_other_field(annotate_lines, write_clinvar):
    (embedded,), (empty,) = annotate_lines(V600E), annotate_lines(V600E, known=write_clinvar())
    assert "same_variant:ClinVar:13961" in embedded.info["MISLENS_KNOWN"]
    assert "MISLENS_KNOWN" not in empty.info
    assert empty.entries == [entry | {"MisLens_known": ""} for entry in embedded.entries]


def test_stop_gain_and_multi_residue_change_are_no_evidence_for_the_residue(
    annotate_known, write_clinvar
):
    path = write_clinvar(
        f"7 140753336 1 ACT TCC {PATHOGENIC}",  # T599= and V600E
        f"7 140753334 2 TCA CCT {PATHOGENIC}",  # V600E and K601E
        f"7 140781603 3 C A {PATHOGENIC}",  # G469*
    )
    lines = ["7 140753336 A G", "7 140753334 TCA CCT", "7 140781603 C T"]
    assert [annotate_known(line, known=path)[0] for line in lines] == [
        "same_residue:ClinVar:1",
        "same_variant:ClinVar:2&same_change:ClinVar:1",
        "",
    ]


def test_reversion_of_a_known_variant_does_not_match(annotate_known):
    assert annotate_known("1 169519049 T C", meta=GRCH37) == [""]


def test_pseudoautosomal_record_on_x_and_y_is_listed_once(annotate_known, write_clinvar):
    path = write_clinvar(*(f"{contig} 640842 5 G C {PATHOGENIC}" for contig in "XY"))
    assert annotate_known("X 640842 G C", known=path) == ["same_variant:ClinVar:5"]


@pytest.mark.parametrize(
    ("info", "is_expected"),
    [
        ("CLNSIG=Likely_pathogenic", True),
        ("CLNSIG=Pathogenic/Likely_pathogenic/Pathogenic,_low_penetrance", True),
        ("CLNSIG=Pathogenic|drug_response|other", True),
        ("CLNSIG=Pathogenic,_risk_factor", True),
        (f"{PATHOGENIC};MC=SO:0001583|missense_variant,SO:0001627|intron_variant", True),
        (f"{PATHOGENIC};MC=SO:0001627|intron_variant", False),
        ("CLNSIG=Conflicting_classifications_of_pathogenicity;CLNSIGCONF=Pathogenic(9)", False),
        ("CLNSIG=Pathogenic;CLNREVSTAT=criteria_provided,_conflicting_classifications", False),
        ("CLNSIG=Pathogenic/Likely_benign", False),
        ("CLNSIG=Likely_risk_allele", False),
        ("CLNSIG=Benign;CLNSIGINCL=424742:Pathogenic", False),
        ("CLNSIG=Benign;OLD_CLNSIG=Pathogenic", False),
        ("ONC=Oncogenic;SCI=Tier_I_-_Strong", False),
    ],
)
def test_only_unconflicted_pathogenic_records_are_read(write_clinvar, info, is_expected):
    clinvar = read_clinvar(write_clinvar(f"7 140753336 1 A T {info}"))
    assert len(clinvar.records) == is_expected


def test_records_that_are_no_substitution_are_skipped(write_clinvar):
    alleles = ["A .", "A AT", "AC A", "A A", "A N"]
    path = write_clinvar(*(f"7 140753336 1 {pair} {PATHOGENIC}" for pair in alleles))
    assert read_clinvar(path).records == []


def test_record_has_decoded_details_and_a_safe_id(reference, write_clinvar):
    conditions = "CLNDN=Noonan_syndrome,_type_7|not_provided|Café%3Bau%09lait"
    path = write_clinvar(
        f"7 140753336 a;b|c A T {PATHOGENIC};{conditions}", f"NT_187633.1 5 2 A T {PATHOGENIC}"
    )
    known = KnownVariants(reference, path)
    variants = known.list_protein_variants(reference.transcripts.find_transcripts("BRAF")[0])
    assert variants.position.tolist() == [600]
    record = known.get_record(variants.variant_index[0])
    assert (record.id, record.url, record.date) == ("a_b_c", "", "2026-03-01")
    assert record.review_status == "criteria provided, multiple submitters, no conflicts"
    assert record.conditions == ("Noonan syndrome, type 7", "Café;au lait")
    assert record.format_protein_change(600) == "p.Val600Glu"


VALID = build_clinvar(f"7 140753336 1 A T {PATHOGENIC}")


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"", "empty"),
        (b"#AlleleID\tType\tName\n", "not a VCF"),
        (VALID.replace(b"CLNSIG", b"OTHER"), "no INFO field CLNSIG"),
        (VALID.replace(b"140753336", b"x"), "line 7"),
        (VALID.replace(b"\tA\tT\t", b"\tA\tT,G\t"), "line 7: a ClinVar record has one ALT"),
        (VALID.replace(b"\tA\tT\t", b"\t?\tT\t"), "line 7: REF"),
        (VALID + b"7\t5\n", "line 8"),
        (VALID.replace(b"GRCh38", b"NCBI36"), "neither GRCh37 nor GRCh38"),
        (compress_bgzf(VALID)[:-40], "cut short|truncated"),
    ],
)
def test_malformed_file_is_rejected(tmp_path, reference, data, expected):
    (path := tmp_path / "clinvar.vcf").write_bytes(data)
    with pytest.raises(InputError, match=f"clinvar.vcf.*({expected})"):
        KnownVariants(reference, path)


def test_header_that_names_the_wrong_assembly_is_rejected(reference, write_clinvar):
    rows = (
        line.split("\t")
        for line in (KNOWN_DIRECTORY / "rsid_alleles.tsv").read_text().splitlines()[1:200]
    )
    records = [
        f"{contig} {pos} {rsid} {ref} {alt} {PATHOGENIC}" for rsid, contig, pos, ref, alt in rows
    ]
    with pytest.raises(InputError, match="REF bases are those of GRCh38"):
        KnownVariants(reference, write_clinvar(*records, assembly="GRCh37"))


def test_file_checksum_is_recorded(write_clinvar):
    def get_checksum(*arguments):
        output = run_mislens("explain", "BRAF:V600E", "--json", *arguments).stdout
        return json.loads(output)["known_checksum"]

    assert get_checksum() != get_checksum("--known", write_clinvar())


def test_previous_symbols_take_precedence_and_current_symbols_are_not_redirected():
    assert find_current_symbols("park2") == ["PRKN"]
    assert find_current_symbols("HER2") == ["ERBB2"]
    assert find_current_symbols("MLL4") == ["KMT2B", "KMT2D"]
    assert find_current_symbols("HTT") == []  # also an alias of SLC6A4
    assert find_current_symbols("no such gene") == []


def test_rsid_gives_alleles_and_protein_changes():
    alleles, changes = find_rsid("RS113488022")
    assert ("7", 140753336, "A", "T") in alleles
    assert changes == [("P15056", 600, "V", "E")]
    assert find_rsid("rs11348802") == ([], [])


def test_builder_places_both_sources_on_both_assemblies(tmp_path, reference):
    sources = [
        build_clinvar(f"7 140753336 1 A T {PATHOGENIC};RS=7"),
        b"uniprot\tid\tchange\tcategory\trsid\n"
        b"P15056\tVAR_1\tp.Val600Asp\tLP/P\t\n"
        b"P15056\tVAR_2\tp.Ala600Asp\tLP/P\t\n"  # not the residue at 600
        b"P15056\tVAR_3\tp.Val600Ala\tLB/B\trs7\n",
        b"hgnc_id\tsymbol\tprev_symbol\talias_symbol\tensembl_gene_id\n"
        b"HGNC:1\tNEW\tOld\tA|OLD\tENSG1\n",
    ]
    for name, data in zip(SOURCE_NAMES, sources, strict=True):
        (tmp_path / name).write_bytes(gzip.compress(data))
    build_known_tables(tmp_path, tmp_path / "known", reference, "2025-01-01")
    store = ReferenceStore(tmp_path / "known")
    table = load_known_table(store)
    assert table.ids.tolist() == [b"1", b"VAR_1"]
    assert table.dates == {"ClinVar": "2026-03-01", "UniProt": "2025-01-01"}
    for assembly, position in (("GRCh38", 140753336), ("GRCh37", 140453136)):
        assert (table.get_index(assembly).keys >> 1 & 0xFFFFFFFF).tolist() == [position] * 2
    assert store.read_table_lines("symbols") == ["A\t\tNEW", "OLD\tNEW\tNEW"]
    assert store.read_table_lines("rsid_changes") == ["7\tP15056\t600\tV\tA"]


def test_damaged_table_is_rejected(tmp_path):
    directory = shutil.copytree(KNOWN_DIRECTORY, tmp_path / "known")
    data = (directory / "ids.npy").read_bytes()
    (directory / "ids.npy").write_bytes(data.replace(b"14087", b"14088"))
    with pytest.raises(InputError, match="damaged"):
        load_known_table(ReferenceStore(directory))
