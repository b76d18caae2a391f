"""The native engine: the locked toolchain on this machine, with no Docker and no root."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from build import BuildBackendException, BuildException, ProjectBuilder
from pyproject_hooks import BuildBackendWarning

from wheelyard.cache import fingerprint
from wheelyard.engines.diagnosis import diagnose
from wheelyard.engines.interface import (
    JobContext,
    RawWheel,
    conda_envs,
    install_env,
    write_launcher,
)
from wheelyard.errors import BuildError, CommandError, InputError
from wheelyard.lock.specs import (
    compilers_request,
    emulator_request,
    prefix_request,
    python_request,
    tools_request,
)
from wheelyard.project.checkout import StagedSource
from wheelyard.system.basic_programs import link_basic_programs
from wheelyard.system.environment import network_settings
from wheelyard.toolchain import cargo
from wheelyard.toolchain.build_environment import BuildEnvironment, Toolchain
from wheelyard.toolchain.cxx_runtime import CxxRuntime, Gcc
from wheelyard.toolchain.environment_files import EnvironmentFiles
from wheelyard.toolchain.requirements import BuildRequirements

# pyproject_hooks raises each of the backend's warnings again in this process, over the progress.
warnings.filterwarnings("ignore", category=BuildBackendWarning)

Kind = Literal["wheel", "sdist"]
_KEEPER = Path(__file__).with_name("inside") / "keep_build_directory.py"


@dataclass(frozen=True)
class NativeBuilder:
    ctx: JobContext
    env: BuildEnvironment
    requirements: BuildRequirements
    cxx_runtime: CxxRuntime

    def run(self, command: list[str], cwd: Path, variables: Mapping[str, str]) -> None:
        """With a Python of its own, so that what it installs does not reach the wheel's build."""
        venv, python = self.env.root / "python", self.env.toolchain.python / "bin/python"
        pip = ["--seed", "--link-mode=copy"] if {"pip", "pip3"} & set(command[-1].split()) else []
        self.requirements.uv.run("venv", "--no-project", *pip, "--python", python, venv)
        wrapped = [*self.env.source.wrapper, *command]
        self.ctx.log.run(wrapped, cwd=cwd, env=self._variables(venv, **variables))

    def build_wheel(self) -> RawWheel:
        file = self.call_backend("wheel")
        strip = self.env.toolchain.gcc_program("strip", self.ctx.job.target)
        return RawWheel(file, self.env.library_folders, strip, self.cxx_runtime, self.private_paths)

    def call_backend(self, kind: Kind) -> Path:
        self.install_requirements(kind)
        title = "compile" if kind == "wheel" else "collect source"
        with self.ctx.log.step(title), self._backend() as backend:
            return Path(backend.build(kind, self.ctx.scratch / "built", self.env.config_settings))

    def install_requirements(self, kind: Kind) -> None:
        """Those that are declared, and then those that the backend asks for."""
        with self.ctx.log.step("install build requirements"), self._backend() as backend:
            self.requirements.install(self._venv, self.env, self.backend_variables)
            if self.requirements.add(
                backend.get_requires_for_build(kind, self.env.config_settings)
            ):
                self.requirements.install(self._venv, self.env, self.backend_variables)

    @property
    def backend_variables(self) -> dict[str, str]:
        return self._variables(self._venv, VIRTUAL_ENV=str(self._venv))

    @property
    def _venv(self) -> Path:
        return self.env.root / "venv"

    @contextmanager
    def _backend(self) -> Iterator[ProjectBuilder]:
        log, source = self.ctx.log, self.env.source

        def run_hook(
            cmd: Sequence[str],
            cwd: str | None = None,
            extra_environ: Mapping[str, str] | None = None,
        ) -> None:
            python, *hook = cmd
            env = {**self.backend_variables, **(extra_environ or {})}
            log.run([*source.wrapper, python, _KEEPER, *hook], cwd=source.project, env=env)

        try:
            yield ProjectBuilder(source.project, str(self._venv / "bin/python"), run_hook)
        except BuildException as error:
            raise InputError(str(error), fix="correct [build-system] in pyproject.toml") from error
        except BuildBackendException as error:
            if isinstance(error.exception, CommandError):
                raise diagnose(error.exception.output, source, self.ctx.job.sdk) from error
            fix = "check [build-system] in pyproject.toml"
            raise BuildError(f"the build backend failed: {error}", fix=fix) from error

    @property
    def private_paths(self) -> dict[Path, str]:
        """The more exact ones come first."""
        cache, roots = self.ctx.cache, self.env.toolchain.sdk_roots.values()
        entries = cache.private or cache.root
        return {
            self.env.source.top: "/build/src",
            # A bundled library, such as OpenCL's loader, then reads its settings from the user's.
            self.env.toolchain.prefix / "etc": "/etc",
            self.ctx.root: "/build",
            self.ctx.scratch: "/build",
            **{entries / kind: f"/cache/{kind}" for kind in ("envs", "venvs", "cxx")},
            **{
                cache.root / kind: f"/cache/{kind}" for kind in ("work", "uv", "ccache", "packages")
            },
            **{root: "/sdk" for root in roots if root.is_relative_to(Path.home())},
        }

    def _variables(self, venv: Path, **given: str) -> dict[str, str]:
        crates = cargo.network_variables() if self.env.has_rust else {}
        given = {**network_settings(), **crates, "LANG": "C.UTF-8", **given}
        return self.env.variables(venv / "bin", str(self.env.root / "tools"), **given)


class NativeEngine:
    is_local = True

    def prepare(
        self, ctx: JobContext, source: StagedSource, requirements: BuildRequirements
    ) -> NativeBuilder:
        job = ctx.job
        with ctx.log.step("install toolchain"):
            toolchain = _install_toolchain(ctx)
            env = BuildEnvironment(
                ctx.root, job, toolchain, ctx.limits.host, source, ctx.project, ctx.limits.remote
            )
            gcc = Gcc(
                toolchain.gcc_program("gcc", job.target),
                toolchain.programs.name,
                lambda command, directory: ctx.log.run(command, cwd=directory, env={}),
            )
            runtime = CxxRuntime(ctx.cache, gcc, job, ctx.project)
            env.cxx_runtime.symlink_to(runtime.directory)
        EnvironmentFiles(env).write(ctx.root)
        if env.has_rust:
            cargo.create_home(ctx.root, ctx.cache)
        link_basic_programs(ctx.root / "tools", also=["flock"])
        # Of a distribution's SDK, a build is given only the programs.
        sdks = [
            root / "bin" if root == Path("/usr") else root for root in toolchain.sdk_roots.values()
        ]
        unlocked = list(map(fingerprint, sdks))
        write_launcher(ctx, env, requirements, objects=ctx.cache.root / "ccache", unlocked=unlocked)
        return NativeBuilder(ctx, env, requirements, runtime)


def _install_toolchain(ctx: JobContext) -> Toolchain:
    job, solved, emulator = ctx.job, ctx.pins.environments, None
    if job.is_cross:
        qemu = emulator_request(job.build_machine, job.target.machine, job.settings.channels)
        emulator = conda_envs(ctx).install_emulated(solved[python_request(job)], solved[qemu])
    return Toolchain(
        prefix=install_env(ctx, prefix_request(job)),
        compilers=install_env(ctx, compilers_request(job)) if job.is_cross else None,
        versions=solved[compilers_request(job)].versions | solved[prefix_request(job)].versions,
        tools=install_env(ctx, tools_request(job)),
        python=emulator.python if emulator else install_env(ctx, python_request(job)),
        emulator=emulator,
        sdk_roots=ctx.project.sdk_roots(job),
        also_own=((ctx.cache.private or ctx.cache.root) / "venvs",),
    )
