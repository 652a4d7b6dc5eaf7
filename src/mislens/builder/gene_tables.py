"""Serialization of a reference's genes/ directory."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, batched, chain

import numpy as np

from mislens.arrays import IntArray, is_member, sort_unique
from mislens.biology import bases, residues
from mislens.builder.coding_structures import build_exon_table
from mislens.builder.evidence_transfer import BaseMatches
from mislens.builder.genes import GeneModel, Placement, TranscriptSequence
from mislens.builder.junctions import compute_junctions
from mislens.builder.shared_numbering import write_shared_numbering
from mislens.builder.writer import ReferenceWriter
from mislens.builder.xrefs import XrefResolver
from mislens.progress import track_progress
from mislens.reference.source_codons import SourceCodons
from mislens.reference.transcripts import TranscriptNames

_CODON_BITS = 12
_MAX_CHOICE_COUNT = 5**3  # each base is A, C, G, T or unknown
_TRANSCRIPT_BATCH_SIZE = 1000
_KEY_BATCH_SIZE = 1 << 20


def write_gene_tables(
    writer: ReferenceWriter, gene_model: GeneModel, xrefs: XrefResolver, matches: BaseMatches
) -> dict[str, list[TranscriptNames]]:
    """Write the tables that `Transcripts`, `Exons` and `Isoforms` read.

    Return the transcripts' names by protein sequence, in protein index order.
    """
    transcripts = gene_model.transcripts
    all_names = [
        xrefs.resolve_names(transcript)
        for transcript in track_progress(transcripts, "transcripts cross-referenced")
    ]
    writer.write_table("genes/transcripts", TranscriptNames._fields, all_names)
    writer.write_array("genes/uniprot", xrefs.compute_uniprot_runs(transcripts, all_names))

    names_by_protein = defaultdict(list)
    for transcript, names in zip(transcripts, all_names, strict=True):
        names_by_protein[transcript.protein].append(names)
    index_by_protein = {protein: index for index, protein in enumerate(names_by_protein)}
    protein_index = np.array([index_by_protein[item.protein] for item in transcripts], np.int32)
    writer.write_array("genes/proteins", protein_index)

    starts = list(accumulate((len(item.protein) + 1 for item in transcripts), initial=0))
    first_codons = dict(zip(transcripts, starts, strict=False))
    exon_tables = _write_exons(writer, gene_model, first_codons)
    junctions = compute_junctions(
        list(names_by_protein), protein_index, np.array(starts), exon_tables, matches
    )
    writer.write_array("genes/junctions", junctions)
    source_tables = {
        assembly: _build_placement_table(
            _list_first_placements([*placements, *gene_model.source_placements.get(assembly, ())]),
            first_codons,
        )
        for assembly, placements in gene_model.placements.items()
    }
    sources = write_shared_numbering(writer, gene_model, all_names, source_tables)
    _write_codons(writer, transcripts, sources)
    return names_by_protein


def _write_exons(
    writer: ReferenceWriter, gene_model: GeneModel, first_codons: Mapping[TranscriptSequence, int]
) -> list[IntArray]:
    """Write and return each assembly's exon table."""
    tables = []
    for assembly, placements in gene_model.placements.items():
        tables.append(_build_placement_table(placements, first_codons))
        writer.write_array(f"genes/exons.{assembly}", tables[-1])
    # Introns are those of the first placement: a liftover can split an exon.
    placements = [*chain(*gene_model.placements.values(), *gene_model.source_placements.values())]
    first_table = _build_placement_table(_list_first_placements(placements), first_codons)
    exon_starts = sort_unique(first_table[-1])
    intron_mask = ~is_member(exon_starts, 3 * np.fromiter(first_codons.values(), np.int64))
    writer.write_array("genes/introns", exon_starts[intron_mask])
    return tables


def _build_placement_table(
    placements: Iterable[Placement], first_codons: Mapping[TranscriptSequence, int]
) -> IntArray:
    return build_exon_table(
        (chromosome, strand, spans, first_codons[transcript])
        for transcript, chromosome, strand, spans in placements
    )


def _list_first_placements(placements: Sequence[Placement]) -> list[Placement]:
    return list({item.transcript: item for item in reversed(placements)}.values())


def _write_codons(
    writer: ReferenceWriter, transcripts: list[TranscriptSequence], sources: SourceCodons
) -> None:
    batches = batched(transcripts, _TRANSCRIPT_BATCH_SIZE, strict=False)
    keys = np.concatenate([_encode_codon_keys(batch) for batch in batches])
    _share_known_bases(keys, sources)
    key_batches = np.array_split(keys, len(keys) // _KEY_BATCH_SIZE + 1)  # bounds memory
    key_limit = len(residues.LETTERS) << _CODON_BITS
    key_count = np.sum([np.bincount(keys, minlength=key_limit) for keys in key_batches], axis=0)
    # Choice 0 is each residue's most frequent codon, so that the choices compress well.
    codon_by_choice = np.argsort(-key_count.reshape(-1, 1 << _CODON_BITS), axis=1, kind="stable")
    choice_by_key = np.argsort(codon_by_choice).astype(np.uint8)
    choices = np.concatenate([choice_by_key.take(keys) for keys in key_batches])
    writer.write_array("genes/codons", codon_by_choice[:, :_MAX_CHOICE_COUNT].astype(np.uint16))
    writer.write_array("genes/codon_choices", choices)


def _share_known_bases(keys: IntArray, sources: SourceCodons) -> None:
    """Fill unknown bases in `keys` from the other transcripts that read the same codon."""
    run_end = np.append(sources.first_codon[1:], np.array([len(keys)])).clip(max=len(keys))
    shared_mask = (sources.first_source != sources.first_codon) & (sources.first_codon < len(keys))
    runs = np.stack([sources.first_codon, sources.first_source, run_end - sources.first_codon])
    pairs = [
        (keys[start:][:length], keys[source:][:length])
        for start, source, length in runs[:, shared_mask].T.tolist()
    ]
    # The sources collect the bases first, and then pass them on.
    for target, other in [*((source, own) for own, source in pairs), *pairs]:
        if not np.array_equal(target, other):
            common = target & other
            compatible_mask = (target >> _CODON_BITS == other >> _CODON_BITS) & np.all(
                [common >> shift & bases.ANY_BASE for shift in (0, 4, 8)], axis=0
            )
            target[compatible_mask] = common[compatible_mask]


def _encode_codon_keys(transcripts: tuple[TranscriptSequence, ...]) -> IntArray:
    """Return `residue << 12 | packed codon` for each codon. Ambiguous bases become ANY_BASE."""
    protein = "".join(transcript.protein + "*" for transcript in transcripts)
    cds = "".join(transcript.cds for transcript in transcripts)
    base_masks = bases.encode_bases(cds.encode("ascii", "replace"))
    base_masks = np.where(bases.IS_KNOWN[base_masks], base_masks, bases.ANY_BASE)
    residue_keys = residues.encode_residues(protein).astype(np.int64) << _CODON_BITS
    return (residue_keys | bases.pack_codons(base_masks.reshape(-1, 3))).astype(np.int32)
