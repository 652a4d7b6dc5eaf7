"""`mislens score`: score a list or table of variants."""

import argparse
from contextlib import nullcontext
from pathlib import Path

from mislens.cli import options
from mislens.io.paths import STANDARD_STREAM, validate_paths


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run_command)
    parser.add_argument(
        "input",
        type=options.parse_path_or_stream,
        metavar="FILE",
        help="a list such as BRAF:V600E or P04637 R 175 H, a table or a MAF; - for standard input",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=options.parse_path_or_stream,
        metavar="OUT",
        help="default: standard output",
    )
    parser.add_argument(
        "--sift-agrees",
        action="store_true",
        help="keep only the variants whose class SIFT agrees with, as the NetDiseaseSNP server did",
    )
    options.add_genome(parser)
    options.add_transcripts(parser)
    options.add_known(parser)
    options.add_model(parser)
    options.add_reference(parser)
    options.add_threads(parser)

    group = parser.add_argument_group("custom proteins, and optional evidence for them")
    group.add_argument(
        "--proteins", type=Path, metavar="FASTA", help="sequences that variants may name"
    )
    options.add_evidence(group)


def _run_command(args: argparse.Namespace) -> None:
    from mislens.errors import MislensError
    from mislens.parallel import WorkerPool
    from mislens.queries.table import score_file
    from mislens.reference import EMBEDDED_DIRECTORY

    evidence_options = options.get_evidence_options(args)
    input_paths = [args.input or STANDARD_STREAM, args.fasta, args.model, args.proteins]
    input_paths += [args.transcripts, args.known, args.reference or EMBEDDED_DIRECTORY, args.work]
    if args.proteins:
        from mislens.builder.custom_proteins import open_custom_proteins
        from mislens.builder.sources import Sources

        sources = Sources(**evidence_options)
        input_paths += sources.list_files()
    elif any(evidence_options.values()):
        raise MislensError("evidence is for the sequences of --proteins, which is not given")
    validate_paths(input_paths, [args.output or STANDARD_STREAM])

    with WorkerPool(args.threads) as workers:
        resources = options.open_resources(args)
        with (
            open_custom_proteins(args.proteins, sources, resources, args.work, args.threads)
            if args.proteins
            else nullcontext()
        ) as router:
            score_file(resources, args.input, args.output, args.sift_agrees, workers, router)
    if resources.fasta:
        resources.fasta.warn_missing_contigs()
