"""Species names, and the clades into which ortholog alignments are split."""

from collections import Counter
from enum import StrEnum
from pathlib import Path

from mislens.errors import InputError
from mislens.io.tables import read_table
from mislens.reference.counts import MAX_SPECIES_COUNT


class Clade(StrEnum):
    """Disjoint groups: a MAMMAL is not a primate, and a VERTEBRATE is not a mammal."""

    PRIMATE = "primate"
    MAMMAL = "mammal"
    VERTEBRATE = "vertebrate"
    INVERTEBRATE = "invertebrate"


_CLADE_BY_NAME = {clade.value: clade for clade in Clade} | dict.fromkeys(
    ("bird", "reptile", "amphibian", "fish"), Clade.VERTEBRATE
)

# The UCSC assembly names that do not abbreviate the species' binomial name, and that abbreviation.
_IRREGULAR_ASSEMBLIES = {
    "mm": "musMus",
    "rn": "ratNor",
    "rheMac": "macMul",
    "canFam": "canLup",
    "musFur": "musPut",
    "odoRosDiv": "odoRos",
    "speTri": "ictTri",
}

_PRIMATES = frozenset(
    "panTro panPan gorGor ponAbe nomLeu macMul macFas papAnu chlSab nasLar rhiRox calJac saiBol "
    "tarSyr micMur otoGar".split()
)


def abbreviate_species(name: str) -> str:
    """Return one key for a binomial name and its UCSC assembly.

    >>> abbreviate_species("Bos_taurus"), abbreviate_species("bosTau8"), abbreviate_species("mm10")
    ('bosTau', 'bosTau', 'musMus')
    """
    genus, _, epithet = name.partition("_")
    key = genus[:3].lower() + epithet[:3].capitalize() if epithet else name.rstrip("0123456789")
    return _IRREGULAR_ASSEMBLIES.get(key, key)


def get_assembly_clade(assembly: str) -> Clade:
    """Classify the UCSC assembly name of a mammal."""
    return Clade.PRIMATE if abbreviate_species(assembly) in _PRIMATES else Clade.MAMMAL


def read_clades(path: Path) -> dict[str, Clade]:
    """Read a table with the columns species and clade."""
    clade_by_species: dict[str, Clade] = {}
    for line_number, row in read_table(path, ["species", "clade"]):
        species, clade = row["species"].replace(" ", "_"), _CLADE_BY_NAME.get(row["clade"].lower())
        if not clade:
            cause = f"the clade is {row['clade']!r}, not one of {', '.join(_CLADE_BY_NAME)}"
            raise InputError(path, cause, line_number)
        if clade_by_species.setdefault(species, clade) != clade:
            raise InputError(path, f"{species} is listed with two clades", line_number)
    for clade, count in Counter(clade_by_species.values()).items():
        if count > MAX_SPECIES_COUNT:
            cause = f"expected at most {MAX_SPECIES_COUNT} {clade} species, but found {count}"
            raise InputError(path, cause)
    return clade_by_species
