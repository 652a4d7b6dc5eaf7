"""The Python API. `mislens` itself exports all of it."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from mislens.annotation.gather import gather
from mislens.annotation.records import annotate_records
from mislens.annotation.run import Options, annotate
from mislens.annotation.summary import Summary
from mislens.explanation.gene_map import GeneMap, map_gene
from mislens.explanation.variant import Explanation, explain_variant
from mislens.export.run import export_snvs
from mislens.io.paths import FilePath
from mislens.parallel import WorkerPool, get_default_thread_count
from mislens.prediction.resources import Resources
from mislens.queries.results import Result, score_variants
from mislens.report.page import write_report

__all__ = [
    "Explanation",
    "GeneMap",
    "Mislens",
    "Options",
    "Result",
    "Summary",
    "annotate",
    "gather",
    "write_report",
]


class Mislens:
    """A reference and a model, opened once. The arguments are the command line's options.

    >>> lens = Mislens()
    """

    def __init__(
        self,
        assembly: str | None = None,
        *,
        fasta: FilePath | None = None,
        model: FilePath = "extended",
        reference: FilePath | None = None,
        transcripts: FilePath | None = None,
        known: FilePath | None = None,
    ) -> None:
        self._resources = Resources(
            assembly, fasta, model, reference, transcripts=transcripts, known=known
        )

    def score(self, variants: Iterable[str | tuple[str, int, str, str]]) -> list[Result]:
        """Score variants, each a string in any notation or (chromosome, position, REF, ALT).

        >>> protein, allele, wrong = Mislens().score(
        ...     ["TP53 p.Arg175His", ("chr7", 140753336, "A", "T"), "BRAF:A600E"]
        ... )
        >>> protein.verdict, allele.gene
        ('disease', 'BRAF')
        >>> wrong.score, wrong.message.partition(";")[0]
        (None, 'BRAF (NM_004333.6) has Val at 600, not Ala')
        """
        if isinstance(variants, str):
            raise TypeError("score takes a list of variants, not one string")
        return score_variants(self._resources, variants)

    def explain(self, variant: str) -> Explanation:
        """Explain one variant's score. Raise `VariantError` if it has none.

        >>> import math
        >>> explanation = Mislens().explain("BRAF:V600E")
        >>> logit = explanation.baseline + sum(explanation.contributions.values())
        >>> math.isclose(1 / (1 + math.exp(-logit)), explanation.score)
        True
        >>> explanation.facts["substitution"]
        'valine to glutamate'
        """
        return explain_variant(self._resources, variant)

    def map_gene(self, name: str) -> GeneMap:
        """Score every substitution in a protein.

        >>> Mislens().map_gene("HBB").scores.shape
        (147, 20)
        """
        return map_gene(self._resources, name)

    def export(
        self,
        output: FilePath,
        *,
        genes: Iterable[str] = (),
        regions: str | None = None,
        chr_prefix: bool = False,
    ) -> int:
        """Write every missense SNV of some genes and regions, or of all. Return the count.

        >>> Mislens("GRCh38").export("/dev/null", regions="7:140753336")
        3
        """
        with WorkerPool(get_default_thread_count()) as workers:
            return export_snvs(
                self._resources,
                Path(output),
                workers,
                genes=[genes] if isinstance(genes, str) else list(genes),
                regions=regions,
                chr_prefix=chr_prefix,
            )

    def annotate_records(self, reader: Any, records: Iterable[Any] | None = None) -> Iterator[Any]:
        """Add INFO to `records`, or to all of a `cyvcf2.VCF` or `pysam.VariantFile` `reader`.

        This call adds the INFO definitions to the reader's header, so create any writer after it.

        >>> import cyvcf2
        >>> reader = cyvcf2.VCF("examples/example.vcf")
        >>> for record in Mislens().annotate_records(reader):
        ...     if record.POS == 7675088:
        ...         print(record.INFO["MISLENS_CLASS"])
        disease
        """
        return annotate_records(self._resources, reader, records)
