"""Reads the options of a provider that is written in Python."""

from collections.abc import Callable, Mapping
from typing import Any

from spokert.errors import InvalidArgumentError
from spokert.options import ProviderOptions

_FLAGS = {"1": True, "true": True, "on": True, "0": False, "false": False, "off": False}


def read_options(
    provider: str, given: ProviderOptions, readers: Mapping[str, Callable[[Any], object]]
) -> dict[str, Any]:
    """Convert each given option with its reader, which raises ValueError to say what it wants."""
    options = {}
    for name, value in given.items():
        if name not in readers:
            known = f"it has {list(readers)}" if readers else "it has no options"
            raise InvalidArgumentError(f"{provider} cannot start: unknown option {name!r}; {known}")
        try:
            options[name] = readers[name](value)
        except (TypeError, ValueError) as error:
            raise InvalidArgumentError(
                f"{provider} cannot start: option {name!r} is {value!r}: {error}"
            ) from None
    return options


def flag(value: object) -> bool:
    if (text := str(value).lower()) not in _FLAGS:
        raise ValueError("it must be true or false")
    return _FLAGS[text]


def non_negative_int(value: object) -> int:
    if not str(value).isdecimal():
        raise ValueError("it must be a non-negative integer")
    return int(str(value))
