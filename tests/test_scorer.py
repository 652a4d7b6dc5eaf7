"""Independence of scores from their batch, and the sharing of work among a site's substitutions."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest

from mislens.arrays import select_rows
from mislens.features import tracks
from mislens.features.evidence import Evidence
from mislens.features.matrix import REASON_BY_COLUMN, compute_features
from mislens.reference import Reference
from mislens.scoring.model import find_model
from mislens.scoring.scorer import Scorer
from mislens.variants.substitutions import Substitutions


def sample_substitutions(proteins, site_count):
    """Return one to four substitutions at random sites and at the ends of some proteins."""
    rng = np.random.default_rng(0)
    ends = np.append(proteins.start[[0, 7, -1]], (proteins.start + proteins.length - 1)[[0, 6, -1]])
    sites = np.append(ends, rng.integers(proteins.start[0], proteins.start[-1], site_count))
    site_index = sites.repeat(rng.integers(1, 5, len(sites)))
    ref = proteins.residues[site_index].astype(int) % 20
    ref[::17] = 0  # a REF that differs from the protein's residue
    return Substitutions(site_index, ref, (ref + rng.integers(1, 20, len(ref))) % 20)


def assert_batch_independence():
    reference = Reference()
    substitutions = sample_substitutions(reference.proteins, 200)
    order = np.random.default_rng(1).permutation(len(substitutions.alt))
    for model_name in ("extended", "paper"):
        scorer = Scorer(find_model(model_name, reference.store.directory)[0])
        expected = scorer.score_substitutions(reference.proteins, substitutions)
        scores = scorer.compute_scores(reference.proteins, substitutions)
        assert np.array_equal(scores, expected.score)
        for rows in (order, order[:1], order[:7], order[:193], slice(3, None), slice(2)):
            actual = scorer.score_substitutions(
                reference.proteins, select_rows(substitutions, rows)
            )
            for name, values in select_rows(expected, rows)._asdict().items():
                assert getattr(actual, name) == pytest.approx(values, abs=1e-12, nan_ok=True), name


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernel names are those of x86-64")
@pytest.mark.parametrize("kernel", ["Katmai", "Nehalem", "Sandybridge", "Haswell"])
def test_scores_are_independent_of_batch_on_blas_kernel(kernel):
    environment = os.environ | {"OPENBLAS_CORETYPE": kernel}
    result = subprocess.run([sys.executable, __file__], env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()


def test_scores_are_independent_of_batch_on_default_kernel():
    assert_batch_independence()


def test_shared_sites_give_equal_features(reference):
    substitutions = sample_substitutions(reference.proteins, 100)
    hidden_mask = np.arange(len(substitutions.alt)) % 7 == 0
    separate, shared = (
        Evidence(reference.proteins, substitutions, hidden_mask, share_sites)
        for share_sites in (False, True)
    )
    assert len(shared.site_index) < 0.8 * len(separate.site_index)
    columns = list(REASON_BY_COLUMN)[::-1]
    columns = [name for name in columns if reference.proteins.has_orthologs or "vert" not in name]
    assert np.array_equal(
        compute_features(shared, columns), compute_features(separate, columns), equal_nan=True
    )


def test_window_means_equal_direct_means(reference):
    proteins = reference.proteins
    evidence = Evidence(proteins, sample_substitutions(proteins, 20))
    windows = tracks.SequenceWindows(evidence)
    values = np.random.default_rng(0).integers(-1500, 1500, (2, 256)) / 64
    means = tracks.Track.from_values(*values).compute_window_means(windows, windows.mammals)
    for column, site in enumerate(evidence.site_index):
        sites = proteins.get_site_slice(evidence.protein_index[column])
        for width, actual in zip(tracks.WINDOW_WIDTHS, means[:, column].reshape(3, 2), strict=True):
            start, stop = site - width // 2, site + width // 2 + 1
            codes = proteins.mammals.heads[max(start, sites.start) : min(stop, sites.stop)]
            expected = values[:, codes[codes > 0]].mean(axis=1) if codes.any() else [np.nan] * 2
            assert actual == pytest.approx(expected, rel=1e-6, nan_ok=True)


if __name__ == "__main__":
    assert_batch_independence()
