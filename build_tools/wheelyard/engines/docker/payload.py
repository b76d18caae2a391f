"""The folder that cibuildwheel copies into the container: the source, and the job's workspace."""

import json
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import tomlkit
import whichprovides

from wheelyard import accelerators
from wheelyard.cache import digest, remove_tree
from wheelyard.engines.interface import JobContext, write_launcher
from wheelyard.images import dockerfile
from wheelyard.images.daemon import certificates
from wheelyard.lock.specs import prefix_request
from wheelyard.project import DEFAULT_BUILD_SYSTEM
from wheelyard.project.checkout import StagedSource
from wheelyard.system.files import locked
from wheelyard.toolchain import origins
from wheelyard.toolchain.build_environment import BuildEnvironment, Toolchain
from wheelyard.toolchain.environment_files import EnvironmentFiles
from wheelyard.toolchain.requirements import BuildRequirements

ROOT = Path("/project")
"""Where cibuildwheel puts it."""
CERTIFICATES = ROOT / "ca-bundle.pem"
COLLECT = ROOT / "collect" / "collect.py"
REQUEST = COLLECT.with_name("request.json")
CCACHE = ROOT / "ccache"
_WHEELS = ROOT / "wheels"
# cibuildwheel copies all of /output out.
LIBRARIES = Path("/output/libraries")
OBJECTS = Path("/output/ccache")


@dataclass(frozen=True)
class Payload:
    ctx: JobContext
    env: BuildEnvironment
    """As the container sees it."""
    requirements: BuildRequirements
    image: str

    @classmethod
    def create(
        cls, ctx: JobContext, source: StagedSource, requirements: BuildRequirements, image: str
    ) -> "Payload":
        """With all that a command needs."""
        project, root, top = (
            ROOT / path.relative_to(ctx.root) for path in (source.project, source.root, source.top)
        )
        seen = replace(source, project=project, root=root, top=top)
        # No pool reaches into a container, so the backend itself must keep to the limit.
        cores = ctx.limits.device if ctx.job.sdk else ctx.limits.host
        env = BuildEnvironment(ROOT, ctx.job, _toolchain(ctx), cores, seen, ctx.project)
        EnvironmentFiles(env).write(ctx.root)
        write_launcher(ctx, env, requirements, objects=CCACHE, unlocked=image)
        payload = cls(ctx, env, requirements, image)
        payload.local(CERTIFICATES).write_bytes(certificates())
        return payload

    def complete(self) -> None:
        """Add what the backend needs."""
        listed = self.requirements.for_pip(self.env, self.local(_WHEELS), _WHEELS)
        _set_build_requirements(self.local(self.env.source.project) / "pyproject.toml", listed)
        self.lend_objects()
        self._add_collector()

    def local(self, path: Path) -> Path:
        return self.ctx.root / path.relative_to(ROOT)

    def lend_objects(self) -> None:
        """A mount would need a local daemon, and would leave root's files in the cache."""
        with locked(self._objects.parent):
            self._objects.mkdir(exist_ok=True)
            shutil.copytree(self._objects, self.local(CCACHE), copy_function=_link_or_copy)

    def keep_objects(self, returned: Path) -> None:
        with locked(self._objects.parent):
            if returned.is_dir():
                remove_tree(self._objects)
                shutil.move(returned, self._objects)

    @property
    def _objects(self) -> Path:
        name = digest(self.ctx.project.name, self.ctx.job.variant)
        return self.ctx.cache.root / "ccache" / "containers" / name

    def _add_collector(self) -> None:
        job, folder = self.ctx.job, self.local(COLLECT.parent)
        shutil.copytree(Path(whichprovides.__file__).parent, folder / "whichprovides")
        shutil.copy(origins.__file__, folder)
        shutil.copy(Path(__file__).with_name(COLLECT.name), folder)
        left_out = (job.target.policy.libraries, accelerators.never_bundled(), job.system_libraries)
        request = {
            "output": LIBRARIES,
            "objects": [CCACHE, OBJECTS],
            "folders": self.env.library_folders,
            "allowed": ["/"] if job.recipe == "vendor" else [ROOT, dockerfile.PREFIX],
            "left_out": [pattern for patterns in left_out for pattern in patterns],
        }
        self.local(REQUEST).write_text(json.dumps(request, default=str))


def _toolchain(ctx: JobContext) -> Toolchain:
    job, recipe = ctx.job, dockerfile.recipe_of(ctx.job)
    solution = ctx.pins.environments.get(prefix_request(job))
    layers = recipe.layers if recipe else ()
    return Toolchain(
        prefix=dockerfile.PREFIX,
        versions=solution.versions if solution else {},
        tools=dockerfile.TOOLS,
        python=Path(f"/opt/python/cp3{job.python.minor}-{job.python.abi}"),
        sdk_roots={each.key: Path(each.root) for each in layers if each.root and each.key != "gcc"},
        vendor_gcc=Path(recipe.gcc_folder) if recipe else None,
    )


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _set_build_requirements(pyproject: Path, requirements: list[str]) -> None:
    """cibuildwheel isolates the build, so the copy's own table is the only way in."""
    document = tomlkit.parse(pyproject.read_bytes() if pyproject.exists() else "")
    table = document.setdefault("build-system", DEFAULT_BUILD_SYSTEM)
    table["requires"] = requirements
    pyproject.write_text(tomlkit.dumps(document), encoding="utf-8")
