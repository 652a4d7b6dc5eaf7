"""`mislens gather`: join the shards that `annotate --shard` wrote."""

import argparse
from pathlib import Path

from mislens.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run_command)
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="every shard, in any order, and for --summary each one's summary (*.json)",
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="in the shards' format"
    )
    options.add_index(parser)
    options.add_summary(parser)


def _run_command(args: argparse.Namespace) -> None:
    from mislens.annotation.gather import gather

    gather(args.inputs, args.output, args.index, summary_path=args.summary)
