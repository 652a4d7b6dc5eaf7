"""The same_codon and joint_change results for several records in one codon."""

import cProfile
import itertools
import pstats

import pytest
from support import (
    GRCH37,
    build_vcf,
    compress_bgzf,
    get_score_fields,
    parse_records,
    run_bcftools,
    run_mislens,
    skip_without_program,
    strip_header,
)

from mislens.variants.genotypes import get_gt_values

# BRAF codon 600 is GTG. The joint change of these two calls is V600K.
V600E, V600M = "7 140753336 A T", "7 140753337 C T"


def get_mane_amino_acids(record):
    return [entry["Amino_acids"] for entry in record.entries if entry["MANE"] == "MANE_Select"]


def get_phase_flags(record):
    return record.flags & {"same_codon", "joint_change"}


def assert_pair_phase(records, expected_phases):
    """Check the V600E and V600M records against one of the keys below for each."""
    for record, single, phase in zip(records, ("V/E", "V/M"), expected_phases.split(), strict=True):
        expected = {
            "alone": (set(), [single]),
            "single": ({"same_codon"}, [single]),
            "both": ({"same_codon"}, [single, "V/K"]),
            "joint": ({"joint_change"}, ["V/K"]),
        }[phase]
        assert (get_phase_flags(record), get_mane_amino_acids(record)) == expected


@pytest.mark.parametrize(
    ("keys", "first_samples", "second_samples", "expected_phases"),
    [
        ("GT", "0/1", "0/1", "single single"),
        ("GT", "0|1", "0|1", "joint joint"),
        ("GT", "0|1", "1|0", "single single"),
        ("GT", "0|1", "0/1", "single single"),
        ("GT", "1/1", "1/1", "joint joint"),
        ("GT", "1/1", "0/1", "both joint"),
        ("GT", "1|0", "1|1", "joint both"),
        ("GT", "0/1", "0/0", "alone alone"),
        ("GT", "", "", "alone alone"),
        ("DP", "1", "1", "alone alone"),
        # Haploid and polyploid
        ("GT", "1", "1", "joint joint"),
        ("GT", "1", "0", "alone alone"),
        ("GT", "1", "0/1", "both joint"),
        ("GT", "0|0|1", "0|0|1", "joint joint"),
        ("GT", "0|1|1", "0|0|1", "both joint"),
        ("GT", "0/1/1", "0/1/1", "both both"),
        ("GT", "0/0/1/1", "0/0/1/1", "single single"),
        ("GT", "0/" * 99 + "1", "0/" * 50 + "1/" * 49 + "1", "single single"),
        # Missing and malformed alleles
        ("GT", "1/1", "./.", "alone alone"),
        ("GT", "./1", "0/1", "single single"),
        ("GT", "./1", "./1", "single single"),
        ("GT", ".|1", "0|1", "joint joint"),
        ("GT", "1|.", ".|1", "single single"),
        ("GT", "1/1", "1/.", "both joint"),
        ("GT", "1/1", "x/7", "alone alone"),
        # Per-allele phasing indicators
        ("GT", "|0|1", "|0|1", "joint joint"),
        ("GT", "/0|1", "0|1", "joint joint"),
        ("GT", "|1/0", "0|1", "single single"),
        ("GT", "/0/1", "/0/1", "single single"),
        ("GT", "|1/0/0", "|1/0/0", "joint joint"),
        ("GT", "|0/0/1", "|0/0/1", "single single"),
        ("GT", "1|0/0", "1|0/0", "single single"),
        # PS
        ("GT:PS", "0|1:5", "0|1:5", "joint joint"),
        ("GT:PS", "0|1:5", "0|1:6", "single single"),
        ("GT:PS", "0|1:5", "0|1", "single single"),
        ("GT:PS", "0|1:.", "0|1", "joint joint"),
        ("GT:PS", "0/1:5", "0/1:5", "single single"),
        # PSL
        ("GT:PSL", "0|1:h1,h2", "0|1:h2,h1", "single single"),
        ("GT:PSL", "0|1:h1,h2", "1|0:h2,h1", "joint joint"),
        ("GT:PSL", "0|1:h1,h2", "0|1:h3,h4", "single single"),
        ("GT:PSL", "/0|1:.,h1", "|1/0:h1,.", "joint joint"),
        ("GT:PSL", "0|1:.,.", "0|1:.,.", "single single"),
        ("GT:PSL", "0|1:h1", "0|1:h1", "single single"),
        ("GT:PS:PSL", "0|1:5:.", "0|1:.:.,5", "single single"),
        # PGT and PID
        ("GT:PGT:PID", "0/1:0|1:x", "0/1:0|1:x", "joint joint"),
        ("GT:PGT:PID", "0/1:1|0:x", "1/0:1|0:x", "joint joint"),
        ("GT:PGT:PID", "0/1:0|1:x", "0/1:1|0:x", "single single"),
        ("GT:PGT:PID", "0/1:0|1:x", "0/1:0|1:y", "single single"),
        ("GT:PGT:PID", "0/1:0|1:.", "0/1:0|1:.", "single single"),
        ("GT:PGT:PID", "0/1:1|1:x", "0/1:1|1:x", "single single"),
        ("GT:PGT:PID", "0/0:0|1:x", "0/1:0|1:x", "alone alone"),
        ("GT:PGT:PID", "1/1:1|0:x", "0/1:0|1:x", "both joint"),
        ("GT:PGT:PID:PS", "0|1:0|1:x:5", "0|1:0|1:x:5", "joint joint"),
        ("GT:PGT:PID:PS", "0|1:0|1:x:5", "0|1:1|0:x:5", "single single"),
        # Several samples
        ("GT", "0/1 0/0", "0/0 0/1", "alone alone"),
        ("GT", "0|1 1/1", "0|1 1/1", "joint joint"),
        ("GT", "0|1 0/1", "0|1 0/0", "both joint"),
        ("GT", "0|1 0/1", "0|1 0/1", "both both"),
        ("GT:PGT:PID", "0/1:0|1:x 0/0", "0/0 0/1:0|1:x", "alone alone"),
    ],
)
def test_genotypes_determine_same_codon_and_joint_changes(
    annotate_lines, keys, first_samples, second_samples, expected_phases
):
    records = annotate_lines(f"{V600E} {first_samples}", f"{V600M} {second_samples}", keys=keys)
    assert_pair_phase(records, expected_phases)


def test_pgt_gives_a_joint_change_on_grch37(annotate_lines):
    lines = "7 140453136 A T 0/1:0|1:x", "7 140453137 C T 0/1:0|1:x"
    assert_pair_phase(annotate_lines(*lines, meta=GRCH37, keys="GT:PGT:PID"), "joint joint")


@pytest.mark.parametrize(
    ("alts", "sample", "expected"),
    [
        ("G,T", "0/2:0|1:x", ["V/A", "V/K"]),
        ("G,T", "0/2:1|0:x", ["V/A", "V/E"]),
        ("G,T", "1/2:0|1:x", ["V/A", "V/E"]),
        ("T,*", "1/2:0|1:x", ["V/K"]),
        ("*,T", "1/2:0|1:x", ["V/K"]),
        ("T,*", "1/2:1|0:x", ["V/E"]),
    ],
)
def test_pgt_marks_the_alt_that_is_not_a_spanning_deletion(annotate_lines, alts, sample, expected):
    lines = f"7 140753336 A {alts} {sample}", f"{V600M} 0/1:0|1:x"
    assert get_mane_amino_acids(annotate_lines(*lines, keys="GT:PGT:PID")[0]) == expected


def test_pgt_that_was_copied_to_split_records_is_ignored(annotate_lines):
    lines = "7 140753336 A G 1/0:0|1:x", f"{V600E} 0/1:0|1:x", f"{V600M} 0/1:0|1:x"
    records = annotate_lines(*lines, keys="GT:PGT:PID")
    assert list(map(get_mane_amino_acids, records)) == [["V/A"], ["V/E"], ["V/K&V/T"]]


def test_joint_change_has_the_values_of_the_equivalent_mnv(annotate_lines):
    (mnv_record,) = annotate_lines("7 140753336 AC TT")
    for record in annotate_lines(f"{V600E} 1/1", f"{V600M} 1/1"):
        for key in ("MISLENS_SCORE", "MISLENS_CLASS", "MISLENS_ACMG"):
            assert record.info[key] == mnv_record.info[key]
        assert record.entries[0]["HGVSp"] == mnv_record.entries[0]["HGVSp"]


def test_joint_stop_is_the_headline_and_has_no_score(annotate_lines):
    for record in annotate_lines("7 92469384 A C 0|1", "7 92469385 G A 0|1"):
        assert get_phase_flags(record) == {"joint_change"}
        assert {entry["Consequence"] for entry in record.entries} == {"stop_gained"}
        assert get_score_fields(record.entries[0]).keys() == {"MisLens_flags"}
        for key in ("MISLENS_SCORE", "MISLENS_CLASS", "MISLENS_ACMG"):
            assert record.info.get(key, ".") == "."


def test_joint_change_of_one_sample_is_not_the_headline(annotate_lines):
    (alone_record,) = annotate_lines("17 7676154 G C")
    record, _ = annotate_lines("17 7676154 G C 1|1 0|1", "17 7676155 G A 0|0 0|1")
    assert record.info["MISLENS_SCORE"] == alone_record.info["MISLENS_SCORE"]
    assert get_phase_flags(record) == {"same_codon"}
    assert get_mane_amino_acids(record) == ["P/R", "P/C"]


def test_only_the_called_alt_is_flagged(annotate_lines):
    record, _ = annotate_lines("7 140753336 A G,T 0|2", f"{V600M} 0|1")
    flags_by_alt = record.info["MISLENS_FLAGS"].split(",")
    assert ["joint_change" in flags for flags in flags_by_alt] == [False, True]
    assert get_mane_amino_acids(record) == ["V/A", "V/K"]


def test_alleles_at_one_position_are_not_flagged(annotate_lines):
    records = annotate_lines(f"{V600E} 0/1", "7 140753336 A G 0/1")
    assert not any(map(get_phase_flags, records))


@pytest.mark.parametrize(
    "lines", [["7 140753336 A G,T 1/2"], ["7 140753336 A G 1/0", f"{V600E} 0/1"]]
)
def test_homozygous_call_joins_both_alts_of_its_neighbor(annotate_lines, lines):
    record = annotate_lines(*lines, f"{V600M} 1/1")[-1]
    assert get_phase_flags(record) == {"joint_change"}
    assert sorted(get_mane_amino_acids(record)) == ["V/K", "V/T"]


def test_three_changes_on_a_haplotype_are_merged(annotate_lines):
    records = annotate_lines("7 140753335 C A 0|1", f"{V600E} 1/1", f"{V600M} 0|1")
    assert list(map(get_mane_amino_acids, records)) == [["V/N"], ["V/E", "V/N"], ["V/N"]]


def test_unphased_third_call_makes_the_joint_change_ambiguous(annotate_lines):
    record = annotate_lines("7 140753335 C A 0/1", f"{V600E} 1/1", f"{V600M} 0/1")[2]
    assert record.flags >= {"joint_change", "ambiguous_codon"}
    assert get_mane_amino_acids(record) == ["V/K&V/N"]


def test_joint_change_can_be_synonymous(annotate_lines):
    # BRAF codon 602, TCT, becomes AGT.
    entry = annotate_lines("7 140753330 G C 1/1", "7 140753331 A T 1/1")[0].entries[0]
    assert (entry["Consequence"], entry["Amino_acids"]) == ("synonymous_variant", "S")
    assert not entry["MisLens_score"]


def test_joint_change_covers_every_codon_of_a_multi_base_allele(annotate_lines):
    # The first allele changes codons 601 and 600.
    (expected,) = annotate_lines("7 140753334 TCAC CCTT")
    mnv_record, snv_record = annotate_lines("7 140753334 TCA CCT 0|1", f"{V600M} 0|1")
    assert get_mane_amino_acids(mnv_record) == get_mane_amino_acids(expected) == ["VK/KE"]
    assert mnv_record.info["MISLENS_SCORE"] == expected.info["MISLENS_SCORE"]
    assert get_mane_amino_acids(snv_record) == ["V/K"]


def test_snv_that_is_also_part_of_an_mnv_record_gets_its_change(annotate_lines):
    records = annotate_lines(f"{V600E} 0|1", "7 140753336 AC TT 0|1")
    assert list(map(get_mane_amino_acids, records)) == [["V/K"], ["V/K"]]
    assert list(map(get_phase_flags, records)) == [{"joint_change"}, set()]


# The forward strand is TTT CAC TGT from 140753332, and codon 600 is the middle triplet.
@pytest.mark.parametrize(
    ("neighbor", "expected_flags", "expected_terms"),
    [
        ("140753334 TC T 0|1", {"joint_change"}, ["protein_altering_variant"]),
        ("140753334 TC T 1/1", {"joint_change"}, ["protein_altering_variant"]),
        ("140753332 TTTC T 0|1", {"joint_change"}, ["protein_altering_variant"]),
        ("140753335 C CG 0|1", {"joint_change"}, ["protein_altering_variant"]),
        ("140753335 C G,* 0|2", {"joint_change"}, ["protein_altering_variant"]),
        ("140753335 C * 0|1", {"joint_change"}, ["protein_altering_variant"]),
        ("140753334 TC GGG 0|1", {"joint_change"}, ["protein_altering_variant"]),
        ("140753334 TC T 1|0", {"same_codon"}, ["missense_variant"]),
        ("140753334 TC T 0/1", {"same_codon"}, ["missense_variant"]),
        ("140753334 TC T 0|0", set(), ["missense_variant"]),
        ("140753334 T TG 0|1", set(), ["missense_variant"]),
        ("140753337 C CG 0|1", set(), ["missense_variant"]),
        ("140753337 CT C 0|1", set(), ["missense_variant"]),
        ("140753332 TTTC TC 0|1", set(), ["missense_variant"]),
        ("140753335 C <NON_REF> 0|0", set(), ["missense_variant"]),
    ],
)
def test_indel_in_cis_in_the_codon_withholds_the_score(
    annotate_bytes, single_block_batches, neighbor, expected_flags, expected_terms
):
    lines = sorted([f"{V600E} 0|1", f"7 {neighbor}"])
    records = parse_records(annotate_bytes(compress_bgzf(build_vcf(*lines), 20)))
    record = records.pop(lines.index(f"{V600E} 0|1"))
    terms = [entry["Consequence"] for entry in record.entries if entry["MANE"] == "MANE_Select"]
    assert (get_phase_flags(record), terms) == (expected_flags, expected_terms)
    assert ("MISLENS_SCORE" in record.info) == (terms == ["missense_variant"])


@pytest.mark.parametrize("sample", ["0/1:.", "1/1:.", "0|1:{index}", "0|1:{pair_index}"])
def test_work_is_linear_in_the_records_of_one_codon(annotate_lines, sample):
    def count_function_calls(record_count):
        lines = [
            f"{snv} {sample.format(index=index + offset * record_count, pair_index=index)}"
            for offset, snv in enumerate((V600E, V600M))
            for index in range(record_count // 2)
        ]
        with cProfile.Profile() as profile:
            records = annotate_lines(*lines, keys="GT:PS", threads=1)
        assert all(map(get_phase_flags, records))
        return pstats.Stats(profile).total_calls

    count_function_calls(2)  # loads modules and fills caches
    assert count_function_calls(1200) < 3.3 * count_function_calls(400)


def test_pairs_are_found_across_exons_and_batches(toy, annotate_bytes, single_block_batches):
    alt_by_position, expected = {}, {}
    for gene in toy.genes[4:10]:
        for codon in itertools.batched(gene.coding[3:-3], 3, strict=True):
            if abs(codon[0] - codon[2]) > 2:
                snvs = {
                    pos: "C" if toy.get_ref_bases("1", pos) == "A" else "A" for pos in codon[::2]
                }
                alt_by_position |= snvs
                expected |= {
                    pos: list(toy.compute_missense_changes("1", snvs).values()) for pos in snvs
                }
                intron = set(range(min(codon), max(codon))) - set(codon)
                alt_by_position |= dict.fromkeys(intron, "<*>")
    lines = [
        f"1 {pos} {toy.get_ref_bases('1', pos)} {alt} 1/1"
        for pos, alt in sorted(alt_by_position.items())
    ]
    records = parse_records(
        annotate_bytes(compress_bgzf(build_vcf(*lines), 40), **toy.options_with_fasta)
    )
    assert len(expected) > 50
    for position, record in zip(sorted(alt_by_position), records, strict=True):
        if position in expected:
            assert get_phase_flags(record) == {"joint_change"}
            assert record.changes[-1:] == expected[position] or not (
                expected[position] or record.entries[-1]["MisLens_score"]
            )


def build_separated_pair(positions):
    """Return the V600E and V600M calls, with calls at `positions` of chromosome 8 in between."""
    return [f"{V600E} 1/1", *(f"8 {position} A T 0/1" for position in positions), f"{V600M} 1/1"]


def test_pairs_are_found_in_an_unsorted_file(annotate_bytes, single_block_batches):
    calls = build_separated_pair(range(1000, 1020))
    for lines in (calls, calls[::-1]):
        records = parse_records(annotate_bytes(compress_bgzf(build_vcf(*lines), 40)))
        assert get_mane_amino_acids(records[0])[-1] == "V/K"
        assert get_mane_amino_acids(records[-1])[-1] == "V/K"


def test_record_in_a_closed_codon_is_an_error_in_a_pipe():
    calls = build_separated_pair(range(1000, 41_000))
    result = run_mislens("annotate", "-", stdin=build_vcf(*calls))
    assert result.returncode == 1
    assert b"line 40006: this record shares a codon with a much earlier one" in result.stderr


def test_pairs_are_found_in_a_pipe_with_an_unsorted_first_batch():
    calls = build_separated_pair(range(90_000, 50_000, -1))
    records = parse_records(run_mislens("annotate", "-", stdin=build_vcf(*calls)).stdout)
    assert get_mane_amino_acids(records[0]) == ["V/K"]


@skip_without_program("bcftools")
def test_bcf_genotypes_give_the_same_results_as_vcf(annotate_bytes):
    for first_gt, second_gt in itertools.product(("0|1", "0/1", "1/1"), ("1|0", "0|1")):
        vcf = build_vcf(f"{V600E} {first_gt}", f"{V600M} {second_gt}")
        bcf_output = annotate_bytes(run_bcftools("view", "-Ob", stdin=vcf), "b")
        expected = strip_header(run_bcftools("view", stdin=annotate_bytes(vcf)))
        assert strip_header(run_bcftools("view", stdin=bcf_output)) == expected


def test_get_gt_values():
    assert get_gt_values(b"GT:DP\t0/1:5\t.\t1") == [b"0/1", b".", b"1"]
    assert get_gt_values(b"DP\t5\t6") == [b".", b"."]
