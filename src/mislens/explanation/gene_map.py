"""The scores of every possible substitution in one gene's protein."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from mislens.arrays import FloatArray, IntArray
from mislens.assembly.hints import reconcile_hints
from mislens.biology.residues import STANDARD, UNKNOWN, decode_residues
from mislens.errors import InputError, VariantError
from mislens.explanation.known_matches import KnownVariant, list_protein_variants
from mislens.explanation.proteins import find_domain_regions
from mislens.known.panels import resolve_genes
from mislens.parallel import WorkerPool, get_default_thread_count
from mislens.prediction.resources import Resources
from mislens.queries.diagnostics import DiagnosticBuilder
from mislens.reference.proteins import DomainRegion
from mislens.reference.source_codons import NO_SOURCE
from mislens.variants.substitutions import Substitutions

_RESIDUES_PER_TASK = 1024


class GeneMap(NamedTuple):
    """The score of every substitution in a protein.

    `scores` has shape (len(sequence), 20): a row per 0-based position, and a column per new residue
    in the order of STANDARD. It is NaN for the reference residue, the start codon and residues
    that are unknown or have no evidence in any transcript.
    """

    gene: str
    transcript: str
    sequence: str
    scores: FloatArray
    regions: list[DomainRegion]
    refseq: str
    known_variants: list[KnownVariant]
    known_dates: dict[str, str]
    provenance: dict[str, str]  # keyed as the columns of `mislens score`

    def as_dict(self) -> dict[str, Any]:
        """Return the object that `mislens explain GENE --json` prints."""
        fields = self._asdict()
        del fields["provenance"]
        return {
            **fields,
            "new_residues": STANDARD,
            "scores": [
                [None if math.isnan(score) else score for score in row]
                for row in self.scores.tolist()
            ],
            "regions": [
                {"first": region.start + 1, "last": region.end, **region.domain._asdict()}
                for region in self.regions
            ],
            "known_variants": [variant.as_dict() for variant in self.known_variants],
            **self.provenance,
        }


def map_gene(resources: Resources, name: str, thread_count: int | None = None) -> GeneMap:
    """Score the leading transcript that `name` matches. Raise `VariantError` if there is none."""
    reference, transcripts = resources.reference, resources.reference.transcripts
    hint = reconcile_hints(resources.assembly_hints)
    transcript_index = _select_transcript(resources, name, hint.assembly if hint else None)
    start, end = transcripts.first_codon[transcript_index : transcript_index + 2]
    codon_index = np.arange(start, end - 1)
    residues, _ = transcripts.read_codons(np.full_like(codon_index, transcript_index), codon_index)
    scorable_mask = (residues != UNKNOWN) & (transcripts.get_source_codon(codon_index) != NO_SOURCE)
    scorable_mask[:1] = False  # a change of the first residue is a start loss
    if not scorable_mask.any():
        raise VariantError(name, "the reference has no evidence for any residue of this transcript")
    site_index = transcripts.get_site_index(
        np.full_like(codon_index, transcript_index), codon_index
    )
    scores = np.full((len(residues), len(STANDARD)), np.nan)

    def score_residues(rows: IntArray) -> None:
        row_index, alt = np.nonzero(residues[rows, None] != np.arange(len(STANDARD)))
        rows = rows[row_index]
        substitutions = Substitutions(site_index[rows], residues[rows], alt)
        scores[rows, alt] = resources.predictor.scorer.compute_scores(
            reference.proteins, substitutions
        )

    rows = np.flatnonzero(scorable_mask)
    with WorkerPool(thread_count or get_default_thread_count()) as workers:
        list(
            workers.map(
                score_residues, np.array_split(rows, math.ceil(len(rows) / _RESIDUES_PER_TASK))
            )
        )

    names, provenance = transcripts.get_names(transcript_index), resources.provenance
    assemblies = reference.list_assemblies(transcript_index) or reference.assemblies
    return GeneMap(
        gene=names.symbol,
        transcript=names.transcript,
        sequence=decode_residues(residues.astype(np.uint8)),
        scores=scores,
        regions=find_domain_regions(reference, transcript_index),
        refseq=names.refseq_mrna,
        known_variants=list_protein_variants(resources, transcript_index),
        known_dates=resources.known.dates,
        provenance={
            "assembly": hint.assembly if hint else assemblies[0],
            "mislens_version": provenance["version"],
            **{f"{key}_checksum": provenance[key] for key in ("reference", "model", "known")},
        },
    )


def _select_transcript(resources: Resources, name: str, assembly: str | None) -> int:
    """Prefer a listed transcript, and then one with a sequence that is on `assembly`."""
    reference, transcripts = resources.reference, resources.reference.transcripts
    matches = transcripts.find_isoforms(name)
    if not transcripts.find_transcripts(name) and not name.upper().startswith(("ENST", "ENSP")):
        with suppress(InputError):
            matches = resolve_genes([name], None, reference).genes[0].transcript_index
    if not matches:
        diagnostic = DiagnosticBuilder(reference).describe_unknown_name(name.upper())
        raise VariantError(name, diagnostic.message)
    if name.upper() in transcripts.get_names(matches[0])[2:4] and "." in name:
        return matches[0]
    listed = [index for index in resources.selection.listed if index in matches]
    sequences = [index for index in matches if index < transcripts.sequence_count]
    placed = [
        index for index in sequences if assembly and assembly in reference.list_assemblies(index)
    ]
    return (listed or placed or sequences or matches)[0]
