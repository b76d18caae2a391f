"""Load and import a wheel in one environment, and tell its faults from the machine's."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wheelyard.errors import BuildError, CommandError
from wheelyard.patterns import matches
from wheelyard.testing.stage.contents import InstalledFiles
from wheelyard.testing.stage.old_glibc import OldSystem
from wheelyard.testing.stage.venv import INSIDE, TestVenv

_LOADER = INSIDE / "load_binaries.py"
_ABSENT = re.compile(r"(\S+): cannot open shared object file|(\S+) => not found")
_TOO_NEW = re.compile(r"version `[\w.]+' not found \(required by (.+)\)")
# What CUDA's runtime, its driver's stub and PyTorch say.
_NEEDS_A_GPU = re.compile(
    r"driver version is insufficient|no CUDA-capable device|driver is a stub library"
    r"|cudaError(InsufficientDriver|NoDevice|StubLibrary)|Found no NVIDIA driver|No CUDA GPUs"
)
_TRACE_FAULT = re.compile(r"not found|undefined symbol")
_TRACE_FOUND = re.compile(r"(\S+) => (.+) \(0x[0-9a-f]+\)")
# Its arguments are an add-on's directory, if there is one, and the modules.
IMPORT = """
import sys
root, *names = sys.argv[1:]
del sys.argv[1:]
[*map(__import__, names)]
file = getattr(sys.modules[names[-1]], "__file__", None) or root
assert file.startswith(root), f"{names[-1]} is not the add-on's, but {file}"
"""


@dataclass(frozen=True)
class ImportCheck:
    test_venv: TestVenv
    contents: InstalledFiles
    python: Path
    driver_folders: tuple[Path, ...]
    old: OldSystem | None
    watching: Mapping[str, str] = field(default_factory=dict)
    """The variables with which an import is witnessed."""

    def load(self) -> list[str]:
        """Raise for the wheel's own faults. Return notes on what this machine could not check."""
        faults, notes = [], []
        for file, complaint in (*self._library_complaints(), *self._program_complaints()):
            name = os.path.relpath(file, self.contents.site_packages)
            if excuse := self._excuse(complaint):
                notes.append(f"{name} was not loaded: {excuse}")
            else:
                faults.append(f"{name}: {self._shorten(complaint).removeprefix(f'{name}: ')}")
        if faults:
            raise BuildError(
                f"{len(faults)} of the wheel's binaries cannot be loaded{self._where}",
                detail="\n".join(faults[:20]),
                fix="bundle or require the missing library, or link the one with the symbol",
            )
        return notes

    def import_modules(self) -> list[str]:
        """Raise for the wheel's own faults. Return notes on what was not simply imported."""
        return list(filter(None, map(self._import, self.contents.modules)))

    def _import(self, module: str, first: tuple[str, ...] = ()) -> str | None:
        root = self.contents.root if self.contents.root != self.contents.site_packages else ""
        try:
            self._run([self.python, "-s", "-c", IMPORT, root, *first, module], self.watching)
        except CommandError as error:
            # An extension of PyTorch, for one, leaves it to its users to import that first.
            soname = self._absent_and_the_users(error.detail)
            holder = soname and self.contents.holder_of(soname)
            for other in filter(None, (holder, *self._hosts)):
                if other not in first:
                    return self._import(module, (*first, other))
            if excuse := self._excuse(error.detail):
                return f"{module} was not imported: {excuse}"
            message = f"`import {module}` fails{self._where}, with exit status {error.status}"
            is_undeclared = re.search("No module named|failed to import", error.detail)
            fix = (
                "if that module is another package's, add it to `requires`" if is_undeclared else ""
            )
            raise BuildError(message, detail=self._shorten(error.detail), fix=fix) from error
        return f"{module} imports only after {', '.join(first)}" if first else None

    @property
    def _hosts(self) -> list[str]:
        """The packages of the requirements that supply libraries."""
        site = self.contents.site_packages
        return [top for top in self.test_venv.spec.hosts if (site / top / "__init__.py").is_file()]

    @property
    def _where(self) -> str:
        return f" on glibc {self.test_venv.spec.glibc}" if self.old else ""

    def _run(
        self, command: Sequence[str | Path], variables: Mapping[str, str], also: Sequence[Path] = ()
    ) -> str:
        folders = ":".join(map(str, (*self.driver_folders, *also)))
        return self.test_venv.run(command, LD_LIBRARY_PATH=folders, **variables)

    def _ours(self, *, programs: bool) -> dict[Path, list[str]]:
        """Each with the libraries that it needs from the venv, and not from the user's machine."""
        return {
            file: [
                name
                for name in binary.needed
                # A path from $ORIGIN cannot lead to one of the machine's.
                if not (name.startswith("$") or self.test_venv.is_the_users(name))
            ]
            for file, binary in self.contents.binaries.items()
            if binary.machine == self.test_venv.spec.machine
            and binary.needed
            and binary.is_program == programs
        }

    def _leaks(self, file: Path, found: Mapping[str, str]) -> Iterator[tuple[Path, str]]:
        venv = self.python.parent.parent.resolve()
        for soname, place in found.items():
            if not Path(place).parent.resolve().is_relative_to(venv):
                yield file, f"{soname} was found only on this machine, at {place}"

    def _library_complaints(self) -> Iterator[tuple[Path, str]]:
        site, root = self.contents.site_packages, self.test_venv.root
        libraries = {str(file): needed for file, needed in self._ours(programs=False).items()}
        declared = self.test_venv.spec.system_libraries
        supplied = [name for name in self.contents.needed if matches(name, declared)]
        preload = [*(file for name in supplied for file in site.rglob(name)), *libraries]
        holders = dict.fromkeys(filter(None, map(self.contents.holder_of, supplied)))
        modules = [*holders, *self._hosts, *self.contents.modules]
        request = {"libraries": libraries, "modules": modules, "preload": list(map(str, preload))}
        (root / "request.json").write_text(json.dumps(request))
        self._run([self.python, "-I", _LOADER, root / "request.json", root / "answer.json"], {})
        for path, answer in json.loads((root / "answer.json").read_bytes()).items():
            if "error" in answer:
                yield Path(path), answer["error"]
            yield from self._leaks(Path(path), answer.get("found", {}))

    def _program_complaints(self) -> Iterator[tuple[Path, str]]:
        """The loader resolves every symbol, as for `ldd -r`, and does not start the program."""
        trace = dict.fromkeys(("LD_TRACE_LOADED_OBJECTS", "LD_BIND_NOW", "LD_WARN"), "1")
        for file, needed in self._ours(programs=True).items():
            copy = file.with_name(f"{file.name}.traced")
            if self.old:
                self.old.copy_with_loader(file, copy)
            else:
                copy.write_bytes(file.read_bytes())
            copy.chmod(0o755)
            try:
                folders = self.old.library_folders if self.old else ()
                if emulator := self.test_venv.supplies.emulator:
                    output = self._run([*emulator.command(trace), copy], {}, folders)
                else:
                    output = self._run([copy], trace, folders)
            except CommandError as error:
                output = error.output
            copy.unlink()
            if faults := list(filter(_TRACE_FAULT.search, output.splitlines())):
                yield file, faults[0].strip().replace(str(copy), str(file))
            found = {name: place for name, place in _TRACE_FOUND.findall(output) if name in needed}
            yield from self._leaks(file, found)

    def _absent_and_the_users(self, complaint: str) -> str | None:
        # After a fallback has failed too, the last complaint is the one that counts.
        sonames = [opened or traced for opened, traced in _ABSENT.findall(complaint)]
        return next(filter(self.test_venv.is_the_users, sonames[-1:]), None)

    def _excuse(self, complaint: str) -> str | None:
        """Why a complaint is about this machine or another package, and not about the wheel."""
        if soname := self._absent_and_the_users(complaint):
            return f"this machine lacks {soname}"
        vendors, supplies = self.test_venv.spec.vendors, self.test_venv.supplies
        has_no_gpu = vendors and (supplies.emulator or not any(map(supplies.gpus, vendors)))
        if has_no_gpu and _NEEDS_A_GPU.search(complaint.strip().rpartition("\n")[2]):
            return "it asks for a GPU at once, and this machine has none"
        if self.old and (too_new := _TOO_NEW.search(complaint)):
            culprit = Path(too_new[1]).resolve()
            if culprit not in self.contents.binaries:
                return f"{culprit.name}, which is not the wheel's own, needs a newer glibc"
        return None

    def _shorten(self, text: str) -> str:
        return text.replace(f"{self.contents.site_packages}/", "")
