"""A reference's files, and the manifest that lists their sizes and checksums."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from mislens.arrays import Array
from mislens.errors import InputError
from mislens.reference.mapped_files import (
    BLOCK_SIZE,
    MappedArray,
    MappedFile,
    compute_block_checksums,
    create_corruption_error,
)

FORMAT_VERSION = 2
MANIFEST = "manifest.json"


def compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe_file(path: Path) -> dict[str, int | str]:
    """Return a file's entry in the manifest."""
    return {
        "bytes": path.stat().st_size,
        "sha256": compute_sha256(path),
        "block_crc32": compute_block_checksums(path),
    }


class ReferenceStore:
    """Read the manifest in `directory`, and validate the format version and all file sizes."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        path = directory / MANIFEST
        if not path.is_file():
            raise InputError(directory, f"this is not a mislens reference, as it has no {MANIFEST}")
        try:
            self.manifest: dict[str, Any] = json.loads(path.read_bytes())
            if (version := self.manifest["format"]) > FORMAT_VERSION:
                cause = f"the reference has format {version}, which needs a newer mislens"
                raise InputError(path, cause)
            self.files: dict[str, dict[str, Any]] = self.manifest["files"]
            expected_sizes = {name: entry["bytes"] for name, entry in self.files.items()}
            digests = "".join(entry["sha256"] for entry in self.files.values())
        except ValueError, LookupError, TypeError, AttributeError:
            raise create_corruption_error(path, "is not a valid manifest") from None
        self.checksum = hashlib.sha256(digests.encode()).hexdigest()
        for name, expected_size in expected_sizes.items():
            if not (directory / name).is_file():
                raise create_corruption_error(directory / name, "is missing")
            if (directory / name).stat().st_size != expected_size:
                raise create_corruption_error(directory / name, "has the wrong size")

    def verify_sha256(self) -> None:
        """Compare each file's SHA-256 digest with the manifest."""
        for name, entry in self.files.items():
            if compute_sha256(self.directory / name) != entry["sha256"]:
                raise create_corruption_error(self.directory / name, "has the wrong checksum")

    def load_array(self, name: str) -> Array:
        """Memory-map `name`.npy, read-only, and verify all of it."""
        return np.asarray(self.map_array(name))

    def map_array(self, name: str) -> MappedArray:
        """Memory-map `name`.npy, a large numeric vector or matrix, and verify only what is read."""
        return MappedArray.from_npy(self._map_file(f"{name}.npy"))

    def read_bytes(self, file_name: str) -> memoryview:
        """Memory-map a file, and verify all of it."""
        return self._map_file(file_name).read_range(0, self.files[file_name]["bytes"])

    def read_table_lines(self, name: str) -> list[str]:
        """Return the lines of `name`.tsv, without the header."""
        return str(self.read_bytes(f"{name}.tsv"), "utf-8").split("\n")[1:-1]

    def _map_file(self, name: str) -> MappedFile:
        try:
            entry = self.files[name]
            if "block_crc32" in entry:
                block_size = BLOCK_SIZE
                checksums = np.frombuffer(bytes.fromhex(entry["block_crc32"]), ">u4")
            else:  # in format 1, a file is one block
                block_size, checksums = entry["bytes"], np.array([entry["crc32"]], np.uint32)
        except ValueError, LookupError, TypeError, OverflowError:
            path = self.directory / MANIFEST
            raise create_corruption_error(path, f"has no valid checksum for {name}") from None
        return MappedFile(self.directory / name, block_size, checksums)
