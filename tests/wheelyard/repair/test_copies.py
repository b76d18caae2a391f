"""One copy of a library is kept, and each of its other names still loads and links."""

import subprocess
import sys
import zipfile

import pytest
from support.cli import build, wheelyard
from support.projects import project, write
from support.wheels import make_wheel, member

COUNTER = """
    char padding[300000] = {1};
    int counter = 40;
    __thread int own = 5;
    int next(void) { return ++counter; }
"""
NAMES = ("libx.so", "libx.so.1", "libx.so.1.2")
CLIENT = """
    #include <stdio.h>
    extern int counter; extern __thread int own; int next(void);
    int main(void) { next(); printf("%d %d", counter, own); }
"""


def repaired(tmp_path, files, name="out"):
    wheel = files if not isinstance(files, dict) else make_wheel(tmp_path / "in", files)
    said = wheelyard("repair", wheel, "--out", tmp_path / name).text
    (wheel,) = (tmp_path / name).glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / name / "site")
        large = {info.filename for info in archive.infolist() if info.file_size > 300000}
    return wheel, tmp_path / name / "site", large, said


def python(code, *arguments):
    return subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).split()


@pytest.fixture(params=["plain", "versioned"])
def library(request, cc, tmp_path):
    (tmp_path / "map").write_text("X_1 { global: counter; own; }; X_2 { global: next; } X_1;")
    script = [f"-Wl,--version-script={tmp_path / 'map'}"] * (request.param == "versioned")
    return cc.library("libx.so.1", COUNTER, *script)


def test_each_name_in_each_directory_loads_the_same_library(tmp_path, cc, library):
    user = cc.library(
        "libuser.so", "int next(void); int twice(void) { return 2 * next(); }", library
    )
    files = {f"{folder}/{name}": library for folder in ("demo/lib", "lib") for name in NAMES}
    files |= {"demo/__init__.py": "", "demo/lib/libuser.so": user, "lib/libuser.so": user}
    files |= dict.fromkeys(("lib/libother.so", "lib/libother.so.2"), cc.library("libother.so.2"))
    wheel, site, large, said = repaired(tmp_path, files)
    assert large == {"demo/lib/libx.so.1"} and "duplicate-library" not in said
    paths = [site / name for name in files if "libx" in name]
    code = "import ctypes, sys\nfor path in sys.argv[2:]: print(ctypes.CDLL(path).next())\n"
    code += "print(ctypes.CDLL(sys.argv[1]).twice())"
    again = repaired(tmp_path, wheel, "again")[1]
    for order in (paths, paths[::-1], [again / path.relative_to(site) for path in paths[::-1]]):
        user = order[0].parent / "libuser.so"
        assert python(code, user, *order) == [*map(str, range(41, 47)), "94"]
    for folder in ("demo/lib", "lib"):
        flags = (f"-L{site / folder}", "-lx", f"-Wl,-rpath,{site / folder}")
        client = cc.program("client", CLIENT, *flags)
        done = subprocess.run([client], capture_output=True, text=True, check=True)
        assert (done.stdout, done.stderr) == ("41 5", "")


def test_a_build_with_forwarders_passes_the_test_stage_and_keeps_its_findings(tmp_path):
    lines = """
        add_library(k SHARED k.c)
        set_target_properties(k PROPERTIES VERSION 1.2 SOVERSION 1)
        install(TARGETS k LIBRARY DESTINATION libs)
    """
    source = write(project(tmp_path, "cmake", extra=lines), {"k.c": COUNTER})
    assert len(member(build(source), "libk.so")) < 10000
    wheelyard("test", source, "--wheels", tmp_path / "out dir")
    write(source, {"k.c": "int absent(void); int f(void) { return absent(); }"})
    assert "[undefined-symbol]" in wheelyard("build", cwd=source).err


@pytest.mark.parametrize(
    "files",
    [
        pytest.param(["demo/libx.so.1", "demo/liby.so.1"], id="unrelated names"),
        pytest.param(["demo/a/libx.so.1", "demo/b/libx.so.1"], id="two places in the package"),
        pytest.param(["demo/libx.so.1", "lib/libx.so.1", "lib/x.conf"], id="other files beside it"),
    ],
)
def test_copies_that_may_behave_differently_stay(tmp_path, cc, files):
    library = cc.library("libx.so.1", COUNTER)
    given = {name: library if ".so" in name else "" for name in [*files, "demo/__init__.py"]}
    wheel, _, large, _ = repaired(tmp_path, given)
    assert large == set(files[:2]) and member(wheel, files[1])
