"""The axes of `matrix`. Their values are put into a table before anything else reads it.

A matrix under `[tool.wheelyard]` multiplies only the variants that use its axes, and a variant's
own list for an axis replaces the common one. A value is inserted as written, with no quoting, even
in a command. The `ci` keys that apply to the whole pipeline cannot hold an axis.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from itertools import product
from typing import Any

from wheelyard.config.placeholders import BUILT_IN, fill, is_name, names_in
from wheelyard.config.values import strings_in
from wheelyard.errors import SettingError, choose_from

Axes = dict[str, tuple[str, ...]]

_NO_DOT = "-nodot"
_MOST_COMBINATIONS = 1000
_EXAMPLE = '{ torch = ["2.8", "2.9"] }'
# A list of one record may be written as that table, which is no good with an entry missing.
_RECORDS = ("waive", "quarantine")
# These are axes of every variant, and show in a wheel's tags instead of its name.
_OWN_KEYS = {"python": "python", "machine": "machines", "machines": "machines"}


def read_axes(table: object) -> Axes:
    if not isinstance(table, dict):
        raise SettingError("matrix", "is not a table", fix=f"write it as matrix = {_EXAMPLE}")
    axes: Axes = {}
    for written, values in table.items():
        axis, key = written.replace("_", "-"), f"matrix.{written}"
        if not is_name(axis) or axis.endswith(_NO_DOT):
            fix = f"use small letters, digits and `-`, and do not end with `{_NO_DOT}`"
            raise SettingError(key, "cannot be the name of a placeholder", fix=fix)
        if axis in BUILT_IN:
            raise SettingError(key, f"would hide the built-in `{{{axis}}}`", fix="rename the axis")
        if axis in axes:
            raise SettingError(key, "given twice, with `-` and with `_`", fix="remove one")
        axes[axis] = _values(key, values)
    return axes


def _values(key: str, written: object) -> tuple[str, ...]:
    if isinstance(written, str):
        written = written.replace(",", " ").split()
    items = written if isinstance(written, list) else [written]
    if not items:
        raise SettingError(key, "the list is empty", fix="give it a value, or remove the axis")
    return tuple(dict.fromkeys(_value(key, item) for item in items))


def _value(key: str, item: object) -> str:
    if isinstance(item, Decimal) and str(item) != str(float(item)):
        message = f"TOML reads a bare {item} as the number {float(item)}"
        raise SettingError(key, message, fix=f'put it in quotes: "{item}"')
    if not isinstance(item, str | int | Decimal):
        fix = f"write it as matrix = {_EXAMPLE}; `skip` leaves combinations out"
        raise SettingError(key, "holds a value that is neither a string nor a number", fix=fix)
    return str(item).lower() if isinstance(item, bool) else str(item)


def combinations(axes: Axes) -> Iterator[dict[str, str]]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def first(axes: Axes) -> dict[str, str]:
    return next(combinations(axes))


def placeholders(combination: Mapping[str, str]) -> dict[str, str]:
    """Names and URLs often want a release without its dot: `cu{cuda-nodot}`."""
    undotted = {axis + _NO_DOT: value.replace(".", "") for axis, value in combination.items()}
    return {**combination, **undotted}


def filled(value: Any, values: Mapping[str, str]) -> Any:
    """A TOML value with `values` in each of its strings and keys."""
    if isinstance(value, dict):
        return {fill(key, values): filled(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [filled(item, values) for item in value]
    return fill(value, values) if isinstance(value, str) else value


def without(
    table: dict[str, Any], axes: Collection[str], only: dict[str, Any] | None = None
) -> dict[str, Any]:
    """The entries that hold none of `axes`. With `only`, those that it lacks stay in any case."""
    replacing = {key.replace("_", "-"): value for key, value in (only or {}).items()}
    kept = {}
    for key, value in table.items():
        other = replacing.get(key.replace("_", "-"))
        if only is not None and other is None:
            kept[key] = value
        elif isinstance(value, dict) and key not in _RECORDS and _axes_in(key).isdisjoint(axes):
            kept[key] = without(value, axes, other if isinstance(other, dict) else None)
        elif _axes_in([key, value]).isdisjoint(axes):
            kept[key] = value
    return kept


def used(axes: Axes, value: Any) -> Axes:
    present = _axes_in(value)
    return {axis: values for axis, values in axes.items() if axis in present}


def _axes_in(value: Any) -> set[str]:
    return {name.removesuffix(_NO_DOT) for text in strings_in(value) for name in names_in(text)}


def check_name(name: str, axes: Axes) -> None:
    for each in sorted(_axes_in(name) - axes.keys()):
        known = [f"{{{axis}}}" for axis in axes]
        fix = choose_from(f"{{{each}}}", known) if axes else f"add matrix = {{ {each} = [...] }}"
        raise SettingError("matrix", f"the name holds `{{{each}}}`, which is no axis", fix=fix)


def check_defined(axes: Axes, everyones: Collection[str], value: Any) -> None:
    for axis in sorted(_axes_in(value).intersection(everyones) - axes.keys()):
        raise SettingError(
            "matrix",
            f"this variant's keys hold `{{{axis}}}`, which only another variant has as an axis",
            fix=f"give it the axis too, or move the keys with `{{{axis}}}` into that variant",
        )


def check_named(axes: Axes, names: str, example: str) -> None:
    """Only its name tells a variant's wheel from another's."""
    for axis, values in axes.items():
        if len(values) > 1 and axis not in _axes_in(names):
            fix = (
                f'name the variant [tool.wheelyard.variants."{example}-{axis}{{{axis}}}"], or '
                "keep the axis, and the keys that hold it, to the variants that need it"
            )
            if axis in _OWN_KEYS:
                fix = f"remove the axis, and list its values under the key `{_OWN_KEYS[axis]}`"
            raise SettingError(
                f"matrix.{axis}",
                f"the variant's name lacks `{{{axis}}}`, so {values[0]} and {values[1]} would "
                "give one file name",
                fix=fix,
            )


def check_used(axes: Axes, value: Any) -> None:
    for axis in sorted(axes.keys() - _axes_in(value)):
        fix = f"write `{{{axis}}}` where its value belongs, or remove the axis"
        raise SettingError(f"matrix.{axis}", "has no effect", fix=fix)


def check_size(axes: Axes) -> None:
    if (count := math.prod(map(len, axes.values()))) > _MOST_COMBINATIONS:
        sizes = " x ".join(f"{len(values)} {axis}" for axis, values in axes.items())
        message = f"{sizes} makes {count:,} variants, past the limit of {_MOST_COMBINATIONS:,}"
        fix = "drop values from its axes, or declare the combinations that you want as variants"
        raise SettingError("matrix", message, fix=fix)
