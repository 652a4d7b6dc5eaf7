"""The remarks above the table, on what the options could and could not do."""

from collections.abc import Iterator

from mislens.prediction.resources import Resources
from mislens.report.call_set import CallSet

_MAX_NAME_COUNT = 20


def iterate_remarks(call_set: CallSet, resources: Resources, use_vcf_known: bool) -> Iterator[str]:
    if call_set.trios:
        children = [
            call_set.sample_names[child_index] + " (one parent, so no de novo)" * (len(parents) < 2)
            for child_index, parents in call_set.parents_by_child.items()
        ]
        yield (
            f"Inheritance candidates are for {_join_names(children)}. They come from genotypes "
            "alone, so check their depths. A compound heterozygous pair needs both alleles in this "
            "report: a pair with a non-missense partner, such as a frameshift, is outside its view."
        )
    if use_vcf_known:
        yield (
            "The VCF was annotated with another list of known variants. Give that file with "
            "--known to see their review status, conditions and positions on the protein."
        )
    if symbols := _find_unlisted_genes(call_set, resources):
        yield (
            f"The VCF has no entry on a listed transcript for some calls in "
            f"{_join_names(symbols)}. "
            "Unless they are outside that transcript, `mislens annotate --transcripts` adds one."
        )


def _join_names(names: list[str]) -> str:
    other_count = len(names) - _MAX_NAME_COUNT
    return ", ".join(names[:_MAX_NAME_COUNT]) + f" and {other_count:,} more" * (other_count > 0)


def _find_unlisted_genes(call_set: CallSet, resources: Resources) -> list[str]:
    """Return the genes of --transcripts in which some headline is on another transcript."""
    listed = map(resources.reference.transcripts.get_names, resources.selection.listed)
    listed_symbols = {names.symbol for names in listed}
    return sorted(
        {
            call.headline["SYMBOL"]
            for call in call_set.calls
            if call.headline and call.headline["SYMBOL"] in listed_symbols
            if call.headline["Feature"] not in call_set.rank_by_listed_id
        }
    )
