"""`wheelyard test`, on hand-made wheels: the audit would keep most of these out of a build."""

import json
import shutil
from xml.etree import ElementTree

import msgspec
import pytest
from support.cli import build, wheelyard
from support.projects import project, snapshot, write
from support.toolchains import Compiler
from support.wheels import make_wheel

from wheelyard import manifest
from wheelyard.accelerators.devices import find_devices
from wheelyard.audit.report import Report
from wheelyard.audit.sizes import Sizes
from wheelyard.audit.spec import AuditSpec
from wheelyard.config import Settings
from wheelyard.platforms import Python

TAG = "py3-none-manylinux2014_x86_64"
CALLER = "int value(void); int call(void) { return value(); }"
CUDA = {"variant": "cuda129", "releases": {"cuda": "12.9"}}
DRIVER = """
    #include <string.h>
    int cuInit(int flags) { return 0; }
    int cuDriverGetVersion(int* version) { *version = 12090; return 0; }
    int cuDeviceGetCount(int* count) { *count = 1; return 0; }
    int cuDeviceGet(int* device, int ordinal) { *device = ordinal; return ordinal ? 101 : 0; }
    int cuDeviceGetName(char* name, int size, int device) { strcpy(name, "Double"); return 0; }
    int cuDeviceGetAttribute(int* value, int which, int device) {
      *value = which == 75 ? 8 : 6;
      return 0;
    }
"""
no_gpu = pytest.mark.skipif(bool(find_devices("cuda")), reason="this machine has a GPU")


def ship(folder, files, *, test=None, metadata="", **expected):
    wheel = make_wheel(
        folder / "made", {"demo/__init__.py": "", **files}, tag=TAG, metadata=metadata
    )
    entry = manifest.Entry(
        file=wheel.name,
        sha256=manifest.sha256_of(wheel),
        job="job",
        python=str(Python.running()),
        manylinux="2014",
        machine="x86_64",
        expectations=AuditSpec(project="demo", **{"variant": "cpu", **expected}),
        audit=Report(wheel.name),
        test=msgspec.convert({"test": test or {}}, Settings).test,
        sizes=Sizes(0, 0, (), (), ()),
    )
    manifest.add(folder / "dist", [(wheel, entry)], [])
    return folder / "dist" / entry.file


def cases(folder):
    """Each JUnit test case, with `failure`, `skipped` or `passed`."""
    report = ElementTree.parse(folder / "dist" / "junit.xml")
    return {
        case.get("name"): next((child.tag for child in case if child.tag != "system-out"), "passed")
        for case in report.iter("testcase")
    }


def test_only_the_wheels_and_the_tests_are_needed(tmp_path):
    table = """
        [tool.wheelyard.test]
        requires = ["pytest"]
        before = "echo {variant} > marker"
        command = 'pytest "{project}/tests"'
    """
    wheel = build(project(tmp_path, table=table))
    tests = """
        import os, pathlib, shutil, demo
        def test_installed(): assert demo.answer() == 42
        def test_before_ran(): assert pathlib.Path("marker").read_text() == "cpu\\n"
        def test_no_toolchain():
            assert not any(map(shutil.which, ["cc", "gcc", "c++", "nvcc", "cmake"]))
            assert not {"CUDA_HOME", "LD_LIBRARY_PATH", "PYTHONPATH"} & set(os.environ)
    """
    # pytest puts this folder on sys.path, where the unbuilt source would hide the wheel.
    files = {"tests/__init__.py": "", "tests/test_it.py": tests, "demo.py": "raise SystemExit"}
    elsewhere = write(tmp_path / "other machine", files)
    shutil.copytree(wheel.parent, elsewhere / "dist")
    before = snapshot(elsewhere / "tests")
    env = dict.fromkeys(["CUDA_HOME", "LD_LIBRARY_PATH", "PYTHONPATH"], tmp_path)
    result = wheelyard("test", cwd=elsewhere, env=env)
    assert set(cases(elsewhere).values()) == {"passed"}
    assert {"load", "import", "oldest glibc", "test_no_toolchain"} <= set(cases(elsewhere))
    assert "Not run on their device" not in result.out
    assert snapshot(elsewhere / "tests") == before


def test_a_changed_wheel_is_not_installed(tmp_path):
    with ship(tmp_path, {}).open("ab") as wheel:
        wheel.write(b"x")
    assert "is not the wheel that was built" in wheelyard("test", cwd=tmp_path, code=1).err
    assert (cases(tmp_path)["hash"], cases(tmp_path)["install"]) == ("failure", "skipped")


def test_binaries_that_nothing_imports_are_loaded_too(tmp_path, cc):
    here = cc.library("here/libhere.so")
    files = {
        "demo/libundefined.so": cc.library("libundefined.so", CALLER),
        "demo/libcrash.so": cc.library(
            "libcrash.so", "__attribute__((constructor)) void f(void) { __builtin_trap(); }"
        ),
        # The tested Python happens to have this one, and a user's need not.
        "demo/libleak.so": cc.library("libleak.so", "int a;", cc.library("libsqlite3.so.0")),
        "demo/tool": cc.program(
            "tool", "int main() {}", "-Wl,--no-as-needed", cc.library("libx.so")
        ),
        "demo/leaky": cc.program(
            "leaky", "int main() {}", "-Wl,--no-as-needed", here, f"-Wl,-rpath,{here.parent}"
        ),
        "demo/libsound.so": cc.library("libsound.so"),
    }
    ship(tmp_path, files)
    errors = wheelyard("test", cwd=tmp_path, code=1).err
    assert "5 of the wheel's binaries cannot be loaded" in errors
    assert "demo/libundefined.so: undefined symbol: value" in errors
    assert "libsqlite3.so.0 was found only on this machine" in errors
    assert "demo/leaky: libhere.so was found only on this machine" in errors
    assert "demo/tool: libx.so => not found" in errors


def test_only_real_modules_are_imported_and_no_excuse_covers_the_next(tmp_path, cc):
    fails = "raise SystemExit(__name__ + ' ran')"
    files = {
        "__init__.py": "",
        "absent.py": "import ctypes; ctypes.CDLL('libabsent.so.1')",
        "share/demo/script.py": fails,
        "space/plugin.so": cc.library("plugin.so"),
        "space/tests/test_it.py": fails,
        "space/zone/__init__.py": fails,
    }
    ship(tmp_path, files, system_libraries=("libabsent.so.1",))
    assert "space.zone ran" in wheelyard("test", cwd=tmp_path, code=1).err


def test_an_extension_is_imported_after_the_requirement_that_has_its_library(tmp_path, cc):
    library = cc.library("libframe.so")
    loads = "import ctypes; ctypes.CDLL(__path__[0] + '/lib/libframe.so')"
    files = {"frame/__init__.py": loads, "frame/lib/libframe.so": library}
    make_wheel(tmp_path / "index", files, name="frame", tag=TAG)
    source = """
        int value(void);
        void* PyModuleDef_Init(void*);
        void* definition[32] = {(void*)1, 0, 0, 0, 0, "ext"};
        void* PyInit_ext(void) { return value() ? PyModuleDef_Init(definition) : 0; }
    """
    options = {"metadata": "Requires-Dist: frame\n", "system_libraries": ("libframe.so",)}
    ship(tmp_path, {"ext.so": cc.library("ext.so", source, library)}, **options)
    env = {"UV_FIND_LINKS": tmp_path / "index", "UV_DEFAULT_INDEX": (tmp_path / "index").as_uri()}
    summary = wheelyard("test", cwd=tmp_path, env=env).out
    assert "import: ext imports only after frame" in summary
    assert "oldest glibc: ext imports only after frame" in summary


def test_a_table_without_tests_does_not_switch_off_those_of_the_manifest(tmp_path):
    write(tmp_path, {"pyproject.toml": "[tool.wheelyard]\ngcc = 12"})
    ship(tmp_path, {}, test={"command": "exit ${CUDA_TOOLKIT_ROOT_DIR:-3}"})
    result = wheelyard("test", cwd=tmp_path, env={"CUDA_TOOLKIT_ROOT_DIR": 0}, code=1)
    assert "test.command failed with exit status 3" in result.err


def test_a_test_requirement_does_not_hide_a_missing_one(tmp_path):
    ship(
        tmp_path, {"demo/__init__.py": "import six"}, test={"requires": ["six"], "command": "true"}
    )
    assert "No module named 'six'" in wheelyard("test", cwd=tmp_path, code=1).err


def test_the_import_really_runs_on_the_oldest_glibc(tmp_path, cc):
    code = "import os; assert os.confstr('CS_GNU_LIBC_VERSION') != 'glibc 2.17', 'that old'"
    files = {"demo/liba.so": cc.library("liba.so"), "demo/tool": cc.program("tool")}
    ship(tmp_path, {**files, "demo/__init__.py": code})
    errors = wheelyard("test", cwd=tmp_path, code=1).err
    assert "`import demo` fails on glibc 2.17" in errors and "that old" in errors


def test_requirements_that_need_a_newer_glibc_leave_only_the_loading(tmp_path, cc):
    make_wheel(
        tmp_path / "index", {"newer.py": ""}, name="newer", tag="py3-none-manylinux_2_28_x86_64"
    )
    options = {"metadata": "Requires-Dist: newer\n"}
    env = {"UV_FIND_LINKS": tmp_path / "index", "UV_DEFAULT_INDEX": (tmp_path / "index").as_uri()}
    files = {"demo/__init__.py": "import newer", "demo/liba.so": cc.library("liba.so")}
    ship(tmp_path, files, **options)
    assert "only loaded there" in wheelyard("test", cwd=tmp_path, env=env).out

    source = "int getentropy(void*, unsigned long); int f(void) { return getentropy(0, 0); }"
    too_new = Compiler(tmp_path / "new", "manylinux = '2_28'").library("liba.so", source)
    ship(tmp_path, {**files, "demo/liba.so": too_new}, **options)
    assert "GLIBC_2.25" in wheelyard("test", cwd=tmp_path, env=env, code=1).err


@no_gpu
def test_without_a_gpu_a_stub_stands_in_and_the_summary_says_so(tmp_path, cc):
    source = "int cuInit(int); int start(void) { return cuInit(0); }"
    library = cc.library("liba.so", source, cc.library("libcuda.so.1", DRIVER))
    code = "import ctypes; ctypes.CDLL(__path__[0] + '/liba.so')"
    wheel = ship(tmp_path, {"demo/liba.so": library, "demo/__init__.py": code}, **CUDA)
    summary = wheelyard("test", cwd=tmp_path).out
    assert f"Not run on their device:\n  {wheel.name}" in summary and "a stub stands in" in summary
    assert (cases(tmp_path)["import"], cases(tmp_path)["device"]) == ("passed", "skipped")
    assert "no GPU" in wheelyard("test", "--require-device", cwd=tmp_path, code=1).err


def test_a_driver_on_the_library_path_is_kept_and_counts_as_a_device(tmp_path, cc):
    cc.library("libcuda.so.1", DRIVER)
    command = "python -c \"import ctypes; assert ctypes.CDLL('libcuda.so.1').cuInit(0) == 0\""
    ship(tmp_path, {}, test={"command": command}, **CUDA)
    result = wheelyard("test", "--require-device", cwd=tmp_path, env={"LD_LIBRARY_PATH": cc.folder})
    assert "Not run" not in result.out


@pytest.mark.parametrize(
    ("variant", "expires", "code", "expected"),
    [
        (
            "cpu",
            "2999-01-01",
            0,
            "test_bad (2 skipped), until 2999-01-01: flaky <https://x.invalid>",
        ),
        ("cpu", "2020-01-01", 1, "the quarantine of tests/test_it.py::test_bad expired"),
        ("cuda*", "2020-01-01", 1, "test.command failed"),
    ],
)
def test_a_quarantine_holds_for_its_variants_until_it_expires(
    tmp_path, variant, expires, code, expected
):
    config = f"""
        [tool.wheelyard.test]
        requires = ["pytest"]
        command = "pytest {{project}}/tests"
        [[tool.wheelyard.test.quarantine]]
        test = "tests/test_it.py::test_bad"
        variants = ["{variant}"]
        reason = "flaky"
        link = "https://x.invalid"
        expires = {expires}
    """
    tests = """
        import pytest
        @pytest.mark.parametrize("n", [1, 2])
        def test_bad(n): assert False
        def test_bad_but_not_really(): assert True
    """
    ship(write(tmp_path, {"pyproject.toml": config, "tests/test_it.py": tests}), {})
    assert expected in wheelyard("test", cwd=tmp_path, code=code).text
    assert cases(tmp_path)["test_bad_but_not_really"] == "passed"


def test_a_folder_without_a_usable_manifest_is_refused(tmp_path):
    assert "run `wheelyard build` first" in wheelyard("test", cwd=tmp_path, code=2).err
    ship(tmp_path, {})
    assert "no wheel of `gpu`" in wheelyard("test", "--variant", "gpu", cwd=tmp_path, code=2).err
    file = tmp_path / "dist" / manifest.NAME
    good = json.loads(file.read_text())
    file.write_text(json.dumps({**good, "wheels": [{**good["wheels"][0], "file": "../x.whl"}]}))
    assert "outside the folder" in wheelyard("test", cwd=tmp_path, code=2).err
    file.write_text(json.dumps({"format": 2}))
    assert "upgrade wheelyard" in wheelyard("test", cwd=tmp_path, code=2).err


def test_a_command_that_is_not_set_is_not_shown_as_done(tmp_path):
    ship(tmp_path, {})
    assert "test.command: done" not in wheelyard("test", cwd=tmp_path).text


@pytest.mark.parametrize(
    ("module", "passes"),
    [("tests/helper.py", True), ("extras/__init__.py", False), ("src/extras.py", False)],
)
def test_only_the_tests_own_code_may_come_from_the_source(tmp_path, module, passes):
    name = "helper" if passes else "extras"
    check = f"import sys; sys.path += [sys.argv[1], sys.argv[1] + '/src']; import {name}"
    write(tmp_path, {"tests/check.py": check, module: ""})
    ship(tmp_path, {}, test={"command": "python {project}/tests/check.py {project}"})
    errors = wheelyard("test", cwd=tmp_path, code=int(not passes)).err
    assert passes or ("from the project's source" in errors and module in errors)


@pytest.mark.parametrize("by", ["python", "binary"])
def test_a_library_that_only_this_machine_has_may_not_be_opened(tmp_path, cc, by):
    # glibc installs it, and no manylinux policy lists it.
    soname = "libBrokenLocale.so.1"
    opener = f'void* dlopen(const char*, int); void go(void) {{ dlopen("{soname}", 1); }}'
    code = {"python": f"CDLL('{soname}')", "binary": "CDLL(__path__[0] + '/libgo.so').go()"}[by]
    files = {
        "demo/__init__.py": f"from ctypes import CDLL\ndef go(): {code}",
        "demo/libgo.so": cc.library("libgo.so", opener, "-ldl"),
    }
    test = {"command": "python -c 'import demo; demo.go()'"}
    ship(tmp_path, files, test=test)
    assert f"opens {soname}, found only on" in wheelyard("test", cwd=tmp_path, code=1).err
    ship(tmp_path, files, test=test, system_libraries=(soname,))
    wheelyard("test", cwd=tmp_path)


def test_nothing_may_be_installed_over_the_wheel(tmp_path):
    before = "echo other=1 > $(python -c 'import demo; print(demo.__file__)')"
    ship(tmp_path, {}, test={"before": before, "command": "python -c 'from demo import other'"})
    assert "were replaced or removed" in wheelyard("test", cwd=tmp_path, code=1).err
    # That write has not reached uv's cache, from which the next test is installed.
    ship(
        tmp_path, {}, test={"command": "python -c 'import demo; assert \"other\" not in dir(demo)'"}
    )
    wheelyard("test", cwd=tmp_path)


def test_a_pipe_does_not_hide_a_failing_test(tmp_path):
    ship(tmp_path, {}, test={"requires": ["pytest"], "command": "pytest {project}/tests | cat"})
    write(tmp_path, {"tests/test_it.py": "def test_wrong(): assert False"})
    assert "test_wrong" in wheelyard("test", cwd=tmp_path, code=1).err


@no_gpu
def test_an_import_that_needs_a_gpu_is_excused_only_for_a_gpu_variant_without_one(tmp_path, cc):
    files = {"demo/__init__.py": "raise SystemExit('no CUDA-capable device is detected')"}
    ship(tmp_path, files, **CUDA)
    assert "demo was not imported: it asks for a GPU" in wheelyard("test", cwd=tmp_path).text
    driver = cc.library("libcuda.so.1", DRIVER)
    wheelyard("test", cwd=tmp_path, env={"LD_LIBRARY_PATH": driver.parent}, code=1)
    ship(tmp_path, files)
    wheelyard("test", cwd=tmp_path, code=1)
