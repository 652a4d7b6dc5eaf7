"""Assembly detection and validation, for VCFs and variant lists."""

import random
import re

import numpy as np
import pytest
from support import GRCH37, GRCH38, V600E, build_vcf, run_mislens

from mislens.assembly.detection import detect_list_assembly
from mislens.assembly.hints import get_option_hints
from mislens.biology import genome
from mislens.errors import AssemblyError

GRCH38_CALLS = [V600E, "12 25245350 C T", "17 7675088 C T", "11 5227002 T A"]
WRONG_LENGTH = f"{GRCH38}\n##contig=<ID=2,length=242193529>\n##contig=<ID=1,length=248956421>"
GRCH37_CALLS = ["7 140453136 A T", "12 25398284 C T", "17 7578406 C T", "11 5248232 T A"]


def parse_assembly(output):
    return re.search(rb"##mislens_assembly=(\w+)", output)[1].decode()


def parse_allele_tuples(calls):
    return [(contig, int(pos), ref, alt) for contig, pos, ref, alt in map(str.split, calls)]


@pytest.fixture(scope="module")
def random_ref_calls(reference):
    """Return calls in GRCh38's exons with random REF bases, as another genome would give."""
    rng = random.Random(0)
    loci = np.sort(rng.sample(reference.get_exons("GRCh38").start[:10_000].tolist(), 300))
    _, positions = genome.split_locus(loci)
    return [f"1 {position} {rng.choice('ACGT')} <*>" for position in positions]


@pytest.mark.parametrize(
    ("meta", "expected"),
    [
        (GRCH37, "GRCh37"),
        ("##contig=<ID=NC_000007.14>", "GRCh38"),
        ("##reference=file:///data/GRCh38/hs37d5.fa", "GRCh37"),
        ("##reference=Homo_sapiens.GRCh38.dna.fa", "GRCh38"),
        (f"##reference=hg19.fa\n{GRCH38}", "GRCh38"),
    ],
)
def test_detects_assembly_from_header(annotate_bytes, meta, expected):
    assert parse_assembly(annotate_bytes(build_vcf("7 100 A T", meta=meta))) == expected


@pytest.mark.parametrize(
    ("calls", "expected"), [(GRCH38_CALLS, "GRCh38"), (GRCH37_CALLS, "GRCh37")]
)
def test_detects_assembly_from_ref_bases(annotate_bytes, reference, calls, expected):
    output = annotate_bytes(build_vcf(*calls, meta="##liftOverChainFile=hg19ToHg38.chain"))
    assert parse_assembly(output) == expected
    assert detect_list_assembly(reference, [], "list", parse_allele_tuples(calls)) == expected


def test_detection_reads_past_noncoding_batches_in_a_pipe():
    noncoding_calls = (f"21 {position} N A" for position in range(1, 100_000))
    coding_calls = [
        *GRCH37_CALLS,
        "1 11856378 G A",
        "4 1806119 G A",
        "6 26093141 G A",
        "7 117227860 G A",
    ]
    result = run_mislens("annotate", "-", stdin=build_vcf(*noncoding_calls, *coding_calls, meta=""))
    assert parse_assembly(result.stdout) == "GRCh37"


@pytest.mark.parametrize("calls", [["7 100 A T"], [V600E]])
def test_insufficient_evidence_requires_assembly_option(annotate_bytes, calls):
    with pytest.raises(AssemblyError, match="give --assembly"):
        annotate_bytes(build_vcf(*calls, meta=""))
    assert parse_assembly(annotate_bytes(build_vcf(*calls, meta=""), assembly="hg38")) == "GRCh38"


@pytest.mark.parametrize(
    ("calls", "meta", "assembly", "message"),
    [
        (
            [V600E],
            GRCH38,
            "GRCh37",
            "line 2: the length of contig 7 is that of GRCh38, but --assembly says GRCh37",
        ),
        (
            GRCH38_CALLS,
            "",
            "GRCh37",
            "the REF bases are those of GRCh38, but --assembly says GRCh37",
        ),
        (
            GRCH38_CALLS,
            GRCH37,
            None,
            "the REF bases are those of GRCh38, but the length of contig 7 says",
        ),
        (GRCH37_CALLS, "##reference=GRCh38", None, "the REF bases are those of GRCh37"),
        (
            ["NC_000007.13 140453136 A T"],
            GRCH38,
            None,
            "line 5: contig NC_000007.13 is that of GRCh37",
        ),
        (
            [V600E],
            f"{GRCH38}\n##contig=<ID=1,length=249250621>",
            None,
            "line 3: the length of contig 1",
        ),
        (["21 47000000 A T"], GRCH38, None, "line 5: POS is past the end of this chromosome"),
        (["7 5 A T"], "##contig=<ID=7,length=160567428>", "GRCh38", "neither GRCh37 nor GRCh38"),
        (["7 140753336 C T"], WRONG_LENGTH, "GRCh38", "neither GRCh37 nor GRCh38"),
        ([V600E], WRONG_LENGTH, None, "if only the header is wrong, give --assembly"),
        ([V600E], "##contig=<ID=chr1,length=247249719>", None, "neither GRCh37 nor GRCh38"),
        ([V600E], "##contig=<ID=1,length=195471971>", None, "neither GRCh37 nor GRCh38"),
        ([V600E], "##reference=/genomes/chm13v2.0.fa", None, "neither GRCh37 nor GRCh38"),
    ],
)
def test_conflicting_evidence_is_an_error(annotate_bytes, calls, meta, assembly, message):
    with pytest.raises(AssemblyError, match=message):
        annotate_bytes(build_vcf(*calls, meta=meta), assembly=assembly)


@pytest.mark.parametrize("options", [[], ["--assembly", "GRCh38"]])
def test_mismatched_ref_bases_fail_before_any_output(random_ref_calls, options):
    result = run_mislens("annotate", "-", *options, stdin=build_vcf(*random_ref_calls, meta=""))
    assert (result.returncode, result.stdout) == (1, b"")
    assert re.search(b"neither GRCh37 nor GRCh38|on another assembly", result.stderr)


def test_rejects_fasta_with_conflicting_contig_length(annotate_bytes, tmp_path):
    fasta = tmp_path / "genome.fa"
    fasta.write_text(">chr21\n" + "N" * genome.LENGTHS["GRCh37"][20] + "\n")
    with pytest.raises(
        AssemblyError, match=r"the length of contig chr21 in \S+genome\.fa says GRCh37"
    ):
        annotate_bytes(build_vcf(V600E), fasta=fasta)


def test_rejects_fasta_with_mismatched_bases(toy, annotate_bytes, tmp_path):
    fasta = tmp_path / "genome.fa"
    fasta.write_text(">1\n" + "".join(toy.genome["1"][8:]) + "\n")
    calls = [
        f"1 {position} {toy.get_ref_bases('1', position)} A" for position in toy.genes[4].coding
    ]
    with pytest.raises(AssemblyError, match="coding REF bases differ from"):
        annotate_bytes(build_vcf(*calls), fasta=fasta, **toy.options)


def test_list_with_insufficient_evidence_defaults_to_grch38(reference):
    assert detect_list_assembly(reference, [], "list", [("7", 100, "A", "T")]) == "GRCh38"


def test_list_that_contradicts_its_hint_is_an_error(reference):
    alleles = parse_allele_tuples(GRCH38_CALLS)
    with pytest.raises(AssemblyError, match="those of GRCh38, but --assembly says GRCh37"):
        detect_list_assembly(reference, get_option_hints("hg19"), "list", alleles)


def test_list_with_mismatched_ref_bases_is_an_error(reference, random_ref_calls):
    with pytest.raises(AssemblyError, match="coding REF bases differ from GRCh38's"):
        detect_list_assembly(reference, [], "list", parse_allele_tuples(random_ref_calls))


@pytest.mark.parametrize(
    "meta",
    [
        WRONG_LENGTH,
        WRONG_LENGTH.replace("248956421", "249250621"),
        "##contig=<ID=7,length=140753337>",
    ],
    ids=["typo", "other-assembly", "plink"],
)
def test_wrong_contig_length_is_a_warning_if_option_and_ref_bases_agree(meta):
    result = run_mislens("annotate", "-", "--assembly", "hg38", stdin=build_vcf(V600E, meta=meta))
    assert b"MISLENS_SCORE=" in result.stdout
    assert re.search(rb"warning: .* length of contig \d is not that of GRCh38", result.stderr)


@pytest.mark.parametrize("contig", ["23", "25", "XY", "chrXY", "PAR1"])
def test_plink_pseudoautosomal_contigs_are_x(annotate_lines, contig):
    (record,) = annotate_lines(f"{contig} 1196852 A C")
    assert (record.entries[0]["SYMBOL"], record.changes[0]) == ("CRLF2", "232:F/C")


def test_plink_contig_26_is_mitochondrial(annotate_lines):
    assert annotate_lines("26 11778 G A")[0].changes == ["340:R/H"]
