"""Reads captions from COCO's or Karpathy's JSON, Flickr8k's token file, or a table."""

import ast
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from tachisto.data.files.tables import IMAGE_COLUMN, WORKBOOKS, plain_name, read_columns
from tachisto.data.files.text import Faults, holds_a_list, read_json, read_text
from tachisto.errors import InputError

_FLICKR_LINE = re.compile(r"\s*([^\t#]+)#(\d+)(?:[\t ]+([^\t]*)\s*)?")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_WRAPPER = r"(?:u|np\.str_\()?"
_SPLIT_NAMES = {
    **dict.fromkeys(["gallery", "train", "training", "restval"], "gallery"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "query"], "test"),
}
_COLUMNS = {
    "image": IMAGE_COLUMN,
    "caption": (
        "captions",
        "text",
        "comment",
        "description",
        "sentence",
        "sentences",
        "raw",
        "caption1",
    ),
    "split": (),
}


@dataclass
class CaptionFile:
    # Image and caption, with each image's first caption before its others.
    pairs: list[tuple[str, str]]
    # By image, where the source divides them.
    splits: dict[str, str] = field(default_factory=dict)


def read_captions(path: Path) -> CaptionFile:
    if path.is_dir():
        raise InputError(f"Set data.annotations to the file of captions, not the folder {path}.")
    if path.suffix.lower() == ".json":
        return _read_json(path)
    if path.suffix.lower() == ".jsonl":
        raise InputError(f"{path} is JSON Lines. Save it as a CSV file with image and caption.")
    lines = [] if path.suffix.lower() in WORKBOOKS else read_text(path).split("\n")
    if any(_FLICKR_LINE.fullmatch(line) and "\t" in line for line in lines[:20]):
        return _read_flickr(path, lines)
    table = read_columns(path, _COLUMNS, ["image", "caption"], "image,caption")
    read, faults = CaptionFile([]), Faults()
    # caption1, caption2 and so on are all references.
    plain = list(map(plain_name, table.header))
    word = next(w for w in ("caption", *_COLUMNS["caption"]) if w in plain).rstrip("1")
    numbered = [i for i, name in enumerate(plain) if re.fullmatch(rf"{word}\d*", name)]
    # Word overlap is against the first caption, which is the lowest number wherever it stands.
    numbered.sort(key=lambda column: int(plain[column].removeprefix(word) or 0))
    for row, image in enumerate(table.columns["image"]):
        try:
            own = [one for column in numbered for one in _captions_in(table.rows[row][column])]
        except (ValueError, SyntaxError):
            own = []
            faults.add(table.place(row), "The list of captions is cut off. Put each in quotes.")
        read.pairs += [(image, caption) for caption in list(filter(None, own)) or [""]]
        if not image:
            faults.add(table.place(row), "The image is blank. Name it on every row.")
        elif given := table.cell("split", row).casefold():
            if given not in _SPLIT_NAMES:
                faults.add(table.place(row), f"The split is '{given}'. Give train, val or test.")
            elif read.splits.setdefault(image, _SPLIT_NAMES[given]) != _SPLIT_NAMES[given]:
                faults.add(table.place(row), f"{image} is in two splits. Keep it in one.")
    faults.refuse()
    for mark, pattern in {"line break": "\n", "|": r"\|", "[list]": r"^\[.*,.*\]$"}.items():
        if len(read.pairs) > 1 and all(re.search(pattern, own) for _, own in read.pairs if own):
            raise InputError(
                f"Every cell of {path} holds a {mark}, so each may be several captions. Give "
                "each caption a row of its own, on one line."
            )
    return read


def _captions_in(cell: str) -> list[str]:
    """Several, where the cell is a list as Python, NumPy, JSON or R writes one."""
    if cell == "[]":
        return []
    if not re.match(rf"c?[\[({{]\s*{_WRAPPER}['\"]", cell):
        return [cell]
    if not re.fullmatch(rf"c?[\[({{]\s*(?:{_WRAPPER}(?:{_QUOTED})[\s,)]*)+[\])}}]", cell):
        raise ValueError(cell)
    try:
        return list(map(str, json.loads(cell)))
    except ValueError:
        return [ast.literal_eval(one.replace("\n", " ")) for one in re.findall(_QUOTED, cell)]


class _CocoCaption(msgspec.Struct):
    image_id: int | str
    caption: str | list[str]
    id: int = 0


class _Sentence(msgspec.Struct):
    raw: str


class _Image(msgspec.Struct):
    """COCO's, or with the fields after `file_name` Karpathy's."""

    id: int | str = 0
    file_name: str = ""
    filepath: str = ""
    filename: str = ""
    split: str = ""
    sentences: list[_Sentence] = []


class _Images(msgspec.Struct):
    images: list[_Image]
    annotations: list[_CocoCaption] = []


class _Pair(msgspec.Struct):
    image: str
    caption: str | list[str]


def _listed(captions: str | list[str]) -> list[str]:
    return [captions] if isinstance(captions, str) else captions


def _read_json(path: Path) -> CaptionFile:
    remedy = (
        "Give COCO's captions_*.json, Karpathy's dataset_*.json, or a list of entries with an "
        "image and a caption."
    )
    if holds_a_list(path):
        pairs = read_json(path, list[_Pair], remedy)
        return CaptionFile([(pair.image, one) for pair in pairs for one in _listed(pair.caption)])
    content, read = read_json(path, _Images, remedy), CaptionFile([])
    names = {image.id: image.file_name for image in content.images}
    for entry in sorted(content.annotations, key=lambda entry: entry.id):
        name = names.get(entry.image_id, f"id {entry.image_id}")
        read.pairs += [(name, one) for one in _listed(entry.caption)]
    for image in (own for own in content.images if own.sentences):
        name = f"{image.filepath}/{image.filename}".lstrip("/")
        read.pairs += [(name, sentence.raw) for sentence in image.sentences]
        if image.split.casefold() not in ("", *_SPLIT_NAMES):
            raise InputError(
                f"{path}: {name} has the split '{image.split}'. Give train, val or test."
            )
        read.splits |= {name: _SPLIT_NAMES[image.split.casefold()]} if image.split else {}
    if not read.pairs:
        raise InputError(f"{path} holds no captions. {remedy}")
    return read


def _read_flickr(path: Path, lines: list[str]) -> CaptionFile:
    numbered, faults = [], Faults()
    for number, line in enumerate(lines, start=1):
        if parts := _FLICKR_LINE.fullmatch(line):
            numbered.append((int(parts[2]), parts[1], parts[3] or ""))
        # Above the first caption may stand a title or a header.
        elif line.strip() and numbered:
            faults.add(f"{path}, line {number}", "Write it as name.jpg#0, a tab, and the caption.")
    read = CaptionFile(
        [(image, caption) for _, image, caption in sorted(numbered, key=lambda n: n[0])]
    )
    for file in sorted(path.parent.iterdir()):
        if kind := re.search(r"(train|dev|test)images\.txt$", file.name.lower()):
            for name in filter(None, map(str.strip, read_text(file).split("\n"))):
                if read.splits.setdefault(name, _SPLIT_NAMES[kind[1]]) != _SPLIT_NAMES[kind[1]]:
                    faults.add(file, f"{name} is in two split lists. Keep it in one.")
    faults.refuse()
    return read
