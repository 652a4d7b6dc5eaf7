"""The lexical grammar of written variants. Every pattern matches uppercase text."""

import re
from collections.abc import Iterable, Iterator
from enum import IntEnum, auto
from functools import cache
from typing import NamedTuple

from mislens.biology.genome import ALIASES
from mislens.biology.residues import THREE_LETTERS


class TokenType(IntEnum):
    ASSEMBLY = auto()
    RSID = auto()
    NUCLEOTIDE_CHANGE = auto()
    PROTEIN_CHANGE = auto()
    POSITIONAL_CHANGE = auto()  # position, REF, ALT: bases after a contig, otherwise residues
    OTHER_CHANGE = auto()  # any change that is not a substitution within coding bases
    IGNORED = auto()
    NAME = auto()
    INVALID = auto()


class Token(NamedTuple):
    type: TokenType
    match: re.Match[str]
    starts_cell: bool  # follows a tab, comma, semicolon, slash or plus sign
    is_parenthesized: bool


_THREE_LETTERS = "|".join(THREE_LETTERS.values()).upper()
_RESIDUE = rf"(?:{_THREE_LETTERS}|[AC-IK-NP-Y*])"
BASE = "[ACGTURYSWKMBDHVN]"
_BASES = BASE + "{1,1000}"
_POSITION = r"\d{1,3}(?:,\d{3}){1,3}|\d{1,10}"
_GAP = r"[\s:,;_-]{0,20}"
_END = r"(?![\w*=?>]|\.\w|[:+-](?![CP]\.))"
_ALLELE = r"(?:[A-Z]{1,1000}|[*=.-]|<[\w:*]+>)"
_ASSEMBLY = "|".join(ALIASES).upper()

_NUCLEOTIDE_CHANGE = rf"""
    (?P<level>[CGMR])\.\ ?\[?(?:
        (?P<old_ref>[ACGT])(?P<old_position>\d{{1,10}})(?P<old_alt>[ACGT])
      | (?P<first>{_POSITION})(?:_(?P<last>{_POSITION}))?[ :]?(?:
            DEL(?P<deleted>{_BASES}?|\d{{1,4}})?INS(?P<inserted>{_BASES})
          | (?P<inversion>INV)(?P<inverted>{_BASES}|\d{{1,4}})?
          | (?P<ref>{_BASES})\ ?(?:-?>|[:/])\ ?(?P<alts>{_BASES}(?:[,/][ACGT]+)*)
        )
    )\]?{_END}
"""
# The prefix is lazy, so that P72R is a proline.
_PROTEIN_CHANGE = rf"""
    (?P<prefix>P\.\ ?[(\[]{{0,2}}|P(?={_RESIDUE}\d))??
    (?P<ref>{_RESIDUE}){_GAP}(?P<first>\d{{1,9}})(?:
        (?:_(?P<last_ref>{_RESIDUE})(?P<last>\d{{1,9}}))?DELINS(?P<inserted>[A-Z*]{{1,900}})
      | {_GAP}(?P<alts>(?:{_RESIDUE}|=|%3D)(?:/{_RESIDUE})*)
    ){_END}(?!\):)
"""
# VCF has an ID after the position, and ANNOVAR and VEP have an end position.
_POSITIONAL_CHANGE = rf"""
    (?P<first>{_POSITION})(?:[\s:,;_-]+(?:(?P<last>\d{{1,10}})|\.|RS\d+))?
    (?:[\s:,;_-]+?|(?<=\d{{3}})(?=[ACGTN]+[\s:/>])|(?=[ACGTN]+>))
    (?P<ref>{_ALLELE}|(?<=:)\d{{0,4}}(?=:))(?P<operator>\ ?-?>\ ?|[\s:,;/_-]+?)
    (?P<alts>(?:{_ALLELE}|(?<=:)(?=\s|$))(?:[,;/\t](?:[ACGT]+|\*|<[\w:*]+>))*){_END}
"""
_OTHER_CHANGE = rf"""
    (?:
        (?P<level>[CGMNR])\.(?P<first>\d{{1,10}})?[\d_*()?+-]*(?<=[\d)?])(?:
            {BASE}?=|(?:DEL|DUP|INS|INV|CON)[\w()]*|{BASE}*\[\d+\]
        )
      | (?P<noncoding>N\.[\d*+-]+|C\.(?:[*-]\d+(?:[+-]\d+)?|\d+[+-]\d+))\ ?[ACGT]\ ?>\ ?[ACGT]
      | P\.\(?[=0]
      | (?:P\.\(?)?[A-Z*]{{0,4}}\d[\w+]{{0,40}}?(?:DEL|DUP|INS|FS|EXT)[\w*?>-]*
    ){_END}
"""
_PATTERN_TEXTS = {
    TokenType.ASSEMBLY: rf"(?P<assembly>{_ASSEMBLY})(?:\.P\d+)?(?![A-Z\d])",
    # RS1 is a gene.
    TokenType.RSID: rf"RS\d{{2,12}}{_END}",
    TokenType.NUCLEOTIDE_CHANGE: _NUCLEOTIDE_CHANGE,
    TokenType.PROTEIN_CHANGE: _PROTEIN_CHANGE,
    TokenType.POSITIONAL_CHANGE: _POSITIONAL_CHANGE,
    TokenType.OTHER_CHANGE: _OTHER_CHANGE,
    TokenType.IGNORED: r"EXON\ ?\d+(?!\w)|P\.\(?(?:MET1|M1)?\?",
    TokenType.NAME: r"HGNC:\d+|(?![CGMNPR]\.)[A-Z0-9][\w.@|-]{0,199}(?![\w.@|-])",
    TokenType.INVALID: r"[^\t,;]+",
}
_SEPARATOR_PATTERN = re.compile(r"[\s:,;/+&()\[\]_-]*")
_CELL_SEPARATORS = frozenset("\t,;/+&")
_CHANGE_TYPES = (
    TokenType.NUCLEOTIDE_CHANGE,
    TokenType.PROTEIN_CHANGE,
    TokenType.POSITIONAL_CHANGE,
    TokenType.OTHER_CHANGE,
)
_ALL_TYPES = list(TokenType)
_LEADING_TYPES = [
    TokenType.ASSEMBLY,
    TokenType.RSID,
    TokenType.NUCLEOTIDE_CHANGE,
    TokenType.NAME,
    TokenType.INVALID,
]
_PREFIX_PATTERN = re.compile(r"[CGMNPR]\.")

# One character for one, so that offsets in the normalized text are offsets in the original.
_NORMALIZATION = str.maketrans(
    "abcdefghijklmnopqrstuvwxyz\u2010\u2011\u2013\u2014\u2212\u2192\uff1e\uff1a"
    "\xa0\u2009\u202f\u200b\ufeff\r\n",
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ----->>:       ",
)


def iterate_tokens(text: str) -> Iterator[Token]:
    """Split `text` into tokens. An INVALID token extends to the end of its cell."""
    text = text.translate(_NORMALIZATION)
    offset = depth = 0
    has_name = has_change = False
    while True:
        separator = _SEPARATOR_PATTERN.match(text, offset)[0]  # type: ignore[index]
        if (offset := offset + len(separator)) == len(text):
            return
        depth = max(depth + separator.count("(") - separator.count(")"), 0)
        # Symbols such as C1R and S100P look like changes, so a change needs a name before it.
        may_be_change = (
            has_change or (has_name and not depth) or _PREFIX_PATTERN.match(text, offset)
        )
        token_type, match = _match_token(
            text, offset, _ALL_TYPES if may_be_change else _LEADING_TYPES
        )
        if token_type is TokenType.NAME:
            match = _cut_attached_change(match)
        yield Token(token_type, match, not _CELL_SEPARATORS.isdisjoint(separator), depth > 0)
        has_name |= token_type is TokenType.NAME
        has_change |= token_type in _CHANGE_TYPES
        depth += match[0].count("(") - match[0].count(")")
        offset = match.end()


@cache
def _compile_pattern(token_type: TokenType) -> re.Pattern[str]:
    """Compile on first use, which the common forms never reach."""
    return re.compile(_PATTERN_TEXTS[token_type], re.VERBOSE | re.ASCII)


def _match_token(
    text: str, offset: int, token_types: Iterable[TokenType]
) -> tuple[TokenType, re.Match[str]]:
    for token_type in token_types:
        if match := _compile_pattern(token_type).match(text, offset):
            return token_type, match
    raise AssertionError("INVALID matches any character that is not a separator")


def _cut_attached_change(name: re.Match[str]) -> re.Match[str]:
    """End the `name` before a change that "_" or "-" joins to it, as in BRAF_V600E."""
    text, start = name.string, name.start()
    for joiner in re.finditer("[_-]", name[0]):
        end = start + joiner.start()
        # The digits of an accession such as NC_000007 are not a position.
        if re.fullmatch(r"[NX][CGMPR]|LRG", text[start:end]):
            continue
        if any(_compile_pattern(token_type).match(text, end + 1) for token_type in _CHANGE_TYPES):
            return _compile_pattern(TokenType.NAME).match(text, start, end) or name
    return name
