"""Validation of the ACMG levels on held-out variants, overall and in subsets."""

from pathlib import Path

import numpy as np

from mislens.arrays import Array, FloatArray, IntArray, select_rows
from mislens.reference import Reference
from mislens.scoring import acmg
from mislens.scoring.model import Model
from mislens.training import calibration
from mislens.training.evaluation import ResultRows, score_out_of_family
from mislens.training.labels import find_common_examples, read_examples


def evaluate_levels(
    path: Path,
    common_path: Path | None,
    model: Model,
    reference: Reference,
    assembly: str,
    seed: int,
) -> ResultRows:
    """Measure each level's likelihood ratio, with thresholds and scores fitted without the family.

    The variants in the table `common_path` are excluded. Residues with few aligned species form a
    subset of their own, in which BP4 is not withheld, to show whether it would hold.
    """
    examples = read_examples([path], reference, assembly)
    examples = select_rows(examples, ~find_common_examples(examples, common_path, reference))
    score = score_out_of_family(model, reference, examples.substitutions, examples.family).score
    held_out_fold = model.get_held_out_fold(examples.family)
    level_index = np.empty(len(score), np.intp)
    for fold, thresholds in enumerate(model.thresholds):
        mask = held_out_fold == fold
        level_index[mask] = acmg.assign_levels(score[mask], thresholds)
    proteins, site_index = reference.proteins, examples.site_index
    few_species_mask = proteins.count_species(site_index) < model.min_species_count
    disease_gene_mask = calibration.is_in_disease_gene(
        examples.label, proteins.get_protein_index(site_index)
    )
    subsets = {
        "all_genes": ~few_species_mask,
        "disease_genes": disease_gene_mask & ~few_species_mask,
        "few_species": few_species_mask,
    }
    return [
        {"subset": name, **row}
        for name, mask in subsets.items()
        if 0 < examples.label[mask].sum() < mask.sum()
        for row in tabulate_levels(
            level_index[mask], examples.label[mask], examples.family[mask], seed
        )
    ]


def tabulate_levels(level_index: IntArray, label: IntArray, family: Array, seed: int) -> ResultRows:
    """Return one row per level: its counts, likelihood ratio and one-sided 95% bounds."""
    counts = calibration.count_by_family(level_index, len(acmg.LEVELS), label, family)
    totals = counts.sum(axis=1)
    resampled = calibration.resample_families(counts, seed)
    lower_bound, upper_bound = np.quantile(_compute_ratios(resampled), [0.05, 0.95], axis=0)
    columns = {
        "level": acmg.LEVELS,
        "disease": totals[1].astype(int),
        "neutral": totals[0].astype(int),
        "likelihood_ratio": _compute_ratios(totals),
        "ratio_low": lower_bound,
        "ratio_high": upper_bound,
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _compute_ratios(counts: FloatArray) -> FloatArray:
    return calibration.compute_likelihood_ratios(counts, counts.sum(axis=-1, keepdims=True))
