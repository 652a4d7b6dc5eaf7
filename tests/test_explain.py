"""Tests of `mislens explain`."""

import json
import math
import re

import numpy as np
import pytest
from support import run_mislens

import mislens
from mislens.biology.residues import FULL_NAMES, STANDARD
from mislens.features.context import Column
from mislens.features.evidence import Evidence
from mislens.variants.substitutions import Substitutions


@pytest.fixture(scope="module")
def lens():
    return mislens.Mislens()


@pytest.mark.parametrize("model", ["extended", "paper"])
def test_json_contributions_sum_to_each_models_logit(model):
    output = json.loads(
        run_mislens("explain", "BRAF", "p.Val600Glu", "--json", "--model", model).stdout
    )
    (result,) = mislens.Mislens(model=model).score(["BRAF:V600E"])
    for breakdown, expected_score in (
        (output, result.score),
        (output["svm"], result.svm),
        (output["nn"], result.nn),
    ):
        logit = math.log(breakdown["score"] / (1 - breakdown["score"]))
        total = breakdown["baseline"] + sum(breakdown["contributions"].values())
        assert total == pytest.approx(logit)
        assert round(breakdown["score"], 4) == expected_score
    terms = [
        f"{reason}:{output['contributions'][reason]:+.2f}" for reason in output["main_reasons"]
    ]
    assert "&".join(terms[:3]) == result.top
    assert output["facts"].keys() == output["contributions"].keys()
    assert ("lm_substitution" in output["facts"]) == (model == "extended")


def test_text_output_has_change_scores_and_reasons(lens):
    text = run_mislens("explain", "TP53:R175H").stdout.decode()
    explanation = lens.explain("TP53:R175H")
    assert text.startswith("TP53 p.Arg175His")
    assert "P53 DNA-binding domain" in text
    assert f"{explanation.score:.4f}  disease" in text
    assert explanation.result.acmg in text
    assert "\x1b" not in text
    main, minor, context = explanation.groups
    assert set(context) == {"whole_protein", "alignment_depth"}
    assert main | minor | context == explanation.contributions
    assert max(map(abs, minor.values())) < 0.1
    assert not any(re.search(rf"(?m)^{reason} ", text) for reason in minor)
    rows = {**main, f"{len(minor)} minor reasons": sum(minor.values()), **context}
    assert text.index("minor reasons") < text.index("\nContext") < text.index("\nwhole_protein")
    for reason, log_odds in rows.items():
        left_bar, right_bar = re.search(
            rf"(?m)^{reason} +{re.escape(f'{log_odds:+.2f}')} +(█*)│(█*)", text
        ).groups()
        assert not (left_bar if log_odds > 0 else right_bar)


def test_text_ends_with_a_paragraph_for_a_report(lens):
    variant = "NM_000257.4:c.1208G>A"
    text, explanation = run_mislens("explain", variant).stdout.decode(), lens.explain(variant)
    paragraph, result = text.splitlines()[-1], explanation.result
    assert paragraph == explanation.paragraph == explanation.as_dict()["paragraph"]
    for expected in (
        "MYH7 p.Arg403Gln (ENST00000355349.4:c.1208G>A, RefSeq NM_000257.4",
        f"{result.score:.4f}",
        result.acmg,
        "This variant is reported as pathogenic",
        "ClinVar 14087, reviewed by expert panel, as of 2024-12-15",
        f"mislens {mislens.__version__}, GRCh38",
        result.model_checksum.removeprefix("sha256:")[:12],
        *(explanation.facts[term.partition(":")[0]] for term in result.top.split("&")),
    ):
        assert expected in paragraph
    assert not re.search("whole_protein|alignment_depth", paragraph)
    assert "same variant: ClinVar 14087 p.Arg403Gln" in text
    assert "Hypertrophic cardiomyopathy" in text


def test_json_has_known_variants_and_provenance():
    variant, gene = (
        json.loads(run_mislens("explain", query, "--json", "--assembly", "hg19").stdout)
        for query in ("MYH7:R403Q", "HBB")
    )
    first = variant["known_variants"][0]
    assert (first["relation"], first["id"], first["date"]) == (
        "same_variant",
        "14087",
        "2024-12-15",
    )
    assert first["review_status"] == "reviewed by expert panel"
    assert "p.Glu7Val" in {known["protein_change"] for known in gene["known_variants"]}
    assert (gene["assembly"], gene["mislens_version"]) == ("GRCh37", mislens.__version__)
    for key in ("assembly", "reference_checksum", "model_checksum", "known_checksum"):
        assert variant[key] == gene[key]


def test_listed_transcript_changes_the_numbering_but_not_the_score(tmp_path, lens):
    (path := tmp_path / "transcripts.txt").write_text("NM_001374258.1\n")
    listed_lens = mislens.Mislens("GRCh38", transcripts=path)
    listed, default = listed_lens.explain("7-140753336-A-T"), lens.explain("BRAF:V600E")
    assert (listed.position, default.position) == (640, 600)
    assert listed.contributions == default.contributions
    assert listed.known_variants[0].protein_change == "p.Val640Glu"
    assert 640 in listed.protein.known_positions
    assert [region.domain for region in listed.domains] == [
        region.domain for region in default.domains
    ]
    assert listed_lens.map_gene("BRAF").scores[639, STANDARD.index("E")] == default.result.score


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            ["1-169519049-T-C", "--assembly", "GRCh37"],
            "No class or ACMG level .* REF is the rare allele: the variant to assess is F5 R534Q",
        ),
        (["rs113488022"], "No class or ACMG level .* several changes"),
        (["m.11778G>A"], "No ACMG level is given, because the levels are calibrated on nuclear"),
        (["GPX4:U73C"], "No class or ACMG level is given, because nothing measures"),
        (["7-140753334-TCA-CCT", "--assembly", "GRCh38"], "No ACMG level .* several codons"),
        (["MECP2:R306C"], "No class or ACMG level .* two numberings"),
    ],
)
def test_missing_class_or_level_is_explained(arguments, expected):
    text = run_mislens("explain", *arguments).stdout.decode()
    assert "ACMG    no level" in text
    assert re.search(expected, text.splitlines()[-1])
    assert not re.search("PP3|BP4", text.splitlines()[-1])


def test_plot_does_not_overwrite_an_input(tmp_path):
    (path := tmp_path / "transcripts.svg").write_text("NM_004333.6\n")
    result = run_mislens("explain", "BRAF:V600E", "--transcripts", path, "--plot", path)
    assert (result.returncode, path.read_text()) == (1, "NM_004333.6\n")


def test_facts_match_stored_alignment_columns(lens, reference):
    proteins, transcripts = reference.proteins, reference.transcripts
    protein_index = transcripts.protein_index[transcripts.find_transcripts("TP53")[0]]
    paper_lens = mislens.Mislens(model="paper")  # the extended model has no sequence_context
    sequence, covered_cases = proteins.get_sequence(protein_index), set()
    for position in range(20, 390, 9):
        ref = sequence[position - 1]
        alt = "S" if ref != "S" else "A"
        facts = lens.explain(f"TP53:{ref}{position}{alt}").facts
        site_index = np.array([proteins.start[protein_index] + position - 1])
        ref_code = proteins.residues[site_index]
        mammals = Evidence(proteins, Substitutions(site_index, ref_code, ref_code)).mammals
        aligned_residues = {STANDARD[code] for code in np.flatnonzero(mammals.frequency)}
        is_invariant, is_alt_aligned = aligned_residues == {ref}, alt in aligned_residues
        depth = int(mammals.depth[0])  # a lower bound from 63 on
        counted = f"{depth} mammals" if depth < 63 else f"aligned mammals (at least {depth})"
        invariant_fact = f"{FULL_NAMES[ref]} in all {counted}"
        assert (facts["mammal_conservation"] == invariant_fact) == is_invariant
        assert ("is seen" in facts["mammal_substitution"]) == is_alt_aligned
        context = paper_lens.explain(f"TP53:{ref}{position}{alt}").facts["sequence_context"]
        assert re.sub(r"[][]", "", context) == sequence[position - 10 : position + 9]
        # Only a lower bound is stored for primate depths, and for homolog depths above 9.
        assert not re.search(
            r"(?<!least )\b\d\d+ homologs|(?<!least )\b\d+ primates", " ".join(facts.values())
        )
        covered_cases.add((is_invariant, is_alt_aligned))
    assert len(covered_cases) == 3


def test_facts_distinguish_exact_depths_from_lower_bounds():
    assert (
        Column("mammals", "58", {"V": 1}).describe_conservation("V") == "valine in all 58 mammals"
    )
    assert (
        Column("mammals", "1", {"V": 1}).describe_substitution("E")
        == "glutamate is not in the one aligned mammal"
    )
    assert (
        Column("primates", "at least 5", {"V": 1}).describe_conservation("V")
        == "valine in all aligned primates (at least 5)"
    )


def test_missing_mammal_alignment_contributes_zero(lens, reference):
    proteins, transcripts = reference.proteins, reference.transcripts
    protein_index = transcripts.protein_index[transcripts.find_transcripts("MUC4")[0]]
    site_index = proteins.start[protein_index] + np.arange(proteins.length[protein_index])
    offset = np.flatnonzero(proteins.mammals.get_depths(site_index) == 0)[-1]
    ref = proteins.get_sequence(protein_index)[offset]
    explanation = lens.explain(f"MUC4:{ref}{offset + 1}{'G' if ref != 'G' else 'A'}")
    assert explanation.facts["mammal_substitution"] == "no mammals are aligned here"
    for reason in ("mammal_substitution", "mammal_conservation", "primate_substitution"):
        assert explanation.nn.contributions[reason] == 0


def test_gene_name_produces_gene_map(lens):
    gene_map = json.loads(run_mislens("explain", "hbb", "--json").stdout)
    assert gene_map["scores"][6][STANDARD.index("V")] == lens.score(["HBB:E7V"])[0].score
    assert gene_map["scores"][6][STANDARD.index("E")] is None
    assert b"Globin" in run_mislens("explain", "HBB").stdout


def test_gene_map_accepts_a_previous_symbol(lens):
    assert lens.map_gene("PARK2").gene == "PRKN"


@pytest.mark.parametrize(
    ("query", "expected"), [("HBB", b"Globin"), ("HBB_E7V", b"glutamate to valine")]
)
def test_plot_contains_labels(tmp_path, query, expected):
    assert run_mislens("explain", query, "--plot", tmp_path / "plot.svg").returncode == 0
    assert expected in (tmp_path / "plot.svg").read_bytes()
    assert b"known pathogenic" in (tmp_path / "plot.svg").read_bytes()


@pytest.mark.parametrize(
    ("query", "expected"), [("BRAF:A600E", "has Val at 600"), ("BRFA", "did you mean")]
)
def test_invalid_query_prints_one_error_line(query, expected):
    result = run_mislens("explain", query)
    (line,) = result.stderr.decode().splitlines()
    assert (result.returncode, result.stdout) == (1, b"")
    assert expected in line
