"""Build one job in its image, and leave no container behind."""

import os
import shutil
import tarfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile

from docker import DockerClient
from docker.errors import APIError

from wheelyard.cache import remove_tree
from wheelyard.engines.docker import cibuildwheel
from wheelyard.engines.docker.payload import CCACHE, CERTIFICATES, LIBRARIES, OBJECTS, ROOT, Payload
from wheelyard.engines.interface import JobContext, RawWheel
from wheelyard.errors import BuildError, CommandError, InputError
from wheelyard.images import daemon
from wheelyard.images.build import ensure_image
from wheelyard.images.daemon import CERTIFICATE_VARIABLES, portable_settings
from wheelyard.project.checkout import SOURCE, StagedSource
from wheelyard.system import process
from wheelyard.toolchain.build_environment import INSTALLED, BuildEnvironment
from wheelyard.toolchain.cxx_runtime import CxxRuntime, Gcc
from wheelyard.toolchain.host_programs import find_strip
from wheelyard.toolchain.requirements import BuildRequirements

_LABEL = "wheelyard.build"


@dataclass(frozen=True)
class DockerBuilder:
    client: DockerClient
    ctx: JobContext
    payload: Payload

    @property
    def env(self) -> BuildEnvironment:
        return self.payload.env

    def run(self, command: list[str], cwd: Path, variables: Mapping[str, str]) -> None:
        """In a container of its own, from which what it made is brought back."""
        api = self.client.api
        with self._labelled_containers() as label, daemon.talking("run before-build"):
            container = api.create_container(
                self.payload.image,
                command,
                working_dir=str(cwd),
                environment={**variables, **self._variables()},
                labels={_LABEL: label},
                host_config=api.create_host_config(network_mode="host"),
            )["Id"]
            self.payload.lend_objects()
            self._send(container, self.ctx.root)
            self.ctx.log.record(f"$ {process.show(command)}")
            try:
                self.ctx.log.run(["docker", "start", "--attach", container])
            except CommandError:
                # So that the next try compiles only what is left.
                self.payload.keep_objects(self._fetch(container, CCACHE))
                raise
            self.payload.keep_objects(self._fetch(container, CCACHE))
            for part in (SOURCE, INSTALLED):
                self._fetch(container, ROOT / part)

    def build_wheel(self) -> RawWheel:
        ctx, output = self.ctx, self.ctx.scratch / "built"
        with self._labelled_containers() as label, ctx.log.step("compile"):
            self.payload.complete()
            cibuildwheel.run(ctx, self.payload, self._variables(), f"{_LABEL}={label}", output)
        self.payload.keep_objects(output / OBJECTS.name)
        (wheel,) = output.glob("*.whl")
        strip = find_strip(ctx.cache, ctx.log)
        settings = {self.env.toolchain.prefix / "etc": "/etc"}
        return RawWheel(wheel, (output / LIBRARIES.name,), strip, self.cxx_runtime, settings)

    @cached_property
    def cxx_runtime(self) -> CxxRuntime | None:
        """None where a vendor image's GCC already links the system's as manylinux allows."""
        job, toolchain = self.ctx.job, self.env.toolchain
        if toolchain.vendor_gcc and job.settings.cxx_runtime == "system":
            return None
        gcc = Gcc(toolchain.gcc_program("gcc", job.target), self.payload.image, self._run_in)
        return CxxRuntime(self.ctx.cache, gcc, job, self.ctx.project)

    def _run_in(self, command: list[str], directory: Path) -> None:
        """Run a program of the image on a copy of `directory`, and bring back what it adds."""
        with self._labelled_containers() as label, daemon.talking("link the C++ runtime"):
            container = self.client.api.create_container(
                self.payload.image,
                command,
                working_dir=str(ROOT),
                labels={_LABEL: label},
                network_disabled=True,
            )["Id"]
            self._send(container, directory, dereference=True)
            self.ctx.log.run(["docker", "start", "--attach", container])
            self._unpack(container, ROOT, directory, "--strip-components=1", "--skip-old-files")

    def _variables(self) -> dict[str, str]:
        with daemon.talking("inspect the image"):
            declared = self.client.images.get(self.payload.image).attrs["Config"].get("Env") or []
        path = dict(line.split("=", 1) for line in declared).get("PATH", os.defpath)
        given = portable_settings() | {"PKG_CONFIG_PATH": ""}
        if self.payload.local(CERTIFICATES).stat().st_size:
            given |= dict.fromkeys(CERTIFICATE_VARIABLES, str(CERTIFICATES))
        return self.env.variables(self.env.toolchain.python / "bin", path, **given)

    @contextmanager
    def _labelled_containers(self) -> Iterator[str]:
        """Remove every container with the label on the way out. A killed cibuildwheel does not."""
        label = str(uuid.uuid4())
        try:
            yield label
        finally:
            with daemon.talking("remove the build's container"):
                ours = {"label": f"{_LABEL}={label}"}
                for container in self.client.api.containers(all=True, filters=ours):
                    # It may be on its way out already.
                    with suppress(APIError):
                        self.client.api.remove_container(container["Id"], v=True, force=True)

    def _send(self, container: str, directory: Path, dereference: bool = False) -> None:
        def as_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
            """git refuses another user's repository."""
            member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
            return member

        with TemporaryFile(dir=self.ctx.scratch) as file:
            with tarfile.open(fileobj=file, mode="w", dereference=dereference) as archive:
                archive.add(directory, ROOT.name, filter=as_root)
            file.seek(0)
            self.client.api.put_archive(container, str(ROOT.parent), file)

    def _fetch(self, container: str, directory: Path) -> Path:
        remove_tree(self.payload.local(directory))
        self._unpack(container, directory, self.ctx.root)
        return self.payload.local(directory)

    def _unpack(self, container: str, directory: Path, into: Path, *options: str) -> None:
        """Not with `docker cp`, which refuses some links."""
        file = self.ctx.scratch / "fetched.tar"
        with file.open("wb") as stream:
            stream.writelines(self.client.api.get_archive(container, str(directory))[0])
        try:
            process.run(["tar", "--no-same-owner", *options, "-xf", file], cwd=into)
        except CommandError as error:
            raise BuildError(f"cannot unpack {directory}", detail=error.detail) from error
        file.unlink()


@dataclass(frozen=True)
class DockerEngine:
    client: DockerClient
    is_local = False
    _images: dict[str, str] = field(default_factory=dict)

    @classmethod
    def connect(cls) -> "DockerEngine":
        client = daemon.connect()
        if shutil.which("docker") is None:
            raise InputError(
                "cibuildwheel needs the `docker` program, which is not on PATH",
                fix="install Docker's client, or use --engine native",
            )
        return cls(client)

    def prepare(
        self, ctx: JobContext, source: StagedSource, requirements: BuildRequirements
    ) -> DockerBuilder:
        job = ctx.job
        if job.variant not in self._images:
            image = ensure_image(self.client, ctx.project, job, ctx.pins.environments, ctx.log)
            self._images[job.variant] = image.tag
        payload = Payload.create(ctx, source, requirements, self._images[job.variant])
        builder = DockerBuilder(self.client, ctx, payload)
        if runtime := builder.cxx_runtime:
            shutil.copytree(runtime.directory, payload.local(payload.env.cxx_runtime))
        return builder
