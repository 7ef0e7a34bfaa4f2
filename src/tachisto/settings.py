"""Checks arguments against their annotations, and names the kinds of value that many settings take.

A setting's rule is its annotation, so it holds alike on the command line and in a notebook.
"""

import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar, get_args

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from tachisto.errors import InputError, unknown

MAX_SIDE = 4096
MAX_ITEMS = 10_000_000
_STRICT = ConfigDict(strict=True, allow_inf_nan=False, arbitrary_types_allowed=True)


def such_that(holds: Callable[[Any], object], expects: str) -> AfterValidator:
    """A rule that pydantic lacks. `expects` ends the sentence "It should be ..."."""

    def validate(value: Any) -> Any:
        if not holds(value):
            raise ValueError(f"Input should be {expects}")
        return value

    return AfterValidator(validate)


def _existing(kind: str, exists: Callable[[Path], bool]) -> AfterValidator:
    return such_that(lambda path: path and exists(Path(path).expanduser()), f"an existing {kind}")


DIFFERENT = such_that(lambda values: len(set(values)) == len(values), "a list without repeats")

AnyPath = str | os.PathLike[str]
File = Annotated[AnyPath, _existing("file", Path.is_file)]
Folder = Annotated[AnyPath, _existing("folder", Path.is_dir)]
FileOrFolder = Annotated[AnyPath, _existing("file or folder", Path.exists)]
Text = Annotated[str, Field(min_length=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32, description="a whole number from 0 to 4,294,967,295")]
Whole = Annotated[int, Field(ge=0, le=MAX_ITEMS, description="a whole number from 0 to 10,000,000")]
Count = Annotated[int, Field(ge=1, le=MAX_ITEMS, description="a whole number from 1 to 10,000,000")]
Positive = Annotated[float, Field(gt=0, description="a number above 0")]
Probability = Annotated[float, Field(ge=0, le=1, description="a number from 0 to 1")]
Share = Annotated[float, Field(gt=0, lt=1, description="a share between 0 and 1")]
Side = Annotated[int, Field(ge=8, le=MAX_SIDE, description=f"a side from 8 to {MAX_SIDE:,}")]
Size = (
    Side
    | Annotated[Sequence[Side], Field(min_length=2, max_length=2, description="[height,width]")]
)
Names = Annotated[
    Sequence[Any], Field(min_length=1, description="a list of names, such as [car,bus]")
]


def plain(value: Any) -> Any:
    """With Python's own types in place of paths, ranges, arrays and OmegaConf's containers."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


@functools.cache
def _validator(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=_STRICT)


def _expected(kind: Any, value: Any) -> list[str]:
    """What `kind` takes, in words; nothing if it takes `value`."""
    try:
        _validator(kind).validate_python(value)
        return []
    except ValidationError as error:
        fault = error.errors()[0]["msg"].partition(" should ")[2]
    if kind is type(None):
        return ["be null"]
    for rule in reversed(getattr(kind, "__metadata__", ())):
        if isinstance(rule, FieldInfo) and rule.description:
            return [f"be {rule.description}"]
    if "Union" in type(kind).__name__:
        return [words for branch in get_args(kind) for words in _expected(branch, value)]
    return [fault]


def check(name: str, value: Any, kind: Any) -> None:
    if expected := _expected(kind, plain(value)):
        words = ", or ".join(dict.fromkeys(expected)).replace(", or be ", ", or ")
        raise InputError(f"{name}={value} is not valid. It should {words}.", setting=name)


P = ParamSpec("P")
T = TypeVar("T")


def checked(function: Callable[P, T]) -> Callable[P, T]:
    """Checks the arguments that are given. A torch module also keeps them, as `arguments`."""
    signature = inspect.signature(function)
    named = {n: p.annotation for n, p in signature.parameters.items() if p.kind != p.VAR_KEYWORD}

    @functools.wraps(function)
    def checking(*args: P.args, **kwargs: P.kwargs) -> T:
        given = dict(zip(named, args, strict=False)) | kwargs
        owner = given.pop("self", None)
        for name, value in given.items():
            if name in named:
                check(name, value, named[name])
            elif len(named) == len(signature.parameters):
                raise unknown("setting", name, list(named)[owner is not None :], setting=name)
        made = function(*args, **kwargs)
        if hasattr(owner, "forward"):
            vars(owner)["arguments"] = given
        return made

    return checking


def threads() -> int:
    """This process's share of the cores."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    given = os.environ.get("OMP_NUM_THREADS", "")
    return (int(given) if given.isdecimal() else 0) or allowed or 1


def height_and_width(size: Size) -> tuple[int, int]:
    height, width = size if isinstance(size, Sequence) else (size, size)
    return int(height), int(width)
