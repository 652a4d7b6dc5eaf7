"""The settings of a training run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from joblib import Parallel, parallel_config

from mislens.features.groups import EXTENDED


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """The defaults are the settings of the shipped extended model."""

    feature_set: str = EXTENDED  # one of `features.matrix.FEATURE_SETS`
    seed: int = 0
    process_count: int = 1
    max_epochs: int = 60
    # Distillation's hyperparameters were tuned on a large label set; smaller sets skip the stage.
    min_distillation_examples: int = 20_000
    distillation_epochs: int = 12


@contextmanager
def open_process_pool(config: TrainingConfig) -> Iterator[Parallel]:
    """Open a pool with one BLAS thread per process, so results do not depend on its size."""
    with parallel_config("loky", inner_max_num_threads=1), Parallel(config.process_count) as pool:
        yield pool
