"""The per-batch work of annotation: mapping, prediction and INFO formatting."""

from typing import NamedTuple

import numpy as np

from mislens.annotation.indel_hits import IndelHits, find_indel_hits
from mislens.arrays import BoolArray, IntArray, select_rows
from mislens.assembly.mitochondria import is_hg19_chrm
from mislens.biology import genome
from mislens.formatting.info import InfoFormatter, InfoValues
from mislens.mapping.mapper import MappedAlleles
from mislens.mapping.same_codon import SameCodonResults
from mislens.prediction.predictions import AllelePredictions
from mislens.prediction.resources import Resources
from mislens.text_columns import TextColumn
from mislens.variants.alleles import Alleles, parse_alleles
from mislens.variants.flags import Flag
from mislens.vcf.batch import AlleleFields


class MappedRecords(NamedTuple):
    alleles: Alleles
    mapped_alleles: MappedAlleles


class PredictedRecords(NamedTuple):
    alleles: Alleles
    predictions: AllelePredictions


class Annotator:
    """Connects a `Mapper`, a `Predictor` and an `InfoFormatter`. All methods are thread-safe."""

    def __init__(
        self,
        resources: Resources,
        assembly: str,
        chrm_length: int | None,
        gene_mask: BoolArray | None = None,
    ) -> None:
        self._reference = resources.reference
        self._assembly = assembly
        self._chrm_length = chrm_length
        self._mapper = resources.create_mapper(assembly, gene_mask)
        self._predictor = resources.predictor
        self._formatter = InfoFormatter(resources)

    def map_records(self, fields: AlleleFields) -> MappedRecords:
        """Find the codon hits of each allele. Alleles on hg19's chrM get only a flag."""
        alleles, bases = parse_alleles(fields)
        allele_count = len(alleles.record_index)
        input_flags = np.zeros(allele_count, np.int64)
        chrm_mask = genome.get_chromosome(bases.locus) == genome.MT
        if chrm_mask.any() and is_hg19_chrm(
            self._reference, self._assembly, fields, self._chrm_length
        ):
            input_flags[bases.allele_index[chrm_mask]] = Flag.HG19_CHRM
            bases = select_rows(bases, ~chrm_mask)
        mapped = self._mapper.map_alleles(bases, allele_count)
        return MappedRecords(alleles, MappedAlleles(mapped.hits, mapped.flags | input_flags))

    def map_indels(self, fields: AlleleFields, records: MappedRecords) -> IndelHits:
        """Find the codons that the other alleles alter, which matters only for phasing."""
        return find_indel_hits(self._mapper, fields, records.alleles)

    def predict_records(
        self, records: MappedRecords, same_codon: SameCodonResults | None
    ) -> PredictedRecords:
        """Translate and score the codon hits, and the joint changes in `same_codon`."""
        predictions = self._predictor.predict_alleles(
            self._mapper, records.mapped_alleles, same_codon
        )
        return PredictedRecords(records.alleles, predictions)

    def encode_info(self, records: PredictedRecords) -> tuple[IntArray, TextColumn]:
        """Return the indexes of the annotated records, and the INFO text to append to each."""
        return self._formatter.format_info(records.alleles, records.predictions)

    def collect_values(self, records: PredictedRecords) -> dict[int, InfoValues]:
        """Return the typed INFO values of the annotated records, by record index."""
        return self._formatter.collect_values(records.alleles, records.predictions)
