"""Run cibuildwheel, which has no API, on a payload."""

import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path

import tomlkit

from wheelyard.engines.diagnosis import diagnose
from wheelyard.engines.docker.payload import COLLECT, REQUEST, ROOT, Payload
from wheelyard.engines.interface import JobContext
from wheelyard.errors import BuildError, CommandError

_PURE_WHEEL = 5
"""Its exit status for one."""
# Its own settings, and the signs of a CI service, for which it writes colours and a summary.
_UNWANTED = re.compile(
    r"CIBW_.*|GITHUB_(ACTIONS|STEP_SUMMARY)|AZURE_HTTP_USER_AGENT|TRAVIS|APPVEYOR"
)
_OWN_PLACEHOLDER = re.compile(r"\{(project|package)\}")


def run(
    ctx: JobContext, payload: Payload, variables: Mapping[str, str], label: str, out: Path
) -> None:
    # Values go to Docker in a file, since cibuildwheel prints its options and evaluates them.
    # One that the file's format cannot hold goes by way of the environment.
    several_lines = {name: text for name, text in variables.items() if re.search("[\r\n]", text)}
    lines = (f"{name}={text}\n" for name, text in variables.items() if name not in several_lines)
    env_file = ctx.scratch / "container.env"
    env_file.write_bytes(os.fsencode("".join(lines)))
    arguments = ["--network=host", f"--label={label}", f"--env-file={env_file}"]
    arguments += (f"--env={name}" for name in several_lines)
    # A file of our own also keeps the project's [tool.cibuildwheel] out.
    config = ctx.scratch / "cibuildwheel.toml"
    options = _options(payload, variables, arguments)
    config.write_text(tomlkit.dumps({"tool": {"cibuildwheel": options}}), encoding="utf-8")
    env = {name: value for name, value in os.environ.items() if not _UNWANTED.fullmatch(name)}
    env |= several_lines | {
        "CIBW_CACHE_PATH": str(ctx.cache.root / "cibuildwheel"),
        **{name: text for name, text in variables.items() if name == "SOURCE_DATE_EPOCH"},
        "TMPDIR": str(ctx.scratch),
    }
    command = [sys.executable, "-P", "-m", "cibuildwheel", "--platform", "linux"]
    paths = [
        "--config-file",
        config,
        "--output-dir",
        out,
        payload.env.source.project.relative_to(ROOT),
    ]
    try:
        ctx.log.run([*command, *map(str, paths)], cwd=ctx.root, env=env)
    except CommandError as error:
        if error.status == _PURE_WHEEL:
            message = "cibuildwheel does not build pure Python wheels"
            raise BuildError(message, fix="use --engine native") from error
        raise diagnose(error.output, payload.env.source, ctx.job.sdk) from error


def _options(
    payload: Payload, variables: Mapping[str, str], create_arguments: list[str]
) -> dict[str, object]:
    job = payload.ctx.job
    return {
        "build": f"{job.python.abi}-manylinux_*",
        "archs": job.target.machine,
        "enable": ["cpython-prerelease"],
        f"manylinux-{job.target.machine}-image": payload.image,
        "container-engine": {
            "name": "docker",
            "create-args": create_arguments,
            "disable-host-mount": True,
        },
        # It sets this one itself, over the container's.
        "environment": {"PIP_CERT": variables["PIP_CERT"]} if "PIP_CERT" in variables else {},
        "build-frontend": "build",
        # That frontend empties PYTHONPATH, so these modules join the container's own Python.
        "before-build": [
            f"cp {folder}/*.py {payload.env.toolchain.python}/lib/python{job.python}/"
            for folder in payload.env.sdk.python_folders
        ],
        "config-settings": {
            key: _literal(value) if isinstance(value, str) else list(map(_literal, value))
            for key, value in payload.env.config_settings.items()
        },
        "repair-wheel-command": f"python {COLLECT} {{wheel}} {{dest_dir}} {REQUEST}",
        "audit-command": "",
    }


def _literal(text: str) -> str:
    """It expands these two in a setting, unless a `#` comes first."""
    return _OWN_PLACEHOLDER.sub(r"#\g<0>", text)
