"""Deciding the assembly of the written positions that don't state their own."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from mislens.assembly.detection import detect_list_assembly, find_list_assembly
from mislens.assembly.hints import AssemblyHint
from mislens.prediction.resources import Resources
from mislens.queries.query_types import CompoundQuery, GenomicQuery, Query, QueryList
from mislens.queries.resolver import get_stated_assembly


class ListAssembly(NamedTuple):
    name: str
    is_assumed: bool = False  # nothing tells it, so it is the reference's first


def detect_query_assembly(
    resources: Resources, queries: Sequence[Query], source: str
) -> ListAssembly:
    """Take the options' assembly, or else the REF bases', or else the one that the list states.

    Raise `AssemblyError` if the options, a stated assembly and its REF bases don't agree.
    """
    reference, hints = resources.reference, resources.assembly_hints
    alleles_by_assembly: dict[str, list[GenomicQuery]] = defaultdict(list)
    for query in queries:
        query = query.queries[0] if type(query) is QueryList else query
        stated = ""
        if type(query) is CompoundQuery:
            stated, query = query.assembly, query.primary
        if type(query) is GenomicQuery:
            alleles_by_assembly[stated or get_stated_assembly(query)].append(query)
    unstated = alleles_by_assembly.pop("", [])
    for assembly, alleles in alleles_by_assembly.items():
        contig, position, _, _ = alleles[0]
        contig = contig.replace("CHR", "chr")
        description = (
            f"contig {contig}"
            if get_stated_assembly(alleles[0])
            else f"the build of {contig}:{position}"
        )
        detect_list_assembly(
            reference, [*hints, AssemblyHint(assembly, source, description)], source, alleles
        )
    if detected := find_list_assembly(reference, hints, source, unstated):
        return ListAssembly(detected)
    if len(alleles_by_assembly) == 1:
        return ListAssembly(next(iter(alleles_by_assembly)))
    return ListAssembly(reference.assemblies[0], is_assumed=True)
