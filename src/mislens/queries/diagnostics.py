"""Describing why a written variant can't be resolved."""

import difflib
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from mislens.arrays import IntArray, expand_ranges
from mislens.biology import bases
from mislens.biology.residues import THREE_LETTERS, decode_residues
from mislens.known.symbols import find_current_symbols
from mislens.queries.names import Numbering, Origin, format_transcript_id
from mislens.queries.query_types import UNKNOWN_TRANSCRIPT, CodingQuery, Diagnostic, ProteinQuery
from mislens.reference import Reference
from mislens.variants.flags import Flag

NOT_A_SUBSTITUTION = "this is not a substitution within a coding sequence"


def describe_non_missense(reason: str, transcript_index: int = UNKNOWN_TRANSCRIPT) -> Diagnostic:
    message = f"this is not a missense change ({reason})"
    return Diagnostic(Flag.NOT_MISSENSE, message, transcript_index)


class DiagnosticBuilder:
    def __init__(self, reference: Reference) -> None:
        self._transcripts = reference.transcripts

    def describe_unknown_name(self, name: str, *, suggest_symbols: bool = True) -> Diagnostic:
        if name in self._transcripts.missing_gene_symbols:
            message = f"{name} is one of the genes that the reference lacks"
            return Diagnostic(Flag.NO_TRANSCRIPT, message)
        message = f"the reference has no gene, transcript or protein named {name}"
        if re.fullmatch(r"(ENS[TP]|[NX][MPR]_)[\d.]+|LRG_\w+|\w{6,10}-\d+", name):
            message += (
                "; give a genomic position or an Ensembl transcript, or if the numbering is "
                "MANE Select's, try the gene's symbol"
            )
        elif len(symbols := find_current_symbols(name)) > 1:
            message = f"{name} has been a symbol of several genes: {', '.join(symbols)}"
        elif symbols:
            message += f", or {symbols[0]}, which is its current symbol"
        elif suggest_symbols and (symbols := self._suggest_symbols(name)):
            message += f"; did you mean {' or '.join(symbols)}?"
        return Diagnostic(Flag.UNKNOWN_NAME, message)

    def describe_mismatches(
        self,
        queries: Sequence[ProteinQuery | CodingQuery],
        numberings: Sequence[Numbering],
        base_index: IntArray,
    ) -> list[Diagnostic]:
        """State what each query's documented numbering has. `base_index` is -1 outside it."""
        transcripts = self._transcripts
        base_count = np.array(
            [len(query.ref) * (3 if isinstance(query, ProteinQuery) else 1) for query in queries],
            np.intp,
        )
        codon_count = ((base_index % 3 + base_count + 2) // 3) * (base_index >= 0)
        _, codon_index = expand_ranges(base_index // 3, codon_count)
        residues, codons = transcripts.read_codons(
            transcripts.get_transcript_index(codon_index), codon_index
        )
        sequence, codon_list = decode_residues(residues.astype(np.uint8)), codons.tolist()
        bounds = pairwise([0, *np.cumsum(codon_count).tolist()])
        diagnostics = []
        for query, numbering, (start, end) in zip(queries, numberings, bounds, strict=True):
            if isinstance(query, ProteinQuery):
                flag, message = (
                    Flag.WRONG_REFERENCE,
                    self._describe_residues(query, numbering, sequence[start:end]),
                )
            else:
                flag, message = self._describe_bases(
                    query, numbering, sequence[start:end], codon_list[start:end]
                )
            diagnostics.append(Diagnostic(flag, message, numbering.transcript_index))
        return diagnostics

    def _describe_residues(self, query: ProteinQuery, numbering: Numbering, residues: str) -> str:
        transcripts, subject = self._transcripts, self._format_numbering(numbering)
        position = query.position + (len(query.ref) - 1) * (query.position > 0)
        if not residues and numbering.origin == Origin.ACCESSION:
            return f"residue {position} of {subject} is in no transcript that the reference has"
        if not residues:
            index = numbering.transcript_index
            length = transcripts.first_codon[index + 1] - transcripts.first_codon[index] - 1
            return f"{subject} has {length:,} residues, so none at {position}"
        offset = 0 if residues[0] not in ("X", query.ref[0]) else len(query.ref) - 1
        actual, stated = THREE_LETTERS[residues[offset]], THREE_LETTERS[query.ref[offset]]
        return f"{subject} has {actual} at {query.position + offset}, not {stated}"

    def _describe_bases(
        self, query: CodingQuery, numbering: Numbering, residues: str, codons: list[int]
    ) -> tuple[Flag, str]:
        subject = self._format_numbering(numbering)
        if not self._transcripts.has_cds_numbering(np.array([numbering.transcript_index]))[0]:
            return Flag.NO_TRANSCRIPT, f"the reference has no bases for {subject}; give the p. name"
        if not residues:
            return (
                Flag.NOT_CODING,
                f"the reference has no coding base c.{query.position} of {subject}",
            )
        sequence = "".join(
            letters if len(letters) == 1 else "N"
            for codon in codons
            for letters in bases.get_codon_letters(codon)
        )
        offset = (query.position - 1) % 3
        stored = sequence[offset : offset + len(query.ref)]
        if query.ref == "N" * len(stored) or query.ref == query.alt == stored:
            return describe_non_missense("no base changes")[:2]
        first = query.position - offset
        translation = "".join(THREE_LETTERS[residue] for residue in residues)
        actual = f"c.{first}_{first + len(sequence) - 1} is {sequence} ({translation})"
        return Flag.WRONG_REFERENCE, f"in {subject}, {actual}"

    def _suggest_symbols(self, name: str) -> list[str]:
        """Return up to four similar symbols, transpositions first."""
        letters = set(name)
        candidates = [symbol for symbol in self._symbols if len(letters.difference(symbol)) <= 1]
        transpositions = [symbol for symbol in candidates if sorted(symbol) == sorted(name)]
        matches = difflib.get_close_matches(name, transpositions, 2, 0.7)
        matches += difflib.get_close_matches(name, candidates, 3, 0.7)
        return [self._symbols[symbol] for symbol in dict.fromkeys(matches)][:4]

    def _format_numbering(self, numbering: Numbering) -> str:
        names = self._transcripts.get_names(numbering.transcript_index)
        if numbering.origin == Origin.ACCESSION:
            return f"Swiss-Prot's {names.uniprot}"
        return f"{names.symbol} ({format_transcript_id(names)})"

    @cached_property
    def _symbols(self) -> dict[str, str]:
        return {names.symbol.upper(): names.symbol for names in self._transcripts.all_names}
