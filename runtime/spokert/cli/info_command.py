"""Print this wheel's variant, its providers, and why each can or cannot start, and the plugins."""

import argparse
from importlib import metadata

import numpy as np

from spokert._native import VERSION
from spokert.errors import SpokertError
from spokert.locations import NATIVE_FOLDER
from spokert.plugins import OPERATORS_GROUP, Plugin, distribution_of, entry_points
from spokert.providers.registry import (
    CPU,
    absent_providers,
    get_available_providers,
    plugin_providers,
)
from spokert.session import InferenceSession

_PROBE = """<ir_version: 8, opset_import: ["": 14]>
probe (float[1, 4] x) => (float[1, 4] y) { y = Relu(x) }"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has none."""


def run(arguments: argparse.Namespace) -> None:
    print(f"{_distribution()} {VERSION}, in {NATIVE_FOLDER}\n")
    for name in get_available_providers():
        print(f"{name}: {_try_out(name)}", flush=True)
    for name, wheels in absent_providers().items():
        print(f"{name}: not in this wheel, but in {wheels}")
    for entry in entry_points(OPERATORS_GROUP):
        print(f"Domain {entry.name!r}, from {distribution_of(entry)}: {_operators(entry)}")


def _operators(entry: metadata.EntryPoint) -> str:
    try:
        operators = Plugin.of_entry_point(entry).operators
    except SpokertError as error:
        return str(error)
    return ", ".join(sorted(name for domain, name in operators if domain == entry.name))


def _distribution() -> str:
    """The variant's name, such as spokert-cuda129."""
    names = metadata.packages_distributions().get("spokert")
    return " and ".join(sorted(set(names))) if names else "spokert"


def _try_out(provider: str) -> str:
    """Only a run shows that the driver, the libraries and the device all work."""
    from onnx.parser import parse_model

    # A plugin's provider need not have the probe's operator.
    providers = [provider, CPU] if provider in plugin_providers() else [provider]
    try:
        session = InferenceSession(parse_model(_PROBE), providers=providers)
        session.run(None, {"x": np.zeros((1, 4), np.float32)})
    except SpokertError as error:
        reason = str(error).removeprefix(f"{provider} ").removeprefix("cannot start: ")
        return f"cannot start: {reason}"
    return "works"
