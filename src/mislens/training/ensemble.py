"""The networks of NetDiseaseSNP, trained with stepwise softening of their targets.

The caller holds out one fold. Each of the other three is in turn the validation fold, which
stops the training of a network on the remaining two. Inputs have shape (example, column).
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np
from sklearn.metrics import matthews_corrcoef
from sklearn.neural_network import MLPClassifier

from mislens.arrays import FloatArray, IntArray
from mislens.scoring.scorer import compute_probability

# The sensitivity and specificity at which each step sets its cutoffs.
SOFTENING_LEVELS = (0.95, 0.90, 0.85, 0.83)
SOFTENING_HIDDEN_SIZE = 8

# Candidate sizes by feature set. Wider networks slow the extended model without improving it.
HIDDEN_SIZES = {"paper": (8, 10, 12, 16, 20), "extended": (4, 6, 8)}
_SELECTED_SIZE_COUNT = 3
_MAX_EPOCHS_WITHOUT_IMPROVEMENT = 4
_MAX_BATCH_SIZE = 256
_MIN_STEPS_PER_EPOCH = 50
_MOVING_AVERAGE_RATE = 0.4


class FoldNetworks(NamedTuple):
    """Networks, and each row's logit from those for which it was validation data."""

    networks: list[MLPClassifier]
    validation_logit: FloatArray


class EnsembleTrainer:
    """Trains networks on the rows of three folds, and tracks the rows' softened targets."""

    def __init__(
        self,
        inputs: FloatArray,
        label: IntArray,
        weight: FloatArray,
        fold: IntArray,
        seed: int,
        max_epochs: int,
    ) -> None:
        self._inputs, self._label, self._weight, self._fold = inputs, label, weight, fold
        self._max_epochs = max_epochs
        self._target: FloatArray = label.astype(np.float64)
        self._seeds = iter(np.random.SeedSequence(seed).generate_state(100).tolist())

    def fit_fold_networks(self, hidden_size: int) -> FoldNetworks:
        """Fit one network per validation fold to the current targets."""
        networks, validation_logit = [], np.zeros(len(self._inputs))
        for validation_fold in np.unique(self._fold):
            mask = self._fold == validation_fold
            training = self._inputs[~mask], self._target[~mask], self._weight[~mask]
            validation = self._inputs[mask], self._label[mask], self._weight[mask]
            network = _fit_network(
                training, validation, hidden_size, next(self._seeds), self._max_epochs
            )
            networks.append(network)
            validation_logit[mask] = compute_logit(network, self._inputs[mask])
        return FoldNetworks(networks, validation_logit)

    def run_softening(self) -> list[FoldNetworks]:
        """Apply every softening level; return the networks whose outputs each step used."""
        steps = []
        for level in SOFTENING_LEVELS:
            steps.append(self.fit_fold_networks(SOFTENING_HIDDEN_SIZE))
            output = compute_probability(steps[-1].validation_logit)
            self._target = soften_targets(self._label, output, level)
        return steps


def fit_ensemble(
    inputs: FloatArray,
    label: IntArray,
    weight: FloatArray,
    fold: IntArray,
    seed: int,
    max_epochs: int,
    hidden_sizes: Sequence[int],
) -> FoldNetworks:
    """Fit nine networks: three for each of the hidden sizes with the best validation MCC."""
    trainer = EnsembleTrainer(inputs, label, weight, fold, seed, max_epochs)
    trainer.run_softening()
    candidates = [trainer.fit_fold_networks(size) for size in hidden_sizes]
    candidates.sort(key=lambda result: -matthews_corrcoef(label, result.validation_logit >= 0))
    selected = candidates[:_SELECTED_SIZE_COUNT]
    return FoldNetworks(
        [network for result in selected for network in result.networks],
        np.mean([result.validation_logit for result in selected], axis=0),
    )


def soften_targets(label: IntArray, output: FloatArray, level: float) -> FloatArray:
    """Move the targets of the worst predicted 1 - `level` of each class towards 0.5.

    The shift is linear in the error: 0 at the class's cutoff, and 0.5 for an error of 1.
    """
    error = np.abs(label - output)
    cutoff = np.array([np.quantile(error[label == value], level) for value in (0, 1)])[label]
    shift = 0.5 * np.maximum(error - cutoff, 0) / np.maximum(1 - cutoff, 1e-9)
    return np.where(label == 1, 1 - shift, shift)


def compute_logit(network: MLPClassifier, inputs: FloatArray) -> FloatArray:
    activation = np.maximum(inputs @ network.coefs_[0] + network.intercepts_[0], 0)
    return activation @ network.coefs_[1][:, 0] + network.intercepts_[1]


def compute_mean_logit(networks: Sequence[MLPClassifier], inputs: FloatArray) -> FloatArray:
    return np.mean([compute_logit(network, inputs) for network in networks], axis=0)


def get_parameters(network: MLPClassifier) -> list[FloatArray]:
    """Return the hidden weights, output weights, hidden biases and output bias, not copied."""
    return [*network.coefs_, *network.intercepts_]


def _fit_network(
    training: tuple[FloatArray, FloatArray, FloatArray],
    validation: tuple[FloatArray, IntArray, FloatArray],
    hidden_size: int,
    seed: int,
    max_epochs: int,
) -> MLPClassifier:
    """Train on (inputs, targets, weights); return the epoch with the lowest validation loss."""
    inputs, target, weight = training
    validation_inputs, validation_label, validation_weight = validation
    # A soft target is represented as the same row under both labels, with complementary weights.
    weight_by_label = np.stack([1 - target, target]) * weight
    label, row_index = np.nonzero(weight_by_label)
    inputs, weight = inputs[row_index], weight_by_label[label, row_index].astype(np.float32)
    network = MLPClassifier(
        (hidden_size,),
        alpha=0.5,
        batch_size=min(_MAX_BATCH_SIZE, max(len(row_index) // _MIN_STEPS_PER_EPOCH, 1)),
        learning_rate_init=2e-3,
        random_state=np.random.RandomState(seed),
    )
    best_network = averaged_network = None
    best_loss, epochs_without_improvement = np.inf, 0
    for _ in range(max_epochs):
        network.partial_fit(inputs, label, sample_weight=weight, classes=[0, 1])
        # An exponential moving average of the parameters reduces the noise of the last steps.
        averaged_network = averaged_network or deepcopy(network)
        for average, current in zip(
            get_parameters(averaged_network), get_parameters(network), strict=True
        ):
            average += _MOVING_AVERAGE_RATE * (current - average)
        logit = compute_logit(averaged_network, validation_inputs)
        loss = float(validation_weight @ np.logaddexp(0, (1 - 2 * validation_label) * logit))
        if loss < best_loss:
            best_network, best_loss, epochs_without_improvement = (
                deepcopy(averaged_network),
                loss,
                0,
            )
        else:
            epochs_without_improvement += 1
            if epochs_without_improvement == _MAX_EPOCHS_WITHOUT_IMPROVEMENT:
                break
    return best_network
