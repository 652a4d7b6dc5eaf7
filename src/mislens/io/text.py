"""Read a text file or standard input, compressed or not."""

import os
from collections.abc import Iterator
from pathlib import Path

from mislens.errors import InputError

_ZIP_MAGIC = "PK\x03\x04"


def read_lines(path: Path | None) -> Iterator[str]:
    """Yield the lines of `path`, or of standard input for None, with their line feeds.

    Decompress gzip, BGZF, bzip2, xz and Zstandard. Decode invalid UTF-8 as U+FFFD.
    """
    # Deferred, because `annotate` rarely reads a text file and would pay for these at start-up.
    from compression.zstd import ZstdError
    from lzma import LZMAError

    from isal.igzip_lib import IsalError
    from xopen import xopen

    source = path or "standard input"
    with open(path or os.dup(0), "rb") as stream:  # noqa: PTH123
        try:
            with xopen(stream, "rt", threads=0, encoding="utf-8-sig", errors="replace") as file:
                first_line = file.readline()
                if "\0" in first_line or first_line.startswith(_ZIP_MAGIC):
                    cause = "this is not UTF-8 text; from a spreadsheet, save it as CSV UTF-8"
                    raise InputError(source, cause, 1)
                yield first_line
                yield from file
        except (EOFError, OSError, IsalError, LZMAError, ZstdError) as error:  # type: ignore[misc]
            # gzip and bzip2 report invalid data as an OSError that has no errno.
            if isinstance(error, OSError) and error.errno:
                raise
            raise InputError(source, "the compressed file is cut short or corrupt") from None
