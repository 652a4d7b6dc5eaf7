"""`mislens export`: write the scores of every possible missense SNV."""

import argparse
import logging
from pathlib import Path

from mislens.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=_run_command)
    group = parser.add_argument_group("output")
    group.add_argument(
        "-o",
        "--output",
        type=options.parse_path_or_stream,
        metavar="OUT",
        help="compressed and indexed if it ends in .gz (default: standard output)",
    )
    group.add_argument(
        "--format", choices=["table", "vcf"], help="default: vcf if OUT has .vcf, else table"
    )
    group.add_argument(
        "--chr-prefix", action="store_true", help="write chr1 (default: as the FASTA does, else 1)"
    )

    group = parser.add_argument_group("what to export (default: the whole assembly)")
    group.add_argument(
        "-g",
        "--genes",
        "--gene",
        action="extend",
        nargs="+",
        default=[],
        metavar="LIST",
        help="symbols or IDs, separated by commas",
    )
    group.add_argument("--genes-file", type=Path, metavar="FILE", help="the same, one per line")
    options.add_regions(group)

    group = parser.add_argument_group("scoring")
    options.add_genome(group)
    options.add_model(group)
    options.add_reference(group)
    options.add_transcripts(group)
    options.add_known(group)
    options.add_threads(group)


def _run_command(args: argparse.Namespace) -> None:
    from mislens.export.run import export_snvs
    from mislens.parallel import WorkerPool

    with WorkerPool(args.threads) as workers:
        resources = options.open_resources(args)
        snv_count = export_snvs(
            resources,
            args.output,
            workers,
            genes=args.genes,
            genes_file=args.genes_file,
            regions=args.regions,
            regions_file=args.regions_file,
            as_vcf=args.format and args.format == "vcf",
            chr_prefix=args.chr_prefix,
        )
    logging.getLogger(__name__).info("wrote %s SNVs", f"{snv_count:,}")
