"""Ortholog alignments: storage, building, features, sentences and older references."""

import json
import random
import shutil
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import run_mislens

from mislens.biology.residues import STANDARD, encode_residues
from mislens.builder.pipeline import build_reference
from mislens.builder.sources import Sources, find_gene_files
from mislens.builder.weighting import count_residues, encode_alignment
from mislens.errors import InputError
from mislens.explanation.facts import gather_facts
from mislens.features.evidence import Evidence
from mislens.features.matrix import ORTHOLOG_COLUMNS, compute_feature_matrix
from mislens.prediction.predictor import Predictor
from mislens.reference import Reference
from mislens.reference.columns import CHECKPOINT_INTERVAL, ColumnArrays, compute_checkpoints
from mislens.reference.counts import CountAlignment, pack_counts
from mislens.reference.structure import ACCESSIBILITY, NO_PROFILE
from mislens.training.config import TrainingConfig
from mislens.training.dataset import hide_species
from mislens.training.fit import fit_model
from mislens.training.labels import Examples
from mislens.variants.substitutions import Substitutions

GENE_INDEX = 5
SITE = 30  # 0-based, in that gene's protein
BIRDS = [f"Avis_{index}" for index in range(24)]
SPECIES_TABLE = (
    "species\tclade\nPan troglodytes\tprimate\nGorilla_gorilla\tPrimate\nMus_musculus\tmammal\n"
    "Bos_taurus\tmammal\nCiona\tinvertebrate\nDrosophila\tinvertebrate\n"
    + "".join(f"{name}\tbird\n" for name in BIRDS)
)


def format_stockholm(identifier, row_by_name):
    rows = "".join(f"{name} {row}\n" for name, row in row_by_name.items())
    return f"# STOCKHOLM 1.0\n#=GF ID {identifier}\n{rows}//\n"


def set_residue(sequence, letter, index=SITE):
    return sequence[:index] + letter + sequence[index + 1 :]


def get_protein(toy):
    return toy.genes[GENE_INDEX].translate(toy.genome["1"])[:-1]


def get_letters(toy):
    """Return the residue at SITE, and four other residues."""
    ref = get_protein(toy)[SITE]
    return ref, *[letter for letter in "WMFYH" if letter != ref][:4]


def build_toy(toy, output, base, **sources):
    build_reference(find_gene_files(toy.directory), output, Sources(**sources), base=base)
    return Reference(output)


def create_substitutions(toy, reference, alt, index=SITE):
    """Return two equal rows, the minimum size of an `Evidence` batch."""
    proteins = reference.proteins
    sequences = [proteins.get_sequence(protein_index) for protein_index in range(len(proteins))]
    site_index = np.full(2, proteins.start[sequences.index(get_protein(toy))] + index)
    return Substitutions(site_index, proteins.residues[site_index], encode_residues(2 * alt))


def get_facts(toy, reference, alt, index=SITE):
    substitutions = create_substitutions(toy, reference, alt, index)
    return gather_facts(Evidence(reference.proteins, substitutions), substitutions)[0]


@pytest.fixture(scope="module")
def source_directory(toy, tmp_path_factory):
    directory, protein = tmp_path_factory.mktemp("orthologs"), get_protein(toy)
    _, first, second, third, fourth = get_letters(toy)
    genome_rows = {
        "hg38": protein,
        "panTro5": protein,
        "mm10": set_residue(protein, "-"),
        "bosTau8": protein,
    }
    ortholog_rows = {
        "Homo_sapiens": protein,
        "Pan_troglodytes": protein,
        "Gorilla_gorilla": protein,
        "Mus_musculus": set_residue(protein, first),  # fills the gap of mm10
        "Bos_taurus": set_residue(protein, second),  # bosTau8 takes precedence
        **dict.fromkeys(BIRDS[1:], protein),
        BIRDS[0]: set_residue(protein, third),
        "Ciona": set_residue(protein, fourth),
        "Drosophila": protein,
    }
    # The ortholog alignment has a longer isoform, and a column where the human row has a gap.
    ortholog_rows = {
        name: "WWWWWWWW" + row[:9] + ("-" if name == "Homo_sapiens" else "K") + row[9:]
        for name, row in ortholog_rows.items()
    }
    protein_id = f"ENSP{toy.genes[GENE_INDEX].name}.7"
    (directory / "mammals.sto").write_text(format_stockholm("other", genome_rows))
    (directory / "orthologs.sto").write_text(format_stockholm(protein_id, ortholog_rows))
    (directory / "ortholog_species.tsv").write_text(SPECIES_TABLE)
    return directory


@pytest.fixture(scope="module")
def format_1_reference(toy, tmp_path_factory):
    """Strip a copy of the toy reference to the evidence tables of format 1."""
    directory = tmp_path_factory.mktemp("format1") / "reference"
    shutil.copytree(toy.directory / "reference", directory)
    manifest = json.loads((directory / "manifest.json").read_text())
    for name in [name for name in manifest["files"] if "vertebrates" in name]:
        del manifest["files"][name]
        (directory / name).unlink()
    (directory / "manifest.json").write_text(json.dumps(manifest))
    return Reference(directory)


@pytest.fixture(scope="module")
def ortholog_reference(toy, source_directory, format_1_reference):
    output = source_directory / "reference"
    return build_toy(toy, output, format_1_reference, proteins=source_directory)


def train_small_model(reference):
    proteins, rng = reference.proteins, np.random.default_rng(0)
    site_index = proteins.start[0] + np.arange(400)
    ref = proteins.residues[site_index].astype(int)
    alt, label = (ref + 1) % 20, rng.integers(2, size=400)
    examples = Examples(site_index, ref, alt, label, site_index.astype(str))
    return fit_model(proteins, examples, TrainingConfig(max_epochs=1))


@given(st.integers(0, 2**32), st.integers(0, 60), st.floats(0, 1))
def test_counts_are_exact_unless_two_residues_saturate(seed, depth, divergence):
    rng, length = random.Random(seed), 2 * CHECKPOINT_INTERVAL
    protein = "".join(rng.choices(STANDARD, k=length))
    rows = [
        "".join(rng.choice("AAAW-" + STANDARD) if rng.random() < divergence else x for x in protein)
        for _ in range(depth)
    ]
    ref = encode_residues(protein)
    packed = pack_counts(ref, count_residues(encode_alignment(rows, length)))
    alignment = CountAlignment(ColumnArrays(*packed, compute_checkpoints(packed.heads)))
    frequency, depths = alignment.unpack_columns(np.arange(length), ref.astype(int))
    for index in range(length):
        expected = Counter(row[index] for row in rows if row[index] != "-")
        actual = dict(zip(STANDARD, frequency[:, index] * depths[index], strict=True))
        assert depths[index] == expected.total() == pytest.approx(sum(actual.values()), abs=1e-3)
        saturated = [letter for letter, count in expected.items() if count >= 11]
        for letter, count in actual.items():
            if letter in saturated and len(saturated) > 1:
                assert count > 10.99
            else:
                assert count == pytest.approx(expected[letter], abs=1e-3)


def test_repacking_for_another_reference_residue_keeps_the_counts():
    counts = np.zeros((20, CHECKPOINT_INTERVAL), int)
    counts[[0, 3, 7]] = [[20], [3], [1]]
    site_index, old_residues = np.arange(CHECKPOINT_INTERVAL), np.zeros(CHECKPOINT_INTERVAL, int)
    packed = pack_counts(old_residues, counts)
    alignment = CountAlignment(ColumnArrays(*packed, compute_checkpoints(packed.heads)))
    new_residues = site_index % 20
    packed = alignment.repack_columns(site_index, old_residues, new_residues)
    alignment = CountAlignment(ColumnArrays(*packed, compute_checkpoints(packed.heads)))
    assert 24 * alignment.unpack_columns(site_index, new_residues)[0] == pytest.approx(counts)


def test_mammal_sources_are_merged_with_each_species_once(toy, ortholog_reference):
    ref, first, *_ = get_letters(toy)
    primates, mammals, *_ = get_facts(toy, ortholog_reference, first).columns
    assert (mammals.depth, set(mammals.shares)) == ("4", {ref, first})
    assert set(primates.shares) == {ref}


def test_sentences_give_exact_counts(toy, ortholog_reference):
    _, _, second, third, fourth = get_letters(toy)
    facts = get_facts(toy, ortholog_reference, third).by_reason
    assert facts["vertebrate_conservation"].endswith(" in 23 of 24 other vertebrates")
    assert facts["vertebrate_substitution"].endswith(" in 1 of 24 other vertebrates")
    assert facts["animal_conservation"].endswith("other vertebrates and in 1 of 2 invertebrates")
    assert "mammals 4, other vertebrates 24, invertebrates 2" in facts["alignment_depth"]
    for alt, expected in (
        (fourth, " is seen in invertebrates"),
        (second, " in none of the aligned mammals, other vertebrates or invertebrates"),
    ):
        assert (
            get_facts(toy, ortholog_reference, alt)
            .by_reason["animal_substitution"]
            .endswith(expected)
        )
    invariant_facts = get_facts(toy, ortholog_reference, third, SITE + 1).by_reason
    assert invariant_facts["animal_conservation"].endswith(
        " in all 4 mammals, in all 24 other vertebrates and in both invertebrates"
    )


def test_features_follow_the_counts_and_are_missing_when_hidden(toy, ortholog_reference):
    substitutions = create_substitutions(toy, ortholog_reference, get_letters(toy)[3])
    expected = {
        "vertebrates_ref": 23 / 24,
        "vertebrates_alt": 24**-0.5,
        "invertebrates_ref": 0.5,
        "invertebrates_alt": 0,
        "invertebrates_5": 0.9,
        "protein_invertebrate_conservation": 1 - 0.5 / 61,
    }
    proteins, columns = ortholog_reference.proteins, [*expected, "orthologs_kinds"]
    features = compute_feature_matrix(proteins, substitutions, columns)[0]
    assert features == pytest.approx([*expected.values(), np.log(4)], abs=1e-5)
    hidden = compute_feature_matrix(hide_species(proteins), substitutions, columns)[0]
    assert np.isnan(hidden[:-1]).all()
    assert hidden[-1] == 0


def test_rebuild_carries_orthologs_over_from_the_base(toy, ortholog_reference, tmp_path):
    rebuilt = build_toy(toy, tmp_path / "rebuilt", ortholog_reference)
    paths = list(ortholog_reference.store.directory.glob("evidence/*vertebrates*"))
    assert len(paths) == 10
    for path in paths:
        assert path.read_bytes() == (rebuilt.store.directory / "evidence" / path.name).read_bytes()


def test_model_that_reads_orthologs_is_refused_without_them(
    toy, ortholog_reference, format_1_reference, tmp_path
):
    (tmp_path / "model.npz").write_bytes(train_small_model(ortholog_reference).to_bytes())
    rebuilt = build_toy(toy, tmp_path / "rebuilt", format_1_reference)
    for reference in (format_1_reference, rebuilt):
        options = "--reference", reference.store.directory, "--model", tmp_path / "model.npz"
        result = run_mislens("score", "-", *options, stdin=b"TP53:R175H")
        assert (result.returncode, result.stdout) == (1, b"")
        assert b"has no vertebrate or invertebrate alignments" in result.stderr


def test_model_trained_without_orthologs_scores_with_either_reference(
    toy, ortholog_reference, format_1_reference
):
    model = train_small_model(format_1_reference)
    assert not ORTHOLOG_COLUMNS & set(model.columns.tolist())
    for reference in (format_1_reference, ortholog_reference):
        substitutions = create_substitutions(toy, reference, get_letters(toy)[1])
        assert 0 < Predictor(reference, model).predict_substitutions(substitutions).score[0] < 1


@pytest.mark.parametrize(
    ("species_table", "identifier", "message"),
    [
        ("species\tclade\nCiona\tplant\n", "ENSP00000000005", "line 2.*the clade is 'plant'"),
        ("species\tclade\nCiona\tfish\nCiona\tmammal\n", "ENSP00000000005", "line 3.*two clades"),
        ("species\tclade\nDanio\tfish\n", "ENSP00000000005", "no row gives the clade of Ciona"),
        ("species\tclade\nCiona\tfish\n", "ENSP99", "no alignment has one of the proteins"),
        (None, "ENSP00000000005", "with --species"),
    ],
)
def test_invalid_ortholog_files_are_rejected(
    toy, format_1_reference, tmp_path, species_table, identifier, message
):
    isoform = get_protein(toy) + "W"
    orthologs, species = tmp_path / "orthologs.sto", species_table and tmp_path / "species.tsv"
    orthologs.write_text(format_stockholm(identifier, {"human": isoform, "Ciona": isoform}))
    if species:
        species.write_text(species_table)
    with pytest.raises(InputError, match=message):
        build_toy(toy, tmp_path / "out", format_1_reference, orthologs=orthologs, species=species)
    assert not (tmp_path / "out").exists()


def test_extra_profile_replaces_that_of_a_protein_in_the_base(toy, format_1_reference, tmp_path):
    base, length = format_1_reference.proteins, len(get_protein(toy))
    residue_count = sum(len(gene.coding) // 3 - 1 for gene in toy.genes)
    zeros = np.zeros(residue_count, np.uint8)
    np.save(tmp_path / "codebooks.npy", base.codebooks.astype(np.float16))
    for stage in range(2):
        np.save(tmp_path / f"codes{stage}.npy", zeros)
    np.savez(tmp_path / "structure.npz", rsa=zeros, rsa_error=zeros, ss=zeros, origin=zeros)
    values = np.arange(3 + length, dtype=np.uint8)
    np.savez(
        tmp_path / "extra.npz",
        protein=["P99999", f"ENSP{toy.genes[GENE_INDEX].name}.1"],
        length=[3, length],
        codes=[values, values + 100],
        rsa=values * 0 + 43,
        rsa_error=values * 0,
        ss=values * 0,
    )
    reference = build_toy(toy, tmp_path / "out", format_1_reference, lm=tmp_path)
    proteins, site_index = reference.proteins, create_substitutions(toy, reference, "A")[0][0]
    assert proteins.profile_codes[:, site_index].tolist() == [SITE + 3, SITE + 103]
    assert ACCESSIBILITY[proteins.structure[site_index]] == pytest.approx(0.43)
    assert np.count_nonzero(proteins.structure != NO_PROFILE) == length
