import csv
import json

import numpy as np
import pytest
from sacrebleu import corpus_bleu

from tachisto import InputError
from tachisto.paradigms.retrieval.caption_files import read_captions
from tachisto.paradigms.retrieval.caption_scores import Judge, corpus_scores
from tachisto.paradigms.retrieval.corpus import CaptionIndex
from tachisto.paradigms.retrieval.tokens import words

CAPTIONS = ['A man\'s "hat", red', "Ein Hut [rot] " * 6, "un chapeau élégant"]


def table(tmp_path, *cells):
    with (file := tmp_path / "a.csv").open("w", encoding="utf-8", newline="") as out:
        csv.writer(out).writerows([["image", "caption"], *(["a.jpg", cell] for cell in cells)])
    return file


@pytest.mark.parametrize(
    "written", [str, json.dumps, tuple, np.array, lambda own: [*np.array(own)]]
)
def test_a_cell_may_hold_a_list(tmp_path, written):
    read = read_captions(table(tmp_path, written(CAPTIONS), "[sic] a 'hat'"))
    assert [caption for _, caption in read.pairs] == [*CAPTIONS, "[sic] a 'hat'"]


@pytest.mark.parametrize(
    ("cells", "said"), [(["['a hat', 'a c"], "cut off"), (["a | b", "c | d"], "a row of its own")]
)
def test_unclear_cells_are_refused(tmp_path, cells, said):
    with pytest.raises(InputError, match=said):
        read_captions(table(tmp_path, *cells))


def test_karpathys_splits(tmp_path):
    sentences = [{"raw": caption, "tokens": []} for caption in CAPTIONS]
    images = [
        {"filepath": "val2014", "filename": f"{split}.jpg", "split": split, "sentences": sentences}
        for split in ("restval", "val", "test")
    ]
    (tmp_path / "a.json").write_text(json.dumps({"images": images, "dataset": "coco"}))
    read = read_captions(tmp_path / "a.json")
    assert read.pairs[:3] == [("val2014/restval.jpg", caption) for caption in CAPTIONS]
    assert list(read.splits.values()) == ["gallery", "val", "test"]


def test_chinese_is_scored_as_sacrebleu_scores_it():
    own, theirs = (
        ["一只黑色的狗在2个球旁边", "桌上有红色的 iPhone"],
        ["一只白色的狗在2个球旁边", "桌上有 iPhone"],
    )
    found = corpus_scores(Judge([[f"{one}。"] for one in theirs])([f"{one}。" for one in own]))
    assert found[-1] == pytest.approx(corpus_bleu(own, [theirs], tokenize="zh").score / 100)


def test_other_scripts_without_spaces_can_be_searched():
    assert words("고양이 한 마리") == ["고양이", "한", "마리"]
    index = CaptionIndex(["ソファーの上のねこ", "สุนัขวิ่งเล่น", "a dog"])
    assert [index.scores(query).argmax() for query in ("สุนัข", "dog")] == [1, 2]
    assert index.scores("ねこ")[0] > 0
