"""The entry point of `mislens explain`, which accepts a variant or a gene."""

import re

from mislens.explanation.gene_map import GeneMap, map_gene
from mislens.explanation.variant import Explanation, explain_variant
from mislens.prediction.resources import Resources
from mislens.queries.notation import Diagnostic, parse_variant
from mislens.variants.flags import Flag


def explain_variant_or_gene(
    resources: Resources, text: str, thread_count: int
) -> Explanation | GeneMap:
    """Map `text` if it is a known name or a single word that is no variant; else explain it."""
    query = parse_variant(text)
    is_unparsed_word = (
        isinstance(query, Diagnostic)
        and query.flag == Flag.UNREADABLE
        and re.fullmatch(r"[\w.-]+", text)
    )
    if is_unparsed_word or resources.reference.transcripts.find_transcripts(text):
        return map_gene(resources, text, thread_count)
    return explain_variant(resources, text)
