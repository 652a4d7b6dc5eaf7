"""`mislens coverage`: tell for each gene of a panel which missense SNVs get a score and a level."""

import argparse

from mislens.cli import options
from mislens.io.paths import STANDARD_STREAM, validate_paths


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run_command)
    parser.add_argument("names", nargs="*", metavar="GENE", help="the same as --genes")
    options.add_genes(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=options.parse_path_or_stream,
        metavar="OUT",
        help="a tab-separated table (default: standard output)",
    )
    group = parser.add_argument_group("scoring")
    options.add_genome(group)
    options.add_transcripts(group)
    options.add_model(group)
    options.add_reference(group)
    options.add_threads(group)


def _run_command(args: argparse.Namespace) -> None:
    from mislens.coverage.run import compute_coverage
    from mislens.errors import MislensError
    from mislens.io.output import OutputFile
    from mislens.io.tables import format_table
    from mislens.known.panels import resolve_genes
    from mislens.parallel import WorkerPool
    from mislens.prediction.resources import Resources

    if not (args.names or args.genes or args.genes_file):
        raise MislensError("coverage is for a panel; give --genes or --genes-file")
    resources = Resources(
        args.assembly, args.fasta, args.model, args.reference, transcripts=args.transcripts
    )
    validate_paths([args.genes_file, *resources.input_paths], [args.output or STANDARD_STREAM])
    panel = resolve_genes(args.names + args.genes, args.genes_file, resources.reference)
    output = OutputFile(args.output)
    with output.open(), WorkerPool(args.threads) as workers:
        output.write(format_table(compute_coverage(resources, panel, workers)).encode())
    if resources.fasta:
        resources.fasta.warn_missing_contigs()
