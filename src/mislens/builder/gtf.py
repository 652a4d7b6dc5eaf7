"""Extraction of coding transcripts from a GTF file, through pyensembl."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from mislens.biology import genome
from mislens.errors import InputError
from mislens.io.text import read_lines

type Span = tuple[int, int]  # start and end, 1-based and inclusive as in GTF

_FEATURES = {"transcript", "exon", "CDS", "stop_codon"}
# Ensembl and GENCODE name the biotype differently, and release 75 has it in the source column.
_BIOTYPE_COLUMNS = ("transcript_biotype", "transcript_type", "source")
_COLUMNS = {"seqname", "feature", "start", "end", "strand", "frame", "gene_name", "tag"}
_COLUMNS |= {*_BIOTYPE_COLUMNS} | {
    f"{kind}_{field}" for kind in ("gene", "transcript", "protein") for field in ("id", "version")
}


class GtfTranscript(NamedTuple):
    """A transcript's GTF features. Ids include their versions, and spans are unsorted."""

    id: str
    gene_id: str
    symbol: str
    protein_id: str
    biotype: str
    tags: frozenset[str]
    chromosome: int
    strand: int
    exon_spans: list[Span]
    cds_spans: list[Span]
    stop_spans: list[Span]
    phase: int  # the number of CDS bases before the first whole codon


def read_gtf_transcripts(path: Path, scratch_directory: Path) -> Iterator[GtfTranscript]:
    """Yield the coding transcripts on chromosomes, sorted by chromosome name and CDS start.

    pyensembl needs several times a file's size in memory, so it parses one chromosome at a time.
    """
    from pyensembl import Database  # slow to import, and custom proteins have no GTF

    with tempfile.TemporaryDirectory(dir=scratch_directory) as directory:
        for name in sorted(_split_by_chromosome(path, Path(directory))):
            chromosome_path = Path(directory, f"{name}.gtf")
            with Database(chromosome_path, None, None, _COLUMNS, _FEATURES) as database:
                try:
                    database.create()
                except ValueError as error:  # for a repeated transcript_id, for example
                    cause = f"pyensembl rejects the rows of chromosome {name}: {error}"
                    raise InputError(path, cause) from None
                yield from _query_transcripts(database, genome.CHROMOSOMES.index(name))
            chromosome_path.unlink()


def _split_by_chromosome(path: Path, directory: Path) -> set[str]:
    """Write the rows of _FEATURES to one file per chromosome. Return the names that have a CDS."""
    file_by_name: dict[str, TextIO] = {}
    coding_names = set()
    with ExitStack() as stack:
        for line_number, line in enumerate(read_lines(path), 1):
            if line.startswith("#") or not line.strip():
                continue
            fields = line.split("\t")
            if len(fields) < 9 or not (fields[3].isdecimal() and fields[4].isdecimal()):
                cause = "expected nine tab-separated GTF columns, with an integer start and end"
                raise InputError(path, cause, line_number)
            chromosome, feature = genome.identify_contig(fields[0]).chromosome, fields[2]
            if feature not in _FEATURES or chromosome == genome.OTHER_CONTIG:
                continue
            name = genome.CHROMOSOMES[chromosome]
            if feature == "CDS":
                if "transcript_id " not in line or "gene_id " not in line:
                    cause = "this CDS has no transcript_id or no gene_id"
                    raise InputError(path, cause, line_number)
                coding_names.add(name)
            if name not in file_by_name:
                file_by_name[name] = stack.enter_context((directory / f"{name}.gtf").open("w"))
            file_by_name[name].write(line)
    return coding_names


def _query_transcripts(database: Any, chromosome: int) -> Iterator[GtfTranscript]:
    spans_by_id: dict[str, dict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))
    for feature in ("exon", "CDS", "stop_codon"):
        if database.columns(feature):
            query = f"SELECT transcript_id, start, end FROM {feature}"
            for transcript_id, start, end in database.run_sql_query(query):
                spans_by_id[transcript_id][feature].append((start, end))
    # In SQLite, the other columns come from the row that has the minimum: the 5' CDS feature.
    cds_rows = _query_rows(database, "CDS", "MIN(IIF(strand = '+', start, -end))")
    transcript_rows = _query_rows(database, "transcript", "MIN(start)")
    for transcript_id in sorted(cds_rows, key=lambda key: (min(spans_by_id[key]["CDS"])[0], key)):
        row = defaultdict(str, cds_rows[transcript_id])
        # Some files have the symbol, biotype and tags only on the transcript feature.
        for column, value in transcript_rows.get(transcript_id, {}).items():
            if column in ("gene_name", "tag", *_BIOTYPE_COLUMNS):
                row[column] = value
        yield GtfTranscript(
            id=_get_versioned_id(row, "transcript"),
            gene_id=_get_versioned_id(row, "gene"),
            symbol=row["gene_name"],
            protein_id=_get_versioned_id(row, "protein"),
            biotype=next((row[column] for column in _BIOTYPE_COLUMNS if row[column]), ""),
            tags=frozenset(row["tag"].split(",")),
            chromosome=chromosome,
            strand=1 if row["strand"] == "+" else -1,
            exon_spans=spans_by_id[transcript_id]["exon"],
            cds_spans=spans_by_id[transcript_id]["CDS"],
            stop_spans=spans_by_id[transcript_id]["stop_codon"],
            phase={"1": 1, "2": 2}.get(row["frame"], 0),
        )


def _query_rows(database: Any, feature: str, aggregate: str) -> dict[str, dict[str, str]]:
    """Return the nonempty columns of the `feature` row that `aggregate` picks per transcript."""
    columns = sorted(database.columns(feature))
    if "transcript_id" not in columns:
        return {}
    query = f"SELECT {', '.join(columns)}, {aggregate} FROM {feature} GROUP BY transcript_id"
    rows = (
        {column: str(value) for column, value in zip(columns, values, strict=False) if value}
        for values in database.run_sql_query(query)
    )
    return {row.get("transcript_id", ""): row for row in rows}


def _get_versioned_id(row: dict[str, str], kind: str) -> str:
    identifier, version = row[f"{kind}_id"], row[f"{kind}_version"]
    return f"{identifier}.{version}" if version and "." not in identifier else identifier
