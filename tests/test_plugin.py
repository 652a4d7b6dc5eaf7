"""Tests of the Perl plugin with the real mislens and a mock of VEP."""

import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pysam
import pytest
from support import (
    PLUGIN,
    build_vcf,
    compress_bgzf,
    get_score_fields,
    run_mislens,
    skip_without_program,
)

pytestmark = skip_without_program("perl")

MOCK_VEP_DIRECTORY = Path(__file__).parent / "mock_vep"
TIMEOUT_SECONDS = 60


def build_consequence(allele, residues, codons, strand, feature="ENST1", term="missense_variant"):
    """Build the mock's input for `allele`, which is "CHROM POS REF ALT"."""
    contig, position, ref, alt = allele.split()
    return {
        "variant": {"chr": contig, "start": int(position), "allele_string": f"{ref}/{alt}"},
        "alt": alt,
        "term": term,
        "fields": {"Feature": feature, "STRAND": strand, "Amino_acids": residues, "Codons": codons},
    }


V600E = build_consequence("7 140753336 A T", "V/E", "gTg/gAg", -1)


def start_mock_vep(
    *params, config=None, cache_config=None, fork_count=0, use_buffer=True, env=None
):
    """Start the mock with the plugin parameters `params`, and return its process."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    script = MOCK_VEP_DIRECTORY / "run_plugin.pl"
    command = ["perl", f"-I{MOCK_VEP_DIRECTORY}", f"-I{PLUGIN}", script]
    process = subprocess.Popen(command, text=True, env=env, **pipes)
    job = {
        "config": {"assembly": "GRCh38"} if config is None else config,
        "cache_config": cache_config or {},
        "params": params,
        "fork_count": fork_count,
        "use_buffer": use_buffer,
    }
    print(json.dumps(job), file=process.stdin, flush=True)
    return process


def run_plugin(consequences, *params, **options):
    """Return the plugin's fields for each consequence, asserting that the run succeeds."""
    process = start_mock_vep(*params, **options)
    stdout, stderr = process.communicate(json.dumps(consequences) + "\n", timeout=TIMEOUT_SECONDS)
    assert (process.returncode, stderr) == (0, "")
    return json.loads(stdout.splitlines()[1])


def get_startup_error(*params, **options):
    """Return stderr, asserting that the mock fails before it writes any output."""
    process = start_mock_vep(*params, **options)
    stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert (process.returncode, stdout) == (1, "")
    return stderr


@pytest.fixture(scope="module")
def toy_cases(toy, annotate_lines):
    """Return independently translated missense SNVs, and their fields from `annotate --fasta`."""
    rng, consequences, alleles = random.Random(0), [], []
    for gene in toy.genes:
        sequence = toy.genome[gene.contig]
        for cds_offset in rng.sample(range(3, len(gene.coding) - 3), 60):
            position = gene.coding[cds_offset]
            codon_positions = gene.coding[cds_offset - cds_offset % 3 :][:3]
            alt = rng.choice("ACGT")
            if change := toy.compute_missense_changes(gene.contig, {position: alt}).get(
                gene.transcript
            ):
                mutated = {locus: sequence[locus] for locus in codon_positions} | {position: alt}
                ref_codon = gene.bases(sequence, codon_positions)
                alt_codon = gene.bases(mutated, codon_positions)
                allele = f"{gene.contig} {position} {sequence[position]} {alt}"
                residues = change.partition(":")[2]
                alleles.append(allele)
                consequences.append(
                    build_consequence(
                        allele, residues, f"{ref_codon}/{alt_codon}", gene.strand, gene.transcript
                    )
                )
    records = annotate_lines(*alleles, meta="", transcripts="all", **toy.options_with_fasta)
    expected = [
        next(
            get_score_fields(entry)
            for entry in record.entries
            if entry["Feature"] == consequence["fields"]["Feature"]
        )
        for record, consequence in zip(records, consequences, strict=True)
    ]
    records_without_fasta = annotate_lines(*alleles, meta="", **toy.options)
    assert sum("ambiguous_codon" in record.flags for record in records_without_fasta) > 10
    return consequences, expected


@pytest.fixture(scope="module")
def toy_table(toy, tmp_path_factory):
    """Export the toy reference's scores, and return the table's path."""
    path = tmp_path_factory.mktemp("table") / "toy.tsv.gz"
    options = ["--reference", toy.options["reference"], "--assembly", "GRCh38", "--chr-prefix"]
    assert run_mislens("export", *options, "-o", path).returncode == 0
    return path


@pytest.mark.parametrize("fork_count", [0, 4])
@pytest.mark.parametrize("use_buffer", [True, False])
def test_server_fields_match_annotate_with_fasta(toy, toy_cases, fork_count, use_buffer):
    consequences, expected = toy_cases
    param = f"reference={toy.options['reference']}"
    assert run_plugin(consequences, param, fork_count=fork_count, use_buffer=use_buffer) == expected


@pytest.mark.parametrize("fork_count", [0, 4])
def test_table_fields_match_annotate_with_fasta(toy_table, toy_cases, fork_count):
    consequences, expected = toy_cases
    assert run_plugin(consequences, f"file={toy_table}", fork_count=fork_count) == expected


def test_match_requires_strand_frame_and_both_residues(annotate_lines):
    (record,) = annotate_lines("7 140753336 A T")
    fields = get_score_fields(record.entries[0])
    reverse_strand = build_consequence("7 140753336 T A", "V/E", "gTg/gAg", -1)
    reverse_strand["variant"]["strand"] = -1
    matching = [
        build_consequence("chr7 140753336 A T", "V/E", "gTg/gAg", -1, "NM_001354609.2"),
        build_consequence(
            "NC_000007.14 140753334 TCACT TCTCT", "TVK/TEK", "acAGTGAaa/acAGAGAaa", -1
        ),
        reverse_strand,
    ]
    mismatching = [
        build_consequence("7 140753336 A T", "V/E", "gTg/gAg", 1),
        build_consequence("7 140753336 A T", "V/E", "Tgg/Agg", -1),
        build_consequence("7 140753336 A T", "V/D", "gTt/gAt", -1),
        build_consequence("7 100 A T", "V/E", "gTg/gAg", -1),
        build_consequence("HSCHR6_MHC_COX 100 A T", "V/E", "gTg/gAg", -1),
    ]
    stop_gained = build_consequence("7 140753336 A T", "L/*", "tTg/tAg", -1, term="stop_gained")
    expected = [*[fields] * 3, *[{"MisLens_flags": "no_transcript"}] * 5, {}]
    assert run_plugin([*matching, *mismatching, stop_gained]) == expected


def test_multi_base_substitutions_match_annotate(annotate_lines):
    one_codon, two_codons = "7 140753336 AC TT", "7 140753334 TCA GCT"
    expected = [
        get_score_fields(record.entries[0]) for record in annotate_lines(one_codon, two_codons)
    ]
    consequences = [
        build_consequence(one_codon, "V/K", "GTg/AAg", -1),
        build_consequence(two_codons, "VK/EQ", "gTGAaa/gAGCaa", -1),
    ]
    assert run_plugin(consequences) == expected
    assert "multi_residue" in expected[1]["MisLens_flags"]


@pytest.mark.parametrize(
    ("alleles", "allele_number", "trimmed_alt", "snv", "residues", "codons"),
    [
        ("CAT C,GAT", 2, "G", "21 25891733 C G", "G/R", "Ggt/Cgt"),
        ("CAT CAG,GAT", 2, "G", "21 25891733 C G", "G/R", "Ggt/Cgt"),
        ("CAT CAG,GAT", 1, "G", "21 25891735 T G", "H/P", "cAt/cCt"),
    ],
)
def test_alt_that_minimal_left_trimmed_is_restored(
    alleles, allele_number, trimmed_alt, snv, residues, codons
):
    consequence = build_consequence(
        f"21 25891733 {alleles.replace(',', '/')}", residues, codons, -1
    )
    consequence |= {"alt": trimmed_alt, "allele_number": allele_number}
    fields, expected = run_plugin([consequence, build_consequence(snv, residues, codons, -1)])
    assert fields == expected
    assert "MisLens_score" in fields


def test_transcripts_that_read_one_codon_share_its_score(tmp_path):
    features = "ENST00000646891", "ENST00000644969.2", "NM_004333.6", "ENST00000288602", "ENST1"
    consequences = [
        build_consequence("7 140753336 A T", "V/E", "gTg/gAg", -1, feature) for feature in features
    ]
    (tmp_path / "transcripts.txt").write_text("ENST00000644969\n")
    expected = run_plugin([V600E]) * len(features)
    for params in ([], ["transcripts=all"], [f"transcripts={tmp_path}/transcripts.txt"]):
        assert run_plugin(consequences, *params) == expected


def test_known_parameter_replaces_the_embedded_variants(tmp_path):
    assert "same_variant:ClinVar:13961" in run_plugin([V600E])[0]["MisLens_known"]
    record = "7\t140753336\t77\tA\tC\t.\t.\tCLNSIG=Pathogenic;CLNREVSTAT=reviewed_by_expert_panel\n"
    (tmp_path / "known.vcf").write_bytes(build_vcf() + record.encode())
    (fields,) = run_plugin([V600E], f"known={tmp_path}/known.vcf")
    assert "same_residue:ClinVar:77" in fields["MisLens_known"]
    assert "13961" not in fields["MisLens_known"]


def write_table(path, rows, block_size=60_000):
    """Write and index a table with the columns of mislens 0.2.0. `rows` are separated by spaces."""
    lines = [
        *(f"##mislens_{item}" for item in ("assembly=GRCh38", "version=0.2.0", "model=m")),
        "#CHROM POS REF ALT SYMBOL Feature RefSeq STRAND Protein_position Amino_acids Codons "
        + " ".join(f"MisLens_{name}" for name in "score SVM NN SIFT class ACMG top flags".split()),
        *rows,
    ]
    text = "".join(line.replace(" ", "\t") + "\n" for line in lines)
    path.write_bytes(compress_bgzf(text.encode(), block_size))
    pysam.tabix_index(str(path), seq_col=0, start_col=1, end_col=1, force=True)
    return f"file={path}"


def test_unscored_row_matches_only_its_own_frame(tmp_path):
    rows = [
        "7 100 A T G ENST1 . 1 5 K/M aAg/aTg 0.5 . . . . . . .",
        "7 100 A T G ENST2 . 1 5 . Ann/Tnn . . . . . . . alternative_exon",
        "7 100 A T G ENST3 . 1 5 . nAn/nTn . . . . . . . alternative_exon",
    ]
    consequences = [
        build_consequence("7 100 A T", residues, codons, 1, feature)
        for residues, codons, feature in [
            ("K/M", "aAg/aTg", "ENST9"),
            ("K/M", "aAg/aTg", "ENST3"),
            ("I/F", "Att/Ttt", "ENST9"),
            ("K/N", "aaA/aaT", "ENST9"),
        ]
    ]
    assert run_plugin(consequences, write_table(tmp_path / "table.tsv.gz", rows)) == [
        {"MisLens_score": "0.5"},
        *[{"MisLens_flags": "alternative_exon"}] * 2,
        {"MisLens_flags": "no_transcript"},
    ]


@pytest.mark.parametrize("block_size", [31, 700, 60_000])
def test_table_lookup_is_independent_of_block_boundaries(tmp_path, block_size):
    rng = random.Random(block_size)
    candidates = [
        f"{contig} {position} A {alt}"
        for contig in ("1", "11", "2")
        for start in (1, 16_350, 100_000)
        for position in range(start, start + 70)
        for alt in "CT"
    ]
    scores = {allele: f"{rng.random():.4f}" for allele in candidates if rng.random() < 0.7}
    rows = [
        f"{allele} G T . 1 5 K/M aAg/aTg {score} . . . . . . ." for allele, score in scores.items()
    ]
    queries = [*candidates, "1 50000 A C", "2 900000 A C", "3 1 A C"]
    rng.shuffle(queries)
    results = run_plugin(
        [build_consequence(allele, "K/M", "aAg/aTg", 1) for allele in queries],
        write_table(tmp_path / "table.tsv.gz", rows, block_size),
    )
    assert [fields.get("MisLens_score") for fields in results] == list(map(scores.get, queries))


@pytest.mark.parametrize("indexed_row_count", [10, 3000])
def test_index_of_another_table_is_an_error(tmp_path, indexed_row_count):
    rows = [f"7 {index + 1} A T G T . 1 5 K/M aAg/aTg 0.5 . . . . . . ." for index in range(3000)]
    write_table(tmp_path / "other.tsv.gz", rows[:indexed_row_count])
    param = write_table(tmp_path / "table.tsv.gz", rows[:2000])
    (tmp_path / "other.tsv.gz.tbi").replace(tmp_path / "table.tsv.gz.tbi")
    assert "index is out of date" in get_startup_error(param)


def test_alleles_missing_from_table_are_flagged(toy_table):
    multi_base = build_consequence("7 140753336 AC TT", "V/K", "GTg/AAg", -1)
    results = run_plugin([multi_base, V600E], f"file={toy_table}")
    assert [fields["MisLens_flags"] for fields in results] == ["not_in_table", "no_transcript"]


def test_assembly_is_detected_from_cache_or_fasta(tmp_path):
    grch37_v600e = build_consequence("7 140453136 A T", "V/E", "gTg/gAg", -1)
    expected = run_plugin([V600E])
    cache_options = {"config": {"cache": 1}, "cache_config": {"assembly": "GRCh37"}}
    assert run_plugin([grch37_v600e], **cache_options) == expected
    fasta = tmp_path / "genome.fa"
    fasta.write_text(">7\nA\n")
    Path(f"{fasta}.fai").write_text("7\t159138663\t3\t60\t61\n")
    assert run_plugin([grch37_v600e], config={"fasta": str(fasta)}) == expected
    assert "for GRCh37" in get_startup_error(config={"fasta": str(fasta), "assembly": "GRCh38"})


@pytest.mark.parametrize(
    ("params", "options", "message"),
    [
        (["command=/nowhere/mislens"], {}, "can't run /nowhere/mislens"),
        (["model=nothing"], {}, "no such model"),
        (["scores.tsv.gz"], {}, "is not one of file="),
        (["known=/nowhere.vcf"], {}, "/nowhere.vcf"),
        (["transcripts=/nowhere.txt"], {}, "/nowhere.txt"),
        (["file=scores.tsv.gz", "transcripts=all"], {}, "can't be combined"),
        ([], {"config": {"assembly": "T2T-CHM13v2.0"}}, "VEP is on T2T"),
        ([], {"config": {"cache": 1}, "cache_config": {"assembly": "NCBI36"}}, "VEP is on NCBI36"),
        ([], {"config": {}}, "give it --assembly"),
        ([], {"config": {"species": "mus_musculus"}}, "human variants only"),
    ],
)
def test_invalid_configuration_fails_at_startup(params, options, message):
    assert message in get_startup_error(*params, **options)


def test_invalid_table_is_an_error(toy_table, toy_cases, tmp_path):
    assert "is for GRCh38" in get_startup_error(f"file={toy_table}", config={"assembly": "GRCh37"})
    damaged_table, data = tmp_path / "damaged.tsv.gz", toy_table.read_bytes()
    damaged_table.write_bytes(data[:-100])
    assert "index" in get_startup_error(f"file={damaged_table}")
    Path(f"{damaged_table}.tbi").write_bytes(Path(f"{toy_table}.tbi").read_bytes())
    assert "cut short" in get_startup_error(f"file={damaged_table}")
    midpoint = len(data) // 2
    damaged_table.write_bytes(data[:midpoint] + bytes(50) + data[midpoint + 50 :])
    consequences, _ = toy_cases
    process = start_mock_vep(f"file={damaged_table}")
    _, stderr = process.communicate(json.dumps(consequences) + "\n")
    assert process.returncode == 1
    assert "the file is corrupt" in stderr


def start_and_get_server_pid(tmp_path, **options):
    """Start the mock and wait for its header. Return its process and the mislens server's PID."""
    wrapper, temporary_directory = tmp_path / "wrapper", tmp_path / "tmp"
    wrapper.write_text(f'#!/bin/sh\necho $$ >> {tmp_path}/pid\nexec mislens "$@"\n')
    wrapper.chmod(0o755)
    temporary_directory.mkdir()
    environment = os.environ | {"TMPDIR": str(temporary_directory)}
    process = start_mock_vep(f"command={wrapper}", env=environment, **options)
    assert "MisLens_score" in process.stdout.readline()
    return process, int((tmp_path / "pid").read_text())


def test_workers_share_one_server(tmp_path):
    process, server_pid = start_and_get_server_pid(tmp_path, fork_count=3, use_buffer=False)
    stdout, _ = process.communicate((json.dumps([V600E] * 9) + "\n") * 3)
    assert stdout.count("PP3") == 27
    assert (tmp_path / "pid").read_text() == f"{server_pid}\n"


@pytest.mark.parametrize("options", [{}, {"fork_count": 2, "use_buffer": False}])
def test_killed_server_is_an_error(tmp_path, options):
    process, server_pid = start_and_get_server_pid(tmp_path, **options)
    os.kill(server_pid, signal.SIGKILL)
    stdout, stderr = process.communicate(json.dumps([V600E] * 4) + "\n", timeout=TIMEOUT_SECONDS)
    assert process.returncode
    assert not stdout
    assert "MisLens: error: mislens has stopped" in stderr


def test_killed_vep_leaves_no_server_or_temporary_file(tmp_path):
    process, server_pid = start_and_get_server_pid(tmp_path)
    process.kill()
    process.communicate(timeout=TIMEOUT_SECONDS)  # returns once the server has closed stderr too
    time.sleep(0.2)
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(server_pid)], capture_output=True).stdout
    assert state[:1] in (b"", b"Z")
    assert not list((tmp_path / "tmp").iterdir())
