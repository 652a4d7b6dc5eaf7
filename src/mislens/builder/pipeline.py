"""Orchestration of a build: match the base reference, write genes, then write evidence."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from mislens.builder.base_transcripts import add_base_transcripts
from mislens.builder.evidence import collect_evidence, load_scales
from mislens.builder.evidence_tables import write_evidence_tables, write_summaries
from mislens.builder.evidence_transfer import match_base_reference
from mislens.builder.gene_tables import write_gene_tables
from mislens.builder.genes import GeneModel, read_gene_model
from mislens.builder.missing_genes import add_missing_genes
from mislens.builder.sources import SWISSPROT_TABLE, GeneFiles, Sources
from mislens.builder.writer import ReferenceWriter
from mislens.builder.xrefs import XrefResolver
from mislens.errors import OutputError
from mislens.reference import Reference
from mislens.reference.store import compute_sha256


def validate_output_directory(output: Path) -> None:
    if output.exists() and (not output.is_dir() or any(output.iterdir())):
        raise OutputError(f"{output} already exists; name a new or empty directory")


def build_reference(
    genes: Sequence[GeneFiles],
    output: Path,
    sources: Sources | None = None,
    *,
    base: Reference | None = None,
    work: Path | None = None,
    threads: int = 1,
) -> None:
    """Build a reference atomically in the new directory `output`.

    `base` supplies the models, and evidence for shared residues. `work` caches the results of slow
    stages. Its default is a hidden sibling of `output`, which is deleted after a successful build.
    """
    output, sources = output.resolve(), sources or Sources()
    validate_output_directory(output)
    if base:
        base.store.verify_sha256()
    work_directory = work or output.with_name(f".{output.name}.work")
    for directory in (output.parent, work_directory):
        directory.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=f".{output.name}.", dir=output.parent) as scratch:
            staging_directory = Path(scratch, "reference")
            gene_model = read_gene_model(genes, Path(scratch))
            add_missing_genes(gene_model, sources.find_table(SWISSPROT_TABLE))
            if base:
                add_base_transcripts(gene_model, base)
            write_reference(gene_model, staging_directory, sources, base, work_directory, threads)
            staging_directory.replace(output)
        if not work:
            shutil.rmtree(work_directory)
    finally:
        with suppress(OSError):
            work_directory.rmdir()  # succeeds only if nothing was cached


def write_reference(
    gene_model: GeneModel,
    directory: Path,
    sources: Sources,
    base: Reference | None,
    work_directory: Path,
    threads: int,
) -> None:
    """Write all files of a reference into `directory`."""
    scales = load_scales(sources, base)  # fail before the slow stages
    writer = ReferenceWriter(directory)
    if base and (base.store.directory / "models").is_dir():
        shutil.copytree(base.store.directory / "models", directory / "models")

    matches = match_base_reference(gene_model, base)
    names_by_protein = write_gene_tables(
        writer, gene_model, XrefResolver(gene_model, sources, matches), matches
    )
    evidence_set = collect_evidence(
        names_by_protein, matches, sources, gene_model.pep_path, work_directory, threads
    )
    write_evidence_tables(writer, evidence_set, scales)

    provenance = _collect_provenance(gene_model, sources, base)
    writer.write_manifest(gene_model.placements, provenance)
    write_summaries(writer)
    writer.write_manifest(gene_model.placements, provenance)


def _collect_provenance(
    gene_model: GeneModel, sources: Sources, base: Reference | None
) -> dict[str, str]:
    """Return the SHA-256 digest of each input file by name, including the inputs of `base`."""
    provenance = dict(base.store.manifest["sources"]) if base else {}
    for path in (*gene_model.input_paths, *sources.list_files()):
        # pyensembl's cache prefixes each file name with a hash.
        provenance[re.sub(r"^[0-9a-f]{64}-", "", path.name)] = compute_sha256(path)
    if sources.esm:
        provenance["language model"] = sources.esm
    return provenance
