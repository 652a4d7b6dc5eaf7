"""What the parser makes of a written variant, before any lookup in the reference."""

from typing import NamedTuple

from mislens.variants.flags import Flag

UNKNOWN_TRANSCRIPT = -1
INVERSION = "inv"  # the `alt` of a change that reverse-complements its REF


class ProteinQuery(NamedTuple):
    """A change from a 1-based protein position on, in one-letter codes. X is an unstated REF."""

    name: str
    position: int
    ref: str
    alt: str


class CodingQuery(NamedTuple):
    """A change from a 1-based CDS position on, in IUPAC codes. N is an unstated REF base."""

    name: str
    position: int
    ref: str
    alt: str


class GenomicQuery(NamedTuple):
    """An allele as in VCF: 1-based, on the forward strand. N is an unstated REF base."""

    contig: str
    position: int
    ref: str
    alt: str


class RsidQuery(NamedTuple):
    rsid: str


class NonSubstitutionQuery(NamedTuple):
    """An indel or a noncoding change of the named gene, transcript or protein."""

    name: str


class Diagnostic(NamedTuple):
    """Why a variant has no score, or no class. `transcript_index` is one of its gene's."""

    flag: Flag
    message: str
    transcript_index: int = UNKNOWN_TRANSCRIPT


type SimpleQuery = (
    ProteinQuery | CodingQuery | GenomicQuery | RsidQuery | NonSubstitutionQuery | Diagnostic
)


class CompoundQuery(NamedTuple):
    """One variant, with further statements about it that must agree with `primary`."""

    primary: SimpleQuery
    # Other descriptions of the change. One with the name "" is in the numbering of `primary`.
    others: tuple[SimpleQuery, ...] = ()
    names: tuple[str, ...] = ()  # of its gene, of a transcript of that gene, or of its contig
    optional_names: tuple[str, ...] = ()  # likewise, but ignored if they are unknown
    assembly: str = ""


class QueryList(NamedTuple):
    """Several variants in one text. `labels` has a short notation for each."""

    queries: tuple[SimpleQuery | CompoundQuery, ...]
    labels: tuple[str, ...]


type Query = SimpleQuery | CompoundQuery | QueryList
