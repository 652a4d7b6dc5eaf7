"""Both papers' experiments, repeated on a label table with folds split by protein family."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import delayed
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from mislens.arrays import BoolArray, FloatArray, IntArray
from mislens.biology.residues import AS_STANDARD
from mislens.features.groups import NETWORK, SVM
from mislens.features.matrix import compute_feature_matrix, get_model_columns
from mislens.reference import Reference
from mislens.reference.proteins import Proteins
from mislens.scoring.model import FOLD_COUNT, SUBSET_BY_RESIDUE
from mislens.scoring.scorer import SIFT_THRESHOLD
from mislens.training import ensemble, rodents, svm
from mislens.training.config import TrainingConfig, open_process_pool
from mislens.training.dataset import assign_folds
from mislens.training.evaluation import ResultRows
from mislens.training.labels import Examples, read_examples
from mislens.training.metrics import Ranking, compute_classification_metrics
from mislens.training.weights import compute_category_features

_SVM_FOLD_COUNT = 10
_MAX_RBF_EXAMPLES = 15_000

# The class ratio of NetDiseaseSNP's labels before balancing.
_NEUTRAL_PER_DISEASE = 20_202 / 38_670


class _NetworkDesign(NamedTuple):
    features: FloatArray  # shape (example, column)
    label: IntArray
    fold: IntArray
    training_mask: BoolArray


def run_study(
    study: str,
    path: Path,
    reference: Reference,
    assembly: str,
    mammals_path: Path | None,
    config: TrainingConfig,
) -> ResultRows:
    """Run the "svm" or "network" study on the label table at `path`."""
    examples = read_examples([path], reference, assembly)
    if study == SVM:
        return run_svm_study(reference.proteins, examples, config)
    return run_network_study(reference.proteins, examples, mammals_path, config)


def run_svm_study(proteins: Proteins, examples: Examples, config: TrainingConfig) -> ResultRows:
    """Cross-validate subset and whole-set SVMs by feature category, as van den Berg et al. do."""
    label, fold = examples.label, assign_folds(examples, _SVM_FOLD_COUNT).example_fold
    by_residue, single_subset = (
        SUBSET_BY_RESIDUE[AS_STANDARD[examples.ref]],
        np.zeros(len(label), int),
    )
    all_mask = np.ones(len(label), bool)
    sample_mask = np.random.default_rng(config.seed).permutation(len(label)) < _MAX_RBF_EXAMPLES
    features = compute_category_features(proteins, examples)
    designs = []
    for category in features:
        designs.append((category, "linear, by subset", by_residue, all_mask))
        designs.append((category, "linear, whole set", single_subset, all_mask))
    designs.append(("all", "linear, whole set", single_subset, sample_mask))
    designs.append(("all", "RBF, whole set", single_subset, sample_mask))
    with open_process_pool(config) as pool:
        logits = pool(
            delayed(_cross_validate_svms)(
                features[category][mask],
                label[mask],
                fold[mask],
                subset_index[mask],
                "RBF" in classifier,
                config.seed,
            )
            for category, classifier, subset_index, mask in designs
        )
    return [
        {
            "features": category,
            "classifier": classifier,
            "variants": mask.sum(),
            "auc": Ranking(logit, label[mask]).compute_auc(),
        }
        for (category, classifier, _, mask), logit in zip(designs, logits, strict=True)
    ]


def run_network_study(
    proteins: Proteins, examples: Examples, mammals_path: Path | None, config: TrainingConfig
) -> ResultRows:
    """Measure the effects of softening, accessibility and balancing, as NetDiseaseSNP does."""
    label = examples.label
    designs = _build_network_designs(proteins, examples, mammals_path, config.seed)
    with open_process_pool(config) as pool:
        outputs = pool(
            delayed(_cross_validate_networks)(design, config) for design in designs.values()
        )
    # Rodent differences are training data only, so their rows are dropped.
    logits = {name: output[:, : len(label)] for name, output in zip(designs, outputs, strict=True)}

    def measure_design(
        name: str, logit: FloatArray, rows: BoolArray | slice = slice(None)
    ) -> dict[str, object]:
        return {
            "design": name,
            "variants": len(label[rows]),
            "auc": Ranking(logit[rows], label[rows]).compute_auc(),
            **compute_classification_metrics(logit[rows] >= 0, label[rows]),
        }

    step_logits = logits.pop("softening")
    final_logit = step_logits[-1]
    sift, depth = compute_feature_matrix(
        proteins, examples.substitutions, ["sift", "aligned_residues"]
    ).T
    agreement_mask = (sift < SIFT_THRESHOLD) == (final_logit >= 0)
    steps = ("no softening", *(f"softened to {level:.0%}" for level in ensemble.SOFTENING_LEVELS))
    return [
        *(measure_design(name, logit) for name, logit in zip(steps, step_logits, strict=True)),
        measure_design("with an alignment", final_logit, depth > 0),
        measure_design("where SIFT agrees", final_logit, (depth > 0) & agreement_mask),
        measure_design("on BLOSUM62 alone", final_logit, depth == 0),
        *(measure_design(name, logit[-1]) for name, logit in logits.items()),
    ]


def _build_network_designs(
    proteins: Proteins, examples: Examples, mammals_path: Path | None, seed: int
) -> dict[str, _NetworkDesign]:
    label, fold = examples.label, assign_folds(examples).example_fold
    columns = get_model_columns(NETWORK, "paper")
    features = compute_feature_matrix(proteins, examples.substitutions, columns)
    sequence_column_index = [
        index for index, name in enumerate(columns) if not name.startswith(("rsa", "reliability"))
    ]
    baseline = _NetworkDesign(features, label, fold, np.ones(len(label), bool))
    designs = {
        "softening": baseline,
        "no accessibility": baseline._replace(features=features[:, sequence_column_index]),
    }
    if mammals_path:
        rng = np.random.default_rng(seed)
        neutral_fraction = _NEUTRAL_PER_DISEASE * label.sum() / np.sum(label == 0)
        training_mask = (label == 1) | (rng.random(len(label)) < neutral_fraction)
        designs["few neutral variants"] = baseline._replace(training_mask=training_mask)
        missing_count = int(2 * label.sum() - training_mask.sum())
        source_index, rodent_features = rodents.sample_rodent_differences(
            mammals_path, proteins, examples, missing_count, columns, rng
        )
        designs["balanced with rodent differences"] = _NetworkDesign(
            np.vstack([features, rodent_features]),
            np.append(label, np.zeros(len(source_index), int)),
            np.append(fold, fold[source_index]),
            np.append(training_mask, np.ones(len(source_index), bool)),
        )
    return designs


def _cross_validate_svms(
    features: FloatArray,
    label: IntArray,
    fold: IntArray,
    subset_index: IntArray,
    use_rbf: bool,
    seed: int,
) -> FloatArray:
    """Return out-of-fold outputs. Linear SVMs are Platt-scaled to make subsets comparable."""
    logit = np.zeros(len(label))
    for subset, test_fold in np.unique(np.stack([subset_index, fold]), axis=1).T:
        test_mask = (subset_index == subset) & (fold == test_fold)
        training_mask = (subset_index == subset) & (fold != test_fold)
        inputs, training_label = features[training_mask], label[training_mask]
        if not 0 < training_label.sum() < len(training_label):
            continue
        if use_rbf:
            model = make_pipeline(StandardScaler(), SVC(C=1, gamma=0.01)).fit(
                inputs, training_label
            )
            logit[test_mask] = model.decision_function(features[test_mask])
        else:
            model = svm.fit_svm(inputs, training_label, seed)
            platt = LogisticRegression().fit(
                model.decision_function(inputs)[:, None], training_label
            )
            logit[test_mask] = svm.CalibratedSvm(model, platt).compute_logit(features[test_mask])
    return logit


def _cross_validate_networks(design: _NetworkDesign, config: TrainingConfig) -> FloatArray:
    """Return out-of-fold logits before and after each softening step: shape (step, example)."""
    features, label, fold, training_mask = design
    inputs = StandardScaler().fit_transform(features)
    logits = np.zeros((len(ensemble.SOFTENING_LEVELS) + 1, len(label)))
    for test_fold in range(FOLD_COUNT):
        test_mask = fold == test_fold
        mask = training_mask & ~test_mask
        trainer = ensemble.EnsembleTrainer(
            inputs[mask],
            label[mask],
            np.ones(mask.sum()),
            fold[mask],
            config.seed + test_fold,
            config.max_epochs,
        )
        steps = [
            *trainer.run_softening(),
            trainer.fit_fold_networks(ensemble.SOFTENING_HIDDEN_SIZE),
        ]
        for logit, step in zip(logits, steps, strict=True):
            logit[test_mask] = ensemble.compute_mean_logit(step.networks, inputs[test_mask])
    return logits
