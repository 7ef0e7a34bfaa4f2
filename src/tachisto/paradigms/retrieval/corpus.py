"""Captions as vectors of n-grams: their consensus, and the best match for a sentence."""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from tachisto.paradigms.retrieval.tokens import words

_ORDERS = 4
# BM25's usual constants (Robertson and Zaragoza 2009).
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75


def _counts(captions: Sequence[str], orders: int) -> tuple[list[sparse.csr_array], dict[str, int]]:
    """For each n up to `orders`, a matrix of captions by n-grams; and the words' columns."""
    vocabulary: dict[str, int] = {}
    numbered = [[vocabulary.setdefault(w, len(vocabulary)) for w in words(c)] for c in captions]
    owners = np.repeat(np.arange(len(captions)), list(map(len, numbered)))
    flat = grams = np.fromiter(itertools.chain.from_iterable(numbered), np.int64, len(owners))
    matrices = []
    for extra in range(orders):
        if extra:
            grams = np.unique(grams[:-1] * len(vocabulary) + flat[extra:], return_inverse=True)[1]
        whole = owners[: len(grams)] == owners[extra:]
        places = owners[extra:][whole], grams[whole]
        shape = len(captions), grams.max(initial=0) + 1
        matrices.append(sparse.csr_array((np.ones(whole.sum()), places), shape=shape))
    return matrices, vocabulary


class Consensus:
    """Picks the caption most like the others in a pool (Devlin et al. 2015).

    Likeness is the cosine between two captions' n-gram counts, summed over n from 1 to 4.
    """

    def __init__(self, captions: Sequence[str]) -> None:
        matrices, _ = _counts(captions, _ORDERS)
        for matrix in matrices:
            lengths = np.sqrt(matrix.multiply(matrix).sum(axis=1))
            matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
        self.vectors = sparse.hstack(matrices, format="csr")
        self._own_likeness = sum(np.diff(matrix.indptr) > 0 for matrix in matrices)
        self._total = np.zeros(self.vectors.shape[1])

    def choose(self, pool: NDArray[np.intp]) -> int:
        """Of equals, the first in the pool."""
        vectors = self.vectors[pool]
        np.add.at(self._total, vectors.indices, vectors.data)
        likeness = vectors @ self._total - np.take(self._own_likeness, pool)
        self._total[vectors.indices] = 0
        return int(pool[likeness.round(9).argmax()])


class CaptionIndex:
    """Scores captions against a sentence by BM25."""

    def __init__(self, captions: Sequence[str]) -> None:
        (counts,), self.vocabulary = _counts(captions, 1)
        lengths, counts = counts.sum(axis=1), counts.tocsc()
        holders = np.diff(counts.indptr)
        rarity = np.log1p((len(captions) - holders + 0.5) / (holders + 0.5))
        norm = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths[counts.indices] / lengths.mean()
        counts.data *= (
            np.repeat(rarity, holders) * (_SATURATION + 1) / (counts.data + _SATURATION * norm)
        )
        self.weights = counts

    def scores(self, sentence: str) -> NDArray[np.float64]:
        columns = sorted({self.vocabulary[w] for w in words(sentence) if w in self.vocabulary})
        return self.weights[:, columns].sum(axis=1)
