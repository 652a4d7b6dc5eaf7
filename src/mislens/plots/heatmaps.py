"""Heat maps of SVM weights."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from mislens.io.output import write_file
from mislens.io.tables import format_table
from mislens.plots.figures import DIVERGING_COLORMAP, create_figure, save_figure
from mislens.training.weights import Grid


def save_grids(grids: list[Grid], output_directory: Path) -> None:
    """Write NAME.tsv and NAME.png per grid. "log_odds" is a second panel of substitution.png."""
    output_directory.mkdir(parents=True, exist_ok=True)
    log_odds_grids = [grid for grid in grids if grid.name == "log_odds"]
    for grid in grids:
        write_file(output_directory / f"{grid.name}.tsv", format_table(grid.as_rows()).encode())
        if grid.name != "log_odds":
            extra_grids = log_odds_grids if grid.name == "substitution" else []
            save_figure(_draw_heatmaps([grid, *extra_grids]), output_directory / f"{grid.name}.png")


def _draw_heatmaps(grids: list[Grid]) -> Figure:
    """Draw a panel per grid: red for disease, blue for neutral, gray for a constant feature."""
    panel_widths = [2.6 + 0.24 * len(grid.columns) for grid in grids]
    figure = create_figure(sum(panel_widths), 6.4)
    panels = figure.subplots(1, len(grids), width_ratios=panel_widths, squeeze=False)[0]
    colormap = colormaps[DIVERGING_COLORMAP].with_extremes(bad="#bbbbbb")
    for axes, grid in zip(panels, grids, strict=True):
        limit = np.quantile(np.abs(np.nan_to_num(grid.values)), 0.98) or 1
        image = axes.imshow(grid.values, colormap, aspect="auto", vmin=-limit, vmax=limit)
        label_rotation = 0 if max(map(len, grid.columns)) == 1 else 90
        axes.set_xticks(range(len(grid.columns)), grid.columns, rotation=label_rotation)
        axes.set_yticks(range(len(grid.rows)), grid.rows)
        axes.set(title=grid.name.replace("_", " ").capitalize(), ylabel="Reference residue")
        figure.colorbar(image, ax=axes, label="Towards disease", extend="both")
    return figure
