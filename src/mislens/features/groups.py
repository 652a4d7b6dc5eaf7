"""The types from which the feature catalogue is built."""

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from mislens.arrays import Array
from mislens.features.evidence import Evidence
from mislens.features.tracks import SequenceWindows
from mislens.reference.proteins import Proteins

if TYPE_CHECKING:
    from mislens.features.context import SubstitutionContext

# SVM and NETWORK are the published feature sets. Both families of an extended model read
# EXTENDED. A feature in no set is read only by models that earlier releases trained.
SVM, NETWORK, EXTENDED = "svm", "network", "extended"

# The `Evidence` attributes whose tables a reference may lack.
ORTHOLOG_ALIGNMENTS = ("vertebrates", "invertebrates")

type ComputeColumns = Callable[[Evidence, SequenceWindows], Array | Sequence[Array]]
type DescribeEvidence = Callable[[SubstitutionContext], str]


class Feature(NamedTuple):
    """Columns that are computed together.

    `compute` returns shape (column, site) if the values depend only on the site, and otherwise
    (column, substitution).
    A value is NaN if its evidence is missing. It is then imputed with the training mean.
    """

    columns: Sequence[str]
    feature_sets: tuple[str, ...]
    compute: ComputeColumns
    needs_orthologs: bool = False  # whether it reads the vertebrate or invertebrate tables


class FeatureGroup(NamedTuple):
    """One reason: the features whose contributions it sums, and the text that explains it."""

    name: str
    description: str
    features: Sequence[Feature]
    describe: DescribeEvidence  # returns the sentence for one substitution
    sentence_columns: Sequence[str] = ()  # the columns that `describe` reads from `context.values`
    # If given, every field of the context and every column that `describe` reads. It is then
    # called once for each distinct combination of their values, instead of once per substitution.
    sentence_keys: Sequence[str] = ()


def build_column_names(prefix: str, suffixes: Iterable[object]) -> list[str]:
    return [f"{prefix}_{suffix}" for suffix in suffixes]


def cache_per_reference[Table](build: Callable[[Proteins], Table]) -> Callable[[Proteins], Table]:
    """Memoize `build` by weak reference, so that the cache does not keep a reference open."""
    cache: WeakKeyDictionary[Proteins, Table] = WeakKeyDictionary()

    @wraps(build)
    def get_table(proteins: Proteins) -> Table:
        if proteins not in cache:
            cache[proteins] = build(proteins)
        return cache[proteins]

    return get_table
