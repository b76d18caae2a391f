"""The provider's options, under onnxruntime's names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from spokert.errors import InvalidArgumentError
from spokert.options import ProviderOptions
from spokert.providers.options import flag, non_negative_int, read_options

NAME = "TensorrtExecutionProvider"
PROFILE_OPTIONS = ("trt_profile_min_shapes", "trt_profile_opt_shapes", "trt_profile_max_shapes")

_LARGEST_EXTENT = 2**31 - 1
_LARGEST_SIZE = 2**63 - 1


class Range(NamedTuple):
    """What an engine allows for one extent, and the value for which it is tuned."""

    low: int
    best: int
    high: int


@dataclass(frozen=True)
class Settings:
    device_id: int
    float16: bool
    workspace: int
    """In bytes; 0 leaves it to TensorRT."""
    ranges: Mapping[str, tuple[Range, ...]]
    """For each axis of the values that the user gave a profile."""
    cache: Path | None


def read_settings(given: ProviderOptions) -> Settings:
    readers: dict[str, Callable[[Any], object]] = {
        "device_id": non_negative_int,
        "trt_fp16_enable": flag,
        "trt_max_workspace_size": non_negative_int,
        **dict.fromkeys(PROFILE_OPTIONS, _shapes),
        "trt_engine_cache_enable": flag,
        "trt_engine_cache_path": Path,
    }
    options = read_options(NAME, given, readers)
    folder = options.get("trt_engine_cache_path", Path()).absolute()
    return Settings(
        device_id=options.get("device_id", 0),
        float16=options.get("trt_fp16_enable", False),
        workspace=min(options.get("trt_max_workspace_size", 0), _LARGEST_SIZE),
        ranges=_ranges([options.get(name, {}) for name in PROFILE_OPTIONS]),
        cache=folder if options.get("trt_engine_cache_enable") else None,
    )


def _shapes(value: object) -> dict[str, list[int]]:
    shapes = {}
    for entry in filter(None, map(str.strip, str(value).split(","))):
        name, _, shape = entry.rpartition(":")
        extents = shape.split("x")
        if not name or not all(each.isdecimal() for each in extents):
            raise ValueError("it must look like 'image:1x3x224x224,mask:1x128'")
        if name in shapes:
            raise ValueError(f"it has two shapes for {name!r}; give one range that covers both")
        shapes[name] = list(map(int, extents))
        if max(shapes[name]) > _LARGEST_EXTENT:
            raise ValueError(f"an extent may be {_LARGEST_EXTENT} at most")
    return shapes


def _ranges(bounds: list[dict[str, list[int]]]) -> dict[str, tuple[Range, ...]]:
    ranges = {}
    for name in dict.fromkeys(name for shapes in bounds for name in shapes):
        low, best, high = (shapes.get(name, []) for shapes in bounds)
        if not len(low) == len(best) == len(high):
            raise InvalidArgumentError(
                f"{NAME} cannot start: {name!r} needs a shape of the same rank in each of "
                f"{', '.join(PROFILE_OPTIONS)}"
            )
        ranges[name] = tuple(map(Range, low, best, high))
        if not all(each.low <= each.best <= each.high for each in ranges[name]):
            raise InvalidArgumentError(
                f"{NAME} cannot start: the profile of {name!r} must have min <= opt <= max on "
                f"each axis, but has {low}, {best} and {high}"
            )
    return ranges
