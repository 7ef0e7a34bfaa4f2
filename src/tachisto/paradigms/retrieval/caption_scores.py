"""The lab's word overlap and standard BLEU."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU

from tachisto.paradigms.retrieval.tokens import tokens, words

SCORES = ("word_overlap", "bleu_1", "bleu_2", "bleu_3", "bleu_4")

# A row a query: its word overlap, the candidate's and the nearest reference's length, then matched
# and total 1- to 4-grams. Corpus BLEU is a function of the columns' sums.
Tallies = NDArray[np.float64]


def word_overlap(candidate: str, reference: str) -> float:
    """Distinct shared tokens over the candidate's length. The lab calls this BLEU-1; it is not."""
    own = tokens(candidate)
    return len(set(own) & set(tokens(reference))) / max(len(own), 1)


class Judge:
    """Scores one candidate for each query; `references` holds each query's own captions."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        self.first = [captions[0] for captions in references]
        self.references = [[" ".join(words(c)) for c in captions] for captions in references]
        self._bleu = BLEU(tokenize="none", smooth_method="none", effective_order=True)
        # Methods often agree on a query's caption.
        self._known: dict[tuple[int, str], list[float]] = {}

    def __call__(self, candidates: Sequence[str]) -> Tallies:
        return np.array([self._tally(*pair) for pair in enumerate(candidates)], dtype=np.float64)

    def _tally(self, query: int, candidate: str) -> list[float]:
        if (query, candidate) not in self._known:
            bleu = self._bleu.sentence_score(" ".join(words(candidate)), self.references[query])
            self._known[query, candidate] = [
                word_overlap(candidate, self.first[query]),
                *(bleu.sys_len, bleu.ref_len, *bleu.counts, *bleu.totals),
            ]
        return self._known[query, candidate]


def _from_sums(sums: Tallies, queries: int) -> list[float]:
    own, reference, *grams = (round(total) for total in sums[1:].tolist())
    return [sums[0] / queries] + [
        BLEU.compute_bleu(grams[:n], grams[4 : 4 + n], own, reference, max_ngram_order=n).score
        / 100
        for n in range(1, 5)
    ]


def corpus_scores(tallies: Tallies) -> NDArray[np.float64]:
    """In the order of SCORES, from 0 to 1."""
    return np.array(_from_sums(tallies.sum(axis=0), len(tallies)))


def left_out_scores(tallies: Tallies) -> NDArray[np.float64]:
    """(queries, SCORES): the corpus's scores without each query in turn."""
    others = max(len(tallies) - 1, 1)
    return np.array([_from_sums(sums, others) for sums in tallies.sum(axis=0) - tallies])
