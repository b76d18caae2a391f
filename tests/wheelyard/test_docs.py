"""The manual agrees with the code. tests/manual runs its examples."""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tomllib
from functools import cache

import click
import msgspec
import pytest
from msgspec import inspect
from support import manual
from support.manual import PAGES, README, ROOT
from support.toolchains import plan_of

from wheelyard.cli.commands import wheelyard
from wheelyard.config import Settings
from wheelyard.plan import Selection

DOCS = ROOT / "docs"
CONFIGURATION = DOCS / "reference/configuration.md"
CONTRIBUTING = DOCS / "contributing.md"
# After a prompt, or variables.
COMMAND = re.compile(r"(?:\$ |\w+=\S+ )*((?:wheelyard|\./nox)(?: .*)?)")
STANDS_FOR = {"N": "1", "COMMAND": "|".join(wheelyard.commands)}

each_page = pytest.mark.parametrize("page", PAGES, ids=manual.name_of)


def reference_rows(model, prefix=""):
    for field in inspect.type_info(model).fields:
        key, kind = prefix + field.encode_name, field.type
        if isinstance(kind, inspect.StructType):
            yield from reference_rows(kind.cls, f"{key}.")
            continue
        value = None if field.default is msgspec.NODEFAULT else field.default
        default = kind.extra["default"] or ("" if value in (None, ()) else f"`{json.dumps(value)}`")
        yield f"| `{key}` | {kind.extra_json_schema['description']} | {default} |"


def test_the_reference_table_is_the_models():
    rows = "\n".join(reference_rows(Settings))
    table = re.search(r"\| Key \|.*\n.*\n((?:\|.*\n)+)", CONFIGURATION.read_text())
    assert table[1].strip() == rows, f"put this table into {manual.name_of(CONFIGURATION)}:\n{rows}"


@pytest.mark.parametrize("block", manual.blocks("toml"), ids=str)
def test_a_toml_block_is_read_and_planned(block):
    # Keys without a table are wheelyard's. Another tool's table need only be TOML.
    is_bare = not {"tool", "project", "build-system"} & set(tomllib.loads(block.text))
    text = f"[tool.wheelyard]\n{block.text}" if is_bare else block.text
    # A quarantine names a variant that the rest of its file would declare.
    for name in re.findall(r'^variants = \["(\w+)"\]', text, re.MULTILINE):
        text += f"[tool.wheelyard.variants.{name}]\n"
    assert plan_of(text, Selection(engine=None))


def commands(page, program):
    """The arguments of each line of a block, and of each span of code, that calls `program`."""
    texts = [block.text for block in manual.blocks("", "sh", "console", pages=[page])]
    lines = re.sub(r"\\\n|\n +(?=\[)", " ", "\n".join(texts)).splitlines()
    for line in (*lines, *manual.code_spans(page)):
        for part in (*re.split(r" && | \| ", line), *re.findall(r"\$\((.*?)\)", line)):
            if (call := COMMAND.fullmatch(part)) and call[1].split()[0] == program:
                yield shlex.split(call[1], comments=True)[1:]


def spellings(synopsis):
    """A synopsis with all its options given, as often as it takes to use each choice."""
    words = [word.strip("[]").removesuffix("...").strip("[]") for word in synopsis]
    choices = [STANDS_FOR.get(word, word).split("|") for word in words if word]
    for index in range(max(map(len, choices), default=0)):
        yield [each[index % len(each)] for each in choices]


def parse(command, arguments):
    try:
        context = command.make_context(command.name, list(arguments))
    except (click.MissingParameter, click.exceptions.NoArgsIsHelpError, click.exceptions.Exit):
        return  # Prose may name a command without its arguments, and --help exits.
    if isinstance(command, click.Group) and arguments and not arguments[0].startswith("-"):
        _, subcommand, rest = command.resolve_command(context, list(arguments))
        parse(subcommand, rest)


def refusal(arguments):
    try:
        parse(wheelyard, arguments)
    except click.UsageError as error:
        return f"wheelyard {shlex.join(arguments)}: {error.format_message()}"
    return None


@each_page
def test_each_wheelyard_command_parses(page):
    calls = (each for synopsis in commands(page, "wheelyard") for each in spellings(synopsis))
    assert list(filter(None, map(refusal, calls))) == []


@pytest.mark.parametrize("line", ["biuld", "build --engine podman", "test --wheel x", "lock a b"])
def test_a_wrong_command_would_be_noticed(line):
    assert refusal(line.split())


@cache
def sessions():
    listing = subprocess.check_output(
        [sys.executable, "-m", "nox", "--list", "--json", "-k", ""], cwd=ROOT
    )
    return json.loads(listing)


def sessions_named(page):
    parser = argparse.ArgumentParser(exit_on_error=False)
    parser.add_argument("-s", nargs="*", default=[])
    parser.add_argument("-l", "--list", action="store_true")
    for arguments in commands(page, "./nox"):
        yield from parser.parse_args(arguments[: [*arguments, "--"].index("--")]).s


@each_page
def test_each_nox_session_exists(page):
    known = {session[key] for session in sessions() for key in ("name", "session")}
    assert set(sessions_named(page)) <= known


def is_broken(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return not target.exists() or (anchor and anchor not in manual.anchors(target.resolve()))


@each_page
def test_relative_links_and_anchors_resolve(page):
    relative = (link for link in manual.links(page) if "://" not in link)
    assert [link for link in relative if is_broken(page, link)] == []


def linked_from(page):
    targets = ((page.parent / link.partition("#")[0]).resolve() for link in manual.links(page))
    return {target for target in targets if target in PAGES}


def test_the_readme_links_every_page():
    """spokert's manual has its own contents, so its pages may be linked from each other."""
    linked = linked_from(README)
    spokert = {page for page in PAGES if re.match("docs/(spokert|providers)", manual.name_of(page))}
    while (
        more := {new for page in linked & spokert for new in linked_from(page) & spokert} - linked
    ):
        linked |= more
    assert set(DOCS.rglob("*.md")) - linked == set()


def test_the_contributing_page_names_every_package_and_session():
    packages = {f"{each.parent.name}/" for each in ROOT.glob("build_tools/wheelyard/*/__init__.py")}
    names = packages | {session["name"] for session in sessions()}
    assert names - set(manual.code_spans(CONTRIBUTING)) == set()
