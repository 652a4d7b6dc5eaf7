"""Detection of hg19's chrM, whose coding positions exceed those of the rCRS by one."""

from collections.abc import Iterable

from mislens.assembly.ref_matches import count_ref_matches, get_first_ref_bases
from mislens.biology import genome
from mislens.reference import Reference
from mislens.vcf.batch import AlleleFields


def find_chrm_length(contig_lengths: Iterable[tuple[str, int | None]]) -> int | None:
    """Return the first length that (name, length) pairs give for the mitochondrial contig."""
    for name, length in contig_lengths:
        if length and genome.identify_contig(name).chromosome == genome.MT:
            return length
    return None


def is_hg19_chrm(
    reference: Reference, assembly: str, fields: AlleleFields, chrm_length: int | None
) -> bool:
    """Test `chrm_length` if it is known, or else which numbering the REF bases match better."""
    if chrm_length:
        return chrm_length == genome.HG19_CHRM_LENGTH
    chrm_mask = genome.get_chromosome(fields.locus) == genome.MT
    locus, ref_base = fields.locus[chrm_mask], get_first_ref_bases(fields)[chrm_mask]
    rcrs_matches, rcrs_mismatches = count_ref_matches(reference, assembly, locus, ref_base)
    hg19_matches, hg19_mismatches = count_ref_matches(reference, assembly, locus - 1, ref_base)
    return hg19_mismatches < rcrs_mismatches and hg19_matches > rcrs_matches
