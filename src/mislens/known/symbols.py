"""HGNC's current, previous and alias gene symbols."""

from functools import cache
from typing import NamedTuple

from mislens.known.store import open_known_store


class HgncGene(NamedTuple):
    symbol: str
    hgnc: str
    gene: str  # the Ensembl id, or ""


class SymbolHistory(NamedTuple):
    """The current symbols of the genes that had, or are also known by, one name."""

    previous_of: list[str]
    alias_of: list[str]


def find_hgnc_gene(name: str) -> HgncGene | None:
    """Look up a current symbol or an HGNC id, ignoring case."""
    line = _load_gene_lines().get(name.upper())
    return HgncGene(*line.split("\t")) if line else None


def get_symbol_history(name: str) -> SymbolHistory:
    """Look up `name`, ignoring case."""
    cells = _load_symbol_rows().get(name.upper(), "\t").split("\t")
    return SymbolHistory(*(cell.split("|") if cell else [] for cell in cells))


def find_current_symbols(name: str) -> list[str]:
    """Return the genes whose previous symbol is `name`, or else those whose alias it is.

    A current symbol stands for no other gene, so it gives none.
    """
    history = get_symbol_history(name)
    symbols = history.previous_of or history.alias_of
    return [] if symbols and find_hgnc_gene(name) else symbols


@cache
def _load_gene_lines() -> dict[str, str]:
    lines = open_known_store().read_table_lines("genes")
    return {name: line for line in lines for name in line.upper().split("\t")[:2]}


@cache
def _load_symbol_rows() -> dict[str, str]:
    return dict(line.split("\t", 1) for line in open_known_store().read_table_lines("symbols"))
