"""Read FASTA files sequentially."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from mislens.io.text import read_lines


def read_fasta_records(path: Path) -> Iterator[tuple[int, str, str]]:
    """Yield each record's 1-based line number, identifier and sequence, in its original case."""
    header: tuple[int, str] | None = None
    sequence_lines: list[str] = []
    # The sentinel ">" flushes the last record.
    for line_number, line in enumerate(chain(read_lines(path), ">"), 1):
        if line.startswith(">"):
            if header:
                yield *header, "".join("".join(sequence_lines).split())
            identifier = "".join(line[1:].split(maxsplit=1)[:1])
            header, sequence_lines = (line_number, identifier), []
        elif not line.startswith(("#", ";")):
            sequence_lines.append(line)


def read_fasta(path: Path) -> Iterator[tuple[str, str]]:
    """Yield each record's identifier and upper-case sequence."""
    return ((name, sequence.upper()) for _, name, sequence in read_fasta_records(path))
