"""The input files of a build: the gene model, and optional sources of evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mislens.biology.genome import ASSEMBLIES
from mislens.errors import InputError

SWISSPROT_TABLE = "swissprot_human.fa"
FAMILIES_TABLE = "families.tsv"
PFAM_TABLE = "pfam.tsv"
SCALES_TABLE = "georgiev_varimax.tsv"
MAMMALS_TABLE = "mammals.sto"
ORTHOLOGS_TABLE = "orthologs.sto"
SPECIES_TABLE = "ortholog_species.tsv"
_TABLES = (
    SWISSPROT_TABLE,
    FAMILIES_TABLE,
    PFAM_TABLE,
    SCALES_TABLE,
    MAMMALS_TABLE,
    ORTHOLOGS_TABLE,
    SPECIES_TABLE,
)


class GeneFiles(NamedTuple):
    """The paths of one assembly's gene model, in Ensembl's formats."""

    assembly: str
    gtf: Path
    cdna: Path
    pep: Path
    uncovered: Path | None = None
    xrefs: Path | None = None
    isoforms: Path | None = None  # a GTF of further transcripts, for which no sequences are needed


def find_gene_files(directory: Path) -> list[GeneFiles]:
    """Return the files of each assembly that has a GTF in `directory`."""
    cdna, pep, xrefs = (_find_file(directory, name) for name in ("cdna.fa", "pep.fa", "xrefs.tsv"))
    gene_files = [
        GeneFiles(
            *(name, gtf, cdna, pep, _find_file(directory, f"uncovered.{name}.bed"), xrefs),
            isoforms=_find_file(directory, f"ensembl*.{name}.gtf"),
        )
        for name in ASSEMBLIES
        if cdna and pep and (gtf := _find_file(directory, f"{name}.gtf"))
    ]
    if not gene_files:
        raise InputError(directory, "expected GRCh38.gtf or GRCh37.gtf, cdna.fa and pep.fa here")
    return gene_files


class OrthologFiles(NamedTuple):
    alignments: Path  # Stockholm, with rows named by species
    species: Path  # the clade of each species


@dataclass(frozen=True)
class Sources:
    """The evidence options of `mislens reference build`, with the same names."""

    proteins: Path | None = None
    lm: Path | None = None
    homolog_db: Path | None = None
    alignments: Sequence[Path] = ()
    pfam: Path | None = None
    esm: str | None = None
    chains: Path | None = None
    orthologs: Path | None = None
    species: Path | None = None

    def __post_init__(self) -> None:
        for value in (*vars(self).values(), *self.alignments):
            if isinstance(value, Path) and not value.exists():
                raise InputError(value, "no such file or directory")
        self.find_ortholog_files()  # fail before the slow stages

    def find_ortholog_files(self) -> OrthologFiles | None:
        """Return the ortholog files that the options name, or else those in `proteins`."""
        alignments = self.orthologs or self.find_table(ORTHOLOGS_TABLE)
        species = self.species or self.find_table(SPECIES_TABLE)
        if self.species and not alignments:
            raise InputError(self.species, "--species needs --orthologs")
        if alignments and not species:
            raise InputError(alignments, "give the clades of its species with --species")
        return OrthologFiles(alignments, species) if alignments and species else None

    def find_table(self, name: str) -> Path | None:
        """Return the path of the table `name` in the `proteins` directory, if it exists."""
        return _find_file(self.proteins, name) if self.proteins else None

    def list_files(self) -> list[Path]:
        """List the input files, including the tables in `proteins` and `lm`."""
        candidates = [*vars(self).values(), *self.alignments, *map(self.find_table, _TABLES)]
        candidates += sorted(self.lm.glob("*.np[yz]")) if self.lm else []
        return [path for path in candidates if isinstance(path, Path) and path.is_file()]


def _find_file(directory: Path, pattern: str) -> Path | None:
    """Return the first file that matches the glob `pattern`, plain or else compressed."""
    suffixes = ("", ".gz", ".bgz", ".xz")
    paths = (path for suffix in suffixes for path in sorted(directory.glob(pattern + suffix)))
    return next((path for path in paths if path.is_file()), None)
