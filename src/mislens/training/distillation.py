"""Knowledge distillation into an ensemble, which keeps its architecture.

A mix of boosted trees and networks outperforms both, but trees have no closed-form contributions.
The mix is therefore only a teacher: it labels the examples and as many random nearby variants, and
the ensemble is trained on those labels. Inputs have shape (example, column).
"""

from collections.abc import Sequence
from copy import deepcopy

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor

from mislens.arrays import FloatArray, IntArray
from mislens.biology.residues import AS_STANDARD
from mislens.features.matrix import REASON_BY_COLUMN
from mislens.reference.proteins import Proteins
from mislens.scoring.scorer import compute_probability
from mislens.training.config import TrainingConfig
from mislens.training.ensemble import compute_logit, compute_mean_logit, get_parameters
from mislens.training.labels import Examples
from mislens.variants.substitutions import Substitutions

_MAX_SITE_OFFSET = 15
_TREE_WEIGHT = 0.5
_TEACHER_NETWORK_COUNT = 4
_TEACHER_EPOCHS, _TEACHER_AVERAGED_EPOCHS = 8, 4
_MAX_CHUNK_SIZE = 50_000


def sample_unlabeled_substitutions(
    proteins: Proteins, examples: Examples, weight: FloatArray, rng: np.random.Generator
) -> tuple[IntArray, Substitutions]:
    """Sample substitutions near the examples; also return each one's source example index.

    Alternate residues follow the examples' smoothed substitution frequencies.
    """
    count = len(weight)
    source_index = np.sort(rng.choice(count, count, p=weight / weight.sum()))
    source_site_index = examples.site_index[source_index]
    protein_index = proteins.get_protein_index(source_site_index)
    start = proteins.start[protein_index]
    site_index = source_site_index + rng.integers(-_MAX_SITE_OFFSET, _MAX_SITE_OFFSET + 1, count)
    site_index = site_index.clip(start, start + proteins.length[protein_index] - 1)
    ref = AS_STANDARD[proteins.residues[site_index]].astype(np.intp)

    pair_counts = np.ones((20, 20))
    np.add.at(pair_counts, (AS_STANDARD[examples.ref], AS_STANDARD[examples.alt]), 1)
    pair_counts += pair_counts.mean(axis=1, keepdims=True) / 4
    np.fill_diagonal(pair_counts, 0)
    cumulative = np.cumsum(pair_counts / pair_counts.sum(axis=1, keepdims=True), axis=1)[:, :-1]
    alt = (rng.random((count, 1)) >= cumulative[ref]).sum(axis=1)
    return source_index, Substitutions(site_index, ref, alt)


def compute_teacher_logits(
    inputs: FloatArray,
    label: IntArray,
    weight: FloatArray,
    columns: Sequence[str],
    query_inputs: FloatArray,
    seed: int,
) -> FloatArray:
    """Fit a teacher to `inputs` and return its logits for `query_inputs`."""
    # Exclude `whole_protein` features from the trees to prevent overfitting.
    column_mask = [REASON_BY_COLUMN[column] != "whole_protein" for column in columns]
    trees = HistGradientBoostingClassifier(
        learning_rate=0.06,
        max_iter=350,
        max_leaf_nodes=24,
        min_samples_leaf=100,
        max_features=0.15,
        max_bins=63,
        early_stopping=False,
        random_state=seed,
    ).fit(inputs[:, column_mask], label, sample_weight=weight)

    logits, random_state, weight = [], np.random.RandomState(seed), weight.astype(np.float32)
    for _ in range(_TEACHER_NETWORK_COUNT):
        network = MLPClassifier(
            (32,), alpha=0.4, batch_size=512, learning_rate_init=2e-3, random_state=random_state
        )
        for epoch in range(_TEACHER_EPOCHS):
            network.partial_fit(inputs, label, sample_weight=weight, classes=[0, 1])
            if epoch >= _TEACHER_EPOCHS - _TEACHER_AVERAGED_EPOCHS:
                logits.append(compute_logit(network, query_inputs))
    network_logit = np.mean(logits, axis=0)
    tree_logit = trees.decision_function(query_inputs[:, column_mask])
    return network_logit + _TREE_WEIGHT * (tree_logit - network_logit)


def distill_ensemble(
    networks: list[MLPClassifier],
    inputs: FloatArray,
    label: IntArray,
    weight: FloatArray,
    columns: Sequence[str],
    unlabeled_inputs: FloatArray,
    config: TrainingConfig,
) -> list[MLPClassifier]:
    """Train `networks` jointly and in place so that their mean logit matches the teacher's."""
    all_inputs = np.vstack([inputs, unlabeled_inputs])
    initial = compute_mean_logit(networks, all_inputs)
    teacher = compute_teacher_logits(inputs, label, weight, columns, all_inputs, config.seed)
    # Keep the ensemble's mean and scale: the blend is calibrated on its earlier validation logits.
    target = initial.mean() + initial.std() * (teacher - teacher.mean()) / teacher.std()
    return _fit_student(networks, all_inputs, target, config)


def compress_ensembles(
    ensembles: list[list[MLPClassifier]], inputs: FloatArray, config: TrainingConfig
) -> list[MLPClassifier]:
    """Return an ensemble of the first one's size whose mean logit matches that of `ensembles`."""
    target = np.mean([compute_mean_logit(networks, inputs) for networks in ensembles], axis=0)
    return _fit_student(deepcopy(ensembles[0]), inputs, target, config)


def _fit_student(
    networks: list[MLPClassifier], inputs: FloatArray, target: FloatArray, config: TrainingConfig
) -> list[MLPClassifier]:
    """Fit `networks`, as one regressor, to `target`. Average the parameters of the last epoch."""
    initial_parameters, target = _merge_networks(networks), target.astype(np.float32)
    order = np.random.default_rng(config.seed).permutation(len(inputs))
    chunks = np.array_split(order, len(inputs) // _MAX_CHUNK_SIZE + 1)
    # Errors weigh most near the decision boundary, where they can change a class or a level.
    weight = (4 * compute_probability(target / 2) * compute_probability(-target / 2)).astype(
        np.float32
    )
    student = MLPRegressor(
        hidden_layer_sizes=(initial_parameters[0].shape[1],),
        alpha=1e-3,
        batch_size=min(512, len(chunks[-1])),
        random_state=config.seed,
    )
    student.partial_fit(inputs[chunks[0]], target[chunks[0]])  # allocates the parameters
    _set_parameters(student, initial_parameters)
    averages: list[FloatArray] = [
        np.zeros(parameter.shape) for parameter in get_parameters(student)
    ]
    for epoch in range(config.distillation_epochs):
        for chunk in chunks:
            student.partial_fit(inputs[chunk], target[chunk], sample_weight=weight[chunk])
            if epoch == config.distillation_epochs - 1:
                for average, parameter in zip(averages, get_parameters(student), strict=True):
                    average += parameter / len(chunks)
    _split_parameters(averages, networks)
    return networks


def _merge_networks(networks: list[MLPClassifier]) -> list[FloatArray]:
    """Return the parameters of one wide network whose logit is the mean logit of `networks`."""
    hidden, output, bias, intercept = zip(*map(get_parameters, networks), strict=True)
    return [
        np.hstack(hidden),
        np.vstack(output) / len(networks),
        np.hstack(bias),
        np.mean(intercept),
    ]


def _split_parameters(parameters: list[FloatArray], networks: list[MLPClassifier]) -> None:
    """Copy merged `parameters` back into `networks`; the inverse of `_merge_networks`."""
    hidden, output, bias, intercept = parameters
    start = 0
    for network in networks:
        units = slice(start, start + len(network.intercepts_[0]))
        _set_parameters(
            network, [hidden[:, units], output[units] * len(networks), bias[units], intercept]
        )
        start = units.stop


def _set_parameters(network: MLPClassifier | MLPRegressor, values: list[FloatArray]) -> None:
    for parameter, value in zip(get_parameters(network), values, strict=True):
        parameter[:] = value
