"""Tests of gene panels and `mislens coverage`."""

import csv
import io

import numpy as np
import pytest
from support import run_mislens

import mislens
from mislens.biology.bases import STANDARD_CODE
from mislens.biology.genome import LENGTHS, POSITION_MASK
from mislens.coverage.counts import CAUSES
from mislens.errors import InputError
from mislens.known.panels import resolve_genes

PANELAPP = (
    "Entity Name\tEntity type\tGene Symbol\tSources(; separated)\tPhenotypes\tHGNC\n"
    'TP53\tgene\tTP53\tExpert Review Green;NHS GMS\t"Li-Fraumeni, 1;\nsarcoma"\tHGNC:11998\n'
    "HTT_CAG\tstr\tHTT\tExpert Review Green\t\tHGNC:4851\n"
    "ISCA-37390-Loss\tregion\t\tClinGen\t\t\n"
    "HBB\tgene\tHBB\tExpert Review Amber\t\tHGNC:4827\n"
)


@pytest.fixture
def resolve_file(tmp_path, reference):
    def resolve_file(text):
        (path := tmp_path / "genes.csv").write_text(text)
        return resolve_genes([], path, reference).symbols

    return resolve_file


def run_coverage(*arguments):
    result = run_mislens("coverage", *arguments)
    assert result.returncode == 0, result.stderr
    rows = csv.DictReader(io.StringIO(result.stdout.decode()), delimiter="\t")
    return {row["gene"]: row for row in rows}


@pytest.mark.parametrize(
    "text",
    [
        "TP53\nHBB\n",
        "TP53, HBB",
        "tp53 hbb\n",
        "TP53,gene\nHBB,gene\n",
        "# cancer\nTP53  # the first\n\nHBB\nTP53\n",
        'Note,Gene symbol\n"see KRAS, too",TP53\n,HBB\n',
        "Transcript\tGene\nNM_0\tTP53\nNM_1\tHBB\n",
        'My panel;\r\n\r\nGene;Note\r\n"TP53";first one\r\n;\r\nHBB ;\r\n',
        "KRAS and other genes\nGene\nTP53\nHBB\n",
        PANELAPP,
    ],
)
def test_file_layouts_give_the_same_panel(resolve_file, text):
    assert resolve_file(text) == ["TP53", "HBB"]


@pytest.mark.parametrize(
    "name",
    ["prkn", "PARK2", "HGNC:8607", "ENSG00000185345.24", "NM_004562", "ENST00000366898", "O60260"],
)
def test_every_kind_of_name_selects_the_whole_gene(reference, name):
    panel = resolve_genes([name, "PRKN"], None, reference)
    assert panel.symbols == ["PRKN"]
    expected = reference.transcripts.find_isoforms("PRKN", include_incomplete=True)
    assert panel.gene_mask.nonzero()[0].tolist() == sorted(expected)


def test_hgnc_column_resolves_an_ambiguous_symbol(resolve_file):
    with pytest.raises(InputError, match="line 2: 'MLL4' may mean KMT2B or KMT2D"):
        resolve_file("TP53\nMLL4\n")
    assert resolve_file("Symbol\tHGNC\nMLL4\tHGNC:15840\n") == ["KMT2B"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("TP53\n1-Mar\nHBB\nXYZZY\n", "line 2: .* '1-Mar', 'XYZZY'$"),
        ("BRAC2\nTP53\n", "line 1: .* 'BRAC2'; did you mean BRCA2"),
        ("BRAC2 TP53\nHBB\n", "line 1: .* 'BRAC2 TP53'"),
        ("", "no line names a gene"),
        ("Gene\n", "no line names a gene"),
        ("Note,Gene\nfirst,TP53\nsecond\n", "line 3: column 2 names no gene"),
        ("PK\x03\x04", "line 1"),
    ],
)
def test_malformed_file_is_rejected(resolve_file, text, expected):
    with pytest.raises(InputError, match=expected):
        resolve_file(text)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [(["--genes", "TP53,BRAC2"], "'BRAC2'"), (["--genes", ","], "no gene"), ([], "give --genes")],
)
def test_invalid_panel_gives_one_line_and_no_output(tmp_path, arguments, expected):
    result = run_mislens("coverage", *arguments, "-o", tmp_path / "out.tsv")
    (line,) = result.stderr.decode().splitlines()
    assert result.returncode == 1
    assert expected in line
    assert not list(tmp_path.iterdir())


def test_coverage_refuses_to_overwrite_the_panel(tmp_path):
    (path := tmp_path / "genes.txt").write_text("HBB\n")
    assert run_mislens("coverage", "--genes-file", path, "-o", path).returncode == 1
    assert path.read_text() == "HBB\n"


@pytest.mark.parametrize("assembly", ["GRCh38", "GRCh37"])
def test_causes_account_for_every_snv_without_a_level(assembly):
    rows = run_coverage("--genes", "SCN10A,MT-ND4,GPX4,MECP2,SHOX", "--assembly", assembly)
    assert list(rows) == ["SCN10A", "MT-ND4", "GPX4", "MECP2", "SHOX"]
    for row in rows.values():
        assert sum(float(row[name]) for name in ("with_level", *CAUSES)) == pytest.approx(
            1, abs=5e-4
        )
        assert float(row["scored"]) >= float(row["with_class"]) >= float(row["with_level"])
        assert (row["assembly"], row["mislens_version"]) == (assembly, mislens.__version__)
        assert row["model_checksum"].startswith("sha256:")
    assert float(rows["SCN10A"]["exact"]) < 0.9
    assert "give --fasta" in rows["SCN10A"]["note"]
    assert rows["MT-ND4"]["mitochondrial"] == "1.0000"
    assert float(rows["GPX4"]["no_evidence"]) > 0  # selenocysteine
    assert int(rows["SHOX"]["missense_snvs"]) < 9 * 292  # not counted again on Y


def test_snv_count_equals_that_of_export(tmp_path):
    snv_count = mislens.Mislens("GRCh38").export(tmp_path / "snvs.tsv", regions="MT:3307-4262")
    assert run_coverage("MT-ND1")["MT-ND1"]["missense_snvs"] == str(snv_count)


def test_fasta_makes_unknown_codons_exact(tmp_path, reference):
    """Write a chromosome that has SCN10A's exons, with any bases that fit its protein."""
    transcripts = reference.transcripts
    transcript_index = transcripts.find_transcripts("SCN10A")[0]
    codon_by_residue = {residue: codon for codon, residue in STANDARD_CODE.items()}
    cds = "".join(map(codon_by_residue.get, transcripts.get_sequence(transcript_index) + "*"))
    base_index = 3 * transcripts.first_codon[transcript_index] + np.arange(len(cds))
    loci, _ = reference.get_genomic_loci("GRCh38", base_index)
    positions = loci & POSITION_MASK
    assert positions.max() < LENGTHS["GRCh38"][2] / 2  # so that the contig counts as an excerpt
    sequence = np.full(positions.max(), ord("N"), np.uint8)
    sequence[positions - 1] = list(cds.translate(str.maketrans("ACGT", "TGCA")).encode())
    (path := tmp_path / "genome.fa").write_bytes(b">3\n" + sequence.tobytes() + b"\n")
    row = run_coverage("SCN10A", "--fasta", path)["SCN10A"]
    assert (row["fasta"], row["exact"], row["scored"]) == ("yes", "1.0000", "1.0000")
    assert row["ambiguous_codon"] == "0.0000"
