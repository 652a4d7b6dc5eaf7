"""The layout of a list of known variants, embedded or read from a ClinVar VCF."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mislens.arrays import Array, IntArray
from mislens.reference.store import ReferenceStore

CLINVAR, UNIPROT = "ClinVar", "UniProt"
SOURCES = (CLINVAR, UNIPROT)

RECORD_DTYPE = np.dtype([("source_index", "u1"), ("description_index", "<u4")])


class Description(NamedTuple):
    """Text that many records share, with spaces for ClinVar's underscores."""

    classification: str
    review_status: str
    conditions: str  # "|"-joined


class CodonIndex(NamedTuple):
    """The variants on one assembly, sorted by `codon_changes.get_codon_keys`."""

    keys: IntArray
    variant_index: IntArray


class KnownTable(NamedTuple):
    """A variant is a record's change of one genomic codon. Arrays have shape (variant,).

    Codons are identified by locus, so a table is independent of a reference's numbering.
    """

    codon_changes: Array  # CODON_CHANGE_DTYPE
    records: Array  # RECORD_DTYPE
    ids: Array  # ASCII
    get_index: Callable[[str], CodonIndex | None]  # by assembly
    get_descriptions: Callable[[], Sequence[str]]  # each a tab-joined `Description`
    dates: dict[str, str]  # by source; empty text if unknown
    checksum: str


def load_known_table(store: ReferenceStore) -> KnownTable:
    """Open the files that `builder.known_tables` writes."""

    def load_index(assembly: str) -> CodonIndex:
        return CodonIndex(*(store.load_array(f"{name}.{assembly}") for name in CodonIndex._fields))

    dates = dict(line.split("\t") for line in store.read_table_lines("dates"))
    return KnownTable(
        codon_changes=store.load_array("codon_changes"),
        records=store.load_array("records"),
        ids=store.load_array("ids"),
        get_index=load_index,
        get_descriptions=lambda: store.read_table_lines("descriptions"),
        dates=dates,
        checksum=store.checksum,
    )
