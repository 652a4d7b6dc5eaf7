"""Formatting of explanations and gene maps for a terminal."""

import math
import textwrap
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mislens.arrays import IntArray
from mislens.biology.residues import STANDARD
from mislens.explanation.gene_map import GeneMap
from mislens.explanation.groups import CONTEXT_HEADING, DISCLAIMER, MINOR_FACT
from mislens.explanation.known_matches import format_lists
from mislens.explanation.paragraph import NO_MATCH, format_names, get_note
from mislens.explanation.variant import Explanation
from mislens.features.catalogue import REASONS
from mislens.reference.proteins import DomainRegion
from mislens.variants.flags import Flag

__all__ = ["DISCLAIMER", "TerminalStyle", "format_for_terminal"]

_MAX_CONDITION_COUNT = 5

# Widths are in characters.
_LABEL_WIDTH = 8
_REASON_WIDTH = max(map(len, REASONS))
_LOG_ODDS_WIDTH = 8
_BAR_WIDTH = 8  # on each side of the axis
_MIN_FACT_WIDTH = 28
_MIN_MAP_WIDTH = 20
_TICK_SPACING = 10
_MIN_TICK_WIDTH = 6

_ANSI_RED, _ANSI_BLUE, _ANSI_BOLD = "31", "34", "1"


class TerminalStyle(NamedTuple):
    """A terminal's width in characters, and whether it supports ANSI colors and Unicode."""

    width: int = 100
    color: bool = False
    unicode: bool = True

    def apply_ansi_code(self, text: str, ansi_code: str) -> str:
        """Wrap `text` in an ANSI escape sequence, if colors are enabled."""
        return f"\x1b[{ansi_code}m{text}\x1b[0m" if self.color else text


def format_for_terminal(result: Explanation | GeneMap, style: TerminalStyle) -> str:
    """Format `result` as lines of text, without a final newline."""
    if isinstance(result, GeneMap):
        return "\n".join([*_format_gene_map(result, style), DISCLAIMER])
    sections = [
        _format_summary(result, style),
        _format_known_variants(result, style),
        _format_protein(result, style),
        _format_reason_table(result, style),
        # Not wrapped, so that it is pasted as one paragraph.
        [style.apply_ansi_code("For a report", _ANSI_BOLD), result.paragraph],
    ]
    return "\n\n".join(map("\n".join, sections))


def _format_field(label: str, text: str, style: TerminalStyle, indent: int = 0) -> str:
    """Wrap `text` beside `label`, with `indent` more spaces on its first line."""
    return textwrap.fill(
        text,
        max(style.width, _LABEL_WIDTH + _MIN_FACT_WIDTH),
        initial_indent=label.ljust(_LABEL_WIDTH + indent),
        subsequent_indent=" " * (_LABEL_WIDTH + indent),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _format_summary(explanation: Explanation, style: TerminalStyle) -> list[str]:
    """Format the names, domains, scores, ACMG level and flags."""
    result = explanation.result
    title = style.apply_ansi_code(f"{result.gene} {result.protein_change}", _ANSI_BOLD)
    uniprot = f"{result.uniprot} residue {result.uniprot_position}"
    domains = [
        f"{domain.description} ({domain.accession}, {start + 1}-{end})"
        for start, end, domain in explanation.domains
    ]
    verdict_color = {"disease": _ANSI_RED, "neutral": _ANSI_BLUE}.get(result.verdict, _ANSI_BOLD)
    verdict = style.apply_ansi_code(result.verdict or "no class", verdict_color)
    sift = "none" if result.sift is None else f"{result.sift:.4f}"
    notes = [
        *([("Limit", " ".join(explanation.limits))] if explanation.limits else []),
        *(("Flag", f"{flag.label}: {flag.cause}") for flag in Flag if flag.label in result.flags),
        *([("Note", note)] if (note := get_note(result)) else []),
    ]
    return [
        f"{title}  {', '.join(format_names(result))}",
        *([_format_field("UniProt", uniprot, style)] if result.uniprot_position else []),
        _format_field("Domain", "; ".join(domains) or "none known", style),
        f"Score   {result.score:.4f}  {verdict}  "
        f"(SVM {result.svm:.4f}, ensemble {result.nn:.4f}, SIFT {sift})",
        _format_field("ACMG", result.acmg or "no level", style),
        *(_format_field(label, text, style) for label, text in notes),
    ]


def _format_known_variants(explanation: Explanation, style: TerminalStyle) -> list[str]:
    lists = format_lists(explanation.known_dates)
    if not explanation.known_variants:
        return [_format_field("Known", f"{NO_MATCH} in {lists}", style)]
    lines = [_format_field("Known", f"reported in {lists}; separate from the score", style)]
    for variant in explanation.known_variants:
        record = variant.record
        status = record.review_status and f" ({record.review_status})"
        names = " ".join(filter(None, (record.source, record.id, variant.protein_change)))
        relation = variant.relation.replace("_", " ")
        lines.append(
            _format_field("", f"{relation}: {names}, {record.classification}{status}", style)
        )
        if conditions := "; ".join(record.conditions[:_MAX_CONDITION_COUNT]):
            if (omitted_count := len(record.conditions) - _MAX_CONDITION_COUNT) > 0:
                conditions += f"; and {omitted_count} more in --json"
            lines.append(_format_field("", conditions, style, indent=2))
    return lines


def _format_protein(explanation: Explanation, style: TerminalStyle) -> list[str]:
    """Draw the known variants above the protein and its domains, and the variant below."""
    protein = explanation.protein
    bin_size, bin_count = _compute_bins(protein.length, style.width - _LABEL_WIDTH)
    legend = f"{protein.length:,} residues; ^ this variant, = domain, x known pathogenic"
    tracks = [
        _format_known_track(protein.known_positions, bin_size, bin_count),
        _format_domain_track(protein.regions, bin_size, bin_count).replace(" ", "-"),
        " " * ((explanation.position - 1) // bin_size) + "^",
    ]
    return [
        _format_field("Protein", legend, style),
        *(" " * _LABEL_WIDTH + track.rstrip() for track in tracks if track.strip()),
    ]


def _format_reason_table(explanation: Explanation, style: TerminalStyle) -> list[str]:
    """Format the main reasons, the minor ones as one row, the context, baseline and total."""
    groups, facts = explanation.groups, explanation.facts
    log_odds_per_cell = max(1, *map(abs, explanation.contributions.values())) / _BAR_WIDTH
    bar_cell, axis = "█│" if style.unicode else "#|"
    header = (
        f"{'Reason':<{_REASON_WIDTH}} {'Log-odds':>{_LOG_ODDS_WIDTH}} "
        f"{'neutral':>{_BAR_WIDTH}} {'disease':<{_BAR_WIDTH}} "
    )
    fact_indent = len(header)

    def format_row(name: str, log_odds: float, fact: str) -> str:
        bar = bar_cell * min(round(abs(log_odds) / log_odds_per_cell), _BAR_WIDTH)
        left = style.apply_ansi_code(f"{bar if log_odds < 0 else '':>{_BAR_WIDTH}}", _ANSI_BLUE)
        right = style.apply_ansi_code(f"{bar if log_odds > 0 else '':<{_BAR_WIDTH}}", _ANSI_RED)
        fact_lines = textwrap.wrap(fact, max(style.width - fact_indent, _MIN_FACT_WIDTH))
        fact = ("\n" + " " * fact_indent).join(fact_lines)
        return f"{_format_term(name, log_odds)} {left}{axis}{right} {fact}"

    lines = [f"{header}Fact"]
    lines += [format_row(reason, value, facts[reason]) for reason, value in groups.main.items()]
    if groups.minor:
        lines.append(format_row(groups.minor_label, sum(groups.minor.values()), MINOR_FACT))
    if groups.context:
        lines += ["", CONTEXT_HEADING]
    lines += [format_row(reason, value, facts[reason]) for reason, value in groups.context.items()]
    total = explanation.baseline + sum(explanation.contributions.values())
    return [
        *lines,
        "",
        _format_term("baseline", explanation.baseline).ljust(fact_indent)
        + "an average labelled variant",
        _format_term("total", total).ljust(fact_indent)
        + f"the log-odds of {explanation.result.score:.4f}",
    ]


def _format_term(name: str, log_odds: float) -> str:
    return f"{name:<{_REASON_WIDTH}} {log_odds:>+{_LOG_ODDS_WIDTH}.2f}"


def _format_gene_map(gene_map: GeneMap, style: TerminalStyle) -> list[str]:
    """Format a heat map with a row per new residue, binning positions to fit `style.width`."""
    protein_length = len(gene_map.sequence)
    bin_size, bin_count = _compute_bins(protein_length, style.width - 2)
    known_positions = np.array([variant.position for variant in gene_map.known_variants], int)
    bin_starts = np.arange(0, protein_length, bin_size)
    # Each of these arrays has shape (bin_count, 20).
    score_count = np.add.reduceat(np.isfinite(gene_map.scores), bin_starts, dtype=int)
    score_sum = np.add.reduceat(np.nan_to_num(gene_map.scores), bin_starts)
    mean_score = score_sum / np.maximum(score_count, 1)
    shades = "·░▒▓█" if style.unicode else ".:+*#"
    shade_index = np.minimum(mean_score * len(shades), len(shades) - 1).astype(int)
    cells = np.where(score_count > 0, np.array(list(shades))[shade_index], " ")
    return [
        f"{style.apply_ansi_code(gene_map.gene, _ANSI_BOLD)}  {gene_map.transcript}, "
        f"{protein_length:,} residues, {bin_size} to a column",
        "",
        *(f"{alt} {''.join(row)}" for alt, row in zip(STANDARD, cells.T, strict=True)),
        f"  {_format_position_axis(bin_size, bin_count)}",
        f"  {_format_domain_track(gene_map.regions, bin_size, bin_count)}".rstrip(),
        f"  {_format_known_track(known_positions, bin_size, bin_count)}".rstrip(),
        "",
        *(
            f"= {start + 1}-{end}  {domain.description} ({domain.accession})"
            for start, end, domain in gene_map.regions
        ),
        f"x {len(known_positions):,} known pathogenic in {format_lists(gene_map.known_dates)}",
        f"Mean score, from 0 (neutral) to 1 (disease): {' '.join(shades)}",
    ]


def _compute_bins(protein_length: int, width: int) -> tuple[int, int]:
    """Return the number of residues in a character, and of characters, to fit `width`."""
    bin_size = math.ceil(protein_length / max(width, _MIN_MAP_WIDTH))
    return bin_size, math.ceil(protein_length / bin_size)


def _format_known_track(positions: IntArray, bin_size: int, bin_count: int) -> str:
    """Format a character per bin: "x" if it has one of the 1-based positions, and else a space."""
    variant_counts = np.bincount((positions - 1) // bin_size, minlength=bin_count)[:bin_count]
    return "".join(np.where(variant_counts, "x", " "))


def _format_position_axis(bin_size: int, bin_count: int) -> str:
    """Format tick labels, each with the 1-based position of its bin's first residue."""
    boundaries = [*range(0, bin_count, _TICK_SPACING), bin_count]
    return "".join(
        f"^{start_bin * bin_size + 1}".ljust(_TICK_SPACING)
        for start_bin, end_bin in pairwise(boundaries)
        if end_bin - start_bin >= _MIN_TICK_WIDTH
    )


def _format_domain_track(regions: list[DomainRegion], bin_size: int, bin_count: int) -> str:
    """Format a character per bin: "=" if the bin overlaps a Pfam region, and else a space."""
    track = [" "] * bin_count
    for start, end, _ in regions:
        start_bin, end_bin = start // bin_size, (end - 1) // bin_size + 1
        track[start_bin:end_bin] = "=" * (end_bin - start_bin)
    return "".join(track)
