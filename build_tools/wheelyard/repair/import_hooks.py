"""Add the code that runs first when the wheel is imported: to find libraries, or siblings.

Each hook is a module of its own, which one added line imports at the top of every outermost package
or module. An extension module has no source, so `demo.abi3.so` becomes `demo__native.abi3.so`, and
a new `demo.py` loads it.
"""

from functools import partial

from wheelyard.errors import InputError
from wheelyard.plan.naming import split_variant
from wheelyard.repair.context import RepairContext
from wheelyard.repair.entry_modules import EntryModule, add_stand_ins, entry_modules, generated
from wheelyard.repair.source_edits import run_first
from wheelyard.wheel import hooks


def add_preload(context: RepairContext) -> None:
    # Python's own binary calls the loader for ctypes, so no RPATH of the wheel's is searched.
    opened = context.suppliers_of(context.opened_by_python)
    derived = (f"{supplier.folder}/{soname}" for soname, supplier in opened.items())
    if not (paths := tuple(dict.fromkeys([*context.options.preload, *derived]))):
        return
    try:
        if not (modules := _hooked_modules(context)):
            message = "preload: the wheel has no module whose import could load a library"
            raise InputError(message, fix="add a package, or do without `preload`")
        for module in modules:
            call = _call("preload", len(module.path.parts) + bool(context.addon_root), paths)
            _install(module, hooks.PRELOAD, generated("ld_preload.py", call), "preload")
    except InputError as error:
        if context.options.preload:
            raise
        context.log.warn(
            f"Python code names {', '.join(opened)}, and must open that by its path: "
            f"{error.message}"
        )


def add_directories_hook(context: RepairContext, paths: tuple[str, ...]) -> None:
    """For Windows. Where the wheel has no module, the audit reports what cannot be found."""
    for module in _hooked_modules(context):
        call = _call("add_directories", len(module.path.parts) + bool(context.addon_root), paths)
        _install(module, hooks.DLL_DIRECTORIES, generated("dll_directories.py", call), "DLLs")


def add_sibling_guard(context: RepairContext) -> None:
    """Uninstalling a sibling takes the guard away with the module. Its stand-in then speaks."""
    project, stand_ins = split_variant(context.project)[0], {}
    for module in _hooked_modules(context) if context.options.sibling_guard else ():
        call = _call("check", len(module.path.parts), project, str(module.path))
        _install(module, hooks.GUARD, generated("sibling_guard.py", call), "sibling-guard")
        call = _call("report_remains", module.name.count(".") + 2, project, str(module.path))
        stand_ins[module.name] = generated("sibling_guard.py", call)
    if stand_ins:
        add_stand_ins(context.tree, ".sibling-guard", stand_ins)


def _hooked_modules(context: RepairContext) -> list[EntryModule]:
    """A private extension module beside a package is that package's to import."""
    modules = entry_modules(context.tree, context.addon_root)
    return [m for m in modules if not (m.extensions and m.name.startswith("_"))] or modules


def _call(function: str, steps: int, *arguments: object) -> str:
    """The first argument is site-packages, which lies `steps` above the calling file."""
    site = f"os.path.abspath(os.path.join(__file__, {'/'.join(['..'] * steps)!r}))"
    return f"{function}({', '.join([site, *map(ascii, arguments)])})"


def _install(module: EntryModule, hook: str, code: bytes, key: str) -> None:
    name = hook if module.is_package else f"_{module.path.stem}{hook}"
    file = module.source.with_name(f"{name}.py")
    # A wheel that is repaired a second time imports the module already.
    if not (file.is_file() and file.read_bytes().startswith(hooks.MARK.encode())):
        if file.exists() or file.with_suffix("").exists():
            message = f"{key}: the package {module.name} has a {name} of its own"
            raise InputError(message, fix=f"rename that module{_or_do_without(hook, key)}")
        module.edit(partial(run_first, statement=module.import_of(name)), key)
    file.write_bytes(code)


def _or_do_without(hook: str, key: str) -> str:
    return "" if hook == hooks.DLL_DIRECTORIES else f", or do without `{key}`"
