"""Parse regions in bcftools' syntax, from an option or a file."""

import logging
import re
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from mislens.arrays import IntArray
from mislens.biology import genome
from mislens.errors import InputError, MislensError
from mislens.io.paths import FilePath
from mislens.io.tables import TableReader, normalize_integer, split_cells
from mislens.io.text import read_lines

_MAX_REGION_END = 2**31 - 1
_SEPARATOR_PATTERN = re.compile(r"[^\s,;]*+ *([,;])")
_INTEGER_PATTERN = re.compile(r"\d{1,10}")
_UNQUOTED_THOUSANDS_PATTERN = re.compile(r"[^\s,;]++,\d{1,3},(0\d\d|\d{3},\d{3})\b")
_BED_SUFFIXES = tuple(f".bed{suffix}" for suffix in ("", ".gz", ".bgz", ".bz2", ".xz", ".zst"))


class Region(NamedTuple):
    """Select positions `first` to `last` of a contig, 1-based and inclusive."""

    contig: str
    first: int = 1
    last: int = _MAX_REGION_END
    by_position: bool = False  # for a shard: match this contig name only, and POS, not the span


def load_regions(text: str | None, path: FilePath | None) -> list[Region] | None:
    """Combine the regions of --regions and --regions-file. Return None if neither is given."""
    regions = parse_regions(text) if text is not None else None
    return [*(regions or []), *read_regions(Path(path))] if path else regions


def parse_regions(text: str) -> list[Region]:
    """Parse a comma-separated list of chr, chr:pos, chr:first-last or chr:first-."""
    regions = []
    for item in map(str.strip, text.split(",")):
        # Some contig names contain colons, but no chromosome's does.
        match = re.fullmatch(r"(\S+?)(?::(\d{1,10})(-(\d{1,10})?)?)?", item)
        if not match or (":" in match[1] and _is_chromosome(match[1].partition(":")[0])):
            raise MislensError(f"the region {item!r} is not chr, chr:pos or chr:first-last")
        first = int(match[2] or 1)
        last = int(match[4] or _MAX_REGION_END) if match[3] or not match[2] else first
        if re.fullmatch(r"\d{3}(-\d+)?", item):
            raise MislensError(f"the region list {text!r} has a comma within a number")
        if last < first:
            raise MislensError(f"the region {item!r} ends at {last}, before its start at {first}")
        regions.append(Region(match[1], first, last))
    return regions


def read_regions(path: Path) -> list[Region]:
    """Read a BED file, or a table of CHROM, POS and optionally END that is 1-based."""
    is_bed = path.name.lower().endswith(_BED_SUFFIXES)
    reader = TableReader(read_lines(path))
    reader.read_header(is_record=_is_region_line)
    regions: list[Region] = []
    for line_number, line in reader.iterate_lines():
        if not (cells := _split_region_line(line)):
            continue
        bounds = _parse_bounds(cells)
        # A third cell that starts with a digit is an end, even if it can't be parsed.
        expected_count = 2 if is_bed or "".join(cells[2:3])[:1].isdecimal() else 1
        if len(bounds) < expected_count or bounds[-1] < bounds[0]:
            cause = "expected a contig, a start and an end that is no lower than the start"
            raise InputError(path, cause, line_number)
        if _UNQUOTED_THOUSANDS_PATTERN.match(line):
            cause = "a comma separates both cells and thousands; quote the numbers, or use tabs"
            raise InputError(path, cause, line_number)
        regions.append(Region(cells[0], bounds[0] + is_bed, bounds[-1]))
    if not regions:
        raise InputError(path, "no line gives a contig, a start and an end")
    return regions


def _split_region_line(line: str) -> list[str]:
    """Return no cells for a comment, or for a BED track or browser line.

    Only the separator after the contig separates cells, because numbers may contain the others.
    """
    line = line.strip()
    separator = match[1] if (match := _SEPARATOR_PATTERN.match(line)) else None
    if separator:
        cells = split_cells(line, separator)
    elif line.count("\t") > 1:
        cells = [cell.strip(' "') for cell in line.split("\t", 3)]
    else:
        cells = line.replace('"', "").split() or [""]
    is_comment = cells[0].partition(" ")[0] in ("", "track", "browser") or cells[0][0] == "#"
    return [] if is_comment else cells


def _parse_bounds(cells: list[str]) -> list[int]:
    """Return the start and the end, as far as the cells after the contig are integers."""
    numbers = map(normalize_integer, cells[1:3])
    return list(map(int, takewhile(_INTEGER_PATTERN.fullmatch, numbers)))


def _is_region_line(line: str) -> bool:
    cells = _split_region_line(line)
    return bool(cells and (_parse_bounds(cells) or _is_chromosome(cells[0])))


def get_locus_ranges(regions: Sequence[Region]) -> tuple[IntArray, IntArray]:
    """Return half-open ranges of loci. All contigs but the chromosomes share one code."""
    contigs, firsts, lasts, _ = zip(*regions, strict=True)
    first, last = (
        genome.encode_loci(contigs, (min(position, _MAX_REGION_END) for position in positions))
        for positions in (firsts, lasts)
    )
    return first, last + 1


def group_regions_by_contig(
    regions: Sequence[Region], file_contigs: Iterable[str]
) -> dict[str, list[Region]]:
    """Return the regions of each of `file_contigs`, under any spelling of its name."""
    regions_by_key: dict[int | str, list[Region]] = {}
    for region in regions:
        if region.first <= region.last:
            regions_by_key.setdefault(_get_contig_key(region.contig), []).append(region)
    return {
        contig: [
            region
            for region in regions_by_key.get(_get_contig_key(contig), [])
            if not region.by_position or region.contig == contig
        ]
        for contig in file_contigs
    }


def validate_region_contigs(
    regions: Sequence[Region], file_contigs: Collection[str], path: str
) -> None:
    """Warn of names that are no chromosome or contig of the file; raise an error if all are."""
    names = dict.fromkeys(region.contig for region in regions)
    unknown = [name for name in names if not _is_chromosome(name) and name not in file_contigs]
    if unknown and len(unknown) == len(names):
        raise InputError(path, f"there is no contig named {unknown[0]}")
    if unknown:
        logging.getLogger(__name__).warning(
            "warning: %s has no contig named %r%s, so those regions select no record",
            path,
            unknown[0],
            f" (or {len(unknown) - 1} more)" if unknown[1:] else "",
        )


def _is_chromosome(name: str) -> bool:
    return genome.identify_contig(name).chromosome != genome.OTHER_CONTIG


def _get_contig_key(name: str) -> int | str:
    """Return a key that is equal for all names of a chromosome."""
    return genome.identify_contig(name).chromosome if _is_chromosome(name) else name
