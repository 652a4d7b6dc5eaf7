"""One interface for editing the header and INFO fields of cyvcf2 and pysam records."""

import os
from typing import Any, Protocol

from mislens.formatting.info import InfoValues


class RecordAdapter(Protocol):
    def get_header_text(self) -> str: ...

    def add_header_line(self, line: str) -> None: ...

    def remove_info(self, record: Any, key: str) -> None: ...

    def set_info(self, record: Any, info: InfoValues) -> Any:
        """Return `record`, or a copy of it, with the values of `info` set."""


def create_record_adapter(reader: Any) -> RecordAdapter:
    """Wrap a `cyvcf2.VCF` or a `pysam.VariantFile`."""
    return _Cyvcf2Adapter(reader) if hasattr(reader, "raw_header") else _PysamAdapter(reader)


class _PysamAdapter:
    def __init__(self, reader: Any) -> None:
        self._reader = reader

    def get_header_text(self) -> str:
        return str(self._reader.header)

    def add_header_line(self, line: str) -> None:
        self._reader.header.add_line(line)

    def remove_info(self, record: Any, key: str) -> None:
        if key in record.info:
            del record.info[key]

    def set_info(self, record: Any, info: InfoValues) -> Any:
        for key, values in info.items():
            is_float = any(isinstance(value, float) for value in values)
            record.info[key] = values if is_float else _format_values(values)
        return record


class _Cyvcf2Adapter:
    def __init__(self, reader: Any) -> None:
        self._reader = reader

    def get_header_text(self) -> str:
        return str(self._reader.raw_header)

    def add_header_line(self, line: str) -> None:
        self._reader.add_to_header(line)

    def remove_info(self, record: Any, key: str) -> None:
        if record.INFO.get(key) is not None:
            del record.INFO[key]

    def set_info(self, record: Any, info: InfoValues) -> Any:
        is_biallelic = len(record.ALT) == 1
        for key, values in info.items():
            is_scalar_float = is_biallelic and isinstance(values[0], float)
            record.INFO[key] = values[0] if is_scalar_float else ",".join(_format_values(values))
        if is_biallelic:
            return record
        # cyvcf2 can't set a list of floats, so htslib converts the strings by parsing the record.
        import cyvcf2

        parser = cyvcf2.Writer(os.devnull, self._reader, "w")
        return parser.variant_from_string(str(record).rstrip("\n"))


def _format_values(values: list[float | str | None]) -> list[str]:
    return ["." if value is None else str(value) for value in values]
