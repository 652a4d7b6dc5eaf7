"""Assembly of the data that the page's script reads.

A result is a protein change with its score. Result i is the headline of call i, and the results
after those are joint changes that only some carriers have.
"""

from collections.abc import Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from mislens.arrays import IntArray
from mislens.biology import genome
from mislens.explanation.groups import DISCLAIMER
from mislens.explanation.indexing import index_values
from mislens.explanation.proteins import describe_proteins
from mislens.known.variants import RELATIONS
from mislens.prediction.predictions import Predictions
from mislens.prediction.resources import Resources
from mislens.report.call_set import CallSet
from mislens.report.calls import STALE_ANNOTATION_MESSAGE, Entry, parse_flags
from mislens.report.encoding import encode_integers
from mislens.report.entry_changes import EntryParser
from mislens.report.genes import find_gene_symbols, list_gene_symbols
from mislens.report.inheritance import INHERITANCE_MODES, find_candidates
from mislens.report.known_variants import list_known_variants, parse_known_variants
from mislens.report.notes import describe_results
from mislens.report.reason_table import build_reason_table
from mislens.report.remarks import iterate_remarks
from mislens.scoring.acmg import LEVELS
from mislens.scoring.scorer import DISEASE_THRESHOLD
from mislens.variants.flags import CALL_FLAGS, list_flag_labels

type PageData = dict[str, Any]

_SCORE_TOLERANCE = 2e-4  # between a recomputed score and the rounded one in the VCF
_SUBFIELD_BY_FIELD = {
    "gene": "SYMBOL",
    "transcript": "Feature",
    "refseq": "RefSeq",
    "exon": "EXON",
    "hgvsc": "HGVSc",
    "hgvsp": "HGVSp",
    "consequence": "Consequence",
    "position": "Protein_position",
    "aminoAcids": "Amino_acids",
    "scoreText": "MisLens_score",
    "svm": "MisLens_SVM",
    "nn": "MisLens_NN",
    "sift": "MisLens_SIFT",
    "verdict": "MisLens_class",
    "level": "MisLens_ACMG",
    "top": "MisLens_top",
    "flagText": "MisLens_flags",
}
_get_entry_values = itemgetter(*_SUBFIELD_BY_FIELD.values())


def build_page_data(call_set: CallSet, resources: Resources, use_vcf_known: bool) -> PageData:
    """With `use_vcf_known`, take the known variants from the VCF instead of `resources.known`."""
    entries, call_index, carried_results = _list_results(call_set)
    predictions = _predict_results(call_set, resources, entries, call_index)
    flag_bits = [call.flags for call in call_set.calls]
    flag_bits += [
        parse_flags(entry["MisLens_flags"]) for entry in entries[len(flag_bits) :] if entry
    ]
    notes, note_index = index_values(
        describe_results(resources.reference.transcripts, entries, flag_bits, predictions)
    )
    flag_sets, flag_set_index = index_values(flag_bits)
    proteins, prediction_columns = _describe_predictions(
        resources, predictions, len(entries), with_known=not use_vcf_known
    )
    provenance = dict(call_set.provenance)
    if not use_vcf_known:
        dates = (f"{source} {date}".strip() for source, date in resources.known.dates.items())
        provenance["known"] = f"{resources.provenance['known']} ({', '.join(dates)})"
    return {
        "sourceName": Path(call_set.vcf_reader.name).name,
        "recordCount": call_set.record_count,
        "provenance": provenance,
        "disclaimer": DISCLAIMER,
        "remarks": list(iterate_remarks(call_set, resources, use_vcf_known)),
        "diseaseThreshold": DISEASE_THRESHOLD,
        "levels": LEVELS[::-1],
        "relations": RELATIONS,
        "chromosomes": genome.CHROMOSOMES,
        "geneSymbols": " ".join(list_gene_symbols(resources.reference)),
        "flagDescriptions": {flag.label: flag.description for flag in CALL_FLAGS},
        "flagSets": list(map(list_flag_labels, flag_sets)),
        "notes": notes,
        "calls": _build_call_columns(call_set),
        "results": {
            "entry": list(map(_format_entry, entries)),
            "flags": flag_set_index,
            "note": note_index,
            **prediction_columns,
        },
        "entryFields": list(_SUBFIELD_BY_FIELD),
        "symbolsWithoutEntry": find_gene_symbols(resources, call_set, entries, call_index),
        "carriedResults": carried_results,
        "reasons": build_reason_table(resources, predictions),
        "proteins": proteins,
        "knownVariants": (
            parse_known_variants(entries)
            if use_vcf_known
            else list_known_variants(resources, predictions)
        ),
        "info": list(call_set.info.values_by_key.items()),
        **_describe_samples(call_set),
    }


def _list_results(
    call_set: CallSet,
) -> tuple[list[Entry | None], IntArray, dict[int, dict[int, list[int]]]]:
    """Return each result's entry and call index, and result indexes by call and by sample."""
    entries = [call.headline for call in call_set.calls]
    call_indexes = list(range(len(entries)))
    carried_results = {}
    for call_index, entries_by_sample in call_set.carried_entries.items():
        result_indexes = {id(entries[call_index]): call_index}
        for carried_entries in entries_by_sample.values():
            for entry in carried_entries:
                if result_indexes.setdefault(id(entry), len(entries)) == len(entries):
                    entries.append(entry)
                    call_indexes.append(call_index)
        carried_results[call_index] = {
            sample_index: [result_indexes[id(entry)] for entry in carried_entries]
            for sample_index, carried_entries in entries_by_sample.items()
        }
    return entries, np.array(call_indexes, np.intp), carried_results


def _predict_results(
    call_set: CallSet, resources: Resources, entries: Sequence[Entry | None], call_index: IntArray
) -> Predictions:
    """Score the entries again, and raise `InputError` if a score differs from the VCF's."""
    parser = EntryParser(resources.reference, call_set.assembly)
    # Unless the list of known variants is new, an entry without a score or a match needs nothing.
    is_new_list = call_set.provenance.get("known") != resources.provenance["known"]
    needed_entries = [
        entry
        if entry and (is_new_list or entry["MisLens_score"] or entry["MisLens_known"])
        else None
        for entry in entries
    ]
    changes = parser.parse_changes(needed_entries, call_set.locus[call_index])
    predictions = resources.predictor.predict_changes(changes)
    score = np.full(len(entries), np.nan)
    score[predictions.changes.allele_index] = predictions.score
    expected = np.array([_parse_score(entry) for entry in entries], np.float64)
    is_reproduced = np.isclose(score, expected, rtol=0, atol=_SCORE_TOLERANCE, equal_nan=True)
    if not is_reproduced.all():
        call = call_set.calls[call_index[is_reproduced.argmin()]]
        raise call_set.vcf_reader.create_error(call.record_index, STALE_ANNOTATION_MESSAGE)
    return predictions


def _describe_predictions(
    resources: Resources, predictions: Predictions, result_count: int, with_known: bool
) -> tuple[list[Any], PageData]:
    """Return the table of proteins, and each result's row in it and in the table of reasons."""
    changes, scored_mask = predictions.changes, predictions.is_scored
    transcript_index, protein_row = np.unique(
        changes.transcript_index[scored_mask], return_inverse=True
    )
    proteins = [
        [
            view.length,
            [
                [start + 1, end, domain.name, domain.description]
                for start, end, domain in view.regions
            ],
            list(dict.fromkeys(view.known_positions.tolist())) if with_known else [],
        ]
        for view in describe_proteins(resources, transcript_index.tolist())
    ]
    # A change of several codons is marked at the residue that gives its score.
    transcripts = resources.reference.transcripts
    residue = transcripts.get_protein_position(changes.transcript_index, changes.codon_index)
    first_site = transcripts.get_site_index(changes.transcript_index, changes.codon_index)
    last_offset = changes.map_consequences(lambda change: change.codon_count - 1, np.intp)
    residue += (predictions.substitutions.site_index - first_site).clip(0, last_offset)

    columns = {
        "protein": np.full(result_count, -1),
        "residue": np.zeros(result_count, np.intp),
        "reasonRow": np.full(result_count, -1),
    }
    columns["protein"][changes.allele_index[scored_mask]] = protein_row
    columns["residue"][changes.allele_index] = residue
    columns["reasonRow"][changes.allele_index[scored_mask]] = np.arange(scored_mask.sum())
    return proteins, {name: column.tolist() for name, column in columns.items()}


def _format_entry(entry: Entry | None) -> str:
    """Join the subfields that the page's script reads, which it splits by `entryFields`."""
    return "|".join(_get_entry_values(entry)) if entry else ""


def _build_call_columns(call_set: CallSet) -> PageData:
    calls, chromosome = call_set.calls, genome.get_chromosome(call_set.locus).tolist()
    return {
        "contig": [call.contig for call in calls],
        "chromosome": [
            call.contig if index == genome.OTHER_CONTIG else genome.CHROMOSOMES[index]
            for call, index in zip(calls, chromosome, strict=True)
        ],
        "position": [call.position for call in calls],
        "id": ["" if call.identifier == "." else call.identifier for call in calls],
        "ref": [call.ref for call in calls],
        "alt": [call.alt for call in calls],
        "filter": [call.filter for call in calls],
        "otherEntries": [
            [_format_entry(entry) for entry in call.entries if entry is not call.headline]
            for call in calls
        ],
    }


def _describe_samples(call_set: CallSet) -> PageData:
    genotypes = call_set.genotypes
    symbols = [call.headline["SYMBOL"] if call.headline else "" for call in call_set.calls]
    gene_index = np.array(index_values(["", *symbols])[1][1:], np.intp) - 1
    candidates = find_candidates(
        call_set.trios, genotypes, call_set.locus, gene_index, call_set.assembly
    )
    return {
        "sampleNames": call_set.sample_names,
        "genotypes": {
            "types": [[text, zygosity.name] for text, zygosity in genotypes.genotypes],
            "sparseCodes": list(map(encode_integers, genotypes.compress_codes())),
            "readSupport": genotypes.read_support,
        },
        "parentsByChild": call_set.parents_by_child,
        "inheritanceModes": INHERITANCE_MODES,
        "candidates": list(candidates),
    }


def _parse_score(entry: Entry | None) -> float | None:
    return float(entry["MisLens_score"]) if entry and entry["MisLens_score"] else None
