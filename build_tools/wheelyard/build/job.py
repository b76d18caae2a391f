"""One job, from the project's source to an audited wheel or an sdist."""

import re
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path, PurePath

import msgspec

from wheelyard.accelerators.devices import device_files
from wheelyard.audit import lookups
from wheelyard.audit.run import audit_wheels
from wheelyard.audit.sizes import measure
from wheelyard.audit.spec import AuditSpec
from wheelyard.build.dependency_libs import DependencyLibs, find_dependency_libs
from wheelyard.build.failures import kept_on_failure
from wheelyard.build.result import BuiltSdist, BuiltWheel, RejectedError
from wheelyard.cache import Cache
from wheelyard.engines.before_build import BeforeBuild
from wheelyard.engines.interface import Engine, JobContext, RawWheel
from wheelyard.engines.native import NativeEngine
from wheelyard.errors import BuildError
from wheelyard.lock.build_requirements import check_frameworks
from wheelyard.lock.uv import Uv
from wheelyard.plan import Job
from wheelyard.project import Project, drop_byte_order_mark
from wheelyard.project.checkout import ScannedCheckout, StagedSource
from wheelyard.project.patches import apply_patches
from wheelyard.project.sdist import Sdist
from wheelyard.repair import RepairOptions, repair
from wheelyard.sdist import identity_of, repack, wrap
from wheelyard.system.files import copy_into, sha256_of
from wheelyard.system.process import JobLog
from wheelyard.toolchain.build_environment import BuildEnvironment
from wheelyard.toolchain.requirements import BuildRequirements
from wheelyard.wheel.tree import WheelTree

Source = ScannedCheckout | Sdist


def run_job(ctx: JobContext, source: Source, engine: Engine, before: BeforeBuild) -> BuiltWheel:
    requirements = BuildRequirements(ctx.project, ctx.job, ctx.pins, Uv(ctx.cache, ctx.log))
    check_frameworks(ctx.project, ctx.job, requirements.solution)
    staged = stage_source(ctx.project, ctx.job, source, ctx.root, ctx.log)
    _refuse_stale_lookups(ctx, staged)
    builder = engine.prepare(ctx, staged, requirements)
    with kept_on_failure(ctx, staged) if engine.is_local else nullcontext():
        before.run(ctx, builder)
        raw = builder.build_wheel()
        tree = WheelTree.unpack(raw.file, ctx.scratch / "unpacked", ctx.limits.host)
        libs = find_dependency_libs(tree, raw, requirements, ctx.scratch / "dependencies")
        spec = audit_spec(ctx.job, tree.name.distribution, libs)
        wheel = repair(tree, _repair_options(ctx, builder.env, raw, libs), ctx.scratch, ctx.log)
        return audit_or_reject(wheel, spec, ctx.cache, ctx.log)


def run_sdist_job(ctx: JobContext, source: Source) -> BuiltSdist:
    """The variant's own sdist."""
    plain, private = _call_backend_for_sdist(ctx, source)
    with ctx.log.step("pack"):
        file = wrap(plain, ctx.project, ctx.job, ctx.scratch, private)
    return BuiltSdist(file, identity_of(Sdist(plain))[0])


def run_plain_sdist_job(ctx: JobContext, source: Source) -> BuiltSdist:
    plain, private = _call_backend_for_sdist(ctx, source)
    with ctx.log.step("pack"):
        name, _ = identity_of(Sdist(plain))
        return BuiltSdist(repack(plain, ctx.scratch, private), name)


def _call_backend_for_sdist(ctx: JobContext, source: Source) -> tuple[Path, dict[Path, str]]:
    """On this machine, whichever engine builds the wheels. Also return the paths to mask."""
    if isinstance(source, Sdist) and not ctx.job.settings.patches:
        return source.path, {}
    requirements = BuildRequirements(ctx.project, ctx.job, ctx.pins, Uv(ctx.cache, ctx.log))
    staged = stage_source(ctx.project, ctx.job, source, ctx.root, ctx.log)
    builder = NativeEngine().prepare(ctx, staged, requirements)
    return builder.call_backend("sdist"), builder.private_paths


def audit_or_reject(file: Path, spec: AuditSpec, cache: Cache, log: JobLog) -> BuiltWheel:
    with log.step("audit"):
        (report,) = audit_wheels([(file, spec)])
        wheel = BuiltWheel(file, spec, report, measure(file, has_device_code=bool(spec.releases)))
        if report.errors:
            kept = copy_into(file, cache.root / "rejected" / sha256_of(file)[:12])
            raise RejectedError(replace(wheel, file=kept))
    return wheel


def stage_source(
    project: Project, job: Job, source: Source, root: Path, log: JobLog
) -> StagedSource:
    with log.step("copy source"):
        staged = source.stage(root)
        drop_byte_order_mark(staged.project)
        apply_patches(project.patches_of(job, staged.project), staged, log)
    return staged


def _refuse_stale_lookups(ctx: JobContext, source: StagedSource) -> None:
    """The audit would find these, but only after the compile."""
    job, name = ctx.job, ctx.project.name
    is_renamed = job.naming.scheme == "suffix" and job.naming.distribution(name or "") != (
        name or ""
    )
    is_waived = any(waiver.check == "version-lookup" for waiver in job.settings.audit.waive)
    # `before-build` may rewrite the file.
    if not is_renamed or is_waived or job.settings.before_build:
        return
    for lookup in lookups.lookups_in_source(source.project, name, job.naming.mark):
        # Where only setup.py knows the name, it must at least seem to give this one.
        given = r"(?i)name\s*=\s*\W" + lookup.name.replace("-", "[-_.]") + r"\b"
        if lookup.is_fatal and (name or re.search(given, ctx.project.build_files)):
            raise BuildError(
                f"[version-lookup] {lookup.path} looks up the distribution {lookup.name} on line "
                f"{lookup.line}, but it would be installed as {lookup.name}{job.naming.mark}",
                fix=lookups.FIX,
            )


def _repair_options(
    ctx: JobContext, env: BuildEnvironment, raw: RawWheel, libs: DependencyLibs
) -> RepairOptions:
    job, source = ctx.job, env.source
    return RepairOptions(
        naming=job.naming,
        sdk=job.sdk,
        platform_tag=job.target.tag,
        library_folders=raw.library_folders,
        rpaths_within=ctx.scratch,
        strip=raw.strip,
        debug_symbols=job.settings.debug_symbols,
        cxx_runtime=raw.cxx_runtime,
        threads=ctx.limits.host,
        cache=None if ctx.recompile else Cache(ctx.cache.root),
        private_paths=raw.private_paths,
        mounted=source.mounted,
        requires=tuple(map(job.expand, job.settings.requires)),
        siblings=job.siblings,
        supplied=tuple(PurePath(path) for paths in libs.paths.values() for path in paths),
        linked_releases=libs.releases,
        vendor_requirements=job.settings.vendor_requirements,
        is_on_both_platforms=job.settings.ci.windows,
        system_libraries=job.system_libraries,
        preload=tuple(map(job.expand, job.settings.preload)),
        sibling_guard=job.has_sibling_guard,
        family=job.family,
        releases=job.releases,
        device_files=device_files(job.settings),
        package_versions=env.toolchain.versions,
    )


def audit_spec(job: Job, project: str, libs: DependencyLibs) -> AuditSpec:
    settings = job.settings
    waivers = settings.audit.waive
    return AuditSpec(
        project=project,
        variant=job.variant,
        releases=job.releases,
        gpu_archs=job.sdk.architectures if job.sdk else (),
        gpu_archs_are_default=not settings.gpu_archs,
        system_libraries=job.system_libraries,
        supplied=libs.paths,
        vendor_requirements=settings.vendor_requirements,
        expect_files=tuple(map(job.expand, settings.expect_files)),
        waivers=tuple(msgspec.structs.replace(w, path=job.expand(w.path)) for w in waivers),
        max_size=settings.audit.max_size,
    )
