"""Read access to a reference: memory-mapped gene models and per-residue evidence."""

from os import PathLike
from pathlib import Path

import numpy as np

from mislens.arrays import BoolArray, ByteArray, IntArray, find_run_starts, is_member
from mislens.biology import bases
from mislens.errors import AssemblyError
from mislens.reference.exons import NO_TRANSCRIPT, Exons
from mislens.reference.proteins import Proteins
from mislens.reference.store import ReferenceStore
from mislens.reference.transcripts import Transcripts

EMBEDDED_DIRECTORY = Path(__file__).parent.parent / "embedded"


class Reference:
    """Open the reference in `directory` (default: embedded). Data is verified as it is read."""

    def __init__(self, directory: str | PathLike[str] | None = None) -> None:
        self.store = ReferenceStore(Path(directory or EMBEDDED_DIRECTORY))
        self.proteins = Proteins(self.store)
        self.transcripts = Transcripts(self.store, self.proteins)
        self.assemblies: list[str] = self.store.manifest["assemblies"]
        self._exons_by_assembly: dict[str, Exons] = {}

    def get_exons(self, assembly: str) -> Exons:
        """Return the coding exons on `assembly`, without isoforms, loading them on first use."""
        if assembly not in self.assemblies:
            raise AssemblyError(self.store.directory, f"this reference has no {assembly} genes")
        if assembly not in self._exons_by_assembly:
            table = self.store.load_array(f"genes/exons.{assembly}")
            self._exons_by_assembly[assembly] = Exons(table)
        return self._exons_by_assembly[assembly]

    def overlaps_coding_exons(self, assembly: str, starts: IntArray, ends: IntArray) -> BoolArray:
        """Return whether each half-open locus range overlaps a transcript's or isoform's CDS."""
        mask = self.get_exons(assembly).intervals.overlaps_any(starts, ends)
        alternative_exons = self.transcripts.isoforms.get_alternative_exons(assembly)
        return mask | alternative_exons.intervals.overlaps_any(starts, ends)

    def get_gene_spans(self, assembly: str) -> tuple[IntArray, IntArray]:
        """Return unsorted half-open locus ranges, one of which contains each CDS whole."""
        exons = self.get_exons(assembly)
        starts, ends = self.transcripts.isoforms.get_cluster_bounds(assembly)
        transcript_index = self.transcripts.get_transcript_index(exons.first_base // 3)
        # An exon without a transcript is a range of its own.
        exon_key = np.where(exons.first_base == NO_TRANSCRIPT, np.arange(len(exons.start)), -1)
        first_rows = find_run_starts(transcript_index, exons.chromosome, exon_key)
        return (
            np.append(starts, np.minimum.reduceat(exons.start, first_rows)),
            np.append(ends, np.maximum.reduceat(exons.start + exons.length, first_rows)),
        )

    def get_genomic_loci(self, assembly: str, base_index: IntArray) -> tuple[IntArray, IntArray]:
        """Return each coding base's locus and strand; both are 0 if it is not on `assembly`."""
        locus, strand = self.get_exons(assembly).get_genomic_loci(base_index)
        transcript_index = self.transcripts.get_transcript_index(base_index // 3)
        isoforms = self.transcripts.isoforms
        isoform_index = isoforms.select_assembly(assembly, transcript_index)
        if len(isoform_index):
            rows = is_member(transcript_index, isoform_index)
            exons = isoforms.load_exons(isoform_index)
            locus[rows], strand[rows] = exons.get_genomic_loci(base_index[rows])
        return locus, strand

    def list_assemblies(self, transcript_index: int) -> list[str]:
        """Return the assemblies on which a transcript or isoform has exons."""
        first_base = 3 * self.transcripts.first_codon[[transcript_index]]
        return [name for name in self.assemblies if self.get_genomic_loci(name, first_base)[1][0]]

    def read_bases(self, assembly: str, loci: IntArray) -> ByteArray:
        """Return the stored forward-strand base at each locus, or ANY_BASE if none is known."""
        exons, transcripts = self.get_exons(assembly), self.transcripts
        row_index, exon_index = exons.intervals.find_containing(loci)
        covered_mask = exons.first_base[exon_index] != NO_TRANSCRIPT
        row_index, exon_index = row_index[covered_mask], exon_index[covered_mask]
        codon_index, offset = np.divmod(exons.get_coding_base_index(exon_index, loci[row_index]), 3)
        _, codons = transcripts.read_codons(
            transcripts.get_transcript_index(codon_index), codon_index
        )
        stored = bases.orient_bases(codons >> 4 * offset & bases.ANY_BASE, exons.strand[exon_index])
        result = np.full(len(loci), bases.ANY_BASE, np.uint8)
        np.bitwise_and.at(result, row_index, stored.astype(np.uint8))
        result[result == 0] = bases.ANY_BASE  # the transcripts disagree
        return result
