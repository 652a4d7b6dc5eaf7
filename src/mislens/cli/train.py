"""`mislens train`: fit the models to labelled variants."""

import argparse
from pathlib import Path

from mislens.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run_command)
    parser.add_argument(
        "labels",
        type=Path,
        nargs="+",
        metavar="TABLE",
        help="columns uniprot, position, ref_aa, alt_aa or chrom, pos, ref, alt, and label (1/0)",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="MODEL.npz")
    parser.add_argument(
        "--features", choices=("extended", "paper"), default="extended", help="default: extended"
    )
    options.add_common_variants(parser)
    options.add_table_assembly(parser)
    options.add_seed(parser)
    options.add_reference(parser)
    options.add_threads(parser)


def _run_command(args: argparse.Namespace) -> None:
    from mislens.reference import Reference
    from mislens.training.config import TrainingConfig
    from mislens.training.fit import train_model

    config = TrainingConfig(feature_set=args.features, seed=args.seed, process_count=args.threads)
    reference = Reference(args.reference)
    train_model(args.labels, args.output, reference, args.assembly, config, args.common)
