"""Parser for tables of Pfam domain regions."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from mislens.errors import InputError
from mislens.io.tables import normalize_integer, read_table
from mislens.reference.proteins import Domain, DomainRegion
from mislens.reference.transcripts import TranscriptNames, strip_version

_DOMAIN_COLUMNS = ("pfam", "name", "type", "clan", "description")


def read_domain_regions(
    path: Path, names_by_protein: Mapping[str, list[TranscriptNames]]
) -> dict[str, list[DomainRegion]]:
    """Return sorted regions by protein sequence.

    The table's positions are 1-based and inclusive. An unversioned protein_id matches any version.
    """
    proteins_by_id = defaultdict(set)
    for protein, transcript_names in names_by_protein.items():
        for names in transcript_names:
            protein_id = (names.protein or names.transcript).upper()
            proteins_by_id[protein_id].add(protein)
            proteins_by_id[strip_version(protein_id)].add(protein)
    regions_by_protein = defaultdict(set)
    for line_number, row in read_table(path, ["protein_id", "start", "end", "pfam", "type"]):
        start, end = normalize_integer(row["start"]), normalize_integer(row["end"])
        if not (start.isdecimal() and end.isdecimal() and 0 < int(start) <= int(end)):
            cause = "start and end must be 1-based positions, with start <= end"
            raise InputError(path, cause, line_number)
        domain = Domain(*(" ".join(row.get(column, "").split()) for column in _DOMAIN_COLUMNS))
        for protein in proteins_by_id.get(row["protein_id"].upper(), ()):
            if int(end) <= len(protein):
                regions_by_protein[protein].add(DomainRegion(int(start) - 1, int(end), domain))
    return {protein: sorted(regions) for protein, regions in regions_by_protein.items()}
