"""The columns that `--info` adds, from INFO keys or from the subfields of VEP's CSQ."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from urllib.parse import unquote

from mislens.errors import InputError
from mislens.reference.transcripts import strip_version
from mislens.report.calls import Call, Entry, Info
from mislens.vcf.header import VcfHeader

_CSQ_KEY = "CSQ"
_DEFINITION_PATTERN = re.compile(r"(?m)^##INFO=<(?=(?:.*?,)?? ?ID=([^,>]+))(.*)")


class InfoColumns:
    """Accumulates a value per call for each of `keys`: KEY, INFO/KEY or CSQ/KEY."""

    def __init__(self, keys: Iterable[str], header: VcfHeader) -> None:
        self.values_by_key: dict[str, list[str]] = {key: [] for key in keys}
        self._source_name = header.name
        definitions = dict(_DEFINITION_PATTERN.findall(header.text.decode(errors="replace")))
        self._number_by_key = {
            key: match[1] if (match := re.search(r"\bNumber=([^,>]+)", definition)) else "."
            for key, definition in definitions.items()
        }
        csq_format = re.search(r'Format: ([^"]+)', definitions.get(_CSQ_KEY, ""))
        self._csq_names = csq_format[1].strip().split("|") if csq_format else []

    def add_call(self, call: Call, info: Info) -> None:
        """Append the values of `call`. `info` is that of its record."""
        csq_entries = None
        for key, values in self.values_by_key.items():
            info_key, csq_name = key.removeprefix("INFO/"), key.removeprefix(f"{_CSQ_KEY}/")
            if info_key in info:
                value = self._select_info_value(info_key, info[info_key], call)
            elif csq_name in self._csq_names:
                csq_entries = csq_entries or self._select_csq_entries(info.get(_CSQ_KEY), call)
                cells = (entry.get(csq_name, "") for entry in csq_entries)
                value = "&".join(dict.fromkeys(filter(None, cells)))
            else:
                value = ""
            values.append("" if value == "." else unquote(value))

    def validate_keys(self) -> None:
        """Raise `InputError` for a key that the header doesn't define and no call has."""
        for key, values in self.values_by_key.items():
            is_defined = key.removeprefix("INFO/") in self._number_by_key
            if is_defined or key.removeprefix(f"{_CSQ_KEY}/") in self._csq_names or any(values):
                continue
            names = {name.lower(): name for name in (*self._number_by_key, *self._csq_names)}
            similar = [names[name] for name in get_close_matches(key.lower(), names)]
            hint = f"; similar names are {', '.join(similar)}" if similar else ""
            cause = f"--info {key!r} is neither an INFO key nor a subfield of {_CSQ_KEY}{hint}"
            raise InputError(self._source_name, cause)

    def _select_info_value(self, key: str, value: str | None, call: Call) -> str:
        """Return the ALT's own item of a Number=A or Number=R value, and any other one whole."""
        if value is None:
            return "yes"
        ref_count = {"A": 0, "R": 1}.get(self._number_by_key.get(key, "."))
        items = value.split(",")
        if ref_count is None or len(items) != ref_count + call.alt_count:
            return value
        return items[ref_count + call.alt_number - 1]

    def _select_csq_entries(self, csq: str | None, call: Call) -> list[Entry]:
        """Return the ALT's entries: for the headline's transcript, else its gene, else all."""
        entries = call.select_allele_entries(
            dict(zip(self._csq_names, text.split("|"), strict=False))
            for text in (csq or "").split(",")
        )
        if not (headline := call.headline):
            return entries
        transcripts = {headline["Feature"], strip_version(headline["RefSeq"])} - {""}
        return (
            [entry for entry in entries if strip_version(entry.get("Feature", "")) in transcripts]
            or [entry for entry in entries if entry.get("SYMBOL") == headline["SYMBOL"]]
            or entries
        )
