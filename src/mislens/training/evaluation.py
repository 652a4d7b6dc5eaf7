"""Evaluation of a model, and of peer predictors, on a table of variants."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import spearmanr

from mislens.arrays import Array, FloatArray, IntArray, concatenate_tables, select_rows
from mislens.errors import InputError, MislensError
from mislens.prediction.predictor import Predictor
from mislens.reference import Reference
from mislens.scoring.model import Model
from mislens.scoring.scorer import DISEASE_THRESHOLD, Scores
from mislens.training import metrics
from mislens.training.labels import LabelTable, ResolvedRows, get_families
from mislens.variants.substitutions import Substitutions

log = logging.getLogger(__name__)

type ResultRows = list[dict[str, object]]

# The columns that are compared by default, with the condition under which each predicts disease.
DEFAULT_PEERS = (
    "AlphaMissense>0.564 REVEL>0.5 SIFT<0.05 PolyPhen2>0.5 MutationAssessor>1.9 CADD>20 "
    "CADD_raw> ESM1b<-7.5"
).split()


class Tool(NamedTuple):
    """A predictor's scores and cutoff, negated if necessary so that higher predicts disease."""

    name: str
    score: FloatArray
    cutoff: float  # NaN if unknown


class Comparison(NamedTuple):
    """The variants that every tool scores."""

    tools: list[Tool]  # starts with mislens, mislens_svm and mislens_nn
    label: IntArray
    gene_index: IntArray


class _PeerSpec(NamedTuple):
    name: str
    operator: str  # "<", ">" or ""
    cutoff: float


def score_out_of_family(
    model: Model, reference: Reference, substitutions: Substitutions, family: Array
) -> Scores:
    """Score each substitution with estimators that were not trained on its family."""
    held_out_fold = model.get_held_out_fold(family)
    order = np.argsort(held_out_fold, kind="stable")
    scores_by_fold = [
        Predictor(reference, model, fold).predict_substitutions(
            select_rows(substitutions, held_out_fold == fold)
        )
        for fold in np.unique(held_out_fold).tolist()
    ]
    return select_rows(concatenate_tables(scores_by_fold), np.argsort(order))


def evaluate_table(
    path: Path,
    model: Model,
    reference: Reference,
    assembly: str,
    peers: Sequence[str] | None = None,
) -> Comparison:
    """Score a label table with `model` and collect the scores of `peers` from its columns.

    A peer is NAME, NAME>CUTOFF or NAME<CUTOFF. None selects the DEFAULT_PEERS that the table has.
    """
    table = LabelTable(path)
    label, rows = table.parse_labels(), table.resolve_rows(reference, assembly)
    if peers is None:
        peers = [peer for peer in DEFAULT_PEERS if _parse_peer(peer).name.lower() in table.rows[0]]
    peer_tools = [_read_peer_scores(table, peer, label) for peer in peers]
    for tool in peer_tools:
        rows = select_rows(rows, np.isfinite(tool.score[rows.row_index]))
    label = label[rows.row_index]
    if not 0 < label.sum() < len(label):
        raise InputError(path, "the variants that every tool scores don't include both labels")
    if peer_tools:
        log.info("every tool scores %d of them", len(label))
    scores = _score_rows(model, reference, rows)
    model_scores = {"mislens": scores.score, "mislens_svm": scores.svm, "mislens_nn": scores.nn}
    tools = [Tool(name, score, DISEASE_THRESHOLD) for name, score in model_scores.items()]
    tools += [tool._replace(score=tool.score[rows.row_index]) for tool in peer_tools]
    genes = [reference.transcripts.get_names(index).gene for index in rows.transcript_index]
    return Comparison(tools, label, np.unique(genes, return_inverse=True)[1])


def tabulate_comparison(comparison: Comparison, seed: int) -> ResultRows:
    """Compute one row of metrics per tool."""
    tools, label, gene_index = comparison
    results: ResultRows = []
    for name, score, cutoff in tools:
        auc_low, auc_high = metrics.bootstrap_auc_interval(score, label, gene_index, seed)
        within_gene_auc, gene_count = metrics.compute_within_gene_auc(score, label, gene_index)
        if np.isnan(cutoff):
            classification = dict.fromkeys(metrics.CLASSIFICATION_METRICS, np.nan)
        else:
            classification = metrics.compute_classification_metrics(score >= cutoff, label)
        results.append(
            {
                "tool": name,
                "variants": len(label),
                "disease": label.sum(),
                "auc": metrics.Ranking(score, label).compute_auc(),
                "auc_low": auc_low,
                "auc_high": auc_high,
                "within_gene_auc": within_gene_auc,
                "genes": gene_count,
                **classification,
            }
        )
    return results


def correlate_fitness(
    path: Path, column: str, model: Model, reference: Reference, assembly: str
) -> ResultRows:
    """Compute Spearman's correlation with the fitness in `column`, per value of `assay`."""
    table = LabelTable(path, column.lower())
    fitness, rows = table.parse_numbers(column), table.resolve_rows(reference, assembly)
    rows = select_rows(rows, np.isfinite(fitness[rows.row_index]))
    fitness, logit = fitness[rows.row_index], _score_rows(model, reference, rows).logit
    assays = np.array([table.rows[index].get("assay", "all") for index in rows.row_index])
    results: ResultRows = []
    correlations = []
    for assay in np.unique(assays):
        mask = assays == assay
        correlations.append(spearmanr(-logit[mask], fitness[mask]).statistic)
        results.append({"assay": assay, "variants": mask.sum(), "spearman": correlations[-1]})
    results.append({"assay": "mean", "variants": len(assays), "spearman": np.nanmean(correlations)})
    return results


def _score_rows(model: Model, reference: Reference, rows: ResolvedRows) -> Scores:
    family = get_families(reference, rows.transcript_index)
    return score_out_of_family(model, reference, rows.substitutions, family)


def _parse_peer(peer: str) -> _PeerSpec:
    match = re.fullmatch(r"([^<>]+)(?:([<>])=?(-?\d*\.?\d+)?)?", peer.strip())
    if not match:
        raise MislensError(f"the peer {peer!r} is not NAME, NAME>CUTOFF or NAME<CUTOFF")
    return _PeerSpec(match[1].strip(), match[2] or "", float(match[3] or "nan"))


def _read_peer_scores(table: LabelTable, peer: str, label: IntArray) -> Tool:
    """Read a peer's column. If its direction is unknown, choose the one with AUC >= 0.5."""
    name, operator, cutoff = spec = _parse_peer(peer)
    if not operator:
        defaults = {default.name.lower(): default for default in map(_parse_peer, DEFAULT_PEERS)}
        _, operator, cutoff = defaults.get(name.lower(), spec)
    score = table.parse_numbers(name)
    if not operator:
        scored_mask = np.isfinite(score)
        auc = metrics.Ranking(score[scored_mask], label[scored_mask]).compute_auc()
        operator = "<" if auc < 0.5 else ">"
    return Tool(name, -score, -cutoff) if operator == "<" else Tool(name, score, cutoff)
