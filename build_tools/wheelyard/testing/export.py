"""Write a kit: a directory that runs the test stage on a machine with no network.

A thin kit holds only the wheels, the tests, the packages of `package-indexes` other than PyTorch,
and test requirements under 10 MB. Files that git ignores are left out of any kit, since they often
hold keys.
"""

import gzip
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

import wheelyard
from wheelyard.accelerators import devices, is_driver
from wheelyard.accelerators.ecosystem import ecosystem
from wheelyard.cache import Cache, digest, remove_tree
from wheelyard.errors import BuildError, InputError
from wheelyard.events import Emit, Notice
from wheelyard.lock.uv import Uv
from wheelyard.platforms import Python, this_machine
from wheelyard.platforms.windows import WINDOWS
from wheelyard.project.git import Repository
from wheelyard.project.scan import KIT, Scanner
from wheelyard.shims import Shim
from wheelyard.system import full_disk
from wheelyard.system.files import check_writable, sha256_of
from wheelyard.testing.online import OnlineSupplies
from wheelyard.testing.stage.checks import check_hash
from wheelyard.testing.stage.contents import name_of, read_record, site_packages_of
from wheelyard.testing.stage.evidence import named_paths
from wheelyard.testing.stage.spec import ARCHIVES, RUNNER, WHEELS, KitWheel, Requirements
from wheelyard.testing.wheels import TestOptions, WheelUnderTest, open_wheels
from wheelyard.testing.windows_export import WindowsPacker, write_launcher
from wheelyard.wheel.secrets import refuse_secrets

_PACKAGE = Path(wheelyard.__file__).parent
_RUNNER_FILES = (
    *("errors.py", "patterns.py", "redaction/*.py", "config/placeholders.py"),
    *("system/basic_programs.py", "testing/stage/**/*.py"),
)
_RUNNER_REQUIRES = ("installer>=0.7,<2", "packaging>=24.2")
_SOURCE = "source"
# conda-meta names the channel's host.
_NOT_OF_A_PYTHON = {"conda-meta", "include", "man", "doc", "__pycache__", "pkgconfig"}
_SMALL = 10_000_000
"""The installed size up to which a thin kit still takes a package that only the tests need."""


def export_kit(options: TestOptions, directory: Path, *, thin: bool, emit: Emit) -> int:
    """Return the kit's size in bytes. An earlier kit is replaced once the new one is whole."""
    if options.machine not in (None, this_machine(), WINDOWS.tag):
        raise InputError(
            f"a kit for {options.machine} cannot be made under emulation",
            fix=f"export it on any {options.machine} machine with a network, without --machine",
        )
    if thin and options.machine == WINDOWS.tag:
        raise InputError("a kit for Windows always has its own Python", fix="leave out --thin")
    directory, cache = directory.resolve(), Cache.open()
    check_writable(directory, "--export")
    if any(directory.glob("*")) and not (directory / KIT).is_file():
        raise InputError(
            f"{directory} is not empty, and is not a kit", fix="give --export a new directory"
        )
    with open_wheels(options, cache, emit) as wheels, full_disk.explained(directory):
        directory.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".wheelyard-", dir=directory.parent) as scratch:
            (kit := Path(scratch, "kit")).mkdir()
            (kit / KIT).touch()  # So that the copy of the source passes over it.
            project = _copy_source(
                wheels, kit / _SOURCE, [options.wheels.resolve(), cache.root], emit
            )
            fill_kit(kit, wheels, project, thin, cache, emit)
            (kit / ".gitignore").write_text("*\n")
            if directory.exists():
                directory.rename(Path(scratch, "earlier"))
            kit.rename(directory)
    return sum(file.lstat().st_size for file in directory.rglob("*") if not file.is_dir())


def fill_kit(
    kit: Path, wheels: list[WheelUnderTest], project: Path, thin: bool, cache: Cache, emit: Emit
) -> list[KitWheel]:
    """Add all but the source. The wheels are for one machine."""
    is_for_windows = wheels[0].entry.is_for_windows
    with cache.scratch() as scratch:
        supplies = [OnlineSupplies.open(wheel, cache, scratch, emit) for wheel in wheels]
        packers = (
            WindowsPacker(kit, s) if is_for_windows else _Packer(kit, s, thin) for s in supplies
        )
        packed = [packer.pack() for packer in packers]
        oldest = min(range(len(wheels)), key=lambda i: Python.parse(packed[i].spec.python).minor)
        _add_runner(kit, supplies[oldest], packed[oldest])
    (write_launcher if is_for_windows else _write_launcher)(kit, packed[oldest])
    listing = {"project": str(project.relative_to(kit)), "wheels": packed}
    (kit / KIT).write_bytes(msgspec.json.encode(listing))
    return packed


def _copy_source(
    wheels: list[WheelUnderTest], copy: Path, leave_out: list[Path], emit: Emit
) -> Path:
    """Copy the checkout without what git ignores, and return the project's place in the copy."""
    project = top = wheels[0].project
    visible = ("--cached", "--others", "--exclude-standard", "--", f":(literal){project}")
    if (repository := Repository.around(project)) and repository.files(*visible):
        top = repository.top
    listing = Scanner(
        project, top, leave_out, mounts_spare=True, spares_untracked_links=False
    ).scan(top)
    for name in (*listing.directories, *listing.incomplete):
        (copy / name).mkdir(parents=True, exist_ok=True)
    for name, file in listing.files.items():
        shutil.copy(file, copy / name)
    for name, text in listing.links.items():
        (copy / name).symlink_to(text)
    refuse_secrets(copy)
    commands = " ".join(f"{wheel.settings.before} {wheel.settings.command}" for wheel in wheels)
    for path in dict.fromkeys(map(Path.resolve, named_paths(commands, project))):
        name = os.path.relpath(path, top.parent)
        if name in listing.incomplete or (path.exists() and not (copy / name).exists()):
            text = f"the kit lacks the files of {path} that git ignores or does not see"
            emit(Notice(f"{text}: copy any that the tests need into its {_SOURCE}/{name}", True))
    return copy / project.relative_to(top.parent)


def _add_runner(kit: Path, supplies: OnlineSupplies, oldest: KitWheel) -> None:
    runner, spec = kit / RUNNER, oldest.spec
    uv = Uv(supplies.cache, supplies.log)
    uv.unpack(_RUNNER_REQUIRES, runner, Python.parse(spec.python), spec.machine)
    remove_tree(runner / "bin")
    # Without the `__init__.py` of their packages, which import the rest of wheelyard.
    for file in (file for pattern in _RUNNER_FILES for file in _PACKAGE.glob(pattern)):
        copy = runner / file.relative_to(_PACKAGE.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    # A namespace package would give way to a wheelyard in the environment of `--python`.
    (runner / "wheelyard/__init__.py").touch()
    for vendor, probe in devices.PROBES.items():
        shutil.copyfile(probe, runner / f"probe_{vendor}.py")


def _write_launcher(kit: Path, oldest: KitWheel) -> None:
    (kit / RUNNER / "wheelyard/testing/stage/kit.py").rename(kit / RUNNER / "__main__.py")
    python = f"{ARCHIVES}/{oldest.python}" if oldest.python else ""
    script = Shim(
        Path(__file__).with_name("run.sh"), machine=oldest.spec.machine, python_archive=python
    )
    script.write(kit / "run")


@dataclass(frozen=True)
class _Packer:
    """Install a wheel as the stage would, and keep each distribution as an archive of its own."""

    kit: Path
    supplies: OnlineSupplies
    thin: bool

    def pack(self) -> KitWheel:
        supplies, under_test = self.supplies, self.supplies.under_test
        environments: dict[Requirements, dict[str, str]] = {}
        with supplies.log.step("export"), supplies.cache.scratch() as scratch:
            check_hash(under_test.wheel, under_test.spec.sha256)
            (wheel := self.kit / WHEELS / under_test.spec.file).parent.mkdir(
                parents=True, exist_ok=True
            )
            shutil.copyfile(under_test.wheel, wheel)
            supplies.install(venv := scratch / "venv", "wheel")
            own, *required = self._distributions(venv)
            code = supplies.find_code(own.parent, list(read_record(own)))
            environments["wheel"] = self._pack_all(filter(self._is_wanted, required))
            supplies.install(venv, "tests")
            environments["tests"] = self._pack_all(
                info
                for info in self._distributions(venv)[1:]
                if self._is_wanted(info)
                or (name_of(info) not in map(name_of, required) and _size_of(info) <= _SMALL)
            )
            if has_old_glibc := bool(code.binaries) and not self.thin:
                # The stage says so if the requirements have no wheels for it.
                with suppress(BuildError):
                    supplies.install(old := scratch / "old", "oldest")
                    environments["oldest"] = self._pack_all(self._distributions(old)[1:])
            needed = {soname for binary in code.binaries.values() for soname in binary.needed}
            return KitWheel(
                spec=under_test.spec,
                code=code,
                environments=environments,
                test_requirements=list(_by_name(under_test.test_requirements)),
                python=None if self.thin else self._pack_python(),
                old_glibc=self._pack_old_glibc() if has_old_glibc else None,
                note=supplies.note,
                stubs={
                    soname: self._archive(f"stub-{sha256_of(stub)[:8]}", {soname: stub.resolve()})
                    for soname in sorted(filter(is_driver, needed))
                    if (stub := supplies.driver_stub(soname))
                },
            )

    def _distributions(self, venv: Path) -> list[Path]:
        """Their dist-info directories. The tested wheel's comes first."""
        own = name_of(self.supplies.under_test.wheel)
        found = site_packages_of(venv).glob("*.dist-info")
        return sorted(found, key=lambda info: (name_of(info) != own, info.name))

    def _is_wanted(self, info: Path) -> bool:
        """Even a thin kit has the packages that are built along with this one."""
        under_test = self.supplies.under_test
        related = under_test.indexes.places.keys() - ecosystem().frameworks.keys()
        related.add(canonicalize_name(under_test.spec.project))
        return not self.thin or name_of(info) in related

    def _pack_all(self, distributions: Iterable[Path]) -> dict[str, str]:
        packed = {}
        for info in distributions:
            # It would tell where the package came from, which may be a private URL.
            record = {k: v for k, v in read_record(info).items() if "direct_url.json" not in k}
            content = digest(info.parts[-3], record)
            files = {Path(os.path.normpath(info.parent / name)) for name in record}
            members = {str(f.relative_to(info.parents[3])): f for f in files if f.exists()}
            packed[info.name] = self._archive(f"{info.stem}-{content[:8]}", members)
        return packed

    def _pack_python(self) -> str:
        prefix = self.supplies.python_prefix
        files = {
            str(name): file
            for file in prefix.rglob("*")
            if _NOT_OF_A_PYTHON.isdisjoint((name := file.relative_to(prefix)).parts)
            and file.suffix != ".a"
        }
        return self._archive(f"python-{self.supplies.under_test.spec.python}", files)

    def _pack_old_glibc(self) -> str:
        old = self.supplies.old_glibc()
        files = {f"glibc/{file.name}": file for file in old.glibc.glob("*.so*")}
        files |= {f"runtimes/{file.name}": file for file in old.runtimes.glob("*.so*")}
        name = f"glibc-{self.supplies.under_test.spec.glibc}"
        return self._archive(name, files | {"patchelf": old.patchelf})

    def _archive(self, stem: str, files: Mapping[str, Path]) -> str:
        """Archives keep the links and modes that a copy to another machine often loses."""
        file = self.kit / ARCHIVES / f"{stem}.tar.gz"
        if not file.exists():
            self.supplies.log.activity(f"packing {stem}")
            file.parent.mkdir(exist_ok=True)
            with gzip.open(file, "wb", 1) as stream, tarfile.open(None, "w|", stream) as archive:
                for name, path in sorted(files.items()):
                    archive.add(path, name, recursive=False)
        return file.name


def _size_of(dist_info: Path) -> int:
    files = (dist_info.parent / name for name in read_record(dist_info))
    return sum(file.stat().st_size for file in files if file.exists())


def _by_name(requirements: Iterable[str]) -> Iterable[str]:
    """Without their URLs, and without those that are only a path."""
    for text in requirements:
        with suppress(InvalidRequirement):
            requirement = Requirement(text)
            requirement.url = None
            yield str(requirement)
