"""Images with captions, divided into a gallery and queries."""

import functools
import re
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from torch.utils.data import DataLoader

from tachisto.data.cache.images import load_images
from tachisto.data.files.depth import PixelRange, range_notes
from tachisto.data.files.finder import ImageFinder
from tachisto.data.files.images import ImageFormat
from tachisto.data.look_alikes import near_copies, originals
from tachisto.data.source import Source, batch_loader
from tachisto.data.splits import Amount, AmountOrZero
from tachisto.data.stimulus_set import Rows, Split
from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint
from tachisto.paradigms.retrieval.caption_files import read_captions
from tachisto.paradigms.retrieval.caption_scores import Judge
from tachisto.paradigms.retrieval.tokens import is_unspaced, words
from tachisto.settings import FileOrFolder, Folder, Seed, Side, checked
from tachisto.stimuli.draws import permutation

# Of copies in different splits, the test set keeps its own.
_SPLITS = ("test", "val", "gallery")
_DEFAULT_SHARES = {"test": 0.2, "val": 0.1}
# Pixels by which the channels of a grey picture may differ after JPEG.
_GREY_LEVELS = 2
_WORD = re.compile(r"[\w']+")


class CaptionedImages(Source):
    """Each size is a count or a share of the images.

    None takes a split that the annotations list whole. Without such lists it takes 20% for test,
    10% for validation and the rest for the gallery, in a seeded order or, with
    `order="every_fifth"`, with every fifth image by name first.
    """

    shareable = True

    @checked
    def __init__(
        self,
        root: Folder,
        annotations: FileOrFolder,
        gallery_size: Amount = None,
        val_size: AmountOrZero = None,
        test_size: Amount = None,
        order: Literal["random", "every_fifth"] = "random",
        size: Side = 256,
        seed: Seed = 0,
        near_copies: bool = True,
        pixel_range: PixelRange | None = None,
    ) -> None:
        super().__init__(batch_size=16, seed=seed)
        self.root, self.source = Path(root).expanduser(), Path(annotations).expanduser()
        self.amounts = {"test": test_size, "val": val_size, "gallery": gallery_size}
        self.order, self.image_format = (
            order,
            ImageFormat(size, size, resize="crop", pixel_range=pixel_range),
        )
        self.near_copies = near_copies
        self.splits: dict[str, Split] = {}
        # How often each thing that real sets hold was met.
        self.counts: dict[str, int] = {}

    def prepare_data(self) -> None:
        """Decodes the files into the cache, once for all ranks."""
        if not self.splits:
            finder = ImageFinder(self.root)
            named = {
                finder.find(given)
                for given, text in read_captions(self.source).pairs
                if text.strip()
            }
            files = [finder.files[name] for name in sorted(filter(None, named))]
            load_images(self.root, files, self.image_format)

    def test_dataloader(self) -> DataLoader[Any]:
        """One batch with every query's position, since each search reads the whole gallery."""
        return batch_loader(torch.arange, [len(self.splits["test"])])

    def setup(self, stage: str | None = None) -> None:
        if self.splits:
            return
        finder = ImageFinder(self.root)
        by_image, listed = self._read(finder)
        self.names = sorted(by_image)
        self.captions = [by_image[name] for name in self.names]
        self.images = load_images(
            self.root, [finder.files[n] for n in self.names], self.image_format
        )
        self.image_format = self.images.image_format
        changed = range_notes(self.image_format.pixel_range)
        if any(is_unspaced(caption) for own in self.captions for caption in own):
            changed.append("In scripts without spaces, each character is scored as a word.")
        self.notes += changed
        self.pools = [listed.get(name, "") for name in self.names]
        self.fingerprint = fingerprint(self.images.contents, self.names, self.captions, self.pools)
        listed_whole = "test" in self.pools and self.amounts["test"] is None
        self.fixed_test = listed_whole or self.order == "every_fifth"
        alike = near_copies(self.images.thumbnails)
        rows = self._without_copies(originals(self.images, alike).tolist())
        grey = np.ptp(self.images.thumbnails[rows], axis=3).max(axis=(1, 2)) <= _GREY_LEVELS
        self.counts["Grey images (kept)"] = int(grey.sum())
        source = fingerprint(self.images.digests)
        chosen = self._divide(rows)
        self.splits = {
            name: Split(self.images.pixels, own, 0 * own, [self.names[r] for r in own], source)
            for name, own in (self._apart(chosen, alike) if self.near_copies else chosen).items()
            if len(own)
        }
        if changed:
            self.method_version = 2

    def contents(self) -> list[str]:
        sizes = (f"{len(self.splits.get(name, ())):,} {name}" for name in reversed(_SPLITS))
        met = [f"{name}: {count:,}" for name, count in self.counts.items() if count]
        return [f"Split: {', '.join(sizes)}; {sum(map(len, self.captions)):,} captions", *met]

    def split_fingerprint(self) -> str:
        return fingerprint(*(part for name, s in self.splits.items() for part in (name, s.rows)))

    def captions_of(self, split: str) -> list[list[str]]:
        return [self.captions[row] for row in self.splits[split].rows]

    @functools.cached_property
    def judge(self) -> Judge:
        """Of the test images. Runs that share this source share its work."""
        return Judge(self.captions_of("test"))

    @functools.cached_property
    def facts(self) -> dict[str, str]:
        lengths: list[int] = []
        vocabulary: Counter[str] = Counter()
        for caption in (c for split in self.splits for own in self.captions_of(split) for c in own):
            own = words(caption) if is_unspaced(caption) else _WORD.findall(caption.lower())
            lengths.append(len(own))
            vocabulary.update(own)
        sizes = [len(self.splits.get(name, ())) for name in ("gallery", "val", "test")]
        return {
            "Images: gallery / validation / test": " / ".join(f"{size:,}" for size in sizes),
            "Captions": f"{len(lengths):,}, or {len(lengths) / sum(sizes):.1f} an image",
            "Words a caption": f"{np.mean(lengths):.1f}, from {min(lengths)} to {max(lengths)}",
            "Distinct words": f"{len(vocabulary):,}",
            "Commonest words": ", ".join(
                f"{word} ({n:,})" for word, n in vocabulary.most_common(8)
            ),
            "One-word captions (kept)": f"{lengths.count(1):,}",
        } | {name: f"{count:,}" for name, count in self.counts.items()}

    def _read(self, finder: ImageFinder) -> tuple[dict[str, list[str]], dict[str, str]]:
        read = read_captions(self.source)
        found = {given: finder.find(given) for given in dict(read.pairs) | read.splits}
        by_image, orphans, blank = defaultdict(list), [], 0
        for given, caption in read.pairs:
            if (name := found[given]) is None:
                orphans.append(given)
            elif caption.strip():
                by_image[name].append(" ".join(caption.split()))
            else:
                blank += 1
        if not by_image:
            first = f", such as '{orphans[0]}'," if orphans else ""
            raise InputError(
                f"No image that {self.source} gives a caption{first} is in {self.root}. "
                "Check data.root and data.annotations."
            )
        if orphans:
            self.notes.append(
                f"{len(orphans):,} caption(s) are left out because their image is missing, such "
                f"as {orphans[0]}."
            )
        self.counts |= {
            "Captions whose image is missing (left out)": len(orphans),
            "Blank captions (left out)": blank,
            "Images without a caption (left out)": len(finder.files) - len(by_image),
        }
        return by_image, {name: split for g, split in read.splits.items() if (name := found[g])}

    def _without_copies(self, groups: list[int]) -> Rows:
        """One row for each picture, which takes over the captions of its copies in that split."""
        kept = dict[int, int]()
        ranks = [(*_SPLITS, "").index(pool) for pool in self.pools]
        copies = []
        for row in np.argsort(ranks, kind="stable").tolist():
            if (original := kept.setdefault(groups[row], row)) != row:
                copies.append(f"{self.names[row]} (of {self.names[original]})")
                if ranks[row] == ranks[original]:
                    own = self.captions[original]
                    own += [caption for caption in self.captions[row] if caption not in own]
        self.counts["Copies of another image (each picture counts once)"] = len(copies)
        if copies:
            self.notes.append(f"{len(copies):,} image(s) are copies, such as {copies[0]}.")
        return np.sort(list(kept.values()))

    def _apart(self, chosen: dict[str, Rows], alike: Rows) -> dict[str, Rows]:
        """A query's near-copies, such as the other frames of a burst, leave the later splits."""
        apart, taken = {}, np.zeros(alike.max() + 1, np.bool_)
        for name, rows in chosen.items():
            apart[name] = rows[~taken[alike[rows]]]
            taken[alike[rows]] = True
        count = sum(len(chosen[name]) - len(rows) for name, rows in apart.items())
        self.counts["Near-copies of a query (left out)"] = count
        # Version 1 kept them.
        self.method_version = 2 if count else 1
        remedy = "If they are separate samples that only look alike, set data.near_copies=false."
        if not len(apart["gallery"]):
            raise InputError(f"Every gallery image is a near-copy of a query. {remedy}")
        self.notes += [f"{count:,} near-copies of a query are left out. {remedy}"] * bool(count)
        return apart

    def _divide(self, rows: Rows) -> dict[str, Rows]:
        order = permutation(self.seed, "caption split", len(rows))
        if self.order == "every_fifth":
            order = np.argsort(np.arange(len(rows)) % 5, kind="stable")
        rows, listed = rows[order], Counter(self.pools[row] for row in rows)
        pools = np.array(self.pools)[rows]
        # What the lists leave open comes from the gallery's list, or else from the unlisted.
        rest = rows[pools == ("gallery" if listed["gallery"] else "")]
        if listed["gallery"]:
            self.counts["Images in no split's list (left out)"] = listed[""]
        total, chosen = len(rest), {}
        for name, amount in self.amounts.items():
            shared = name == "gallery" or not listed[name]
            pool = rest if shared else rows[pools == name]
            amount = _DEFAULT_SHARES.get(name) if amount is None and shared else amount
            if isinstance(amount, float) and amount:
                amount = max(round(amount * (total if shared else len(pool))), 1)
            count = len(pool) if amount is None else int(amount)
            if count > len(pool) or (count == 0 and name != "val"):
                raise InputError(
                    f"The {name} split needs {max(count, 1):,} image(s), and {len(pool):,} of "
                    f"{len(rows):,} are left for it. Add images, or lower data.gallery_size, "
                    "data.val_size or data.test_size."
                )
            chosen[name] = np.sort(pool[:count])
            rest = rest[count:] if shared else rest
        return chosen
