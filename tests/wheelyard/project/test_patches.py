"""`patches` change the build's copy, however the file was made and saved."""

import tarfile

import pytest
from support.cli import build, wheelyard
from support.projects import commit_all, scripted, snapshot, write
from support.wheels import member

from wheelyard.errors import InputError
from wheelyard.project.checkout import StagedSource
from wheelyard.project.patches import apply_patches
from wheelyard.system.process import JobLog

PATCH = "--- a/src/k.cu\n+++ b/src/k.cu\n@@ -1,3 +1,3 @@\n one\n \n-old\n+new\n"


def patched(tmp_path, patch, text=b"one\n\nold\n"):
    top = write(tmp_path / "top", {"python/src/k.cu": text})
    (tmp_path / "fix.patch").write_bytes(patch)
    source = StagedSource(top / "python", top / "python", commit_all(top))
    apply_patches([tmp_path / "fix.patch"], source, JobLog("", tmp_path / "log", lambda _: None))
    return (top / "python/src/k.cu").read_bytes()


@pytest.mark.parametrize(
    "patch",
    [
        pytest.param(PATCH, id="plain"),
        pytest.param(f"diff --git a/src/k.cu b/src/k.cu\n{PATCH}", id="git"),
        pytest.param(PATCH.replace("/src", "/python/src"), id="from the top"),
        pytest.param(PATCH.replace("a/", "").replace("b/", ""), id="no prefix"),
        pytest.param("\ufeff" + PATCH.replace("\n", "\r\n"), id="saved on Windows"),
        pytest.param(PATCH.replace(" \n", "\n").rstrip(), id="trimmed by an editor"),
    ],
)
def test_a_patch_applies(tmp_path, patch):
    assert patched(tmp_path, patch.encode()) == b"one\n\nnew\n"


def test_a_patch_that_the_source_has_already_changes_nothing(tmp_path):
    assert patched(tmp_path, PATCH.encode(), b"one\n\nnew\n") == b"one\n\nnew\n"


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (PATCH.replace("old", "other").encode(), "src/k.cu:1"),
        (PATCH.replace("k.cu", "j.cu").encode(), "No such file"),
        (PATCH.replace("src/", "../../").encode(), "does not apply"),
        (PATCH.encode("utf-16"), "not UTF-8"),
        (b"", "does not apply"),
    ],
)
def test_a_patch_that_does_not_apply_is_refused(tmp_path, patch, cause):
    with pytest.raises(InputError) as refusal:
        patched(tmp_path, patch)
    assert cause in refusal.value.message + refusal.value.detail


def test_a_checkout_and_an_sdist_are_patched_in_the_copy_alone(tmp_path):
    script = """
        dirty = subprocess.run(["git", "status", "--porcelain", "-uno"], capture_output=True).stdout
        result = Path("src/k.cu").read_text().split()[-1] + dirty.decode()
    """
    source = commit_all(write(scripted(tmp_path, script), {"src/k.cu": "one\n\nold\n"}))
    table = "[tool.wheelyard]\npatches = ['{variant}.patch']\n"
    config = write(tmp_path / "ours", {"table.toml": table}) / "table.toml"
    assert "cpu.patch is not a file" in wheelyard("plan", source, "--config", config, code=2).err
    (config.parent / "cpu.patch").write_text(PATCH)
    before = snapshot(source)
    assert member(build(source, "--config", config), "demo.txt") == b"new"
    assert snapshot(source) == before
    with tarfile.open(sdist := tmp_path / "demo-1.0.tar.gz", "w:gz") as archive:
        archive.add(source, "demo-1.0", filter=lambda info: None if ".git" in info.name else info)
    assert member(build(sdist, "--config", config), "demo.txt") == b"new"
