"""Validate a command's input and output paths."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from mislens.errors import OutputError

type FilePath = str | os.PathLike[str]
# A regular file's device and inode, or a missing file's real path.
type _FileId = tuple[int, int] | Path

STANDARD_STREAM = "-"
VCF_INDEX_SUFFIXES = (".csi", ".tbi")
_INPUT_INDEX_SUFFIXES = (*VCF_INDEX_SUFFIXES, ".fai", ".gzi")
_STDIN, _STDOUT = 0, 1


def validate_paths(inputs: Iterable[FilePath | None], outputs: Iterable[FilePath | None]) -> None:
    """Raise `OutputError` if an output is also an input or another output.

    An input file includes its indexes, existing or not, and an input directory includes its files.
    An output includes its indexes, which `OutputFile` replaces or removes. "-" is the standard
    stream, and None is an option that was not given.
    """
    name_by_output: dict[_FileId, str] = {}
    for output in outputs:
        for file_id, name in dict(_identify_output(output)).items():
            if file_id in name_by_output:
                raise OutputError(f"{name}: this is also another output; name another file")
            name_by_output[file_id] = name
    for path in inputs:
        for input_id in _identify_input(path):
            if input_id in name_by_output:
                name = name_by_output[input_id]
                raise OutputError(f"{name}: this is also an input; write to another file")


def _identify_output(path: FilePath | None) -> Iterator[tuple[_FileId, str]]:
    if path is None or (file_id := _identify_file(path, _STDOUT)) is None:
        return
    if path == STANDARD_STREAM:
        yield file_id, "standard output"
        return
    yield file_id, os.fspath(path)
    for index_path in (f"{path}{suffix}" for suffix in VCF_INDEX_SUFFIXES):
        if index_id := _identify_file(index_path, _STDOUT):
            yield index_id, index_path


def _identify_input(path: FilePath | None) -> Iterator[_FileId | None]:
    if path is None:
        return
    if path == STANDARD_STREAM:
        yield _identify_file(path, _STDIN)
    elif Path(path).is_dir():
        for file_path in Path(path).rglob("*", recurse_symlinks=True):
            yield _identify_file(file_path, _STDIN)
    # A missing input may be the name of an embedded model, and can't be overwritten.
    elif Path(path).exists():
        for suffix in ("", *_INPUT_INDEX_SUFFIXES):
            yield _identify_file(f"{path}{suffix}", _STDIN)


def _identify_file(path: FilePath, stream_descriptor: int) -> _FileId | None:
    """Return None for a device, a pipe or a directory."""
    try:
        status = os.fstat(stream_descriptor) if path == STANDARD_STREAM else Path(path).stat()
    except OSError:
        return None if path == STANDARD_STREAM else Path(path).resolve()
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
