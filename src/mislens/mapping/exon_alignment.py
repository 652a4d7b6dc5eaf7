"""Aligning an isoform's translated exons to the protein of a gene that has no placed transcript."""

from collections import Counter

import numpy as np

from mislens.arrays import IntArray

UNALIGNED = -1

# Long enough that a word of one frame never matches the protein by chance.
_WORD_LENGTH = 12


def align_by_unique_words(query: str, target: str) -> IntArray:
    """Return the 0-based `target` index of each `query` residue, or UNALIGNED.

    A residue is aligned if it lies in a word that each sequence has exactly once, and all such
    words agree. Repeats, wrong frames and differing residues therefore stay unaligned.

    >>> align_by_unique_words("WWACDEFGHIKLMN", "MACDEFGHIKLMNP").tolist()
    [-1, -1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
    """
    query_words, target_words = _find_unique_words(query), _find_unique_words(target)
    starts = [
        (start, target_words[word]) for word, start in query_words.items() if word in target_words
    ]
    pairs = np.array(starts, np.int64).reshape(-1, 2, 1) + np.arange(_WORD_LENGTH)
    lowest, highest = np.full(len(query), len(target)), np.full(len(query), UNALIGNED)
    np.minimum.at(lowest, pairs[:, 0], pairs[:, 1])
    np.maximum.at(highest, pairs[:, 0], pairs[:, 1])
    return np.where(lowest == highest, highest, UNALIGNED)


def _find_unique_words(sequence: str) -> dict[str, int]:
    """Map each word that occurs once, and has no unknown residue, to its start."""
    words = [
        sequence[start : start + _WORD_LENGTH] for start in range(len(sequence) - _WORD_LENGTH + 1)
    ]
    counts = Counter(words)
    return {
        word: start for start, word in enumerate(words) if counts[word] == 1 and "X" not in word
    }
