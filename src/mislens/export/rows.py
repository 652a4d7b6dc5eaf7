"""Formatting alleles as table rows, one for each entry and each possible codon."""

import numpy as np

from mislens.arrays import IntArray, is_member
from mislens.formatting.fields import SCORE_SUBFIELDS, format_provenance_lines
from mislens.formatting.names import ChangeNames
from mislens.formatting.scores import encode_scores
from mislens.mapping.codon_hits import CodonHits
from mislens.mapping.mapper import Mapper
from mislens.prediction.predictions import Predictions
from mislens.prediction.resources import Resources
from mislens.text_columns import (
    TextColumn,
    concatenate_cells,
    encode_positive_integers,
    repeat_where,
    separate_cells,
    stack_columns,
)
from mislens.variants.alleles import AlleleBases
from mislens.variants.flags import Flag

COLUMNS = (
    *("CHROM", "POS", "REF", "ALT", "SYMBOL", "Feature", "RefSeq", "STRAND"),
    *("Protein_position", "Amino_acids", "Codons", *SCORE_SUBFIELDS, "MisLens_known"),
)

# The cells after ALT, for an exon that has no transcript.
_UNCOVERED_CELLS = "".join(
    "\t" + (Flag.NO_TRANSCRIPT.label if name == "MisLens_flags" else ".") for name in COLUMNS[4:]
)


def format_table_header(provenance: dict[str, str]) -> bytes:
    return "\n".join([*format_provenance_lines(provenance), "#" + "\t".join(COLUMNS), ""]).encode()


def encode_table_rows(
    resources: Resources, mapper: Mapper, bases: AlleleBases, allele_texts: TextColumn
) -> tuple[IntArray, TextColumn]:
    """Return each row's allele index and line. `allele_texts` are the first four columns.

    An allele's first row is its headline in `mislens annotate`. The exact changes that an ambiguous
    codon may be come last, for a reader that knows the codon.
    """
    hits, allele_flags = mapper.map_alleles(bases, len(allele_texts))
    changes = mapper.translate_hits(hits)
    parts = [resources.predictor.predict_changes(changes)]
    if len(exact_changes := changes.list_exact_changes()):
        parts.append(resources.predictor.predict_changes(exact_changes, keep_all=True))
    uncovered_index = np.flatnonzero(allele_flags & Flag.NO_TRANSCRIPT)
    uncovered_index = uncovered_index[~is_member(uncovered_index, parts[0].changes.allele_index)]

    lines = [_encode_entries(resources, entries, hits, allele_texts) for entries in parts]
    lines.append(concatenate_cells([allele_texts[uncovered_index], _UNCOVERED_CELLS, "\n"]))
    allele_index = np.concatenate([*(part.changes.allele_index for part in parts), uncovered_index])
    sort_key = 2 * allele_index + 1
    sort_key[: len(parts[0])] -= parts[0].is_headline
    order = np.argsort(sort_key, kind="stable")
    return allele_index[order], stack_columns(lines)[order]


def _encode_entries(
    resources: Resources, entries: Predictions, hits: CodonHits, allele_texts: TextColumn
) -> TextColumn:
    changes = entries.changes
    names = ChangeNames(changes, resources.reference)
    reverse_mask = is_member(names.unique_transcripts, hits.transcript_index[hits.strand < 0])
    transcript_columns = [
        names.get_unique_identifier("symbol"),
        names.get_unique_identifier("transcript", with_version=False),
        names.get_unique_identifier("refseq_mrna", with_version=False),
        repeat_where("-1", reverse_mask).fill_empty("1"),
    ]
    transcript_cells = separate_cells(
        "\t", [column.fill_empty(".") for column in transcript_columns]
    )
    columns = [
        names.expand_transcript_cells(transcript_cells),
        encode_positive_integers(names.position),
        names.join_amino_acids_and_codons("\t", missing="."),
        *encode_scores(entries),
        resources.known.encode_matches(entries.known, len(entries)),
    ]
    cells = [allele_texts[changes.allele_index], *(column.fill_empty(".") for column in columns)]
    return concatenate_cells([*separate_cells("\t", cells), "\n"])
