"""Seeded property tests of written variants, against a translation of the reference's codons."""

import random
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mislens
from mislens.biology import bases, genome
from mislens.biology.residues import THREE_LETTERS
from mislens.queries.common_forms import parse_common_form
from mislens.queries.notation import _parse_tokens, parse_line, parse_variant
from mislens.queries.query_types import ProteinQuery
from mislens.reference.transcripts import TranscriptNames

COMPLEMENT = str.maketrans("ACGT", "TGCA")
SAMPLE_SIZE = 400


class Snv(NamedTuple):
    """A missense SNV of a MANE Select transcript, in each coordinate system."""

    names: TranscriptNames
    cds_position: int
    ref: str
    alt: str
    ref_residue: str
    alt_residue: str
    uniprot_position: int
    alleles: dict  # (chromosome, position, REF, ALT) by assembly

    @property
    def position(self):
        return (self.cds_position + 2) // 3

    @property
    def hgvsp(self):
        return (
            f"p.{THREE_LETTERS[self.ref_residue]}{self.position}{THREE_LETTERS[self.alt_residue]}"
        )

    @property
    def hgvsc(self):
        return f"c.{self.cds_position}{self.ref}>{self.alt}"

    def format_short(self, position):
        return f"{self.ref_residue}{position}{self.alt_residue}"


def draw_snv(reference, rng, transcript_index):
    """Return a random SNV of a transcript, or None if it is not an exact nuclear missense."""
    transcripts = reference.transcripts
    start, end = transcripts.first_codon[transcript_index : transcript_index + 2]
    codon_index, offset = np.array([rng.randrange(start + 1, end - 1)]), rng.randrange(3)
    _, packed = transcripts.read_codons(np.array([transcript_index]), codon_index)
    codon, alt = "".join(bases.get_codon_letters(int(packed[0]))), rng.choice("ACGT")
    if len(codon) > 3:
        return None
    residues = [
        bases.STANDARD_CODE[text] for text in (codon, codon[:offset] + alt + codon[offset + 1 :])
    ]
    if "*" in residues or residues[0] == residues[1]:
        return None
    alleles = {}
    for assembly in reference.assemblies:
        (locus,), (strand,) = reference.get_genomic_loci(assembly, 3 * codon_index + offset)
        chromosome, position = genome.split_locus(int(locus))
        if not strand or chromosome == genome.MT:
            return None
        pair = (codon[offset] + alt).translate(COMPLEMENT if strand < 0 else {})
        alleles[assembly] = genome.CHROMOSOMES[chromosome], position, *pair
    return Snv(
        transcripts.get_names(transcript_index),
        int(3 * (codon_index[0] - start) + offset + 1),
        codon[offset],
        alt,
        *residues,
        int(transcripts.get_uniprot_position(codon_index)[0]),
        alleles,
    )


def draw_snvs(reference, seed, count=SAMPLE_SIZE, condition=lambda _: True):
    rng, snvs = random.Random(seed), []
    selects = [
        index
        for index, names in enumerate(reference.transcripts.all_names)
        if names.mane == "Select"
    ]
    while len(snvs) < count:
        if (snv := draw_snv(reference, rng, rng.choice(selects))) and condition(snv):
            snvs.append(snv)
    return snvs


def list_spellings(snv):
    names, short = snv.names, snv.format_short(snv.position)
    chromosome, position, ref, alt = snv.alleles["GRCh38"]
    chromosome_index = genome.CHROMOSOMES.index(chromosome)
    accession = next(
        name
        for version in range(9, 15)
        if genome.identify_contig(name := f"NC_{chromosome_index + 1:06}.{version}").assembly
        == "GRCh38"
    )
    in_gene = f" ({names.symbol})"  # selects one of several overlapping genes
    return [
        f"{names.transcript}:{snv.hgvsc}",
        f"{names.refseq_mrna}({names.symbol}):{snv.hgvsc} ({snv.hgvsp})",
        f"{names.refseq_mrna}:c.{snv.cds_position}delins{snv.alt}".lower(),
        f"{accession}({names.refseq_mrna}):{snv.hgvsc}",
        f"{names.symbol}:{names.refseq_mrna}:exon1:c.{snv.ref}{snv.cds_position}{snv.alt}:p.{short}",
        f"{names.protein}:{snv.hgvsp}",
        f"{names.refseq_protein}:p.({snv.hgvsp[2:]})",
        f"{names.refseq_protein}:{snv.position - 1}:{snv.ref_residue}:{snv.alt_residue}",
        f"{names.transcript}_{short}",
        f"{accession}:g.{position}{ref}>{alt}{in_gene}",
        f"{accession}:g.{position}delins{alt}{in_gene}",
        f"{accession}:{position - 1}:{ref}:{alt}{in_gene}",
        f"chr{chromosome}-{position}-{ref}-{alt} (hg38){in_gene}",
        "GRCh37 {} {:,} {}>{}".format(*snv.alleles["GRCh37"]) + in_gene,
    ]


def get_outcome(result):
    return result.gene, result.protein_change, result.score, result.verdict, result.top


@pytest.fixture(scope="module")
def lens():
    return mislens.Mislens()


@pytest.mark.parametrize("seed", range(2))
def test_every_spelling_gives_one_result(lens, reference, seed):
    snvs = draw_snvs(reference, seed)
    results = iter(lens.score([text for snv in snvs for text in list_spellings(snv)]))
    for snv in snvs:
        first, *others = (next(results) for _ in list_spellings(snv))
        assert (first.gene, first.protein_change) == (snv.names.symbol, snv.hgvsp)
        assert first.hgvsc == first.input
        for result in others:
            assert get_outcome(result) == get_outcome(first), result.input
            # Residues alone don't always tell which base of a codon at an exon's edge changes.
            if result.hgvsc or "splice_region" not in first.flags + result.flags:
                assert (result.acmg, result.flags) == (first.acmg, first.flags), result.input


def assert_no_wrong_claim(snvs, results):
    """Assert that each result is for its SNV, or else has no class or level and says why."""
    for snv, result in zip(snvs, results, strict=True):
        if result.verdict or result.acmg:
            assert (result.gene, result.protein_change) == (snv.names.symbol, snv.hgvsp), (
                result.input
            )
        else:
            assert result.flags, result.input


def test_swiss_prot_numbering_by_symbol_never_gets_another_changes_class(lens, reference):
    snvs = draw_snvs(
        reference, 2, condition=lambda snv: snv.uniprot_position not in (0, snv.position)
    )
    results = lens.score(
        [f"{snv.names.symbol} {snv.format_short(snv.uniprot_position)}" for snv in snvs]
    )
    assert_no_wrong_claim(snvs, results)
    assert sum("ambiguous_numbering" in result.flags for result in results) > 10


def test_lone_grch37_position_never_gets_another_changes_class(lens, reference):
    def is_coding_on_both(snv):
        chromosome, position, _, _ = snv.alleles["GRCh37"]
        loci = genome.encode_loci([chromosome], [position])
        return reference.get_exons("GRCh38").intervals.overlaps_any(loci, loci + 1)[0]

    snvs = draw_snvs(reference, 3, 60, is_coding_on_both)
    results = [lens.score([snv.alleles["GRCh37"]])[0] for snv in snvs]
    assert_no_wrong_claim(snvs, results)
    assert sum("ambiguous_assembly" in result.flags for result in results) > 5


def test_name_with_a_part_of_another_variant_gets_no_score(lens, reference):
    snvs, texts = draw_snvs(reference, 4), []
    for snv, other in pairwise(snvs):
        name, shifted = f"{snv.names.refseq_mrna}:{snv.hgvsc}", snv.format_short(snv.position + 1)
        wrong_alt = next(code for code in "WYF" if code != snv.alt_residue)
        texts += [
            f"{snv.names.refseq_mrna}({other.names.symbol}):{snv.hgvsc}",
            f"{name} ({other.hgvsp})",
            f"{name} (p.{shifted})",
            f"{name} (p.{snv.ref_residue}{snv.position}{wrong_alt})",
            f"{name} {other.names.refseq_protein}:{other.hgvsp}",
        ]
    for result in lens.score(texts):
        assert (result.score, result.flags) == (None, ("conflicting_input",)), result.input


def test_every_symbol_is_parsed_as_a_name(reference):
    for symbol in {names.symbol.upper() for names in reference.transcripts.all_names} - {""}:
        assert parse_variant(f"{symbol} (p.R5H)") == ProteinQuery(symbol, 5, "R", "H")


def join_choices(*choices):
    return st.tuples(*map(st.sampled_from, choices)).map("".join)


SEPARATORS = ["", *": \t,-_>"]


@settings(max_examples=1500)
@given(
    join_choices(
        ["BRAF", "C1R", "RS1", "RS12", "HG19", "NP_004324.2", "CHR7", "X"],
        SEPARATORS,
        ["", "P.", "P.(", "P"],
        ["V", "PRO", "B", "DEL"],
        SEPARATORS,
        ["600"],
        SEPARATORS,
        ["E", "GLU", "DEL", "X"],
        ["", ")"],
    )
    | join_choices(
        ["7", "CHRX", "NC_000007.14", "NC_000007.14:G.", "7:G."],
        SEPARATORS,
        ["140753336", "123"],
        SEPARATORS,
        ["A"],
        SEPARATORS,
        ["T"],
    )
    | join_choices(
        ["NM_004333.6", "ENST00000646891", "BRAF"],
        ["", "(BRAF)", "(C1R)", "(P2RY12)", "(LOC1)", "(HG19)"],
        SEPARATORS,
        ["C.1799T>A"],
        ["", " (P.V600E)", " (P.VAL600DEL)"],
    )
)
def test_fast_parser_agrees_with_the_tokens(text):
    assert parse_common_form(text) in (None, _parse_tokens(text, allow_notes=False)[0])


FRAGMENTS = [
    *'7:-. *>=(),\t/_[]é"',
    "BRAF",
    "c.",
    "g.",
    "m.",
    "p.",
    "V",
    "A",
    "T",
    "N",
    "600",
    "0",
    "1799",
    "delins",
    "inv",
    "del",
    "rs6025",
    "hg19",
    "NC_000007.14",
    "NM_004333.6",
    "140753336",
    "Val",
    "Ter",
]


def test_edited_names_get_a_score_or_a_message(lens, reference):
    rng, texts = random.Random(5), []
    for snv in draw_snvs(reference, 5, 100):
        for text in list_spellings(snv)[:9] * 4:
            start = rng.randrange(len(text))
            texts.append(
                text[:start]
                + "".join(rng.choices(FRAGMENTS, k=rng.randrange(3)))
                + text[start + rng.randrange(4) :]
            )
            assert 0 < parse_line(texts[-1])[1] <= len(texts[-1])
    for result in lens.score(texts):
        assert result.score is not None or (result.message and result.flags), result.input
