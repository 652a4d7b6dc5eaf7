"""`mislens reference`: build, describe or verify a reference."""

import argparse
import logging
import re
from pathlib import Path

from mislens.cli import options
from mislens.io.paths import validate_paths


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(required=True, metavar="ACTION")
    build = actions.add_parser("build", help="build a reference from Ensembl's files")
    build.set_defaults(run=_run_build)
    build.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="a new directory"
    )
    group = build.add_argument_group("genes")
    gene_group = group.add_mutually_exclusive_group(required=True)
    gene_group.add_argument(
        "--ensembl-release",
        type=_parse_release,
        metavar="RELEASE",
        help="download this release, such as 116 or 2026_04; 75 is the one for GRCh37",
    )
    gene_group.add_argument(
        "--genes",
        type=Path,
        metavar="DIR",
        help="has GRCh38.gtf or GRCh37.gtf or both, cdna.fa and pep.fa, and optionally xrefs.tsv",
    )
    group.add_argument("--ensembl-server", metavar="URL", help="a mirror of Ensembl's FTP site")

    group = build.add_argument_group("evidence for new proteins (none is required)")
    options.add_evidence(group)
    group.add_argument(
        "--proteins", type=Path, metavar="DIR", help="Swiss-Prot, Pfam and the species alignments"
    )
    group.add_argument(
        "--lm", type=Path, metavar="DIR", help="the language model's precomputed tables"
    )

    base_group = build.add_argument_group("reuse").add_mutually_exclusive_group()
    base_group.add_argument(
        "--base",
        type=Path,
        metavar="DIR",
        help="take models, and evidence for shared residues, from here (default: embedded)",
    )
    base_group.add_argument("--from-scratch", action="store_true", help="recompute all evidence")
    options.add_threads(build)

    known = actions.add_parser("build-known", help="build the tables of known variants")
    known.set_defaults(run=_run_build_known)
    known.add_argument(
        "--sources", type=Path, required=True, metavar="DIR", help="ClinVar, humsavar and HGNC"
    )
    known.add_argument(
        "-o", "--output", type=Path, required=True, metavar="DIR", help="a new directory"
    )
    known.add_argument(
        "--reference", type=Path, metavar="DIR", help="places the variants (default: embedded)"
    )
    known.add_argument("--humsavar-date", default="", metavar="DATE", help="shown with its records")

    for name, run_action, summary in (
        ("info", _run_info, "describe a reference"),
        ("verify", _run_verify, "check a reference's files against their SHA-256 sums"),
    ):
        action = actions.add_parser(name, help=summary)
        action.set_defaults(run=run_action)
        action.add_argument(
            "directory", type=Path, nargs="?", metavar="DIR", help="default: the embedded reference"
        )
        action.add_argument("--reference", type=Path, metavar="DIR", help="the same, as an option")


def _parse_release(text: str) -> int | str:
    """Parse a release number, or keep an annotation date as text."""
    if re.fullmatch(r"[0-9]{4}_(0[1-9]|1[0-2])", text):
        return text
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor a date like 2026_04")
    return int(text)


def _run_build(args: argparse.Namespace) -> None:
    from mislens.builder.ensembl import download_release
    from mislens.builder.pipeline import build_reference, validate_output_directory
    from mislens.builder.sources import Sources, find_gene_files
    from mislens.reference import Reference

    validate_output_directory(args.output)
    sources = Sources(args.proteins, args.lm, **options.get_evidence_options(args))
    validate_paths(sources.list_files(), [args.output])
    base = None if args.from_scratch else Reference(args.base)
    gene_files = (
        find_gene_files(args.genes)
        if args.genes
        else [download_release(args.ensembl_release, args.ensembl_server)]
    )
    build_reference(
        gene_files, args.output, sources, base=base, work=args.work, threads=args.threads
    )
    logging.getLogger(__name__).info("done; use it with --reference %s", args.output)


def _run_build_known(args: argparse.Namespace) -> None:
    from mislens.builder.known_tables import build_known_tables
    from mislens.builder.pipeline import validate_output_directory
    from mislens.reference import Reference

    validate_output_directory(args.output)
    build_known_tables(args.sources, args.output, Reference(args.reference), args.humsavar_date)


def _run_info(args: argparse.Namespace) -> None:
    from mislens.reference import Reference
    from mislens.reference.statistics import describe_reference

    for name, value in describe_reference(Reference(args.directory or args.reference)).items():
        print(f"{name}\t{value}")


def _run_verify(args: argparse.Namespace) -> None:
    from mislens.known.store import open_known_store
    from mislens.reference import Reference
    from mislens.reference.model_checksums import verify_model_checksums
    from mislens.scoring.model import Model

    store = Reference(args.directory or args.reference).store
    store.verify_sha256()
    table_count = len(store.files)
    open_known_store().verify_sha256()  # every reference is used with these tables
    model_paths = sorted(store.directory.glob("models/*.npz"))
    for path in model_paths:
        Model.load(path)
    verified_names = verify_model_checksums(store.directory / "models")
    unlisted_paths = [path for path in model_paths if path.name not in verified_names]
    for path in unlisted_paths:
        print(f"{path}: this model is readable, but no checksum was recorded for it")
    model_count = len(model_paths) - len(unlisted_paths)
    print(f"{store.directory}: all {table_count} tables and {model_count} models are intact")
