"""A build shows its progress, and a failed one can be opened and continued."""

import os
import re
import shlex
import time
from pathlib import Path

import pytest
from support.cli import build, wheelyard
from support.projects import module, project, scripted, write
from support.wheels import answer

from wheelyard.cli import progress
from wheelyard.events import Activity, StepEnded, StepStarted


def test_the_log_is_named_at_the_start_and_verbose_prints_it(tmp_path):
    source = scripted(tmp_path, "print('from the backend'); result = 1")
    quiet = wheelyard("build", cwd=source).err
    log = re.search(r"log: (.*)", quiet)
    assert log.start() < quiet.index("copy source") and "from the backend" not in quiet
    assert "from the backend" in Path(log[1]).read_text()
    assert "] | from the backend" in wheelyard("build", "--verbose", cwd=source).err


@pytest.mark.parametrize(
    ("output", "shown"),
    [("[12/40] nvcc -c k.cu", ", 12 of 40 files"), ("[ 45%] Building", ", 45%"), ("gcc", "")],
)
def test_a_long_step_gets_lines_of_progress(monkeypatch, capsys, output, shown):
    monkeypatch.setattr(progress, "_FIRST_LINE", 0)
    said, deadline = "", time.monotonic() + 30
    with progress.progress() as emit:
        emit(StepStarted("job", "compile"))
        emit(Activity("job", output, is_logged=True))
        while "so far" not in said and time.monotonic() < deadline:
            time.sleep(0.1)
            said += capsys.readouterr().err
        emit(StepEnded("job", "compile", 1, succeeded=True))
    assert f"so far{shown}\n" in said


@pytest.mark.parametrize("backend", ["cmake", "meson"])
def test_a_failed_build_goes_on_in_the_shell_until_a_later_one_succeeds(tmp_path, backend):
    table = "[tool.wheelyard]\nenvironment.TOKEN_OF_MINE = '$TOKEN_OF_MINE'\n"
    source = project(tmp_path, backend, module("oops"), table)
    secret = {"TOKEN_OF_MINE": "s3cr3t-of-the-build"}
    failed = wheelyard("build", source, "--out", tmp_path / "out", code=1, env=secret).err
    shell = shlex.split(re.search(r"to debug: wheelyard (.*)", failed)[1])
    opened = wheelyard(*shell, "--", "printenv", "TOKEN_OF_MINE", env={"TOKEN_OF_MINE": "new"})
    directory = re.search(r"a build directory is (.*)", opened.err)[1]
    assert opened.out == "new\n"
    assert "oops" in wheelyard(*shell, "--", "ninja", "-C", directory, code=1).out
    wheelyard("shell", "-c", "sed -i s/oops/42/ demo.cc", cwd=source)
    wheelyard("shell", "--", "ninja", "-C", directory, cwd=source)
    assert "oops" in (source / "demo.cc").read_text()
    write(source, {"fix.patch": wheelyard("shell", "--diff", cwd=source).out})
    with (source / "pyproject.toml").open("a") as file:
        file.write("patches = ['fix.patch']")
    assert answer(build(source)) == 42
    assert not os.path.exists(directory)  # noqa: PTH110


def test_without_a_failure_the_shell_gets_a_new_copy_of_one_job(tmp_path):
    table = "[tool.wheelyard]\nbefore-build = 'echo made > note'\n"
    table += "variants = { cpu = {}, other = { environment.A = '{variant}' } }"
    source = scripted(tmp_path, "result = 1", table)
    assert "--variant cpu" in wheelyard("shell", "--", "true", cwd=source, code=2).err
    script = 'echo "$A $(cat note) $(gcc -dumpversion)"; pwd; exit 7'
    said = wheelyard("shell", "--variant", "other", "-c", script, cwd=source, code=7).out
    line, directory = said.splitlines()
    assert line.startswith("other made 11") and not Path(directory).exists()
    missing = wheelyard("shell", "--variant", "cpu", "--", "no-such-tool", cwd=source, code=2)
    assert "`packages`" in missing.err


def test_a_lookup_of_the_old_name_fails_before_the_compile(tmp_path):
    table = "[project]\nname = 'demo'\nversion = '1.0'\n[tool.wheelyard.variants.gpu]"
    source = scripted(tmp_path, "raise SystemExit('compiled')", table)
    lookup = "import importlib.metadata\nversion = importlib.metadata.version('demo')\n"
    write(source, {"demo/__init__.py": "", "demo/model.py": lookup})
    said = wheelyard("build", cwd=source, code=1).err
    assert "demo/model.py looks up the distribution demo on line 2" in said
    assert 'naming = "addon"' in said and "] compile" not in said
