"""The calls whose genotypes in a trio fit a mode of inheritance."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mislens.arrays import BoolArray, IntArray, is_member
from mislens.biology import genome
from mislens.report.genotype_table import CARRIER_ZYGOSITIES, GenotypeTable, Zygosity
from mislens.report.pedigree import Member, Trio

DE_NOVO, RECESSIVE, COMPOUND_HETEROZYGOUS, X_LINKED = INHERITANCE_MODES = (
    "de novo",
    "recessive",
    "compound heterozygous",
    "X-linked",
)

_ONLY_ALT = (Zygosity.HOMOZYGOUS, Zygosity.HEMIZYGOUS)


class Candidates(NamedTuple):
    """The calls that fit one mode in one child."""

    mode: str
    child_index: int  # of the sample
    origin: str  # "paternal" or "maternal" for one side of compound heterozygous pairs, else ""
    call_indexes: list[int]


def find_candidates(
    trios: Sequence[Trio],
    genotypes: GenotypeTable,
    locus: IntArray,
    gene_index: IntArray,
    assembly: str,
) -> Iterator[Candidates]:
    """Yield every trio's candidates. `gene_index` is -1 for a call that changes no protein."""
    chromosome, position = genome.split_locus(locus)
    x_mask = chromosome == genome.X
    diploid_mask = chromosome < genome.X
    for start, end, y_start in genome.PSEUDOAUTOSOMAL[assembly]:
        for sex_chromosome, offset in (
            (genome.X, position - start),
            (genome.Y, position - y_start),
        ):
            diploid_mask |= (chromosome == sex_chromosome) & (offset >= 0) & (offset <= end - start)
    for trio in trios:
        masks = _match_modes(trio, genotypes, diploid_mask, x_mask & ~diploid_mask, gene_index)
        for (mode, origin), mask in masks.items():
            yield Candidates(mode, trio.child.sample_index, origin, np.flatnonzero(mask).tolist())


def _match_modes(
    trio: Trio,
    genotypes: GenotypeTable,
    diploid_mask: BoolArray,
    x_mask: BoolArray,
    gene_index: IntArray,
) -> dict[tuple[str, str], BoolArray]:
    """Return a mask of calls by mode and origin."""
    child, father, mother = trio
    zygosity_by_member = {
        member: genotypes.get_zygosities(member.sample_index) for member in trio if member
    }

    def has_zygosity(member: Member | None, *zygosities: Zygosity) -> BoolArray:
        """Test a member's calls. A parent that the VCF lacks may have any genotype."""
        if member is None:
            return np.ones(len(gene_index), bool)
        return is_member(zygosity_by_member[member], np.array(zygosities))

    def can_transmit(parent: Member | None) -> BoolArray:
        """Test for a heterozygous parent. Only an affected one may be homozygous."""
        if parent and parent.is_affected:
            return has_zygosity(parent, Zygosity.HETEROZYGOUS, *_ONLY_ALT)
        return has_zygosity(parent, Zygosity.HETEROZYGOUS)

    father_lacks, mother_lacks = (has_zygosity(parent, Zygosity.ABSENT) for parent in trio[1:])
    de_novo = has_zygosity(child, *CARRIER_ZYGOSITIES) & father_lacks & mother_lacks
    de_novo &= father is not None and mother is not None

    heterozygous = diploid_mask & (gene_index >= 0) & has_zygosity(child, Zygosity.HETEROZYGOUS)
    paternal = heterozygous & can_transmit(father) & mother_lacks
    maternal = heterozygous & can_transmit(mother) & father_lacks

    # A son's X comes from his mother alone. An unaffected father must not be hemizygous.
    father_is_hemizygous = has_zygosity(father, *_ONLY_ALT)
    son = ~father_is_hemizygous if father and father.is_affected is False else x_mask
    daughter = father_is_hemizygous & (father is None or father.is_affected is not False)
    x_linked = x_mask & has_zygosity(child, *_ONLY_ALT) & can_transmit(mother)
    x_linked &= daughter if child.is_male is False else son

    recessive = diploid_mask & has_zygosity(child, Zygosity.HOMOZYGOUS)
    return {
        (DE_NOVO, ""): de_novo,
        (RECESSIVE, ""): recessive & can_transmit(father) & can_transmit(mother),
        (COMPOUND_HETEROZYGOUS, "paternal"): paternal & is_member(gene_index, gene_index[maternal]),
        (COMPOUND_HETEROZYGOUS, "maternal"): maternal & is_member(gene_index, gene_index[paternal]),
        (X_LINKED, ""): x_linked,
    }
