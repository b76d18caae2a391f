"""A project that asks which GPU it has is compiled for all of the variant's."""

import json
import struct

import pytest
from support.cli import build, wheelyard
from support.projects import NO_KERNELS, scripted, write
from support.wheels import member

from wheelyard.binary import fatbin

TABLE = '[tool.wheelyard]\ncuda = "12.9"\n'
KERNEL = "__global__ void k(float* x) { for (int i = 0; i < 64; ++i) x[i] = sinf(x[i]); }"
# As far as a setup.py can tell, PyTorch on a machine with no GPU.
TORCH = {
    "site/torch/__init__.py": "from torch import cuda",
    "site/torch/cuda.py": "def is_available(): return False",
}
ASKING = """
    import json, torch
    def run(*words): return subprocess.check_output(words, text=True).strip()
    def targets(): return subprocess.run(
        ["nvcc", "-arch=sm_80", "-c", "k.cu", "--dryrun"], capture_output=True, text=True
    ).stderr.count("ptxas ")
    seen = {"before": targets(), "available": torch.cuda.is_available(), "own": os.getenv("OWN")}
    seen["answer"] = %s
    result = json.dumps(seen | {"after": targets()})
"""


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("torch.cuda.get_device_capability()", [5, 0]),
        ("[torch.cuda.get_device_properties(torch.cuda.device_count() - 1).major]", [12]),
        ("run('nvidia-smi', '--query-gpu=compute_cap', '--format=csv,noheader')", "5.0"),
    ],
)
def test_the_gpu_that_a_script_sees_stands_for_the_default_list(tmp_path, question, answer):
    table = TABLE + "environment.PYTHONPATH = '{project}/site'" + NO_KERNELS
    own = {"site/sitecustomize.py": "import os; os.environ['OWN'] = 'ran'", "k.cu": KERNEL}
    source = write(scripted(tmp_path, ASKING % question, table), TORCH | own)
    seen = json.loads(member(build(source), "demo.txt"))
    assert (seen["available"], seen["answer"], seen["own"]) == (True, answer, "ran")
    assert seen["before"] <= 2 and seen["after"] >= 7


def test_cmake_gets_native_a_probe_and_the_arguments_that_setup_py_drops(tmp_path):
    script = """
        subprocess.check_call(["cmake", "-B", "build", "-G", "Ninja"])
        subprocess.check_call(["cmake", "--build", "build"])
        result = Path("build/seen").read_text() + Path("build/k.fatbin").read_bytes().hex()
    """
    lists = """
        cmake_minimum_required(VERSION 3.27)
        set(CMAKE_CUDA_ARCHITECTURES native)
        project(demo CXX)
        option(USE_CUDA "" OFF)
        if(USE_CUDA)
          enable_language(CUDA)
        endif()
        try_run(ran built SOURCES ${CMAKE_SOURCE_DIR}/probe.cu RUN_OUTPUT_VARIABLE gpus)
        file(WRITE ${CMAKE_BINARY_DIR}/seen "${gpus}|${LIST}|")
        add_library(k OBJECT k.cu)
        add_custom_target(fat ALL nvcc -fatbin ${CMAKE_SOURCE_DIR}/k.cu -o k.fatbin)
    """
    probe = """
        #include <cstdio>
        int main() {
          int count = 0;
          cudaGetDeviceCount(&count);
          for (cudaDeviceProp gpu; count--;) {
            if (cudaGetDeviceProperties(&gpu, count) == 0) printf("%d.%d ", gpu.major, gpu.minor);
          }
        }
    """
    table = TABLE + "environment.CMAKE_ARGS = '-DUSE_CUDA=ON -DLIST={gpu-archs}'" + NO_KERNELS
    files = {"CMakeLists.txt": lists, "k.cu": KERNEL, "probe.cu": probe}
    wheel = build(write(scripted(tmp_path, script, table), files), "--gpu-archs", "8.6, 75")
    gpus, listed, code = member(wheel, "demo.txt").decode().split("|")
    assert (gpus, listed) == ("8.6 7.5 ", "75;86")
    # Compressed, and not with zstd, which the first drivers of CUDA 12 cannot read.
    (flags,) = struct.unpack_from("<Q", bytes.fromhex(code), 16 + 40)
    assert flags & (fatbin._LZ4 | fatbin._ZSTD) == fatbin._LZ4


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--gpu-archs", "35"], "option gpu-archs: CUDA 12.9 cannot compile for sm_35"),
        (["--gpu-archs", "native"], "`native` is not a GPU architecture"),
        (["--gpu-archs", " "], "names no architecture"),
        (["--gpu-archs", "80", "--variant", "cpu"], "has no effect on cpu"),
    ],
)
def test_a_list_that_cannot_work_is_refused(tmp_path, arguments, cause):
    table = "[tool.wheelyard.variants]\ncpu = {}\ngpu = { cuda = '12.9' }"
    assert cause in wheelyard("plan", *arguments, cwd=scripted(tmp_path, "", table), code=2).err
