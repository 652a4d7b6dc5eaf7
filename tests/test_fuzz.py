"""Compare the scanner with a line-by-line parser on mutated text, for FUZZ_ROUNDS seeds."""

import os
import random
import re

import pytest
from support import EXAMPLE, build_vcf, compress_bgzf, parse_records, strip_annotations

from mislens.errors import AssemblyError, InputError
from mislens.vcf import batch

ROUND_COUNT = int(os.environ.get("FUZZ_ROUNDS", "150"))
TOKENS = [
    *(bytes([byte]) for byte in b"\t\n\r ,.;#<*0159ACGTNan-\0\xff"),
    b"\r\n",
    b"\t\t",
    b"chr",
    b"A" * 70,
]
BASES_PATTERN = rb"(?i)[ACGTMRSVWYHKDBN]+"
PLACEHOLDER_RECORD = "1 1 A T"


def mutate_text(rng, text):
    """Replace random byte ranges with a token, nothing, or a copy of another range."""
    data = bytearray(text)
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        offset = rng.randrange(len(data) + 1)
        copy_offset = rng.randrange(len(data) + 1)
        replacement = rng.choice(
            [rng.choice(TOKENS)] * 4 + [b"", data[copy_offset : copy_offset + rng.randrange(80)]]
        )
        data[offset : offset + rng.choice([0, 0, 1, 1, 2, 9, 900])] = replacement
    return bytes(data)


def parse_lines(text, column_count):
    """Return the cells of valid records by 0-based line index, and the malformed lines' indexes."""
    records, malformed_indexes = {}, []
    for line_index, line in enumerate(text.split(b"\n")):
        cells = line.removesuffix(b"\r").split(b"\t")
        if len(cells) == column_count + 1 and not cells[-1]:
            cells.pop()
        if not line.strip():
            continue
        if (
            len(cells) != column_count
            or cells[0][:1] in b"#"
            or any(byte <= 32 or byte >= 127 or byte in b"\"'" for byte in cells[0])
            or not re.fullmatch(rb"\d{1,10}", cells[1])
            or int(cells[1]) >= 2**32
        ):
            malformed_indexes.append(line_index)
        else:
            records[line_index] = cells
    return records, malformed_indexes


def has_valid_alleles(cells):
    return re.fullmatch(BASES_PATTERN, cells[3]) and all(
        re.fullmatch(BASES_PATTERN, alt) or re.search(rb"[][<*.]", alt)
        for alt in cells[4].split(b",")
    )


def format_minimal_record(cells):
    """Format a record for `build_vcf`, or return the placeholder if that can't represent it."""
    chrom, position, _, ref, alt = cells[:5]
    if (
        has_valid_alleles(cells)
        and b" " not in alt
        and alt.isascii()
        and chrom.isascii()
        and len(alt.decode().split()) == 1
    ):
        return b" ".join([chrom, position, ref, alt]).decode("latin-1")
    return PLACEHOLDER_RECORD


@pytest.mark.parametrize("column_count", [8, 10])
def test_mutated_records_are_rejected_at_their_line_or_annotated_correctly(
    annotate_bytes, monkeypatch, column_count
):
    lines = [
        b"\t".join(line.split(b"\t")[:column_count]) + b"\n"
        for line in EXAMPLE.read_bytes().splitlines()
    ]
    header = b"".join(line for line in lines if line.startswith(b"#"))
    original_text = b"".join(line for line in lines if not line.startswith(b"#"))
    outcomes = set()
    for seed in range(ROUND_COUNT):
        rng = random.Random(f"{column_count} {seed}")
        text = mutate_text(rng, original_text)
        records, malformed_indexes = parse_lines(text, column_count)
        monkeypatch.setattr(batch, "BATCH_BYTES", rng.choice([1, 300, 1 << 20]))
        try:
            output = annotate_bytes(
                compress_bgzf(header + text, rng.choice([150, 60_000])), rng.choice("vz")
            )
        except AssemblyError:
            continue
        except InputError as error:
            if "no contig is a human chromosome" in str(error):
                contigs = [cells[0] for cells in records.values()]
                assert not any(re.fullmatch(rb"chr([1-9]|1\d|M)", name) for name in contigs), seed
                continue
            line_index = int(re.search(r"line (\d+)", str(error))[1]) - header.count(b"\n") - 1
            is_malformed = line_index in malformed_indexes
            assert is_malformed or not has_valid_alleles(records[line_index]), seed
            outcomes.add("rejected")
            continue
        assert not malformed_indexes, seed
        # After annotation, an empty INFO is indistinguishable from ".".
        has_empty_info = not all(cells[7] for cells in records.values())
        assert strip_annotations(output) == header + text or has_empty_info, seed
        minimal_records = [format_minimal_record(cells) for cells in records.values()]
        expected_records = parse_records(annotate_bytes(build_vcf(*minimal_records)))
        for line, actual, expected in zip(
            minimal_records, parse_records(output), expected_records, strict=True
        ):
            if line != PLACEHOLDER_RECORD and "same_codon" not in actual.flags:
                assert actual == expected, seed
        outcomes.add("annotated")
    assert outcomes == {"rejected", "annotated"}
