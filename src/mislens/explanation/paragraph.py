"""The paragraph that summarizes an explanation for a clinical report."""

from mislens.explanation.groups import DISCLAIMER, TOP_REASON_COUNT, group_reasons
from mislens.explanation.known_matches import KnownVariant, format_lists
from mislens.explanation.reasons import Reasons
from mislens.known.variants import RELATIONS
from mislens.queries.results import Result
from mislens.variants.flags import Flag

NO_MATCH = "this change, as read here, has no pathogenic match"

_CHECKSUM_DIGITS = 12
_MAX_CITED_RECORDS = 3
_LEAD_BY_RELATION = dict(
    zip(
        RELATIONS,
        ("This variant is", "The same amino acid change is", "Another change of this residue is"),
        strict=True,
    )
)


def write_paragraph(
    result: Result,
    reasons: Reasons,
    limits: list[str],
    known_variants: list[KnownVariant],
    known_dates: dict[str, str],
) -> str:
    """Give the names, score, level, main reasons, known variants and versions, on one line."""
    sentences = [
        _describe_score(result),
        *limits,
        *([f"Note: {note.rstrip('.')}."] if (note := get_note(result)) else []),
        _describe_reasons(reasons),
        describe_known_variants(known_variants, known_dates),
        _describe_versions(result),
        DISCLAIMER,
    ]
    return " ".join(sentences)


def format_names(result: Result) -> list[str]:
    """Return the names that locate the change in its transcript."""
    names = [
        result.hgvsc or result.transcript,
        result.refseq and f"RefSeq {result.refseq}",
        result.exon and f"exon {result.exon}",
    ]
    return list(filter(None, names))


def get_note(result: Result) -> str:
    """Return the result's message, without a flag's general description, which limits replace."""
    note = result.message
    for flag in Flag:
        note = note.replace(flag.description, "")
    return note.strip("; ")


def _describe_score(result: Result) -> str:
    text = (
        f"{result.gene} {result.protein_change} ({', '.join(format_names(result))}) has a "
        f"mislens score of {result.score:.4f}, on a scale from 0 (neutral) to 1 (disease)"
    )
    if result.acmg == "Indeterminate":
        return f"{text}, which is Indeterminate: it meets neither PP3 nor BP4 of ACMG/AMP."
    return f"{text}, which meets ACMG/AMP {result.acmg}." if result.acmg else f"{text}."


def _describe_reasons(reasons: Reasons) -> str:
    main = list(group_reasons(reasons.blend.contributions).main.items())[:TOP_REASON_COUNT]
    clauses = [
        f"({number}) {reasons.facts[reason]} [{reason} {log_odds:+.2f}]"
        for number, (reason, log_odds) in enumerate(main, 1)
    ]
    return f"The main reasons, in log-odds of disease, are: {'; '.join(clauses)}."


def describe_known_variants(variants: list[KnownVariant], dates: dict[str, str]) -> str:
    """Cite the records of the closest relation."""
    if not variants:
        return f"{NO_MATCH.capitalize()} in the searched lists ({format_lists(dates)})."
    closest = [variant for variant in variants if variant.relation == variants[0].relation]
    citations = list(map(_cite_variant, closest[:_MAX_CITED_RECORDS]))
    if omitted_count := len(closest) - len(citations):
        citations.append(f"and {omitted_count} more")
    return (
        f"{_LEAD_BY_RELATION[closest[0].relation]} reported as pathogenic or likely pathogenic "
        f"({'; '.join(citations)}), which is separate evidence that the score does not include."
    )


def _cite_variant(variant: KnownVariant) -> str:
    record = variant.record
    parts = [
        f"{record.source} {record.id}",
        variant.protein_change if variant.relation == "same_residue" else "",
        record.review_status,
        record.date and f"as of {record.date}",
    ]
    return ", ".join(filter(None, parts))


def _describe_versions(result: Result) -> str:
    reference, model = (
        checksum.removeprefix("sha256:")[:_CHECKSUM_DIGITS]
        for checksum in (result.reference_checksum, result.model_checksum)
    )
    parts = [
        f"mislens {result.mislens_version}",
        result.assembly,
        f"reference {reference}",
        f"model {model}",
    ]
    return f"Versions: {', '.join(filter(None, parts))}."
