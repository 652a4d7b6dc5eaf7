"""The reference and models of release 0.2.0, read from git, give that release's scores."""

import subprocess
import sys
from pathlib import Path

import pytest
from support import EXAMPLE, parse_records, run_mislens

from mislens import Mislens

RELEASE_COMMIT = "7b4ff4e"
SCORE_KEYS = [f"MISLENS_{name}" for name in ("SCORE", "SVM", "NN", "CLASS", "ACMG")]


@pytest.fixture(scope="module")
def release_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("release")
    script = f'set -o pipefail; git archive {RELEASE_COMMIT} reference src | tar -x -C "$0"'
    command = ["bash", "-c", script, directory]
    if subprocess.run(command, cwd=Path(__file__).parents[1], check=False).returncode:
        pytest.skip("needs the git history")
    return directory


def list_scores(output):
    return [[record.info.get(key) for key in SCORE_KEYS] for record in parse_records(output)]


@pytest.mark.parametrize("model", ["extended", "paper"])
def test_scores_equal_those_of_the_release_itself(release_directory, model):
    arguments = ["annotate", str(EXAMPLE), "--model", model]
    expected = subprocess.run(
        [sys.executable, "-m", "mislens", *arguments],
        env={"PYTHONPATH": str(release_directory / "src")},
        capture_output=True,
        check=True,
    ).stdout
    assert b"##mislens_version=0.2.0" in expected
    actual = run_mislens(*arguments, "--reference", release_directory / "reference").stdout
    assert list_scores(actual) == list_scores(expected)
    assert sum(scores[0] is not None for scores in list_scores(actual)) >= 10


def test_old_model_scores_on_the_new_reference(release_directory):
    lens = Mislens(model=release_directory / "reference" / "models" / "extended.npz")
    verdicts = [result.verdict for result in lens.score(["TP53:R175H", "TP53:P72R"])]
    assert verdicts == ["disease", "neutral"]


def test_new_model_refuses_the_old_reference(release_directory, reference):
    model = reference.store.directory / "models" / "extended.npz"
    old_reference = release_directory / "reference"
    result = run_mislens("annotate", EXAMPLE, "--reference", old_reference, "--model", model)
    assert (result.returncode, result.stdout) == (1, b"")
    assert b"no vertebrate or invertebrate alignments" in result.stderr


def test_old_reference_is_verified(release_directory):
    result = run_mislens("reference", "verify", release_directory / "reference")
    assert result.returncode == 0, result.stderr
