"""Resolve the genes of --genes and --genes-file to a reference's transcripts."""

import difflib
import logging
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mislens.arrays import BoolArray
from mislens.errors import InputError
from mislens.io.paths import FilePath
from mislens.known.panel_files import GeneEntry, read_gene_entries
from mislens.known.symbols import find_current_symbols, find_hgnc_gene, get_symbol_history
from mislens.reference import Reference
from mislens.reference.transcripts import Transcripts

_MAX_LISTED_NAMES = 20
_MAX_NAME_LENGTH = 40


class PanelGene(NamedTuple):
    symbol: str  # the reference's
    name: str  # as it was first written
    transcript_index: list[int]  # isoforms included, in rank order


class GenePanel(NamedTuple):
    genes: list[PanelGene]  # without duplicates, in the order of the input
    gene_mask: BoolArray  # shape (transcript,)

    @property
    def symbols(self) -> list[str]:
        return [gene.symbol for gene in self.genes]


def resolve_genes(names: Iterable[str], path: FilePath | None, reference: Reference) -> GenePanel:
    """Resolve `names`, each a comma-separated list, and the file at `path`.

    A transcript or protein id stands for its whole gene. Raise `InputError` for a name that is
    unknown or fits several genes, and if there is no name.
    """
    transcripts = reference.transcripts
    names = [names] if isinstance(names, str) else names
    entries = [
        GeneEntry(name, "--genes") for text in names for name in re.findall(r"[^\s,;]+", text)
    ]
    if path is not None:
        entries += read_gene_entries(Path(path), lambda name: _is_gene(name, transcripts))
    if not entries:
        raise InputError("--genes", "the list names no gene")

    genes: dict[int, PanelGene] = {}
    unknown_entries, renamings = [], []
    for entry in entries:
        name = _get_row_symbol(entry)
        matches = _find_gene(name, transcripts)
        is_renamed = not matches or name != entry.name
        if not (matches := matches or _find_renamed_gene(entry, transcripts)):
            unknown_entries.append(entry)
            continue
        symbol = transcripts.get_names(matches[0]).symbol
        genes.setdefault(matches[0], PanelGene(symbol, entry.name, matches))
        renamings += [f"{entry.name} as {symbol}"] * is_renamed
    if unknown_entries:
        raise _create_unknown_error(unknown_entries, transcripts)
    if renamings:
        logging.getLogger(__name__).info("read %s", ", ".join(dict.fromkeys(renamings)))
    gene_mask = np.zeros(len(transcripts), bool)
    gene_mask[[index for gene in genes.values() for index in gene.transcript_index]] = True
    return GenePanel(list(genes.values()), gene_mask)


def _is_gene(name: str, transcripts: Transcripts) -> bool:
    return bool(_find_gene(name, transcripts) or get_symbol_history(name).previous_of)


def _get_row_symbol(entry: GeneEntry) -> str:
    """Return the symbol of the row's HGNC id if that gene was called `name`, and else `name`."""
    if entry.hgnc and (gene := find_hgnc_gene(entry.hgnc)):
        history = get_symbol_history(entry.name)
        if gene.symbol in history.previous_of + history.alias_of:
            return gene.symbol
    return entry.name


def _find_gene(name: str, transcripts: Transcripts) -> list[int]:
    """Return all transcripts of the gene that has this id or current symbol, in rank order."""
    matches = transcripts.find_transcripts(name)
    if not matches and (hgnc_gene := find_hgnc_gene(name)):
        # The reference may be older than the symbol, or have no HGNC ids.
        for identifier in filter(None, hgnc_gene):
            matches = matches or transcripts.find_transcripts(identifier)
        matches = matches or transcripts.find_isoforms(hgnc_gene.gene or name, True)
    # An Ensembl release may keep a previous symbol for a gene id that has since been replaced.
    if not matches and not get_symbol_history(name).previous_of:
        matches = transcripts.find_isoforms(name, include_incomplete=True)
    symbols = {names.symbol or names.gene for names in map(transcripts.get_names, matches)}
    related = [index for symbol in symbols for index in transcripts.find_isoforms(symbol, True)]
    return sorted({*matches, *related}, key=transcripts.rank.__getitem__)


def _find_renamed_gene(entry: GeneEntry, transcripts: Transcripts) -> list[int]:
    """Look up a previous symbol, or else an alias."""
    symbols = find_current_symbols(entry.name)
    if len(symbols) > 1:
        cause = f"{entry.name!r} may mean {' or '.join(symbols)}; give the current symbol"
        raise InputError(entry.source, cause, entry.line_number)
    return _find_gene(symbols[0], transcripts) if symbols else []


def _create_unknown_error(entries: list[GeneEntry], transcripts: Transcripts) -> InputError:
    """Name the unknown genes of the first source that has any."""
    first = entries[0]
    names = [*dict.fromkeys(entry.name for entry in entries if entry.source == first.source)]
    listed = ", ".join(repr(name[:_MAX_NAME_LENGTH]) for name in names[:_MAX_LISTED_NAMES])
    cause = f"the reference has no protein-coding gene or transcript named {listed}"
    if len(names) > _MAX_LISTED_NAMES:
        cause += f", or {len(names) - _MAX_LISTED_NAMES:,} others"
    if len(names) == 1:
        name = first.name[:_MAX_NAME_LENGTH].upper()
        symbols = sorted({row.symbol for row in transcripts.all_names})
        # difflib ranks transposed letters low, though they are the usual typing error.
        transposed = [symbol for symbol in symbols if sorted(symbol) == sorted(name)]
        if similar := transposed[:3] or difflib.get_close_matches(name, symbols, 3, 0.75):
            cause += f"; did you mean {' or '.join(similar)}?"
    return InputError(first.source, cause, first.line_number)
