"""Parse a VCF header, and replace the annotator's lines in it."""

import re
from collections.abc import Iterable, Sequence

from mislens.biology import genome
from mislens.errors import InputError

_UNSUPPORTED_ASSEMBLY_NAME = r"hg1[678]|ncbi3[456]|chm13.*|t2t|hs1|mm\d+|grcm\d+"


class InfoSchema:
    """Identify the INFO keys and header lines that a run writes, replacing an earlier run's.

    `header_prefix` begins each provenance line, as in "##mislens_".
    """

    def __init__(self, keys: Sequence[str], header_prefix: str) -> None:
        self.keys = tuple(keys)
        self.header_prefix = header_prefix
        self._encoded_keys = frozenset(key.encode() for key in keys)
        # One search for the shortest key, which begins all others, rules out most records.
        self.key_prefix = min(self._encoded_keys, key=len)
        alternatives = b"|".join(map(re.escape, self._encoded_keys))
        self.definition_pattern = re.compile(rb"##INFO=<ID=(%s)," % alternatives)

    def replace_keys(self, info_column: bytes, info_text: bytes) -> bytes:
        """Remove `keys` from an INFO column and append a text, empty or beginning with ";"."""
        fields, keys = info_column.split(b";"), self._encoded_keys
        column = b";".join([field for field in fields if field.partition(b"=")[0] not in keys])
        return column + info_text if column and column != b"." else info_text[1:] or b"."

    def owns_header_line(self, line: bytes) -> bool:
        """Return whether `line` is a provenance line or defines one of `keys`."""
        is_provenance = line.startswith(self.header_prefix.encode())
        return is_provenance or bool(self.definition_pattern.match(line))


class VcfHeader:
    """Parse `text`, which ends with the #CHROM line. Line numbers are 1-based."""

    FIXED_COLUMNS = (b"#CHROM", b"POS", b"ID", b"REF", b"ALT", b"QUAL", b"FILTER", b"INFO")

    def __init__(self, text: bytes, name: str, schema: InfoSchema) -> None:
        self.name = name
        self.text = text
        self.schema = schema
        self.lines: list[bytes] = re.findall(rb"[^\n]*\n|[^\n]+", text)
        column_names = self.lines[-1].rstrip().split(b"\t")
        if tuple(column.upper() for column in column_names[:8]) != self.FIXED_COLUMNS:
            cause = "the #CHROM line doesn't name VCF's eight fixed columns, separated by tabs"
            raise InputError(name, cause, len(self.lines))
        self.column_count = len(column_names)
        self.has_samples = self.column_count > 9
        # From VCF 4.4, a genotype also states the phase of its first allele.
        self.has_leading_phase = bool(re.match(rb"\s*##fileformat=VCFv(4\.[4-9]|[5-9])", text))
        self.was_annotated = bool(schema.definition_pattern.search(text))

    def get_contigs(self) -> list[tuple[str, int | None, int | None]]:
        """Return the name, length and line number of each ##contig line."""
        contigs: list[tuple[str, int | None, int | None]] = []
        for line_number, line in enumerate(self.lines, 1):
            if line.startswith(b"##contig=") and (name := re.search(rb"[<,] ?ID=([^,>]+)", line)):
                length_match = re.search(rb'[<,] ?length="?(\d{1,18})', line)
                length = int(length_match[1]) if length_match else None
                contigs.append((name[1].decode("latin-1"), length, line_number))
        return contigs

    def get_contig_indexes(self) -> dict[int, str]:
        """Return a BCF header's contig names by IDX, the integer that records store."""
        matches = re.findall(rb"\n##contig=<ID=([^,>]+).*,IDX=(\d+)>", self.text)
        return {int(contig_index): name.decode("latin-1") for name, contig_index in matches}

    def get_schema_key_indexes(self) -> list[int]:
        """Return the IDX of each of the schema's keys that a BCF header defines."""
        lines = filter(self.schema.definition_pattern.match, self.lines)
        return [int(line.rpartition(b",IDX=")[2].rstrip(b">\r\n")) for line in lines]

    def get_named_assembly(self) -> tuple[str, int] | None:
        """Return the assembly in ##reference or ##assembly and its line number, if unambiguous."""
        line_by_assembly = {}
        for line_number, line in enumerate(self.lines, 1):
            if line.startswith((b"##reference=", b"##assembly=")):
                # Use only the base name: directories are often named after another assembly.
                base_name = line.decode("latin-1").lower().strip().rstrip("/").rpartition("/")[2]
                for token in re.split(r"[^a-z0-9]+", base_name):
                    if assembly := genome.ALIASES.get(token):
                        line_by_assembly[assembly] = line_number
                    elif re.fullmatch(_UNSUPPORTED_ASSEMBLY_NAME, token):
                        line_by_assembly[genome.UNSUPPORTED_ASSEMBLY] = line_number
        return line_by_assembly.popitem() if len(line_by_assembly) == 1 else None

    def replace_schema_lines(self, new_lines: Iterable[str]) -> bytes:
        """Return the text without an earlier run's lines, and with `new_lines` before #CHROM."""
        *meta_lines, column_line = self.lines
        line_ending = b"\r\n" if meta_lines[0].endswith(b"\r\n") else b"\n"
        retained_lines = [line for line in meta_lines if not self.schema.owns_header_line(line)]
        encoded_lines = [line.encode() + line_ending for line in new_lines]
        return b"".join([*retained_lines, *encoded_lines, column_line])
