"""Calibration of the ACMG levels on rare variants, and their validation."""

import io
from dataclasses import replace

import numpy as np
import pytest
from support import run_mislens

from mislens.scoring.model import Model, find_model
from mislens.training.config import TrainingConfig
from mislens.training.dataset import build_training_set
from mislens.training.fit import export_model, fit_estimators
from mislens.training.labels import Examples, find_common_examples, read_examples
from mislens.training.levels import tabulate_levels

LABELS = """uniprot position ref_aa alt_aa label
P04637 72 P R 0
P04637 72 P A 0
P04637 175 R H 1
P04637 248 R Q 1
P15056 600 V E 1
"""


def write_table(path, text):
    path.write_text(text.replace(" ", "\t"))
    return path


def test_common_variants_are_matched_by_substitution(reference, tmp_path):
    examples = read_examples([write_table(tmp_path / "labels.tsv", LABELS)], reference, "GRCh38")
    for text in (
        "chrom pos ref alt\n17 7676154 G C\n",
        "uniprot position ref_aa alt_aa\nP04637 72 P R\n",
    ):
        path = write_table(tmp_path / "common.tsv", text)
        common_mask = find_common_examples(examples, path, reference)
        assert examples.alt[common_mask].tolist() == ["ACDEFGHIKLMNPQRSTVWY".index("R")]
        assert examples.label[common_mask].tolist() == [0]


def test_label_at_an_exon_edge_is_kept(reference, tmp_path):
    # The last base of TP53's exon 5, c.559G>A
    path = write_table(tmp_path / "labels.tsv", "chrom pos ref alt label\n17 7675053 C T 1\n")
    assert read_examples([path], reference, "GRCh38").label.tolist() == [1]


def test_thresholds_ignore_common_variants_and_few_species_but_the_blend_does_not(reference):
    proteins, rng = reference.proteins, np.random.default_rng(0)
    site_index = proteins.start[:1200] + 20
    ref, label = proteins.residues[site_index].astype(int) % 20, rng.integers(2, size=1200)
    examples = Examples(site_index, ref, (ref + 1) % 20, label, site_index.astype(str))
    dataset = build_training_set(proteins, examples, "paper", rng)
    config = TrainingConfig(feature_set="paper", max_epochs=1)
    estimators = fit_estimators(proteins, dataset, config, rng)
    # Only the examples of `easy_mask` are separable, and all are in one disease gene.
    easy_mask = np.arange(1200) % 2 == 0
    logit = np.tile(rng.normal(size=1200) + easy_mask * (12 * label - 6), (5, 1))
    estimators = estimators._replace(svm_logit=logit, nn_logit=logit)
    dataset = dataset._replace(protein_index=0 * label, few_species_mask=np.zeros(1200, bool))

    baseline = export_model(dataset, estimators, 0)
    assert np.isfinite(baseline.thresholds[-1, 1:5]).all()
    for model in (
        export_model(dataset, estimators, 0, common_mask=easy_mask),
        export_model(dataset._replace(few_species_mask=easy_mask), estimators, 0),
    ):
        assert np.isinf(model.thresholds[-1]).all()
        assert model.blend.tolist() == baseline.blend.tolist()


def test_level_table_has_the_likelihood_ratio_between_its_bounds():
    level_index = np.repeat([0, 3, 0, 3, 6], [800, 200, 50, 450, 500])
    label = np.repeat([0, 1], 1000)
    rows = tabulate_levels(level_index, label, np.arange(2000), seed=0)
    assert [(row["neutral"], row["disease"]) for row in rows[::3]] == [
        (800, 50),
        (200, 450),
        (0, 500),
    ]
    assert rows[0]["likelihood_ratio"] == pytest.approx(50 / 800, rel=0.03)
    # The delta method gives a standard error of 0.139 for the logarithm of that ratio.
    bounds = rows[0]["ratio_low"], rows[0]["ratio_high"]
    assert bounds == pytest.approx(51 / 801 * np.exp([-1.645 * 0.139, 1.645 * 0.139]), rel=0.05)


def test_evaluate_levels_omits_common_variants(tmp_path):
    labels = write_table(tmp_path / "labels.tsv", LABELS)
    common = write_table(tmp_path / "common.tsv", "chrom pos ref alt\n17 7676154 G C\n")
    result = run_mislens("evaluate", labels, "--levels", "--common", common)
    assert result.returncode == 0, result.stderr
    rows = [line.split("\t") for line in result.stdout.decode().splitlines()]
    assert rows[0][:4] == ["subset", "level", "disease", "neutral"]
    counts = np.array([row[2:4] for row in rows if row[0] == "all_genes"], int)
    assert counts.sum(axis=0).tolist() == [3, 1]
    assert b"--common needs --levels" in run_mislens("evaluate", labels, "--common", common).stderr


def test_format_1_model_has_no_species_limit(reference, tmp_path):
    model = replace(find_model("paper", reference.store.directory)[0], min_species_count=7)
    (path := tmp_path / "new.npz").write_bytes(model.to_bytes())
    assert Model.load(path).min_species_count == 7
    with np.load(io.BytesIO(model.to_bytes())) as archive:
        arrays = {name: archive[name] for name in archive if name != "min_species_count"}
    np.savez(tmp_path / "old.npz", **arrays | {"format": 1})
    assert Model.load(tmp_path / "old.npz").min_species_count == 0
