"""The Python API."""

import doctest
import gc
import os
import pty
import re
import subprocess
import termios
import weakref

import cyvcf2
import pysam
import pytest
from support import EXAMPLE, MISLENS, build_vcf, run_bcftools, skip_without_program

import mislens
import mislens.api

SAME_CODON_RECORD = b"chr7\t140753337\t.\tC\tT\t.\tPASS\t.\tGT\t1/1\n"


def test_docstring_examples(monkeypatch):
    monkeypatch.chdir(EXAMPLE.parents[1])
    failure_count, example_count = doctest.testmod(mislens.api)
    assert (failure_count, example_count > 10) == (0, True)


@skip_without_program("bcftools")
@pytest.mark.parametrize("library", ["cyvcf2", "pysam"])
@pytest.mark.parametrize("is_already_annotated", [False, True])
def test_annotate_records_matches_the_command(
    annotate_bytes, tmp_path, library, is_already_annotated
):
    data = EXAMPLE.read_bytes().replace(b"chr11\t5227002", SAME_CODON_RECORD + b"chr11\t5227002")
    source, output = tmp_path / "in.vcf", tmp_path / "out.bcf"
    source.write_bytes(annotate_bytes(data, model="paper") if is_already_annotated else data)
    reader = cyvcf2.VCF(source) if library == "cyvcf2" else pysam.VariantFile(source)
    records = mislens.Mislens().annotate_records(reader)
    if library == "cyvcf2":
        writer = cyvcf2.Writer(output, reader)
        write_record = writer.write_record
    else:
        writer = pysam.VariantFile(output, "wb", header=reader.header)
        write_record = writer.write
    for record in records:
        write_record(record)
    writer.close()
    query = ("query", "-f", r"%POS %MISLENS_SCORE %MISLENS_TOP %MISLENS_FLAGS %MISLENS [%GT]\n")
    assert run_bcftools(*query, output) == run_bcftools(*query, stdin=annotate_bytes(data))
    assert b"joint_change" in run_bcftools(*query, output)


def test_annotate_writes_an_indexed_file(tmp_path):
    summary = mislens.annotate(
        EXAMPLE, tmp_path / "out.vcf.gz", mislens.Options(model="paper"), index="tbi"
    )
    assert (summary.records, summary.scored) == (15, 15)
    assert len(list(pysam.TabixFile(str(tmp_path / "out.vcf.gz")).fetch("chr17"))) == 3


def test_reference_is_garbage_collected():
    lens = mislens.Mislens()
    lens.score(["BRAF:V600E"])
    proteins = weakref.ref(lens._resources.reference.proteins)
    del lens
    gc.collect()
    assert proteins() is None


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(is_terminal):
    script = (
        "from mislens import cli, progress\n"
        "progress._INITIAL_DELAY_SECONDS = 0\n"
        "cli.main(['annotate', '-'])"
    )
    read_descriptor, write_descriptor = pty.openpty() if is_terminal else os.pipe()
    if is_terminal:
        termios.tcsetwinsize(write_descriptor, (24, 80))
    subprocess.run(
        [MISLENS[0], "-c", script],
        input=build_vcf("7 140753336 A T"),
        stdout=subprocess.PIPE,
        stderr=write_descriptor,
        check=True,
    )
    stderr = os.read(read_descriptor, 10_000)
    # The line is drawn, and then erased by overwriting it with spaces.
    assert bool(re.search(rb"\rmislens: 1 records, 1 scored *\r {28,}\r", stderr)) == is_terminal
    assert (b"\r" in stderr) == is_terminal
