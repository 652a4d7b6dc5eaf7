"""Conversion of MISLENS entries back into protein changes, so that reasons can be computed."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import numpy as np

from mislens.arrays import IntArray, sort_unique
from mislens.biology import genome
from mislens.biology.residues import LETTERS
from mislens.mapping.consequences import CodingConsequence, compute_protein_consequence
from mislens.mapping.protein_changes import ProteinChanges
from mislens.reference import Reference
from mislens.reference.exons import NO_TRANSCRIPT
from mislens.reference.transcripts import TranscriptNames, strip_version
from mislens.report.calls import Entry, parse_flags

_RESIDUE_CHANGE = rf"[{LETTERS}]+(/[{LETTERS}]+)?"
_AMINO_ACIDS_PATTERN = re.compile(f"{_RESIDUE_CHANGE}(&{_RESIDUE_CHANGE})*")
_CODONS_PATTERN = re.compile(r"(?i)[a-z]+/[a-z]+(&[a-z]+/[a-z]+)*")


class EntryParser:
    """Locates entries among the transcripts of `assembly`."""

    def __init__(self, reference: Reference, assembly: str) -> None:
        self._assembly = assembly
        self._transcripts = transcripts = reference.transcripts
        first_base = reference.get_exons(assembly).first_base
        placed_index = transcripts.get_transcript_index(
            first_base[first_base != NO_TRANSCRIPT] // 3
        )
        self._placed_indexes_by_id = defaultdict(list)
        all_names = transcripts.all_names
        for index in sort_unique(placed_index).tolist():
            self._placed_indexes_by_id[strip_version(all_names[index].transcript)].append(index)

    def parse_changes(self, entries: Sequence[Entry | None], locus: IntArray) -> ProteinChanges:
        """Return a change for each entry that names codons of the reference.

        Its `allele_index` is the index into `entries`.
        """
        index_by_consequence: dict[tuple[str, str, str], int] = {}
        find_transcript, rows = cache(self._find_transcript), []
        for entry_index, entry in enumerate(entries):
            if entry is None:
                continue
            key = entry["Consequence"], entry["Amino_acids"], entry["Codons"]
            position = entry["Protein_position"].partition("-")[0]
            if not (position.isdecimal() and len(position) < 10 and _parse_consequence(*key)):
                continue
            transcript_index = find_transcript(
                entry["Feature"],
                entry["SYMBOL"],
                entry["HGVSc"].partition(":")[0],
                entry["HGVSp"].rpartition(":")[0],
            )
            if transcript_index is not None:
                consequence_index = index_by_consequence.setdefault(key, len(index_by_consequence))
                flags = parse_flags(entry["MisLens_flags"])
                rows.append(
                    (entry_index, transcript_index, int(position), consequence_index, flags)
                )
        columns = np.array(rows, np.int64).reshape(-1, 5).T
        first_codon = self._transcripts.first_codon
        changes = ProteinChanges(
            allele_index=columns[0],
            transcript_index=columns[1],
            chromosome=genome.get_chromosome(locus[columns[0]]),
            codon_index=first_codon[columns[1]] + columns[2] - 1,
            consequence_index=columns[3],
            flags=columns[4],
            consequences=list(filter(None, (_parse_consequence(*k) for k in index_by_consequence))),
        )
        codon_count = changes.map_consequences(lambda consequence: consequence.codon_count, np.intp)
        inside_mask = changes.codon_index + codon_count <= first_codon[columns[1] + 1]
        return changes.select(inside_mask & (columns[2] > 0))

    def _find_transcript(
        self, feature: str, symbol: str, transcript: str, protein: str
    ) -> int | None:
        """Look up `feature`, which has no version, and which two releases may use differently.

        `transcript` and `protein` are the versioned ids of an entry's HGVS names, or "".
        """
        conflict_counts = {}
        for index, names in self._iterate_candidates(feature):
            conflict_counts[index] = (
                (names.symbol != symbol)
                + (transcript not in ("", names.transcript))
                + (protein not in ("", names.protein))
            )
            if not conflict_counts[index]:
                return index
        return min(conflict_counts, key=conflict_counts.__getitem__, default=None)

    def _iterate_candidates(self, feature: str) -> Iterator[tuple[int, TranscriptNames]]:
        """Yield the transcripts with the id `feature`, those that are quickest to find first."""
        transcripts = self._transcripts
        for index in self._placed_indexes_by_id.get(feature, ()):
            yield index, transcripts.all_names[index]
        isoform_index = np.array(transcripts.isoforms.find_by_id(feature), np.intp)
        for index in transcripts.isoforms.select_assembly(self._assembly, isoform_index).tolist():
            yield index, transcripts.get_names(index)
        # With --fasta, a gene's codons may be those of a protein that has no exons.
        for index in transcripts.find_transcripts(feature):
            yield index, transcripts.get_names(index)


@lru_cache(maxsize=1 << 14)
def _parse_consequence(term: str, amino_acids: str, codons: str) -> CodingConsequence | None:
    """Return None if `codons` is empty, or if a subfield is malformed."""
    base_counts = set(map(len, re.split("[/&]", codons)))
    if not _CODONS_PATTERN.fullmatch(codons) or len(base_counts) > 1:
        return None
    codon_count, remainder = divmod(base_counts.pop(), 3)
    if not amino_acids and not remainder:  # in an alternative exon whose bases are unknown
        return CodingConsequence(term, "", codons, "", (0, 0), codon_count, missense=(), flags=0)
    residue_counts = set(map(len, re.split("[/&]", amino_acids)))
    if (
        remainder
        or residue_counts != {codon_count}
        or not _AMINO_ACIDS_PATTERN.fullmatch(amino_acids)
    ):
        return None
    consequence = compute_protein_consequence(amino_acids)._replace(term=term, codons=codons)
    return consequence if consequence.may_be_missense() else consequence._replace(missense=())
