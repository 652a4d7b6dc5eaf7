"""Nucleotides as bit masks, and the genetic codes.

A base is a 4-bit mask of A, C, G and T, so an unknown base needs no special case. A packed codon is
12 bits, with the first base in the lowest four.
"""

from functools import cache
from itertools import product

import numpy as np

from mislens.arrays import ByteArray, FloatArray, IntArray
from mislens.biology.residues import STANDARD

ANY_BASE = 15
ANY_CODON = 0xFFF

_IUPAC = "-ACMGRSVTWYHKDBN"

# Base mask by ASCII code, in either case; 0 for a character that is not an IUPAC code.
FROM_LETTER = np.array(
    [max(_IUPAC.find(chr(byte).upper()), 0) if byte < 128 else 0 for byte in range(256)], np.uint8
)
COMPLEMENT = np.array([int(f"{bases:04b}"[::-1], 2) for bases in range(16)], np.uint8)
IS_KNOWN = np.array([bases.bit_count() == 1 for bases in range(16)])

STANDARD_CODE = dict(
    zip(
        map("".join, product("TCAG", repeat=3)),
        "FFLLSSSSYY**CC*WLLLLPPPPHHQQRRRRIIIMTTTTNNKKSSRRVVVVAAAADDEEGGGG",
        strict=True,
    )
)
MITOCHONDRIAL_CODE = STANDARD_CODE | {"TGA": "W", "ATA": "M", "AGA": "*", "AGG": "*"}


def _compute_snv_offset_fractions() -> FloatArray:
    snv_count = np.zeros((21, 21, 4), np.float32)
    residue = {codon: (STANDARD + "*").index(letter) for codon, letter in STANDARD_CODE.items()}
    for codon, offset, base in product(STANDARD_CODE, range(3), "ACGT"):
        alt_codon = codon[:offset] + base + codon[offset + 1 :]
        snv_count[residue[codon], residue[alt_codon], offset] += 1
    return snv_count / np.maximum(snv_count.sum(axis=2, keepdims=True), 1)


# Shape (ref residue, alt residue, 4): the fraction of that substitution's SNVs at codon offsets 0,
# 1 and 2. The fourth entry is always 0.
SNV_OFFSET_FRACTIONS = _compute_snv_offset_fractions()

_LETTERS_BY_MASK = [
    "".join(base for bit, base in enumerate("ACGT") if mask >> bit & 1) for mask in range(16)
]


def encode_bases(sequence: bytes) -> ByteArray:
    """Convert IUPAC letters to base masks."""
    return FROM_LETTER[np.frombuffer(sequence, np.uint8)]


def orient_bases(bases: IntArray, strand: IntArray | int) -> ByteArray:
    """Complement the base masks where `strand` is negative. The order is not reversed."""
    return np.where(strand < 0, COMPLEMENT[bases], bases)


def pack_codons(bases: IntArray) -> IntArray:
    """Pack base masks of shape (codon, 3) into one integer per codon."""
    return bases @ np.array([1, 16, 256])


def get_codon_letters(codon: int) -> tuple[str, str, str]:
    """Return the possible letters at each offset of a packed codon."""
    return (
        _LETTERS_BY_MASK[codon & 15],
        _LETTERS_BY_MASK[codon >> 4 & 15],
        _LETTERS_BY_MASK[codon >> 8 & 15],
    )


def translate_cds(cds: ByteArray) -> str:
    """Translate base masks with the standard code. A codon with an unknown base gives X."""
    return "".join(map(_translate_codon, pack_codons(cds.reshape(-1, 3)).tolist()))


@cache
def _translate_codon(codon: int) -> str:
    letters = get_codon_letters(codon)
    return STANDARD_CODE.get("".join(letters), "X") if all(letters) else "X"


def decode_bases(bases: IntArray) -> str:
    """Return base masks as IUPAC letters."""
    return "".join([_IUPAC[mask] for mask in bases.tolist()])
