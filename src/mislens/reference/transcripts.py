"""Transcript identifiers, codons and Swiss-Prot positions."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mislens.arrays import (
    BoolArray,
    IntArray,
    IntervalIndex,
    expand_ranges,
    is_member,
    search_sorted,
    sort_unique,
)
from mislens.biology.bases import ANY_CODON
from mislens.biology.residues import STOP, UNKNOWN, decode_residues
from mislens.reference.isoforms import Isoforms
from mislens.reference.name_index import NameTable
from mislens.reference.proteins import Proteins
from mislens.reference.source_codons import NO_SOURCE, SourceCodons
from mislens.reference.store import ReferenceStore
from mislens.reference.transcript_properties import TranscriptFlag, create_format_1_properties
from mislens.reference.uniprot_runs import UniprotRuns

_TIER_BY_MANE_STATUS = {"Select": 0, "Plus_Clinical": 1}


class TranscriptNames(NamedTuple):
    """A row of genes/transcripts.tsv. Ensembl and RefSeq ids include their versions."""

    symbol: str
    gene: str
    transcript: str
    protein: str
    hgnc: str
    mane: str
    refseq_mrna: str
    refseq_protein: str
    uniprot: str
    family: str


def strip_version(identifier: str) -> str:
    return identifier.partition(".")[0]


def _list_unversioned_ids(names: TranscriptNames) -> list[str]:
    ids = names.gene, names.transcript, names.protein, names.refseq_mrna, names.refseq_protein
    return [names.hgnc, names.uniprot, *map(strip_version, ids)]


def _names_gene(name: str, names: TranscriptNames) -> bool:
    """Return whether the uppercase `name` is the symbol or a gene-level id of `names`."""
    gene_ids = (strip_version(names.gene).upper(), names.hgnc)
    return name == names.symbol.upper() or strip_version(name) in gene_ids


class Transcripts:
    """The transcripts of all assemblies: those with a sequence and evidence, and then isoforms.

    A codon index addresses a codon in the concatenation of all coding sequences, stop codons
    included. Its bases are stored as an index into the packed codons, fully or partly known, that
    occur for its residue. An isoform has only coordinates, and reads these from its source codons.
    """

    def __init__(self, store: ReferenceStore, proteins: Proteins) -> None:
        self._store = store
        self._proteins = proteins
        self.protein_index = store.load_array("genes/proteins")  # isoforms have none
        self.sequence_count = len(self.protein_index)
        self._codon_choices = store.map_array("genes/codon_choices")
        self._codons_by_residue = store.load_array("genes/codons")
        self._uniprot_runs = UniprotRuns(*store.load_array("genes/uniprot"))
        if "genes/properties.npy" in store.files:
            self._properties = store.load_array("genes/properties")
            self._sources = SourceCodons(*store.load_array("genes/source_codons"))
        else:
            self._properties = create_format_1_properties(proteins.length[self.protein_index])
            self._sources = SourceCodons(*np.zeros((2, 1), np.int32))
        self.rank: IntArray = self._properties["rank"]
        self.first_codon = np.zeros(len(self) + 1, np.int64)
        np.cumsum(self._properties["codon_count"], out=self.first_codon[1:])
        self._names_by_index: dict[int, TranscriptNames] = {}
        self._matches_by_name: dict[str, list[int]] = {}
        self.isoforms = Isoforms(store, self.sequence_count, self.first_codon)

    def __len__(self) -> int:
        return len(self._properties)

    def has_flags(self, transcript_index: IntArray, flags: TranscriptFlag) -> BoolArray:
        """Return whether each transcript has all of `flags`."""
        mask: BoolArray = self._properties["flags"][transcript_index] & flags.value == flags.value
        return mask

    def has_cds_numbering(self, transcript_index: IntArray) -> BoolArray:
        """Return whether each transcript has c. positions: exons, counted from a start codon."""
        flags = TranscriptFlag.COMPLETE_START | TranscriptFlag.PLACED
        return self.has_flags(transcript_index, flags)

    def get_names(self, transcript_index: int) -> TranscriptNames:
        if transcript_index < self.sequence_count:
            if (names := self._names_by_index.get(transcript_index)) is None:
                names = TranscriptNames._make(self._names_table.get_row(transcript_index))
                self._names_by_index[transcript_index] = names
            return names
        transcript, protein = self.isoforms.get_ids(transcript_index)
        gene_row = self.isoforms.get_gene_row(transcript_index)
        symbol, gene, _, _, hgnc, _, _, _, uniprot, family = self._get_gene_names(gene_row)
        return TranscriptNames(symbol, gene, transcript, protein, hgnc, "", "", "", uniprot, family)

    def format_names(self, transcript_index: IntArray) -> str:
        """Return a tab-separated line of `TranscriptNames` for each of the sorted transcripts."""
        isoform_mask = transcript_index >= self.sequence_count
        text = b"".join(self._names_table.get_lines(transcript_index[~isoform_mask])).decode()
        isoform_names = map(self.get_names, transcript_index[isoform_mask].tolist())
        return text + "".join(["\t".join(names) + "\n" for names in isoform_names])

    def get_transcript_index(self, codon_index: IntArray) -> IntArray:
        """Return the transcript that contains each codon."""
        return search_sorted(self.first_codon, codon_index, "right") - 1

    def get_protein_position(self, transcript_index: IntArray, codon_index: IntArray) -> IntArray:
        """Return each codon's 1-based position in its protein, or 0 if the frame is unknown.

        A transcript with an incomplete 5' end counts from its first whole codon.
        """
        position = codon_index - self.first_codon[transcript_index] + 1
        return position * ~self.has_flags(transcript_index, TranscriptFlag.UNKNOWN_FRAME)

    def get_source_codon(self, codon_index: IntArray) -> IntArray:
        """Return the same genomic codon in its top-ranked transcript with evidence, or -1."""
        return self._sources.get_source_codon(codon_index)

    def get_site_index(self, transcript_index: IntArray, codon_index: IntArray) -> IntArray:
        """Return the site in `Proteins` that has each codon's evidence; 0 without a source."""
        source = self.get_source_codon(codon_index)
        site_index = self._get_stored_site(
            *self._locate_stored(transcript_index, codon_index, source)
        )
        return site_index * (source != NO_SOURCE)

    def read_codons(
        self, transcript_index: IntArray, codon_index: IntArray
    ) -> tuple[IntArray, IntArray]:
        """Return each codon's residue and packed bases. An unknown base is ANY_BASE."""
        stop_mask = codon_index + 1 == self.first_codon[transcript_index + 1]
        source = self._get_sequence_codon(codon_index)
        stored_transcript, stored_codon = self._locate_stored(transcript_index, codon_index, source)
        known_mask = source != NO_SOURCE
        residues = self._proteins.residues[self._get_stored_site(stored_transcript, stored_codon)]
        residues = np.where(stop_mask, STOP, np.where(known_mask, residues, UNKNOWN))
        codons = self._codons_by_residue[residues, self._codon_choices[stored_codon]]
        return residues, np.where(known_mask, codons, ANY_CODON)

    def get_sequence(self, transcript_index: int) -> str:
        """Return the protein. An isoform's has X for each codon without a source."""
        start, end = self.first_codon[transcript_index : transcript_index + 2]
        codon_index = np.arange(start, end - 1)
        residues, _ = self.read_codons(np.full(len(codon_index), transcript_index), codon_index)
        return decode_residues(residues.astype(np.uint8))

    def get_uniprot_position(self, codon_index: IntArray) -> IntArray:
        """Return the 1-based Swiss-Prot position, or 0 if there is no identical residue."""
        source = self._get_sequence_codon(codon_index)
        position = self._uniprot_runs.get_position(source)
        # An isoform's source may be in another gene, whose accession is not the isoform's.
        shared_index = np.flatnonzero((source != codon_index) & (position > 0))
        own_accession, source_accession = (
            self._properties["accession_index"][self.get_transcript_index(codons[shared_index])]
            for codons in (codon_index, source)
        )
        position[shared_index[own_accession != source_accession]] = 0
        return position

    def has_uniprot_mismatch(self, codon_index: IntArray) -> BoolArray:
        """Return whether each codon's residue is aligned to another residue of Swiss-Prot's."""
        source = self.get_source_codon(codon_index)
        # A transcript with its own bases may have another residue than its source.
        rows = np.flatnonzero(source != self._get_sequence_codon(codon_index))
        rows = rows[self._read_residues(codon_index[rows]) != self._read_residues(source[rows])]
        source[rows] = codon_index[rows]
        mismatch_mask = self._uniprot_runs.is_substituted(source, self.first_codon)
        mismatch_mask[mismatch_mask] = self._read_residues(source[mismatch_mask]) != UNKNOWN
        return mismatch_mask

    def get_exon_numbers(
        self, transcript_index: IntArray, cds_offset: IntArray
    ) -> tuple[IntArray, IntArray]:
        """Return the 1-based exon at each 0-based CDS offset, and the exon count; 0 if unknown."""
        exon_count = self._properties["exon_count"][transcript_index].astype(np.int64)
        exon_number = self._properties["first_exon_number"][transcript_index].astype(np.int64)
        isoform_mask = transcript_index >= self.sequence_count
        for mask, is_isoform in ((~isoform_mask, False), (isoform_mask, True)):
            rows = np.flatnonzero(mask & (exon_count > 0))
            if not len(rows):
                continue
            starts = (
                self.isoforms.load_exons(sort_unique(transcript_index[rows])).first_base
                if is_isoform
                else self.intron_positions
            )
            first_base = 3 * self.first_codon[transcript_index[rows]]
            bounds = np.array([first_base, first_base + cds_offset[rows]])
            exon_number[rows] += np.diff(search_sorted(starts, bounds, "right"), axis=0)[0]
        return exon_number, exon_count

    def find_isoforms(self, name: str, include_incomplete: bool = False) -> list[int]:
        """Look up a symbol or id among the transcripts and the complete isoforms of all assemblies.

        The result is in rank order, except that ids with the version of `name` come first.
        """
        name, matches = name.upper(), self.find_transcripts(name)
        if len(self) > self.sequence_count:
            extra_rows = self._isoform_gene_table.find_candidate_rows(name)
            gene_rows = [
                row
                for row in (*matches, *(self.sequence_count + row for row in extra_rows))
                if _names_gene(name, self._get_gene_names(row))
            ]
            isoform_index = np.array(
                self.isoforms.find_by_gene_rows(gene_rows)
                if gene_rows
                else self.isoforms.find_by_id(strip_version(name)),
                np.intp,
            )
            complete_mask = self.has_flags(isoform_index, TranscriptFlag.COMPLETE)
            matches = matches + isoform_index[complete_mask | include_incomplete].tolist()
        return sorted(
            set(matches),
            key=lambda index: ("." in name and name not in self.get_names(index), self.rank[index]),
        )

    def find_transcripts(self, name: str) -> list[int]:
        """Look up a symbol or id, ignoring case, version and isoforms. MANE Select is first."""
        name = name.upper()
        if name in self._matches_by_name:
            return self._matches_by_name[name]
        rows = {
            index: self.get_names(index) for index in self._names_table.find_candidate_rows(name)
        }
        if len(rows) > 1:
            rows = dict(sorted(rows.items(), key=lambda row: self._get_preference(*row)))
        for key in (name, name.rpartition(".")[0]):
            by_symbol = [index for index, names in rows.items() if names.symbol.upper() == key]
            by_id = [index for index, names in rows.items() if key in _list_unversioned_ids(names)]
            if key and (by_symbol or by_id):
                return self._matches_by_name.setdefault(name, [*dict.fromkeys(by_symbol + by_id)])
        return []

    def find_uniprot_codons(self, accessions: list[str], positions: IntArray) -> IntArray:
        """Return the codon index of each 1-based Swiss-Prot position, or -1. Prefer MANE Select."""
        # Runs and positions are searched by the key `key_by_accession[accession] + position`.
        key_by_accession = {name: row << 32 for row, name in enumerate(dict.fromkeys(accessions))}
        pairs = [
            (key, index)
            for accession, key in key_by_accession.items()
            for index in self.find_transcripts(accession)
            if self.get_names(index).uniprot == accession
        ]
        pair_key, transcript_index = np.array(pairs, np.int64).reshape(-1, 2).T
        runs = self._uniprot_runs
        first_run, end_run = np.searchsorted(
            runs.first_codon, self.first_codon[transcript_index + np.array([[0], [1]])]
        )
        pair_index, run_index = expand_ranges(first_run, end_run - first_run)
        starts = pair_key[pair_index] + runs.first_position[run_index]
        keys = np.fromiter(map(key_by_accession.get, accessions), np.int64) + positions
        row_index, match_index = IntervalIndex(
            starts, starts + runs.length[run_index]
        ).find_containing(keys)
        order = np.argsort(-match_index)  # the last assignment wins
        row_index, run_index = row_index[order], run_index[match_index[order]]
        codon_index = np.full(len(positions), -1)
        run_offset = positions[row_index] - runs.first_position[run_index]
        codon_index[row_index] = runs.first_codon[run_index] + run_offset
        return codon_index

    @cached_property
    def missing_gene_symbols(self) -> set[str]:
        """Return the uppercase symbols of the genes that are missing on any assembly."""
        lines = self._store.read_table_lines("genes/lacking")
        return {line.partition("\t")[0].upper() for line in lines}

    @cached_property
    def all_names(self) -> list[TranscriptNames]:
        """Return the names of the transcripts that have a sequence."""
        lines = self._store.read_table_lines("genes/transcripts")
        return [TranscriptNames._make(line.split("\t")) for line in lines]

    @cached_property
    def first_transcript_by_protein(self) -> IntArray:
        """Return the lowest transcript index of each protein."""
        return np.unique(self.protein_index, return_index=True)[1]

    @cached_property
    def intron_positions(self) -> IntArray:
        """Return the sorted coding base index of the base after each intron, without isoforms."""
        if "genes/introns.npy" in self._store.files:
            return self._store.load_array("genes/introns")
        tables = (f"genes/exons.{name}" for name in self._store.manifest["assemblies"])
        starts = sort_unique(np.concatenate([self._store.load_array(name)[-1] for name in tables]))
        return starts[(starts > 0) & ~is_member(starts, 3 * self.first_codon)]

    def _read_residues(self, codon_index: IntArray) -> IntArray:
        if not len(codon_index):
            return codon_index
        return self.read_codons(self.get_transcript_index(codon_index), codon_index)[0]

    def _get_sequence_codon(self, codon_index: IntArray) -> IntArray:
        """Replace the codons of isoforms by their sources."""
        isoform_mask = codon_index >= self.first_codon[self.sequence_count]
        if not isoform_mask.any():
            return codon_index
        source = codon_index.copy()
        source[isoform_mask] = self.get_source_codon(codon_index[isoform_mask])
        return source

    def _locate_stored(
        self, transcript_index: IntArray, codon_index: IntArray, source: IntArray
    ) -> tuple[IntArray, IntArray]:
        """Return the transcript and codon index of each `source`; codon 0 replaces NO_SOURCE."""
        shared_mask = source != codon_index
        if shared_mask.any():
            source = np.maximum(source, 0)
            transcript_index = np.array(np.broadcast_to(transcript_index, source.shape))
            transcript_index[shared_mask] = self.get_transcript_index(source[shared_mask])
        return transcript_index, source

    def _get_stored_site(self, transcript_index: IntArray, codon_index: IntArray) -> IntArray:
        protein_start: IntArray = self._proteins.start[self.protein_index[transcript_index]]
        return protein_start - self.first_codon[transcript_index] + codon_index

    def _get_gene_names(self, gene_row: int) -> TranscriptNames:
        if gene_row < self.sequence_count:
            return self.get_names(gene_row)
        row = self._isoform_gene_table.get_row(gene_row - self.sequence_count)
        return TranscriptNames._make(row)

    def _get_preference(self, index: int, names: TranscriptNames) -> tuple[bool, int, int]:
        """Sort by placement, MANE status, a RefSeq protein, and then similarity to Swiss-Prot."""
        is_unplaced = not self._properties["flags"][index] & TranscriptFlag.PLACED.value
        if names.mane in _TIER_BY_MANE_STATUS:
            return is_unplaced, _TIER_BY_MANE_STATUS[names.mane], 0
        bounds = self.first_codon[index : index + 2].astype(self._uniprot_runs.first_codon.dtype)
        identical_count = self._uniprot_runs.length[
            slice(*np.searchsorted(self._uniprot_runs.first_codon, bounds))
        ].sum()
        distance = int(bounds[1] - bounds[0] - 2 * identical_count)
        return is_unplaced, 2 if names.refseq_protein else 3, distance

    @cached_property
    def _names_table(self) -> NameTable:
        return NameTable(self._store.read_bytes("genes/transcripts.tsv"))

    @cached_property
    def _isoform_gene_table(self) -> NameTable:
        return NameTable(self._store.read_bytes("genes/isoform_genes.tsv"))
