"""Test that indexes are compared with their files, and are replaced together with an output."""

import gzip
import os
import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pysam
import pysam.bcftools
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    EXAMPLE,
    GRCH38,
    MISLENS,
    V600E,
    build_vcf,
    compress_bgzf,
    decompress_output,
    run_mislens,
    strip_annotations,
    strip_header,
)

from mislens.annotation.gather import gather
from mislens.annotation.run import Options, annotate
from mislens.biology import bases, genome
from mislens.errors import InputError, OutputError
from mislens.mapping.genome_fasta import GenomeFasta
from mislens.vcf import bgzf

CONTIG_LINES = f"{GRCH38}\n##contig=<ID=8>\n##contig=<ID=9>"
RECORDS = [f"{contig} {position} N T" for contig in "78" for position in range(9, 3_000_000, 997)]
END_LINES = (
    '##INFO=<ID=END,Number=1,Type=Integer,Description="">\n##ALT=<ID=NON_REF,Description="">'
)


def write_variants(path, data, block_size=5000):
    """Write VCF text as BGZF, or as BCF if `path` ends in .bcf."""
    if path.suffix == ".bcf":
        text_path = path.with_suffix(".txt")
        text_path.write_bytes(data)
        pysam.bcftools.view(
            "--no-version", "-Ou", "-o", str(path), str(text_path), catch_stdout=False
        )
        data = decompress_output(path.read_bytes())
    path.write_bytes(compress_bgzf(data, block_size))
    return path


def write_indexed(path, data, kind="csi"):
    pysam.bcftools.index(f"--{kind}", str(write_variants(path, data)))
    return path


@pytest.mark.parametrize(("name", "kind"), [("a.gz", "csi"), ("a.gz", "tbi"), ("a.bcf", "csi")])
@pytest.mark.parametrize(
    "records",
    [
        [*RECORDS, "9 5 N T"],
        [*RECORDS, "8 4000000 N T"],
        ["7 1 N T", *RECORDS],
        RECORDS[:-1],
        RECORDS[:100] + RECORDS[101:],
        [],
    ],
    ids=["new-contig", "appended", "prepended", "truncated", "deleted", "emptied"],
)
def test_stale_index_is_rejected_even_if_it_is_newer(tmp_path, name, kind, records):
    source = write_indexed(tmp_path / name, build_vcf(*RECORDS, meta=CONTIG_LINES), kind)
    write_variants(source, build_vcf(*records, meta=CONTIG_LINES))
    os.utime(source, (0, 0))
    for options in (Options(regions="7:1-10"), Options(shard="1/2")):
        with pytest.raises(InputError, match="index is out of date"):
            annotate(source, tmp_path / "out.vcf", options)


def test_blocks_appended_after_the_eof_marker_make_an_index_stale(tmp_path):
    for records in (RECORDS, []):
        source = write_indexed(tmp_path / f"{len(records)}.gz", build_vcf(*records))
        with source.open("ab") as file:
            file.write(compress_bgzf(strip_header(build_vcf("9 5 N T"))))
        with pytest.raises(InputError, match="index is out of date"):
            annotate(source, tmp_path / "out.vcf", Options(shard="2/2"))


@pytest.mark.parametrize("record", ["8 140753336 A T", "7 140953336 A T"])
def test_edit_that_keeps_the_file_size_makes_an_index_stale(tmp_path, record):
    source = tmp_path / "in.vcf.gz"
    source.write_bytes(bgzf.compress_blocks(build_vcf(V600E), 0) + bgzf.EOF_MARKER)
    pysam.bcftools.index(str(source))
    size = source.stat().st_size
    source.write_bytes(bgzf.compress_blocks(build_vcf(record), 0) + bgzf.EOF_MARKER)
    assert source.stat().st_size == size
    with pytest.raises(InputError, match="index is out of date"):
        annotate(source, tmp_path / "out.vcf", Options(regions="8,7:140953336"))


def test_valid_index_is_used_even_if_it_is_older_or_beside_a_stale_one(tmp_path):
    source = write_indexed(tmp_path / "in.vcf.gz", build_vcf(V600E))
    write_indexed(source, build_vcf(*RECORDS), "tbi")
    os.utime(f"{source}.tbi", (0, 0))
    assert annotate(source, tmp_path / "out.vcf", Options(regions="8")).records == len(RECORDS) // 2


@pytest.mark.parametrize("data", [b"", b"text", gzip.compress(b"CSI\1" + b"\xff" * 99)])
def test_corrupt_index_is_rejected(tmp_path, data):
    source = write_variants(tmp_path / "in.vcf.gz", build_vcf(V600E))
    Path(f"{source}.csi").write_bytes(data)
    with pytest.raises(InputError, match=r"\.csi: the index is out of date or corrupt"):
        annotate(source, tmp_path / "out.vcf", Options(regions="7"))


@pytest.fixture(scope="module", params=["in.vcf.gz", "in.bcf"])
def gvcf(request, tmp_path_factory):
    """Write an indexed gVCF. Return its path, and each record's POS, last position and line."""
    rng, position, records = random.Random(0), 140_000_000, [(0, 1, "N\t<NON_REF>\t.\t.\t.")]
    for _ in range(3000):
        position += rng.randint(1, 500)
        end = position + rng.choice([0, 5, 300, 70_000])
        records += rng.choices(
            [
                (position, end, f"N\t<NON_REF>\t.\t.\tEND={end}"),
                (position, position, "N\tT,<NON_REF>\t.\t.\t."),
                (position, position + 3, "NNNN\tN\t.\t.\t."),
            ]
        )
    records = [(first, last, f"7\t{first}\t.\t{rest}\n".encode()) for first, last, rest in records]
    data = build_vcf(meta=f"{GRCH38}\n{END_LINES}") + b"".join(line for *_, line in records)
    return write_indexed(tmp_path_factory.mktemp("gvcf") / request.param, data), records


@given(st.lists(st.tuples(st.integers(139_999_000, 140_800_000), st.integers(0, 3000)), min_size=1))
def test_regions_select_exactly_the_overlapping_gvcf_records(gvcf, regions):
    source, records = gvcf
    text = ",".join(f"chr7:{first}-{first + length}" for first, length in regions)
    annotate(source, source.with_name("out.vcf"), Options(regions=text))
    assert strip_header(strip_annotations(source.with_name("out.vcf").read_bytes())) == b"".join(
        line
        for start, end, line in records
        if any(start <= first + length and end >= first for first, length in regions)
    )


def test_gathered_gvcf_shards_equal_a_whole_file_run(gvcf, tmp_path):
    source, records = gvcf
    *shards, whole, gathered = (tmp_path / f"{number}{source.suffix}" for number in range(1, 10))
    for number, path in enumerate(shards, 1):
        annotate(source, path, Options(shard=f"{number}/{len(shards)}"))
    gather(shards, gathered)
    assert annotate(source, whole).records == len(records)
    assert decompress_output(gathered.read_bytes()) == decompress_output(whole.read_bytes())


def test_region_on_an_unknown_contig_is_reported(tmp_path):
    source = write_indexed(tmp_path / "in.vcf.gz", build_vcf(V600E))
    result = run_mislens("annotate", source, "-r", "chr7,chr9,BRAF")
    assert b"MISLENS_SCORE=" in result.stdout
    assert b"has no contig named 'BRAF', so" in result.stderr
    with pytest.raises(InputError, match="there is no contig named BRAF"):
        annotate(source, os.devnull, Options(regions="BRAF"))


def test_replaced_output_keeps_no_stale_index(tmp_path):
    output = tmp_path / "out.vcf.gz"
    for kind, expected_suffixes in (("csi", [".csi"]), ("tbi", [".tbi"]), (None, [])):
        annotate(EXAMPLE, output, index=kind)
        assert [path.suffix for path in tmp_path.iterdir() if path != output] == expected_suffixes


def test_unsorted_output_is_kept_without_an_index(tmp_path):
    source, output = tmp_path / "in.vcf", tmp_path / "out.vcf.gz"
    annotate(EXAMPLE, output, index="csi")
    source.write_bytes(build_vcf(V600E, "7 5 N T"))
    with pytest.raises(OutputError, match=r"out\.vcf\.gz is complete, but can't be indexed"):
        annotate(source, output, index="csi")
    assert sorted(tmp_path.iterdir()) == [source, output]
    assert strip_annotations(output.read_bytes()) == source.read_bytes()


def test_concurrent_runs_leave_an_output_with_its_own_index(tmp_path):
    output, processes = tmp_path / "out.vcf.gz", []
    for number in range(1, 4):
        source = write_variants(tmp_path / f"{number}.gz", build_vcf(*RECORDS[number:]))
        processes.append(subprocess.Popen([*MISLENS, "annotate", source, "-W", "-o", output]))
    assert [process.wait() for process in processes] == [0, 0, 0]
    summary = annotate(output, os.devnull, Options(regions="7,8"))
    assert summary.records == strip_header(output.read_bytes()).count(b"\n")
    assert not list(tmp_path.glob(".*"))


def format_fasta(sequences, line_length=60, line_ending="\n"):
    lines = []
    for name, sequence in sequences.items():
        starts = range(0, len(sequence), line_length)
        lines += [f">{name} text", *(sequence[start : start + line_length] for start in starts)]
    return "".join(line + line_ending for line in lines).encode()


SEQUENCES = {
    name: "".join(random.Random(name).choices("ACGTacgtN", k=70_020))
    for name in ("chr1", "chrUn", "chr2")
}


@pytest.mark.parametrize("compress", [bytes, compress_bgzf])
@pytest.mark.parametrize(("line_length", "line_ending"), [(60, "\n"), (71, "\r\n"), (10**6, "\n")])
def test_fasta_bases_equal_the_sequence(tmp_path, compress, line_length, line_ending):
    path = tmp_path / "genome.fa"
    path.write_bytes(compress(format_fasta(SEQUENCES, line_length, line_ending)))
    position = np.random.default_rng(0).permutation(70_020) + 1
    expected = bases.encode_bases(SEQUENCES["chr2"].encode())[position - 1]
    for _ in ("new index", "saved index"):
        assert (GenomeFasta(path).fetch_bases(genome.encode_locus(1, position)) == expected).all()
        assert Path(f"{path}.fai").exists()


@pytest.mark.parametrize("compress", [bytes, compress_bgzf])
@pytest.mark.parametrize(
    "data",
    [
        format_fasta(SEQUENCES, 70),
        format_fasta(SEQUENCES)[:-500],
        format_fasta(SEQUENCES | {"chr3": "ACGT"}),
        format_fasta(dict(reversed(SEQUENCES.items()))),
        format_fasta(SEQUENCES).replace(b">chr1", b">1").replace(b">chr2", b">chr2   "),
    ],
    ids=["rewrapped", "truncated", "appended", "reordered", "renamed"],
)
def test_stale_fasta_index_is_rejected(tmp_path, compress, data):
    path = tmp_path / "genome.fa"
    path.write_bytes(compress(format_fasta(SEQUENCES)))
    pysam.faidx(str(path))
    path.write_bytes(compress(data))
    os.utime(path, (0, 0))
    with pytest.raises(InputError, match="index is out of date"):
        GenomeFasta(path)


@pytest.mark.parametrize("name", ["sp|P04637|P53_HUMAN", "7"])
def test_protein_fasta_is_rejected_and_not_indexed(tmp_path, annotate_bytes, name):
    path = tmp_path / "proteins.fa"
    path.write_bytes(format_fasta({name: "MEEPQSDPSVEPPLSQETFSDLWKLL"}))
    with pytest.raises(InputError, match=r"proteins\.fa: this FASTA .*not a genome"):
        annotate_bytes(build_vcf(V600E), fasta=path)
    assert list(tmp_path.iterdir()) == [path]


def test_warning_names_the_contigs_that_a_fasta_lacks(tmp_path):
    path = tmp_path / "chr21.fa"
    path.write_bytes(format_fasta({"chr21": "ACGT"}))
    data = build_vcf(V600E, "17 7675088 C T", "18 5 A T", "1 110518389 C A")
    result = run_mislens("annotate", "-", "--fasta", path, stdin=data)
    assert result.returncode == 0
    assert b"chr21.fa lacks the contigs chr1, chr7, chr17, so" in result.stderr
    assert b"--fasta" not in result.stderr


@pytest.mark.parametrize("option", ["-o", "--summary"])
@pytest.mark.parametrize(
    "name",
    [
        "in.vcf.gz.csi",
        "in.vcf.gz.tbi",
        "genome.fa.fai",
        "regions.bed",
        "reference/manifest.json",
        "reference/models/extended.npz",
    ],
)
def test_implicit_inputs_are_not_overwritten(toy, tmp_path, option, name):
    write_indexed(tmp_path / "in.vcf.gz", build_vcf(V600E))
    (tmp_path / "regions.bed").write_text("7\t1\t9\n")
    shutil.copytree(toy.directory / "reference", tmp_path / "reference")
    shutil.copy(toy.directory / "genome.fa", tmp_path)
    pysam.faidx(str(tmp_path / "genome.fa"))
    expected = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    options = ["-R", "regions.bed", "-f", "genome.fa", "--reference", "reference"]
    result = run_mislens("annotate", "in.vcf.gz", *options, option, name, cwd=tmp_path)
    assert f"{name}: this is also an input".encode() in result.stderr
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == expected
