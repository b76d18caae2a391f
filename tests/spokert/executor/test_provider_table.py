"""How the executor treats a third party's provider, and memory that is not the host's."""

import ctypes

import numpy as np
import pytest
from models import assert_close, parse, random
from plans import ONE_THREAD, compile_plan, hand_plan, in_pages, open_plan, step
from toolchain import NATIVE, PACKAGE, compile_library

import spokert
from spokert import _native
from spokert.compiler.emit.plan import Body
from spokert.providers.native import NativeProvider

DATA, HOST_DATA, SHAPE = range(3)
X = random(4)
W = np.full(3 * 16384, 5, np.float32)


def build(folder, source, *flags):
    include = f"-I{spokert.get_include()}"
    return compile_library(folder / f"lib{source}.so", include, *flags, NATIVE / f"{source}.cpp")


def load(library):
    return NativeProvider(_native.Provider.load(str(library)), {})


def test_an_outside_provider_needs_only_the_header(tmp_path):
    providers = (ONE_THREAD, load(build(tmp_path, "negate", "-DABI_VERSION=3")))
    model = parse(
        """(float[4] x) => (float[4] y) <float[4] n> {
            n = custom.Negate<note = "text", notes = ["a", "bc"]>(x)
            y = Relu(n)
        }"""
    )
    assert_close([open_plan(compile_plan(model, providers), providers)(x=X)], [np.maximum(-X, 0)])


@pytest.mark.parametrize("version", [1, 2, 4])
def test_a_provider_for_another_abi_is_refused_by_name(tmp_path, version):
    message = rf"libnegate\.so .* ABI version {version}, .* rebuild it against .*provider\.h"
    with pytest.raises(spokert.ProviderUnavailableError, match=message):
        load(build(tmp_path, "negate", f"-DABI_VERSION={version}"))


def test_a_library_that_is_no_provider_is_refused(tmp_path):
    with pytest.raises(spokert.ProviderUnavailableError, match="no provider table"):
        load(PACKAGE / "libspokert.so")
    with pytest.raises(spokert.ProviderUnavailableError, match=r"cannot load .*absent\.so"):
        load(tmp_path / "absent.so")


class Remote:
    """The provider of native/remote.cpp, and its counters."""

    def __init__(self, library):
        self._library = ctypes.CDLL(str(library))
        self.providers = (ONE_THREAD, load(library))

    def take(self, *counters):
        """Read the counters, and set them back to zero."""
        cells = [ctypes.c_int.in_dll(self._library, name) for name in counters]
        counts = tuple(cell.value for cell in cells)
        for cell in cells:
            cell.value = 0
        return counts


@pytest.fixture(scope="module")
def remote_library(tmp_path_factory):
    return build(tmp_path_factory.mktemp("remote"), "remote")


@pytest.fixture
def remote(remote_library):
    provider = Remote(remote_library)
    provider.take("allocations", "deallocations", "uploads", "downloads")
    return provider


def negate(inputs, outputs, **attributes):
    return step("Negate", inputs, outputs, provider="Remote", **attributes)


@pytest.mark.parametrize(
    ("use", "added", "uploads"), [(DATA, 5, 2), (HOST_DATA, 5, 1), (SHAPE, 0, 1)]
)
def test_an_input_goes_only_where_its_kernel_wants_it(remote, use, added, uploads):
    plan = hand_plan("(float[4] x, float[n] w) => (float[4] y)", [negate("x w", "y", second=use)])
    assert_close([open_plan(plan, remote.providers)(x=X, w=W)], [added - X])
    assert remote.take("uploads", "downloads") == (uploads, 1)


@pytest.mark.parametrize(
    ("interface", "uses", "consume", "freed"),
    [
        ("(float[4] x) => (float[4] y)", (SHAPE, SHAPE), True, True),
        ("(float[4] x) => (float[4] y)", (DATA, SHAPE), True, True),
        ("(float[4] x) => (float[4] y)", (SHAPE, SHAPE), False, False),
        ("(float[4] x) => (float[4] y)", (SHAPE, HOST_DATA), True, False),
        ("(float[4] x) => (float[4] y)", (HOST_DATA, SHAPE), True, False),
        ("(float[4] x) => (float[4] y, float[n] w)", (SHAPE, SHAPE), True, False),
        ("(float[4] x, float[n] w) => (float[4] y)", (DATA, DATA), True, False),
    ],
)
def test_a_weights_pages_go_once_nothing_needs_them(remote, interface, uses, consume, freed):
    steps = [negate("x w", "t", second=uses[0]), negate("t w", "y", second=uses[1])]
    pages = in_pages(hand_plan(f"{interface} <float[4] t>", steps, w=W))
    run = open_plan(pages, remote.providers, consume)
    assert (np.frombuffer(pages[-W.nbytes :], np.float32)[W.size // 2] == 0) == freed
    assert_close([run(x=X)], [X])


def test_a_freed_weight_comes_back_from_its_device(remote):
    plan = hand_plan("() => (float[n] y)", [negate("w", "y", share=0, length=W.size)], w=W)
    assert_close([open_plan(plan, remote.providers, consume=True)()], [W])


@pytest.mark.parametrize(
    ("output", "attributes", "message"),
    [
        ("float", {"share": 0, "length": 5}, r"cannot reshape float32\[4\] to float32\[5\]"),
        ("float", {"share": 0, "length": -4}, "no tensor can have the shape"),
        ("int32", {"share": 0, "length": 4}, r"to int32\[4\]"),
        ("float", {"share": 1, "length": 4}, "input 1 has no data to share"),
        ("float", {"share": 2, "length": 4}, "input 2 has no data to share"),
        ("float", {"share": 3, "length": 4}, "input 3 has no data to share"),
        ("float", {"second": 7}, "unknown use 7"),
    ],
)
def test_a_providers_bad_request_is_an_error(remote, output, attributes, message):
    plan = hand_plan(f"(float[4] x) => ({output}[4] y)", [negate("x x _", "y", **attributes)])
    with pytest.raises(spokert.SpokertError, match=message):
        open_plan(plan, remote.providers)(x=X)


def test_a_loop_stays_on_the_device_and_later_runs_allocate_nothing(remote):
    body = Body(("i", "go", "v"), ("go", "t"), [negate("v w", "t", second=DATA)])
    plan = hand_plan(
        "(float[4] x, int64 n) => (float[4] y) <int64 i, bool go, float[4] v, float[4] t>",
        [step("Loop", "n _ x", "y", bodies={"body": body})],
        w=W,
    )
    run = open_plan(plan, remote.providers)
    assert_close([run(x=X, n=3)], [5 - X])
    (allocations,) = remote.take("allocations")
    assert_close([run(x=X, n=100)], [X])
    assert remote.take("allocations", "uploads", "downloads") == (0, 3, 2)
    del run
    assert remote.take("deallocations") == (allocations,)


def test_blocks_that_runs_no_longer_use_are_freed(remote):
    plan = hand_plan("(float[n] x) => (float[n] y)", [negate("x", "y")])
    run = open_plan(plan, remote.providers)
    for size in range(1, 20000, 97):
        run(x=np.zeros(size, np.float32))
    allocations, deallocations = remote.take("allocations", "deallocations")
    assert allocations - deallocations <= 8
    for _ in range(70):
        run(x=X)
    allocated, freed = remote.take("allocations", "deallocations")
    assert allocations + allocated - deallocations - freed == 3  # x, y and the scratch
