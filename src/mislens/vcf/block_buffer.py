"""Hold consecutive blocks of an input in as little memory as their next use allows."""

import threading
import weakref
from itertools import accumulate, pairwise

from isal import isal_zlib

from mislens.errors import OutputError
from mislens.vcf import bgzf
from mislens.vcf.bgzf import Block

_MAX_SPOOL_MEMORY = 32 << 20


class Spool:
    """Store bytes in memory up to a limit, and then in an anonymous temporary file."""

    def __init__(self) -> None:
        import tempfile  # deferred: most runs never create a spool

        self._file = tempfile.SpooledTemporaryFile(_MAX_SPOOL_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def append_data(self, data: bytes) -> int:
        """Store `data` and return its offset."""
        try:
            with self._lock:
                offset = self._file.seek(0, 2)
                self._file.write(data)
                self._file.flush()
        except OSError as error:
            cause = f"a temporary file can't be written ({error.strerror}); set TMPDIR"
            raise OutputError(cause) from None
        return offset

    def read_data(self, start: int, end: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(end - start)


class BlockBuffer:
    """Store the blocks of a batch. Only one thread at a time may use a buffer."""

    def __init__(self, blocks: list[Block]) -> None:
        self.offsets = [0, *accumulate(len(block.data) for block in blocks)]
        self._bgzf_blocks = [block.compressed_data for block in blocks]
        self._data: list[bytes | bytearray | None] = [block.data for block in blocks]
        # The spool, the bounds of each compressed block in it, and whether each is BGZF.
        self._spooled: tuple[Spool, list[int], list[bool]] | None = None

    @property
    def bgzf_blocks(self) -> list[bytes | None]:
        """Return the input's compressed form of each block, or None where there is none."""
        self._restore_blocks()
        return self._bgzf_blocks

    @property
    def memory_size(self) -> int:
        return sum(map(len, filter(None, [*self._bgzf_blocks, *self._data])))

    def read_blocks(self, start: int = 0, end: int | None = None) -> bytes:
        """Return the uncompressed bytes of a half-open range of blocks."""
        pairs = zip(self.bgzf_blocks[start:end], self._data[start:end], strict=True)
        return b"".join(
            [
                bgzf.inflate_block(block) if block and not data else data or b""
                for block, data in pairs
            ]
        )

    def release_inflated_data(self) -> None:
        """Keep only the BGZF form of the blocks that have one."""
        pairs = zip(self._bgzf_blocks, self._data, strict=True)
        self._data = [None if block else data for block, data in pairs]

    def move_to_spool(self, spool: Spool) -> None:
        """Keep the blocks, compressed, in `spool` until they are next read."""
        pairs = zip(self.bgzf_blocks, self._data, strict=True)
        parts = [block or isal_zlib.compress(data or b"", 1) for block, data in pairs]
        bounds = list(accumulate(map(len, parts), initial=spool.append_data(b"".join(parts))))
        self._spooled = spool, bounds, list(map(bool, self._bgzf_blocks))
        self._bgzf_blocks, self._data = [], []

    def _restore_blocks(self) -> None:
        if not self._spooled:
            return
        (spool, bounds, bgzf_mask), self._spooled = self._spooled, None
        for (start, end), is_bgzf in zip(pairwise(bounds), bgzf_mask, strict=True):
            part = spool.read_data(start, end)
            self._bgzf_blocks.append(part if is_bgzf else None)
            self._data.append(None if is_bgzf else isal_zlib.decompress(part))
