"""Libraries that add operators or a provider: those that a user registers, and installed ones.

An entry point is named for the domain or the provider that it adds, and gives its library's path.
So none is loaded until a model or a caller asks for that name.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from spokert import _native
from spokert.errors import InvalidArgumentError, UnsupportedOperatorError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

OPERATORS_GROUP = "spokert.operators"
PROVIDERS_GROUP = "spokert.providers"

OperatorName: TypeAlias = tuple[str, str]
"""A domain, and a name in it."""


@dataclass(frozen=True)
class Plugin:
    path: Path
    table: _native.Plugin = field(compare=False)

    @classmethod
    def load(cls, library: str | os.PathLike[str]) -> "Plugin":
        try:
            path = Path(library).resolve()
        except (TypeError, ValueError):
            raise InvalidArgumentError(f"{library!r} is not the path of a library") from None
        return cls(path, _native.Plugin.load(os.fsencode(path)))

    @classmethod
    def of_entry_point(cls, entry: "EntryPoint") -> "Plugin":
        try:
            return cls.load(entry.load())
        except Exception as error:  # Its module may raise anything.
            raise InvalidArgumentError(
                f"the plugin {distribution_of(entry)} is broken: {error}"
            ) from error

    @property
    def operators(self) -> set[OperatorName]:
        return {(each.domain, each.name) for each in self.table.operators}


def entry_points(group: str) -> list["EntryPoint"]:
    from importlib import metadata  # It is slow to import.

    return list(metadata.entry_points(group=group))


def distribution_of(entry: "EntryPoint") -> str:
    return entry.dist.name if entry.dist else entry.value


def is_custom_domain(domain: str) -> bool:
    return domain not in {"", "spokert"} and not domain.startswith("ai.onnx")


def extend(provider: _native.Provider, plugins: Sequence[Plugin]) -> _native.Provider:
    """The provider with the plugins' operators. Two that define one operator are refused."""
    return provider.extended([plugin.table for plugin in plugins]) if plugins else provider


def complete(plugins: Sequence[Plugin], wanted: Iterable[OperatorName]) -> list[Plugin]:
    """The plugins, and the installed ones that define what they lack."""
    missing = {name for name in wanted if is_custom_domain(name[0])}
    missing.difference_update(*(plugin.operators for plugin in plugins))
    if not missing:
        return list(plugins)
    found, failures = _installed({domain for domain, _ in missing})
    needed = [plugin for plugin in found if plugin.operators & missing]
    for domain, name in sorted(missing.difference(*(plugin.operators for plugin in needed))):
        if failure := failures.get(domain):
            raise UnsupportedOperatorError(f"cannot load {domain}.{name}: {failure}") from failure
    completed = list(dict.fromkeys((*plugins, *needed)))
    require_distinct(completed)
    return completed


def require_distinct(plugins: Sequence[Plugin]) -> None:
    extend(_native.Provider.cpu(), plugins)


def advice_for(domain: str) -> str:
    return (
        f"install a plugin that has it for the domain {domain!r}, or pass its library to "
        "SessionOptions.register_custom_ops_library"
    )


def _installed(domains: set[str]) -> tuple[list[Plugin], Mapping[str, InvalidArgumentError]]:
    """The plugins for these domains, and by domain, why one did not load."""
    plugins, failures = [], {}
    for entry in entry_points(OPERATORS_GROUP):
        if entry.name not in domains:
            continue
        try:
            plugins.append(Plugin.of_entry_point(entry))
        except InvalidArgumentError as error:
            failures[entry.name] = error
    return plugins, failures
