"""A temporary reference for the sequences of `mislens score --proteins`."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from mislens.builder.genes import GeneModel, TranscriptSequence
from mislens.builder.pipeline import write_reference
from mislens.builder.sources import Sources
from mislens.errors import InputError
from mislens.io.fasta import read_fasta_records
from mislens.prediction.resources import Resources
from mislens.queries.notation import ProteinQuery, Query
from mislens.reference import Reference
from mislens.reference.statistics import describe_reference

log = logging.getLogger(__name__)

MAX_PROTEIN_LENGTH = 100_000
_NAME_PATTERN = re.compile(r"[A-Za-z0-9][\w.@|-]*", re.ASCII)


class CustomProteins(NamedTuple):
    """Routes queries by the uppercase aliases of the FASTA's sequence names."""

    resources: Resources  # with the temporary reference, if any sequence is novel
    novel_name_by_alias: dict[str, str]  # names in the temporary reference
    transcript_id_by_alias: dict[str, str]  # identical sequences in the base reference

    def route_query(self, query: Query) -> tuple[bool, Query]:
        """Return whether `query` belongs to `resources`, and the query with its alias resolved."""
        if not isinstance(query, ProteinQuery):
            return False, query
        if name := self.novel_name_by_alias.get(query.name):
            return True, query._replace(name=name)
        return False, query._replace(name=self.transcript_id_by_alias.get(query.name, query.name))


@contextmanager
def open_custom_proteins(
    path: Path, sources: Sources, resources: Resources, work_directory: Path | None, threads: int
) -> Iterator[CustomProteins]:
    """Build a temporary reference for the novel sequences in the FASTA file `path`.

    A sequence that is already in `resources.reference` is scored as that transcript, unless
    `sources` has alignments, orthologs or domains. `work_directory` caches slow results.
    """
    sequence_by_name, base = read_proteins(path), resources.reference
    transcript_ids = {}
    if not (sources.alignments or sources.orthologs or sources.pfam):
        transcript_ids = _find_identical_transcripts(base, sequence_by_name)
    novel_transcripts = [
        TranscriptSequence(name, "", name, name, sequence, "NNN" * (len(sequence) + 1))
        for name, sequence in sequence_by_name.items()
        if name not in transcript_ids
    ]
    novel_names = {transcript.id: transcript.id.upper() for transcript in novel_transcripts}
    with TemporaryDirectory() as temporary_directory:
        work_directory = work_directory or Path(temporary_directory)
        work_directory.mkdir(parents=True, exist_ok=True)
        if novel_transcripts:
            assembly, directory = base.assemblies[0], Path(temporary_directory, "reference")
            gene_model = GeneModel(
                novel_transcripts,
                placements={assembly: []},
                uncovered_exons={assembly: []},
                mane_status={},
                pep_path=path,
                xrefs_path=None,
                input_paths=[],
            )
            write_reference(gene_model, directory, sources, base, work_directory, threads)
            resources = resources.with_reference(Reference(directory))
            _log_coverage(resources.reference)
        yield CustomProteins(resources, _add_aliases(novel_names), _add_aliases(transcript_ids))


def read_proteins(path: Path) -> dict[str, str]:
    """Read and validate a protein FASTA file. Return uppercase sequences by name."""
    records: dict[str, tuple[str, str]] = {}
    for line_number, name, sequence in read_fasta_records(path):
        sequence = sequence.upper().removesuffix("*")
        if not _NAME_PATTERN.fullmatch(name):
            cause = "a name must be letters, digits and any of _ . @ | -"
        elif invalid := re.search("[^A-Z]", sequence):
            cause = f"{name} has {invalid[0]!r}, which is not a residue"
        elif not 0 < len(sequence) <= MAX_PROTEIN_LENGTH:
            cause = f"{name} must have 1 to {MAX_PROTEIN_LENGTH:,} residues"
        elif re.fullmatch("[ACGTUN]{30,}", sequence):
            cause = f"{name} consists of bases, not residues"
        elif records.setdefault(name.upper(), (name, sequence))[1] != sequence:
            cause = f"another sequence is also named {name}"
        else:
            continue
        raise InputError(path, cause, line_number)
    if not records:
        raise InputError(path, "this is not FASTA, as no line begins with >")
    return dict(records.values())


def _find_identical_transcripts(
    reference: Reference, sequence_by_name: dict[str, str]
) -> dict[str, str]:
    """Map each name to the id of a transcript that encodes the same sequence, if there is one."""
    transcripts = reference.transcripts
    return {
        name: transcripts.get_names(int(transcripts.first_transcript_by_protein[index])).transcript
        for name, sequence in sequence_by_name.items()
        if (index := reference.proteins.find_sequence(sequence)) is not None
    }


def _log_coverage(reference: Reference) -> None:
    statistics = describe_reference(reference)
    coverage = (
        f"{statistics[f'residues with {kind}']} have {kind}"
        for kind in ("a profile", "homologs", "mammals", "other vertebrates")
    )
    log.info("of the new proteins' residues, %s", ", ".join(coverage))


def _add_aliases(target_by_name: dict[str, str]) -> dict[str, str]:
    """Uppercase the keys, and add P04637 and P53_HUMAN as aliases of sp|P04637|P53_HUMAN."""
    aliases = {
        alias: target
        for name, target in target_by_name.items()
        for alias in name.upper().split("|")[1:]
        if alias
    }
    return aliases | {name.upper(): target for name, target in target_by_name.items()}
