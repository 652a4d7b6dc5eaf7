"""Changes of single codons, described in terms that hold for every transcript and reference."""

import zlib
from functools import lru_cache
from itertools import product

import numpy as np

from mislens.arrays import Array, IntArray, expand_ranges
from mislens.biology import genome
from mislens.biology.bases import MITOCHONDRIAL_CODE, STANDARD_CODE
from mislens.biology.residues import LETTERS, UNKNOWN
from mislens.mapping.consequences import CodingConsequence
from mislens.mapping.protein_changes import ProteinChanges
from mislens.reference import Reference

NO_KEY = NO_BASES = 0

CODON_CHANGE_DTYPE = np.dtype(
    [
        ("bases", "<u4"),  # CRC-32 of the changed bases; NO_BASES for a protein change
        ("ref", "u1"),  # into LETTERS; UNKNOWN unless this codon may have a missense
        ("alt", "u1"),  # into LETTERS; UNKNOWN unless there is one possible residue
        ("is_implied", "?"),  # no other SNV gives these residues, or no bases are given
    ]
)

type _CodonChange = tuple[int, int, int, bool]


def get_codon_keys(reference: Reference, assembly: str, codon_index: IntArray) -> IntArray:
    """Pack the locus of each codon's middle base with its strand; NO_KEY if not on `assembly`."""
    return pack_keys(*reference.get_genomic_loci(assembly, 3 * codon_index + 1))


def pack_keys(locus: IntArray, strand: IntArray | int) -> IntArray:
    """Return keys that sort by locus, with the forward strand first."""
    return locus << 1 | (strand < 0)


def get_key_loci(keys: IntArray) -> IntArray:
    return keys >> 1


def expand_codons(changes: ProteinChanges) -> tuple[IntArray, IntArray]:
    """Return the change index and the codon index of every codon that the changes span."""
    codon_count = changes.map_consequences(lambda consequence: consequence.codon_count, np.intp)
    return expand_ranges(changes.codon_index, codon_count)


def describe_codon_changes(
    changes: ProteinChanges,
    change_index: IntArray,
    codon_index: IntArray,
    assume_missense: bool = False,
) -> Array:
    """Return CODON_CHANGE_DTYPE for some rows of `expand_codons`.

    With `assume_missense`, discard the synonymous and stop outcomes of an ambiguous codon.
    """
    codon_offset = codon_index - changes.codon_index[change_index]
    keys = changes.consequence_index[change_index].astype(np.int64) << 32 | codon_offset << 1
    keys |= changes.chromosome[change_index] == genome.MT
    unique_keys, key_index = np.unique(keys, return_inverse=True)
    rows = [
        _describe_codon_change(
            changes.consequences[key >> 32], key >> 1 & 0x7FFFFFFF, bool(key & 1), assume_missense
        )
        for key in unique_keys.tolist()
    ]
    return np.array(rows, CODON_CHANGE_DTYPE)[key_index]


def list_residue_pairs(consequence: CodingConsequence, codon_offset: int) -> set[tuple[str, str]]:
    """Return the possible (ref, alt) residues of one codon; none if the residue is unknown."""
    return {
        (pair.partition("/")[0][codon_offset], pair.rpartition("/")[2][codon_offset])
        for pair in consequence.amino_acids.split("&")
        if pair
    }


def is_missense(ref: str, alt: str) -> bool:
    return ref != alt and "*" not in (ref, alt)


@lru_cache(maxsize=1 << 14)
def _describe_codon_change(
    consequence: CodingConsequence, codon_offset: int, is_mitochondrial: bool, assume_missense: bool
) -> _CodonChange:
    pairs = list_residue_pairs(consequence, codon_offset)
    missense = {
        pair for pair in pairs if is_missense(*pair) and "start_lost" not in consequence.term
    }
    refs, alts = {ref for ref, _ in missense}, {alt for _, alt in pairs}
    if assume_missense:
        alts = {alt for _, alt in missense}
    ref, alt = (letters.pop() if len(letters) == 1 else "X" for letters in (refs, alts))
    residues = LETTERS.index(ref), LETTERS.index(alt) if ref != "X" else UNKNOWN
    if not consequence.codons:
        return NO_BASES, *residues, True

    outcomes = [outcome.upper().split("/") for outcome in consequence.codons.split("&")]
    changed_bases = [
        f"{offset - 3 * codon_offset}{ref_base}{alt_base}"
        for offset, (ref_base, alt_base) in enumerate(zip(*outcomes[0], strict=True))
        if ref_base != alt_base
    ]
    # Such an allele continues into the intron, so it is not the variant of its exonic bases.
    if consequence.term.startswith("splice_"):
        changed_bases.append("intron")
    code = MITOCHONDRIAL_CODE if is_mitochondrial else STANDARD_CODE
    is_implied = len(changed_bases) == 1 and not any(
        _count_snvs(codon, alt, code) > 1
        for ref_bases, _ in outcomes
        for codon in _expand_unknown_bases(ref_bases[3 * codon_offset :][:3])
        if code[codon] == ref
    )
    return zlib.crc32(",".join(changed_bases).encode()), *residues, is_implied


def _expand_unknown_bases(codon: str) -> list[str]:
    return list(map("".join, product(*(base if base in "ACGT" else "ACGT" for base in codon))))


def _count_snvs(codon: str, alt_residue: str, code: dict[str, str]) -> int:
    """Count the SNVs of `codon` that give `alt_residue`."""
    return sum(
        code[codon[:offset] + base + codon[offset + 1 :]] == alt_residue
        for offset, base in product(range(3), "ACGT")
    )
