"""Contig names, chromosome lengths and loci of GRCh37 and GRCh38.

A locus is one integer, `chromosome << 32 | position`, with the position 1-based as in VCF.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, overload

import numpy as np

from mislens.arrays import IntArray

CHROMOSOMES = (*map(str, range(1, 23)), "X", "Y", "MT")
X, Y, MT = 22, 23, 24
OTHER_CONTIG = 25  # a scaffold, patch or decoy
POSITION_BITS = 32
POSITION_MASK = (1 << POSITION_BITS) - 1
MAX_POSITION = POSITION_MASK

ASSEMBLIES = ("GRCh38", "GRCh37")
ALIASES = {"grch38": "GRCh38", "hg38": "GRCh38", "b38": "GRCh38"}
ALIASES |= {"grch37": "GRCh37", "hg19": "GRCh37", "b37": "GRCh37", "hs37d5": "GRCh37"}

# fmt: off
LENGTHS = {
    "GRCh38": (
        248956422, 242193529, 198295559, 190214555, 181538259, 170805979, 159345973, 145138636,
        138394717, 133797422, 135086622, 133275309, 114364328, 107043718, 101991189, 90338345,
        83257441, 80373285, 58617616, 64444167, 46709983, 50818468, 156040895, 57227415, 16569,
    ),
    "GRCh37": (
        249250621, 243199373, 198022430, 191154276, 180915260, 171115067, 159138663, 146364022,
        141213431, 135534747, 135006516, 133851895, 115169878, 107349540, 102531392, 90354753,
        81195210, 78077248, 59128983, 63025520, 48129895, 51304566, 155270560, 59373566, 16569,
    ),
}
_GRCH38_REFSEQ_VERSIONS = (
    11, 12, 12, 12, 10, 12, 14, 11, 12, 11, 10, 12, 11, 9, 10, 10, 11, 10, 10, 11, 9, 11, 11, 10,
)
# fmt: on

# UCSC hg19's chrM is not the rCRS that both assemblies use. Within the protein-coding genes, an
# hg19 position is the rCRS position plus 1.
HG19_CHRM_LENGTH = 16571

# Pseudoautosomal regions, 1-based and inclusive: start on X, end on X, start on Y.
PSEUDOAUTOSOMAL = {
    "GRCh38": ((10001, 2781479, 10001), (155701383, 156030895, 56887903)),
    "GRCh37": ((60001, 2699520, 10001), (154931044, 155260560, 59034050)),
}

UNSUPPORTED_ASSEMBLY = "neither GRCh37 nor GRCh38"

# PLINK gives the pseudoautosomal regions their own contigs, with the coordinates of X.
_PSEUDOAUTOSOMAL_CONTIGS = ("25", "XY", "PAR1", "PAR2")
# PLINK writes X as 23, Y as 24 and MT as 26.
_CHROMOSOME_SYNONYMS = {"M": "MT", "NC_012920.1": "MT", "J01415.2": "MT", "23": "X", "24": "Y"}
_CHROMOSOME_SYNONYMS |= {"26": "MT", **dict.fromkeys(_PSEUDOAUTOSOMAL_CONTIGS, "X")}


class Contig(NamedTuple):
    chromosome: int  # an index into CHROMOSOMES, or OTHER_CONTIG
    assembly: str | None = None  # implied by a versioned accession; may be UNSUPPORTED_ASSEMBLY


@lru_cache(maxsize=1 << 14)
def identify_contig(name: str) -> Contig:
    """Parse a contig name such as 7, chr7, NC_000007.14, CM000669.2 or chrM."""
    name = name.upper().removeprefix("CHR")
    name = _CHROMOSOME_SYNONYMS.get(name, name)
    if name in CHROMOSOMES:
        return Contig(CHROMOSOMES.index(name))
    if match := re.fullmatch(r"(NC_|CM)(\d{6})(?:\.(\d{1,3}))?", name):
        is_refseq = match[1] == "NC_"
        chromosome = int(match[2]) - (1 if is_refseq else 663)
        if 0 <= chromosome < MT:
            if not match[3]:
                return Contig(chromosome)
            grch38_version = _GRCH38_REFSEQ_VERSIONS[chromosome] if is_refseq else 2
            assembly_by_version = {grch38_version: "GRCh38", grch38_version - 1: "GRCh37"}
            return Contig(chromosome, assembly_by_version.get(int(match[3]), UNSUPPORTED_ASSEMBLY))
    return Contig(OTHER_CONTIG)


def is_pseudoautosomal_contig(name: str) -> bool:
    """Return whether `name` is one of PLINK's names for a part of X."""
    return name.upper().removeprefix("CHR") in _PSEUDOAUTOSOMAL_CONTIGS


@overload
def encode_locus(chromosome: int, position: int) -> int: ...
@overload
def encode_locus(chromosome: IntArray, position: IntArray | int) -> IntArray: ...
@overload
def encode_locus(chromosome: int, position: IntArray) -> IntArray: ...
def encode_locus(chromosome: IntArray | int, position: IntArray | int) -> IntArray | int:
    """Combine a chromosome index and a 1-based position. Arrays give an int64 array."""
    if not isinstance(chromosome, int):
        chromosome = chromosome.astype(np.int64, copy=False)
    elif not isinstance(position, int):
        position = position.astype(np.int64, copy=False)
    return chromosome << POSITION_BITS | position


@overload
def split_locus(locus: int) -> tuple[int, int]: ...
@overload
def split_locus(locus: IntArray) -> tuple[IntArray, IntArray]: ...
def split_locus(locus: IntArray | int) -> tuple[IntArray | int, IntArray | int]:
    """Return the chromosome index and the 1-based position."""
    return locus >> POSITION_BITS, locus & POSITION_MASK


@overload
def get_chromosome(locus: int) -> int: ...
@overload
def get_chromosome(locus: IntArray) -> IntArray: ...
def get_chromosome(locus: IntArray | int) -> IntArray | int:
    """Return the index into CHROMOSOMES, or OTHER_CONTIG."""
    return locus >> POSITION_BITS


def encode_loci(contigs: Iterable[str], positions: Iterable[int]) -> IntArray:
    """Return the locus of each pair of contig name and 1-based position."""
    chromosome = np.fromiter((identify_contig(name).chromosome for name in contigs), np.int64)
    return encode_locus(chromosome, np.fromiter(positions, np.int64))


def move_pseudoautosomal_to_x(assembly: str, loci: IntArray) -> IntArray:
    """Replace each locus in a pseudoautosomal region of Y by the same base of X."""
    for x_start, x_end, y_start in PSEUDOAUTOSOMAL[assembly]:
        offset = loci - encode_locus(Y, y_start)
        inside_mask = (offset >= 0) & (offset <= x_end - x_start)
        loci = np.where(inside_mask, encode_locus(X, x_start) + offset, loci)
    return loci
