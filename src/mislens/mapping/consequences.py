"""The consequence of a change to consecutive codons, some of whose bases may be unknown.

A few hundred distinct cases recur, so each is packed into an integer key, computed in plain Python
and cached.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from itertools import product
from operator import or_
from typing import NamedTuple

import numpy as np

from mislens.arrays import BoolArray, IntArray
from mislens.biology.bases import (
    ANY_BASE,
    ANY_CODON,
    MITOCHONDRIAL_CODE,
    STANDARD_CODE,
    get_codon_letters,
    pack_codons,
)
from mislens.biology.residues import LETTERS, THREE_LETTERS
from mislens.variants.flags import Flag

MISSENSE = "missense_variant"
UNKNOWN_CONSEQUENCE = "coding_sequence_variant"

# Plain integers, because each operation on a Flag costs over a microsecond.
_AMBIGUOUS_CODON, _REF_MISMATCH = Flag.AMBIGUOUS_CODON.value, Flag.REF_MISMATCH.value
_MULTI_RESIDUE, _ALTERNATIVE_EXON = Flag.MULTI_RESIDUE.value, Flag.ALTERNATIVE_EXON.value

_REF_SHIFT, _ALT_SHIFT, _RESIDUE_SHIFT = 12, 24, 36
_IS_START, _IS_MITOCHONDRIAL = 1 << 41, 1 << 42
# Further bits of a key, for the codons of isoforms.
HAS_NO_SOURCE, HAS_NO_FRAME = 1 << 43, 1 << 44

# With unknown bases in the VCF itself, the translations of several codons grow exponentially.
_MAX_TRANSLATIONS = 256


def pack_codon_keys(
    known: IntArray,
    ref: IntArray,
    alt: IntArray,
    residue: IntArray,
    start_mask: BoolArray,
    mitochondrial_mask: BoolArray,
) -> IntArray:
    """Pack the reference's or genome's codon (`known`) with a `CodonHits` row's `ref` and `alt`."""
    keys: IntArray = known | ref << _REF_SHIFT | alt << _ALT_SHIFT
    keys |= residue.astype(np.int64) << _RESIDUE_SHIFT
    return keys | start_mask * _IS_START | mitochondrial_mask * _IS_MITOCHONDRIAL


class CodonTranslation(NamedTuple):
    """One possible sequence of the codons, and its residues, before and after the change."""

    ref_bases: str
    alt_bases: str
    ref: str
    alt: str


class BaseChange(NamedTuple):
    """The first to the last changed base, on the transcript's strand; N if unknown."""

    offset: int  # of the first coding base; 0-based, from the first base of the first codon
    ref: str
    alt: str
    first_distance: int = 0  # minus the number of noncoding bases before the coding ones
    last_distance: int = 0  # the number of noncoding bases after them


class CodingConsequence(NamedTuple):
    """The first three fields are formatted as VEP's Consequence, Amino_acids and Codons."""

    term: str
    amino_acids: str
    codons: str
    hgvs: str  # a template for the first and last changed position; empty if ambiguous
    changed_offsets: tuple[int, int]  # of those residues, from the first codon
    codon_count: int
    missense: tuple[tuple[int, int, int], ...]  # (codon offset, ref, alt) of each one to score
    flags: int
    base_change: BaseChange | None = None  # None if only residues are known, or across an intron

    def may_be_missense(self) -> bool:
        return MISSENSE in self.term or UNKNOWN_CONSEQUENCE in self.term

    def format_protein_change(self, position: int) -> str:
        """Format as HGVS, or as a list if ambiguous. `position` is the first codon's, 1-based."""
        if not self.amino_acids:
            return ""
        if not self.hgvs:
            return "&".join(
                pair.replace("/", str(position)) if "/" in pair else f"{pair}{position}="
                for pair in self.amino_acids.split("&")
            )
        return self.hgvs.format(*(position + offset for offset in self.changed_offsets))


@lru_cache(maxsize=1 << 16)
def compute_consequence(*keys: int) -> CodingConsequence:
    """Compute the consequence for the `pack_codon_keys` of consecutive codons."""
    if reduce(or_, keys) & HAS_NO_SOURCE:
        return _compute_alternative_consequence(keys)
    codons, mismatches = zip(*map(_list_translations, keys), strict=True)
    # Translations with the same residues are one possibility.
    by_residues: dict[tuple[str, str], list[CodonTranslation]] = {}
    for translation in _combine_translations(codons):
        by_residues.setdefault((translation.ref, translation.alt), []).append(translation)
    pairs = sorted(by_residues)
    terms = ["start_lost" if keys[0] & _IS_START else _classify_change(*pair) for pair in pairs]
    missense = {
        (offset, LETTERS.index(translation.ref), LETTERS.index(translation.alt))
        for offset, codon in enumerate(codons)
        for translation in codon
        if MISSENSE in terms and _classify_change(translation.ref, translation.alt) == MISSENSE
    }
    changed_span = _find_changed_span(keys)
    codon_texts = [_format_codons(by_residues[pair], *changed_span) for pair in pairs]
    consequence = _create_consequence(pairs, terms, missense, "&".join(codon_texts))
    translations = [translation for group in by_residues.values() for translation in group]
    return consequence._replace(
        base_change=_create_base_change(translations, *changed_span),
        flags=_AMBIGUOUS_CODON * bool(missense and not consequence.hgvs)
        | _REF_MISMATCH * any(mismatches)
        | _MULTI_RESIDUE * bool(missense and len(keys) > 1),
    )


@lru_cache(maxsize=1 << 10)
def compute_protein_consequence(amino_acids: str) -> CodingConsequence:
    """Compute the consequence of a change known only by its residues, such as "R/C&R/W"."""
    pairs = [(pair.partition("/")[0], pair.rpartition("/")[2]) for pair in amino_acids.split("&")]
    terms = [_classify_change(*pair) for pair in pairs]
    missense = {
        (offset, LETTERS.index(ref), LETTERS.index(alt))
        for pair, term in zip(pairs, terms, strict=True)
        for offset, (ref, alt) in enumerate(zip(*pair, strict=True))
        if term == MISSENSE == _classify_change(ref, alt)
    }
    return _create_consequence(pairs, terms, missense, "")


@lru_cache(maxsize=1 << 12)
def list_exact_consequences(ambiguous: CodingConsequence) -> list[CodingConsequence]:
    """List the exact consequences that an ambiguous one may be."""
    pairs = zip(ambiguous.amino_acids.split("&"), ambiguous.codons.split("&"), strict=True)
    splice_terms = [term for term in ambiguous.term.split("&") if term.startswith("splice_")]
    return [
        exact._replace(
            term="&".join([*splice_terms, exact.term]),
            codons=codons,
            base_change=ambiguous.base_change,
        )
        for amino_acids, codons in pairs
        if "X" not in amino_acids
        for exact in [compute_protein_consequence(amino_acids)]
    ]


@lru_cache(maxsize=1 << 12)
def find_minimal_changes(known: int, ref: int, alt: int) -> int:
    """Return the bases that the smallest changes from residue `ref` to `alt` alter.

    `known` is the packed codon, in the standard code. The result has ANY_BASE for each such base.
    """
    changes = [
        [old != new for old, new in zip(ref_codon, alt_codon, strict=True)]
        for ref_codon in _list_codons(known, LETTERS[ref], False)
        for alt_codon in _list_codons(ANY_CODON, LETTERS[alt], False)
    ]
    fewest = min(map(sum, changes))
    changed_mask = np.any([change for change in changes if sum(change) == fewest], axis=0)
    return int(pack_codons(changed_mask * ANY_BASE))


@lru_cache(maxsize=1 << 12)
def get_possible_refs(key: int) -> int:
    """Return the set of bases that fit the reference at the offset where `key` has REF N."""
    offset = get_codon_letters(key >> _REF_SHIFT & ANY_CODON).index("ACGT")
    translations, _ = _list_translations(key)
    return sum({1 << "ACGT".index(translation.ref_bases[offset]) for translation in translations})


def _compute_alternative_consequence(keys: Sequence[int]) -> CodingConsequence:
    """Compute a consequence without anything to score, for codons that have no evidence."""
    if any(map(_has_unknown_residue, keys)):
        ref, alt = (
            "".join(_format_given_bases(key >> shift) for key in keys)
            for shift in (_REF_SHIFT, _ALT_SHIFT)
        )
        alt = "".join([old if new == "-" else new for old, new in zip(ref, alt, strict=True)])
        translation = CodonTranslation(ref.replace("-", "N"), alt.replace("-", "N"), "", "")
        changed_span, has_frame = _find_changed_span(keys), not keys[0] & HAS_NO_FRAME
        return CodingConsequence(
            term="start_lost" if keys[0] & _IS_START else UNKNOWN_CONSEQUENCE,
            amino_acids="",
            codons=_format_codons([translation], *changed_span) if has_frame else "",
            hgvs="",
            changed_offsets=(0, 0),
            codon_count=len(keys) if has_frame else 1,
            missense=(),
            flags=_ALTERNATIVE_EXON,
            base_change=_create_base_change([translation], *changed_span) if has_frame else None,
        )
    consequence = compute_consequence(*(key & ~HAS_NO_SOURCE for key in keys))
    is_silent = consequence.term in ("synonymous_variant", "stop_retained_variant")
    flags = consequence.flags & _REF_MISMATCH | _ALTERNATIVE_EXON * (not is_silent)
    return consequence._replace(missense=(), flags=flags)


def _has_unknown_residue(key: int) -> bool:
    """Return whether neither a source, nor known bases and REF, determine a codon's residue."""
    if key & HAS_NO_FRAME:
        return True
    if not key & HAS_NO_SOURCE or LETTERS[key >> _RESIDUE_SHIFT & 31] == "*":
        return False
    known, ref = (
        get_codon_letters(key & ANY_CODON),
        get_codon_letters(key >> _REF_SHIFT & ANY_CODON),
    )
    return not all(1 in map(len, letters) for letters in zip(known, ref, strict=True))


def _format_given_bases(codon: int) -> str:
    """Format a packed codon of `CodonHits`, with "-" for a base that the allele does not give."""
    letters = get_codon_letters(codon & ANY_CODON)
    return "".join(["N" if len(base) > 1 else base or "-" for base in letters])


def _find_changed_span(keys: Sequence[int]) -> tuple[int, int]:
    """Return the half-open range of base offsets from the first changed base to the last."""
    alt = 0
    for key in reversed(keys):
        alt = alt << 12 | key >> _ALT_SHIFT & ANY_CODON
    return ((alt & -alt).bit_length() - 1) // 4, (alt.bit_length() + 3) // 4


def _create_consequence(
    pairs: Sequence[tuple[str, str]],
    terms: Sequence[str],
    missense: set[tuple[int, int, int]],
    codons: str,
) -> CodingConsequence:
    """Format the possible (ref, alt) residue `pairs`, which have the Sequence Ontology `terms`."""
    is_exact = len(pairs) == 1 and "X" not in "".join(pairs[0])
    hgvs, changed_offsets = _format_hgvs_template(*pairs[0]) if is_exact else ("", (0, 0))
    return CodingConsequence(
        term="&".join(dict.fromkeys(terms)),
        amino_acids="&".join([ref if ref == alt else f"{ref}/{alt}" for ref, alt in pairs]),
        codons=codons,
        hgvs=hgvs,
        changed_offsets=changed_offsets,
        codon_count=len(pairs[0][0]),
        missense=tuple(sorted(missense)),
        flags=0,
    )


def _list_translations(key: int) -> tuple[list[CodonTranslation], bool]:
    """Return one codon's translations, and whether the call contradicts the reference."""
    ref = get_codon_letters(key >> _REF_SHIFT & ANY_CODON)
    alt = get_codon_letters(key >> _ALT_SHIFT & ANY_CODON)
    residue = LETTERS[key >> _RESIDUE_SHIFT & 31]
    is_start, is_mitochondrial = bool(key & _IS_START), bool(key & _IS_MITOCHONDRIAL)
    code = _get_genetic_code(is_mitochondrial, residue == "U")
    candidates = _list_codons(key & ANY_CODON, "X" if is_start else residue, is_mitochondrial)
    first, second, third = (letters or "ACGT" for letters in ref)
    ref_codons = matching = [
        codon
        for codon in candidates
        if codon[0] in first and codon[1] in second and codon[2] in third
    ]
    if not matching:
        known_ref = tuple(letters if len(letters) == 1 else "" for letters in ref)
        corrected = (_substitute_bases(candidate, known_ref) for candidate in candidates)
        ref_codons = list(dict.fromkeys(codon for codons in corrected for codon in codons))
    translations = [
        CodonTranslation(ref_codon, alt_codon, code[ref_codon], code[alt_codon])
        for ref_codon in ref_codons
        for alt_codon in _substitute_bases(ref_codon, alt)
    ]
    residue_differs = not is_start and residue not in ("X", code[ref_codons[0]])
    return translations, not matching or residue_differs


@lru_cache
def _get_genetic_code(is_mitochondrial: bool, is_selenocysteine: bool) -> dict[str, str]:
    code = MITOCHONDRIAL_CODE if is_mitochondrial else STANDARD_CODE
    return code | {"TGA": "U"} if is_selenocysteine else code


@lru_cache(maxsize=1 << 12)
def _list_codons(known: int, residue: str, is_mitochondrial: bool) -> list[str]:
    """List the codons that fit the `known` bases and, if any does, the residue."""
    code = _get_genetic_code(is_mitochondrial, residue == "U")
    codons = list(map("".join, product(*get_codon_letters(known))))
    if residue == "X":
        return [codon for codon in codons if code[codon] != "*"] or codons
    return [codon for codon in codons if code[codon] == residue] or codons


def _substitute_bases(codon: str, bases: tuple[str, ...]) -> Iterable[str]:
    return map("".join, product(bases[0] or codon[0], bases[1] or codon[1], bases[2] or codon[2]))


def _combine_translations(codons: tuple[list[CodonTranslation], ...]) -> Iterator[CodonTranslation]:
    """Yield the product of the codons' translations. Past _MAX_TRANSLATIONS, unknowns become X."""
    if len(codons) == 1:
        yield from codons[0]
        return
    factors, translation_count = [], 1
    for translations in codons:
        translation_count *= len(translations)
        if translation_count > _MAX_TRANSLATIONS and len(translations) > 1:
            columns = zip(*translations, strict=True)
            consensus = map(_compute_consensus, columns, "NNXX", strict=True)
            translations = [CodonTranslation(*consensus)]
        factors.append(translations)
    for combination in product(*factors):
        yield CodonTranslation(*map("".join, zip(*combination, strict=True)))


def _classify_change(ref: str, alt: str) -> str:
    """Return the Sequence Ontology term for a change of residues."""
    if ref == alt and "X" not in ref:
        return "stop_retained_variant" if ref == "*" else "synonymous_variant"
    if "*" in alt.removesuffix("*" * ref.endswith("*")):
        return "stop_gained"
    return "stop_lost" if "*" in ref and "*" not in alt else MISSENSE


def _compute_consensus(sequences: Iterable[str], unknown: str) -> str:
    columns = zip(*sequences, strict=True)
    return "".join([column[0] if len(set(column)) == 1 else unknown for column in columns])


def _merge_translations(translations: Sequence[CodonTranslation]) -> Sequence[str]:
    """Return the REF and ALT bases, with N where the translations differ."""
    if len(translations) == 1:
        return translations[0][:2]
    return [_compute_consensus([item[side] for item in translations], "N") for side in (0, 1)]


def _create_base_change(translations: list[CodonTranslation], start: int, end: int) -> BaseChange:
    ref, alt = _merge_translations(translations)
    return BaseChange(start, ref[start:end], alt[start:end])


def _format_codons(translations: list[CodonTranslation], start: int, end: int) -> str:
    """Write the changed bases in uppercase, and n where the translations differ."""
    return "/".join(
        [
            bases[:start].lower() + bases[start:end] + bases[end:].lower()
            for bases in _merge_translations(translations)
        ]
    )


def _format_hgvs_template(ref: str, alt: str) -> tuple[str, tuple[int, int]]:
    """Return the template, and the offsets of the first and last changed residue."""
    offsets = [offset for offset in range(len(ref)) if ref[offset] != alt[offset]]
    if not offsets:
        return f"p.{THREE_LETTERS[ref[0]]}{{0}}%3D", (0, 0)
    first, last = offsets[0], offsets[-1]
    range_end = f"_{THREE_LETTERS[ref[last]]}{{1}}delins" if last > first else ""
    inserted = "".join([THREE_LETTERS[letter] for letter in alt[first : last + 1]])
    return f"p.{THREE_LETTERS[ref[first]]}{{0}}{range_end}{inserted}", (first, last)
