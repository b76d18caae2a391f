"""Plans, below InferenceSession: compiled from a model, or written step by step."""

import mmap
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from models import CPU, parse

from spokert import _native
from spokert.compiler.emit.plan import Step, write_plan
from spokert.compiler.ir.graph import Graph, type_of_array
from spokert.compiler.pipeline import compile_model
from spokert.providers.native import NativeProvider
from spokert.values import from_native, tagged

ONE_THREAD = NativeProvider(_native.Provider.cpu(), {"intra_op_num_threads": 1})

needs_block_reuse = pytest.mark.skipif(
    "libasan" in Path("/proc/self/maps").read_text(),
    reason="under AddressSanitizer each tensor is an allocation of its own",
)


def compile_plan(model, providers=(ONE_THREAD,)) -> bytes:
    return bytes(compile_model(model, providers).plan)


def step(op_type, inputs, outputs, provider=CPU, version=14, bodies=None, **attributes) -> Step:
    """`inputs` and `outputs` are names between spaces, with `_` for one that is left out."""
    names = [tuple(name.strip("_") for name in each.split()) for each in (inputs, outputs)]
    arrays = {name: np.array(value) for name, value in attributes.items()}
    provider = "" if bodies is not None else provider
    return Step(outputs, provider, "", op_type, version, *names, arrays, bodies or {})


def hand_plan(signature: str, steps, **initializers) -> bytes:
    """`signature` is the head of a graph in ONNX's text syntax, with the type of every value."""
    proto = parse(signature + " {}").graph
    types = {name: type_of_array(array) for name, array in initializers.items()}
    types |= {v.name: v.type for v in (*proto.input, *proto.output, *proto.value_info)}
    inputs, outputs = (tuple(v.name for v in each) for each in (proto.input, proto.output))
    return bytes(write_plan(Graph((), inputs, outputs, initializers, types, {}), steps))


def in_pages(plan) -> memoryview:
    pages = mmap.mmap(-1, len(plan), flags=mmap.MAP_PRIVATE)
    pages[:] = plan
    return memoryview(pages)


def open_plan(plan, providers=(ONE_THREAD,), consume=False):
    """Return a function from a feed to the output `y`."""
    pages = plan if isinstance(plan, memoryview) else in_pages(plan)
    session = _native.Session(pages, [(p.table, p.options) for p in providers], consume)

    def run(**feed):
        [y] = session.run({name: tagged(np.asarray(value)) for name, value in feed.items()}, ["y"])
        return from_native(y)

    return run


def tables_end(plan) -> int:
    return 16 + struct.unpack_from("<Q", plan, 8)[0]


def reseal(plan: bytearray) -> bytearray:
    """Give the FlatBuffer the checksum of what it holds now."""
    end = tables_end(plan)
    struct.pack_into("<I", plan, end, zlib.crc32(plan[16:end]))
    return plan
