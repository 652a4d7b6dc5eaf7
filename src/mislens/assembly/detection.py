"""Detection of the assembly from hints and REF bases, by one rule for every kind of input."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from mislens.arrays import IntArray
from mislens.assembly.hints import AssemblyHint, get_contig_hints, reconcile_hints
from mislens.assembly.ref_matches import RefMatchCounts, count_nuclear_matches
from mislens.assembly.validation import AssemblyValidator
from mislens.biology import genome
from mislens.errors import AssemblyError
from mislens.reference import Reference
from mislens.vcf.batch import AlleleFields

# Log-likelihood ratios, in nats, that decide before the end of the input and at its end.
_CONCLUSIVE_LOG_RATIO = math.log(1e6)
_SUFFICIENT_LOG_RATIO = math.log(1e3)


class AssemblyDetector:
    """Accumulates hints and REF match counts of `source` for each assembly of a reference.

    A hint decides unless the REF bases conclusively favor another assembly, which is an error.
    Without a hint, the assembly whose log-likelihood ratio leads by enough is detected.
    """

    def __init__(self, reference: Reference, source: str) -> None:
        self.hint: AssemblyHint | None = None
        self.counts = dict.fromkeys(reference.assemblies, RefMatchCounts())
        self._reference = reference
        self._source = source

    def add_hints(self, hints: Iterable[AssemblyHint]) -> None:
        """Raise an error if the hints conflict or the reference lacks their assembly."""
        self.hint = reconcile_hints([self.hint, *hints] if self.hint else list(hints))
        if self.hint:
            self._reference.get_exons(self.hint.assembly)

    def add_records(self, locus: IntArray, get_fields: Callable[[str], AlleleFields]) -> None:
        """Count the REF matches of the records at `locus`.

        `get_fields(assembly)` returns at least those records that are coding in that assembly.
        Once the counts confirm the hint, the other assemblies are not loaded or compared.
        """
        hinted_assembly = self.hint.assembly if self.hint else None
        for assembly in sorted(self.counts, key=lambda name: name != hinted_assembly):
            fields = get_fields(assembly)
            self.counts[assembly] += count_nuclear_matches(self._reference, assembly, locus, fields)
            if assembly == hinted_assembly and self._is_confirmed(assembly):
                break

    def detect_assembly(self, *, is_final: bool) -> str | None:
        """Return the assembly, or None if the evidence is insufficient.

        `is_final` lowers the threshold, and means that no more records will be added.
        """
        log_ratios = {name: counts.log_likelihood_ratio for name, counts in self.counts.items()}
        best_assembly = max(log_ratios, key=log_ratios.__getitem__)
        # An unrelated assembly, with a log ratio of 0, is always an alternative.
        margins = {
            assembly: log_ratios[best_assembly] - max(log_ratio, 0)
            for assembly, log_ratio in log_ratios.items()
            if assembly != best_assembly
        }
        if hint := self.hint:
            if margins.get(hint.assembly, 0) >= _CONCLUSIVE_LOG_RATIO:
                raise AssemblyError(
                    self._source,
                    f"the REF bases are those of {best_assembly}, "
                    f"but {hint.format_origin(self._source)} says {hint.assembly}",
                )
            return hint.assembly if is_final or self._is_confirmed(hint.assembly) else None
        margin = min(margins.values(), default=log_ratios[best_assembly])
        threshold = _SUFFICIENT_LOG_RATIO if is_final else _CONCLUSIVE_LOG_RATIO
        return best_assembly if margin >= threshold else None

    def create_undetected_error(self) -> AssemblyError:
        """Explain why the final `detect_assembly` call returned None."""
        is_refuted = any(counts.has_excess_mismatches for counts in self.counts.values())
        if is_refuted and all(counts.log_likelihood_ratio <= 0 for counts in self.counts.values()):
            cause = f"the REF bases are those of {genome.UNSUPPORTED_ASSEMBLY}"
        else:
            cause = "neither the header nor the REF bases identify the assembly; give --assembly"
        return AssemblyError(self._source, cause)

    def _is_confirmed(self, assembly: str) -> bool:
        return self.counts[assembly].log_likelihood_ratio >= _CONCLUSIVE_LOG_RATIO


def detect_list_assembly(
    reference: Reference,
    hints: Sequence[AssemblyHint],
    source: str,
    alleles: Sequence[tuple[str, int, str, str]],
) -> str:
    """Detect and validate the assembly of (contig, 1-based position, REF, ALT) tuples.

    With no hint and insufficient evidence, return the reference's first assembly.
    """
    return find_list_assembly(reference, hints, source, alleles) or reference.assemblies[0]


def find_list_assembly(
    reference: Reference,
    hints: Sequence[AssemblyHint],
    source: str,
    alleles: Sequence[tuple[str, int, str, str]],
) -> str | None:
    """Do as `detect_list_assembly` does, but return None in place of its default."""
    if not alleles:
        hint = reconcile_hints(hints)
        return hint.assembly if hint else None

    contigs, positions, refs, alts = zip(*alleles, strict=True)
    locus = genome.encode_loci(contigs, positions)
    fields = AlleleFields.from_strings(
        np.arange(len(locus)), locus, list(zip(refs, alts, strict=True))
    )
    contig_hints = get_contig_hints(source, ((name, None, None) for name in dict.fromkeys(contigs)))

    detector = AssemblyDetector(reference, source)
    detector.add_hints([*hints, *contig_hints])
    detector.add_records(locus, lambda _: fields)
    detected_assembly = detector.detect_assembly(is_final=True)
    assembly = detected_assembly or reference.assemblies[0]
    AssemblyValidator(assembly, source).add_reference_counts(detector.counts[assembly])
    return detected_assembly
