"""Tests of the plugin in real VEP, skipped unless `vep` is on PATH.

The cache-mode tests also need a GRCh38 cache that covers APP. VEP locates it through the
environment variables VEP_DIR_CACHE and VEP_CACHE_VERSION.
"""

import json
import re
import subprocess

import pysam
import pytest
from support import (
    PLUGIN,
    build_vcf,
    get_score_fields,
    parse_records,
    run_mislens,
    skip_without_program,
    skip_without_vep_cache,
    strip_header,
)
from toy import spans

pytestmark = skip_without_program("vep")


def run_vep(input_path, *options):
    """Run VEP, and return its output, which it writes to "out" beside `input_path`."""
    base_options = "--no_stats --no_check_variants_order --allele_number --force_overwrite".split()
    output_path = input_path.with_name("out")
    path_options = ["--dir_plugins", PLUGIN, "-i", input_path, "--format", "vcf", "-o", output_path]
    subprocess.run(["vep", *base_options, *path_options, *options], check=True, capture_output=True)
    return output_path.read_text()


def parse_csq_entries(vcf_text):
    """Return a list of CSQ entries per record."""
    names = re.search(r'ID=CSQ,.*Format: ([^"]+)', vcf_text)[1].split("|")
    return [
        [dict(zip(names, entry.split("|"), strict=True)) for entry in csq.split(",")]
        for csq in re.findall(r"(?m)^[^#].*CSQ=([^;\s]+)", vcf_text)
    ]


@pytest.fixture(scope="module")
def gff_options(toy, tmp_path_factory):
    """Write a GFF of the toy genes, and return VEP's options for it.

    NM_1 duplicates one gene under a RefSeq ID, and NM_2 is that gene in another reading frame.
    """
    duplicated_gene = toy.genes[5]
    transcripts = [
        *((gene.transcript, gene) for gene in toy.genes),
        ("NM_1.1", duplicated_gene),
        ("NM_2.1", duplicated_gene._replace(coding=duplicated_gene.coding[1:-2])),
    ]
    rows = []
    for name, gene in transcripts:
        gene_span, strand = (min(gene.coding), max(gene.coding)), "+" if gene.strand > 0 else "-"
        features = [
            ("gene", gene_span, f"ID=g{name}"),
            ("mRNA", gene_span, f"ID={name};Parent=g{name};biotype=protein_coding"),
            *(
                (feature_type, span, f"Parent={name}")
                for feature_type in ("exon", "CDS")
                for span in spans(gene.coding)
            ),
        ]
        rows += [
            (gene.contig, "toy", feature_type, *span, ".", strand, 0, attributes)
            for feature_type, span, attributes in features
        ]
    rows.sort(key=lambda row: (row[0], row[3]))
    path = tmp_path_factory.mktemp("gff") / "toy.gff"
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    compressed_path = pysam.tabix_index(str(path), preset="gff")
    return [
        "--gff",
        compressed_path,
        "--fasta",
        toy.options_with_fasta["fasta"],
        "--assembly",
        "GRCh38",
    ]


@pytest.fixture(scope="module")
def toy_vcf(toy, tmp_path_factory):
    """Write SNVs, two-base substitutions, and padded SNVs that share a record with a deletion."""
    records = []
    for position in sorted(locus for gene in toy.genes[5:8] for locus in gene.coding[3:-3]):
        ref, padded_ref = toy.get_ref_bases("1", position), toy.get_ref_bases("1", position - 1, 2)
        alts = "ACGT".replace(ref, "")
        suffix = toy.get_ref_bases("1", position + 1, 2)
        records += [
            f"1 {position - 1} {padded_ref} {padded_ref[0]},{padded_ref[0]}{alts[0]}",
            f"1 {position} {ref} {','.join(alts)}",
            f"1 {position} {ref}{suffix} {ref},{alts[1]}{suffix}",
        ]
        if any({position, position + 1} <= set(gene.coding) for gene in toy.genes):
            second_alt = "C" if toy.get_ref_bases("1", position + 1) == "A" else "A"
            records.append(
                f"1 {position} {toy.get_ref_bases('1', position, 2)} {alts[0]}{second_alt}"
            )
    path = tmp_path_factory.mktemp("calls") / "calls.vcf"
    path.write_bytes(build_vcf(*records, meta=""))
    return path


@pytest.mark.parametrize("options", [[], ["--fork", "2", "--buffer_size", "400"], ["--minimal"]])
def test_gff_mode_matches_annotate(toy, gff_options, toy_vcf, annotate_bytes, options):
    plugin = f"MisLens,reference={toy.options['reference']}"
    vep_output = run_vep(toy_vcf, *gff_options, "--vcf", "--plugin", plugin, *options)
    records = parse_records(annotate_bytes(toy_vcf.read_bytes(), **toy.options_with_fasta))
    missense_counts = dict.fromkeys(["ENST", "NM_1", "NM_2"], 0)
    for csq_entries, record in zip(parse_csq_entries(vep_output), records, strict=True):
        for csq_entry in csq_entries:
            if "missense_variant" not in csq_entry["Consequence"]:
                assert not get_score_fields(csq_entry)
                continue
            id_prefix = csq_entry["Feature"][:4]
            missense_counts[id_prefix] += 1
            if id_prefix == "NM_2":
                expected = [{"MisLens_flags": "no_transcript"}]
            else:
                expected = [
                    get_score_fields(entry)
                    for entry in record.entries
                    if entry["ALLELE_NUM"] == csq_entry["ALLELE_NUM"]
                ]
            assert [get_score_fields(csq_entry)] == expected
    assert min(missense_counts.values()) > 100


def list_csq_entries(vcf_text):
    return [entry for entries in parse_csq_entries(vcf_text) for entry in entries]


def test_scores_agree_in_vcf_tab_json_and_filter_vep(toy, gff_options, toy_vcf):
    options = [*gff_options, "--plugin", f"MisLens,reference={toy.options['reference']}"]
    entries = list_csq_entries(run_vep(toy_vcf, *options, "--vcf"))
    scores = sorted(float(entry["MisLens_score"]) for entry in entries if entry["MisLens_score"])
    threshold = scores[len(scores) // 2]
    filter_options = ["--filter", f"MisLens_score > {threshold}", "--only_matched"]
    filtered_vcf = subprocess.check_output(
        ["filter_vep", "-i", toy_vcf.with_name("out"), *filter_options], text=True
    )
    filtered_scores = [float(entry["MisLens_score"]) for entry in list_csq_entries(filtered_vcf)]
    assert sorted(filtered_scores) == [score for score in scores if score > threshold]

    lines = run_vep(toy_vcf, *options, "--tab").splitlines()
    column_names, *rows = (line.split("\t") for line in lines if not line.startswith("##"))
    cells = (row[column_names.index("MisLens_score")] for row in rows)
    assert sorted(float(cell) for cell in cells if cell != "-") == scores

    records = map(json.loads, run_vep(toy_vcf, *options, "--json").splitlines())
    entries = [entry for record in records for entry in record["transcript_consequences"]]
    assert sorted(entry["mislens_score"] for entry in entries if "mislens_score" in entry) == scores


def test_missing_command_fails_vep(gff_options, toy_vcf):
    with pytest.raises(subprocess.CalledProcessError) as error_info:
        run_vep(toy_vcf, *gff_options, "--plugin", "MisLens,command=/nowhere")
    assert b"can't run /nowhere" in error_info.value.stderr


@skip_without_vep_cache
@pytest.mark.parametrize("options", [[], ["--fork", "2"]])
def test_cache_mode_matches_export_with_server_and_table(tmp_path, options):
    export_options = ["--assembly", "GRCh38", "-r", "21:25891700-25897700"]
    run_mislens("export", *export_options, "-o", tmp_path / "table.tsv.gz")
    exported_vcf = run_mislens("export", *export_options, "--format", "vcf").stdout
    input_path = tmp_path / "in.vcf"
    input_path.write_bytes(exported_vcf)
    server_output, table_output = (
        run_vep(input_path, "--offline", "--vcf", "--plugin", plugin, *options)
        for plugin in ("MisLens", f"MisLens,file={tmp_path}/table.tsv.gz")
    )
    assert strip_header(server_output.encode()) == strip_header(table_output.encode())
    for csq_entries, record in zip(
        parse_csq_entries(server_output), parse_records(exported_vcf), strict=True
    ):
        app_entries = [entry for entry in csq_entries if entry["Feature"] == "ENST00000346798"]
        expected = list(map(get_score_fields, record.entries))
        assert list(map(get_score_fields, app_entries)) == expected
        assert all(
            get_score_fields(entry) for entry in csq_entries if "missense" in entry["Consequence"]
        )


@skip_without_vep_cache
def test_minimal_gives_the_same_fields(tmp_path):
    input_path = tmp_path / "in.vcf"
    input_path.write_bytes(build_vcf("21 25891733 CAT C,GAT", "21 25891733 CAT CAG,GAT", meta=""))

    def list_app_fields(*options):
        output = run_vep(input_path, "--offline", "--vcf", "--plugin", "MisLens", *options)
        return {
            (record_index, entry["ALLELE_NUM"]): get_score_fields(entry)
            for record_index, entries in enumerate(parse_csq_entries(output))
            for entry in entries
            if entry["Feature"] == "ENST00000346798" and "missense" in entry["Consequence"]
        }

    expected = list_app_fields()
    assert ["MisLens_score" in fields for fields in expected.values()] == [True] * 3
    assert list_app_fields("--minimal") == expected
