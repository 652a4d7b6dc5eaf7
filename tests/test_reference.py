"""Tests that build a reference and read its contents back."""

import random
import shutil

import numpy as np
import pytest
from Bio.Align import substitution_matrices
from hypothesis import given
from hypothesis import strategies as st
from support import run_mislens, skip_without_program

from mislens.biology import bases, genome
from mislens.biology.residues import (
    AS_STANDARD,
    BLOSUM62,
    STANDARD,
    decode_residues,
    encode_residues,
)
from mislens.builder.pipeline import build_reference
from mislens.builder.residue_pairing import pair_residues
from mislens.builder.sources import find_gene_files
from mislens.builder.weighting import encode_alignment, pack_alignment
from mislens.errors import OutputError
from mislens.features.evidence import Evidence
from mislens.features.matrix import compute_feature_matrix
from mislens.reference import Reference, columns, structure
from mislens.reference.runs import RunLengthArray
from mislens.variants.substitutions import Substitutions

# The residue that has every kind of evidence in `source_directory`; both indexes are 0-based.
TARGET_GENE_INDEX, TARGET_RESIDUE_INDEX = 5, 30
TARGET_TABLE_ROW = 61 * TARGET_GENE_INDEX + TARGET_RESIDUE_INDEX


def generate_protein(rng, length):
    return "".join(rng.choices(STANDARD, k=length))


def replace_residue(sequence, index, letter):
    assert sequence[index] != letter
    return sequence[:index] + letter + sequence[index + 1 :]


def round_trip_alignment(protein, rows, near_count):
    """Pack and unpack an alignment whose first `near_count` rows are the near group."""
    query, near_mask = encode_residues(protein), np.arange(len(rows)) < near_count
    packed = pack_alignment(columns.MAMMALS, query, encode_alignment(rows, len(protein)), near_mask)
    heads = np.pad(packed.heads, (0, 64 - len(protein) % 32))
    arrays = columns.ColumnArrays(*packed._replace(heads=heads), columns.compute_checkpoints(heads))
    alignment = columns.PackedAlignment(columns.MAMMALS, arrays)
    return alignment.unpack_columns(np.arange(len(protein)), query.astype(int))


def get_column_residues(group, column_index):
    return set(decode_residues(np.flatnonzero(group.frequency[:, column_index])))


def create_identity_substitutions(proteins, site_index):
    residues = AS_STANDARD[proteins.residues[site_index]]
    return Substitutions(site_index, residues, residues)


def test_blosum62_matches_biopython():
    matrix = substitution_matrices.load("BLOSUM62")
    assert BLOSUM62.tolist() == [[matrix[ref][alt] for alt in STANDARD] for ref in STANDARD]


def test_locus_round_trips_for_integers_and_int32_arrays():
    locus = genome.encode_locus(genome.Y, genome.MAX_POSITION)
    assert genome.split_locus(locus) == (genome.Y, genome.MAX_POSITION)
    chromosome, position = np.array([[0, genome.MT], [248_956_422, 1]], np.int32)
    loci = genome.encode_locus(chromosome, position)
    assert np.array_equal(genome.split_locus(loci), (chromosome, position))
    assert genome.get_chromosome(genome.encode_locus(genome.X, position)).tolist() == [genome.X] * 2


def test_orient_bases_complements_only_the_reverse_strand():
    oriented = bases.orient_bases(bases.encode_bases(b"ACRNAC"), np.array([-1, -1, -1, -1, 1, 0]))
    assert oriented.tolist() == bases.encode_bases(b"TGYNAC").tolist()


@given(st.integers(0, 2**32), st.integers(0, 63), st.floats(0, 1))
def test_column_residue_sets_are_stored_exactly(seed, depth, divergence):
    rng = random.Random(seed)
    protein = generate_protein(rng, 75)
    rows = [
        "".join(
            rng.choice(STANDARD + "--") if rng.random() < divergence else letter
            for letter in protein
        )
        for _ in range(depth)
    ]
    full_group, near_group = round_trip_alignment(protein, rows, near_count=9)
    for index in range(len(protein)):
        column = [row[index] for row in rows]
        expected_depth = len(column) - column.count("-")
        assert get_column_residues(full_group, index) == set(column) - {"-"}
        assert get_column_residues(near_group, index) == set(column[:9]) - {"-"}
        assert full_group.depth[index] == expected_depth
        assert full_group.frequency[:, index].sum() == pytest.approx(min(expected_depth, 1))


@given(st.lists(st.tuples(st.integers(0, 255), st.integers(1, 150)), min_size=1))
def test_run_length_array_returns_every_element(runs):
    values, lengths = zip(*runs, strict=True)
    array = np.repeat(values, lengths).astype(np.uint8)
    index = np.random.default_rng(0).permutation(len(array))
    encoded = RunLengthArray.encode(array)
    assert encoded[index].tolist() == array[index].tolist()
    assert len(encoded.values) <= len(runs)


def test_redundant_sequences_are_down_weighted():
    rng = random.Random(0)
    protein, distant_homolog = "A" + generate_protein(rng, 99), "W" + generate_protein(rng, 99)
    full_group, _ = round_trip_alignment(protein, [protein] * 30 + [distant_homolog], near_count=0)
    assert full_group.frequency[STANDARD.index("W"), 0] > 0.3


def test_isoforms_are_paired_around_skipped_and_alternative_exons():
    rng = random.Random(0)
    first, skipped, middle, query_exon, target_exon, last = (
        generate_protein(rng, length) for length in (40, 25, 30, 20, 22, 35)
    )
    polymorphic = replace_residue(middle, 15, "A" if middle[15] != "A" else "C")
    query_index, target_index = pair_residues(
        first + middle + query_exon + last, first + skipped + polymorphic + target_exon + last
    )
    pairs = dict(zip(query_index.tolist(), target_index.tolist(), strict=True))
    expected = {0: 0, 38: 38, 42: 67, 55: 80, 68: 93, 80: None, 92: 119, 124: 151}
    assert {index: pairs.get(index) for index in expected} == expected


def test_window_features_are_means_truncated_at_protein_ends(reference):
    proteins = reference.proteins
    sites = proteins.get_site_slice(4321)
    site_index = np.array([sites.start, sites.start + 7, sites.start + 60, sites.stop - 1])
    names = [*(f"count_{letter}" for letter in STANDARD), "rsa_5", "rsa_21", "rsa_101"]
    substitutions = create_identity_substitutions(proteins, site_index)
    features = compute_feature_matrix(proteins, substitutions, names)
    sequence, rsa = proteins.get_sequence(4321), structure.ACCESSIBILITY[proteins.structure[sites]]
    for index, row in zip(site_index - sites.start, features, strict=True):
        window = sequence[max(index - 9, 0) : index + 10]
        assert row[:20].tolist() == [window.count(letter) for letter in STANDARD]
        expected = [
            rsa[max(index - radius, 0) : index + radius + 1].mean() for radius in (2, 10, 50)
        ]
        assert row[20:] == pytest.approx(expected, abs=0.01)


def test_variety_by_burial_is_a_mean_with_or_without_stored_summaries(reference):
    proteins, transcripts = Reference().proteins, reference.transcripts
    protein_index = transcripts.protein_index[transcripts.find_transcripts("TP53")[0]]
    site_index = np.r_[proteins.get_site_slice(protein_index)]
    residues = proteins.residues[site_index].astype(int)
    mammals, _ = proteins.mammals.unpack_columns(site_index, residues)
    present_mask = mammals.frequency > 0
    ref_present_mask = present_mask[residues, np.arange(len(residues))]
    alt_count = np.minimum(present_mask.sum(axis=0) - ref_present_mask, 4)
    buried_mask = structure.ACCESSIBILITY[proteins.structure[site_index]] < 0.2
    window_mask = abs(site_index - site_index[99]) <= 50
    expected = [
        alt_count[(mammals.depth > 0) & burial_mask & range_mask].mean()
        for range_mask in (window_mask, True)
        for burial_mask in (buried_mask, ~buried_mask)
    ]
    names = [
        template.format(burial)
        for template in ("{}_variety_101", "protein_{}_variety")
        for burial in ("buried", "exposed")
    ]
    substitutions = Substitutions(site_index, residues, residues)
    proteins.summaries = proteins.summaries[:7]  # the rows that mislens 0.1 stores
    for tables in (reference.proteins, proteins):
        assert compute_feature_matrix(tables, substitutions, names)[99] == pytest.approx(expected)


def test_pssm_is_blosum62_without_an_alignment(toy):
    proteins = Reference(toy.directory / "reference").proteins
    site_index = np.arange(70, 110)
    names = [*(f"pssm_{letter}" for letter in STANDARD), "pssm_ref", "rc"]
    substitutions = create_identity_substitutions(proteins, site_index)
    features = compute_feature_matrix(proteins, substitutions, names)
    expected = BLOSUM62[AS_STANDARD[proteins.residues[site_index]]]
    assert features[:, :20] == pytest.approx(expected, abs=0.3)


def write_profile_tables(directory, rng, residue_count, target_letter):
    """Write random `--lm` tables, with hand-chosen centroids and accessibility for the target."""
    codebooks = -rng.random((4, 20, 256, 20)).astype(np.float16)
    codes = rng.integers(256, size=(4, residue_count), dtype=np.uint8)
    target_stages = [
        (7, dict.fromkeys(STANDARD, -3) | {"W": -8}),
        (255, {"A": 1.5, "W": 1}),
        (9, dict.fromkeys(STANDARD, -100)),  # a reference stores only two stages
    ]
    for stage, (code, centroid) in enumerate(target_stages):
        codes[stage, TARGET_TABLE_ROW] = code
        values = [centroid.get(letter, 0) for letter in STANDARD]
        codebooks[stage, STANDARD.index(target_letter), code] = values
        np.save(directory / f"codes{stage}.npy", codes[stage])
    np.save(directory / "codebooks.npy", codebooks)
    percent = rng.integers(60, size=residue_count, dtype=np.uint8)
    percent[TARGET_TABLE_ROW] = 44
    np.savez(
        directory / "structure.npz",
        rsa=percent,
        rsa_error=percent // 4,
        ss=percent % 3,
        origin=percent % 7,
    )


@pytest.fixture(scope="module")
def source_directory(toy, tmp_path_factory):
    """Write evidence for the target gene, and profiles for all toy genes."""
    rng, directory = np.random.default_rng(0), tmp_path_factory.mktemp("sources")
    for name in ("GRCh38.gtf", "cdna.fa", "pep.fa"):
        shutil.copy(toy.directory / name, directory)
    gene = toy.genes[TARGET_GENE_INDEX]
    protein = gene.translate(toy.genome["1"])[:-1]
    isoform = protein[:10] + "WWWWWCCCCC" + protein[10:]
    isoform_index = TARGET_RESIDUE_INDEX + 10
    text_by_name = {
        "xrefs.tsv": "transcript_id\thgnc_id\tmane\trefseq_mrna\trefseq_protein\tuniprot\n"
        f"{gene.transcript}.1\tHGNC:1\tSelect\tNM_1.1\tNP_1.1\tP1\n",
        "swissprot_human.fa": f">sp|P1|TOY_HUMAN\n{isoform}\n",
        "pfam.tsv": "protein_id\tstart\tend\tpfam\tname\ttype\tclan\tdescription\n"
        f"ENSP{gene.name}.1\t5\t9\tPF1\tToy\tDomain\t\tA toy\n",
        "georgiev_varimax.tsv": "".join(
            "\t".join([name, *map(str, range(19) if name == "aa" else rng.random(19))]) + "\n"
            for name in ("aa", *STANDARD)
        ),
        "mammals.sto": f"# STOCKHOLM 1.0\n#=GF AC ENSG{gene.name}\nhg38 {isoform}\n"
        f"panTro5 {replace_residue(isoform, isoform_index, 'W')}\n"
        f"mm10 {replace_residue(isoform, isoform_index, 'M')}\n//\n",
        "homologs.fa": f">P1\n{replace_residue(protein, TARGET_RESIDUE_INDEX, 'F')}\n"
        f">Q1\n{protein[:15]}GG{replace_residue(protein, TARGET_RESIDUE_INDEX, 'W')[15:]}\n",
    }
    for name, text in text_by_name.items():
        (directory / name).write_text(text)
    residue_count = sum(len(toy_gene.coding) // 3 - 1 for toy_gene in toy.genes)
    write_profile_tables(directory, rng, residue_count, protein[TARGET_RESIDUE_INDEX])
    return directory


@skip_without_program("diamond")
def test_build_maps_all_evidence_to_its_residue_and_rebuild_reuses_it(
    toy, source_directory, tmp_path
):
    first_build, second_build = tmp_path / "first", tmp_path / "second"
    options = [f"{option}={source_directory}" for option in ("--genes", "--proteins", "--lm")]
    options += ["--homolog-db", source_directory / "homologs.fa", "--from-scratch"]
    result = run_mislens("reference", "build", *options, "-o", first_build)
    assert result.returncode == 0, result.stderr
    reference = Reference(first_build)
    transcripts, proteins = reference.transcripts, reference.proteins
    codon_index = transcripts.find_uniprot_codons(["P1"] * 4, np.array([41, 5, 15, 10]))
    transcript_index = transcripts.get_transcript_index(codon_index[:1])
    assert transcripts.get_protein_position(transcript_index, codon_index[:2]).tolist() == [31, 5]
    assert codon_index[2] == -1
    assert transcripts.get_names(transcript_index[0]).refseq_mrna == "NM_1.1"

    site_index = transcripts.get_site_index(transcript_index, codon_index[[0, 1, 3]])
    evidence = Evidence(proteins, create_identity_substitutions(proteins, site_index))
    assert get_column_residues(evidence.mammals, 0) == {"W", "M"}
    assert get_column_residues(evidence.primates, 0) == {"W"}
    assert get_column_residues(evidence.homologs, 0) == {"W"}
    assert get_column_residues(evidence.close_homologs, 0) == {"W"}
    assert proteins.find_domains(site_index)[0].tolist() == [1]
    profile = dict(zip(STANDARD, evidence.log_probability[:, 0].tolist(), strict=True))
    assert profile == dict.fromkeys(STANDARD, -3) | {"A": -1.5, "W": -7}
    assert structure.ACCESSIBILITY[proteins.structure[site_index[0]]] == pytest.approx(0.43)

    build_reference(find_gene_files(toy.directory), second_build, base=reference)
    for path in (first_build / "evidence").iterdir():
        assert path.read_bytes() == (second_build / "evidence" / path.name).read_bytes(), path.name


def test_build_rejects_a_non_empty_output_directory(toy):
    with pytest.raises(OutputError, match="already exists"):
        build_reference(find_gene_files(toy.directory), toy.directory)


def test_info_and_verify_commands(toy):
    info = run_mislens("reference", "info", toy.directory / "reference").stdout
    assert b"GRCh38 transcripts\t25\n" in info
    assert b"residues with a profile\t0.0%" in info
    assert b"2 models are intact" in run_mislens("reference", "verify").stdout
