"""Time `reference build --ensembl-release` on a full-size synthetic release, served on loopback.

The release has about as many coding transcripts as Ensembl 116, which has 362,497 stop codons. It
consists of the embedded transcripts with exons skipped, shortened or inserted, on the GRCh37 genome
that speed.py generates.
"""

import argparse
import random
import shutil
import threading
from collections.abc import Iterator
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from os import environ
from pathlib import Path

import numpy as np
import pysam
from Bio.Seq import reverse_complement, translate
from isal import igzip
from speed import MISLENS, measure_command

from mislens.arrays import find_run_starts
from mislens.biology import genome
from mislens.reference import Reference
from mislens.reference.transcripts import TranscriptNames, strip_version

type Intervals = list[tuple[int, int]]  # 0-based, half-open, in transcript order

# Transcripts generated per embedded transcript.
CODING_COUNT, NONCODING_COUNT = 19, 14


def iterate_transcripts(reference: Reference) -> Iterator[tuple[int, str, int, Intervals]]:
    """Yield (transcript index, contig, strand, coding exons) for the autosomes and X."""
    exons = reference.get_exons("GRCh37")
    coding_index = np.flatnonzero((exons.first_base >= 0) & (exons.chromosome < genome.Y))
    transcript_index = reference.transcripts.get_transcript_index(
        exons.first_base[coding_index] // 3
    )
    run_starts = find_run_starts(transcript_index)
    exon_groups = np.split(coding_index, run_starts[1:])
    for index, exon_index in zip(transcript_index[run_starts].tolist(), exon_groups, strict=True):
        starts = genome.split_locus(exons.start[exon_index])[1] - 1
        ends = starts + exons.length[exon_index]
        contig = genome.CHROMOSOMES[exons.chromosome[exon_index[0]]]
        strand = int(exons.strand[exon_index[0]])
        yield index, contig, strand, list(zip(starts.tolist(), ends.tolist(), strict=True))


def generate_isoform(exons: Intervals, rng: random.Random) -> Intervals:
    """Skip, shorten or insert one exon, usually in frame. Return 20% of isoforms unchanged."""
    exons, exon_index = list(exons), rng.randrange(1, max(len(exons) - 1, 2))
    if len(exons) < 3 or (draw := rng.random()) < 0.2:
        return exons
    (start, end), (next_start, next_end) = exons[exon_index : exon_index + 2]
    if draw < 0.6:
        in_frame_index = [
            index
            for index in range(1, len(exons) - 1)
            if (exons[index][1] - exons[index][0]) % 3 == 0
        ]
        del exons[rng.choice(in_frame_index or [exon_index])]
    elif draw < 0.75 and end - start > 40:
        exons[exon_index] = start + 3 * rng.randrange(1, 12), end
    elif draw < 0.9 and abs(next_start - start) > end - start + 500:
        midpoint = (min(end, next_end) + max(start, next_start)) // 2
        exons.insert(exon_index + 1, (midpoint, midpoint + 3 * rng.randrange(4, 20)))
    else:
        del exons[exon_index]
    return exons


def truncate_exons(exons: Intervals, strand: int, base_count: int) -> Intervals:
    """Return the intervals that cover the first `base_count` bases of a transcript."""
    intervals = []
    for start, end in exons:
        if length := min(base_count, end - start):
            base_count -= length
            intervals.append((start, start + length) if strand > 0 else (end - length, end))
    return intervals


def format_gtf_attributes(
    names: TranscriptNames, transcript_id: str, protein_id: str, isoform_index: int
) -> str:
    return (
        f'gene_id "{strip_version(names.gene)}"; transcript_id "{transcript_id}"; '
        f'gene_name "{names.symbol}"; gene_source "ensembl_havana"; gene_biotype '
        f'"protein_coding"; transcript_name "{names.symbol}-{isoform_index}"; transcript_source '
        f'"havana"; transcript_biotype "protein_coding"; protein_id "{protein_id}"; '
        'tag "basic"; tag "gencode_primary"; transcript_support_level "1";'
    )


def write_release(directory: Path, fasta: pysam.FastaFile) -> None:
    """Write the GTF, cDNA and protein files in the directory layout of Ensembl's FTP site."""
    used_ids: set[str] = set()  # two genes of the embedded GRCh37 model share a transcript id
    reference, rng, id_number = Reference(), random.Random(0), 10**10
    prefix = "Homo_sapiens.GRCh37.75"
    paths = [
        directory / f"gtf/homo_sapiens/{prefix}.gtf.gz",
        directory / f"fasta/homo_sapiens/cdna/{prefix}.cdna.all.fa.gz",
        directory / f"fasta/homo_sapiens/pep/{prefix}.pep.all.fa.gz",
    ]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    gtf_file, cdna_file, protein_file = (igzip.open(path, "wt", compresslevel=1) for path in paths)
    with gtf_file, cdna_file, protein_file:
        for transcript_index, contig, strand, embedded_exons in iterate_transcripts(reference):
            names = reference.transcripts.get_names(transcript_index)
            strand_symbol = "+" if strand > 0 else "-"
            for isoform_index in range(CODING_COUNT + NONCODING_COUNT):
                id_number += 1
                transcript_id, protein_id = f"ENST{id_number}", f"ENSP{id_number}"
                is_coding = isoform_index < CODING_COUNT
                if isoform_index == 0:
                    exons = embedded_exons
                    if strip_version(names.transcript) not in used_ids:
                        transcript_id = strip_version(names.transcript)
                        used_ids.add(transcript_id)
                else:
                    exons = (
                        generate_isoform(embedded_exons, rng) if is_coding else embedded_exons[:5]
                    )
                sequences = (fasta.fetch(f"chr{contig}", *exon) for exon in exons)
                cdna = "".join(sequences if strand > 0 else map(reverse_complement, sequences))
                features = [("transcript", (min(exons)[0], max(exons)[1]))]
                features += [("exon", exon) for exon in exons]
                if isoform_index < CODING_COUNT + 3:
                    padding = "" if is_coding else "A" * 3000
                    cdna_file.write(f">{transcript_id} cdna\n{cdna}{padding}\n")
                if is_coding:
                    protein = translate(cdna[: len(cdna) // 3 * 3], to_stop=True)
                    protein_file.write(f">{protein_id} pep\n{protein}\n")
                    cds = truncate_exons(exons, strand, 3 * len(protein))
                    features += [("CDS", interval) for interval in cds]
                attributes = format_gtf_attributes(names, transcript_id, protein_id, isoform_index)
                gtf_file.writelines(
                    f"{contig}\tx\t{feature_type}\t{start + 1}\t{end}\t.\t{strand_symbol}\t0\t"
                    f"{attributes}\n"
                    for feature_type, (start, end) in features
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "directory", type=Path, help="the input directory of speed.py --assembly GRCh37"
    )
    directory = parser.parse_args().directory.resolve()
    if not (directory / "pub").exists():
        fasta = pysam.FastaFile(str(directory / "genome.fa"))
        write_release(directory / "pub" / "release-75", fasta)
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=directory)
    )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for name in ("full", "pyensembl"):
        shutil.rmtree(directory / name, ignore_errors=True)
    environ["PYENSEMBL_CACHE_DIR"] = str(directory)
    url = f"http://127.0.0.1:{server.server_port}"
    jobs = {
        "build": f"reference build --ensembl-release 75 --ensembl-server {url} -o full",
        "annotate an exome with it": "annotate exome.vcf.gz --reference full -o out.vcf.gz",
    }
    for label, arguments in jobs.items():
        result = measure_command([MISLENS, *arguments.split()], directory / "out.vcf.gz")
        print(f"{label}: {result.seconds:.1f} s, {result.peak_megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
