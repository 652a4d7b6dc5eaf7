"""Features of the two residues, the sequence around them and its Pfam domains."""

from typing import TYPE_CHECKING

import numpy as np

from mislens.arrays import Array, BoolArray
from mislens.biology.residues import (
    FULL_NAMES,
    LETTERS,
    STANDARD,
)
from mislens.features.evidence import Evidence
from mislens.features.groups import (
    EXTENDED,
    SVM,
    Feature,
    FeatureGroup,
    build_column_names,
    cache_per_reference,
)
from mislens.features.tracks import SequenceWindows
from mislens.reference.proteins import Proteins

if TYPE_CHECKING:
    from mislens.features.context import SubstitutionContext

_RESIDUE_CODES = np.arange(20, dtype=np.uint8)[:, None]
_CONTEXT_RADIUS = 9

# The indexes of those of Georgiev's scales that have a physical interpretation.
_SCALE_INDEXES = {"hydrophobicity": 0, "helix": 1, "bulk": 2, "charge": 6}

_RESIDUE_CLASSES = {
    letter: residue_class
    for letters, residue_class in {
        "AVILM": "hydrophobic",
        "FWY": "aromatic",
        "STNQH": "polar",
        "KR": "positively charged",
        "DE": "negatively charged",
        "G": "flexible",
        "P": "rigid",
        "C": "sulphur-bearing",
        "U": "selenium-bearing",
    }.items()
    for letter in letters
}


def _encode_substitution(evidence: Evidence, _: SequenceWindows) -> Array:
    """Return +1 in the alternate residue's row and -1 in the reference residue's row."""
    alt, ref = evidence.alt.astype(np.uint8), evidence.expand_sites(evidence.ref).astype(np.uint8)
    return (alt == _RESIDUE_CODES).view(np.int8) - (ref == _RESIDUE_CODES).view(np.int8)


def _describe_substitution(context: SubstitutionContext) -> str:
    return f"{FULL_NAMES[context.ref]} to {FULL_NAMES[context.alt]}"


def _compute_property_change(evidence: Evidence, _: SequenceWindows) -> Array:
    scales = evidence.proteins.scales.T[list(_SCALE_INDEXES.values())]
    ref, alt = (
        scales.take(evidence.expand_sites(evidence.ref), axis=1),
        scales.take(evidence.alt, axis=1),
    )
    return np.vstack([evidence.blosum62, ref, np.abs(alt - ref)])


def _describe_property_change(context: SubstitutionContext) -> str:
    ref_class, alt_class = _RESIDUE_CLASSES[context.ref], _RESIDUE_CLASSES[context.alt]
    return f"{ref_class} to {alt_class}; BLOSUM62 {context.values['blosum62']:+.0f}"


def _count_window_residues(_: Evidence, windows: SequenceWindows) -> Array:
    offsets = range(-_CONTEXT_RADIUS, _CONTEXT_RADIUS + 1)
    neighbors = windows.select_neighbors(windows.residues, offsets, missing=len(STANDARD))
    return (neighbors[:, None] == _RESIDUE_CODES).view(np.uint8).sum(axis=0, dtype=np.uint8)


def _describe_sequence_context(context: SubstitutionContext) -> str:
    sites = context.proteins.get_site_slice(context.protein_index)
    start = max(context.site_index - _CONTEXT_RADIUS, sites.start)
    stop = min(context.site_index + _CONTEXT_RADIUS + 1, sites.stop)
    letters = [LETTERS[code] for code in context.proteins.residues[start:stop].tolist()]
    letters[context.site_index - start] = f"[{context.ref}]"
    return "".join(letters)


@cache_per_reference
def _classify_domains(proteins: Proteins) -> BoolArray:
    """Return shape (domain, 3): is a family, is a domain, belongs to a clan."""
    types, clans = proteins.domain_fields["type"], proteins.domain_fields["clan"]
    return np.stack([types.equals("Family"), types.equals("Domain"), clans.length > 0], axis=1)


def _compute_domain_membership(evidence: Evidence, _: SequenceWindows) -> Array:
    row_index, domain_index = evidence.proteins.find_domains(evidence.site_index)
    match_index, column_index = np.nonzero(_classify_domains(evidence.proteins)[domain_index])
    membership = np.zeros((3, len(evidence.site_index)), np.float32)
    membership[column_index, row_index[match_index]] = 1
    return membership


def _describe_domains(context: SubstitutionContext) -> str:
    domains = (context.proteins.domains[index] for index in context.domain_indexes)
    names = dict.fromkeys(f"{domain.description} ({domain.accession})" for domain in domains)
    return "in " + (" and ".join(names) or "no Pfam region that the reference has")


GROUPS = (
    FeatureGroup(
        name="substitution",
        description="Which residue replaces which",
        features=[
            Feature(
                build_column_names("substitution", STANDARD), (SVM, EXTENDED), _encode_substitution
            )
        ],
        describe=_describe_substitution,
        sentence_keys=["ref", "alt"],
    ),
    FeatureGroup(
        name="physicochemical_change",
        description="How the residues differ in bulk, charge and hydrophobicity",
        features=[
            Feature(
                [
                    "blosum62",
                    *build_column_names("ref", _SCALE_INDEXES),
                    *build_column_names("shift", _SCALE_INDEXES),
                ],
                (EXTENDED,),
                _compute_property_change,
            )
        ],
        describe=_describe_property_change,
        sentence_columns=["blosum62"],
        sentence_keys=["ref", "alt", "blosum62"],
    ),
    FeatureGroup(
        name="sequence_context",
        description="Which residues lie within nine places",
        features=[Feature(build_column_names("count", STANDARD), (SVM,), _count_window_residues)],
        describe=_describe_sequence_context,
    ),
    FeatureGroup(
        name="domain",
        description="Whether the residue is in a Pfam domain, family or clan",
        features=[
            Feature(
                ["pfam_family", "pfam_domain", "pfam_clan"],
                (SVM, EXTENDED),
                _compute_domain_membership,
            )
        ],
        describe=_describe_domains,
        sentence_keys=["domain_indexes"],
    ),
)
