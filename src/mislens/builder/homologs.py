"""Homolog search with DIAMOND."""

import hashlib
import re
import shutil
import subprocess
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path

import numpy as np

from mislens.arrays import ByteArray
from mislens.biology.residues import UNKNOWN, encode_residues
from mislens.builder.weighting import encode_alignment, pack_alignment
from mislens.errors import InputError, MislensError
from mislens.io.text import read_lines
from mislens.reference.columns import HOMOLOGS, PackedColumns
from mislens.reference.store import compute_sha256

MAX_HOMOLOG_COUNT = 500
_SEARCH_OPTIONS = f"--very-sensitive -k {MAX_HOMOLOG_COUNT} -e 1e-3 --masking 0 -c1"
_OUTPUT_OPTIONS = "--outfmt 6 qseqid sseqid qstart cigar sseq"
_CLOSE_IDENTITY_THRESHOLD = 0.5


def compute_homolog_columns(
    database: Path,
    accessions_by_protein: Mapping[str, set[str]],
    work_directory: Path,
    threads: int,
) -> dict[str, PackedColumns]:
    """Search `database` for each protein sequence, excluding hits to its own accessions."""
    protein_by_digest = {
        hashlib.md5(protein.encode()).hexdigest(): protein for protein in accessions_by_protein
    }
    hits_path = _run_diamond(protein_by_digest, database, work_directory, threads)
    columns = {}
    for digest, hits in groupby(map(str.split, read_lines(hits_path)), key=lambda hit: hit[0]):
        protein = protein_by_digest[digest]
        rows = [
            _project_hit(len(protein), int(query_start), cigar, target_sequence)
            for _, target_name, query_start, cigar, target_sequence in hits
            if accessions_by_protein[protein].isdisjoint(target_name.split("|"))
        ]
        columns[protein] = pack_homologs(protein, encode_alignment(rows, len(protein)))
    return columns


def pack_homologs(protein: str, alignment: ByteArray) -> PackedColumns:
    """Pack an alignment of shape (homolog, residue). The close homologs are its near group."""
    query, aligned_mask = encode_residues(protein), alignment != UNKNOWN
    identical_count = ((alignment == query) & aligned_mask).sum(axis=1)
    close_mask = identical_count > _CLOSE_IDENTITY_THRESHOLD * aligned_mask.sum(axis=1)
    return pack_alignment(HOMOLOGS, query, alignment, np.asarray(close_mask))


def _run_diamond(
    protein_by_name: dict[str, str], database: Path, work_directory: Path, threads: int
) -> Path:
    """Return the path of the hit table, which is cached by options, database and queries."""
    fasta = "".join(f">{name}\n{protein}\n" for name, protein in sorted(protein_by_name.items()))
    key = hashlib.sha256((_SEARCH_OPTIONS + compute_sha256(database) + fasta).encode()).hexdigest()
    hits_path = work_directory / f"homologs-{key[:16]}.tsv"
    if hits_path.exists():
        return hits_path
    if not shutil.which("diamond"):
        raise MislensError("the homolog search needs DIAMOND, and `diamond` is not on PATH")
    query_path, partial_path = work_directory / "queries.fa", work_directory / "homologs.partial"
    query_path.write_text(fasta)
    search_options = f"{_SEARCH_OPTIONS} {_OUTPUT_OPTIONS}".split()
    common_options = ["-d", work_directory / "homologs.dmnd", "--threads", threads]
    for arguments in (
        ["makedb", "--in", database],
        ["blastp", "-q", query_path, "-o", partial_path, *search_options],
    ):
        command = ["diamond", *map(str, [*arguments, *common_options])]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            last_line = result.stderr.strip().rpartition("\n")[2]
            cause = f"DIAMOND failed with status {result.returncode} ({last_line})"
            raise InputError(database, cause)
    return partial_path.rename(hits_path)


def _project_hit(query_length: int, query_start: int, cigar: str, target_sequence: str) -> str:
    """Return a hit as a gapped row in query coordinates. `query_start` is 1-based.

    In DIAMOND's CIGAR, I consumes only the query and D only the target.
    """
    segments, target_offset = ["-" * (query_start - 1)], 0
    for digits, operation in re.findall(r"(\d+)([MID])", cigar):
        length = int(digits)
        if operation == "I":
            segments.append("-" * length)
            continue
        if operation == "M":
            segments.append(target_sequence[target_offset : target_offset + length])
        target_offset += length
    return "".join(segments).ljust(query_length, "-")
