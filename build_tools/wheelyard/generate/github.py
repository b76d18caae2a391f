"""GitHub Actions: a matrix over one reusable workflow, which builds a target and then tests it.

Only the job `publish` may do more than read the repository. It gets `id-token: write` with
`publish.url`, or if `ci.publish` mentions `uv publish`, `wheelyard publish` or `twine upload`. It
gets `contents: write` and `pages: write` with `publish.pages`, and `contents: write` if the command
mentions `gh release` or `$GH_TOKEN`.
"""

import re
from collections.abc import Iterable

from wheelyard.config.values import PAGES_TOKEN, TOKEN
from wheelyard.generate import pipeline as layout
from wheelyard.generate import windows
from wheelyard.generate.pipeline import CiTarget, Pipeline
from wheelyard.generate.yaml_text import Node, commented
from wheelyard.platforms.windows import WINDOWS

_FOLDER = ".github/workflows"
_TEMPLATE = f"{_FOLDER}/wheelyard-job.yml"
_HOSTED = {"x86_64": "ubuntu-24.04", "aarch64": "ubuntu-24.04-arm"}
_SELF_HOSTED_LABEL = {"x86_64": "X64", "aarch64": "ARM64"}

_CACHE = "${{ runner.temp }}/wheelyard"
_TARGET = "${{ inputs.variant }}-${{ inputs.machine }}"
_READ_ONLY: Node = {"permissions": {"contents": "read"}}
_CONCURRENCY: Node = {
    "group": "${{ github.workflow }}-${{ github.ref }}",
    "cancel-in-progress": "${{ github.event_name == 'pull_request' }}",
}
# By commit, since whoever controls an action can move its tags.
ACTIONS = {
    "actions/checkout": ("d23441a48e516b6c34aea4fa41551a30e30af803", "v6.1.0"),
    "actions/setup-python": ("ece7cb06caefa5fff74198d8649806c4678c61a1", "v6.3.0"),
    "actions/cache": ("27d5ce7f107fe9357f9df03efb73ab90386fccae", "v5.0.5"),
    "actions/upload-artifact": ("bbbca2ddaa5d8feaa63e36b76fdaad77386f024f", "v7.0.0"),
    "actions/download-artifact": ("3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c", "v8.0.1"),
}


def workflows(pipeline: Pipeline) -> dict[str, Node]:
    main = _workflow(pipeline, "wheelyard", _jobs(pipeline))
    files = {f"{_FOLDER}/wheelyard.yml": main, _TEMPLATE: _template(pipeline)}
    if pipeline.check:
        jobs = {"lint": _job(_stage(pipeline, "lint"), timeout=_timeout(pipeline))}
        files[f"{_FOLDER}/wheelyard-lint.yml"] = _workflow(pipeline, "wheelyard lint", jobs)
    return files


def _workflow(pipeline: Pipeline, name: str, jobs: Node) -> Node:
    on = _triggers(pipeline)
    return {"name": name, "on": on, "concurrency": _CONCURRENCY, **_READ_ONLY, "jobs": jobs}


def _triggers(pipeline: Pipeline) -> Node:
    """A single `*` would not match a slash."""
    ci = pipeline.settings
    refs = {"branches": pipeline.branches, "tags": ci.tags}
    push = {key: [re.sub(r"\*+", "**", ref) for ref in own] for key, own in refs.items() if own}
    return {
        **({"push": push} if push else {}),
        **({"pull_request": {}} if ci.pull_requests else {}),
        **({"schedule": [{"cron": ci.schedule}]} if ci.schedule else {}),
        "workflow_dispatch": {},
    }


def _timeout(pipeline: Pipeline) -> int:
    return pipeline.settings.timeout or layout.TIMEOUT


def _jobs(pipeline: Pipeline) -> Node:
    jobs, timeout = {"wheels": _wheels(pipeline)}, _timeout(pipeline)
    if pipeline.makes_sdist:
        steps = _stage(pipeline, "sdist"), _upload_package("sdist"), _upload_logs("sdist")
        jobs["sdist"] = _job(*steps, timeout=timeout)
    if pipeline.windows:
        jobs |= _windows(pipeline)
    if pipeline.plugins:
        jobs["plugins"] = _plugins(pipeline)
    steps = _download_packages(pipeline), _stage(pipeline, "index"), _upload("index", layout.INDEX)
    jobs["index"] = {"needs": [*jobs], **_job(*steps, timeout=timeout)}
    if pipeline.publishes:
        jobs["publish"] = _publish(pipeline)
    return jobs


def _wheels(pipeline: Pipeline) -> Node:
    return {
        "name": "${{ matrix.variant }}-${{ matrix.machine }}",
        "strategy": {
            "fail-fast": False,
            "matrix": {"include": [_matrix_row(target) for target in pipeline.targets]},
        },
        # For a workflow, `./` means this commit. act and actionlint do not know `$/`.
        "uses": commented(f"./{_TEMPLATE}", "zizmor: ignore[self-repository]"),
        "with": {
            "variant": "${{ matrix.variant }}",
            "machine": "${{ matrix.machine }}",
            "build-runner": "${{ toJSON(matrix.build-runner) }}",
            "test-runner": "${{ toJSON(matrix.test-runner) }}",
            "timeout": "${{ matrix.timeout }}",
        },
        "secrets": _secrets(pipeline.secrets),
    }


def _plugins(pipeline: Pipeline) -> Node:
    rows = [
        {
            "variant": target.variant.name,
            "machine": target.machine,
            "runner": _runner(target, target.variant.test_runner),
            "timeout": target.variant.timeout or layout.TIMEOUT,
        }
        for target in pipeline.plugin_targets
    ]
    target = "${{ matrix.variant }}-${{ matrix.machine }}"
    return {
        "name": f"plugins-{target}",
        "needs": ["wheels"],
        "strategy": {"fail-fast": False, "matrix": {"include": rows}},
        **_job(
            _download_package(f"wheels-{target}"),
            _stage(pipeline, "plugins", '"$VARIANT"', env={"VARIANT": "${{ matrix.variant }}"}),
            _upload_reports(f"plugins-{target}"),
            runner="${{ matrix.runner }}",
            timeout="${{ matrix.timeout }}",
        ),
    }


def _windows(pipeline: Pipeline) -> Node:
    """Windows compiles, Linux repairs and audits, and Windows tests."""
    rows = [
        {
            "variant": plan.variant,
            "linux": plan.linux_target,
            "runner": [*plan.test_runner] or [windows.IMAGE],
            "options": "--require-device" * plan.requires_device,
            "timeout": plan.timeout or layout.TIMEOUT,
        }
        for plan in pipeline.windows
    ]
    variant, timeout = "${{ matrix.variant }}", "${{ matrix.timeout }}"
    target, env = f"{variant}-{WINDOWS.tag}", {"VARIANT": variant}
    raw, kit = windows.raw_directory(variant), windows.kit_directory(variant)

    def job(stage: str, needs: list[str], body: Node) -> Node:
        strategy = {"fail-fast": False, "matrix": {"include": [dict(row) for row in rows]}}
        return {
            "name": f"{stage}-{target}",
            **({"needs": needs} if needs else {}),
            "strategy": strategy,
            **body,
        }

    compile_step = {
        "run": f'python {pipeline.windows_program} "$env:VARIANT"',
        "env": _secrets(pipeline.settings.secrets) | env,
    }
    upload_kit = _upload(f"kit-{target}", kit)
    upload_kit["with"] |= {"include-hidden-files": True, "retention-days": 7}
    junit = f"{layout.REPORTS}/${{env:VARIANT}}-{WINDOWS.tag}.xml"
    run_kit = {
        "run": f'.\\kit\\run.cmd --junit "{junit}" $env:OPTIONS',
        # Every Windows has this one, and a project's own runner may lack pwsh.
        "shell": "powershell",
        "env": env | {"OPTIONS": "${{ matrix.options }}"},
    }
    repair_steps = [
        _download({"name": f"raw-{target}", "path": raw}),
        _download_package("wheels-${{ matrix.linux }}"),
        _stage(pipeline, "repair-windows", '"$VARIANT"', env=env),
        _upload_package(f"wheels-{target}"),
        upload_kit,
        _upload_reports(f"build-{target}"),
    ]
    test_steps = [
        _download({"name": f"kit-{target}", "path": "kit"}),
        run_kit,
        _upload_reports(f"test-{target}"),
    ]
    build = _job(compile_step, _upload(f"raw-{target}", raw), runner=windows.IMAGE, timeout=timeout)
    test = {"runs-on": "${{ matrix.runner }}", "timeout-minutes": timeout, "steps": test_steps}
    return {
        "windows-build": job("build", [], build),
        "windows-repair": job(
            "repair", ["wheels", "windows-build"], _job(*repair_steps, timeout=timeout)
        ),
        "windows-test": job("test", ["windows-repair"], test),
    }


def _matrix_row(target: CiTarget) -> Node:
    return {
        "variant": target.variant.name,
        "machine": target.machine,
        "build-runner": _runner(target, target.variant.build_runner),
        "test-runner": _runner(target, target.variant.test_runner),
        "timeout": target.variant.timeout or layout.TIMEOUT,
    }


def _runner(target: CiTarget, labels: tuple[str, ...]) -> list[str]:
    if not labels:
        return [_HOSTED[target.machine]]
    return (
        [*labels, _SELF_HOSTED_LABEL[target.machine]] if target.shares_runner_labels else [*labels]
    )


def _publish(pipeline: Pipeline) -> Node:
    """The job may write only where the table or the command shows that it needs to."""
    permissions, destinations = {"contents": "read"}, pipeline.destinations
    secrets = _secrets([TOKEN])
    if re.search(r"\bgh\s+release\b|\$\{?GH_TOKEN\b", pipeline.publish):
        permissions["contents"] = "write"
        secrets["GH_TOKEN"] = "${{ github.token }}"
    if destinations and destinations.pages:
        permissions |= {"contents": "write", "pages": "write"}
        secrets[PAGES_TOKEN] = "${{ secrets." + PAGES_TOKEN + " || github.token }}"
    uploads = re.search(r"\b(uv|wheelyard)\s+publish\b|\btwine\s+upload\b", pipeline.publish)
    if uploads or (destinations and destinations.url):
        permissions["id-token"] = "write"
    inputs = [
        _download_packages(pipeline),
        _download({"pattern": "report-test-*", "path": layout.REPORTS, "merge-multiple": True}),
    ]
    if pipeline.publish:
        inputs.append(_download({"name": "index", "path": layout.INDEX}))
    return {
        "if": "github.event_name == 'push' && github.ref_type == 'tag'",
        "needs": ["index"],
        "environment": layout.RELEASE,
        "permissions": permissions,
        **_job(
            *inputs,
            _stage(pipeline, "publish", env=secrets),
            _upload_logs("publish"),
            timeout=_timeout(pipeline),
        ),
    }


def _template(pipeline: Pipeline) -> Node:
    names = ("variant", "machine", "build-runner", "test-runner")
    inputs = {**dict.fromkeys(names, "string"), "timeout": "number"}
    wheels, timeout = f"wheels-{_TARGET}", "${{ inputs.timeout }}"
    return {
        "name": "wheelyard job",
        "on": {
            "workflow_call": {
                "inputs": {key: {"type": kind, "required": True} for key, kind in inputs.items()},
                "secrets": {name: {"required": False} for name in pipeline.secrets},
            }
        },
        **_READ_ONLY,
        "jobs": {
            "build": _job(
                _download_cache(pipeline, "build"),
                _compiler_cache(),
                _variant_stage(pipeline, "build"),
                _upload_package(wheels),
                _upload_reports(f"build-{_TARGET}"),
                runner="${{ fromJSON(inputs.build-runner) }}",
                timeout=timeout,
            ),
            "test": {
                "needs": ["build"],
                **_job(
                    _download_cache(pipeline, "test"),
                    _download_package(wheels),
                    _variant_stage(pipeline, "test"),
                    _upload_reports(f"test-{_TARGET}"),
                    runner="${{ fromJSON(inputs.test-runner) }}",
                    timeout=timeout,
                ),
            },
        },
    }


def _job(*steps: Node, timeout: int | str, runner: str = _HOSTED["x86_64"]) -> Node:
    checkout = {"fetch-depth": 0, "submodules": "recursive", "persist-credentials": False}
    setup = [
        _action("checkout", checkout),
        _action("setup-python", {"python-version": str(layout.PYTHON)}),
    ]
    return {"runs-on": runner, "timeout-minutes": timeout, "steps": [*setup, *steps]}


def _action(name: str, inputs: Node) -> Node:
    commit, version = ACTIONS[f"actions/{name}"]
    return {"uses": commented(f"actions/{name}@{commit}", version), "with": inputs}


def _secrets(names: Iterable[str]) -> Node:
    return {name: "${{ secrets." + name + " }}" for name in names}


def _stage(pipeline: Pipeline, *arguments: str, env: Node | None = None) -> Node:
    """Only this step gets the secrets. GitHub logs the value of a plain variable."""
    source = f"secrets.{layout.SOURCE} || vars.{layout.SOURCE}"
    secrets = _secrets(pipeline.secrets) | {layout.SOURCE: "${{ " + source + " }}"}
    return {"run": pipeline.command(*arguments), "env": secrets | (env or {})}


def _variant_stage(pipeline: Pipeline, stage: str) -> Node:
    env = {"VARIANT": "${{ inputs.variant }}", "WHEELYARD_CACHE": _CACHE}
    return _stage(pipeline, stage, '"$VARIANT"', env=env)


def _download_cache(pipeline: Pipeline, stage: str) -> Node:
    files = ", ".join(f"'{pattern}'" for pattern in pipeline.download_inputs)
    paths = "".join(f"{_CACHE}/{folder}\n" for folder in layout.DOWNLOAD_CACHES)
    return _cache({"path": paths, "key": f"{stage}-{_TARGET}-" + "${{ hashFiles(" + files + ") }}"})


def _compiler_cache() -> Node:
    """An entry never changes, so each commit saves a new one, which starts from the newest."""
    prefix = f"ccache-{_TARGET}-"
    path = f"{_CACHE}/{layout.COMPILER_CACHE}"
    return _cache({"path": path, "key": prefix + "${{ github.sha }}", "restore-keys": prefix})


def _cache(inputs: Node) -> Node:
    return _action("cache", inputs)


def _upload(name: str, path: str, if_empty: str = "error") -> Node:
    inputs = {"name": name, "path": path, "if-no-files-found": if_empty, "overwrite": True}
    return _action("upload-artifact", inputs)


def _upload_package(name: str) -> Node:
    return _upload(name, f"{layout.PACKAGES}/{name}")


def _upload_reports(job: str) -> Node:
    """A job may fail before it writes any, and that is no second failure."""
    return {"if": "${{ !cancelled() }}", **_upload(f"report-{job}", layout.REPORTS, "warn")}


def _upload_logs(job: str) -> Node:
    """For a job that reports nothing unless it fails."""
    return _upload_reports(job) | {"if": "${{ failure() }}"}


def _download(inputs: Node) -> Node:
    return _action("download-artifact", inputs)


def _download_package(name: str) -> Node:
    return _download({"name": name, "path": f"{layout.PACKAGES}/{name}"})


def _download_packages(pipeline: Pipeline) -> Node:
    first, *others = pipeline.targets
    if not (others or pipeline.makes_sdist or pipeline.windows):
        # An artifact that alone matches a pattern gets no folder of its own.
        return _download_package(f"wheels-{first.name}")
    return _download({"pattern": "{sdist,wheels-*}", "path": layout.PACKAGES})
