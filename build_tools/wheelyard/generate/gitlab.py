"""GitLab CI: a file to include, which changes nothing for the project's own jobs.

So it has no top-level `stages`, `default`, `variables` or `workflow`, and every name has a prefix.
A project has one pipeline, so lint is part of it.

Of the project's `default`, the jobs take only `tags`. Builds and tests start at once, in the stage
`test` or else the first one. The index and publishing are in `.post`, so they wait for all other
jobs, even a blocking manual one. For a merge request, the jobs join its pipeline if the project
uses such pipelines or has no jobs, and otherwise the branch's.
"""

import glob
import re
from dataclasses import dataclass
from pathlib import Path

import yaml

from wheelyard.config.values import PYPI, strings_in
from wheelyard.errors import InputError
from wheelyard.generate import pipeline as layout
from wheelyard.generate.pipeline import CiTarget, Pipeline
from wheelyard.generate.yaml_text import Node

_BASE, _CACHED, _WITH_DOCKER = ".wheelyard", ".wheelyard-cache", ".wheelyard-docker"
# GitLab saves only what lies inside the checkout.
_CACHE = ".wheelyard-cache"
_CPU_TAGS: dict[str, list[str]] = {"x86_64": [], "aarch64": ["$WHEELYARD_ARM_RUNNER"]}
_TIMEOUT = 180
"""In minutes: the most that GitLab.com's runners allow."""

_VARIABLES: Node = {
    "GIT_DEPTH": "0",
    "GIT_SUBMODULE_STRATEGY": "recursive",
    "FF_GIT_URLS_WITHOUT_TOKENS": "true",
    "WHEELYARD_ARM_RUNNER": "saas-linux-small-arm64",
}
_CACHING: Node = {
    "variables": {"WHEELYARD_CACHE": f"$CI_PROJECT_DIR/{_CACHE}"},
    "cache": [
        {
            # In older releases of GitLab, `**/` does not match the repository's root.
            "key": {
                "prefix": "$CI_JOB_NAME_SLUG",
                "files": ["wheelyard.lock", "**/wheelyard.lock"],
            },
            "paths": [f"{_CACHE}/{folder}" for folder in layout.DOWNLOAD_CACHES],
        },
        # Each run overwrites this entry, so the key need not change.
        {"key": "ccache-$CI_JOB_NAME_SLUG", "paths": [f"{_CACHE}/{layout.COMPILER_CACHE}"]},
    ],
}
_DOCKER: Node = {
    "services": [
        {
            "name": "docker:28-dind",
            "alias": "docker",
            "entrypoint": ["env", "-u", "DOCKER_HOST"],
            # Without that flag the daemon delays its start, to warn that TLS is off.
            "command": ["dockerd-entrypoint.sh", "--tls=false"],
        }
    ],
    "variables": {
        "DOCKER_HOST": "tcp://docker:2375",
        # A runner's own configuration may set these.
        **dict.fromkeys(("DOCKER_TLS_CERTDIR", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"), ""),
    },
    "before_script": ["apt-get update", "apt-get install --yes --no-install-recommends docker-cli"],
}


@dataclass(frozen=True)
class _OwnPipeline:
    """What the project's `.gitlab-ci.yml` has settled already."""

    stage: str = "test"
    """One that exists."""
    has_merge_request_pipelines: bool = True
    """If it has none, ours would be the only jobs of one, and alone decide whether to merge."""

    @classmethod
    def read(cls, root: Path) -> "_OwnPipeline":
        own = _with_includes(root, root / ".gitlab-ci.yml", set())
        stages = [name for name in strings_in(own.get("stages")) if name not in (".pre", ".post")]
        has_jobs = any(
            isinstance(job, dict) and not {"script", "extends", "trigger"}.isdisjoint(job)
            for name, job in own.items()
            if not name.startswith((".", "wheelyard-"))
        )
        asks = any("merge_request" in text.lower() for text in strings_in(own))
        return cls("test" if not stages or "test" in stages else stages[0], asks or not has_jobs)


def _with_includes(root: Path, file: Path, seen: set[Path]) -> Node:
    """The top-level keys of a file and of the local files that it includes, other than ours."""
    if file in seen or not file.is_file() or file.read_bytes().startswith(b"# wheelyard generated"):
        return {}
    seen.add(file)
    try:
        # This loader leaves GitLab's own tags alone. A header may come first.
        documents = [
            one
            for one in yaml.load_all(file.read_bytes(), yaml.BaseLoader)
            if isinstance(one, dict)
        ]
    except yaml.YAMLError as error:
        raise InputError(f"{file} is not valid YAML", detail=str(error), fix="mend it") from error
    own: Node = documents[-1] if documents else {}
    merged: Node = {}
    includes = own.get("include", [])
    for entry in includes if isinstance(includes, list) else [includes]:
        if pattern := str(entry.get("local", "") if isinstance(entry, dict) else entry).lstrip("/"):
            for included in sorted(glob.glob(pattern, root_dir=root, recursive=True)):  # noqa: PTH207
                merged |= _with_includes(root, root / included, seen)
    return merged | own


def pipelines(pipeline: Pipeline) -> dict[str, Node]:
    document: Node = {_BASE: _base(pipeline), _CACHED: _CACHING}
    if "docker" in (*(v.engine for v in pipeline.variants), *(p.engine for p in pipeline.plugins)):
        document[_WITH_DOCKER] = _DOCKER
    jobs = {}
    for target in pipeline.targets:
        jobs[f"build-{target.name}"] = _build(pipeline, target)
        jobs[f"test-{target.name}"] = _test(pipeline, target, "test")
    if pipeline.makes_sdist:
        kept = _kept(f"{layout.PACKAGES}/sdist", layout.REPORTS)
        jobs["sdist"] = _job(pipeline, "sdist") | {"needs": []} | kept
    # With no `needs`, which takes at most 50 jobs, these wait for every other job to pass.
    last = {"stage": ".post", "dependencies": [f"wheelyard-{name}" for name in jobs]}
    for target in pipeline.plugin_targets:
        jobs[f"plugins-{target.name}"] = _plugins(pipeline, target)
    if pipeline.check:
        jobs["lint"] = _job(pipeline, "lint") | {"needs": []}
    jobs["index"] = _job(pipeline, "index") | last | {"artifacts": {"paths": [layout.INDEX]}}
    if pipeline.publishes:
        jobs["publish"] = _publish(pipeline) | last
    document |= {f"wheelyard-{name}": job for name, job in jobs.items()}
    return {f"{pipeline.directory}/gitlab-ci.yml": document}


def _base(pipeline: Pipeline) -> Node:
    own, ci = _OwnPipeline.read(pipeline.root), pipeline.settings
    conditions = ['$CI_PIPELINE_SOURCE == "web"']
    if ci.schedule:
        conditions.append('$CI_PIPELINE_SOURCE == "schedule"')
    if ci.pull_requests and own.has_merge_request_pipelines:
        conditions.append('$CI_PIPELINE_SOURCE == "merge_request_event"')
    elif ci.pull_requests:
        conditions.append("$CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS")
    if ci.branches is None:
        conditions.append("$CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH")
    refs = {"$CI_COMMIT_BRANCH": ci.branches, "$CI_COMMIT_TAG": ci.tags}
    conditions += (_matching(variable, patterns) for variable, patterns in refs.items() if patterns)
    return {
        "stage": own.stage,
        # The project's image, scripts and services are for its own jobs. Its runners serve all.
        "inherit": {"default": ["tags"]},
        "image": f"python:{layout.PYTHON}-trixie",
        "timeout": f"{ci.timeout or _TIMEOUT}m",
        "variables": _VARIABLES,
        "rules": [{"if": condition} for condition in conditions],
    }


def _matching(variable: str, patterns: tuple[str, ...]) -> str:
    if "*" in patterns:
        return variable
    escaped = (re.sub(r"\*+", ".*", re.sub(r"[./]", r"\\\g<0>", text)) for text in patterns)
    return f"{variable} && {variable} =~ /^({'|'.join(escaped)})$/"


def _publish(pipeline: Pipeline) -> Node:
    job = _job(pipeline, "publish")
    if pipeline.publish:
        # The command finds the index, and a job cannot depend on one of its own stage.
        job["script"] = [pipeline.command("index"), job["script"]]
    if pipeline.destinations and pipeline.destinations.url == PYPI:
        job["id_tokens"] = {"PYPI_ID_TOKEN": {"aud": PYPI}}
    return job | {
        "rules": [{"if": _matching("$CI_COMMIT_TAG", pipeline.settings.tags)}],
        "environment": layout.RELEASE,
        "artifacts": {"when": "on_failure", "paths": [layout.REPORTS]},
    }


def _build(pipeline: Pipeline, target: CiTarget) -> Node:
    job = _variant_job(pipeline, target, "build", target.variant.build_runner)
    job["extends"] += [_WITH_DOCKER] * (target.variant.engine == "docker")
    return job | {"needs": []} | _kept(f"{layout.PACKAGES}/wheels-{target.name}", layout.REPORTS)


def _test(pipeline: Pipeline, target: CiTarget, stage: str) -> Node:
    job = _variant_job(pipeline, target, stage, target.variant.test_runner)
    job |= {"needs": [f"wheelyard-build-{target.name}"]} | _kept(layout.REPORTS)
    job["artifacts"]["reports"] = {"junit": f"{layout.REPORTS}/*.xml"}
    return job


def _plugins(pipeline: Pipeline, target: CiTarget) -> Node:
    job = _test(pipeline, target, "plugins")
    job["extends"] += [_WITH_DOCKER] * any(
        run.engine == "docker" for run in pipeline.plugins_of(target)
    )
    return job


def _variant_job(pipeline: Pipeline, target: CiTarget, stage: str, labels: tuple[str, ...]) -> Node:
    job = _job(pipeline, stage, target.variant.name) | _tags(target, labels)
    job["extends"].append(_CACHED)
    if (minutes := target.variant.timeout) != pipeline.settings.timeout:
        job["timeout"] = f"{minutes}m"
    return job


def _job(pipeline: Pipeline, *arguments: str) -> Node:
    return {"extends": [_BASE], "script": pipeline.command(*arguments)}


def _tags(target: CiTarget, labels: tuple[str, ...]) -> Node:
    tags = [*labels] or _CPU_TAGS[target.machine]
    if labels and target.shares_runner_labels and target.machine not in tags:
        tags.append(target.machine)
    return {"tags": tags} if tags else {}


def _kept(*paths: str) -> Node:
    """After a failure too, for the logs."""
    return {"artifacts": {"when": "always", "paths": [*paths]}}
