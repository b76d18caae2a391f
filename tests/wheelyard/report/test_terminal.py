"""What a build looks like in a terminal of 80 columns."""

import os
import pty
import re
import subprocess
import termios
from contextlib import suppress

import pytest
from support.cli import COMMAND
from support.projects import scripted

TABLE = "[tool.wheelyard.variants.a_variant_with_quite_a_long_name]\naudit.max-size = '0.1 kB'"


def on_terminal(*arguments, cwd, **env):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", "COLUMNS": "80", **env}
    shown = b""
    with subprocess.Popen([*COMMAND, *arguments], cwd=cwd, env=env, stdout=theirs, stderr=theirs):
        os.close(theirs)
        # Linux ends a terminal's output with an error.
        with suppress(OSError), os.fdopen(ours, "rb", buffering=0) as screen:
            while chunk := screen.read(4096):
                shown += chunk
    return shown.decode()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return scripted(
        tmp_path_factory.mktemp("terminal"), "print('a\\tword ' * 50); result = 1", TABLE
    )


def test_no_line_is_wider_than_the_terminal(source):
    shown = on_terminal("build", cwd=source) + on_terminal("plan", cwd=source)
    lines = re.split(r"[\r\n]", re.sub(r"\x1b\[[\d;?]*[a-zA-Z]", "", shown))
    assert "\x1b[" in shown and "warning: [" in "".join(lines)
    # The log's path stays whole, so that it can be copied.
    assert [
        line for line in lines if len(line) > 80 and not re.fullmatch(r" +\S+\.log", line)
    ] == []
    assert list(source.glob("dist/" + re.search(r"\S+\*\.whl", shown)[0]))


def test_no_color_gives_no_escape_codes(source):
    shown = on_terminal("build", cwd=source, NO_COLOR="1")
    assert "warning:" in shown and "\x1b" not in shown
