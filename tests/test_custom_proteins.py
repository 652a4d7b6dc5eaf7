"""Tests of evidence for novel proteins, and of `mislens score --proteins`."""

import random
from importlib.util import find_spec
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from support import run_mislens, skip_without_program

from mislens.biology.residues import SELENOCYSTEINE, STANDARD, encode_residues
from mislens.builder.alignments import read_alignment_columns
from mislens.builder.codebooks import fit_codebooks, quantize_profiles
from mislens.builder.custom_proteins import read_proteins
from mislens.builder.esm import WINDOW_LENGTH, LanguageModel, split_windows
from mislens.builder.homologs import pack_homologs
from mislens.builder.pipeline import build_reference
from mislens.builder.probe import fit_probe, read_chains
from mislens.builder.sources import Sources, find_gene_files
from mislens.builder.weighting import encode_alignment
from mislens.errors import InputError
from mislens.reference import Reference, structure

SMALLEST_ESM_MODEL = "facebook/esm2_t6_8M_UR50D"
NOVEL = "M" + "".join(random.Random(5).choices(STANDARD.replace("W", ""), k=79))

skip_without_esm = pytest.mark.skipif(not find_spec("transformers"), reason="needs the extra esm")


def score_variants(directory, sequence_by_name, variants, *options):
    """Run `mislens score --proteins`, and return its rows as dictionaries."""
    fasta_path = directory / "proteins.fa"
    fasta_path.write_text(
        "".join(f">{name} note\n{sequence}\n" for name, sequence in sequence_by_name.items())
    )
    stdin = "\n".join(variants).encode()
    result = run_mislens("score", "-", "--proteins", fasta_path, *options, stdin=stdin)
    assert result.returncode == 0, result.stderr
    header, *rows = (line.split("\t") for line in result.stdout.decode().splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def generate_homologs():
    """Return 12 rows aligned to NOVEL. Half have W at position 10; position 20 is invariant."""
    rng = random.Random(0)

    def choose_residue(row_index, column_index, letter):
        if column_index == 9 and row_index % 2:
            return "W"
        return letter if column_index in (9, 19) else rng.choice([letter] * 3 + ["A", "-"])

    return [
        "".join(choose_residue(row_index, index, letter) for index, letter in enumerate(NOVEL))
        for row_index in range(12)
    ]


def test_novel_identical_and_tagged_sequences_are_scored_with_reference_variants(
    tmp_path, reference
):
    transcripts = reference.transcripts
    protein_index = transcripts.protein_index[transcripts.find_transcripts("TP53")[0]]
    p53 = reference.proteins.get_sequence(protein_index)
    sequence_by_name = {
        "new": NOVEL.lower(),
        "new.1": NOVEL[::-1],
        "sp|Q0|COPY": p53,
        "P04637": "MHHHHHH" + p53[1:],
    }
    change = f"{NOVEL[9]}10{'A' if NOVEL[9] != 'A' else 'G'}"
    variants = [
        f"new {change}",
        "Q0 R 175 H",
        "TP53:R175H",
        "P04637:R181H",
        f"new.1 {change}",
        "new M 90 A",
    ]
    rows = score_variants(tmp_path, sequence_by_name, variants)
    novel, identical, embedded, tagged, mismatched, out_of_range = rows
    assert (novel["gene"], novel["acmg"], bool(novel["score"])) == ("new", "", True)
    assert "no_evidence" in novel["flags"]
    assert identical | {"input": ""} == embedded | {"input": ""}
    assert (tagged["protein_change"], tagged["sift"]) == ("p.Arg181His", embedded["sift"])
    assert float(tagged["score"]) == pytest.approx(float(embedded["score"]), abs=0.02)
    assert mismatched["flags"] == out_of_range["flags"] == "wrong_reference"
    assert "80 residues" in out_of_range["message"]


@pytest.mark.parametrize(
    "option", ["--alignments", pytest.param("--homolog-db", marks=skip_without_program("diamond"))]
)
def test_alignments_and_domains_change_the_score(tmp_path, option):
    rows = generate_homologs()
    rows = [NOVEL, *rows] if option == "--alignments" else [row.replace("-", "S") for row in rows]
    homologs_path, pfam_path = tmp_path / "homologs", tmp_path / "pfam.csv"
    homologs_path.write_text("".join(f">h{index}\n{row}\n" for index, row in enumerate(rows)))
    pfam_path.write_text("protein_id;start;end;pfam;type\nnew;15;30;PF1;Domain\n")
    variants = [f"new {NOVEL[9]}10W", f"new {NOVEL[19]}20W"]
    observed, unobserved = score_variants(tmp_path, {"new": NOVEL}, variants, option, homologs_path)
    assert float(observed["sift"]) > 0.5 > 0.05 > float(unobserved["sift"])
    assert float(observed["score"]) < float(unobserved["score"])
    outside_domain, inside_domain = score_variants(
        tmp_path, {"new": NOVEL}, variants, option, homologs_path, "--pfam", pfam_path
    )
    assert outside_domain == observed
    assert inside_domain["score"] != unobserved["score"]


def test_a3m_and_stockholm_insertions_are_removed(tmp_path):
    rows = generate_homologs()
    a3m_lines = ["#new", ">ss_pred", "C" * 80, ">ss_conf", "9" * 80, ">new", NOVEL]
    row_by_name = {"new": f"{NOVEL[:30]}.-{NOVEL[30:]}"}
    for index, row in enumerate(rows):
        a3m_lines += [">hit", f"{row[:30]}gs{row[30:50]}", row[50:]]
        row_by_name[f"h{index}"] = f"{row[:30]}gS{row[30:]}"
    stockholm_lines = ["# STOCKHOLM 1.0", "#=GS new DE a protein"]
    for block in (slice(40), slice(40, None)):
        block_lines = (f"{name}  {row[block]}" for name, row in row_by_name.items())
        stockholm_lines += ["", *block_lines, "#=GC RF xx"]
    expected = pack_homologs(NOVEL, encode_alignment(rows, len(NOVEL)))
    for name, lines in {"a/x.a3m": [*a3m_lines, "\0"], "b/x.sto": [*stockholm_lines, "//"]}.items():
        (path := tmp_path / name).parent.mkdir()
        path.write_text("\r\n".join(lines))
        actual = read_alignment_columns([path.parent], {NOVEL})[NOVEL]
        assert list(map(bytes, actual)) == list(map(bytes, expected))
    with pytest.raises(InputError, match="first row"):
        read_alignment_columns([path], {NOVEL[1:]})
    path.write_text(f">new\n{NOVEL}\n>short\n{NOVEL[1:]}\n")
    with pytest.raises(InputError, match="line 3: short has 79 columns"):
        read_alignment_columns([path], {NOVEL})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MKV\n", "not FASTA"),
        (">a\nMKV\n>A\nMKL\n", "line 3: another sequence"),
        (">a\nMK-V\n", "'-', which is not a residue"),
        (">a\n>b\nMKV\n", "line 1: a must have"),
        (">=a\nMKV\n", "a name must be"),
        (">a\n" + "ACGT" * 20, "bases, not residues"),
    ],
)
def test_invalid_fasta_is_rejected(tmp_path, text, message):
    (path := tmp_path / "proteins.fa").write_text(text)
    with pytest.raises(InputError, match=message):
        read_proteins(path)


@given(st.integers(1, 40_000))
def test_windows_assign_each_residue_once_with_flanking_context(length):
    windows = list(split_windows(length))
    assert np.hstack([start + offsets for start, offsets in windows]).tolist() == [*range(length)]
    assert all(offsets[0] >= 127 for _, offsets in windows[1:])
    assert all(offsets[-1] <= WINDOW_LENGTH - 128 for _, offsets in windows[:-1])


def test_each_codebook_stage_halves_the_quantization_error():
    rng = np.random.default_rng(0)
    profiles = rng.normal(size=(3000, 4)) @ rng.normal(size=(4, 20))
    residues = rng.integers(2, size=3000)
    codebooks = fit_codebooks(profiles, residues)
    codes = quantize_profiles(profiles, residues, codebooks)
    centroids = [codebooks[stage, residues, codes[stage]] for stage in range(len(codes))]
    residuals = profiles - np.cumsum(centroids, axis=0, dtype=float)
    errors = [profiles.std(), *residuals.std(axis=(1, 2))]
    assert all(error < 0.5 * previous_error for previous_error, error in pairwise(errors))


@pytest.fixture(scope="module")
def chains_path(tmp_path_factory):
    """Write synthetic chains whose hydrophobic residues are buried and in strands."""
    rng, lines = random.Random(0), ["sequence\tdssp8\tasa_A2\theld_out"]
    state_by_letter = dict.fromkeys("VILFM", "E") | dict.fromkeys("AEK", "H")
    for chain_index in range(12):
        sequence = "".join(rng.choices(STANDARD, k=60))
        states = "".join(state_by_letter.get(letter, "T") for letter in sequence)
        areas = ",".join(str(rng.randrange(10) + 100 * (state != "E")) for state in states)
        lines.append(f"{sequence}\t{states}\t{areas}\t{int(chain_index > 9)}")
    (path := tmp_path_factory.mktemp("chains") / "chains.tsv").write_text("\n".join(lines))
    return path


def test_probe_matches_scikit_learn_ridge(chains_path):
    def compute_embedding(sequence):
        return np.random.default_rng(0).normal(size=(20, 8))[encode_residues(sequence)]

    chains = read_chains(chains_path)
    inputs = np.vstack([compute_embedding(chain.sequence) for chain in chains[:10]])
    targets = np.vstack([chain.targets for chain in chains[:10]])
    predicted = Ridge(alpha=10).fit(inputs, targets).predict(inputs)
    errors = np.abs(predicted[:, 0].clip(0, 1) - targets[:, 0])
    predicted_errors = Ridge(alpha=10).fit(inputs, errors).predict(inputs)
    probe = fit_probe(chains, compute_embedding)
    expected = np.insert(predicted, 1, predicted_errors, axis=1)
    assert inputs @ probe[:-1] + probe[-1] == pytest.approx(expected, abs=1e-5)


@skip_without_esm
def test_profile_matches_the_fill_mask_pipeline(tmp_path):
    from transformers import pipeline

    profile = LanguageModel(SMALLEST_ESM_MODEL, tmp_path, 1).compute_log_probabilities(NOVEL)
    masked = "".join("<mask>" if index % 8 == 3 else letter for index, letter in enumerate(NOVEL))
    predictions = pipeline("fill-mask", SMALLEST_ESM_MODEL)(masked, top_k=33)
    for index, candidates in zip(range(3, len(NOVEL), 8), predictions, strict=True):
        score_by_token = {candidate["token_str"]: candidate["score"] for candidate in candidates}
        probability = np.array([score_by_token[letter] for letter in STANDARD])
        assert profile[index] == pytest.approx(np.log(probability / probability.sum()), abs=0.01)


@skip_without_esm
def test_build_from_scratch_fits_codebooks_and_probe_and_resumes(
    toy, chains_path, tmp_path, monkeypatch
):
    scales = "".join("\t".join([name, *map(str, range(19))]) + "\n" for name in ("aa", *STANDARD))
    (tmp_path / "georgiev_varimax.tsv").write_text(scales)
    sources = Sources(tmp_path, esm=SMALLEST_ESM_MODEL, chains=chains_path)
    output, call_count = tmp_path / "build", 0
    run_masked_passes = LanguageModel._run_masked_passes

    def interrupt_tenth_call(self, token_ids):
        nonlocal call_count
        call_count += 1
        if call_count == 10:
            raise KeyboardInterrupt
        return run_masked_passes(self, token_ids)

    monkeypatch.setattr(LanguageModel, "_run_masked_passes", interrupt_tenth_call)
    with pytest.raises(KeyboardInterrupt):
        build_reference(find_gene_files(toy.directory), output, sources)
    assert not output.exists()
    build_reference(find_gene_files(toy.directory), output, sources)
    proteins = Reference(output).proteins
    assert call_count == len(proteins) + 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["build", "georgiev_varimax.tsv"]

    site_index = np.r_[proteins.get_site_slice(3)]
    residues = proteins.residues[site_index].astype(int)
    model = LanguageModel(SMALLEST_ESM_MODEL, tmp_path, 1)
    expected = model.compute_log_probabilities(proteins.get_sequence(3))
    assert proteins.get_log_probabilities(site_index, residues) == pytest.approx(expected, abs=0.02)
    buried_mask = np.isin(residues, encode_residues("VILFM"))
    rsa = structure.ACCESSIBILITY[proteins.structure[site_index]]
    assert rsa[buried_mask].mean() < 0.2 < 0.4 < rsa[~buried_mask].mean()
    assert np.mean(structure.STRAND[proteins.structure[site_index]] == buried_mask) > 0.85
    assert set(proteins.structure[proteins.residues == SELENOCYSTEINE]) == {structure.NO_PROFILE}


@skip_without_esm
def test_score_runs_the_language_model_and_validates_the_probe_size(tmp_path, chains_path):
    variants, options = [f"new {NOVEL[9]}10W"], ["--esm", SMALLEST_ESM_MODEL]
    (row,) = score_variants(tmp_path, {"new": NOVEL}, variants, *options, "--chains", chains_path)
    assert "no_profile" not in row["flags"]
    result = run_mislens("score", "-", "--proteins", tmp_path / "proteins.fa", *options)
    assert b"fit one with --chains" in result.stderr
