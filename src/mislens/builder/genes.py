"""The gene model: complete coding transcripts from Ensembl-format files, with their sequences."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mislens.biology import genome
from mislens.builder.coding_structures import (
    CodingStructure,
    count_bases,
    create_structure,
    trim_3_prime_end,
)
from mislens.builder.gtf import GtfTranscript, Span, read_gtf_transcripts
from mislens.builder.sources import GeneFiles
from mislens.errors import InputError
from mislens.io.fasta import read_fasta
from mislens.io.text import read_lines
from mislens.reference.transcripts import strip_version

log = logging.getLogger(__name__)

_INCOMPLETE_TAGS = {"cds_start_NF", "cds_end_NF"}
_MANE_STATUS_BY_TAG = {"MANE_Select": "Select", "MANE_Plus_Clinical": "Plus_Clinical"}


class TranscriptSequence(NamedTuple):
    """The assembly-independent part of a transcript. Ids include their versions."""

    id: str
    gene_id: str
    symbol: str
    protein_id: str
    protein: str
    cds: str  # one codon per residue, then the stop codon


class Placement(NamedTuple):
    """A transcript's location on one assembly."""

    transcript: TranscriptSequence
    chromosome: int
    strand: int
    spans: list[Span]  # the CDS and the stop codon, in 5' to 3' order


class UncoveredExon(NamedTuple):
    """A coding exon of a gene that has no transcript in the reference."""

    chromosome: int
    span: Span
    symbol: str


@dataclass
class GeneModel:
    """Transcripts with sequences, and isoforms with coordinates only."""

    transcripts: list[TranscriptSequence]
    placements: dict[str, list[Placement]]  # by assembly
    uncovered_exons: dict[str, list[UncoveredExon]]  # by assembly
    mane_status: dict[TranscriptSequence, str]  # from GTF tags
    pep_path: Path
    xrefs_path: Path | None
    input_paths: list[Path]
    isoforms: dict[str, list[CodingStructure]] = field(default_factory=dict)  # by assembly
    # Each transcript's tags and exon numbers, from the first assembly that has it.
    structures: dict[TranscriptSequence, CodingStructure] = field(default_factory=dict)
    # Fields of TranscriptNames that override all other cross-references.
    xref_fields: dict[TranscriptSequence, dict[str, str]] = field(default_factory=dict)
    # Transcripts that supply evidence to the codons that they share, but are never mapped to.
    source_placements: dict[str, list[Placement]] = field(default_factory=dict)  # by assembly
    source_mane_status: dict[TranscriptSequence, str] = field(default_factory=dict)

    def add_transcript(self, transcript: TranscriptSequence, xref_fields: dict[str, str]) -> None:
        """Append `transcript`, unless an earlier call did."""
        if transcript not in self.xref_fields:
            self.transcripts.append(transcript)
            self.xref_fields[transcript] = xref_fields


def read_gene_model(gene_files: Sequence[GeneFiles], scratch_directory: Path) -> GeneModel:
    """Read each assembly's files. A transcript that is identical on both is listed once."""
    input_paths = [path for files in gene_files for path in files[1:] if path]
    gene_model = GeneModel([], {}, {}, {}, gene_files[0].pep, gene_files[0].xrefs, input_paths)
    for files in gene_files:
        log.info("reading the genes of %s", files.assembly)
        _add_assembly(gene_model, files, scratch_directory)
        bed_exons = _read_uncovered_exons(files.uncovered) if files.uncovered else ()
        gene_model.uncovered_exons[files.assembly] = list(bed_exons)
    gene_model.transcripts += gene_model.structures
    return gene_model


def _add_assembly(gene_model: GeneModel, files: GeneFiles, scratch_directory: Path) -> None:
    """Add the transcripts that fit their sequences as placements, and the others as isoforms."""
    records = _read_structures(files.gtf, scratch_directory)
    cdnas = _read_sequences(files.cdna, {strip_version(record.id) for record, _ in records})
    protein_ids = {strip_version(record.protein_id) for record, _ in records}
    proteins = _read_sequences(files.pep, protein_ids)
    isoforms = _read_structures(files.isoforms, scratch_directory) if files.isoforms else []
    isoform_by_key = {isoform.cds_key: isoform for _, isoform in isoforms}
    placements, rejected = [], []
    for record, structure in records:
        if placement := _create_placement(record, structure, cdnas, proteins):
            placements.append(placement)
            # Another version of the transcript may have other noncoding exons.
            isoform = isoform_by_key.pop(structure.cds_key, None) if isoform_by_key else None
            is_same_version = isoform and isoform.id == structure.id
            gene_model.structures.setdefault(
                placement.transcript, isoform if isoform and is_same_version else structure
            )
            for tag in record.tags & _MANE_STATUS_BY_TAG.keys():
                gene_model.mane_status[placement.transcript] = _MANE_STATUS_BY_TAG[tag]
        else:
            rejected.append(structure)
    if not placements:
        cause = f"no coding transcript matches the sequences in {files.cdna} and {files.pep}"
        raise InputError(files.gtf, cause)
    _log_transcript_counts(len(placements), rejected)
    y_copies = _copy_pseudoautosomal_placements(files.assembly, placements)
    gene_model.placements[files.assembly] = [*placements, *y_copies]
    isoform_by_key = {structure.cds_key: structure for structure in rejected} | isoform_by_key
    gene_model.isoforms[files.assembly] = [
        isoform
        for isoform in isoform_by_key.values()
        if isoform.residue_count and not isoform.is_decay_target
    ]


def _read_structures(
    path: Path, scratch_directory: Path
) -> list[tuple[GtfTranscript, CodingStructure]]:
    records = list(read_gtf_transcripts(path, scratch_directory))
    # A file in which no transcript has a UTR lists only the coding exons.
    has_exon_numbers = any(
        count_bases(record.exon_spans) > count_bases(record.cds_spans) + 3 for record in records
    )
    return [(record, create_structure(record, has_exon_numbers)) for record in records]


def _read_sequences(path: Path, requested_ids: set[str]) -> dict[str, str]:
    """Index sequences by versioned and unversioned id, since older releases mix the two."""
    sequence_by_id: dict[str, str] = {}
    for title, sequence in read_fasta(path):
        sequence_id = title.partition("|")[0]  # GENCODE appends other ids
        if strip_version(sequence_id) in requested_ids:
            sequence_by_id[sequence_id] = sequence
            sequence_by_id.setdefault(strip_version(sequence_id), sequence)
    return sequence_by_id


def _get_sequence(sequence_by_id: Mapping[str, str], sequence_id: str) -> str:
    return sequence_by_id.get(sequence_id) or sequence_by_id.get(strip_version(sequence_id), "")


def _create_placement(
    record: GtfTranscript,
    structure: CodingStructure,
    cdnas: Mapping[str, str],
    proteins: Mapping[str, str],
) -> Placement | None:
    """Return None if the CDS is incomplete, or a length disagrees with the cDNA or the protein."""
    cdna = _get_sequence(cdnas, record.id)
    protein = _get_sequence(proteins, record.protein_id).rstrip("*")
    if (
        not (protein and structure.is_complete)
        or structure.residue_count != len(protein)
        or count_bases(record.exon_spans) != len(cdna)
    ):
        return None
    spans = structure.spans
    cds_start = _compute_5_prime_utr_length(record.exon_spans, spans[0], record.strand)
    cds = cdna[cds_start : cds_start + count_bases(spans)].ljust(3 * len(protein) + 3, "N")
    transcript = TranscriptSequence(
        record.id, record.gene_id, record.symbol, record.protein_id, protein, cds
    )
    return Placement(transcript, record.chromosome, record.strand, spans)


def _log_transcript_counts(placed_count: int, rejected: list[CodingStructure]) -> None:
    mismatched_ids = [item.id for item in rejected if not item.tags & _INCOMPLETE_TAGS]
    incomplete_count = len(rejected) - len(mismatched_ids)
    log.info(
        "%s complete coding transcripts, and %s incomplete",
        f"{placed_count:,}",
        f"{incomplete_count:,}",
    )
    if mismatched_ids:
        log.warning(
            "skipped %d transcripts whose exon lengths do not match their sequences: %s",
            len(mismatched_ids),
            ", ".join(mismatched_ids[:3]) + ", ..." * (len(mismatched_ids) > 3),
        )


def _copy_pseudoautosomal_placements(
    assembly: str, placements: list[Placement]
) -> Iterator[Placement]:
    """Yield a placement on Y for each pseudoautosomal protein that is annotated only on X."""
    y_proteins = {
        placement.transcript.protein for placement in placements if placement.chromosome == genome.Y
    }
    for placement in placements:
        if placement.chromosome != genome.X or placement.transcript.protein in y_proteins:
            continue
        for x_start, x_end, y_start in genome.PSEUDOAUTOSOMAL[assembly]:
            x_spans = [span for span in placement.spans if x_start <= span[0] and span[1] <= x_end]
            # XG crosses the region's boundary, so only its leading complete codons are copied.
            if x_spans and x_spans[0] == placement.spans[0]:
                shift = y_start - x_start
                spans = [(start + shift, end + shift) for start, end in x_spans]
                spans = trim_3_prime_end(spans, count_bases(spans) % 3, placement.strand)
                yield placement._replace(chromosome=genome.Y, spans=spans)


def _read_uncovered_exons(bed_path: Path) -> Iterator[UncoveredExon]:
    for line_number, line in enumerate(read_lines(bed_path), 1):
        if not line.strip() or line.startswith("#"):
            continue
        try:
            contig, start, end, symbol = line.split()[:4]
            span = int(start) + 1, int(end)
        except ValueError:
            cause = "expected the BED columns chromosome, start, end and gene symbol"
            raise InputError(bed_path, cause, line_number) from None
        yield UncoveredExon(genome.identify_contig(contig).chromosome, span, symbol)


def _compute_5_prime_utr_length(exons: list[Span], first_cds_span: Span, strand: int) -> int:
    cds_start, cds_end = first_cds_span
    if strand > 0:
        utr_spans = [(start, min(end, cds_start - 1)) for start, end in exons if start < cds_start]
    else:
        utr_spans = [(max(start, cds_end + 1), end) for start, end in exons if end > cds_end]
    return count_bases(utr_spans)
