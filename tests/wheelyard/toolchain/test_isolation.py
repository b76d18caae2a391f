"""Nothing of the host's compilers, headers, libraries or CUDA reaches a build."""

import json
import os
import shlex
from pathlib import Path

import pytest
from support.cli import build, wheelyard
from support.projects import module, project, pyproject, scripted, write
from support.wheels import answer, dynamic, member

from wheelyard.lock.conda_envs import adjust

HOST_LIBRARY = next(Path("/usr").glob("lib*/**/libm.so.6"))


@pytest.fixture
def polluted(tmp_path, cc):
    """A host with a library, its headers and a compiler on every search path that there is."""
    host = write(
        tmp_path / "host",
        {
            "include/intruder.h": "",
            "lib/pkgconfig/intruder.pc": "Name: intruder\nDescription: x\nVersion: 1\n",
            "lib/cmake/intruder/intruder-config.cmake": "",
        },
    )
    cc.library("libintruder.so").rename(host / "lib/libintruder.so")
    for name in ("gcc", "g++", "cc", "c++", "nvcc", "cmake", "ninja", "intruder-config"):
        write(host, {f"bin/{name}": "#!/bin/sh\nexit 1\n"})
        (host / "bin" / name).chmod(0o755)
    return {
        "PATH": f"{host}/bin:{os.environ['PATH']}",
        **dict.fromkeys(("CC", "CXX", "CUDACXX"), host / "bin/gcc"),
        **dict.fromkeys(("CPATH", "C_INCLUDE_PATH"), host / "include"),
        **dict.fromkeys(("LIBRARY_PATH", "LD_LIBRARY_PATH"), host / "lib"),
        **dict.fromkeys(("CMAKE_PREFIX_PATH", "CUDA_HOME"), host),
        "CFLAGS": "--no-such-flag",
        "PKG_CONFIG_PATH": host / "lib/pkgconfig",
        "SECRET_TOKEN": "hunter2",
    }


def test_cmake_finds_nothing_of_the_host(tmp_path, polluted):
    probes = f"""
        find_path(a intruder.h HINTS "{tmp_path}/host/include")
        find_library(b intruder HINTS "{tmp_path}/host/lib")
        find_program(c NAMES nvcc intruder-config dpkg rpm)
        find_file(d os-release PATHS /etc /usr/lib)
        find_package(intruder QUIET)
        # CMake and Python use these themselves.
        find_package(ZLIB QUIET)
        find_package(OpenSSL QUIET)
        find_package(CUDAToolkit QUIET)
        find_package(PkgConfig REQUIRED)
        pkg_search_module(e intruder zlib)
        foreach(found a b c d intruder_FOUND ZLIB_FOUND OPENSSL_FOUND CUDAToolkit_FOUND e_FOUND)
          if(${{found}})
            message(FATAL_ERROR "leak: ${{found}} ${{${{found}}}}")
          endif()
        endforeach()
        find_package(Python REQUIRED COMPONENTS Development)
    """
    assert answer(build(project(tmp_path, "cmake", extra=probes), env=polluted)) == 42


def test_meson_finds_nothing_of_the_host(tmp_path, polluted):
    probes = """
        assert(not dependency('intruder', required: false).found())
        assert(not dependency('zlib', required: false).found())
        assert(not dependency('ZLIB', method: 'cmake', required: false).found())
        assert(not meson.get_compiler('c').find_library('intruder', required: false).found())
        assert(not find_program('nvcc', required: false).found())
    """
    assert answer(build(project(tmp_path, "meson", extra=probes), env=polluted)) == 42


def test_host_folders_that_a_script_names_are_not_searched(tmp_path, polluted):
    prelude = """
        #if __has_include(<intruder.h>) || __has_include(<zlib.h>) || __has_include(<sqlite3.h>)
        #error leak
        #endif
    """
    extra = f"include_dirs=['/usr/include'], library_dirs=['{HOST_LIBRARY.parent}']"
    source = project(tmp_path, source=module("__GLIBC_MINOR__", prelude), extra=extra)
    assert answer(build(source, env=polluted)) == 17


def test_a_response_file_and_a_linkers_option_do_not_get_around_the_shim(tmp_path):
    prelude = "#if __has_include(<zlib.h>)\n#error leak\n#endif\n#include <string>"
    extra = "extra_compile_args=['@flags'], extra_link_args=['-Xlinker', '-E']"
    source = project(tmp_path, source=module("std::stol(TEXT)", prelude), extra=extra)
    wheel = build(write(source, {"flags": "-I /usr/include\n'-DTEXT=\" 42\"'"}))
    assert answer(wheel) == 42
    assert "libstdc++.so.6" not in dynamic(member(wheel, ".so"), "NEEDED")


def test_a_build_requirement_is_compiled_with_the_toolchain_too(tmp_path, polluted):
    script = "result = subprocess.check_output(['gcc', '-dumpmachine'], text=True).strip()"
    helper = scripted(tmp_path / "helper", script)
    script = "result = next(Path(sys.prefix).glob('lib/*/*/demo.txt')).read_text()"
    source = scripted(tmp_path, script, requires=[f"demo @ {helper.as_uri()}"])
    assert member(build(source, env=polluted), "demo.txt") == b"x86_64-conda-linux-gnu"


def test_pkg_config_gives_whole_paths_from_a_cache_with_spaces(tmp_path):
    prefix = tmp_path / "a cache"
    write(prefix, {"lib/pkgconfig/a.pc": f"prefix={prefix}\n"})
    adjust(prefix)
    assert shlex.split((prefix / "lib/pkgconfig/a.pc").read_text()) == [f"prefix={prefix}"]


def test_a_host_library_that_a_script_names_is_refused(tmp_path):
    source = project(tmp_path, extra=f"extra_objects=['{HOST_LIBRARY}']")
    result = wheelyard("build", source, "--out", tmp_path / "out", code=1)
    assert f"{HOST_LIBRARY} belongs to this machine" in result.err


def test_only_network_settings_pass_from_the_environment(tmp_path, polluted):
    setup = """
        import json, os, pathlib, setuptools
        pathlib.Path("demo.py").write_text(json.dumps(dict(os.environ)))
        setuptools.setup(py_modules=["demo"])
    """
    source = write(tmp_path / "p", {"pyproject.toml": pyproject(), "setup.py": setup})
    seen = json.loads(member(build(source, env={**polluted, "NO_PROXY": "x.invalid"}), "demo.py"))
    assert seen["NO_PROXY"] == "x.invalid"
    assert not any(str(value) in seen.get(name, "") for name, value in polluted.items())


def test_a_host_library_is_never_bundled(tmp_path, polluted):
    folder = f"['{tmp_path}/host/lib']"
    extra = f"libraries=['intruder'], library_dirs={folder}, runtime_library_dirs={folder}"
    source = project(tmp_path, source=module("value()", "int value();"), extra=extra, file="demo.c")
    result = wheelyard("build", source, "--out", tmp_path / "out", env=polluted, code=1)
    assert "needs libintruder.so, which is not in the wheel" in result.err


def test_settings_under_the_toolchain_become_the_users(tmp_path):
    script = "result = os.path.realpath(os.environ['OURS']) + '/etc/OpenCL/vendors'"
    source = scripted(tmp_path, script, "[tool.wheelyard]\nenvironment.OURS = '{toolchain}'")
    assert member(build(source), "demo.txt") == b"/etc/OpenCL/vendors"
