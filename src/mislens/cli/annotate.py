"""`mislens annotate`: score the missense calls of a VCF or BCF."""

import argparse
import logging
from dataclasses import fields

from mislens.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run_command)
    parser.add_argument("input", metavar="IN", help="VCF, VCF.gz or BCF; - for standard input")

    group = parser.add_argument_group("output")
    group.add_argument("-o", "--output", metavar="OUT", help="default: standard output")
    group.add_argument(
        "-O",
        "--output-type",
        choices=list("vzbu"),
        help="VCF, compressed VCF, BCF or uncompressed BCF (default: by OUT's name, else v)",
    )
    options.add_index(group)
    options.add_summary(group)

    options.add_genome(parser.add_argument_group("genome (default: the assembly is detected)"))

    options.add_genes(parser.add_argument_group("genes to annotate (default: all)"))

    subset = parser.add_argument_group("part of an indexed file").add_mutually_exclusive_group()
    options.add_regions(subset)
    subset.add_argument("--shard", metavar="I/N", help="part I of N, for `mislens gather` to join")

    group = parser.add_argument_group("scoring")
    options.add_model(group)
    options.add_reference(group)
    options.add_transcripts(group)
    options.add_known(group)
    options.add_threads(group)


def _run_command(args: argparse.Namespace) -> None:
    from mislens.annotation.run import Options, annotate

    summary = annotate(
        args.input,
        args.output,
        Options(**{field.name: getattr(args, field.name) for field in fields(Options)}),
        output_type=args.output_type,
        index=args.index,
        threads=args.threads,
        summary_path=args.summary,
    )
    logging.getLogger(__name__).info("%s", summary)
