"""Compare phasing with a brute-force oracle and with `bcftools csq`, on seeded random genotypes.

Each scenario is a few records in two adjacent codons of a toy gene. The oracle permutes the
haplotypes of every phase set, applies the alleles to the genome and translates with Biopython.
"""

import random
import re
from contextlib import ExitStack
from itertools import combinations, permutations, product
from typing import NamedTuple

import pytest
from Bio.Seq import Seq
from support import build_vcf, compress_bgzf, parse_records, run_bcftools, skip_without_program
from toy import spans

from mislens.annotation.carriers import CarrierFinder
from mislens.formatting.fields import INFO_SCHEMA
from mislens.parallel import WorkerPool
from mislens.reference import Reference
from mislens.vcf.reader import open_vcf

SAMPLE_COUNT = 2
FORMAT_KEYS = "GT:PS:PSL:PGT:PID"
INSERTION = {}  # an allele's {position: base} if it inserts a base inside a codon


class Site(NamedTuple):
    position: int
    ref: str
    alts: list
    edits: list  # {position: base} or INSERTION, for each ALT


class SampleCall(NamedTuple):
    alleles: tuple  # by true haplotype; None if missing
    phase_set: object  # equal for the calls whose haplotype order is known relative to each other
    text: str


class Scenario(NamedTuple):
    gene: object
    sites: list
    calls: list  # shape (sample, site)


def create_sites(rng, toy, codon_positions):
    """Create SNVs, two-base substitutions and insertions at `codon_positions`, which are sorted."""
    sites, positions = [], sorted(rng.sample(codon_positions, rng.randint(2, 4)))
    for position in positions:
        is_inside_codon = codon_positions.index(position) % 3 < 2
        # Alleles overlap only inside a codon: an overlap in another codon is not used for phasing.
        is_extensible = position + 1 in codon_positions and (
            is_inside_codon or position + 1 not in positions
        )
        ref = toy.get_ref_bases("1", position, 1 + (is_extensible and rng.random() < 0.2))
        candidates = map("".join, product(*("ACGT".replace(base, "") for base in ref)))
        alts = rng.sample(list(candidates), rng.choice([1, 1, 2]))
        edits = [dict(enumerate(alt, position)) for alt in alts]
        if len(ref) == 1 and is_inside_codon and rng.random() < 0.1:
            alts[-1], edits[-1] = ref + "T", INSERTION
        sites.append(Site(position, ref, alts, edits))
    return sites


def list_edits(sites, haplotype):
    return [site.edits[allele - 1] for site, allele in zip(sites, haplotype, strict=True) if allele]


def has_overlap(sites, haplotype):
    edits = list_edits(sites, haplotype)
    return any(
        first[position] != second[position]
        for first, second in combinations(edits, 2)
        for position in first.keys() & second.keys()
    )


def create_calls(rng, sites, ploidy, notations, missing_rate):
    """Draw one sample's haplotypes, and write them with the phase information of `notations`."""
    haplotypes = []
    while len(haplotypes) < ploidy:
        haplotype = [rng.randint(1, len(site.alts)) * (rng.random() < 0.6) for site in sites]
        if not has_overlap(sites, haplotype):
            haplotypes.append(haplotype)
    orders = {notation: rng.sample(range(ploidy), ploidy) for notation in notations}
    calls = []
    for site_index, alleles in enumerate(zip(*haplotypes, strict=True)):
        alleles = tuple(None if rng.random() < missing_rate else allele for allele in alleles)
        notation = rng.choice(notations)
        key, _, name = notation.partition("=")
        order = orders[notation] if key in ("PS", "PGT") else rng.sample(range(ploidy), ploidy)
        texts = ["." if alleles[index] is None else str(alleles[index]) for index in order]
        if key == "PS":
            text = f"{rng.choice(['', '|']) * bool(missing_rate)}{'|'.join(texts)}:{name}"
        elif key == "PSL":
            text = f"{'|'.join(texts)}:.:{','.join(f'{name}{index}' for index in order)}"
        elif key == "PGT" and sorted(map(bool, alleles)) == [False, True]:
            pgt = "|".join(str(int(bool(alleles[index]))) for index in order)
            text = f"{'/'.join(sorted(texts))}:.:.:{pgt}:{name}"
        else:
            text, notation = "/".join(texts), site_index
        calls.append(SampleCall(alleles, notation, text))
    return calls


def create_scenarios(seed, toy, draw_calls):
    rng = random.Random(seed)
    for gene in toy.genes[5:23]:
        for start in range(6, len(gene.coding) - 12, 18) if not gene.selenocysteine_index else ():
            sites = create_sites(rng, toy, sorted(gene.coding[start : start + 6]))
            yield Scenario(gene, sites, draw_calls(rng, sites))


def draw_mixed_calls(rng, sites):
    all_notations = ["unphased", "PS=.", "PS=1", "PS=2", "PSL=a", "PSL=b", "PGT=x", "PGT=y"]
    return [
        create_calls(rng, sites, ploidy, rng.sample(all_notations, rng.choice([1, 1, 2])), 0.05)
        for ploidy in rng.choices([1, 2, 2, 2, 2, 3], k=SAMPLE_COUNT)
    ]


def list_phasings(sites, calls):
    """List the haplotypes, as tuples of alleles, of every phasing that fits one sample's calls."""
    phase_sets, ploidy = list({call.phase_set for call in calls}), len(calls[0].alleles)
    phasings = []
    for orders in product(permutations(range(ploidy)), repeat=len(phase_sets)):
        haplotypes = [
            tuple(call.alleles[orders[phase_sets.index(call.phase_set)][index]] for call in calls)
            for index in range(ploidy)
        ]
        if not any(has_overlap(sites, haplotype) for haplotype in haplotypes):
            phasings.append(haplotypes)
    return phasings


def compute_codons(toy, scenario, edit, haplotype):
    """Return the bases of `haplotype` in the codons that `edit` changes; "" after an insertion."""
    gene, sites, _ = scenario
    codon_indexes = sorted(gene.coding.index(position) // 3 for position in edit)
    positions = gene.coding[3 * codon_indexes[0] : 3 * codon_indexes[-1] + 3]
    sequence = {position: toy.genome["1"][position] for position in positions} | edit
    for site, allele in zip(sites, haplotype, strict=True):
        if allele and site.edits[allele - 1] is INSERTION and site.position in positions:
            return ""
        sequence |= site.edits[allele - 1] if allele else {}
    return gene.bases(sequence, positions)


def build_scenario_vcf(scenarios, keys):
    rows = [
        (site.position, site.ref, ",".join(site.alts), *(call.text for call in calls))
        for scenario in scenarios
        for site, *calls in zip(scenario.sites, *scenario.calls, strict=True)
    ]
    meta = '##contig=<ID=1>\n##FORMAT=<ID=PS,Number=1,Type=Integer,Description="Phase set">'
    lines = [" ".join(["1", *map(str, row)]) for row in sorted(rows)]
    return build_vcf(*lines, meta=meta, keys=keys), sorted(row[0] for row in rows)


def list_possible_codons(toy, scenario, site_index, alt_number):
    """Return the codons of the haplotypes with one ALT, with shape (sample, phasing, haplotype)."""
    edit = scenario.sites[site_index].edits[alt_number - 1]
    return [
        [
            [
                compute_codons(toy, scenario, edit, haplotype)
                for haplotype in phasing
                if haplotype[site_index] == alt_number
            ]
            for phasing in list_phasings(scenario.sites, calls)
        ]
        for calls in scenario.calls
    ]


def check_allele(entries, single, codons_by_sample):
    """Check one ALT's entries against the oracle, and return the kind of case."""
    possible = {codons for sample in codons_by_sample for phasing in sample for codons in phasing}
    certain = set().union(*(set.intersection(*map(set, sample)) for sample in codons_by_sample))
    joint_entries = [entry for entry in entries if "joint_change" in entry["MisLens_flags"]]
    is_replaced = bool(possible) and single not in possible
    if is_replaced:
        assert entries == joint_entries != []
    for entry in joint_entries:
        assert ("same_codon" in entry["MisLens_flags"]) != is_replaced
    for entry in entries:
        if entry not in joint_entries:
            assert entry["Codons"].upper().partition("/")[2] == single
            assert "same_codon" in entry["MisLens_flags"] or possible <= {single}
    shown = {entry["Codons"].upper().partition("/")[2] for entry in joint_entries}
    assert shown >= certain - {single}
    for entry in joint_entries:
        residues = entry["Amino_acids"].rpartition("/")[2]
        if entry["MisLens_score"] and "ambiguous_codon" not in entry["MisLens_flags"]:
            assert any(
                all(
                    residues in [Seq(codons).translate() for codons in phasing]
                    for phasing in sample
                )
                for sample in codons_by_sample
            )
        assert residues or ("" in possible and not entry["MisLens_score"])
    return "replaced" if is_replaced else "both" if joint_entries else "single"


@pytest.mark.parametrize("seed", range(4))
def test_entries_match_the_brute_force_oracle(toy, annotate_bytes, single_block_batches, seed):
    scenarios = list(create_scenarios(seed, toy, draw_mixed_calls))
    vcf, positions = build_scenario_vcf(scenarios, FORMAT_KEYS)
    output = annotate_bytes(compress_bgzf(vcf, 1500), **toy.options_with_fasta)
    records, kinds = parse_records(output), []
    for scenario in scenarios:
        for site_index, site in enumerate(scenario.sites):
            record = records[positions.index(site.position)]
            for alt_number, edit in enumerate(site.edits, 1):
                entries = [item for item in record.entries if item["ALLELE_NUM"] == str(alt_number)]
                if edit is INSERTION:
                    assert not entries
                    continue
                single = compute_codons(toy, scenario, edit, [0] * len(scenario.sites))
                codons = list_possible_codons(toy, scenario, site_index, alt_number)
                kinds.append(check_allele(entries, single, codons))
    assert min(map(kinds.count, ("replaced", "both", "single"))) > 30


def draw_phased_calls(rng, sites):
    return [create_calls(rng, sites, 2, ["PS=1"], 0) for _ in range(SAMPLE_COUNT)]


def test_carrier_finder_counts_the_haplotypes_of_each_sample(toy, annotate_bytes, tmp_path):
    scenarios = list(create_scenarios(0, toy, draw_phased_calls))
    vcf, positions = build_scenario_vcf(scenarios, "GT:PS")
    output = annotate_bytes(vcf, **toy.options_with_fasta)
    (tmp_path / "out.vcf").write_bytes(output)
    finder = CarrierFinder(Reference(toy.options["reference"]), "GRCh38")
    with WorkerPool(1) as workers, ExitStack() as stack:
        reader = open_vcf(str(tmp_path / "out.vcf"), None, True, INFO_SCHEMA, workers, stack)
        for batch in reader.batches:
            finder.add_batch(batch, batch.scan_sites())
    records, entry_count = parse_records(output), 0
    for scenario in scenarios:
        for site_index, site in enumerate(scenario.sites):
            record_index = positions.index(site.position)
            for entry in records[record_index].entries:
                if not re.search("same_codon|joint_change", entry["MisLens_flags"]):
                    continue
                alt_number, codons = int(entry["ALLELE_NUM"]), entry["Codons"]
                codons_by_sample = list_possible_codons(toy, scenario, site_index, alt_number)
                expected = {
                    sample_index: count
                    for sample_index, phasings in enumerate(codons_by_sample)
                    if (count := phasings[0].count(codons.upper().partition("/")[2]))
                }
                is_joint = "joint_change" in entry["MisLens_flags"]
                query = record_index, alt_number, entry["Feature"], codons, is_joint
                assert finder.find_samples(*query) == expected
                entry_count += 1
    assert entry_count > 200


def write_gff(toy, path):
    with path.open("w") as file:
        for gene in toy.genes[5:23]:
            extent, strand = (min(gene.coding), max(gene.coding)), "+-"[gene.strand < 0]
            biotype, parent = "biotype=protein_coding", f"Parent=transcript:{gene.transcript}"
            features = [
                ("gene", extent, ".", f"ID=gene:G{gene.name};Name=G;{biotype}"),
                (
                    "mRNA",
                    extent,
                    ".",
                    f"ID=transcript:{gene.transcript};Parent=gene:G{gene.name};{biotype}",
                ),
            ]
            for span in spans(gene.coding):
                phase = -min(map(gene.coding.index, span)) % 3
                features += [("exon", span, ".", parent), ("CDS", span, phase, parent)]
            for kind, (start, end), phase, attributes in features:
                print(1, ".", kind, start, end, ".", strand, phase, attributes, sep="\t", file=file)


@skip_without_program("bcftools")
def test_phased_snvs_match_bcftools_csq(toy, annotate_bytes, tmp_path):
    rng, lines = random.Random(0), {}
    for gene in toy.genes[5:23]:
        for start in range(6, len(gene.coding) - 6, 12) if not gene.selenocysteine_index else ():
            for position in rng.sample(gene.coding[start : start + 3], rng.choice([2, 3])):
                ref = toy.get_ref_bases("1", position)
                alt, gt = rng.choice("ACGT".replace(ref, "")), rng.choice(["0|1", "1|0", "1|1"])
                lines[position] = f"1 {position} {ref} {alt} {gt}"
    vcf = build_vcf(*map(lines.get, sorted(lines)), meta="##contig=<ID=1>")
    write_gff(toy, tmp_path / "toy.gff")
    csq_options = "-f", toy.options_with_fasta["fasta"], "-g", tmp_path / "toy.gff"
    csq_output = run_bcftools("csq", *csq_options, stdin=vcf).decode()
    csq_changes = re.findall(
        r"(ENST\d+)\|protein_coding\|[+-]\|(\d+)([A-Z])>\d+([A-Z])\|", csq_output
    )
    changes = {
        (
            entry["Feature"].partition(".")[0],
            entry["Protein_position"],
            *entry["Amino_acids"].split("/"),
        )
        for record in parse_records(annotate_bytes(vcf, **toy.options_with_fasta))
        for entry in record.entries
        if entry["Consequence"] == "missense_variant"
    }
    assert changes == set(csq_changes)
    assert len(changes) > 200
