"""Serving the VEP plugin over standard input and output.

The server first writes a table's header, whose assembly line lists the assemblies it serves. A
request is one tab-separated line: a tag, an assembly, and any number of alleles as
"CHROM POS REF ALT". The response is the tag on a line, and then a line for each allele, with \\x1e
between its rows.
"""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from mislens.assembly.hints import get_contig_hints
from mislens.biology import genome
from mislens.export import rows
from mislens.io.indexed_fasta import IndexedFasta
from mislens.prediction.resources import Resources
from mislens.text_columns import join_rows, repeat_where
from mislens.variants.alleles import encode_allele_bases


def serve_requests(
    resources: Resources, fasta: Path | None, requests: BinaryIO, responses: BinaryIO
) -> None:
    """Respond until `requests` ends. VEP knows every base, so `fasta` only tells the assembly."""
    sequences = IndexedFasta(fasta).sequences if fasta and fasta.is_file() else {}
    hints = get_contig_hints("", [(name, row.length, None) for name, row in sequences.items()])
    hinted = {hint.assembly for hint in hints} - {genome.UNSUPPORTED_ASSEMBLY}
    assemblies = ",".join(sorted(hinted) or resources.reference.assemblies)
    responses.write(rows.format_table_header({"assembly": assemblies, **resources.provenance}))
    responses.flush()
    for request in requests:
        if not request.endswith(b"\n"):
            return  # VEP was killed while it wrote
        tag, assembly, *alleles = request.decode("latin-1")[:-1].split("\t")
        lines = _format_response(resources, assembly, alleles)
        responses.write("\n".join([tag, *lines, ""]).encode())
        responses.flush()


def _format_response(resources: Resources, assembly: str, alleles: list[str]) -> list[str]:
    contigs, positions, refs, alts = zip(*(text.rsplit(" ", 3) for text in alleles), strict=True)
    bases = encode_allele_bases(genome.encode_loci(contigs, map(int, positions)), refs, alts)
    placeholders = repeat_where(".\t.\t.\t.", np.ones(len(alleles), bool))
    mapper = resources.create_mapper(assembly)
    allele_index, lines = rows.encode_table_rows(resources, mapper, bases, placeholders)
    return (
        join_rows(lines.truncate_at("\n"), allele_index, len(alleles), "\x1e").to_strings().tolist()
    )
