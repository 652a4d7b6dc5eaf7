"""Reading bases from the user's genome."""

import logging
from itertools import pairwise
from pathlib import Path

import numpy as np

from mislens.arrays import ByteArray, IntArray, find_run_starts
from mislens.biology import bases, genome
from mislens.errors import InputError
from mislens.io.indexed_fasta import IndexedFasta


class GenomeFasta:
    """An indexed FASTA, plain or BGZF, that has at least one human chromosome."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = IndexedFasta(path)
        self.contig_lengths = {name: row.length for name, row in self._file.sequences.items()}
        chromosome_by_name = {
            name: chromosome
            for name in self.contig_lengths
            if (chromosome := genome.identify_contig(name).chromosome) != genome.OTHER_CONTIG
            and not genome.is_pseudoautosomal_contig(name)
        }
        if not chromosome_by_name:
            first_name = next(iter(self.contig_lengths), "missing")
            cause = f"no sequence is named as a human chromosome (the first is {first_name})"
            raise InputError(path, f"this FASTA is not a genome: {cause}")
        self._file.validate_sequences(chromosome_by_name)
        self.contig_names = {
            chromosome: name
            for name, chromosome in chromosome_by_name.items()
            if self.contig_lengths[name] != genome.HG19_CHRM_LENGTH
        }
        self._missing_chromosomes: set[int] = set()

    def fetch_bases(self, loci: IntArray) -> ByteArray:
        """Return the base at each locus, in the shape of `loci`; 0 on a missing chromosome."""
        # Loci mostly arrive in sorted runs, on which the stable sort is fast.
        order = np.argsort(loci, axis=None, kind="stable")
        chromosome, position = genome.split_locus(loci.ravel()[order])
        fetched = np.zeros(len(order), np.uint8)
        for start, end in pairwise([*find_run_starts(chromosome).tolist(), len(order)]):
            if contig := self.contig_names.get(int(chromosome[start])):
                letters = self._file.read_letters(contig, position[start:end])
                fetched[order[start:end]] = bases.FROM_LETTER[letters]
            else:
                self._missing_chromosomes.add(int(chromosome[start]))
        return fetched.reshape(loci.shape)

    def warn_missing_contigs(self) -> None:
        """Log the chromosomes that were requested since the last call, and that the file lacks."""
        missing, self._missing_chromosomes = self._missing_chromosomes, set()
        if names := [name for index, name in enumerate(genome.CHROMOSOMES) if index in missing]:
            has_prefix = any(name.startswith("chr") for name in self.contig_lengths)
            names = [f"chr{name.removesuffix('T')}" if has_prefix else name for name in names]
            logging.getLogger(__name__).warning(
                "warning: %s lacks the contigs %s, so their codons may be ambiguous",
                self.path,
                ", ".join(names),
            )
