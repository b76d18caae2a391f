"""Print this wheel's variant, its providers, and why each can or cannot start."""

import argparse
from importlib import metadata

import numpy as np

from spokert._native import VERSION
from spokert.errors import SpokertError
from spokert.locations import NATIVE_FOLDER
from spokert.providers.registry import absent_providers, get_available_providers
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


def _distribution() -> str:
    """The variant's name, such as spokert-cuda129."""
    names = metadata.packages_distributions().get("spokert")
    return " and ".join(sorted(set(names))) if names else "spokert"


def _try_out(provider: str) -> str:
    """Only a run shows that the driver, the libraries and the device all work."""
    from onnx.parser import parse_model

    try:
        session = InferenceSession(parse_model(_PROBE), providers=[provider])
        session.run(None, {"x": np.zeros((1, 4), np.float32)})
    except SpokertError as error:
        reason = str(error).removeprefix(f"{provider} ").removeprefix("cannot start: ")
        return f"cannot start: {reason}"
    return "works"
