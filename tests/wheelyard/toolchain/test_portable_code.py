"""What the shims change in a project's own flags, so that the wheel runs on other machines."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support.cli import build, wheelyard
from support.projects import module, project, scripted, write
from support.toolchains import Compiler
from support.wheels import answer, member

from wheelyard.accelerators.cuda import architectures, sdk
from wheelyard.shims import Shim


def gencode(*codes):
    return [f"-gencode=arch=compute_{code.partition('_')[2]},code={code}" for code in codes]


OURS = gencode("sm_90", "compute_90")


@pytest.mark.parametrize(
    ("given", "unchosen", "chosen"),
    [
        ([], OURS, OURS),
        (gencode("sm_75", "sm_89"), gencode("sm_75", "sm_89", "compute_89"), OURS),
        (["-gencode", "arch=compute_80,code=sm_80"], gencode("sm_80", "compute_80"), OURS),
        (gencode("sm_52", "sm_80", "compute_80"), gencode("sm_80", "compute_80"), OURS),
        (gencode("compute_75", "sm_86"), gencode("compute_75", "sm_86", "compute_86"), OURS),
        (["--generate-code=arch=compute_80,code=[compute_80,sm_80]"], None, OURS),
        (["-arch=sm_80"], None, OURS),
        (["-arch=all-major"], None, OURS),
        (["-arch", "native"], OURS, OURS),
        (["-arch=sm_35"], OURS, OURS),
        (gencode("sm_90a", "sm_100f"), None, None),
        (gencode("sm_80", "sm_90a"), gencode("sm_80", "sm_90a", "compute_80"), OURS),
        (["-arch=sm_80", "-cubin"], None, None),
    ],
)
def test_a_projects_own_architectures(tmp_path, given, unchosen, chosen):
    for are_chosen, expected in (("", unchosen), ("1", chosen)):
        Shim(
            Path(sdk.__file__).with_name("nvcc.sh"),
            root=tmp_path,
            launcher="echo",
            nvcc="nvcc",
            host_compiler="g++",
            architectures=OURS,
            are_chosen=are_chosen,
            supported="75",
        ).write(tmp_path / "nvcc")
        words = subprocess.check_output([tmp_path / "nvcc", *given], text=True).split()
        assert words[4:] == (expected or given)


def test_pytorch_is_given_only_names_that_it_knows():
    archs = map(architectures.Architecture.parse, ["86", "88", "90a", "100f", "120+PTX"])
    assert architectures.for_torch(archs) == "8.6;9.0a;10.0;12.0+PTX"


def test_march_native_gives_the_baseline(tmp_path):
    prelude = "#ifdef __SSE4_2__\n#error this machine's instructions\n#endif"
    source = project(
        tmp_path, source=module("42", prelude), extra="extra_compile_args=['-march=native']"
    )
    assert answer(build(source)) == 42


def test_a_build_is_told_that_it_is_for_release(tmp_path):
    variables = json.loads(
        member(
            build(scripted(tmp_path, "import json; result = json.dumps({**os.environ})")), ".txt"
        )
    )
    assert (variables["CI"], variables["CIBUILDWHEEL"]) == ("true", "1")


def test_this_machines_nvcc_cannot_compile(tmp_path):
    # nvcc gives its host compiler the variables of its profile.
    script = "subprocess.check_call('_HERE_=/usr/local/cuda/bin g++ --version', shell=True)"
    errors = wheelyard("build", cwd=scripted(tmp_path, script), code=1).err
    assert "this machine's own /usr/local/cuda/bin/nvcc" in " ".join(errors.split())


def test_debug_symbols_survive_the_backends_own_stripping(tmp_path):
    prelude = "__attribute__((noinline)) static long inner_helper() { return time(0) ? 42 : 0; }"
    table, extra = (
        "[tool.wheelyard]\ndebug-symbols = 'keep'",
        "target_link_options(demo PRIVATE -s)",
    )
    wheel = build(project(tmp_path, "cmake", module("inner_helper()", prelude), table, extra))
    assert answer(wheel) == 42
    assert all(name in member(wheel, ".so") for name in (b"inner_helper", b".debug_info"))


def test_split_symbols_lie_beside_the_wheel_where_a_debugger_finds_them(tmp_path):
    prelude = "__attribute__((noinline)) static long inner_helper() { return time(0) ? 42 : 0; }"
    table = "[tool.wheelyard]\ndebug-symbols = 'split'\nsibling-guard = true"
    source = project(tmp_path, "cmake", module("inner_helper()", prelude), table)
    wheel = build(source)
    assert answer(wheel) == 42 and b".debug_info" not in member(wheel, ".so")
    (symbols,) = wheel.parent.glob("*.debug.tar.xz")
    shutil.unpack_archive(wheel, tmp_path / "site", "zip")
    shutil.unpack_archive(symbols, tmp_path / "site")
    # Like gdb, readelf follows the link, and checks the checksum in it.
    readelf = [Compiler(tmp_path).tool("readelf"), "--debug-dump=info", "--debug-dump=follow-links"]
    assert b"inner_helper" in subprocess.check_output([*readelf, *tmp_path.glob("site/*.so")])

    write(
        source,
        {"pyproject.toml": (source / "pyproject.toml").read_text().replace("split", "strip")},
    )
    build(source)
    assert not symbols.exists()


def test_a_standard_that_the_framework_refuses_is_raised_where_its_headers_are_used(tmp_path):
    script = """
        def standard(*flags):
            text = subprocess.check_output(["g++", *flags, "-E", "-P", "a.cc"], text=True)
            return text.split()[-1][:4]
        flags = [["-std=c++17", "-Iinc"], ["-std=gnu++1z", "-isystem", "inc"], ["-std=c++17"]]
        result = [standard(*words) for words in [*flags, ["-std=c++23", "-Iinc"]]]
    """
    header = {"inc/torch/csrc/api/include/torch/all.h": "#error C++20 or later compatible compiler"}
    source = write(scripted(tmp_path, script), {"a.cc": "__cplusplus", **header})
    assert member(build(source), "demo.txt") == b"['2020', '2020', '2017', '2021']"
