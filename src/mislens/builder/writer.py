"""File output for a reference: arrays, tables and the manifest."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from mislens.arrays import Array
from mislens.reference.store import FORMAT_VERSION, MANIFEST, describe_file


class ReferenceWriter:
    """Write the files that `ReferenceStore` reads, and record them for the manifest."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._file_names: list[str] = []

    def write_array(self, name: str, array: Array) -> None:
        np.save(self._register_file(f"{name}.npy"), np.ascontiguousarray(array))

    def write_table(self, name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        text = "".join("\t".join(row) + "\n" for row in (header, *rows))
        self._register_file(f"{name}.tsv").write_bytes(text.encode())

    def write_manifest(self, assemblies: Iterable[str], provenance: Mapping[str, str]) -> None:
        """List the files written so far. `provenance` maps source names to checksums."""
        manifest = {
            "format": FORMAT_VERSION,
            "assemblies": list(assemblies),
            "sources": dict(sorted(provenance.items())),
            "files": {
                name: describe_file(self.directory / name) for name in sorted(self._file_names)
            },
        }
        (self.directory / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")

    def _register_file(self, name: str) -> Path:
        self._file_names.append(name)
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path
