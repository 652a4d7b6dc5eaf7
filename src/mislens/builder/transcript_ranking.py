"""The rank and the other properties of each transcript and isoform."""

from collections.abc import Sequence

import numpy as np

from mislens.arrays import Array
from mislens.builder.coding_structures import CodingStructure
from mislens.builder.genes import GeneModel
from mislens.reference.transcript_properties import PROPERTY_DTYPE, TranscriptFlag
from mislens.reference.transcripts import TranscriptNames, strip_version

_TIER_BY_MANE_STATUS = {"Select": 0, "Plus_Clinical": 1}
_SEQUENCE_TIER, _COMPLETE_ISOFORM_TIER, _INCOMPLETE_ISOFORM_TIER = 2, 3, 4
_DEFAULT_PRIORITY = (False, False, False)

type _SortKey = tuple[int, int, tuple[bool, ...], int, str]


def compute_properties(
    gene_model: GeneModel,
    isoforms: Sequence[tuple[int, CodingStructure]],
    names: Sequence[TranscriptNames],
) -> Array:
    """Return PROPERTY_DTYPE rows for the transcripts, and then for `isoforms`.

    `isoforms` pairs each with its assembly index. `names` has a row for each result row.
    """
    assembly_indexes = {
        placement.transcript: assembly_index
        for assembly_index, placements in reversed(list(enumerate(gene_model.placements.values())))
        for placement in placements
    }
    keys: list[_SortKey] = []
    rows = []
    for transcript, transcript_names in zip(gene_model.transcripts, names, strict=False):
        structure = gene_model.structures.get(transcript)
        mane_status = gene_model.source_mane_status.get(transcript, transcript_names.mane)
        tier = _TIER_BY_MANE_STATUS.get(mane_status, _SEQUENCE_TIER)
        flags = TranscriptFlag.COMPLETE.value
        flags |= TranscriptFlag.PLACED.value * (transcript in assembly_indexes)
        tie_breakers = -len(transcript.protein), strip_version(transcript.id)
        if tier < _SEQUENCE_TIER:
            # Tags differ between annotations, and MANE transcripts must rank alike in all of them.
            keys.append((tier, 0, (), *tie_breakers))
            flags |= TranscriptFlag.PRIMARY.value
        else:
            is_low_rank, *by_tags = structure.priority if structure else _DEFAULT_PRIORITY
            priority = (is_low_rank, not transcript_names.refseq_protein, *by_tags)
            keys.append((tier, assembly_indexes.get(transcript, 0), priority, *tie_breakers))
        numbers = (structure.first_exon_number, structure.exon_count) if structure else (0, 0)
        rows.append((len(transcript.protein) + 1, 0, 0, *numbers, flags))
    for assembly_index, isoform in isoforms:
        tier = _COMPLETE_ISOFORM_TIER if isoform.is_complete else _INCOMPLETE_ISOFORM_TIER
        keys.append((tier, assembly_index, isoform.priority, -isoform.residue_count, isoform.id))
        numbers = isoform.first_exon_number, isoform.exon_count
        rows.append((isoform.residue_count + 1, 0, 0, *numbers, isoform.flags))

    properties = np.array(rows, PROPERTY_DTYPE)
    properties["rank"][sorted(range(len(keys)), key=keys.__getitem__)] = np.arange(len(keys))
    index_by_accession: dict[str, int] = {}
    properties["accession_index"] = [
        index_by_accession.setdefault(row.uniprot, len(index_by_accession)) for row in names
    ]
    return properties
