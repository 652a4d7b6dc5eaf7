"""Build the tables of `mislens.known` from ClinVar, humsavar and HGNC."""

import re
from collections import defaultdict
from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mislens.arrays import concatenate_tables, select_rows
from mislens.biology.residues import BY_NAME, encode_residues
from mislens.builder.writer import ReferenceWriter
from mislens.errors import InputError
from mislens.io.tables import Row, read_table
from mislens.known.clinvar import ClinvarFile, read_clinvar
from mislens.known.codon_changes import CODON_CHANGE_DTYPE, is_missense
from mislens.known.placement import PlacedVariants, Record, create_table, place_clinvar
from mislens.known.rsids import RsidAllele, RsidChange
from mislens.known.symbols import HgncGene, SymbolHistory
from mislens.known.table import CLINVAR, UNIPROT, Description, KnownTable
from mislens.reference import Reference
from mislens.reference.store import compute_sha256

SOURCE_NAMES = ("clinvar_pathogenic.GRCh38.vcf.gz", "humsavar.tsv.gz", "hgnc.tsv.gz")
_GENE_COLUMNS = ("symbol", "hgnc_id", "ensembl_gene_id")
_SYMBOL_COLUMNS = ("prev_symbol", "alias_symbol")
_UNIPROT_DESCRIPTION = Description("Pathogenic/Likely pathogenic", "", "")


class HumsavarRecord(NamedTuple):
    id: str
    change: RsidChange
    is_pathogenic: bool
    rsid: str  # the number, or ""


def build_known_tables(
    source_directory: Path, output_directory: Path, reference: Reference, humsavar_date: str = ""
) -> None:
    """Read SOURCE_NAMES. `reference` places the variants, and lifts them between assemblies."""
    paths = [source_directory / name for name in SOURCE_NAMES]
    clinvar, humsavar = read_clinvar(paths[0]), list(_read_humsavar(paths[1]))
    genes = [row for _, row in read_table(paths[2], (*_GENE_COLUMNS, *_SYMBOL_COLUMNS))]
    records, variants = place_clinvar(clinvar, reference, assume_missense=True)
    pathogenic = [record for record in humsavar if record.is_pathogenic]
    uniprot_variants = _place_humsavar(pathogenic, reference, first_record_index=len(records))
    records += [Record(UNIPROT, record.id, _UNIPROT_DESCRIPTION) for record in pathogenic]
    dates = {CLINVAR: clinvar.date, UNIPROT: humsavar_date}
    variants = concatenate_tables([variants, uniprot_variants])

    writer = ReferenceWriter(output_directory)
    _write_known_table(writer, create_table(reference, records, variants, dates, ""), reference)
    _write_rsids(writer, clinvar, humsavar)
    writer.write_table("genes", HgncGene._fields, map(itemgetter(*_GENE_COLUMNS), genes))
    writer.write_table("symbols", ("name", *SymbolHistory._fields), _list_symbol_rows(genes))
    writer.write_manifest(reference.assemblies, {path.name: compute_sha256(path) for path in paths})


def _read_humsavar(path: Path) -> Iterator[HumsavarRecord]:
    for line_number, row in read_table(path, ("uniprot", "id", "change", "category", "rsid")):
        match = re.fullmatch(r"P\.([A-Z]{3})(\d{1,6})([A-Z]{3})", row["change"].upper())
        if not match or not {match[1], match[3]} <= BY_NAME.keys():
            raise InputError(path, f"{row['change']!r} is not like p.Val600Glu", line_number)
        change = RsidChange(row["uniprot"], int(match[2]), BY_NAME[match[1]], BY_NAME[match[3]])
        is_pathogenic = row["category"] == "LP/P" and is_missense(change.ref, change.alt)
        yield HumsavarRecord(row["id"], change, is_pathogenic, row["rsid"].removeprefix("rs"))


def _place_humsavar(
    records: list[HumsavarRecord], reference: Reference, first_record_index: int
) -> PlacedVariants:
    """Keep the records whose REF residue is in a transcript at that Swiss-Prot position."""
    transcripts, changes = reference.transcripts, [record.change for record in records]
    codon_index = transcripts.find_uniprot_codons(
        [change.accession for change in changes],
        np.array([change.position for change in changes], np.int64),
    )
    codon_changes = np.zeros(len(changes), CODON_CHANGE_DTYPE)
    codon_changes["ref"] = encode_residues("".join(change.ref for change in changes))
    codon_changes["alt"] = encode_residues("".join(change.alt for change in changes))
    codon_changes["is_implied"] = True
    record_index = first_record_index + np.arange(len(changes))
    variants = select_rows(
        PlacedVariants(record_index, codon_index, codon_changes), codon_index >= 0
    )
    transcript_index = transcripts.get_transcript_index(variants.codon_index)
    residues, _ = transcripts.read_codons(transcript_index, variants.codon_index)
    return select_rows(variants, residues == variants.codon_changes["ref"])


def _list_symbol_rows(genes: list[Row]) -> list[tuple[str, ...]]:
    """Return each uppercase previous symbol or alias, with the current symbols of its genes."""
    symbols_by_name: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for row in genes:
        for column_index, column in enumerate(_SYMBOL_COLUMNS):
            for name in set(row[column].upper().split("|")) - {"", row["symbol"].upper()}:
                symbols_by_name[name][column_index].append(row["symbol"])
    return [(name, *map("|".join, symbols)) for name, symbols in sorted(symbols_by_name.items())]


def _write_known_table(writer: ReferenceWriter, table: KnownTable, reference: Reference) -> None:
    for name in ("codon_changes", "records", "ids"):
        writer.write_array(name, getattr(table, name))
    for assembly in reference.assemblies:
        if index := table.get_index(assembly):
            for name, array in index._asdict().items():
                writer.write_array(f"{name}.{assembly}", array)
    descriptions = ([line] for line in table.get_descriptions())
    writer.write_table("descriptions", Description._fields, descriptions)
    writer.write_table("dates", ("source", "date"), table.dates.items())


def _write_rsids(
    writer: ReferenceWriter, clinvar: ClinvarFile, humsavar: list[HumsavarRecord]
) -> None:
    """Write both tables sorted as text, for a binary search."""
    alleles = {
        (rsid, record.contig, str(record.position), record.ref, record.alt)
        for record in clinvar.records
        for rsid in re.findall(r"\d+", record.rsids)
    }
    changes = {(record.rsid, *map(str, record.change)) for record in humsavar if record.rsid}
    writer.write_table("rsid_alleles", ("rsid", *RsidAllele._fields), sorted(alleles))
    writer.write_table("rsid_changes", ("rsid", *RsidChange._fields), sorted(changes))
