"""The reference, model and optional genome that every scoring command opens."""

from copy import copy
from os import fspath
from pathlib import Path
from typing import Self

from mislens import __version__
from mislens.arrays import BoolArray
from mislens.assembly.hints import get_contig_hints, get_option_hints
from mislens.io.paths import FilePath
from mislens.known.variants import KnownVariants
from mislens.mapping.genome_fasta import GenomeFasta
from mislens.mapping.mapper import Mapper
from mislens.mapping.transcript_selection import DEFAULT_SELECTION, read_transcript_selection
from mislens.prediction.predictor import Predictor
from mislens.reference import Reference
from mislens.scoring.model import find_model


class Resources:
    """Opened once from a command's options, shared by its threads, and never modified."""

    def __init__(
        self,
        assembly: str | None = None,
        fasta: FilePath | None = None,
        model: FilePath = "extended",
        reference: FilePath | None = None,
        *,
        transcripts: FilePath | None = None,
        known: FilePath | None = None,
    ) -> None:
        hints = list(get_option_hints(assembly))
        self.reference = Reference(reference)
        self.model, model_checksum = find_model(fspath(model), self.reference.store.directory)
        self.selection = read_transcript_selection(transcripts, self.reference.transcripts)
        self.known = KnownVariants(self.reference, known)
        self.predictor = Predictor(
            self.reference, self.model, selection=self.selection, known=self.known
        )
        self.fasta = GenomeFasta(Path(fasta)) if fasta else None
        if self.fasta:
            contigs = [(name, length, None) for name, length in self.fasta.contig_lengths.items()]
            hints += get_contig_hints(str(self.fasta.path), contigs)
        self.assembly_hints = tuple(hints)
        # For `validate_paths`. "all" and the name of an embedded model match no file.
        self.input_paths = [fasta, model, self.reference.store.directory, transcripts, known]
        self.provenance = {
            "version": __version__,
            "reference": f"sha256:{self.reference.store.checksum}",
            "model": f"sha256:{model_checksum}",
            "known": f"sha256:{self.known.checksum}",
        }

    def create_mapper(self, assembly: str, gene_mask: BoolArray | None = None) -> Mapper:
        """Create a mapper; `gene_mask`, by transcript, restricts it to some genes."""
        return Mapper(self.reference, assembly, self.fasta, self.selection, gene_mask)

    def with_reference(self, reference: Reference) -> Self:
        """Return a copy that scores the proteins of `reference` with the same model."""
        resources = copy(self)
        resources.reference, resources.predictor = reference, Predictor(reference, self.model)
        resources.selection = DEFAULT_SELECTION
        return resources
