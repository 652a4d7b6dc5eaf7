"""The linear probe that predicts accessibility and secondary structure from ESM-2 embeddings."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mislens.arrays import ByteArray, FloatArray
from mislens.biology.residues import AS_STANDARD, encode_residues
from mislens.errors import InputError
from mislens.io.tables import read_table
from mislens.progress import track_progress
from mislens.reference.structure import encode_structure

log = logging.getLogger(__name__)

_RIDGE_ALPHA = 10

# Tien et al. 2013: theoretical maximum accessible area in square ångströms, in STANDARD order.
_MAX_AREA = np.array(
    "129 167 193 223 240 104 224 197 236 201 224 195 159 225 274 155 172 174 285 263".split(), int
)
_HELIX_STATES, _STRAND_STATES = "HGI", "EB"  # DSSP codes


class Chain(NamedTuple):
    sequence: str
    targets: FloatArray  # shape (residue, 3): relative accessibility, helix, strand
    is_held_out: bool


def read_chains(path: Path) -> list[Chain]:
    """Read the `--chains` table: sequences with DSSP states and accessible areas."""
    chains = []
    for line_number, row in read_table(path, ["sequence", "dssp8", "asa_a2"]):
        sequence = row["sequence"].upper()
        try:
            targets = _parse_targets(sequence, row["dssp8"].upper(), row["asa_a2"].split(","))
        except ValueError:
            cause = "expected one dssp8 state and one asa_a2 value per residue"
            raise InputError(path, cause, line_number) from None
        chains.append(Chain(sequence, targets, row.get("held_out") == "1"))
    if all(chain.is_held_out for chain in chains):
        raise InputError(path, "there is no training chain to fit the probe to")
    return chains


def fit_probe(chains: list[Chain], compute_embedding: Callable[[str], FloatArray]) -> FloatArray:
    """Fit ridge weights of shape (hidden size + 1, 4), with the bias in the last row.

    The outputs are accessibility, its expected absolute error, helix and strand.
    """
    training_chains = [chain for chain in chains if not chain.is_held_out]

    def build_inputs(chain: Chain) -> FloatArray:
        embedding = compute_embedding(chain.sequence).astype(np.float64)
        return np.pad(embedding, ((0, 0), (0, 1)), constant_values=1)

    # Accumulate the normal equations, since all embeddings together do not fit in memory.
    input_count = build_inputs(training_chains[0]).shape[1]
    gram = np.diag([*[_RIDGE_ALPHA] * (input_count - 1), 0.0])
    target_moments = np.zeros((input_count, 3))
    for chain in track_progress(training_chains, "chains embedded"):
        inputs = build_inputs(chain)
        gram += inputs.T @ inputs
        target_moments += inputs.T @ chain.targets
    weights = np.linalg.solve(gram, target_moments)
    error_moments = np.zeros(input_count)
    for chain in training_chains:
        inputs = build_inputs(chain)
        accessibility = (inputs @ weights[:, 0]).clip(0, 1)
        error_moments += inputs.T @ np.abs(accessibility - chain.targets[:, 0])
    probe = np.insert(weights, 1, np.linalg.solve(gram, error_moments), axis=1)

    if held_out_chains := [chain for chain in chains if chain.is_held_out]:
        predicted = np.vstack([build_inputs(chain) @ weights for chain in held_out_chains])
        observed = np.vstack([chain.targets for chain in held_out_chains])
        log.info(
            "held-out chains: accessibility r = %.3f, secondary structure accuracy %.1f%%",
            np.corrcoef(predicted[:, 0].clip(0, 1), observed[:, 0])[0, 1],
            100 * np.mean(_classify_states(predicted[:, 1:]) == _classify_states(observed[:, 1:])),
        )
    return probe.astype(np.float32)


def encode_probe_outputs(outputs: FloatArray) -> ByteArray:
    """Convert probe outputs of shape (residue, 4) to the codes of `reference.structure`."""
    accessibility, error = (100 * outputs[:, :2].clip(0, 1).T).round().astype(np.uint8)
    return encode_structure(accessibility, error, _classify_states(outputs[:, 2:]))


def _parse_targets(sequence: str, states: str, areas: list[str]) -> FloatArray:
    max_areas = _MAX_AREA[AS_STANDARD[encode_residues(sequence)]]
    accessibility = [float(area) / limit for area, limit in zip(areas, max_areas, strict=True)]
    helix_mask = [state in _HELIX_STATES for state in states]
    strand_mask = [state in _STRAND_STATES for state in states]
    return np.column_stack([np.clip(accessibility, 0, 1), helix_mask, strand_mask])


def _classify_states(helix_and_strand: FloatArray) -> ByteArray:
    """Return 0 (coil), 1 (helix) or 2 (strand) for probabilities of shape (residue, 2)."""
    coil = 1 - helix_and_strand.sum(axis=1)
    return np.column_stack([coil, helix_and_strand]).argmax(axis=1).astype(np.uint8)
