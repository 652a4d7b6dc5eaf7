"""A run summary as MultiQC custom content."""

import html

from mislens.annotation.summary import TOTALS, Summary
from mislens.io.tables import escape_cell
from mislens.prediction.predictions import CLASSES
from mislens.scoring.acmg import LEVELS
from mislens.variants.flags import CALL_FLAGS

# MultiQC reads custom content from files with this suffix.
MULTIQC_SUFFIX = "_mqc.json"


def build_multiqc_table(summary: Summary, sample_name: str) -> dict[str, object]:
    """Return the JSON keys of a MultiQC table with one row, named `sample_name`."""
    columns = [
        *((name, getattr(summary, name), description) for name, description in TOTALS.items()),
        *((name, summary.classes[name], f"Alleles in the {name} class") for name in CLASSES[::-1]),
        *((name, summary.levels[name], "Alleles at this ACMG level") for name in LEVELS[::-1]),
        *(
            (flag.label, summary.flags[flag.label], f"Alleles where {flag.cause}")
            for flag in CALL_FLAGS
        ),
    ]
    return {
        "id": "mislens",
        "section_name": "mislens",
        "description": "Missense alleles by class, ACMG level and flag.",
        "plot_type": "table",
        "pconfig": {"id": "mislens_counts", "title": "mislens: missense alleles"},
        "headers": {
            name: {"title": name, "description": description, "format": "{:,.0f}"}
            for name, _, description in columns
        },
        # MultiQC copies the name into its page and its TSV files unescaped.
        "data": {
            html.escape(escape_cell(sample_name)): {name: count for name, count, _ in columns}
        },
    }
