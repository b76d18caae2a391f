"""Hand-made wheels, a loopback server, and a reader of pages that shares no code with wheelyard."""

import gzip
import hashlib
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

from support.wheels import make_wheel
from wheelyard import manifest
from wheelyard.audit.report import Report
from wheelyard.audit.sizes import Sizes
from wheelyard.audit.spec import AuditSpec
from wheelyard.config import Settings
from wheelyard.index.update import update_index


def wheel(folder, name="demo", version="1.0", *, says="", tag="py3-none-any", files=(), **options):
    """Its module `demo` says which wheel it came from."""
    module = "demo" if name.startswith("demo") else name
    source = {f"{module}/__init__.py": f"SAYS = {says or f'{name} {version}'!r}", **dict(files)}
    return make_wheel(folder, source, name=name, version=version, tag=tag, **options)


def built(
    folder,
    variant,
    name="demo",
    version="1.0",
    *,
    under="",
    devices=None,
    cuda=None,
    gpu_archs=(),
    **more,
):
    """A wheel with its manifest, as a build leaves it."""
    with tempfile.TemporaryDirectory() as scratch:
        made = wheel(Path(scratch), name, version, says=f"{variant} {version}", **more)
        entry = manifest.Entry(
            file=str(Path(under, made.name)),
            sha256=sha256(made),
            job=variant,
            python="3.11",
            manylinux="2014",
            machine="x86_64",
            expectations=AuditSpec(
                "demo", variant, releases={"cuda": cuda} if cuda else {}, gpu_archs=gpu_archs
            ),
            audit=Report(made.name, devices=devices),
            test=Settings().test,
            sizes=Sizes(0, 0, (), (), ()),
        )
        manifest.add(folder, [(made, entry)], [])
        return folder / entry.file


def sdist(folder, name="demo", version="1.0"):
    fields = f"Name: {name}\nVersion: {version}\nRequires-Python: >=3.8\n"
    text = f"Metadata-Version: 2.2\n{fields}".encode()
    member = tarfile.TarInfo(f"{name}-{version}/PKG-INFO")
    member.size = len(text)
    path = folder / f"{name}-{version}.tar.gz"
    with (
        gzip.GzipFile(path, "wb", mtime=0) as stream,
        tarfile.TarFile(None, "w", stream) as archive,
    ):
        archive.addfile(member, io.BytesIO(text))
    return path


def index(wheels, site, wheel_url=None):
    return update_index(wheels, site, None, wheel_url, lambda event: None)


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def snapshot(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "a":
            self.links.append(dict(attributes))

    def handle_data(self, data):
        self.texts += data.strip().splitlines()

    @property
    def commands(self):
        return [text for text in self.texts if text.startswith("pip install")]


def listed(site, path):
    links = Page(site / path / "index.html").links
    return [unquote(link["href"].partition("#")[0].rstrip("/").split("/")[-1]) for link in links]


def assert_whole(site):
    for page in site.rglob("index.html"):
        for link in Page(page).links:
            path, _, digest = link["href"].partition("#sha256=")
            target = page.parent / unquote(path)
            listing = target / "index.html" if path.endswith("/") else target
            assert sha256(target) == digest if digest else listing.is_file()
            if promised := link.get("data-core-metadata"):
                assert promised == f"sha256={sha256(Path(f'{target}.metadata'))}"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder, handler=QuietHandler):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def install(tool, target, *arguments):
    """Install with none of the machine's settings, and return what `demo` says."""
    options = {
        "pip": ["install", "--no-cache-dir", "--disable-pip-version-check", "--no-compile"],
        "uv": ["pip", "install", "--no-cache", "--no-config", "--python", sys.executable],
    }
    command = [sys.executable, "-m", tool, *options[tool], "--target", target, *arguments]
    env = {"PIP_CONFIG_FILE": os.devnull}
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return (target / "demo/__init__.py").read_text().split("'")[1]
