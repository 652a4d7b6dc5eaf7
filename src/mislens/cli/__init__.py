"""Run the command line. Each command is a module that declares options and calls the library."""

import argparse
import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from mislens import __version__, progress
from mislens.errors import MislensError
from mislens.io.output import exit_on_termination_signals

COMMANDS = {
    "annotate": "score the missense calls of a VCF or BCF",
    "score": "score a list or table of variants",
    "explain": "show why one variant got its score, or map a whole gene",
    "report": "turn an annotated VCF into one HTML page",
    "export": "write the scores of every possible missense SNV, for other annotators",
    "coverage": "tabulate how completely the genes of a panel can be scored",
    "plugin": "print the directory of the VEP plugin and the Snakemake workflow",
    "gather": "join the shards that `annotate --shard` wrote",
    "train": "fit the models to labeled variants",
    "evaluate": "measure a model on labeled variants, out of family",
    "weights": "draw and tabulate what the subset SVMs learn",
    "reference": "build, describe or verify a reference",
}
_MAX_HEAP_ALLOCATION = 16 << 20


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    # Worker threads multiply small matrices, so BLAS threads would only compete with them.
    for variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ[variable] = "1"
    # A run allocates millions of objects but few reference cycles, so collect garbage rarely.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)  # skip the collections at exit, a tenth of a short run
    # After freeing a block of this size, glibc reuses its heap for smaller ones. Otherwise it
    # returns each temporary array to the kernel, and page faults take longer than the arithmetic.
    bytes(_MAX_HEAP_ALLOCATION)
    args = _build_parser(argv).parse_args(argv)
    logger = progress.configure_logging()
    exit_on_termination_signals()
    try:
        args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (MislensError, OSError) as error:
        if args.debug:
            raise
        logger.error("error: %s", _format_error(error))
        return 1
    finally:
        progress.clear_progress()
    return 0


def _format_error(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def _build_parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    """Build the parser, importing only the module of the command that `argv` selects."""
    parser = argparse.ArgumentParser(
        prog="mislens", description="Score missense variants, with the reasons for each score."
    )
    parser.add_argument("--version", action="version", version=f"mislens {__version__}")
    parser.add_argument("--debug", action="store_true", help="show a traceback with an error")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    selected_command = next((argument for argument in argv if argument in COMMANDS), "")
    # Other commands are listed only in the top-level help and errors.
    for name in (
        [selected_command] if selected_command and selected_command == argv[0] else COMMANDS
    ):
        summary = COMMANDS[name]
        subparser = subparsers.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        if name == selected_command:
            import_module(f"mislens.cli.{name}").add_arguments(subparser)
    return parser
