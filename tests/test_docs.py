"""Consistency of the manual with the product."""

import re
import shutil
from pathlib import Path

import pytest

from mislens.formatting.fields import ALLELE_FIELDS
from mislens.scoring.model import find_model
from mislens.variants.flags import Flag

ROOT = Path(__file__).parents[1]


def read_page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def test_every_field_and_flag_is_documented():
    assert [key for key in ALLELE_FIELDS if f"| `{key}` |" not in read_page("annotate")] == []
    flag_page = read_page("flags-and-errors")
    assert [flag.label for flag in Flag if f"| `{flag.label}` |" not in flag_page] == []


def test_model_card_lists_shipped_thresholds(reference):
    model, _ = find_model("extended", reference.store.directory)
    expected = [f"{threshold:.4f}" for threshold in model.thresholds[-1]]
    assert re.findall(r"[≤≥] (0\.\d{4})", read_page("model-card")) == expected


def test_api_example_runs(tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"(?s)```python\n(.*?)```", read_page("api"))[1], {})
    assert "TP53 p.Arg175His" in capsys.readouterr().out
    assert "BRAF" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "path", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda path: path.name
)
def test_link_targets_exist(path):
    for target in re.findall(r"\]\(([^)#]+)", path.read_text()):
        assert (path.parent / target).exists(), target
