"""Find the SDK's libraries that the wheel opens by name at run time, where no soname shows.

A name counts with any version, as in `"libcublas.so." + major`, and so does `"cublas"` in code that
composes names. A binary that names the library gets an `$ORIGIN` path to it, and Python code gets a
preload. A wheel of single modules has no `__init__.py` to preload from, and gets only the
requirement and a warning.
"""

import mmap
import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wheelyard.plan.variant_requirements import name_of
from wheelyard.repair.context import RepairContext
from wheelyard.wheel.layout import is_in_tests
from wheelyard.wheel.metadata import Headers
from wheelyard.wheel.tree import WheelTree

# A compiler may turn a short string into instructions that each hold eight of its bytes.
_PIECE = 8
_OPENERS = ("dlopen", "dlmopen")
# What is left of `"lib%s.so.12"`, or of `"lib" + name + ".so"`.
_TEMPLATES = ("%s.so", "{}.so", "\0.so\0", "\0.so.")
_PYTHON_OPENER = re.compile(rb"CDLL|LoadLibrary|dlopen|load_library")
_PYTHON_TEMPLATE = re.compile(rb"""(%s|\}|\+\s*f?["'])\.so\b""")


@dataclass(frozen=True)
class Traces:
    tree: WheelTree

    @cached_property
    def callers(self) -> set[Path]:
        """The binaries that open a library."""
        return self._holding(_OPENERS)

    @cached_property
    def binaries_compose(self) -> bool:
        """Whether they put a library's name together as they run."""
        return bool(self.callers and self._holding(_TEMPLATES))

    @cached_property
    def scripts_compose(self) -> bool:
        return any(map(_PYTHON_TEMPLATE.search, self._scripts))

    def binaries_naming(self, sonames: Collection[str]) -> set[Path]:
        names = list(map(_bare_name, sonames))
        texts = {f"lib{name}.so"[:_PIECE] for name in names} | {f"{name}.so" for name in names}
        if self.binaries_compose:
            texts |= {f"{name}\0" for name in names}
        return self._holding(texts)

    def scripts_name(self, soname: str) -> bool:
        name = _bare_name(soname)
        texts = [f"{name}.so"]
        if self.scripts_compose:
            texts += [f"{quote}{lib}{name}{quote}" for quote in "'\"" for lib in ("", "lib")]
        return any(text.encode() in script for text in texts for script in self._scripts)

    @cached_property
    def _scripts(self) -> list[bytes]:
        """All the Python code, if any of it opens a library: names may stand in another file."""
        files = (file for file in self.tree.files() if file.suffix == ".py")
        texts = [f.read_bytes() for f in files if not is_in_tests(str(self.tree.member(f)))]
        return texts if any(map(_PYTHON_OPENER.search, texts)) else []

    def _holding(self, texts: Collection[str]) -> set[Path]:
        """In what is loaded of them: symbol tables and debug information name archives too."""
        found = set()
        for file, elf in self.tree.binaries().items():
            loads = (each for each in elf.segments if each.kind == "PT_LOAD")
            spans = [(each.offset, each.offset + each.file_size) for each in loads]
            with file.open("rb") as f, mmap.mmap(f.fileno(), 0, prot=mmap.PROT_READ) as data:
                if any(data.find(text.encode(), *span) >= 0 for text in texts for span in spans):
                    found.add(file)
        return found


def _bare_name(soname: str) -> str:
    """`cublas` for `libcublas.so.12`."""
    return soname.partition(".so")[0].removeprefix("lib")


def find_opened_libraries(context: RepairContext) -> None:
    """One of `libraries` is opened if the wheel's code names it, or the wheel requires it.

    What is only compiled in, as headers or as an archive, leaves no such trace, and so costs the
    wheel's users no download.
    """
    sdk, traces = context.options.sdk, Traces(context.tree)
    for sonames in sdk.shared_libraries(context.options.package_versions) if sdk else ():
        stems = tuple(soname.partition(".so")[0] + ".so" for soname in sonames)
        if not any(file.name.startswith(stems) for file in context.tree.binaries()):
            _look_for(context, traces, sonames)


def _look_for(context: RepairContext, traces: Traces, sonames: tuple[str, ...]) -> None:
    """`sonames` are those of one part of the SDK, its main library first."""
    binaries, main = context.tree.binaries(), sonames[0]
    linking = {file for file, elf in binaries.items() if set(elf.needed) & set(sonames)}
    naming = traces.binaries_naming(sonames) - linking
    wheels = {name_of(each.requirement) for each in context.suppliers_of(sonames).values()}
    is_required = bool(wheels & _required(context))
    in_python = [] if linking else list(filter(traces.scripts_name, sonames))
    if is_required and traces.scripts_compose and not (linking or naming or in_python):
        in_python = [main]
    if naming or in_python or is_required:
        # The loader searches the path of the binary that calls it, whichever has the name.
        context.opened[main] = traces.callers | naming
        context.opened_by_python.extend(in_python)
    elif wheels and not linking and (traces.binaries_compose or traces.scripts_compose):
        context.log.warn(
            f"the wheel composes libraries' names as it runs, and shows no use of {main}: if it "
            f"opens that, add {min(wheels)} to `requires`; if not, add {main} to `system-libraries`"
        )


def _required(context: RepairContext) -> set[str]:
    declared = Headers((context.tree.dist_info / "METADATA").read_bytes()).get_all("Requires-Dist")
    return set(map(name_of, (*declared, *context.options.requires)))
