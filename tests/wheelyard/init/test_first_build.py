"""What projects need for their first build, and do not say in the usual place."""

import pytest
from support.adopting import adopted, pyproject

SETUPTOOLS = pyproject("setuptools.build_meta", "setuptools")
CUDA = {"CMakeLists.txt": "project(x CUDA)"}
SWITCHED = """
    option(USE_CUDA "" OFF)
    add_library(common c.cc)
    add_library(fft f.cc)
    target_link_libraries(fft common)
    if(USE_CUDA)
      enable_language(CUDA)
      add_library(cufft_ k.cu)
      %s
    endif()
"""


def test_headers_that_no_build_file_names(tmp_path):
    files = {
        "src/a.cu": "#include <curand_kernel.h>\n/*\n#include <cufft.h>\n*/\n//#include <npp.h>",
        "src/b.h": '#ifndef B_H\r\n#define B_H\r\n # include "cudnn.h"\r\n#endif',
        "src/c.cc": "#ifdef MANY\n#include <nccl.h>\n#include <nvml.h>\n#endif",
        "tests/t.cu": "#include <cusparse.h>",
        "env/pyvenv.cfg": "",
        "env/lib/torch.h": "#include <cusolverDn.h>",
    }
    table, _ = adopted(tmp_path, CUDA | files)
    assert table["variants"]["cuda129"]["libraries"] == ["cudnn", "curand", "nvml"]


@pytest.mark.parametrize(
    ("settings", "more", "variants"),
    [
        ("", "", "cpu cuda129"),
        ("cmake.define.USE_CUDA = 'ON'", "", "cuda129"),
        ("cmake.define.USE_CUDA = { env = 'USE_CUDA', default = 'ON' }", "", "cpu cuda129"),
        ("", "else()\nmessage(FATAL_ERROR no)", "cuda129"),
        ("build.targets = ['fft']", "", "cpu"),
        ("build.targets = ['fft']", "target_sources(common PRIVATE k.cu)", "cpu cuda129"),
    ],
)
def test_only_variants_that_the_distribution_has(tmp_path, settings, more, variants):
    text = f"{pyproject()}[tool.scikit-build]\n{settings}\n"
    table, _ = adopted(tmp_path, {"pyproject.toml": text, "CMakeLists.txt": SWITCHED % more})
    assert list(table["variants"]) == variants.split()


@pytest.mark.parametrize(
    ("script", "variants"),
    [
        ("if cuda.is_available(): CUDAExtension()\nelif mps.is_built(): CppExtension()", "cuda130"),
        ("def for_xpu(): return CppExtension\nif cuda.is_available(): CUDAExtension()", "cuda130"),
        ("CppExtension()\nif has_nvcc(): CUDAExtension()", "cpu cuda130"),
        ("CppExtension()\nCUDAExtension()", "cuda130"),
    ],
)
def test_a_cpu_variant_needs_an_extension_for_the_cpu(tmp_path, script, variants):
    table, _ = adopted(
        tmp_path, {"pyproject.toml": SETUPTOOLS, "setup.py": f"import torch\n{script}"}
    )
    assert list(table["variants"]) == variants.split()


def test_nvidias_libraries_keep_their_requirements(tmp_path):
    command = (
        "auditwheel repair --exclude libcufft.so.11 --exclude libcuda.so.1 --exclude libmpi.so"
    )
    text = f"{pyproject()}[tool.cibuildwheel]\nrepair-wheel-command = '{command}'\n"
    table, _ = adopted(tmp_path, CUDA | {"pyproject.toml": text})
    assert table["system-libraries"] == ["libmpi.so"]
    assert table["variants"]["cuda129"]["libraries"] == ["cufft"]


@pytest.mark.parametrize(
    ("toml", "cmake", "release"),
    [
        ("optional-dependencies.gpu = ['rmm-cu13']", "", "13.0"),
        ("optional-dependencies = { a = ['cupy-cuda12x'], b = ['cupy-cuda13x'] }", "", "12.9"),
        ("optional-dependencies.gpu = ['cupy-cuda11x']", "", "12.9"),
        ("dependencies = ['cupy-cuda11x']", "", "11.8"),
        ("dependencies = ['cuda-toolkit[cublas]==12.6.*']", "", "12.6"),
        ("dependencies = ['torch>=2.4']", "", "13.0"),
        ("[tool.cibuildwheel]\nbefore-all = 'dnf install cuda-nvcc cuda-13-0'", "", "13.0"),
        ("", "find_package(CUDAToolkit 13.1 REQUIRED)", "13.1"),
        ("", "find_package(CUDAToolkit 11.0 REQUIRED)", "12.9"),
    ],
)
def test_the_release_that_the_project_names(tmp_path, toml, cmake, release):
    files = {
        "pyproject.toml": f"{pyproject()}{toml}\n",
        "CMakeLists.txt": f"project(x CUDA)\n{cmake}",
    }
    assert [variant["cuda"] for variant in adopted(tmp_path, files)[0]["variants"].values()] == [
        release
    ]


def test_a_list_of_architectures_under_the_projects_own_name(tmp_path):
    text = 'project(x CUDA)\nset(COMPUTE_CAPABILITY "${ALL}" CACHE STRING "")\n'
    text += 'set(OTHER_CUDA_ARCHITECTURES 7.5 CACHE STRING "")'
    variant = adopted(tmp_path, {"CMakeLists.txt": text})[0]["variants"]["cuda129"]
    assert variant["config-settings"] == {"cmake.define.COMPUTE_CAPABILITY": "{gpu-archs}"}


def test_imports_that_are_not_declared(tmp_path):
    files = {
        "pyproject.toml": '[build-system]\nrequires = ["setuptools"]\n',
        "setup.py": "import helper\nneeds = ['scipy>=1']\nsetup(install_requires=needs)",
        "helper.py": "import yaml\ntry:\n import tqdm\nexcept ImportError:\n pass",
        "demo/__init__.py": "from . import core\nimport scipy, os, oddity",
        "demo/core.py": "from PIL import Image\ndef plot():\n import matplotlib",
        "demo/unused.py": "import pandas",
        "tests/__init__.py": "import requests",
    }
    table, proposal = adopted(tmp_path, files)
    assert (table["build-requires"], table["requires"]) == (["pyyaml"], ["pillow"])
    assert any("imports oddity:" in warning for warning in proposal.warnings)


def test_cmake_that_needs_pytorch_and_code_that_looks_up_its_name(tmp_path):
    files = {
        "CMakeLists.txt": "find_package(CUDAToolkit)\nfind_package(Torch CONFIG REQUIRED)",
        "src/demo/__init__.py": "from importlib.metadata import version\nv = version(__name__)",
    }
    table, _ = adopted(tmp_path, files)
    assert (table["build-requires"], table["naming"]) == (["torch"], "addon")
    assert table["variants"] == {"cuda130": {"cuda": "13.0", "libraries": ["nvrtc"]}}
