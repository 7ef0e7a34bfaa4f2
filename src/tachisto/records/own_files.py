"""Writes a study's tables and report, and replaces only files that are as it wrote them."""

import itertools
import json
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from tachisto.errors import InputError
from tachisto.fingerprints import fingerprint
from tachisto.records.files import write_whole

_LEDGER, _EARLIER = ".written", "earlier-report"
# What each file holds near its start, by which those of a study without a ledger are known.
_MARKS = {
    "results.csv": b'"seed","status"',
    "summary.csv": b'"n","failed"',
    "differences.csv": b'"metric","condition","minus"',
    "summary.md": b" | sd | 95% interval |",
    "summary.tex": rb" & sd & 95\% interval",
    "report.html": " · tachisto</title>".encode(),
}


class OwnFiles:
    """Names are paths below the study's folder. Write under the study's lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Files from before there was a ledger, in which an edit would not show.
        self._unproven: list[str] = []
        try:
            self._known: dict[str, list[str]] = json.loads((folder / _LEDGER).read_bytes())
        except (OSError, ValueError):
            self._unproven = [name for name in self._recognised() if (folder / name).is_file()]
            self._known = {name: [self._digest(name)] for name in self._unproven}

    def _recognised(self) -> list[str]:
        found = [
            name
            for name, mark in _MARKS.items()
            if (self.folder / name).is_file() and mark in (self.folder / name).read_bytes()[:5000]
        ]
        stems = self.folder / "figures" / _LEDGER
        for stem in stems.read_text(encoding="utf-8").split() if stems.is_file() else []:
            found += [f"figures/{stem}.png", f"figures/{stem}.svg"]
        return found

    def _digest(self, name: str) -> str:
        path = self.folder / name
        return fingerprint(path.read_bytes()) if path.is_file() else "no file"

    def _is_own(self, name: str) -> bool:
        return self._digest(name) in self._known.get(name, ())

    def require_free(self, names: Iterable[str] | None = None) -> None:
        """By default, all that a study is known to write here."""
        for name in [*_MARKS, *self._known] if names is None else names:
            if os.path.lexists(self.folder / name) and not self._is_own(name):
                raise InputError(
                    f"{self.folder / name} would be replaced, and tachisto did not write it, or it "
                    "has been edited since. Move or rename that file, or put the results elsewhere."
                )

    def write(self, files: Mapping[str, str | bytes]) -> None:
        self.require_free(files)
        self._keep_copies()
        encoded = {
            n: c.encode(errors="replace") if isinstance(c, str) else c for n, c in files.items()
        }
        # Before the files and with their present digests, so that an interruption disowns none.
        self._known |= {n: [self._digest(n), fingerprint(c)] for n, c in encoded.items()}
        self._save()
        for name, content in encoded.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            write_whole(self.folder / name, content)

    def _keep_copies(self) -> None:
        names = (_EARLIER + f"-{number}" * (number > 1) for number in itertools.count(1))
        place = next(own for name in names if not (own := self.folder / name).exists())
        while self._unproven:
            (copy := place / (name := self._unproven.pop())).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copy2(self.folder / name, copy)

    def keep_only(self, names: Iterable[str]) -> None:
        """Removes what an earlier report had and this one lacks."""
        for name in self._known.keys() - set(names):
            if self._is_own(name) and (name in _MARKS or Path(name).parent == Path("figures")):
                (self.folder / name).unlink(missing_ok=True)
            del self._known[name]
        self._save()

    def _save(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_whole(self.folder / _LEDGER, json.dumps(self._known, sort_keys=True))
