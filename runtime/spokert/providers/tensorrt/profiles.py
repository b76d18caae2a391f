"""The ranges of input shapes for which an engine is built."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeAlias

from spokert.compiler.ir.graph import Graph
from spokert.errors import InvalidArgumentError
from spokert.providers.tensorrt.settings import NAME, Range
from spokert.values import Array

Profile: TypeAlias = Mapping[str, tuple[Range, ...]]
"""For each input, the range of each extent or, for a shape tensor, of each element."""
Point: TypeAlias = Mapping[str, Sequence[int]]
"""Those numbers in one run."""


def check_ranges(given: Profile, graph: Graph) -> None:
    """Compare the user's profile with the model."""
    for name, ranges in given.items():
        if name not in graph.types:
            raise InvalidArgumentError(
                f"{NAME} has a profile for {name!r}, but the inputs are {list(graph.inputs)}"
            )
        shape = graph.type_of(name).shape
        if shape is None:
            continue
        if len(shape) != len(ranges) or any(
            isinstance(extent, int) and not each.low == extent == each.high
            for extent, each in zip(shape, ranges, strict=True)
        ):
            raise InvalidArgumentError(
                f"{NAME} has the profile {_describe(ranges)} for {name!r}, which does not fit its "
                f"shape {list(shape)}"
            )


def covers(profile: Profile, point: Point) -> bool:
    return all(_within(ranges, point[name]) for name, ranges in profile.items())


def includes(wide: Profile, narrow: Profile) -> bool:
    return all(
        outer.low <= inner.low and inner.high <= outer.high
        for name in wide
        for outer, inner in zip(wide[name], narrow[name], strict=True)
    )


class Planner:
    """Chooses profiles for one partition. What the model and the options leave open, runs show."""

    def __init__(self, graph: Graph, given: Profile, shape_tensors: Collection[str]) -> None:
        self._shape_tensors = shape_tensors
        # An axis that shares its name with one in the user's profile shares its range.
        known: dict[int | str | None, Range] = {
            extent: each
            for name, ranges in given.items()
            for extent, each in zip(graph.type_of(name).shape or (), ranges, strict=False)
            if isinstance(extent, str)
        }
        self._limits: dict[str, Sequence[Range | None]] = {
            name: given.get(name)
            or [
                Range(extent, extent, extent) if isinstance(extent, int) else known.get(extent)
                for extent in graph.type_of(name).shape or ()
            ]
            for name in graph.inputs
            if name not in shape_tensors
        }

    def fixed(self) -> Profile | None:
        """The only profile that there will be, if it is known before any run."""
        if self._shape_tensors or any(None in limits for limits in self._limits.values()):
            return None
        return {name: tuple(filter(None, limits)) for name, limits in self._limits.items()}

    def locate(self, feed: Mapping[str, Array]) -> Point:
        for name, limits in self._limits.items():
            if not _within(limits, feed[name].shape):
                raise InvalidArgumentError(
                    f"input {name!r} has shape {list(feed[name].shape)}, outside its TensorRT "
                    f"profile {_describe(limits)}; widen trt_profile_min_shapes and "
                    "trt_profile_max_shapes"
                )
        return {
            name: array.ravel().tolist() if name in self._shape_tensors else array.shape
            for name, array in feed.items()
        }

    def candidates(self, point: Point, last: Profile | None) -> list[Profile]:
        """The widest first. A model may not hold together at the corners of a wide profile."""

        def profile(widen: Callable[[Range, int], Range]) -> Profile:
            ranges = {}
            for name, numbers in point.items():
                limits = self._limits.get(name, [None] * len(numbers))
                before = last[name] if last else [Range(n, n, n) for n in numbers]
                axes = zip(limits, before, numbers, strict=True)
                ranges[name] = tuple(limit or widen(old, n) for limit, old, n in axes)
            return ranges

        found = [profile(widen) for widen in (_with_room, _just_enough, _exactly)]
        return [each for index, each in enumerate(found) if each not in found[:index]]


def _with_room(old: Range, number: int) -> Range:
    """Out to a power of two, so that a growing sequence takes few builds."""
    if number > max(old.high, 0):
        return Range(old.low, number, 1 << (number - 1).bit_length())
    if 0 < number < old.low:
        return Range(1 << (number.bit_length() - 1), number, old.high)
    return _just_enough(old, number)


def _just_enough(old: Range, number: int) -> Range:
    return Range(min(old.low, number), number, max(old.high, number))


def _exactly(_: Range, number: int) -> Range:
    return Range(number, number, number)


def _within(ranges: Sequence[Range | None], numbers: Sequence[int]) -> bool:
    return len(ranges) == len(numbers) and all(
        each is None or each.low <= number <= each.high
        for each, number in zip(ranges, numbers, strict=True)
    )


def _describe(ranges: Sequence[Range | None]) -> str:
    def axis(each: Range | None) -> str:
        if each is None:
            return "any"
        return str(each.low) if each.low == each.high else f"{each.low} to {each.high}"

    return f"[{', '.join(map(axis, ranges))}]"
