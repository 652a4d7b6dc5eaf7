"""The list of model checksums in a reference's models/ directory, in the format of sha256sum.

It is separate from the manifest, so that retraining does not change the reference's checksum.
"""

from pathlib import Path

from mislens.errors import InputError
from mislens.reference.mapped_files import create_corruption_error
from mislens.reference.store import MANIFEST, compute_sha256

CHECKSUM_FILE = "SHA256SUMS"


def read_model_checksums(model_directory: Path) -> dict[str, str]:
    """Return the recorded digests by file name. References of format 1 have none."""
    path = model_directory / CHECKSUM_FILE
    lines = path.read_text(errors="replace").splitlines() if path.exists() else []
    return {name: digest for digest, _, name in (line.partition("  ") for line in lines if line)}


def record_model_checksum(path: Path) -> None:
    """Record the digest of the file at `path`, if it is in a reference's models/ directory."""
    directory = path.resolve().parent
    if directory.name == "models" and (directory.parent / MANIFEST).exists():
        digests = read_model_checksums(directory) | {path.name: compute_sha256(path)}
        lines = [f"{digests[name]}  {name}\n" for name in sorted(digests)]
        (directory / CHECKSUM_FILE).write_text("".join(lines))


def verify_model_checksums(model_directory: Path) -> set[str]:
    """Compare each recorded digest with its file, and return the names of those files."""
    digests = read_model_checksums(model_directory)
    for name, digest in digests.items():
        path = model_directory / name
        if not path.is_file():
            raise create_corruption_error(path, "is missing")
        if compute_sha256(path) != digest:
            cause = (
                f"this file was replaced or damaged, as it has the wrong checksum; restore it, or "
                f"delete its line from {CHECKSUM_FILE} if the change is intended"
            )
            raise InputError(path, cause)
    return set(digests)
