"""`mislens report`: convert an annotated VCF into one HTML page."""

import argparse
from pathlib import Path

from mislens.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run_command)
    parser.add_argument(
        "input", metavar="VCF", help="from `mislens annotate`; - for standard input"
    )
    parser.add_argument("-o", "--output", metavar="FILE.html", help="default: standard output")
    parser.add_argument(
        "--ped",
        type=Path,
        metavar="FILE",
        help="a pedigree: marks de novo, recessive, compound heterozygous and X-linked candidates",
    )
    parser.add_argument(
        "--info",
        action="append",
        default=[],
        metavar="KEY,...",
        help="INFO keys or CSQ subfields to show and filter by; may be repeated",
    )
    options.add_transcripts(parser)
    options.add_known(parser)
    parser.add_argument(
        "--model", metavar="FILE", help="the model that scored it, if it is not embedded"
    )
    options.add_reference(parser)


def _run_command(args: argparse.Namespace) -> None:
    from mislens.report.page import write_report

    write_report(
        args.input,
        args.output,
        model=args.model,
        reference=args.reference,
        transcripts=args.transcripts,
        known=args.known,
        ped=args.ped,
        info=args.info,
    )
