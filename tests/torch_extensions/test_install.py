import os
import shutil
import signal
import time

import pytest
import torch
from installing import INSTALL, finish, run, start

from spokert.torch_extensions import ExtensionUnavailableError, loading, prerequisites

COMMAND = "python -m spokert.torch_extensions.install"
USE = "import spokert.torch_extensions as e; e.zero_grad([])"


def script(path, body):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


@pytest.fixture
def load():
    """The loader, without its memory of an earlier success."""
    return loading.extension.__wrapped__


def test_two_installs_at_once_both_succeed_and_one_builds(root, two_installs):
    assert [outcome.code for outcome in two_installs] == [0, 0], two_installs
    assert sorted("Building" in outcome.output for outcome in two_installs) == [False, True]
    assert sorted(path.name for path in root.glob("*/*")) == ["cpu.so", "lock"]


def test_importing_needs_no_torch_and_use_says_how_to_get_it(tmp_path):
    outcome = run(tmp_path, "-c", f"import sys; sys.modules['torch'] = None; {USE}")
    assert "ExtensionUnavailableError" in outcome.output and "pip install torch" in outcome.output


def test_use_before_an_install_gives_the_command_and_builds_nothing(tmp_path, monkeypatch, load):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))
    with pytest.raises(ExtensionUnavailableError, match=COMMAND):
        load()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("owner", "name"),
    [(torch, "__version__"), (torch.version, "git_version"), (torch.version, "cuda")],
)
def test_use_after_an_upgrade_gives_the_command(installed, monkeypatch, load, owner, name):
    assert load().zero_grad
    monkeypatch.setattr(owner, name, "99.0")
    with pytest.raises(ExtensionUnavailableError, match=COMMAND):
        load()


def test_changed_sources_need_a_new_build(installed, tmp_path, monkeypatch, load):
    sources = shutil.copytree(loading.SOURCES, tmp_path / "sources")
    (sources / "spans.h").write_text("// changed")
    monkeypatch.setattr(loading, "SOURCES", sources)
    with pytest.raises(ExtensionUnavailableError, match=COMMAND):
        load()


def test_a_damaged_build_asks_for_force(tmp_path, monkeypatch, load):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))
    library = loading.library_path(cuda=False)
    library.parent.mkdir()
    library.write_text("damaged")
    with pytest.raises(ExtensionUnavailableError, match=f"{COMMAND} --force"):
        load()


def test_a_killed_install_leaves_nothing_that_is_used_or_blocks(tmp_path, monkeypatch, load):
    root, started = tmp_path / "builds", tmp_path / "started"
    body = f'[ "$1" = --version ] && exit; echo half >spokert_torch.so; touch {started}; sleep 600'
    script(tmp_path / "bin/ninja", body)
    process = start(root, *INSTALL, "--cpu-only", PATH=f"{tmp_path}/bin:{os.environ['PATH']}")
    while not started.exists():
        assert process.poll() is None, finish(process)
        time.sleep(0.05)
    os.killpg(process.pid, signal.SIGKILL)
    finish(process)
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(root))
    with pytest.raises(ExtensionUnavailableError, match="not built"):
        load()
    outcome = run(root, *INSTALL, "--cpu-only", CXX="no-such-compiler")
    assert outcome.code == 1 and "Install g++" in outcome.output
    assert "Traceback" not in outcome.output
    assert [path.name for path in root.glob("*/*")] == ["lock"]


def test_a_folder_that_cannot_be_written_is_named_with_the_fix(tmp_path):
    (tmp_path / "file").touch()
    outcome = run(tmp_path / "file", *INSTALL)
    assert outcome.code == 1 and "Set TORCH_EXTENSIONS_DIR" in outcome.output


@pytest.mark.parametrize(
    ("macros", "message"),
    [
        ({"__GNUC__": 4, "__clang__": 1}, "is not GCC"),
        ({"__GNUC__": 9, "_GLIBCXX_USE_CXX11_ABI": 1}, "GCC 9, too old"),
        ({"__GNUC__": 11, "_GLIBCXX_USE_CXX11_ABI": 0}, r"C\+\+ ABI.*Set CXX"),
    ],
)
def test_an_unfit_compiler_is_refused(tmp_path, monkeypatch, macros, message):
    body = "\n".join(f"echo '#define {name} {value}'" for name, value in macros.items())
    monkeypatch.setenv("CXX", script(tmp_path / "c++", body))
    with pytest.raises(ExtensionUnavailableError, match=message):
        prerequisites.check_compiler(cxx11_abi=True)


def check_cuda(folder, release, gcc):
    if release:
        script(folder / "bin/nvcc", f"echo 'Cuda compilation tools, release {release}, V1'")
    prerequisites.check_cuda(str(folder), "12.9", gcc, {"12.9": ((6, 0), (15, 0))})


@pytest.mark.parametrize(
    ("release", "gcc", "message"),
    [
        (None, 12, "cannot run .*nvcc.*CUDA_HOME"),
        ("11.8", 11, "is CUDA 11.8, but PyTorch has CUDA 12.9.*CUDA_HOME"),
        ("12.9", 15, "does not take GCC 15. Set CXX to GCC 14"),
    ],
)
def test_an_unfit_toolkit_is_refused(tmp_path, release, gcc, message):
    with pytest.raises(ExtensionUnavailableError, match=message):
        check_cuda(tmp_path, release, gcc)


def test_another_minor_release_of_cuda_is_a_warning(tmp_path, caplog):
    check_cuda(tmp_path, "12.6", 12)
    assert "is CUDA 12.6" in caplog.text


def test_without_a_gpu_the_architectures_must_be_named(monkeypatch):
    monkeypatch.delenv("TORCH_CUDA_ARCH_LIST", raising=False)
    with pytest.raises(ExtensionUnavailableError, match="TORCH_CUDA_ARCH_LIST"):
        prerequisites.check_architectures(gpus=0)
