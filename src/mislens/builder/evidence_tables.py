"""Serialization of a reference's evidence/ directory and accessibility probe."""

from collections.abc import Mapping

import numpy as np

from mislens.arrays import Array, FloatArray, IntArray
from mislens.biology.residues import encode_residues
from mislens.builder.evidence import EvidenceSet, ProteinEvidence
from mislens.builder.profiles import PROBE_PATH
from mislens.builder.writer import ReferenceWriter
from mislens.features.summaries import compute_summaries
from mislens.reference import columns
from mislens.reference.columns import PackedColumns
from mislens.reference.proteins import MARGIN, Domain, Proteins
from mislens.reference.runs import RunLengthArray
from mislens.reference.store import ReferenceStore


def write_evidence_tables(
    writer: ReferenceWriter, evidence_set: EvidenceSet, scales: FloatArray
) -> None:
    """Write the arrays that `reference.proteins.Proteins` reads, except for the summaries."""
    by_protein = evidence_set.by_protein
    lengths = np.array([len(protein) for protein in by_protein], np.int32)
    trailing_count = MARGIN + -int(lengths.sum()) % columns.CHECKPOINT_INTERVAL
    sequence = "X" * MARGIN + "".join(by_protein) + "X" * trailing_count
    segments = [
        ProteinEvidence.create_empty(MARGIN),
        *by_protein.values(),
        ProteinEvidence.create_empty(trailing_count),
    ]
    writer.write_array("evidence/scales", scales)
    writer.write_array("evidence/lengths", lengths)
    writer.write_array("evidence/residues", encode_residues(sequence))
    ortholog_names = ("vertebrates", "invertebrates") if evidence_set.has_orthologs else ()
    for name in ("mammals", "homologs", *ortholog_names):
        _write_alignment(writer, name, [getattr(segment, name) for segment in segments])
    codes, structures = zip(*(segment.profile for segment in segments), strict=True)
    writer.write_array("evidence/profile_codebooks", evidence_set.profiles.codebooks)
    writer.write_array("evidence/profile_codes", np.hstack(codes))
    writer.write_array("evidence/structure", np.hstack(structures))
    _write_domains(writer, by_protein, MARGIN + np.cumsum(lengths) - lengths)
    if (probe := evidence_set.profiles.fitted_probe) is not None:
        # Like the models, the probe is replaceable, so the manifest does not list it.
        (writer.directory / PROBE_PATH).parent.mkdir(exist_ok=True)
        np.save(writer.directory / PROBE_PATH, probe)


def write_summaries(writer: ReferenceWriter) -> None:
    """Compute whole-protein statistics from the written tables, which need a manifest."""
    proteins = Proteins(ReferenceStore(writer.directory))
    writer.write_array("evidence/summaries", compute_summaries(proteins))


def _write_alignment(writer: ReferenceWriter, name: str, segments: list[PackedColumns]) -> None:
    packed = PackedColumns(*map(np.concatenate, zip(*segments, strict=True)))
    depths = RunLengthArray.encode(packed.depths)
    arrays: dict[str, Array] = {
        "heads": packed.heads,
        "depth_starts": depths.start_bits[:],
        "depth_values": depths.values[:],
        "entries": packed.entries,
        "checkpoints": columns.compute_checkpoints(packed.heads),
    }
    for field, array in arrays.items():
        writer.write_array(f"evidence/{name}_{field}", array)


def _write_domains(
    writer: ReferenceWriter, by_protein: Mapping[str, ProteinEvidence], protein_starts: IntArray
) -> None:
    domains = sorted(
        {region.domain for evidence in by_protein.values() for region in evidence.domains}
    )
    index_by_domain = {domain: index for index, domain in enumerate(domains)}
    regions = [
        (protein_start + start, protein_start + end, index_by_domain[domain])
        for protein_start, evidence in zip(protein_starts, by_protein.values(), strict=True)
        for start, end, domain in evidence.domains
    ]
    writer.write_table("evidence/pfam", Domain._fields, domains)
    writer.write_array("evidence/pfam_regions", np.array(regions, np.int32).reshape(-1, 3).T)
