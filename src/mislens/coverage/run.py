"""The table of `mislens coverage`, with a row for each gene of a panel."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mislens import progress
from mislens.arrays import IntArray, is_member, merge_intervals
from mislens.assembly.hints import reconcile_hints
from mislens.coverage.counts import (
    CATEGORIES,
    CAUSES,
    MITOCHONDRIAL,
    TOTAL,
    UNITS_PER_SNV,
    count_snvs,
)
from mislens.export.snvs import LocusSpans, iterate_locus_batches
from mislens.known.panels import GenePanel, PanelGene
from mislens.parallel import WorkerPool
from mislens.prediction.resources import Resources
from mislens.reference.exons import NO_TRANSCRIPT
from mislens.variants.flags import Flag

_CAUSE_TEXTS = {
    MITOCHONDRIAL: "levels are calibrated on nuclear genes",
    Flag.NO_TRANSCRIPT.label: "the reference has no sequence that fits these exons",
    Flag.ALTERNATIVE_EXON.label: "the exon is only in transcripts without evidence",
    Flag.REF_MISMATCH.label: "the genome's base is not the transcript's",
    Flag.NO_EVIDENCE.label: "the residue has no evidence",
    Flag.NO_PROFILE.label: "the residue has no language-model profile",
    Flag.AMBIGUOUS_CODON.label: "a base of the codon is unknown",
}


class _GeneTarget(NamedTuple):
    """What is counted for one gene on one assembly."""

    transcript_index: list[int]  # those whose exons are counted, the leading one first
    mapped_index: list[int]  # those whose entries are counted
    spans: LocusSpans
    alternative_base_count: int


def compute_coverage(
    resources: Resources, panel: GenePanel, workers: WorkerPool
) -> list[dict[str, object]]:
    """Predict every SNV of each gene, on the first assembly unless `resources` names one."""
    hint = reconcile_hints(resources.assembly_hints)
    assembly = hint.assembly if hint else resources.reference.assemblies[0]
    targets = list(_iterate_targets(resources, assembly, panel))

    def count_batch(task: tuple[int, IntArray]) -> tuple[int, Counter[str]]:
        gene_index, loci = task
        gene_mask = np.zeros_like(panel.gene_mask)
        gene_mask[targets[gene_index].mapped_index] = True
        mapper = resources.create_mapper(assembly, gene_mask)
        return gene_index, count_snvs(loci, mapper, resources.predictor)

    tasks = (
        (gene_index, loci)
        for gene_index, target in enumerate(targets)
        for loci in iterate_locus_batches(target.spans)
    )
    counts: list[Counter[str]] = [Counter() for _ in targets]
    for gene_index, batch_counts in workers.map_ordered(count_batch, tasks):
        counts[gene_index] += batch_counts
        progress.show_progress(f"{gene_index + 1:,} of {len(targets):,} genes")
    return [
        _create_row(resources, assembly, *columns)
        for columns in zip(panel.genes, targets, counts, strict=True)
    ]


def _iterate_targets(
    resources: Resources, assembly: str, panel: GenePanel
) -> Iterator[_GeneTarget]:
    """Count a gene's transcripts with a sequence and its listed ones, or else its first isoform."""
    transcripts, exons = resources.reference.transcripts, resources.reference.get_exons(assembly)
    alternative = transcripts.isoforms.get_alternative_exons(assembly)
    alternative_base_count = np.bincount(
        alternative.transcript_index, alternative.length, len(transcripts)
    )
    exon_index = np.flatnonzero(exons.first_base != NO_TRANSCRIPT)
    exon_transcript = transcripts.get_transcript_index(exons.first_base[exon_index] // 3)
    panel_mask = panel.gene_mask[exon_transcript]
    exon_index, exon_transcript = exon_index[panel_mask], exon_transcript[panel_mask]
    listed = resources.selection.listed
    for gene in panel.genes:
        gene_index = np.array(gene.transcript_index)
        exon_mask = np.isin(exon_transcript, gene_index)
        sequence_index = gene_index[is_member(gene_index, exon_transcript[exon_mask])].tolist()
        isoform_index = transcripts.isoforms.select_assembly(assembly, gene_index)
        isoforms = gene_index[is_member(gene_index, isoform_index)].tolist()
        listed_index = [index for index in listed if index in sequence_index + isoforms]
        counted = list(dict.fromkeys(listed_index + (sequence_index or isoforms[:1])))

        start, length = exons.start[exon_index[exon_mask]], exons.length[exon_index[exon_mask]]
        # A pseudoautosomal gene is counted once, on X.
        chromosome = exons.chromosome[exon_index[exon_mask]]
        start, length = (
            column[chromosome == chromosome.min(initial=255)] for column in (start, length)
        )
        if counted_isoforms := sorted(set(counted) - set(sequence_index)):
            isoform_exons = transcripts.isoforms.load_exons(np.array(counted_isoforms))
            start = np.append(start, isoform_exons.start)
            length = np.append(length, isoform_exons.length)
        spans = merge_intervals(start, start + length) if counted else (start, start)
        yield _GeneTarget(
            counted,
            counted if sequence_index else gene.transcript_index,
            LocusSpans(*spans),
            int(alternative_base_count[gene_index].sum()) if sequence_index else 0,
        )


def _create_row(
    resources: Resources, assembly: str, gene: PanelGene, target: _GeneTarget, counts: Counter[str]
) -> dict[str, object]:
    names = list(map(resources.reference.transcripts.get_names, target.transcript_index))
    shares = {name: counts[name] / max(counts[TOTAL], 1) for name in CATEGORIES}
    if not counts[TOTAL]:
        note = f"the reference has no coding exon of this gene on {assembly}"
    else:
        note = "; ".join(
            _describe_cause(cause, shares[cause], has_fasta=bool(resources.fasta))
            for cause in sorted(CAUSES, key=lambda cause: -shares[cause])
            if shares[cause]
        )
    return {
        "gene": gene.symbol or gene.name,
        "transcript": ",".join(row.transcript for row in names),
        "refseq": ",".join(filter(None, (row.refseq_mrna for row in names))),
        TOTAL: math.ceil(counts[TOTAL] / UNITS_PER_SNV),
        **shares,
        "alternative_exon_bases": target.alternative_base_count,
        "note": note,
        "assembly": assembly,
        "fasta": "yes" if resources.fasta else "no",
        "mislens_version": resources.provenance["version"],
        "reference_checksum": resources.provenance["reference"],
        "model_checksum": resources.provenance["model"],
    }


def _describe_cause(cause: str, share: float, has_fasta: bool) -> str:
    percentage = f"{share:.1%}" if share >= 0.001 else "under 0.1%"
    text = f"{percentage} get no level because {_CAUSE_TEXTS[cause]}"
    if cause == Flag.AMBIGUOUS_CODON.label:
        text += " (the FASTA lacks it too)" if has_fasta else " (give --fasta)"
    elif cause == Flag.NO_TRANSCRIPT.label and not has_fasta:
        text += " (--fasta may help)"
    return text
