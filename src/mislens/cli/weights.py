"""`mislens weights`: draw and tabulate what the subset SVMs learn."""

import argparse
from pathlib import Path

from mislens.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run_command)
    parser.add_argument(
        "labels",
        type=Path,
        nargs="*",
        metavar="TABLE",
        help="fit an SVM for each feature category to these, as the paper does "
        "(default: show the weights of --model)",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    options.add_model(parser)
    options.add_table_assembly(parser)
    options.add_seed(parser)
    options.add_reference(parser)


def _run_command(args: argparse.Namespace) -> None:
    from mislens.io.paths import validate_paths
    from mislens.plots.heatmaps import save_grids
    from mislens.reference import Reference
    from mislens.scoring.model import find_model, get_model_path
    from mislens.training import weights
    from mislens.training.labels import read_examples

    reference = Reference(args.reference)
    validate_paths(
        [
            *args.labels,
            get_model_path(args.model, reference.store.directory),
            reference.store.directory,
        ],
        [
            args.output / f"{name}.{suffix}"
            for name in weights.GRID_NAMES
            for suffix in ("tsv", "png")
        ],
    )
    if args.labels:
        examples = read_examples(args.labels, reference, args.assembly)
        grids = weights.fit_category_weights(reference.proteins, examples, args.seed)
    else:
        model, _ = find_model(args.model, reference.store.directory)
        grids = weights.extract_model_weights(model)
    save_grids(list(grids), args.output)
