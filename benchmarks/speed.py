"""Time mislens as whole processes with two threads, against bcftools and an older checkout.

Requires bcftools, GNU time, and about 4 GB of disk space for the generated inputs.
"""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from inputs import LARGEST_INPUT, generate_inputs, write_query_lists

import mislens

MISLENS = str(Path(sys.executable).with_name("mislens"))
THREADS = ("--threads", "2")
# With --quick, a row is not repeated once it has taken this long.
_QUICK_SECONDS_PER_ROW = 6


class Measurement(NamedTuple):
    seconds: float
    peak_megabytes: float  # resident memory
    output_bytes: int
    cpu_seconds: float


class Job(NamedTuple):
    """A table row: a command, and the command that it is compared with, if any."""

    label: str
    command: list[str]
    baseline: list[str] | None = None
    output_name: str = "out"


def measure_command(command: list[str], output_path: Path) -> Measurement:
    """Run `command` in the directory of `output_path`. Exit if it fails."""
    start = time.perf_counter()
    result = subprocess.run(
        ["time", "-f", "%M %U %S", *command],
        capture_output=True,
        text=True,
        check=False,
        cwd=output_path.parent,
    )
    seconds = time.perf_counter() - start
    if result.returncode:
        sys.exit(f"{' '.join(command)} exited with status {result.returncode}:\n{result.stderr}")
    output_bytes = output_path.stat().st_size if output_path.exists() else 0
    peak_kilobytes, user_seconds, system_seconds = map(float, result.stderr.split()[-3:])
    return Measurement(seconds, peak_kilobytes / 1024, output_bytes, user_seconds + system_seconds)


def compute_median(measurements: Sequence[Measurement]) -> Measurement:
    """Return the median of each field."""
    return Measurement(*map(statistics.median, zip(*measurements, strict=True)))


def measure_job(job: Job, args: argparse.Namespace) -> list[Measurement]:
    """Run the baseline, if any, and the command alternately; return the median of each."""
    commands = [job.baseline, job.command] if job.baseline else [job.command]
    runs, deadline = [], time.perf_counter() + _QUICK_SECONDS_PER_ROW
    for _ in range(args.repeats):
        runs.append([measure_command(line, args.directory / job.output_name) for line in commands])
        if args.quick and time.perf_counter() > deadline:
            break
    return list(map(compute_median, zip(*runs, strict=True)))


def list_annotate_jobs(args: argparse.Namespace) -> list[Job]:
    """Compare `annotate` with `bcftools csq -l`, or for BCF with `bcftools view`."""

    def create_job(label: str, input_name: str, *options: str) -> Job:
        is_bcf = input_name.endswith(".bcf")
        output_name = "out.bcf" if is_bcf else "out.vcf.gz"
        arguments = [input_name, "-o", output_name, *THREADS]
        csq = ["csq", "-l", "-p", "a", "-f", "genome.fa", "-g", "genes.gff3", "-Oz"]
        baseline = ["bcftools", *(["view", "-Ob"] if is_bcf else csq), *arguments]
        return Job(label, [MISLENS, "annotate", *arguments, *options], baseline, output_name)

    fasta, exome = ("--fasta", "genome.fa"), str(args.exome or "exome.vcf.gz")
    exome_label = "Real exome" if args.exome else "Exome"
    jobs = [create_job("Real exome", exome)] if args.exome else []
    jobs += [
        create_job("Exome, 50,000 records", "exome.vcf.gz"),
        create_job("Genome, 1 million records, with `--fasta`", "genome.vcf.gz", *fasta),
        create_job("Missense only, 400,000 records, with `--fasta`", "missense.vcf.gz", *fasta),
        create_job(f"{exome_label}, `--transcripts all`", exome, "--transcripts", "all"),
        create_job(f"{exome_label}, `--genes-file`, 400 genes", exome, "--genes-file", "panel.txt"),
    ]
    if args.known:
        jobs.append(create_job(f"{exome_label}, `--known`", exome, "--known", str(args.known)))
    jobs += [
        create_job("Cohort, 1,000 samples, 60,000 records", "cohort.vcf.gz"),
        create_job("gVCF, 4 million records", "gvcf.vcf.gz"),
        *(
            create_job(f"{name.title()} as BCF", f"{name}.bcf")
            for name in ("exome", "genome", "cohort")
        ),
    ]
    if not args.quick:
        jobs.append(create_job("Genome, 10 million records", LARGEST_INPUT))
    return jobs


def list_other_jobs(args: argparse.Namespace) -> list[Job]:
    """List the other commands and the API. The baseline is numpy's import or the older checkout."""
    old_mislens = ["env", f"PYTHONPATH={args.old}/src", sys.executable, "-m", "mislens"]

    def compare_with_old(label: str, *arguments: str) -> Job:
        return Job(label, [MISLENS, *arguments], [*old_mislens, *arguments] if args.old else None)

    def create_api_job(label: str, code: str) -> Job:
        setup_code = f"import mislens; lens = mislens.Mislens('{args.assembly}')"
        return Job(f"API {label}", [sys.executable, "-c", f"{setup_code}; {code}"])

    def create_report_job(label: str, input_path: str, stem: str) -> Job:
        commands = []
        for program, version in [([MISLENS], "new"), *([(old_mislens, "old")] if args.old else [])]:
            scored_path = args.directory / f"{stem}.{version}.vcf.gz"
            if is_selected(label, args):
                measure_command(
                    [*program, "annotate", input_path, "-o", scored_path.name], scored_path
                )
            commands.append([*program, "report", scored_path.name, "-o", "out"])
        return Job(label, *commands)

    assembly = ("--assembly", args.assembly)
    score, export = ("score", "-o", "out", *THREADS), ("export", *assembly, *THREADS)
    coverage = (MISLENS, "coverage", "-o", "out", *assembly, *THREADS)
    jobs = [
        Job(
            "`annotate`, one record, against `import numpy`",
            [MISLENS, "annotate", "one.vcf.gz", "-o", "out"],
            [sys.executable, "-c", "import numpy"],
        ),
        compare_with_old("`export`, one gene", *export, "-g", "TP53", "-o", "out.gz"),
        compare_with_old("`export`, chromosome 20", *export, "-r", "20", "-o", "out.gz"),
        compare_with_old("`export`, chromosome 21 as VCF", *export, "-r", "21", "-o", "out.vcf.gz"),
        create_report_job("`report`, one record", "one.vcf.gz", "one"),
        create_report_job("`report`, exome", str(args.exome or "exome.vcf.gz"), "exome"),
        compare_with_old("`explain`, one variant", "explain", "BRAF:V600E"),
        compare_with_old("`explain`, all of titin", "explain", "TTN"),
        compare_with_old("`score`, 1 line", *score, "change.txt"),
        compare_with_old("`score`, 200,000 protein changes", *score, "changes.txt"),
        compare_with_old("`score`, 200,000 alleles", *score, *assembly, "alleles.txt"),
        compare_with_old("`score --proteins`", *score, "custom.txt", "--proteins", "custom.fa"),
        Job("`coverage`, one gene", [*coverage, "TP53"]),
        Job("`coverage`, 400 genes", [*coverage, "--genes-file", "panel.txt"]),
        create_api_job("`score`, 1 change", "lens.score(open('change.txt'))"),
        create_api_job("`score`, 200,000 changes", "lens.score(open('changes.txt'))"),
        create_api_job(
            "`annotate_records`, exome, with cyvcf2",
            "import cyvcf2; reader = cyvcf2.VCF('exome.vcf.gz'); "
            "records = lens.annotate_records(reader); writer = cyvcf2.Writer('out', reader); "
            "writer.write_header(); [writer.write_record(record) for record in records]; "
            "writer.close()",
        ),
    ]
    if args.whole_export:
        jobs.append(compare_with_old("`export`, whole genome", *export, "-o", "out.gz"))
    return jobs


def is_selected(label: str, args: argparse.Namespace) -> bool:
    return any(text.lower() in label.lower() for text in args.only or [""])


def measure_size_excess(output_path: Path) -> float:
    """Return by what fraction a file is larger than bcftools' compression of its records."""
    output_type = "-Ob" if output_path.suffix == ".bcf" else "-Oz"
    command = ["bcftools", "view", output_type, output_path.name, "-o", "recompressed", *THREADS]
    recompressed = measure_command(command, output_path.with_name("recompressed"))
    return output_path.stat().st_size / recompressed.output_bytes - 1


def print_table(jobs: Sequence[Job], args: argparse.Namespace, baseline_name: str) -> None:
    """Measure the selected jobs, and print one Markdown row for each."""
    has_sizes = baseline_name == "bcftools"
    names = ["Job", "mislens, s", "CPU, s", f"{baseline_name}, s", "Times faster", "Peak MB"]
    names += ["Output size"] * has_sizes
    print(f"\n| {' | '.join(names)} |\n|---|{'--:|' * (len(names) - 1)}")
    for job in jobs:
        if not is_selected(job.label, args):
            continue
        *baseline, result = measure_job(job, args)
        cells = [job.label, f"{result.seconds:.2f}", f"{result.cpu_seconds:.2f}", "", ""]
        for seconds, *_ in baseline:
            cells[-2:] = f"{seconds:.2f}", f"{seconds / result.seconds:.2f}"
        cells.append(f"{result.peak_megabytes:.0f}")
        if has_sizes:
            cells.append(f"{measure_size_excess(args.directory / job.output_name):+.0%}")
        print(f"| {' | '.join(cells)} |", flush=True)


def cache_bytecode(args: argparse.Namespace) -> None:
    """Give child processes a warm bytecode cache, as an installed package has."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(args.directory / "bytecode")
    measure_command([MISLENS, "annotate", "one.vcf.gz", "-o", "out"], args.directory / "out")
    sources = [Path(mislens.__file__).parent, *([args.old / "src"] if args.old else [])]
    subprocess.run([sys.executable, "-m", "compileall", "-q", *sources], check=True)


def describe_platform() -> str:
    bcftools_version = subprocess.check_output(["bcftools", "--version-only"], text=True).strip()
    cpu_lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpu_model = next(line for line in cpu_lines if "model name" in line).partition(": ")[2]
    return (
        f"{cpu_model}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}, bcftools {bcftools_version}"
    )


def parse_arguments() -> argparse.Namespace:
    def resolve_path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "directory", type=resolve_path, help="where inputs are generated and reused"
    )
    parser.add_argument("--assembly", default="GRCh38")
    parser.add_argument("--exome", type=resolve_path, help="a real exome (BGZF, with chr prefixes)")
    parser.add_argument("--known", type=resolve_path, help="a ClinVar VCF, to time --known")
    parser.add_argument("--old", type=resolve_path, help="an older checkout to compare with")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument(
        "--only", action="append", help="run only rows whose label has this text; may be repeated"
    )
    parser.add_argument(
        "--quick", action="store_true", help="omit the largest genome, and run slow rows once"
    )
    parser.add_argument("--whole-export", action="store_true", help="also export the whole genome")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    required_files = ["cohort.bcf"] if args.quick else ["cohort.bcf", LARGEST_INPUT]
    if not all((args.directory / file_name).exists() for file_name in required_files):
        generate_inputs(args.directory, args.assembly, args.exome, skip_largest=args.quick)
    write_query_lists(args.directory)
    cache_bytecode(args)
    print(describe_platform())
    print_table(list_annotate_jobs(args), args, "bcftools")
    print_table(list_other_jobs(args), args, "Baseline")


if __name__ == "__main__":
    main()
