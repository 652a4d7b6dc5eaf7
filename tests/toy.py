"""Generate a small random genome in Ensembl's formats, and translate it with Biopython.

The genes cover both strands, codons split by introns, selenocysteine, unknown cDNA bases, the
mitochondrial code and a pseudoautosomal region. Genomic positions are 1-based.
"""

import random
from typing import NamedTuple

from Bio.Data.CodonTable import unambiguous_dna_by_id
from Bio.Seq import Seq, reverse_complement

UTR_LENGTH = 10


def get_genetic_code_id(contig):
    """Return NCBI's translation table number: vertebrate mitochondrial or standard."""
    return 2 if contig == "MT" else 1


class Gene(NamedTuple):
    name: str
    contig: str
    strand: int
    coding: list  # CDS positions in transcript order, including the stop codon
    utr_positions: list  # the 5' UTR, in transcript order
    selenocysteine_index: int | None  # 0-based codon index
    masked_positions: frozenset  # positions written as N in the cDNA

    @property
    def transcript(self):
        return f"ENST{self.name}"

    def bases(self, sequence, positions):
        """Return the bases of `sequence` at `positions`, complemented on the reverse strand."""
        text = "".join(sequence[position] for position in positions)
        return text if self.strand > 0 else reverse_complement(text)[::-1]

    def translate(self, sequence):
        """Translate the CDS, stop codon included. `sequence` is indexed by genomic position."""
        cds = self.bases(sequence, self.coding)
        protein = list(Seq(cds).translate(get_genetic_code_id(self.contig)))
        codon_index = self.selenocysteine_index
        if codon_index and cds[3 * codon_index : 3 * codon_index + 3] == "TGA":
            protein[codon_index] = "U"
        return "".join(protein)


def spans(positions):
    """Merge `positions` into sorted (start, end) intervals, with inclusive ends."""
    intervals = []
    for position in sorted(positions):
        is_adjacent = intervals and intervals[-1][1] == position - 1
        intervals.append((intervals.pop()[0] if is_adjacent else position, position))
    return intervals


def format_gtf_lines(gene):
    positions = gene.utr_positions + gene.coding
    extent = min(positions), max(positions)
    attributes = f'gene_id "ENSG{gene.name}"; gene_version "1"; gene_name "G{gene.name}";'
    features = [("gene", extent, attributes)]
    attributes += f' transcript_id "{gene.transcript}"; transcript_version "1";'
    features += [("transcript", extent, attributes)]
    features += [("exon", interval, attributes) for interval in spans(positions)]
    features += [("stop_codon", interval, attributes) for interval in spans(gene.coding[-3:])]
    attributes += f' protein_id "ENSP{gene.name}"; protein_version "1";'
    features += [("CDS", interval, attributes) for interval in spans(gene.coding[:-3])]
    strand = "+" if gene.strand > 0 else "-"
    return [
        f"{gene.contig}\ttoy\t{feature_type}\t{start}\t{end}\t.\t{strand}\t.\t{attributes}\n"
        for feature_type, (start, end), attributes in features
    ]


class Toy:
    """The toy genome and its genes, whose source files are written to `directory`."""

    def __init__(self, directory):
        rng = random.Random(1)
        # Index 0 is unused, so that a list index is a 1-based position.
        self.genome = {contig: rng.choices("ACGT", k=30_000) for contig in ("1", "X", "MT")}
        self.genes = []
        for gene_index in range(24):
            contig = "MT" if gene_index < 2 else "X" if gene_index < 4 else "1"
            start = (10_500 if contig == "X" else 100) + 1000 * gene_index
            self._add_gene(rng, contig, start, gene_index)
        # Add an isoform of the last gene that skips ten codons.
        last_gene = self.genes[-1]
        isoform_cds = last_gene.coding[:30] + last_gene.coding[60:]
        self.genes.append(last_gene._replace(name="9" * 11, coding=isoform_cds))
        self.directory = directory
        self.write_source_files()

    def _add_gene(self, rng, contig, start, gene_index):
        codon_table = unambiguous_dna_by_id[get_genetic_code_id(contig)]
        codons = ["ATG", *rng.choices(sorted(codon_table.forward_table), k=60), "TAA"]
        selenocysteine_index = 20 if gene_index % 5 == 4 else None
        if selenocysteine_index:
            codons[selenocysteine_index] = "TGA"
        positions, position = [], start
        for _ in range(UTR_LENGTH + 3 * len(codons)):
            # A step greater than 1 is an intron.
            position += rng.choice([2, 3, 12]) if rng.random() < 0.1 else 1
            positions.append(position)
        strand = (1, -1)[gene_index % 2]
        positions = positions[::strand]
        for position, base in zip(positions[UTR_LENGTH:], "".join(codons), strict=True):
            self.genome[contig][position] = base if strand > 0 else reverse_complement(base)
        self.genes.append(
            Gene(
                name=f"{gene_index:011}",
                contig=contig,
                strand=strand,
                coding=positions[UTR_LENGTH:],
                utr_positions=positions[:UTR_LENGTH],
                selenocysteine_index=selenocysteine_index,
                masked_positions=frozenset(positions[40:130] if gene_index % 3 == 0 else []),
            )
        )

    def write_source_files(self):
        gtf_lines, cdna_records, protein_records = [], [], []
        for gene in self.genes:
            sequence, positions = self.genome[gene.contig], gene.utr_positions + gene.coding
            masked_sequence = {
                position: "N" if position in gene.masked_positions else sequence[position]
                for position in positions
            }
            cdna_records.append(f">{gene.transcript}.1\n{gene.bases(masked_sequence, positions)}\n")
            protein_records.append(f">ENSP{gene.name}.1\n{gene.translate(sequence)[:-1]}\n")
            gtf_lines += format_gtf_lines(gene)
        contents = {
            "GRCh38.gtf": gtf_lines,
            "cdna.fa": cdna_records,
            "pep.fa": protein_records,
            "genome.fa": [
                f">{contig}\n{''.join(sequence[1:])}\n" for contig, sequence in self.genome.items()
            ],
            "uncovered.GRCh38.bed": ["1\t28000\t28100\tLACKING\n"],
        }
        for file_name, lines in contents.items():
            (self.directory / file_name).write_text("".join(lines))

    def get_ref_bases(self, contig, position, length=1):
        """Return `length` reference bases, starting at `position`."""
        return "".join(self.genome[contig][position : position + length])

    def compute_missense_changes(self, contig, alt_by_position, genes=None):
        """Apply {position: base}, and return {transcript ID: "position:ref/alt"} where missense."""
        ref_sequence = self.genome[contig]
        changes = {}
        for gene in genes or self.genes:
            if gene.contig != contig:
                continue
            alt_sequence = {
                position: alt_by_position.get(position, ref_sequence[position])
                for position in gene.coding
            }
            changed_codon_index = [
                cds_offset // 3
                for cds_offset, position in enumerate(gene.coding)
                if alt_sequence[position] != ref_sequence[position]
            ]
            if not changed_codon_index or changed_codon_index[0] == 0:
                continue
            first_index, last_index = changed_codon_index[0], changed_codon_index[-1]
            ref, alt = (
                gene.translate(sequence)[first_index : last_index + 1]
                for sequence in (ref_sequence, alt_sequence)
            )
            ref_stop_mask, alt_stop_mask = (
                [residue == "*" for residue in peptide] for peptide in (ref, alt)
            )
            if ref != alt and ref_stop_mask == alt_stop_mask:
                position_range = "-".join(
                    str(index + 1) for index in sorted({first_index, last_index})
                )
                changes[gene.transcript] = f"{position_range}:{ref}/{alt}"
        return changes
