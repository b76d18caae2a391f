"""A failed build shows its first error, and names the setting that mends it."""

from pathlib import Path

import pytest
from support.cli import wheelyard
from support.projects import module, project, write
from support.toolchains import plan_of

from wheelyard.accelerators.cuda.facts import facts
from wheelyard.engines.diagnosis import diagnose
from wheelyard.project.checkout import StagedSource

CUDA = 'cuda = "12.9"\n'
NO_TARGET = """\
CMake Error at CMakeLists.txt:7 (target_link_libraries):
  Target "demo" links to:

    CUDA::{}

  but the target was not found.  Possible reasons include:
"""
UNSET = """\
CMake Error: The following variables are used in this project, but they are set to NOTFOUND.
Please set them or make sure they are set and tested correctly in the CMake files:
CUDA_cusparse_LIBRARY (ADVANCED)
    linked by target "demo" in directory /p
"""
NO_PACKAGE = "CMake Error at F.cmake:2 (message):\n  Could NOT find NCCL (missing: NCCL_LIBRARY)"


def no_header(name):
    return f"a.cu:3:10: fatal error: {name}: No such file or directory\ncompilation terminated.\n"


def no_library(name):
    return f"/t/bin/ld: cannot find -l{name}: No such file or directory\n"


def fix_of(output, keys=""):
    (job,) = plan_of(f"[tool.wheelyard]\n{keys}")
    return diagnose(output, StagedSource(*[Path("/p")] * 3), job.sdk).fix


@pytest.mark.parametrize(
    ("output", "library"),
    [
        (no_header("nvml.h"), "nvml"),
        (no_header("cublas_v2.h"), "cublas"),
        (no_header("nccl.h"), "nccl"),
        (no_header("nvtx3/nvToolsExt.h"), "nvtx"),
        (no_header("cuda_profiler_api.h"), "profiler-api"),
        (no_header("cusparseLt.h"), "cusparselt"),
        ('k.cu(1): catastrophic error: could not open source file "curand_kernel.h"', "curand"),
        ("a.cc:1:10: fatal error: 'cudnn.h' file not found", "cudnn"),
        (no_library("curand"), "curand"),
        (no_library("nvidia-ml"), "nvml"),
        (no_library(":libcublasLt.so.12"), "cublas"),
        (NO_TARGET.format("cufft"), "cufft"),
        (NO_TARGET.format("nppial"), "npp"),
        (UNSET, "cusparse"),
        (NO_PACKAGE, "nccl"),
        ("meson.build:4:9: ERROR: C++ shared or static library 'cusolver' not found", "cusolver"),
    ],
)
def test_a_missing_part_of_the_sdk_is_named_as_an_entry_of_libraries(output, library):
    assert f'set libraries = ["{library}"]' in fix_of(output, CUDA)
    assert f'libraries = ["{library}"]' in fix_of(output) and "set cuda = " in fix_of(output)


def test_every_library_can_be_told_by_a_header():
    assert [name for name, library in facts().libraries.items() if not library.includes] == []


def test_the_fix_keeps_the_entries_that_are_there_and_adds_all_that_are_missing():
    output = no_header("nvml.h") + no_header("nccl.h")
    fix = fix_of(output, CUDA + 'libraries = ["cublas"]')
    assert 'libraries = ["cublas", "nccl", "nvml"]' in fix


@pytest.mark.parametrize(
    ("output", "keys", "advice"),
    [
        (NO_PACKAGE, CUDA + 'libraries = ["nccl"]', "point it to {toolchain}"),
        (no_library("nccl_static"), CUDA + 'libraries = ["nccl"]', "its static library"),
        (no_header("nvml.h"), 'cuda = "11.6"\ncuda-compiler = "nvrtc"', "with a later `cuda`"),
        ("sh: 1: nvcc: not found", CUDA + 'cuda-compiler = "nvrtc"', "remove cuda-compiler"),
        (no_header("zlib.h"), CUDA, "`packages`"),
        (no_library("curl"), "", "`packages`"),
    ],
)
def test_where_libraries_alone_would_not_help_the_fix_says_what_would(output, keys, advice):
    assert advice in fix_of(output, keys)


@pytest.mark.parametrize(
    "output",
    [
        no_header("cuda_runtime.h"),
        no_library("cudart"),
        "CMake Error at C.cmake:9 (message):\n  Failed to find nvcc.\n",
        "meson.build:1:0: ERROR: Unknown compiler(s): [['nvcc']]",
        "OSError: CUDA_HOME environment variable is not set. Please set it",
        "FileNotFoundError: [Errno 2] No such file or directory: 'nvcc'",
        "error: command 'nvcc' failed: No such file or directory",
        "make: nvcc: No such file or directory",
    ],
)
def test_a_build_that_wants_cuda_is_told_to_set_the_key(output):
    assert "set cuda = " in fix_of(output) and "libraries" not in fix_of(output)
    assert "set cuda = " not in fix_of(output, CUDA)


def test_an_error_in_the_code_gets_no_advice_about_what_else_was_looked_for():
    output = "-- Could NOT find NCCL\na.c:1:9: error: x undeclared\n" + no_header("nvml.h")
    assert fix_of(output, CUDA) == ""


@pytest.mark.parametrize(
    ("parts", "advice"),
    [
        (
            {"table": f"[tool.wheelyard]\n{CUDA}", "source": module(1, "#include <nvml.h>")},
            'set libraries = ["nvml"]',
        ),
        ({"backend": "cmake", "extra": "enable_language(CUDA)"}, "set cuda = "),
    ],
)
def test_a_real_build_ends_with_the_fix(tmp_path, parts, advice):
    assert advice in wheelyard("build", cwd=project(tmp_path, **parts), code=1).err


@pytest.mark.parametrize(
    ("backend", "file", "extra", "root"),
    [
        ("cmake", "demo.cc", "add_library(f ../../f.c)", "../.."),
        ("cmake", "demo.cc", "add_subdirectory(.. above)", ".."),
        ("setuptools", "../../f.c", "", "../.."),
        ("meson", "demo.cc", "static_library('f', '../../f.c')", "../.."),
    ],
)
def test_a_file_above_the_project_names_source_root(tmp_path, backend, file, extra, root):
    source = project(tmp_path / "bindings", backend, extra=extra, file=file)
    write(tmp_path, {"f.c": "", "bindings/CMakeLists.txt": ""})
    assert f'set source-root = "{root}"' in wheelyard("build", cwd=source, code=1).err


def test_a_containers_own_directory_is_not_taken_for_one_above_the_project(tmp_path):
    top = Path("/project/src/demo")
    source = StagedSource(top, top, top, original=tmp_path / "a/b/demo")
    (tmp_path / "a/b/demo").mkdir(parents=True)
    error = diagnose("Copying into /project\na.c:1:1: error: mistake", source, None)
    assert "source-root" not in error.fix


@pytest.mark.parametrize(
    "error",
    [
        "<command-line>: fatal error: config.h: No such file or directory",
        "x86_64-conda-linux-gnu-g++: error: unrecognized command-line option '-fnew'",
        "  cc1plus: fatal error: a.cc: No such file or directory",
        "a.cc:3:1: internal compiler error: Segmentation fault",
        "/tmp/cc1.s:12: Error: no such instruction: `vpdpbusd'",
        "Command-line error #5: cannot open source file",
        "demo/fast.pyx:3:8: undeclared name not builtin: nope",
        "ninja: error: 'k.cu', needed by 'k.o', missing and no known rule to make it",
        "/t/bin/ld: k.o: relocation R_X86_64_32 against `.bss' can not be used",
    ],
)
def test_the_first_error_is_shown_wherever_it_stands(error):
    output = "\n".join(
        ["g++ -Werror a.cc", "warning: a.pyx:1:2: unused", error, *["[2/99] g++ -c b.cc"] * 200]
    )
    assert diagnose(output, StagedSource(*[Path("/p")] * 3), None).detail == error


def test_a_missing_module_a_download_and_an_empty_submodule_are_named(tmp_path):
    missing = "File pyproject_hooks/_in_process.py\nModuleNotFoundError: No module named 'foo'"
    assert "`build-requires`" in fix_of(missing)
    assert "downloads" in fix_of("CMake Error at a:1 (message):\n  Each download failed!")
    write(tmp_path, {".gitmodules": '[submodule "glm"]\r\n\tpath = third party/glm\r\n'})
    (tmp_path / "third party/glm").mkdir(parents=True)
    fix = diagnose(no_header("glm/glm.hpp"), StagedSource(*[tmp_path] * 3), None).fix
    assert "third party/glm is empty: run `git submodule update" in fix


def test_a_step_that_fails_with_no_known_message_is_shown_without_its_command():
    output = "[1/9] a\nFAILED: k.o\nnvcc -c k.cu\nSegmentation fault\n" + "[2/9] b\n" * 99
    error = diagnose(output, StagedSource(*[Path("/p")] * 3), None)
    assert error.detail == "FAILED: k.o\nSegmentation fault" and "`cuda`" in error.fix


def test_the_file_that_an_error_is_in_does_not_count_as_missing(tmp_path):
    original = write(tmp_path, {"k.cu": "", "p/k.cu": ""}) / "p"
    source = StagedSource(*[tmp_path / "job/src/p"] * 3, original)
    output = "nvcc -c ../k.cu\n../k.cu:1:10: fatal error: curand.h: No such file or directory"
    assert "curand" in diagnose(output, source, None).fix
    assert "source-root" in diagnose("cc1: fatal error: ../k.cu: No such", source, None).fix
