"""The variants that ClinVar's embedded list and humsavar give for a dbSNP id."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from mislens.known.store import open_known_store


class RsidAllele(NamedTuple):
    """An allele on GRCh38, as in VCF."""

    contig: str
    position: int
    ref: str
    alt: str


class RsidChange(NamedTuple):
    """A change at a 1-based Swiss-Prot position, with one-letter residues."""

    accession: str
    position: int
    ref: str
    alt: str


class RsidVariants(NamedTuple):
    """An rsID names a site, so it may have several variants, and more than are listed here."""

    alleles: list[RsidAllele]
    changes: list[RsidChange]


def find_rsid(rsid: str) -> RsidVariants:
    """Look up an id such as "rs113488022". Both lists are empty if it is unknown."""
    number = rsid.lower().removeprefix("rs")
    return RsidVariants(
        [RsidAllele(*row) for row in _find_rows("rsid_alleles", number)],
        [RsidChange(*row) for row in _find_rows("rsid_changes", number)],
    )


def _find_rows(table_name: str, number: str) -> Iterator[tuple[str, int, str, str]]:
    lines = _load_sorted_lines(table_name)
    # "\n" follows "\t" in ASCII.
    for line in lines[bisect_left(lines, f"{number}\t") : bisect_left(lines, f"{number}\n")]:
        _, sequence_name, position, ref, alt = line.split("\t")
        yield sequence_name, int(position), ref, alt


@cache
def _load_sorted_lines(table_name: str) -> list[str]:
    return open_known_store().read_table_lines(table_name)
