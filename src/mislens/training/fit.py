"""The stages of training: SVMs, networks, distillation, calibration and export."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from sklearn.neural_network import MLPClassifier

from mislens.arrays import BoolArray, FloatArray
from mislens.biology.residues import AS_STANDARD
from mislens.features.groups import EXTENDED
from mislens.features.matrix import standardize_features
from mislens.io.output import OutputFile
from mislens.io.paths import validate_paths
from mislens.reference import Reference
from mislens.reference.model_checksums import record_model_checksum
from mislens.reference.proteins import Proteins
from mislens.reference.store import MANIFEST
from mislens.scoring.model import FOLD_COUNT, SUBSET_BY_RESIDUE, SUBSETS, Model
from mislens.scoring.scorer import DECIMALS, compute_probability
from mislens.training import calibration, distillation, ensemble, svm
from mislens.training.config import TrainingConfig, open_process_pool
from mislens.training.dataset import (
    TRAINING_FOLDS,
    TrainingSet,
    build_training_set,
    compute_training_features,
)
from mislens.training.labels import Examples, find_common_examples, read_examples

log = logging.getLogger(__name__)

_MIN_SUBSET_EXAMPLES = 5  # of each class in each fold, for a subset to get a separate SVM
_POOLED_SUBSET = -1
_MAX_EPOCHS_BEFORE_DISTILLATION = 8

type Ensemble = list[MLPClassifier]


class Estimators(NamedTuple):
    """The fitted scikit-learn estimators, and their cross-validated logits for calibration."""

    svms: list[list[svm.CalibratedSvm]]  # by subset, then by held-out fold
    svm_logit: FloatArray  # shape (held-out fold, example)
    ensembles: list[Ensemble]  # by held-out fold; there is one for FOLD_COUNT only if distilled
    nn_logit: FloatArray  # shape (held-out fold, example)


def train_model(
    label_paths: Sequence[Path],
    output_path: Path,
    reference: Reference,
    assembly: str,
    config: TrainingConfig,
    common_path: Path | None = None,
) -> None:
    """Fit a model to label tables and write it to `output_path`.

    The variants in the table `common_path` are excluded from the calibration of the ACMG levels.
    """
    tables = [reference.store.directory / name for name in (MANIFEST, *reference.store.files)]
    validate_paths([*label_paths, common_path, *tables], [output_path])
    output = OutputFile(output_path)
    with output.open():  # fail before training if the path is not writable
        examples = read_examples(label_paths, reference, assembly)
        common_mask = find_common_examples(examples, common_path, reference)
        output.write(fit_model(reference.proteins, examples, config, common_mask).to_bytes())
    record_model_checksum(output_path)


def fit_model(
    proteins: Proteins,
    examples: Examples,
    config: TrainingConfig,
    common_mask: BoolArray | None = None,
) -> Model:
    rng = np.random.default_rng(config.seed)
    dataset = build_training_set(proteins, examples, config.feature_set, rng)
    estimators = fit_estimators(proteins, dataset, config, rng)
    return export_model(dataset, estimators, config.seed, common_mask)


def fit_estimators(
    proteins: Proteins, dataset: TrainingSet, config: TrainingConfig, rng: np.random.Generator
) -> Estimators:
    with open_process_pool(config) as pool:
        svms, svm_logit = _fit_svms(pool, dataset, config.seed)
        has_enough_examples = len(dataset.z_scores) >= config.min_distillation_examples
        is_distilled = config.feature_set == EXTENDED and has_enough_examples
        if is_distilled:
            config = replace(
                config, max_epochs=min(config.max_epochs, _MAX_EPOCHS_BEFORE_DISTILLATION)
            )
        ensembles, validation_logits = _fit_ensembles(pool, dataset, config)
        if is_distilled:
            ensembles = _distill_ensembles(pool, proteins, dataset, ensembles, config, rng)
    nn_logit = _collect_network_logits(dataset, ensembles, validation_logits)
    return Estimators(svms, svm_logit, ensembles, nn_logit)


def export_model(
    dataset: TrainingSet, estimators: Estimators, seed: int, common_mask: BoolArray | None = None
) -> Model:
    """Calibrate the estimators and copy their parameters into a `Model`."""
    blend, thresholds = _calibrate_scores(dataset, estimators, seed, common_mask)
    svm_weight, svm_center, svm_bias = _export_svms(dataset, estimators.svms)
    ensembles = estimators.ensembles
    networks = [network for networks in ensembles for network in networks]
    unit_counts = [len(network.intercepts_[0]) for network in networks]
    return Model(
        columns=np.array(dataset.columns),
        mean=dataset.mean,
        scale=dataset.scale,
        svm_weight=svm_weight,
        svm_centre=svm_center,
        svm_bias=svm_bias,
        unit_weight=_zero_small_weights(np.vstack([network.coefs_[0].T for network in networks])),
        unit_bias=_zero_small_weights(np.hstack([network.intercepts_[0] for network in networks])),
        unit_output=_zero_small_weights(
            np.hstack([network.coefs_[1][:, 0] for network in networks])
        ),
        unit_network=np.repeat(np.arange(len(networks)), unit_counts),
        network_bias=np.hstack([network.intercepts_[1] for network in networks]),
        network_fold=np.repeat(np.arange(len(ensembles)), list(map(len, ensembles))),
        blend=blend,
        thresholds=thresholds,
        families=dataset.folds.families,
        family_fold=dataset.folds.family_fold,
        min_species_count=dataset.min_species_count,
    )


def _fit_svms(
    pool: Parallel, dataset: TrainingSet, seed: int
) -> tuple[list[list[svm.CalibratedSvm]], FloatArray]:
    """Fit the subset SVMs. Subsets with too few examples share one that is fitted to all rows."""
    log.info("fitting %d subset SVMs on %d columns", len(SUBSETS), len(dataset.svm_column_index))
    inputs = dataset.z_scores[:, dataset.svm_column_index]
    label, fold = dataset.examples.label, dataset.folds.example_fold
    subset_index = SUBSET_BY_RESIDUE[AS_STANDARD[dataset.examples.ref]]
    counts = np.zeros((len(SUBSETS), FOLD_COUNT, 2), int)
    np.add.at(counts, (subset_index, fold, label), 1)
    separate_mask = counts.min(axis=(1, 2)) >= _MIN_SUBSET_EXAMPLES
    row_masks = {index: subset_index == index for index in np.flatnonzero(separate_mask).tolist()}
    if not separate_mask.all():
        # First, so that the separate SVMs overwrite its logits.
        row_masks = {_POOLED_SUBSET: np.ones(len(label), bool), **row_masks}
    results = pool(
        delayed(svm.fit_calibrated_svms)(
            inputs[mask], label[mask], fold[mask], TRAINING_FOLDS, seed
        )
        for mask in row_masks.values()
    )
    svms, logit = {}, np.zeros((len(TRAINING_FOLDS), len(label)))
    for (index, mask), result in zip(row_masks.items(), results, strict=True):
        svms[index], logit[:, mask] = result
    return [svms.get(index) or svms[_POOLED_SUBSET] for index in range(len(SUBSETS))], logit


def _fit_ensembles(
    pool: Parallel, dataset: TrainingSet, config: TrainingConfig
) -> tuple[list[Ensemble], list[FloatArray]]:
    """Return, by held-out fold, an ensemble and the validation logits of the other folds' rows."""
    log.info("fitting the networks on %d columns", len(dataset.network_columns))
    inputs, label, fold = dataset.network_inputs, dataset.examples.label, dataset.folds.example_fold
    training_masks = (fold != held_out_fold for held_out_fold in range(FOLD_COUNT))
    results = pool(
        delayed(ensemble.fit_ensemble)(
            inputs[mask],
            label[mask],
            dataset.weight[mask],
            fold[mask],
            config.seed * FOLD_COUNT + held_out_fold,
            config.max_epochs,
            ensemble.HIDDEN_SIZES[config.feature_set],
        )
        for held_out_fold, mask in enumerate(training_masks)
    )
    return [result.networks for result in results], [result.validation_logit for result in results]


def _distill_ensembles(
    pool: Parallel,
    proteins: Proteins,
    dataset: TrainingSet,
    ensembles: list[Ensemble],
    config: TrainingConfig,
    rng: np.random.Generator,
) -> list[Ensemble]:
    """Distill each fold's ensemble, and append one that stands in for the mean of them all."""
    log.info("distilling boosted trees and wider networks into the networks")
    columns, column_count = dataset.network_columns, len(dataset.network_columns)
    source_index, substitutions = distillation.sample_unlabeled_substitutions(
        proteins, dataset.examples, dataset.weight, rng
    )
    features, _ = compute_training_features(proteins, substitutions, columns, rng)
    unlabeled_inputs = standardize_features(
        features, dataset.mean[:column_count], dataset.scale[:column_count]
    )
    training_masks = (dataset.folds.example_fold != fold for fold in range(FOLD_COUNT))
    ensembles = pool(
        delayed(distillation.distill_ensemble)(
            networks,
            dataset.network_inputs[mask],
            dataset.examples.label[mask],
            dataset.weight[mask],
            columns,
            unlabeled_inputs[mask[source_index]],
            config,
        )
        for networks, mask in zip(ensembles, training_masks, strict=True)
    )
    all_inputs = np.vstack([dataset.network_inputs, unlabeled_inputs])
    return ensembles + pool(
        [delayed(distillation.compress_ensembles)(ensembles, all_inputs, config)]
    )


def _collect_network_logits(
    dataset: TrainingSet, ensembles: list[Ensemble], validation_logits: list[FloatArray]
) -> FloatArray:
    """Return shape (held-out fold, example), from networks trained on neither of the two."""
    fold = dataset.folds.example_fold
    logit = np.zeros((len(TRAINING_FOLDS), len(fold)))
    for held_out_fold, networks in enumerate(ensembles[:FOLD_COUNT]):
        test_mask = fold == held_out_fold
        logit[held_out_fold, ~test_mask] = validation_logits[held_out_fold]
        logit[-1, test_mask] = ensemble.compute_mean_logit(
            networks, dataset.network_inputs[test_mask]
        )
    return logit


def _calibrate_scores(
    dataset: TrainingSet, estimators: Estimators, seed: int, common_mask: BoolArray | None
) -> tuple[FloatArray, FloatArray]:
    """Fit the blend to the examples without hidden evidence.

    The thresholds are fitted to those of them that are rare and have enough aligned species.
    """
    log.info("calibrating")
    label, family = dataset.examples.label, dataset.examples.family
    blends, thresholds = [], []
    for folds, svm_logit, nn_logit in zip(
        TRAINING_FOLDS, estimators.svm_logit, estimators.nn_logit, strict=True
    ):
        mask = np.isin(dataset.folds.example_fold, list(folds)) & ~dataset.hidden_evidence_mask
        logits = np.stack([svm_logit, nn_logit], axis=1)
        blend = calibration.fit_blend(logits[mask], label[mask])
        blends.append(blend)
        mask &= ~dataset.few_species_mask
        if common_mask is not None:
            mask &= ~common_mask
        score = compute_probability(blend[0] + logits[mask] @ blend[1:]).round(DECIMALS)
        thresholds.append(
            calibration.compute_acmg_thresholds(
                score, label[mask], dataset.protein_index[mask], family[mask], seed
            )
        )
    return np.array(blends, np.float32), np.array(thresholds)


def _export_svms(
    dataset: TrainingSet, svms: list[list[svm.CalibratedSvm]]
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the weights, centers and biases of `Model`, with zeros in network-only columns."""
    bias = np.zeros((len(TRAINING_FOLDS), len(SUBSETS)), np.float32)
    weight, center = np.zeros((2, *bias.shape, len(dataset.columns)), np.float32)
    for held_out_fold, subset_index in np.ndindex(bias.shape):
        index = held_out_fold, subset_index, dataset.svm_column_index
        parameters = svms[subset_index][held_out_fold].export_parameters()
        weight[index], center[index], bias[held_out_fold, subset_index] = parameters
    return weight, center, bias


def _zero_small_weights(weights: FloatArray) -> FloatArray:
    """Zero the near-denormal values that weight decay leaves, since they slow down arithmetic."""
    return np.where(np.abs(weights) < 1e-8, 0, weights).astype(np.float32)
