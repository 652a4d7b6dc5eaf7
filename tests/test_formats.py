"""Test input and output formats, streams, regions, and the preservation of input bytes."""

import gzip
import json
import random
import re
import subprocess
import sys

import pysam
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
    parse_records,
    run_bcftools,
    run_mislens,
    skip_without_program,
    strip_annotations,
    strip_header,
)

from mislens.annotation.run import Options, annotate
from mislens.errors import MislensError
from mislens.vcf import batch, bgzf

EXAMPLE_VCF = EXAMPLE.read_bytes()


def build_random_vcf(seed, record_count=300):
    """Build a VCF of records in and around a BRAF exon, with varied line lengths."""
    rng = random.Random(seed)
    lines = []
    for position in sorted(rng.choices(range(140753200, 140753500), k=record_count)):
        alt = rng.choice(["A", "C", "G", "T", "A,C", "<NON_REF>", "NAT"])
        lines.append(f"7 {position} N {alt} {rng.choice(['0/0'] * 5 + ['0|1', '1/1'])}")
    info_columns = (b"\t.\tGT", b"\tDP=3\tGT", b"\tLONG=" + b"x" * 500 + b"\tGT")
    parts = build_vcf(*lines).split(b"\t.\tGT")
    return b"".join(part + rng.choice(info_columns) for part in parts[:-1]) + parts[-1]


@pytest.mark.parametrize(
    "data",
    [
        EXAMPLE_VCF,
        EXAMPLE_VCF.replace(b"\n", b"\r\n"),
        EXAMPLE_VCF.rstrip(b"\n"),
        EXAMPLE_VCF + b"\n\n",
        EXAMPLE_VCF.replace(b"\nchr7", b"\n\t\t\t\t\t\t\t\t\t\n \nchr7"),
        EXAMPLE_VCF.replace(b"Genotype", b"G\xe9notype \xff"),
        EXAMPLE_VCF.replace(b"0/1\n", b"0/1\t\n"),
    ],
    ids=["clean", "crlf", "no-last-newline", "blank-end", "blank-rows", "latin-1", "trailing-tab"],
)
@pytest.mark.parametrize("compress", [bytes, gzip.compress, compress_bgzf])
def test_text_variations_give_equal_annotations_and_preserve_input_bytes(
    annotate_bytes, data, compress
):
    output = annotate_bytes(compress(data), "z")
    assert parse_records(output) == parse_records(annotate_bytes(EXAMPLE_VCF))
    assert strip_annotations(output) == data


def test_byte_order_mark_is_dropped(annotate_bytes):
    assert annotate_bytes(b"\xef\xbb\xbf" + EXAMPLE_VCF) == annotate_bytes(EXAMPLE_VCF)


@pytest.mark.parametrize("line_ending", [b"\n", b"\r\n", b""])
def test_sites_only_vcf_is_annotated(annotate_bytes, line_ending):
    data = build_vcf(V600E).rstrip(b"\n") + line_ending
    assert strip_annotations(annotate_bytes(data)) == data
    assert parse_records(annotate_bytes(data))[0].changes == ["600:V/E", "640:V/E"]


@pytest.mark.parametrize("output_type", "vz")
def test_header_only_vcf_is_preserved(annotate_bytes, output_type):
    data = build_vcf(meta="")
    assert strip_annotations(annotate_bytes(data, output_type)) == data
    assert b"\n#CHROM" in decompress_output(annotate_bytes(data.rstrip(), output_type))


def test_contig_without_genes_is_not_annotated(annotate_lines):
    records = annotate_lines("chrUn_x 5 A T", V600E, "HLA-A*01:01 9 G C")
    assert [bool(record.info) for record in records] == [False, True, False]


def test_shard_with_only_scaffolds_is_accepted(annotate_lines):
    assert annotate_lines("chrUn_x 5 A T", meta=f"{GRCH38}\n##contig=<ID=chrUn_x>")[0].info == {}


@given(st.integers(0, 2**32), st.integers(30, 3000), st.integers(1, 20_000), st.integers(1, 4))
def test_output_is_independent_of_block_size_batch_size_and_thread_count(
    annotate_bytes, seed, block_size, batch_size, thread_count
):
    data = build_random_vcf(seed, 100)
    expected = annotate_bytes(data)
    assert strip_annotations(expected) == data
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch, "BATCH_BYTES", batch_size)
        output = annotate_bytes(compress_bgzf(data, block_size), "z", thread_count)
        assert gzip.decompress(output) == expected
        assert output == annotate_bytes(compress_bgzf(data, block_size), "z", 1)


def test_unedited_bgzf_blocks_are_copied(annotate_bytes):
    positions = sorted(random.Random(0).sample(range(1, 60_000), 40_000))
    text = build_vcf(*(f"1 {position} A T" for position in positions), V600E)
    data = bgzf.compress_blocks(text, 12) + bgzf.EOF_MARKER
    output, blocks = annotate_bytes(data, "z"), data.split(data[:16])[1:-1]
    # A block that the header's end or a batch's end divides is compressed again.
    assert sum(block in output for block in blocks) >= len(blocks) // 2 > 4


def test_reannotation_replaces_previous_values(annotate_bytes):
    data = build_random_vcf(0)
    assert (
        annotate_bytes(annotate_bytes(data, model="paper"))
        == annotate_bytes(data)
        != annotate_bytes(data, model="paper")
    )


def test_reannotation_removes_stale_keys_from_unscored_records(annotate_bytes):
    stale = annotate_bytes(build_vcf(V600E)).replace(b"140753336", b"100")
    assert strip_header(annotate_bytes(stale)) == strip_header(build_vcf("7 100 A T"))


def test_keys_outside_the_schema_are_preserved(annotate_bytes):
    data = annotate_bytes(build_vcf(V600E)).replace(
        b"\tMISLENS_SCORE=", b"\tMISLENS_MINE=1;OLD_MISLENS=2;MISLENS_SCORE="
    )
    assert annotate_bytes(data) == data


def test_header_has_provenance_and_escapes_the_file_name(tmp_path, reference):
    source = tmp_path / 'a\n#CHROM "b.vcf'
    source.write_bytes(EXAMPLE_VCF)
    lines = run_mislens("annotate", source).stdout.decode().splitlines()
    provenance = dict(
        line.removeprefix("##mislens_").split("=", 1)
        for line in lines
        if line.startswith("##mislens_")
    )
    assert list(provenance) == ["command", "assembly", "version", "reference", "model", "known"]
    assert provenance["assembly"] == "GRCh38"
    assert provenance["reference"] == f"sha256:{reference.store.checksum}"
    assert sum(line.startswith("#CHROM") for line in lines) == 1


def test_standard_streams_give_equal_records_and_summary_counts(tmp_path, annotate_bytes):
    result = run_mislens(
        "annotate", "-", "--summary", tmp_path / "s.json", stdin=compress_bgzf(EXAMPLE_VCF)
    )
    assert strip_header(result.stdout) == strip_header(annotate_bytes(EXAMPLE_VCF))
    assert b"15 records on GRCh38; scored 15 missense alleles" in result.stderr
    summary = json.loads((tmp_path / "s.json").read_text())
    assert summary["classes"]["disease"] == sum(
        record.info.get("MISLENS_CLASS", "").count("disease")
        for record in parse_records(result.stdout)
    )
    flag_count = sum(
        record.info.get("MISLENS_FLAGS", "").count("sift_disagrees")
        for record in parse_records(result.stdout)
    )
    assert summary["flags"]["sift_disagrees"] == flag_count


def test_annotate_does_not_import_unneeded_libraries():
    script = (
        "import sys; from mislens.cli import main;"
        "main(['annotate', sys.argv[1], '-o', '/dev/null']);"
        "print(*{'sklearn', 'pandas', 'pyensembl', 'scipy', 'matplotlib', 'tqdm', 'xopen'}"
        " & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, EXAMPLE]) == b"\n"


def test_closed_pipe_exits_with_141_and_no_message(tmp_path):
    source = tmp_path / "in.vcf"
    source.write_bytes(build_random_vcf(0, 3000))
    with subprocess.Popen(
        [*MISLENS, "annotate", source], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141


def test_vcf_4_4_leading_phase_is_kept_to_and_from_bcf(annotate_bytes, tmp_path):
    genotypes = "|0/1 /0|1 0|1 0/1 1 /1 . ./. 0|1|1 " + "|".join("1" * 16)
    data = build_vcf(f"7 5 A T {genotypes}", f"{V600E} {genotypes}").replace(b"v4.2", b"v4.4")
    path = tmp_path / "out.bcf"
    path.write_bytes(annotate_bytes(data, "b"))
    for record in pysam.VariantFile(path):
        assert str(record).split()[9:] == genotypes.split()
    assert strip_header(strip_annotations(annotate_bytes(path.read_bytes()))) == strip_header(data)


def test_leading_phase_before_vcf_4_4_is_rejected_for_bcf(annotate_bytes):
    with pytest.raises(MislensError, match=r"line 5: .* a genotype begins with a phase"):
        annotate_bytes(build_vcf(f"{V600E} |0/1"), "b")


def test_summary_counts_a_score_that_has_no_class(tmp_path):
    source = tmp_path / "in.vcf"
    source.write_bytes(build_vcf(V600E, "17 7675088 G T"))
    summary = annotate(source, tmp_path / "out.vcf")
    assert (summary.scored, summary.classes.total(), summary.flags["ref_mismatch"]) == (2, 1, 1)
    assert "1 with no class" in str(summary)


@pytest.mark.parametrize(
    "options", [["-g", "BRAF,KRAS"], ["--genes-file", "genes.txt", "-g", "KRAS"]]
)
def test_genes_select_annotations_and_keep_every_record(tmp_path, options):
    (tmp_path / "genes.txt").write_text("BRAF\n")
    output = run_mislens("annotate", EXAMPLE, *options, cwd=tmp_path).stdout
    symbols = {entry["SYMBOL"] for record in parse_records(output) for entry in record.entries}
    assert symbols == {"BRAF", "KRAS"}
    assert strip_annotations(output) == EXAMPLE_VCF
    assert b"KRAS" in re.search(rb"##mislens_command=.*", output)[0]


def test_summary_counts_known_pathogenic_calls_with_benign_evidence(tmp_path):
    calls = [f"17 {position} N {alt}" for position in range(7676100, 7676200) for alt in "ACGT"]
    source, known, output = (tmp_path / name for name in ("in.vcf", "known.vcf", "out.vcf"))
    source.write_bytes(build_vcf(*calls, V600E))
    info = b"CLNSIG=Pathogenic;CLNREVSTAT=reviewed_by_expert_panel;MC=SO:0001583|missense_variant"
    data = build_vcf(V600E, "17 7676154 G C").replace(b"\t.\n", b"\t%s\n" % info)
    known.write_bytes(re.sub(rb"(\d)\t\.\t", rb"\1\t1\t", data))
    summary = annotate(source, output, Options(known=known))
    levels = [
        record.info["MISLENS_ACMG"][:3]
        for record in parse_records(output.read_bytes())
        if re.search("same_(variant|change)", record.info.get("MISLENS_KNOWN", ""))
    ]
    assert summary.known_pathogenic == len(levels) >= 2
    assert summary.known_pathogenic_benign == levels.count("BP4") >= 1
    assert f"of which {levels.count('BP4')} got benign evidence" in str(summary)


@skip_without_program("bcftools")
class TestWithBcftools:
    @pytest.mark.parametrize("input_type", "vzbu")
    @pytest.mark.parametrize("output_type", "vzbu")
    def test_every_format_conversion_preserves_records(
        self, annotate_bytes, input_type, output_type
    ):
        source = run_bcftools("view", f"-O{input_type}", EXAMPLE)
        result = run_mislens("annotate", "-", "-O", output_type, stdin=source)
        assert result.stdout.startswith({"v": b"##", "u": b"BCF"}.get(output_type, b"\x1f\x8b"))
        assert decompress_output(result.stdout).startswith(b"BCF") == (output_type in "bu")
        assert run_bcftools("view", "-H", stdin=result.stdout) == run_bcftools(
            "view", "-H", stdin=annotate_bytes(EXAMPLE_VCF)
        )

    def test_bcf_reannotation_across_batches(self, annotate_bytes, single_block_batches):
        keys = "".join(
            f'\n##INFO=<ID={key},Number=1,Type=String,Description="">' for key in ("DP", "LONG")
        )
        data = build_random_vcf(1, 60).replace(GRCH38.encode(), (GRCH38 + keys).encode())
        source = compress_bgzf(run_bcftools("view", "-Ou", stdin=data), 300)
        reannotated = annotate_bytes(annotate_bytes(source, "b", model="paper"), "b")
        assert run_bcftools("view", "-H", stdin=reannotated) == run_bcftools(
            "view", "-H", stdin=annotate_bytes(data)
        )
        assert run_bcftools("view", "-h", stdin=reannotated).count(b"ID=MISLENS_SCORE") == 1

    @pytest.mark.parametrize("key_count", [0, 300])
    def test_bcf_reannotation_removes_stale_keys_from_noncoding_records(
        self, annotate_bytes, key_count
    ):
        keys = (
            f'##INFO=<ID=K{index},Number=0,Type=Flag,Description="">' for index in range(key_count)
        )
        data = annotate_bytes(build_vcf("7 5 A T", V600E, meta="\n".join([GRCH38, *keys])))
        stale = run_bcftools("view", "-Ob", stdin=data.replace(b"140753336", b"100"))
        output = run_bcftools("view", "-H", stdin=annotate_bytes(stale, "b"))
        assert output == strip_header(build_vcf("7 5 A T", "7 100 A T"))

    def test_bcf_preserves_float_precision(self, annotate_bytes, tmp_path):
        data = EXAMPLE_VCF.replace(b"\t.\tPASS", b"\t1234567.0\tPASS")
        (tmp_path / "out.bcf").write_bytes(
            annotate_bytes(run_bcftools("view", "-Ob", stdin=data), "b")
        )
        assert {record.qual for record in pysam.VariantFile(tmp_path / "out.bcf")} == {1234567}

    def test_bcf_output_declares_missing_contigs(self, annotate_bytes):
        output = annotate_bytes(build_vcf("chr7 140753336 A T", "chr12 25245350 C T", meta=""), "b")
        assert run_bcftools("query", "-f", "%CHROM ", stdin=output) == b"chr7 chr12 "

    def test_output_supports_view_norm_and_split_vep(self, annotate_bytes):
        output = annotate_bytes(EXAMPLE_VCF)
        filtered = run_bcftools("view", "-i", "MISLENS_SCORE>0.8", stdin=output)
        assert b"TP53_R175H" in filtered
        assert b"TP53_P72R" not in filtered
        normalized = run_bcftools("norm", "-m-", stdin=output)
        scores = run_bcftools(
            "query", "-i", "POS=25245350", "-f", "%MISLENS_SCORE,", stdin=normalized
        )
        expected = parse_records(output)[8].info["MISLENS_SCORE"]
        assert list(map(float, scores.split(b",")[:-1])) == list(map(float, expected.split(",")))
        table = run_bcftools(
            "+split-vep", "-a", "MISLENS", "-d", "-f", r"%SYMBOL %Amino_acids\n", stdin=output
        )
        assert b"CFTR G/D\n" in table

    @pytest.mark.parametrize(
        ("name", "option", "suffix"),
        [
            ("o.vcf.gz", "-W", "csi"),
            ("o.bcf", "--write-index", "csi"),
            ("o.vcf.gz", "-W=tbi", "tbi"),
        ],
    )
    def test_write_index_enables_region_queries(self, tmp_path, name, option, suffix):
        assert run_mislens("annotate", option, EXAMPLE, "-o", tmp_path / name).returncode == 0
        assert (tmp_path / f"{name}.{suffix}").exists()
        assert run_bcftools("view", "-H", "-r", "chr17", tmp_path / name).count(b"\n") == 3

    @pytest.mark.parametrize("name", ["in.vcf.gz", "in.bcf"])
    @pytest.mark.parametrize(
        "regions",
        [
            "chr7",
            "chr7:117559592",
            "chr17:7676000-,chr1",
            "chr7:117559590-117559591,chr7:117559593-117587806",
            "chr9",
        ],
    )
    def test_regions_select_the_same_records_as_bcftools(self, tmp_path, name, regions):
        source, output = tmp_path / name, tmp_path / "out.vcf"
        run_bcftools("view", EXAMPLE, "-O", "b" if "bcf" in name else "z", "-o", source)
        run_bcftools("index", source)
        expected = run_bcftools("view", "-H", "-r", regions, source)
        for region_text in (regions, regions.replace("chr", "")):
            annotate(source, output, Options(regions=region_text))
            assert sorted(
                strip_header(strip_annotations(output.read_bytes())).split(b"\n")
            ) == sorted(expected.split(b"\n"))

    @pytest.mark.parametrize(
        ("name", "text"),
        [
            (
                "r.bed",
                "track name=x\nchr7\t140753335\t140753336\tBRAF\nchr7\t117587806\t117587900\n",
            ),
            ("r.tsv", "CHROM\tPOS\r\n\r\nchr7\t140753336\r\n"),
            ("r.csv", '"7";140753336;140753336\n'),
        ],
    )
    def test_regions_file_selects_records(self, tmp_path, name, text):
        source, output = tmp_path / "in.vcf.gz", tmp_path / "out.vcf"
        source.write_bytes(compress_bgzf(EXAMPLE_VCF))
        (tmp_path / name).write_text(text)
        options = Options(regions_file=tmp_path / name)
        with pytest.raises(MislensError, match="regions need an indexed file"):
            annotate(source, output, options)
        run_bcftools("index", "-t", source)
        assert annotate(source, output, options).records == 1
        assert b"BRAF" in output.read_bytes()
