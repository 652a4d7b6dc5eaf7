"""`mislens evaluate`: measure a model on labelled variants, out of family."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from mislens.cli import options
from mislens.errors import MislensError

if TYPE_CHECKING:
    from mislens.reference import Reference
    from mislens.training.evaluation import ResultRows


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run_command)
    parser.add_argument("table", type=Path, metavar="TABLE", help="as for `mislens train`")
    parser.add_argument(
        "--peers",
        type=_parse_peers,
        metavar="LIST",
        help="columns to compare with, as 'REVEL,Mine>0.7,SIFT<0.05' or none "
        "(default: those named after well-known tools)",
    )
    mode_group = parser.add_mutually_exclusive_group()
    mode_group.add_argument(
        "--plot", type=Path, metavar="FILE", help="draw the curves: .png, .svg or .pdf"
    )
    mode_group.add_argument(
        "--fitness",
        metavar="COLUMN",
        help="instead of labels, correlate with this measurement, in which higher is fitter",
    )
    mode_group.add_argument(
        "--levels", action="store_true", help="report the likelihood ratio of each ACMG level"
    )
    mode_group.add_argument(
        "--study",
        choices=("svm", "network"),
        help="instead of testing a model, repeat a paper's experiments on the table's labels",
    )
    parser.add_argument(
        "--mammals",
        type=Path,
        metavar="FILE",
        help="alignments for the network study's rodent test",
    )
    options.add_common_variants(parser)
    options.add_threads(parser)
    options.add_model(parser)
    options.add_table_assembly(parser)
    options.add_seed(parser)
    options.add_reference(parser)


def _parse_peers(text: str) -> list[str]:
    return [peer for peer in text.split(",") if peer and peer != "none"]


def _run_command(args: argparse.Namespace) -> None:
    from mislens.io.paths import STANDARD_STREAM, validate_paths
    from mislens.io.tables import format_table
    from mislens.reference import Reference
    from mislens.scoring.model import get_model_path

    if args.common and not args.levels:
        raise MislensError("--common needs --levels")
    reference = Reference(args.reference)
    model_path = get_model_path(args.model, reference.store.directory)
    validate_paths(
        [args.table, args.mammals, args.common, model_path, reference.store.directory],
        [args.plot, STANDARD_STREAM],
    )
    results = _run_study(args, reference) if args.study else _evaluate_model(args, reference)
    print(format_table(results), end="")


def _evaluate_model(args: argparse.Namespace, reference: Reference) -> ResultRows:
    from mislens.scoring.model import find_model
    from mislens.training import evaluation, levels

    model, _ = find_model(args.model, reference.store.directory)
    if args.levels:
        return levels.evaluate_levels(
            args.table, args.common, model, reference, args.assembly, args.seed
        )
    if args.fitness:
        return evaluation.correlate_fitness(
            args.table, args.fitness, model, reference, args.assembly
        )
    comparison = evaluation.evaluate_table(args.table, model, reference, args.assembly, args.peers)
    if args.plot:
        from mislens.plots import curves, figures

        figures.save_figure(curves.draw_curves(comparison), args.plot)
    return evaluation.tabulate_comparison(comparison, args.seed)


def _run_study(args: argparse.Namespace, reference: Reference) -> ResultRows:
    from mislens.training.config import TrainingConfig
    from mislens.training.studies import run_study

    config = TrainingConfig(seed=args.seed, process_count=args.threads)
    return run_study(args.study, args.table, reference, args.assembly, args.mammals, config)
