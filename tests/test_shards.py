"""Sharded runs, with `gather` or the Snakemake workflow, compared with unsharded runs."""

import json
import os
import random
import re
import signal
import subprocess
import time
from itertools import pairwise

import pysam.bcftools
import pytest
from support import (
    EXAMPLE,
    PLUGIN,
    build_vcf,
    compress_bgzf,
    decompress_output,
    run_mislens,
    skip_without_program,
)

from mislens.annotation.gather import gather
from mislens.annotation.run import Options, annotate
from mislens.annotation.shards import compute_shard_regions
from mislens.biology import genome
from mislens.errors import MislensError, OutputError

CONTIGS = ("chr7", "HLA-A*01:01", "chr17", "chrM")


@pytest.fixture(scope="module")
def cohort_vcf(tmp_path_factory, reference):
    """Write a two-sample VCF with same-codon pairs and deletions that span shard boundaries."""
    rng, sites = random.Random(0), {("HLA-A*01:01", 5, "A", "C"), ("chr17", 0, "N", "C")}
    export = run_mislens(
        "export", "--assembly", "GRCh38", "--chr-prefix", "-g", "BRAF,TP53,BRCA1,MT-ND1"
    )
    rows = [line.split("\t") for line in export.stdout.decode().splitlines() if line[0] != "#"]
    sites |= {(contig, int(pos), ref, alt) for contig, pos, ref, alt, *_ in rng.sample(rows, 6000)}
    for shard_count in (3, 7):
        for shard_number in range(2, shard_count + 1):
            contig, start, *_ = compute_shard_regions(
                "", CONTIGS, reference, "GRCh38", shard_number, shard_count
            )[0]
            if start > 1:
                sites |= {(contig, start + offset, "ACGTACGT", "A") for offset in (-3, -1, 0)}
    lines = [
        " ".join(map(str, [*site, *rng.choices(["0|1", "1|0", "1|1", "0|0"], k=2)]))
        for site in sorted(sites, key=lambda site: (CONTIGS.index(site[0]), site[1:]))
    ]
    contig_lines = "\n".join(f"##contig=<ID={contig}>" for contig in CONTIGS)
    path = tmp_path_factory.mktemp("cohort") / "cohort.vcf.gz"
    path.write_bytes(compress_bgzf(build_vcf(*lines, meta=contig_lines)))
    pysam.bcftools.index(str(path))
    return path


def annotate_shards(source, directory, shard_count, suffix=".vcf.gz"):
    """Write each shard and its summary, N.json. Return the paths of the shards."""
    paths = [directory / f"{number}{suffix}" for number in range(1, shard_count + 1)]
    for number, path in enumerate(paths, 1):
        options = Options(shard=f"{number}/{shard_count}")
        annotate(source, path, options, summary_path=directory / f"{number}.json")
    return paths


@pytest.mark.parametrize(("shard_count", "suffix"), [(1, ".vcf.gz"), (7, ".vcf.gz"), (3, ".bcf")])
def test_gathered_shards_equal_unsharded_output(cohort_vcf, tmp_path, shard_count, suffix):
    source = cohort_vcf
    if suffix == ".bcf":
        source = tmp_path / "in.bcf"
        pysam.bcftools.view("-Ob", "-o", str(source), str(cohort_vcf), catch_stdout=False)
        pysam.bcftools.index(str(source))
    unsharded, gathered = tmp_path / f"unsharded{suffix}", tmp_path / f"gathered{suffix}"
    summary = annotate(source, unsharded)
    assert summary.flags["joint_change"] > 100

    shards = annotate_shards(source, tmp_path, shard_count, suffix)
    summary_path = tmp_path / "merged.json"
    gather([*shards[::-1], *tmp_path.glob("*.json")], gathered, summary_path=summary_path)
    assert decompress_output(gathered.read_bytes()) == decompress_output(unsharded.read_bytes())
    assert json.loads(summary_path.read_text()) == summary.as_dict()


@pytest.mark.parametrize("assembly", ["GRCh38", "GRCh37"])
def test_shards_tile_the_genome_and_split_no_transcript(reference, assembly):
    contigs = [*map(str, range(1, 23)), "X", "Y", "MT", "GL000195.1"]
    shards = [
        compute_shard_regions("", contigs, reference, assembly, number, 40)
        for number in range(1, 41)
    ]
    regions = [region for shard in shards for region in shard]
    assert list(dict.fromkeys(region.contig for region in regions)) == contigs
    assert all(shards)
    exons = reference.get_exons(assembly)
    _, exon_position = genome.split_locus(exons.start)
    transcript_index = reference.transcripts.get_transcript_index(exons.first_base // 3)
    for previous, region in pairwise(regions):
        assert region.first == (previous.last + 1 if previous.contig == region.contig else 1)
        contig_mask = (exons.chromosome == contigs.index(region.contig)) & (transcript_index >= 0)
        after_mask = exon_position >= region.first
        transcripts_after = set(transcript_index[contig_mask & after_mask])
        assert transcripts_after.isdisjoint(transcript_index[contig_mask & ~after_mask])


def test_gather_rejects_invalid_shard_sets(cohort_vcf, tmp_path):
    first, second = annotate_shards(cohort_vcf, tmp_path, 2)
    other_model, uncompressed = tmp_path / "other_model.gz", tmp_path / "uncompressed.vcf"
    truncated, recompressed = tmp_path / "truncated.gz", tmp_path / "recompressed.gz"
    annotate(cohort_vcf, other_model, Options(model="paper", shard="2/2"))
    annotate(cohort_vcf, uncompressed, Options(shard="2/2"))
    truncated.write_bytes(second.read_bytes()[:-28])
    recompressed.write_bytes(compress_bgzf(decompress_output(second.read_bytes())))
    for paths, message in [
        ([first], "shard 2 of 2 is missing"),
        ([first, second, first], "shard 1 of 2 is given twice"),
        ([first, other_model], "header or number of shards differs"),
        ([first, cohort_vcf], "not written by"),
        ([first, uncompressed], "just as mislens wrote it"),
        ([first, recompressed], "just as mislens wrote it"),
        ([first, truncated], "cut short"),
        ([first, second, tmp_path / "1.json"], "JSON inputs if and only if --summary"),
    ]:
        with pytest.raises(MislensError, match=message):
            gather(paths, tmp_path / "all.vcf.gz")
    assert not (tmp_path / "all.vcf.gz").exists()
    for shard in ("0/2", "3/2", "1"):
        assert b"is not I/N" in run_mislens("annotate", cohort_vcf, "--shard", shard).stderr


def test_gather_rejects_a_corrupt_shard(cohort_vcf, tmp_path):
    (shard,) = annotate_shards(cohort_vcf, tmp_path, 1)
    data, summary_path = shard.read_bytes(), tmp_path / "1.json"
    block_offsets = [match.start() for match in re.finditer(re.escape(data[:16]), data)]
    middle, next_block = block_offsets[len(block_offsets) // 2 :][:2]
    for corrupt_data, message in [
        (data[: middle + 99] + bytes(9) + data[middle + 108 :], "fails its checksum"),
        (data[:middle] + data[next_block:], r"1\.vcf\.gz, line|a shard is corrupt"),
        (data[: block_offsets[1]] + data[-28:], "a shard is corrupt"),
    ]:
        shard.write_bytes(corrupt_data)
        with pytest.raises(MislensError, match=message):
            gather([shard, summary_path], tmp_path / "all.gz", summary_path=tmp_path / "all.json")
        assert sorted(tmp_path.iterdir()) == [summary_path, shard]


def test_plink_x_and_pseudoautosomal_contigs_are_sharded(tmp_path):
    source = tmp_path / "in.vcf.gz"
    source.write_bytes(compress_bgzf(build_vcf("23 5 N T", "23 99000000 N T", "25 1196852 A C")))
    pysam.bcftools.index(str(source))
    gather(annotate_shards(source, tmp_path, 4), tmp_path / "all.vcf.gz")
    annotate(source, tmp_path / "expected.vcf")
    gathered = decompress_output((tmp_path / "all.vcf.gz").read_bytes())
    assert gathered == (tmp_path / "expected.vcf").read_bytes()


def test_multiqc_sample_name_is_text(tmp_path):
    path = tmp_path / "=<img src=x onerror=alert(1)>_mqc.json"
    annotate(EXAMPLE, os.devnull, summary_path=path)
    assert list(json.loads(path.read_text())["data"]) == [
        "&#x27;=&lt;img src=x onerror=alert(1)&gt;"
    ]


@pytest.mark.parametrize(
    ("summary_name", "message"),
    [
        ("all.vcf.gz", "also another output"),
        ("all.vcf.gz.csi", "also another output"),
        ("1.vcf.gz", "also an input"),
        ("1.json", "also an input"),
    ],
)
def test_gather_summary_overwrites_no_input_or_output(cohort_vcf, tmp_path, summary_name, message):
    inputs = [*annotate_shards(cohort_vcf, tmp_path, 1), tmp_path / "1.json"]
    expected = {path: path.read_bytes() for path in inputs}
    with pytest.raises(OutputError, match=message):
        gather(inputs, tmp_path / "all.vcf.gz", "csi", summary_path=tmp_path / summary_name)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == expected


def build_snakemake_command(*config):
    return [
        "snakemake",
        "-s",
        PLUGIN / "Snakefile",
        "-c1",
        "--rerun-incomplete",
        "--config",
        *config,
    ]


def assert_equals_unsharded_run(source, directory, name):
    """Compare the workflow's outputs for sample `name` with those of `mislens annotate`."""
    expected_vcf, expected_summary = directory / "expected.vcf", directory / f"{name}_mqc.json"
    run_mislens("annotate", source, "-o", expected_vcf, "--summary", expected_summary)
    output_directory = directory / "mislens"
    output = decompress_output((output_directory / f"{name}.vcf.gz").read_bytes())
    assert output == expected_vcf.read_bytes()
    summary = json.loads((output_directory / f"{name}_mqc.json").read_text())
    assert summary == json.loads(expected_summary.read_text())
    assert (output_directory / f"{name}.vcf.gz.csi").exists()


@skip_without_program("snakemake")
def test_killed_workflow_resumes(cohort_vcf, tmp_path):
    command = build_snakemake_command(f"vcfs={cohort_vcf}", "shards=7")
    process = subprocess.Popen(
        command, cwd=tmp_path, start_new_session=True, stderr=subprocess.DEVNULL
    )
    while len(summary_paths := list(tmp_path.glob("mislens/shards/cohort*.json"))) < 3:
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert not (tmp_path / "mislens/cohort.vcf.gz").exists()
    oldest_shard = min(summary_paths, key=lambda path: path.stat().st_mtime).stem
    subprocess.run([*command, "--unlock"], cwd=tmp_path, check=True, capture_output=True)
    log = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stderr
    assert f"output: mislens/shards/{oldest_shard}" not in log
    assert "output: mislens/shards/cohort" in log
    assert_equals_unsharded_run(cohort_vcf, tmp_path, "cohort")


@skip_without_program("snakemake")
def test_workflow_passes_settings_to_shards(cohort_vcf, tmp_path):
    (tmp_path / "genes.txt").write_text("BRAF\n")
    settings = ["shards=2", "genes=[TP53,BRCA1]", "genes_file=genes.txt", "transcripts=all"]
    command = build_snakemake_command(f"vcfs={cohort_vcf}", *settings)
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    options = ["--genes", "TP53,BRCA1", "--genes-file", "genes.txt", "--transcripts", "all"]
    expected = run_mislens("annotate", cohort_vcf, *options, cwd=tmp_path).stdout
    assert decompress_output((tmp_path / "mislens/cohort.vcf.gz").read_bytes()) == expected


@skip_without_program("snakemake")
@skip_without_program("multiqc")
def test_workflow_summaries_appear_in_multiqc(tmp_path):
    calls_by_sample = {"a b": ["7 140753336 A T"], "c.1": ["7 140753336 A T", "17 7675088 C T"]}
    for name, calls in calls_by_sample.items():
        (tmp_path / f"{name}.vcf").write_bytes(build_vcf(*calls))
    command = build_snakemake_command(f"vcfs={tmp_path}/*.vcf")
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert_equals_unsharded_run(tmp_path / "a b.vcf", tmp_path, "a b")

    multiqc_command = ["multiqc", "--strict", "--no-version-check", "--no-ai", "mislens"]
    subprocess.run(multiqc_command, cwd=tmp_path, check=True, capture_output=True)
    assert "Missense alleles by class" in (tmp_path / "multiqc_report.html").read_text()
    multiqc_data = json.loads((tmp_path / "multiqc_data/multiqc_data.json").read_text())
    (table,) = multiqc_data["report_saved_raw_data"].values()
    assert {name: row["disease"] for name, row in table.items()} == {"a b": 1, "c.1": 2}
