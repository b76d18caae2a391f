"""`publish` uploads a whole release to a package index, or nothing."""

import os
import shutil
import subprocess
import threading

import pytest
from packaging.version import Version
from support import indexes
from support.cli import COMMAND, wheelyard
from support.hosting import package_index
from support.projects import commit_all, project, write
from support.releases import Released, record_tests
from support.wheels import make_wheel

from wheelyard.errors import BuildError
from wheelyard.index.scan import gather
from wheelyard.project import Project
from wheelyard.publish import PublishOptions, publish, pypi
from wheelyard.publish.release import names_version

FILES = ["demo_fast-1.0-py3-none-any.whl", "demo-1.0-py3-none-any.whl", "demo-1.0.tar.gz"]


@pytest.fixture
def server(tmp_path):
    with package_index(tmp_path / "server") as running:
        yield running


@pytest.fixture
def release(tmp_path, server):
    return Released.of(tmp_path / "my [project]", f"publish.url = '{server.url}'")


def test_a_dry_run_uploads_nothing_and_a_second_run_has_nothing_to_do(release, server, tmp_path):
    assert all(name in release.publish("--dry-run") for name in FILES)
    assert server.uploads == []
    release.publish()
    assert server.uploads == FILES
    assert "has all of demo 1.0 already" in release.publish()
    said = indexes.install("pip", tmp_path / "t", "-i", f"{server.url}/simple", "demo-fast")
    assert said == "fast 1.0"


def test_a_run_that_is_killed_half_way_is_finished_by_the_next(release, server):
    second, killed = threading.Event(), threading.Event()

    def hang_on_the_second():
        if server.uploads and not second.is_set():
            second.set()
            killed.wait()
            return "500 Gone"
        return None

    server.before_upload = hang_on_the_second
    env = {name: value for name, value in (os.environ | release.env).items() if value}
    with subprocess.Popen([*COMMAND, "publish"], cwd=release.source, env=env) as child:
        assert second.wait(120)
        child.kill()
    killed.set()
    assert server.uploads == FILES[:1]
    assert FILES[0] not in release.publish()
    assert server.uploads == FILES
    assert all((server.folder / n).read_bytes() == (release.dist / n).read_bytes() for n in FILES)


def test_everything_that_is_wrong_is_named_at_once(tmp_path, server):
    variants = "[tool.wheelyard.variants]\ncpu = {}\nfast.python = ['3.11', '3.12']\n"
    variants += "absent.sdist = true\nnarrow = { cuda = '12.9', gpu-archs = ['80', '90'] }"
    release = Released.of(tmp_path / "p", f"publish.url = '{server.url}'", variants=variants)
    record_tests(release.dist, failed=["cpu"])
    indexes.built(release.dist, "dropped", "demo-dropped")
    indexes.built(release.dist, "narrow", "demo-narrow", gpu_archs=("80",))
    indexes.wheel(release.dist, tag="cp311-none-any")
    said = release.publish(code=2, GITHUB_REF="refs/tags/v1.1")
    for cause in (
        "was built for the GPUs 80, and not for 80 90",
        "there is no wheel of fast-cp312",
        "there is no wheel of absent",
        "there is no sdist of absent",
        "(cpu) failed its test, says dist/junit.xml",
        "(dropped) has not been tested",
        "which the table does not declare",
        "cp311-none-any.whl is in no manifest",
        "but the tag is v1.1",
    ):
        assert cause in said
    assert "fast-cp311" not in said and server.uploads == []


def test_a_test_of_other_bytes_does_not_count_and_one_elsewhere_does(release, tmp_path):
    indexes.built(release.dist, "cpu", files={"demo/new.py": ""})
    assert "(cpu) has not been tested" in release.publish(code=2)
    record_tests(release.dist, into=tmp_path / "reports")
    release.publish("--reports", tmp_path / "reports")


def test_a_changed_wheel_an_old_one_and_two_releases_are_refused(release, server):
    pyproject = release.source / "pyproject.toml"
    pyproject.write_text(pyproject.read_text().replace("'1.0'", "'2.0'"))
    assert "but the project is at 2.0" in release.publish(code=2)
    indexes.built(release.dist, "cpu", version="2.0")
    assert "holds demo 1.0, demo 2.0" in release.publish(code=2)
    indexes.wheel(release.dist, says="changed")
    assert "has another sha256" in release.publish(code=2)
    assert server.uploads == []


@pytest.mark.parametrize("hash_algo", ["sha256", "md5"])
def test_other_bytes_under_a_published_name_stop_the_whole_release(tmp_path, hash_algo):
    with package_index(tmp_path / "server", hash_algo=hash_algo) as server:
        release = Released.of(tmp_path / "p")
        indexes.wheel(server.folder, says="earlier")
        shutil.copy(release.dist / FILES[2], server.folder)
        said = release.publish(code=2, UV_PUBLISH_URL=server.url)
    assert f"already has {FILES[1]}, with other bytes" in said
    assert FILES[2] not in said and server.uploads == []


def test_a_name_that_the_server_leaves_to_another_index_is_new(tmp_path, server):
    indexes.wheel(server.folder, says="a stranger's")
    fallback = {"disable_fallback": False, "fallback_url": f"{server.url}/simple"}
    with package_index(tmp_path / "own", **fallback) as own:
        Released.of(tmp_path / "p").publish("--publish-url", own.url)
    assert own.uploads == FILES


def test_an_sdist_that_uv_cannot_read_holds_back_the_wheels(release, server, tmp_path):
    write(tmp_path / "demo-1.0", {"PKG-INFO": "Name: demo\nVersion: 1.0\n"})
    shutil.make_archive(release.dist / "demo-1.0", "gztar", tmp_path, "demo-1.0")
    assert "Metadata-Version" in release.publish(code=2)
    assert server.uploads == []


def test_a_wrong_token_is_named_and_not_shown(release, server):
    said = release.publish(code=1, PUBLISH_TOKEN="wrong-0123456789abcdef")
    assert "set PUBLISH_TOKEN" in said and "0123456789abcdef" not in said
    assert server.uploads == []


def test_a_variant_can_stay_behind(tmp_path, server):
    variants = "variants = { cpu = {}, fast.publish.upload = false, absent = {} }"
    release = Released.of(tmp_path / "p", f"publish.url = '{server.url}'", variants=variants)
    release.publish("--variant", "cpu", "--variant", "fast")
    assert server.uploads == FILES[1:]


def test_plain_wheels_of_one_name_cannot_share_a_server(tmp_path, server):
    keys = f"[tool.wheelyard]\nnaming = 'plain'\npublish.url = '{server.url}'"
    release = Released(project(tmp_path, table=f"{keys}\nvariants = {{ a = {{}}, b = {{}} }}"))
    for variant in "ab":
        indexes.built(release.dist, variant, under=variant)
    record_tests(release.dist)
    assert "a and b each have a file named" in release.publish(code=2)


def test_pypis_own_limits_are_checked_before_it_is_asked(tmp_path, server):
    release = Released.of(tmp_path / "p", "audit.max-size = 500", version="1.0+g1a2b3c")
    said = release.publish("--dry-run", "--check-url", f"{server.url}/simple", code=2)
    assert "has a local version" in said and "the limit is 500 B" in said


def test_trusted_publishing_cannot_create_a_family(tmp_path, server):
    release, options = (
        Released.of(tmp_path / "p"),
        ("--dry-run", "--check-url", server.url + "/simple"),
    )
    env = {"PUBLISH_TOKEN": None, "ACTIONS_ID_TOKEN_REQUEST_URL": server.url}
    assert "demo, demo-fast are new on PyPI" in release.publish(*options, code=2, **env)
    indexes.wheel(server.folder, version="0.9")
    assert "would publish demo 1.0 to PyPI" in release.publish(*options, **env)


def pypis_refusals(folder):
    uploads = gather(folder, None, None, lambda event: None)
    return [refusal.cause for upload in uploads for refusal in pypi.refusals(upload)]


@pytest.mark.parametrize(
    ("version", "fields", "cause"),
    [
        ("2.4", "License-File: LICENSE", None),
        ("2.4", "License-File: COPYING", "lacks demo-1.0.dist-info/licenses/COPYING"),
        ("2.1", "License-File: LICENSE", "introduced in metadata version 2.4"),
        ("2.1", "Requires-Dist: x @ https://example.invalid/x.whl", "requires x by URL"),
        ("2.1", "Classifier: Private :: Do Not Upload", "has the classifier"),
        ("2.1", "Description-Content-Type: text/x-rst\n\n`open", "not valid reStructuredText"),
        ("2.1", "Description-Content-Type: text/markdown\n\n`open", None),
    ],
)
def test_metadata_is_held_to_pypis_rules(tmp_path, version, fields, cause):
    text = f"Metadata-Version: {version}\nName: demo\nVersion: 1.0\n{fields}\n"
    files = {"demo-1.0.dist-info/METADATA": text, "demo-1.0.dist-info/licenses/LICENSE": ""}
    make_wheel(tmp_path, files, tag="py3-none-any")
    assert [cause in found for found in pypis_refusals(tmp_path)] == [True] * bool(cause)


@pytest.mark.parametrize(("place", "count"), [("LICENSE", 0), ("python/LICENSE", 1)])
def test_an_sdist_needs_its_licence_at_the_top(tmp_path, place, count):
    text = "Metadata-Version: 2.4\nName: demo\nVersion: 1.0\nLicense-File: LICENSE\n"
    write(tmp_path / "demo-1.0", {"PKG-INFO": text, place: ""})
    shutil.make_archive(tmp_path / "dist/demo-1.0", "gztar", tmp_path, "demo-1.0")
    assert len(pypis_refusals(tmp_path / "dist")) == count


def test_a_real_addon_goes_before_its_front_once_each_variant_has_passed(tmp_path, server):
    table = f"""[tool.wheelyard]
        naming = "addon"
        publish.url = "{server.url}"
        variants = {{ cpu = {{}}, fast = {{}} }}"""
    release = Released(project(tmp_path, table=table, file="demo.c"))
    commit_all(release.source)
    wheelyard("build", cwd=release.source)
    wheelyard("test", "--variant", "cpu", cwd=release.source)
    assert "has not been tested" in release.publish(code=2)
    wheelyard("test", "--variant", "fast", cwd=release.source)
    assert "requires a wheel of demo" in release.publish("--variant", "fast", code=2)

    with (release.source / "demo.c").open("a") as source:
        source.write("// A late fix.\n")
    assert "the checkout has changed" in release.publish("--dry-run")
    wheelyard("sdist", cwd=release.source)
    assert "differs from that of demo-1.0.tar.gz" in release.publish(code=2)
    (release.dist / "demo-1.0.tar.gz").unlink()
    release.publish()
    assert [name.partition("-")[0] for name in server.uploads] == ["demo_fast", "demo"]


@pytest.mark.parametrize(
    ("version", "right", "wrong"),
    [
        (
            "1.0",
            "v1.0 1.0.0 v1 demo-v1.0 release/1.0 v1.0-final v1.0-cu121",
            "v1.1 v2 demo-1.1 nightly v1.0rc1",
        ),
        ("1.0rc1", "v1.0rc1 v1.0-rc.1 h5py@1.0.0rc1", "v1.0 v1.0rc2"),
        ("1.1.dev4", "nightly v1.1.dev4", "v1.1"),
    ],
)
def test_a_tag_must_name_the_version(version, right, wrong):
    tags = [*right.split(), *wrong.split()]
    assert [tag for tag in tags if names_version(tag, Version(version))] == right.split()


def test_a_server_that_only_says_yes_has_not_published(release, server, monkeypatch):
    server.before_upload = lambda: "200 OK"
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    for name, value in release.env.items():
        monkeypatch.setenv(name, value or "")
    with pytest.raises(BuildError, match="does not list demo_fast"):
        publish(Project.open(release.source), PublishOptions(release.dist), lambda event: None)
