"""Generate the benchmark inputs from the embedded gene model, with a fixed seed."""

import gzip
import subprocess
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import pysam

from mislens.arrays import ByteArray, IntArray, expand_ranges
from mislens.biology import bases, genome, residues
from mislens.reference import Reference
from mislens.reference.exons import NO_TRANSCRIPT
from mislens.reference.transcripts import strip_version

type Site = tuple[int, int, str, str]  # chromosome index, 1-based position, REF, ALT
type Record = tuple[Site, str]  # a site and its tab-separated columns, starting at QUAL

NUCLEAR_CHROMOSOMES = range(genome.MT)
LARGEST_INPUT = "genome10.vcf.gz"

_LETTER_BY_BASE_MASK = np.frombuffer(b"NACNGNNNTNNNNNNN", np.uint8)
_FASTA_LINE_LENGTH = 60
_INFO_TYPES = {
    **dict.fromkeys(("DP", "AC", "END"), "Integer"),
    **dict.fromkeys(("MQ", "QD", "FS"), "Float"),
    **dict.fromkeys(("CALLSETS", "PASSED"), "String"),
}
_FORMAT_FIELDS = [  # ID, Number, Type
    ("GT", 1, "String"),
    ("DP", 1, "Integer"),
    ("GQ", 1, "Integer"),
    ("AD", ".", "Integer"),
    ("PL", ".", "Integer"),
]
_CALLSET_NAMES = [
    f"{platform}_{caller}"
    for platform in ("ShortRead300x", "MatePair6kb", "LongRead15kb", "LinkedRead10x")
    for caller in ("haplotypes", "pileup", "network")
]


def format_contig(chromosome: int) -> str:
    return f"chr{genome.CHROMOSOMES[chromosome]}"


def find_nuclear_exons(reference: Reference, assembly: str) -> IntArray:
    """Return the indexes of the nuclear exons that belong to a transcript."""
    exons = reference.get_exons(assembly)
    return np.flatnonzero((exons.first_base != NO_TRANSCRIPT) & (exons.chromosome < genome.MT))


def write_gff(
    path: Path,
    reference: Reference,
    assembly: str,
    get_contig_name: Callable[[int], str] = format_contig,
) -> None:
    """Write the nuclear gene model in the Ensembl GFF3 dialect that `bcftools csq` reads."""
    exons, transcripts = reference.get_exons(assembly), reference.transcripts
    nuclear_index = find_nuclear_exons(reference, assembly)
    rows = zip(
        exons.chromosome[nuclear_index],
        transcripts.get_transcript_index(exons.first_base[nuclear_index] // 3),
        nuclear_index,
        strict=True,
    )
    written_ids = set()
    with path.open("w") as file:
        for (chromosome, transcript_index), group in groupby(rows, itemgetter(0, 1)):
            exon_index = [index for _, _, index in group]
            _, starts = genome.split_locus(exons.start[exon_index])
            ends = starts + exons.length[exon_index] - 1
            names = transcripts.get_names(transcript_index)
            # A pseudoautosomal transcript needs a distinct ID on Y.
            feature_id = strip_version(names.transcript) + "Y" * int(chromosome == genome.Y)
            if feature_id in written_ids:  # Ensembl 75's id for OR2T7 is now OR2T27's
                continue
            written_ids.add(feature_id)
            biotype = "biotype=protein_coding"
            gene_attributes = f"ID=gene:G{feature_id};Name={names.symbol};{biotype}"
            mrna_attributes = f"ID=transcript:{feature_id};Parent=gene:G{feature_id};{biotype}"
            features = [
                ("gene", min(starts), max(ends), ".", gene_attributes),
                ("mRNA", min(starts), max(ends), ".", mrna_attributes),
            ]
            parent = f"Parent=transcript:{feature_id}"
            phases = -exons.first_base[exon_index] % 3
            for start, end, phase in zip(starts, ends, phases, strict=True):
                features += [("exon", start, end, ".", parent), ("CDS", start, end, phase, parent)]
            contig = get_contig_name(chromosome)
            strand = "+" if exons.strand[exon_index[0]] > 0 else "-"
            file.writelines(
                f"{contig}\t.\t{feature_type}\t{start}\t{end}\t.\t{strand}\t{phase}\t{attributes}\n"
                for feature_type, start, end, phase, attributes in features
            )


def write_protein_changes(path: Path, reference: Reference, change_count: int) -> None:
    """Write random substitutions, alternating "SYMBOL:V600E" and NetDiseaseSNP's notation."""
    rng, transcripts = np.random.default_rng(0), reference.transcripts
    codon_index = rng.integers(
        transcripts.first_codon[transcripts.sequence_count], size=change_count
    )
    transcript_index = transcripts.get_transcript_index(codon_index)
    rows = zip(
        transcript_index,
        residues.decode_residues(transcripts.read_codons(transcript_index, codon_index)[0]),
        residues.decode_residues(rng.integers(20, size=change_count)),
        transcripts.get_protein_position(transcript_index, codon_index),
        transcripts.get_uniprot_position(codon_index),
        strict=True,
    )
    with path.open("w") as file:
        for line_index, (index, ref, alt, position, uniprot_position) in enumerate(rows):
            names = transcripts.all_names[index]
            notations = (
                f"{names.symbol}:{ref}{position}{alt}",
                f"{names.uniprot} {ref} {uniprot_position} {alt}",
            )
            print(notations[line_index % 2], file=file)


class SyntheticGenome:
    """Random chromosomes of an assembly's lengths, whose CDSs encode the reference proteins.

    The list attributes hold one array per nuclear chromosome. Positions are 1-based, and index
    `sequences` directly.
    """

    def __init__(self, reference: Reference, assembly: str) -> None:
        self.rng = np.random.default_rng(0)
        self.lengths = genome.LENGTHS[assembly][: genome.MT]
        self.sequences: list[ByteArray] = []
        self.coding_positions: list[IntArray] = []
        # Second codon positions at which nearly every SNV is missense.
        self.missense_positions: list[IntArray] = []
        exons, transcripts = reference.get_exons(assembly), reference.transcripts
        nuclear_index = find_nuclear_exons(reference, assembly)
        for chromosome in NUCLEAR_CHROMOSOMES:
            exon_index = nuclear_index[exons.chromosome[nuclear_index] == chromosome]
            range_index, loci = expand_ranges(exons.start[exon_index], exons.length[exon_index])
            exon_index = exon_index[range_index]
            codon_index, frame = np.divmod(exons.get_coding_base_index(exon_index, loci), 3)
            transcript_index = transcripts.get_transcript_index(codon_index)
            residue_codes, codon_masks = transcripts.read_codons(transcript_index, codon_index)
            base_masks = _impute_codons(residue_codes, codon_masks) >> 4 * frame & bases.ANY_BASE
            base_masks = bases.orient_bases(base_masks, exons.strand[exon_index])
            background = self.rng.choice(np.frombuffer(b"ACGT", np.uint8), 1_000_003)
            sequence = np.resize(background, self.lengths[chromosome] + 1)
            _, positions = genome.split_locus(loci)
            sequence[positions] = _LETTER_BY_BASE_MASK[base_masks]
            excluded_mask = np.isin(residue_codes, residues.encode_residues("*MLSWX"))
            self.sequences.append(sequence)
            self.coding_positions.append(positions)
            self.missense_positions.append(positions[(frame == 1) & ~excluded_mask])

    def copy_ref_alleles(self, vcf_path: Path) -> None:
        """Copy a VCF's REF alleles into the genome, because `bcftools csq` rejects mismatches."""
        with pysam.BGZFile(str(vcf_path), "rb", None) as file:
            for line in file:
                if not line.startswith(b"#"):
                    contig, position, _, ref, _ = line.split(b"\t", 4)
                    chromosome = genome.identify_contig(contig.decode()).chromosome
                    if chromosome in NUCLEAR_CHROMOSOMES:
                        self.sequences[chromosome][int(position) :][: len(ref)] = list(ref)

    def write_fasta(self, path: Path) -> None:
        """Write the genome and its .fai index."""
        with path.open("wb") as file:
            for chromosome, sequence in enumerate(self.sequences):
                line_count = (len(sequence) - 1) // _FASTA_LINE_LENGTH
                remainder_start = 1 + line_count * _FASTA_LINE_LENGTH
                lines = np.full((line_count, _FASTA_LINE_LENGTH + 1), ord("\n"), np.uint8)
                lines[:, :-1] = sequence[1:remainder_start].reshape(line_count, -1)
                file.write(f">{format_contig(chromosome)}\n".encode())
                file.write(lines.data)
                file.write(sequence[remainder_start:].tobytes() + b"\n")
            file.write(f">{format_contig(genome.MT)}\n{'N' * 16569}\n".encode())
        pysam.faidx(str(path))

    def sample_sites(
        self, uniform_count: int, pool_count: int, pool: list[IntArray], indel_fraction: float = 0
    ) -> Iterator[Site]:
        """Yield about `uniform_count` noncoding sites and `pool_count` from `pool`, sorted."""
        for chromosome, sequence in enumerate(self.sequences):
            uniform_positions = self.rng.integers(
                1, len(sequence) - 9, uniform_count * len(sequence) // sum(self.lengths)
            )
            uniform_positions = np.setdiff1d(uniform_positions, self.coding_positions[chromosome])
            sample_size = pool_count * len(pool[chromosome]) // sum(map(len, pool))
            pool_positions = self.rng.choice(pool[chromosome], sample_size, replace=False)
            positions = np.union1d(uniform_positions, pool_positions)
            draws = self.rng.random(len(positions))
            for position, draw in zip(positions.tolist(), draws.tolist(), strict=True):
                ref = chr(sequence[position])
                if draw < indel_fraction:
                    alt = ref + "TG"
                else:
                    alt = "ACGT".replace(ref, "")[int(draw * 3000) % 3]
                yield chromosome, position, ref, alt

    def write_vcf(self, path: Path, records: Iterable[Record], sample_count: int) -> None:
        """Write `records` as a BGZF-compressed VCF."""
        header_lines = ["##fileformat=VCFv4.2"]
        header_lines += [
            f"##contig=<ID={format_contig(chromosome)},length={length}>"
            for chromosome, length in enumerate(self.lengths)
        ]
        header_lines += [
            f'##INFO=<ID={key},Number=.,Type={value_type},Description="">'
            for key, value_type in _INFO_TYPES.items()
        ]
        header_lines += [
            f'##FORMAT=<ID={key},Number={number},Type={value_type},Description="">'
            for key, number, value_type in _FORMAT_FIELDS
        ]
        column_names = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO"]
        if sample_count:
            column_names += ["FORMAT", *(f"S{index}" for index in range(sample_count))]
        with pysam.BGZFile(str(path), "wb", None) as file:
            file.write("\n".join([*header_lines, "\t".join(column_names), ""]).encode())
            for (chromosome, position, ref, alt), columns in records:
                contig = format_contig(chromosome)
                file.write(f"{contig}\t{position}\t.\t{ref}\t{alt}\t{columns}\n".encode())

    def generate_sample_records(
        self, sites: Iterable[Site], long_info: bool = False
    ) -> Iterator[Record]:
        """Yield single-sample records. `long_info` adds call set lists, as in a truth set."""
        for site in sites:
            ref_depth, alt_depth, quality, bias = self.rng.integers(5, 60, 4).tolist()
            depth = ref_depth + alt_depth
            info = f"DP={depth};MQ={quality}.{bias};QD={alt_depth}.{ref_depth};FS={bias}.{quality}"
            if long_info:
                callset_mask = ref_depth * 64 + alt_depth | 0x333
                callsets = ",".join(
                    name for bit, name in enumerate(_CALLSET_NAMES) if callset_mask >> bit & 1
                )
                info += f";CALLSETS={callsets};PASSED={callsets[quality:]}"
            genotype = "1/1" if quality % 3 == 0 else "0/1"
            likelihoods = f"{ref_depth * quality},0,{alt_depth * bias}"
            sample = f"{genotype}:{ref_depth},{alt_depth}:{depth}:99:{likelihoods}"
            yield site, f"{ref_depth * alt_depth}.{quality}\tPASS\t{info}\tGT:AD:DP:GQ:PL\t{sample}"

    def generate_cohort_records(self, sites: Iterable[Site], sample_count: int) -> Iterator[Record]:
        """Yield multi-sample records with Pareto-distributed allele frequencies."""
        sample_texts = np.array(  # shape (3 dosages, 32 depths)
            [
                [f"{genotype}:{depth}:{min(3 * depth, 99)}" for depth in range(15, 47)]
                for genotype in ("0/0", "0/1", "1/1")
            ],
            object,
        )
        for site in sites:
            allele_frequency = min(self.rng.pareto(0.7) / sample_count, 0.5)
            dosage = self.rng.binomial(2, allele_frequency, sample_count)
            dosage[self.rng.integers(sample_count)] = 1
            depth_index = self.rng.integers(32, size=sample_count)
            columns = "\t".join(sample_texts[dosage, depth_index].tolist())
            yield site, f"100\tPASS\tAC={dosage.sum()}\tGT:DP:GQ\t{columns}"

    def generate_gvcf_records(self, sites: Iterable[Site]) -> Iterator[Record]:
        """Yield a variant for every 50th site, and a reference block for each of the others."""
        for index, (site, columns) in enumerate(self.generate_sample_records(sites)):
            chromosome, position, ref, alt = site
            if index % 50 == 0:
                yield (chromosome, position, ref, f"{alt},<NON_REF>"), columns
            else:
                depth = 20 + position % 23
                block = f"END={position + position % 9}\tGT:DP:GQ:PL\t"
                block += f"0/0:{depth}:{2 * depth}:0,{2 * depth},{depth * 31}"
                yield (chromosome, position, ref, "<NON_REF>"), f".\t.\t{block}"


def generate_inputs(
    directory: Path, assembly: str, exome_path: Path | None, skip_largest: bool
) -> None:
    """Write every input file to `directory`. cohort.bcf is written last."""
    directory.mkdir(parents=True, exist_ok=True)
    reference = Reference()
    write_gff(directory / "genes.gff3", reference, assembly)
    write_protein_changes(directory / "change.txt", reference, 1)
    write_protein_changes(directory / "changes.txt", reference, 200_000)
    genome = SyntheticGenome(reference, assembly)
    if exome_path:
        genome.copy_ref_alleles(exome_path)
    genome.write_fasta(directory / "genome.fa")

    def write_vcf(file_name: str, records: Iterable[Record], sample_count: int = 1) -> None:
        genome.write_vcf(directory / file_name, records, sample_count)

    sites = islice(genome.sample_sites(0, 100, genome.missense_positions), 1)
    write_vcf("one.vcf.gz", genome.generate_sample_records(sites))
    sites = genome.sample_sites(28_000, 22_000, genome.coding_positions, 0.08)
    write_vcf("exome.vcf.gz", genome.generate_sample_records(sites))
    sites = genome.sample_sites(1_005_000, 6_000, genome.coding_positions, 0.15)
    write_vcf("genome.vcf.gz", genome.generate_sample_records(sites, long_info=True))
    if not skip_largest:
        sites = genome.sample_sites(10_070_000, 60_000, genome.coding_positions, 0.15)
        write_vcf(LARGEST_INPUT, genome.generate_sample_records(sites, long_info=True))
    sites = genome.sample_sites(40_000, 20_000, genome.coding_positions, 0.08)
    write_vcf("cohort.vcf.gz", genome.generate_cohort_records(sites, 1000), sample_count=1000)
    sites = genome.sample_sites(4_020_000, 24_000, genome.coding_positions, 0.15)
    write_vcf("gvcf.vcf.gz", genome.generate_gvcf_records(sites))
    sites = genome.sample_sites(0, 400_000, genome.missense_positions)
    write_vcf("missense.vcf.gz", ((site, ".\t.\t.") for site in sites), sample_count=0)
    for name in ("exome", "genome", "cohort"):
        command = ["bcftools", "view", "-Ob", "-o", f"{name}.bcf", f"{name}.vcf.gz"]
        subprocess.run(command, check=True, cwd=directory)


def write_query_lists(directory: Path) -> None:
    """Write the small inputs of `score` and `coverage`, which derive from the other inputs."""
    (directory / "custom.fa").write_text(f">custom\nM{'ACDEFGHIKLMNPQRSTVWY' * 20}\n")
    (directory / "custom.txt").write_text("custom C3R\n")
    with gzip.open(directory / "missense.vcf.gz", "rt") as file:
        records = (line.split("\t") for line in file if not line.startswith("#"))
        lines = ("{0}-{1}-{3}-{4}\n".format(*fields) for fields in islice(records, 200_000))
        (directory / "alleles.txt").write_text("".join(lines))
    symbols = {names.symbol for names in Reference().transcripts.all_names if names.mane}
    (directory / "panel.txt").write_text("\n".join(sorted(symbols)[::40][:400]) + "\n")


def _impute_codons(residue_codes: IntArray, codon_masks: IntArray) -> IntArray:
    """Return packed codons whose unknown bases are chosen to encode `residue_codes`."""
    all_codons = bases.pack_codons(
        bases.encode_bases("".join(bases.STANDARD_CODE).encode()).reshape(-1, 3)
    )
    translations = residues.encode_residues("".join(bases.STANDARD_CODE.values()))
    keys, key_index = np.unique(
        residue_codes.astype(np.int64) << 12 | codon_masks, return_inverse=True
    )
    # Both masks have shape (keys, 64). Matching the known bases takes priority.
    base_match_mask = keys[:, None] & all_codons == all_codons
    residue_match_mask = keys[:, None] >> 12 == translations
    return all_codons[(2 * base_match_mask + residue_match_mask).argmax(axis=1)][key_index]
