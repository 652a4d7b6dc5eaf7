"""`mislens plugin`: locate the VEP plugin, or serve its requests."""

import argparse
import sys
from pathlib import Path

from mislens.cli import options
from mislens.io.paths import STANDARD_STREAM, validate_paths


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run_command)
    group = parser.add_argument_group("used by the plugin itself")
    group.add_argument(
        "--serve", action="store_true", help="serve requests on the standard streams"
    )
    group.add_argument(
        "--fasta", type=Path, metavar="FILE", help="VEP's FASTA, to detect the assembly"
    )
    options.add_model(group)
    options.add_reference(group)
    options.add_transcripts(group)
    options.add_known(group)


def _run_command(args: argparse.Namespace) -> None:
    if not args.serve:
        print((Path(__file__).parents[1] / "plugin").resolve())
        return
    from mislens.export.server import serve_requests
    from mislens.prediction.resources import Resources

    resources = Resources(
        model=args.model, reference=args.reference, transcripts=args.transcripts, known=args.known
    )
    validate_paths([STANDARD_STREAM, args.fasta, *resources.input_paths], [STANDARD_STREAM])
    serve_requests(resources, args.fasta, sys.stdin.buffer, sys.stdout.buffer)
