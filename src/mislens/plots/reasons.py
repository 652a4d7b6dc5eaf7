"""The waterfall chart of one variant's reasons, and the heat map of a gene's scores."""

import textwrap
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mislens.arrays import IntArray
from mislens.biology.residues import FULL_NAMES, STANDARD
from mislens.explanation.gene_map import GeneMap
from mislens.explanation.groups import MINOR_FACT
from mislens.explanation.known_matches import format_lists
from mislens.explanation.paragraph import describe_known_variants, format_names, get_note
from mislens.explanation.variant import Explanation
from mislens.plots.figures import (
    DISEASE_COLOR,
    DIVERGING_COLORMAP,
    NEUTRAL_COLOR,
    create_figure,
    escape_mathtext,
)
from mislens.reference.proteins import DomainRegion

_RESIDUES_BY_PROPERTY = "GAVILMFWYCPSTNQHKRDE"  # physicochemically similar residues are adjacent
_LABEL_CHARACTER_WIDTH = 0.007  # as a fraction of the domain track's width
_FACT_WIDTH, _NOTE_WIDTH = 70, 170  # in characters
_CONTEXT_COLOR = "#999999"


class _Bar(NamedTuple):
    label: str
    log_odds: float
    fact: str
    is_context: bool = False


def draw_explanation(result: Explanation | GeneMap) -> Figure:
    """Draw a waterfall chart for an `Explanation`, or a heat map for a `GeneMap`."""
    return _draw_gene_map(result) if isinstance(result, GeneMap) else _draw_waterfall(result)


def _draw_waterfall(explanation: Explanation) -> Figure:
    """Draw the protein, a bar for each of the main reasons, and the limits and known variants."""
    result, bars, notes = explanation.result, _list_bars(explanation), _list_notes(explanation)
    heights = 1.15, 0.8 + 0.34 * len(bars), 0.05 + 0.19 * len(notes)
    figure = create_figure(11.5, 0.5 + sum(heights))
    panels = figure.subfigures(3, height_ratios=heights, squeeze=False)
    protein_panel, bar_panel, note_panel = panels[:, 0]

    protein, axes = explanation.protein, protein_panel.subplots()
    _draw_protein(axes, protein.length, protein.regions, protein.known_positions)
    axes.plot(explanation.position, -0.75, "^", color="black", label="this variant", clip_on=False)
    axes.legend(
        loc="upper right", bbox_to_anchor=(1, 1.45), ncols=2, fontsize="small", frameon=False
    )
    _draw_bars(bar_panel.subplots(), bars, explanation.baseline)
    note_panel.text(
        0.01, 0.98, escape_mathtext("\n".join(notes)), va="top", size="small", linespacing=1.5
    )

    reasons = explanation.reasons
    claims = f"{result.score:.4f}", result.verdict or "no class", result.acmg or "no level"
    title = f"{result.gene} {result.protein_change}: {', '.join((*claims, *result.flags))}"
    names = [*format_names(result), f"{FULL_NAMES[reasons.ref]} to {FULL_NAMES[reasons.alt]}"]
    figure.suptitle(escape_mathtext(f"{title}\n{', '.join(names)}"))
    return figure


def _list_bars(explanation: Explanation) -> list[_Bar]:
    groups, facts = explanation.groups, explanation.facts
    bars = [_Bar(reason, value, facts[reason]) for reason, value in groups.main.items()]
    if groups.minor:
        bars.append(_Bar(groups.minor_label, sum(groups.minor.values()), MINOR_FACT))
    return bars + [
        _Bar(f"context: {reason}", value, facts[reason], is_context=True)
        for reason, value in groups.context.items()
    ]


def _list_notes(explanation: Explanation) -> list[str]:
    sentences = [
        *explanation.limits,
        get_note(explanation.result),
        describe_known_variants(explanation.known_variants, explanation.known_dates),
    ]
    return [line for sentence in sentences for line in textwrap.wrap(sentence, _NOTE_WIDTH)]


def _draw_bars(axes: Axes, bars: list[_Bar], baseline: float) -> None:
    """Start each bar at the cumulative log-odds of the previous ones."""
    log_odds, row_index = np.array([bar.log_odds for bar in bars]), np.arange(len(bars))
    bar_ends = baseline + np.cumsum(log_odds)
    axes.use_sticky_edges = False
    colors = [
        _CONTEXT_COLOR if bar.is_context else DISEASE_COLOR if bar.log_odds > 0 else NEUTRAL_COLOR
        for bar in bars
    ]
    axes.barh(row_index, log_odds, height=0.7, left=bar_ends - log_odds, color=colors)
    axes.vlines(bar_ends[:-1], row_index[:-1], row_index[1:], color="grey", linewidth=0.6)
    for name, value, line_style in (("baseline", baseline, ":"), ("total", bar_ends[-1], "--")):
        label = f"{name} {value:+.2f}"
        axes.axvline(value, color="black", linestyle=line_style, linewidth=0.8, label=label)
    axes.set_yticks(row_index, [f"{bar.label}  {bar.log_odds:+.2f}" for bar in bars])
    fact_labels = [escape_mathtext(textwrap.fill(bar.fact, _FACT_WIDTH)) for bar in bars]
    axes.secondary_yaxis("right").set_ticks(row_index, fact_labels, size="small")
    axes.set(ylim=(len(bars) - 0.4, -0.6), xlabel="Log-odds of disease")
    axes.legend(loc="best", fontsize="small")


def _draw_protein(
    axes: Axes, length: int, regions: list[DomainRegion], known_positions: IntArray
) -> None:
    """Draw the Pfam regions along 1-based positions, with a tick above each known variant."""
    axes.hlines(0, 1, length, color="grey", zorder=0)
    spans = [(start + 0.5, end - start) for start, end, _ in regions]
    axes.broken_barh(spans, (-0.45, 0.9), facecolor="#d9d9d9", edgecolor="grey")
    for start, end, domain in regions:
        if (end - start) / length > _LABEL_CHARACTER_WIDTH * len(domain.name):
            label = escape_mathtext(domain.name)
            axes.text((start + end) / 2, 0, label, ha="center", va="center", size="small")
    if len(known_positions):
        positions = np.unique(known_positions)
        heights = np.full(len(positions), 0.85)
        axes.plot(positions, heights, "|", color=DISEASE_COLOR, label="known pathogenic")
    axes.set(xlim=(0.5, length + 0.5), ylim=(-1.1, 1.2), yticks=[])
    axes.spines[["left", "right", "top"]].set_visible(False)


def _draw_gene_map(gene_map: GeneMap) -> Figure:
    """Draw the scores by 1-based position and new residue, below a track of Pfam regions."""
    protein_length, figure = len(gene_map.sequence), create_figure(13, 5)
    domain_axes, score_axes = figure.subplots(2, sharex=True, height_ratios=(1, 7))
    scores = gene_map.scores.T[[STANDARD.index(residue) for residue in _RESIDUES_BY_PROPERTY]]
    extent = (0.5, protein_length + 0.5, len(scores) - 0.5, -0.5)
    image = score_axes.imshow(
        scores,
        DIVERGING_COLORMAP,
        aspect="auto",
        vmin=0,
        vmax=1,
        extent=extent,
        interpolation="nearest",
    )
    score_axes.set_yticks(range(len(scores)), _RESIDUES_BY_PROPERTY)
    score_axes.set(
        xlabel="Position (the reference residue is black)", ylabel="New residue", facecolor="black"
    )
    figure.colorbar(image, ax=score_axes, label="Score", pad=0.01)
    known_positions = np.array([variant.position for variant in gene_map.known_variants], int)
    _draw_protein(domain_axes, protein_length, gene_map.regions, known_positions)
    domain_axes.set_title(escape_mathtext(f"{gene_map.gene} ({gene_map.transcript})"))
    if len(known_positions):
        label = f"Red ticks: known pathogenic in {format_lists(gene_map.known_dates)}"
        domain_axes.set_title(label, loc="right", size="small", color=DISEASE_COLOR)
    domain_axes.axis("off")
    return figure
