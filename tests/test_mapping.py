"""Test allele-to-residue mapping against direct translation, bcftools csq and known variants."""

import gzip
import itertools
import random
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inputs import write_gff
from support import (
    EXAMPLE,
    GRCH37,
    GRCH38,
    V600E,
    build_vcf,
    parse_records,
    run_bcftools,
    skip_without_program,
)

from mislens.arrays import expand_ranges
from mislens.biology import bases, genome
from mislens.mapping import consequences
from mislens.mapping.mapper import Mapper
from mislens.mapping.protein_changes import create_residue_changes
from mislens.variants.alleles import AlleleBases
from mislens.variants.flags import Flag

CHR20_FASTA = Path("/usr/share/doc/vt/examples/ref/20.fa.gz")


def get_changes_by_transcript(record):
    return dict(zip((entry["Feature"] for entry in record.entries), record.changes, strict=True))


def get_mane_entry(record, mane_status="MANE_Select"):
    return next(entry for entry in record.entries if entry["MANE"] == mane_status)


def list_snvs(toy):
    """List (contig, position, ref, alt) for every SNV within two bases of a toy CDS extent."""
    return [
        (gene.contig, position, ref, alt)
        for gene in toy.genes[:-1]
        for position in range(min(gene.coding) - 2, max(gene.coding) + 3)
        for alt in "ACGT"
        if alt != (ref := toy.get_ref_bases(gene.contig, position))
    ]


def format_alleles(alleles):
    return [" ".join(map(str, allele)) for allele in alleles]


def test_example_variants_map_to_their_known_protein_changes(annotate_bytes):
    known_names = [
        line.split("KNOWN_AS=")[1].split()[0]
        for line in EXAMPLE.read_text().splitlines()
        if "KNOWN_AS=" in line
    ]
    records = parse_records(annotate_bytes(EXAMPLE.read_bytes()))
    for names, record in zip(known_names, records, strict=True):
        actual = {
            f"{entry['SYMBOL']}_{entry['Amino_acids'].replace('/', entry['Protein_position'])}"
            for entry in record.entries
            if entry["MANE"] != "MANE_Plus_Clinical"
        }
        assert actual == set(names.split(",")) - {"CFTR_F508del"}


def test_entry_fields_use_vep_notation(annotate_lines):
    entry = get_mane_entry(annotate_lines(V600E)[0])
    assert "|".join(list(entry.values())[:14]) == (
        "T|1|missense_variant|BRAF|ENSG00000157764|ENST00000646891|MANE_Select|ENSP00000493543|"
        "P15056|600|600|V/E|gTg/gAg|ENSP00000493543.1:p.Val600Glu"
    )
    assert entry["DOMAINS"].startswith("Pfam:PF")


def test_uniprot_position_uses_swiss_prot_numbering_in_other_isoforms(annotate_lines):
    entry = get_mane_entry(annotate_lines(V600E)[0], "MANE_Plus_Clinical")
    assert (entry["Protein_position"], entry["UniProt_position"]) == ("640", "600")


def test_both_assemblies_give_the_same_annotation(annotate_lines):
    grch38_records = annotate_lines(V600E, "12 25245350 C T", "17 7675088 C T")
    assert grch38_records == annotate_lines(
        "7 140453136 A T", "12 25398284 C T", "17 7578406 C T", meta=GRCH37
    )
    assert all(record.entries for record in grch38_records)


def test_every_snv_with_fasta_matches_direct_translation(toy, annotate_lines):
    snvs = list_snvs(toy)
    records = annotate_lines(*format_alleles(snvs), transcripts="all", **toy.options_with_fasta)
    for (contig, position, _, alt), record in zip(snvs, records, strict=True):
        assert get_changes_by_transcript(record) == toy.compute_missense_changes(
            contig, {position: alt}
        )
        assert not record.flags & {"ambiguous_codon", "ref_mismatch"}
        assert bool(record.info) == bool(record.entries)
    assert any("U/" in change for record in records for change in record.changes)


def test_every_snv_without_fasta_is_exact_or_lists_the_true_change(toy, annotate_lines):
    lines = format_alleles(list_snvs(toy))
    ambiguous_count = 0
    for record, exact_record in zip(
        annotate_lines(*lines, **toy.options),
        annotate_lines(*lines, **toy.options_with_fasta),
        strict=True,
    ):
        if "ambiguous_codon" not in record.flags:
            assert record.changes == exact_record.changes
            continue
        ambiguous_count += 1
        entry = record.entries[0]
        assert entry["HGVSp"] == entry["MisLens_ACMG"] == ""
        assert len(entry["Amino_acids"].split("&")) == len(entry["Codons"].split("&")) > 1
        may_be_synonymous = "synonymous_variant" in entry["Consequence"]
        assert bool(entry["MisLens_score"]) != may_be_synonymous
        for exact_entry in exact_record.entries:
            assert exact_entry["Amino_acids"] in entry["Amino_acids"].split("&")
            assert may_be_synonymous or float(entry["MisLens_score"]) >= float(
                exact_entry["MisLens_score"]
            )
    assert ambiguous_count > 100


@given(st.integers(0, 2**32))
def test_mnvs_and_padded_alleles_match_direct_translation(toy, annotate_lines, seed):
    rng, alleles = random.Random(seed), []
    for _ in range(60):
        gene = rng.choice(toy.genes)
        position = rng.choice(gene.coding) - rng.randrange(3)
        ref = toy.get_ref_bases(gene.contig, position, rng.randint(2, 7))
        alt = "".join(rng.choice("ACGT") if rng.random() < 0.4 else base for base in ref)
        alleles.append((gene.contig, position, ref, alt))
    records = annotate_lines(*format_alleles(alleles), transcripts="all", **toy.options_with_fasta)
    for (contig, position, _, alt), record in zip(alleles, records, strict=True):
        expected = toy.compute_missense_changes(contig, dict(enumerate(alt, position)))
        assert get_changes_by_transcript(record) == expected
        for entry in record.entries:
            assert ("multi_residue" in entry["MisLens_flags"]) == ("-" in entry["Protein_position"])


def test_splice_region_is_the_first_base_and_the_last_three_of_an_exon(toy, annotate_lines):
    genes = toy.genes[2:-2]
    snvs = [snv for snv in list_snvs(toy) if snv[0] != "MT"]
    records = annotate_lines(*format_alleles(snvs), **toy.options_with_fasta)
    region = {
        (gene.contig, position)
        for gene in genes
        for offset, (last, first) in enumerate(itertools.pairwise(gene.coding))
        if abs(first - last) > 1
        for position in gene.coding[max(offset - 2, 0) : offset + 2]
    }
    transcripts = {gene.transcript for gene in genes}
    flagged = {
        snv[:2]: "splice_region" in record.flags
        for snv, record in zip(snvs, records, strict=True)
        if record.entries and record.entries[0]["Feature"] in transcripts
    }
    assert flagged == {locus: locus in region for locus in flagged}
    assert sum(flagged.values()) > 500


@pytest.mark.parametrize(
    ("line", "consequence"),
    [
        ("3 10183871 GG AA", "splice_donor_variant&missense_variant"),
        ("3 10183871 GGT AGC", "splice_donor_variant&missense_variant"),
        ("3 10183871 GGTA AGTC", "missense_variant"),
        ("3 10188197 GG AA", "splice_acceptor_variant&missense_variant"),
        ("17 41267742 CT AA", "splice_donor_variant&missense_variant"),  # on the reverse strand
    ],
)
def test_allele_that_changes_a_splice_site_has_its_term(annotate_lines, line, consequence):
    (record,) = annotate_lines(line, meta=GRCH37)
    assert get_mane_entry(record)["Consequence"] == consequence
    assert "splice_region" in record.flags
    assert ("MISLENS_ACMG" in record.info) == (consequence == "missense_variant")


def test_protein_change_gets_the_flags_of_its_snv(reference):
    transcripts, mapper = reference.transcripts, Mapper(reference, "GRCh38")
    exons = reference.get_exons("GRCh38")
    _, loci = expand_ranges(exons.start[5000:8000], exons.length[5000:8000])
    ref = reference.read_bases("GRCh38", loci)
    loci, ref = loci[bases.IS_KNOWN[ref]], ref[bases.IS_KNOWN[ref]]
    snvs = AlleleBases(np.arange(len(loci)), loci, ref, bases.COMPLEMENT[ref])
    changes = mapper.translate_hits(mapper.map_alleles(snvs, len(loci)).hits)
    exact_mask = changes.map_consequences(lambda item: bool(item.missense and item.hgvs), bool)
    changes = changes.select(exact_mask & (changes.transcript_index < transcripts.sequence_count))
    by_residues = create_residue_changes(
        reference,
        changes.codon_index,
        changes.consequences,
        changes.consequence_index,
        changes.allele_index,
    )
    snv_mask, residue_mask = (
        item.flags & Flag.SPLICE_REGION > 0 for item in (changes, by_residues)
    )
    assert np.count_nonzero(snv_mask) > 5000
    assert residue_mask[snv_mask].all()
    # They differ only where another SNV of the codon gives the same residue.
    assert np.count_nonzero(residue_mask & ~snv_mask) < 0.05 * np.count_nonzero(snv_mask)
    assert np.array_equal(*(item.flags & Flag.UNIPROT_MISMATCH for item in (changes, by_residues)))


def test_mnv_within_a_codon_gives_one_change(annotate_lines):
    entry = get_mane_entry(annotate_lines("7 140753336 AC TT")[0])
    assert (entry["Amino_acids"], entry["Codons"], entry["Allele"]) == ("V/K", "GTg/AAg", "TT")


def test_mnv_across_codons_gets_the_maximum_residue_score(annotate_lines):
    # The codons of V600 and K601 are GTG AAA, on the reverse strand.
    records = annotate_lines("7 140753334 TCA CCT", V600E, "7 140753334 T C")
    mnv, v600e, k601e = map(get_mane_entry, records)
    assert (mnv["Protein_position"], mnv["UniProt_position"]) == ("600-601", "600-601")
    assert (mnv["Amino_acids"], mnv["Codons"]) == ("VK/EE", "gTGAaa/gAGGaa")
    assert mnv["HGVSp"].endswith(":p.Val600_Lys601delinsGluGlu")
    assert mnv["MisLens_score"] == max(v600e["MisLens_score"], k601e["MisLens_score"])
    assert "multi_residue" in mnv["MisLens_flags"]


def test_mnv_that_creates_a_stop_codon_is_not_missense(annotate_lines):
    assert annotate_lines("7 140753334 TCA ACT")[0].info == {}


def test_padded_substitution_in_an_indel_record_is_scored(annotate_lines):
    record = annotate_lines("7 140753335 CAC C,CTC")[0]
    assert record.info["MISLENS_SCORE"] == ".," + annotate_lines(V600E)[0].info["MISLENS_SCORE"]
    entry = get_mane_entry(record)
    assert (entry["Allele"], entry["ALLELE_NUM"]) == ("TC", "2")


@pytest.mark.parametrize(
    "other_alt", ["*", "<NON_REF>", "<*>", "<DEL>", "A]1:123]", ".A", "AGG", "."]
)
def test_non_substitution_alt_is_unscored_and_does_not_affect_other_alts(annotate_lines, other_alt):
    other_only, other_first, other_last, snv_only = annotate_lines(
        *(f"7 140753336 A {alt}" for alt in (other_alt, f"{other_alt},T", f"T,{other_alt}", "T"))
    )
    assert other_only.info == {}
    assert other_first.info["MISLENS_SCORE"] == ".," + snv_only.info["MISLENS_SCORE"]
    assert other_last.info["MISLENS_TOP"] == snv_only.info["MISLENS_TOP"] + ",."


def test_allele_fields_come_from_the_highest_scoring_transcript(annotate_lines):
    for record in annotate_lines(V600E, "12 25245350 C T"):
        assert len(record.entries) == 2
        top_entry = max(record.entries, key=lambda entry: float(entry["MisLens_score"]))
        for key in ("score", "SVM", "NN", "class", "ACMG", "top"):
            assert record.info[f"MISLENS_{key.upper()}"] == top_entry[f"MisLens_{key}"]


@pytest.mark.parametrize("contig", ["chr7", "Chr7", "NC_000007.14", "CM000669.2"])
def test_contig_aliases_and_lowercase_bases_are_accepted(annotate_lines, contig):
    assert annotate_lines(f"{contig} 140753336 a t") == annotate_lines(V600E)


@pytest.mark.parametrize("contig", ["M", "MT", "chrM", "chrMT", "NC_012920.1"])
def test_mitochondrial_records_need_no_assembly_and_get_no_acmg_level(annotate_lines, contig):
    record = annotate_lines(f"{contig} 11778 G A", meta="")[0]
    assert record.changes == ["340:R/H"]
    assert "MISLENS_ACMG" not in record.info


@pytest.mark.parametrize("meta", [GRCH37 + "\n##contig=<ID=chrM,length=16571>", GRCH37])
def test_hg19_chrm_is_flagged_and_never_scored(annotate_lines, meta):
    for record in annotate_lines("chrM 3461 G A", "chrM 8994 T G", "chrM 11779 G A", meta=meta):
        assert record.info == {"MISLENS_FLAGS": "hg19_chrM"}


@pytest.mark.parametrize(
    ("meta", "x_start", "y_start"), [(GRCH37, 595_400, 545_400), (GRCH38, 634_700, 634_700)]
)
def test_pseudoautosomal_genes_are_annotated_on_x_and_y(annotate_lines, meta, x_start, y_start):
    x_records, y_records = (
        annotate_lines(*(f"{contig} {start + offset} N A" for offset in range(30)), meta=meta)
        for contig, start in (("X", x_start), ("Y", y_start))
    )
    assert x_records == y_records
    assert {entry["SYMBOL"] for record in y_records for entry in record.entries} == {"SHOX"}


def test_mismatched_ref_is_translated_and_flagged(annotate_lines):
    record = annotate_lines("7 140753336 G T")[0]
    assert get_mane_entry(record)["Amino_acids"] == "A/E"
    assert "ref_mismatch" in record.flags


def test_record_in_a_gene_missing_from_the_reference_is_flagged(toy, annotate_lines):
    positions = (28000, 28001, 28100, 28101)
    records = annotate_lines(*(f"1 {position} N A" for position in positions), **toy.options)
    flags = [record.info.get("MISLENS_FLAGS") for record in records]
    assert flags == [None, "no_transcript", "no_transcript", None]


def test_long_run_of_unknown_bases_enumerates_a_bounded_number_of_translations(
    toy, annotate_lines, monkeypatch
):
    # The allele spans at most 21 codons of at most 64 translations each. Their Cartesian product
    # is exponential in the codon count, so the limit is checked during the enumeration.
    max_translation_count, translation_count = 21 * 64 + 512, 0

    class CountedTranslation(consequences.CodonTranslation):
        def __init__(self, *fields, **named_fields):
            nonlocal translation_count
            translation_count += 1
            assert translation_count <= max_translation_count

    monkeypatch.setattr(consequences, "CodonTranslation", CountedTranslation)
    consequences.compute_consequence.cache_clear()
    position = toy.genes[6].coding[30]
    record = annotate_lines(f"1 {position} {'N' * 60} {'C' * 60}", **toy.options)[0]
    assert {"ambiguous_codon", "multi_residue", "no_evidence"} <= record.flags
    assert 0 < translation_count <= max_translation_count


def test_titin_has_evidence_at_both_termini(annotate_lines):
    starts = (178_527_100, 178_802_200)
    records = annotate_lines(
        *(f"2 {start + offset} N A" for start in starts for offset in range(6))
    )
    entries = [
        entry for record in records for entry in record.entries if entry["MANE"] == "MANE_Select"
    ]
    positions = [int(entry["Protein_position"]) for entry in entries]
    assert min(positions) < 100
    assert max(positions) > 35_000
    assert not any("no_evidence" in entry["MisLens_flags"] for entry in entries)


def parse_bcsq_missense(bcsq):
    """Return {transcript ID: "position:ref/alt"} for the missense entries of a BCSQ value."""
    changes = {}
    for entry in bcsq.split(","):
        if "missense" in entry:
            consequence, _, transcript_id, _, _, amino_acid_change, *_ = entry.split("|")
            ref, alt = amino_acid_change.split(">")
            # bcftools csq translates a CTG start codon as leucine.
            if ref[:-1] != "1":
                assert "stop" not in consequence
                changes[transcript_id] = f"{ref[:-1]}:{ref[-1]}/{alt[-1]}"
    return changes


@skip_without_program("bcftools")
@pytest.mark.skipif(not CHR20_FASTA.exists(), reason="needs Debian's vt-examples")
def test_chromosome_20_snvs_match_bcftools_csq(reference, annotate_bytes, tmp_path):
    fasta, gff = tmp_path / "20.fa", tmp_path / "genes.gff3"
    fasta.write_bytes(gzip.decompress(CHR20_FASTA.read_bytes()))
    sequence = "".join(fasta.read_text().split("\n")[1:])
    write_gff(gff, reference, "GRCh37", genome.CHROMOSOMES.__getitem__)
    exons = reference.get_exons("GRCh37")
    exon_mask = exons.chromosome == genome.CHROMOSOMES.index("20")
    _, loci = expand_ranges(exons.start[exon_mask], exons.length[exon_mask])
    _, positions = genome.split_locus(np.unique(np.random.default_rng(0).choice(loci, 10_000)))
    lines = [
        f"20 {position} {ref} {alt}"
        for position, alt in itertools.product(positions.tolist(), "ACGT")
        if alt != (ref := sequence[position - 1])
    ]
    vcf = build_vcf(*lines, meta="##contig=<ID=20,length=63025520>")
    csq_output = run_bcftools("csq", "-l", "-f", fasta, "-g", gff, stdin=vcf)
    bcsq_values = run_bcftools("query", "-f", r"%BCSQ\n", stdin=csq_output).decode().splitlines()
    records = parse_records(annotate_bytes(vcf, fasta=fasta, transcripts="all"))
    # The GFF has the transcripts with a sequence. An isoform can have one's id without its version.
    transcript_index = reference.transcripts.get_transcript_index(exons.first_base[exon_mask] // 3)
    ids = {reference.transcripts.get_names(index).transcript for index in set(transcript_index)}
    for bcsq, record in zip(bcsq_values, records, strict=True):
        entries = [entry for entry in record.entries if entry["HGVSc"].partition(":")[0] in ids]
        actual = get_changes_by_transcript(record._replace(entries=entries))
        assert actual == parse_bcsq_missense(bcsq)
        assert "ambiguous_codon" not in record.flags
