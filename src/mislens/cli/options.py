"""Declare the options that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mislens.biology.genome import ALIASES, ASSEMBLIES
from mislens.io.paths import STANDARD_STREAM
from mislens.parallel import get_default_thread_count

if TYPE_CHECKING:
    from mislens.prediction.resources import Resources

ESM_MODEL = "facebook/esm2_t33_650M_UR50D"  # the source of the embedded profiles

type Parser = argparse.ArgumentParser | argparse._ArgumentGroup


def parse_count(text: str) -> int:
    """Parse a non-negative integer."""
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a non-negative integer")
    return int(text)


def parse_path_or_stream(text: str) -> Path | None:
    """Parse a path, or return None for "-", the standard stream."""
    return None if text == STANDARD_STREAM else Path(text)


def add_threads(parser: Parser) -> None:
    parser.add_argument(
        "--threads",
        type=lambda text: max(parse_count(text), 1),
        default=get_default_thread_count(),
        metavar="N",
        help="worker threads (default: the available cores, at most 4)",
    )


def add_reference(parser: Parser) -> None:
    parser.add_argument(
        "--reference", type=Path, metavar="DIR", help="a reference other than the embedded one"
    )


def add_model(parser: Parser) -> None:
    parser.add_argument(
        "--model",
        default="extended",
        metavar="NAME",
        help="extended (default), paper, or a file from `mislens train`",
    )


def add_transcripts(parser: Parser) -> None:
    parser.add_argument(
        "--transcripts",
        metavar="FILE|all",
        help="Ensembl or RefSeq transcripts that lead, or all to list every one (default: MANE)",
    )


def add_known(parser: Parser) -> None:
    parser.add_argument(
        "--known",
        type=Path,
        metavar="FILE",
        help="a ClinVar VCF, in place of the embedded list of pathogenic variants",
    )


def add_genes(parser: Parser) -> None:
    parser.add_argument(
        "-g",
        "--genes",
        "--gene",
        action="append",
        default=[],
        metavar="LIST",
        help="symbols or IDs, separated by commas; may be repeated",
    )
    parser.add_argument(
        "--genes-file", type=Path, metavar="FILE", help="the same, one per line or a PanelApp table"
    )


def open_resources(args: argparse.Namespace) -> Resources:
    """Open what the genome, model, reference, transcripts and known options name."""
    from mislens.prediction.resources import Resources

    return Resources(
        args.assembly,
        args.fasta,
        args.model,
        args.reference,
        transcripts=args.transcripts,
        known=args.known,
    )


def add_table_assembly(parser: Parser) -> None:
    parser.add_argument(
        "--assembly",
        type=lambda name: ALIASES.get(name.lower(), name),
        choices=ASSEMBLIES,
        default="GRCh38",
        help="of the genomic columns (default: GRCh38)",
    )


def add_seed(parser: Parser) -> None:
    parser.add_argument("--seed", type=parse_count, default=0, metavar="N", help="default: 0")


def add_regions(parser: Parser) -> None:
    parser.add_argument("-r", "--regions", metavar="LIST", help="only these, as chr:first-last,...")
    parser.add_argument(
        "-R", "--regions-file", metavar="FILE", help="the same, from BED or a table"
    )


def add_index(parser: Parser) -> None:
    shared_settings: dict[str, Any] = {"action": "store_const", "dest": "index"}
    parser.add_argument(
        "-W", "--write-index", const="csi", help="index OUT (-W=tbi for tabix)", **shared_settings
    )
    for kind in ("csi", "tbi"):
        option_strings = f"-W={kind}", f"-W{kind}", f"--write-index={kind}"
        parser.add_argument(*option_strings, const=kind, help=argparse.SUPPRESS, **shared_settings)


def add_summary(parser: Parser) -> None:
    parser.add_argument(
        "--summary",
        type=Path,
        metavar="FILE.json",
        help="write the counts; MultiQC shows a file named SAMPLE_mqc.json",
    )


def add_genome(parser: Parser) -> None:
    parser.add_argument("--assembly", metavar="NAME", help="GRCh38 or GRCh37")
    parser.add_argument(
        "-f", "--fasta", "--fasta-ref", metavar="FILE", help="the genome, to resolve every codon"
    )


def add_common_variants(parser: Parser) -> None:
    parser.add_argument(
        "--common",
        type=Path,
        metavar="TABLE",
        help="common variants (chrom, pos, ref, alt), which the ACMG levels are not meant for",
    )


def add_evidence(parser: Parser) -> None:
    parser.add_argument(
        "--homolog-db", type=Path, metavar="FASTA", help="proteins to search with DIAMOND"
    )
    parser.add_argument(
        "--alignments",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="an A3M or Stockholm file, or a directory of them; may be repeated",
    )
    parser.add_argument(
        "--orthologs",
        type=Path,
        metavar="FILE",
        help="Stockholm alignments with one row per species, the human protein first",
    )
    parser.add_argument(
        "--species", type=Path, metavar="FILE", help="the clade of each species in --orthologs"
    )
    parser.add_argument("--pfam", type=Path, metavar="FILE", help="a table of Pfam regions")
    parser.add_argument(
        "--esm",
        nargs="?",
        const=ESM_MODEL,
        metavar="MODEL",
        help="run ESM-2, by Hugging Face name or directory (default: %(const)s)",
    )
    parser.add_argument(
        "--chains", type=Path, metavar="FILE", help="fit a new accessibility probe to these"
    )
    parser.add_argument(
        "--work", type=Path, metavar="DIR", help="cache the results of DIAMOND and ESM-2 here"
    )


def get_evidence_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the options of `add_evidence` that are fields of `Sources`."""
    names = "homolog_db", "alignments", "orthologs", "species", "pfam", "esm", "chains"
    return {name: getattr(args, name) for name in names}
