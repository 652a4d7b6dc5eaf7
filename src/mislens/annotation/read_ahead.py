"""Buffering the first batches of a VCF until its assembly is detected."""

import logging
from collections.abc import Sequence
from functools import partial

from mislens.annotation.scanning import BatchScanner
from mislens.assembly.detection import AssemblyDetector
from mislens.assembly.hints import (
    AssemblyHint,
    find_overruled_lengths,
    get_header_hints,
    reconcile_hints,
)
from mislens.assembly.ref_matches import get_coding_fields
from mislens.biology import genome
from mislens.reference import Reference

_MAX_BATCHES_WITH_HINT = 8
_MAX_BATCHES_WITHOUT_HINT = 200


def detect_vcf_assembly(
    scanner: BatchScanner, reference: Reference, hints: Sequence[AssemblyHint]
) -> str | None:
    """Detect the assembly from `hints`, the header and the first batches, which stay unconsumed.

    Return None for an input with no record and no hint.
    """
    header_hints = get_header_hints(scanner.reader.header)
    overruled = find_overruled_lengths(hints, header_hints)
    detector = AssemblyDetector(reference, scanner.reader.name)
    detector.add_hints([*hints, *(hint for hint in header_hints if hint not in overruled)])
    assembly = _detect_from_batches(scanner, reference, detector, needs_evidence=bool(overruled))
    if assembly and overruled and not any(hint.is_confirmed for hint in hints):
        counts = detector.counts[assembly]
        # Without a coding REF base, only the other contig lengths can support the option.
        is_minority = 2 * len(overruled) < len(header_hints)
        if not (counts.log_likelihood_ratio > 0 if counts.coding_count else is_minority):
            reconcile_hints([*hints, *overruled])  # raises the error for the first length
        logging.getLogger(__name__).warning(
            "warning: %s, line %s: %s%s is not that of %s, which --assembly gives",
            scanner.reader.name,
            overruled[0].line_number,
            overruled[0].description,
            f" (and of {len(overruled) - 1} more)" if overruled[1:] else "",
            assembly,
        )
    return assembly


def _detect_from_batches(
    scanner: BatchScanner, reference: Reference, detector: AssemblyDetector, needs_evidence: bool
) -> str | None:
    for batch_count, scanned in enumerate(scanner.peek_batches(), 1):
        detector.add_hints(scanner.get_contig_hints(scanned))
        get_fields = partial(get_coding_fields, reference, batch=scanned.batch, sites=scanned.sites)
        with scanner.add_error_location(scanned):
            detector.add_records(scanned.sites.locus, get_fields)
        is_hint_sufficient = detector.hint and not needs_evidence
        max_batch_count = (
            _MAX_BATCHES_WITH_HINT if is_hint_sufficient else _MAX_BATCHES_WITHOUT_HINT
        )
        is_final = batch_count >= max_batch_count
        if assembly := detector.detect_assembly(is_final=is_final):
            return assembly
        if is_final:
            raise detector.create_undetected_error()

    if assembly := detector.detect_assembly(is_final=True):
        return assembly
    chromosomes = {genome.identify_contig(name).chromosome for name in scanner.contigs}
    if not chromosomes:
        return None
    if chromosomes == {genome.MT}:
        # All assemblies share the mitochondrial genome.
        return reference.assemblies[0]
    raise detector.create_undetected_error()
