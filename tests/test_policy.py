"""A score, class or level is withheld wherever the change or its calibration is in doubt."""

import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import GRCH37, V600E

from mislens import Mislens
from mislens.mapping.consequences import compute_protein_consequence
from mislens.mapping.protein_changes import create_residue_changes
from mislens.prediction.predictions import CLASSES
from mislens.prediction.resources import Resources
from mislens.scoring.acmg import LEVELS
from mislens.variants.flags import Flag

CLAIM_KEYS = ("MISLENS_SCORE", "MISLENS_CLASS", "MISLENS_ACMG")


@pytest.fixture(scope="module")
def resources():
    return Resources()


@pytest.fixture(scope="module")
def lens():
    return Mislens()


def list_claims(record):
    return [key.removeprefix("MISLENS_") for key in CLAIM_KEYS if key in record.info]


def predict_tp53(resources, position, alts, flags=0):
    """Predict one change at a TP53 residue, which may be any of `alts`."""
    transcripts = resources.reference.transcripts
    transcript_index = transcripts.find_transcripts("TP53")[0]
    ref = transcripts.get_sequence(transcript_index)[position - 1]
    consequence = compute_protein_consequence(
        "&".join(ref if alt in (ref, "=") else f"{ref}/{alt}" for alt in alts)
    )
    codon_index, zero = transcripts.first_codon[[transcript_index]] + position - 1, np.zeros(1, int)
    changes = create_residue_changes(resources.reference, codon_index, [consequence], zero, zero)
    changes = changes.add_flags(flags | Flag.AMBIGUOUS_CODON * (len(alts) > 1))
    entries = resources.predictor.predict_changes(changes)
    if not len(entries) or not entries.is_scored[0]:
        return None, None, None
    return (
        entries.score[0],
        (*CLASSES, None)[entries.class_index[0]],
        (*LEVELS, None)[entries.level_index[0]],
    )


@pytest.mark.parametrize(
    ("flag", "claim_count"),
    [
        (Flag.ALTERNATIVE_EXON, 0),
        (Flag.CONFLICTING_INPUT, 0),
        (Flag.REF_MISMATCH, 1),
        (Flag.NO_EVIDENCE, 1),
        (Flag.AMBIGUOUS_NUMBERING, 1),
        (Flag.AMBIGUOUS_ASSEMBLY, 1),
        (Flag.NO_PROFILE, 2),
        (Flag.MULTI_RESIDUE, 2),
        (Flag.SAME_CODON, 3),
        (Flag.UNIPROT_MISMATCH, 3),
    ],
    ids=lambda value: getattr(value, "label", None),
)
def test_flag_withholds_claims_and_leaves_the_others_unchanged(resources, flag, claim_count):
    unflagged = predict_tp53(resources, 175, "H")
    assert unflagged[2].startswith("PP3")
    expected = (*unflagged[:claim_count], *[None] * (3 - claim_count))
    assert predict_tp53(resources, 175, "H", flag) == expected


@pytest.mark.parametrize(
    "flag",
    [Flag.UNIPROT_MISMATCH, Flag.SPLICE_REGION, Flag.FEW_SPECIES],
    ids=lambda flag: flag.label,
)
def test_benign_level_becomes_indeterminate(resources, flag):
    score, verdict, level = predict_tp53(resources, 72, "R")
    assert level.startswith("BP4")
    assert predict_tp53(resources, 72, "R", flag) == (score, verdict, "Indeterminate")


@given(
    st.integers(2, 393), st.lists(st.sampled_from("ADGLPW*="), min_size=2, max_size=3, unique=True)
)
def test_ambiguous_codon_claims_only_what_every_possibility_has(resources, position, alts):
    possibilities = [predict_tp53(resources, position, [alt]) for alt in alts]
    scores, verdicts, levels = zip(*possibilities, strict=True)
    may_be_synonymous = any(
        score is None and alt != "*" for score, alt in zip(scores, alts, strict=True)
    )
    score, verdict, level = predict_tp53(resources, position, alts)
    assert score == (None if may_be_synonymous else max(filter(None, scores)))
    assert verdict == (verdicts[0] if len(set(verdicts)) == 1 else None)
    assert level == (levels[0] if len(set(levels)) == 1 else None)


def test_synonymous_call_in_an_incomplete_codon_gets_no_score(annotate_lines):
    (record,) = annotate_lines("1 110518389 C A")
    assert list_claims(record) == []


def test_factor_v_leiden_as_the_genome_allele_gets_no_class(annotate_lines):
    (record,) = annotate_lines("1 169519049 T C 0/1", meta=GRCH37)
    assert (record.top_entry["SYMBOL"], list_claims(record)) == ("F5", ["SCORE"])
    assert "ref_mismatch" in record.flags
    assert "REF is the rare allele" in Flag.REF_MISMATCH.cause


def test_loss_of_selenocysteine_is_never_benign_evidence(lens):
    for result in lens.score(["GPX1:U49C", "GPX1:U49G"]):
        assert (result.verdict, result.acmg) == ("", "")
        assert "no_evidence" in result.flags


def test_change_of_a_donor_base_gets_no_level(annotate_lines):
    (record,) = annotate_lines("3 10183871 GG AA", meta=GRCH37)
    assert record.top_entry["Consequence"] == "splice_donor_variant&missense_variant"
    assert record.top_entry["HGVSc"].endswith(":c.340_340+1delinsAA")
    assert list_claims(record) == ["SCORE", "CLASS"]


def test_splice_region_level_leaves_out_the_exon_edge(annotate_lines, resources):
    (record,) = annotate_lines("1 202746142 C T")
    assert "splice_region" in record.flags
    explanation = Mislens("GRCh38").explain("1:202746142:C:T")
    assert explanation.contributions["exon_edge"] > 1
    logit = explanation.baseline + sum(explanation.contributions.values())
    protein_score = 1 / (1 + math.exp(explanation.contributions["exon_edge"] - logit))
    pp3_count = np.sum(protein_score >= resources.predictor.scorer.thresholds[3:])
    assert record.info["MISLENS_ACMG"] == LEVELS[3 + pp3_count]


def test_top_reasons_are_the_largest_about_the_variant(lens):
    for variant in ("MT-ND4:R340H", "TP53:R175H", "HBB:E7V"):
        explanation = lens.explain(variant)
        expected = sorted(
            set(explanation.contributions) - {"whole_protein", "alignment_depth"},
            key=lambda reason: -abs(explanation.contributions[reason]),
        )
        assert re.findall(r"(\w+):", explanation.result.top) == expected[:3]


@pytest.mark.parametrize(
    ("line", "hgvsc", "exon", "refseq"),
    [
        (V600E, "ENST00000646891.2:c.1799T>A", "15/18", "NM_004333.6"),
        ("7 140753336 AC TT", "ENST00000646891.2:c.1798_1799delinsAA", "15/18", "NM_004333.6"),
        ("7 140753335 CACT CTCT", "ENST00000646891.2:c.1799T>A", "15/18", "NM_004333.6"),
        ("7 140753336 AC GT", "ENST00000646891.2:c.1798_1799inv", "15/18", "NM_004333.6"),
        ("17 7675088 C T", "ENST00000269305.9:c.524G>A", "5/11", "NM_000546.6"),
        ("7 117587806 G A", "ENST00000003084.11:c.1652G>A", "12/27", "NM_000492.4"),
    ],
)
def test_clinical_names_equal_the_published_ones(annotate_lines, line, hgvsc, exon, refseq):
    entry = annotate_lines(line)[0].entries[0]
    assert (entry["HGVSc"], entry["EXON"], entry["RefSeq"]) == (hgvsc, exon, refseq)


def test_each_of_many_alts_keeps_its_own_value(annotate_lines):
    single_scores = {
        alt: annotate_lines(f"7 140753336 A {alt}")[0].info["MISLENS_SCORE"] for alt in "CT"
    }
    alts = ["T", "AGG", "<DEL>", "C"] * 500
    (record,) = annotate_lines(f"7 140753336 A {','.join(alts)}")
    assert record.info["MISLENS_SCORE"].split(",") == [single_scores.get(alt, ".") for alt in alts]
