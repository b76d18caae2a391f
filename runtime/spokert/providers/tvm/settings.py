"""The provider's options. Reading them does not need TVM."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spokert.errors import InvalidArgumentError
from spokert.logs import logger as _parent
from spokert.options import ProviderOptions
from spokert.providers.options import flag, non_negative_int, read_options

NAME = "TvmExecutionProvider"
DATABASE_VARIABLE = "SPOKERT_TVM_DATABASE"
ONLY_META_SCHEDULE = (
    "AutoTVM and Ansor left TVM with Relay, and today's TVM has only MetaSchedule; "
    "tune again with `spokert tune`"
)

logger = _parent.getChild("tvm")

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Settings:
    target: Mapping[str, Any] = field(default_factory=lambda: {"kind": "llvm"})
    tuning_file_path: Path | None = None
    input_shapes: Mapping[str, Shape] = field(default_factory=dict)
    to_float16: bool = False
    to_nhwc: bool = False
    dump_subgraphs: Path | None = None
    cache_path: Path | None = None
    max_cached_shapes: int = 8


def read_settings(given: ProviderOptions) -> Settings:
    options = read_options(NAME, given, _READERS)
    options.pop("tuning_type", None)  # Its reader lets only one type pass.
    options.setdefault("tuning_file_path", _path(os.environ.get(DATABASE_VARIABLE, "")))
    names, shapes = options.pop("input_names", []), options.get("input_shapes", [])
    if isinstance(shapes, list) and len(set(names)) == len(names) == len(shapes):
        options["input_shapes"] = dict(zip(names, shapes, strict=True))
    elif names or isinstance(shapes, list):
        raise cannot_start(
            "input_names must name each shape in input_shapes once, as in 'x y' and '[1 3] [2]'; "
            "or give input_shapes alone, as a dictionary"
        )
    return Settings(**options)


def cannot_start(reason: str) -> InvalidArgumentError:
    return InvalidArgumentError(f"{NAME} cannot start: {reason}")


def _target(value: object) -> dict[str, Any]:
    """TVM takes dictionaries. Its older form, `llvm -mcpu=skylake`, is still what users know."""
    if isinstance(value, Mapping):
        target = dict(value)
    elif (text := str(value).strip()).startswith("{"):
        target = json.loads(text)
    else:
        kind, *flags = text.split() or [""]
        target = {"kind": kind, **dict(map(_target_flag, flags))}
    if target.get("kind") != "llvm":
        raise ValueError("the provider runs on this machine's CPU, so its kind must be llvm")
    return target


def _target_flag(text: str) -> tuple[str, object]:
    key, _, value = text.lstrip("-").partition("=")
    if key == "mattr":
        return key, value.split(",")
    return key, int(value) if value.isdecimal() else value or True


def _tuning_type(value: object) -> None:
    kind = re.sub("[-_]", "", str(value).lower())
    if kind in {"autotvm", "ansor", "autoscheduler"}:
        raise ValueError(ONLY_META_SCHEDULE)
    if kind != "metaschedule":
        raise ValueError("it must be MetaSchedule")


def _path(value: str | os.PathLike[str]) -> Path | None:
    return Path(value).absolute() if value else None


def _names(value: Any) -> list[str]:
    return value.split() if isinstance(value, str) else list(value)


def _shapes(value: object) -> dict[str, Shape] | list[Shape]:
    if isinstance(value, Mapping):
        return {name: tuple(map(non_negative_int, shape)) for name, shape in value.items()}
    if not isinstance(value, str) or not re.fullmatch(r"\s*(\[[\d\s,]*\]\s*)*", value):
        raise ValueError("it must be like {'x': [1, 3]}, or like '[1 3] [2]' with input_names")
    return [tuple(map(int, re.findall(r"\d+", shape))) for shape in value.split("]")[:-1]]


def _count(value: object) -> int:
    if not (count := non_negative_int(value)):
        raise ValueError("it must be at least 1")
    return count


_READERS = {
    "target": _target,
    "tuning_file_path": _path,
    "tuning_type": _tuning_type,
    "input_names": _names,
    "input_shapes": _shapes,
    "to_float16": flag,
    "to_nhwc": flag,
    "dump_subgraphs": _path,
    "cache_path": _path,
    "max_cached_shapes": _count,
}
