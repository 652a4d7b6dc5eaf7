"""A fast parser for the forms of nearly every long list. It gives what the tokens would give."""

import re

from mislens.biology.residues import BY_NAME
from mislens.queries.query_types import (
    CodingQuery,
    CompoundQuery,
    GenomicQuery,
    ProteinQuery,
    Query,
)

# A symbol or an id, but not an rsID or an assembly.
_SYMBOL = r"(?!RS\d\d|HG\d|GRCH|B3|HS37)[A-Z][A-Z\d]{1,20}+"
_NAME = rf"({_SYMBOL}(?:_\d{{6,9}})?(?:\.\d{{1,2}})?)"
_RESIDUE = "([A-Z]{3}|[A-Z])"
_PROTEIN_PATTERN = re.compile(
    rf"{_NAME}[: \t,](?:P\.(\()?)?{_RESIDUE}[ \t,]?(\d{{1,9}})[ \t,]?{_RESIDUE}(?(2)\))", re.ASCII
)
_CODING_PATTERN = re.compile(
    rf"{_NAME}(?:\((?!LOC\d|ENS)({_SYMBOL})\))?[: \t]C\.(\d{{1,9}})([ACGT])>([ACGT])"
    rf"(?: \(P\.{_RESIDUE}(\d{{1,9}}){_RESIDUE}\))?",
    re.ASCII,
)
_GENOMIC_PATTERN = re.compile(
    r"((?:CHR)?(?:1\d|2[012]|[1-9XY])|NC_0000(?:0[1-9]|1\d|2[0-4])\.\d\d?(?=:G|\s))"
    r"(?::G\.(?=\d+[ACGT]>)|[-:_ \t,])(\d{3,9})[-:_ \t,]?([ACGT])(?:[: \t>]|(?<=\D.)[-_,])([ACGT])",
    re.ASCII,
)


def parse_common_form(text: str) -> Query | None:
    """Parse a plain substitution, or one of ClinVar's names. Return None for any other text."""
    if not text.isascii():
        return None
    text = text.upper()
    if match := _GENOMIC_PATTERN.fullmatch(text):
        contig, position, ref, alt = match.groups()
        return GenomicQuery(contig, int(position), ref, alt)
    if ">" in text:
        return _parse_coding_form(text)
    if match := _PROTEIN_PATTERN.fullmatch(text):
        name, _, ref, position, alt = match.groups()
        if ref in BY_NAME and alt in BY_NAME:
            return ProteinQuery(name, int(position), BY_NAME[ref], BY_NAME[alt])
    return None


def _parse_coding_form(text: str) -> Query | None:
    if not (match := _CODING_PATTERN.fullmatch(text)):
        return None
    name, symbol, position, ref, alt, ref_name, residue_position, alt_name = match.groups()
    if symbol and not name.startswith(("NM_", "ENST0")):
        return None
    query, names = CodingQuery(name, int(position), ref, alt), (symbol,) if symbol else ()
    if not residue_position:
        return CompoundQuery(query, (), names) if symbol else query
    if ref_name not in BY_NAME or alt_name not in BY_NAME:
        return None
    other = ProteinQuery("", int(residue_position), BY_NAME[ref_name], BY_NAME[alt_name])
    return CompoundQuery(query, (other,), names)
