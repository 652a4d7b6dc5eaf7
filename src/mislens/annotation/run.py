"""`annotate`: the library function behind `mislens annotate`."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path

from mislens.annotation.input_selection import InputSelection, select_regions
from mislens.annotation.pipeline import Pipeline, UnsortedInputError
from mislens.annotation.read_ahead import detect_vcf_assembly
from mislens.annotation.scanning import BatchScanner
from mislens.annotation.sort_order import SortPolicy
from mislens.annotation.summary import Summary
from mislens.annotation.summary_file import open_summary_writer
from mislens.arrays import BoolArray
from mislens.errors import MislensError, OutputError
from mislens.formatting.fields import INFO_SCHEMA, format_header_lines
from mislens.io.output import OutputFile
from mislens.io.paths import STANDARD_STREAM, FilePath, validate_paths
from mislens.mapping.transcript_selection import ALL_TRANSCRIPTS
from mislens.parallel import WorkerPool, get_default_thread_count
from mislens.prediction.resources import Resources
from mislens.vcf.reader import open_vcf
from mislens.vcf.regions import load_regions
from mislens.vcf.writer import OutputFormat, VcfWriter, infer_output_format, open_indexed_output

# Each thread adds up to 25 MB of batches, and a run must stay under 400 MB. Shards use more cores.
_MAX_THREAD_COUNT = 4


@dataclass(frozen=True)
class Options:
    """The options of `mislens annotate` that affect the output records, under the same names."""

    assembly: str | None = None
    fasta: FilePath | None = None
    model: FilePath = "extended"
    reference: FilePath | None = None
    regions: str | None = None
    regions_file: FilePath | None = None
    shard: str | None = None
    transcripts: FilePath | None = None
    known: FilePath | None = None
    genes: str | Sequence[str] | None = None
    genes_file: FilePath | None = None

    def format_command(self, source: str) -> str:
        """Return a shell command that reproduces the records, without output options."""
        arguments = ["mislens", "annotate", source]
        # `gather` expects --shard to be last.
        for name, value in sorted(vars(self).items(), key=lambda item: item[0] == "shard"):
            if value:
                text = fspath(value) if isinstance(value, str | PathLike) else ",".join(value)
                arguments += [f"--{name.replace('_', '-')}", text]
        return shlex.join(arguments)

    def list_input_paths(self) -> list[FilePath | None]:
        """Return the values of the options that may name a file."""
        return [
            self.fasta,
            self.model,
            self.regions_file,
            self.transcripts,
            self.known,
            self.genes_file,
        ]


def annotate(
    source: FilePath,
    output: FilePath | None = None,
    options: Options | None = None,
    *,
    output_type: OutputFormat | None = None,
    index: str | None = None,
    threads: int | None = None,
    summary_path: FilePath | None = None,
) -> Summary:
    """Annotate a VCF or BCF. A `source` or `output` of "-", or no `output`, is a standard stream.

    `output_type` defaults to the format that the suffix of `output` implies. `index` is "csi" or
    "tbi". The returned summary is also written to `summary_path`, as JSON.
    """
    source, options = fspath(source), options or Options()
    output_path = None if output is None or output == STANDARD_STREAM else Path(output)
    output_file = OutputFile(output_path)
    output_format = output_type or infer_output_format(output_path)
    if index:
        _validate_index_format(index, output_file, output_format)
    output_paths = [output_path or STANDARD_STREAM, summary_path]
    validate_paths([source, *options.list_input_paths()], output_paths)

    # An entry for every isoform, and conversion to BCF, each multiply the memory of a batch.
    converts_to_bcf = output_format in "bu" and not source.lower().endswith(".bcf")
    lists_all_isoforms = options.transcripts == ALL_TRANSCRIPTS
    max_thread_count = _MAX_THREAD_COUNT // 2 ** (converts_to_bcf + lists_all_isoforms)
    with WorkerPool(min(threads or get_default_thread_count(), max_thread_count)) as workers:
        resources = Resources(
            options.assembly,
            options.fasta,
            options.model,
            options.reference,
            transcripts=options.transcripts,
            known=options.known,
        )
        validate_paths([resources.reference.store.directory], output_paths)
        with open_summary_writer(summary_path) as write_summary:
            selection = _select_input(source, options, resources, workers)
            job = _AnnotationJob(
                source, selection, output_file, output_format, index, options, resources, workers
            )
            summary = job.write_output()
            write_summary(summary)
    if resources.fasta:
        resources.fasta.warn_missing_contigs()
    return summary


def _validate_index_format(
    index: str, output_file: OutputFile, output_format: OutputFormat
) -> None:
    formats, description = ("zb", "VCF or BCF") if index == "csi" else ("z", "VCF")
    if not output_file.is_atomic or output_format not in formats:
        raise OutputError(f"a {index} index needs -o to name a compressed {description}")


def _select_input(
    source: str, options: Options, resources: Resources, workers: WorkerPool
) -> InputSelection:
    regions = load_regions(options.regions, options.regions_file)
    if regions is not None:
        if options.shard is not None:
            raise MislensError("`shard` can't be combined with `regions` or `regions_file`")
        return select_regions(source, regions, resources, workers)
    if options.shard is not None:
        from mislens.annotation.shards import select_shard

        return select_shard(source, options.shard, resources, workers)
    return InputSelection(None, resources.assembly_hints)


@dataclass(frozen=True)
class _AnnotationJob:
    source: str
    selection: InputSelection
    output_file: OutputFile
    output_format: OutputFormat
    index_kind: str | None
    options: Options
    resources: Resources
    workers: WorkerPool

    @cached_property
    def _gene_mask(self) -> BoolArray | None:
        genes, path = self.options.genes, self.options.genes_file
        if not genes and genes != "" and path is None:
            return None
        from mislens.known.panels import resolve_genes

        return resolve_genes(genes or [], path, self.resources.reference).gene_mask

    def write_output(self) -> Summary:
        """Annotate the input, in a second pass if it proves unsorted and can be read again."""
        is_regular_file = self.source != STANDARD_STREAM and Path(self.source).is_file()
        if not (is_regular_file and self.output_file.is_atomic):
            return self._run_pass(SortPolicy.DETECT)
        # This pass uses constant memory, and leaves no output if it fails.
        with suppress(UnsortedInputError):
            return self._run_pass(SortPolicy.ASSUME_SORTED)
        return self._run_pass(SortPolicy.ASSUME_UNSORTED)

    def _run_pass(self, sort_policy: SortPolicy) -> Summary:
        regions, hints, output_loci = self.selection
        with ExitStack() as stack:
            as_text = self.output_format in "vz"
            reader = open_vcf(self.source, regions, as_text, INFO_SCHEMA, self.workers, stack)
            scanner = BatchScanner(reader, self.workers)
            assembly = detect_vcf_assembly(scanner, self.resources.reference, hints)
            pipeline = Pipeline(
                scanner, self.resources, assembly, self.workers, self._gene_mask, output_loci
            )
            pipeline.summary.provenance = {
                "command": self.options.format_command(self.source),
                "assembly": assembly or "unknown",
                **self.resources.provenance,
            }
            header_lines = format_header_lines(pipeline.summary.provenance)
            writer = VcfWriter(reader, self.output_format, header_lines, scanner.contigs)
            self._write_chunks(writer, pipeline.stream_output_bytes(writer, sort_policy))
            return pipeline.summary

    def _write_chunks(self, writer: VcfWriter, chunks: Iterator[bytes]) -> None:
        # An error in the first batch is raised here, before a header reaches a stream.
        chunk = next(chunks, None)
        with open_indexed_output(self.output_file, self.index_kind):
            try:
                self.output_file.write(writer.header_bytes)
                while chunk is not None:
                    self.output_file.write(chunk)
                    chunk = next(chunks, None)
            except BaseException:
                with suppress(OSError, MislensError):
                    self.output_file.write(writer.failure_trailer_bytes)
                raise
            self.output_file.write(writer.trailer_bytes)
