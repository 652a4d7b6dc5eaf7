"""Count possible missense SNVs by the claims that they get, and by the cause of a missing level."""

from collections import Counter

import numpy as np

from mislens.arrays import BoolArray, IntArray
from mislens.biology import genome
from mislens.export.snvs import list_snvs
from mislens.mapping.consequences import CodingConsequence
from mislens.mapping.mapper import Mapper
from mislens.prediction import policy
from mislens.prediction.predictions import NO_CLASS, NO_LEVEL, Predictions
from mislens.prediction.predictor import Predictor
from mislens.variants.flags import Flag

TOTAL = "missense_snvs"
MITOCHONDRIAL = "mitochondrial"
# An SNV without a level counts for the first of these that applies. `--fasta` removes the last.
_CAUSE_FLAGS = (
    Flag.NO_TRANSCRIPT,
    Flag.ALTERNATIVE_EXON,
    Flag.REF_MISMATCH,
    Flag.NO_EVIDENCE,
    Flag.NO_PROFILE,
    Flag.AMBIGUOUS_CODON,
)
CAUSES = (MITOCHONDRIAL, *(flag.label for flag in _CAUSE_FLAGS))
CATEGORIES = ("exact", "scored", "with_class", "with_level", *CAUSES, "never_bp4", "few_homologs")

# Counts are in these units, so that they are integers for a locus with 1 to 4 possible bases.
UNITS_PER_SNV = 12


def count_snvs(loci: IntArray, mapper: Mapper, predictor: Predictor) -> Counter[str]:
    """Count TOTAL and each of CATEGORIES at the sorted `loci`, in UNITS_PER_SNV.

    A locus has three SNVs. If its base is unknown, the possible bases share their weight.
    """
    bases = list_snvs(loci, mapper)
    locus_index = np.searchsorted(loci, bases.locus)
    weight = 3 * UNITS_PER_SNV // np.bincount(locus_index)[locus_index]
    entries = predictor.predict_alleles(mapper, mapper.map_alleles(bases, len(weight))).entries
    counted_mask = entries.changes.map_consequences(CodingConsequence.may_be_missense, bool)
    weight = weight[entries.changes.allele_index] * (entries.is_headline & counted_mask)
    counts = {name: int(weight[mask].sum()) for name, mask in _categorize_entries(entries).items()}
    return Counter({TOTAL: int(weight.sum()), **counts})


def _categorize_entries(entries: Predictions) -> dict[str, BoolArray]:
    changes = entries.changes
    level_mask = entries.level_index != NO_LEVEL
    residue_mask = changes.map_consequences(lambda item: bool(item.amino_acids), bool)
    masks = {
        "exact": residue_mask & (changes.flags & Flag.AMBIGUOUS_CODON == 0),
        "scored": entries.is_scored,
        "with_class": entries.class_index != NO_CLASS,
        "with_level": level_mask,
        "never_bp4": level_mask & (changes.flags & policy.WITHHOLDS_BENIGN_EVIDENCE > 0),
        "few_homologs": changes.flags & Flag.FEW_HOMOLOGS > 0,
    }
    cause_masks = [
        changes.chromosome == genome.MT,
        *(changes.flags & flag > 0 for flag in _CAUSE_FLAGS),
    ]
    unexplained_mask = ~level_mask
    for cause, mask in zip(CAUSES, cause_masks, strict=True):
        masks[cause] = unexplained_mask & mask
        unexplained_mask = unexplained_mask & ~mask
    return masks
