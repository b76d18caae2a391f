"""ecosystem.toml, typed."""

from functools import cache
from pathlib import Path

import msgspec


class Extensions(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    sign: str
    standard_header: str
    new_abi_from: tuple[int, ...]
    plain_labels: tuple[str, ...]
    libraries: dict[str, tuple[str, ...]]
    indexes: dict[str, str]


class Framework(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    folder: str
    sonames: tuple[str, ...]
    dlls: tuple[str, ...] = ()
    module: str | None = None
    brings: tuple[str, ...] = ()
    extensions: Extensions | None = None


class Ecosystem(msgspec.Struct, frozen=True, rename="kebab", forbid_unknown_fields=True):
    variant_label: str
    sdk_libraries: tuple[str, ...]
    frameworks: dict[str, Framework]


@cache
def ecosystem() -> Ecosystem:
    return msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=Ecosystem)
