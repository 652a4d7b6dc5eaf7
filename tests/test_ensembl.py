"""Tests that build a reference from a synthetic Ensembl release on a loopback HTTP server."""

import gzip
import os
import random
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest
from Bio.Seq import reverse_complement, translate
from support import compress_bgzf, run_mislens
from toy import spans

from mislens.arrays import expand_ranges
from mislens.biology import bases, genome
from mislens.features.evidence import Evidence
from mislens.mapping.mapper import Mapper
from mislens.reference import Reference, structure
from mislens.reference.transcript_properties import TranscriptFlag
from mislens.variants.substitutions import Substitutions

RELEASE_SPECIFIC_FIELDS = ("ENSP", "HGVSp", "HGVSc", "EXON", "Codons")


class SyntheticTranscript(NamedTuple):
    id: str
    gene_id: str
    symbol: str
    contig: str
    strand: int
    cds_positions: list  # 1-based, in 5' to 3' order, including the stop codon
    base_by_position: dict  # forward strand

    def format_snv(self, position):
        ref = self.base_by_position[position]
        return f"{self.contig} {position} {ref} {'G' if ref != 'G' else 'C'}"


def copy_transcript(reference, assembly, symbol):
    """Return the preferred transcript of a gene in `reference`."""
    transcripts = reference.transcripts
    index = transcripts.find_transcripts(symbol)[0]
    base_index = np.arange(*3 * transcripts.first_codon[index : index + 2])
    loci, strand = reference.get_exons(assembly).get_genomic_loci(base_index)
    base_masks = Mapper(reference, assembly).get_possible_bases(loci)
    letters = [bases.get_codon_letters(int(mask))[0][0] for mask in base_masks]
    chromosome, positions = genome.split_locus(loci)
    names = transcripts.get_names(index)
    return SyntheticTranscript(
        id=names.transcript.partition(".")[0],
        gene_id=names.gene.partition(".")[0],
        symbol=symbol,
        contig=genome.CHROMOSOMES[chromosome[0]],
        strand=int(strand[0]),
        cds_positions=positions.tolist(),
        base_by_position=dict(zip(positions.tolist(), letters, strict=True)),
    )


class SyntheticRelease:
    """The GTF and FASTA files of an Ensembl release."""

    def __init__(self, number, assembly):
        self.number, self.assembly = number, assembly
        self.gtf_lines, self.cdna_records, self.pep_records = ["#!genome-build synthetic\n"], [], []
        self.protein_by_id = {}
        self.rng = random.Random(0)

    def add_transcript(self, template, tags=(), stop_length=3, **overrides):
        """Add a transcript with UTRs and one non-coding exon. `stop_length` bases are not CDS."""
        transcript = template._replace(**overrides)
        cds, strand = transcript.cds_positions, transcript.strand
        utr5 = [cds[0] - strand * offset for offset in (*range(520, 500, -1), *range(7, 0, -1))]
        positions = [*utr5, *cds, *(cds[-1] + strand * offset for offset in range(1, 12))]
        cdna = "".join(
            transcript.base_by_position.setdefault(position, self.rng.choice("ACGT"))
            for position in positions
        )
        cdna = cdna if strand > 0 else reverse_complement(cdna)[::-1]
        cds_length = len(cds) - stop_length
        genetic_code = 2 if transcript.contig == "MT" else 1
        protein = "M" + translate(cdna[len(utr5) :][3 : cds_length // 3 * 3], genetic_code)
        self.protein_by_id[transcript.id] = protein

        protein_id, has_versions = transcript.id.replace("ENST", "ENSP"), self.number != 75

        def format_id(kind, value):
            return f' {kind}_id "{value}";' + f' {kind}_version "7";' * has_versions

        attributes = format_id("gene", transcript.gene_id) + format_id("transcript", transcript.id)
        attributes = attributes.lstrip() + f' gene_name "{transcript.symbol}";'
        attributes += "".join(f' tag "{tag}";' for tag in ("basic", *tags))
        spans_by_feature = {
            "transcript": [(min(positions), max(positions))],
            "exon": spans(positions),
            "CDS": spans(cds[:cds_length]),
            "stop_codon": spans(cds[cds_length:]),
            "UTR": spans(utr5),
        }
        self.gtf_lines += [
            f"{transcript.contig}\thavana\t{feature}\t{start}\t{end}\t.\t{'-+'[strand > 0]}\t.\t"
            f"{attributes}{format_id('protein', protein_id) if feature == 'CDS' else ''}\n"
            for feature, feature_spans in spans_by_feature.items()
            for start, end in feature_spans
        ]
        suffix, description = ".7" * has_versions, f"gene:{transcript.gene_id}"
        self.cdna_records.append(f">{transcript.id}{suffix} cdna {description}\n{cdna}\n")
        self.pep_records.append(f">{protein_id}{suffix} pep {description}\n{protein}\n")

    def write_files(self, root):
        if isinstance(self.number, str):
            self._write_dated_files(root)
            return
        prefix = f"Homo_sapiens.{self.assembly}"
        gtf_name = f"{prefix}.{self.number}{'.chr_patch_hapl_scaff' * (self.number > 81)}.gtf.gz"
        prefix += f".{self.number}" * (self.number == 75)
        for relative_path, lines in {
            f"gtf/homo_sapiens/{gtf_name}": self.gtf_lines,
            f"fasta/homo_sapiens/cdna/{prefix}.cdna.all.fa.gz": self.cdna_records,
            f"fasta/homo_sapiens/pep/{prefix}.pep.all.fa.gz": self.pep_records,
        }.items():
            path = root / f"pub/release-{self.number}" / relative_path
            path.parent.mkdir(parents=True)
            path.write_bytes(gzip.compress("".join(lines).encode()))

    def _write_dated_files(self, root):
        directory = root / f"GCA/000/001/405/29/ensembl/{self.number}/geneset"
        directory.mkdir(parents=True)
        for name, lines in {
            "genes-including_alt.gtf.gz": self.gtf_lines,
            "cdna.fa.bgz": self.cdna_records,
            "pep.fa.bgz": self.pep_records,
        }.items():
            (directory / name).write_bytes(compress_bgzf("".join(lines).encode(), 1000))


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    root = tmp_path_factory.mktemp("ftp")
    handler = partial(SimpleHTTPRequestHandler, directory=root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()

        def run_build(release_number, output):
            url = f"http://127.0.0.1:{httpd.server_port}"
            environment = os.environ | {"PYENSEMBL_CACHE_DIR": str(root)}
            options = ["--ensembl-release", release_number, "--ensembl-server", url, "-o", output]
            return run_mislens("reference", "build", *options, env=environment)

        yield SimpleNamespace(root=root, run_build=run_build)
        httpd.shutdown()


def add_tp53_isoforms(release, tp53):
    """Add ENST01 to ENST06, and return the positions of the novel exon of ENST02."""
    add_isoform, cds = partial(release.add_transcript, tp53), tp53.cds_positions
    add_isoform(["MANE_Select"] * (release.number != 75))
    add_isoform(id="ENST01", cds_positions=cds[:96] + cds[375:])  # skips exon 4
    novel_exon = list(range(cds[374] - 100, cds[374] - 130, -1))
    tp53.base_by_position.update(zip(novel_exon, "CTT" * 10, strict=True))
    add_isoform(id="ENST02", cds_positions=cds[:375] + novel_exon + cds[375:])
    add_isoform(["cds_start_NF"], id="ENST03", cds_positions=cds[300:])
    add_isoform(["cds_end_NF"], stop_length=0, id="ENST04", cds_positions=cds[:600])
    add_isoform(id="ENST05", contig="HG1320_PATCH")
    add_isoform(id="ENST06", base_by_position=tp53.base_by_position | {cds[214]: "C"})  # Arg72
    return novel_exon


def shift_second_exon(hbb):
    """Shift an exon and drop the last residue, so that only alignment matches that exon."""
    cds, base_by_position = hbb.cds_positions, hbb.base_by_position
    new_position = {position: position - 60 for position in cds[92:315]}
    shifted_bases = {new: base_by_position[old] for old, new in new_position.items()}
    return hbb._replace(
        cds_positions=[new_position.get(position, position) for position in cds[:-6] + cds[-3:]],
        base_by_position=base_by_position | shifted_bases,
    )


@pytest.fixture(
    scope="module", params=[(112, "GRCh38"), (75, "GRCh37")], ids=lambda param: param[1]
)
def build(request, reference, server, tmp_path_factory):
    """Serve a synthetic release, and build a reference from it on the embedded one."""
    number, assembly = request.param
    release = SyntheticRelease(number, assembly)
    tp53, hbb, shox, nd2 = (
        copy_transcript(reference, assembly, symbol) for symbol in ("TP53", "HBB", "SHOX", "MT-ND2")
    )
    novel_exon = add_tp53_isoforms(release, tp53)
    release.add_transcript(shift_second_exon(hbb))
    release.add_transcript(shox)
    if number != 75:
        release.add_transcript(shox, id="ENST07", gene_id="ENSG07", contig="Y")
    release.add_transcript(nd2, stop_length=0, cds_positions=nd2.cds_positions[:-2])
    incomplete = hbb._replace(
        id="ENST08",
        gene_id="ENSG08",
        symbol="PART",
        contig="2",
        cds_positions=hbb.cds_positions[:90],
    )
    release.add_transcript(incomplete, ["cds_end_NF"], stop_length=0)
    release.write_files(server.root)

    directory = tmp_path_factory.mktemp("build") / "reference"
    result = server.run_build(number, directory)
    assert result.returncode == 0, result.stderr
    assert [path.name for path in directory.parent.iterdir()] == ["reference"]
    return SimpleNamespace(
        reference=Reference(directory),
        assembly=assembly,
        options={"reference": directory, "assembly": assembly, "meta": ""},
        protein_by_id=release.protein_by_id,
        tp53=tp53,
        hbb=hbb,
        shox=shox,
        nd2=nd2,
        incomplete=incomplete,
        novel_exon=novel_exon,
    )


def get_preferred_names(reference, name):
    return reference.transcripts.get_names(reference.transcripts.find_transcripts(name)[0])


def read_evidence(reference, name, positions):
    """Return all stored evidence at 1-based protein positions, in comparable form."""
    proteins, transcripts = reference.proteins, reference.transcripts
    protein_index = transcripts.protein_index[transcripts.find_transcripts(name)[0]]
    site_index = proteins.start[protein_index] + np.array(positions) - 1
    residues = proteins.residues[site_index]
    evidence = Evidence(proteins, Substitutions(site_index, residues, residues))
    groups = evidence.mammals, evidence.primates, evidence.homologs, evidence.close_homologs
    return SimpleNamespace(
        columns=np.vstack([np.vstack(group) for group in groups]).tolist(),
        log_probabilities=evidence.log_probability.tolist(),
        structure=proteins.structure[site_index].tolist(),
        domains=[
            (row_index, proteins.domains[domain_index])
            for row_index, domain_index in zip(*proteins.find_domains(site_index), strict=True)
        ],
    )


def test_complete_chromosomal_transcripts_are_stored_with_all_bases(build):
    transcripts = build.reference.transcripts
    placed_index = np.flatnonzero(
        transcripts.has_flags(np.arange(transcripts.sequence_count), TranscriptFlag.PLACED)
    )
    protein_by_id = {
        transcripts.get_names(index).transcript.removesuffix(".7"): transcripts.get_sequence(index)
        for index in placed_index
    }
    assert protein_by_id == {
        transcript_id: protein
        for transcript_id, protein in build.protein_by_id.items()
        if transcript_id not in ("ENST03", "ENST04", "ENST05", "ENST08")
    }
    first_codon = transcripts.first_codon
    _, codon_index = expand_ranges(
        first_codon[placed_index], np.diff(first_codon)[placed_index] - 1
    )
    _, codons = transcripts.read_codons(transcripts.get_transcript_index(codon_index), codon_index)
    assert all(len("".join(bases.get_codon_letters(codon))) == 3 for codon in set(codons.tolist()))


def test_identical_protein_is_annotated_as_in_the_embedded_reference(build, annotate_lines):
    lines = [
        transcript.format_snv(position)
        for transcript in (build.tp53, build.shox, build.nd2)
        for position in transcript.cds_positions[4:-3:30]
    ]
    records = annotate_lines(*lines, **build.options)
    expected_records = annotate_lines(*lines, meta="", assembly=build.assembly)
    ignored_fields, compared_count = dict.fromkeys(RELEASE_SPECIFIC_FIELDS), 0
    for record, expected_record in zip(records, expected_records, strict=True):
        for expected in expected_record.entries:
            if expected["Feature"] not in build.protein_by_id:
                continue
            (actual,) = (
                entry for entry in record.entries if entry["Feature"] == expected["Feature"]
            )
            if "ambiguous" not in expected["MisLens_flags"]:
                assert actual | ignored_fields == expected | ignored_fields
                compared_count += 1
    assert compared_count > 80


def test_isoform_inherits_evidence_and_xrefs_of_shared_codons(build, reference, annotate_lines):
    expected_evidence = read_evidence(reference, "TP53", [*range(1, 33), *range(126, 394)])
    assert read_evidence(build.reference, "ENST01", range(1, 301)) == expected_evidence
    line = build.tp53.format_snv(build.tp53.cds_positions[523])
    (record,) = annotate_lines(line, transcripts="all", **build.options)
    assert len({entry["MisLens_score"] for entry in record.entries}) == 1
    positions = {
        entry["Feature"]: (entry["Protein_position"], entry["UniProt_position"])
        for entry in record.entries
    }
    assert (positions["ENST01"], positions["ENST02"]) == (("82", "175"), ("185", "175"))
    names = get_preferred_names(build.reference, "ENST01")
    expected = get_preferred_names(reference, "TP53")
    assert (names.family, names.hgnc, names.mane) == (expected.family, expected.hgnc, "")
    assert get_preferred_names(build.reference, "TP53").mane == "Select"


def test_unmatched_residues_are_scored_and_flagged(build, annotate_lines):
    (record,) = annotate_lines(build.tp53.format_snv(build.novel_exon[13]), **build.options)
    assert record.changes == ["130:E/A"]
    assert "no_evidence" in record.flags
    assert "MISLENS_SCORE" in record.info
    assert (record.top_entry["UniProt_position"], record.top_entry["MisLens_ACMG"]) == ("", "")


def test_shared_codon_with_a_different_residue_keeps_its_evidence(build, reference):
    assert build.protein_by_id["ENST06"][71] == "R"
    actual = read_evidence(build.reference, "ENST06", [71, 72, 73])
    expected = read_evidence(reference, "TP53", [71, 72, 73])
    assert (np.array(actual.columns) > 0).tolist() == (np.array(expected.columns) > 0).tolist()
    assert np.std(np.subtract(actual.log_probabilities, expected.log_probabilities)[:, 1]) < 0.6
    assert structure.NO_PROFILE not in actual.structure


def test_shifted_exon_is_matched_by_alignment(build, reference):
    expected = read_evidence(reference, "HBB", range(1, 147))
    assert read_evidence(build.reference, "HBB", range(1, 147)).columns == expected.columns


def test_gene_without_the_mane_protein_keeps_the_embedded_headline(build, annotate_lines):
    # The first exon of HBB is unchanged, but the release's protein lacks the last residue.
    lines = [build.hbb.format_snv(position) for position in build.hbb.cds_positions[3:90]]
    expected_records = annotate_lines(*lines, meta="", assembly=build.assembly)
    for record, expected in zip(
        annotate_lines(*lines, **build.options), expected_records, strict=True
    ):
        assert record.info | {"MISLENS": ""} == expected.info | {"MISLENS": ""}
        assert record.changes == expected.changes
    assert sum("MISLENS_SCORE" in record.info for record in expected_records) > 50
    assert get_preferred_names(build.reference, "HBB").mane == ""


def test_exon_numbers_include_the_noncoding_exon(build, annotate_lines):
    (record,) = annotate_lines(
        build.tp53.format_snv(build.tp53.cds_positions[523]), **build.options
    )
    assert record.entries[0]["EXON"] == "5/11"


def test_residue_that_differs_from_swiss_prot_is_flagged(build):
    transcripts = build.reference.transcripts
    for name, expected in (("ENST06", [False, True, False]), ("TP53", [False] * 3)):
        codon_index = transcripts.first_codon[transcripts.find_transcripts(name)[0]] + [70, 71, 72]
        assert transcripts.has_uniprot_mismatch(codon_index).tolist() == expected


def test_dated_release_is_built_from_bgzf_files(reference, server, tmp_path, annotate_lines):
    release, hbb = (
        SyntheticRelease("2026_04", "GRCh38"),
        copy_transcript(reference, "GRCh38", "HBB"),
    )
    release.add_transcript(hbb, ["MANE_Select"])
    release.write_files(server.root)
    result = server.run_build("2026_04", tmp_path / "reference")
    assert result.returncode == 0, result.stderr
    (record,) = annotate_lines("11 5227002 T A", reference=tmp_path / "reference")
    assert record.changes == ["7:E/V"]


def test_pseudoautosomal_gene_has_one_placement_on_y(build, annotate_lines):
    x_line = build.shox.format_snv(build.shox.cds_positions[400])
    _, x_position, ref, alt = x_line.split()
    y_position = int(x_position) - 50_000 * (build.assembly == "GRCh37")
    x_record, y_record = annotate_lines(x_line, f"Y {y_position} {ref} {alt}", **build.options)
    assert len(y_record.entries) == 1
    assert y_record.changes == x_record.changes
    assert y_record.info["MISLENS_SCORE"] == x_record.info["MISLENS_SCORE"]
    assert y_record.top_entry["UniProt_position"] == x_record.top_entry["UniProt_position"] == "134"


def test_gene_without_a_complete_transcript_is_flagged(build, annotate_lines):
    line = build.incomplete.format_snv(build.incomplete.cds_positions[19])
    (record,) = annotate_lines(line, **build.options)
    assert record.flags == {"no_transcript"}


@pytest.mark.parametrize(
    ("number", "message"), [(99, "HTTP status 404"), (54, "75 for GRCh37"), (999, "release 999")]
)
def test_unavailable_release_fails_without_output(server, tmp_path, number, message):
    result = server.run_build(number, tmp_path / "reference")
    assert (result.returncode, list(tmp_path.iterdir())) == (1, [])
    assert message in result.stderr.decode()
