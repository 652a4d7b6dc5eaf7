"""Build small VCFs, run mislens on them, and parse its output."""

import gzip
import os
import re
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

import pytest

import mislens

EXAMPLE = Path(__file__).parents[1] / "examples" / "example.vcf"
PLUGIN = Path(mislens.__file__).with_name("plugin")
MISLENS = [sys.executable, "-m", "mislens"]
GRCH38 = "##contig=<ID=7,length=159345973>"
GRCH37 = "##contig=<ID=7,length=159138663>"
V600E = "7 140753336 A T"


def skip_without_program(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


skip_without_vep_cache = pytest.mark.skipif(
    "VEP_DIR_CACHE" not in os.environ, reason="needs VEP's cache"
)


def build_vcf(*records, meta=GRCH38, keys="GT"):
    """Return the bytes of a VCF.

    Each of `records` is "CHROM POS REF ALT" followed by one column per sample. `meta` holds
    additional header lines, and `keys` is the FORMAT column.
    """
    rows = [record.split() for record in records]
    samples = [f"S{index}" for index in range(len(rows[0]) - 4)] if rows else []
    lines = ["##fileformat=VCFv4.2", *filter(None, meta.split("\n"))]
    lines.append('##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">')
    lines.append("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO")
    if samples:
        lines[-1] += "\t".join(["", "FORMAT", *samples])
    for contig, position, ref, alt, *genotypes in rows:
        sample_columns = [keys, *genotypes] if genotypes else []
        lines.append("\t".join([contig, position, ".", ref, alt, ".", ".", ".", *sample_columns]))
    return "".join(line + "\n" for line in lines).encode()


def compress_bgzf(data, size=60_000):
    """Compress `data` into BGZF blocks of `size` input bytes, independently of mislens."""
    blocks = []
    for chunk in [*(data[start : start + size] for start in range(0, len(data), size)), b""]:
        body = zlib.compress(chunk, wbits=-15) + struct.pack("<II", zlib.crc32(chunk), len(chunk))
        blocks += [
            b"\x1f\x8b\x08\x04\0\0\0\0\0\xff\x06\0BC\x02\0",
            struct.pack("<H", len(body) + 17),
            body,
        ]
    return b"".join(blocks)


def decompress_output(data):
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


class Record(NamedTuple):
    """The annotations of one VCF record."""

    info: dict  # the MISLENS* INFO keys and their raw values
    entries: list  # the MISLENS value, as one dict per allele and transcript

    @property
    def flags(self):
        """Return the flag labels of all ALT alleles."""
        return set(re.split("[&,]", self.info.get("MISLENS_FLAGS", "."))) - {"."}

    @property
    def top_entry(self):
        """Return the highest-scoring entry, or None."""
        return max(self.entries, key=lambda entry: entry["MisLens_score"], default=None)

    @property
    def changes(self):
        """Return the protein change of each entry, as "position:ref/alt"."""
        return [f"{entry['Protein_position']}:{entry['Amino_acids']}" for entry in self.entries]


def parse_records(data):
    """Parse an annotated VCF, plain or compressed, into one `Record` per data line."""
    text = decompress_output(data).decode("latin-1")
    field_names = re.search(r'ID=MISLENS,.*Format: ([^"]+)', text)[1].split("|")
    records = []
    for line in text.split("\n"):
        if line.strip() and not line.startswith("#"):
            fields = (field.partition("=") for field in line.rstrip("\r").split("\t")[7].split(";"))
            info = {key: value for key, _, value in fields if key.startswith("MISLENS")}
            entries = [
                dict(zip(field_names, entry.split("|"), strict=True))
                for entry in filter(None, info.get("MISLENS", "").split(","))
            ]
            records.append(Record(info, entries))
    return records


def get_score_fields(entry):
    """Return the MisLens_* fields of `entry` that have a value."""
    return {
        key: value
        for key, value in entry.items()
        if key.startswith("MisLens") and value not in ("", ".")
    }


def strip_annotations(data):
    """Remove the header lines and INFO keys that mislens adds."""
    text = re.sub(rb"(?m)^##(INFO=<ID=MISLENS|mislens_).*\n", b"", decompress_output(data))
    text = re.sub(rb";MISLENS\w*=[^;\t\r\n]*", b"", text)
    return re.sub(rb"\tMISLENS\w*=[^;\t\r\n]*", b"\t.", text)


def strip_header(data):
    return re.sub(rb"(?m)^#.*\n", b"", decompress_output(data))


def run_mislens(*arguments, stdin=b"", **options):
    """Run the command in a subprocess, and return the `CompletedProcess` for any exit status."""
    command = [*MISLENS, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, check=False, **options)


def run_bcftools(*arguments, stdin=b""):
    """Run bcftools and return its standard output. Raise on a non-zero exit status."""
    command = ["bcftools", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, check=True).stdout
