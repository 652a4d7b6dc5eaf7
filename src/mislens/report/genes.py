"""Gene symbols for the rows that have no entry, and for the search box."""

from collections.abc import Sequence

import numpy as np

from mislens.arrays import IntArray
from mislens.prediction.resources import Resources
from mislens.reference import Reference
from mislens.report.call_set import CallSet
from mislens.report.calls import Entry
from mislens.variants.alleles import encode_allele_bases


def find_gene_symbols(
    resources: Resources, call_set: CallSet, entries: Sequence[Entry | None], call_index: IntArray
) -> dict[int, str]:
    """Return, for each result that has no entry, the symbol of the top-ranked transcript there."""
    symbols = {}
    calls = {
        row: call
        for row, entry in enumerate(entries)
        if entry is None and len((call := call_set.calls[call_index[row]]).ref) == len(call.alt)
    }
    rows = np.array(list(calls), np.intp)
    bases = encode_allele_bases(
        call_set.locus[call_index[rows]],
        [call.ref for call in calls.values()],
        [call.alt for call in calls.values()],
    )
    hits = resources.create_mapper(call_set.assembly).map_alleles(bases, len(rows)).hits
    transcripts = resources.reference.transcripts
    # The last assignment wins.
    for hit_index in np.argsort(transcripts.rank[hits.transcript_index])[::-1]:
        names = transcripts.get_names(int(hits.transcript_index[hit_index]))
        symbols[int(rows[hits.allele_index[hit_index]])] = names.symbol
    return symbols


def list_gene_symbols(reference: Reference) -> list[str]:
    """Return the symbol of every gene in the reference, including those without evidence."""
    transcripts = reference.transcripts
    symbols = {names.symbol for names in transcripts.all_names} | transcripts.missing_gene_symbols
    return sorted(symbols - {""})
