"""Converting one change token to queries, given the name that it refers to."""

import re

from mislens.biology import genome
from mislens.biology.residues import BY_NAME
from mislens.queries.query_types import (
    INVERSION,
    CodingQuery,
    Diagnostic,
    GenomicQuery,
    NonSubstitutionQuery,
    ProteinQuery,
    SimpleQuery,
)
from mislens.queries.tokens import BASE
from mislens.variants.flags import Flag

MAX_CHANGE_LENGTH = 1000
_EXAMPLES = "BRAF:V600E, P04637 R 175 H, NM_004333.6:c.1799T>A or 7:140753336:A:T"
UNREADABLE = Diagnostic(Flag.UNREADABLE, f"this is not a variant in a form such as {_EXAMPLES}")

_ALT_SEPARATOR_PATTERN = re.compile(r"[,;/\t]")
_ALLELE_PATTERN = re.compile(rf"{BASE}*|[*.-]|<.*>")
# SPDI is SEQUENCE:POSITION:DELETED:INSERTED, with a RefSeq accession and a 0-based position.
_SPDI_SEQUENCE_PATTERN = re.compile(r"[NX][CGMPR]_[\d.]+|LRG_\w+")


def is_contig(name: str) -> bool:
    return genome.identify_contig(name).chromosome != genome.OTHER_CONTIG


def parse_protein_change(name: str, match: re.Match[str]) -> list[SimpleQuery]:
    """Return a query for each ALT of a PROTEIN_CHANGE token."""
    position, ref = int(match["first"]), BY_NAME[match["ref"]]
    if not (inserted := match["inserted"]):
        return [
            ProteinQuery(name, position, ref, BY_NAME.get(alt, ref)) for alt in _split_alts(match)
        ]
    # GLUARG is two residues after VAL600, and six after V600.
    codes = re.findall(r"\*|.{1,3}", inserted) if len(match["ref"]) == 3 else list(inserted)
    length = int(match["last"] or position) - position + 1
    if not BY_NAME.keys() >= set(codes) or (match["last"] and length < 2):
        return [UNREADABLE]
    if length != len(codes):
        return [NonSubstitutionQuery(name)]
    if match["last"]:
        ref += "X" * (length - 2) + BY_NAME[match["last_ref"]]
    return [ProteinQuery(name, position, ref, "".join(map(BY_NAME.__getitem__, codes)))]


def parse_nucleotide_change(name: str, match: re.Match[str]) -> list[SimpleQuery]:
    """Return a query for each ALT of a NUCLEOTIDE_CHANGE token."""
    create_query = CodingQuery if match["level"] in "CR" else _create_genomic_query
    if match["old_position"]:
        return [create_query(name, int(match["old_position"]), match["old_ref"], match["old_alt"])]
    position = _parse_position(match["first"])
    stated_ref = match["ref"] or match["deleted"] or match["inverted"] or ""
    if match["last"]:
        length = _parse_position(match["last"]) - position + 1
    else:
        length = len(match["ref"] or "N")
    if length < 1 or (match["inversion"] and length == 1):
        return [Diagnostic(Flag.CONFLICTING_INPUT, "the range doesn't end after its start")]
    stated_length = int(stated_ref) if stated_ref.isdecimal() else len(stated_ref) or length
    if stated_length != length:
        message = f"the range has length {length:,}, but its bases have length {stated_length:,}"
        return [Diagnostic(Flag.CONFLICTING_INPUT, message)]
    if length > MAX_CHANGE_LENGTH:
        return [create_query(name, position, "N", "")]
    ref = stated_ref.replace("U", "T") if stated_ref.isalpha() else "N" * length
    if match["inversion"]:
        return [create_query(name, position, ref, INVERSION)]
    alts = [match["inserted"]] if match["inserted"] else _split_alts(match)
    return [create_query(name, position, ref, alt.replace("U", "T")) for alt in alts]


def parse_positional_change(name: str, match: re.Match[str]) -> list[SimpleQuery]:
    """Return a query for each ALT of a POSITIONAL_CHANGE token."""
    position, ref, alts = _parse_position(match["first"]), match["ref"], _split_alts(match)
    is_spdi = (
        _SPDI_SEQUENCE_PATTERN.fullmatch(name)
        and match.string.endswith(f"{name}:", 0, match.start())
        and match[0] == f"{match['first']}:{ref}:{match['alts']}"
    )
    if is_spdi:
        position += 1
        ref = "N" * int(ref) if ref.isdecimal() else ref
    if is_contig(name):
        if not all(map(_ALLELE_PATTERN.fullmatch, (ref, *alts))) or "U" in ref + match["alts"]:
            return (
                [UNREADABLE]
                if "<" not in match["alts"]
                else [GenomicQuery(name, position, "N", "")]
            )
        if not is_spdi and "" in (ref, *alts):
            return [UNREADABLE]
        if match["last"] and ref.isalpha() and int(match["last"]) != position + len(ref) - 1:
            message = f"the 1-based range {position}-{match['last']} doesn't have REF's length"
            return [Diagnostic(Flag.CONFLICTING_INPUT, message)]
        return [_create_genomic_query(name, position, ref, alt) for alt in alts]
    if is_spdi and name[1:3] != "P_":
        message = f"SPDI is read on a chromosome or a protein, not on {name}; give the c. name"
        return [Diagnostic(Flag.UNREADABLE, message)]
    if match["last"] or not BY_NAME.keys() >= {ref, *alts}:
        return [UNREADABLE]
    if ">" in match["operator"] and {ref, *alts} <= set("ACGT"):
        message = "this may be a change of bases or of residues; write it with c. or p."
        return [Diagnostic(Flag.UNREADABLE, message)]
    return [ProteinQuery(name, position, BY_NAME[ref], BY_NAME[alt]) for alt in alts]


def parse_other_change(name: str, match: re.Match[str]) -> list[SimpleQuery]:
    """Return the query of an OTHER_CHANGE token."""
    if match["level"] in ("G", "M") and match["first"]:
        return [_create_genomic_query(name, int(match["first"]), "N", "")]
    return [NonSubstitutionQuery(name)]


def _create_genomic_query(contig: str, position: int, ref: str, alt: str) -> SimpleQuery:
    """Create a query whose `alt` is "" if either allele is symbolic or empty."""
    if not contig or position > genome.MAX_POSITION - MAX_CHANGE_LENGTH:
        return UNREADABLE
    if not is_contig(contig):
        message = f"{contig} is not a chromosome; give a position on one, or the c. name"
        return Diagnostic(Flag.UNKNOWN_NAME, message)
    if ref.isalpha() and alt.isalpha():
        return GenomicQuery(contig, position, ref, alt)
    return GenomicQuery(contig, position, "N", "")


def _parse_position(text: str) -> int:
    return int(text.replace(",", ""))


def _split_alts(match: re.Match[str]) -> list[str]:
    return _ALT_SEPARATOR_PATTERN.split(match["alts"])
