"""The plan format and the C interfaces, below InferenceSession."""

import mmap
import struct
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from models import assert_close, network, parse, random, reference
from toolchain import PACKAGE, compile_cxx, compile_library

import spokert
from spokert import _native
from spokert.compiler.load import load
from spokert.compiler.lower import lower
from spokert.compiler.partition import partition
from spokert.compiler.plan import write_plan
from spokert.providers.native import NativeProvider
from spokert.values import from_native, tagged

NATIVE = Path(__file__).with_name("native")
INCLUDE = f"-I{PACKAGE / 'include'}"
CPU = NativeProvider(_native.Provider.cpu(), {"intra_op_num_threads": 1})
X = random(2, 12)


def compile_plan(model, providers=(CPU,), edit=lambda steps: steps) -> bytearray:
    graph = load(model)
    steps = lower(graph, partition(graph, providers), providers).steps
    return bytearray(write_plan(graph, edit(steps)))


def run_plan(plan, providers=(CPU,)):
    aligned = mmap.mmap(-1, len(plan))
    aligned[:] = plan
    session = _native.Session(memoryview(aligned), [(p.table, p.options) for p in providers])
    return [from_native(result) for result in session.run({"x": tagged(X)}, ["y"])]


def test_each_weight_starts_a_page_after_the_flatbuffer():
    plan = compile_plan(network())
    magic, version, size = struct.unpack_from("<4sIQ", plan)
    assert (magic, version) == (b"SPKP", 2)
    for weight in network().graph.initializer:
        offset = plan.index(weight.raw_data)
        assert offset >= 16 + size
        assert offset % 4096 == 0


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda plan: b"ONNX" + plan[4:], "not a spokert plan"),
        (lambda plan: plan[:4] + b"\3" + plan[5:], "format version 3, and this spokert reads"),
        (lambda plan: plan[:8] + b"\xff" * 8 + plan[16:], "impossible size"),
        (lambda plan: plan[:16] + b"\xff" * 4 + plan[20:], "fails verification"),
        (lambda plan: plan[:100], "cut short"),
        (lambda plan: plan[:-1], "past its end"),
    ],
)
def test_a_damaged_or_newer_plan_is_refused(damage, message):
    with pytest.raises(spokert.InvalidPlanError, match=message):
        run_plan(damage(compile_plan(network())))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda steps: steps[::-1], "reads an undefined value"),
        (lambda steps: [*steps, steps[0]], "not its own"),
        (lambda steps: steps[:-1], "never computed"),
        (lambda steps: [replace(s, version=99) for s in steps], "does not accept it"),
        (lambda steps: [replace(s, provider="Other") for s in steps], "compiled for Other"),
    ],
)
def test_a_plan_that_makes_no_sense_is_refused(edit, message):
    with pytest.raises(spokert.SpokertError, match=message):
        run_plan(compile_plan(network(), edit=edit))


def count_refusals() -> tuple[int, int]:
    plan = compile_plan(network())
    tables_end = 16 + struct.unpack_from("<Q", plan, 8)[0]
    refused = 0
    for position in range(tables_end):
        for bit in (0x01, 0x04, 0x80):
            damaged = plan.copy()
            damaged[position] ^= bit
            try:
                run_plan(damaged)
            except spokert.SpokertError:
                refused += 1
    return refused, 3 * tables_end


def test_no_flipped_bit_crashes_the_process(isolated):
    refused, tried = isolated(count_refusals)
    assert refused > tried / 3


def test_a_program_runs_a_plan_without_python(tmp_path):
    program = compile_cxx(
        tmp_path / "run_plan",
        INCLUDE,
        NATIVE / "run_plan.cpp",
        f"-L{PACKAGE}",
        f"-Wl,-rpath,{PACKAGE}",
        "-lspokert",
    )
    (tmp_path / "plan").write_bytes(compile_plan(network()))
    printed = subprocess.check_output([program, tmp_path / "plan"], text=True)
    expected = reference(network(), {"x": np.arange(12, dtype=np.float32).reshape(1, 12) / 12})
    assert_close([np.float32([printed.split()])], expected)


def outside_provider(folder, *flags):
    library = compile_library(folder / "libnegate.so", INCLUDE, *flags, NATIVE / "negate.cpp")
    return NativeProvider(_native.Provider.load(str(library)), {})


def test_an_outside_provider_needs_only_the_header(tmp_path):
    providers = (CPU, outside_provider(tmp_path))
    model = parse(
        """(float[2, 12] x) => (float[2, 12] y) <float[2, 12] n> {
            n = custom.Negate<note = "text", notes = ["a", "bc"]>(x)
            y = Relu(n)
        }"""
    )
    assert_close(run_plan(compile_plan(model, providers), providers), [np.maximum(-X, 0)])


def test_a_provider_for_another_abi_is_refused_by_name(tmp_path):
    with pytest.raises(spokert.ProviderUnavailableError, match=r"libnegate\.so .* ABI version 99"):
        outside_provider(tmp_path, "-DABI_VERSION=99")


def test_a_library_that_is_no_provider_is_refused(tmp_path):
    with pytest.raises(spokert.ProviderUnavailableError, match="no provider table"):
        _native.Provider.load(str(PACKAGE / "libspokert.so"))
    with pytest.raises(spokert.ProviderUnavailableError, match=r"cannot load .*absent\.so"):
        _native.Provider.load(str(tmp_path / "absent.so"))
