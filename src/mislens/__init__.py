"""Score missense variants, with the reasons for each score."""

from importlib import import_module
from typing import TYPE_CHECKING

from mislens.errors import AssemblyError, InputError, MislensError, OutputError, VariantError

if TYPE_CHECKING:
    from mislens.api import (
        Explanation,
        GeneMap,
        Mislens,
        Options,
        Result,
        Summary,
        annotate,
        gather,
        write_report,
    )

__version__ = "0.3.0"

__all__ = [
    "AssemblyError",
    "Explanation",
    "GeneMap",
    "InputError",
    "Mislens",
    "MislensError",
    "Options",
    "OutputError",
    "Result",
    "Summary",
    "VariantError",
    "annotate",
    "gather",
    "write_report",
]


def __getattr__(name: str) -> object:
    """Import the API on first use, so that a command loads only what it needs."""
    if name in __all__:
        return getattr(import_module("mislens.api"), name)
    raise AttributeError(f"module 'mislens' has no attribute {name!r}")
