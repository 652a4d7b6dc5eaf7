"""Single-residue substitutions, which mapping produces and scoring consumes."""

from typing import NamedTuple

from mislens.arrays import IntArray


class Substitutions(NamedTuple):
    """Arrays of shape (substitution,). `ref` and `alt` index `residues.LETTERS`.

    `ref` differs from the protein's residue at `site_index` if the call's REF does.
    """

    site_index: IntArray
    ref: IntArray
    alt: IntArray
