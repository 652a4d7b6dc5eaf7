"""Tests of the sentences for a batch of substitutions."""

import numpy as np

from mislens.biology.residues import STANDARD
from mislens.explanation import facts
from mislens.features.catalogue import FEATURE_GROUPS
from mislens.features.evidence import Evidence
from mislens.variants.substitutions import Substitutions


def test_sentence_keys_do_not_change_any_sentence(reference, monkeypatch):
    proteins, generator = reference.proteins, np.random.default_rng(0)
    protein_index = generator.integers(len(proteins), size=3000)
    site_index = proteins.start[protein_index] + generator.integers(proteins.length[protein_index])
    site_index = site_index[proteins.residues[site_index] < len(STANDARD)]
    alt = generator.integers(len(STANDARD), size=len(site_index), dtype=np.uint8)
    substitutions = Substitutions(site_index, proteins.residues[site_index], alt)
    evidence = Evidence(proteins, substitutions, generator.random(len(site_index)) < 0.1)
    actual = facts.gather_facts(evidence, substitutions)

    groups = [group._replace(sentence_keys=()) for group in FEATURE_GROUPS]
    monkeypatch.setattr(facts, "FEATURE_GROUPS", groups)
    assert actual == facts.gather_facts(evidence, substitutions)
