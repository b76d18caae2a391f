"""The CUDA code without a GPU: the kernels on the host, the product on the cuBLAS double."""

import ctypes
import itertools
import math
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import torch

from spokert.torch_extensions.loading import SOURCES

NATIVE = Path(__file__).with_name("native")
TESTS = NATIVE.parents[1] / "spokert"
CHUNK, SPANS, BLOCKS = 65536, 96, 320

# The tensors' sizes, and the launches that they take.
PACKINGS = {
    "nothing": ([0, 0], 0),
    "edges of a chunk": ([1, 0, 15, 16, 17, 511, 513, CHUNK - 1, CHUNK, CHUNK + 1], 1),
    "full of tensors": ([3] * SPANS, 1),
    "one tensor more": ([3] * (SPANS + 1), 2),
    "full of blocks": ([CHUNK * BLOCKS], 1),
    "a tensor spans launches": ([3] * (SPANS - 1) + [CHUNK * (BLOCKS - SPANS + 1) + 5, 3], 2),
}
LAYOUTS = {
    "rows": lambda t: t,
    "columns": lambda t: t.T.contiguous().T,
    "padded rows": lambda t: t.repeat(1, 2)[:, : t.shape[1]],
    "padded columns": lambda t: t.T.repeat(1, 2)[:, : t.shape[0]].T,
}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    library = tmp_path_factory.mktemp("host") / "libon_host.so"
    includes = (f"-I{each}" for each in (SOURCES, NATIVE, TESTS, TESTS.parents[1] / "csrc"))
    sources = (NATIVE / "on_host.cpp", TESTS / "doubles/gpu.cpp", TESTS / "doubles/cublas.cpp")
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    flags = ("-std=c++17", "-O1", "-shared", "-fPIC")
    subprocess.run([*compiler, *flags, *includes, *sources, "-o", library], check=True)
    return ctypes.CDLL(str(library))


def words(values):
    return (ctypes.c_int64 * len(values))(*values)


def carve(sizes, buffer):
    """Views that leave one element after each, so that they are unaligned and overruns show."""
    return [each[:-1] for each in buffer.split([size + 1 for size in sizes])]


def unscale(host, sources, targets, scale):
    spans = [(s.data_ptr(), t.data_ptr(), s.numel()) for s, t in zip(sources, targets, strict=True)]
    found = ctypes.c_int(0)
    arguments = (words(sum(spans, ())), len(spans), ctypes.c_float(scale), ctypes.byref(found))
    return host.unscale(*arguments), found.value


@pytest.mark.parametrize(("sizes", "launches"), PACKINGS.values(), ids=PACKINGS)
def test_the_unscale_kernel_writes_each_element_and_no_other(host, sizes, launches):
    total = sum(sizes) + len(sizes)
    pattern = torch.arange(1, 2040).half()
    sources = carve(sizes, pattern.repeat(total // len(pattern) + 1)[:total])
    written = torch.zeros(total)
    targets = carve(sizes, written)
    assert unscale(host, sources, targets, 3) == (launches, 0)
    assert torch.cat(targets).equal(torch.cat(sources).float() / 3)
    assert written.count_nonzero() == sum(sizes)


@pytest.mark.parametrize("value", [math.inf, math.nan])
def test_the_unscale_kernel_finds_a_bad_value_in_a_later_launch(host, value):
    sources = [torch.ones(600).half() for _ in range(SPANS + 1)]
    sources[-1][-1] = value
    assert unscale(host, sources, [torch.empty(600) for _ in sources], 2) == (2, 1)


@pytest.mark.parametrize(("sizes", "launches"), PACKINGS.values(), ids=PACKINGS)
def test_the_zero_kernel_clears_each_byte_and_no_other(host, sizes, launches):
    buffer = torch.ones(sum(sizes) + len(sizes), dtype=torch.uint8)
    targets = carve(sizes, buffer)
    spans = [word for each in targets for word in (0, each.data_ptr(), each.numel())]
    assert host.zero(words(spans), len(targets)) == launches
    assert not torch.cat(targets).any() and buffer.count_nonzero() == len(sizes)


def gemm(host, a, b):
    c = torch.full((len(a), b.shape[1]), math.nan, dtype=a.dtype)
    matrices = (
        words([each.data_ptr(), each.untyped_storage().nbytes(), *each.shape, *each.stride()])
        for each in (a, b, c)
    )
    return host.gemm(*matrices, a.dtype == torch.half), c


@pytest.mark.parametrize("dtype", [torch.half, torch.float])
@pytest.mark.parametrize(("left", "right"), list(itertools.product(LAYOUTS, repeat=2)))
def test_cublas_multiplies_matrices_where_they_lie(host, dtype, left, right):
    torch.manual_seed(0)
    for m, k, n in itertools.product((1, 3), (1, 5), (1, 4)):
        a, b = (torch.randint(-9, 9, shape).to(dtype) for shape in ((m, k), (k, n)))
        status, product = gemm(host, LAYOUTS[left](a), LAYOUTS[right](b))
        assert status == 0 and product.equal(a @ b)


@pytest.mark.parametrize("a", [torch.ones(3, 8)[:, ::2], torch.ones(4).expand(3, 4)])
def test_other_strides_ask_for_a_copy(host, a):
    assert gemm(host, a, torch.ones(4, 2))[0] == -1


def test_the_kernels_compile_under_nvcc(tmp_path):
    nvcc = shutil.which(os.environ.get("CUDACXX", "nvcc"))
    if not nvcc:
        pytest.skip("there is no nvcc")
    flags = ("-std=c++20", "-arch=sm_80", "-Werror=all-warnings", "-ccbin=c++", "-c")
    subprocess.run([nvcc, *flags, SOURCES / "kernels.cu", "-o", tmp_path / "k.o"], check=True)
    assert b"multi_tensor" in (tmp_path / "k.o").read_bytes()
