"""Reads the items behind a stored run's metrics, for their intervals."""

from tachisto.analysis.intervals import jackknifed
from tachisto.paradigms.retrieval.caption_scores import SCORES, corpus_scores, left_out_scores
from tachisto.records.integrity import damaged
from tachisto.records.run import Run
from tachisto.records.scores import Means, ids_of


def item_means(run: Run) -> Means:
    queries, tallies = ids_of(run.table("items"), "image"), run.array("tallies")
    if len(queries) != len(tallies):
        raise damaged(run.folder / "items.csv")
    values, without = corpus_scores(tallies), left_out_scores(tallies)
    both = {"": (values, without)}
    if run.details.get("has_random_tallies"):
        chance = run.array("random_tallies")
        both["_over_random"] = values - corpus_scores(chance), without - left_out_scores(chance)
    for suffix, (values, without) in both.items():
        for score, value, own in zip(SCORES, values.tolist(), without.T, strict=True):
            yield f"test/{score}{suffix}", value, jackknifed(value, own, queries)
