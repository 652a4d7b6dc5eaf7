"""Everything that a report takes from the VCF itself."""

from collections.abc import Iterable
from pathlib import Path

from mislens import progress
from mislens.annotation.carriers import CarrierFinder
from mislens.biology import genome
from mislens.errors import InputError
from mislens.prediction.resources import Resources
from mislens.reference.transcripts import strip_version
from mislens.report.calls import Call, CallReader
from mislens.report.carried_changes import find_carried_entries
from mislens.report.genotype_table import GenotypeTable
from mislens.report.info_columns import InfoColumns
from mislens.report.pedigree import read_trios
from mislens.variants.flags import Flag
from mislens.vcf.reader import VcfReader

MAX_ALLELE_COUNT = 100_000
MAX_GENOTYPE_COUNT = 250_000_000  # alleles times samples

_PHASE_FLAGS = (Flag.JOINT_CHANGE | Flag.SAME_CODON).value
_PROGRESS_INTERVAL = 1000


class CallSet:
    """Checks the header, `ped` and `info_keys` when created. `read_calls` then reads the rest."""

    def __init__(self, vcf_reader: VcfReader, ped: Path | None, info_keys: Iterable[str]) -> None:
        self.vcf_reader = vcf_reader
        self._call_reader = CallReader(vcf_reader)
        self.provenance = self._call_reader.provenance
        self.assembly = self.provenance["assembly"]
        self.sample_names = self._call_reader.sample_names
        self.trios = read_trios(ped, self.sample_names) if ped else []
        self.parents_by_child = {
            child.sample_index: [parent.sample_index for parent in parents if parent]
            for child, *parents in self.trios
            if child
        }
        self.calls: list[Call] = []
        self.genotypes = GenotypeTable(len(self.sample_names), self.parents_by_child)
        self.info = InfoColumns(info_keys, vcf_reader.header)

    def read_calls(self, resources: Resources) -> None:
        calls, finder = self.calls, CarrierFinder(resources.reference, self.assembly)
        get_names = resources.reference.transcripts.get_names
        self.rank_by_listed_id = {
            strip_version(get_names(transcript_index).transcript): rank
            for rank, transcript_index in enumerate(resources.selection.listed)
        }
        limit = min(MAX_ALLELE_COUNT, MAX_GENOTYPE_COUNT // max(len(self.sample_names), 1))
        add_batch = finder.add_batch if self.sample_names else lambda *_: None
        for call, info, sample_columns in self._call_reader.iterate_calls(add_batch):
            if len(calls) == limit:
                samples = f" of {len(self.sample_names):,} samples" * (limit < MAX_ALLELE_COUNT)
                cause = f"a report{samples} is limited to {limit:,} annotated alleles"
                raise InputError(self.vcf_reader.name, f"{cause}; filter the file first")
            if self.rank_by_listed_id:
                call.prefer_transcripts(self.rank_by_listed_id)
            self.genotypes.add_call(sample_columns, call.alt_number, call.ref, call.alt)
            self.info.add_call(call, info)
            calls.append(call)
            if len(calls) % _PROGRESS_INTERVAL == 0:
                progress.show_progress(f"{len(calls):,} alleles read")
        self.info.validate_keys()
        self.record_count = self._call_reader.record_count
        self.carried_entries = {
            call_index: entries_by_sample
            for call_index, call in enumerate(calls)
            if call.flags & _PHASE_FLAGS and call.entries
            if (entries_by_sample := find_carried_entries(call, finder))
        }
        self.locus = genome.encode_loci(
            (call.contig for call in calls), (call.position for call in calls)
        )
