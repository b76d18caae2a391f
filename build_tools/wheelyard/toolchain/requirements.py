"""A job's Python build requirements: which releases they are, and every way of installing them."""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from wheelyard.cache import Cache, digest, remove_tree
from wheelyard.errors import BuildError, InputError
from wheelyard.lock.build_requirements import (
    BuildSolution,
    build_request,
    declared_requirements,
    indexes_of,
    resolve,
)
from wheelyard.lock.package_indexes import PackageIndexes
from wheelyard.lock.resolve import Pins
from wheelyard.lock.uv import Uv, WheelPin
from wheelyard.plan import Job
from wheelyard.plan.variant_requirements import name_of, to_sibling
from wheelyard.project import Project
from wheelyard.project.checkout import Checkout
from wheelyard.system.files import copy_into
from wheelyard.system.process import Command
from wheelyard.toolchain.build_environment import BuildEnvironment
from wheelyard.wheel.metadata import parse_record
from wheelyard.wheel.writer import record_hash_of


@dataclass
class BuildRequirements:
    project: Project
    job: Job
    pins: Pins
    uv: Uv
    _asked: frozenset[str] = frozenset()
    """What the backend has asked for beyond those that are declared."""

    @property
    def declared(self) -> list[str]:
        """With the placeholders of directories still in them."""
        return declared_requirements(self.project, self.job)

    @cached_property
    def indexes(self) -> PackageIndexes:
        return indexes_of(self.project, self.job)

    @cached_property
    def solution(self) -> BuildSolution | None:
        """The pins, with packages from local directories as they are now.

        None where a requirement names a URL or a directory, so that nothing can be pinned.
        """
        if (request := build_request(self.project, self.job)) is None:
            return None
        pinned, indexes = self.pins.requirements[request], self.indexes
        if not indexes.local:
            return pinned
        whole = request.plus(self.declared)
        if request not in self.pins.locked:
            return resolve(self.uv, whole, indexes)
        local = replace(
            indexes, places={name: indexes.places[name] for name in sorted(indexes.local)}
        )
        found = [wheel.pin for wheel in local.find_all(self.uv, whole.requirements).values()]
        key = digest(pinned, whole, found)
        return self._once(key, lambda: resolve(self.uv, whole, indexes, pinned.wheels))

    @property
    def versions(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.solution.wheels} if self.solution else {}

    def add(self, named: Iterable[str]) -> bool:
        """Take in what the backend asks for once it runs. Return whether anything is new."""
        asked = {to_sibling(text, self.job.siblings) for text in named}
        self._asked = frozenset(text for text in asked if not self._is_met(text))
        if self._asked and self.solution:
            self.solution = self._extended(self.solution)
        return bool(self._asked)

    def install(self, venv: Path, env: BuildEnvironment, variables: dict[str, str]) -> None:
        """Make `venv` on this machine. `variables` are for requirements that must be compiled."""
        python = env.toolchain.python
        if venv.is_symlink():
            venv.unlink()
        if self.solution and self.solution.is_exact:
            venv.symlink_to(self._shared_venv(self.solution.wheels, env, variables))
            return
        # What cannot be pinned cannot be reused either.
        wanted = sorted({*map(env.fill, self.declared), *self._asked})
        self.uv.run("venv", "--no-project", "--clear", "--python", python / "bin/python", venv)
        with self.uv.cache.scratch() as copies:
            staged = [self._from_a_copy(text, env.root, copies) for text in wanted]
            wanted = [text for text, _ in staged]
            wrapper = [*env.source.wrapper, *(word for _, words in staged for word in words)]
            uv = replace(self._confined(wanted), wrapper=wrapper)
            refresh = [] if "UV_OFFLINE" in variables else ["--refresh"]
            uv.install_into(venv, wanted, *refresh, env=variables)
        env.toolchain.wrap_programs(venv)

    def for_pip(self, env: BuildEnvironment, wheels: Path, seen_as: Path) -> list[str]:
        """The list for a container. Local wheels go into `wheels`, which it sees as `seen_as`."""
        declared, indexes = list(map(env.fill, self.declared)), self.indexes
        pins = self.solution.wheels if self.solution else ()
        # The pins are for the newest policy, and a native release may have no wheel for an older.
        fitting = (pin for pin in pins if not (pin.native and self.job.target.is_older))
        named = [*declared, *(f"{pin.name}=={pin.version}" for pin in fitting)]
        # pip looks for a name on its own index if it meets that before the file.
        listed = [text for text in named if name_of(text) not in indexes.places]
        located = (indexes.locate(self.uv, pin) for pin in pins if pin.name in indexes.places)
        for wheel in located if self.solution else indexes.find_all(self.uv, declared).values():
            place = wheel.place
            if isinstance(place, Path):
                place = seen_as / copy_into(place, wheels).name
            direct = Requirement(str(replace(wheel, place=place)))
            own = (Requirement(text) for text in declared if name_of(text) == wheel.pin.name)
            direct.extras = {extra for requirement in own for extra in requirement.extras}
            listed.append(str(direct))
        return listed

    @property
    def by_package(self) -> dict[str, list[str]]:
        """For each package, the requirements that give the release which the build had."""
        pinned = [f"{name}=={version}" for name, version in self.versions.items()]
        texts = pinned if self.solution else [text for text in self.declared if "{" not in text]
        return {name: [t for t in texts if name_of(t) == name] for name in map(name_of, texts)}

    def unpack(self, package: str, site: Path) -> None:
        """Install one package alone, to look at its files."""
        wanted = self.by_package[package]
        self._confined(wanted).unpack(wanted, site, self.job.python, self.job.target.machine)

    def _confined(self, requirements: list[str]) -> Uv:
        return self.indexes.confine(self.uv, self.indexes.find_all(self.uv, requirements))

    def _is_met(self, text: str) -> bool:
        try:
            wanted = Requirement(text)
        except InvalidRequirement as error:
            raise InputError(
                f"the backend asks for `{text}`, which is not a requirement",
                fix="correct it in the project, where it may stand in `setup_requires`",
            ) from error
        version = self.versions.get(canonicalize_name(wanted.name))
        is_plain = not wanted.extras and not wanted.url
        return bool(is_plain and version and wanted.specifier.contains(version, prereleases=True))

    def _extended(self, declared: BuildSolution) -> BuildSolution:
        request, indexes = declared.request.plus(self._asked), self.indexes
        if build_request(self.project, self.job) not in self.pins.locked:
            return resolve(self.uv, request, indexes)

        def solve() -> BuildSolution:
            names = ", ".join(sorted(self._asked))
            self.uv.log.warn(
                f"the backend also asks for {names}: add that to `build-requires` to lock it"
            )
            return resolve(self.uv, request, indexes, keep=declared.wheels)

        # What it asks for may lie in a local directory, and have changed.
        is_local = not indexes.local.isdisjoint(map(name_of, self._asked))
        return solve() if is_local else self._once(digest(declared, request), solve)

    def _once(self, key: str, solve: Callable[[], BuildSolution]) -> BuildSolution:
        """A locked build must work without the network, so the first answer stands."""

        def fill(directory: Path) -> None:
            (directory / "pins.json").write_bytes(msgspec.json.encode(solve()))

        directory = Cache(self.uv.cache.root).entry("solved", key, fill)
        return msgspec.json.decode((directory / "pins.json").read_bytes(), type=BuildSolution)

    def _from_a_copy(self, text: str, staged: Path, copies: Path) -> tuple[str, Command]:
        """Point a requirement on a directory at a copy of it, and give that copy's wrapper."""
        requirement = Requirement(text)
        url = urlsplit(requirement.url or "")
        directory = Path(unquote(url.path)).resolve()
        if url.scheme != "file" or not directory.is_dir() or directory.is_relative_to(staged):
            return text, ()
        scanned = Checkout(directory, directory).scan([self.uv.cache.root], copies)
        copy = scanned.stage(Path(tempfile.mkdtemp(dir=copies)))
        requirement.url = urlsplit(copy.project.as_uri())._replace(fragment=url.fragment).geturl()
        return str(requirement), copy.wrapper

    def _shared_venv(
        self, pins: tuple[WheelPin, ...], env: BuildEnvironment, variables: Mapping[str, str]
    ) -> Path:
        uv, indexes, python = self.uv, self.indexes, env.toolchain.python

        def make(venv: Path, *options: str) -> None:
            uv.run(
                "venv", "--no-project", "--allow-existing", "--python", python / "bin/python", venv
            )
            own = {
                pin.name: f"{indexes.locate(uv, pin)} --hash=sha256:{pin.sha256[0]}"
                for pin in pins
                if pin.name in indexes.places
            }
            options = ("--no-deps", "--require-hashes", *options)
            if pins:
                wanted = [own.get(pin.name, pin) for pin in pins]
                uv.install_into(venv, wanted, *options, env=dict(variables))

        def from_wheels(venv: Path) -> None:
            try:
                make(venv, "--only-binary=:all:")
                damaged = _damaged_packages(venv)
            except BuildError as error:
                if _lacks_wheels(error):
                    remove_tree(venv)
                    venv.mkdir()
                    return
                damaged = [pin.name for pin in pins]
            if damaged:
                # uv links files from its cache unchecked.
                remove_tree(venv)
                make(venv, "--only-binary=:all:", "--no-cache")
                uv.forget(damaged)
            env.toolchain.wrap_programs(venv)

        def compiled(venv: Path) -> None:
            # uv keeps what another project compiled.
            make(venv, "--no-cache")
            env.toolchain.wrap_programs(venv)

        # Wheels alone give the same venv with any toolchain, and PyTorch's takes gigabytes. The
        # entry stays empty if a package has no wheel.
        venv = uv.cache.entry("venvs", digest(python.name, pins), from_wheels)
        if (venv / "bin").exists():
            return venv
        how = (
            env.toolchain.prefix.name + (env.toolchain.compilers or Path()).name,
            self.job.settings.environment,
            self.job.settings.cxx_runtime,
        )
        return uv.cache.entry("venvs", digest(python.name, pins, how), compiled)


def _lacks_wheels(error: BuildError) -> bool:
    return "no usable wheels" in " ".join(error.detail.split())


def _damaged_packages(venv: Path) -> list[str]:
    """Those with a file that does not match its RECORD. Two packages may write the same file."""
    hashes: dict[Path, dict[str, str]] = defaultdict(dict)
    for record in venv.glob("lib/*/site-packages/*.dist-info/RECORD"):
        for name, row in parse_record(record.read_bytes()).items():
            if row.algorithm == "sha256":
                hashes[record.parents[1] / name][row.digest] = record.parent.name.partition("-")[0]
    damaged = (
        owners
        for file, owners in hashes.items()
        if not file.is_file() or record_hash_of(file) not in owners
    )
    return sorted({package for owners in damaged for package in owners.values()})
