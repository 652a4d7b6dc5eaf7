"""Test coordinate-only isoforms and missing genes against direct translation of the toy genome."""

import random
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import get_score_fields
from toy import Gene, Toy, format_gtf_lines, spans

from mislens.builder.pipeline import build_reference
from mislens.builder.sources import Sources, find_gene_files
from mislens.errors import InputError
from mislens.mapping.exon_alignment import UNALIGNED, align_by_unique_words
from mislens.mapping.transcript_selection import read_transcript_selection
from mislens.reference import Reference
from mislens.reference.name_index import NameTable

STOP_CODONS = {"TAA", "TAG", "TGA"}


def list_codons(gene):
    """Return the three positions of each codon."""
    return list(zip(*[iter(gene.coding)] * 3, strict=True))


def create_isoform(toy, gene, name, rng):
    """Skip up to 12 bases of `gene`, and continue in a novel exon until the first stop codon."""
    cut = rng.randrange(6, 150)
    novel_start = gene.coding[-1] + gene.strand * rng.randrange(20, 60)
    positions = [
        *gene.coding[:cut],
        *gene.coding[cut + rng.randrange(13) : rng.randrange(165, 183)],
        *range(novel_start, novel_start + gene.strand * 200, gene.strand),
    ]
    bases = gene.bases(toy.genome[gene.contig], positions)
    stops = [end for end in range(3, len(bases) + 1, 3) if bases[end - 3 : end] in STOP_CODONS]
    return gene._replace(name=name, coding=positions[: stops[0]]) if stops else None


def format_isoform_lines(isoform, gene_name, attributes="", phase=0):
    """Format an isoform under the ids of its gene. `phase` bases precede its first codon."""
    coding = isoform.utr_positions[len(isoform.utr_positions) - phase :] + isoform.coding
    utr_positions = [] if phase else isoform.utr_positions
    lines = format_gtf_lines(isoform._replace(coding=coding, utr_positions=utr_positions))
    return [
        line.replace(f"G{isoform.name}", f"G{gene_name}")
        .replace("\t.\tgene_id", f"\t{phase}\tgene_id")
        .replace("\n", attributes + "\n")
        for line in lines
    ]


def add_missing_gene(toy, name, start, rng):
    """Write a gene of 80 residues and two exons into the genome, without sequence records."""
    positions = [*range(start, start + 100), *range(start + 200, start + 343)]
    codons = sorted({"".join(rng.choices("ACGT", k=3)) for _ in range(500)} - STOP_CODONS)
    cds = "ATG" + "".join(rng.choices(codons, k=79)) + "TAA"
    for position, base in zip(positions, cds, strict=True):
        toy.genome["1"][position] = base
    return Gene(name, "1", 1, positions, [start - 1], None, frozenset())


@pytest.fixture(scope="module")
def model(tmp_path_factory, reference):
    """Build the toy reference with a GTF of isoforms, and with three missing genes."""
    toy, rng = Toy(tmp_path_factory.mktemp("isoforms")), random.Random(2)
    genes = [gene for gene in toy.genes[2:-1] if not gene.selenocysteine_index]
    isoforms, lines = [], []
    for gene in genes:
        for number in range(3):
            if isoform := create_isoform(toy, gene, f"{number + 1}{gene.name[1:]}", rng):
                isoforms.append(isoform)
                lines += format_isoform_lines(isoform, gene.name)
    # Two further transcripts of one gene have exons of their own.
    partial = add_missing_gene(toy, "PARTIAL", 25_000, rng)
    partial = partial._replace(coding=partial.coding[30:], utr_positions=partial.coding[:30])
    lines += format_isoform_lines(partial, genes[-1].name, ' tag "cds_start_NF";', phase=2)
    decay = add_missing_gene(toy, "DECAY", 25_500, rng)
    biotype = ' transcript_biotype "nonsense_mediated_decay";'
    lines += format_isoform_lines(decay, genes[-1].name, biotype)

    fitting, longer, unknown = (
        add_missing_gene(toy, name, start, rng)
        for name, start in (("FIT", 26_000), ("LONGER", 26_500), ("UNKNOWN", 27_000))
    )
    proteins = {gene.name: gene.translate(toy.genome["1"])[:-1] for gene in (fitting, longer)}
    proteins["LONGER"] = "MWWWWWWWWW" + proteins["LONGER"]
    toy.write_source_files()
    directory = toy.directory
    with (directory / "uncovered.GRCh38.bed").open("a") as bed:
        for gene in (fitting, longer, unknown):
            lines += format_gtf_lines(gene)
            bed.writelines(f"1\t{a - 1}\t{b}\tG{gene.name}\n" for a, b in spans(gene.coding))
    (directory / "ensembl1.GRCh38.gtf").write_text("".join(lines))
    (directory / "swissprot_human.fa").write_text(
        "".join(f">sp|Q{name}|X GN=G{name} PE=1\n{text}\n" for name, text in proteins.items())
    )
    output = directory / "reference"
    build_reference(find_gene_files(directory), output, Sources(directory), base=reference)
    options = {"reference": output, "assembly": "GRCh38"}
    return SimpleNamespace(
        toy=toy,
        isoforms=isoforms,
        reference=Reference(output),
        options=options,
        fasta_options=options | {"fasta": directory / "genome.fa"},
        **{gene.name.lower(): gene for gene in (partial, decay, fitting, longer, unknown)},
    )


def list_snvs(toy, genes):
    """Return a sorted (contig, position, alt) for each coding position of `genes`."""
    loci = sorted({(gene.contig, position) for gene in genes for position in gene.coding})
    rng = random.Random(3)
    return [
        (contig, position, rng.choice(sorted(set("ACGT") - {toy.get_ref_bases(contig, position)})))
        for contig, position in loci
    ]


def format_snvs(toy, snvs):
    return [
        f"{contig} {position} {toy.get_ref_bases(contig, position)} {alt}"
        for contig, position, alt in snvs
    ]


def get_missense_entries(record):
    return {
        entry["Feature"]: entry for entry in record.entries if "missense" in entry["Consequence"]
    }


def format_change(entry):
    return f"{entry['Protein_position']}:{entry['Amino_acids']}"


@pytest.fixture(scope="module")
def calls(model, annotate_lines):
    """Annotate an SNV at each coding position of the isoforms, with the FASTA and every entry."""
    snvs = list_snvs(model.toy, model.isoforms)
    lines = format_snvs(model.toy, snvs)
    genes = [*model.toy.genes, *model.isoforms]
    return SimpleNamespace(
        snvs=snvs,
        lines=lines,
        gene_by_id={gene.transcript: gene for gene in genes},
        expected=[
            model.toy.compute_missense_changes(contig, {position: alt}, genes)
            for contig, position, alt in snvs
        ],
        records=annotate_lines(*lines, transcripts="all", **model.fasta_options),
    )


def test_every_entry_matches_direct_translation(calls):
    for expected, record in zip(calls.expected, calls.records, strict=True):
        entries = get_missense_entries(record)
        assert {name: format_change(entry) for name, entry in entries.items()} == expected


def test_transcripts_that_read_one_codon_share_its_score(model, calls):
    sequence_codons = {codon for gene in model.toy.genes for codon in list_codons(gene)[1:-1]}
    shared_count = alternative_count = 0
    for record in calls.records:
        scores_by_codon = defaultdict(list)
        for name, entry in get_missense_entries(record).items():
            codon = list_codons(calls.gene_by_id[name])[int(entry["Protein_position"]) - 1]
            scores_by_codon[codon].append(get_score_fields(entry))
        for codon, scores in scores_by_codon.items():
            assert scores == [scores[0]] * len(scores)
            if codon in sequence_codons:
                assert "MisLens_score" in scores[0]
                shared_count += len(scores) > 1
            else:
                assert scores[0] == {"MisLens_flags": "alternative_exon"}
                alternative_count += 1
    assert min(shared_count, alternative_count) > 300


def test_exon_numbers_and_hgvsc_count_noncoding_exons(model, calls):
    for (contig, position, alt), record in zip(calls.snvs, calls.records, strict=True):
        for name, entry in get_missense_entries(record).items():
            gene = calls.gene_by_id[name]
            exons = spans(gene.utr_positions + gene.coding)[:: gene.strand]
            (number,) = (n for n, (a, b) in enumerate(exons, 1) if a <= position <= b)
            assert entry["EXON"] == f"{number}/{len(exons)}"
            bases = (model.toy.genome[contig], {position: alt})
            change = ">".join(gene.bases(sequence, [position]) for sequence in bases)
            assert entry["HGVSc"] == f"{name}.1:c.{gene.coding.index(position) + 1}{change}"


def test_default_entries_are_the_leading_ones_of_all(model, calls, annotate_lines):
    records = annotate_lines(*calls.lines, **model.fasta_options)
    for record, full in zip(records, calls.records, strict=True):
        assert record.entries[:1] == full.entries[:1]
        assert len(record.entries) <= 2
        assert record.info | {"MISLENS": ""} == full.info | {"MISLENS": ""}


def test_without_fasta_every_possible_missense_has_a_score_or_a_flag(model, calls, annotate_lines):
    records = annotate_lines(*calls.lines, transcripts="all", **model.options)
    unknown_count = 0
    for expected, record in zip(calls.expected, records, strict=True):
        entries = {entry["Feature"]: entry for entry in record.entries}
        assert "MISLENS_SCORE" in record.info or record.flags or not expected
        for name, change in expected.items():
            position, amino_acids = change.split(":")
            assert entries[name]["Protein_position"] == position
            if entries[name]["Amino_acids"]:
                assert amino_acids in entries[name]["Amino_acids"].split("&")
            else:
                assert entries[name]["Consequence"] == "coding_sequence_variant"
                unknown_count += 1
    assert unknown_count > 100


def test_synonymous_change_in_an_alternative_exon_is_flagged_only_without_fasta(
    model, calls, annotate_lines
):
    sequence_loci = {
        (gene.contig, position) for gene in model.toy.genes for position in gene.coding
    }
    lines = [
        line
        for line, snv, record in zip(calls.lines, calls.snvs, calls.records, strict=True)
        if snv[:2] not in sequence_loci and not record.info
    ]
    records = annotate_lines(*lines, **model.options)
    flagged = [record for record in records if record.flags == {"alternative_exon"}]
    assert len(flagged) > 0.9 * len(lines) > 20
    assert all(record.entries[0]["SYMBOL"].startswith("G0") for record in flagged)


@given(st.integers(0, 2**32))
def test_entries_do_not_depend_on_the_other_records(model, calls, annotate_lines, seed):
    rows = sorted(random.Random(seed).sample(range(len(calls.lines)), 20))
    lines = [calls.lines[row] for row in rows]
    records = annotate_lines(*lines, transcripts="all", **model.fasta_options)
    assert records == [calls.records[row] for row in rows]


@given(st.integers(0, 2**32))
def test_mnvs_in_isoforms_match_direct_translation(model, calls, annotate_lines, seed):
    rng, toy, alleles = random.Random(seed), model.toy, []
    for isoform in rng.choices(model.isoforms, k=30):
        position = rng.choice(isoform.coding) - rng.randrange(3)
        ref = toy.get_ref_bases(isoform.contig, position, rng.randint(2, 7))
        alt = "".join(rng.choice("ACGT") if rng.random() < 0.4 else base for base in ref)
        alleles.append((isoform.contig, position, ref, alt))
    lines = [" ".join(map(str, allele)) for allele in alleles]
    records = annotate_lines(*lines, transcripts="all", **model.fasta_options)
    for (contig, position, _, alt), record in zip(alleles, records, strict=True):
        genes = calls.gene_by_id.values()
        expected = toy.compute_missense_changes(contig, dict(enumerate(alt, position)), genes)
        entries = get_missense_entries(record)
        assert {name: format_change(entry) for name, entry in entries.items()} == expected


def test_listed_isoform_leads_without_changing_the_score(model, calls, annotate_lines, tmp_path):
    isoform = model.isoforms[-1]
    path = tmp_path / "panel.tsv"
    path.write_text(f"Our panel\ngene\ttranscript\nG\t{isoform.transcript.lower()}.5\n")
    rows = [row for row, expected in enumerate(calls.expected) if isoform.transcript in expected]
    lines = [calls.lines[row] for row in rows]
    records = annotate_lines(*lines, transcripts=path, **model.fasta_options)
    assert rows
    for row, record in zip(rows, records, strict=True):
        assert record.entries[0] == get_missense_entries(calls.records[row])[isoform.transcript]
        assert record.info.get("MISLENS_SCORE") == calls.records[row].info.get("MISLENS_SCORE")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no line has an Ensembl or RefSeq transcript id"),
        ("ENST00000000005\nNM_000001.1\n", "line 2: the reference has no transcript NM_000001.1"),
        ("ENST00000000005\nG00000000005\n", "line 2: expected an Ensembl or RefSeq transcript id"),
    ],
)
def test_invalid_transcript_list_is_rejected(model, tmp_path, text, message):
    path = tmp_path / "panel.txt"
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        read_transcript_selection(path, model.reference.transcripts)


def test_pseudoautosomal_isoforms_are_annotated_on_y(model, calls, annotate_lines):
    x_lines = [line for line in calls.lines if line.startswith("X ")]
    x_records, y_records = (
        annotate_lines(*(contig + line[1:] for line in x_lines), transcripts="all", **model.options)
        for contig in "XY"
    )
    assert y_records == x_records
    assert any("alternative_exon" in record.flags for record in y_records)


def test_isoform_names_resolve_to_loci_and_shared_residues(model):
    reference, transcripts = model.reference, model.reference.transcripts
    for isoform in model.isoforms:
        (index,) = transcripts.find_isoforms(isoform.transcript)
        assert transcripts.find_isoforms(f"ENSP{isoform.name}.1") == [index]
        assert index in transcripts.find_isoforms(f"G0{isoform.name[1:]}")
        assert reference.list_assemblies(index) == ["GRCh38"]
        base_index = 3 * transcripts.first_codon[index] + np.arange(len(isoform.coding))
        loci, strand = reference.get_genomic_loci("GRCh38", base_index)
        assert (loci % 2**32).tolist() == isoform.coding
        assert set(strand) == {isoform.strand}
        protein = isoform.translate(model.toy.genome[isoform.contig])[:-1]
        pairs = list(zip(transcripts.get_sequence(index), protein, strict=True))
        assert all(actual in ("X", expected) for actual, expected in pairs)
        assert pairs[1][0] != "X"


def annotate_gene(model, gene, annotate_lines, options):
    """Return (expected "position:ref/alt", record) for SNVs that are missense in `gene`."""
    snvs = list_snvs(model.toy, [gene])
    records = annotate_lines(*format_snvs(model.toy, snvs), **options)
    expected = (model.toy.compute_missense_changes("1", {at: alt}, [gene]) for _, at, alt in snvs)
    pairs = zip(expected, records, strict=True)
    results = [(changes[gene.transcript], record) for changes, record in pairs if changes]
    assert len(results) > 100
    return results


def test_incomplete_isoform_is_read_in_frame_and_has_no_hgvs_names(model, annotate_lines):
    for change, record in annotate_gene(model, model.partial, annotate_lines, model.fasta_options):
        assert (record.changes, record.flags) == ([change], {"alternative_exon"})
        assert record.entries[0]["HGVSp"] == record.entries[0]["HGVSc"] == ""
    assert model.reference.transcripts.find_isoforms(model.partial.transcript) == []


def test_exon_of_a_decay_transcript_is_not_flagged(model, annotate_lines):
    results = annotate_gene(model, model.decay, annotate_lines, model.fasta_options)
    assert not any(record.info for _, record in results)


def test_missing_gene_is_mapped_where_its_cds_fits_the_protein(model, annotate_lines):
    for change, record in annotate_gene(model, model.fit, annotate_lines, model.fasta_options):
        (entry,) = record.entries
        assert (format_change(entry), entry["Feature"]) == (change, model.fit.transcript)
        assert (entry["SWISSPROT"], entry["UniProt_position"]) == ("QFIT", change.split(":")[0])
        assert entry["MisLens_score"]


def test_missing_gene_is_aligned_to_a_longer_protein_with_fasta(model, annotate_lines):
    for change, record in annotate_gene(model, model.longer, annotate_lines, model.fasta_options):
        position, amino_acids = change.split(":")
        (entry,) = record.entries
        assert format_change(entry) == f"{int(position) + 10}:{amino_acids}"
        assert (entry["Feature"], entry["HGVSc"]) == ("QLONGER", "")
        assert entry["MisLens_score"]


@pytest.mark.parametrize(("name", "has_fasta"), [("longer", False), ("unknown", True)])
def test_unplaced_gene_is_flagged_with_its_symbol(model, annotate_lines, name, has_fasta):
    options = model.fasta_options if has_fasta else model.options
    for change, record in annotate_gene(model, getattr(model, name), annotate_lines, options):
        (entry,) = record.entries
        assert (entry["SYMBOL"], record.flags) == (f"G{name.upper()}", {"no_transcript"})
        assert entry["Amino_acids"] == change.split(":")[1] * has_fasta


@given(st.lists(st.text("aAbB1:-", max_size=12), min_size=1, max_size=40), st.integers(0, 99))
def test_name_table_finds_each_name_in_any_case_and_version(names, version):
    text = "name\tversioned\n" + "".join(f"{name}\t{name}x.{version}\n" for name in names)
    table = NameTable(memoryview(text.encode()))
    for row, name in enumerate(names):
        assert table.get_row(row) == [name, f"{name}x.{version}"]
        assert row in table.find_candidate_rows(f"{name}X.7")
        assert (row in table.find_candidate_rows(name.swapcase())) == bool(name)
    assert table.find_candidate_rows("name") == []


def test_gtf_with_a_repeated_transcript_is_rejected(tmp_path):
    Toy(tmp_path)
    gtf = tmp_path / "GRCh38.gtf"
    gtf.write_text(gtf.read_text() * 2)
    with pytest.raises(InputError, match=r"GRCh38\.gtf.*chromosome 1.*repeated"):
        build_reference(find_gene_files(tmp_path), tmp_path / "reference")
    assert not (tmp_path / "reference").exists()


def test_repeats_and_differing_residues_stay_unaligned():
    rng = random.Random(4)
    first, repeat, last = ("".join(rng.choices("ACDEFGHIK", k=40)) for _ in range(3))
    target = first + repeat * 3 + "L" + last
    aligned = align_by_unique_words(first + repeat * 2 + "W" + last, target).tolist()
    assert aligned[:40] == list(range(40))
    assert set(aligned[55:121]) == {UNALIGNED}
    assert aligned[121:] == list(range(161, 201))
