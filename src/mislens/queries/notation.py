"""Parsing a written variant completely: its names, its changes and its assembly."""

import re
from dataclasses import dataclass, field

from mislens.biology import genome
from mislens.queries import change_parser
from mislens.queries.change_parser import UNREADABLE, is_contig
from mislens.queries.common_forms import parse_common_form
from mislens.queries.query_types import (
    CodingQuery,
    CompoundQuery,
    Diagnostic,
    GenomicQuery,
    ProteinQuery,
    Query,
    QueryList,
    RsidQuery,
    SimpleQuery,
)
from mislens.queries.tokens import Token, TokenType, iterate_tokens
from mislens.variants.flags import Flag

__all__ = [
    "CodingQuery",
    "Diagnostic",
    "GenomicQuery",
    "ProteinQuery",
    "Query",
    "parse_line",
    "parse_variant",
]

MAX_VARIANT_LENGTH = 1000
_MAX_LINE_LENGTH = 100_000
_MAX_TOKEN_COUNT = 1000
_TOO_MANY_TOKENS = Diagnostic(
    Flag.UNREADABLE, f"a line can't have more than {_MAX_TOKEN_COUNT:,} words"
)
_TOO_LONG = Diagnostic(
    Flag.UNREADABLE, f"a variant can't be longer than {MAX_VARIANT_LENGTH:,} characters"
)

_TRANSCRIPT_ID = r"ENST\d.*|[NX][MR]_\d.*|LRG_\d+T\d+"
_PROTEIN_ID = r"ENSP\d.*|[NXY]P_\d.*|LRG_\d+P\d+"
_ACCESSION = r"(?:[OPQ]\d[A-Z\d]{3}\d|[A-NR-Z]\d(?:[A-Z][A-Z\d]{2}\d){1,2})(?:[-.]\d+)?"
_REGION_ID = r"N[CGTW]_\d.*|LRG_\d+"
_NAME_TYPE_PATTERN = re.compile(
    f"(?P<transcript>{_TRANSCRIPT_ID})|(?P<protein>{_PROTEIN_ID})|(?P<accession>{_ACCESSION})"
    rf"|(?P<region>{_REGION_ID})|(?P<gene_id>LOC\d+|ENSG\d.*|[A-Z\d-]+\.\d+)|(?P<symbol>.*)"
)
# The name whose numbering a change is in, by preference.
_NAME_TYPES_BY_LEVEL = {
    "coding": ("transcript", "protein", "accession", "symbol", "gene_id", "region"),
    "protein": ("protein", "transcript", "accession", "symbol", "gene_id", "region"),
}
# The most precise description of a variant is the primary one.
_LEVELS = ("genomic", "coding", "protein", "rsid")
_PARSERS = {
    TokenType.NUCLEOTIDE_CHANGE: change_parser.parse_nucleotide_change,
    TokenType.PROTEIN_CHANGE: change_parser.parse_protein_change,
    TokenType.POSITIONAL_CHANGE: change_parser.parse_positional_change,
    TokenType.OTHER_CHANGE: change_parser.parse_other_change,
}


@dataclass
class _Variant:
    """The tokens of one variant. `names` has its assembly too, and `changes` each one's level."""

    names: list[Token] = field(default_factory=list)
    changes: list[tuple[str, Token]] = field(default_factory=list)


def parse_variant(text: str) -> Query:
    """Parse all of `text`, ignoring case. Return a `Diagnostic` if it is in no known notation."""
    if len(text := text.strip()) > MAX_VARIANT_LENGTH:
        return _TOO_LONG
    return parse_common_form(text) or _parse_tokens(text, allow_notes=False)[0]


def parse_line(line: str) -> tuple[Query, int]:
    """Parse a line whose later cells may be notes. Return also the offset where the notes start."""
    if len(line) > _MAX_LINE_LENGTH:
        return _TOO_LONG, len(line)
    query, end = _parse_tokens(line, allow_notes=True)
    return _TOO_LONG if query is UNREADABLE and end > MAX_VARIANT_LENGTH else query, end


def _parse_tokens(text: str, allow_notes: bool) -> tuple[Query, int]:
    variants = [_Variant()]
    pending: list[Token] = []  # the names since the last change
    end = len(text)
    for token_count, token in enumerate(iterate_tokens(text)):
        if token_count == _MAX_TOKEN_COUNT:
            return _TOO_MANY_TOKENS, len(text)
        variant = variants[-1]
        is_in_note = allow_notes and (token.starts_cell or bool(pending and pending[0].starts_cell))
        if token.type is TokenType.INVALID:
            if not allow_notes or (variant.changes and not is_in_note):
                return UNREADABLE, len(text)
            pending = [token._replace(starts_cell=is_in_note)]
        elif token.type in (TokenType.NAME, TokenType.ASSEMBLY):
            is_attached = token.is_parenthesized or token.type is TokenType.ASSEMBLY
            if variant.changes and is_attached and not pending:
                variant.names.append(token)
                end = token.match.end()
            else:
                pending.append(token)
        elif token.type is not TokenType.IGNORED:
            names = [name for name in pending if name.type is not TokenType.INVALID]
            if token.type is TokenType.POSITIONAL_CHANGE and variant.changes and not names:
                if not is_in_note:
                    return UNREADABLE, len(text)
                continue
            level = _get_level(token, names)
            if _starts_new_variant(variant, level, token, pending):
                inherits_names = not any(name.type is TokenType.NAME for name in names)
                variant = _Variant(
                    list(variant.names) if inherits_names and level != "rsid" else []
                )
                variants.append(variant)
            variant.names += names
            variant.changes.append((level, token))
            pending, end = [], token.match.end()
    if not variants[0].changes or (pending and not (allow_notes and pending[0].starts_cell)):
        return UNREADABLE, len(text)
    queries = [query for variant in variants for query in _create_queries(variant)]
    end += len(text[end:]) - len(text[end:].lstrip(")]"))
    if len(queries) == 1:
        return queries[0], end
    return QueryList(tuple(queries), tuple(map(_format_label, queries))), end


def _get_level(token: Token, names: list[Token]) -> str:
    """Return the member of _LEVELS that a change token is written at."""
    if token.type is TokenType.RSID:
        return "rsid"
    if token.type is TokenType.POSITIONAL_CHANGE:
        return "genomic" if any(is_contig(name.match[0]) for name in names) else "protein"
    prefix = token.match[0][:2]
    if prefix in ("G.", "M."):
        return "genomic"
    return "coding" if prefix in ("C.", "R.", "N.") else "protein"


def _starts_new_variant(variant: _Variant, level: str, token: Token, names: list[Token]) -> bool:
    """Return whether a change is another variant, and not another description of `variant`."""
    if not variant.changes or token.is_parenthesized:
        return False
    if names and names[0].starts_cell:
        return True
    if level == "rsid" or variant.changes[-1][0] == "rsid":
        return token.starts_cell or any(level == other for other, _ in variant.changes)
    return any(level == other for other, _ in variant.changes)


def _create_queries(variant: _Variant) -> list[SimpleQuery | CompoundQuery]:
    """Return a query for each ALT of the variant's primary description."""
    tokens = [token for token in variant.names if token.type is TokenType.NAME]
    changes = sorted(variant.changes, key=lambda change: _LEVELS.index(change[0]))
    descriptions: list[list[SimpleQuery]] = []
    used_names: list[str] = []
    for level, token in changes:
        name = _select_name(level, token, tokens)
        if not name and not used_names and level != "rsid":
            return [UNREADABLE]
        is_inherited = name in used_names[:1] and changes[0][0] == "coding" and level == "protein"
        used_names.append(name)
        descriptions.append(
            [RsidQuery(token.match[0].lower())]
            if level == "rsid"
            else _PARSERS[token.type]("" if is_inherited else name, token.match)
        )
    primaries, others = descriptions[0], [query for rest in descriptions[1:] for query in rest]
    if invalid := next((query for query in others if isinstance(query, Diagnostic)), None):
        return [invalid]

    assemblies = {
        genome.ALIASES[token.match["assembly"].lower()]
        for token in variant.names
        if token.type is TokenType.ASSEMBLY
    }
    accession_assembly = genome.identify_contig(used_names[0]).assembly
    if len(stated := sorted(assemblies | {accession_assembly} - {None})) > 1:  # type: ignore[type-var]
        return [
            Diagnostic(Flag.CONFLICTING_INPUT, f"the name is on both {stated[0]} and {stated[1]}")
        ]
    required: list[str] = []
    optional: list[str] = []
    for token in tokens:
        if (name := _get_name(token)) not in used_names:
            is_required = token.is_parenthesized and _get_name_type(name) in ("symbol", "accession")
            (required if is_required else optional).append(name)
    assembly = min(assemblies, default="")
    queries: list[SimpleQuery | CompoundQuery] = []
    for primary in primaries:
        distinct = tuple(other for other in others if other != primary)
        is_compound = not isinstance(primary, Diagnostic) and (
            distinct or required or optional or assembly
        )
        queries.append(
            CompoundQuery(primary, distinct, tuple(required), tuple(optional), assembly)
            if is_compound
            else primary
        )
    return queries


def _select_name(level: str, change: Token, tokens: list[Token]) -> str:
    """Return the name of the sequence that `change` is on, or "" if there is none."""
    if level == "rsid":
        return ""
    start = change.match.start()
    tokens = sorted(tokens, key=lambda token: (token.match.start() > start, -token.match.start()))
    names = list(map(_get_name, tokens))
    if level == "genomic":
        sequences = [name for name in names if is_contig(name) or _get_name_type(name) == "region"]
        if change.match[0].startswith("M."):
            # A nuclear contig stays among the names, where it conflicts with the change.
            matches = (name for name in sequences if genome.identify_contig(name)[0] >= genome.MT)
            return next(matches, "MT")
        return next(iter(sequences), "")
    if len(names) > 1 or (names and change.is_parenthesized):
        names = [name for name in names if not is_contig(name)]
    order = _NAME_TYPES_BY_LEVEL[level]
    return min(names, key=lambda name: order.index(_get_name_type(name)), default="")


def _get_name(token: Token) -> str:
    """Return a name, without the transcript selector of Mutalyzer's (BRAF_v001)."""
    return re.sub(r"_[VI]\d{3}$", "", token.match[0]) if token.is_parenthesized else token.match[0]


def _get_name_type(name: str) -> str:
    return str(_NAME_TYPE_PATTERN.fullmatch(name).lastgroup)  # type: ignore[union-attr]


def _format_label(query: SimpleQuery | CompoundQuery) -> str:
    match query.primary if isinstance(query, CompoundQuery) else query:
        case ProteinQuery(name, position, ref, alt):
            return f"{name}:{ref}{position}{alt}"
        case CodingQuery(name, position, ref, alt):
            return f"{name}:c.{position}{ref}>{alt}"
        case GenomicQuery(contig, position, ref, alt) if alt:
            return f"{contig.replace('CHR', 'chr')}:g.{position}{ref}>{alt}"
        case RsidQuery(rsid):
            return rsid
    return "one that is no substitution"
