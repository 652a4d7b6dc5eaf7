"""Check from the ASTs that imports between the packages of mislens point one way."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE_DIRECTORY = Path(__file__).parents[1] / "src" / "mislens"

# Highest layer first. A package imports only from later layers, or from earlier names in its layer.
LAYERS = [
    ["cli", "api"],
    ["plots", "report"],
    ["explanation", "export", "coverage", "training"],
    ["queries", "builder"],
    ["annotation"],
    ["formatting"],
    ["prediction"],
    ["known"],
    ["scoring"],
    ["features"],
    ["mapping"],
    ["assembly"],
    ["variants"],
    ["vcf"],
    ["reference"],
    ["biology", "io"],
    ["arrays", "text_columns", "errors", "parallel", "progress"],
]
# Lowest first: a package imports only from packages of a lower rank.
RANK_BY_PACKAGE = {
    package: rank
    for rank, package in enumerate(package for layer in reversed(LAYERS) for package in layer)
}


def list_source_files(package):
    return [*SOURCE_DIRECTORY.glob(f"{package}.py"), *SOURCE_DIRECTORY.glob(f"{package}/**/*.py")]


def find_imported_packages(source, parent_package):
    """Yield (line number, package) for each import from mislens in `source`.

    Imports inside functions and under TYPE_CHECKING are included. `parent_package` is the dotted
    name that relative imports are resolved against.
    """
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            dotted_names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), parent_package)
            dotted_names = [f"{module}.{alias.name}" for alias in node.names]
        else:
            continue
        for dotted_name in dotted_names:
            match dotted_name.split("."):
                case ["mislens", "__version__"]:
                    pass
                case ["mislens", package, *_]:
                    # Any other name in mislens/__init__.py is part of the public API.
                    yield node.lineno, package if package in RANK_BY_PACKAGE else "api"


def test_every_package_is_assigned_to_a_layer():
    packages = {
        path.relative_to(SOURCE_DIRECTORY).parts[0].removesuffix(".py")
        for path in SOURCE_DIRECTORY.rglob("*.py")
    }
    assert packages - {"__init__", "__main__"} == set(RANK_BY_PACKAGE)


@pytest.mark.parametrize("package", RANK_BY_PACKAGE)
def test_package_imports_only_from_lower_ranks(package):
    violations = []
    for path in list_source_files(package):
        relative_path = path.relative_to(SOURCE_DIRECTORY.parent)
        parent_package = ".".join(relative_path.parent.parts)
        violations += [
            f"{relative_path}:{line_number} imports {imported}"
            for line_number, imported in find_imported_packages(path.read_text(), parent_package)
            if RANK_BY_PACKAGE[imported] > RANK_BY_PACKAGE[package]
        ]
    assert not violations, "\n".join(violations)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import mislens.cli.options", ["cli"]),
        ("from mislens.cli.options import ESM_MODEL", ["cli"]),
        ("from mislens import __version__, cli, Mislens", ["cli", "api"]),
        ("from ..cli import main", ["cli"]),
        ("from . import header", ["vcf"]),
        ("def load_cli():\n    import mislens.cli", ["cli"]),
        ("import io\nfrom numpy import arrays", []),
    ],
)
def test_every_import_form_is_detected(source, expected):
    assert [package for _, package in find_imported_packages(source, "mislens.vcf")] == expected
