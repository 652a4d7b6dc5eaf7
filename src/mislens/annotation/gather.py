"""`gather`: concatenation of annotated shards into the output of one unsharded run."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from mislens.annotation.scanning import BatchScanner
from mislens.annotation.shards import parse_shard
from mislens.annotation.summary import Summary
from mislens.annotation.summary_file import open_summary_writer, read_summary
from mislens.errors import InputError, MislensError, OutputError
from mislens.formatting.fields import INFO_SCHEMA
from mislens.io.output import OutputFile
from mislens.io.paths import FilePath, validate_paths
from mislens.parallel import WorkerPool, get_default_thread_count
from mislens.vcf import bcf, bgzf
from mislens.vcf.reader import open_vcf
from mislens.vcf.writer import infer_output_format, open_indexed_output

_SHARD_COMMAND_PATTERN = re.compile(rb"(?m)^(##mislens_command=.*) --shard (\d+)/(\d+)(\r?)$")
_HEADER_COMPRESSION_LEVEL = 6


class _ShardFile(NamedTuple):
    shard_number: int
    shard_count: int
    path: Path
    header_size: int  # uncompressed bytes
    unsharded_header: bytes  # the encoded header without the --shard option


def gather(
    inputs: Sequence[FilePath],
    output: FilePath,
    index: str | None = None,
    *,
    summary_path: FilePath | None = None,
) -> None:
    """Concatenate all shards of one run, given in any order, after verifying each of them.

    With `summary_path`, `inputs` also has each shard's summary (*.json), and these are merged.
    """
    input_paths, output_path = [Path(path) for path in inputs], Path(output)
    shard_paths = [path for path in input_paths if path.suffix != ".json"]
    json_paths = [path for path in input_paths if path.suffix == ".json"]
    if not shard_paths or bool(json_paths) != (summary_path is not None):
        raise MislensError(
            "expected at least one shard, and JSON inputs if and only if --summary is given"
        )
    validate_paths(input_paths, [output_path, summary_path])

    with open_summary_writer(summary_path) as write_summary:
        summary = _merge_summaries(json_paths) if json_paths else None
        shards = _read_shard_headers(shard_paths)
        record_count = sum(_count_records(shard.path) for shard in shards)
        if summary and summary.records != record_count:
            raise MislensError(
                f"the shards have {record_count:,} records, but their summaries count "
                f"{summary.records:,}; a shard is corrupt, or a summary is from another run"
            )
        _concatenate_shards(shards, output_path, index)
        if summary:
            write_summary(summary)


def _read_shard_headers(paths: Sequence[Path]) -> list[_ShardFile]:
    """Return the shards in order. Raise an error unless they are all those of one run."""
    shards = sorted(map(_read_shard_header, paths))
    first_shard = shards[0]
    header, shard_count = first_shard.unsharded_header, first_shard.shard_count
    for shard in shards:
        if (shard.unsharded_header, shard.shard_count) != (header, shard_count):
            cause = f"its header or number of shards differs from {first_shard.path}'s"
            raise InputError(shard.path, cause)
    _validate_shard_numbers((shard.shard_number for shard in shards), shard_count, "shard")
    return shards


def _count_records(path: Path) -> int:
    """Count a shard's records, and so verify each block's checksum and each record's structure."""
    with WorkerPool(get_default_thread_count()) as workers, ExitStack() as stack:
        reader = open_vcf(str(path), None, False, INFO_SCHEMA, workers, stack)
        return sum(len(scanned.sites.locus) for scanned in BatchScanner(reader, workers))


def _concatenate_shards(
    shards: Sequence[_ShardFile], output_path: Path, index_kind: str | None
) -> None:
    header = shards[0].unsharded_header
    output_file = OutputFile(output_path)
    output_format, suffix = ("b", ".bcf") if header.startswith(bcf.MAGIC) else ("z", ".gz")
    if output_file.is_atomic and infer_output_format(output_path) != output_format:
        raise OutputError(f"{output_path}: for these shards, the name must end in {suffix}")
    if (index_kind, output_format) == ("tbi", "b"):
        raise OutputError("a tbi index needs -o to name a compressed VCF")
    with open_indexed_output(output_file, index_kind):
        output_file.write(bgzf.compress_blocks(header, _HEADER_COMPRESSION_LEVEL))
        for shard in shards:
            for chunk in _read_record_blocks(shard):
                output_file.write(chunk)
        output_file.write(bgzf.EOF_MARKER)


def _merge_summaries(paths: Sequence[Path]) -> Summary:
    merged, shard_numbers = Summary(), []
    for path in paths:
        summary = read_summary(path)
        command, _, shard = summary.provenance.get("command", "").rpartition(" --shard ")
        provenance = summary.provenance | {"command": command}
        if not command or (merged.provenance and provenance != merged.provenance):
            raise InputError(path, "this is not the summary of a shard of this run")
        merged.provenance = provenance
        merged.add_counts(summary)
        shard_number, shard_count = parse_shard(shard)
        shard_numbers.append(shard_number)
    _validate_shard_numbers(shard_numbers, shard_count, "the summary of shard")
    return merged


def _validate_shard_numbers(shard_numbers: Iterable[int], shard_count: int, subject: str) -> None:
    """Raise an error unless each number from 1 to `shard_count` occurs exactly once."""
    occurrences = Counter(shard_numbers)
    for number in range(1, shard_count + 1):
        if occurrences[number] != 1:
            problem = "given twice" if occurrences[number] else "missing"
            raise MislensError(f"{subject} {number} of {shard_count} is {problem}")


def _read_shard_header(path: Path) -> _ShardFile:
    with WorkerPool(1) as workers, ExitStack() as stack:
        reader = open_vcf(str(path), None, False, INFO_SCHEMA, workers, stack)
    text = reader.header.text
    if not (match := _SHARD_COMMAND_PATTERN.search(text)):
        raise InputError(path, "this was not written by `mislens annotate --shard`")
    encode_header = bcf.encode_bcf_header if reader.is_bcf else bytes
    unsharded_header = encode_header(_SHARD_COMMAND_PATTERN.sub(rb"\1\4", text))
    return _ShardFile(
        int(match[2]), int(match[3]), path, len(encode_header(text)), unsharded_header
    )


def _read_record_blocks(shard: _ShardFile) -> Iterator[bytes]:
    """Yield the compressed BGZF blocks after the header, which must end at a block boundary."""
    remaining_header_size = shard.header_size
    with shard.path.open("rb") as file:
        is_bgzf = bgzf.is_bgzf(file.peek())
        for blocks in bgzf.read_raw_blocks(file, str(shard.path)) if is_bgzf else ():
            while blocks and remaining_header_size > 0:
                # A block's last four bytes are its uncompressed size.
                remaining_header_size -= int.from_bytes(blocks.pop(0)[-4:], "little")
            if remaining_header_size < 0:
                break
            yield b"".join(block for block in blocks if block != bgzf.EOF_MARKER)
    if remaining_header_size:
        cause = "a shard must be compressed VCF or BCF, just as mislens wrote it"
        raise InputError(shard.path, cause)
