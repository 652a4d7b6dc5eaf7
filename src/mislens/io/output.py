"""Write output files atomically."""

import fcntl
import os
import re
import signal
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mislens.errors import OutputError
from mislens.io.paths import VCF_INDEX_SUFFIXES


class OutputFile:
    """Write to `path`, or to standard output for None, and raise `OutputError` on failure."""

    def __init__(self, path: Path | None) -> None:
        self.name = str(path or "standard output")
        # Devices and pipes can't be replaced by renaming, so they are written directly.
        self.is_atomic = path is not None and not (
            re.match(r"/dev/(std|fd/)|/proc/", str(path)) or (path.exists() and not path.is_file())
        )
        self._path = path
        self._file: BinaryIO

    @contextmanager
    def open(self, write_index: Callable[[Path], None] | None = None) -> Iterator[None]:
        """Open the output. If `is_atomic`, `path` is replaced only when the block succeeds.

        The indexes of the replaced file are removed. `write_index(temporary_path)` may write a new
        one beside the complete temporary file, and the two are then renamed together.
        """
        if self._path is None or not self.is_atomic:
            with self._translate_errors():
                target = self._path or os.dup(sys.stdout.fileno())
                self._file = open(target, "wb", buffering=0)  # noqa: PTH123, SIM115
            with self._file:
                yield
            return
        path = self._path.resolve()
        temporary_path = path.with_name(f".{path.name[:200]}.{os.urandom(4).hex()}.partial")
        try:
            with self._translate_errors():
                self._file = temporary_path.open("xb", buffering=0)
            with self._file:
                yield
                with self._translate_errors():
                    self._file.close()
            if write_index:
                write_index(temporary_path)
            with self._translate_errors():
                _replace_with_indexes(temporary_path, self._path)
        finally:
            for suffix in ("", *VCF_INDEX_SUFFIXES):
                with suppress(OSError):
                    Path(f"{temporary_path}{suffix}").unlink()

    def write(self, data: bytes) -> None:
        """Write all of `data`, retrying after a partial write."""
        remaining = memoryview(data)
        with self._translate_errors():
            while remaining:
                remaining = remaining[self._file.write(remaining) :]

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except OSError as error:
            raise OutputError(f"{self.name}: can't be written ({error.strerror})") from None


def write_file(path: Path, data: bytes) -> None:
    """Write `data` to `path` atomically."""
    output = OutputFile(path)
    with output.open():
        output.write(data)


def exit_on_termination_signals() -> None:
    """Unwind the stack on SIGTERM and SIGHUP, as on SIGINT, so that temporary files are removed."""
    for signal_number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(signal_number) != signal.SIG_IGN:  # `nohup` ignores SIGHUP
            signal.signal(signal_number, lambda number, _: sys.exit(128 + number))


def _replace_with_indexes(temporary_path: Path, path: Path) -> None:
    """Rename a file and its indexes, in an order that never pairs `path` with another's index."""
    real_path = path.resolve()
    with _lock_directory(real_path.parent):
        if real_path.exists():
            temporary_path.chmod(stat.S_IMODE(real_path.stat().st_mode))
        for suffix in VCF_INDEX_SUFFIXES:
            Path(f"{path}{suffix}").unlink(missing_ok=True)
            Path(f"{real_path}{suffix}").unlink(missing_ok=True)
        temporary_path.replace(real_path)
        for suffix in VCF_INDEX_SUFFIXES:
            if (index_path := Path(f"{temporary_path}{suffix}")).exists():
                index_path.move(f"{path}{suffix}")


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Serialize concurrent runs, unless the file system (NFS, for one) can't lock a directory."""
    with ExitStack() as stack:
        with suppress(OSError):
            descriptor = os.open(directory, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
