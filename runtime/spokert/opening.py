"""Starts the executor, on a saved plan or on a model. Only a model needs onnx."""

import errno
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from spokert import _native
from spokert.config_entries import EXTERNAL_DATA_FOLDER
from spokert.errors import (
    FallbackWarning,
    InvalidArgumentError,
    NoSuchFileError,
    UnsupportedOperatorError,
)
from spokert.interface import Interface
from spokert.options import SessionOptions
from spokert.plan_cache import CacheEntry, PlanRecord
from spokert.plan_files import PLAN_MAGIC, is_plan_file, operators_of_plan
from spokert.plugins import advice_for, complete, is_custom_domain
from spokert.providers.registry import CPU, REFERENCE
from spokert.providers.selection import Selection
from spokert.zip_maps import OBJECT_PROVIDER

if TYPE_CHECKING:
    from spokert.compiler.frontend.source import ModelSource


@dataclass(frozen=True)
class Opened:
    executor: _native.Session
    interface: Interface
    providers: Sequence[str]


def open_source(source: "ModelSource", selection: Selection, options: SessionOptions) -> Opened:
    if isinstance(source, str | os.PathLike) and not Path(source).exists():
        raise NoSuchFileError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(source))
    plan = _as_plan(source)
    if plan is None and (folder := options._entries.get(EXTERNAL_DATA_FOLDER)):
        from spokert.compiler.frontend.source import WithDataFolder

        source = WithDataFolder(source, Path(folder))
    if not (options._overrides or options.optimized_model_filepath):
        if plan is not None:
            return _open_plan(plan, selection)
        entry = _cache_entry(source, selection, options)
        if entry and (cached := entry.load()):
            return _open_cached(*cached, selection)
        return _open_model(source, selection, options, entry)
    if plan is not None:
        raise InvalidArgumentError(
            "a plan is compiled already, so its dimensions and initializers cannot be overridden, "
            "nor can it be saved to optimized_model_filepath; open the ONNX model"
        )
    from spokert.compiler.frontend.overrides import edit_model, save_model

    model = edit_model(source, options._overrides)
    opened = _open_model(model, selection, options)
    if options.optimized_model_filepath:
        save_model(model, options)
    return opened


def _as_plan(source: "ModelSource") -> memoryview | bytes | None:
    """The plan's bytes or its path, as the executor takes them, or None for a model."""
    if isinstance(source, bytes) and source.startswith(PLAN_MAGIC):
        return memoryview(source)
    if isinstance(source, str | os.PathLike) and is_plan_file(Path(source)):
        return os.fsencode(source)
    return None


def _open_plan(plan: memoryview | bytes, selection: Selection) -> Opened:
    try:
        executor = _native.Session(plan, selection.tables())
    except UnsupportedOperatorError as refusal:
        executor = _retry_with_plugins(plan, selection, refusal)
    inputs, outputs, _ = executor.info()
    names = [name for name in selection.choices if name != REFERENCE or not selection.is_default]
    return Opened(executor, Interface.of_plan(inputs, outputs), names)


def _retry_with_plugins(
    plan: memoryview | bytes, selection: Selection, refusal: UnsupportedOperatorError
) -> _native.Session:
    """Only now are installed plugins looked for, so that other plans pay nothing for them."""
    wanted = {name for name in operators_of_plan(plan) if is_custom_domain(name[0])}
    plugins = complete(selection.plugins, wanted)
    if len(plugins) > len(selection.plugins):
        return _native.Session(plan, replace(selection, plugins=plugins).tables())
    if missing := wanted.difference(*(plugin.operators for plugin in plugins)):
        raise UnsupportedOperatorError(f"{refusal}; {advice_for(min(missing)[0])}") from None
    raise refusal


def _cache_entry(
    source: "ModelSource", selection: Selection, options: SessionOptions
) -> CacheEntry | None:
    """A model in memory is never cached: its owner may have kept it off the disk on purpose."""
    is_on_cpu = list(selection.choices) in ([CPU], [CPU, REFERENCE]) and not selection.plugins
    if not is_on_cpu or not isinstance(source, str | os.PathLike):
        return None
    return CacheEntry.of(Path(source), [*selection.choices, repr(options.graph_optimization_level)])


def _open_cached(plan: memoryview, record: PlanRecord, selection: Selection) -> Opened:
    tables = selection.tables()
    if partitions := [zip_map.as_partition for zip_map in record.zip_maps]:
        tables.append((_native.Provider.from_python(OBJECT_PROVIDER, partitions), {}))
    executor = _native.Session(plan, tables, consume=True)
    inputs, outputs, _ = executor.info()
    interface = Interface.of_plan(inputs, outputs, record.map_outputs)
    return Opened(executor, interface, list(selection.choices))


def _open_model(
    source: "ModelSource",
    selection: Selection,
    options: SessionOptions,
    entry: CacheEntry | None = None,
) -> Opened:
    from spokert.compiler.pipeline import compile_model

    compiled = compile_model(
        source,
        selection.providers(),
        options.graph_optimization_level,
        selection.plugins,
        weight_checksums=False,
    )
    plan, tables, interface = compiled.plan, compiled.tables, Interface.of_graph(compiled.graph)
    slow = compiled.python_nodes.get(REFERENCE) if selection.is_default else None
    if entry and compiled.record:
        entry.store(plan, compiled.record)
    del compiled  # Its weights go before the providers make their own copies.
    executor = _native.Session(plan, tables, consume=True)
    if slow:
        warnings.warn(
            f"these nodes run on the slow {REFERENCE}: {', '.join(slow)}. "
            "Pass `providers` to allow or forbid it",
            FallbackWarning,
            stacklevel=5,
        )
    return Opened(executor, interface, list(selection.choices))
