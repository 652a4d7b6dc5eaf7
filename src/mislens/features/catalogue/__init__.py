"""Every feature group, in modules by kind of evidence.

To add a reason, add a `FeatureGroup` to the `GROUPS` of one module and train a model. The SVM set
is from van den Berg et al. 2015, and the NETWORK set is from Johansen et al. 2013.
"""

from mislens.features.catalogue import (
    conservation,
    gene,
    language_model,
    orthologs,
    pooled_alignment,
    sequence,
    structure,
)

FEATURE_GROUPS = (
    *sequence.GROUPS,
    *structure.GROUPS,
    *language_model.GROUPS,
    *conservation.GROUPS,
    *orthologs.GROUPS,
    *pooled_alignment.GROUPS,
    *gene.GROUPS,
)
REASONS = {group.name: group.description for group in FEATURE_GROUPS}
# These describe the gene and the alignment database rather than the variant.
CONTEXT_REASONS = ("whole_protein", "alignment_depth")
