"""Read the pathogenic substitutions of a ClinVar VCF, as NCBI publishes it."""

import hashlib
import re
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from mislens.assembly.hints import AssemblyHint, get_contig_hints, get_header_hints
from mislens.errors import InputError
from mislens.known.table import Description
from mislens.parallel import WorkerPool, get_default_thread_count
from mislens.vcf.batch import RecordBatch, RecordError
from mislens.vcf.header import InfoSchema
from mislens.vcf.reader import open_vcf

_SCHEMA = InfoSchema(["CLNSIG"], "##source")
# Not CLNSIGCONF, which lists conflicting submissions, or CLNSIGINCL, which is a haplotype's.
_PATHOGENIC_PATTERN = re.compile(rb"CLNSIG=(?:[Pp]athogenic|[Ll]ikely_[Pp]athogenic)")
_CONFLICT_PATTERN = re.compile(r"(?i)benign|uncertain_significance|conflicting")
_UNINFORMATIVE_CONDITIONS = ("not provided", "not specified", "See cases", ".", "")


class ClinvarRecord(NamedTuple):
    contig: str
    position: int
    ref: str
    alt: str
    id: str
    description: Description
    rsids: str  # "|"-joined numbers
    is_missense: bool  # according to MC; false without that field


class ClinvarFile(NamedTuple):
    name: str
    records: list[ClinvarRecord]
    hints: list[AssemblyHint]
    date: str
    checksum: str  # SHA-256 of the date and of the lines of `records`


class _ParsedBatch(NamedTuple):
    record_count: int  # all of them
    records: list[ClinvarRecord]
    text: bytes  # the lines of `records`


def read_clinvar(path: Path) -> ClinvarFile:
    """Read the unconflicted pathogenic and likely pathogenic records that may be missense."""
    records: list[ClinvarRecord] = []
    with ExitStack() as stack, WorkerPool(get_default_thread_count()) as workers:
        reader = open_vcf(str(path), None, True, _SCHEMA, workers, stack)
        date_match = re.search(rb"\n##fileDate=(\d{4})-?(\d\d)-?(\d\d)", reader.header.text)
        date = b"-".join(date_match.groups()).decode() if date_match else ""
        digest = hashlib.sha256(date.encode())
        record_count = 0
        try:
            for batch in workers.map_ordered(_parse_batch, reader.batches):
                records += batch.records
                digest.update(batch.text)
                record_count += batch.record_count
        except RecordError as error:
            raise reader.create_error(record_count + error.record_index, error.cause) from None
    if not records and not _SCHEMA.definition_pattern.search(reader.header.text):
        raise InputError(path, "this is not a ClinVar VCF, as it has no INFO field CLNSIG")
    contigs = dict.fromkeys(record.contig for record in records)
    hints = get_header_hints(reader.header)
    hints += get_contig_hints(reader.name, [(contig, None, None) for contig in contigs])
    return ClinvarFile(reader.name, records, hints, date, digest.hexdigest())


def _parse_batch(batch: RecordBatch) -> _ParsedBatch:
    """Validate every record, and parse the few whose CLNSIG begins as pathogenic."""
    batch.scan_sites()
    text, records, lines, line_end = batch.data, [], [], 0
    while match := _PATHOGENIC_PATTERN.search(text, line_end):
        line_start = text.rfind(b"\n", 0, match.start()) + 1
        line_end = text.find(b"\n", match.end()) % (len(text) + 1)
        line = text[line_start:line_end].rstrip(b"\r")
        if b";MC=" in line and b"missense_variant" not in line:
            continue
        try:
            record = _parse_line(line.decode(errors="replace"))
        except ValueError as error:
            raise RecordError(text.count(b"\n", 0, line_start), str(error)) from None
        if record:
            records.append(record)
            lines.append(line + b"\n")
    return _ParsedBatch(batch.record_count, records, b"".join(lines))


def _parse_line(line: str) -> ClinvarRecord | None:
    """Return None unless `line` is an unconflicted pathogenic substitution."""
    contig, position, identifier, ref, alts, _, _, info = line.split("\t")[:8]
    info = f";{info}"
    significance, status = _get_info_value(info, "CLNSIG"), _get_info_value(info, "CLNREVSTAT")
    if not _is_pathogenic(significance, status):
        return None
    if "," in alts:
        raise ValueError("a ClinVar record has one ALT allele, but this has several")
    ref, alt = ref.upper(), alts.upper()
    if not re.fullmatch("[ACGTRYKMSWBDHVN]+", ref):
        raise ValueError("REF is not a sequence of bases")
    if len(ref) != len(alt) or ref == alt or not re.fullmatch("[ACGT]+", alt):
        return None
    if identifier in (".", ""):
        identifier = f"{contig}-{position}-{ref}-{alt}"
    # The id is written into INFO, where separators would split it.
    identifier = re.sub(r"[^A-Za-z0-9_.-]", "_", identifier)[:64]
    description = _parse_description(significance, status, _get_info_value(info, "CLNDN"))
    rsids = _get_info_value(info, "RS")
    is_missense = "missense_variant" in _get_info_value(info, "MC")
    return ClinvarRecord(
        contig, int(position), ref, alt, identifier, description, rsids, is_missense
    )


def _get_info_value(info: str, key: str) -> str:
    """Return the value of `key`, or "". `info` begins with ";"."""
    return info.partition(f";{key}=")[2].partition(";")[0]


@lru_cache(maxsize=1 << 10)
def _is_pathogenic(significance: str, review_status: str) -> bool:
    """Accept Pathogenic/Likely_pathogenic, Pathogenic|risk_factor, Pathogenic,_low_penetrance."""
    return bool(_PATHOGENIC_PATTERN.match(f"CLNSIG={significance}".encode())) and not (
        _CONFLICT_PATTERN.search(significance) or _CONFLICT_PATTERN.search(review_status)
    )


@lru_cache(maxsize=1 << 12)
def _parse_description(significance: str, review_status: str, conditions: str) -> Description:
    names = dict.fromkeys(map(_decode_text, conditions.split("|")))
    return Description(
        _decode_text(significance),
        _decode_text(review_status),
        "|".join(name for name in names if name not in _UNINFORMATIVE_CONDITIONS),
    )


@lru_cache(maxsize=1 << 15)
def _decode_text(value: str) -> str:
    """Restore the spaces and escaped characters of an INFO value, without control characters."""
    text = unquote(re.sub(r"\\x([0-9a-f]{2})", r"%\1", value))
    return re.sub(r"[\x00-\x20\x7f-\x9f_|]+", " ", text.replace("|", "; ")).strip()
