"""`mislens explain`: show why one variant got its score, or map a whole gene."""

import argparse
import json
import os
import shutil
import sys
from pathlib import Path

from mislens.cli import options
from mislens.io.paths import STANDARD_STREAM, validate_paths


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run_command)
    parser.add_argument(
        "variant",
        nargs="+",
        metavar="VARIANT",
        help="such as BRAF:V600E, 'NM_004333.6:c.1799T>A' or 7-140753336-A-T; or a gene alone",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="also plot it: .png, .svg or .pdf"
    )
    options.add_genome(parser)
    options.add_transcripts(parser)
    options.add_known(parser)
    options.add_model(parser)
    options.add_reference(parser)
    options.add_threads(parser)


def _run_command(args: argparse.Namespace) -> None:
    from mislens.explanation import terminal
    from mislens.explanation.explain import explain_variant_or_gene

    resources = options.open_resources(args)
    validate_paths(resources.input_paths, [STANDARD_STREAM, args.plot])
    result = explain_variant_or_gene(resources, " ".join(args.variant).strip(), args.threads)
    if args.plot:
        from mislens.plots import figures, reasons

        figures.save_figure(reasons.draw_explanation(result), args.plot)
    style = terminal.TerminalStyle(
        shutil.get_terminal_size((120, 0)).columns,
        sys.stdout.isatty() and not os.environ.get("NO_COLOR"),
        sys.stdout.encoding.lower() == "utf-8",
    )
    print(
        json.dumps(result.as_dict(), indent=1)
        if args.json
        else terminal.format_for_terminal(result, style)
    )
    if resources.fasta:
        resources.fasta.warn_missing_contigs()
