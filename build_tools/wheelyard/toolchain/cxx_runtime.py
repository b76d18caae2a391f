"""What `-lstdc++` means in a build.

GCC's own shared libstdc++ is newer than any that manylinux allows, so it is never linked. The
binaries of a wheel share a library instead that is made from GCC's static one: the whole of it
during the build, and in the wheel only what they use. Its name and its symbol version belong to the
one variant, so the loader never mixes it with another libstdc++ in the same process.

In a vendor image, `system` is what Red Hat's GCC does by itself: it links the newer symbols into
each binary. On manylinux2014, those include the error categories.
"""

import io
import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wheelyard.binary.elf import MAGIC, Elf
from wheelyard.binary.symbols import Symbol, dynamic_symbols, read_default_versions, read_symbols
from wheelyard.cache import Cache, digest
from wheelyard.plan import Job
from wheelyard.platforms.policy import Policy
from wheelyard.project import Project

ALONE = "alone"
"""The subdirectory for a binary that gets a runtime of its own."""

_REVISION = 2
"""Raise it when the files change, so that cached ones are made again."""
_OBJECT, _THREAD_LOCAL = 1, 6
_ABSOLUTE = 0xFFF1
_GLOBAL, _WEAK, _UNIQUE = 1, 2, 10
_STUB, _NEWER = "libstdc++-system.so", "libstdc++-newer.a"
_NEW_AND_DELETE = (b"_Znw", b"_Zna", b"_Zdl", b"_Zda")


@dataclass(frozen=True)
class Gcc:
    """A job's compiler, which may lie in an image."""

    program: Path
    identity: str
    execute: Callable[[list[str], Path], object]
    """Run a command in a directory of this machine, and keep what it writes there."""

    def run(self, script: str, directory: Path) -> None:
        """The script has the compiler as `$0`."""
        setup = 'export PATH="${0%/*}:/usr/bin:/bin" TMPDIR="$PWD"'
        self.execute(["/bin/sh", "-ec", f"{setup}; {script}", str(self.program)], directory)


@dataclass(frozen=True)
class CxxRuntime:
    cache: Cache
    gcc: Gcc
    job: Job
    project: Project

    @cached_property
    def soname(self) -> str:
        return f"libstdc++-{self._hash}.so.6"

    @cached_property
    def directory(self) -> Path:
        """The linker searches it before any other."""
        return self.cache.entry("cxx", digest(_REVISION, self._key), self._fill)

    @property
    def version(self) -> str:
        """GCC's release."""
        return (self.directory / "version").read_text().strip()

    def trimmed_for(self, binaries: Iterable[Path]) -> Path:
        """The library with only what `binaries` use."""
        offered = {s.name for s in dynamic_symbols(self.directory / self.soname) if s.is_exported}
        symbols = [s for file in binaries for s in dynamic_symbols(file) if s.name in offered]
        # A program's copy of `std::cout` counts as defined, and is filled from the library's.
        used = sorted({symbol.name for symbol in symbols})
        # A program may replace these, and must then replace them all.
        exported = [*used, *sorted(name for name in offered if name.startswith(_NEW_AND_DELETE))]

        def fill(directory: Path) -> None:
            inputs = [directory / name for name in (_STUB, _NEWER) if self._has_system_part]
            for link in inputs:
                link.symlink_to(self.directory / link.name)
            (directory / "used").write_bytes(b"".join(b"-Wl,-u,%s\n" % name for name in used))
            self._link(directory, exported, f"@used -Wl,--gc-sections {self._archive}")
            for link in inputs:
                link.unlink()

        return self.cache.entry("cxx", digest(_REVISION, self._key, used), fill) / self.soname

    @property
    def _key(self) -> object:
        job = self.job
        return self.gcc.identity, job.target.tag, job.settings.cxx_runtime, self._hash

    @cached_property
    def _hash(self) -> str:
        settings, project = self.job.settings, self.project.name or self.project.build_files
        return digest(project, self.job.variant, settings.gcc, settings.cxx_runtime)[:8]

    @property
    def _has_system_part(self) -> bool:
        return self.job.settings.cxx_runtime == "system"

    @property
    def _archive(self) -> str:
        return f"-l:{_NEWER}" if self._has_system_part else "-l:libstdc++.a"

    @property
    def _system_part(self) -> str:
        return f"-l:{_STUB}" * self._has_system_part

    def _fill(self, directory: Path) -> None:
        (directory / ALONE).mkdir()
        alone = f"GROUP({self._system_part} {self._archive})\n"
        (directory / ALONE / "libstdc++.so").write_text(alone)
        if self._has_system_part:
            self._split(directory)
        else:
            # An exception aborts the process if it passes between two private unwinders, as from a
            # library to its module. Every manylinux has the shared one.
            (directory / "libgcc_eh.so").write_text("INPUT(AS_NEEDED(-l:libgcc_s.so.1))\n")
        if self.job.settings.cxx_runtime == "static":
            shutil.copy(directory / ALONE / "libstdc++.so", directory)
            return
        self._link(directory, [b"*"], f"-Wl,--whole-archive {self._archive} -Wl,--no-whole-archive")
        shared = f"GROUP({self._system_part} AS_NEEDED(-l:{self.soname}))\n"
        (directory / "libstdc++.so").write_text(shared)

    def _split(self, directory: Path) -> None:
        """As manylinux's own compilers do, take old symbols from the system and newer ones along.

        The old ones come from a stub that exports just what the policy allows. The archive must not
        define them too, or the wheel would get its own copy of state such as the global locale.
        """
        copy = 'cp "$("$0" -print-file-name=libstdc++.$kind)" "gcc.$kind"'
        self.gcc.run(f"for kind in so a; do {copy}; done", directory)
        old = _old_symbols(directory / "gcc.so", self.job.target.policy)
        archive = bytearray((directory / "gcc.a").read_bytes())
        for name in ("gcc.so", "gcc.a"):
            (directory / name).unlink()
        (directory / "stub.s").write_text("\n".join(_assembly(old)) + "\n")
        (directory / "stub.map").write_text("\n".join(_version_script(old)))
        link = "-shared -nostdlib -Wl,-soname,libstdc++.so.6,--version-script,stub.map"
        self.gcc.run(f'"$0" {link} stub.s -o {_STUB}', directory)
        _undefine(archive, {symbol.name for symbol in old})
        (directory / _NEWER).write_bytes(archive)

    def _link(self, directory: Path, exported: list[bytes], inputs: str) -> None:
        names = b"".join(b"%s;\n" % name for name in dict.fromkeys(exported))
        hidden = b"local: *;" * (exported != [b"*"])
        script = b"WHEELYARD_%s { global: %s%s };\n" % (self._hash.encode(), names, hidden)
        (directory / "exports.map").write_bytes(script)
        options = f"-Wl,-soname,{self.soname},--version-script,exports.map,--strip-debug,-z,defs"
        # Before glibc 2.34, `std::thread` works only in a process that has libpthread.
        libraries = "-Wl,--no-as-needed -lpthread -Wl,--as-needed"
        libraries += " -lm -ldl -lrt -lc -lgcc -l:libgcc_s.so.1"
        command = f'"$0" -shared -nodefaultlibs -L. {options} {self._system_part} {inputs}'
        command += f" {libraries} -o {self.soname}"
        self.gcc.run(f'{command}; "$0" -dumpfullversion >version', directory)
        _weaken_unique_symbols(directory / self.soname)


def _weaken_unique_symbols(library: Path) -> None:
    """The loader would merge them with another libstdc++'s, whatever their versions say."""
    content = bytearray(library.read_bytes())
    for symbol in dynamic_symbols(library):
        if symbol.binding == _UNIQUE:
            content[symbol.entry_offset + 4] = _WEAK << 4 | symbol.kind
    library.write_bytes(content)


def _old_symbols(library: Path, policy: Policy) -> dict[Symbol, str]:
    with library.open("rb") as stream:
        elf = Elf.parse(stream)
        versions = read_default_versions(stream, elf)
        return {
            symbol: version
            for symbol, version in zip(read_symbols(stream, elf), versions, strict=True)
            if symbol.is_exported
            and symbol.section != _ABSOLUTE
            and version
            and policy.allows_version(version)
        }


def _assembly(symbols: dict[Symbol, str]) -> Iterator[str]:
    yield '.section .note.GNU-stack,"",%progbits'
    for symbol in symbols:
        name = os.fsdecode(symbol.name)
        section, kind, size = {
            _OBJECT: (".bss", "object", symbol.size),
            _THREAD_LOCAL: ('.section .tbss,"awT",%nobits', "object", symbol.size),
        }.get(symbol.kind, (".text", "function", 4))
        yield f"{section}; .balign 32; .globl {name}; .type {name},%{kind}; .size {name},{size}"
        yield f"{name}: .zero {max(size, 1)}"


def _version_script(symbols: dict[Symbol, str]) -> Iterator[str]:
    names = defaultdict(list)
    for symbol, version in symbols.items():
        names[version].append(os.fsdecode(symbol.name))
    for version, members in names.items():
        yield f"{version} {{ global: {'; '.join(members)}; }};"


def _undefine(archive: bytearray, names: set[bytes]) -> None:
    """Turn the definitions of `names` into references, in each object file of an `ar` archive."""
    header = len(b"!<arch>\n")
    while header < len(archive):
        start, size = header + 60, int(archive[header + 48 : header + 58])
        if archive[start : start + len(MAGIC)] == MAGIC:
            stream = io.BytesIO(archive[start : start + size])
            for symbol in read_symbols(stream, Elf.parse(stream), ".symtab"):
                if symbol.is_exported and symbol.name in names:
                    # An Elf64_Sym: the name, the binding and type, then 19 bytes that define it.
                    info = start + symbol.entry_offset + 4
                    archive[info : info + 20] = bytes([_GLOBAL << 4 | symbol.kind]) + bytes(19)
        header = start + size + size % 2
