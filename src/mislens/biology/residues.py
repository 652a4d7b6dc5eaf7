"""Amino acid codes, names and substitution scores."""

import numpy as np

from mislens.arrays import ByteArray

STANDARD = "ACDEFGHIKLMNPQRSTVWY"
LETTERS = STANDARD + "UX*"
SELENOCYSTEINE, UNKNOWN, STOP = 20, 21, 22

THREE_LETTERS = dict(
    zip(
        LETTERS,
        "Ala Cys Asp Glu Phe Gly His Ile Lys Leu Met Asn Pro Gln Arg Ser Thr Val Trp Tyr "
        "Sec Xaa Ter".split(),
        strict=True,
    )
)

BY_NAME = {
    name.upper(): letter for letter, code in THREE_LETTERS.items() for name in (letter, code)
}

FULL_NAMES = dict(
    zip(
        LETTERS,
        "alanine cysteine aspartate glutamate phenylalanine glycine histidine isoleucine lysine "
        "leucine methionine asparagine proline glutamine arginine serine threonine valine "
        "tryptophan tyrosine selenocysteine unknown stop".split(),
        strict=True,
    )
)

# The standard residue that represents each of LETTERS in stored evidence and in scoring.
# Selenocysteine maps to cysteine; the values for X and * are arbitrary.
AS_STANDARD = np.array([*range(20), STANDARD.index("C"), 0, 0], np.uint8)

# Henikoff and Henikoff 1992, in half bits, in the order of STANDARD.
_BLOSUM62 = """
     4  0 -2 -1 -2  0 -2 -1 -1 -1 -1 -2 -1 -1 -1  1  0  0 -3 -2
     0  9 -3 -4 -2 -3 -3 -1 -3 -1 -1 -3 -3 -3 -3 -1 -1 -1 -2 -2
    -2 -3  6  2 -3 -1 -1 -3 -1 -4 -3  1 -1  0 -2  0 -1 -3 -4 -3
    -1 -4  2  5 -3 -2  0 -3  1 -3 -2  0 -1  2  0  0 -1 -2 -3 -2
    -2 -2 -3 -3  6 -3 -1  0 -3  0  0 -3 -4 -3 -3 -2 -2 -1  1  3
     0 -3 -1 -2 -3  6 -2 -4 -2 -4 -3  0 -2 -2 -2  0 -2 -3 -2 -3
    -2 -3 -1  0 -1 -2  8 -3 -1 -3 -2  1 -2  0  0 -1 -2 -3 -2  2
    -1 -1 -3 -3  0 -4 -3  4 -3  2  1 -3 -3 -3 -3 -2 -1  3 -3 -1
    -1 -3 -1  1 -3 -2 -1 -3  5 -2 -1  0 -1  1  2  0 -1 -2 -3 -2
    -1 -1 -4 -3  0 -4 -3  2 -2  4  2 -3 -3 -2 -2 -2 -1  1 -2 -1
    -1 -1 -3 -2  0 -3 -2  1 -1  2  5 -2 -2  0 -1 -1 -1  1 -1 -1
    -2 -3  1  0 -3  0  1 -3  0 -3 -2  6 -2  0  0  1  0 -3 -4 -2
    -1 -3 -1 -1 -4 -2 -2 -3 -1 -3 -2 -2  7 -1 -2 -1 -1 -2 -4 -3
    -1 -3  0  2 -3 -2  0 -3  1 -2  0  0 -1  5  1  0 -1 -2 -2 -1
    -1 -3 -2  0 -3 -2  0 -3  2 -2 -1  0 -2  1  5 -1 -1 -3 -3 -2
     1 -1  0  0 -2  0 -1 -2  0 -2 -1  1 -1  0 -1  4  1 -2 -3 -2
     0 -1 -1 -1 -2 -2 -2 -1 -1 -1 -1  0 -1 -1 -1  1  5  0 -2 -2
     0 -1 -3 -2 -1 -3 -3  3 -2  1  1 -3 -2 -2 -3 -2  0  4 -3 -1
    -3 -2 -4 -3  1 -2 -2 -3 -3 -2 -1 -4 -4 -2 -3 -3 -2 -3 11  2
    -2 -2 -3 -2  3 -3  2 -1 -2 -1 -1 -2 -3 -1 -2 -2 -2 -1  2  7
"""
BLOSUM62 = np.array(_BLOSUM62.split(), np.float32).reshape(20, 20)

# Background residue frequencies of BLOSUM62.
_PER_THOUSAND = [74, 25, 54, 54, 47, 74, 26, 68, 58, 99, 25, 45, 39, 34, 52, 57, 51, 73, 13, 32]
BACKGROUND = np.array(_PER_THOUSAND, np.float32) / 1000

_CODE_BY_BYTE = bytes(
    LETTERS.index(chr(byte)) if chr(byte) in LETTERS else UNKNOWN for byte in range(256)
)


def encode_residues(sequence: str) -> ByteArray:
    """Convert a sequence to indexes into LETTERS. Gaps and other letters become UNKNOWN."""
    return np.frombuffer(sequence.encode().translate(_CODE_BY_BYTE), np.uint8)


def decode_residues(codes: ByteArray) -> str:
    """Convert indexes into LETTERS to a sequence."""
    return np.frombuffer(LETTERS.encode(), np.uint8)[codes].tobytes().decode()
