"""Test that invalid input gives one message, a non-zero exit status and no partial output."""

import gzip
import json
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support import (
    EXAMPLE,
    MISLENS,
    V600E,
    build_vcf,
    compress_bgzf,
    run_bcftools,
    run_mislens,
    skip_without_program,
)

from mislens.errors import MislensError
from mislens.vcf import batch
from mislens.vcf.regions import parse_regions

EXAMPLE_VCF = EXAMPLE.read_bytes()
LARGE_VCF = build_vcf(V600E, *(f"8 {position} A T" for position in range(1, 120_000)))


def corrupt_byte(data, offset):
    return data[:offset] + bytes([data[offset] ^ 0x55]) + data[offset + 1 :]


INVALID_INPUTS = {
    "empty": (b"", "the file is empty"),
    "table": (b"gene,score\nBRAF,1\n", "line 1: this is not a VCF"),
    "bam": (compress_bgzf(b"BAM\1" + bytes(100)), "line 1: this is not a VCF"),
    "utf-16": (EXAMPLE_VCF.decode().encode("utf-16"), "line 1: this is not a VCF"),
    "old-mac": (EXAMPLE_VCF.replace(b"\n", b"\r"), "line 1: lines end in a carriage return"),
    "no-chrom-line": (b"##fileformat=VCFv4.2\n##a=b\n", "the header ends without a #CHROM line"),
    "record-first": (b"##fileformat=VCFv4.2\n1\t2\n", "line 2: this line comes before #CHROM"),
    "spaces-in-header": (EXAMPLE_VCF.replace(b"#CHROM\t", b"#CHROM "), "line 14: the #CHROM line"),
    "spaces": (
        EXAMPLE_VCF + b"chr1 5 . A T . . . GT 0/1\n",
        "line 30: the record has 1 column, not 10",
    ),
    "truncated-text": (EXAMPLE_VCF[:-6], "line 29: the record has 8 tab-separated columns, not 10"),
    "joined-lines": (
        EXAMPLE_VCF.replace(b"\nchr4", b"chr4"),
        "line 16: the record has 19 tab-separated",
    ),
    "two-files": (EXAMPLE_VCF + EXAMPLE_VCF, "line 30: a header line stands among the records"),
    "commented": (
        EXAMPLE_VCF.replace(b"\nchr4", b"\n#chr4"),
        "line 17: a header line stands among",
    ),
    "pos": (EXAMPLE_VCF.replace(b"1804392", b"1.8e6"), "line 17: POS is not a position"),
    "chrom": (
        EXAMPLE_VCF.replace(b"chr4\t", b"chr4 \t"),
        "line 17: CHROM is empty, or has a space",
    ),
    "quoted": (
        EXAMPLE_VCF.replace(b"chr4\t", b'"chr4"\t'),
        "line 17: CHROM is empty, or has a space, quote",
    ),
    "misspelled": (EXAMPLE_VCF.replace(b"\nchr", b"\nchrom"), "no contig is a human chromosome"),
    "ref": (
        EXAMPLE_VCF.replace(b"\tG\tA\t", b"\t-\tA\t", 1),
        "line 15: REF is not a sequence of bases",
    ),
    "alt": (
        EXAMPLE_VCF.replace(b"\tA,T\t", b"\tA/T\t"),
        "line 23: ALT is neither bases nor a symbolic",
    ),
    "late-record": (LARGE_VCF + b"8\tx\n", "line 120005: the record has 2 tab-separated columns"),
    "no-eof-block": (
        compress_bgzf(LARGE_VCF)[:-28],
        "cut short: it lacks BGZF's end-of-file block",
    ),
    "truncated-block": (compress_bgzf(LARGE_VCF)[:-100], "cut short: it ends within a BGZF block"),
    "corrupt-block": (
        corrupt_byte(compress_bgzf(LARGE_VCF), -200),
        "corrupt: a BGZF block fails its checksum",
    ),
    "trailing-bytes": (
        compress_bgzf(EXAMPLE_VCF) + b"junk" * 9,
        "corrupt: a BGZF block has no valid header",
    ),
    "truncated-gzip": (gzip.compress(LARGE_VCF)[:-9], "cut short: its gzip stream doesn't end"),
    "corrupt-gzip": (
        corrupt_byte(gzip.compress(LARGE_VCF), -6),
        "corrupt: its gzip stream fails its checksum",
    ),
    "no-chromosomes": (
        build_vcf("scaffold_1 5 A T", meta="##reference=GRCh38"),
        "no contig is a human chromosome",
    ),
}


@pytest.mark.parametrize("case", INVALID_INPUTS)
def test_invalid_input_is_reported_and_preserves_existing_output(tmp_path, case):
    data, message = INVALID_INPUTS[case]
    source, output = tmp_path / "in.vcf", tmp_path / "out.vcf.gz"
    source.write_bytes(data)
    output.write_bytes(b"existing")
    result = run_mislens("annotate", source, "-o", output)
    (line,) = result.stderr.decode().splitlines()
    assert result.returncode == 1
    assert line.startswith(f"mislens: error: {source}")
    assert message in line
    assert output.read_bytes() == b"existing"
    assert len(list(tmp_path.iterdir())) == 2


@skip_without_program("bcftools")
@pytest.mark.parametrize("output_type", "vzbu")
def test_output_stream_of_failed_run_is_rejected_by_bcftools(output_type):
    data = build_vcf(*(f"7 {position} N T" for position in range(1, 400_000))) + b"7\tx\n"
    result = run_mislens("annotate", "-", "-O", output_type, "--threads", 1, stdin=data)
    assert result.returncode == 1
    assert len(result.stdout) > 10_000
    with pytest.raises(subprocess.CalledProcessError):
        run_bcftools("view", stdin=result.stdout)


@skip_without_program("bcftools")
@pytest.mark.parametrize("output_type", "vb")
def test_truncated_or_corrupt_bcf_is_rejected(annotate_bytes, output_type):
    valid_bcf = run_bcftools("view", "-Ou", EXAMPLE)
    for data, message in (
        (valid_bcf[:-5], "record 15: the file is cut short"),
        (valid_bcf[:100], "the BCF header is corrupt or cut short"),
        (compress_bgzf(valid_bcf)[:-28], "lacks BGZF's end-of-file block"),
        (valid_bcf + bytes(8), "record 16: the record is corrupt"),
    ):
        with pytest.raises(MislensError, match=message):
            annotate_bytes(data, output_type)


def test_bcf_output_rejects_undeclared_contigs_and_keys(annotate_bytes):
    with pytest.raises(MislensError, match=r"line 6: BCF can't hold .* contig"):
        annotate_bytes(build_vcf(V600E, "8 5 A T"), "b")
    with pytest.raises(MislensError, match=r"line 17: BCF can't hold .* key"):
        annotate_bytes(EXAMPLE_VCF.replace(b"KNOWN_AS=FGFR3", b"NEW=FGFR3"), "b")


def test_only_records_over_the_size_limit_are_rejected(annotate_bytes, monkeypatch):
    data = build_vcf(V600E + " 0/1" * 500_000)
    assert b"MISLENS_SCORE=" in annotate_bytes(data)
    monkeypatch.setattr(batch, "BATCH_BYTES", 1 << 16)
    monkeypatch.setattr(batch, "MAX_RECORD_BYTES", 1 << 20)
    with pytest.raises(MislensError, match="line 6: the record is longer than the limit"):
        annotate_bytes(build_vcf(V600E) + b"7" * (4 << 20))


def test_annotate_does_not_overwrite_its_input(tmp_path):
    source, link = tmp_path / "in.vcf", tmp_path / "link.vcf"
    source.write_bytes(EXAMPLE_VCF)
    link.symlink_to(source)
    for option in ("-o", "--summary"):
        assert b"this is also an input" in run_mislens("annotate", source, option, link).stderr
    with source.open("ab") as stream:
        assert (
            subprocess.run(
                [*MISLENS, "annotate", source], stdout=stream, stderr=subprocess.PIPE
            ).returncode
            == 1
        )
    assert source.read_bytes() == EXAMPLE_VCF


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_full_device_is_reported():
    result = run_mislens("annotate", EXAMPLE, "-o", "/dev/full")
    assert result.returncode == 1
    assert (
        result.stderr == b"mislens: error: /dev/full: can't be written (No space left on device)\n"
    )


def test_partial_output_is_removed_after_write_error(tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    result = run_mislens(
        "annotate", EXAMPLE, "-o", tmp_path / "out.vcf", preexec_fn=limit_file_size
    )
    assert b"out.vcf: can't be written" in result.stderr
    assert not list(tmp_path.iterdir())


def test_missing_file_error_names_the_path(tmp_path):
    missing = tmp_path / "no" / "file"
    for arguments in (
        [missing],
        *([EXAMPLE, option, missing] for option in ("-o", "-f", "-R", "--model", "--reference")),
    ):
        result = run_mislens("annotate", *arguments)
        assert result.returncode == 1
        assert result.stderr.decode().startswith(f"mislens: error: {missing}: ")
        assert result.stderr.count(b"\n") == 1


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_interrupted_run_preserves_existing_output(tmp_path, signal_number):
    output = tmp_path / "out.vcf"
    output.write_bytes(b"existing")
    arguments = [*MISLENS, "annotate", "-", "-o", output, "--threads", "1"]
    with subprocess.Popen(
        arguments,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal_number, signal.SIG_DFL),
    ) as process:
        process.stdin.write(build_vcf(*(f"7 {position} N T" for position in range(1, 400_000))))
        for _ in range(1000):
            if len(list(tmp_path.iterdir())) == 2:
                break
            time.sleep(0.01)
        assert len(list(tmp_path.iterdir())) == 2
        process.send_signal(signal_number)
        assert process.stderr.read() == b""
    assert process.returncode == 128 + signal_number
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"existing"]


@pytest.mark.parametrize(
    ("name", "corrupt_data", "message"),
    [
        ("evidence/residues.npy", lambda data: corrupt_byte(data, 500), "has the wrong checksum"),
        ("genes/codons.npy", lambda data: data[:-1], "has the wrong size"),
        ("manifest.json", lambda data: data[:-9], "is not a valid manifest"),
        (
            "manifest.json",
            lambda data: json.dumps(json.loads(data) | {"format": 99}).encode(),
            "needs a newer mislens",
        ),
        ("models/extended.npz", lambda data: corrupt_byte(data, len(data) // 4), "it is damaged"),
    ],
)
def test_corrupt_or_newer_reference_is_rejected(toy, tmp_path, name, corrupt_data, message):
    directory = shutil.copytree(toy.directory / "reference", tmp_path / "reference")
    (directory / name).write_bytes(corrupt_data((directory / name).read_bytes()))
    for arguments in (["annotate", EXAMPLE], ["reference", "verify"]):
        result = run_mislens(*arguments, "--reference", directory)
        assert (result.returncode, result.stdout) == (1, b"")
        assert f"{directory / name}: ".encode() in result.stderr
        assert message.encode() in result.stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the region '' is not chr, chr:pos or chr:first-last"),
        ("7:", "the region '7:' is not chr, chr:pos or chr:first-last"),
        ("1,7:a-b", "the region '7:a-b' is not chr, chr:pos or chr:first-last"),
        ("7:1-2-3", "the region '7:1-2-3' is not chr, chr:pos or chr:first-last"),
        ("7:9-5", "the region '7:9-5' ends at 5, before its start at 9"),
        ("7:1,000-2,000", "the region list '7:1,000-2,000' has a comma within a number"),
    ],
)
def test_invalid_region_error_names_the_region_and_cause(text, message):
    with pytest.raises(MislensError, match=f"^{re.escape(message)}$"):
        parse_regions(text)


@pytest.mark.parametrize(
    "arguments",
    [
        ["score", "input.png", "-o", "input.png"],
        ["score", "-", "--model", "input.png", "-o", "input.png"],
        ["score", "-", "--fasta", "input.png", "-o", "input.png"],
        ["score", "-", "--proteins", "input.png", "-o", "input.png"],
        ["score", "-", "--proteins", EXAMPLE, "--pfam", "input.png", "-o", "input.png"],
        ["annotate", EXAMPLE, "--genes-file", "input.png", "-o", "input.png"],
        ["annotate", EXAMPLE, "--known", "input.png", "-o", "input.png"],
        ["annotate", EXAMPLE, "--transcripts", "input.png", "--summary", "input.png"],
        ["export", "--genes-file", "input.png", "-o", "input.png"],
        ["export", "--regions-file", "input.png", "-o", "input.png"],
        ["export", "--model", "input.png", "-o", "input.png"],
        ["explain", "BRAF:V600E", "--model", "input.png", "--plot", "input.png"],
        ["report", EXAMPLE, "--model", "input.png", "-o", "input.png"],
    ],
    ids=lambda arguments: f"{arguments[0]} {arguments[-4]}",
)
def test_commands_do_not_overwrite_their_inputs(tmp_path, reference, arguments):
    # Some commands load the model before they validate paths, so the file is a valid one.
    model = (reference.store.directory / "models" / "paper.npz").read_bytes()
    (tmp_path / "input.png").write_bytes(model)
    result = run_mislens(*arguments, cwd=tmp_path)
    assert result.returncode == 1
    assert b"input.png: this is also an input" in result.stderr
    assert (tmp_path / "input.png").read_bytes() == model


@pytest.mark.parametrize(
    "arguments",
    [["score", "-"], ["export", "--assembly", "GRCh38"], ["coverage", "A"], ["report", EXAMPLE]],
    ids=lambda arguments: arguments[0],
)
def test_commands_do_not_overwrite_their_reference(toy, tmp_path, arguments):
    directory = shutil.copytree(toy.directory / "reference", tmp_path / "reference")
    result = run_mislens(*arguments, "--reference", directory, "-o", directory / "manifest.json")
    assert b"manifest.json: this is also an input" in result.stderr
