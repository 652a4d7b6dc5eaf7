"""Isoforms: transcripts that have coordinates on one assembly, but no sequence or evidence."""

from functools import cached_property

import numpy as np

from mislens.arrays import Array, IntArray, IntervalIndex, expand_ranges, sort_unique
from mislens.biology import genome
from mislens.reference.exons import Exons
from mislens.reference.locus_index import LocusIndex
from mislens.reference.name_index import NameIndex
from mislens.reference.store import ReferenceStore

ISOFORM_DTYPE = np.dtype(
    [
        ("gene_row", "<i4"),  # of genes/transcripts.tsv followed by genes/isoform_genes.tsv
        ("first_exon", "<i4"),  # index into genes/isoform_exons
        ("coding_exon_count", "<u2"),
        ("assembly_index", "u1"),
        ("chromosome", "u1"),
        ("strand", "i1"),
    ]
)


class AlternativeExons:
    """The intervals of codons that only isoforms read, and the top-ranked isoform of each."""

    def __init__(self, table: IntArray) -> None:
        self._chromosome, self._position, self.length, self.transcript_index = table
        self.intervals = LocusIndex(self._chromosome, self._position, self.length)

    @cached_property
    def start(self) -> IntArray:
        """Return each interval's lowest locus."""
        return genome.encode_locus(self._chromosome, self._position)

    @property
    def end(self) -> IntArray:
        return self.start + self.length


class Isoforms:
    """Reads each table on first use. Isoforms take the transcript indexes from `first_index` on.

    | Table in genes/          | Content                                                        |
    |--------------------------|----------------------------------------------------------------|
    | isoforms                 | ISOFORM_DTYPE, sorted by assembly and lowest locus             |
    | isoform_ids              | Shape (2, isoform): versioned transcript and protein ids       |
    | isoform_segments         | Shape (2, segment): each unique exon's position and length     |
    | isoform_exons            | Each isoform's segment indexes, in reading order               |
    | isoform_clusters.ASM     | Shape (4, cluster): start and end locus, first isoform, count  |
    | alternative_exons.ASM    | Shape (4, interval): chromosome, position, length, transcript  |

    A cluster is a maximal set of overlapping isoforms.
    """

    def __init__(self, store: ReferenceStore, first_index: int, first_codon: IntArray) -> None:
        self._store = store
        self._first_index = first_index
        self._first_codon = first_codon
        self._alternative_exons: dict[str, AlternativeExons] = {}

    def get_rows(self, transcript_index: IntArray) -> Array:
        rows: Array = self._table[transcript_index - self._first_index]
        return rows

    def get_gene_row(self, transcript_index: int) -> int:
        gene_row: int = self._table["gene_row"].item(transcript_index - self._first_index)
        return gene_row

    def get_ids(self, transcript_index: int) -> tuple[str, str]:
        """Return the transcript id and the protein id."""
        index = transcript_index - self._first_index
        return self._ids.item(0, index).decode(), self._ids.item(1, index).decode()

    def find_by_id(self, unversioned_id: str) -> list[int]:
        """Return the isoforms that have any version of an uppercase transcript or protein id."""
        ids = self._ids.ravel()
        return [
            self._first_index + index % len(self._table)
            for index in self._id_index.find_candidates(unversioned_id)
            if ids[index].decode().upper().partition(".")[0] == unversioned_id
        ]

    def find_by_gene_rows(self, gene_rows: list[int]) -> list[int]:
        isoform_index = np.flatnonzero(np.isin(self._table["gene_row"], gene_rows))
        return (self._first_index + isoform_index).tolist()

    def select_assembly(self, assembly: str, transcript_index: IntArray) -> IntArray:
        """Return the sorted unique isoforms among `transcript_index` that are on `assembly`."""
        isoform_index = sort_unique(transcript_index[transcript_index >= self._first_index])
        if not len(isoform_index):
            return isoform_index
        assembly_index = self._store.manifest["assemblies"].index(assembly)
        return isoform_index[self.get_rows(isoform_index)["assembly_index"] == assembly_index]

    def find_nearby(self, assembly: str, loci: IntArray) -> IntArray:
        """Return the sorted isoforms of every cluster that contains one of the loci."""
        start, end, first_index, count = self._load_assembly_table("isoform_clusters", assembly)
        cluster_index = sort_unique(IntervalIndex(start, end).find_containing(loci)[1])
        return expand_ranges(first_index[cluster_index], count[cluster_index])[1]

    def get_cluster_bounds(self, assembly: str) -> IntArray:
        """Return shape (2, cluster): the start and end locus of each, half-open."""
        return self._load_assembly_table("isoform_clusters", assembly)[:2]

    def get_alternative_exons(self, assembly: str) -> AlternativeExons:
        if assembly not in self._alternative_exons:
            table = self._load_assembly_table("alternative_exons", assembly)
            self._alternative_exons[assembly] = AlternativeExons(table)
        return self._alternative_exons[assembly]

    def load_exons(self, transcript_index: IntArray) -> Exons:
        """Expand the exons of some isoforms. `transcript_index` must be sorted and unique."""
        rows = self.get_rows(transcript_index)
        exon_count = rows["coding_exon_count"].astype(np.int64)
        row_index, exon_index = expand_ranges(rows["first_exon"], exon_count)
        position, length = self._segments[:, self._segment_index[exon_index]]
        offset = np.cumsum(length, dtype=np.int64) - length
        shift = 3 * self._first_codon[transcript_index] - offset[np.cumsum(exon_count) - exon_count]
        chromosome, strand = rows["chromosome"][row_index], rows["strand"][row_index]
        return Exons(np.stack([chromosome, position, length, strand, offset + shift[row_index]]))

    def _load_assembly_table(self, name: str, assembly: str) -> IntArray:
        """Return a table of four rows, which is empty for a reference of format 1."""
        if f"genes/{name}.{assembly}.npy" not in self._store.files:
            return np.zeros((4, 0), np.int64)
        return self._store.load_array(f"genes/{name}.{assembly}")

    @cached_property
    def _table(self) -> Array:
        return self._store.load_array("genes/isoforms")

    @cached_property
    def _ids(self) -> Array:
        return self._store.load_array("genes/isoform_ids")

    @cached_property
    def _segments(self) -> IntArray:
        return self._store.load_array("genes/isoform_segments")

    @cached_property
    def _segment_index(self) -> IntArray:
        return self._store.load_array("genes/isoform_exons")

    @cached_property
    def _id_index(self) -> NameIndex:
        starts = self._ids.itemsize * np.arange(self._ids.size)
        return NameIndex(self._ids.ravel().view(np.uint8), starts, starts + self._ids.itemsize)
