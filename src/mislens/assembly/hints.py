"""Assembly hints from options, headers and contig names, and their reconciliation."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mislens.biology import genome
from mislens.errors import AssemblyError, MislensError
from mislens.vcf.header import VcfHeader

_OPTION = "--assembly"


class AssemblyHint(NamedTuple):
    """A statement, other than the REF bases, of which assembly an input uses."""

    assembly: str
    source: str  # a file name or an option
    description: str  # a noun phrase for error messages
    line_number: int | None = None
    is_length: bool = False  # derived from a contig's length
    is_confirmed: bool = False  # detected from another part of the same input

    def format_origin(self, current_source: str) -> str:
        """Describe the hint for an error message that already names `current_source`."""
        if self.source in (current_source, self.description):
            return self.description
        return f"{self.description} in {self.source}"


def get_option_hints(assembly: str | None) -> list[AssemblyHint]:
    """Return the hint of the --assembly option, which may be an alias such as hg19."""
    if assembly is None:
        return []
    if assembly.lower() not in genome.ALIASES:
        raise MislensError(f"the assembly must be GRCh38 or GRCh37, not {assembly}")
    return [AssemblyHint(genome.ALIASES[assembly.lower()], _OPTION, _OPTION)]


def find_overruled_lengths(
    hints: Sequence[AssemblyHint], header_hints: Sequence[AssemblyHint]
) -> list[AssemblyHint]:
    """Return the contig lengths of a header that --assembly overrules if the REF bases agree.

    These are the lengths of no known assembly (PLINK writes the last POS + 1), and those of the
    other assembly if they are a minority.
    """
    assembly = next((hint.assembly for hint in hints if hint.source == _OPTION), None)
    lengths = [hint for hint in header_hints if assembly and hint.is_length]
    conflicts = [hint for hint in lengths if hint.assembly != assembly]
    if 2 * len(conflicts) < len(lengths):
        return conflicts
    return [hint for hint in conflicts if hint.assembly == genome.UNSUPPORTED_ASSEMBLY]


def get_header_hints(header: VcfHeader) -> list[AssemblyHint]:
    """Return the hints of the ##contig lines, or else that of ##reference or ##assembly.

    Contig lines take precedence because liftover tools often leave ##reference unchanged.
    """
    hints = get_contig_hints(header.name, header.get_contigs())
    if not hints and (named_assembly := header.get_named_assembly()):
        assembly, line_number = named_assembly
        return [
            AssemblyHint(assembly, header.name, "the genome that the header names", line_number)
        ]
    return hints


def get_contig_hints(
    source: str, contigs: Iterable[tuple[str, int | None, int | None]]
) -> list[AssemblyHint]:
    """Derive hints from the accessions and lengths of (name, length, line number) tuples."""
    hints = []
    for name, length, line_number in contigs:
        chromosome, accession_assembly = genome.identify_contig(name)
        if accession_assembly:
            hints.append(AssemblyHint(accession_assembly, source, f"contig {name}", line_number))
        if not length or genome.is_pseudoautosomal_contig(name):
            continue
        if assembly := _find_assembly_by_length(chromosome, length):
            description = f"the length of contig {name}"
            hints.append(AssemblyHint(assembly, source, description, line_number, is_length=True))
    return hints


def reconcile_hints(hints: Sequence[AssemblyHint]) -> AssemblyHint | None:
    """Return the first hint; raise `AssemblyError` unless all name one supported assembly."""
    if not hints:
        return None
    first_hint = hints[0]
    for hint in hints:
        cause = f"{hint.description} is that of {hint.assembly}"
        if hint.assembly == genome.UNSUPPORTED_ASSEMBLY:
            if hint.is_length and hint.line_number and first_hint.source != _OPTION:
                cause += "; if only the header is wrong, give --assembly"
            raise AssemblyError(hint.source, cause, hint.line_number)
        if hint.assembly != first_hint.assembly:
            cause += f", but {first_hint.format_origin(hint.source)} says {first_hint.assembly}"
            raise AssemblyError(hint.source, cause, hint.line_number)
    return first_hint


def _find_assembly_by_length(chromosome: int, length: int) -> str | None:
    """Return the assembly in which a nuclear chromosome has `length`; None if uninformative."""
    if chromosome >= genome.MT:
        return None
    assembly_by_length = {lengths[chromosome]: name for name, lengths in genome.LENGTHS.items()}
    # A contig of less than half the chromosome's length is an excerpt from any assembly.
    if length <= min(assembly_by_length) / 2:
        return None
    return assembly_by_length.get(length, genome.UNSUPPORTED_ASSEMBLY)
