"""Cross-references of transcripts, and Swiss-Prot positions of their residues.

Input tables take precedence over values inherited from the same gene in the base reference.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mislens.arrays import IntArray, find_run_starts
from mislens.biology.residues import encode_residues
from mislens.builder.evidence_transfer import NO_SITE, BaseMatches, find_most_common
from mislens.builder.genes import GeneModel, TranscriptSequence
from mislens.builder.residue_pairing import pair_residues
from mislens.builder.sources import FAMILIES_TABLE, SWISSPROT_TABLE, Sources
from mislens.io.fasta import read_fasta
from mislens.io.tables import read_table
from mislens.reference.transcripts import TranscriptNames, strip_version

# The columns of xrefs.tsv, and their fields in TranscriptNames.
_FIELD_BY_COLUMN = {
    "hgnc_id": "hgnc",
    "mane": "mane",
    "refseq_mrna": "refseq_mrna",
    "refseq_protein": "refseq_protein",
    "uniprot": "uniprot",
}


class XrefResolver:
    """Combine xrefs.tsv, the GTF's MANE tags, the tables of `sources` and the base reference."""

    def __init__(self, gene_model: GeneModel, sources: Sources, matches: BaseMatches) -> None:
        self._base = matches.base
        self._site_index_by_protein = matches.site_index_by_protein
        self._mane_status = gene_model.mane_status
        self._mane_gene_ids = {transcript.gene_id for transcript in gene_model.mane_status}
        self._override_fields = gene_model.xref_fields
        self._fields_by_transcript_id = _read_xrefs(gene_model.xrefs_path)
        self._family_by_accession = _read_families(sources.find_table(FAMILIES_TABLE))
        self._sequence_by_accession = _read_swissprot(sources.find_table(SWISSPROT_TABLE))

    def resolve_names(self, transcript: TranscriptSequence) -> TranscriptNames:
        """Return the transcript's row of genes/transcripts.tsv."""
        fields = dict.fromkeys(TranscriptNames._fields, "") | self._inherit_fields(transcript)
        if transcript in self._mane_status:
            fields["mane"] = self._mane_status[transcript]
        fields |= self._fields_by_transcript_id.get(transcript.id, {})
        fields |= self._override_fields.get(transcript, {})
        default_family = fields["family"] or fields["uniprot"] or transcript.gene_id
        return TranscriptNames(**fields)._replace(
            symbol=transcript.symbol,
            gene=transcript.gene_id,
            transcript=transcript.id,
            protein="" if transcript.protein_id == transcript.id else transcript.protein_id,
            family=self._family_by_accession.get(fields["uniprot"], default_family),
        )

    def compute_uniprot_runs(
        self, transcripts: Sequence[TranscriptSequence], all_names: Sequence[TranscriptNames]
    ) -> IntArray:
        """Return runs of residues identical to Swiss-Prot, with shape (3, run).

        The rows are the first codon index, the length, and the first 1-based Swiss-Prot position.
        """
        runs, first_codon = [np.zeros((3, 0), int)], 0
        for transcript, names in zip(transcripts, all_names, strict=True):
            position = self._map_uniprot_positions(transcript.protein, names.uniprot)
            mapped_index = np.flatnonzero(position)
            run_starts = find_run_starts(
                mapped_index - np.arange(len(mapped_index)), mapped_index - position[mapped_index]
            )
            lengths = np.diff(run_starts, append=len(mapped_index))
            start_index = mapped_index[run_starts]
            runs.append(np.stack([first_codon + start_index, lengths, position[start_index]]))
            first_codon += len(transcript.protein) + 1
        return np.hstack(runs).astype(np.int32)

    def _inherit_fields(self, transcript: TranscriptSequence) -> dict[str, str]:
        """Copy fields from base transcripts of the same gene that share sites with `transcript`."""
        if (
            not self._base
            or not (site_index := self._site_index_by_protein[transcript.protein]).any()
        ):
            return {}
        transcripts, proteins = self._base.transcripts, self._base.proteins
        matched_protein_index = proteins.get_protein_index(site_index[site_index != NO_SITE])
        gene_transcripts = transcripts.find_transcripts(strip_version(transcript.gene_id)) or [
            transcript_index
            for transcript_index in transcripts.find_transcripts(transcript.symbol)
            if transcripts.all_names[transcript_index].symbol == transcript.symbol
        ]
        # The family follows the evidence, so that evaluation never scores a training protein.
        primary_index = transcripts.first_transcript_by_protein[
            find_most_common(matched_protein_index)
        ]
        fields = {"family": transcripts.all_names[primary_index].family}
        for transcript_index in reversed(gene_transcripts):  # the preferred transcript is last
            protein_index = transcripts.protein_index[transcript_index]
            if protein_index not in matched_protein_index:
                continue
            names = transcripts.all_names[transcript_index]
            fields |= {"hgnc": names.hgnc, "uniprot": names.uniprot, "family": names.family}
            if proteins.get_sequence(protein_index) == transcript.protein:
                fields["refseq_protein"] = names.refseq_protein
                if strip_version(names.transcript) == strip_version(transcript.id):
                    fields["mane"] = "" if transcript.gene_id in self._mane_gene_ids else names.mane
                    fields["refseq_mrna"] = names.refseq_mrna
        return fields

    def _map_uniprot_positions(self, protein: str, accession: str) -> IntArray:
        """Return each residue's 1-based Swiss-Prot position, or 0 without an identical residue."""
        query, position = encode_residues(protein), np.zeros(len(protein), np.int64)
        if canonical := self._sequence_by_accession.get(accession):
            query_index, target_index = pair_residues(protein, canonical)
            identical_mask = query[query_index] == encode_residues(canonical)[target_index]
            position[query_index] = (target_index + 1) * identical_mask
        elif self._base and accession:
            transcripts, proteins = self._base.transcripts, self._base.proteins
            site_index = self._site_index_by_protein[protein]
            for transcript_index in reversed(transcripts.find_transcripts(accession)):
                protein_index = transcripts.protein_index[transcript_index]
                offset = site_index - proteins.start[protein_index]
                match_mask = (offset >= 0) & (offset < proteins.length[protein_index])
                match_mask &= proteins.residues[site_index] == query
                codon_index = transcripts.first_codon[transcript_index] + offset[match_mask]
                position[match_mask] = transcripts.get_uniprot_position(codon_index)
        return position


def _read_xrefs(path: Path | None) -> dict[str, dict[str, str]]:
    rows = read_table(path, ["transcript_id", *_FIELD_BY_COLUMN]) if path else ()
    return {
        row["transcript_id"]: {field: row[column] for column, field in _FIELD_BY_COLUMN.items()}
        for _, row in rows
    }


def _read_families(path: Path | None) -> dict[str, str]:
    rows = read_table(path, ["uniprot", "family"]) if path else ()
    return {row["uniprot"]: row["family"] for _, row in rows}


def _read_swissprot(path: Path | None) -> dict[str, str]:
    records = read_fasta(path) if path else ()
    return {name.removeprefix("sp|").partition("|")[0]: sequence for name, sequence in records}
