"""Writing the scores of every possible missense SNV, as a table or as a VCF without samples."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from mislens import progress
from mislens.arrays import IntArray, find_run_starts
from mislens.assembly.hints import reconcile_hints
from mislens.biology import genome
from mislens.errors import MislensError
from mislens.export import rows, snvs
from mislens.export.tabix import TabixBuilder
from mislens.formatting import fields
from mislens.formatting.info import InfoFormatter
from mislens.io.output import OutputFile, write_file
from mislens.io.paths import STANDARD_STREAM, validate_paths
from mislens.known.panels import resolve_genes
from mislens.parallel import WorkerPool
from mislens.prediction.resources import Resources
from mislens.text_columns import (
    TextColumn,
    concatenate_cells,
    encode_positive_integers,
)
from mislens.variants.alleles import AlleleBases, Alleles
from mislens.vcf import bgzf, writer
from mislens.vcf.header import VcfHeader
from mislens.vcf.regions import load_regions

_BASE_LETTERS = TextColumn.from_strings("-AC-G---T")
_COMPRESSION_LEVEL = 1  # 3% larger than level 3, in about 60% of its time


class _EncodedBatch(NamedTuple):
    data: bytes
    snv_count: int
    line_locus: IntArray
    line_length: IntArray  # uncompressed


def export_snvs(
    resources: Resources,
    path: Path | None,
    workers: WorkerPool,
    *,
    genes: Sequence[str] = (),
    genes_file: Path | None = None,
    regions: str | None = None,
    regions_file: Path | None = None,
    as_vcf: bool | None = None,
    chr_prefix: bool = False,
) -> int:
    """Write to `path`, or to standard output for None, and return the number of SNVs.

    A name that ends in .gz or .bgz gets BGZF and a tabix index. `as_vcf` defaults to whether the
    name contains ".vcf".
    """
    validate_paths([*resources.input_paths, genes_file, regions_file], [path or STANDARD_STREAM])
    if not (hint := reconcile_hints(list(resources.assembly_hints))):
        raise MislensError("an export is for one assembly; give --assembly")
    output_format = writer.infer_output_format(path)
    if output_format == "b":
        raise MislensError(f"{path}: an export is a table or a VCF, not BCF")
    if as_vcf is None:
        as_vcf = path is not None and ".vcf" in path.name.lower()
    formatter = _SnvFormatter(resources, hint.assembly, as_vcf, chr_prefix)
    panel = resolve_genes(genes, genes_file, resources.reference) if genes or genes_file else None
    spans = snvs.select_coding_spans(
        resources.reference, hint.assembly, panel, load_regions(regions, regions_file) or []
    )

    def encode_text(text: bytes) -> bytes:
        return bgzf.compress_blocks(text, _COMPRESSION_LEVEL) if output_format == "z" else text

    def encode_batch(bases: AlleleBases) -> _EncodedBatch:
        allele_index, lines = formatter.format_snvs(bases)
        data, count = encode_text(lines.to_bytes()), len(find_run_starts(allele_index))
        return _EncodedBatch(data, count, bases.locus[allele_index], lines.length)

    def encode_loci(loci: IntArray) -> list[_EncodedBatch]:
        return list(map(encode_batch, snvs.list_snv_batches(loci, formatter.mapper)))

    output, snv_count = OutputFile(path), 0
    header = encode_text(formatter.format_header())
    index_builder = TabixBuilder(formatter.contig_names, as_vcf, len(header))
    is_indexed = output_format == "z" and output.is_atomic

    def write_index(data_path: Path) -> None:
        write_file(Path(f"{data_path}.tbi"), index_builder.encode_index())

    # The extra pending batches keep a worker busy when it finishes ahead of an earlier batch.
    batches = workers.map_ordered(
        encode_loci, snvs.iterate_locus_batches(spans), 2 * workers.thread_count
    )
    with output.open(write_index if is_indexed else None):
        output.write(header)
        for batch in chain.from_iterable(batches):
            output.write(batch.data)
            if is_indexed:
                index_builder.add_blocks(batch.data, batch.line_locus, batch.line_length)
            snv_count += batch.snv_count
            progress.show_progress(f"{snv_count:,} SNVs")
        output.write(bgzf.EOF_MARKER if output_format == "z" else b"")
    if resources.fasta:
        resources.fasta.warn_missing_contigs()
    return snv_count


class _SnvFormatter:
    def __init__(self, resources: Resources, assembly: str, as_vcf: bool, chr_prefix: bool) -> None:
        self._resources, self._assembly, self._as_vcf = resources, assembly, as_vcf
        self._info_formatter = InfoFormatter(resources)
        self.mapper = resources.create_mapper(assembly)
        fasta_names = resources.fasta.contig_names if resources.fasta else {}
        self.contig_names = [
            f"chr{name}".replace("MT", "M") if chr_prefix else fasta_names.get(chromosome, name)
            for chromosome, name in enumerate(genome.CHROMOSOMES)
        ]
        self._contig_texts = TextColumn.from_strings(f"{name}\t" for name in self.contig_names)

    def format_header(self) -> bytes:
        provenance = {"assembly": self._assembly, **self._resources.provenance}
        if not self._as_vcf:
            return rows.format_table_header(provenance)
        lengths = zip(self.contig_names, genome.LENGTHS[self._assembly], strict=True)
        lines = [
            "##fileformat=VCFv4.2",
            *(f"##contig=<ID={name},length={length}>" for name, length in lengths),
            *fields.format_header_lines(provenance, cite_in_definitions=True),
        ]
        return "\n".join([*lines, ""]).encode() + b"\t".join(VcfHeader.FIXED_COLUMNS) + b"\n"

    def format_snvs(self, bases: AlleleBases) -> tuple[IntArray, TextColumn]:
        """Return the allele index and text of each line for the SNVs in `bases`."""
        chromosome, position = genome.split_locus(bases.locus)
        alts = _BASE_LETTERS[bases.alt]
        allele_texts = concatenate_cells(
            [
                *(self._contig_texts[chromosome], encode_positive_integers(position)),
                *("\t.\t" if self._as_vcf else "\t", _BASE_LETTERS[bases.ref], "\t", alts),
            ]
        )
        if not self._as_vcf:
            return rows.encode_table_rows(self._resources, self.mapper, bases, allele_texts)
        mapped = self.mapper.map_alleles(bases, len(alts))
        predictions = self._resources.predictor.predict_alleles(self.mapper, mapped)
        index, info = self._info_formatter.format_info(Alleles.from_single_alts(alts), predictions)
        # Without its leading ";", the text is a whole INFO column.
        info = TextColumn(info.buffer, info.start + 1, info.length - 1)
        return index, concatenate_cells([allele_texts[index], "\t.\t.\t", info, "\n"])
