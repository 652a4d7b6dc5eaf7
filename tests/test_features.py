"""The feature catalogue."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import mislens
from mislens.features.catalogue import FEATURE_GROUPS, REASONS
from mislens.features.groups import NETWORK, SVM
from mislens.features.matrix import REASON_BY_COLUMN, get_model_columns

NEW_GROUP = """
GROUPS = (
    *GROUPS,
    FeatureGroup(
        name="site_parity",
        description="Whether the site index is odd",
        features=[Feature(["odd"], (EXTENDED,), lambda evidence, _: evidence.site_index % 2)],
        describe=lambda context: f"the parity is {context.values['odd']:.0f}",
        sentence_columns=["odd"],
    ),
)
"""

# Every odd site is labeled as disease, so only the new feature predicts the label.
TRAIN_ON_PARITY = """
from pathlib import Path
import numpy as np
from mislens.reference import Reference
from mislens.training.config import TrainingConfig
from mislens.training.fit import fit_model
from mislens.training.labels import Examples

proteins, index = Reference().proteins, np.arange(400)
site_index = proteins.start[index] + 5
ref = proteins.residues[site_index].astype(int)
examples = Examples(site_index, ref, (ref + 1) % 20, site_index % 2, index.astype(str))
model = fit_model(proteins, examples, TrainingConfig(max_epochs=1))
Path("model.npz").write_bytes(model.to_bytes())
"""


def run_python(*arguments, **options):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_paper_feature_sets_have_published_sizes():
    assert len(get_model_columns(SVM, "paper")) == 66
    assert len(get_model_columns(NETWORK, "paper")) == 31


def test_names_are_unique_and_every_reason_has_columns():
    features = [feature for group in FEATURE_GROUPS for feature in group.features]
    assert sum(len(feature.columns) for feature in features) == len(REASON_BY_COLUMN)
    assert len(FEATURE_GROUPS) == len(REASONS)
    assert set(REASON_BY_COLUMN.values()) == set(REASONS)


def test_reason_added_in_one_file_is_trained_scored_and_explained(reference, tmp_path):
    package = tmp_path / "mislens"
    shutil.copytree(
        Path(mislens.__file__).parent, package, ignore=shutil.ignore_patterns("embedded")
    )
    (package / "embedded").symlink_to(reference.store.directory.resolve())
    with (package / "features/catalogue/gene.py").open("a") as module:
        module.write(NEW_GROUP)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    run_python("-c", TRAIN_ON_PARITY, **options)

    (tmp_path / "variants.txt").write_text("TP53:R175H\n")
    scores = run_python("-m", "mislens", "score", "variants.txt", "--model", "model.npz", **options)
    header, row = (line.split("\t") for line in scores.splitlines()[-2:])
    assert row[header.index("top")].startswith("site_parity")
    explanation = run_python(
        "-m", "mislens", "explain", "TP53:R175H", "--model", "model.npz", **options
    )
    assert "the parity is" in explanation


def test_scoring_does_not_import_sentence_types():
    code = "import sys, mislens.annotation.run; print(*sys.modules)"
    modules = run_python("-c", code).split()
    assert "mislens.features.catalogue" in modules
    assert "mislens.features.context" not in modules
