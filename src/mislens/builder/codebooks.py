"""Residual vector quantization of the language model's log-probabilities.

Codebooks have shape (stage, reference residue, code, 20), and log-probabilities (site, 20).
"""

import warnings

import numpy as np

from mislens.arrays import ByteArray, FloatArray, IntArray

STAGE_COUNT = 2
CODE_COUNT = 256
_MAX_SAMPLE_COUNT = 50_000


def quantize_profiles(
    log_probabilities: FloatArray, ref_residues: IntArray, codebooks: FloatArray
) -> ByteArray:
    """Return codes of shape (stage, site). Each stage quantizes the previous stage's residual."""
    codes = np.zeros((len(codebooks), len(ref_residues)), np.uint8)
    for residue in np.unique(ref_residues):
        site_mask = ref_residues == residue
        residuals = log_probabilities[site_mask].astype(np.float64)
        for stage, centroids in enumerate(codebooks[:, residue]):
            codes[stage, site_mask] = centroid_index = _find_nearest_centroids(residuals, centroids)
            residuals -= centroids[centroid_index]
    return codes


def fit_codebooks(log_probabilities: FloatArray, ref_residues: IntArray) -> FloatArray:
    """Fit k-means centroids for each stage and reference residue."""
    from sklearn.cluster import KMeans

    codebooks = np.zeros((STAGE_COUNT, 20, CODE_COUNT, 20), np.float16)
    for residue in np.unique(ref_residues):
        site_index = np.random.default_rng(0).permutation(np.flatnonzero(ref_residues == residue))
        residuals = log_probabilities[site_index[:_MAX_SAMPLE_COUNT]].astype(np.float64)
        for centroids in codebooks[:, residue]:
            kmeans = KMeans(min(CODE_COUNT, len(residuals)), n_init=1, random_state=0)
            # KMeans warns if there are fewer distinct samples than centroids.
            with warnings.catch_warnings(action="ignore"):
                centroids[:] = np.resize(kmeans.fit(residuals).cluster_centers_, centroids.shape)
            residuals -= centroids[_find_nearest_centroids(residuals, centroids)]
    return codebooks


def _find_nearest_centroids(vectors: FloatArray, centroids: FloatArray) -> IntArray:
    centroids = centroids.astype(np.float64)
    return ((centroids**2).sum(axis=1) - 2 * vectors @ centroids.T).argmin(axis=1)
