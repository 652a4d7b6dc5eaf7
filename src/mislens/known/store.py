"""The embedded tables of this package, which are used with every reference."""

from functools import cache

from mislens.reference import EMBEDDED_DIRECTORY
from mislens.reference.store import ReferenceStore

KNOWN_DIRECTORY = EMBEDDED_DIRECTORY / "known"


@cache
def open_known_store() -> ReferenceStore:
    return ReferenceStore(KNOWN_DIRECTORY)
