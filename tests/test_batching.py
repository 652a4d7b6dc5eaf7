"""Test that grouping, spooling, regions and compression levels never change a record."""

import gzip
import random

import pysam.bcftools
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    V600E,
    build_vcf,
    compress_bgzf,
    parse_records,
    run_bcftools,
    skip_without_program,
    strip_header,
)

from mislens import Mislens
from mislens.annotation.run import Options, annotate
from mislens.biology import genome
from mislens.errors import InputError
from mislens.formatting.fields import INFO_SCHEMA
from mislens.vcf import batch, bgzf, block_buffer, writer
from mislens.vcf.batch import RecordError
from mislens.vcf.header import VcfHeader
from mislens.vcf.text import TextBatch

# The end of one BRAF exon and the start of the next, which share the codon of residue 581.
BRAF_POSITIONS = [*range(140753385, 140753396), *range(140754184, 140754195)]


def parse_positions(texts):
    header = VcfHeader(build_vcf(), "header", INFO_SCHEMA)
    data = strip_header(build_vcf(*(f"7 {text} A T" for text in texts)))
    return genome.split_locus(TextBatch([bgzf.Block(data)], header).scan_sites().locus)[1].tolist()


@given(st.lists(st.integers(0, 9).flatmap(lambda power: st.integers(0, 4 * 10**power))))
def test_positions_of_any_length_are_parsed(positions):
    assert parse_positions(positions) == positions


@pytest.mark.parametrize(
    "text", ["/", "1:", "-1", "a23456789", "12345678é", "4294967296", "1" * 17]
)
def test_invalid_position_is_rejected(text):
    with pytest.raises(RecordError) as error:
        parse_positions(["5", text])
    assert error.value.record_index == 1


def test_error_in_a_group_has_the_line_number_of_the_input(annotate_bytes, single_block_batches):
    records = [*(f"7 {position} N T" for position in range(1, 500)), "7 140753336 - T"]
    with pytest.raises(InputError, match="line 504: REF is not"):
        annotate_bytes(compress_bgzf(build_vcf(*records), 200))


@pytest.mark.parametrize("compress", [bytes, lambda data: compress_bgzf(data, 20_000)])
def test_unsorted_input_is_spooled_to_a_file_unchanged(annotate_bytes, monkeypatch, compress):
    records = [f"7 {position} N T 0/1" for position in range(40_000, 0, -1)]
    data = build_vcf("7 140753337 C T 1|1", *records, f"{V600E} 1|1")
    expected = annotate_bytes(data)
    monkeypatch.setattr(batch, "BATCH_BYTES", 1)
    monkeypatch.setattr(block_buffer, "_MAX_SPOOL_MEMORY", 1)
    assert gzip.decompress(annotate_bytes(compress(data), "z")) == expected
    assert "600:V/K" in parse_records(expected)[0].changes


@pytest.fixture(scope="module", params=["in.vcf.gz", "in.bcf"])
def phased_calls(request, tmp_path_factory):
    """Return an indexed file with a homozygous call at each position, and its annotated lines."""
    directory = tmp_path_factory.mktemp("phased")
    source, text_path = directory / request.param, directory / "in.vcf"
    text_path.write_bytes(build_vcf(*(f"7 {position} N G 1|1" for position in BRAF_POSITIONS)))
    output_type = "-Ob" if source.suffix == ".bcf" else "-Oz"
    pysam.bcftools.view(output_type, "-o", str(source), str(text_path), catch_stdout=False)
    pysam.bcftools.index(str(source))
    annotate(source, directory / "whole.vcf")
    lines = strip_header((directory / "whole.vcf").read_bytes()).splitlines(keepends=True)
    assert sum(b"joint_change" in line for line in lines) > 8
    return source, dict(zip(BRAF_POSITIONS, lines, strict=True))


@pytest.mark.parametrize(
    "ranges",
    [
        [(140753390, 140753390)],
        [(140753389, 140753391), (140754190, 140754190)],
        [(1, 140753900)],
        [(140753900, 150000000)],
    ],
)
def test_regions_that_cut_a_codon_give_the_records_of_a_whole_file_run(phased_calls, ranges):
    source, line_by_position = phased_calls
    regions = ",".join(f"7:{first}-{last}" for first, last in ranges)
    summary = annotate(source, source.with_name("out.vcf"), Options(regions=regions))
    expected = [
        line
        for position, line in line_by_position.items()
        if any(first <= position <= last for first, last in ranges)
    ]
    assert strip_header(source.with_name("out.vcf").read_bytes()) == b"".join(expected)
    assert summary.records == len(expected)
    assert summary.scored == sum(b"MISLENS_SCORE" in line for line in expected)


@skip_without_program("bcftools")
@pytest.mark.parametrize("input_level", [0, 1, 7])
def test_output_is_within_a_tenth_of_the_size_from_bcftools(annotate_bytes, input_level):
    rng = random.Random(0)
    records = [
        f"7 {position} {rng.choice('ACGT')} T {rng.choice(['0/1', '1/1'])}:{rng.randrange(60)}"
        for position in sorted(rng.sample(range(58_000_000, 61_000_000), 30_000))
    ]
    keys = '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">\n##contig=<ID=7>'
    data = bgzf.compress_blocks(build_vcf(*records, meta=keys, keys="GT:DP"), input_level)
    output = annotate_bytes(data + bgzf.EOF_MARKER, "z", assembly="GRCh38")
    assert len(output) < 1.1 * len(run_bcftools("view", "-Oz", stdin=output))


@skip_without_program("bcftools")
def test_dense_output_is_within_a_tenth_of_the_size_from_bcftools(annotate_bytes, tmp_path):
    Mislens("GRCh38").export(tmp_path / "sites.vcf", genes=["CFTR", "RYR1"])
    lines = strip_header((tmp_path / "sites.vcf").read_bytes()).decode().splitlines()[::9]
    records = ["{0} {1} {3} {4}".format(*line.split("\t")) for line in lines]
    data = build_vcf(*records, meta="##contig=<ID=7>\n##contig=<ID=19>")
    output = annotate_bytes(data, "z", assembly="GRCh38")
    assert gzip.decompress(output) == annotate_bytes(data, "v", assembly="GRCh38")
    assert len(output) < 1.1 * len(run_bcftools("view", "-Oz", stdin=output))


def test_conversion_to_bcf_in_parts_keeps_records_and_line_numbers(annotate_bytes, monkeypatch):
    records = [f"7 {140_753_300 + offset} N T 0/1" for offset in range(40)]
    data = build_vcf(*records, meta="##contig=<ID=7>")
    expected = annotate_bytes(data, "u", assembly="GRCh38")
    monkeypatch.setattr(writer, "_MAX_CONVERTED_BYTES", 1000)
    assert annotate_bytes(data, "u", assembly="GRCh38") == expected

    data = build_vcf(*records, "8 100 A T 0/1", meta="##contig=<ID=7>")
    with pytest.raises(InputError, match=rf"line {data.count(b'\n')}\b.*contig is not in"):
        annotate_bytes(data, "u", assembly="GRCh38")
