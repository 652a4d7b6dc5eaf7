"""The sentence of every reason, and the alignment columns, for a batch of substitutions."""

from collections.abc import Container, Iterable, Sequence
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np

from mislens.arrays import BoolArray, FloatArray, IntArray, find_run_starts
from mislens.biology.residues import LETTERS
from mislens.explanation.indexing import IndexedValues, index_values
from mislens.features.catalogue import FEATURE_GROUPS, REASONS
from mislens.features.context import Column, SubstitutionContext
from mislens.features.evidence import Evidence
from mislens.features.groups import DescribeEvidence
from mislens.features.matrix import compute_features
from mislens.reference.columns import HOMOLOGS, AlignmentColumns
from mislens.reference.counts import MAX_SPECIES_COUNT, MIN_SATURATED_COUNT
from mislens.variants.substitutions import Substitutions

__all__ = ["Column", "FactTable", "Facts", "gather_facts", "tabulate_facts"]

_SENTENCE_COLUMNS = sorted({name for group in FEATURE_GROUPS for name in group.sentence_columns})

# The reference rounds depths down from these values on.
_MAMMAL_DEPTH_LIMIT = 63
_HOMOLOG_DEPTH_LIMIT = next(code for code, depth in enumerate(HOMOLOGS.depths) if code != depth) - 1

_RESIDUE_LETTERS = np.array(list(LETTERS), object)
_SHARE_BY_PERCENT = (np.arange(101) / 100).astype(object)
_COUNT_TEXTS = np.array(
    [f"at least {MIN_SATURATED_COUNT}", *map(str, range(1, MAX_SPECIES_COUNT + 1))], object
)


class Facts(NamedTuple):
    by_reason: dict[str, str]
    columns: list[Column]  # from the nearest group of sequences to the most distant


class FactTable(NamedTuple):
    sentences_by_reason: dict[str, IndexedValues[str]]
    columns_by_group: dict[str, IndexedValues[Column]]  # from the nearest to the most distant


def gather_facts(evidence: Evidence, substitutions: Substitutions) -> list[Facts]:
    """Return the rows of `tabulate_facts`."""
    table = tabulate_facts(evidence, substitutions)
    sentences = {reason: texts.expand_rows() for reason, texts in table.sentences_by_reason.items()}
    columns = [group_columns.expand_rows() for group_columns in table.columns_by_group.values()]
    return [
        Facts(
            {reason: texts[row] for reason, texts in sentences.items()},
            [group_columns[row] for group_columns in columns],
        )
        for row in range(len(substitutions.site_index))
    ]


def tabulate_facts(
    evidence: Evidence, substitutions: Substitutions, reasons: Container[str] = REASONS
) -> FactTable:
    """Describe each substitution. `evidence` may end in a padding row, which is ignored."""
    row_count, proteins = len(substitutions.site_index), evidence.proteins
    alignments = {  # in the order of the fields of SubstitutionContext
        "primates": (evidence.primates, 1, False),
        "mammals": (evidence.mammals, _MAMMAL_DEPTH_LIMIT, False),
        "other vertebrates": (evidence.vertebrates, MAX_SPECIES_COUNT + 1, True),
        "invertebrates": (evidence.invertebrates, MAX_SPECIES_COUNT + 1, True),
        "close homologs": (evidence.close_homologs, 1, False),
        "homologs": (evidence.homologs, _HOMOLOG_DEPTH_LIMIT, False),
    }
    columns = {
        group: _convert_columns(group, row_count, *arguments)
        for group, arguments in alignments.items()
    }
    values = compute_features(evidence, _SENTENCE_COLUMNS)
    domain_indexes: list[list[int]] = [[] for _ in evidence.site_index]
    overlaps = (indexes.tolist() for indexes in proteins.find_domains(evidence.site_index))
    for row, domain_index in zip(*overlaps, strict=True):
        domain_indexes[row].append(domain_index)
    top_residues = np.argsort(-evidence.probability, axis=0)[:3].astype(np.uint8)
    is_aligned = (evidence.mammals.frequency + evidence.homologs.frequency).any(axis=0)
    rows = zip(
        repeat(proteins),
        evidence.protein_index.tolist(),
        substitutions.site_index.tolist(),
        _RESIDUE_LETTERS[substitutions.ref].tolist(),
        _RESIDUE_LETTERS[substitutions.alt].tolist(),
        map(dict, map(zip, repeat(_SENTENCE_COLUMNS), zip(*values.tolist(), strict=True))),
        evidence.has_profile.tolist(),
        is_aligned.tolist(),
        domain_indexes,
        _RESIDUE_LETTERS[top_residues.T].tolist(),
        *(group_columns.expand_rows() for group_columns in columns.values()),
        strict=False,
    )
    contexts = list(map(SubstitutionContext._make, rows))

    # The last axis of a key is the substitution. Equal integers imply equal values.
    keys = {
        "protein_index": evidence.protein_index,
        "site_index": substitutions.site_index,
        "ref": substitutions.ref,
        "alt": substitutions.alt,
        "has_profile": evidence.has_profile,
        "is_aligned": is_aligned,
        "domain_indexes": np.array(index_values(map(tuple, domain_indexes))[1]),
        "top_residues": top_residues,
        **dict(zip(_SENTENCE_COLUMNS, values.view(np.int32), strict=True)),
    }
    column_fields = SubstitutionContext._fields[-len(columns) :]
    for field, group_columns in zip(column_fields, columns.values(), strict=True):
        keys[field] = group_columns.value_index
    return FactTable(
        {
            group.name: _describe_distinct(
                group.describe,
                contexts,
                [keys[name][..., :row_count] for name in group.sentence_keys],
            )
            for group in FEATURE_GROUPS
            if group.name in reasons
        },
        {
            group: group_columns
            for group, group_columns in columns.items()
            if proteins.has_orthologs or not alignments[group][-1]
        },
    )


def _describe_distinct(
    describe: DescribeEvidence, contexts: list[SubstitutionContext], keys: Sequence[IntArray]
) -> IndexedValues[str]:
    """Call `describe` once per distinct combination of `keys`, or per context if there are none."""
    if not keys:
        return IndexedValues(list(map(describe, contexts)), np.arange(len(contexts)))
    key_matrix = np.vstack(keys)
    order = np.lexsort(key_matrix)
    run_starts = find_run_starts(*key_matrix[:, order])
    value_index = np.empty_like(order)
    value_index[order] = np.arange(len(run_starts)).repeat(np.diff(run_starts, append=len(order)))
    return IndexedValues(
        [describe(contexts[row]) for row in order[run_starts].tolist()], value_index
    )


def _convert_columns(
    group: str, row_count: int, columns: AlignmentColumns, depth_limit: int, has_counts: bool
) -> IndexedValues[Column]:
    """Convert the distinct columns among the first `row_count` sites.

    A depth from `depth_limit` on is a lower bound.
    `has_counts` is true for the columns of a `CountAlignment`.
    """
    keys = np.ascontiguousarray(np.vstack([columns.frequency, columns.depth]).T[:row_count])
    _, first_index, unique_index = np.unique(
        keys.view(f"V{keys.strides[0]}").ravel(), return_index=True, return_inverse=True
    )
    frequency, depth = keys[first_index, :-1], keys[first_index, -1]
    order = np.argsort(-frequency, axis=1, kind="stable")
    frequency = np.take_along_axis(frequency, order, axis=1)
    present_mask = frequency > 0
    residues = _RESIDUE_LETTERS[order[present_mask]].tolist()
    residue_counts = present_mask.sum(axis=1).tolist()

    def build_dicts[Value](values: list[Value]) -> list[dict[str, Value]]:
        """Split `values`, which has an item for each present residue, by site."""
        pairs = zip(residues, values, strict=True)
        return list(map(dict, map(islice, repeat(pairs), residue_counts)))

    depths = depth.astype(int).tolist()
    text_by_depth = {
        count: str(count) if count < depth_limit else f"at least {count}" for count in set(depths)
    }
    depth_texts = map(text_by_depth.__getitem__, depths)
    percent = np.rint(100 * frequency[present_mask].astype(np.float64)).astype(np.intp)
    shares = build_dicts(_SHARE_BY_PERCENT[percent].tolist())
    counts: Iterable[dict[str, str] | None] = repeat(None)
    if has_counts:
        counts = build_dicts(_format_counts(frequency * depth[:, None], present_mask))
    unique_columns = list(map(Column, repeat(group), depth_texts, shares, counts))
    return IndexedValues(unique_columns, unique_index)


def _format_counts(weights: FloatArray, present_mask: BoolArray) -> list[str]:
    """Format each present residue's count, or a lower bound if several counts are saturated."""
    counts = np.rint(weights).astype(np.intp)
    saturated_mask = counts >= MIN_SATURATED_COUNT
    counts[saturated_mask & (saturated_mask.sum(axis=1, keepdims=True) > 1)] = 0
    texts: list[str] = _COUNT_TEXTS[counts[present_mask]].tolist()
    return texts
