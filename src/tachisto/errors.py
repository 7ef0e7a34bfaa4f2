"""The error that users are meant to read."""

import difflib
import errno
from collections.abc import Iterable


class InputError(ValueError):
    """Something is wrong with the user's settings or files; the message gives the remedy."""

    def __init__(self, message: str, setting: str = "") -> None:
        super().__init__(message)
        # The argument at fault, where it is known.
        self.setting = setting


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def unknown(
    kind: str, given: object, choices: Iterable[str], limit: int = 200, setting: str = ""
) -> InputError:
    """The error for a name that is not among `choices`, with the nearest and the valid ones."""
    names = list(choices)
    nearest = difflib.get_close_matches(str(given), names, n=1)
    hint = f" Did you mean {nearest[0]}?" if nearest else ""
    listed = f"Choose from: {', '.join(names)}"
    if len(names) > limit:
        close = difflib.get_close_matches(str(given), names, n=20, cutoff=0)
        listed = f"Nearest of {len(names)}: {', '.join(close)}"
    return InputError(f"Unknown {kind} '{given}'.{hint}\n{listed}", setting)
