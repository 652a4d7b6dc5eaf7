"""Reading and writing the JSON file of --summary."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mislens.annotation.summary import TOTALS, Summary
from mislens.errors import InputError
from mislens.io.output import OutputFile
from mislens.io.paths import FilePath

_PROVENANCE_KEYS = ("command", "assembly", "version", "reference", "model", "known")


@contextmanager
def open_summary_writer(path: FilePath | None) -> Iterator[Callable[[Summary], None]]:
    """Yield a function that writes a summary to `path`, or discards it if `path` is None.

    The file is opened on entry, so that an unwritable path fails before any work is done.
    """
    if path is None:
        yield lambda _: None
        return
    output = OutputFile(Path(path))
    with output.open():
        yield lambda summary: output.write(_encode_summary(summary, Path(path).name))


def read_summary(path: Path) -> Summary:
    """Parse a summary file, ignoring its MultiQC keys."""
    try:
        content = json.loads(path.read_bytes())
        return Summary(
            provenance={key: value for key, value in content.items() if key in _PROVENANCE_KEYS},
            classes=_parse_counts(content["classes"]),
            levels=_parse_counts(content["levels"]),
            flags=_parse_counts(content["flags"]),
            **{name: int(content[name]) for name in TOTALS},
        )
    except ValueError, LookupError, TypeError, AttributeError, OverflowError:
        raise InputError(path, "this is not a summary that mislens wrote") from None


def _parse_counts(counts: dict[str, int]) -> Counter[str]:
    return Counter({name: int(count) for name, count in counts.items()})


def _encode_summary(summary: Summary, file_name: str) -> bytes:
    from mislens.annotation.multiqc import MULTIQC_SUFFIX, build_multiqc_table

    content = summary.as_dict()
    if file_name.endswith(MULTIQC_SUFFIX):
        content |= build_multiqc_table(summary, file_name.removesuffix(MULTIQC_SUFFIX) or "mislens")
    return json.dumps(content, indent=1).encode() + b"\n"
