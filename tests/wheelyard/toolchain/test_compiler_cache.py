"""Objects are shared wherever they can be, and are never stale."""

import re
import shutil
import uuid
from pathlib import Path

import pytest
from support.cli import build, wheelyard
from support.projects import BACKENDS, NO_KERNELS, module, project, scripted, write
from support.wheels import answer, member

TWO_PYTHONS = ("--python", "3.11", "--python", "3.12")


def statistics(tmp_path):
    """Keys that make ccache log each call, and a function that gives a file's outcomes."""
    log = tmp_path / "ccache.log"

    def outcomes(name):
        calls = re.findall(rf"^# .*{name}\n((?:[^#].*\n)*)", log.read_text(), re.MULTILINE)
        # A look-up that finds nothing runs no compiler, and is followed by a second call.
        done = (call for call in calls if "_cache_hit" in call or "storage_write" in call)
        return sorted("hit" if "_cache_hit" in call else "miss" for call in done)

    return f"[tool.wheelyard]\nenvironment.CCACHE_STATSLOG = '{log}'\n", outcomes


@pytest.mark.parametrize("backend", BACKENDS)
def test_objects_are_shared_between_pythons_variants_and_folders(tmp_path, backend):
    keys, outcomes = statistics(tmp_path)
    variants = "variants = { cpu = {}, other = { packages = ['gmp'] } }"
    extra = {"cmake": "target_sources(demo PRIVATE shared.c)"}.get(backend, "")
    file = "demo.c" if backend == "cmake" else "demo.c', 'shared.c"
    shared = f"int value(void) {{ return 42; }} int a{uuid.uuid4().hex};"
    sources = {"demo.c": module("value()", "int value(void);"), "shared.c": shared}
    first, second = (
        write(project(tmp_path / name, backend, "-", keys + variants, extra, file), sources)
        for name in ("first", "second")
    )
    wheelyard("build", *TWO_PYTHONS, "--variant", "cpu", cwd=first)
    assert answer(build(second, "--variant", "other")) == 42
    assert outcomes("shared.c") == ["hit", "hit", "miss"]


def test_a_header_that_appears_is_noticed(tmp_path):
    prelude = f"""
        int a{uuid.uuid4().hex};
        #if __has_include("new.h")
        #define N 2
        #else
        #define N 1
        #endif
    """
    source = project(tmp_path, source=module("N", prelude), file="demo.c")
    for expected in (1, 2):
        sdist = shutil.make_archive(tmp_path / "demo-1.0", "gztar", tmp_path, source.name)
        assert answer(build(Path(sdist))) == expected
        write(source, {"new.h": ""})


def test_no_object_is_stale_where_ccache_alone_would_miss_the_change(tmp_path):
    script = """
        def follows(command, change):
            objects = set()
            for value in "12":
                change(value)
                subprocess.check_call(f"{command} -o out.o", shell=True)
                objects.add(Path("out.o").read_bytes())
            return len(objects) == 2

        def header(value):
            Path("system/n.h").write_text(f"#define N {value}")
            os.utime("system/n.h", (0, 0))

        def variable(value):
            os.environ["NVCC_APPEND_FLAGS"] = f"-DM={value}"

        def assembly(value):
            Path("n.inc").write_text(f".byte {value}")

        nvcc = "nvcc -isystem system -c k.cu"
        variable(0)
        result = [
            follows(f"{nvcc} -MMD -MF k.d", header),
            follows(nvcc, variable),
            follows("gcc -c a.S", assembly),
        ]
    """
    kernel = f"""
        #include <n.h>
        __global__ void k{uuid.uuid4().hex}(int* out) {{
          *out = N + M;
        }}
    """
    source = scripted(
        tmp_path, script, "[tool.wheelyard]\ncuda = '12.9'\ngpu-archs = ['75']" + NO_KERNELS
    )
    write(source, {"k.cu": kernel, "system/n.h": "", "a.S": '.include "n.inc"\n'})
    assert member(build(source), "demo.txt") == str([True] * 3).encode()


@pytest.mark.parametrize("host", ["-ccbin gcc", "-ccbin=$CUDAHOSTCXX"], ids=["torch", "cmake"])
def test_nvcc_is_cached_and_sees_a_change_for_any_one_architecture(tmp_path, host):
    keys, outcomes = statistics(tmp_path)
    script = f"""
        as_pytorch = ["--generate-dependencies-with-compile", "--dependency-output", "k.o.d"]
        host = os.path.expandvars("{host}").split(" ", 1)
        subprocess.check_call(["nvcc", *as_pytorch, "-c", "k.cu", "-o", "k.o", *host])
        result = hashlib.sha256(Path("k.o").read_bytes()).hexdigest()
    """
    kernel = f"""
        #include "k.h"
        __global__ void k{uuid.uuid4().hex}(int* out) {{
        #if __CUDA_ARCH__ == 750
          *out = N;
        #endif
        }}
    """
    source = scripted(
        tmp_path, script, keys + "cuda = '12.9'\ngpu-archs = ['75', '90']" + NO_KERNELS
    )
    results = []
    for header, note in (("1", "a"), ("1", "b"), ("2", "b")):
        write(source, {"k.cu": kernel, "k.h": f"#define N {header}", "note": note})
        results.append(member(build(source), "demo.txt"))
    assert results[0] == results[1] != results[2]
    assert outcomes("k.cu") == ["hit", "miss", "miss"]


def test_a_new_machine_gets_objects_from_a_remote_store_and_the_same_bytes(tmp_path):
    keys, outcomes = statistics(tmp_path)
    code = module("puts(__FILE__ __DATE__) + puts(where)", '#include "where.h"')
    files = {"where.h": f"static const char* where = __FILE__; int a{uuid.uuid4().hex};"}
    # Each of these meets the cache's path, or the spaces in it.
    extra = """
        target_compile_options(demo PRIVATE -flto=2)
        target_link_options(demo PRIVATE -flto=2 -flto-partition=max -Wl,--build-id)
        if(NOT "m" IN_LIST CMAKE_CXX_IMPLICIT_LINK_LIBRARIES)
          message(FATAL_ERROR "CMake cannot read the linker's command")
        endif()
    """
    remote = {"CCACHE_REMOTE_STORAGE": (tmp_path / "remote").as_uri()}
    first, second = (
        write(project(tmp_path / name, "cmake", code, keys, extra, "demo.c"), files)
        for name in ("a", "a longer path")
    )
    elsewhere = {**remote, "WHEELYARD_CACHE": tmp_path / "another cache"}
    expected = build(first, env=remote).read_bytes()
    assert build(second, env=elsewhere).read_bytes() == expected
    assert outcomes("demo.c") == ["hit", "miss"]
    assert build(second, "--no-cache", env=elsewhere).read_bytes() == expected
    assert outcomes("demo.c") == ["hit", "miss", "miss"]


def test_no_object_is_stale_after_a_change_that_the_preprocessor_does_not_report(tmp_path):
    script = f"""
        def follows(command, file, first, second):
            objects = []
            for text in (first, first, second):
                Path(file).parent.mkdir(parents=True, exist_ok=True)
                Path(file).write_text(text) if text else None
                subprocess.check_call(f"{{command}} -o out.o", shell=True)
                objects.append(Path("out.o").read_bytes())
            return objects[1] != objects[2]

        result = [
            follows("gcc -c included.c", "a table.inc", ".long 1", ".long 2"),
            follows("gcc -pipe -c macro.c", "n.bin", "1", "2"),
            follows("nvcc -c included.cu", "a table.inc", ".long 3", ".long 4"),
            follows("gcc -I{tmp_path} -Isecond -c a.c", "{tmp_path}/deep/n.h", "", "int b;"),
            follows("gcc -I made -Isecond -c a.c", "made/deep/n.h", "", "int c;"),
            follows("nvcc -isystem late -isystem second -c a.cu", "late/deep/n.h", "", "int d;"),
        ]
    """
    unique = f"int u{uuid.uuid4().hex};\n"
    included = unique + r'asm(".data\n.include \"a table.inc\"\n.text");'
    files = {
        **dict.fromkeys(("included.c", "included.cu"), included),
        **dict.fromkeys(("a.c", "a.cu"), f"{unique}#include <deep/n.h>"),
        "macro.c": unique + r'asm(".data\n.inc" "bin \"n.bin\"\n.text");',
        "second/deep/n.h": "int a;",
    }
    source = scripted(
        tmp_path, script, "[tool.wheelyard]\ncuda = '12.9'\ngpu-archs = ['75']" + NO_KERNELS
    )
    assert member(build(write(source, files)), "demo.txt") == str([True] * 6).encode()


def test_the_name_of_the_checkout_does_not_reach_a_binary(tmp_path):
    source = project(tmp_path, "cmake", module("puts(__FILE__)"))
    first = build(source).read_bytes()
    assert build(source.rename(tmp_path / "other-name")).read_bytes() == first
