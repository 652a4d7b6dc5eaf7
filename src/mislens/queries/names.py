"""Looking up the names of written variants: the genes they denote and the numberings they allow."""

import re
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mislens.arrays import IntArray
from mislens.known.symbols import find_current_symbols, find_hgnc_gene, get_symbol_history
from mislens.mapping.transcript_selection import TranscriptSelection
from mislens.reference.transcript_properties import TranscriptFlag
from mislens.reference.transcripts import TranscriptNames, Transcripts, strip_version

_SEQUENCE_ID_PATTERN = re.compile(r"ENS[TP]\d|[NXY][MPR]_\d")


class Origin(IntEnum):
    """Why a written variant may have a reading. Each of the first four can be the result alone."""

    DOCUMENTED = 0
    ACCESSION = 1  # Swiss-Prot's numbering, which the name asks for
    ENSEMBL_VERSION = 2
    RSID = 3
    # These need another part of the name to confirm them.
    OLDER_VERSION = 4  # an older numbering of the Ensembl transcript that matches a RefSeq id
    SWISS_PROT = 5
    LISTED = 6  # the numbering of a transcript of --transcripts
    OTHER_GENE = 7  # a gene whose alias is the previous symbol that was written
    OTHER_ASSEMBLY = 8


class Numbering(NamedTuple):
    """A transcript's positions; for ACCESSION and SWISS_PROT, its Swiss-Prot entry's."""

    transcript_index: int
    origin: int


class NameIndex:
    """Caches its lookups. Threads may share it, as a result depends only on its name."""

    def __init__(self, transcripts: Transcripts, selection: TranscriptSelection) -> None:
        self._transcripts = transcripts
        self._list_position = {index: order for order, index in enumerate(selection.listed)}
        self._numberings: dict[str, list[Numbering]] = {}
        self._symbols: dict[str, frozenset[str]] = {}
        self._gene_matches: dict[tuple[str, int], bool] = {}

    def find_numberings(self, name: str) -> list[Numbering]:
        """Return the numberings that `name` may mean, the documented one first."""
        if (numberings := self._numberings.get(name)) is None:
            numberings = self._numberings[name] = self._look_up_numberings(name)
        return numberings

    def find_gene_symbols(self, name: str) -> frozenset[str]:
        """Return the symbol of every gene that `name` denotes, or has denoted."""
        if (symbols := self._symbols.get(name)) is None:
            matches = self._transcripts.find_transcripts(name) or [
                numbering.transcript_index for numbering in self.find_numberings(name)
            ]
            symbols = frozenset(self._transcripts.get_names(index).symbol for index in matches)
            self._symbols[name] = symbols
        return symbols

    def has_denoted_gene(self, name: str, transcript_index: int) -> bool:
        """Return whether `name` is a current, previous or alias name of a transcript's gene."""
        if (is_match := self._gene_matches.get((name, transcript_index))) is None:
            symbol = self._transcripts.get_names(transcript_index).symbol
            is_match = self._gene_matches[name, transcript_index] = (
                symbol.upper() == name
                or symbol in self.find_gene_symbols(name)
                or any(symbol in symbols for symbols in get_symbol_history(name))
            )
        return is_match

    def list_gene_transcripts(self, transcript_index: int) -> list[int]:
        """Return the transcripts of a transcript's gene, and then its complete isoforms by rank."""
        transcripts = self._transcripts
        matches = transcripts.find_transcripts(transcripts.get_names(transcript_index).symbol)
        if len(transcripts) == transcripts.sequence_count:
            return matches or [transcript_index]
        gene_rows, isoform_index = self._isoforms_by_gene_row
        return matches + [
            index
            for row in matches
            for index in isoform_index[gene_rows[row] : gene_rows[row + 1]].tolist()
        ] or [transcript_index]

    def list_selected_transcripts(self, transcript_index: int) -> list[int]:
        """Return the gene's transcripts that are in --transcripts, in that file's order."""
        if not self._list_position:
            return []
        listed = self._list_position.keys() & self.list_gene_transcripts(transcript_index)
        return sorted(listed, key=self._list_position.__getitem__)

    def is_sequence_id(self, name: str) -> bool:
        """Return whether `name` denotes one transcript or protein, and not a gene or accession."""
        return bool(_SEQUENCE_ID_PATTERN.match(name))

    def _look_up_numberings(self, name: str) -> list[Numbering]:
        transcripts = self._transcripts
        if self.is_sequence_id(name):
            return self._find_versions(name)
        matches = transcripts.find_transcripts(name)
        # UniProt's -1 is the canonical sequence.
        if not matches and name.endswith("-1"):
            matches = transcripts.find_transcripts(name[:-2])
            matches = [
                index for index in matches if transcripts.get_names(index).uniprot == name[:-2]
            ]
        aliases = []
        if not matches and (matches := self._find_by_hgnc(name)) and find_current_symbols(name):
            aliases = [
                transcripts.find_transcripts(gene) for gene in get_symbol_history(name).alias_of
            ]
        if not (matches := matches or transcripts.find_isoforms(name)):
            return []
        index, names = matches[0], transcripts.get_names(matches[0])
        if names.uniprot == strip_version(name.removesuffix("-1")):
            return [Numbering(index, Origin.ACCESSION)]
        return [
            Numbering(index, Origin.DOCUMENTED),
            *[Numbering(index, Origin.SWISS_PROT)] * bool(names.uniprot),
            *(Numbering(other, Origin.LISTED) for other in self.list_selected_transcripts(index)),
            *(Numbering(others[0], Origin.OTHER_GENE) for others in aliases if others),
        ]

    def _find_by_hgnc(self, name: str) -> list[int]:
        """Look up a previous or alias symbol of one gene, or a symbol newer than the reference."""
        symbols = find_current_symbols(name) or [name]
        if len(symbols) > 1 or not (gene := find_hgnc_gene(symbols[0])):
            return []
        for find in (self._transcripts.find_transcripts, self._transcripts.find_isoforms):
            if matches := next(filter(None, map(find, filter(None, gene))), None):
                return matches
        return []

    def _find_versions(self, identifier: str) -> list[Numbering]:
        """Return the transcript with exactly this id, or else every version of it."""
        transcripts, is_ensembl = self._transcripts, identifier.startswith("ENS")
        matches = transcripts.find_transcripts(identifier)
        if matches and "." in identifier and identifier in transcripts.get_names(matches[0]):
            return [Numbering(matches[0], Origin.DOCUMENTED)]
        if matches and not identifier.startswith("ENSP"):
            stable_id = strip_version(transcripts.get_names(matches[0]).transcript)
            matches = matches[:1] + [
                index
                for index in self.list_gene_transcripts(matches[0])
                if index != matches[0] and self._get_stable_id(index) == stable_id
            ]
        elif is_ensembl:
            matches = transcripts.find_isoforms(identifier)
        if is_ensembl and "." in identifier:
            exact = [
                index for index in matches if _has_id(transcripts.get_names(index), identifier)
            ]
            matches = exact[:1] or matches
        origin = Origin.ENSEMBL_VERSION if is_ensembl else Origin.OLDER_VERSION
        return [
            Numbering(index, origin if order else Origin.DOCUMENTED)
            for order, index in enumerate(matches)
        ]

    def _get_stable_id(self, transcript_index: int) -> str:
        transcripts = self._transcripts
        if transcript_index < transcripts.sequence_count:
            return strip_version(transcripts.get_names(transcript_index).transcript)
        return strip_version(transcripts.isoforms.get_ids(transcript_index)[0])

    @cached_property
    def _isoforms_by_gene_row(self) -> tuple[IntArray, IntArray]:
        """Return each gene row's first offset, and the complete isoforms by gene row and rank."""
        transcripts = self._transcripts
        isoform_index = np.arange(transcripts.sequence_count, len(transcripts))
        isoform_index = isoform_index[transcripts.has_flags(isoform_index, TranscriptFlag.COMPLETE)]
        gene_row = transcripts.isoforms.get_rows(isoform_index)["gene_row"].astype(np.int64)
        order = np.argsort(gene_row << 32 | transcripts.rank[isoform_index])
        offsets = np.searchsorted(gene_row[order], np.arange(transcripts.sequence_count + 1))
        return offsets, isoform_index[order]


def format_transcript_id(names: TranscriptNames) -> str:
    return names.refseq_mrna or names.transcript


def _has_id(names: TranscriptNames, identifier: str) -> bool:
    return identifier in (names.transcript, names.protein)
