"""Training, evaluation, and agreement of the numpy scorer with scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from support import EXAMPLE, parse_records, run_mislens

import mislens
from mislens.arrays import select_rows
from mislens.biology import residues
from mislens.errors import AssemblyError, InputError, MislensError
from mislens.features.catalogue import REASONS
from mislens.features.groups import NETWORK
from mislens.features.matrix import REASON_BY_COLUMN, compute_feature_matrix, get_model_columns
from mislens.plots.heatmaps import save_grids
from mislens.scoring import acmg
from mislens.scoring.model import FOLD_COUNT, SUBSET_BY_RESIDUE, Model, find_model
from mislens.scoring.scorer import Scorer, compute_probability
from mislens.training import distillation, ensemble, metrics, rodents, studies, weights
from mislens.training.calibration import compute_acmg_thresholds
from mislens.training.config import TrainingConfig
from mislens.training.dataset import build_training_set, compute_example_weights
from mislens.training.evaluation import score_out_of_family
from mislens.training.fit import export_model, fit_estimators, fit_model
from mislens.training.labels import Examples, get_families, read_examples
from mislens.variants.substitutions import Substitutions

CONFIG = TrainingConfig(max_epochs=3)
PROTEIN_HEADER = "uniprot position ref_aa alt_aa label"
GENOME_HEADER = "chrom pos ref alt label"


def sample_substitutions(reference, count, seed):
    """Return random transcript indexes, and a substitution near the start of each."""
    rng, transcripts = np.random.default_rng(seed), reference.transcripts
    transcript_index = rng.integers(transcripts.sequence_count, size=count)
    codon_index = transcripts.first_codon[transcript_index] + rng.integers(1, 12, count)
    site_index = transcripts.get_site_index(transcript_index, codon_index)
    ref = residues.AS_STANDARD[reference.proteins.residues[site_index]].astype(int)
    return transcript_index, Substitutions(site_index, ref, (ref + rng.integers(1, 20, count)) % 20)


def write_table(directory, *lines):
    """Write space-separated `lines` as a TSV file and return its path."""
    path = directory / "labels.tsv"
    path.write_text("\n".join(lines).replace(" ", "\t"))
    return path


def parse_table(text):
    header, *rows = (line.split("\t") for line in text.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.fixture(scope="module")
def examples(reference):
    """Return examples with synthetic labels: a noisy threshold on BLOSUM62."""
    transcript_index, substitutions = sample_substitutions(reference, 1200, 0)
    noise = np.random.default_rng(0).normal(size=1200)
    label = (residues.BLOSUM62[substitutions.ref, substitutions.alt] + noise < -1).astype(int)
    return Examples(*substitutions, label, get_families(reference, transcript_index))


@pytest.fixture(scope="module")
def dataset(reference, examples):
    return build_training_set(reference.proteins, examples, "extended", np.random.default_rng(0))


@pytest.fixture(scope="module")
def estimators(reference, dataset):
    return fit_estimators(reference.proteins, dataset, CONFIG, np.random.default_rng(0))


@pytest.fixture(scope="module")
def trained_model(dataset, estimators):
    return export_model(dataset, estimators, CONFIG.seed)


@pytest.fixture(scope="module", params=["extended", "paper"])
def shipped_model(request, reference):
    return find_model(request.param, reference.store.directory)[0]


def test_shipped_models_have_18_svms_and_9_networks_per_fold(shipped_model):
    assert shipped_model.svm_bias.shape == (FOLD_COUNT + 1, 18)
    # Only the extended model is distilled, and so has an ensemble for all folds.
    is_extended = shipped_model.columns.tolist() == get_model_columns("svm", "extended")
    assert np.bincount(shipped_model.network_fold).tolist() == [9] * (FOLD_COUNT + is_extended)
    assert len(set(SUBSET_BY_RESIDUE[residues.encode_residues("FWY")])) == 1


def test_shipped_final_ensemble_follows_mean_of_folds(reference):
    model = find_model("extended", reference.store.directory)[0]
    _, substitutions = sample_substitutions(reference, 2000, 3)
    features = compute_feature_matrix(reference.proteins, substitutions, model.columns.tolist())
    *fold_logits, final_logit = (
        Scorer(model, fold).compute_logit_terms(features.T, substitutions.ref)[2].logit
        for fold in range(FOLD_COUNT + 1)
    )
    # It is not the mean itself, but is closer to that than any one fold is.
    errors = np.std([final_logit, *fold_logits] - np.mean(fold_logits, axis=0), axis=1)
    assert 0.001 < errors[0] < errors[1:].min() / 2


def test_exported_model_matches_scikit_learn(
    reference, dataset, estimators, trained_model, tmp_path
):
    (tmp_path / "model.npz").write_bytes(trained_model.to_bytes())
    model = Model.load(tmp_path / "model.npz")
    _, substitutions = sample_substitutions(reference, 200, 1)
    features = compute_feature_matrix(reference.proteins, substitutions, model.columns.tolist())
    z_scores = np.nan_to_num((features - model.mean) / model.scale)
    all_networks = [network for networks in estimators.ensembles for network in networks]
    for held_out_fold, networks in ((0, estimators.ensembles[0]), (FOLD_COUNT, all_networks)):
        _, svm, nn = Scorer(model, held_out_fold).compute_logit_terms(features.T, substitutions.ref)
        for row, subset_index in enumerate(SUBSET_BY_RESIDUE[substitutions.ref]):
            estimator = estimators.svms[subset_index][held_out_fold]
            margin = estimator.svm.decision_function(
                z_scores[row : row + 1, dataset.svm_column_index]
            )
            expected = estimator.platt.predict_proba(margin[:, None])[0, 1]
            assert compute_probability(svm.logit[row]) == pytest.approx(expected, abs=1e-5)
        inputs = z_scores[:, : networks[0].n_features_in_].astype(np.float64)
        logits = np.array([network.predict_log_proba(inputs) @ [-1, 1] for network in networks])
        assert nn.logit == pytest.approx(logits.mean(axis=0), abs=1e-4)


def test_model_generalizes_to_held_out_fold(reference, examples, trained_model):
    test_examples = select_rows(examples, trained_model.get_held_out_fold(examples.family) == 0)
    scores = Scorer(trained_model, 0).score_substitutions(
        reference.proteins, test_examples.substitutions
    )
    assert roc_auc_score(test_examples.label, scores.score) > 0.75


def test_held_out_labels_do_not_affect_estimators(reference, examples, dataset, trained_model):
    held_out_mask = dataset.folds.example_fold == 0
    singleton_mask = np.array([np.sum(examples.family == name) == 1 for name in examples.family])
    label = examples.label.copy()
    # Swap within one SVM subset: its class counts decide whether it gets a separate SVM.
    swap_mask = held_out_mask & singleton_mask & (examples.ref == residues.STANDARD.index("L"))
    label[[np.flatnonzero(swap_mask & (label == value))[0] for value in (0, 1)]] = 1, 0
    rng = np.random.default_rng(0)
    swapped = build_training_set(
        reference.proteins, examples._replace(label=label), "extended", rng
    )
    swapped = swapped._replace(folds=dataset.folds)
    swapped_model = export_model(
        swapped, fit_estimators(reference.proteins, swapped, CONFIG, rng), CONFIG.seed
    )
    substitutions = select_rows(examples.substitutions, held_out_mask)
    for held_out_fold, expect_equal in ((0, True), (FOLD_COUNT, False)):
        before, after = (
            Scorer(model, held_out_fold)
            .score_substitutions(reference.proteins, substitutions)
            .logit
            for model in (trained_model, swapped_model)
        )
        assert np.array_equal(before, after) == expect_equal
    assert np.array_equal(trained_model.thresholds[0], swapped_model.thresholds[0])


@given(st.integers(0, 2**32))
def test_contributions_sum_to_logit_of_score(reference, shipped_model, seed):
    _, substitutions = sample_substitutions(reference, 100, seed)
    scores = Scorer(shipped_model).score_substitutions(reference.proteins, substitutions)
    total = scores.baseline + scores.contributions.sum(axis=1)
    assert total == pytest.approx(scores.logit, abs=1e-9)
    assert 1 / (1 + np.exp(-total)) == pytest.approx(scores.score, abs=5.1e-5)


def test_ensemble_contributions_match_numerical_integrated_gradients(reference, trained_model):
    model, (_, substitutions) = trained_model, sample_substitutions(reference, 3, 2)
    features = compute_feature_matrix(reference.proteins, substitutions, model.columns.tolist())
    _, _, nn = Scorer(model).compute_logit_terms(features.T, substitutions.ref)
    input_count = model.unit_weight.shape[1]
    inputs = np.nan_to_num((features - model.mean) / model.scale)[:, :input_count]
    reason_index = [
        list(REASONS).index(REASON_BY_COLUMN[name]) for name in model.columns[:input_count]
    ]
    for z_scores, contributions in zip(inputs, nn.contributions, strict=True):
        path = (np.arange(4000)[:, None] + 0.5) / 4000 * z_scores
        active_mask = path @ model.unit_weight.T + model.unit_bias > 0
        gradient = (active_mask.mean(axis=0) * model.unit_output) @ model.unit_weight / 36
        expected = np.bincount(reason_index, z_scores * gradient, len(REASONS))
        assert contributions == pytest.approx(expected, abs=1e-3)


def test_score_is_independent_of_batch(reference, shipped_model):
    scorer, (_, substitutions) = Scorer(shipped_model), sample_substitutions(reference, 3500, 3)
    expected = scorer.score_substitutions(reference.proteins, substitutions).logit
    for rows in (slice(7, 8), slice(5, 900, 7), slice(None, None, -1)):
        scores = scorer.score_substitutions(reference.proteins, select_rows(substitutions, rows))
        assert scores.logit == pytest.approx(expected[rows], abs=1e-11)


def test_softening_moves_only_worst_targets_and_stops_at_half():
    label = np.repeat([0, 1], 101)
    output = np.tile(np.linspace(0, 1, 101), 2)
    target = ensemble.soften_targets(label, output, 0.9)
    assert np.flatnonzero(np.abs(target - label) > 1e-9).tolist() == list(range(91, 111))
    assert target[[95, 100, 101, 106]] == pytest.approx([0.25, 0.5, 0.5, 0.75])


def test_distillation_improves_networks_and_preserves_shape_and_scale():
    # The label is a step function of two columns, which small networks underfit after one epoch.
    inputs, unlabeled_inputs, test_inputs = (
        np.random.default_rng(0).normal(size=(3, 6000, 4)).astype(np.float32)
    )
    label, test_label = (
        (np.abs(rows[:, :2]).max(axis=1) < 1).astype(int) for rows in (inputs, test_inputs)
    )
    networks = [
        MLPClassifier((size,), random_state=size).partial_fit(inputs, label, classes=[0, 1])
        for size in (8, 12)
    ]
    before = ensemble.compute_mean_logit(networks, test_inputs)
    columns, config = (
        get_model_columns(NETWORK, "paper")[:4],
        TrainingConfig(distillation_epochs=80),
    )
    networks = distillation.distill_ensemble(
        networks, inputs, label, np.ones(len(inputs)), columns, unlabeled_inputs, config
    )
    after = ensemble.compute_mean_logit(networks, test_inputs)
    assert roc_auc_score(test_label, before) < 0.7 < 0.9 < roc_auc_score(test_label, after)
    assert after.std() == pytest.approx(before.std(), rel=0.25)
    assert [network.coefs_[0].shape for network in networks] == [(4, 8), (4, 12)]


def test_teacher_is_fitted_without_held_out_fold(reference, examples, trained_model, monkeypatch):
    teacher_labels, compute_teacher_logits = [], distillation.compute_teacher_logits

    def record_labels(inputs, label, *arguments):
        teacher_labels.append(label.tolist())
        return compute_teacher_logits(inputs, label, *arguments)

    monkeypatch.setattr(distillation, "compute_teacher_logits", record_labels)
    model = fit_model(reference.proteins, examples, replace(CONFIG, min_distillation_examples=0))
    example_fold = model.get_held_out_fold(examples.family)
    assert teacher_labels == [
        examples.label[example_fold != fold].tolist() for fold in range(FOLD_COUNT)
    ]
    assert np.bincount(model.network_fold).tolist() == [9] * (FOLD_COUNT + 1)
    fold_weight = model.unit_weight[model.network_fold[model.unit_network] < FOLD_COUNT]
    assert fold_weight.shape == trained_model.unit_weight.shape
    assert not np.allclose(fold_weight, trained_model.unit_weight)
    scores = score_out_of_family(model, reference, examples.substitutions, examples.family)
    assert roc_auc_score(examples.label, scores.nn) > 0.7


def test_overrepresented_and_non_disease_proteins_are_down_weighted():
    protein_index = np.repeat([0, 1, 2], [2, 120, 1])
    label = np.array([0, 1] * 61 + [0])
    weight = compute_example_weights(label, protein_index)
    assert weight[[2, -1]] / weight[0] == pytest.approx([0.5, 0.4])
    assert weight[label == 0].sum() == pytest.approx(weight[label == 1].sum())


def test_unlabeled_substitutions_stay_in_source_protein(reference, examples):
    proteins, rng = reference.proteins, np.random.default_rng(0)
    source_index, (site_index, ref, alt) = distillation.sample_unlabeled_substitutions(
        proteins, examples, examples.label.astype(float), rng
    )
    assert examples.label[source_index].all()
    expected = proteins.get_protein_index(examples.site_index[source_index])
    assert np.array_equal(proteins.get_protein_index(site_index), expected)
    assert np.array_equal(ref, residues.AS_STANDARD[proteins.residues[site_index]])
    assert np.all(alt != ref)


def test_acmg_thresholds_are_slightly_stricter_than_analytic_values():
    # For two unit normal distributions at -1.5 and 1.5, the likelihood ratio at x is exp(3x).
    rng = np.random.default_rng(0)
    label = rng.integers(2, size=100_000)
    gene_index = np.arange(len(label)) % 500
    thresholds = compute_acmg_thresholds(
        rng.normal(3 * label - 1.5), label, gene_index, gene_index, 0
    )
    expected = np.log([2.406, 5.79, 33.53]) / 3
    for side in (thresholds[3:], -thresholds[2::-1]):
        assert np.all((side > expected - 0.02) & (side < expected + 0.2))
    scores = np.array([-9, thresholds[2], 0, thresholds[3], 9])
    assert acmg.assign_levels(scores, thresholds).tolist() == [0, 2, 3, 4, 6]


def test_random_score_attains_no_acmg_level():
    rng, gene_index = np.random.default_rng(0), np.arange(3000) % 500
    score, label = rng.random(3000), rng.integers(2, size=3000)
    thresholds = compute_acmg_thresholds(score, label, gene_index, gene_index, 0)
    assert acmg.assign_levels(np.array([0, 0.5, 1]), thresholds).tolist() == [3, 3, 3]


def test_gene_level_score_attains_no_pp3_level():
    rng, gene_index = np.random.default_rng(0), np.arange(40_000) % 2000
    label = (gene_index < 100) * rng.integers(2, size=len(gene_index))
    score = rng.normal(4 * (gene_index < 100))
    assert np.all(compute_acmg_thresholds(score, label, gene_index, gene_index, 0)[3:] == np.inf)


@given(st.integers(0, 2**32))
def test_weighted_auc_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    label, weight = np.append(rng.integers(2, size=60), [0, 1]), rng.integers(1, 4, size=62)
    score = rng.integers(5, size=62) + label
    expected = roc_auc_score(label, score, sample_weight=weight)
    assert metrics.Ranking(score, label).compute_auc(weight) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([4, 1, 2, 3], [7 / 10, 3 / 4, 3 / 5, 4 / 5, 2 / 3, 10 / 600**0.5]),
        ([3, 0, 1, 0], [3 / 4, np.nan, 0, 1, 0, np.nan]),
        ([0, 0, 0, 0], [np.nan] * 6),
    ],
)
def test_classification_metrics(counts, expected):
    # `counts` holds true negatives, false positives, false negatives and true positives.
    disease_mask, label = np.repeat([False, True] * 2, counts), np.repeat([0, 0, 1, 1], counts)
    values = metrics.compute_classification_metrics(disease_mask, label)
    assert list(values) == ["accuracy", "precision", "sensitivity", "specificity", "f_score", "mcc"]
    assert list(values.values()) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    "text",
    [
        "uniprot\tposition\tref_aa\talt_aa\tlabel\nP15056\t600\tV\tE\t1\n",
        "\ufeffOur variants\r\n\r\nUniProt;Position;REF_AA;Alt_AA;Label\r\n"
        ';;;;\r\n"p15056";600;Val;glu;Pathogenic\r\n',
        "chrom,pos,ref,alt,label\nchr7,140753336,a,t,1\n7,100,A,T,0\n7,140753335,C,T,0\n",
        "chrom\tpos\tref\talt\tlabel\n7\t140753336\tA\t<DEL>,AC,T\t1\n",
        # The protein columns take precedence over the genomic ones, which denote V600A.
        "chrom,pos,ref,alt,uniprot,position,ref_aa,alt_aa,label\n7,140753336,A,G,P15056,600,V,E,1",
        "chrom,pos,ref,alt,uniprot,position,ref_aa,alt_aa,label\n7,140753336,A,T,P15056,600,A,G,1",
    ],
)
def test_label_table_resolves_protein_and_genomic_coordinates(reference, tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    site_index, ref, alt, label, _ = read_examples([tmp_path / "labels.csv"], reference, "GRCh38")
    protein_start = reference.proteins.start[reference.proteins.get_protein_index(site_index)]
    assert (site_index - protein_start + 1).tolist() == [600]
    assert (residues.decode_residues(ref), residues.decode_residues(alt), label[0]) == ("V", "E", 1)


@pytest.mark.parametrize(
    ("header", "row", "message"),
    [
        (PROTEIN_HEADER, "P15056 600 V E maybe", "line 2: the label is 'maybe'"),
        (PROTEIN_HEADER, "P15056 6e2 V E 1", "line 2: position is '6e2'"),
        (PROTEIN_HEADER, "P15056 600 A E 1", "no row is a missense change"),
        (GENOME_HEADER, "7 140753336 ? T 1", "line 2: REF is not"),
        (GENOME_HEADER, "7 140753336 A ? 1", "line 2: ALT is neither"),
    ],
)
def test_invalid_label_table_is_rejected(reference, tmp_path, header, row, message):
    with pytest.raises(InputError, match=message):
        read_examples([write_table(tmp_path, header, row)], reference, "GRCh38")


def test_label_table_on_another_assembly_is_rejected(reference, tmp_path):
    # The GRCh37 coordinates of BRAF codons 599 to 601, ACA GTG AAA, on the reverse strand.
    rows = [f"7 {140453132 + offset} {ref} G 1" for offset, ref in enumerate("TTTCACTGT")]
    path = write_table(tmp_path, GENOME_HEADER, *rows)
    assert len(read_examples([path], reference, "GRCh37").label)
    with pytest.raises(AssemblyError, match="those of GRCh37, but --assembly says GRCh38"):
        read_examples([path], reference, "GRCh38")


def test_too_few_labels_are_rejected(reference, examples):
    with pytest.raises(MislensError, match="ten variants of each class"):
        fit_model(reference.proteins, select_rows(examples, slice(50)), CONFIG)


@pytest.mark.parametrize("command", [("train", "-o"), ("evaluate", "--plot")], ids=" ".join)
def test_label_table_is_not_overwritten(tmp_path, command):
    path = write_table(tmp_path, PROTEIN_HEADER, "P15056 600 V E 1")
    result = run_mislens(*command, path, path)
    assert (result.returncode, b"this is also an input" in result.stderr) == (1, True)
    assert "P15056" in path.read_text()


def test_train_evaluate_and_annotate_with_custom_model(reference, tmp_path, annotate_bytes):
    transcripts = reference.transcripts
    transcript_index, (site_index, refs, alts) = sample_substitutions(reference, 300, 4)
    positions = transcripts.get_uniprot_position(
        site_index
        - transcripts.get_site_index(transcript_index, transcripts.first_codon[transcript_index])
        + transcripts.first_codon[transcript_index]
    )
    rows = []
    for index, position, ref, alt in zip(transcript_index, positions, refs, alts, strict=True):
        similarity = residues.BLOSUM62[ref, alt]
        variant = (
            transcripts.get_names(index).uniprot,
            position,
            *residues.decode_residues([ref, alt]),
        )
        cells = *variant, int(similarity < -1), (similarity + 1.5) / 5, -similarity
        rows.append(" ".join(map(str, cells)))
    table_path = write_table(tmp_path, f"{PROTEIN_HEADER} SIFT mine", *rows)
    model_path, plot_path = tmp_path / "model.npz", tmp_path / "curves.svg"
    assert run_mislens("train", table_path, "--features", "paper", "-o", model_path).returncode == 0

    result = run_mislens(
        "evaluate",
        table_path,
        "--model",
        model_path,
        "--peers",
        "SIFT,mine>1.5",
        "--plot",
        plot_path,
    )
    by_tool = {row["tool"]: row for row in parse_table(result.stdout.decode())}
    assert list(by_tool) == ["mislens", "mislens_svm", "mislens_nn", "SIFT", "mine"]
    assert 0.6 < float(by_tool["mislens"]["auc_low"]) < float(by_tool["mislens"]["auc"])
    assert by_tool["SIFT"]["auc"] == by_tool["mine"]["auc"] == by_tool["mine"]["mcc"] == "1.0000"
    assert b"Calibration" in plot_path.read_bytes()

    custom, default = (
        parse_records(annotate_bytes(EXAMPLE.read_bytes(), model=model))
        for model in (model_path, "extended")
    )
    assert [record.changes for record in custom] == [record.changes for record in default]
    assert custom[0].info["MISLENS_SCORE"] != default[0].info["MISLENS_SCORE"]


def test_category_weights_recover_synthetic_signal(reference, examples, tmp_path):
    proline_label = (examples.alt == residues.STANDARD.index("P")).astype(int)
    grids = list(
        weights.fit_category_weights(reference.proteins, examples._replace(label=proline_label), 0)
    )
    log_odds, substitution = grids[:2]
    assert substitution.columns[np.nanargmax(substitution.values[-1])] == "P"
    assert log_odds.columns[np.nanargmax(log_odds.values) % 20] == "P"
    assert np.isnan(substitution.values[0, 0])
    save_grids(grids, tmp_path)
    assert {path.stem for path in tmp_path.glob("*.png")} == set(weights.CATEGORIES)
    assert (tmp_path / "all.tsv").read_text().splitlines()[0].count("\t") == 66


def test_weights_command_tabulates_shipped_model(tmp_path):
    assert run_mislens("weights", "--model", "paper", "-o", tmp_path).returncode == 0
    rows = parse_table((tmp_path / "conservation.tsv").read_text())
    assert len(rows) == 18
    assert np.mean([float(row["ref_frequency"]) for row in rows]) > 0


def test_svm_study_identifies_informative_features(reference, examples):
    results = studies.run_svm_study(reference.proteins, examples, CONFIG)
    auc = {(row["features"], row["classifier"]): row["auc"] for row in results}
    assert auc["substitution", "linear, by subset"] > 0.7 > auc["domain", "linear, whole set"]
    assert auc["all", "RBF, whole set"] > 0.6


def test_network_study_measures_effect_of_accessibility(reference, examples):
    rsa = compute_feature_matrix(reference.proteins, examples.substitutions, ["rsa_here"])[:, 0]
    burial_examples = examples._replace(label=(rsa < np.median(rsa)).astype(int))
    results = studies.run_network_study(reference.proteins, burial_examples, None, CONFIG)
    count, auc = ({row["design"]: row[key] for row in results} for key in ("variants", "auc"))
    assert count["with an alignment"] + count["on BLOSUM62 alone"] == count["no softening"] == 1200
    assert count["where SIFT agrees"] < count["with an alignment"]
    assert auc["softened to 83%"] > max(auc["no accessibility"] + 0.05, 0.85)


def test_rodent_only_residue_is_removed_from_features(reference, tmp_path):
    proteins, transcripts = reference.proteins, reference.transcripts
    protein_index = transcripts.protein_index[transcripts.find_transcripts("TP53")[0]]
    human, start = proteins.get_sequence(protein_index), proteins.start[protein_index]
    cow = human[:128] + "P" + human[129:]
    mouse = cow[:122] + "V" + cow[123:]
    path = tmp_path / "mammals.sto"
    path.write_text(f"hg38 {human}\nmm10 {mouse}\nbosTau8 {cow}\n//\n")
    examples = Examples(*(np.array([value]) for value in (start + 174, 0, 1, 1, "P04637")))
    _, features = rodents.sample_rodent_differences(
        path, proteins, examples, 9, ["alt_frequency"], np.random.default_rng(0)
    )
    assert sorted(features[:, 0] > 0) == [False, True]


def test_fitness_is_correlated_by_assay(tmp_path):
    results = mislens.Mislens().score(f"TP53:R175{alt}" for alt in "ACDEHKP")
    rows = [
        f"{assay},P04637,175,R,{result.input[-1]},{sign * result.score}"
        for assay, sign in (("=a", -1), ("b", 1))
        for result in results
    ]
    path = write_table(tmp_path, "assay,uniprot,position,ref_aa,alt_aa,score", *rows)
    output = run_mislens("evaluate", path, "--fitness", "score").stdout.decode()
    correlation = {row["assay"]: float(row["spearman"]) for row in parse_table(output)}
    assert list(correlation) == ["'=a", "b", "mean"]
    assert correlation["mean"] == 0
    assert correlation["'=a"] == -correlation["b"] > 0.7
