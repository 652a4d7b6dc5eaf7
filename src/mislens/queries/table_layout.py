"""Reading the variants of a table's rows by the column names in its header."""

import re
from collections.abc import Callable, Iterator
from typing import Self

from mislens.biology import genome
from mislens.io.tables import normalize_integer
from mislens.queries.common_forms import parse_common_form
from mislens.queries.notation import parse_variant
from mislens.queries.query_types import CompoundQuery, Diagnostic, GenomicQuery, Query, QueryList
from mislens.variants.flags import Flag

# Accepted names for each column role, without case, spaces or punctuation, by priority.
_GENE_NAMES = "gene symbol genesymbol genename hugosymbol"
_COLUMN_NAMES = {
    "change": "variant input hgvs hgvsp hgvsc proteinchange aachange change mutation substitution "
    "hgvspshort variants mutations hgvsg spdi canonicalspdi cdnachange aminoacidchange rsid",
    "name": "uniprot accession uniprotid swissprot transcript transcriptid refseq protein "
    f"proteinid {_GENE_NAMES} id name",
    "transcript": "transcript transcriptid refseq",
    "gene": _GENE_NAMES,
    "position": "proteinposition aapos position pos residue",
    "ref": "refaa native wildtype wt reference ref from nativeaa",
    "alt": "altaa mutant mut mt alternate alt to variantaa variant",
    "chrom": "chrom chr chromosome contig",
    "pos": "startposition pos position start",
    "ref_base": "referenceallele ref reference refallele",
    "alt_base": "tumorseqallele2 alt alternate altallele alternateallele tumorseqallele",
    "other_alt_base": "tumorseqallele1",
    "build": "ncbibuild assembly build genomebuild",
}
_GENOMIC_ROLES = ("chrom", "pos", "ref_base", "alt_base")
_PROTEIN_ROLES = ("name", "ref", "position", "alt")
_NUMBERED_CHANGE_PATTERN = re.compile(r"(variant|mutation|change|proteinchange|aachange)\d{0,2}")
_BARE_CHANGE_PATTERN = re.compile(r"[A-Za-z]{1,3}\d+(?:[A-Za-z]{1,3}|\*)[\s,;/+&]")
_NAME_PATTERN = re.compile(r"[A-Za-z][\w.-]*", re.ASCII)
_MISSING_VALUES = frozenset(["", ".", "-", "NA", "NAN", "N/A", "#N/A", "NULL", "NONE", "?"])


def is_readable(query: Query) -> bool:
    return type(query) is not Diagnostic or query.flag != Flag.UNREADABLE


class TableLayout:
    """The column index of each role, and of each column that may hold a further variant."""

    def __init__(self, cells: list[str]) -> None:
        names = [re.sub("[^a-z0-9]", "", cell.lower()) for cell in cells]
        self.column_count = len(cells)
        indexes_by_role = {
            role: [names.index(name) for name in accepted_names.split() if name in names]
            for role, accepted_names in _COLUMN_NAMES.items()
        }
        self._index_by_role = {
            role: indexes[0] for role, indexes in indexes_by_role.items() if indexes
        }
        # "Variant 1" and "Variant 2" are two variants, whereas HGVSc and HGVSp describe one.
        stems = [_NUMBERED_CHANGE_PATTERN.fullmatch(name) for name in names]
        numbered = [index for index, stem in enumerate(stems) if stem]
        numbered = [
            index
            for index in numbered
            if names[index][-1].isdecimal()
            or sum(stems[other][1] == stems[index][1] for other in numbered) > 1  # type: ignore[index]
        ]
        self._change_indexes = [
            index for index in indexes_by_role["change"] if index not in numbered[1:]
        ]
        if numbered and numbered[0] not in self._change_indexes:
            self._change_indexes.insert(0, numbered[0])
        self._further_indexes = numbered[1:]
        self._is_maf = "tumorseqallele2" in names or "ncbibuild" in names
        self._plain_indexes = self._find_plain_indexes()

    @classmethod
    def from_header(cls, cells: list[str]) -> Self | None:
        """Return the layout, or None if the cells don't name enough columns for a variant."""
        layout = cls(cells)
        is_complete = layout._has_roles(_GENOMIC_ROLES) or layout._has_roles(_PROTEIN_ROLES)
        return layout if is_complete or layout._change_indexes else None

    def parse_row(self, cells: list[str]) -> list[tuple[str, Query]]:
        """Return the text and query of each variant in a row; at least one."""
        if self._plain_indexes and len(cells) == self.column_count:
            text = " ".join([cells[index] for index in self._plain_indexes])
            if query := parse_common_form(text):
                return [(text, query)]
        cells = cells + [""] * (self.column_count - len(cells))
        row = {role: cells[index] for role, index in self._index_by_role.items()}
        attempts = []
        for attempt in self._iterate_attempts(row, cells):
            attempts.append(attempt)
            if is_readable(attempt[1]):
                break
        variants = attempts[-1:] or [("", parse_variant(""))]
        further_cells = [cells[index] for index in self._further_indexes] + cells[
            self.column_count :
        ]
        name = row.get("name") or re.split(r"[\s:]", variants[0][0])[0]
        for order, cell in enumerate(further_cells):
            if cell.upper() not in _MISSING_VALUES:
                text, query = _parse_change(cell, name, "")
                # A cell beyond the header's width may be a note, or the rest of an ALT list.
                if not is_readable(query) and re.fullmatch("[ACGT]+", cell) and "alt_base" in row:
                    text, query = self._parse_allele(row, cell)
                if is_readable(query) or order < len(self._further_indexes):
                    variants.append((text, query))
        return [(text, _add_build(query, row.get("build", ""))) for text, query in variants]

    def _find_plain_indexes(self) -> list[int]:
        """Return the columns that make up the variant, if no other column bears on it."""
        index_by_role = self._index_by_role
        if self._has_roles(_GENOMIC_ROLES):
            indexes = [index_by_role[role] for role in _GENOMIC_ROLES]
        elif self._change_indexes:
            indexes = [index_by_role["name"]] if "name" in index_by_role else []
            indexes += self._change_indexes
        else:
            indexes = [index_by_role[role] for role in _PROTEIN_ROLES if role in index_by_role]
        checked_roles = index_by_role.keys() & {"gene", "transcript", "build", "other_alt_base"}
        checked = {index_by_role[role] for role in checked_roles}.union(self._further_indexes)
        return indexes if checked <= set(indexes) and len(self._change_indexes) < 2 else []

    def _has_roles(self, roles: tuple[str, ...]) -> bool:
        return all(role in self._index_by_role for role in roles)

    def _iterate_attempts(
        self, row: dict[str, str], cells: list[str]
    ) -> Iterator[tuple[str, Query]]:
        """Yield the readings of a row, the most reliable first."""
        changes = [
            cells[index]
            for index in self._change_indexes
            if cells[index].upper() not in _MISSING_VALUES
        ]
        name, gene = row.get("name", ""), row.get("gene", "")
        has_allele = self._has_roles(_GENOMIC_ROLES)
        # A protein change beside coordinates may be in any isoform's numbering.
        if has_allele and (
            self._is_maf or row["pos"].upper() not in _MISSING_VALUES or not changes
        ):
            text, query = self._parse_allele(row, self._get_alts(row))
            if is_readable(query) or not changes or self._is_maf:
                yield text, query
            if self._is_maf:
                return
        if len(pair := _find_coding_and_protein(changes)) == 2:
            yield _parse_change(" ".join(pair), row.get("transcript") or name, gene)
        for change in changes:
            yield _parse_change(
                change, (change[:2] == "c." and row.get("transcript")) or name, gene
            )
        if self._has_roles(_PROTEIN_ROLES) and (row["position"] or not changes):
            yield _parse_change(
                f"{row['ref']} {normalize_integer(row['position'])} {row['alt']}", name, gene
            )

    def _get_alts(self, row: dict[str, str]) -> str:
        """Return the ALT cell; for a MAF, those of the tumor's two alleles that are not REF."""
        alts = dict.fromkeys([row["alt_base"], row.get("other_alt_base", "")])
        return (
            ",".join([alt for alt in alts if alt not in (row["ref_base"], "", ".", "NA")])
            or row["alt_base"]
        )

    def _parse_allele(self, row: dict[str, str], alts: str) -> tuple[str, Query]:
        contig, position = row["chrom"].removesuffix(".0"), normalize_integer(row["pos"])
        text = f"{contig} {position} {row['ref_base']} {alts}"
        # A MAF's symbols are those of its annotation, which may have been another gene's.
        return text, _add_gene(parse_variant(text), "" if self._is_maf else row.get("gene", ""))


def _find_coding_and_protein(changes: list[str]) -> list[str]:
    """Return the first cell with only a c. name and the first with only a p. name, if any."""
    coding = [cell for cell in changes if re.fullmatch(r"([\w.()-]+:)?c\.\S+", cell)]
    protein = [cell for cell in changes if re.fullmatch(r"([\w.()-]+:)?p\.\S+", cell)]
    return coding[:1] + protein[:1]


def _parse_change(change: str, name: str, gene: str) -> tuple[str, Query]:
    """Parse a cell that is a whole variant, or else a change of the row's `name`."""
    text = f"{name} {change}"
    if not (query := parse_common_form(text)):
        # In "R175H, P72R", the first word could be a symbol.
        needs_name = _BARE_CHANGE_PATTERN.match(change) and not change.startswith(name)
        if not name or not needs_name:
            query = parse_variant(change)
        if query and (is_readable(query) or not name):
            text = change
        else:
            query = parse_variant(text)
    if gene and is_readable(query) and not text.startswith((f"{gene} ", f"{gene}:")):
        query = _add_gene(query, gene)
    return text, query


def _add_gene(query: Query, gene: str) -> Query:
    """Make the row's gene a part to check, if it is a name."""
    if not gene or not _NAME_PATTERN.fullmatch(gene):
        return query
    return _update_query(
        query,
        lambda compound: compound._replace(optional_names=(*compound.optional_names, gene.upper())),
    )


def _add_build(query: Query, build: str) -> Query:
    """Make the row's build, such as 37, hg19 or GRCh38.p13, the assembly of its position."""
    if build.upper() in _MISSING_VALUES:
        return query
    build = normalize_integer(build).lower().partition(".")[0]
    assembly = (
        genome.ALIASES.get(build)
        or genome.ALIASES.get(f"grch{build}")
        or genome.UNSUPPORTED_ASSEMBLY
    )

    def set_assembly(compound: CompoundQuery) -> Query:
        if not isinstance(compound.primary, GenomicQuery):
            return compound
        stated = compound.assembly or genome.identify_contig(compound.primary.contig).assembly
        if stated not in (None, assembly):
            return Diagnostic(Flag.CONFLICTING_INPUT, f"the row is on both {stated} and {assembly}")
        return compound._replace(assembly=assembly)

    return _update_query(query, set_assembly)


def _update_query(query: Query, update: Callable[[CompoundQuery], Query]) -> Query:
    """Apply `update` to each variant of `query` that has been parsed."""
    if isinstance(query, QueryList):
        return query._replace(queries=tuple(_update_query(item, update) for item in query.queries))  # type: ignore[misc]
    if isinstance(query, Diagnostic):
        return query
    return update(query if isinstance(query, CompoundQuery) else CompoundQuery(query))
