"""Creation, colors and output of matplotlib figures."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from mislens.errors import OutputError
from mislens.io.output import write_file

_FIGURE_FORMATS = ("png", "svg", "pdf")

# Blue and red are distinguishable with every common color vision deficiency.
NEUTRAL_COLOR, DISEASE_COLOR, DIVERGING_COLORMAP = "#2166ac", "#b2182b", "RdBu_r"


def create_figure(width_inches: float, height_inches: float) -> Figure:
    """Create an empty figure with constrained layout."""
    return Figure((width_inches, height_inches), dpi=130, layout="constrained")


def escape_mathtext(text: str) -> str:
    """Escape dollar signs, so that matplotlib renders `text` literally."""
    return text.replace("$", r"\$")


def save_figure(figure: Figure, path: Path) -> None:
    """Write `figure` atomically, in the format that the extension of `path` names."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=_infer_figure_format(path))
    write_file(path, buffer.getvalue())


def _infer_figure_format(path: Path) -> str:
    if (extension := path.suffix[1:].lower()) not in _FIGURE_FORMATS:
        raise OutputError(f"{path}: a figure's name must end in .png, .svg or .pdf")
    return extension
