"""Ask git about a checkout, and give the checkout's copy a repository of its own.

The copy cannot share the original's, because even `git describe` writes to the index.
"""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import platformdirs

from wheelyard.errors import BuildError
from wheelyard.redaction import without_credentials
from wheelyard.system import process

_NOT_COPIED = {"objects", "modules", "worktrees", "lfs", "annex", "hooks", "commondir", "gitdir"}
# Credentials, and settings that lead back to the original or to the user's home.
_PRIVATE_SETTING = re.compile(
    r"(credential|http|url|include|includeif|safe|sendemail)\..*|extensions\.worktreeconfig"
    r"|core\.(worktree|bare|fsmonitor|hookspath|askpass|sshcommand)"
)
_SUBMODULE = re.compile(r'(?m)^\s*path\s*=\s*"?([^"\r\n]+?)"?\s*$')
FILL_SUBMODULES = "run `git submodule update --init --recursive`"
_USER_FILES = {"core.excludesfile": "ignore", "core.attributesfile": "attributes"}


def git(directory: Path, *arguments: str | Path, stdin: bytes = b"") -> str:
    # A caller's GIT_DIR or GIT_INDEX_FILE, as in a hook, would point every call at the original.
    keep = ("GIT_CONFIG", "GIT_EXEC_PATH", "GIT_SSH", "GIT_SSL", "GIT_ASKPASS", "GIT_PROXY")
    env = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(keep)}
    command = ["git", "--no-optional-locks", "-C", directory, *arguments]
    return os.fsdecode(process.capture(command, env=env, stdin=stdin))


def empty_submodules(directory: Path) -> list[str]:
    """Their paths from the top of the checkout. A forge's archive has these too, without git."""
    above = (directory, *directory.parents)
    top = next((path for path in above if (path / ".git").exists()), directory)
    empty, waiting = [], [top]
    for parent in waiting:
        file = parent / ".gitmodules"
        text = file.read_text(errors="replace") if file.is_file() else ""
        for path in (parent / name for name in _SUBMODULE.findall(text)):
            if (
                path.is_dir()
                and not path.is_symlink()
                and ".." not in path.parts
                and path != parent
            ):
                if any(path.iterdir()):
                    waiting.append(path)
                elif path.is_relative_to(top):
                    empty.append(str(path.relative_to(top)))
    return empty


def distrusted_around(directory: Path) -> Path | None:
    """The repository that holds `directory`, if it is another user's and git will not read it."""
    top = next((path for path in (directory, *directory.parents) if (path / ".git").exists()), None)
    if top is None or top.stat().st_uid == os.geteuid():
        return None
    try:
        git(directory, "rev-parse", "--git-dir")
    except BuildError as error:
        return top if "safe.directory" in error.detail else None
    return None


@dataclass(frozen=True)
class Repository:
    top: Path
    git_dir: Path
    common_dir: Path
    """The main checkout's git directory, where this is a linked work tree."""

    @classmethod
    def around(cls, directory: Path) -> "Repository | None":
        """None if there is none, if git is not installed, or if git will not read it."""
        if not any(os.path.lexists(path / ".git") for path in (directory, *directory.parents)):
            return None
        try:
            found = git(directory, "rev-parse", "--show-toplevel", "--git-dir", "--git-common-dir")
        except BuildError:
            return None
        return cls(*((directory / line).resolve() for line in found.split("\n")[:3]))

    def files(self, *options: str) -> list[str]:
        """Ask `git ls-files`, for the tracked files unless `options` name others."""
        return [
            name.rstrip("/") for name in git(self.top, "ls-files", "-z", *options).split("\0")[:-1]
        ]

    def remote_url(self, name: str) -> str | None:
        """The one that a push would go to."""
        with suppress(BuildError):
            return git(self.top, "remote", "get-url", "--push", "--", name).strip()
        return None

    def tags_at_head(self) -> list[str]:
        with suppress(BuildError):
            return git(self.top, "tag", "--points-at=HEAD").split()
        return []

    def state(self) -> str | None:
        """A name for the contents of the tracked files. None before the first commit."""
        with suppress(BuildError):
            tree = git(self.top, "rev-parse", "HEAD^{tree}")[:12]
            edits = git(self.top, "diff-index", "--patch", "--binary", "--submodule=diff", "HEAD")
            return (
                f"{tree}+{hashlib.sha256(os.fsencode(edits)).hexdigest()[:12]}" if edits else tree
            )
        return None

    def copy(self, top: Path, git_dir: Path, home: Path, *, stand_alone: bool) -> None:
        """Make `top` a work tree with the same refs, index and settings.

        `home` is the build's HOME. The objects are borrowed from the original, unless
        `stand_alone` asks for a repository that works where the original cannot be seen.
        """
        for directory in dict.fromkeys((self.common_dir, self.git_dir)):

            def unwanted(parent: str, names: list[str], top: Path = directory) -> set[str]:
                passing = {name for name in names if name.endswith((".lock", ".ipc", ".sock"))}
                passing |= {name for name in names if not os.access(f"{parent}/{name}", os.R_OK)}
                return passing | _NOT_COPIED if Path(parent) == top else passing

            shutil.copytree(directory, git_dir, ignore=unwanted, dirs_exist_ok=True)
        for path in (git_dir, *git_dir.rglob("*")):
            path.chmod(0o755 if path.is_dir() else 0o644)
        (git_dir / "config").write_bytes(os.fsencode("".join(self._copy_settings(home))))
        (alternates := git_dir / "objects/info/alternates").parent.mkdir(parents=True)
        alternates.write_bytes(bytes(self.common_dir / "objects"))
        if git_dir != top / ".git":
            (top / ".git").write_bytes(os.fsencode(f"gitdir: {os.path.relpath(git_dir, top)}\n"))
        if stand_alone:
            # Here, where the user's filters can run.
            git(top, "update-index", "-q", "--unmerged", "--refresh")
            git(top, "repack", "--quiet", "-a", "-d")
            alternates.unlink()

    def overlook(self, top: Path, names: Iterable[str]) -> None:
        """Keep files that wheelyard alters in the copy at `top` from making it count as dirty."""
        literal = [f":(literal){name}" for name in names]
        clean = set(self.files("--", *literal)) - set(self.files("--modified", "--", *literal))
        listed = os.fsencode("".join(f"{name}\0" for name in clean))
        git(top, "update-index", "--assume-unchanged", "-z", "--stdin", stdin=listed)

    @cached_property
    def _settings(self) -> list[tuple[str, str]]:
        """Those of every scope, since the build's HOME holds none of the user's."""
        rows = (row.partition("\n") for row in git(self.top, "config", "-z", "-l").split("\0")[:-1])
        pairs = ((key, value if has_value else "true") for key, has_value, value in rows)
        return [(key, value) for key, value in pairs if not _PRIVATE_SETTING.fullmatch(key)]

    def _copy_settings(self, home: Path) -> Iterator[str]:
        """The lines of the copy's config file. The user's files that it names go into `home`."""
        # A copy keeps a file's size and time, and not its inode.
        settings = [*self._settings, ("core.checkstat", "minimal"), ("core.trustctime", "false")]
        for key, name in _USER_FILES.items():
            written = dict(self._settings).get(key, f"{platformdirs.user_config_dir('git')}/{name}")
            if (file := self.top / os.path.expanduser(written)).is_file():  # noqa: PTH111
                copy = shutil.copyfile(file, home / f".git{name}-{len(list(home.iterdir()))}")
                settings.append((key, f"~/{copy.name}"))
        for key, value in settings:
            section, *middle, name = key.split(".")
            header = f"{section} {_quoted('.'.join(middle))}" if middle else section
            # Without its filter, which the build's PATH lacks, a clean file counts as modified.
            is_filter = section == "filter" and name != "required" and value
            path = f"export PATH={shlex.quote(os.environ.get('PATH', ''))}; " if is_filter else ""
            yield f"[{header}]\n\t{name} = {_quoted(path + without_credentials(value))}\n"


def _quoted(text: str) -> str:
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n") + '"'
