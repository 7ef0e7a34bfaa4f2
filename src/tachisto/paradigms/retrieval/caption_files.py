"""Reads captions from COCO JSON, Flickr8k's token file, or a table."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from tachisto.data.files.finder import CocoImage
from tachisto.data.files.tables import IMAGE_COLUMN, plain_name, read_columns
from tachisto.data.files.text import Faults, read_json, read_text
from tachisto.errors import InputError

_FLICKR_LINE = re.compile(r"\s*([^\t#]+)#(\d+)(?:[\t ]+([^\t]*)\s*)?")
_SPLIT_NAMES = {
    **dict.fromkeys(["gallery", "train", "training", "restval"], "gallery"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "query"], "test"),
}
_COLUMNS = {
    "image": IMAGE_COLUMN,
    "caption": ("text", "comment", "description", "sentence", "caption1"),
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
        return _read_coco(path)
    lines = read_text(path).split("\n")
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
        own = [table.rows[row][column] for column in numbered]
        read.pairs += [(image, caption) for caption in list(filter(None, own)) or [""]]
        if not image:
            faults.add(table.place(row), "The image is blank. Name it on every row.")
        elif given := table.cell("split", row).casefold():
            if given not in _SPLIT_NAMES:
                faults.add(table.place(row), f"The split is '{given}'. Give train, val or test.")
            elif read.splits.setdefault(image, _SPLIT_NAMES[given]) != _SPLIT_NAMES[given]:
                faults.add(table.place(row), f"{image} is in two splits. Keep it in one.")
    faults.refuse()
    return read


class _CocoCaption(msgspec.Struct):
    image_id: int | str
    caption: str
    id: int = 0


class _Coco(msgspec.Struct):
    images: list[CocoImage]
    annotations: list[_CocoCaption]


def _read_coco(path: Path) -> CaptionFile:
    remedy = "A COCO captions file, captions_*.json, lists images, and annotations with a caption."
    content = read_json(path, _Coco, remedy)
    names = {image.id: image.file_name for image in content.images}
    entries = sorted(content.annotations, key=lambda entry: entry.id)
    return CaptionFile([(names.get(e.image_id, f"id {e.image_id}"), e.caption) for e in entries])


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
