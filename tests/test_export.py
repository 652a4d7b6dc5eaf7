"""Test that `mislens export` writes every missense SNV, with the same values as `annotate`."""

import gzip
from collections import defaultdict

import numpy as np
import pysam
import pytest
from support import get_score_fields, parse_records, run_mislens, strip_header

from mislens.biology import genome
from mislens.export import snvs
from mislens.prediction.resources import Resources


def run_export(*arguments, **options):
    """Run `mislens export` with `options` as long options, and return its standard output."""
    option_arguments = (word for key, value in options.items() for word in (f"--{key}", value))
    result = run_mislens("export", *arguments, *option_arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def group_rows_by_allele(data):
    """Parse an exported table into {"CHROM POS REF ALT": [one dict per row]}."""
    lines = data.decode().splitlines()
    column_names, *rows = (line.split("\t") for line in lines if not line.startswith("##"))
    rows_by_allele = defaultdict(list)
    for row in rows:
        rows_by_allele[" ".join(row[:4])].append(dict(zip(column_names, row, strict=True)))
    return rows_by_allele


def format_protein_change(row):
    return f"{row['Protein_position']}:{row['Amino_acids']}"


@pytest.fixture(scope="module")
def expected_changes(toy):
    """Return {allele: {transcript ID: change}} for every missense SNV, by direct translation."""
    loci = {(gene.contig, position) for gene in toy.genes for position in gene.coding}
    return {
        f"{contig} {position} {toy.get_ref_bases(contig, position)} {alt}": changes
        for contig, position in loci
        for alt in "ACGT"
        if (changes := toy.compute_missense_changes(contig, {position: alt}))
    }


def test_table_with_fasta_contains_exactly_the_missense_snvs(toy, expected_changes):
    actual_changes = {
        allele: {row["Feature"]: format_protein_change(row) for row in rows}
        for allele, rows in group_rows_by_allele(
            run_export(**toy.options_with_fasta, transcripts="all")
        ).items()
        if rows[0]["MisLens_flags"] != "no_transcript" and not allele.startswith("Y")
    }
    assert actual_changes == expected_changes


def test_table_without_fasta_includes_every_true_change(toy, expected_changes):
    table = group_rows_by_allele(run_export(**toy.options, transcripts="all"))
    for allele, changes in expected_changes.items():
        actual = {(row["Feature"], format_protein_change(row)) for row in table[allele]}
        assert actual >= set(changes.items())
    assert table["1 28050 A C"][0]["MisLens_flags"] == "no_transcript"
    assert not any(
        "ref_mismatch" in row["MisLens_flags"] for rows in table.values() for row in rows
    )


def test_vcf_records_and_first_table_rows_match_annotate(toy, annotate_bytes):
    sites_vcf = run_export("--format", "vcf", **toy.options)
    assert strip_header(annotate_bytes(sites_vcf, **toy.options)) == strip_header(sites_vcf)
    table = group_rows_by_allele(run_export(**toy.options))
    for rows, record in zip(table.values(), parse_records(sites_vcf), strict=True):
        top_entry = record.top_entry
        expected = get_score_fields(top_entry) if top_entry else {"MisLens_flags": "no_transcript"}
        assert get_score_fields(rows[0]) == expected


def test_genes_and_regions_are_sorted_and_indexed(tmp_path):
    path = tmp_path / "t.tsv.gz"
    run_export("--genes", "tp53,HBB", "-r", "chr7:140753335-140753336", "-o", path, assembly="hg38")
    with pysam.TabixFile(str(path)) as table:
        assert table.contigs == ["7", "11", "17"]
        assert {line.split("\t")[9] for line in table.fetch("7")} == {"V/A", "V/E", "V/G"}
        assert {line.split("\t")[4] for line in table.fetch("17")} == {"TP53"}


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("s.tsv.gz", {"seq_col": 0, "start_col": 1, "end_col": 1}),
        ("s.vcf.gz", {"preset": "vcf"}),
    ],
)
def test_index_answers_queries_as_the_index_of_htslib_does(tmp_path, name, settings):
    path, expected_index_path = tmp_path / name, str(tmp_path / "expected.tbi")
    run_export("-g", "BRAF,BRCA1,TP53,MT-ND1", "-o", path, assembly="GRCh38")
    pysam.tabix_index(str(path), index=expected_index_path, **settings)
    with (
        pysam.TabixFile(str(path)) as actual,
        pysam.TabixFile(str(path), index=expected_index_path) as expected,
    ):
        assert actual.contigs == expected.contigs == ["7", "17", "MT"]
        for contig in expected.contigs:
            lines = list(expected.fetch(contig))
            assert list(actual.fetch(contig)) == lines
            positions = {int(line.split("\t", 2)[1]) for line in lines}
            for window_index in {position >> 14 for position in positions}:
                for offset in (-8192, 0, 8192):
                    start = max((window_index << 14) + offset, 0)
                    region = (contig, start, start + 16384)
                    assert list(actual.fetch(*region)) == list(expected.fetch(*region))


def test_output_is_independent_of_the_thread_count():
    single_threaded = run_export("-g", "HBB", threads=1, assembly="GRCh38")
    assert single_threaded == run_export("-g", "HBB", assembly="GRCh38")


def test_vcf_with_chr_prefix_uses_chrm_and_is_indexed(tmp_path):
    path = tmp_path / "s.vcf.gz"
    run_export("-g", "MT-ND1", "--chr-prefix", "-o", path, assembly="GRCh37")
    assert strip_header(gzip.decompress(path.read_bytes())).startswith(b"chrM\t3310\t")
    assert (tmp_path / "s.vcf.gz.tbi").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-g TP53", "give --assembly"),
        ("-g TP53,NOSUCH --assembly GRCh38", "NOSUCH"),
        ("-r 1:1-100 --assembly GRCh38", "no coding exon"),
        ("-r contig7 --assembly GRCh38", "not a human chromosome"),
    ],
)
def test_invalid_request_writes_no_output(tmp_path, arguments, message):
    result = run_mislens("export", *arguments.split(), "-o", tmp_path / "t.tsv.gz")
    assert (result.returncode, list(tmp_path.iterdir())) == (1, [])
    assert message in result.stderr.decode()


@pytest.mark.parametrize("option", ["--genes-file", "--transcripts", "-R"])
def test_input_is_never_overwritten(tmp_path, option):
    (path := tmp_path / "list.txt").write_text(text := "ENST00000335295 1 2\n")
    result = run_mislens("export", "--assembly", "GRCh38", option, path, "-o", path)
    assert (result.returncode, path.read_text()) == (1, text)
    assert b"also an input" in result.stderr


def test_loci_with_unknown_bases_are_split_into_batches():
    mapper = Resources("GRCh38").create_mapper("GRCh38")
    # No base outside the coding exons is known.
    loci = genome.encode_locus(1, np.arange(1, 16_001))
    batches = snvs.list_snv_batches(loci, mapper)
    assert max(len(batch.locus) for batch in batches) <= 2 * len(loci)
    assert np.concatenate([batch.locus for batch in batches]).tolist() == loci.repeat(12).tolist()
