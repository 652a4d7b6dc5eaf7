"""Features of the gene's exon boundaries and of the whole protein."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mislens.arrays import Array, FloatArray, search_sorted
from mislens.biology.bases import SNV_OFFSET_FRACTIONS
from mislens.features import summaries
from mislens.features.evidence import Evidence
from mislens.features.groups import (
    EXTENDED,
    NETWORK,
    Feature,
    FeatureGroup,
    build_column_names,
    cache_per_reference,
)
from mislens.features.tracks import SequenceWindows
from mislens.reference.proteins import Proteins

if TYPE_CHECKING:
    from mislens.features.context import SubstitutionContext

_EXON_EDGE_COLUMNS = ("exon_end_3", "exon_end_2", "exon_end_1", "exon_start")
# On a tie, the sentence names the first of these.
_EXON_EDGE_PHRASES = {
    "exon_end_1": "an exon's last base",
    "exon_end_2": "an exon's last base but one",
    "exon_end_3": "an exon's last base but two",
    "exon_start": "an exon's first base",
}


def _compute_exon_edge(evidence: Evidence, _: SequenceWindows) -> Array:
    """Return the fraction of the substitution's SNVs that alter each base around a junction."""
    junctions, first_base = evidence.proteins.junctions, 3 * evidence.site_index
    next_junction = junctions[search_sorted(junctions, first_base, "left")]
    codon_offset = evidence.expand_sites(next_junction - first_base)
    fractions = np.zeros((len(_EXON_EDGE_COLUMNS), len(codon_offset)), np.float32)
    rows = np.flatnonzero(codon_offset < 6)  # few codons contain one of these bases
    base_offset = (codon_offset[rows] + np.arange(-3, 1)[:, None]).clip(-1, 3)
    ref = evidence.ref[evidence.site_column[rows]]
    fractions[:, rows] = SNV_OFFSET_FRACTIONS[ref, evidence.alt[rows], base_offset]
    return fractions


def _describe_exon_edge(context: SubstitutionContext) -> str:
    column = max(_EXON_EDGE_PHRASES, key=context.values.__getitem__)
    if not context.values[column]:
        return "no single-base change to this residue is at an exon's edge"
    return f"a change to this residue can alter {_EXON_EDGE_PHRASES[column]}, and so splicing"


def _get_median_rc(evidence: Evidence, _: SequenceWindows) -> Array:
    return summaries.get_summary(evidence, "median_rc")


def _get_protein_means(evidence: Evidence, _: SequenceWindows) -> Sequence[Array]:
    log_length = np.log(evidence.proteins.length[evidence.protein_index])
    return [log_length, *(summaries.get_summary(evidence, name) for name in summaries.MEAN_NAMES)]


@cache_per_reference
def _get_all_summaries(proteins: Proteins) -> FloatArray:
    return summaries.append_diversity_rows(proteins, proteins.summaries)


def _get_protein_diversity(evidence: Evidence, _: SequenceWindows) -> Array:
    first_row = summaries.SUMMARY_NAMES.index(summaries.DIVERSITY_NAMES[0])
    rows = _get_all_summaries(evidence.proteins)[first_row : first_row + 2]
    return rows.take(evidence.protein_index, axis=1)


def _get_ortholog_means(evidence: Evidence, _: SequenceWindows) -> Sequence[Array]:
    return [summaries.get_summary(evidence, name) for name in summaries.ORTHOLOG_NAMES]


def _describe_protein(context: SubstitutionContext) -> str:
    length = int(context.proteins.length[context.protein_index])
    return f"the length ({length:,} residues) and overall conservation"


GROUPS = (
    FeatureGroup(
        name="exon_edge",
        description="Whether the change is likely to alter an exon's first base or its last three",
        features=[Feature(_EXON_EDGE_COLUMNS, (EXTENDED,), _compute_exon_edge)],
        describe=_describe_exon_edge,
        sentence_columns=_EXON_EDGE_COLUMNS,
        sentence_keys=_EXON_EDGE_COLUMNS,
    ),
    FeatureGroup(
        name="whole_protein",
        description="The protein's length, and its conservation and order overall",
        features=[
            Feature(["median_rc"], (NETWORK, EXTENDED), _get_median_rc),
            Feature(
                build_column_names("protein", ("length", *summaries.MEAN_NAMES)),
                (EXTENDED,),
                _get_protein_means,
            ),
            # A separate feature: if the reference lacks these rows, they are computed on demand.
            Feature(
                build_column_names("protein", summaries.DIVERSITY_NAMES),
                (EXTENDED,),
                _get_protein_diversity,
            ),
            Feature(
                build_column_names("protein", summaries.ORTHOLOG_NAMES),
                (EXTENDED,),
                _get_ortholog_means,
                needs_orthologs=True,
            ),
        ],
        describe=_describe_protein,
        sentence_keys=["protein_index"],
    ),
)
