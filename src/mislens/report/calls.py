"""Reading of the annotated alleles of a VCF."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from mislens.errors import InputError
from mislens.formatting.fields import ENTRY_KEY, SCORE_SUBFIELDS, SUBFIELDS
from mislens.variants.flags import CALL_FLAGS, Flag
from mislens.vcf.batch import RecordBatch, RecordError, RecordSites
from mislens.vcf.reader import VcfReader

type Entry = dict[str, str]  # one value of MISLENS or CSQ, by subfield name
type Info = dict[str, str | None]  # None for a key without a value

STALE_ANNOTATION_MESSAGE = "the MISLENS fields don't fit this record; annotate the file again"

_FORMAT_COLUMN_INDEX = 8
_REQUIRED_SUBFIELDS = {
    *SCORE_SUBFIELDS,
    *"Allele Consequence SYMBOL Feature Protein_position Amino_acids Codons HGVSp".split(),
}
_FLAG_BY_LABEL = {flag.label: flag.value for flag in CALL_FLAGS}
_PARTIAL_JOINT = (Flag.JOINT_CHANGE | Flag.SAME_CODON).value


@dataclass(slots=True)
class Call:
    """One ALT allele that has a score or a flag."""

    record_index: int  # 0-based, in the file
    contig: str
    position: int
    identifier: str
    ref: str
    alt: str
    alt_number: int  # 1 for the record's first ALT
    alt_count: int
    filter: str
    flags: int
    entries: list[Entry] = field(default_factory=list)  # in rank order
    headline: Entry | None = None

    def select_allele_entries(self, entries: Iterable[Entry]) -> list[Entry]:
        """Return this ALT's entries among those of its record.

        `bcftools norm -m-` copies all entries to every split record and leaves ALLELE_NUM stale, so
        a biallelic record's entries are matched by their bases. VEP may drop a shared first base.
        """
        spellings, alt_number = (self.alt.upper(), self.alt.upper()[1:]), str(self.alt_number)
        return [
            entry
            for entry in entries
            if (
                entry["ALLELE_NUM"] == alt_number
                if self.alt_count > 1 and entry.get("ALLELE_NUM")
                else entry.get("Allele", spellings[0]) in spellings
            )
        ]

    def prefer_transcripts(self, rank_by_id: dict[str, int]) -> None:
        """Make the headline the entry for the same codon that ranks lowest in `rank_by_id`."""
        if not (headline := self.headline):
            return
        candidates = [
            entry
            for entry in self.entries
            if entry["Feature"] in rank_by_id
            and all(entry[name] == headline[name] for name in ("MisLens_score", "Codons"))
        ]
        if candidates:
            self.headline = min(candidates, key=lambda entry: rank_by_id[entry["Feature"]])


@lru_cache(maxsize=1 << 10)
def parse_flags(text: str) -> int:
    """Return the bits of "&"-joined flag labels. Unknown labels and "." are ignored."""
    return sum({_FLAG_BY_LABEL.get(label, 0) for label in text.split("&")})


class CallReader:
    """Parses the header when created. `record_count` is final once every call is read."""

    def __init__(self, vcf_reader: VcfReader) -> None:
        self._vcf_reader = vcf_reader
        header_text = vcf_reader.header.text.decode(errors="replace")
        self.provenance: dict[str, str] = dict(
            re.findall(r"(?m)^##mislens_(\w+)=(.*?)\r?$", header_text)
        )
        entry_format = re.search(rf'(?m)^##INFO=<ID={ENTRY_KEY},.*Format: ([^"]+)', header_text)
        self._subfield_names = entry_format[1].split("|") if entry_format else []
        has_provenance = {"model", "reference", "assembly"} <= set(self.provenance)
        if not (has_provenance and _REQUIRED_SUBFIELDS.issubset(self._subfield_names)):
            raise InputError(
                vcf_reader.name, "this has no mislens header lines; run `mislens annotate` first"
            )
        # A file from an earlier release lacks the last subfields.
        missing_names = [name for name in SUBFIELDS.split("|") if name not in self._subfield_names]
        self._subfield_names += missing_names
        self._entry_padding = "|" * len(missing_names)
        self._empty_entry = dict.fromkeys(self._subfield_names, "")
        column_line = vcf_reader.header.lines[-1].decode(errors="replace")
        self.sample_names = column_line.rstrip("\r\n\t").split("\t")[_FORMAT_COLUMN_INDEX + 1 :]
        self.record_count = 0

    def iterate_calls(
        self, add_batch: Callable[[RecordBatch, RecordSites], None]
    ) -> Iterator[tuple[Call, Info, bytes]]:
        """Yield each call with its record's INFO and samples. `add_batch` gets each batch."""
        batch_start = 0
        for batch in self._vcf_reader.batches:
            try:
                sites = batch.scan_sites()
                add_batch(batch, sites)
            except RecordError as error:
                record_index = batch_start + error.record_index
                raise self._vcf_reader.create_error(record_index, error.cause) from None
            for line_index, line in _find_annotated_lines(batch):
                record_index = batch_start + line_index
                try:
                    yield from self._parse_calls(record_index, line)
                except ValueError:
                    cause = STALE_ANNOTATION_MESSAGE
                    raise self._vcf_reader.create_error(record_index, cause) from None
            batch_start += batch.record_count
            self.record_count += len(sites.record_index)

    def _parse_calls(self, record_index: int, line: bytes) -> Iterator[tuple[Call, Info, bytes]]:
        """Yield the calls in one record. Raise `ValueError` if its fields are inconsistent."""
        columns = line.split(b"\t", _FORMAT_COLUMN_INDEX)
        sample_columns = columns.pop() if len(columns) > _FORMAT_COLUMN_INDEX else b""
        contig, position, identifier, ref, alt_column, _, filter_column, info_column = (
            b"\t".join(columns).decode(errors="replace").split("\t")
        )
        info: Info = {}
        for info_field in info_column.split(";"):
            key, separator, value = info_field.partition("=")
            info[key] = value if separator else None
        entries = [
            self._parse_entry(text) for text in (info.get(ENTRY_KEY) or "").split(",") if text
        ]
        alts = alt_column.split(",")
        missing = "." + ",." * (len(alts) - 1)
        scores = (info.get("MISLENS_SCORE") or missing).split(",")
        flag_texts = (info.get("MISLENS_FLAGS") or missing).split(",")
        alleles = enumerate(zip(alts, scores, flag_texts, strict=True), 1)
        for alt_number, (alt, score_text, flag_text) in alleles:
            if score_text == flag_text == ".":
                continue
            call = Call(
                record_index,
                contig,
                int(position),
                identifier,
                ref,
                alt,
                alt_number,
                len(alts),
                filter_column,
                parse_flags(flag_text),
            )
            call.entries = call.select_allele_entries(entries)
            call.headline = _find_headline(call, None if score_text == "." else float(score_text))
            yield call, info, sample_columns

    def _parse_entry(self, text: str) -> Entry:
        entry = self._empty_entry.copy()  # has its final size, so `update` does not rehash
        values = (text + self._entry_padding).split("|")
        entry.update(zip(self._subfield_names, values, strict=True))
        return entry


def _find_annotated_lines(batch: RecordBatch) -> Iterator[tuple[int, bytes]]:
    """Yield the 0-based index and the text of each line that may have a MISLENS key."""
    data, offsets, line_index = batch.data, batch.record_offsets, batch.find_annotated_records()
    starts, ends = offsets[line_index].tolist(), offsets[line_index + 1].tolist()
    for index, start, end in zip(line_index.tolist(), starts, ends, strict=True):
        yield index, data[start:end].rstrip(b"\r\n")


def _find_headline(call: Call, score: float | None) -> Entry | None:
    """Return the top-ranked entry with the allele's score, preferring one with only its flags."""
    candidates = []
    for entry in call.entries:
        flags = parse_flags(entry["MisLens_flags"])
        entry_score = float(entry["MisLens_score"]) if entry["MisLens_score"] else None
        if entry_score == score and flags & _PARTIAL_JOINT != _PARTIAL_JOINT:
            if not flags & ~call.flags:
                return entry
            candidates.append(entry)
    if score is not None and not candidates:
        raise ValueError
    return candidates[0] if candidates else None
