"""Run the shell commands of docs/recipes.md, and check their output."""

import re
import subprocess
import textwrap
from pathlib import Path

import pytest
from support import (
    EXAMPLE,
    GRCH38,
    V600E,
    build_vcf,
    compress_bgzf,
    parse_records,
    run_bcftools,
    run_mislens,
    skip_without_program,
    skip_without_vep_cache,
    strip_header,
)


def parse_recipes(markdown):
    """Return {section title: shell script}, joining the indented code blocks of each section."""
    sections = (section.partition("\n") for section in markdown.split("\n## ")[1:])
    return {
        title: textwrap.dedent("".join(re.findall(r"(?m)^    .*\n", body + "\n")))
        for title, _, body in sections
    }


SCRIPT_BY_TITLE = parse_recipes((Path(__file__).parents[1] / "docs" / "recipes.md").read_text())


@pytest.fixture
def run_recipe(request, tmp_path, monkeypatch):
    """Yield a function that runs the recipe chosen by `use_recipe`. Fail if it is never called."""
    monkeypatch.chdir(tmp_path)
    Path("exome.vcf.gz").write_bytes(compress_bgzf(EXAMPLE.read_bytes()))
    run_bcftools("norm", "-m-", "exome.vcf.gz", "-Oz", "-o", "split.vcf.gz")
    run_bcftools("index", "split.vcf.gz")
    results = []

    def run_recipe():
        command = ["bash", "-euo", "pipefail", "-c", SCRIPT_BY_TITLE[request.param]]
        results.append(subprocess.run(command, check=False, capture_output=True))
        assert results[-1].returncode == 0, results[-1].stderr.decode()

    yield run_recipe
    assert results, f"the test did not run the recipe {request.param!r}"


def use_recipe(title):
    """Bind a test's `run_recipe` fixture to the section `title`, and record it on the test."""

    def decorate_test(test):
        test.recipe_title = title
        test = pytest.mark.parametrize("run_recipe", [title], indirect=True)(test)
        return skip_without_program("bcftools")(test)

    return decorate_test


def query_field(path, field_name):
    return run_bcftools("query", "-f", f"%{field_name}\n", path).decode().split()


def test_every_recipe_has_a_test():
    tested_titles = {
        test.recipe_title
        for name, test in globals().items()
        if name.startswith("test_") and hasattr(test, "recipe_title")
    }
    assert tested_titles == set(SCRIPT_BY_TITLE)


@use_recipe("A singleton with a panel")
def test_panel_recipe_removes_only_unreported_benign_evidence(run_recipe):
    records = [
        "7 117587806 G A 0/1",  # CFTR p.Gly551Asp
        V600E + " 0/1",  # outside the panel
        "14 23429278 C T 0/1",  # MYH7 p.Arg403Gln, known pathogenic
        "17 7676154 G C 0/1",  # TP53 p.Pro72Arg, benign
        "17 7676154 G C,GAA 0/2",  # the same, beside an insertion
        "17 43106487 G C 0/1",  # BRCA1, with a wrong REF and so no level
    ]
    header_lines = [GRCH38, *(f"##contig=<ID={contig}>" for contig in (14, 17))]
    Path("exome.vcf.gz").write_bytes(
        compress_bgzf(build_vcf(*records, meta="\n".join(header_lines)))
    )
    run_recipe()
    assert query_field("kept.vcf", "ALT") == ["A", "T", "T", "C,GAA", "C"]
    assert query_field("kept.vcf", "MISLENS_SCORE")[1] == "."
    assert "MYH7" in Path("coverage.tsv").read_text()
    assert "Arg403Gln" in Path("report.html").read_text()


@use_recipe("A tumour")
def test_tumour_recipe_selects_disease_class_and_known_variants(run_recipe):
    Path("tumour.vcf.gz").write_bytes(compress_bgzf(EXAMPLE.read_bytes()))
    run_recipe()
    names = set(",".join(query_field("candidates.vcf", "KNOWN_AS")).split(","))
    assert {"BRAF_V600E", "KRAS_G12D", "HBB_E7V"} <= names
    assert "TP53_P72R" not in names
    assert "Val600Glu" in Path("report.html").read_text()


@use_recipe("Make a table")
def test_table_recipe_writes_one_row_per_entry(run_recipe):
    run_recipe()
    records = parse_records(Path("scored.vcf.gz").read_bytes())
    keys = ("Allele", "SYMBOL", "HGVSc", "HGVSp", "MisLens_score", "MisLens_top")
    expected = [
        [entry[key] or "." for key in keys] for record in records for entry in record.entries
    ]
    rows = [line.split("\t")[2:] for line in Path("scores.tsv").read_text().splitlines()]
    assert rows == expected


@use_recipe("A trio")
def test_trio_recipe_writes_a_report_for_the_family(run_recipe):
    vcf = build_vcf(V600E + " 0/0 0/1 0/0").replace(b"S0\tS1\tS2", b"father\tproband\tmother")
    Path("trio.vcf.gz").write_bytes(compress_bgzf(vcf))
    Path("trio.ped").write_text("F father 0 0 1 1\nF mother 0 0 2 1\nF proband father mother 2 2\n")
    run_recipe()
    page = Path("report.html").read_text()
    assert "Val600Glu" in page
    assert "proband" in page


@skip_without_program("vep")
@skip_without_vep_cache
@use_recipe("Run before or after VEP")
def test_vep_recipe_keeps_both_annotations_in_either_order(run_recipe):
    Path("exome.vcf.gz").write_bytes(compress_bgzf(build_vcf("21 25891784 C T", "21 25891796 C T")))
    run_recipe()
    expected = parse_records(run_mislens("annotate", "exome.vcf.gz").stdout)
    for file_name in ("before.vcf", "after.vcf"):
        output = Path(file_name).read_bytes()
        assert parse_records(output) == expected
        assert strip_header(output).count(b"CSQ=T|missense_variant") == 2


def assert_lookup_matches_annotate():
    """Compare looked_up.vcf with `annotate` in the exported genes; expect no values elsewhere."""
    run_mislens("annotate", "split.vcf.gz", "-o", "scored.vcf")
    names = query_field("scored.vcf", "KNOWN_AS")
    exported_mask = [name.startswith(("TP53", "KRAS")) for name in names]
    assert sum(exported_mask) == 4
    header = run_bcftools("view", "-h", "looked_up.vcf").decode()
    for key, value in re.findall(r"(?m)^##mislens_(\w+)=(.*)", Path("scored.vcf").read_text()):
        assert key == "command" or f"{key}={value}" in header
    for key in ("MISLENS_SCORE", "MISLENS_ACMG", "MISLENS_FLAGS", "MISLENS_KNOWN"):
        values = zip(query_field("scored.vcf", key), exported_mask, strict=True)
        expected = [value if is_exported else "." for value, is_exported in values]
        assert query_field("looked_up.vcf", key) == expected


@use_recipe("Look scores up with bcftools")
def test_bcftools_lookup_recipe_matches_annotate(run_recipe):
    run_recipe()
    assert_lookup_matches_annotate()


@skip_without_program("vcfanno")
@use_recipe("Look scores up with vcfanno")
def test_vcfanno_lookup_recipe_matches_annotate(run_recipe):
    run_recipe()
    assert_lookup_matches_annotate()
