"""Time VEP with and without the plugin, on the inputs of speed.py. Requires `vep` on PATH."""

import argparse
import subprocess
from pathlib import Path

import pysam
from speed import MISLENS, compute_median, measure_command

REGION = "chr20"
PLUGIN_MODES = [], ["--plugin", "MisLens"], ["--plugin", "MisLens,file=vep.tsv.gz"]


def write_indexed_gff(directory: Path) -> str:
    """Sort, compress and index genes.gff3 as VEP requires, and return the new path."""
    lines = (directory / "genes.gff3").read_text().splitlines(keepends=True)
    rows = sorted((line.split("\t") for line in lines), key=lambda row: (row[0], int(row[3])))
    (directory / "vep.gff").write_text("".join(map("\t".join, rows)))
    return pysam.tabix_index(str(directory / "vep.gff"), preset="gff", force=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="the input directory of speed.py")
    parser.add_argument("--assembly", default="GRCh38")
    parser.add_argument("--cached", type=Path, help="also time this VCF with VEP's offline cache")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    directory = args.directory.resolve()

    gff_options = ["--gff", write_indexed_gff(directory), "--fasta", "genome.fa"]
    cases = {}  # label: (VEP options, export options)
    for name in ("missense", "exome", "genome"):
        subset_name = f"vep.{name}.vcf"
        view_command = ["bcftools", "view", "-t", REGION, f"{name}.vcf.gz", "-o", subset_name]
        subprocess.run(view_command, cwd=directory, check=True)
        cases[f"`--gff`, {name}"] = (
            [*gff_options, "-i", subset_name],
            ["--assembly", args.assembly, "-r", REGION],
        )
    if args.cached:
        cases["Cache"] = (
            ["--offline", "-i", str(args.cached.resolve())],
            ["--assembly", "GRCh38", "-r", "21"],
        )

    plugin_directory = subprocess.check_output([MISLENS, "plugin"], text=True).strip()
    vep_command = ["vep", "--vcf", "--no_stats", "--force_overwrite", "-o", "out"]
    vep_command += ["--dir_plugins", plugin_directory]
    print("| Input | `--fork` | VEP alone, s | Plugin | With `file=` |\n|---|--:|--:|--:|--:|")
    for label, (vep_options, export_options) in cases.items():
        export_command = [MISLENS, "export", *export_options, "-o", "vep.tsv.gz"]
        measure_command(export_command, directory / "vep.tsv.gz")
        for fork_options in ([], ["--fork", "2"]):
            command = [*vep_command, *vep_options, *fork_options]
            runs = [
                [measure_command([*command, *mode], directory / "out") for mode in PLUGIN_MODES]
                for _ in range(args.repeats)
            ]
            baseline_seconds, *plugin_seconds = (
                compute_median(measurements).seconds for measurements in zip(*runs, strict=True)
            )
            cells = [label, "".join(fork_options[1:]), f"{baseline_seconds:.1f}"]
            cells += [f"{seconds / baseline_seconds - 1:+.0%}" for seconds in plugin_seconds]
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
